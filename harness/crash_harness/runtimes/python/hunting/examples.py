"""Turns tests, scripts and doctests into sequences, by reading them. Only the calls to the package are kept."""

import ast
import builtins
import copy
import doctest
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeGuard

from crash_harness.model.api import Passing, Sample, Slot, Standing
from crash_harness.model.errors import BadInput
from crash_harness.model.sequences import Argument, Calls, Invocation, with_inputs
from crash_harness.runtimes.hunting.scope import HuntScope
from crash_harness.runtimes.python.hunting.operations import Operations
from crash_harness.runtimes.python.hunting.writing import PythonOperation
from crash_harness.runtimes.python.source import parse_python

_LONGEST_SEQUENCE = 60
_HOLE = re.compile(r"__hole_(\d+)__")
_DISPLAYS = {ast.List: "list", ast.ListComp: "list", ast.Tuple: "tuple", ast.Dict: "dict", ast.Lambda: "function"}
_IN_THE_SCRATCH = Sample("pathlib.Path()", ("path",), needs=("import pathlib",))
_FIXTURES = {"tmp_path": _IN_THE_SCRATCH, "tmpdir": _IN_THE_SCRATCH, "scratch": Sample("'.'", ("path", "str"))}
# A scenario is run without the seal, so a path or an address that a doctest happens to have must not get into one.
_LEADS_OUTSIDE = re.compile(r"""['"](/|~|\.\./|\w+://)""")


class _Unreadable(Exception):
    """The code needs something that a sequence cannot have, such as a helper that the file defines."""


class ExampleReader:
    """Reads examples of one package, whose top-level modules are `packages`."""

    def __init__(self, operations: Operations, scope: HuntScope, packages: Sequence[str]) -> None:
        self.operations = operations
        self.scope = scope
        self.packages = packages
        self.by_short_name = {
            path.rpartition(".")[2]: path for path in sorted(operations.at_path, key=len, reverse=True)
        }

    def of_file(self, tree: ast.Module, file: str) -> Iterator[Calls]:
        """Yields a sequence for the top-level code, and one for each function."""
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
        fixtures = {function.name: function for function in functions}
        for function in (None, *functions):
            translation = _Translation(self, guesses_names=False)
            translation.variables["__file__"] = Sample(repr(file), ("path", "str"))
            translation.add_all(tree.body)
            first = len(translation.calls) if function else 0
            if function:
                translation.add_function(function, fixtures)
            yield translation.sequence(first)

    def of_doc(self, doc: str) -> Calls:
        translation = _Translation(self, guesses_names=True)
        with suppress(ValueError):  # The docstring's prompts are not indented alike.
            for example in doctest.DocTestParser().get_examples(doc):
                if not _LEADS_OUTSIDE.search(example.source):
                    with suppress(BadInput):
                        translation.add_all(parse_python(example.source, "").body)
        return translation.sequence(0)


class _Translation:
    """One example, as far as it has been read. A doctest often leaves out its imports, which are then guessed."""

    def __init__(self, reader: ExampleReader, guesses_names: bool) -> None:
        self.calls: list[Invocation] = []
        self.variables: dict[str, Argument] = dict(_FIXTURES)
        self._reader = reader
        self._guesses_names = guesses_names
        self._imports: dict[str, tuple[str, str]] = {"np": ("numpy", "import numpy")} if guesses_names else {}
        self._of_the_package: set[Invocation] = set()
        self._result: Argument | None = None

    def sequence(self, first: int) -> Calls:
        kept = with_inputs(call for call in self.calls[first:] if call in self._of_the_package)
        return [call for call in self.calls if call in kept][:_LONGEST_SEQUENCE]

    def add_function(self, function: ast.FunctionDef, fixtures: dict[str, ast.FunctionDef]) -> Argument | None:
        """Reads the function after the fixtures that it takes, and returns what it returns or yields."""
        others = {name: each for name, each in fixtures.items() if name != function.name}
        if function.name.startswith("test") and "setUp" in others:
            self.add_all(others["setUp"].body)
        for parameter in function.args.args:
            if parameter.arg in others and (value := self.add_function(others[parameter.arg], others)):
                self.variables[parameter.arg] = value
        self._result = None
        self.add_all(function.body)
        return self._result

    def add_all(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            if isinstance(statement, ast.Return) or isinstance(getattr(statement, "value", None), ast.Yield):
                self._result = self._tried(next(filter(_is_a_value, ast.walk(statement)), None))
                return
            self._add(statement)

    def _add(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            self._add_import(statement)
        elif isinstance(statement, ast.Assign):
            self._bind(statement.targets[0], self._tried(statement.value))
        elif isinstance(statement, ast.AnnAssign):
            self._bind(statement.target, self._tried(statement.value))
        elif isinstance(statement, ast.With):
            for item in statement.items:
                self._bind(item.optional_vars, self._tried(item.context_expr))
            self.add_all(statement.body)
        elif isinstance(statement, ast.For):
            self._bind(statement.target, self._tried(ast.parse(f"next(iter({ast.unparse(statement.iter)}))").body[0]))
            self.add_all(statement.body)
        elif isinstance(statement, ast.If | ast.While | ast.Try):
            self.add_all(statement.body)
        elif isinstance(statement, ast.Expr | ast.Assert):
            self._tried(statement.test if isinstance(statement, ast.Assert) else statement.value)

    def _add_import(self, statement: ast.Import | ast.ImportFrom) -> None:
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                root = alias.name.partition(".")[0]
                self._imports[alias.asname or root] = (alias.name if alias.asname else root, f"import {alias.name}")
            elif alias.name == "*":
                self._guesses_names = True
            elif statement.module and not statement.level:
                path = f"{statement.module}.{alias.name}"
                self._imports[alias.asname or alias.name] = (path, f"import {statement.module}")

    def _bind(self, target: ast.expr | None, value: Argument | None) -> None:
        if target and value:
            self.variables[ast.unparse(target)] = value
        elif target:
            self.variables.pop(ast.unparse(target), None)

    def _tried(self, node: ast.AST | None) -> Argument | None:
        node = node.value if isinstance(node, ast.Expr) else node
        with suppress(_Unreadable, RecursionError):
            return self._value(node) if isinstance(node, ast.expr) else None
        return None

    def _value(self, node: ast.expr) -> Argument:
        if isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in self.variables:
            return self.variables[ast.unparse(node)]
        if isinstance(node, ast.Call) and (path := self._path_in_the_package(node.func)):
            return self._function_call(path, node)
        if path := self._path_in_the_package(node):
            return self._reference(path)
        attribute = node.func if isinstance(node, ast.Call) else node
        if isinstance(attribute, ast.Attribute) and self._involves_the_example(attribute.value):
            return self._method_call(attribute, node if isinstance(node, ast.Call) else None)
        return self._other_expression(node)

    def _function_call(self, path: str, node: ast.Call) -> Invocation:
        overloads = self._reader.operations.at_path.get(path)
        if not overloads:
            raise _Unreadable
        slots, arguments = self._arguments(node)
        for operation in overloads:
            if (arranged := operation.arranged(slots, arguments)) is not None:
                return self._append(Invocation(operation, arranged), is_of_the_package=True)
        return self._append(Invocation(replace(overloads[0], slots=slots), arguments), is_of_the_package=True)

    def _method_call(self, attribute: ast.Attribute, node: ast.Call | None) -> Invocation:
        name = attribute.attr
        if name.startswith("_") or not self._reader.scope.may_call_by_name(name):
            raise _Unreadable
        receiver = self._value(attribute.value)
        slots, arguments = self._arguments(node) if node else ((), ())
        template = "" if node else f"{{0}}.{name}"
        operation = PythonOperation(
            name, (Slot(), *slots), True, standing=Standing.SUPPORT, callee=f".{name}", template=template
        )
        is_of_the_package = isinstance(receiver, Invocation) and not self._of_the_package.isdisjoint(
            with_inputs([receiver])
        )
        return self._append(Invocation(operation, (receiver, *arguments)), is_of_the_package)

    def _arguments(self, node: ast.Call) -> tuple[tuple[Slot, ...], tuple[Argument, ...]]:
        if any(isinstance(each, ast.Starred) for each in node.args) or not all(each.arg for each in node.keywords):
            raise _Unreadable
        slots = (
            *(Slot() for _ in node.args),
            *(Slot(str(each.arg), passing=Passing.BY_NAME) for each in node.keywords),
        )
        return slots, tuple(self._value(each) for each in (*node.args, *(keyword.value for keyword in node.keywords)))

    def _reference(self, path: str) -> Sample:
        """Returns a constant, a class or a function of the package's as a value."""
        operations = self._reader.operations
        if path in operations.constants:
            return operations.constants[path]
        if not operations.at_path.get(path):
            raise _Unreadable
        operation = operations.at_path[path][0]
        return Sample(
            operation.callee, ("type" if path.rpartition(".")[2][0].isupper() else "function",), needs=operation.needs
        )

    def _other_expression(self, node: ast.expr) -> Argument:
        """Keeps any other expression as code, with a hole for each part that comes from the example or the package."""
        arguments: list[Argument] = []
        needs: list[str] = []
        bound = {each.arg if isinstance(each, ast.arg) else each.id for each in ast.walk(node) if _binds_a_name(each)}

        def with_holes(part: ast.AST, is_whole: bool = False) -> ast.AST:
            if not is_whole and self._is_a_hole(part, bound) and isinstance(part, ast.expr):
                arguments.append(self._value(part))
                return ast.Name(f"__hole_{len(arguments) - 1}__")
            if isinstance(part, ast.Name) and part.id not in bound:
                return self._foreign_name(part, needs)
            changed = copy.copy(part)
            for name, child in ast.iter_fields(part):
                if isinstance(child, list):
                    setattr(changed, name, [with_holes(each) if isinstance(each, ast.AST) else each for each in child])
                elif isinstance(child, ast.AST):
                    setattr(changed, name, with_holes(child))
            return changed

        code = ast.unparse(with_holes(node, is_whole=True))
        if not (arguments or isinstance(node, ast.Call)):
            return Sample(code, (_type_of(node),), needs=tuple(needs))
        template = _HOLE.sub(r"{\1}", code.replace("{", "{{").replace("}", "}}"))
        slots = (Slot(),) * len(arguments)
        operation = PythonOperation(
            "expression", slots, standing=Standing.SUPPORT, template=template, needs=tuple(needs)
        )
        return self._append(Invocation(operation, tuple(arguments)), is_of_the_package=False)

    def _is_a_hole(self, part: ast.AST, bound: set[str]) -> bool:
        if isinstance(part, ast.Await | ast.Yield | ast.YieldFrom | ast.NamedExpr):
            raise _Unreadable
        root = part
        while isinstance(root, ast.Call | ast.Attribute):
            if isinstance(root, ast.Attribute) and ast.unparse(root) in self.variables:
                return True
            root = root.func if isinstance(root, ast.Call) else root.value
        if not isinstance(root, ast.Name) or root.id in bound:
            return False
        return root.id in self.variables or bool(self._path_in_the_package(_up_to_the_first_call(part)))

    def _involves_the_example(self, node: ast.expr) -> bool:
        return any(self._is_a_hole(part, set()) for part in ast.walk(node))

    def _foreign_name(self, name: ast.Name, needs: list[str]) -> ast.expr:
        if name.id in self._imports:
            path, statement = self._imports[name.id]
            needs.append(statement)
            return ast.Name(path)
        if not hasattr(builtins, name.id) or name.id in ("eval", "exec", "input", "__import__", "getattr"):
            raise _Unreadable
        return name

    def _path_in_the_package(self, node: ast.AST) -> str | None:
        """Returns the full name that the expression spells, if it is a dotted name that leads into the package."""
        if not isinstance(node, ast.Name | ast.Attribute) or not re.fullmatch(r"[\w.]+", text := ast.unparse(node)):
            return None
        root, dot, rest = text.partition(".")
        reader = self._reader
        if root in self.variables:
            return None
        if root in self._imports:
            path = self._imports[root][0] + dot + rest
            return path if path.partition(".")[0] in reader.packages else None
        if not self._guesses_names or (hasattr(builtins, root) and not dot):
            return None
        guesses = [
            text,
            *(f"{package}.{rest}" for package in reader.packages),
            reader.by_short_name.get(root, "") + dot + rest,
        ]
        return next(
            (path for path in guesses if path in reader.operations.at_path or path in reader.operations.constants), None
        )

    def _append(self, call: Invocation, is_of_the_package: bool) -> Invocation:
        self.calls.append(call)
        if is_of_the_package:
            self._of_the_package.add(call)
        return call


def _up_to_the_first_call(node: ast.AST) -> ast.AST:
    """Returns `a.b` for `a.b(c).d()`."""
    first = node
    while isinstance(node, ast.Call | ast.Attribute):
        if isinstance(node, ast.Call):
            first = node.func
        node = node.func if isinstance(node, ast.Call) else node.value
    return first


def _is_a_value(node: ast.AST) -> bool:
    return isinstance(node, ast.expr) and not isinstance(node, ast.Yield)


def _binds_a_name(node: ast.AST) -> TypeGuard[ast.arg | ast.Name]:
    return isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))


def _type_of(node: ast.expr) -> str:
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    if isinstance(node, ast.Constant):
        return "None" if node.value is None else type(node.value).__name__
    return _DISPLAYS.get(type(node), "object")

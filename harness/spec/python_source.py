"""What can be learned from Python code without running it: a step's names, and a binding's functions."""

import ast
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from harness.model.errors import BadInput
from harness.model.plan import Binding, Parameter
from harness.spec.document import read_bytes, shown

BUILT_IN_BINDINGS = {path.stem: path for path in (Path(__file__).parents[1] / "bindings").glob("[a-z]*.py")}
ANY_NAME = "*"
_MAX_SCRIPT_BYTES = 16 << 20
_SUPPLIED = ("lib", "ffi")


def parse_python(code: str | bytes, file: str, first_line: int = 1) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except SyntaxError as error:
        raise BadInput(f"{file}:{first_line + (error.lineno or 1) - 1}: not valid Python: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise BadInput(f"{file}:{first_line}: not valid Python: {error or 'too deeply nested'}") from None


def parse_script(path: Path) -> ast.Module:
    return parse_python(read_bytes(path, _MAX_SCRIPT_BYTES), shown(path))


def names_in(tree: ast.AST) -> tuple[frozenset[str], frozenset[str]]:
    """The names that code may set, and those that it reads. ANY_NAME is among the first if it cannot be told."""
    defines, uses = set[str](), set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (defines if isinstance(node.ctx, ast.Store) else uses).add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            uses.add(node.target.id)
        elif isinstance(node, ast.alias):
            defines.add(node.asname or node.name.split(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defines.add(node.name)
    if uses & {"globals", "exec"}:
        defines.add(ANY_NAME)
    return frozenset(defines), frozenset(uses)


def only_imports(tree: ast.Module) -> bool:
    return all(isinstance(statement, ast.Import | ast.ImportFrom) for statement in tree.body)


@cache
def _built_in(path: Path) -> Binding:
    return _read_binding(path, built_in=True)


def read_binding(path: Path) -> Binding:
    return _built_in(path) if path in BUILT_IN_BINDINGS.values() else _read_binding(path, built_in=False)


def _read_binding(path: Path, built_in: bool) -> Binding:
    steps: dict[str, tuple[Parameter, ...]] = {}
    supplied: dict[str, list[str]] = {}
    constants: dict[str, Any] = {}
    for statement in parse_script(path).body:
        match statement:
            case ast.FunctionDef(name=name, args=arguments) if not name.startswith("_"):
                steps[name] = _parameters(arguments)
                supplied[name] = [each.arg for each in arguments.args + arguments.kwonlyargs if each.arg in _SUPPLIED]
            case ast.Assign(targets=[ast.Name(id="DECLARE")], value=ast.Constant(value=str(text))):
                constants["declare"] = text
            case ast.Assign(targets=[ast.Name(id="FILES" | "PACKAGES" as name)], value=ast.Tuple() | ast.List() as row):
                constants[name.lower()] = tuple(str(item.value) for item in row.elts if isinstance(item, ast.Constant))
            case ast.Assign(targets=[ast.Name(id="DECLARE" | "FILES" | "PACKAGES" as name)]):
                raise BadInput(f"{shown(path)}:{statement.lineno}: {name} must be a literal: it is read, not run")
    return Binding(path, built_in, steps, supplied, **constants)


def _parameters(arguments: ast.arguments) -> tuple[Parameter, ...]:
    positional = [None] * (len(arguments.args) - len(arguments.defaults)) + arguments.defaults
    found = [
        Parameter(argument.arg, default is None, _wants_text(argument))
        for argument, default in zip(
            arguments.args + arguments.kwonlyargs, positional + arguments.kw_defaults, strict=False
        )
        if argument.arg not in _SUPPLIED
    ]
    return (*found, Parameter(ANY_NAME, False, False)) if arguments.kwarg else tuple(found)


def _wants_text(argument: ast.arg) -> bool:
    words = names_in(argument.annotation)[1] if argument.annotation else frozenset()
    return "str" in words and words <= {"str", "list"}

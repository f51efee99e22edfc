"""Turns tests, scripts and a README's code into sequences, by reading them. Only the calls to the package are kept."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from crash_harness.documents.document import shown
from crash_harness.model.api import Sample, Slot, Standing
from crash_harness.model.decoding import to_text
from crash_harness.model.errors import BadInput
from crash_harness.model.sequences import Argument, Calls, Invocation, replacing, with_inputs
from crash_harness.runtimes.driven.syntax import SyntaxNode, edited, encoded, field_text, nodes_in, text_of
from crash_harness.runtimes.hunting.example_files import ExampleCode
from crash_harness.runtimes.hunting.scope import HuntScope
from crash_harness.runtimes.node.grammar import JAVASCRIPT_GRAMMAR
from crash_harness.runtimes.node.hunting import helpers
from crash_harness.runtimes.node.hunting.modules import ModuleNames
from crash_harness.runtimes.node.hunting.operations import JsOperations
from crash_harness.runtimes.node.hunting.samples import TYPED_ARRAYS
from crash_harness.runtimes.node.hunting.writing import HOLE, JsOperation

_LONGEST_SEQUENCE = 60
_CODE_BLOCK = re.compile(r"^ *```(?P<label>.*)\n(?P<code>(?s:.*?))^ *```", re.MULTILINE)
_LABELS = ("", "js", "javascript", "node", "cjs", "mjs", "ts", "typescript")
_FUNCTIONS = ("arrow_function", "function_expression", "function_declaration", "generator_function")
_CALLS = ("call_expression", "new_expression")
_NAMES = ("identifier", "shorthand_property_identifier", "this", "super", "meta_property", "yield_expression")
_HOOKS = re.compile(r"(\w+\.)?before(Each|All)?")
_OWN_TREE = re.compile(r"\.[./]*((lib|dist|src)/?)?(index(\.[cm]?js)?)?")  # A test loads its package by such a path.
_HARMLESS = ("Array", "ArrayBuffer", "BigInt", "Buffer", "Date", "Error", "Infinity", "JSON", "Map", "Math", "NaN")
_GLOBALS = frozenset([*_HARMLESS, "Number", "Object", "Set", "String", "Symbol", "TextEncoder", *TYPED_ARRAYS])
_READS_A_FILE = ("fs.readFileSync", "path.join", "path.resolve")
_TYPES = {"template_string": "string", "array": "Array", "regex": "RegExp", "true": "boolean", "false": "boolean"}
_TYPES |= {"undefined": "null", "unary_expression": "number", "binary_expression": "number"}
_TYPES |= {name: name for name in ("string", "number", "null")} | dict.fromkeys(_FUNCTIONS, "function")
_RANDOM_BYTES = re.compile(r"(crypto\.)?randomBytes\((?P<size>\d+)\)")  # A scenario needs the same bytes on each run.
_DOES_NOTHING = Sample("() => {}", ("function",))
# A scenario is run without the seal, so a path or an address that a README happens to have must not get into one.
_LEADS_OUTSIDE = re.compile(r"""['"`](/|~|\.\./|\w+://)""")


class _Place(NamedTuple):
    """A name that leads into the package: a module, and the properties that have been followed from it."""

    key: tuple[str, ...]


class _NotTranslatable(Exception):
    """The code needs something that a sequence cannot have, such as a helper that the file defines."""


class JsExampleReader:
    """Reads the examples of one package."""

    def __init__(self, operations: JsOperations, modules: ModuleNames, scope: HuntScope) -> None:
        self.operations = operations
        self.modules = modules
        self.scope = scope

    def of_file(self, code: ExampleCode) -> Iterator[Calls]:
        """Yields a sequence for the top-level code, and one for each function. Raises BadInput if it is not valid."""
        root = JAVASCRIPT_GRAMMAR.parse(encoded(code.text))
        if root.has_error:
            line = code.line + next(nodes_in(root, ("ERROR",)), root).start_point.row
            raise BadInput(f"{shown(code.file)}:{line}: not valid JavaScript")
        directory = Sample(json.dumps(str(code.file.parent)), ("path", "string"))
        given: dict[str, Argument | _Place] = {"__dirname": directory, "here": directory}
        given["scratch"] = Sample('"."', ("path", "string"))
        yield from _JsTranslation(self, given, [], is_trusted=True).sequences_of(root)

    def of_readme(self, file: Path) -> Iterator[Calls]:
        """Yields the sequences of each block. A block often leaves out its imports, or goes on from an earlier one."""
        keys = sorted([*self.operations.at_path, *self.operations.constants], key=len, reverse=True)
        names: dict[str, Argument | _Place] = {key[-1]: _Place(key) for key in keys if key[-1] not in _GLOBALS}
        names |= {variable: _Place((module,)) for module, variable in self.modules.variables.items()}
        calls: list[Invocation] = []
        for block in _CODE_BLOCK.finditer(to_text(file.read_bytes()).replace("\r\n", "\n")):
            if block["label"].strip().partition(" ")[0].lower() in _LABELS:
                root = JAVASCRIPT_GRAMMAR.parse(encoded(block["code"]))
                yield from _JsTranslation(self, names, calls, is_trusted=False).sequences_of(root, is_alone=True)


class _JsTranslation:
    """The body of one function or file, as far as it has been read. `calls` begins with those of the code around it."""

    def __init__(
        self, reader: JsExampleReader, names: dict[str, Argument | _Place], calls: list[Invocation], is_trusted: bool
    ) -> None:
        self._reader = reader
        self._names = names
        self._calls = calls
        self._is_trusted = is_trusted
        self._bodies: list[SyntaxNode] = []  # These functions are read afterwards, each as a sequence of its own.

    def sequences_of(self, body: SyntaxNode, is_alone: bool = False) -> Iterator[Calls]:
        """With `is_alone`, the earlier calls are kept only if this body needs their results."""
        first = len(self._calls)
        with suppress(RecursionError):
            self._add(body)
        if len(self._calls) > first:
            kept = with_inputs(filter(_is_of_the_package, self._calls[first if is_alone else 0 :]))
            yield _copied([call for call in self._calls if call in kept][:_LONGEST_SEQUENCE])
        for inner in dict.fromkeys(self._bodies):
            translation = _JsTranslation(self._reader, dict(self._names), list(self._calls), self._is_trusted)
            yield from translation.sequences_of(inner, is_alone)

    def _add(self, node: SyntaxNode) -> None:
        """Reads any code for its calls, as if each branch and loop in it ran once."""
        if node.type == "import_statement":
            self._add_import(node)
        elif node.type in ("variable_declarator", "assignment_expression"):
            self._add_assignment(node)
        elif node.type in _FUNCTIONS:
            self._bodies += node.children_by_field_name("body")
        elif node.type == "call_expression" and _HOOKS.fullmatch(field_text(node, "function")):
            for function in nodes_in(node, _FUNCTIONS):
                self._add(function.children[-1])
        elif not (node.type in _CALLS and self._involves_the_package(node) and self._tried(node)):
            for child in node.named_children:
                self._add(child)

    def _add_import(self, node: SyntaxNode) -> None:
        if (module := self._module_named(field_text(node, "source"))) is None:
            return
        for clause in nodes_in(node, ("import_clause",)):
            for each in nodes_in(clause, ("identifier", "import_specifier")):
                name = field_text(each, "name")
                self._names[field_text(each, "alias") or text_of(each)] = _Place((module, name) if name else (module,))

    def _add_assignment(self, node: SyntaxNode) -> None:
        target = node.named_children[0]
        source = node.child_by_field_name("value") or node.child_by_field_name("right")
        if source and source.type in _FUNCTIONS:
            self._add(source)
        value = (self._place_of(source) or self._tried(source)) if source else None
        holder = self._names.get(field_text(target, "object"))
        name = field_text(target, "property")
        if isinstance(holder, Invocation) and _is_of_the_package(holder) and not isinstance(value, _Place | None):
            with suppress(_NotTranslatable):
                self._on_receiver(name, f"@@0.{name} = @@1", (holder, value))
        elif target.type == "object_pattern" and isinstance(value, _Place):
            for each in target.named_children:
                key = field_text(each, "key") or text_of(each)
                self._names[field_text(each, "value") or key] = _Place((*value.key, key))
        elif value:
            self._names[text_of(target)] = value
        else:
            self._names.pop(text_of(target), None)

    def _module_named(self, literal: str) -> str | None:
        specifier = literal[1:-1]
        if specifier in self._reader.modules.variables:
            return specifier
        return self._reader.modules.root if _OWN_TREE.fullmatch(specifier) else None

    def _place_of(self, node: SyntaxNode) -> _Place | None:
        node = _unwrapped(node)
        if node.type == "call_expression" and field_text(node, "function") in ("require", "import"):
            module = self._module_named(field_text(node, "arguments")[1:-1].strip())
            return _Place((module,)) if module else None
        if node.type == "member_expression" and (holder := self._place_of(node.named_children[0])):
            return _Place((*holder.key, field_text(node, "property")))
        known = self._names.get(text_of(node)) if node.type in _NAMES else None
        return known if isinstance(known, _Place) else None

    def _involves_the_package(self, node: SyntaxNode) -> bool:
        """Says whether a chain of calls and properties starts at the package, or at one of its results."""
        node = _unwrapped(node)
        known = self._names.get(text_of(node))
        if self._place_of(node) or (isinstance(known, Invocation) and _is_of_the_package(known)):
            return True
        return node.type in (*_CALLS, "member_expression") and self._involves_the_package(node.named_children[0])

    def _tried(self, node: SyntaxNode) -> Argument | None:
        try:
            return self._value(node)
        except _NotTranslatable:
            return None

    def _value(self, node: SyntaxNode) -> Argument:
        node = _unwrapped(node)
        if node.has_error or node.type == "spread_element":
            raise _NotTranslatable
        if place := self._place_of(node):
            return self._reference(place)
        if (known := self._names.get(text_of(node))) and not isinstance(known, _Place):
            return known
        if node.type in _FUNCTIONS:
            self._add(node)
            return self._closed_function(node)
        if random := _RANDOM_BYTES.fullmatch(text_of(node)):
            return Sample(f"Buffer.alloc({random['size']}, 7)", ("Buffer", "Uint8Array", "TypedArray"))
        if not self._involves_the_package(node):
            return self._other_expression(node)
        return self._call(node) if node.type in _CALLS else self._member(node, None)

    def _call(self, node: SyntaxNode) -> Invocation:
        callee = _unwrapped(node.named_children[0])
        place = self._place_of(callee)
        overloads = self._overloads_at(place) if place else []
        if not overloads:
            return self._member(callee, node)
        arguments = self._arguments(node)
        slots = (Slot(),) * len(arguments)
        for operation in overloads:
            if (arranged := operation.arranged(slots, arguments)) is not None:
                return self._append(Invocation(operation, arranged))
        return self._append(Invocation(replace(overloads[0], slots=slots), arguments))

    def _member(self, member: SyntaxNode, call: SyntaxNode | None) -> Invocation:
        name = field_text(member, "property")
        if member.type != "member_expression" or (call and call.type == "new_expression"):
            raise _NotTranslatable
        receiver = self._value(member.named_children[0])
        if call and name in ("then", "catch", "finally") and isinstance(receiver, Invocation):
            return self._continuation(receiver, name, call)
        if isinstance(receiver, Sample) and receiver.types[0] == "function":
            raise _NotTranslatable  # Its `call` or `apply` would reach a function by a way that the scope cannot see.
        arguments = self._arguments(call) if call else ()
        return self._on_receiver(name, f"@@0.{name}{'(@@*)' if call else ''}", (receiver, *arguments))

    def _continuation(self, promise: Invocation, method: str, call: SyntaxNode) -> Invocation:
        """Reads `then` as `await`, since the result of a call is always what its promise gave."""
        for function in nodes_in(call.named_children[-1], _FUNCTIONS) if method == "then" else ():
            parameters = function.child_by_field_name("parameters") or function.child_by_field_name("parameter")
            self._names[text_of(parameters).strip("()")] = promise
            self._add(function.children[-1])
        return promise

    def _on_receiver(self, name: str, template: str, arguments: tuple[Argument, ...]) -> Invocation:
        if name.startswith(("_", "#")) or not self._reader.scope.may_call_by_name(name):
            raise _NotTranslatable
        slots = (Slot(),) * len(arguments)
        operation = JsOperation(name, slots, True, standing=Standing.SUPPORT, template=template)
        return self._append(Invocation(operation, arguments))

    def _arguments(self, call: SyntaxNode) -> tuple[Argument, ...]:
        written = call.child_by_field_name("arguments")
        if written and written.type != "arguments":
            raise _NotTranslatable  # It is a tagged template.
        parts = [each for each in (written.named_children if written else ()) if not each.is_extra]
        # A README often ends a call with a name such as `options`, which it never defines.
        while (
            not self._is_trusted and parts and parts[-1].type == "identifier" and text_of(parts[-1]) not in self._names
        ):
            parts.pop()
        return tuple(map(self._value, parts))

    def _overloads_at(self, place: _Place) -> list[JsOperation]:
        return next(filter(None, map(self._reader.operations.at_path.get, _spellings(place))), [])

    def _reference(self, place: _Place) -> Argument:
        """Returns a constant of the package's, or the value of one of its getters."""
        if constant := next(filter(None, map(self._reader.operations.constants.get, _spellings(place))), None):
            return constant
        for operation in self._overloads_at(place):
            if "(" not in operation.template:
                return self._append(Invocation(operation))
        raise _NotTranslatable

    def _closed_function(self, node: SyntaxNode) -> Sample:
        """Keeps a callback that uses only its own parameters, and puts an idle one in place of any other."""
        parameters = node.child_by_field_name("parameters") or node.child_by_field_name("parameter") or node
        own = {text_of(each) for each in nodes_in(parameters, _NAMES)}
        is_closed = all(text_of(each) in own | _GLOBALS for each in nodes_in(node, _NAMES))
        return Sample(self._checked(text_of(node)), ("function",)) if is_closed else _DOES_NOTHING

    def _other_expression(self, node: SyntaxNode) -> Argument:
        """Keeps any other expression as code, with a hole for each part that comes from the example or the package."""
        arguments: list[Argument] = []
        edits = []
        for part in self._holes_in(node):
            value = self._value(part)
            filling = value.code if isinstance(value, Sample) and part.type in _FUNCTIONS else f"@@{len(arguments)}"
            arguments += [value] if HOLE.fullmatch(filling) else []
            key = f"{text_of(part)}: " if part.type == "shorthand_property_identifier" else ""
            edits.append((part.start_byte - node.start_byte, part.end_byte - node.start_byte, key + filling))
        code = edited(self._checked(text_of(node)), edits)
        needs = helpers.needs_of(code)
        if not (arguments or node.type in _CALLS):
            kind = "bigint" if re.fullmatch(r"\d+n", code) else _TYPES.get(node.type, "object")
            return Sample(code, (kind,), needs=needs)
        slots = (Slot(),) * len(arguments)
        operation = JsOperation("expression", slots, standing=Standing.SUPPORT, template=code, needs=needs)
        return self._append(Invocation(operation, tuple(arguments)))

    def _holes_in(self, node: SyntaxNode) -> Iterator[SyntaxNode]:
        if node.type in _NAMES and text_of(node) not in _GLOBALS:
            raise _NotTranslatable
        if node.type in ("assignment_expression", "augmented_assignment_expression", "update_expression"):
            raise _NotTranslatable
        for part in node.named_children:
            is_known = part.type in (*_NAMES, "member_expression") and text_of(part) in self._names
            if is_known or part.type in (*_FUNCTIONS, "await_expression") or self._involves_the_package(part):
                yield part
            elif not (self._is_trusted and text_of(part) in _READS_A_FILE):
                yield from self._holes_in(part)

    def _checked(self, code: str) -> str:
        """Refuses code with a blank line too, since a scenario's calls must be one paragraph."""
        if HOLE.search(code) or re.search(r"\n\s*\n", code) or (not self._is_trusted and _LEADS_OUTSIDE.search(code)):
            raise _NotTranslatable
        return code

    def _append(self, call: Invocation) -> Invocation:
        self._calls.append(call)
        return call


def _unwrapped(node: SyntaxNode) -> SyntaxNode:
    while node.type in ("await_expression", "parenthesized_expression") and node.named_children:
        node = node.named_children[-1]
    return node


def _spellings(place: _Place) -> list[tuple[str, ...]]:
    """Returns the keys that a place may have, since `default` is often the module itself by another name."""
    module, *keys = place.key
    plain = keys[1:] if keys[:1] == ["default"] else keys
    return [place.key, (module, *plain), (module, "default", *plain)]


def _is_of_the_package(call: Invocation) -> bool:
    return call.operation.name != "expression"


def _copied(calls: Calls) -> Calls:
    """The search writes each call's result into it, so two sequences must not share a call."""
    copies: dict[Invocation, Invocation] = {}
    for call in calls:
        copies[call] = Invocation(call.operation, tuple(replacing(each, copies) for each in call.arguments))
    return list(copies.values())

"""Turns parameters into slots, whose types are the names that samples and results have."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from crash_harness.model.api import Sample, Slot
from crash_harness.runtimes.driven.syntax import SyntaxNode, field_text, text_of
from crash_harness.runtimes.hunting.names import suggests_a_path, words_in
from crash_harness.runtimes.node.hunting.declarations import (
    TsDeclarations,
    TsParameter,
    TsShape,
    TsSignature,
    inner_type,
    short_name,
    signature_in_source,
)
from crash_harness.runtimes.node.hunting.descriptions import JsFunction
from crash_harness.runtimes.node.hunting.samples import TYPED_ARRAYS, wrapper
from crash_harness.runtimes.node.hunting.writing import JsOperation

_DEEPEST = 8
_MOST_SUGGESTIONS = 16
_MOST_OPTIONS = 16
_PRIMITIVES = frozenset(("number", "string", "path", "boolean", "bigint", "symbol", "null"))
_SAME_NAMES = (
    *("number", "string", "boolean", "bigint", "symbol", "object", "Buffer", "ArrayBuffer", "DataView", "TypedArray"),
    *("Date", "RegExp", "Map", "Set", *TYPED_ARRAYS),
)
_PLAIN_TYPES = {
    **{name: (name,) for name in _SAME_NAMES},
    **dict.fromkeys(("null", "undefined", "void", "never"), ("null",)),
    **dict.fromkeys(("Record", "Object", "Error"), ("object",)),
    **dict.fromkeys(("ArrayBufferLike", "SharedArrayBuffer"), ("ArrayBuffer",)),
    **dict.fromkeys(("Iterator", "IterableIterator", "Generator", "AsyncIterableIterator"), ("iterator",)),
    "ArrayBufferView": ("TypedArray", "DataView"),
    "BufferSource": ("TypedArray", "ArrayBuffer"),
    "BigInt": ("bigint",),
    "Function": ("function",),
    "PathLike": ("path", "string"),
}
_OF_NODES = {
    **dict.fromkeys(("function_type", "constructor_type", "method_signature", "arrow_function"), "function"),
    **dict.fromkeys(("string", "template_literal_type"), "string"),
    **dict.fromkeys(("number", "unary_expression"), "number"),
    **dict.fromkeys(("true", "false", "type_predicate_annotation"), "boolean"),
    **dict.fromkeys(("null", "undefined"), "null"),
    "object": "object",
    "array": "Array",
}
_GROUPS = ("union_type", "intersection_type", "parenthesized_type", "readonly_type", "literal_type", "optional_type")
_LISTS = ("Array", "ReadonlyArray", "Iterable", "ArrayLike")
_LIKE_THEIR_ARGUMENT = ("Promise", "PromiseLike", "Partial", "Required", "Readonly", "Omit", "Pick", "NonNullable")
_GUESSES = {
    "number": r"[ijknxy]|index|idx|pos(ition)?|offset|size|length|len|count|num|number|width|height|level|start|end"
    r"|depth|limit|flags?|bits|rounds|timeout|num \w+|max \w+|min \w+",
    "string": r"name|key|text|str(ing)?|encoding|mode|format|pattern|query|sql|source|prefix",
    "Buffer": r"data|buf(fer)?|bytes|chunk|payload|input|output",
    "function": r"callback|cb|done|func(tion)?|fn|handler|listener",
    "object": r"options|opts|config|settings",
    "Array": r"items|values|list|array|names|keys",
}
_GUESS = re.compile(rf"(?:.* )??(?:{'|'.join(f'(?P<{name}>{pattern})' for name, pattern in _GUESSES.items())})\d*")
# A native function does not say what it takes. One that takes more than three arguments mostly takes numbers.
_UNKNOWN = (*[Slot(is_optional=True)] * 3, *[Slot(types=("number",), is_optional=True)] * 5)


@dataclass
class _Reading:
    """What one written type allows."""

    types: list[str] = field(default_factory=list)
    literals: list[Sample] = field(default_factory=list)
    is_open: bool = False  # Some part of it is `any`, or could not be read.


class SlotMaker:
    """Makes the slots of one package. `wrappers` gathers the operations that make its option objects."""

    def __init__(self, declarations: TsDeclarations, root: str, classes: Mapping[str, str]) -> None:
        """`classes` has the types of the exported classes, by their short names."""
        self.wrappers: list[JsOperation] = []
        self._declarations = declarations
        self._root = root
        self._classes = classes
        self._options: set[str] = set()

    def type_declared_as(self, name: str) -> str:
        return self._classes.get(name, f"{self._root}.{name}")

    def of_signature(self, signature: TsSignature) -> tuple[Slot, ...]:
        slots = []
        for parameter in signature.parameters:
            slot = self.of_parameter(parameter)
            slots += [slot, slot] if parameter.is_rest else [slot]
        return tuple(slots)

    def of_source(self, function: JsFunction) -> tuple[Slot, ...]:
        """Returns the slots of a function that has no declaration. Its options and what follows may be left out."""
        signature = signature_in_source(function.parameters or "")
        if function.parameters is None or (signature.parameters and signature.parameters[0].is_rest):
            return (Slot(),) * min(function.length, len(_UNKNOWN)) or _UNKNOWN
        slots: list[Slot] = []
        for slot in self.of_signature(signature):
            is_optional = slot.is_optional or slot.types[:1] == ("object",) or any(each.is_optional for each in slots)
            slots.append(replace(slot, is_optional=is_optional))
        return tuple(slots)

    def of_parameter(self, parameter: TsParameter, depth: int = 0) -> Slot:
        reading = self._reading_of(parameter.type, depth)
        types = reading.types
        if parameter.is_rest and types[:1] == ["Array"]:
            types = types[1:]
        is_declared = not reading.is_open and bool(set(types) - {"null"})
        if not is_declared:
            types += [*self._reading_of(parameter.default, depth).types, *self._guess(parameter.name)]
        if suggests_a_path(parameter.name) and ("string" in types or not is_declared):
            types.insert(0, "path")
        return Slot(
            parameter.name,
            tuple(sorted(dict.fromkeys(types), key=lambda name: name == "null")),
            is_declared,
            is_optional=parameter.is_optional or parameter.is_rest,
            suggestions=tuple(reading.literals[:_MOST_SUGGESTIONS]),
            is_exact=is_declared and _PRIMITIVES.issuperset(types),
        )

    def result_of(self, written: SyntaxNode | None, owner: str = "") -> tuple[str, ...]:
        if owner and text_of(written) == "this":
            return (owner,)
        types = sorted(self._reading_of(written, 0).types, key=lambda name: name == "null")
        return tuple("object" if name in self._options else name for name in types[:1])

    def _guess(self, name: str) -> Iterator[str]:
        words = words_in(name)
        if (class_name := words.title().replace(" ", "")) in self._classes:
            yield self._classes[class_name]
        if guess := _GUESS.fullmatch(words):
            yield str(guess.lastgroup)

    def _reading_of(self, written: SyntaxNode | None, depth: int) -> _Reading:
        reading = _Reading()
        self._read(written, reading, depth)
        return reading

    def _read(self, node: SyntaxNode | None, reading: _Reading, depth: int) -> None:
        if node is None or depth > _DEEPEST:
            reading.is_open = True
        elif node.type in _OF_NODES:
            reading.types.append(_OF_NODES[node.type])
            if node.type in ("string", "number", "unary_expression"):
                reading.literals.append(Sample(text_of(node), (_OF_NODES[node.type],)))
        elif node.type in _GROUPS:
            for part in node.named_children:
                if part.type != "comment":
                    self._read(part, reading, depth)
        elif node.type in ("array_type", "tuple_type"):
            items = [inner_type(each.child_by_field_name("type")) or each for each in node.named_children]
            self._read_list(items, reading, depth)
        elif node.type == "conditional_type":
            self._read(node.child_by_field_name("consequence"), reading, depth + 1)
        elif node.type == "object_type":
            self._read_options([TsShape().add_members(node)], reading, depth)
        else:
            self._read_name(node, reading, depth)

    def _read_list(self, items: Sequence[SyntaxNode], reading: _Reading, depth: int) -> None:
        reading.types.append("Array")
        for item in items:
            reading.types += self._reading_of(item, depth + 1).types

    def _read_name(self, node: SyntaxNode, reading: _Reading, depth: int) -> None:
        name = short_name(node)
        arguments = node.child_by_field_name("type_arguments")
        first_argument = arguments.named_children[:1] if arguments else []
        declarations = self._declarations
        if name in self._classes or name in declarations.shapes:
            self._read_shape(name, reading, depth)
        elif name in declarations.aliases:
            self._read(declarations.aliases[name], reading, depth + 2)
        elif name in declarations.enums:
            literals = list(_values_of_enum(declarations.enums[name]))
            reading.literals += literals
            reading.types += [literal.types[0] for literal in literals]
        elif name in _LISTS:
            self._read_list(first_argument, reading, depth)
        elif name in _LIKE_THEIR_ARGUMENT and first_argument:
            self._read(first_argument[0], reading, depth)
        else:
            reading.types += _PLAIN_TYPES.get(name, ())
            reading.is_open |= name not in _PLAIN_TYPES

    def _read_shape(self, name: str, reading: _Reading, depth: int) -> None:
        """An interface whose methods are optional or few is for users to write. Another describes a hidden class."""
        shapes = list(self._declarations.lineage(name).values())
        fields = [each for shape in shapes for each in shape.fields.values()]
        has_methods = any(
            each.type and each.type.type == "method_signature" and not each.is_optional for each in fields
        )
        if name in self._classes or shapes[0].is_class or has_methods:
            reading.types.append(self.type_declared_as(name))
        elif shapes[0].statics:
            reading.types.append("function")
        else:
            self._read_options(shapes, reading, depth)

    def _read_options(self, shapes: Sequence[TsShape], reading: _Reading, depth: int) -> None:
        """Adds a wrapper that gives the required fields, and one more for each optional field."""
        fields = {name: each for shape in shapes for name, each in shape.fields.items() if name.isidentifier()}
        name = f"{{{','.join(fields)}}}"
        reading.types += [name, "object"] if fields else ["object"]
        if not fields or name in self._options:
            return
        self._options.add(name)
        required = [each for each in fields.values() if not each.is_optional]
        optional = [each for each in fields.values() if each.is_optional][:_MOST_OPTIONS]
        for chosen in filter(None, [required, *([*required, each] for each in optional)]):
            template = ", ".join(f"{each.name}: @@{index}" for index, each in enumerate(chosen))
            slots = tuple(replace(self.of_parameter(each, depth + 1), is_optional=False) for each in chosen)
            self.wrappers.append(wrapper(name, f"{{ {template} }}", slots))


def _values_of_enum(body: SyntaxNode) -> Iterator[Sample]:
    members = [member for member in body.named_children if member.type != "comment"]
    for index, member in enumerate(members):
        value = field_text(member, "value")
        if value[:1] in ("'", '"'):
            yield Sample(value, ("string",))
        else:
            yield Sample(value if re.fullmatch(r"-?\d+", value) else str(index), ("number",))

"""Reads TypeScript's declaration files. Names are kept without their modules, so no import need be followed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from crash_harness.model.decoding import to_text
from crash_harness.runtimes.driven.syntax import SyntaxNode, encoded, field_text, nodes_in, text_of
from crash_harness.runtimes.node.grammar import TYPESCRIPT_GRAMMAR

CALL, NEW = "()", "new"  # A call signature and a constructor are kept as members with these names.

_CLASSES = ("class_declaration", "abstract_class_declaration", "class")
_FUNCTIONS = ("function_signature", "function_declaration", "function_expression")
_NAMED_TYPES = (*_CLASSES, "interface_declaration", "type_alias_declaration", "enum_declaration")
_METHODS = ("method_signature", "abstract_method_signature", "method_definition")
_FIELDS = ("property_signature", "public_field_definition")
_LEAST_SHARE_OF_MEMBERS = 0.6


class TsParameter(NamedTuple):
    """A parameter, or a field of an object type."""

    name: str
    type: SyntaxNode | None = None
    is_optional: bool = False
    is_rest: bool = False
    default: SyntaxNode | None = None


class TsSignature(NamedTuple):
    """One overload of a function."""

    parameters: tuple[TsParameter, ...]
    returns: SyntaxNode | None = None
    comment: str = ""


Overloads = dict[str, list[TsSignature]]


@dataclass
class TsShape:
    """The members of a class, an interface or an object type."""

    is_class: bool = False
    bases: list[str] = field(default_factory=list)
    methods: Overloads = field(default_factory=lambda: defaultdict(list))
    statics: Overloads = field(default_factory=lambda: defaultdict(list))
    fields: dict[str, TsParameter] = field(default_factory=dict)
    private: set[str] = field(default_factory=set)

    def add_members(self, body: SyntaxNode | None) -> TsShape:
        for member in body.named_children if body else ():
            name = field_text(member, "name").strip("'\"")
            words = {text_of(child) for child in member.children if child != member.child_by_field_name("name")}
            if words & {"private", "protected"}:
                self.private.add(name)
            elif member.type in ("construct_signature", "call_signature") or name == "constructor":
                self.statics[CALL if member.type == "call_signature" else NEW].append(signature_of(member))
            elif member.type in _FIELDS or words & {"get", "set"}:
                self._add_field(name, member, words)
            elif member.type in _METHODS:
                (self.statics if "static" in words else self.methods)[name].append(signature_of(member))
                self.fields.setdefault(name, TsParameter(name, member, "?" in words))
        return self

    def _add_field(self, name: str, member: SyntaxNode, words: set[str]) -> None:
        written = inner_type(member.child_by_field_name("type") or member.child_by_field_name("return_type"))
        if written and written.type == "function_type":
            (self.statics if "static" in words else self.methods)[name].append(signature_of(written))
        if written and "static" not in words and "set" not in words:
            self.fields.setdefault(name, TsParameter(name, written, "?" in words))


class TsDeclarations:
    """All that a package's declaration files say, by name."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.shapes: dict[str, TsShape] = {}
        self.aliases: dict[str, SyntaxNode] = {}
        self.enums: dict[str, SyntaxNode] = {}
        self._functions: Overloads = defaultdict(list)
        self._variables: dict[str, SyntaxNode] = {}
        self._default_names = ["default"]
        for file in files:
            self._read(TYPESCRIPT_GRAMMAR.parse(encoded(to_text(file.read_bytes()))))

    def names_of_export(self, name: str, is_default: bool) -> list[str]:
        return [name, *self._default_names] if is_default else [name]

    def lineage(self, name: str) -> dict[str, TsShape]:
        """Returns the shape of this name and then those that it extends."""
        found: dict[str, TsShape] = {}
        names = [name]
        for each in names:
            if each in self.shapes and each not in found:
                found[each] = self.shapes[each]
                names += found[each].bases
        return found

    def name_of_class(self, name: str, members: Collection[str]) -> str:
        """Returns the name under which a class is declared, which is often not the name that it has at run time."""
        if name in self.shapes:
            return name
        shared = {}
        for candidate in self.shapes:
            methods = {method for shape in self.lineage(candidate).values() for method in shape.methods}
            if (count := len(methods.intersection(members))) and count >= _LEAST_SHARE_OF_MEMBERS * len(methods):
                shared[candidate] = count, -len(methods)
        return max(shared, key=shared.__getitem__, default="")

    def of_function(self, names: Sequence[str], holders: Sequence[str]) -> list[TsSignature]:
        """Returns the overloads of an export that has one of these names, and belongs to one of these holders."""
        shapes = [shape for holder in holders for shape in self._shapes_of_variable(holder)]
        statics = [shape.statics for holder in holders for shape in self.lineage(holder).values()]
        tables = [*statics, *(shape.methods for shape in shapes), self._functions]
        called = (shape.statics.get(CALL) for name in names for shape in self._shapes_of_variable(name))
        return _first([*(table.get(name) for table in tables for name in names), *called])

    def of_constructor(self, names: Sequence[str]) -> list[TsSignature]:
        shapes = [shape for name in names for shape in (*self._shapes_of_variable(name), *self.lineage(name).values())]
        return _first(shape.statics.get(NEW) for shape in shapes)

    def _shapes_of_variable(self, name: str) -> Iterable[TsShape]:
        written = self._variables.get(name)
        if written and written.type == "object_type":
            return [TsShape().add_members(written)]
        return self.lineage(short_name(written)).values() if written else ()

    def _read(self, root: SyntaxNode) -> None:
        for node in nodes_in(root, (*_FUNCTIONS, *_NAMED_TYPES, "variable_declarator")):
            name = field_text(node, "name") or "default"
            if node.type in _FUNCTIONS:
                _add_overload(self._functions[name], signature_of(node))
            elif node.type == "variable_declarator":
                self._add_variable(name, inner_type(node.child_by_field_name("type")))
            elif node.is_named:
                self._add_type(name, node)
        for export in nodes_in(root, ("export_statement",)):
            if {"=", "default"} & {child.type for child in export.children} and export.named_children:
                exported = export.named_children[-1]
                self._default_names.append(field_text(exported, "name") or text_of(exported))

    def _add_variable(self, name: str, written: SyntaxNode | None) -> None:
        if written and written.type == "function_type":
            _add_overload(self._functions[name], signature_of(written))
        elif written:
            self._variables.setdefault(name, written)

    def _add_type(self, name: str, node: SyntaxNode) -> None:
        body = node.child_by_field_name("body") or node.child_by_field_name("value")
        if body is None:
            return
        if node.type == "enum_declaration":
            self.enums.setdefault(name, body)
        elif node.type == "type_alias_declaration" and body.type != "object_type":
            self.aliases.setdefault(name, body)
        elif not (node.type in _CLASSES and name in self.shapes and self.shapes[name].is_class):
            # Interfaces of one name merge. A second class of that name is a copy for another module format.
            shape = self.shapes.setdefault(name, TsShape()).add_members(body)
            shape.is_class |= node.type in _CLASSES
            shape.bases += _bases_of(node)


def inner_type(annotation: SyntaxNode | None) -> SyntaxNode | None:
    is_wrapped = annotation and annotation.type == "type_annotation" and annotation.named_children
    return annotation.named_children[-1] if annotation and is_wrapped else annotation


def short_name(written: SyntaxNode) -> str:
    """Returns `B` for `A.B<C>`."""
    return text_of(written).partition("<")[0].rpartition(".")[2].strip()


def signature_of(node: SyntaxNode) -> TsSignature:
    parameters = node.child_by_field_name("parameters")
    statement = node
    while statement.parent and statement.parent.type in ("export_statement", "ambient_declaration"):
        statement = statement.parent
    before = statement.prev_named_sibling
    return TsSignature(
        tuple(_parameters_in(parameters)) if parameters else (),
        inner_type(node.child_by_field_name("return_type")),
        text_of(before) if before and before.type == "comment" else "",
    )


def signature_in_source(parameters: str) -> TsSignature:
    """Reads the parameters of a JavaScript function, which are TypeScript without the types."""
    root = TYPESCRIPT_GRAMMAR.parse(encoded(f"function f({parameters}\n) {{}}"))
    return next(map(signature_of, nodes_in(root, _FUNCTIONS)), TsSignature(()))


def _parameters_in(parameters: SyntaxNode) -> Iterator[TsParameter]:
    for node in parameters.named_children:
        pattern = node.child_by_field_name("pattern")
        if pattern is None or pattern.type == "this":
            continue
        default = node.child_by_field_name("value")
        yield TsParameter(
            {"object_pattern": "options", "array_pattern": "items"}.get(pattern.type, text_of(pattern).lstrip(".")),
            inner_type(node.child_by_field_name("type")),
            is_optional=node.type == "optional_parameter" or default is not None,
            is_rest=pattern.type == "rest_pattern",
            default=default,
        )


def _bases_of(node: SyntaxNode) -> Iterator[str]:
    """Yields the names that follow `extends` or `implements`. `Omit<A, B>` and the like stand for A."""
    for clause in node.children:
        if clause.type in ("class_heritage", "extends_type_clause"):
            yield from map(text_of, nodes_in(clause, ("identifier", "type_identifier", "property_identifier")))


def _add_overload(overloads: list[TsSignature], signature: TsSignature) -> None:
    """Leaves out a repeat, since a package may declare everything once for each module format."""
    if all(_written(signature) != _written(other) for other in overloads):
        overloads.append(signature)


def _written(signature: TsSignature) -> list[tuple[str, str]]:
    return [(parameter.name, text_of(parameter.type)) for parameter in signature.parameters]


def _first(candidates: Iterable[list[TsSignature] | None]) -> list[TsSignature]:
    return next(filter(None, candidates), [])

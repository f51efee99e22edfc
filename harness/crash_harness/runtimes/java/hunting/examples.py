"""Turns Java tests, scripts and scenarios into sequences, by reading them. Only the calls to the package are kept.

An argument that cannot be read, such as the result of a test's own helper, is replaced by a plain sample of its type.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from crash_harness.documents.document import shown
from crash_harness.model.api import Flavor, Slot
from crash_harness.model.errors import BadInput
from crash_harness.model.sequences import Argument, Calls, Invocation
from crash_harness.runtimes.driven.syntax import SyntaxNode, encoded, field_text, nodes_in, text_of
from crash_harness.runtimes.hunting.example_files import ExampleCode
from crash_harness.runtimes.java.grammar import JAVA_GRAMMAR
from crash_harness.runtimes.java.hunting.classes import PRIMITIVES, ClassIndex, erasure_of
from crash_harness.runtimes.java.hunting.descriptions import JavaClass
from crash_harness.runtimes.java.hunting.example_literals import literal_sample, widened
from crash_harness.runtimes.java.hunting.forms import NULL_SAMPLE, JavaOperation, JavaSample
from crash_harness.runtimes.java.hunting.operations import JavaOperations

_LONGEST_SEQUENCE = 60
_CALLS = ("method_invocation", "object_creation_expression")
_BINDINGS = ("variable_declarator", "resource", "assignment_expression")
_NOT_RUN_IN_PLACE = ("method_declaration", "constructor_declaration", "catch_clause", "import_declaration")


class _Value(NamedTuple):
    """What an expression stands for. Either part may be unknown."""

    argument: Argument | None = None
    type: str = ""


class JavaExampleReader:
    """Reads the examples of one package."""

    def __init__(
        self,
        operations: JavaOperations,
        classes: ClassIndex,
        constants: Mapping[str, JavaSample],
        samples: Sequence[JavaSample],
    ) -> None:
        self.operations = operations
        self.classes = classes
        self.constants = constants
        self.plainest = {name: each for each in reversed(samples) if each.flavor is Flavor.USUAL for name in each.types}
        self.plainest = operations.calls.containers.empty | self.plainest
        self.by_simple_name: dict[str, list[JavaClass]] = defaultdict(list)
        for described in classes.by_name.values():
            self.by_simple_name[described.spelling.rpartition(".")[2]].append(described)

    def sequences_in(self, code: ExampleCode) -> list[Calls]:
        """Returns a sequence for the top-level code, and one for each method. Raises BadInput if it is not Java."""
        root = JAVA_GRAMMAR.parse(encoded(code.text) + b"\n;")
        methods = list(nodes_in(root, ("method_declaration",)))
        preparing = [each for each in methods if "@Before" in text_of(each.children[0])]
        sequences: list[Calls] = []
        for method in (None, *methods):
            translation = _JavaTranslation(self, code.text)
            with suppress(RecursionError):
                translation.read(root)
                for each in preparing if method and method not in preparing else ():
                    translation.read_parts(each)
                known = len(translation.calls) if method else 0
                if method:
                    translation.read_parts(method)
                if len(translation.calls) > known:
                    sequences.append(translation.calls[:_LONGEST_SEQUENCE])
        # The grammar lags behind the language, so an error counts only in a file from which nothing could be read.
        if not sequences and (error := next(nodes_in(root, ("ERROR",)), None)):
            raise BadInput(f"{shown(code.file)}:{code.line + error.start_point[0]}: this cannot be read as Java")
        return sequences


class _JavaTranslation:
    """One example, as far as it has been read. It is read straight through, as if each branch and loop ran once."""

    def __init__(self, reader: JavaExampleReader, source: str) -> None:
        self.calls: list[Invocation] = []
        self._reader = reader
        self._classes = reader.classes
        self._source = source
        self._variables: dict[str, _Value] = {}

    def read(self, node: SyntaxNode | None) -> _Value:
        if node is None or node.type in _NOT_RUN_IN_PLACE:
            return _Value()
        if node.type in _BINDINGS:
            return self._bind(node)
        if sample := literal_sample(node):
            return _Value(sample, sample.static_type)
        if node.type in _CALLS:
            return self._call(node)
        if node.type in ("identifier", "field_access"):
            return self._named(text_of(node).removeprefix("this."))
        if node.type == "cast_expression":
            return self._typed(self.read(node.child_by_field_name("value")), field_text(node, "type"))
        values = self.read_parts(node)
        return values[0] if node.type == "parenthesized_expression" and values else _Value()

    def read_parts(self, node: SyntaxNode) -> list[_Value]:
        return [self.read(child) for child in node.named_children if not child.type.endswith("comment")]

    def _bind(self, node: SyntaxNode) -> _Value:
        value = self.read(node.child_by_field_name("value") or node.child_by_field_name("right"))
        declaration = node.parent if node.type == "variable_declarator" and node.parent else node
        value = self._typed(value, field_text(declaration, "type"))
        self._variables[(field_text(node, "name") or field_text(node, "left")).removeprefix("this.")] = value
        return value

    def _typed(self, value: _Value, written: str) -> _Value:
        """Gives a value the type of its declaration or its cast, unless more is known of it already."""
        described = self._class_named(erasure_of(written))
        primitive = written if written.removesuffix("[]") in PRIMITIVES else ""
        name = described.name if described else primitive
        if isinstance(value.argument, JavaSample) and (wider := widened(value.argument, name)):
            return _Value(wider, name)
        is_narrower = name and (not value.type or self._classes.is_subtype(name, value.type))
        return _Value(value.argument, name) if is_narrower else value

    def _named(self, text: str) -> _Value:
        holder, _, field = text.rpartition(".")
        described = self._class_named(holder)
        if described and (constant := self._reader.constants.get(f"{described.spelling}.{field}")):
            return _Value(constant, constant.static_type)
        return self._variables.get(text, _Value())

    def _class_named(self, written: str) -> JavaClass | None:
        """Of several classes with one simple name, the example's imports tell which is meant."""
        namesakes = self._reader.by_simple_name.get(written.rpartition(".")[2], []) if written else []
        fitting = [each for each in namesakes if f".{each.spelling}".endswith(f".{written}")]
        return max(
            fitting,
            key=lambda each: (each.spelling in self._source, f"{each.package}.*" in self._source, each.is_own),
            default=None,
        )

    def _call(self, node: SyntaxNode) -> _Value:
        target = node.child_by_field_name("object") or node.child_by_field_name("type")
        name = field_text(node, "name")
        holder = None if text_of(target) in self._variables else self._class_named(erasure_of(text_of(target)))
        receiver = [] if holder or not target else [self.read(target)]
        given = node.child_by_field_name("arguments")
        values = [*receiver, *(self.read_parts(given) if given else ())]
        candidates = self._functions(holder, name) if holder else self._methods(receiver, name)
        fitting = [(each, fit) for each in candidates if (fit := self._fitted(each, values)) is not None]
        if not fitting:
            return _Value(type=holder.name if holder and not name else "")
        operation, arguments = max(fitting, key=lambda pair: _exact_matches(pair[0], values))
        self.calls.append(Invocation(operation, arguments))
        return _Value(self.calls[-1], operation.returns[0]) if operation.returns else _Value()

    def _functions(self, holder: JavaClass, name: str) -> Iterator[JavaOperation]:
        for described in self._classes.lineage(holder.name)[: None if name else 1]:
            if described.name in self._reader.operations.public:
                for operation in self._reader.operations.declared_by(described):
                    if not operation.is_method and operation.declaration and operation.declaration.name == name:
                        yield operation

    def _methods(self, receiver: list[_Value], name: str) -> Iterator[JavaOperation]:
        """An example may call a method through an interface, for which the hunt has only the implementations."""
        if not receiver or receiver[0].argument is None:
            return
        static_type = receiver[0].type
        heirs = [each.name for each in self._classes.heirs.get(static_type, ()) if not each.is_abstract]
        for holder in (static_type, *heirs) if isinstance(receiver[0].argument, Invocation) else (static_type,):
            api_type = self._reader.operations.type_named(holder)
            for method in api_type.methods if api_type else ():
                if method.member == name and isinstance(method, JavaOperation):
                    yield method

    def _fitted(self, operation: JavaOperation, values: list[_Value]) -> tuple[Argument, ...] | None:
        slots = operation.slots
        has_varargs = bool(operation.declaration and operation.declaration.has_varargs)
        is_spread = has_varargs and not (len(values) == len(slots) and values[-1].type.endswith("[]"))
        if is_spread and len(values) >= len(slots) - 1:
            values = [*values[: len(slots) - 1], _Value()]
        if len(values) != len(slots):
            return None
        arguments = [self._argument(slot, value) for slot, value in zip(slots, values, strict=True)]
        if operation.is_method:
            arguments[0] = values[0].argument
        return None if None in arguments else tuple(filter(None, arguments))

    def _argument(self, slot: Slot, value: _Value) -> Argument | None:
        wanted = slot.types[-1]
        if isinstance(value.argument, JavaSample) and (wider := widened(value.argument, wanted)):
            return wider
        if value.type and not self._classes.is_subtype(value.type, wanted):
            return None
        has_other_items = wanted.endswith(">") and value.type != wanted and value.argument is not NULL_SAMPLE
        return value.argument if value.argument and not has_other_items else self._reader.plainest.get(slot.types[0])


def _exact_matches(operation: JavaOperation, values: list[_Value]) -> int:
    pairs = list(zip(operation.slots, values, strict=False))[operation.is_method :]
    return sum(slot.types[-1] == value.type for slot, value in pairs)

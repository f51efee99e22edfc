"""Writes one call as Java, with the casts that make the compiler choose the very member that the agent called."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from crash_harness.model.sequences import Argument, Deferred, Invocation
from crash_harness.runtimes.java.hunting.classes import NULL, OBJECT, PRIMITIVES, ClassIndex, erasure_of
from crash_harness.runtimes.java.hunting.descriptions import TypeUse
from crash_harness.runtimes.java.hunting.forms import JavaOperation, JavaSample, filled

_IS_A_RECEIVER = re.compile(r"#0\.")


class TypedCode(NamedTuple):
    """An expression and its static type. `actual` is the type that its value had, or is expected to have."""

    code: str
    type: str
    actual: str = ""


class ExpressionWriter:
    """Writes the calls of one sequence, whose results are in these variables."""

    def __init__(self, classes: ClassIndex, variables: Mapping[Invocation, TypedCode]) -> None:
        self.definitions: list[str] = []  # The samples that have been written need these.
        self._classes = classes
        self._variables = variables

    def call(self, call: Invocation) -> str:
        operation = call.operation
        assert isinstance(operation, JavaOperation)
        values = [self._value(argument) for argument in call.arguments]
        if operation.declaration is None:
            return self._of_template(operation, values)
        holder = operation.holder
        if operation.is_method:
            receiver = self._receiver(values.pop(0), operation)
            holder = erasure_of(receiver.type)
            callee = f"{receiver.code}.{operation.declaration.name}"
        elif operation.declaration.name:
            callee = f"{self._classes.written(holder)}.{operation.declaration.name}"
        else:
            callee = f"new {self._classes.written(holder)}"
        rivals = [each.signature[1:] for each in self._classes.overloads(holder, operation.declaration)]
        arguments = []
        for position, (value, parameter) in enumerate(zip(values, operation.declaration.parameters, strict=True)):
            others = {rival[position] for rival in rivals} - {parameter.type.name}
            is_ambiguous = any(self._classes.is_subtype(value.type, other) for other in others)
            is_spread = operation.declaration.has_varargs and position == len(values) - 1
            arguments.append(self._as(value, parameter.type, must_be_exact=is_ambiguous or is_spread))
        return f"{callee}({', '.join(arguments)})"

    def _of_template(self, operation: JavaOperation, values: list[TypedCode]) -> str:
        codes = [value.code for value in values]
        for position, parameter in enumerate(operation.parameters):
            # Arrays.asList would take null, or an array, for its whole list of arguments.
            is_spread = values[position].type == NULL or values[position].type.endswith("[]")
            codes[position] = self._as(values[position], parameter, must_be_exact=is_spread and not operation.is_method)
        if _IS_A_RECEIVER.match(operation.template) and codes[0].startswith("("):
            codes[0] = f"({codes[0]})"
        return filled(operation.template, codes)

    def _receiver(self, value: TypedCode, operation: JavaOperation) -> TypedCode:
        """A subtype may bind the holder's type variables, and only the raw holder takes what the agent passed."""
        is_bound = self._classes.by_name[operation.holder].is_generic and any(
            parameter.is_generic for parameter in operation.parameters
        )
        is_known = self._classes.is_own(erasure_of(value.type))  # The survey has all the overloads of such a class.
        code = self._as(value, TypeUse(operation.holder), must_be_exact=is_bound or not is_known)
        return value if code == value.code else TypedCode(f"({code})", operation.holder)

    def _as(self, value: TypedCode, wanted: TypeUse, must_be_exact: bool) -> str:
        """Returns the value's code, with a cast if the compiler would otherwise refuse it or choose differently."""
        fits = self._classes.is_subtype(value.type, wanted.name)
        whole = wanted.whole
        if wanted.name in PRIMITIVES or value.type in (wanted.name, whole):
            return value.code
        is_bound_so = whole in self._classes.bindings_of(value.type)
        has_the_items = wanted.is_exact and (is_bound_so or value.type.partition("<")[2] == whole.partition("<")[2])
        may_have_other_items = wanted.is_generic and not (has_the_items or value.type == NULL or wanted.name == OBJECT)
        if fits and not must_be_exact and not may_have_other_items:
            return value.code
        is_possible = fits or value.type == OBJECT or self._has_both_types(value, wanted.name)
        # A raw argument could fit two overloads that differ in their items.
        cast = whole if has_the_items and fits else wanted.name
        return f"({self._classes.written(cast)}) {'' if is_possible else '(Object) '}{value.code}"

    def _has_both_types(self, value: TypedCode, other: str) -> bool:
        """The compiler refuses a cast between two types that no object can have at once."""
        return value.actual != NULL and all(
            self._classes.is_subtype(value.actual, name) for name in (value.type, other)
        )

    def _value(self, argument: Argument | None) -> TypedCode:
        if isinstance(argument, Invocation):
            return self._variables[argument]
        sample = argument.callback if isinstance(argument, Deferred) else argument
        action = f"() -> {self.call(argument.body)}" if isinstance(argument, Deferred) else ""
        if not isinstance(sample, JavaSample):
            return TypedCode(action, OBJECT)
        self.definitions += sample.needs
        return TypedCode(filled(sample.code, [action]) if action else sample.code, sample.static_type)

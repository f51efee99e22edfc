"""Writes a sequence as the `java` step of a scenario."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from crash_harness.model.api import Role
from crash_harness.model.sequences import Calls, Deferred, Invocation
from crash_harness.runtimes.hunting.names import variable_names
from crash_harness.runtimes.java.hunting import helpers
from crash_harness.runtimes.java.hunting.classes import NULL, PRIMITIVES, ClassIndex, erasure_of, item_of
from crash_harness.runtimes.java.hunting.expressions import ExpressionWriter, TypedCode
from crash_harness.runtimes.java.hunting.forms import JavaOperation
from crash_harness.runtimes.java.hunting.imports import with_imports
from crash_harness.runtimes.java.hunting.loading import first_to_need_the_library
from crash_harness.runtimes.java.literals import is_identifier

_TAKEN = frozenset(["here", "scratch", "libraries", "fair", "round", "yield", *helpers.DEFINITIONS])
_ANY_EXCEPTION = "} catch (Exception fair) {\n    // An exception is a fair answer. Only a crash fails.\n}"
_AN_ERROR = re.compile(r"[^:]*Error:")


def scenario_code(calls: Calls, classes: ClassIndex, loader: JavaOperation | None) -> str:
    return _Step(_without_lost_inputs(calls), classes).code(loader)


class _Step:
    """One sequence, with a variable for each result that is used or that must stay alive."""

    def __init__(self, calls: Calls, classes: ClassIndex) -> None:
        self._calls = calls
        self._classes = classes
        self._uses: dict[Invocation, list[str]] = defaultdict(list)  # Later calls take each result as these types.
        captured: set[Invocation] = set()
        for call in calls:
            self._note_uses(call)
            captured.update(each for body in _bodies_in(call) for each in body.inputs())
        dropped = {each for call in calls if call.operation.role is Role.DROPS for each in call.inputs()}
        self._variables = self._declared_variables({each for call in calls for each in call.inputs()})
        # A lambda cannot use a local variable that is assigned twice.
        self._fields = [call for call in calls if call in captured and call in dropped]
        self._writer = ExpressionWriter(classes, self._variables)

    def code(self, loader: JavaOperation | None) -> str:
        needy = first_to_need_the_library(self._calls)
        lines = []
        for call in self._calls:
            if loader and call is needy:
                lines.append(f"{self._writer.call(Invocation(loader))};")
            lines.append(self._statement(call))
        body = "\n".join(["try {", textwrap.indent("\n".join(lines), "    "), _ANY_EXCEPTION])
        own = list(dict.fromkeys(self._writer.definitions))
        fields = [f"static {self._declaration(call)};" for call in self._fields]
        return (
            with_imports("\n\n".join([*helpers.definitions_for("\n".join([*own, body])), *own, *fields, body])) + "\n"
        )

    def _note_uses(self, call: Invocation) -> None:
        for each in (call, *_bodies_in(call)):
            for argument, parameter in zip(each.arguments, _operation_of(each).parameters, strict=False):
                if isinstance(argument, Invocation):
                    self._uses[argument].append(parameter.name)

    def _declared_variables(self, used: set[Invocation]) -> dict[Invocation, TypedCode]:
        types = {call: self._type_of(call) for call in self._calls if call in used or self._must_be_kept(call)}
        nouns = {call: Invocation(call.operation, type=_noun_for(name)) for call, name in types.items()}
        # A variable would hide a package of the same name, where a class has to be written in full.
        roots = {each.partition(".")[0] for each in self._classes.by_name}
        names = variable_names(list(nouns.values()), _in_camel_case, _TAKEN | roots)
        return {call: TypedCode(names[nouns[call]], name, call.type) for call, name in types.items()}

    def _must_be_kept(self, call: Invocation) -> bool:
        """An object stays alive to the end, as it did in the agent. A setter may merely return its own receiver."""
        operation = _operation_of(call)
        if operation.role is Role.WRAPS:
            return True  # An array's creation is no statement by itself.
        is_new = self._classes.is_own(call.type) and not any(each.type == call.type for each in call.inputs())
        return is_new and operation.result != NULL and not call.error and call is not self._calls[-1]

    def _type_of(self, call: Invocation) -> str:
        """Returns the call's static type, or a narrower one if that spares all later casts."""
        declared = _operation_of(call).result
        is_subtype = self._classes.is_subtype
        for name in (declared, *self._uses[call], call.type):
            is_true = name == declared or (call.type != NULL and is_subtype(call.type, name))
            if is_true and is_subtype(name, declared) and all(is_subtype(name, use) for use in self._uses[call]):
                if name == declared or self._classes.can_be_written(name):
                    return name
        return declared

    def _declaration(self, call: Invocation) -> str:
        return f"{self._classes.written(self._variables[call].type)} {self._variables[call].code}"

    def _statement(self, call: Invocation) -> str:
        operation = _operation_of(call)
        if operation.role is Role.DROPS:
            variables = [self._variables[each] for each in call.inputs()]
            forgetting = [f"{each.code} = null;" for each in variables if each.type not in PRIMITIVES]
            return "\n".join([*forgetting, f"{operation.template};"])
        if operation.role is Role.REPEATS:
            attempt = f"try {{ {self._writer.call(call.subject)}; }} catch (Throwable fair) {{ }}"
            return f"for (int round = 0; round < {helpers.ROUNDS}; round++) {{\n    {attempt}\n}}"
        code = self._writer.call(call)
        if call in self._variables:
            variable = self._variables[call]
            cast = f"({self._classes.written(variable.type)}) " if variable.type != operation.result else ""
            code = f"{variable.code if call in self._fields else self._declaration(call)} = {cast}{code}"
        if call.error:
            return f"try {{ {code}; }} catch ({'Throwable' if _AN_ERROR.match(call.error) else 'Exception'} fair) {{ }}"
        return f"{code};"


def _without_lost_inputs(calls: Calls) -> Calls:
    """Leaves out the calls that the agent does not make, because a result that they need has raised or been dropped."""
    kept = []
    there: set[Invocation] = set()
    for call in calls:
        if there.issuperset(call.inputs()):
            kept.append(call)
            if call.operation.role is Role.DROPS:
                there.difference_update(call.inputs())
            elif not call.error and _operation_of(call).result != NULL:
                there.add(call)
    return kept


def _operation_of(call: Invocation) -> JavaOperation:
    assert isinstance(call.operation, JavaOperation)
    return call.operation


def _bodies_in(call: Invocation) -> Iterator[Invocation]:
    return (argument.body for argument in call.arguments if isinstance(argument, Deferred))


def _noun_for(name: str) -> str:
    if name.endswith("[]"):
        return f"{item_of(name)}s"
    return "value" if name in PRIMITIVES else erasure_of(name)


def _in_camel_case(words: list[str]) -> str:
    name = words[0] + "".join(word.capitalize() for word in words[1:])
    return name if is_identifier(name) else f"my{name.capitalize()}"

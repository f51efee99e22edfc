"""Says in what way a call uses the API, which orders the finds and lets the search steer away from a known crash."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import NamedTuple

from crash_harness.model.api import Flavor, Operation, Role, Sample
from crash_harness.model.sequences import Argument, Deferred, Invocation, type_of, with_inputs

Fit = Callable[[Operation, int, Argument], bool]  # Such a function says whether an argument is well typed for a slot.


class Usage(IntEnum):
    """The ways to use an API, from the one that users are likeliest to meet."""

    ORDINARY = 1
    AFTER_CLOSE = 2
    NULL = 3
    WRONG_TYPE = 4
    CALLBACK = 5
    THREADS = 6
    UNINITIALISED = 7
    NO_MEMORY = 8  # An allocation has been made to fail.


class Circumstance(NamedTuple):
    """What sets a call apart. Two calls that crash in the same circumstance are taken to show the same bug."""

    operation: Operation
    usage: Usage
    detail: str = ""


class Lifetimes:
    """Follows a sequence, and remembers which of its objects have been closed or were never initialised."""

    def __init__(self, calls: Iterable[Invocation] = ()) -> None:
        self.spoilt: dict[Invocation, Usage] = {}
        for call in calls:
            self.note(call)

    def note(self, call: Invocation) -> None:
        role = call.operation.role
        if role in (Role.CLOSES, Role.DROPS, Role.UNINITIALISES):
            usage = Usage.UNINITIALISED if role is Role.UNINITIALISES else Usage.AFTER_CLOSE
            victim = call.arguments[0] if call.operation.is_method or role is Role.DROPS else call
            if isinstance(victim, Invocation):
                self.spoilt[victim] = max(usage, self.spoilt.get(victim, usage))

    def usage_of(self, call: Invocation) -> Usage:
        """Returns the worst that has happened to the call's own result, or to anything that it was made from."""
        if not self.spoilt:
            return Usage.ORDINARY
        return max(self.spoilt.get(each, Usage.ORDINARY) for each in with_inputs([call]))


def circumstance_of(call: Invocation, lifetimes: Lifetimes, fits: Fit) -> Circumstance:
    subject = call.subject
    operation = subject.operation
    if call.operation.role is Role.RACES:
        return Circumstance(operation, Usage.THREADS)
    if operation.role is Role.UNINITIALISES:
        return Circumstance(operation, Usage.UNINITIALISED)
    oddities = []
    for position, argument in enumerate(subject.arguments):
        if argument is not None and (oddity := _oddity(operation, position, argument, lifetimes, fits)):
            oddities.append(Circumstance(operation, oddity[0], f"{position} {oddity[1]}"))
    if oddities:
        return max(oddities, key=lambda each: each.usage)
    return plain_circumstance_of(subject, "repeated" if subject is not call else "")


def plain_circumstance_of(call: Invocation, manner: str = "") -> Circumstance:
    """Describes a call by where its object came from, since the same method may work well on other objects."""
    root = root_of(call)
    if root is call:
        return Circumstance(call.operation, Usage.ORDINARY, " ".join([manner, *map(type_of, call.arguments)]))
    is_odd = any(isinstance(each, Sample) and each.flavor is not Flavor.USUAL for each in root.arguments)
    return Circumstance(call.operation, Usage.ORDINARY, f"{manner} {root.operation.name}{' odd' * is_odd}")


def root_of(call: Invocation) -> Invocation:
    """Returns the constructor or the function from whose result the call's first object stems, or else the call."""
    source = next(call.inputs(), call)
    while source.operation.is_method and isinstance(source.arguments[0], Invocation):
        source = source.arguments[0]
    return source


def _oddity(
    operation: Operation, position: int, argument: Argument, lifetimes: Lifetimes, fits: Fit
) -> tuple[Usage, str] | None:
    flavor = argument.flavor if isinstance(argument, Sample) else Flavor.USUAL
    if isinstance(argument, Deferred) or flavor is Flavor.HOSTILE:
        return Usage.CALLBACK, ""
    if isinstance(argument, Invocation) and (usage := lifetimes.usage_of(argument)) is not Usage.ORDINARY:
        return usage, ""
    if not fits(operation, position, argument):
        return (Usage.NULL if flavor is Flavor.NULL else Usage.WRONG_TYPE), ""
    return None if flavor is Flavor.USUAL else (Usage.ORDINARY, flavor.name)


def circumstances_of(calls: Iterable[Invocation], fits: Fit) -> list[Circumstance]:
    lifetimes = Lifetimes()
    circumstances = []
    for call in calls:
        circumstances.append(circumstance_of(call, lifetimes, fits))
        lifetimes.note(call)
    return circumstances

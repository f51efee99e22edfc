"""The sequences of calls that `hunt` builds, and what came of each call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crash_harness.model.api import Operation, Role, Sample


@dataclass(eq=False, slots=True)
class Invocation:
    """One call. As an argument of a later call in the same sequence, it stands for its result."""

    operation: Operation
    arguments: tuple[Argument | None, ...] = ()  # Each slot has one, and None leaves an optional argument out.
    type: str = ""  # The result is expected to have this type or, once the call has run, had it.
    error: str = ""  # The call raised this when it ran.
    after: tuple[Invocation, ...] = ()  # The call succeeds only once these have changed its arguments.
    origin: Invocation | None = None  # The call is an exact copy of this one, which succeeded.
    is_kept: bool = False  # A scenario gives the result a variable, although no later call uses it.

    @property
    def subject(self) -> Invocation:
        """The call of the package's that this one is about, which for a loop or a race is the one inside."""
        inside = self.arguments[0] if self.operation.role in (Role.REPEATS, Role.RACES) else None
        return inside.body if isinstance(inside, Deferred) else self

    def inputs(self) -> Iterator[Invocation]:
        """Yields the earlier calls whose results this one uses."""
        for argument in self.arguments:
            if isinstance(argument, Invocation):
                yield argument
            elif isinstance(argument, Deferred):
                yield from argument.body.inputs()


class Deferred(NamedTuple):
    """A call that is made by a callback, a loop or a thread, and so is no statement of its sequence."""

    body: Invocation
    callback: Sample | None = None  # This re-entrant sample makes the call. A loop or a race has none.


Argument = Sample | Invocation | Deferred
Calls = Sequence[Invocation]


class CallResult(NamedTuple):
    """What an agent reported of one call: the type of the result, or else the exception as `CLASS: MESSAGE`."""

    type: str = ""
    error: str = ""


def type_of(argument: Argument | None) -> str:
    if isinstance(argument, Deferred):
        argument = argument.callback
    if isinstance(argument, Sample):
        return argument.types[0]
    return argument.type if argument else ""


def with_inputs(calls: Iterable[Invocation]) -> set[Invocation]:
    """Returns the calls, and all the calls whose results they need."""
    needed: set[Invocation] = set()
    waiting = list(calls)
    while waiting:
        call = waiting.pop()
        if call not in needed:
            needed.add(call)
            waiting += call.inputs()
    return needed


def replacing(argument: Argument | None, replacements: dict[Invocation, Invocation]) -> Argument | None:
    """Returns the argument with each call in it replaced by its counterpart, if it has one."""
    if isinstance(argument, Invocation):
        return replacements.get(argument, argument)
    if isinstance(argument, Deferred):
        arguments = tuple(replacing(each, replacements) for each in argument.body.arguments)
        return Deferred(Invocation(argument.body.operation, arguments), argument.callback)
    return argument


def copy_into(sequence: list[Invocation], call: Invocation, copies: dict[Invocation, Invocation]) -> Invocation:
    """Appends a copy of the call, after copies of all that it needs. `copies` has those that are already there."""
    if call not in copies:
        for earlier in (*call.inputs(), *call.after):
            copy_into(sequence, earlier, copies)
        arguments = tuple([replacing(argument, copies) for argument in call.arguments])
        after = tuple([copies[earlier] for earlier in call.after])
        copies[call] = Invocation(call.operation, arguments, call.type, after=after, origin=call.origin or call)
        sequence.append(copies[call])
    return copies[call]


def copied(calls: Calls) -> list[Invocation]:
    """Returns a new sequence with these calls and all that they need."""
    sequence: list[Invocation] = []
    copies: dict[Invocation, Invocation] = {}
    for call in calls:
        copy_into(sequence, call, copies).origin = None
    return sequence

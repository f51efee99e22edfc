"""Keeps the search away from the calls that are known to crash or to be slow."""

from collections import Counter

from crash_harness.hunt.usage import (
    Circumstance,
    Fit,
    Lifetimes,
    Usage,
    circumstance_of,
    plain_circumstance_of,
    root_of,
)
from crash_harness.model.api import Operation
from crash_harness.model.sequences import Calls, Invocation

_MOST_STOPS_OF_ONE_USAGE = 5
_SUSPICIONS_TO_GIVE_UP = 2
_VICTIMS_OF_A_BROKEN_OBJECT = 3


class Steering:
    """The circumstances in which calls have stopped a process so far."""

    def __init__(self, fits: Fit) -> None:
        self._fits = fits
        self._known: set[Circumstance] = set()
        self._counts: dict[Operation, Counter[Usage]] = {}
        self._cleared: set[tuple[Operation, bool]] = set()  # These have returned in a sequence that ended well.
        self._victims: dict[Operation, set[Operation]] = {}
        self._suspicions: Counter[Operation] = Counter()

    def note(self, circumstance: Circumstance) -> None:
        if circumstance not in self._known:
            self._known.add(circumstance)
            self._counts.setdefault(circumstance.operation, Counter())[circumstance.usage] += 1

    def note_crash_on_object(self, call: Invocation) -> None:
        """Remembers that a call with nothing odd about it has crashed on what some constructor made."""
        self._victims.setdefault(root_of(call).operation, set()).add(call.operation)

    def is_broken(self, call: Invocation) -> bool:
        """Says whether the call's object stems from a constructor whose objects crash whatever is done with them."""
        return len(self._victims.get(root_of(call).operation, ())) >= _VICTIMS_OF_A_BROKEN_OBJECT

    def give_up(self, operation: Operation) -> None:
        self._suspicions[operation] = _SUSPICIONS_TO_GIVE_UP
        self._counts.setdefault(operation, Counter())

    def clear(self, calls: Calls, is_guarded: bool) -> None:
        self._cleared.update((call.operation, is_guarded) for call in calls if not call.error)

    def suspect_among(self, calls: Calls, is_guarded: bool) -> Operation | None:
        """Blames a crash that came after the last call on the first operation that has never proved harmless."""
        for call in calls:
            if not call.error and (call.operation, is_guarded) not in self._cleared:
                self._suspicions[call.operation] += 1
                self._counts.setdefault(call.operation, Counter())
                return call.operation
        return None

    def avoids(self, call: Invocation, lifetimes: Lifetimes) -> bool:
        counts = self._counts.get(call.subject.operation)
        if counts is None:
            return False
        if self._suspicions[call.subject.operation] >= _SUSPICIONS_TO_GIVE_UP:
            return True
        circumstance = circumstance_of(call, lifetimes, self._fits)
        if circumstance in self._known or counts[circumstance.usage] >= _MOST_STOPS_OF_ONE_USAGE:
            return True
        # An odd argument adds nothing if the same objects crash without it.
        return plain_circumstance_of(call.subject) in self._known

    def without_avoided(self, calls: Calls) -> list[Invocation]:
        """Returns the sequence without the calls to avoid, and without those that need their results."""
        if not self._counts:
            return list(calls)
        lifetimes = Lifetimes()
        kept: dict[Invocation, None] = {}
        for call in calls:
            if all(each in kept for each in call.inputs()) and not self.avoids(call, lifetimes):
                kept[call] = None
                lifetimes.note(call)
        return list(kept)

"""Decides whether crashes in different places are one race, from what the other threads were doing at each death."""

from collections.abc import Collection, Sequence

from crash_harness.model.identity import Contention
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import Cause, Outcome

# These have the same cause whatever other threads do.
_STEADY_CAUSES = (Cause.STACK_OVERFLOW, Cause.UNSUPPORTED_INSTRUCTION, Cause.OUT_OF_MEMORY, Cause.KILLED)


def places_of(failure: Failure) -> Sequence[Failure]:
    """Returns the crashes that a race stands for, or else the failure itself."""
    return failure.race or (failure,)


def contention_of(failure: Failure) -> Contention | None:
    """Returns the failure's contention if that could be its reason."""
    is_possible = failure.outcome is Outcome.CRASH and failure.cause not in _STEADY_CAUSES
    return failure.contention if is_possible else None


def are_linked(one: Failure, other: Failure) -> bool:
    """Says whether both crashes were contended in one library, and one came in a call that the other's death saw.

    A call that both merely had beside them is no link, since a thread may wait in the library all the time.
    """
    ours, theirs = contention_of(one), contention_of(other)
    if not (ours and theirs) or ours.library != theirs.library or _program(one) != _program(other):
        return False
    return ours.entry == theirs.entry or ours.entry in theirs.others or theirs.entry in ours.others


def _program(failure: Failure) -> str:
    return failure.identity.program if failure.identity else ""


def entries_of(failure: Failure) -> list[str]:
    """Returns the library's functions in whose calls a race has crashed."""
    return sorted({each.contention.entry for each in failure.race if each.contention})


def is_race_in(failure: Failure, entries: Collection[str]) -> bool:
    contention = contention_of(failure)
    return contention is not None and contention.entry in entries

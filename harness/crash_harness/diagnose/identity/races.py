"""Decides whether crashes in different places are one race, from what the other threads were doing at each death."""

from collections.abc import Collection, Sequence

from crash_harness.diagnose.identity.faults import difference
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


def are_at_one_place(one: Failure, other: Failure) -> bool:
    """Leaves the callers out, because Python's stack is recorded for only one of the threads that fault together."""
    ours, theirs = one.identity, other.identity
    if ours is None or theirs is None or ours.weakness or theirs.weakness or ours.program != theirs.program:
        return False
    return one.signature == other.signature and difference(ours.fault, theirs.fault) is None


def are_linked(one: Failure, other: Failure) -> bool:
    """Says whether both crashes were contended, and came in one call or each in a call that the other's death saw.

    One side alone is no link, since a steady bug may lie in a call that is under way all the time.
    """
    ours, theirs = contention_of(one), contention_of(other)
    if not (ours and theirs) or ours.library != theirs.library or _program(one) != _program(other):
        return False
    return ours.entry == theirs.entry or (ours.entry in theirs.others and theirs.entry in ours.others)


def _program(failure: Failure) -> str:
    return failure.identity.program if failure.identity else ""


def place_counts(race: Failure) -> list[tuple[Failure, int]]:
    """Returns each of the race's places once, with the number of its crashes."""
    firsts = [next(each for each in race.race if each is crash or are_at_one_place(each, crash)) for crash in race.race]
    distinct = [crash for crash, first in zip(race.race, firsts, strict=True) if crash is first]
    pairs = list(zip(race.race, firsts, strict=True))
    return [(place, sum(crash.count for crash, first in pairs if first is place)) for place in distinct]


def entries_of(failure: Failure) -> list[str]:
    """Returns the library's functions in whose calls a race has crashed."""
    return sorted({each.contention.entry for each in failure.race if each.contention})


def is_race_in(failure: Failure, entries: Collection[str]) -> bool:
    contention = contention_of(failure)
    return contention is not None and contention.entry in entries

"""Decides whether crashes in different places are one race, from what the other threads were doing at each death."""

from collections.abc import Collection, Sequence

from crash_harness.diagnose.identity.faults import difference
from crash_harness.model.identity import Contention
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import Cause, Outcome

# These have the same cause whatever other threads do.
_STEADY_CAUSES = (Cause.STACK_OVERFLOW, Cause.UNSUPPORTED_INSTRUCTION, Cause.OUT_OF_MEMORY, Cause.KILLED)
# A freed or overwritten block leads to these, in whatever code next meets it.
_CAUSES_OF_DAMAGE = (Cause.BAD_ADDRESS, Cause.HEAP_CORRUPTION)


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
    if not (ours and theirs and ours.entry and theirs.entry and _are_in_one_library(one, other)):
        return False
    return ours.entry == theirs.entry or (ours.entry in theirs.others and theirs.entry in ours.others)


def shows_damage(failure: Failure) -> bool:
    """Says whether a contended crash met damaged memory. The runtime's own code meets even a NULL only in that way."""
    contention = contention_of(failure)
    if contention is None:
        return False
    return failure.cause in _CAUSES_OF_DAMAGE or (failure.cause is Cause.NULL_DEREFERENCE and not contention.entry)


def may_follow_from(failure: Failure, places: Sequence[Failure]) -> bool:
    """Says whether a race has damaged memory, and `failure` met such damage while the race's library was in use."""
    return shows_damage(failure) and any(shows_damage(each) and _are_in_one_library(each, failure) for each in places)


def _are_in_one_library(one: Failure, other: Failure) -> bool:
    ours, theirs = one.contention, other.contention
    return bool(ours and theirs and ours.library == theirs.library) and _program(one) == _program(other)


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
    return sorted({each.contention.entry for each in failure.race if each.contention} - {""})


def others_of(failure: Failure) -> list[str]:
    """Returns the library's functions that other threads were calling at a race's crashes."""
    return sorted({name for each in failure.race if each.contention for name in each.contention.others})


def calls_of(failure: Failure) -> list[str]:
    """Returns the calls in which a race may crash again. Damaged memory can fail any call that is under way."""
    does_damage = any(map(shows_damage, failure.race))
    return sorted({*entries_of(failure), *(others_of(failure) if does_damage else ())})


def is_part_of_race(failure: Failure, calls: Collection[str], signatures: Collection[str]) -> bool:
    """Says whether the failure belongs to the race of an `expect` entry, whose signatures start with their causes."""
    contention = contention_of(failure)
    if contention is None:
        return False
    does_damage = any(signature.startswith(_CAUSES_OF_DAMAGE) for signature in signatures)
    has_met_damage = does_damage and shows_damage(failure) and any(name in calls for name in contention.others)
    return contention.entry in calls or has_met_damage

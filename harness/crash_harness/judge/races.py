"""Folds the crashes of one cell that are one race into one failure."""

from collections.abc import Sequence
from dataclasses import replace

from crash_harness.diagnose.identity.races import are_at_one_place, are_linked, place_counts
from crash_harness.model.identity import Contention
from crash_harness.model.results import Failure

# Two steady bugs in a busy library look just like a race with two places.
_LEAST_PLACES = 3


def with_races_folded(failures: Sequence[Failure]) -> list[Failure]:
    """`failures` has one entry for each place. A race is shown by the place at which it crashed most often."""
    if not any(failure.contention for failure in failures):
        return list(failures)
    groups: list[list[Failure]] = []
    for failure in failures:
        linked = [group for group in groups if any(_belong_together(failure, each) for each in group)]
        groups = [group for group in groups if not any(group is each for each in linked)]
        groups.append([*(each for group in linked for each in group), failure])
    return [failure for group in groups for failure in _folded(group)]


def _belong_together(one: Failure, other: Failure) -> bool:
    """An expected crash must never stand for an unexpected one."""
    return (
        (are_linked(one, other) or are_at_one_place(one, other))
        and one.step == other.step
        and (one.expected, one.accepted_rate) == (other.expected, other.accepted_rate)
    )


def _folded(group: list[Failure]) -> list[Failure]:
    places = sorted(group, key=lambda failure: -failure.count)
    race = replace(places[0], count=sum(each.count for each in places), race=tuple(places))
    return [race] if len(place_counts(race)) >= _LEAST_PLACES else group


def joined_contention(one: Contention | None, other: Contention | None) -> Contention | None:
    """Adds up what two deaths at one place have shown, since the other threads may have moved on before either."""
    if one is None or other is None or one.entry != other.entry:
        return one or other
    return replace(one, others=tuple(sorted({*one.others, *other.others})))

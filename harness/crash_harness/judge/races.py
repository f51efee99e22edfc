"""Folds the crashes of one cell that are one race into one failure."""

from collections.abc import Sequence
from dataclasses import replace

from crash_harness.diagnose.identity.races import (
    are_at_one_place,
    are_linked,
    entries_of,
    may_follow_from,
    place_counts,
    shows_damage,
)
from crash_harness.model.identity import Contention
from crash_harness.model.results import Failure

# Two steady bugs in a busy library look just like a race with two places, unless both have met damaged memory.
_LEAST_PLACES = 3
_LEAST_DAMAGED = 2
_LEAST_STEADY_RUNS = 4


def with_races_folded(failures: Sequence[Failure]) -> list[Failure]:
    """`failures` has one entry for each place. A race is shown by its most frequent place in the library."""
    if not any(failure.contention for failure in failures):
        return list(failures)
    groups: list[list[Failure]] = []
    for failure in failures:
        linked = [group for group in groups if any(_belong_together(failure, each) for each in group)]
        groups = [group for group in groups if not any(group is each for each in linked)]
        groups.append([*(each for group in linked for each in group), failure])
    races: list[list[Failure]] = []
    loose: list[Failure] = []
    for group in groups:
        if _is_a_race(group):
            races.append(group)
        else:
            loose += group
    rest: list[Failure] = []
    for failure in loose:
        race = next((race for race in races if _are_alike(failure, race[0]) and may_follow_from(failure, race)), None)
        (race or rest).append(failure)
    return [*map(_folded, _with_damage_joined(races)), *rest]


def _belong_together(one: Failure, other: Failure) -> bool:
    return (are_linked(one, other) or are_at_one_place(one, other)) and _are_alike(one, other)


def _are_alike(one: Failure, other: Failure) -> bool:
    """An expected crash must never stand for an unexpected one."""
    return (one.step, one.expected, one.accepted_rate) == (other.step, other.expected, other.accepted_rate)


def _is_a_race(group: list[Failure]) -> bool:
    race = _folded(group)
    damaged = {(each.signature, each.contention.entry) for each in group if each.contention and shows_damage(each)}
    return bool(entries_of(race)) and (len(place_counts(race)) >= _LEAST_PLACES or len(damaged) >= _LEAST_DAMAGED)


def _with_damage_joined(races: list[list[Failure]]) -> list[list[Failure]]:
    """Two groups that damage memory in one step and one library cannot be told apart."""
    joined: list[list[Failure]] = []
    for race in races:
        alike = (each for each in joined if _are_alike(race[0], each[0]))
        earlier = next((each for each in alike if any(may_follow_from(place, each) for place in race)), None)
        if earlier:
            earlier += race
        else:
            joined.append(race)
    return joined


def _folded(group: list[Failure]) -> Failure:
    places = sorted(group, key=lambda failure: (not (failure.contention and failure.contention.entry), -failure.count))
    return replace(places[0], count=sum(each.count for each in places), race=tuple(places))


def is_steady(failure: Failure, runs: int) -> bool:
    """Says whether a contended crash came at one place in every run, which is no evidence of any known race."""
    return failure.contention is not None and not failure.race and failure.count >= runs >= _LEAST_STEADY_RUNS


def joined_contention(one: Contention | None, other: Contention | None) -> Contention | None:
    """Adds up what two deaths at one place have shown, since the other threads may have moved on before either."""
    if one is None or other is None or one.entry != other.entry:
        return one or other
    return replace(one, others=tuple(sorted({*one.others, *other.others})))

"""Puts a history together, and joins the cells that have the same bug."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from crash_harness.judge.bugs import CellFailure, group_bugs
from crash_harness.judge.history.cell_bugs import (
    BugStatus,
    CellBug,
    CellHistory,
    cell_histories_of,
    follow_bugs,
    identity_version,
)
from crash_harness.judge.history.nights import Night
from crash_harness.judge.history.trends import Trend
from crash_harness.model.results import Cell
from crash_harness.model.vocabulary import Outcome, Verdict


@dataclass(frozen=True)
class DistinctBug:
    """One bug, in all the cells that have had it. The most pressing cell comes first."""

    cell_bugs: list[CellBug]

    @property
    def leading(self) -> CellBug:
        """Returns the cell whose stack and rerun command stand for the bug."""
        return self.cell_bugs[0]

    @property
    def earliest(self) -> CellBug:
        return min(self.cell_bugs, key=lambda each: each.first_seen)

    @property
    def status(self) -> BugStatus:
        return self.leading.status

    @property
    def is_accepted(self) -> bool:
        """Says whether every cell from which the bug has not gone accepted it when it was last seen."""
        return all(each.is_accepted for each in self._remaining or self.cell_bugs)

    @property
    def last_seen(self) -> int:
        return max(each.last_seen for each in self.cell_bugs)

    @property
    def cell_count(self) -> int:
        """Counts the cells. One cell can have the bug twice, in different steps."""
        return len({each.cell_history.key for each in self.cell_bugs})

    @property
    def trend(self) -> Trend:
        """Returns the most pressing trend of the cells. A bug that has only spread to another cell is not new."""
        if not self._remaining:
            return Trend.GONE
        last_seen = self.last_seen
        older = [each.trend for each in self._remaining if each.trend is not Trend.NEW or each.last_seen < last_seen]
        if not older:
            return Trend.NEW
        return min((Trend.STEADY if trend is Trend.NEW else trend for trend in older), key=list(Trend).index)

    @property
    def is_back(self) -> bool:
        return self.trend is Trend.NEW and self.earliest.first_seen < self.last_seen

    @property
    def _remaining(self) -> list[CellBug]:
        return [each for each in self.cell_bugs if each.status is not BugStatus.GONE]


@dataclass(frozen=True)
class History:
    """The nights, the cells and the bugs of a project. The most pressing bug comes first."""

    nights: list[Night]
    cell_histories: list[CellHistory]
    bugs: list[DistinctBug]


def history_of(nights: list[Night]) -> History:
    cell_histories = cell_histories_of(nights)
    cell_bugs = sorted(follow_bugs(cell_histories, len(nights)), key=_cell_order)
    bugs = [DistinctBug(sorted(group, key=_cell_order)) for group in _grouped_across_releases(cell_bugs)]
    return History(nights, cell_histories, sorted(bugs, key=_bug_order))


def _cell_order(bug: CellBug) -> tuple[int, bool, int, int, tuple[str, ...]]:
    status, trend = list(BugStatus).index(bug.status), list(Trend).index(bug.trend)
    return status, bug.is_accepted, -bug.last_seen, trend, bug.cell_history.key


def _bug_order(bug: DistinctBug) -> tuple[int, bool, bool, int, int, int, str]:
    """The reports list only the first few bugs, so failed assertions must not crowd out a crash."""
    status, trend = list(BugStatus).index(bug.status), list(Trend).index(bug.trend)
    failure = bug.leading.failure
    only_fails = failure.outcome is Outcome.FAIL
    return status, bug.is_accepted, only_fails, -bug.last_seen, trend, -bug.earliest.first_seen, failure.signature


def _grouped_across_releases(cell_bugs: Sequence[CellBug]) -> list[list[CellBug]]:
    """Groups each release's failures apart, and then joins an older release's group to a newer one that matches.

    Failures of different releases are compared on less evidence. If all were grouped at once, a single old failure
    would blur the bugs that today's release tells apart.
    """
    by_version: dict[int, list[CellBug]] = defaultdict(list)
    for bug in cell_bugs:
        by_version[identity_version(bug.failure)].append(bug)
    groups: dict[int, list[CellBug]] = {}  # The key is the id of the group's first bug.
    for version in sorted(by_version, reverse=True):
        groups |= {id(group[0]): group for group in _grouped(by_version[version])}
    if len(by_version) > 1:
        for newest, *others in _grouped([group[0] for group in groups.values()]):
            for other in others:
                if identity_version(other.failure) < identity_version(newest.failure):
                    groups[id(newest)] += groups.pop(id(other))
    return list(groups.values())


def _grouped(cell_bugs: Sequence[CellBug]) -> list[list[CellBug]]:
    sightings = [_as_sighting(bug) for bug in cell_bugs]
    by_id = {id(sighting): bug for sighting, bug in zip(sightings, cell_bugs, strict=True)}
    return [[by_id[id(sighting)] for sighting in group] for group in group_bugs(sightings)]


def _as_sighting(bug: CellBug) -> CellFailure:
    scenario, environment, platform, python = bug.cell_history.key
    cell = Cell(scenario, environment, platform, bug.failure.outcome, Verdict.NEW, python=python)
    return CellFailure(cell, bug.failure)

"""Chooses and counts the bugs that a report shows."""

from collections.abc import Hashable, Iterable

from crash_harness.judge.bugs import Bug, CellFailure, group_bugs
from crash_harness.model.results import Cell
from crash_harness.report import wording


def bugs_of(cells: Iterable[Cell]) -> list[Bug]:
    """Returns the bugs that gave these cells their verdicts, worst first."""
    return group_bugs(deciding_sightings(cells))


def deciding_sightings(cells: Iterable[Cell]) -> list[CellFailure]:
    """Returns the failures that gave these cells their verdicts, worst first."""
    sightings = []
    for cell in wording.worst_first(cells):
        sightings += [CellFailure(cell, failure) for failure in wording.deciding_failures(cell)]
    return sightings


def one_for_each_cell(bug: Bug) -> Bug:
    """Returns the bug's first failure in each cell. A cell can have one bug twice, in different steps."""
    firsts: dict[Hashable, CellFailure] = {}
    for sighting in bug:
        firsts.setdefault(sighting.cell.key, sighting)
    return list(firsts.values())

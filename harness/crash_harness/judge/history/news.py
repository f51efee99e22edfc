"""Sums up what changed with the latest night of a history."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from crash_harness.judge.history.bugs import DistinctBug, History
from crash_harness.judge.history.cell_bugs import BugStatus, CellBug, CellHistory
from crash_harness.judge.history.changes import VersionChange, changes_between
from crash_harness.judge.history.trends import Trend
from crash_harness.model.results import ColumnKey


class BugChange(StrEnum):
    """What the latest night changed about a bug in a cell. The values are the words that a report prints."""

    NEW = "new"
    BACK = "back"
    SPREAD = "spread"  # The bug is new in this cell, and was already in another.
    NOW_BLOCKS = "now blocks"
    RISING = "rising"
    SEEN_AGAIN = "seen again"
    NOW_ACCEPTED = "now accepted"
    NOT_SEEN = "not seen"
    NOT_SEEN_AFTER_AN_EDIT = "not seen after an edit to the scenario"
    PARTLY_GONE = "partly gone"  # The bug has gone from this cell, but not from all.
    GONE = "gone"
    GONE_WITH_AN_EDIT = "gone with an edit to the scenario"


class BugNews(NamedTuple):
    """A bug, and the cells in which the latest night changed something about it."""

    bug: DistinctBug
    changes: dict[BugChange, list[CellBug]]


@dataclass(frozen=True)
class News:
    """The changes in bugs, cells and columns between the last two nights."""

    bugs: list[BugNews]
    not_run: list[CellHistory]
    idle_columns: dict[ColumnKey, int]  # These are still planned, and have had no result for so many nights.
    changes: dict[ColumnKey, list[VersionChange]]


def news_of(history: History) -> News | None:
    """Returns None if the history has only one night."""
    if len(history.nights) < 2:
        return None
    latest = len(history.nights) - 1
    bugs = [BugNews(bug, found) for bug in history.bugs if (found := _changes_of(bug, latest))]
    not_run = []
    changes = {}
    for cell in history.cell_histories:
        if latest - 1 not in cell.cell_results:
            continue
        if latest not in cell.cell_results:
            not_run.append(cell)
        elif cell.key[1:] not in changes:
            changes[cell.key[1:]] = changes_between(cell.columns[latest - 1], cell.columns[latest])
    return News(bugs, not_run, _idle_columns(history), {column: found for column, found in changes.items() if found})


def _idle_columns(history: History) -> dict[ColumnKey, int]:
    """An optional column that has never run is left out, since its runner may simply lack its tools."""
    last_result: dict[tuple[str, str], int] = {}
    for cell in history.cell_histories:
        name_and_platform = cell.key[1:3]
        last_result[name_and_platform] = max(last_result.get(name_and_platform, 0), *cell.cell_results)
    latest = len(history.nights) - 1
    idle = {}
    for (name, platform, _), column in history.nights[latest].columns.items():
        last = last_result.get((name, platform), latest if column.optional else -1)
        if last < latest:
            idle[name, platform, ""] = latest - last
    return idle


def _changes_of(bug: DistinctBug, latest: int) -> dict[BugChange, list[CellBug]]:
    arrival = _arrival_of(bug)
    changes = defaultdict(list)
    for cell_bug in bug.cell_bugs:
        change: BugChange | None
        if cell_bug.last_seen == latest and cell_bug.is_back:
            change = BugChange.BACK
        elif cell_bug.last_seen == latest:
            change = arrival if cell_bug.trend is Trend.NEW else _change_while_present(cell_bug)
        else:
            change = _change_while_absent(cell_bug, bug.status, latest)
        if change:
            changes[change].append(cell_bug)
    return changes


def _arrival_of(bug: DistinctBug) -> BugChange:
    """Returns what it means for the whole bug that it is new in a cell."""
    if bug.trend is not Trend.NEW:
        return BugChange.SPREAD
    return BugChange.BACK if bug.is_back else BugChange.NEW


def _change_while_present(bug: CellBug) -> BugChange | None:
    *_, seen_before, latest = bug.seen
    was_accepted = seen_before not in bug.blocked_on
    if was_accepted and not bug.is_accepted:
        return BugChange.NOW_BLOCKS
    if bug.trend is Trend.RISING:
        return BugChange.RISING
    if bug.is_accepted and not was_accepted:
        return BugChange.NOW_ACCEPTED
    return BugChange.SEEN_AGAIN if bug.chances.runs_between(seen_before + 1, latest) else None


def _change_while_absent(bug: CellBug, overall: BugStatus, latest: int) -> BugChange | None:
    if bug.has_just_gone and overall is not BugStatus.GONE:
        return BugChange.PARTLY_GONE
    if bug.has_just_gone:
        return BugChange.GONE_WITH_AN_EDIT if bug.went_with_an_edit else BugChange.GONE
    if bug.status is BugStatus.NOT_SEEN and bug.chances.first_after(bug.last_seen) == latest:
        return BugChange.NOT_SEEN_AFTER_AN_EDIT if bug.went_with_an_edit else BugChange.NOT_SEEN
    return None

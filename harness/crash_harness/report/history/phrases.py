"""The words for a history's nights, cells and changes, which all its forms share."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC
from itertools import takewhile

from crash_harness.judge.history.bugs import History
from crash_harness.judge.history.cell_bugs import BugStatus, CellBug
from crash_harness.judge.history.changes import VersionChange
from crash_harness.judge.history.news import BugNews, news_of
from crash_harness.model.results import CellKey, ColumnKey
from crash_harness.model.text import one_line, plural

_MOST_CHANGES = 8
_MOST_PLACES = 3
_MOST_NEWS = 40  # This applies to the bugs, and again to the columns.


class Phrases:
    """Names a history's nights, columns and cells. A time or a platform is given only if needed to tell two apart."""

    def __init__(self, history: History) -> None:
        self.history = history
        times = [night.time.astimezone(UTC) for night in history.nights]
        for pattern in ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"):
            self.dates = [time.strftime(pattern) for time in times]
            if len(set(self.dates)) == len(times):
                break
        self._has_platforms = len({cell_history.key[2] for cell_history in history.cell_histories}) > 1

    @property
    def headline(self) -> str:
        """Counts the bugs, and says so if the latest night gave no results, or ran only a part of the project."""
        nights = self.history.nights
        idle_nights = len(list(takewhile(lambda night: not night.cell_results, reversed(nights))))
        if idle_nights:
            return f"{self._bug_count}, but no cell ran on {_latest_nights(idle_nights)}"
        latest, before = len(nights[-1].cell_results), len(nights[-2].cell_results) if len(nights) > 1 else 0
        if nights[-1].is_narrowed and latest < before:
            counts = f"the latest night ran only {plural(latest, 'cell')}, and the night before ran {before:,}"
            return f"{self._bug_count}, but {counts}"
        return self._bug_count

    @property
    def _bug_count(self) -> str:
        bugs = self.history.bugs
        if not bugs:
            return "No run has failed"
        counts = Counter(bug.status for bug in bugs)
        names = {status: status.words for status in BugStatus} | {BugStatus.BLOCKS: "blocking"}
        statuses = ", ".join(f"{counts[status]:,} {name}" for status, name in names.items() if counts[status])
        cells = {each.cell_history.key for bug in bugs for each in bug.cell_bugs}
        return f"{plural(len(bugs), 'distinct bug')} in {plural(len(cells), 'cell')}: {statuses}"

    @property
    def period(self) -> str:
        """Says what the history covers. report/ownership.py knows a history's summary by this line."""
        span = " to ".join(dict.fromkeys([self.dates[0], self.dates[-1]]))
        return f"{plural(len(self.dates), 'night')} of {plural(len(self.history.cell_histories), 'cell')}, {span}"

    def night(self, number: int) -> str:
        commit = self.history.nights[number].commit
        return f"{self.dates[number]}, commit {one_line(commit[:8])}" if commit else self.dates[number]

    def column(self, key: ColumnKey) -> str:
        name, platform, python = key
        words = [name, platform if self._has_platforms else "", python and f"py{python}"]
        return one_line(" ".join(words))

    def place(self, key: CellKey) -> str:
        return f"{one_line(key[0])} in {self.column(key[1:])}"

    def places(self, keys: Sequence[CellKey]) -> str:
        names = list(map(self.place, keys[:_MOST_PLACES]))
        if len(keys) > _MOST_PLACES:
            names.append(f"and {plural(len(keys) - _MOST_PLACES, 'more cell')}")
        return ", ".join(names)

    def news(self) -> tuple[str, list[str]]:
        """Returns a heading, and lines that say what has changed between the last two nights."""
        news = news_of(self.history)
        if news is None:
            return "This is the first night", []
        lines = [self._bug_news(each) for each in news.bugs[:_MOST_NEWS]]
        if len(news.bugs) > _MOST_NEWS:
            lines.append(f"and {plural(len(news.bugs) - _MOST_NEWS, 'more bug')}")
        if news.not_run:
            lines.append(f"not run this time: {self.places([cell_history.key for cell_history in news.not_run])}")
        for column, nights in list(news.idle_columns.items())[:_MOST_NEWS]:
            lines.append(f"no result in {self.column(column)} on {_latest_nights(nights)}")
        for column, changes in list(news.changes.items())[:_MOST_NEWS]:
            lines.append(f"changed in {self.column(column)}: {changes_text(changes)}")
        heading = f"Changes between the last two nights, {self.dates[-2]} and {self.dates[-1]}"
        return heading, lines or ["nothing has changed"]

    def _bug_news(self, news: BugNews) -> str:
        parts = []
        for change, (first, *rest) in news.changes.items():
            keys = list(dict.fromkeys(each.cell_history.key for each in (first, *rest)))
            rate = f" ({latest_text(first)})" if first.status.is_present and not rest else ""
            parts.append(f"{change}: {self.places(keys)}{rate}")
        failure = news.bug.leading.failure
        return "; ".join(parts) + ": " + one_line(f"{failure.signal or ''} {failure.signature}")


def _latest_nights(count: int) -> str:
    return "the latest night" if count == 1 else f"the latest {count:,} nights"


def latest_text(bug: CellBug) -> str:
    return f"{bug.latest.failed:,} of {plural(bug.latest.runs, 'run')}"


def changes_text(changes: Sequence[VersionChange]) -> str:
    parts = []
    for name, before, after in changes[:_MOST_CHANGES]:
        if before and after:
            parts.append(f"{name} {before} -> {after}")
        else:
            parts.append(f"{name} {after} added" if after else f"{name} {before} removed")
    if len(changes) > _MOST_CHANGES:
        parts.append(f"and {len(changes) - _MOST_CHANGES} more")
    return one_line(", ".join(parts), 900)

"""Cuts stored results down to what a history needs, and sorts them into nights."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, TypeVar

from crash_harness.judge.history.changes import changes_between
from crash_harness.judge.provenance import is_one_night, narrowing, time_of
from crash_harness.judge.verdicts import blocking_findings, judged, stored_standard
from crash_harness.model.results import Cell, CellKey, Column, ColumnKey, Failure, Results, ScenarioInfo
from crash_harness.model.vocabulary import Outcome, Verdict

_Value = TypeVar("_Value", bound=Hashable)


@dataclass
class Occurrence:
    """The evidence from the latest night on which a cell had a failure. A stack's lines change from build to build."""

    time: datetime
    failure: Failure
    rerun: str | None
    reason: str | None  # The scenario's `expect` gives this reason for accepting the failure.


class Count(NamedTuple):
    """A failure, which many nights may share, and how many of one night's runs had it."""

    failure: Failure
    runs: int
    is_accepted: bool
    latest: Occurrence  # All the nights on which the cell had this failure share the one record.


class CellResult(NamedTuple):
    """The result of one cell on one night. Runs that ended in the harness's own error are left out."""

    runs: int
    failed: int
    counts: tuple[Count, ...] = ()
    ignored_failures: int = 0  # These runs count as passes under --crashes-only, but may have stopped short of a bug.
    lacks_first_pass: bool = False  # The cell is a test that ran only in its suite's order.


@dataclass
class Night:
    """One run of the project, with all its shards and platforms. A cell that could not run has no cell result."""

    time: datetime
    started: str
    commit: str | None
    sources: list[str]  # These name the files that the results came from, the earliest first.
    parts: frozenset[Hashable]
    cell_results: dict[CellKey, CellResult]
    columns: dict[ColumnKey, Column]
    scenarios: dict[str, ScenarioInfo]
    is_narrowed: bool  # -k, -e or paths chose only a part of the project.


class Archive:
    """Takes results one at a time, and saves memory by keeping a single copy of each value that recurs in them."""

    def __init__(self) -> None:
        self._inputs: list[Night] = []
        self._shared: dict[Hashable, Hashable] = {}
        self._failures: dict[Hashable, Failure] = {}
        self._occurrences: dict[tuple[CellKey, int], Occurrence] = {}  # The number is the id of a shared failure.

    def add(self, results: Results, source: str) -> bool:
        """Adds the results, or returns False if they do not say when they were run."""
        dated = [(time, part) for part in results.plan if (time := time_of(part.started))]
        if not dated:
            return False
        time, first = min(dated, key=lambda each: each[0])
        # The first release gave a run no id, but no two runs take the same time.
        seconds = sum(cell.seconds for cell in results.cells)
        parts = frozenset((part.run_id or seconds, part.started, part.platform, part.shard) for _, part in dated)
        cell_results = {}
        for cell in results.cells:
            if found := self._cell_result(cell, time):
                cell_results[self._intern(cell.key)] = found
        columns = {column.key: column for column in results.environments}
        scenarios = {info.name: info for info in map(self._intern, results.scenarios)}
        is_narrowed = bool(narrowing(results))
        night = Night(time, first.started, first.commit, [source], parts, cell_results, columns, scenarios, is_narrowed)
        self._inputs.append(night)
        return True

    def nights(self) -> list[Night]:
        """Returns the nights, oldest first."""
        nights: list[Night] = []
        for each in sorted(self._without_copies(), key=lambda night: (night.time, night.sources)):
            if nights and _belongs_to(each, nights[-1]):
                _add_part(each, nights[-1])
            else:
                nights.append(each)
        return nights

    def _without_copies(self) -> list[Night]:
        """Drops repeated inputs, since a run may be given twice, or by itself and again among merged results."""
        seen: set[Hashable] = set()
        kept = []
        inputs = sorted(self._inputs, key=lambda night: (-len(night.parts), -len(night.cell_results), night.sources))
        for each in inputs:
            if not each.parts <= seen:
                seen |= each.parts
                kept.append(each)
        return kept

    def _cell_result(self, cell: Cell, time: datetime) -> CellResult | None:
        ignored = cell.evidence.ignored_failures if cell.evidence else 0
        lacks_first_pass = cell.evidence is not None and cell.evidence.runs_first is False
        if not cell.failures:
            has_passed = cell.runs > 0 and cell.outcome is Outcome.PASS
            return self._intern(CellResult(cell.runs, 0, (), ignored, lacks_first_pass)) if has_passed else None
        errors = sum(failure.count for failure in cell.failures if failure.outcome is Outcome.ERROR)
        counts = tuple(self._counts(cell, time))
        runs = max([cell.runs - errors, *(count.runs for count in counts)])
        if runs < 1 or (cell.cold_check and cell.cold_check.fork_unsafe):
            return None
        failed = max([cell.failed - errors, *(count.runs for count in counts)])
        return CellResult(runs, min(runs, failed), counts, ignored, lacks_first_pass)

    def _counts(self, cell: Cell, time: datetime) -> Iterator[Count]:
        accepted = {id(failure) for failure in _accepted_failures(cell)}
        for failure in cell.findings:
            shared = self._failure(failure)
            evidence = replace(failure, output="", crash_log=None, registers={})
            occurrence = Occurrence(time, evidence, cell.rerun, cell.reason)
            latest = self._occurrences.setdefault((cell.key, id(shared)), occurrence)
            if (time, bool(cell.rerun)) > (latest.time, bool(latest.rerun)):
                vars(latest).update(vars(occurrence))
            yield Count(shared, max(1, failure.count), id(failure) in accepted, latest)

    def _failure(self, failure: Failure) -> Failure:
        evidence = failure.identity or (failure.step, failure.explanation, failure.frames)
        key = (failure.signature, failure.signal, evidence)
        if key not in self._failures:
            self._failures[key] = replace(failure, registers={})
        return self._failures[key]

    def _intern(self, value: _Value) -> _Value:
        return self._shared.setdefault(value, value)  # type: ignore[return-value]


def _accepted_failures(cell: Cell) -> list[Failure]:
    """Returns the failures that would not stop a gate which has no baseline."""
    # The cell is judged again because the pooled runs of merged results can show a rise that no one part does.
    verdict = judged(cell, stored_standard(cell, optional=False)).verdict
    if verdict is Verdict.KNOWN:
        return cell.findings
    blocking = blocking_findings(cell) if verdict.is_regression else []
    return [failure for failure in cell.findings if failure.expected and failure not in blocking]


def _belongs_to(part: Night, night: Night) -> bool:
    """Says whether the part is another shard or platform of the night, or an unchanged rerun of some of its cells."""
    if part.commit != night.commit or not is_one_night(night.started, part.started):
        return False
    shared = [key for key in part.cell_results if key in night.cell_results]
    if shared and len(shared) == len(night.cell_results):
        return False
    for key in shared:
        if part.scenarios.get(key[0]) != night.scenarios.get(key[0]):
            return False
        if changes_between(night.columns.get(key[1:]), part.columns.get(key[1:])):
            return False
    return not shared or part.is_narrowed


def _add_part(part: Night, night: Night) -> None:
    for key, new in part.cell_results.items():
        old = night.cell_results.get(key)
        night.cell_results[key] = _pooled(old, new) if old else new
    night.sources += part.sources
    night.columns |= part.columns
    night.scenarios |= part.scenarios


def _pooled(old: CellResult, new: CellResult) -> CellResult:
    return CellResult(
        old.runs + new.runs,
        old.failed + new.failed,
        old.counts + new.counts,
        old.ignored_failures + new.ignored_failures,
        old.lacks_first_pass or new.lacks_first_pass,
    )

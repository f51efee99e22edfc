"""Decides whether the results hold the evidence that a pass needs. docs/reference/evidence.md lists the claims.

The modules of this package only find what is missing. `weigh_evidence` alone turns that into `incomplete`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from crash_harness.judge.attempts import attempts_in, with_answer, without_attempts
from crash_harness.judge.evidence import allocations, coverage, plan, reach, runs, threads
from crash_harness.judge.evidence.removed_tests import RemovedTests
from crash_harness.judge.evidence.shortfall import Shortfall
from crash_harness.judge.evidence.waivers import Waivers
from crash_harness.judge.provenance import columns_short_of_a_shard
from crash_harness.model.naming import names_column
from crash_harness.model.results import Cell, CellKey, Column, ColumnKey, Results
from crash_harness.model.text import listed, plural
from crash_harness.model.vocabulary import Answer, Verdict

_NEEDS_EVIDENCE = (Verdict.OK, Verdict.KNOWN, Verdict.FIXED)  # These verdicts would let a release go.
_SCREENING = Shortfall(
    "these results were screened with --snapshots, and a forked run cannot vouch for a release",
    "run again without that flag",
)
_FROM_AN_OLD_RELEASE = (
    "these results are from crash-harness 0.2.0 or earlier, and keep the verdicts that it gave without evidence; "
    "run again before you release on them"
)


class Extent(Enum):
    """How much of a release the results are meant to stand for."""

    CELL = auto()  # An investigation or a pytest item judges one cell.
    INVOCATION = auto()  # A run judges itself as it ends, and may be only a shard or a screening.
    RELEASE = auto()  # `gate` or `report` judges everything that it was given.


@dataclass(frozen=True)
class Demands:
    """The requirements that the results must meet."""

    extent: Extent
    baseline: Results | None = None
    environments: Sequence[str] = ()  # If any are given, only these of the baseline's columns must be there.
    waivers: Sequence[str] = ()

    def requires(self, column: ColumnKey) -> bool:
        return not self.environments or any(names_column(name, column) for name in self.environments)


@dataclass(frozen=True)
class Weighed:
    """The results with their final verdicts, and the sentences that a report adds to them."""

    results: Results
    gaps: list[str]  # These describe missing evidence that belongs to no one cell.
    waived: list[str]
    notes: list[str]


def weigh_evidence(results: Results, demands: Demands) -> Weighed:
    """Makes each cell that lacks evidence `incomplete`, with the cause and the next step. A regression stays one."""
    shortfalls = list(_shortfalls_of_runs(results, demands.extent))
    notes = [_FROM_AN_OLD_RELEASE] if _is_from_an_old_release(results) else []
    stand_ins: list[Cell] = []
    if demands.baseline:
        stand_ins, losses, removed = _vanished(demands.baseline, results, demands)
        shortfalls += losses
        shortfalls += coverage.reduced_cells(demands.baseline, results, demands.requires)
        shortfalls += coverage.weaker_columns(demands.baseline, results, demands.requires)
        if removed:
            notes.append(f"renamed or removed since the baseline: {plural(len(removed), 'test')}, {listed(removed)}")

    waivers = Waivers(demands.waivers)
    gaps = []
    by_cell: dict[CellKey, Shortfall] = {}
    for shortfall in shortfalls:
        if waivers.waive(shortfall):
            continue
        if not shortfall.cells:
            gaps.append(str(shortfall))
        for key in shortfall.cells:
            by_cell.setdefault(key, shortfall)

    cells = [*results.cells, *(cell for cell in stand_ins if cell.key in by_cell)]
    cells = [_with_shortfall(cell, by_cell.get(cell.key)) for cell in cells]
    return Weighed(replace(results, cells=tuple(cells)), gaps, waivers.waived(), [*notes, *waivers.notes()])


def is_screening(results: Results) -> bool:
    """Says whether forked runs were asked for, with --snapshots or through pytest-forked."""
    return _has_snapshots(results) or any(map(runs.was_forked, results.cells))


def _with_shortfall(cell: Cell, shortfall: Shortfall | None) -> Cell:
    has_worse_verdict = cell.verdict.is_regression or (cell.verdict is Verdict.INCOMPLETE and not cell.missing)
    if shortfall is None or has_worse_verdict:
        return cell
    return with_answer(replace(cell, verdict=Verdict.INCOMPLETE, note=str(shortfall)))


def _shortfalls_of_runs(results: Results, extent: Extent) -> Iterator[Shortfall]:
    columns = {column.key: column for column in results.environments}
    is_old = _is_from_an_old_release(results)
    for cell in results.cells:
        is_not_reproduced = cell.attempt and cell.attempt.answer is Answer.NOT_REPRODUCED
        if cell.verdict not in _NEEDS_EVIDENCE and not is_not_reproduced:
            continue
        if runs.was_forked(cell):
            if extent is Extent.RELEASE:
                yield runs.forked_runs(cell)
        elif cell.evidence or not is_old:
            column = columns.get(cell.column) or Column(*cell.column)
            yield from runs.unproven_runs(cell, column)
    if extent is Extent.CELL:
        return
    if extent is Extent.RELEASE and _has_snapshots(results):
        yield _SCREENING
    yield from reach.thin_hunts(results)
    yield from plan.unplanned_rows(results)
    yield from plan.tests_that_never_began(results)
    # What one shard lacks, another may have.
    if extent is Extent.RELEASE or all(part.shard[1] == 1 for part in results.plan):
        # What a checker saw in a scaffold must not vouch for the other cells of its column.
        yield from runs.idle_checkers(without_attempts(results).cells, columns)
        yield from runs.idle_checkers(attempts_in(results), columns)
        yield from allocations.idle_suites(results.cells, columns)
        yield from threads.unshared_suites(results.cells, columns)
        yield from plan.suites_that_only_skipped(results)


def _vanished(baseline: Results, results: Results, demands: Demands) -> tuple[list[Cell], list[Shortfall], set[str]]:
    """Returns a stand-in for each vanished cell, the losses among those, and the tests that were merely removed."""
    stand_ins = coverage.vanished_cells(baseline, results, demands.requires)
    tests = RemovedTests(baseline, results)
    short_of_a_shard = columns_short_of_a_shard(results.plan) if demands.extent is Extent.RELEASE else set()
    losses = []
    removed = set()
    for cell in stand_ins:
        if tests.was_the_suites_own(cell):
            continue
        if cell.column in short_of_a_shard:
            losses.append(coverage.cell_of_a_missing_shard(cell))
        elif not tests.is_a_test(cell):
            losses.append(coverage.lost_cell(cell, str(cell.note)))
        elif objection := tests.objection(cell):
            losses.append(coverage.lost_cell(cell, f"{cell.note}, and {objection}"))
        else:
            removed.add(cell.scenario)
    return stand_ins, losses, removed


def _has_snapshots(results: Results) -> bool:
    return any(part.evidence and part.evidence.snapshots for part in results.plan)


def _is_from_an_old_release(results: Results) -> bool:
    has_runs = any(cell.runs for cell in results.cells)
    has_evidence = any(part.evidence for part in results.plan) or any(cell.evidence for cell in results.cells)
    return has_runs and not has_evidence

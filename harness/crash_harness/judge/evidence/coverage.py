"""Checks that a run still covers all that its baseline covered."""

from collections import Counter
from collections.abc import Callable, Iterator

from crash_harness.judge.baseline import cell_finder
from crash_harness.judge.evidence.shortfall import Shortfall
from crash_harness.judge.merging import placeholder
from crash_harness.model.pass_evidence import RunEvidence
from crash_harness.model.results import Cell, Column, ColumnKey, Results
from crash_harness.model.text import listed, plural
from crash_harness.model.vocabulary import Outcome, Verdict, Watch

_ColumnFilter = Callable[[ColumnKey], bool]
_RESTORE_OR_WAIVE = "put that back, or accept the loss with --waive"
_RUN_OR_WAIVE = "make it run again, or accept the loss with --waive"


def vanished_cells(baseline: Results, results: Results, is_required: _ColumnFilter) -> list[Cell]:
    """Returns a stand-in for each cell that the baseline ran, and that the results lack.

    A column stays the same when its runner moves to another Python.
    """
    present = {cell.key[:3] for cell in results.cells}
    columns = {cell.column[:2]: cell.column for cell in results.cells}
    stand_ins = []
    for cell in baseline.cells:
        if cell.key[:3] in present or cell.outcome is Outcome.SKIPPED or not is_required(cell.column):
            continue
        present.add(cell.key[:3])
        if column := columns.get(cell.column[:2]):
            stand_ins.append(placeholder((cell.scenario, *column), "it has vanished since the baseline"))
        else:
            stand_ins.append(placeholder(cell.key, "its column has vanished since the baseline"))
    return stand_ins


def lost_cell(cell: Cell, cause: str, next_step: str = _RESTORE_OR_WAIVE) -> Shortfall:
    return Shortfall(cause, next_step, (cell.key,), lost_row=cell.scenario, lost_column=cell.column)


def cell_of_a_missing_shard(cell: Cell) -> Shortfall:
    """No waiver can accept this, because the cell may have run and crashed in the shard that is missing."""
    cause = "it ran in the baseline and has no result now, and a shard of its column is missing"
    return Shortfall(cause, "give the results of every shard", (cell.key,))


def reduced_cells(baseline: Results, results: Results, is_required: _ColumnFilter) -> Iterator[Shortfall]:
    """Finds the cells that are still there, but test less than they did in the baseline."""
    earlier_cell = cell_finder(baseline)
    for cell in results.cells:
        before = earlier_cell(cell)
        if before and before.runs and before.outcome is not Outcome.ERROR and is_required(cell.column):
            yield from _losses_of_cell(before, cell)


def _losses_of_cell(before: Cell, cell: Cell) -> Iterator[Shortfall]:
    if cell.attempt:
        cause = f"{cell.scenario} guarded {cell.environment} in the baseline, and is only a scaffold now"
        next_step = "take out its `reported`, or accept the loss with --waive"
        yield Shortfall(cause, next_step, lost_row=cell.scenario, lost_column=cell.column)
        return
    if cell.verdict is Verdict.SKIPPED:
        cause = f"it ran in the baseline, and is skipped now ({cell.note or 'no reason was given'})"
        yield lost_cell(cell, cause, _RUN_OR_WAIVE)
    elif 0 < 2 * cell.runs < before.runs:
        cause = f"it had {before.runs:,} runs in the baseline, and has only {plural(cell.runs, 'run')} now"
        yield lost_cell(cell, cause, "raise `repeat` or --repeat, or accept the loss with --waive")
    if before.evidence and cell.evidence and before.evidence.runs_first and cell.evidence.runs_first is False:
        cause = "it also ran with no other test before it in the baseline, and runs only in its suite's order now"
        yield lost_cell(cell, cause, "leave out --no-isolate and `isolate: false`, or accept the loss with --waive")
    if not (before.evidence and cell.evidence and before.outcome is cell.outcome is Outcome.PASS):
        return
    if len(cell.evidence.excuses) > len(before.evidence.excuses):
        new = set(cell.evidence.excuses) - set(before.evidence.excuses) or cell.evidence.excuses
        yield lost_cell(cell, f"part of it ran in the baseline, and is excused now ({listed(new)})", _RUN_OR_WAIVE)
    if cell.evidence.checked and _count_by_sanitizer(before.evidence) - _count_by_sanitizer(cell.evidence):
        gone = set(before.evidence.instrumented) - set(cell.evidence.instrumented)
        yield lost_cell(cell, f"it loaded instrumented code in the baseline that it lacks now ({listed(gone)})")


def _count_by_sanitizer(evidence: RunEvidence) -> Counter[str]:
    """Counts each sanitizer's files. Names are not compared, since they may change between releases or runs."""
    return Counter(entry.partition(":")[0] for entry in evidence.instrumented)


def weaker_columns(baseline: Results, results: Results, is_required: _ColumnFilter) -> Iterator[Shortfall]:
    """Finds the columns that lost a checker, a stress, an old CPU or tracing, without which a bug can look fixed."""
    ran_before = {cell.column for cell in baseline.cells if cell.runs}
    earlier = {column.key[:2]: column for column in baseline.environments if column.key in ran_before}
    runs_now = {cell.column for cell in results.cells if cell.runs}
    for column in results.environments:
        before = earlier.get(column.key[:2])
        if before and column.key in runs_now and is_required(column.key):
            for loss in _losses_of_column(before, column):
                cause = f"in the baseline, {column.name} on {column.platform} {loss}"
                yield Shortfall(cause, _RESTORE_OR_WAIVE, lost_column=column.key)


def _losses_of_column(before: Column, now: Column) -> Iterator[str]:
    if before.checker and before.checker != now.checker:
        yield f"ran under the checker {before.checker}, and now it has {now.checker or 'none'}"
    if before.stress and before.stress != now.stress:
        yield f"ran under the stress {before.stress}, and now it has {now.stress or 'none'}"
    if before.emulated and not (now.emulated and now.cpu == before.cpu):
        yield f"ran on an emulated {before.cpu}, and now it runs on {now.cpu if now.emulated else 'the real CPU'}"
    if before.watch and before.watch.is_from_outside and now.watch is Watch.RECORDER:
        yield f"had its processes traced, and now it has not ({now.watch_reason})"

"""Checks that a run still covers all that its baseline covered."""

from collections.abc import Callable, Iterator

from harness.judge.evidence.shortfall import Shortfall
from harness.judge.merging import placeholder
from harness.model.results import Cell, Column, ColumnKey, Results
from harness.model.text import plural
from harness.model.vocabulary import Outcome, Verdict, Watch

_RESTORE_OR_WAIVE = "put that back, or accept the loss with --waive"


def vanished_cells(baseline: Results, results: Results, is_required: Callable[[ColumnKey], bool]) -> list[Cell]:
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


def thinner_cells(baseline: Results, results: Results, is_required: Callable[[ColumnKey], bool]) -> Iterator[Shortfall]:
    """Finds the cells that are skipped now, or that have lost more than half of their runs."""
    earlier_runs: dict[tuple[str, ...], int] = {}
    for cell in baseline.cells:
        earlier_runs[cell.key] = earlier_runs[cell.key[:3]] = cell.runs if cell.outcome is not Outcome.ERROR else 0
    for cell in results.cells:
        before = earlier_runs.get(cell.key, earlier_runs.get(cell.key[:3], 0))
        if not before or not is_required(cell.column):
            continue
        if cell.verdict is Verdict.SKIPPED:
            cause = f"it ran in the baseline, and is skipped now ({cell.note or 'no reason was given'})"
            yield lost_cell(cell, cause, "make it run again, or accept the loss with --waive")
        elif 0 < 2 * cell.runs < before:
            cause = f"it had {before:,} runs in the baseline, and has only {plural(cell.runs, 'run')} now"
            yield lost_cell(cell, cause, "raise `repeat` or --repeat, or accept the loss with --waive")


def weaker_columns(
    baseline: Results, results: Results, is_required: Callable[[ColumnKey], bool]
) -> Iterator[Shortfall]:
    """A bug that takes a checker, an old CPU or tracing to be seen looks fixed once the column has lost that."""
    ran_before = {cell.column for cell in baseline.cells if cell.runs}
    earlier = {column.key[:2]: column for column in baseline.environments if column.key in ran_before}
    runs_now = {cell.column for cell in results.cells if cell.runs}
    for column in results.environments:
        before = earlier.get(column.key[:2])
        if before and column.key in runs_now and is_required(column.key):
            for loss in _losses(before, column):
                cause = f"in the baseline, {column.name} on {column.platform} {loss}"
                yield Shortfall(cause, _RESTORE_OR_WAIVE, lost_column=column.key)


def _losses(before: Column, now: Column) -> Iterator[str]:
    if before.checker and before.checker != now.checker:
        yield f"ran under the checker {before.checker}, and now it has {now.checker or 'none'}"
    if before.emulated and not (now.emulated and now.cpu == before.cpu):
        yield f"ran on an emulated {before.cpu}, and now it runs on {now.cpu if now.emulated else 'the real CPU'}"
    if before.watch is Watch.PTRACE and now.watch is Watch.RECORDER:
        yield f"had its processes traced, and now it has not ({now.watch_reason})"

"""Checks that a pass under `stress: no-memory` rests on allocations that really failed."""

from collections.abc import Iterator, Sequence

from crash_harness.judge.evidence.shortfall import Shortfall
from crash_harness.model.naming import TEST_MARK
from crash_harness.model.results import Cell, Column, ColumnKey
from crash_harness.model.text import plural
from crash_harness.model.vocabulary import Stress


def thin_sweep(cell: Cell, column: Column) -> Iterator[Shortfall]:
    """A test that allocates nothing is let off here, since most suites have some that never reach native code."""
    evidence = cell.evidence
    if column.stress is not Stress.NO_MEMORY or evidence is None or cell.failed == cell.runs:
        return
    if evidence.untried_sites:
        cause = f"no-memory left out at least {plural(evidence.untried_sites, 'call site')}, as there were too many"
        yield Shortfall(cause, "split the scenario into smaller ones, or leave it out with `except`", (cell.key,))
    elif evidence.allocations and not evidence.failed_allocations:
        cause = "none of the library's allocations came again in a new run, so no-memory failed none"
        yield Shortfall(cause, "make the steps do the same in each run, or leave them out with `except`", (cell.key,))
    elif not evidence.allocations and TEST_MARK not in cell.scenario:
        cause = "the library allocated nothing in the steps, so no-memory had nothing to fail"
        yield Shortfall(cause, "add a step that allocates, or leave the scenario out with `except`", (cell.key,))


def idle_suites(cells: Sequence[Cell], columns: dict[ColumnKey, Column]) -> Iterator[Shortfall]:
    """Finds the columns in which no test gave no-memory anything to fail."""
    for key, column in columns.items():
        if column.stress is not Stress.NO_MEMORY:
            continue
        tests = [cell for cell in cells if cell.column == key and TEST_MARK in cell.scenario and cell.runs]
        passing = tuple(cell.key for cell in tests if not cell.failed)
        if passing and not any(cell.evidence and cell.evidence.allocations for cell in tests):
            cause = (
                f"the library allocated nothing in any test in the column {key[0]}, so no-memory had nothing to fail"
            )
            yield Shortfall(cause, "choose tests that use the library's native code", passing)

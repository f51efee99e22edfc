"""Checks that every row had a column to run in, and that every suite ran at least one test."""

from collections import defaultdict
from collections.abc import Iterator

from crash_harness.judge.evidence.shortfall import Shortfall
from crash_harness.model.naming import TEST_MARK
from crash_harness.model.results import Cell, Results


def unplanned_rows(results: Results) -> Iterator[Shortfall]:
    """Finds the rows that no column takes, except those that another part ran in a column of --with."""
    with_a_cell = {cell.scenario for cell in results.cells}
    unplanned = {name for part in results.plan if part.evidence for name in part.evidence.unplanned}
    for name in sorted(unplanned - with_a_cell):
        next_step = "change a column's `only`, `except` or `platforms`, or accept that with --waive"
        yield Shortfall(f"no column takes {name}, so it was never run", next_step, lost_row=name)


def suites_that_only_skipped(results: Results) -> Iterator[Shortfall]:
    """Finds the suites whose tests all skipped in every column. Skipping in only some columns is normal."""
    by_suite: dict[str, list[Cell]] = defaultdict(list)
    for cell in results.cells:
        if TEST_MARK in cell.scenario:
            by_suite[cell.scenario.partition(TEST_MARK)[0]].append(cell)
    for suite, cells in by_suite.items():
        if all(cell.skips_itself for cell in cells):
            cause = f"every test of {suite} skipped itself, the first because: {cells[0].note}"
            yield Shortfall(cause, "give a column what the tests need, or accept that with --waive", lost_row=suite)


def tests_that_never_began(results: Results) -> Iterator[Shortfall]:
    """A stress or --crashes-only excuses a test's failure, but a test that could not begin has looked for no crash."""
    for cell in results.cells:
        if cell.evidence and cell.evidence.never_began:
            cause = f"{cell.scenario} in {cell.environment} failed before it could run ({cell.evidence.never_began})"
            next_step = "make it run, or accept that with --waive"
            yield Shortfall(cause, next_step, lost_row=cell.scenario, lost_column=cell.column)

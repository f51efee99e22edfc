"""Checks that a pass under `stress: threads` rests on code that ran in several threads."""

from collections.abc import Iterator, Sequence

from crash_harness.judge.evidence.shortfall import Shortfall
from crash_harness.model.naming import TEST_MARK
from crash_harness.model.pass_evidence import RunEvidence
from crash_harness.model.results import Cell, Column, ColumnKey
from crash_harness.model.vocabulary import Stress
from crash_harness.worker.stress_notes import IN_ONE_THREAD


def reasons_for_one_thread(evidence: RunEvidence | None) -> list[str]:
    return [excuse for excuse in evidence.excuses if IN_ONE_THREAD in excuse] if evidence else []


def unshared_suites(cells: Sequence[Cell], columns: dict[ColumnKey, Column]) -> Iterator[Shortfall]:
    """Finds the columns in which every test had to stay in one thread. Most suites have a few such tests."""
    for key, column in columns.items():
        if column.stress is not Stress.THREADS:
            continue
        tests = [cell for cell in cells if cell.column == key and TEST_MARK in cell.scenario and cell.runs]
        if tests and all(reasons_for_one_thread(cell.evidence) for cell in tests):
            cause = f"no test in the column {key[0]} could run in several threads"
            next_step = "see each cell's note for the reason, and add a test that threads can share"
            yield Shortfall(cause, next_step, tuple(cell.key for cell in tests))

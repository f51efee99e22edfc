"""Runs some tests of a suite in one process, and makes a result for each test that the process reached."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from crash_harness.engine import Engine
from crash_harness.engine.confirmation import evidence_of, mismatches_of, shown_excuses
from crash_harness.engine.examine import error_failure, examine_in
from crash_harness.engine.refs_use import refs_use, was_disturbed
from crash_harness.engine.running_tests import RunningTests
from crash_harness.execute.runner import Batch
from crash_harness.judge.tally import once_each
from crash_harness.model.errors import Trouble, describe_flaw
from crash_harness.model.pass_evidence import RunEvidence
from crash_harness.model.plan import Scenario, Step, Task
from crash_harness.model.results import Failure, RunDiagnosis
from crash_harness.model.vocabulary import Outcome
from crash_harness.worker import protocol
from crash_harness.worker.actions import Instruction, ListedTest
from crash_harness.worker.protocol import STARVED, RawResult, SuiteEvent

GRAVE_OUTCOMES = (Outcome.CRASH, Outcome.HANG, Outcome.LOAD_ERROR)


@dataclass
class RowResult:
    """How one test went in one process."""

    failures: list[Failure] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    evidence: RunEvidence = field(default_factory=RunEvidence)
    seconds: float = 0.0
    skip_reason: str | None = None
    has_run: bool = False  # Some part of the test did not skip itself.
    failed_before_it_began: bool = False
    ended_its_process: bool = False
    runs_first: bool | None = None  # This says whether the test gets the other pass too.

    @property
    def is_skipped(self) -> bool:
        return self.skip_reason is not None and not self.has_run

    def has(self, *outcomes: Outcome) -> bool:
        return any(failure.outcome in outcomes for failure in self.failures)


@dataclass
class ProcessResult:
    """The results of one process. A row is known by its name, and the rows are in the order in which they began."""

    rows: dict[str, RowResult] = field(default_factory=dict)
    ending: list[Failure] = field(default_factory=list)  # These failures came while no test was running.
    evidence: RunEvidence = field(default_factory=RunEvidence)  # This is what a pass of the process has to show.
    was_starved: bool = False
    has_reached_no_test: bool = False  # Its rows then have only the harness's errors.


def listed_test(row: Scenario) -> ListedTest:
    selection = row.steps[0].selection
    assert selection
    return selection.tests[selection.subject]


def files_of(rows: Sequence[Task]) -> list[str]:
    return list(dict.fromkeys(listed_test(row.scenario).file for row in rows))


def step_running(rows: Sequence[Scenario], subject: int = 0, **options: object) -> Step:
    """Returns the step of one of the rows, changed so that it runs them all. `options` are fields of its selection."""
    step = rows[subject].steps[0]
    assert step.selection
    tests = list(map(listed_test, rows))
    options.setdefault("files", list(dict.fromkeys(test.file for test in tests)))
    selection = step.selection.changed(tests=tests, subject=subject, **options)
    sources = tuple(dict.fromkeys([*step.sources, *(path for row in rows for path in row.steps[0].sources)]))
    return replace(step, instruction=Instruction(step.action.changed(selection=selection)), sources=sources)


class SuiteProcesses:
    """Makes the processes of one suite in one column. Any number of threads may use it."""

    def __init__(self, engine: Engine, suite: Task, running_tests: RunningTests) -> None:
        self._engine = engine
        self._running_tests = running_tests
        self._suite, self.setup = engine.prepare(suite)

    def run(self, rows: Sequence[Task], files: list[str] | None, forks: bool = False) -> ProcessResult:
        """Runs the rows in a new process, which collects these files or else the whole suite."""
        result = self._run_once(rows, files, forks)
        if result.was_starved:
            with self._engine.runner.turns.alone():
                return self._run_once(rows, files, forks)
        return result

    def run_by_themselves(self, rows: Sequence[Task]) -> ProcessResult:
        return self.run(rows, files_of(rows))

    def _run_once(self, rows: Sequence[Task], files: list[str] | None, forks: bool) -> ProcessResult:
        try:
            with (
                tempfile.NamedTemporaryFile(prefix="crash-harness-") as log,
                self._running_tests.following(log.fileno(), len(rows)),
            ):
                step = step_running([row.scenario for row in rows], files=files, log=log.name, forks=forks)
                scenario = replace(self._suite.scenario, steps=(step,), is_suite=False)
                started = time.time()
                # A run's files last only until the next run is asked for, so they are read inside this loop.
                (result,) = [
                    self._read(batch, _events_in(log.fileno()), rows, scenario, started)
                    for batch in self._engine.runner.run(self.setup, scenario, 1, cold=True, layouts=set())
                ]
                return result
        except Trouble as trouble:
            return ProcessResult(ending=[error_failure(str(trouble))])
        except Exception as flaw:  # The other cells can still run.
            return ProcessResult(ending=[error_failure(describe_flaw(flaw))])

    def _read(
        self, batch: Batch, events: Iterator[SuiteEvent], rows: Sequence[Task], scenario: Scenario, started: float
    ) -> ProcessResult:
        evidence = replace(evidence_of(batch, True, self.setup, scenario), finished=1)
        results: dict[int, RowResult] = {}
        finished = set()
        running = None
        for event in events:
            result = results.setdefault(event.index, RowResult(evidence=evidence))
            running = None if event.has_ended else event.index
            if event.has_ended:
                raw_result = event.raw_result and event.raw_result.changed(started=started)
                _add(result, self._diagnosis(raw_result, rows[event.index]), event, raw_result)
            if event.is_final:
                finished.add(event.index)

        process = ProcessResult(evidence=evidence)
        raw_result = batch.raw_result
        if running is not None and raw_result:
            raw_result = raw_result.changed(output=raw_result.step_output)
            _add(results[running], self._diagnosis(raw_result, rows[running]), SuiteEvent(running), raw_result)
            results[running].ended_its_process = True
            finished.add(running)
        else:
            diagnosis = self._diagnosis(raw_result, rows[next(reversed(results))] if results else self._suite)
            process.ending = diagnosis.failures
            placed = {remark for result in results.values() for remark in result.remarks}
            for result in list(results.values())[-1:]:
                result.remarks += [remark for remark in diagnosis.remarks if remark not in placed]

        mismatches = list(map(error_failure, mismatches_of(batch, self.setup)))
        # A test whose parts have not all run is left to the next process, unless one of them has failed.
        for index, result in results.items():
            if index in finished or result.failures:
                result.failures += mismatches
                process.rows[rows[index].scenario.name] = result
        # A process in which anything crashed or failed must be kept, since another may not show that again.
        failures = [*process.ending, *(failure for result in results.values() for failure in result.failures)]
        has_only_errors = all(failure.outcome is Outcome.ERROR for failure in failures)
        process.was_starved = raw_result is not None and raw_result.limit == STARVED and has_only_errors
        return process

    def _diagnosis(self, raw_result: RawResult | None, row: Task) -> RunDiagnosis:
        if raw_result is None:
            return RunDiagnosis([], [])
        if raw_result.failure and raw_result.failure.outcome == Outcome.SKIPPED and not raw_result.records:
            return RunDiagnosis([], [], raw_result.failure.message)  # A suite may skip thousands of tests.
        scenario = replace(row.scenario, timeout=self._suite.scenario.timeout, memory=self._suite.scenario.memory)
        return examine_in(self.setup, raw_result, scenario)


def _add(result: RowResult, diagnosis: RunDiagnosis, event: SuiteEvent, raw_result: RawResult | None) -> None:
    if diagnosis.failures:
        result.failures = once_each([*result.failures, *diagnosis.failures])
    result.remarks += diagnosis.remarks
    result.seconds += event.seconds
    result.skip_reason = result.skip_reason or diagnosis.skip_reason
    result.has_run |= diagnosis.skip_reason is None
    result.failed_before_it_began |= bool(raw_result and raw_result.failure and raw_result.failure.before_test)
    if raw_result and (use := refs_use(raw_result)).checked:  # This checker confirms each test by itself.
        had_work = use.checker_had_work or result.evidence.checker_had_work
        result.evidence = replace(result.evidence, checked=1, checker_had_work=had_work)
        if was_disturbed(raw_result):
            result.failures = [failure for failure in result.failures if failure.outcome is not Outcome.FAIL]
    if event.excuses:
        result.evidence = replace(result.evidence, excuses=(*result.evidence.excuses, *shown_excuses(event.excuses)))


def _events_in(fd: int) -> Iterator[SuiteEvent]:
    os.lseek(fd, 0, os.SEEK_SET)
    with suppress(EOFError):
        while True:
            event = protocol.receive(fd)
            assert isinstance(event, SuiteEvent)
            yield event

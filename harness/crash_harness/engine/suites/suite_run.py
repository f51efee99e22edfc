"""One suite in one column while it runs: its passes, its searches, and the cells that come of them."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from crash_harness.engine import Engine
from crash_harness.engine.allocation_sweep import sweep
from crash_harness.engine.progress import MatrixProgress, Work
from crash_harness.engine.run_maker import ExaminedRuns, RunMaker
from crash_harness.engine.stressed_failures import is_ordinary, note_on
from crash_harness.engine.suites.passes import InOrder, is_among, run_first, run_forked, run_in_order
from crash_harness.engine.suites.processes import (
    GRAVE_OUTCOMES,
    ProcessResult,
    RowResult,
    SuiteProcesses,
    listed_test,
)
from crash_harness.engine.suites.search import Need, Search
from crash_harness.engine.suites.unaccounted import name_the_test_at_fault
from crash_harness.engine.suites.wording import as_found_afterwards, as_found_first, with_need
from crash_harness.judge.tally import once_each
from crash_harness.model.naming import TEST_MARK
from crash_harness.model.pass_evidence import RunEvidence
from crash_harness.model.plan import SuiteMode, Task
from crash_harness.model.results import Failure
from crash_harness.model.setup import Setup
from crash_harness.model.vocabulary import Outcome, Stress
from crash_harness.runtimes import RUNTIMES
from crash_harness.system.host import FORKS_SAFELY

_SEARCHED = (Outcome.CRASH, Outcome.HANG)
_MOST_SEARCHES = 20  # This limit is for one part's pass.


@dataclass(frozen=True)
class _Part:
    """Rows that run in order in one process, and the number of the repeat that this is."""

    rows: list[Task]
    repeat: int


class SuiteRun:
    """Each repeat of a row is one run, which has the failures of both passes."""

    def __init__(self, engine: Engine, rows: Sequence[Task], mode: SuiteMode, progress: MatrixProgress) -> None:
        suite = rows[0].suite
        assert suite
        self._engine = engine
        self._suite = suite
        self._mode = mode
        self._progress = progress
        self._processes = SuiteProcesses(engine, suite.task, progress.running_tests)
        self._is_stressed = bool(self._processes.setup.stressing) and not suite.task.proving
        self._parts = [_Part(part, repeat) for repeat in range(rows[0].repeat) for part in _by_process(rows)]
        self._lock = threading.Lock()
        self._parts_left = len(self._parts)
        self._endings: dict[int, list[Failure]] = defaultdict(list)  # These belong to no test, and go by their repeat.

    def jobs(self) -> list[Work]:
        return [partial(self._run_in_order, part) for part in self._parts]

    def _run_in_order(self, part: _Part) -> list[Work]:
        """Makes the pass in order, and returns the jobs that finish each file's rows."""
        by_name = {row.scenario.name: row for row in part.rows}
        is_whole = len(part.rows) == self._suite.test_count
        found = run_in_order(self._processes, part.rows, is_whole, partial(self._show_early, by_name))
        if self._is_stressed:
            self._excuse_endings(found)
        name_the_test_at_fault(self._processes, part.rows, found)
        ending = self._search(part, by_name, found)
        if ending and not self._mode.has_own_cell:
            found.results[part.rows[-1].scenario.name].failures += ending
        elif self._mode.has_own_cell:
            self._add_to_own_cell(part, ending, found.processes[-1].evidence)
        return list(self._finishing_jobs(part, found.results))

    def _excuse_endings(self, found: InOrder) -> None:
        """Turns each ordinary failure that belongs to no test into a note on the last test of its process."""
        for process in found.processes:
            notes = [note_on(each, self._processes.setup) for each in process.ending if is_ordinary(each)]
            process.ending = [each for each in process.ending if not is_ordinary(each)]
            found.results[next(reversed(process.rows))].remarks += notes

    def _show_early(self, by_name: dict[str, Task], process: ProcessResult) -> None:
        """Saves each crash at once, since the run may be interrupted long before the row's last pass."""
        for name, result in process.rows.items():
            if result.has(*GRAVE_OUTCOMES):
                self._progress.show_early(by_name[name], self._as_runs(by_name[name], result))

    def _search(self, part: _Part, by_name: dict[str, Task], found: InOrder) -> list[Failure]:
        """Adds to each crash the tests that it needs, and returns the failures that still belong to the suite."""
        runs = [(process, [by_name[name] for name in process.rows]) for process in found.processes]
        runs = [(process, [] if process.has_reached_no_test else ran) for process, ran in runs]
        searches_left = _MOST_SEARCHES if len(part.rows) > 1 else 0
        for process, ran in runs:
            for place, row in enumerate(ran):
                result = process.rows[row.scenario.name]
                if searches_left and result is found.results[row.scenario.name] and result.has(*_SEARCHED):
                    searches_left -= self._search_for_test(row, ran[:place], part, found)
        unplaced: list[Failure] = []
        seen = list(self._suite.task.seen)
        for process, ran in runs:
            ending = [each for each in process.ending if not is_among(each, seen)]
            seen += ending
            if not ran:
                unplaced += [each for each in ending if each.outcome is not Outcome.ERROR]  # Each row has the error.
            elif ending:
                unplaced += self._place_ending(ending, ran, part, found)
        return unplaced

    def _search_for_test(self, row: Task, earlier: list[Task], part: _Part, found: InOrder) -> bool:
        """Returns whether that took a search, and not just one run of the test by itself."""
        result = found.results[row.scenario.name]
        grave = [each for each in result.failures if each.outcome in _SEARCHED]
        rows = [each for each in part.rows if each is row or self._is_sound(each, found)]
        earlier = [each for each in earlier if self._is_sound(each, found)]
        need = Search(self._processes, rows, grave[0].outcome).for_test(row, earlier)
        result.failures = [with_need(each, need) if each in grave else each for each in result.failures]
        return need is None or bool(need.after)

    def _is_sound(self, row: Task, found: InOrder) -> bool:
        return not found.results[row.scenario.name].ended_its_process

    def _place_ending(self, ending: list[Failure], ran: list[Task], part: _Part, found: InOrder) -> list[Failure]:
        """Gives a failure at exit to its test, if a search finds that test. Returns the failures that are left."""
        if ending[0].outcome is Outcome.ERROR:
            return ending
        if len(part.rows) == 1:
            need: Need | None = Need(ran[0], [], ending)
        else:
            need = Search(self._processes, part.rows, ending[0].outcome).for_exit(ran)
        if need is None:
            return ending
        found.results[need.row.scenario.name].failures += [
            with_need(as_found_afterwards(each), need) for each in need.failures
        ]
        return [each for each in ending if not is_among(each, need.failures)]

    def _add_to_own_cell(self, part: _Part, ending: list[Failure], evidence: RunEvidence) -> None:
        """The suite gets a cell of its own only if it has a failure that belongs to no test."""
        with self._lock:
            self._endings[part.repeat] += ending
            self._parts_left -= 1
            if not any(self._endings.values()) or (self._parts_left and not ending):
                return
            runs = [ExaminedRuns(1, once_each(failures), evidence) for failures in self._endings.values()]
            self._progress.show_whole(self._own_task(len(runs)), runs)

    def _own_task(self, repeat: int) -> Task:
        task = self._suite.task
        name = task.scenario.name + (f"{TEST_MARK}exit" if self._suite.is_name_taken else "")
        return replace(task, scenario=replace(task.scenario, name=name), seen=(), repeat=repeat)

    def _finishing_jobs(self, part: _Part, results: dict[str, RowResult]) -> Iterator[Work]:
        """A test that has skipped itself runs first too, since an earlier test may be the reason why it skipped."""
        is_alone = len(part.rows) == 1
        isolates = self._mode.isolate and self._suite.task.scenario.isolate
        waiting = []
        for row in part.rows:
            result = results[row.scenario.name]
            is_swept = row.environment.stress is Stress.NO_MEMORY and not result.is_skipped
            is_first_anyway = is_alone or is_swept  # Such a test loses nothing to --no-isolate.
            if isolates or not is_first_anyway:
                result.runs_first = isolates
            is_settled = result.has(*GRAVE_OUTCOMES, Outcome.ERROR)
            if is_swept and not is_settled:
                yield partial(self._sweep, row, result)
            elif isolates and not (is_alone or is_settled):
                waiting.append((row, result))
            else:
                self._progress.add(row, self._as_runs(row, result))
        if not self._can_fork():
            yield from (partial(self._run_first, row, result, None) for row, result in waiting)
            return
        for _, of_file in groupby(waiting, key=lambda pair: listed_test(pair[0].scenario).file):
            yield partial(self._run_forked, list(of_file))

    def _can_fork(self) -> bool:
        """A launcher, a checker and a stress must be there from a process's start."""
        setup = self._processes.setup
        reader = RUNTIMES[self._suite.task.scenario.steps[0].runtime].suite_reader()
        return (
            reader.can_fork
            and FORKS_SAFELY
            and not (self._mode.cold or setup.launcher or setup.checking or setup.stressing)
        )

    def _run_forked(self, waiting: list[tuple[Task, RowResult]]) -> list[Work]:
        forked = run_forked(self._processes, [row for row, _ in waiting]) if len(waiting) > 1 else {}
        return [partial(self._run_first, row, result, forked.get(row.scenario.name)) for row, result in waiting]

    def _run_first(self, row: Task, result: RowResult, forked: RowResult | None) -> list[Work]:
        first = run_first(self._processes, row, forked)
        if first.remark and not result.failures:
            result.remarks.append(first.remark)
        result.failures += [as_found_first(failure, self._suite.task.seen) for failure in first.failures]
        self._progress.add(row, self._as_runs(row, result))
        return []

    def _sweep(self, row: Task, result: RowResult) -> list[Work]:
        """Fails the test's allocations one by one. The test runs first each time, so this is its other pass too."""
        maker = RunMaker(*self._engine.prepare(row), self._engine.runner, expectations=())
        result.evidence = RunEvidence()
        for runs in sweep(maker):
            result.evidence += runs.evidence
            result.remarks += runs.remarks
            grave = [each for each in runs.failures if each.outcome is not Outcome.FAIL]
            if found := [each for each in grave if not is_among(each, result.failures)]:
                result.failures += found
                self._progress.show_early(row, self._as_runs(row, result))
        self._progress.add(row, self._as_runs(row, result))
        return []

    def _as_runs(self, row: Task, result: RowResult) -> ExaminedRuns:
        if result.is_skipped and not result.failures:
            return ExaminedRuns(0, remarks=result.remarks, skip_reason=result.skip_reason)
        evidence = replace(result.evidence, runs_first=result.runs_first)
        runs = ExaminedRuns(1, result.failures, evidence, result.remarks, seconds=result.seconds)
        if result.failures and self._is_stressed:
            runs = _as_under_stress(runs, result, self._engine.begin(row).expects, self._processes.setup)
        elif result.failures and self._mode.crashes_only:
            runs = _with_failures_as_notes(runs, result, self._engine.begin(row).expects)
        return replace(runs, evidence=runs.evidence.if_failed()) if runs.failures else runs


def _as_under_stress(
    runs: ExaminedRuns, result: RowResult, is_expected: Callable[[Failure], bool], setup: Setup
) -> ExaminedRuns:
    """Turns every ordinary failure into a note. An `expect` entry also accepts that a test could not begin."""
    notes = list(filter(is_ordinary, runs.failures))
    runs = replace(runs, failures=[each for each in runs.failures if each not in notes])
    if notes and result.failed_before_it_began and not is_expected(notes[0]):
        return replace(runs, evidence=replace(runs.evidence, never_began=notes[0].explanation))
    return replace(runs, remarks=[*runs.remarks, *(note_on(each, setup) for each in notes)])


def _with_failures_as_notes(
    runs: ExaminedRuns, result: RowResult, is_expected: Callable[[Failure], bool]
) -> ExaminedRuns:
    """A test that ends its process without a crash, as by calling `exit`, has not failed in an ordinary way."""
    if result.ended_its_process and not result.has(*GRAVE_OUTCOMES):
        return runs
    notes = [each for each in runs.failures if is_ordinary(each) and not is_expected(each)]
    evidence = replace(runs.evidence, ignored_failures=1 if notes else 0)
    runs = replace(runs, failures=[each for each in runs.failures if each not in notes], evidence=evidence)
    if notes and result.failed_before_it_began:
        return replace(runs, evidence=replace(runs.evidence, never_began=notes[0].explanation))
    remarks = [f"it failed, which --crashes-only lets pass: {each.explanation}" for each in notes]
    return replace(runs, remarks=[*runs.remarks, *remarks])


def _by_process(rows: Sequence[Task]) -> list[list[Task]]:
    """Groups the rows as their own runner would. Any further cut would lose the crashes that need an earlier test."""
    by_process = defaultdict(list)
    for row in rows:
        by_process[listed_test(row.scenario).process].append(row)
    return list(by_process.values())

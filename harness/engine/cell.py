"""One cell while it runs. Its repeats are cut into slices, each in another address layout, for any thread to work."""

import os
import shlex
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from harness.engine.examine import error_failure, examine
from harness.execute.host import FORKS_SAFELY
from harness.execute.pool import Pool
from harness.execute.runtime import Runtime
from harness.execute.snapshots import LAYOUTS
from harness.judge.expectations import expectation_for, is_expected, verdict_of
from harness.judge.merging import add_failure, most_frequent_first, worst_outcome
from harness.model.errors import Trouble
from harness.model.plan import Project, Task
from harness.model.results import Cell, ColdCheck, Failure
from harness.model.vocabulary import Outcome, Verdict
from harness.spec.document import shown
from harness.spec.project import find_project_file

# Five failures from a snapshot beside five cold passes come about by chance less than 1 time in 1,000.
_COLD_TRIES = 5
_SIGNATURES_IN_FULL = 20
_FORK_UNSAFE = "it fails every time from a snapshot and never cold, so the library may not survive a fork; use --cold"


class CellRun:
    def __init__(self, task: Task, runtime: Runtime, pool: Pool, project: Project, cold: bool, workers: int) -> None:
        self.task, self.column, self.runs = task, runtime.column, 0
        self._runtime, self._pool = runtime, pool
        self._rerun = _rerun_command(task, project, cold)
        self._cold = cold or bool(runtime.emulator) or not FORKS_SAFELY
        self._expectation = expectation_for(task, runtime.column)
        self._lock = threading.Lock()
        self._failures: dict[str, Failure] = {}
        self._layouts: set[int] = set()
        self._snapshot_runs = self._snapshot_surprises = 0
        self._seconds = 0.0
        self._cold_check: ColdCheck | None = None

        reason = runtime.error or next(filter(None, map(runtime.lacking.get, task.scenario.libraries)), None)
        if reason:
            add_failure(self._failures, error_failure(reason))
        parts = 1 if reason or runtime.skipped else min(task.repeat, max(LAYOUTS, workers))
        self.slices = [(task.repeat + index) // parts for index in range(parts)]

    def work(self, count: int, on_new_signature: Callable[[], None] = lambda: None) -> None:
        if self._runtime.skipped or self._has_erred():
            return
        started = time.monotonic()
        for runs, failure, from_snapshot in self._make(count, self._cold, self._layouts):
            with self._lock:
                self.runs += runs
                self._snapshot_runs += runs * from_snapshot
                is_news = failure and failure.signature not in self._failures
                if failure:
                    self._snapshot_surprises += from_snapshot and not failure.expected and failure.outcome != "error"
                    if is_news and len(self._failures) >= _SIGNATURES_IN_FULL:
                        failure = replace(failure, output="", frames=failure.frames[:8], registers={}, crash_log=None)
                    add_failure(self._failures, failure)
            if is_news:
                on_new_signature()
        with self._lock:
            self._seconds += time.monotonic() - started

    def finish(self) -> Cell:
        if self._snapshot_surprises:
            self._cold_check = self._check_cold()
        return self.cell()

    def cell(self) -> Cell:
        """As it stands, which may be before the end."""
        with self._lock:
            failures, runs = most_frequent_first(self._failures), self.runs
        outcome = worst_outcome(failures)
        verdict, note = verdict_of(self.task, self._expectation, failures, runs)
        if self._runtime.skipped:
            outcome, note = Outcome.SKIPPED, self._runtime.skipped
            verdict = Verdict.SKIPPED if self.column.optional else Verdict.INCOMPLETE
        elif self._cold_check and self._cold_check.fork_unsafe:
            outcome, verdict, note = Outcome.ERROR, Verdict.INCOMPLETE, _FORK_UNSAFE
        return Cell(
            self.task.scenario.name,
            self.column.name,
            self.column.platform,
            outcome,
            verdict,
            runs,
            min(runs, sum(failure.count for failure in failures)),
            failures,
            self.column.python,
            planned_runs=self.task.repeat,
            layouts=runs if self._cold else len(self._layouts),
            snapshot_runs=self._snapshot_runs,
            seconds=round(self._seconds, 4),
            note=note,
            reason=self._expectation.reason,
            rerun=self._rerun,
            cold_check=self._cold_check,
        )

    def _has_erred(self) -> bool:
        with self._lock:
            return any(failure.outcome is Outcome.ERROR for failure in self._failures.values())

    def _make(self, count: int, cold: bool, layouts: set[int]) -> Iterator[tuple[int, Failure | None, bool]]:
        """Yields a number of runs, the failure of the last if it failed, and whether they came from a snapshot."""
        scenario = self.task.scenario
        try:
            for batch in self._pool.run(self._runtime, scenario, count, cold, layouts):
                failure = examine(batch.remains, scenario.steps, scenario.timeout) if batch.remains else None
                yield batch.passed + bool(batch.remains), failure and self._judged(failure), batch.from_snapshot
                if failure and failure.outcome is Outcome.ERROR:
                    return  # the harness's own trouble would only come again
        except Trouble as trouble:
            yield 1, error_failure(str(trouble)), False

    def _judged(self, failure: Failure) -> Failure:
        if not self.task.proving:
            return replace(failure, expected=is_expected(failure, self._expectation))
        if failure.outcome is Outcome.FAIL and failure.explanation.startswith("ModuleNotFoundError"):
            return error_failure(f"`crashed_with` lacks a package, so this proves nothing: {failure.explanation}")
        return replace(failure, expected=failure.outcome is not Outcome.ERROR)

    def _check_cold(self) -> ColdCheck:
        for runs in range(1, _COLD_TRIES + 1):
            if failures := [failure for _, failure, _ in self._make(1, True, set()) if failure]:
                return ColdCheck(runs, tuple(failures))
        # It may just be intermittent. Only if the snapshot never passes is the fork itself to blame.
        more = list(self._make(max(0, _COLD_TRIES - self.runs), False, set()))
        never_passes = all(failure and runs == 1 and from_snapshot for runs, failure, from_snapshot in more)
        return ColdCheck(_COLD_TRIES, fork_unsafe=never_passes and self._snapshot_surprises == self.runs)


def _rerun_command(task: Task, project: Project, cold: bool) -> str:
    path, name = shown(task.scenario.path), task.environment.name
    words = ["crash-harness", "run", os.path.join(".", path) if path.startswith("-") else path]
    if project.file and project.file != _nearest_project(os.getcwd()):
        words += ["--config", shown(project.file)]
    if task.proving:
        words.append("--prove")
    elif project.environments.get(name) is not task.environment:
        words += ["--with", name]
    elif len(project.environments) > 1:
        words += [f"-e={name}"] if name.startswith("-") else ["-e", name]
    words += ["--repeat", str(task.repeat)] * (task.repeat != task.scenario.repeat) + ["--cold"] * cold
    return shlex.join(words)


@cache
def _nearest_project(directory: str) -> Path | None:
    return find_project_file(Path(directory))

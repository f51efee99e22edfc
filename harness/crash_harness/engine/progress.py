"""Keeps the cells of a run that have begun, and tells the listener as they change and finish."""

import threading
from collections.abc import Callable, Iterable, Sequence

from crash_harness.engine import Engine
from crash_harness.engine.cell import CellRun
from crash_harness.engine.run_maker import ExaminedRuns
from crash_harness.engine.running_tests import RunningTests
from crash_harness.model.events import CellAbandoned, CellChanged, CellFinished, Listener, MatrixAdvanced
from crash_harness.model.plan import Task

Work = Callable[[], Iterable["Work"]]  # A job returns the jobs that can start once it is done.


class MatrixProgress:
    """Any thread may report here. After `stop`, reports are dropped, since the harness itself has ended those runs."""

    def __init__(self, engine: Engine, tasks: Sequence[Task], tell: Listener) -> None:
        self._tell = tell
        self.is_stopped = False
        self._engine = engine
        self._planned_cells = len(tasks)
        self._planned_runs = sum(task.repeat for task in tasks)
        self._lock = threading.RLock()
        self._pieces_left: dict[CellRun, int] = {}
        self._rows: dict[tuple[str, str], CellRun] = {}  # These are the tests that wait for more repeats.
        self._finished_cells = 0
        self._finished_runs = 0
        self.running_tests = RunningTests()

    def begin(self, run: CellRun, pieces: int) -> None:
        self._pieces_left[run] = pieces

    def finish_piece(self, run: CellRun) -> None:
        """Finishes the cell if this was the last piece of its work."""
        with self._lock:
            self._pieces_left[run] -= 1
            if self._pieces_left[run]:
                return
        cell = run.finish(lambda: self.show(run))
        with self._lock:
            if not self.is_stopped:
                self._tell(CellFinished(cell, run.column))
                del self._pieces_left[run]
                self._finished_cells += 1
                self._finished_runs += cell.runs

    def show(self, run: CellRun) -> None:
        with self._lock:
            if not self.is_stopped:
                self._tell(CellChanged(run.cell(), run.column))

    def add(self, row: Task, runs: ExaminedRuns) -> None:
        """Adds one repeat of a suite's test."""
        key = row.scenario.name, row.environment.name
        with self._lock:
            if self.is_stopped:
                return
            if key not in self._rows:
                self._rows[key] = self._engine.begin(row)
                self.begin(self._rows[key], row.repeat)
            run = self._rows[key]
            run.add(runs, lambda: self.show(run))
            self.finish_piece(run)
            if run not in self._pieces_left:
                del self._rows[key]

    def show_early(self, row: Task, runs: ExaminedRuns) -> None:
        """Shows a repeat of a test that `add` will get later, unless an earlier repeat has a cell to show."""
        with self._lock:
            if (row.scenario.name, row.environment.name) not in self._rows:
                self.show_whole(row, [runs], is_news=False)

    def show_whole(self, task: Task, runs: Sequence[ExaminedRuns], is_news: bool = True) -> None:
        """Shows a cell of these runs, in place of any that was shown for the task before."""
        run = self._engine.begin(task, is_silent=not is_news)
        for each in runs:
            run.add(each)
        self.show(run)

    def tell_count(self) -> None:
        runs = self._finished_runs + sum(run.runs for run in list(self._pieces_left))
        planned_runs = max(runs, self._planned_runs)  # A scaffold is run until its crash shows.
        tests, planned_tests = self.running_tests.counts()
        self._tell(MatrixAdvanced(self._finished_cells, self._planned_cells, runs, planned_runs, tests, planned_tests))

    def stop(self) -> None:
        with self._lock:
            self.is_stopped = True
            for run in list(self._pieces_left):
                if run.runs:
                    self._tell(CellAbandoned(run.cell(), run.column))

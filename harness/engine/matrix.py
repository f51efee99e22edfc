"""A whole run: cells worked by threads, saved as they arrive."""

import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

from harness.engine import Engine
from harness.engine.cell import CellRun
from harness.model.plan import Task
from harness.model.text import plural
from harness.model.vocabulary import Verdict
from harness.report import wording
from harness.report.progress import Progress
from harness.report.storage import Ledger

_TICK = 0.1
_MOST_ANNOUNCED = 50


class MatrixRun:
    """Threads suffice, since the work is done in other processes. Each saves its result before it starts another."""

    def __init__(self, engine: Engine, tasks: Sequence[Task], workers: int, ledger: Ledger, progress: Progress) -> None:
        self._engine, self._tasks, self._ledger, self._progress = engine, tasks, ledger, progress
        self._workers = min(workers, sum(task.repeat for task in tasks))
        self._slices = self._all_slices()
        self._taking, self._saving = threading.Lock(), threading.Lock()
        self._unfinished: dict[CellRun, int] = {}  # slices left
        self._endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()  # one a thread
        self._cells = self._runs = self._announced = 0
        self._stopped = False

    def run(self) -> None:
        """On an interrupt or a full disk, the ledger still gets what the unfinished cells have seen."""
        planned, working = plural(sum(task.repeat for task in self._tasks), "run"), self._workers
        try:
            for _ in range(working):
                threading.Thread(target=self._work, daemon=True).start()
            while working:
                runs = self._runs + sum(run.runs for run in list(self._unfinished))
                self._progress.status(f"{self._cells:,} of {plural(len(self._tasks), 'cell')}, {runs:,} of {planned}")
                with suppress(queue.Empty):
                    if error := self._endings.get(timeout=_TICK):
                        raise error
                    working -= 1
        finally:
            with self._saving:
                self._stopped = True
                self._progress.clear()
                self._ledger.keep([(run.cell(), run.column) for run in list(self._unfinished) if run.runs])

    def _all_slices(self) -> Iterator[tuple[CellRun, int]]:
        for task in self._tasks:
            run = self._engine.begin(task, self._workers)
            self._unfinished[run] = len(run.slices)
            yield from ((run, count) for count in run.slices)

    def _work(self) -> None:
        try:
            while not self._stopped:
                with self._taking:
                    run, count = next(self._slices, (None, 0))
                if run is None:
                    break
                self._work_slice(run, count)
        except BaseException as error:
            self._endings.put(error)
        else:
            self._endings.put(None)

    def _work_slice(self, run: CellRun, count: int) -> None:
        run.work(count, lambda: self._save(run, finished=False))
        with self._saving:
            self._unfinished[run] -= 1
            is_last = not self._unfinished[run]
        if is_last:
            run.finish(lambda: self._save(run, finished=False))
            self._save(run, finished=True)

    def _save(self, run: CellRun, finished: bool) -> None:
        with self._saving:
            if self._stopped:
                return  # what fails from here on was ended by the harness
            self._ledger.add(cell := run.cell(), run.column)
            if not finished:
                return
            del self._unfinished[run]
            self._cells, self._runs = self._cells + 1, self._runs + cell.runs
            if cell.verdict.rank <= Verdict.FIXED.rank and cell.runs and self._announced < _MOST_ANNOUNCED:
                self._announced += 1
                self._progress.say(f"{wording.cell_text(cell)}: {cell.scenario} in {cell.environment}")

"""Runs cells: execute, diagnose and judge, joined. The command, the plugin and the investigations all come here."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Self

from harness.engine.cell import CellRun
from harness.execute.packages import Say
from harness.execute.pool import Pool
from harness.execute.runtime import Runtime, prepare_runtime
from harness.execute.snapshots import Openings
from harness.model.plan import Environment, Project, Task
from harness.model.results import Cell


class Engine:
    def __init__(self, project: Project, say: Say, tasks: Sequence[Task] | None = None, cold: bool = False) -> None:
        """`tasks`, if they are known, let it tell which snapshots would pay."""
        self._project, self._say, self._cold = project, say, cold
        self._needs_c = {task.environment.name for task in tasks if task.scenario.compiled} if tasks else None
        self._pool = Pool(Openings(tasks))
        self._runtimes: dict[str, Runtime] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.close()

    def runtime(self, environment: Environment) -> Runtime:
        with self._locks[environment.name]:
            if environment.name not in self._runtimes:
                needs_c = self._needs_c is None or environment.name in self._needs_c
                self._runtimes[environment.name] = prepare_runtime(environment, self._project, needs_c, self._say)
            return self._runtimes[environment.name]

    def begin(self, task: Task, workers: int = 1) -> CellRun:
        return CellRun(task, self.runtime(task.environment), self._pool, self._project, self._cold, workers)

    def run(self, task: Task) -> Cell:
        run = self.begin(task)
        for count in run.slices:
            run.work(count)
        return run.finish()

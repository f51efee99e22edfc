"""Holds a run to its timeout, without counting the time that it spends waiting for a core.

The clock samples the run many times. Whenever a thread is ready to run, only the CPU time that the run gets is
counted. Linux's schedstat has the waiting time itself, but it forgets a thread or a subprocess as soon as that ends,
and macOS has nothing like it. A thread that a cgroup throttles is also ready to run, so the same measure covers that.
"""

from __future__ import annotations

import os
import sys
import time

from . import processes
from .protocol import STARVED, TIME
from .system import PORTABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

MOST_SLOWDOWN = 20  # A run that is slowed down by more than this factor is given up as starved.
_LEAST_SECONDS_TO_JUDGE = 5.0  # A short burst of other work is no starvation.
_SAMPLES_IN_A_TIMEOUT = 50
_LEAST_PAUSE = 0.2 if PORTABLE else 0.05  # Without /proc, each sample runs ps.
# A container's quota may be far below the cores that it sees, so a run is never taken to be owed more than these.
_MOST_CORES = 4


class RunClock:
    """One run's clock. `deadline` is the time at which a run that never waits for a core has used up its timeout."""

    def __init__(self, deadline: float, list_processes: Callable[[], list[int]]) -> None:
        self._list_processes = list_processes
        self._started = self._last_sample = time.clock_gettime(time.CLOCK_MONOTONIC)
        self.timeout = deadline - self._started
        self._pause = max(_LEAST_PAUSE, self.timeout / _SAMPLES_IN_A_TIMEOUT)
        self._cpu_seconds: dict[int, float] = {}  # This has each process's CPU time at the last sample.
        self._waited = 0.0

    def passed_limit(self, now: float) -> str | None:
        """Returns TIME once the run has had its whole timeout, and STARVED if it is too slow ever to get that."""
        elapsed = now - self._started
        if now < self._last_sample + self._pause and elapsed - self._waited <= self.timeout:
            return None
        self._sample(now)
        counted = elapsed - self._waited
        if counted > self.timeout:
            return TIME
        if elapsed > max(self.timeout, _LEAST_SECONDS_TO_JUDGE, counted * MOST_SLOWDOWN):
            return STARVED
        return None

    def _sample(self, now: float) -> None:
        uses = processes.cpu_uses(self._list_processes())
        cpu_seconds = {use.pid: use.seconds for use in uses}
        if PORTABLE:
            # ps does not add a child's time to its parent's, so a process counts only if two samples have seen it.
            uses = [use for use in uses if use.pid in self._cpu_seconds]
            used = sum(use.seconds - self._cpu_seconds[use.pid] for use in uses)
        else:
            used = sum(cpu_seconds.values()) - sum(self._cpu_seconds.values())
        ready = sum(use.ready_threads for use in uses)
        wanted = now - self._last_sample if ready else 0.0
        # Threads that outnumber the cores wait for each other, which is the run's own doing.
        received = max(0.0, used) / max(1, min(ready, _usable_cores()))
        # One sample may credit too much or too little, and that evens out only if each keeps its sign.
        self._waited = max(0.0, self._waited + wanted - received)
        self._cpu_seconds = cpu_seconds
        self._last_sample = now


def _usable_cores() -> int:
    if sys.platform == "linux":
        cores = len(os.sched_getaffinity(0))
    else:
        cores = os.cpu_count() or 1
    return min(cores, _MOST_CORES)

"""Counts the tests of the suites that are running. No test becomes a finished cell until its process has ended."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from crash_harness.worker.protocol import end_of_message

_EVENTS_OF_A_TEST = 2  # A test that runs in several parts has more, so the count is only good for showing progress.


@dataclass
class _Log:
    """The log of one process, and how much of it has been counted."""

    planned_tests: int
    position: int = 0
    events: int = 0


class RunningTests:
    """Any thread may use this. The events are counted and not parsed, because a test may have damaged its log."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._logs: dict[int, _Log] = {}

    @contextmanager
    def following(self, fd: int, planned_tests: int) -> Iterator[None]:
        with self._lock:
            self._logs[fd] = _Log(planned_tests)
        try:
            yield
        finally:
            with self._lock:
                del self._logs[fd]

    def counts(self) -> tuple[int, int]:
        """Returns how many tests the running processes have ended, and how many they were given."""
        ended = planned = 0
        with self._lock:
            for fd, log in self._logs.items():
                while end := end_of_message(fd, log.position):
                    log.position = end
                    log.events += 1
                if log.planned_tests > 1:
                    ended += min(log.events // _EVENTS_OF_A_TEST, log.planned_tests)
                    planned += log.planned_tests
        return ended, planned

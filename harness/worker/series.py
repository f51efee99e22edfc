"""Forks a job's runs, as many in a row as plainly pass. The loop itself is native/recorder/series.c."""

from __future__ import annotations

import ctypes
import os

from .heap import Heap
from .protocol import Job
from .supervise import POLL
from .system import PORTABLE
from .workdir import Workdir

_FORK_HOOKS = ("PyOS_BeforeFork", "PyOS_AfterFork_Parent", "PyOS_AfterFork_Child")
_LONGEST_DIRECTORY = 900  # bytes; the loop's paths have a fixed size
_LONGEST_TIMEOUT = 1e9  # seconds; the loop counts milliseconds in 64 bits


class _Shared(ctypes.Structure):
    """`struct series`, where the fields are explained."""

    _fields_ = (
        ("fork_hooks", ctypes.c_void_p * len(_FORK_HOOKS)),
        ("directory", ctypes.c_char_p),
        ("link", ctypes.c_char_p),
        ("journal", ctypes.c_void_p),
        ("lifeline", ctypes.c_int),
        ("patience", ctypes.c_int),
        ("timeout", ctypes.c_double),
        ("stop_at", ctypes.c_double),
        ("most", ctypes.c_long),
        ("passed", ctypes.c_long),
        ("scratch_number", ctypes.c_long),
        ("was_collected", ctypes.c_bool),
        ("has_passed", ctypes.c_bool),
        ("left_nothing", ctypes.c_bool),
    )


class Start:
    """The last run that was started, and how far it has been seen to."""

    def __init__(self, pid: int, passed_before: int = 0, was_collected: bool = False, has_passed: bool = False) -> None:
        self.pid = pid
        self.passed_before = passed_before
        self.was_collected = was_collected  # it has exited with 0
        self.has_passed = has_passed  # and has left nothing to look into


class Series:
    """Where the loop cannot be used, a series is one plain fork."""

    def __init__(self, workdir: Workdir, lifeline: int) -> None:
        self._workdir = workdir
        self._heap = Heap(is_snapshot=bool(workdir.link))
        self._shared = _Shared(
            directory=os.fsencode(workdir.directory),
            link=os.fsencode(workdir.link),
            journal=workdir.journal.address(),
            lifeline=lifeline,
            patience=int(1000 * POLL),
        )
        try:
            # Unlike CDLL, PyDLL keeps the interpreter's lock, which a fork needs.
            recorder = ctypes.PyDLL(workdir.recorder, use_errno=True)
            self._begin, self._run = recorder.crash_recorder_begin_run, recorder.crash_recorder_run_series
            self._begin.restype = ctypes.c_bool
            self._shared.fork_hooks[:] = [ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p) for name in _FORK_HOOKS]
            self._is_available = not PORTABLE and len(self._shared.directory) < _LONGEST_DIRECTORY
        except (OSError, AttributeError):
            self._is_available = False
        self._argument = ctypes.byref(self._shared)

    def begin(self, job: Job) -> bool:
        """Makes ready for a run, if the one before has left nothing to clear away."""
        shared = self._shared
        shared.timeout = min(job.timeout, _LONGEST_TIMEOUT)
        is_clear, shared.left_nothing = shared.left_nothing, False
        if not is_clear or not self._suits(job):
            return False
        is_begun: bool = self._begin(self._argument)
        self._workdir.use_scratch(shared.scratch_number)
        return is_begun

    def fork(self, job: Job, most: int, stop_at: float) -> Start | None:
        """The first run must have been begun. Returns None in a child."""
        is_suited = self._suits(job)
        if self._heap.runs_to_watch or not is_suited:
            pid = os.fork()
            if pid and is_suited:
                self._heap.watch(pid)
            return Start(pid) if pid else None
        start = self._fork_in_loop(most, stop_at)
        if start is None:
            self._heap.copy_busy_blocks()
        return start

    def _fork_in_loop(self, most: int, stop_at: float) -> Start | None:
        shared = self._shared
        shared.most = most
        shared.stop_at = stop_at
        shared.scratch_number = self._workdir.scratch_number
        pid = self._run(self._argument)
        self._workdir.use_scratch(shared.scratch_number)
        if pid < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return Start(pid, shared.passed, shared.was_collected, shared.has_passed) if pid else None

    def _suits(self, job: Job) -> bool:
        """A memory limit and a checker need work after every run, and the loop would sit out a very short timeout."""
        return self._is_available and not job.memory and not job.checking and job.timeout > POLL

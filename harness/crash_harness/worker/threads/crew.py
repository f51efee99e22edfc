"""The main thread and its helper threads, which start each piece of work at the same moment."""

from __future__ import annotations

import _thread
import os
import sys
import threading
from time import monotonic, process_time  # A test may replace the functions of the module `time`.

from .. import stress_notes, system
from ..journal import Journal
from ..protocol import StepFailure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator, Sequence

SIZE = 4
_MOST_ROUNDS = 200
_SECONDS_OF_ROUNDS = 0.25
_SWITCH_INTERVAL = 1e-4
_STACK_BYTES = 16 << 20  # A recursion that fits the main thread's stack must fit a helper's.
_LEAST_PATIENCE = 3.0
_IDLE_SHARE = 0.01
_IS_DISTURBING = "crash_scheduler_is_disturbing"
_LEFT_WAITING = (
    "under the stress threads, one thread finished this code while others stayed blocked in it, perhaps on a lock "
    "that the code never gives back; release that in the same step or test, or leave it out with `except`"
)


def is_disturbed() -> bool:
    """Returns whether native/scheduler is delaying this process's threads, which it does once there are two."""
    ask = getattr(system.libc, _IS_DISTURBING, None)
    return ask is not None and bool(ask() & 0xFF)


def confirm(needs_threads: bool = True) -> None:
    """Confirms the stress for Python. Only Linux has the delays, and there they must be on, or ready for a thread."""
    if not system.LINUX or (is_disturbed() if needs_threads else hasattr(system.libc, _IS_DISTURBING)):
        stress_notes.confirm("python")


def further_rounds() -> Iterator[int]:
    """Numbers the rounds after the first. Quick code is repeated, since starting a process costs far more.

    The first round is left out of the time, since it is mostly imports, which the threads make one at a time.
    """
    began = monotonic()
    for number in range(1, _MOST_ROUNDS):
        yield number
        if monotonic() - began > _SECONDS_OF_ROUNDS:
            return


class Crew:
    """The helpers last until `dismiss`, because a library may tie what one step makes to the thread that made it."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._pid = os.getpid()
        self._start = threading.Barrier(SIZE)
        self._change = threading.Condition()
        self._work: Sequence[Callable[[], object]] = ()
        self._errors: dict[int, BaseException | None] = {}
        self._began = 0.0
        self._helpers = [threading.Thread(target=self._help, args=(seat,), daemon=True) for seat in range(1, SIZE)]
        sys.setswitchinterval(_SWITCH_INTERVAL)
        self._signals: Any = sys.modules["_signal"]
        self._set_handler: Callable[[int, object], object] = vars(self._signals)["signal"]
        vars(self._signals)["signal"] = self._set_handler_unless_helper
        usual = _thread.stack_size(_STACK_BYTES)
        for helper in self._helpers:
            helper.start()
            # Python must wait at exit for a step's own threads, which inherit this flag, but not for a helper.
            vars(helper)["_daemonic"] = False
        _thread.stack_size(usual)

    @property
    def is_main_working(self) -> bool:
        return 0 not in self._errors

    def run(self, work: Sequence[Callable[[], object]]) -> list[BaseException | None]:
        """Runs one function in each thread, the first in the main thread, and returns what each has raised."""
        self._work, self._errors, self._began = work, {}, monotonic()
        self._start.wait()
        self._take_part(0)
        return [self._errors.get(seat) for seat in range(SIZE)]

    def dismiss(self) -> None:
        vars(self._signals)["signal"] = self._set_handler
        if os.getpid() != self._pid:
            return
        self._work = ()
        self._start.wait()
        for helper in self._helpers:
            helper.join()

    def _set_handler_unless_helper(self, number: int, handler: object) -> object:
        """Python lets only the main thread set a handler, so a helper goes on with the main thread's."""
        if threading.current_thread() in self._helpers:
            return self._signals.getsignal(number)
        return self._set_handler(number, handler)

    def _help(self, seat: int) -> None:
        while True:
            self._start.wait()
            if not self._work:
                return
            self._take_part(seat)
            if os.getpid() != self._pid:
                os._exit(0)

    def _take_part(self, seat: int) -> None:
        errors = self._errors
        raised = None
        try:
            self._work[seat]()
        except BaseException as error:
            raised = error
        if os.getpid() != self._pid:
            errors[seat] = raised  # The work has forked, and this copy of the process has no other thread.
            return
        with self._change:
            errors[seat] = raised
            self._change.notify_all()
            self._wait_for_the_rest(errors)

    def _wait_for_the_rest(self, errors: dict[int, BaseException | None]) -> None:
        """Gives the run up as an error if the rest are idle for long.

        A thread that has finished may hold what they wait for, which is no fault in a program with one thread. If no
        thread finishes, or the rest are busy, the run's timeout reports a hang.
        """
        patience = max(_LEAST_PATIENCE, SIZE * (monotonic() - self._began))
        while len(errors) < SIZE:
            used = process_time()
            if not self._change.wait(patience) and process_time() - used < patience * _IDLE_SHARE:
                journal = Journal(self._directory)
                journal.write_failure(journal.read().step, StepFailure("error", _LEFT_WAITING))
                os._exit(1)

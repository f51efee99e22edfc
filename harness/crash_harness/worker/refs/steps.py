"""Checks a scenario's reference counts.

The steps first run as they would in any column. They are then repeated together, each time with new variables and a new
scratch directory. So a step may use up what an earlier one made, and no repeat comes between two of the real steps.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from ..actions import InDriver, RunCode, RunProgram, RunScript
from ..failures import StepFailed
from ..steps import Steps
from ..strays import StrayErrors
from ..workdir import remove
from .drifts import Unrepeatable
from .pins import Drift, Pins
from .repeating import Repeater
from .tracing import OwnCode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

_ELSEWHERE = (InDriver, RunProgram)
_HARNESS_NAMES = ("here", "scratch", "libraries")


class CheckedSteps:
    """Pins the objects of a scenario's real run, and makes the repeats after it."""

    def __init__(self, directory: str, strays: StrayErrors, real_steps: Steps, scratch: str) -> None:
        job = real_steps.job
        self._real_names = real_steps.names
        self._directory = directory
        self._strays = strays
        self._job = job.changed(stressing=None)  # A stress applies to the real run, and would only slow the repeats.
        self._scratch = scratch
        actions = [step.action for step in job.steps]
        files = {action.file for action in actions if isinstance(action, RunCode)}
        self._code = OwnCode(files | {action.path for action in actions if isinstance(action, RunScript)})
        self._pins = Pins(self._code)
        self._repeater = Repeater(directory)
        self._pid = os.getpid()
        self._repeatable = [number for number, action in enumerate(actions, 1) if not isinstance(action, _ELSEWHERE)]
        self._inherited: dict[str, object] = {}  # These names take the place of the steps that cannot be repeated.

    def run(self, run_step: Callable[[int], None], number: int) -> None:
        self._code.step = number
        with self._pins:
            run_step(number)

    def finish(self, has_passed: bool) -> None:
        self._pins.finish()
        losses = self._pins.losses
        if not has_passed:
            self._repeater.report(losses)
            return
        obstacle = ""
        drifts: list[Drift] = []
        while self._repeatable:
            try:
                drifts = self._repeater.repeat(self._run_again, self._code, losses)
                break
            except Unrepeatable as reason:
                obstacle = obstacle or str(reason)
                self._leave_out(self._code.step)
        if any(drift.change > 0 and drift.name in _HARNESS_NAMES for drift in drifts):
            # Python itself has kept a run's globals, as a free-threaded one does for each immortal function.
            drifts = [drift for drift in drifts if drift.change < 0]
        self._repeater.report(losses + drifts, not obstacle, obstacle)

    def _leave_out(self, number: int) -> None:
        """The other steps go on with the real run's objects, but not with its pointers, which may have been freed."""
        from ..threads.sharing import is_unshareable

        self._repeatable.remove(number)
        self._inherited = {name: value for name, value in self._real_names.items() if not is_unshareable(value)}

    def _run_again(self) -> None:
        """Runs the steps, and then puts back the state of the process that exit callbacks may rely on."""
        main, arguments, path, variables = sys.modules["__main__"], sys.argv, list(sys.path), dict(os.environ)
        directory = os.open(".", os.O_RDONLY)
        scratch = f"{self._scratch}/repeat-{os.urandom(4).hex()}"
        try:
            os.makedirs(scratch)
            os.chdir(self._starting_directory(scratch))
            self._run_steps(scratch)
        finally:
            sys.modules["__main__"], sys.argv, sys.path[:] = main, arguments, path
            for name in os.environ.keys() - variables.keys():
                del os.environ[name]
            os.environ.update(variables)
            with suppress(OSError):
                os.fchdir(directory)
                os.close(directory)
                remove(scratch)

    def _starting_directory(self, scratch: str) -> str:
        if self._job.working_directory is None:
            return scratch
        return self._scratch + "/mirror" if self._job.is_confined else self._job.working_directory

    def _run_steps(self, scratch: str) -> None:
        steps = Steps(self._directory, self._strays, self._job, None)
        steps.take(self._job)
        steps.names.update(self._inherited)
        steps.enter(scratch)
        for number in self._repeatable:
            if os.getpid() != self._pid:
                return
            self._code.step = number
            try:
                steps.run(number)
            except StepFailed as raised:
                raise Unrepeatable(f"step {number} failed when it ran again ({raised.failure.message})") from None

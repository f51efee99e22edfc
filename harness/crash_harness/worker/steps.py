"""Hands each of a job's steps to the code that carries it out, and decides whether the step has passed."""

from __future__ import annotations

import os
import sys

from . import checking, command
from .actions import (
    Action,
    Call,
    CallBinding,
    ChosenTests,
    DriverTest,
    InDriver,
    Instruction,
    Load,
    New,
    Read,
    RunCode,
    RunProgram,
    RunPytest,
    RunScript,
    Unload,
    Write,
    has_c_result,
)
from .allocations import AllocationTable
from .c_actions import CActions
from .checkers import StepEnds
from .drivers import RunningDriver, become_debugger
from .failures import StepFailed, failure_from, mistake
from .native import Native, NotExported, load_declarations
from .operands import NullPointer, Operand, UnknownName, Values
from .protocol import Job, StepFailure
from .python_code import PythonCode
from .self_report import SelfReporter
from .strays import StrayErrors
from .subprocesses import wait_for_own_program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .collector import Collector
    from .suite_log import SuiteLog


def _collector_for(job: Job) -> Collector | None:
    if not (job.stressing and job.stressing.name == "gc" and job.runs_in_worker):
        return None
    from .collector import Collector

    return Collector()


class Steps:
    """The state that a scenario's steps share. A snapshot's children each have a job of their own."""

    def __init__(
        self, directory: str, strays: StrayErrors, job: Job, reporter: SelfReporter | None, copy_of: Steps | None = None
    ) -> None:
        self.job = job
        self._reporter = reporter
        self._ran_tests_or_a_binding = False
        self.step_ends: StepEnds | None = None
        self._directory = directory
        self.allocations = AllocationTable(directory)
        self._strays = strays
        self._native: Native = copy_of._native if copy_of else Native(job)
        self._python = PythonCode(is_copy=copy_of is not None)
        self._names = self._python.names
        self._values = Values(self._names)
        self._c = CActions(self._native, self._values)
        self._drivers: dict[str, RunningDriver] = {}
        self._collector = _collector_for(job)

    def take(self, job: Job) -> None:
        """Switches to this job. A server does that once for all the runs that it forks."""
        self._strays.take(job)
        self.job = self._native.job = job
        self._values.libraries = self._names["libraries"] = job.libraries

    def look_up_ahead(self) -> None:
        """Looks up the functions of built-in bindings. A lookup in another library might run its IFUNC code."""
        calls = [step.action for step in self.job.steps if isinstance(step.action, CallBinding)]
        for library in {call.library for call in calls if call.is_built_in}:
            self._native.look_up_ahead(library)

    def enter(self, scratch: str) -> None:
        self._values.places = {"scratch": scratch, "python": sys.executable}
        self._names["scratch"] = scratch

    @property
    def names(self) -> dict[str, Any]:
        return self._names

    @property
    def ran_users_python(self) -> bool:
        return self._python.has_run or self._ran_tests_or_a_binding

    def load_declarations(self) -> None:
        load_declarations(self.job)

    def copy(self, scratch: str, builtins: dict[str, Any]) -> Steps:
        """Returns steps for another thread, which have names of their own and the libraries that these have loaded."""
        copy = Steps(self._directory, self._strays, self.job, None, copy_of=self)
        copy._values.libraries = copy._names["libraries"] = self.job.libraries
        copy._names["__builtins__"] = builtins
        copy.enter(scratch)
        for name, operand in self.job.params.items():
            copy._names.setdefault(name, copy._values.of(operand))
        return copy

    def run_as_copy(self, number: int) -> None:
        """Runs a step without printing or reporting anything. Any exception means that it did not pass."""
        step = self.job.steps[number - 1]
        try:
            result = self._perform(step)
        except BaseException as error:
            if not (step.raises or (isinstance(error, SystemExit) and number == len(self.job.steps))):
                raise
        else:
            self._check(step, result)

    def run(self, number: int) -> None:
        """Runs the step with this number, counted from 1. Raises StepFailed unless the step passes."""
        step = self.job.steps[number - 1]
        if number == self.job.prelude + 1:  # A snapshot serves other rows too, so the params follow the prelude.
            for name, operand in self.job.params.items():
                self._names.setdefault(name, self._values.of(operand))
        if isinstance(step.action, (RunPytest, DriverTest)):
            self.allocations.pause()  # Only the test itself counts, and the suite's log knows when that begins.
        elif self.job.stressing:
            self.allocations.count_in(number)
        if isinstance(step.action, InDriver):
            may_exit = number == len(self.job.steps) and not step.raises and not isinstance(step.action, DriverTest)
            self._run_in_driver(step.action, may_exit)
        elif self._collector and not isinstance(step.action, (RunPytest, RunProgram)):
            with self._collector:
                self._run_here(step, number)
        else:
            self._run_here(step, number)

    def finish_drivers(self) -> None:
        """Lets every driver exit, and raises StepFailed for the first that failed as it did so."""
        failures = []
        for driver in self._drivers.values():
            try:
                driver.finish()
            except StepFailed as failure:
                failures.append(failure)
        if failures:
            raise failures[0]

    def _run_in_driver(self, action: InDriver, may_exit: bool) -> None:
        if action.runtime not in self._drivers:
            driver = self.job.drivers[action.runtime]
            words = self._words(driver.command)
            if driver.debugger:
                actions = [step.action for step in self.job.steps if isinstance(step.action, InDriver)]
                orders = [self._order_of(each) for each in actions if each.runtime == action.runtime]
                become_debugger(driver, words, orders, self._directory, self.job)
            running = self._drivers[action.runtime] = RunningDriver(driver, words, self._directory, self.job)
            running.wait_until_ready()
            if self._reporter and running.report:
                self._reporter.add_runtime(running.report)
        log = self._suite_log(action.selection) if isinstance(action, DriverTest) and action.selection else None
        self._drivers[action.runtime].run_step(self._order_of(action), may_exit, log)

    def _order_of(self, action: InDriver) -> list[str]:
        """Returns the step's arguments, followed by the file, the name and the detail of each test that it selects."""
        tests = action.selection.tests if isinstance(action, DriverTest) and action.selection else []
        return self._words(action.arguments) + [word for test in tests for word in (test.file, test.name, test.detail)]

    def _words(self, operands: list[Operand]) -> list[str]:
        try:
            return [str(self._values.of(operand)) for operand in operands]
        except UnknownName as error:
            raise mistake(str(error)) from None

    def _run_here(self, step: Instruction, number: int) -> None:
        try:
            result = self._perform(step)
            self._strays.raise_any()
        except StepFailed:
            raise
        except (NotExported, UnknownName) as error:
            raise mistake(str(error)) from None
        except BaseException as error:
            if any(base.__name__ == step.raises for base in type(error).__mro__):
                return
            is_clean_exit = isinstance(error, SystemExit) and error.code in (None, 0)
            if not is_clean_exit or number < len(self.job.steps):
                raise failure_from(error) from None
            result = None
        self._check(step, result)
        if isinstance(step.action, Call) and step.returns is None and self.allocations.has_failed_one_in(number):
            self._stop_if_it_may_be_an_error(result)

    def _stop_if_it_may_be_an_error(self, result: Any) -> None:
        """C reports a failed allocation in a result. A scenario that went on regardless would misuse the library."""
        is_pointer = isinstance(result, self._native.ffi.CData)
        if result is not None and not (is_pointer and result):
            raise StepFailed(StepFailure("fail", f"the call returned {result!r} after an allocation had failed"))

    def _check(self, step: Instruction, result: Any) -> None:
        if step.raises:
            raise StepFailed(StepFailure("fail", f"expected {step.raises}, but nothing was raised", "nothing raised"))
        if step.store:
            self._names[step.store] = result
        if step.returns is None:
            return
        ffi = self._native.ffi if self.job.declarations else None
        try:
            wrong = checking.mismatch(result, step.returns, self._values, ffi, has_c_result(step.action))
        except UnknownName as error:
            raise mistake(str(error)) from None
        except NullPointer as error:
            raise failure_from(error) from None
        except Exception as error:
            raise mistake(f"cannot compare the result with 'returns': {error}") from None
        if wrong:
            raise StepFailed(StepFailure("fail", wrong, "wrong value"))

    def _perform(self, step: Instruction) -> Any:
        action: Action = step.action
        if isinstance(action, Call):
            return self._c.call(action)
        if isinstance(action, CallBinding):
            self._ran_tests_or_a_binding |= not action.is_built_in
            return self._c.call_binding(action)
        if isinstance(action, Load):
            return self._c.load(action, may_fail=step.raises == "OSError")
        if isinstance(action, New):
            return self._c.new(action)
        if isinstance(action, Read):
            return self._values.of(action.source)
        self._perform_without_result(action)
        return None

    def _perform_without_result(self, action: Action) -> None:
        if isinstance(action, Unload):
            self._native.unload(action.name)
        elif isinstance(action, Write):
            self._c.write(action)
        elif isinstance(action, RunCode):
            self._python.run_code(action, self._native)
        elif isinstance(action, RunScript):
            self._python.run_script(action, self._words)
        elif isinstance(action, RunProgram):
            self._run_program(action)
        elif isinstance(action, RunPytest):
            self._run_pytest(action)
        else:
            raise mistake(f"a worker cannot perform {action}")

    def _run_pytest(self, action: RunPytest) -> None:
        self._ran_tests_or_a_binding = True
        if self.job.pytest_path:
            sys.path.append(self.job.pytest_path)
        from .pytest_step import run_pytest

        log = self._suite_log(action.selection) if action.selection else None
        run_pytest(action, self.job, log, self._collector, self._directory, self._values.places["scratch"])

    def _suite_log(self, selection: ChosenTests) -> SuiteLog:
        from .suite_log import SuiteLog

        log = SuiteLog(selection, self._directory, self.step_ends, self._reporter)
        log.workdir.scratch = self._values.places["scratch"]
        return log

    def _run_program(self, run: RunProgram) -> None:
        words = self._words(run.command)
        try:
            pid, status = wait_for_own_program(command.start(words, self._directory, self.job, run.debugger), 0)
        except (OSError, ValueError) as error:
            raise mistake(f"cannot start {words[0]}: {error}") from None
        program = os.path.basename(words[0])
        if os.WIFSIGNALED(status):
            message = f"{program} was ended by a signal"
            raise StepFailed(StepFailure("crash", message, signal=os.WTERMSIG(status), pid=pid))
        code = os.WEXITSTATUS(status)
        if code != run.exit_code:
            raise StepFailed(StepFailure("fail", f"{program} exited with {code}", exit_code=code, loading=words[0]))

"""Runs a scenario's steps in several threads, which begin each step together.

Each thread has its own copy of the scenario's names, so it frees only what it has made itself. The main thread's first
round is the scenario proper, and only its failures are reported.
"""

from __future__ import annotations

import builtins
import os
import sys
import threading
import time
from functools import partial

from .. import system
from ..actions import Call, CallBinding, InDriver, Instruction, Load, New, Read, RunCode, RunProgram, RunScript, Write
from ..failures import StepFailed
from ..journal import STEP, Journal
from ..python_code import compile_file
from ..steps import Steps
from ..stress_notes import IN_ONE_THREAD
from . import sharing
from .crew import SIZE, Crew, confirm, further_rounds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_RUNTIME_VARIABLE = "CRASH_HARNESS_DISTURBED_RUNTIME"  # native/scheduler confirms the stress for this runtime.
_CLONE_FS = 0x200
_IMPORT_PATIENCE = 5.0
_IMPORT_POLL = 0.001


class Lockstep:
    """Takes the place of `Steps.run`. From the first step that cannot be shared, the main thread goes on alone."""

    def __init__(
        self, steps: Steps, directory: str, journal: Journal, scratch: str, excuse: Callable[[str], None]
    ) -> None:
        self._steps = steps
        self._directory = directory
        self._journal = journal
        self._scratch = scratch
        self._plan = steps.job.steps
        reasons = list(map(_reason_for_one_thread, self._plan))
        self._shared = next((index for index, reason in enumerate(reasons) if reason), len(self._plan))
        if self._shared < len(self._plan) and steps.job.runs_in_worker:
            excuse(f"from step {self._shared + 1} on, it {IN_ONE_THREAD}: {reasons[self._shared]}")
        if all(map(_is_done_once, self._plan[: self._shared])):
            self._shared = 0
            threading.setprofile(_confirm_in_own_thread)
        self._crew: Crew | None = None
        self._seats: list[Steps | None] = []  # A thread whose step has failed has None, and sits out the round.
        self._kept: list[object] = []  # A library may still point to anything that a copy has made.
        self._copies = 0
        self._is_confirmed = False
        self._builtins = {**vars(builtins), "__import__": self._import_after_main}

    def run(self, number: int) -> None:
        if number <= self._shared:
            self._run_shared(number)
            return
        action = self._plan[number - 1].action
        if isinstance(action, (InDriver, RunProgram)):
            os.environ[_RUNTIME_VARIABLE] = action.runtime if isinstance(action, InDriver) else "program"
        try:
            self._steps.run(number)
        finally:
            os.environ.pop(_RUNTIME_VARIABLE, None)

    def _run_shared(self, number: int) -> None:
        if self._crew is None:
            self._crew = Crew(self._directory)
            self._seats = [self._steps, *(self._new_copy() for _ in range(1, SIZE))]
        crew, pid = self._crew, os.getpid()
        error = self._run_step(crew, number)
        if os.getpid() == pid and (error or number == self._shared):
            self._confirm_if_a_helper_kept_up()
            self._repeat(crew, number)
            crew.dismiss()
            self._journal.write(STEP, number)
            self._shared = number
        if error:
            raise error

    def _repeat(self, crew: Crew, last: int) -> None:
        """Runs the steps so far again and again, with new copies in all threads."""
        here = os.open(os.curdir, os.O_RDONLY)
        for _ in further_rounds():
            self._journal.restart_timeout()
            self._seats = [self._new_copy() for _ in range(SIZE)]
            for number in range(1, last + 1):
                self._journal.write(STEP, number)
                self._run_step(crew, number)
            self._confirm_if_a_helper_kept_up()
        os.fchdir(here)
        os.close(here)

    def _confirm_if_a_helper_kept_up(self) -> None:
        if not self._is_confirmed and (any(self._seats[1:]) or not self._seats[0]):
            self._is_confirmed = True
            confirm()

    def _run_step(self, crew: Crew, number: int) -> BaseException | None:
        """Runs one step in every thread that is still in the round, and returns what the main thread has raised."""
        step = self._plan[number - 1]
        if _is_done_once(step):
            return self._run_once(step, number)
        if self._steps.job.declarations and getattr(step.action, "wants_ffi", not isinstance(step.action, RunScript)):
            self._steps.load_declarations()
        errors = crew.run([self._work_of(seat, number) for seat in self._seats])
        self._seats = [None if error else seat for seat, error in zip(self._seats, errors)]
        if number < self._shared:
            self._share_extension_objects()
            self._spare_common_pointer(step, number)
        return errors[0]

    def _run_once(self, step: Instruction, number: int) -> BaseException | None:
        try:
            if self._seats[0] is self._steps:
                self._steps.run(number)
        except StepFailed as failure:
            return failure
        if step.store and step.store in self._steps.names:
            for seat in filter(None, self._seats):
                seat.names[step.store] = self._steps.names[step.store]
        return None

    def _work_of(self, seat: Steps | None, number: int) -> Callable[[], object]:
        if seat is None:
            return lambda: None
        return partial(seat.run, number) if seat is self._steps else partial(self._run_in_copy, seat, number)

    def _run_in_copy(self, copy: Steps, number: int) -> None:
        if all(map(_is_done_once, self._plan[: number - 1])):
            self._enter_own_directory(copy.names["scratch"], is_main=copy is self._seats[0])
        copy.run_as_copy(number)

    def _enter_own_directory(self, scratch: str, is_main: bool) -> None:
        """Keeps a thread from cutting short a file that another has mapped. Only Linux has a directory a thread."""
        os.mkdir(scratch)
        if self._steps.job.working_directory is None and system.LINUX:
            if is_main or system.libc.unshare(_CLONE_FS) == 0:
                os.chdir(scratch)

    def _new_copy(self) -> Steps:
        self._copies += 1
        copy = self._steps.copy(f"{self._scratch}/.thread-{self._copies}", self._builtins)
        self._kept.append(copy)
        return copy

    def _import_after_main(self, name: str, *details: Any, **named: Any) -> Any:
        """Lets the main thread be the one to import a module, since a module may remember which thread that was."""
        deadline = time.monotonic() + _IMPORT_PATIENCE
        while name not in sys.modules and self._is_first_round_in_main() and time.monotonic() < deadline:
            time.sleep(_IMPORT_POLL)
        return builtins.__import__(name, *details, **named)

    def _is_first_round_in_main(self) -> bool:
        return self._crew is not None and self._crew.is_main_working and self._seats[0] is self._steps

    def _share_extension_objects(self) -> None:
        """Gives all threads the first thread's extension objects, so that the next step uses each from all at once."""
        seats = list(filter(None, self._seats))
        for name, value in list(seats[0].names.items()) if seats else ():
            others = [seat.names for seat in seats[1:] if seat.names.get(name, value) is not value]
            if others and sharing.is_extension_object(value):
                for names in others:
                    self._kept.append(names[name])
                    names[name] = value

    def _spare_common_pointer(self, step: Instruction, number: int) -> None:
        """Ends the sharing before any call that frees, once a call has given two threads the same pointer."""
        if not (isinstance(step.action, Call) and step.store):
            return
        results = [seat.names.get(step.store) for seat in filter(None, self._seats)]
        pointers = [each for each in results if sharing.is_unshareable(each, depth=0) and each]
        if len(set(pointers)) < len(pointers):
            for index in reversed(range(number, self._shared)):
                action = self._plan[index].action
                if isinstance(action, Call) and sharing.tears_down(action.function):
                    self._shared = index


def _is_done_once(step: Instruction) -> bool:
    """Returns whether the step prepares the whole process, as `load` and a call such as `curl_global_init` do."""
    action = step.action
    if isinstance(action, Call):
        return sharing.sets_up(action.function) and not (step.store or _takes_a_pointer(action))
    return isinstance(action, Load)


def _takes_a_pointer(call: Call) -> bool:
    return any("*" in ctype and "char" not in ctype for ctype in call.ctypes)


def _confirm_in_own_thread(*event: object) -> None:
    """Code that stays in one thread is stressed only if it starts others itself, since a library's pool may be idle."""
    sys.setprofile(None)
    threading.setprofile(None)
    confirm()


def _reason_for_one_thread(step: Instruction) -> str | None:
    action = step.action
    if isinstance(action, Call):
        is_for_the_library = sharing.tears_down(action.function) and not _takes_a_pointer(action)
        return (
            f"it calls {action.function}"
            if is_for_the_library or sharing.name_for_one_thread([action.function])
            else None
        )
    if not isinstance(action, (RunCode, RunScript)):
        return None if isinstance(action, (Load, New, Read, Write, CallBinding)) else "threads cannot share such a step"
    try:
        code = compile_file(action.path) if isinstance(action, RunScript) else compile(action.code, "", "exec")
    except (OSError, SyntaxError, ValueError):
        return "it cannot be compiled"  # The step itself reports that.
    name = sharing.name_for_one_thread(sharing.names_in(code))
    return name and f"it uses {name}"

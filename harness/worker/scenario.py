"""The child: runs one scenario's steps, writing each to the journal first, and leaves through a normal exit."""

from __future__ import annotations

import marshal
import os
import sys

from . import system
from .journal import EXITING, STARTING, STEP, Journal
from .native import load_declarations
from .steps import Complaint, Steps, compile_file, complaint_about
from .strays import StrayErrors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


def main(directory: str, scratch: str) -> None:
    """A cold run, in an interpreter of its own."""
    with open(directory + "/job", "rb") as file:
        job = marshal.load(file)
    child = Child(directory, Journal(directory), job)
    child.enter(job, scratch)
    child.finish()


def prepare(job: dict[str, Any]) -> None:
    """Work of the harness's own that a server does once, and not each of its children."""
    for path in job["bindings"].values():
        try:
            compile_file(path)
        except (OSError, SyntaxError):
            pass  # the step that needs it will say so
    if job["c_first"]:
        load_declarations(job)


class Child:
    def __init__(self, directory: str, journal: Journal, job: dict[str, Any]) -> None:
        self.failed = False
        self._journal = journal
        self._done = 0
        self._pid = 0
        self._strays = StrayErrors()
        self._steps = Steps(directory, self._strays)
        _restore_variables(directory, job["traced"])
        if not job["debugger"]:
            system.start_recording(f"{directory}/{system.RECORDER}", directory + "/records")

    def enter(self, job: dict[str, Any], scratch: str) -> None:
        self._pid = os.getpid()
        self._strays.adopt(job["own_files"])
        self._journal.write(STARTING)
        os.chdir(scratch)
        if job["own_tmpdir"]:
            os.environ["TMPDIR"] = scratch
        self._steps.enter(job, scratch)

    def run_steps(self, last: int) -> None:
        while self._done < last and not self.failed:
            self._done += 1
            self._journal.write(STEP, self._done)
            complaint = None
            try:
                self._steps.run(self._done)
            except Complaint as raised:
                complaint = raised.fields
            if os.getpid() != self._pid:
                # A copy that the step forked. Its work is done; only the original is the scenario.
                os._exit(int(complaint.get("status", 1)) if complaint else 0)
            if complaint:
                self.failed = True
                self._journal.complain(self._done, complaint)
                if complaint["outcome"] == "error":
                    os._exit(1)  # what exit handlers make of a half-run scenario is no finding

    def finish(self) -> None:
        self.run_steps(len(self._steps.job["steps"]))
        if not self.failed:
            self._journal.write(EXITING, self._done)
            self._strays.report_to(_failing_at_exit(self._journal, self._done))
        if self._steps.ran_users_python:
            sys.exit(0)
        system.exit_through_c(0)  # still runs exit handlers and static destructors


def _failing_at_exit(journal: Journal, step: int) -> Callable[[BaseException], None]:
    """For a thread that outlives its step, or an exit callback.

    It must not refer to the steps. That would keep their globals alive, and change the order of Python's shutdown.
    """

    def fail(error: BaseException) -> None:
        if journal.read().state == EXITING:
            journal.complain(step, {**complaint_about(error).fields, "at_exit": "yes"})

    return fail


def _restore_variables(directory: str, traced: bool) -> None:
    """Leaves the scenario the variables that the user set. Without the watcher, its subprocesses need the recorder."""
    for name in system.emulating_variables(["", "", ""]):
        os.environ.pop(name, None)
    if traced or not system.LINUX:  # macOS stops some of its own programs if a library is inserted into them
        preloads = system.other_preloads(directory, dict(os.environ))
        os.environ.pop(system.RECORDS, None)
        os.environ.pop(system.PRELOAD, None)
        if preloads:
            os.environ[system.PRELOAD] = ":".join(preloads)

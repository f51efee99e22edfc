"""Starts a cell under gdb or lldb, which stops at the fault."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from harness.execute.jobs import make_job, worker_command
from harness.execute.server import make_workdir
from harness.launchers import LAUNCHERS
from harness.model.errors import Trouble
from harness.model.plan import Scenario
from harness.model.setup import Setup
from harness.system.host import OS
from harness.worker import message
from harness.worker.actions import RunProgram
from harness.worker.protocol import Job
from harness.worker.workdir import remove

_STARTS = {"gdb": ["-q", "-ex", "set debuginfod enabled off", "-ex", "run", "--args"], "lldb": ["-o", "run", "--"]}


def find_debugger(name: str | None) -> str:
    names = [name] if name else sorted(_STARTS, reverse=OS == "macos")
    for each in names:
        if path := shutil.which(each):
            return path
    raise Trouble(f"{' or '.join(names)} is not on PATH; install it, as with `sudo apt-get install {names[0]}`")


def debug(setup: Setup, scenario: Scenario, debugger: str, fatal_step: int | None) -> None:
    start = [debugger, *_STARTS[os.path.basename(debugger)]]
    job = make_job(setup, scenario, cold=True).changed(in_debugger=True)
    handed_over = _hand_over_program(job, start, fatal_step)
    if handed_over and setup.launcher:
        raise Trouble("under `cpu:`, debug needs gdb and a fault outside any `run` step")
    variables = setup.variables | scenario.env
    directory = make_workdir()
    command = [*worker_command(setup), directory, "scenario", f"{directory}/scratch"]
    if setup.command != (setup.python,):
        command.insert(0, "/usr/bin/env")  # a debugger cannot start a wrapper script, but it follows an exec
    target = None
    # Ctrl-C belongs to the debugger. A handler that does nothing, unlike an ignored signal, is not inherited.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        os.mkdir(f"{directory}/scratch")
        Path(directory, "job").write_bytes(message.dumps(handed_over or job))
        if setup.launcher and setup.wrapper:
            remote = LAUNCHERS[setup.launcher].debugging(setup.wrapper, command, debugger, directory)
            target = subprocess.Popen(remote.target, env=variables)
            command = remote.debugger
        elif not handed_over:
            command = [*start, *command]
        subprocess.run(command, env=variables, check=False)
    finally:
        signal.signal(signal.SIGINT, previous)
        if target:
            target.kill()
            target.wait()
        remove(directory)


def _hand_over_program(job: Job, start: list[str], fatal_step: int | None) -> Job | None:
    """If a step's program is what dies, the worker runs the steps before it and then becomes the debugger."""
    index = (fatal_step or len(job.steps)) - 1
    action = job.steps[index].action
    if not isinstance(action, RunProgram):
        return None
    steps = list(job.steps)
    steps[index] = steps[index].changed(action=action.changed(debugger=start))
    return job.changed(steps=steps)

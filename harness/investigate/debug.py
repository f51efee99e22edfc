"""Starts a cell under gdb or lldb, which stops at the fault."""

import marshal
import os
import shutil
import signal
import subprocess
from typing import Any

from harness.execute.host import OS
from harness.execute.job import make_job, worker_command
from harness.execute.runtime import Runtime
from harness.execute.server import make_station
from harness.model.errors import Trouble
from harness.model.plan import Scenario
from harness.worker.station import remove

_STARTS = {"gdb": ["-q", "-ex", "set debuginfod enabled off", "-ex", "run", "--args"], "lldb": ["-o", "run", "--"]}


def find_debugger(name: str | None) -> str:
    names = [name] if name else sorted(_STARTS, reverse=OS == "macos")
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise Trouble(f"{' or '.join(names)} is not on PATH; install it, as with `sudo apt-get install {names[0]}`")


def debug(runtime: Runtime, scenario: Scenario, debugger: str, fatal_step: int | None) -> None:
    start = [debugger, *_STARTS[os.path.basename(debugger)]]
    job = make_job(runtime, scenario, cold=True) | {"debugger": True}
    directory = make_station()
    command = [*worker_command(runtime), directory, "scenario", f"{directory}/scratch"]
    emulated = None
    if runtime.command != (runtime.python,):
        command.insert(0, "/usr/bin/env")  # a debugger cannot start a wrapper script, but it follows an exec
    # Ctrl-C belongs to the debugger. A handler that does nothing, unlike an ignored signal, is not inherited.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        os.mkdir(command[-1])
        in_program = _hand_over_run_step(job, start, fatal_step)
        with open(f"{directory}/job", "wb") as file:
            marshal.dump(job, file)
        variables = runtime.variables | scenario.env
        if runtime.emulator:
            if in_program or not debugger.endswith("gdb"):
                raise Trouble("under `cpu:`, debug needs gdb and a fault outside any `run` step")
            socket = f"{directory}/gdb"
            emulated = subprocess.Popen([*runtime.emulator, "-g", socket, *command], env=variables)
            wait = f"shell for i in 1 2 3 4 5; do test -S {socket} || sleep 1; done"
            command = [debugger, "-q", "-ex", wait, "-ex", f"target remote {socket}", "-ex", "continue", runtime.python]
        elif not in_program:
            command = [*start, *command]
        subprocess.run(command, env=variables, check=False)
    finally:
        signal.signal(signal.SIGINT, previous)
        if emulated:
            emulated.kill()
            emulated.wait()
        remove(directory)


def _hand_over_run_step(job: dict[str, Any], start: list[str], fatal_step: int | None) -> bool:
    """If a `run` step's program is what dies, the worker runs the steps before it and then becomes the debugger."""
    index = (fatal_step or len(job["steps"])) - 1
    if job["steps"][index]["kind"] != "run":
        return False
    job["steps"][index] = job["steps"][index] | {"debugger": start}
    return True

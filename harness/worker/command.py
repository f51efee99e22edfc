"""Starts the program of a `run` step, with the recorder preloaded and on the environment's CPU."""

from __future__ import annotations

import os

from . import system

# macOS drops the recorder for these. With SIP off it would instead stop them, for want of an arm64e build.
_APPLES_OWN = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/System/")


def run(command: list[str], directory: str, emulator: list[str], debugger: list[str]) -> tuple[int, int]:
    """Returns the process id and its wait status. Raises OSError if the program cannot be started."""
    program = _find(command[0])
    variables = dict(os.environ)
    if debugger:
        os.execv(debugger[0], [*debugger, program, *command[1:]])
    if system.LINUX or not os.path.realpath(program).startswith(_APPLES_OWN):
        variables.update(system.recording_variables(directory, variables))
    if emulator:
        program, command = emulated(program, command, emulator, variables)
    # Python ignores these two signals, and a program would inherit that.
    pid = os.posix_spawn(program, command, variables, setsigdef=[system.SIGPIPE, system.SIGXFSZ])
    return os.waitpid(pid, 0)


def emulated(program: str, command: list[str], emulator: list[str], variables: dict[str, str]) -> tuple[str, list[str]]:
    """The program and command that run this one on the emulator's CPU. Adds what that needs to `variables`."""
    variables.update(system.emulating_variables(emulator))
    with open(program, "rb") as file:
        is_script = file.read(2) == b"#!"
    if is_script:
        variables["CRASH_HARNESS_EMULATED"] = "0"  # the recorder moves its interpreter under QEMU
        return program, command
    return emulator[0], [*emulator, "-0", command[0], program, *command[1:]]


def _find(name: str) -> str:
    for candidate in [name] if "/" in name else [os.path.join(folder, name) for folder in os.get_exec_path()]:
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return candidate
    raise OSError("it is not an executable file" + ("" if "/" in name else " on PATH"))

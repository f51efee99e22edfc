"""An environment made real: its interpreter, its libraries, its CPU, and the column that records them."""

import os
import platform
import shutil
import sys
from dataclasses import dataclass, field, replace

from harness.execute import host
from harness.execute.interpreters import describe, find_python, through_wrapper
from harness.execute.libraries import locate
from harness.execute.packages import Say, applicable, check_versions, virtual_environment
from harness.execute.watch import why_not_traced
from harness.model.errors import Trouble
from harness.model.plan import Environment, Project
from harness.model.results import Column
from harness.model.vocabulary import Watch

# These would switch off asserts, fix the hash seed, or put another handler in front of the recorder.
_NEVER_INHERITED = ("PYTHONOPTIMIZE", "PYTHONINSPECT", "PYTHONHASHSEED", "PYTHONFAULTHANDLER", "PYTHONSTARTUP")
_OF_THE_HOST_PYTHON = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")


@dataclass(frozen=True)
class Runtime:
    column: Column
    python: str = ""
    command: tuple[str, ...] = ()  # starts that interpreter, through the column's wrapper if it has one
    variables: dict[str, str] = field(default_factory=dict)
    emulator: tuple[str, ...] = ()
    cffi_path: str = ""
    libraries: dict[str, str] = field(default_factory=dict)  # what to hand the loader
    bindings: dict[str, str] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)  # libraries that are not there, and why
    error: str | None = None
    skipped: str | None = None

    @property
    def is_traced(self) -> bool:
        return self.column.watch is Watch.PTRACE


class _CannotEmulate(Exception):
    pass


def blank_column(environment: Environment) -> Column:
    return Column(
        environment.name,
        host.PLATFORM,
        host.PYTHON,
        cpu=environment.cpu or host.cpu_name(),
        emulated=environment.cpu is not None,
        optional=environment.optional,
        env=environment.env,
    )


def prepare_runtime(environment: Environment, project: Project, needs_c: bool, say: Say) -> Runtime:
    """What goes wrong is in the result, since it concerns only this column's cells."""
    column = blank_column(environment)
    try:
        return _prepare(environment, project, column, needs_c, say)
    except _CannotEmulate as reason:
        return Runtime(column, skipped=str(reason))
    except (Trouble, OSError) as error:
        return Runtime(column, error=f"the environment could not be set up: {error}")


def _prepare(environment: Environment, project: Project, column: Column, needs_c: bool, say: Say) -> Runtime:
    emulator = _emulator(environment.cpu) if environment.cpu else ()
    foreign = environment.python or environment.packages
    dropped = _NEVER_INHERITED + (_OF_THE_HOST_PYTHON if foreign else ())
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    python = find_python(environment.python)
    command: tuple[str, ...] = (python,)
    if environment.packages:
        base = describe(command, variables)
        is_wrapper = os.path.realpath(python) != os.path.realpath(base.executable)
        built = virtual_environment(project.root, base.executable, applicable(environment.packages, base.version), say)
        command = through_wrapper(python, built.python) if is_wrapper else (built.python,)
        python = built.python
        column = replace(column, local_packages=built.local_packages)
    if foreign:
        variables["PATH"] = os.pathsep.join([os.path.dirname(python), *os.get_exec_path()])
    if host.OS == "macos":
        variables["MallocDebugReport"] = "stderr"  # otherwise the allocator complains only to a terminal
    # Without the project's variables but for the path: a preload or a heap setting is part of the test.
    interpreter = describe(command, variables | {k: v for k, v in environment.env.items() if k == "PYTHONPATH"})
    check_versions(applicable(environment.packages, interpreter.version), interpreter.packages())
    variables |= environment.env
    untraced = why_not_traced(variables)
    column = replace(column, watch=Watch.RECORDER if untraced else Watch.PTRACE, watch_reason=untraced)

    files, paths, lacking = {}, {}, {}
    for name, library in project.libraries.items():
        path = environment.libraries.get(name, library.path)
        try:
            files[name] = locate(library, path, interpreter, variables)
            paths[name] = path or str(files[name].path)
        except Trouble as error:
            lacking[name] = str(error)
    return Runtime(
        replace(column, interpreter=interpreter.version, libraries=files, packages=interpreter.packages()),
        interpreter.executable,
        command,
        variables,
        emulator,
        interpreter.cffi_path(project.root, say) if needs_c else "",
        paths,
        {name: str(library.binding.path) for name, library in project.libraries.items() if library.binding},
        lacking,
    )


def _emulator(cpu: str) -> tuple[str, ...]:
    if host.OS != "linux":
        raise _CannotEmulate("`cpu:` needs QEMU's user mode, which exists only on Linux")
    name = f"qemu-{platform.machine()}"
    qemu = shutil.which(name)
    if qemu is None:
        raise _CannotEmulate(f"{name} is not on PATH; install it with `sudo apt-get install qemu-user`")
    emulator = (os.path.realpath(qemu), "-cpu", cpu)
    trial = host.run_helper([*emulator, sys.executable, "--version"])
    if trial.returncode and not trial.stdout:
        # A project's x86 models mean nothing on an arm64 runner, which is no mistake of the project's.
        kind = Trouble if host.ARCH == "x86_64" else _CannotEmulate
        raise kind(f"{name} cannot run Python as '{cpu}'; `{name} -cpu help` lists the models. {trial.stderr[-200:]}")
    return emulator

"""Makes an environment real: its interpreter, its packages, its libraries and its launcher."""

import os
from dataclasses import replace

from harness.execute.interpreters import Interpreter, describe, find_python, through_wrapper
from harness.execute.libraries import locate
from harness.launchers import LAUNCHERS
from harness.launchers.launcher import Unavailable
from harness.model.errors import Trouble
from harness.model.events import EnvironmentReady, Listener
from harness.model.plan import Environment, Project
from harness.model.results import Column
from harness.model.setup import Setup
from harness.model.vocabulary import Watch
from harness.sources import SOURCES
from harness.sources.source import Context
from harness.system import host
from harness.system.watch import why_not_traced

# These would switch off asserts, fix the hash seed, or put another handler in front of the recorder.
_NEVER_INHERITED = ("PYTHONOPTIMIZE", "PYTHONINSPECT", "PYTHONHASHSEED", "PYTHONFAULTHANDLER", "PYTHONSTARTUP")
_OF_THE_HOST_PYTHON = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")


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


def set_up(environment: Environment, project: Project, needs_c: bool, tell: Listener) -> Setup:
    """What goes wrong is in the result, since it concerns only this column's cells."""
    column = blank_column(environment)
    try:
        setup = _with_launcher(Setup(column), environment)
        setup = _with_packages(setup, environment, project, tell)
        # Without the column's variables but for the path: a preload or a heap setting is part of the test.
        search_path = {name: value for name, value in environment.env.items() if name == "PYTHONPATH"}
        interpreter = describe(setup.command, setup.variables | search_path)
        setup = _with_interpreter(setup, interpreter, setup.variables | environment.env)
        setup = _with_libraries(setup, environment, project, interpreter)
        if needs_c:
            setup = replace(setup, cffi_path=interpreter.cffi_path(project.root, tell))
    except Unavailable as reason:
        return Setup(column, skipped=str(reason))
    except (Trouble, OSError) as error:
        return Setup(column, error=f"the environment could not be set up: {error}")
    tell(EnvironmentReady(setup.column, setup.python))
    return setup


def _with_launcher(setup: Setup, environment: Environment) -> Setup:
    for name, launcher in LAUNCHERS.items():
        if wrapper := launcher.wrapper(environment):
            return replace(setup, launcher=name, wrapper=wrapper)
    return setup


def _with_packages(setup: Setup, environment: Environment, project: Project, tell: Listener) -> Setup:
    """Fills in the command and the variables that start the column's Python."""
    sources = [source for source in SOURCES if source.is_wanted(environment)]
    is_foreign = bool(environment.python or sources)
    dropped = _NEVER_INHERITED + _OF_THE_HOST_PYTHON if is_foreign else _NEVER_INHERITED
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    python = find_python(environment.python, tell)
    command: tuple[str, ...] = (python,)
    digests: dict[str, str] = {}
    for source in sources:
        base = describe(command, variables)
        installed = source.install(environment, Context(project.root, base.executable, base.version, tell))
        variables |= installed.variables
        digests |= installed.digests
        if installed.python:
            is_wrapper = os.path.realpath(python) != os.path.realpath(base.executable)
            command = through_wrapper(python, installed.python) if is_wrapper else (installed.python,)
            python = installed.python
    if is_foreign:
        variables["PATH"] = os.pathsep.join([os.path.dirname(python), *os.get_exec_path(variables)])
    if host.OS == "macos":
        variables["MallocDebugReport"] = "stderr"  # otherwise the allocator complains only to a terminal
    return replace(setup, column=replace(setup.column, local_packages=digests), command=command, variables=variables)


def _with_interpreter(setup: Setup, interpreter: Interpreter, variables: dict[str, str]) -> Setup:
    untraced = why_not_traced(variables)
    column = replace(
        setup.column,
        interpreter=interpreter.version,
        packages=interpreter.packages(),
        watch=Watch.RECORDER if untraced else Watch.PTRACE,
        watch_reason=untraced,
    )
    return replace(setup, column=column, python=interpreter.executable, variables=variables)


def _with_libraries(setup: Setup, environment: Environment, project: Project, interpreter: Interpreter) -> Setup:
    files = {}
    paths = {}
    bindings = {}
    lacking = {}
    for name, library in project.libraries.items():
        if library.binding:
            bindings[name] = str(library.binding.path)
        path = environment.libraries.get(name, library.path)
        try:
            files[name] = locate(library, path, interpreter, setup.variables)
            paths[name] = path or str(files[name].path)
        except Trouble as error:
            lacking[name] = str(error)
    column = replace(setup.column, libraries=files)
    return replace(setup, column=column, libraries=paths, bindings=bindings, lacking=lacking)

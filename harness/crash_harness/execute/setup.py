"""Sets up an environment on this machine: its interpreter, its packages, its libraries and its launcher."""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from crash_harness.execute.interpreters import Interpreter, describe, find_python, through_wrapper
from crash_harness.execute.libraries import locate
from crash_harness.execute.variables import unset_references, with_env
from crash_harness.execute.witnesses import with_witness
from crash_harness.launchers import LAUNCHERS
from crash_harness.launchers.checkers import checking_of, for_binaries
from crash_harness.launchers.launcher import Unavailable
from crash_harness.launchers.stresses import STRESSORS
from crash_harness.model.errors import LoginRefused, Missing, Trouble, describe_flaw
from crash_harness.model.events import EnvironmentReady, Listener
from crash_harness.model.plan import Environment, Project, Scenario
from crash_harness.model.results import Column
from crash_harness.model.setup import Installed, Setup, Toolchain
from crash_harness.runtimes import RUNTIMES, host_of
from crash_harness.runtimes.runtime import Runtime
from crash_harness.sources import SOURCES, sources_of
from crash_harness.sources.source import Context
from crash_harness.system import host
from crash_harness.worker.actions import RunProgram
from crash_harness.worker.library_search import library_file

# These would switch off asserts, fix the hash seed, or put another handler in front of the recorder.
_NEVER_INHERITED = ("PYTHONOPTIMIZE", "PYTHONINSPECT", "PYTHONHASHSEED", "PYTHONFAULTHANDLER", "PYTHONSTARTUP")
# These make a library use this machine's instructions without asking the CPU.
_OF_THE_HOST_CPU = (
    "OPENBLAS_CORETYPE",
    "ATEN_CPU_CAPABILITY",
    "BLIS_ARCH_TYPE",
    "MKL_DEBUG_CPU_TYPE",
    "OPENSSL_ia32cap",
)
_OF_THE_HOST_PYTHON = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
# Of a column's own variables, these also reach the programs that find, install and compile.
_FOR_HELPERS = [
    "PATH",
    *(pattern for runtime in RUNTIMES.values() for pattern in runtime.helper_variables),
    *(pattern for source in SOURCES for pattern in source.helper_variables),
]
# These choose the code that runs. With a gap in one, a run would quietly test another build.
_CHOOSES_CODE = re.compile(r"\w*PATH|LD_PRELOAD|DYLD_INSERT_LIBRARIES")
_FILLED_IN_BY_THE_LOADER = ("ORIGIN", "LIB", "PLATFORM")


@dataclass(frozen=True)
class Needs:
    """The things that a column's scenarios need, besides those that the column itself asks for."""

    c: bool = False
    runtimes: frozenset[str] = frozenset()
    pytest: bool = False

    def including(self, scenario: Scenario) -> "Needs":
        c = self.c or scenario.declarations is not None
        return Needs(c, self.runtimes.union(scenario.runtimes), self.pytest or scenario.is_pytest)


def blank_column(environment: Environment) -> Column:
    return Column(
        environment.name,
        host.PLATFORM,
        host.PYTHON,
        cpu=environment.cpu or host.cpu_name(),
        emulated=environment.cpu is not None,
        optional=environment.optional,
        env=environment.env,
        checker=environment.checker,
        stress=environment.stress,
    )


def set_up(environment: Environment, project: Project, needs: Needs, run_id: str, tell: Listener) -> Setup:
    """Sets up a column. A failure is returned in the set-up and not raised, since it concerns only this column."""
    column = blank_column(environment)
    try:
        _check_references(environment)
        setup = _with_launcher(Setup(column, run_id=run_id, root=project.root), environment)
        setup = _with_toolchains(setup, environment, set(map(host_of, needs.runtimes)))
        setup = _with_packages(setup, environment, project, tell)
        setup = _with_hosted_toolchains(setup, environment, needs.runtimes)
        variables = _with_proved_packages_first(with_env(setup.variables, environment.env), setup, environment)
        # Describing Python takes only the column's PYTHONPATH, since a preload or a heap setting is part of the test.
        search_path = {name: variables[name] for name in environment.env if name == "PYTHONPATH"}
        interpreter = describe(setup.command, setup.variables | search_path)
        setup = _with_interpreter(setup, interpreter, variables)
        setup = replace(setup, column=with_witness(setup.column, environment, variables))
        setup = replace(setup, checking=checking_of(environment, variables, interpreter.free_threaded))
        if environment.stress:
            setup = replace(setup, stressing=STRESSORS[environment.stress].stressing(variables))
        setup = _with_libraries(setup, environment, project, interpreter)
        if needs.c:
            setup = replace(setup, cffi_path=interpreter.cffi_path(project.root, tell))
        if needs.pytest:
            setup = replace(setup, pytest_path=interpreter.pytest_path(project.root, tell))
    except Unavailable as reason:
        return Setup(column, skipped=str(reason))
    except (Trouble, OSError) as error:
        if isinstance(error, Missing) and environment.optional:
            return Setup(column, skipped=str(error))
        message = f"the environment could not be set up: {error}"
        return Setup(column, error=message, login_refused=isinstance(error, LoginRefused))
    except Exception as flaw:  # The other columns can still run.
        return Setup(column, error=f"the environment could not be set up: {describe_flaw(flaw)}")
    tell(EnvironmentReady(setup.column, setup.python))
    return setup


def for_scenario(setup: Setup, scenario: Scenario) -> Setup:
    """Returns the set-up for one scenario, with an error or a skip if a library or a toolchain is lacking."""
    if setup.error or setup.skipped:
        return setup
    for name in scenario.libraries:
        if name in setup.lacking:
            return replace(setup, error=setup.lacking[name])
    if setup.unpacked and not any(setup.libraries[name].startswith(setup.unpacked) for name in scenario.libraries):
        return replace(setup, error=setup.why_only_unpacked)
    for name in scenario.runtimes:
        if reason := setup.lacking_toolchains.get(host_of(name)):
            return replace(setup, skipped=reason) if setup.column.optional else replace(setup, error=reason)
    return _with_own_checking(setup, scenario)


def _with_own_checking(setup: Setup, scenario: Scenario) -> Setup:
    if setup.checking is None:
        return setup
    libraries = [setup.libraries[name] for name in scenario.libraries]
    programs: list[str] = []
    for step in scenario.steps:
        (programs if isinstance(step.action, RunProgram) else libraries).extend(step.binary_files())
    try:
        return replace(setup, checking=for_binaries(setup.checking, libraries, programs, setup.variables))
    except Missing as reason:
        return replace(setup, error=str(reason))


def context_of(environment: Environment, project: Project, tell: Listener) -> Context:
    """Returns a context in which to ask a source about releases, without installing anything."""
    setup = _with_toolchains(Setup(blank_column(environment)), environment, ())
    python = describe([find_python(environment.python, tell)], setup.variables)
    return _context(setup, environment, project, python, tell)


def outline_of(environment: Environment) -> Column:
    """Returns the column with the versions of its Python and its toolchains, as far as this machine has them."""
    column = blank_column(environment)
    with suppress(Trouble):
        setup = _with_toolchains(Setup(column), environment, ())
        python = describe([find_python(environment.python, lambda event: None)], setup.variables)
        return replace(setup.column, interpreter=python.version, free_threaded=python.free_threaded)
    return column


def _check_references(environment: Environment) -> None:
    for name, missing in unset_references(os.environ, environment.env):
        if _CHOOSES_CODE.fullmatch(name) and missing not in (name, *_FILLED_IN_BY_THE_LOADER):
            raise Trouble(f"the column's {name} uses ${missing}, which is not set; set it, or take it out of `env`")


def _with_proved_packages_first(variables: dict[str, str], setup: Setup, environment: Environment) -> dict[str, str]:
    """Puts a proof's packages before the column's PYTHONPATH, which may lead to today's build and hide them."""
    if environment.companions is None or "PYTHONPATH" not in environment.env:
        return variables
    installed = Path(setup.command[-1]).parents[1].glob("lib/*/site-packages")
    return variables | {"PYTHONPATH": os.pathsep.join([*map(str, installed), variables["PYTHONPATH"]])}


def _with_sanitized_cxx(flags: dict[str, str]) -> dict[str, str]:
    """Copies the sanitizers of CFLAGS to CXXFLAGS. Otherwise C++ would go unchecked while C confirmed the checker."""
    sanitizers = [word for word in flags.get("CFLAGS", "").split() if word.startswith("-fsanitize")]
    cxx_flags = flags.get("CXXFLAGS", os.environ.get("CXXFLAGS", ""))
    if not sanitizers or "sanitize" in cxx_flags:
        return flags
    return flags | {"CXXFLAGS": " ".join([*cxx_flags.split(), *sanitizers])}


def _context(setup: Setup, environment: Environment, project: Project, python: Interpreter, tell: Listener) -> Context:
    variables = with_env(setup.variables, environment.env)
    return Context(
        project.root,
        python.executable,
        python.version,
        tell,
        toolchains=setup.toolchains,
        variables=setup.helper_variables,
        bindings=tuple(library.binding for library in project.libraries.values() if library.binding),
        users_variables=setup.users_variables,
        run_id=setup.run_id,
        scenario_directories=project.scenario_directories,
        build_variables=_with_sanitized_cxx({name: variables[name] for name in environment.env}),
    )


def _with_launcher(setup: Setup, environment: Environment) -> Setup:
    for name, launcher in LAUNCHERS.items():
        if wrapper := launcher.wrapper(environment):
            return replace(setup, launcher=name, wrapper=wrapper)
    return setup


def _with_toolchains(setup: Setup, environment: Environment, needed: Collection[str]) -> Setup:
    """Adds the toolchains. Only one that the column asks for changes its variables, or stops all cells if missing."""
    is_foreign = bool(environment.python or environment.packages)
    dropped: tuple[str, ...] = _NEVER_INHERITED + _OF_THE_HOST_PYTHON if is_foreign else _NEVER_INHERITED
    if environment.cpu:
        dropped += _OF_THE_HOST_CPU
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    own = with_env(variables, environment.env)
    for_helpers = [name for name in environment.env if re.fullmatch("|".join(_FOR_HELPERS), name)]
    users_variables = variables | {name: own[name] for name in for_helpers}
    helper_variables = users_variables
    toolchains = {}
    lacking = {}
    for name, runtime in RUNTIMES.items():
        is_wanted = _asks_for(environment, runtime)
        try:
            toolchain = runtime.toolchain(environment, helper_variables) if is_wanted or name in needed else None
        except Missing as reason:
            if is_wanted:
                raise
            lacking[name] = str(reason)
            continue
        if toolchain:
            toolchains[name] = toolchain
            helper_variables = _with_toolchain(helper_variables, toolchain)
            variables = _with_toolchain(variables, toolchain) if is_wanted else variables
    versions = {name: toolchain.version for name, toolchain in toolchains.items()}
    return replace(
        setup,
        column=replace(setup.column, runtimes=versions),
        variables=variables,
        helper_variables=helper_variables,
        users_variables=users_variables,
        toolchains=toolchains,
        lacking_toolchains=lacking,
    )


def _with_hosted_toolchains(setup: Setup, environment: Environment, needed: Collection[str]) -> Setup:
    for name, runtime in RUNTIMES.items():
        is_wanted = runtime.host in setup.toolchains and (name in needed or name in environment.toolchains)
        if is_wanted and (toolchain := runtime.hosted_toolchain(environment, setup)):
            column = replace(setup.column, runtimes=setup.column.runtimes | {name: toolchain.version})
            setup = replace(setup, column=column, toolchains=setup.toolchains | {name: toolchain})
    return setup


def _asks_for(environment: Environment, runtime: Runtime) -> bool:
    """Says whether the column has a key of this runtime or of its sources, and so needs its toolchain in every cell."""
    return (
        runtime.name in map(host_of, environment.toolchains)
        or any(column_list.of(environment) for column_list in runtime.column_lists())
        or any(source.listed_in(environment) for source in sources_of(runtime.name))
    )


def _with_toolchain(variables: dict[str, str], toolchain: Toolchain) -> dict[str, str]:
    return _first_on_path(variables | toolchain.variables, toolchain.program)


def _first_on_path(variables: dict[str, str], program: str) -> dict[str, str]:
    """Makes PATH lead to the program. Its folder is moved up only if need be, since /usr/bin would hide others."""
    folder, name = os.path.split(program)
    found = shutil.which(name, path=variables.get("PATH"))
    if found and os.path.realpath(found) == os.path.realpath(program):
        return variables
    return variables | {"PATH": os.pathsep.join([folder, *os.get_exec_path(variables)])}


def _with_packages(setup: Setup, environment: Environment, project: Project, tell: Listener) -> Setup:
    """Fills in the command and the variables that start the column's Python."""
    python = find_python(environment.python, tell)
    setup = replace(setup, command=(python,))
    for source in SOURCES:
        if not source.listed_in(environment):
            continue
        base = describe(setup.command, setup.variables)
        installed = source.install(environment, _context(setup, environment, project, base, tell))
        setup = _with_installed(setup, source.name, installed)
        if installed.python:
            is_wrapper = os.path.realpath(python) != os.path.realpath(base.executable)
            command = through_wrapper(python, installed.python) if is_wrapper else (installed.python,)
            setup = replace(setup, command=command, has_own_packages=True)
            python = installed.python
    variables = dict(setup.variables)
    if environment.python or environment.packages:
        variables["PATH"] = os.pathsep.join([os.path.dirname(python), *os.get_exec_path(variables)])
    if host.OS == "macos":
        variables["MallocDebugReport"] = "stderr"  # Otherwise the allocator complains only to a terminal.
    return replace(setup, variables=variables)


def _with_installed(setup: Setup, source: str, installed: Installed) -> Setup:
    column = replace(
        setup.column,
        packages=setup.column.packages | installed.packages,
        local_packages=setup.column.local_packages | installed.digests,
        package_directories=setup.column.package_directories | installed.directories,
        jars=setup.column.jars | installed.archive_digests,
    )
    return replace(
        setup,
        column=column,
        variables=setup.variables | installed.variables,
        unpacked=installed.unpacked or setup.unpacked,
        installed=setup.installed | {source: installed},
    )


def _with_interpreter(setup: Setup, interpreter: Interpreter, variables: dict[str, str]) -> Setup:
    column = replace(
        setup.column,
        interpreter=interpreter.version,
        free_threaded=interpreter.free_threaded,
        packages=interpreter.packages() | setup.column.packages,
    )
    search_path = tuple(interpreter.path)
    return replace(setup, column=column, python=interpreter.executable, search_path=search_path, variables=variables)


def _with_libraries(setup: Setup, environment: Environment, project: Project, interpreter: Interpreter) -> Setup:
    files = {}
    paths = {}
    bindings = {}
    lacking = {}
    if setup.unpacked:
        interpreter = replace(interpreter, path=[setup.unpacked, *interpreter.path])
    for name, library in project.libraries.items():
        if library.binding:
            bindings[name] = str(library.binding.path)
        path = environment.libraries.get(name, library.path)
        path = path and library_file(path, str(project.root))
        try:
            files[name] = locate(library, path, interpreter, setup.variables)
            paths[name] = path or str(files[name].path)
        except Trouble as error:
            lacking[name] = str(error)
    column = replace(setup.column, libraries=files)
    return replace(setup, column=column, libraries=paths, bindings=bindings, lacking=lacking)

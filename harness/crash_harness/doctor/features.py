"""Finds out which of the optional tools and system features work on this machine."""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from crash_harness.doctor.crashes import CheckStatus, MachineChecks
from crash_harness.execute.seal import require_seal
from crash_harness.launchers.checkers import checking_of
from crash_harness.launchers.launcher import Unavailable
from crash_harness.launchers.qemu import Qemu
from crash_harness.model.errors import Trouble
from crash_harness.model.plan import Environment
from crash_harness.model.results import Column
from crash_harness.model.vocabulary import Checker
from crash_harness.runtimes import RUNTIMES
from crash_harness.runtimes.runtime import Runtime
from crash_harness.sources import sources_of
from crash_harness.system import host
from crash_harness.worker.confinement import why_unavailable

_GET_A_COMPILER = "xcode-select --install" if host.OS == "macos" else "sudo apt-get install gcc"


@dataclass(frozen=True)
class Feature:
    """A tool or a feature of the system that `doctor` has looked for."""

    name: str  #: This is the name of the tool or the feature.
    works: bool  #: This is true if it works on this machine.
    detail: str = ""  #: This is its version, or else says why it does not work and how to get it.


def features_of(examination: MachineChecks) -> Iterator[Feature]:
    yield _process_watch(examination.column)
    yield _either("snapshots", examination.has_snapshots, "--snapshots makes cold runs here, which is only slower")
    unconfined = why_unavailable()
    yield _either("confinement", unconfined is None, f"minimize and explore ask before they run: {unconfined}")
    yield _feature_from("seal, for hunt", _seal)
    yield _either("source lines", examination.has_source_lines, "none was found in the specimen library")
    guarded = [result for result in examination.results if Checker.GUARD in result.name]
    yield _either("checker guard", all(result.finding is CheckStatus.OK for result in guarded), "see its check above")
    yield _feature_from("checker asan", lambda: _checker(Checker.ASAN))
    yield _feature_from("checker valgrind", lambda: _checker(Checker.VALGRIND))
    yield _feature_from("QEMU, for cpu:", _qemu)
    for runtime in RUNTIMES.values():
        yield from _features_of_runtime(runtime)
    yield _program("C compiler", ["cc"], _GET_A_COMPILER)
    yield _program("debugger", ["gdb", "lldb"], host.install_command("gdb", "llvm"))


def _process_watch(column: Column) -> Feature:
    """Says which witness runs get here, and what it caught when it was tried."""
    if column.watch is None:
        return Feature("process watch", False, "no witness could be tried; see the checks above")
    places = " and ".join(place.phrase for place in column.watch_proof or ())
    seen = f"caught a crash {places}" if places else "sees no subprocess"
    if column.watch.is_from_outside:
        return Feature("process watch", True, f"{column.watch}, which {seen}")
    condition = "the exit status of each subprocess was seen" if places else "it started none"
    detail = f"only the recorder, which {seen}, so a run passes only if {condition}; {column.watch_reason}"
    return Feature("process watch", False, detail)


def _features_of_runtime(runtime: Runtime) -> Iterator[Feature]:
    if runtime.toolchain_key and not runtime.host:
        yield _feature_from(runtime.titles().toolchain, lambda: _toolchain(runtime))
    for source in sources_of(runtime.name):
        if manager := source.package_manager:
            install = host.install_command(manager.debian_package, manager.homebrew_package)
            yield _program(manager.title, [manager.command], install)


def _either(name: str, works: bool, otherwise: str) -> Feature:
    return Feature(name, works, "" if works else otherwise)


def _program(name: str, commands: list[str], install: str) -> Feature:
    found = list(filter(shutil.which, commands))
    if not found:
        return Feature(name, False, f"install it with `{install}`")
    return _either(name, any(map(_answers, found)), f"`{found[0]} --version` fails; try `{install}`")


def _answers(command: str) -> bool:
    try:
        return host.run_helper([command, "--version"]).returncode == 0
    except Trouble:
        return False


def _feature_from(name: str, find: Callable[[], str]) -> Feature:
    try:
        return Feature(name, True, find())
    except (Trouble, Unavailable, OSError) as reason:
        return Feature(name, False, str(reason))


def _checker(checker: Checker) -> str:
    checking_of(Environment("doctor", checker=checker), os.environ)
    if checker is Checker.VALGRIND and not _answers("valgrind"):
        raise Trouble("`valgrind --version` fails")
    return ""


def _seal() -> str:
    require_seal()
    return ""


def _qemu() -> str:
    Qemu().wrapper(Environment("doctor", cpu="max"))
    return ""


def _toolchain(runtime: Runtime) -> str:
    toolchain = runtime.toolchain(Environment("doctor"), os.environ)
    return toolchain.version if toolchain else ""

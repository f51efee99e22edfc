"""Works out whether a column's memory checker was really in a run, and whether it had anything to check."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from xml.sax.saxutils import unescape

from crash_harness.diagnose.live.guard import block_counts
from crash_harness.diagnose.objects import module_name, open_object
from crash_harness.engine.refs_use import refs_use
from crash_harness.engine.started_programs import started_programs
from crash_harness.model.pass_evidence import RunEvidence
from crash_harness.model.plan import Scenario
from crash_harness.model.setup import Setup
from crash_harness.model.vocabulary import Checker
from crash_harness.runtimes import RUNTIMES
from crash_harness.system import host
from crash_harness.worker.checkers import INSERTION
from crash_harness.worker.protocol import Provenance, RawResult

_SANITIZER_RUNTIME = re.compile(r"lib(a|t|ub|l)san[.-]|libclang_rt\.")
_CHECKERS_LIBRARY = {
    Checker.GUARD: re.compile(r"libcrash_guard\.|libgmalloc\."),
    Checker.ASAN: _SANITIZER_RUNTIME,
    Checker.VALGRIND: re.compile(r"vgpreload_memcheck"),
}
# Code that a compiler has instrumented calls one of these.
_INSTRUMENTATION = {"address": "__asan_init", "thread": "__tsan_init", "undefined": "__ubsan_handle_"}
_VALGRINDS_PROGRAM = re.compile(r"<argv>\s*<exe>([^<]+)</exe>")
_VALGRINDS_PREAMBLE = 64 << 10
# The system's own tools are not under test. Python itself runs the static ldconfig, in a cleared environment.
_SYSTEM_DIRECTORIES = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/lib/", "/usr/lib/", "/usr/libexec/", "/System/")
# On macOS the checker is lost in the system's own programs, and so in all that these ones start.
_STARTS_OTHERS = re.compile(r"(ba|da|z|k|t?c)?sh|env|xargs|make|arch|nice|nohup|time|caffeinate|perl|python3|ruby")


def checker_use(raw_result: RawResult, provenance: Provenance, setup: Setup, scenario: Scenario) -> RunEvidence:
    """Returns the evidence that one run gives about its checker."""
    assert setup.column.checker
    checker = setup.column.checker
    if checker is Checker.REFS:
        has_only_python = set(scenario.runtimes) == {"python"}
        return refs_use(raw_result) if has_only_python else RunEvidence()
    files = _loaded_files(raw_result.kept)
    was_loaded = any(_CHECKERS_LIBRARY[checker].match(module_name(path)) for path in files)
    # Where the worker only starts drivers and programs, it is left unchecked on purpose.
    unchecked = {path for pid, path in provenance.unchecked.items() if scenario.runs_in_worker or pid != raw_result.pid}
    if _has_insertion(setup):
        programs = started_programs(raw_result.kept, _CHECKERS_LIBRARY[checker])
        was_loaded = bool(programs.checked_pids)
        unchecked = set(programs.unchecked)
        if scenario.runs_in_worker and raw_result.pid not in programs.checked_pids:
            unchecked.add(os.path.realpath(setup.python))
    had_work = was_loaded
    instrumented = []
    if checker is Checker.ASAN:
        for path in files | unchecked:
            instrumented += [f"{sanitizer}:{module_name(path)}" for sanitizer in _sanitizers_in(path)]
        unchecked -= {path for path in unchecked if _sanitizers_in(path)}  # Such a program has its own runtime.
        had_work = bool(instrumented)
        was_loaded |= had_work
    elif checker is Checker.VALGRIND:
        unchecked = set(filter(_is_static, _programs_under_valgrind(raw_result.kept)))
    elif checker is Checker.GUARD and host.OS == "linux":
        had_work = block_counts(raw_result.kept).guarded > 0
    names = {os.path.basename(path) for path in unchecked if _is_under_test(path, setup)}
    return RunEvidence(
        checked=int(was_loaded),
        checker_had_work=had_work,
        unchecked_programs=tuple(sorted(names)),
        instrumented=tuple(sorted(set(instrumented))),
    )


def _has_insertion(setup: Setup) -> bool:
    return setup.checking is not None and INSERTION in setup.checking.variables


def _loaded_files(kept: str) -> set[str]:
    """Reads the list that native/recorder/loaded.c keeps. A library that a JVM has deleted is still in `kept`."""
    with suppress(FileNotFoundError):
        paths = set(os.fsdecode(Path(kept, "loaded").read_bytes()).splitlines())
        return {path if os.path.exists(path) else os.path.join(kept, module_name(path)) for path in paths}
    return set()


def _programs_under_valgrind(kept: str) -> Iterator[str]:
    for file in Path(kept).glob("valgrind-*.xml"):
        with open(file, "rb") as xml:
            if program := _VALGRINDS_PROGRAM.search(os.fsdecode(xml.read(_VALGRINDS_PREAMBLE))):
                yield unescape(program[1])


def _is_static(program: str) -> bool:
    """Says whether a program is statically linked. valgrind cannot replace the allocator of such a program."""
    file = open_object(program)
    return file is not None and not file.dependencies()[0]


def _is_under_test(program: str, setup: Setup) -> bool:
    name = os.path.basename(program)
    if _has_insertion(setup) and (_STARTS_OTHERS.fullmatch(name) or name in RUNTIMES):
        return True
    runtimes = [setup.python, *(toolchain.program for toolchain in setup.toolchains.values())]
    return not program.startswith(_SYSTEM_DIRECTORIES) or program in map(os.path.realpath, runtimes)


def _sanitizers_in(path: str) -> list[str]:
    """Returns the sanitizers whose checks were built into this file."""
    name = module_name(path)
    if _SANITIZER_RUNTIME.match(name) or name == host.RECORDER.name:
        return []
    try:
        return _sanitizers_called_by(path, os.stat(path).st_ctime_ns)
    except OSError:
        return []


@lru_cache(maxsize=4096)
def _sanitizers_called_by(path: str, changed: int) -> list[str]:
    """Reads the file's symbols. `changed` is only a cache key, so that a rebuilt file is read again."""
    file = open_object(path, host.ARCH)
    return [name for name, symbol in _INSTRUMENTATION.items() if file and file.has_symbol_starting_with(symbol)]

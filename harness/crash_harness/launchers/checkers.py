"""Prepares a column's `checker:`, which makes a misuse of the heap stop a run where it happens."""

import os
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache

from crash_harness.model.errors import Missing, Trouble
from crash_harness.model.plan import Environment
from crash_harness.model.vocabulary import Checker
from crash_harness.system import host
from crash_harness.worker.checkers import KEPT
from crash_harness.worker.protocol import Checking

# A run's `timeout` is multiplied by these factors, so that slowness alone does not count as a hang.
SLOWDOWNS = {Checker.GUARD: 4, Checker.ASAN: 4, Checker.VALGRIND: 50, Checker.REFS: 10}

_SYMBOLS_WITHIN = 32 << 20  # The names that a file imports come before its code, so only its start is read.
# Leaks are not reported, because Python frees little at exit. Faults are left to the recorder, and to a JVM.
_ASAN_OPTIONS = (
    "detect_leaks=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:allocator_may_return_null=1:print_legend=0"
    ":stack_trace_format='    #%n %p %F %S (%m+%o)'"  # By default, a frame that has a line has no module.
)
_VALGRIND_OPTIONS = (
    *("--tool=memcheck", "--trace-children=yes", "--vgdb=no", "--fair-sched=try", "--error-limit=no"),
    *("--xml=yes", f"--xml-file={KEPT}/valgrind-%p.xml", f"--log-file={KEPT}/valgrind-%p.log"),
    *("--undef-value-errors=no", "--show-mismatched-frees=no", "--show-leak-kinds=none", "--num-callers=30"),
    "--run-libc-freeres=no",
    "--run-cxx-freeres=no",
    "--soname-synonyms=somalloc=nouserintercepts",  # A library's private allocator is not the C library's.
)


def checking_of(environment: Environment, variables: Mapping[str, str], free_threaded: bool = False) -> Checking | None:
    """Returns what the column's checker needs. Raises Missing if this machine lacks it, and Trouble for a mistake."""
    if environment.checker is None:
        return None
    if environment.checker is Checker.REFS:
        return Checking(Checker.REFS.value, [], {}, [], [])  # The worker does all of this checker's work.
    if environment.cpu and environment.checker is not Checker.GUARD:
        raise Trouble(f"{environment.checker} cannot run under `cpu:`; of the checkers, only guard and refs can")
    checking = _CHECKERS[environment.checker](variables)
    if host.OS == "macos" and environment.checker is Checker.GUARD:
        return checking  # libgmalloc has no allowances, and would give each of Python's objects a page.
    # A checker sees Python's objects only if they come from malloc. PYTHONMALLOC is chosen for the column's own
    # Python, and native/checkers/objects.c corrects it for any other Python in the run.
    allocator = {} if free_threaded else {"PYTHONMALLOC": "malloc"}
    preloads = [host.require_own(host.OBJECTS)] if host.OS == "linux" else []
    return checking.changed(variables=checking.variables | allocator, last_preloads=preloads)


def is_valgrind(program: str) -> bool:
    return os.path.basename(program).startswith("memcheck-")


def _guard(variables: Mapping[str, str]) -> Checking:
    if host.OS == "macos":
        options = {"MALLOC_PERMIT_INSANE_REQUESTS": "1"}
        return Checking(Checker.GUARD.value, ["/usr/lib/libgmalloc.dylib"], options, [], [])
    library = host.require_own(host.GUARD)
    return Checking(Checker.GUARD.value, [library], {"CRASH_HARNESS_GUARD": KEPT}, [], [])


def _asan(variables: Mapping[str, str]) -> Checking:
    options = {
        "ASAN_OPTIONS": f"{_ASAN_OPTIONS}:{variables.get('ASAN_OPTIONS', '')}".rstrip(":"),
        "UBSAN_OPTIONS": f"print_stacktrace=1:{variables.get('UBSAN_OPTIONS', '')}".rstrip(":"),
    }
    has_runtime = any("san" in variables.get(name, "") for name in ("LD_PRELOAD", "DYLD_INSERT_LIBRARIES"))
    preloads = [] if has_runtime else _runtime("asan", variables.get("CC"), variables.get("PATH", os.defpath))
    return Checking(Checker.ASAN.value, preloads, options, [], [])


def for_binaries(
    checking: Checking, libraries: Sequence[str], programs: Sequence[str], variables: Mapping[str, str]
) -> Checking:
    """Adapts the preloaded sanitizer to a scenario's binaries, because two sanitizers cannot share a process.

    An instrumented program brings its own runtime, and a library may need TSan's instead of ASan's.
    """
    if checking.name != Checker.ASAN or not checking.preloads:
        return checking
    if any(_mentions(path, b"__asan_init") or _mentions(path, b"__tsan_init") for path in programs):
        return checking.changed(preloads=[], last_preloads=[])
    if any(_mentions(path, b"__tsan_init") for path in libraries):
        return checking.changed(preloads=_runtime("tsan", variables.get("CC"), variables.get("PATH", os.defpath)))
    return checking


def _mentions(path: str, symbol: bytes) -> bool:
    with suppress(OSError, ValueError), open(path, "rb") as file:
        return symbol in file.read(_SYMBOLS_WITHIN)
    return False


@cache
def _runtime(name: str, chosen_compiler: str | None, path: str) -> list[str]:
    """Returns the libraries to preload for a sanitizer, from the compiler in CC or else from the system's.

    They include the C++ runtime on Linux, because the sanitizer can wrap `throw` only if that is loaded too.
    """
    machine = os.uname().machine
    files = [f"libclang_rt.{name}{ending}" for ending in ("_osx_dynamic.dylib", f"-{machine}.so", ".so")]
    for compiler in filter(None, [chosen_compiler, "cc", "gcc", "clang"]):
        for file in (*files, f"lib{name}.so"):
            if runtime := _file_of(compiler, file, path):
                cxx = _file_of(compiler, "libstdc++.so.6", path) if host.OS == "linux" else None
                return [runtime, cxx] if cxx else [runtime]
    advice = f"install a compiler that has one, as with `{host.install_command('gcc', 'llvm')}`, or name it in CC"
    raise Missing(f"there is no runtime of the sanitizer {name} here; {advice}")


def _file_of(compiler: str, name: str, search_path: str) -> str | None:
    with suppress(Trouble, ValueError):
        command = [*shlex.split(compiler), f"-print-file-name={name}"]
        path = host.run_helper(command, {"PATH": search_path}).stdout.strip()
        return os.path.realpath(path) if os.path.isabs(path) and os.path.isfile(path) else None
    return None


def _valgrind(variables: Mapping[str, str]) -> Checking:
    if host.OS != "linux":
        raise Missing("the checker valgrind needs Linux; use guard on macOS")
    program = shutil.which("valgrind", path=variables.get("PATH"))
    if program is None:
        raise Missing("valgrind is not on PATH; install it with `sudo apt-get install valgrind`")
    # native/checkers/relaunch.c gives each program its own XML file, and finds valgrind through this option.
    command = [host.require_own(host.RELAUNCHER), f"--xml-user-comment={_without_wrapper(program)}", *_VALGRIND_OPTIONS]
    return Checking(Checker.VALGRIND.value, [], {"CRASH_HARNESS_VALGRIND": "1"}, command, [])


def _without_wrapper(valgrind: str) -> str:
    """Returns valgrind's real binary. Debian's is a shell script, which would change the variables at each exec."""
    binary = f"{os.path.realpath(valgrind)}.bin"
    return binary if os.access(binary, os.X_OK) else os.path.abspath(valgrind)


_CHECKERS: dict[Checker, Callable[[Mapping[str, str]], Checking]] = {
    Checker.GUARD: _guard,
    Checker.ASAN: _asan,
    Checker.VALGRIND: _valgrind,
}

"""The closed sets of words that appear in scenario files, results and exit codes.

Users read each class's docstring and each member's `#:` comment, in the schema and the manual. See descriptions.py.
"""

from enum import IntEnum, StrEnum


class Outcome(StrEnum):
    """How a run ended."""

    PASS = "pass"  #: Every step passed, and the process exited with 0.
    CRASH = "crash"  #: A process of the run got a fatal signal, or a sanitizer reported an error in it.
    HANG = "hang"  #: The run was still going at its `timeout`. The stacks show where it was.
    LOAD_ERROR = "load-error"  #: The loader refused a library.
    #: A step gave a wrong value or raised an exception, in a thread or a callback too, or the process exited early or
    #: with another code than 0. A program that only exits with 139 is a `fail`, and not a `crash`.
    FAIL = "fail"
    SKIPPED = "skipped"  #: The column cannot exist on this machine, or a test skipped itself.
    #: The harness could not tell, as on a full disk or when a sanitizer refuses to start. An `error` says nothing about
    #: the library, and `expect` cannot accept it.
    ERROR = "error"


class Verdict(StrEnum):
    """How a cell compares with what was expected. The worst comes first, as in every report."""

    NEW = "new"  #: The cell should pass, and failed. This blocks, and no number of passing runs cancels it.
    #: The cell was expected to fail, but failed in another way or at another rate. This blocks, and no number of
    #: passing runs cancels it.
    CHANGED = "changed"
    #: The cell has an `error`, or lacks some of its runs, or passed without the evidence that a pass needs.
    INCOMPLETE = "incomplete"
    FIXED = "fixed"  #: The cell was expected to fail, and passed. This blocks only under `--strict`.
    KNOWN = "known"  #: The cell failed as its `expect` says, or as it does in the baseline.
    OK = "ok"  #: The cell passed, as expected.
    #: The cell's optional column was skipped, or its test skipped itself, or it is a scaffold that did not reproduce
    #: its report.
    SKIPPED = "skipped"

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def is_regression(self) -> bool:
        return self in (Verdict.NEW, Verdict.CHANGED)


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Answer(StrEnum):
    """Whether a scaffold showed the crash that was reported. The most telling answer comes first."""

    REPRODUCED = "reproduced"  #: A run showed the reported crash.
    ANOTHER_CRASH = "another-crash"  #: A run crashed or hung, but not as reported.
    NOT_TRIED = "not-tried"  #: Nothing crashed, but the scaffold has gaps, or it failed or could not be run.
    NOT_REPRODUCED = "not-reproduced"  #: Every run passed.

    @property
    def words(self) -> str:
        return self.replace("-", " ")


class Phase(StrEnum):
    """When in a run something happened."""

    LOAD = "load"  #: A `load` step was loading a library.
    STEP = "step"  #: Any other step was running.
    EXIT = "exit"  #: The steps had ended, and the process was exiting.


class Cause(StrEnum):
    """Why a process died, or a library did not load."""

    NULL_DEREFERENCE = "null-dereference"  #: The process accessed, or jumped to, an address below 64 KiB.
    BAD_ADDRESS = "bad-address"  #: The process accessed other memory that is unmapped or protected.
    UNLOADED_CODE = "unloaded-code"  #: The address lies where a library was until it was unloaded.
    STACK_OVERFLOW = "stack-overflow"  #: The address lies just past the end of the thread's stack.
    BUS_ERROR = "bus-error"  #: The signal was SIGBUS: the access was past the end of a mapped file, or was misaligned.
    ARITHMETIC = "arithmetic"  #: The signal was SIGFPE, as for an integer division by zero.
    #: The signal was SIGILL, on an instruction of a CPU extension, which the diagnosis names. In a pasted report, the
    #: CPU's flags may show that the extension is missing.
    UNSUPPORTED_INSTRUCTION = "unsupported-instruction"
    #: The process reached a `ud2`, a `brk` or the like, which the compiler placed there. No CPU feature is missing.
    TRAP = "trap"
    #: The message or the frames are those of a failed assertion or CHECK, or UBSan or TSan made a report.
    CHECK_FAILURE = "check-failure"
    #: The C++ runtime called `terminate`, as it does for an exception that nothing catches.
    UNCAUGHT_EXCEPTION = "uncaught-exception"
    #: A checker saw a heap block misused. Or the allocator complained or faulted, and then the damage was done earlier
    #: than the stack shows.
    HEAP_CORRUPTION = "heap-corruption"
    #: The stack protector stopped the process, or a function returned to a bad address.
    STACK_CORRUPTION = "stack-corruption"
    #: The checker `refs` saw a Python object lose references. No process has died yet, so there is no signal.
    REFERENCE_COUNT = "reference-count"
    ABORT = "abort"  #: The signal was SIGABRT, and no other cause fits, as for a Rust panic or an `LLVM ERROR`.
    #: The run exceeded its `memory` limit, or an allocation failed, or the kernel's log says that it killed the process
    #: for lack of memory.
    OUT_OF_MEMORY = "out-of-memory"
    #: A signal such as SIGKILL was sent to the process. In a core file, any signal from another process counts.
    KILLED = "killed"
    #: The process loaded a second copy of OpenMP, protobuf or the like, or a JNI library that another class loader had
    #: already loaded.
    DUPLICATE_RUNTIME = "duplicate-runtime"
    MISSING_LIBRARY = "missing-library"  #: The loader did not find a library.
    MISSING_SYMBOL = "missing-symbol"  #: The loader did not find a symbol that a library needs.
    #: The loader refused a file that was built for another CPU architecture or system.
    WRONG_ARCHITECTURE = "wrong-architecture"
    #: A module was built for another version of Python, Node or a library such as numpy.
    WRONG_ABI = "wrong-abi"
    STATIC_TLS = "static-tls"  #: The loader had no room left for a library's static thread-local storage.
    UNKNOWN = "unknown"  #: Nothing that was recorded decides the cause.


LOADER_CAUSES = (
    Cause.MISSING_LIBRARY,
    Cause.MISSING_SYMBOL,
    Cause.WRONG_ARCHITECTURE,
    Cause.WRONG_ABI,
    Cause.STATIC_TLS,
)


class Watch(StrEnum):
    """The witness of a run, which is the means by which its processes were observed."""

    PTRACE = "ptrace"  #: On Linux, the watcher traced every process from outside.
    MACH = "mach"  #: On macOS, the watcher held an exception port that every process inherited.
    #: Only a library that was preloaded into the processes, and their children's exit statuses, saw the run.
    RECORDER = "recorder"

    @property
    def is_from_outside(self) -> bool:
        """Says whether the witness sees every process of a run, with nothing of its own inside them."""
        return self is not Watch.RECORDER


class CrashPlace(StrEnum):
    """Where a witness must catch a trial crash, before a run relies on that witness."""

    SUBPROCESS = "subprocess"  #: The crash was in a direct subprocess.
    SHELL = "shell"  #: The crash was in a program that `/bin/sh` had started.

    @property
    def phrase(self) -> str:
        return "behind a shell" if self is CrashPlace.SHELL else "in a subprocess"


class Checker(StrEnum):
    """What looks for misuse of the heap, or of reference counts, in a column."""

    GUARD = "guard"  #: The harness's own allocator checks each heap block, in binaries as they were released.
    ASAN = "asan"  #: AddressSanitizer checks the run.
    VALGRIND = "valgrind"  #: valgrind's memcheck checks the run.
    REFS = "refs"  #: The harness looks for Python objects that lose references.


class Stress(StrEnum):
    """The rare conditions that a column can bring about on purpose."""

    GC = "gc"  #: Garbage is collected early and often.
    THREADS = "threads"  #: Several threads run the steps at once.
    NO_MEMORY = "no-memory"  #: The library's allocations are made to fail, one in each run.


class ExitCode(IntEnum):
    """The exit codes that all commands share."""

    OK = 0
    REGRESSION = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INTERRUPTED = 130


# These are each system's signals in the order of their numbers. Files and reports use only the portable names.
_LINUX = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT "
    "CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
)
_MACOS = (
    "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM URG "
    "STOP TSTP CONT CHLD TTIN TTOU IO XCPU XFSZ VTALRM PROF WINCH INFO USR1 USR2"
)
_SIGNALS = {
    system: {number: f"SIG{name}" for number, name in enumerate(names.split(), 1)}
    for system, names in (("linux", _LINUX), ("macos", _MACOS))
}
SIGNAL_NAMES = tuple(dict.fromkeys([*_SIGNALS["linux"].values(), *_SIGNALS["macos"].values(), "SIGRT"]))
ABORTING = ("SIGABRT", "SIGILL", "SIGTRAP")  # A program stops itself on purpose with one of these signals.


def signal_name(number: int, system: str | None) -> str:
    """Names a signal, by Linux's numbering unless the system is macOS. Real-time signals share one name."""
    return _SIGNALS.get(system or "", _SIGNALS["linux"]).get(number, "SIGRT")

"""From a signal and the facts around it to a cause. The first rule that fits wins.

Facts that evidence brings along, as `marks`:
    raised          the signal was sent, by raise() or kill(), and is no fault of the CPU's
    non-canonical   an x86 general protection fault, for which the CPU reports no address
    protected       the address is mapped, but not for this kind of access
    guard           the address is the first of a page that nothing may touch
    stack-edge      the address is just past the end of the thread's stack
    null-this       a debugger shows `this` as NULL in the faulting frame
    bad-heap        the system's own code for a damaged heap
    memory-limit    the run went past `memory:`
    oom-killer      the kernel says that it killed the process for memory
    translated      the process ran under Rosetta
    sanitizer       a sanitizer reported it
    foreign-file    the library that the loader could not open is built for another architecture

The others are derived in `facts_of`.
"""

import re
from dataclasses import dataclass

from harness.diagnose import machinery
from harness.diagnose.instructions import Instruction
from harness.model.evidence import Evidence
from harness.model.vocabulary import Cause, Phase

NULL_PAGE = 65536  # no system maps anything below this by default

_MEMORY = ("SIGSEGV", "SIGBUS")
_TRAPPING = ("SIGILL", "SIGTRAP")
ABORTING = ("SIGABRT", *_TRAPPING)
_SENT = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGPIPE", "SIGALRM", "SIGUSR1", "SIGUSR2")
_STACK_CHECK = re.compile(r"(__GI_)?__(stack_chk_fail|chk_fail|fortify_fail)\w*")
_INITIALISER = re.compile(r"_dl_init|call_init|_GLOBAL__sub_I.*|.*::(doModInitFunctions|\w*[rR]un\w*Initializers\w*)")


@dataclass(frozen=True)
class Rule:
    cause: Cause
    signals: tuple[str, ...]  # empty: any, or none
    facts: str  # all must hold; "!" negates one
    says: str

    def fits(self, signal: str | None, facts: set[str]) -> bool:
        holds = all((fact.removeprefix("!") in facts) != fact.startswith("!") for fact in self.facts.split())
        return holds and (not self.signals or signal in self.signals)


# These outrank whatever the process printed.
OVERRIDING_RULES = (
    Rule(Cause.OUT_OF_MEMORY, (), "memory-limit", "the run used more memory than its `memory:` allows"),
    Rule(Cause.OUT_OF_MEMORY, (), "oom-killer", "the kernel killed the process because memory ran out"),
    Rule(Cause.WRONG_ARCHITECTURE, (), "foreign-file", "{detail}"),
)

RULES = (
    Rule(Cause.UNLOADED_CODE, _MEMORY, "unloaded", "{access} at {address}, where {unloaded} was until it was unloaded"),
    Rule(Cause.STACK_OVERFLOW, _MEMORY, "stack-edge", "the thread ran out of stack"),
    Rule(Cause.HEAP_CORRUPTION, (), "bad-heap", "the system found the heap damaged"),
    Rule(
        Cause.HEAP_CORRUPTION, _MEMORY, "in-allocator", "the allocator followed a bad pointer, so the heap is damaged"
    ),
    Rule(Cause.STACK_CORRUPTION, _MEMORY, "returning", "a function's return address had been overwritten"),
    Rule(Cause.NULL_DEREFERENCE, _MEMORY, "null execute", "a jump to {address}, through a NULL function pointer"),
    Rule(Cause.NULL_DEREFERENCE, (), "null execute !signal", "a jump to {address}, through a NULL function pointer"),
    Rule(Cause.NULL_DEREFERENCE, _MEMORY, "null zero", "{access} at 0x0, through a NULL pointer"),
    Rule(Cause.NULL_DEREFERENCE, _MEMORY, "null", "{access} at {address}, a field of a NULL pointer"),
    Rule(Cause.NULL_DEREFERENCE, _MEMORY, "null-this !address", "a method was called on a NULL object"),
    Rule(
        Cause.BAD_ADDRESS, _MEMORY, "non-canonical", "a pointer that is no valid address, or a misaligned vector access"
    ),
    Rule(Cause.BAD_ADDRESS, ("SIGBUS",), "protected macos", "{access} at {address}, in memory that does not allow it"),
    Rule(Cause.BUS_ERROR, ("SIGBUS",), "address", "{access} at {address}, past the end of a mapped file or misaligned"),
    Rule(Cause.BUS_ERROR, ("SIGBUS",), "!raised", "an access past the end of a mapped file, or a misaligned one"),
    Rule(Cause.BAD_ADDRESS, _MEMORY, "guard", "{access} at {address}, the first byte past the end of a buffer"),
    Rule(Cause.BAD_ADDRESS, _MEMORY, "protected address", "{access} at {address}, in memory that does not allow it"),
    Rule(Cause.BAD_ADDRESS, _MEMORY, "address", "{access} at {address}, which is not valid memory"),
    Rule(Cause.ARITHMETIC, ("SIGFPE",), "dividing", "`{instruction}` divided by zero, or its quotient overflowed"),
    Rule(Cause.ARITHMETIC, ("SIGFPE",), "", "an arithmetic fault, which is usually an integer division by zero"),
    Rule(Cause.STACK_CORRUPTION, ABORTING, "in-stack-check", "a check found that a buffer had been overrun"),
    Rule(Cause.UNCAUGHT_EXCEPTION, ("SIGABRT",), "in-throw", "nothing caught a C++ exception"),
    Rule(Cause.HEAP_CORRUPTION, ABORTING, "in-allocator", "the allocator found the heap damaged"),
    Rule(Cause.CHECK_FAILURE, ABORTING, "in-assertion", "the library stopped itself on a failed check"),
    Rule(Cause.TRAP, _TRAPPING, "trap", "`{instruction}`, a trap that the compiler placed; no CPU feature is missing"),
    Rule(Cause.TRAP, ("SIGTRAP",), "", "the program reached a breakpoint or trap instruction"),
    Rule(
        Cause.UNSUPPORTED_INSTRUCTION,
        ("SIGILL",),
        "extension",
        "`{instruction}` needs {extension}, which this CPU lacks",
    ),
    Rule(
        Cause.UNSUPPORTED_INSTRUCTION,
        ("SIGILL",),
        "translated !instruction",
        "an illegal instruction under Rosetta, which lacks AVX before macOS 15",
    ),
    Rule(
        Cause.UNSUPPORTED_INSTRUCTION,
        ("SIGILL",),
        "initialising !instruction !raised",
        "an illegal instruction in a library's initialiser, as when it is built for a newer CPU",
    ),
    Rule(Cause.CHECK_FAILURE, (), "sanitizer !signal", "a sanitizer stopped the process"),
    Rule(Cause.ABORT, ("SIGABRT",), "last-line", "the program aborted after printing: {last_line}"),
    Rule(Cause.ABORT, ("SIGABRT",), "", "the program aborted"),
    Rule(Cause.KILLED, _SENT, "", "the process was sent {signal}"),
    Rule(Cause.KILLED, ("SIGXCPU", "SIGXFSZ", "SIGSYS"), "", "the system ended the process with {signal}"),
    Rule(Cause.UNKNOWN, (), "raised", "{signal} was sent to the process, and was no fault of the CPU's"),
    Rule(Cause.UNKNOWN, _MEMORY, "", "{signal}, with no record of the address"),
    Rule(Cause.UNKNOWN, ("SIGILL",), "", "SIGILL on an unidentified instruction: a missing CPU feature, or a trap"),
    Rule(Cause.UNKNOWN, (), "", "nothing recorded says why the process died"),
)


def is_loading(evidence: Evidence) -> bool:
    in_loader = (re.match(r"ld-|dyld$", f.module or "") or machinery.is_named(f, _INITIALISER) for f in evidence.frames)
    return evidence.phase is Phase.LOAD or any(list(in_loader)[:-1])  # on macOS, every stack ends in dyld


def facts_of(evidence: Evidence, instruction: Instruction | None) -> set[str]:
    address, above = evidence.address, machinery.above_the_library(evidence.frames)
    mnemonic = instruction.mnemonic if instruction else ""
    derived = {
        "signal": evidence.signal,
        "last-line": evidence.last_line,
        "address": address is not None,
        "null": address is not None and address < NULL_PAGE,
        "zero": address == 0,
        "execute": evidence.access == "execute",
        "unloaded": evidence.unloaded,
        "macos": evidence.os == "macos",
        "instruction": evidence.instruction or evidence.mnemonic,
        "trap": instruction and instruction.is_trap,
        "extension": instruction and instruction.extension,
        "dividing": mnemonic in ("div", "idiv"),
        "returning": mnemonic == "ret",
        "initialising": evidence.signal == "SIGILL" and is_loading(evidence),
        "in-allocator": any(machinery.is_allocator(frame) for frame in above),
        "in-assertion": any(machinery.is_named(frame, machinery.ASSERTION) for frame in above),
        "in-throw": any(machinery.is_named(frame, machinery.THROW) for frame in above),
        "in-stack-check": any(machinery.is_named(frame, _STACK_CHECK) for frame in above),
    }
    return {*evidence.marks, *(name for name, holds in derived.items() if holds)}

"""Decides whether a death is a bug of the hunted package, so that a hunt never invents one."""

import re

from crash_harness.diagnose.ignored_frames import is_host, is_ignored_frame
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import ABORTING, Cause, Outcome
from crash_harness.runtimes.hunting.hunter import HuntedPackage

FAULTS = ("SIGSEGV", "SIGBUS", "SIGFPE", *ABORTING)

# A library may give up with one of these when it is asked for too much, or meets the seal or one of its caps.
_REFUSAL = re.compile(
    r"std::(length_error|bad_alloc|bad_array_new_length)|capacity overflow"
    r"|(?i:(cannot|could not|unable to|failed to) allocate|out of memory|allocation (of \S+ bytes )?failed)"
    r"|Resource temporarily unavailable|Permission denied|Operation not permitted|File too large"
    r"|Fatal \w+ invalid (size error|array length|table size)"  # V8 says this of an array or a table that is too large.
)
_TOP_OF_THE_STACK = 64


def was_refused(failure: Failure) -> bool:
    """Says whether the process died because it was refused memory or something else, and not of a fault."""
    if failure.cause in (Cause.OUT_OF_MEMORY, Cause.KILLED):
        return True
    last_lines = "\n".join(failure.output.splitlines()[-5:])
    is_deliberate = failure.signal in ABORTING and failure.cause is not Cause.HEAP_CORRUPTION
    return is_deliberate and bool(_REFUSAL.search(f"{failure.explanation}\n{last_lines}"))


def is_packages_bug(failure: Failure, package: HuntedPackage) -> bool:
    """Says whether the failure is a crash for which the package's native code can be to blame.

    A runtime can crash by itself, as when it recurses through a deeply nested value. But a binding can also do damage
    that shows only later, with none of its own code on the stack.
    """
    if failure.outcome is not Outcome.CRASH or failure.signal not in FAULTS or was_refused(failure):
        return False
    stack = failure.frames[:_TOP_OF_THE_STACK] if failure.cause is Cause.STACK_OVERFLOW else failure.frames
    for frame in (*stack, *failure.allocated_at, *failure.freed_at):
        if not (is_host(frame) or is_ignored_frame(frame) or package.is_runtimes_own(frame.module or "")):
            return True
    return package.api.has_native_code and failure.cause is not Cause.STACK_OVERFLOW

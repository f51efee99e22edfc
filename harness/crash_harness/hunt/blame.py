"""Decides whether a death is a bug of the hunted package, so that a hunt never invents one."""

import re

from crash_harness.diagnose.ignored_frames import is_host, is_ignored_frame
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import ABORTING, Cause, Outcome
from crash_harness.runtimes.hunting.hunter import HuntedPackage

FAULTS = ("SIGSEGV", "SIGBUS", "SIGFPE", *ABORTING)

_AT_A_CAP = "Resource temporarily unavailable|File too large"
# A library may give up with one of these when it is asked for too much.
_SHORTAGE = re.compile(
    r"std::(length_error|bad_alloc|bad_array_new_length)|capacity overflow"
    r"|(?i:(cannot|could not|unable to|failed to) allocate|out of memory|allocation (of \S+ bytes )?failed)"
    r"|Fatal \w+ invalid (size error|array length|table size)"  # V8 says this of an array or a table that is too large.
    f"|{_AT_A_CAP}"
)
_REFUSAL = re.compile(f"Permission denied|Operation not permitted|{_AT_A_CAP}")
_TOP_OF_THE_STACK = 64


def tells_of_a_shortage(failure: Failure) -> bool:
    """Says whether the process stopped itself, and said that it lacked memory or the like."""
    return (failure.signal in ABORTING and failure.cause is Cause.OUT_OF_MEMORY) or _aborted_with(_SHORTAGE, failure)


def tells_of_a_refusal(failure: Failure) -> bool:
    """Says whether the process stopped itself with words that the seal may have brought about."""
    return _aborted_with(_REFUSAL, failure)


def _aborted_with(words: re.Pattern[str], failure: Failure) -> bool:
    last_lines = "\n".join(failure.output.splitlines()[-5:])
    is_deliberate = failure.signal in ABORTING and failure.cause is not Cause.HEAP_CORRUPTION
    return is_deliberate and bool(words.search(f"{failure.explanation}\n{last_lines}"))


def is_packages_crash(failure: Failure, package: HuntedPackage) -> bool:
    """Says whether the failure is a crash for which the package's native code can be to blame.

    A runtime can crash by itself, as when it recurses through a deeply nested value. But a binding can also do damage
    that shows only later, with none of its own code on the stack.
    """
    if failure.outcome is not Outcome.CRASH or not (failure.signal in FAULTS or failure.cause is Cause.REFERENCE_COUNT):
        return False
    stack = failure.frames[:_TOP_OF_THE_STACK] if failure.cause is Cause.STACK_OVERFLOW else failure.frames
    for frame in (*stack, *failure.allocated_at, *failure.freed_at):
        if not (is_host(frame) or is_ignored_frame(frame) or package.is_runtimes_own(frame.module or "")):
            return True
    return package.api.has_native_code and failure.cause is not Cause.STACK_OVERFLOW

"""Judges what a run did after the harness had failed one of its allocations, under `stress: no-memory`."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from crash_harness.diagnose.identity.allocations import calls_to_allocation, function_of
from crash_harness.diagnose.identity.signature import signature_of
from crash_harness.diagnose.ignored_frames import library_frames
from crash_harness.diagnose.objects import module_name, symbolise
from crash_harness.model.frame import Frame
from crash_harness.model.results import FailedAllocation, Failure
from crash_harness.model.text import plural
from crash_harness.model.vocabulary import Cause, Outcome
from crash_harness.worker.protocol import AllocationCount

_SIGNALS_OF_A_STOP = ("SIGABRT", "SIGILL", "SIGTRAP")
_CAUSES_OF_A_STOP = (Cause.ABORT, Cause.CHECK_FAILURE, Cause.UNCAUGHT_EXCEPTION, Cause.TRAP)
_SAYS_NO_MEMORY = re.compile(
    r"bad_alloc|out of memory|(no|not enough|insufficient) memory|memory exhausted|allocation fail"
    r"|(cannot|could not|couldn't|failed to|unable to) allocate",
    re.IGNORECASE,
)


def after_failed_allocation(
    failures: Sequence[Failure], count: AllocationCount, choice: str, kept: str, arch: str
) -> list[Failure]:
    """Drops the failures that are a sound answer to a lack of memory, and names the allocation in the others."""
    failures = [each for each in failures if each.outcome not in (Outcome.FAIL, Outcome.LOAD_ERROR)]
    if not failures:
        return []
    frames = _frames_of(count.failed_stack, kept, arch)
    plain_frames = tuple(replace(frame, point=None) for frame in frames)
    allocation = FailedAllocation(count.failed_number, count.failed_size, count.failed_step, plain_frames, choice)
    return [_naming(allocation, frames, each) for each in failures if not _is_deliberate(each, allocation)]


def _frames_of(stack: bytes, kept: str, arch: str) -> tuple[Frame, ...]:
    """A library that a JVM has deleted is still in `kept`."""
    places = []
    for line in os.fsdecode(stack).split("\n")[:-1]:
        offset, _, path = line.partition(" ")
        places.append((path if os.path.exists(path) else os.path.join(kept, module_name(path)), int(offset, 16)))
    return symbolise(places, arch, are_all_callers=True)


def _is_deliberate(failure: Failure, allocation: FailedAllocation) -> bool:
    """Says whether the process stopped itself because it had noticed the failed allocation.

    Without a message to that effect, it must have stopped in the same step, inside a function that led to the
    allocation. A later check that trips over the damage is a crash.
    """
    if failure.outcome is not Outcome.CRASH or failure.signal not in _SIGNALS_OF_A_STOP:
        return False
    if failure.cause not in _CAUSES_OF_A_STOP:
        return failure.cause is Cause.OUT_OF_MEMORY
    if failure.identity and _SAYS_NO_MEMORY.search(f"{failure.identity.message} {failure.identity.last_line}"):
        return True
    stopped_in, allocated_in = (set(map(function_of, library_frames(each.frames))) for each in (failure, allocation))
    return failure.step == allocation.step and bool(stopped_in & allocated_in)


def _naming(allocation: FailedAllocation, frames: tuple[Frame, ...], failure: Failure) -> Failure:
    caller = next(iter(library_frames(frames)), Frame())
    place = f" in {caller.symbol or caller.module}" if caller.module else ""
    size = plural(allocation.size, "byte")
    explanation = f"{failure.explanation}; allocation {allocation.number}, of {size}{place}, had been made to fail"
    failure = replace(failure, explanation=explanation, failed_allocation=allocation)
    if failure.identity is None or failure.outcome is Outcome.ERROR:
        return failure
    identity = replace(failure.identity, failed_allocation=calls_to_allocation(frames, failure.frames), former=None)
    return replace(failure, identity=identity, signature=signature_of(identity))

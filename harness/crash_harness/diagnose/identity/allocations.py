"""Identifies an allocation that was made to fail, so that two unchecked ones are two bugs wherever they crash."""

from collections.abc import Sequence

from crash_harness.diagnose.ignored_frames import library_frames
from crash_harness.diagnose.names import stable_module, stable_symbol
from crash_harness.model.frame import Frame, Point
from crash_harness.model.identity import AllocatingCall

_CALLS_WITHOUT_A_SHARED_FUNCTION = 4


def function_of(frame: Frame) -> str:
    if frame.symbol:
        return stable_symbol(frame.symbol)
    return frame.fingerprint.partition(":")[0] if frame.fingerprint else stable_module(frame.module or "")


def calls_to_allocation(allocated_at: Sequence[Frame], crashed_at: Sequence[Frame]) -> tuple[AllocatingCall, ...]:
    """Returns the calls that led to the allocation, out to the first function that is on the crash's stack too.

    That function has passed the NULL on, so its own callers do not make another bug.
    """
    frames = library_frames(allocated_at)
    crashed_in = set(map(function_of, library_frames(crashed_at)))
    shared = (depth for depth, frame in enumerate(frames, 1) if function_of(frame) in crashed_in)
    return tuple(map(_call_at, frames[: next(shared, _CALLS_WITHOUT_A_SHARED_FUNCTION)]))


def _call_at(frame: Frame) -> AllocatingCall:
    point = frame.point or Point()
    return AllocatingCall(function_of(frame), point.instruction, point.source_text)


def is_same_allocation(ours: Sequence[AllocatingCall], theirs: Sequence[AllocatingCall]) -> bool:
    """Another build may inline or drop an outer call, so only the calls that both sides have are compared."""
    return bool(ours) == bool(theirs) and all(map(_is_same_call, ours, theirs))


def _is_same_call(one: AllocatingCall, other: AllocatingCall) -> bool:
    """An instruction's number means something only in the same code. After a rebuild, the source line decides."""
    if one.function != other.function:
        return False
    if one.source_text and other.source_text and one.source_text != other.source_text:
        return False
    (our_code, _, ours), (their_code, _, theirs) = ((each.instruction or "").partition("+") for each in (one, other))
    return our_code != their_code or ours == theirs


def allocation_text(calls: Sequence[AllocatingCall]) -> str:
    """Gives the place of each call too, because an `expect` entry tells allocations apart by this text alone."""
    return " < ".join(map(_call_text, calls))


def _call_text(call: AllocatingCall) -> str:
    if call.source_text:
        return f"{call.function} `{call.source_text}`"
    number = (call.instruction or "").partition("+")[2]
    return f"{call.function} at instruction {number}" if number else call.function

"""The frame to blame, and the text that is equal for one bug and differs between bugs."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from harness.diagnose.machinery import is_machinery, library_frames
from harness.diagnose.names import same_module, stable_module, stable_symbol
from harness.model.evidence import Evidence, Frame
from harness.model.results import Failure
from harness.model.vocabulary import LOADER_CAUSES, Cause, Outcome

_DEPTH = 3
_KINDRED_SIGNALS = {"SIGBUS": "SIGSEGV", "SIGTRAP": "SIGILL"}  # one fault, on different platforms


def blamed_frames(evidence: Evidence, cause: Cause | None) -> list[Frame]:
    """The frame to blame, then its callers in the library."""
    frames = evidence.frames
    if cause is Cause.STACK_OVERFLOW:
        # Where the stack ends is chance. The functions that recur are not.
        counts = Counter(map(_function, frames))
        frames = tuple(frame for frame in frames if counts[_function(frame)] > 2 and not is_machinery(frame)) or frames
    if found := library_frames(frames):
        return found
    # With only machinery on the stack, a fault is still that of its first frame. An abort is nobody's.
    is_fault = evidence.outcome is Outcome.CRASH and evidence.signal != "SIGABRT" and "raised" not in evidence.marks
    return [frame for frame in frames[:1] if is_fault and (frame.module or frame.symbol)]


def frames_signature(frames: Sequence[Frame], outcome: Outcome, cause: Cause | None) -> str:
    if outcome is Outcome.HANG or cause is Cause.OUT_OF_MEMORY:
        return "".join(map(_function, frames[-1:]))  # a busy thread's inner frames differ from look to look
    if cause is Cause.STACK_OVERFLOW and len(frames) > len(set(map(_function, frames))):
        return ", ".join(sorted(set(map(_function, frames)))[:_DEPTH])
    if frames and is_machinery(frames[0]) and not frames[0].symbol:
        return ""  # libc picks its string functions by CPU, so a place in one differs between runners
    own = [frame for frame in frames if not (frame.symbol or "").startswith(("std::", "__gnu_cxx::"))] or frames
    return " < ".join([name for name, _ in groupby(map(_site, own))][:_DEPTH])


def _function(frame: Frame) -> str:
    if frame.symbol:
        return stable_symbol(frame.symbol)
    return stable_module(frame.module or "") + (f"@/{frame.place.partition('/')[2]}" if frame.place else "")


def _site(frame: Frame) -> str:
    if frame.symbol or not frame.module or (frame.place is None and frame.offset is None):
        return _function(frame)
    return stable_module(frame.module) + (f"@{frame.place}" if frame.place else f"+{frame.offset:#x}")


def same_failure(one: Failure, other: Failure) -> bool:
    """Looser than equal signatures: one side may be a log from another system, cut short or without an address."""
    if one.outcome is not other.outcome:
        return False
    if one.outcome is not Outcome.CRASH and one.cause not in LOADER_CAUSES:
        return one.signature == other.signature
    if Cause.UNKNOWN not in (one.cause, other.cause):
        if one.cause is not other.cause:
            return False
    elif len({_KINDRED_SIGNALS.get(failure.signal or "", failure.signal) for failure in (one, other)}) > 1:
        return False
    one_module = same_module(one.module, other.module)
    if one.cause in LOADER_CAUSES:
        return one_module and len({(failure.symbol or "").lstrip("_") for failure in (one, other)}) == 1
    if one.cause is Cause.UNSUPPORTED_INSTRUCTION and one.module and one_module:
        return True  # which function first uses the extension is an accident of the build
    if one.symbol and other.symbol:
        first, second = _own_path(one), _own_path(other)
        callers_agree = len(first) < 2 or len(second) < 2 or bool(set(first[1:]) & set(second[1:]))
        return stable_symbol(one.symbol) == stable_symbol(other.symbol) and callers_agree
    gists = [failure.signature.partition(": ")[2] for failure in (one, other)]
    if all(gists):
        return gists[0] == gists[1] or one.cause is other.cause is Cause.DUPLICATE_RUNTIME
    # A module and a signal alone would match half of a large library's bugs.
    known_cause = one.cause is other.cause is not Cause.UNKNOWN
    return bool(one.module) and one_module and (known_cause or _offset(one) == _offset(other) is not None)


def _own_path(failure: Failure) -> list[str]:
    frames = library_frames(failure.frames)
    return [stable_symbol(frame.symbol) for frame in frames if frame.symbol and frame.module == failure.module]


def _offset(failure: Failure) -> int | None:
    return next((frame.offset for frame in library_frames(failure.frames)), None)

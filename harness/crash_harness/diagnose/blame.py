"""Chooses the frame of a stack that is to blame for a failure."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from crash_harness.diagnose.ignored_frames import is_host, library_frames, without_templates
from crash_harness.diagnose.names import stable_module, stable_symbol
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.frame import MOST_FRAMES, Frame
from crash_harness.model.vocabulary import Cause, Outcome


def blamed_frames(evidence: Evidence, cause: Cause | None) -> list[Frame]:
    """Returns the frame to blame, and then its callers in the library."""
    # Where a wild jump lands among a library's data is chance. The function that jumped is not.
    is_jump_to_data = evidence.access == "execute" and Fact.PROTECTED in evidence.facts and not evidence.unloaded
    found = library_frames(evidence.frames[1:] if is_jump_to_data else evidence.frames)
    if evidence.misuse:
        # An interpreter may be the first to touch an object that an extension has freed.
        found = found or library_frames(evidence.misuse.freed_at) or library_frames(evidence.misuse.allocated_at)
        found = without_templates(found)
    if cause is Cause.STACK_OVERFLOW:
        # Where the stack ends is chance. The functions that recur are not.
        found = _recurring(found) or _recurring_through_the_host(evidence) or found or recurring_hosts(evidence)
    if found:
        return found
    # If every frame is an ignored one, a fault is still blamed on the first frame. An abort is blamed on none.
    is_fault = evidence.outcome is Outcome.CRASH and evidence.signal != "SIGABRT" and Fact.RAISED not in evidence.facts
    return [frame for frame in evidence.frames[:1] if is_fault and (frame.module or frame.symbol)]


def _recurring(frames: Sequence[Frame]) -> list[Frame]:
    counts = Counter(map(function_of, frames))
    return [frame for frame in frames if counts[function_of(frame)] > 2]


def _cycle_of(evidence: Evidence) -> list[Frame]:
    """An interpreter's functions recur on any stack, so only a very deep stack shows a cycle that runs through them."""
    return _recurring(evidence.frames) if len(evidence.frames) >= MOST_FRAMES else []


def _recurring_through_the_host(evidence: Evidence) -> list[Frame]:
    """Returns the library's frames in one round of a cycle in which the library and the interpreter call each other."""
    stretches = [library_frames(list(frames)) for _, frames in groupby(_cycle_of(evidence), is_host)]
    whole = filter(None, stretches[1:-1])  # The stack's ends may cut the first stretch and the last.
    return min(whole, key=lambda frames: list(map(function_of, frames)), default=[])


def recurring_hosts(evidence: Evidence) -> list[Frame]:
    """Returns a frame of each named function in the cycle of an interpreter that has run out of stack, by name."""
    by_name = {frame.symbol: frame for frame in _cycle_of(evidence) if frame.symbol and is_host(frame)}
    return [by_name[name] for name in sorted(by_name)]


def culprit_among(blamed: list[Frame]) -> Frame:
    """Returns the frame that a report names. A standard template gives way to the code that it was compiled for."""
    own = without_templates(blamed)[0]
    return own if own.module == blamed[0].module else blamed[0]


def function_of(frame: Frame) -> str:
    """Returns a key that is equal for all the frames of one function in one build."""
    if frame.symbol:
        return stable_symbol(frame.symbol)
    size = f"@/{frame.place.partition('/')[2]}" if frame.place else ""
    return stable_module(frame.module or "") + size

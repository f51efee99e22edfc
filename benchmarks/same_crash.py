"""Decides whether two different programs met one crash in the very same build of a library."""

from collections.abc import Sequence

from crash_harness.diagnose.identity.compare import Leeway, compare, overflow_in_one_place
from crash_harness.diagnose.identity.sites import key_of
from crash_harness.diagnose.ignored_frames import library_frames
from crash_harness.model.frame import Frame
from crash_harness.model.identity import Site
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import Cause, Outcome

DEPTH = 3


def is_telling(failure: Failure) -> bool:
    """Damage that only the interpreter's allocator noticed could come from any bug, so it identifies none."""
    return failure.outcome is Outcome.CRASH and bool(library_frames(failure.frames))


def is_same_crash(one: Failure, other: Failure) -> bool:
    if not (is_telling(one) and is_telling(other)):
        return False
    if _use_one_freed_block(one, other):
        return True
    ours, theirs = one.identity.sites, other.identity.sites
    if Cause.STACK_OVERFLOW in (one.cause, other.cause):
        return one.cause is other.cause and _share_a_cycle(ours, theirs)
    # `Leeway.EVIDENCE` is made for partial logs, and lets a module and a cause suffice where frames have no names.
    return compare(one, other, Leeway.EVIDENCE).same and _start_alike(ours, theirs)


def _use_one_freed_block(one: Failure, other: Failure) -> bool:
    """Any method may be the first to touch a freed block, so the block's history identifies the bug."""
    if not (one.freed_at and other.freed_at and library_frames(one.allocated_at)):
        return False
    same_allocation = _places(one.allocated_at)[:1] == _places(other.allocated_at)[:1]
    return same_allocation and _places(one.freed_at) == _places(other.freed_at)


def _places(frames: Sequence[Frame]) -> list[int | None]:
    return [frame.offset for frame in library_frames(frames)[:DEPTH]]


def _start_alike(ours: Sequence[Site], theirs: Sequence[Site]) -> bool:
    """Compares the innermost functions by name, or by fingerprint in a stripped binary."""
    pairs = list(zip(ours[:DEPTH], theirs[:DEPTH], strict=False))
    return bool(pairs) and all(key_of(here) == key_of(there) for here, there in pairs)


def _share_a_cycle(ours: Sequence[Site], theirs: Sequence[Site]) -> bool:
    cycles = [set(map(key_of, sites)) for sites in (ours, theirs)]
    return all(cycles) and (cycles[0] <= cycles[1] or cycles[1] <= cycles[0] or overflow_in_one_place(ours, theirs))

"""Judges the results of a hunt, whose rows are the bugs that it happened to find and so differ from run to run."""

import re
from collections.abc import Iterator, Sequence

from crash_harness.diagnose.ignored_frames import library_frames
from crash_harness.judge.bugs import CellFailure, is_same_bug
from crash_harness.judge.verdicts import Precedent
from crash_harness.model.frame import Frame
from crash_harness.model.pass_evidence import HuntEvidence
from crash_harness.model.results import Cell, Failure, Results
from crash_harness.model.text import listed, one_line, plural
from crash_harness.model.vocabulary import Cause

_DEPTH = 3
_LONGEST_ERROR = 300
# The rest of a row's file name is the callable.
_ENDING_OF_A_ROW = re.compile(r"(-\d+)?(-(guard|refs|gc|threads|no-memory))?$")


def hunts_of(results: Results) -> list[HuntEvidence]:
    return [part.evidence.hunt for part in results.plan if part.evidence and part.evidence.hunt]


def is_only_hunts(results: Results) -> bool:
    """Says whether all the results come from hunts. A part without a platform only carries problems."""
    return 0 < len(hunts_of(results)) == sum(bool(part.platform or part.cells) for part in results.plan)


def hunted_rows(results: Results) -> set[str]:
    parts = [part for part in results.plan if part.evidence and part.evidence.hunt]
    return {name for part in parts for names in part.cells.values() for name in names}


def is_same_hunted_bug(one: CellFailure, other: CellFailure) -> bool:
    """Also allows for the many ways in which a hunt's varied calls make one misuse of memory show."""
    if is_same_bug(one, other) or _overflow_alike(one, other) or _lose_alike(one, other):
        return True
    return _use_one_freed_block(one.failure, other.failure) or _trust_one_allocation(one.failure, other.failure)


def _are_of_one_callable(one: CellFailure, other: CellFailure) -> bool:
    return len({_ENDING_OF_A_ROW.sub("", each.cell.scenario.rpartition("/")[2]) for each in (one, other)}) == 1


def _lose_alike(one: CellFailure, other: CellFailure) -> bool:
    """A lost reference is known by its statement, whose arguments differ from hunt to hunt."""
    ours, theirs = one.failure.identity, other.failure.identity
    if not (ours and theirs and ours.cause is theirs.cause is Cause.REFERENCE_COUNT):
        return False
    return ours.message == theirs.message and _are_of_one_callable(one, other)


def _trust_one_allocation(one: Failure, other: Failure) -> bool:
    """A constructor's unchecked allocation crashes in whichever method comes next."""
    ours, theirs = (
        [(frame.module, frame.offset) for frame in library_frames(each.refused_at)] for each in (one, other)
    )
    return bool(ours) and ours == theirs


def _use_one_freed_block(one: Failure, other: Failure) -> bool:
    """If only the runtime's own code touches a freed block, what freed the block is all that shows the bug."""
    if library_frames(one.frames) or library_frames(other.frames):
        return False
    return bool(_functions_of(one.freed_at)) and _functions_of(one.freed_at) == _functions_of(other.freed_at)


def _functions_of(frames: Sequence[Frame]) -> list[str | int | None]:
    return [frame.symbol or frame.offset for frame in library_frames(frames)[:_DEPTH]]


def _overflow_alike(one: CellFailure, other: CellFailure) -> bool:
    """Says whether one callable has gone outside one kind of block both times, however far."""
    if not _are_of_one_callable(one, other):
        return False
    near, far = sorted((one.failure, other.failure), key=lambda failure: not failure.allocated_at)
    if not (near.allocated_at and near.identity and far.identity) or near.freed_at:
        return False
    if not far.allocated_at:  # The access lands too far from the block for guard to name it.
        return far.cause is Cause.BAD_ADDRESS and near.symbol is not None and near.symbol == far.symbol
    # Guard finds a write into a block's padding only afterwards, and then blames the allocation.
    allocators = _functions_of(near.allocated_at)[:1]
    is_one_block = bool(allocators) and allocators == _functions_of(far.allocated_at)[:1]
    return is_one_block and near.signal != far.signal and near.identity.message == far.identity.message


def precedent_anywhere(cell: Cell, baseline: Results) -> Precedent:
    """Looks for a hunted bug in every cell of the baseline, since another sequence may have led to it there."""
    earlier = [CellFailure(each, failure) for each in baseline.cells for failure in each.findings]
    rows = []
    blocking = []
    objections = []
    for failure in cell.findings:
        same = next((each for each in earlier if is_same_hunted_bug(CellFailure(cell, failure), each)), None)
        if same is None:
            blocking.append(failure)
            objections.append("the baseline does not have this bug")
        elif weakness := failure.identity and failure.identity.weakness:
            blocking.append(failure)
            objections.append(f"there is too little evidence to say that it is the baseline's: {weakness}")
        else:
            rows.append(same.cell.scenario)
    if blocking:
        return Precedent(objections[0], blocking=tuple(blocking))
    return Precedent(f"the baseline has the same bug, in {listed(set(rows))}", excuses=True)


def coverage_text(hunt: HuntEvidence) -> str:
    reached = f"the hunt reached {hunt.reached:,} of {plural(hunt.callables, 'public callable')}"
    return f"{reached}, and {hunt.returned:,} returned at least once"


def notes_on(hunt: HuntEvidence) -> Iterator[str]:
    calls = f"{plural(hunt.calls, 'call')}, {hunt.guarded_calls:,} of them under guard"
    yield f"in {hunt.seconds:.0f} s with seed {hunt.seed}, the hunt in {hunt.package} made {calls}"
    if hunt.tried_under:
        counts = ", ".join(f"{count:,} under {condition}" for condition, count in hunt.tried_under.items())
        yield f"of the {plural(hunt.returned, 'callable')} that returned, it tried {counts}"
    for condition, error in hunt.errors_under.items():
        yield f"some calls could not be tried under {condition}: {one_line(error, _LONGEST_ERROR)}"
    for reason, names in hunt.left_out.items():
        yield f"left out ({reason}): {listed(names)}"
    if hunt.too_slow:
        yield f"not reported, since the call may only have been slow: {listed(hunt.too_slow)}"
    if hunt.refused:
        yield f"not reported, since the process exited, met a cap or aborted over a huge size: {listed(hunt.refused)}"
    if hunt.unreproduced:
        saved = f" in {listed(hunt.unreproduced_in)}, saved under `unconfirmed`" if hunt.unreproduced_in else ""
        yield f"not reported, since a new process did not crash again: {plural(hunt.unreproduced, 'sequence')}{saved}"
    if hunt.not_the_packages:
        count = plural(hunt.not_the_packages, "sequence")
        yield f"not reported, since the process met a cap or died in the runtime's own code: {count}"

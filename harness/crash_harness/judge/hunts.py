"""Judges the results of a hunt, whose rows are the bugs that it happened to find and so differ from run to run."""

import re
from collections.abc import Iterator, Sequence

from crash_harness.diagnose.ignored_frames import library_frames
from crash_harness.judge.bugs import CellFailure, is_same_bug
from crash_harness.judge.verdicts import Precedent
from crash_harness.model.frame import Frame
from crash_harness.model.pass_evidence import HuntEvidence
from crash_harness.model.results import Cell, Failure, Results
from crash_harness.model.text import listed, plural
from crash_harness.model.vocabulary import Cause

_DEPTH = 3
_ENDING_OF_A_ROW = re.compile(r"(-\d+)?(-guard)?$")  # The rest of a row's file name is the callable.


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
    return is_same_bug(one, other) or _use_one_freed_block(one.failure, other.failure) or _overflow_alike(one, other)


def _use_one_freed_block(one: Failure, other: Failure) -> bool:
    """If only the runtime's own code touches a freed block, what freed the block is all that shows the bug."""
    if library_frames(one.frames) or library_frames(other.frames):
        return False
    return bool(_functions_of(one.freed_at)) and _functions_of(one.freed_at) == _functions_of(other.freed_at)


def _functions_of(frames: Sequence[Frame]) -> list[str | int | None]:
    return [frame.symbol or frame.offset for frame in library_frames(frames)[:_DEPTH]]


def _overflow_alike(one: CellFailure, other: CellFailure) -> bool:
    """Says whether one callable has gone outside one kind of block both times, however far."""
    if len({_ENDING_OF_A_ROW.sub("", each.cell.scenario.rpartition("/")[2]) for each in (one, other)}) > 1:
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
    for failure in cell.findings:
        same = next((each for each in earlier if is_same_hunted_bug(CellFailure(cell, failure), each)), None)
        if same is None:
            return Precedent("the baseline does not have this bug")
        if weakness := failure.identity and failure.identity.weakness:
            return Precedent(f"there is too little evidence to say that it is the baseline's: {weakness}")
        rows.append(same.cell.scenario)
    return Precedent(f"the baseline has the same bug, in {listed(set(rows))}", excuses=True)


def coverage_text(hunt: HuntEvidence) -> str:
    reached = f"the hunt reached {hunt.reached:,} of {plural(hunt.callables, 'public callable')}"
    return f"{reached}, and {hunt.returned:,} ever returned without an exception"


def notes_on(hunt: HuntEvidence) -> Iterator[str]:
    calls = f"{plural(hunt.calls, 'call')}, {hunt.guarded_calls:,} of them under guard"
    yield f"in {hunt.seconds:.0f} s with seed {hunt.seed}, the hunt in {hunt.package} made {calls}"
    for reason, names in hunt.left_out.items():
        yield f"left out ({reason}): {listed(names)}"
    if hunt.too_slow:
        yield f"not reported, since the call may only have been slow: {listed(hunt.too_slow)}"
    if hunt.refused:
        yield f"not reported, since the process exited, or died after it was refused something: {listed(hunt.refused)}"
    if hunt.unreproduced:
        yield f"not reported, since a new process did not crash again: {plural(hunt.unreproduced, 'sequence')}"
    if hunt.not_the_packages:
        count = plural(hunt.not_the_packages, "sequence")
        yield f"not reported, since the process was refused a resource or died in the runtime's own code: {count}"

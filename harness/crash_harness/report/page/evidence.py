"""Turns a failure's evidence into the records that the page shows."""

from collections.abc import Sequence
from typing import NamedTuple

from crash_harness.judge.verdicts import is_excused
from crash_harness.model.frame import MOST_FRAMES, Frame
from crash_harness.model.results import Cell, Failure
from crash_harness.model.text import plural, printable
from crash_harness.model.vocabulary import Phase
from crash_harness.report import stacks, wording
from crash_harness.report.page.records import PageFailure, PageFrame, PageStack, labelled

_SHORT_STACK = 12
_SHORT_OUTPUT = 600


class _Stack(NamedTuple):
    """One of a failure's stacks."""

    title: str
    frames: Sequence[Frame] | Sequence[str]
    blamed: int | None = None
    host: int = MOST_FRAMES  # The interpreter's frames begin at this index.


class FailureRecords:
    """Makes the record of each failure. Many cells have the very same stacks, so `stacks` has each just once."""

    def __init__(self) -> None:
        self.stacks: list[PageStack] = []
        self._numbers: dict[tuple[_Stack, bool], int] = {}

    def record(self, cell: Cell, failure: Failure, bug: int | None, decides: bool, in_full: bool) -> PageFailure:
        facts = {
            "Expected because": cell.reason if failure.expected else None,
            "Signature": failure.signature,
            "Loaded twice": "\n".join(wording.copies_texts(failure)),
            "Race": wording.race_text(failure),
            "Places": "\n".join(wording.race_places(failure)),
            "Weak evidence": wording.weakness_text(failure),
            "In": wording.process_text(failure),
            "Thread": failure.thread if failure.thread != "main" else None,
        }
        appendices: dict[str, str | None] = {}
        if in_full:
            appendices["Registers"] = "  ".join(f"{name}={value}" for name, value in failure.registers.items())
            appendices["JVM crash log"] = failure.crash_log
        return PageFailure(
            headline=wording.headline(failure),
            explanation=printable(failure.explanation),
            seen=wording.seen_text(cell, failure),
            decides=decides,
            is_known=bool(failure.expected) or is_excused(failure),
            bug=bug,
            step=failure.step,
            at_exit=failure.phase is Phase.EXIT,
            facts=labelled(facts),
            stacks=[self._number(stack, in_full) for stack in _stacks_of(failure)],
            output=_output(failure, in_full),
            appendices=labelled(appendices),
        )

    def _number(self, stack: _Stack, in_full: bool) -> int:
        number = self._numbers.setdefault((stack, in_full), len(self.stacks))
        if number == len(self.stacks):
            self.stacks.append(_stack_record(stack, in_full))
        return number


def _stacks_of(failure: Failure) -> list[_Stack]:
    blamed = stacks.blamed_index(failure)
    found = [
        _Stack("Frames", failure.frames, blamed, stacks.host_index(failure.frames, blamed)),
        _Stack("Failed allocation", failure.refused_at, host=stacks.host_index(failure.refused_at)),
        _Stack("Allocated at", failure.allocated_at, host=stacks.host_index(failure.allocated_at)),
        _Stack("Freed at", failure.freed_at, host=stacks.host_index(failure.freed_at)),
        _Stack(stacks.managed_heading(failure), failure.managed_stack),
        _Stack("Python stack", failure.python_stack),
    ]
    return [stack for stack in found if stack.frames]


def _stack_record(stack: _Stack, in_full: bool) -> PageStack:
    short = (stack.blamed or 0) + _SHORT_STACK
    kept = stack.frames if in_full else stack.frames[:short]
    cut = ""
    if len(kept) < len(stack.frames):
        cut = f"Cut for size: results.json has {plural(len(stack.frames) - len(kept), 'more frame')}."
    elif len(kept) >= MOST_FRAMES:
        cut = f"Cut: recording stops at about {MOST_FRAMES} frames, so the stack may go on."
    frames = [_frame_record(frame) for frame in kept]
    return PageStack(stack.title, frames, stack.blamed, folded_from=min(stack.host, short), cut=cut)


def _frame_record(frame: Frame | str) -> PageFrame:
    if isinstance(frame, str):
        return PageFrame(printable(frame))
    place = printable(stacks.place_text(frame))
    source = stacks.source_line(frame.file, frame.line) if frame.file and frame.line else ""
    if frame.symbol:
        return PageFrame(printable(frame.symbol), place, source, frame.inlined)
    return PageFrame(place or "?", "", source, frame.inlined)


def _output(failure: Failure, in_full: bool) -> str:
    output = printable(failure.output).rstrip()
    if in_full or len(output) <= _SHORT_OUTPUT:
        return output
    return "[... cut for size: results.json has more ...]\n" + output[-_SHORT_OUTPUT:]

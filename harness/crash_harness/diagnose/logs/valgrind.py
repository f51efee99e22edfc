"""Reads the text output of valgrind's memcheck: its errors about the heap, and its note of a fatal signal."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import make_frame, with_source_line
from crash_harness.diagnose.logs.scanning import ADDRESS, find_hex, sections
from crash_harness.diagnose.logs.signals import FATAL_SIGNAL
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.frame import MOST_FRAMES, Frame
from crash_harness.model.misuse import Misuse, Slip

SOURCE = "valgrind"
_HEAD = re.compile(
    r"(?:^|== )(?P<error>Invalid (?:read|write) of size \d{1,9}|Invalid free\(\)"
    r"|Syscall param \S{1,99} points to unaddr)"
    rf"|Process terminating with default action of signal \d\d? \((?P<signal>{FATAL_SIGNAL})\)",
    re.MULTILINE,
)
_PREFIX = re.compile(r"^ *==[\d:. ]{1,40}== ?", re.MULTILINE)
_FRAME = re.compile(rf"\s*(?:at|by) {ADDRESS}: (?P<symbol>.*?)(?: \((?:in (?P<module>[^()]+)|[^()]+:\d+)\))?$")
_ACCESS = re.compile(r"Invalid (?P<access>read|write) of size (?P<size>\d{1,9})")
_BLOCK = re.compile(
    r"is (?P<distance>[\d,]{1,24}) bytes (?P<where>inside|after|before) a block of size (?P<size>[\d,]{1,24}) "
    r"(?P<state>alloc|free)'d"
)
_NEAR_NULL = re.compile(r"Address (0x[0-9a-f]{1,3}) is not stack'd")  # No access there can succeed.
_PYMALLOC = re.compile(r"_?PyObject_(?:Free|Realloc)|address_in_range")
_VALGRIND_FILES = ("vg_replace_", "vgpreload_")


@dataclass(frozen=True)
class ReportSection:
    """A line of a report and the stack below it. An error has one for the access, and one or two for the block."""

    text: str
    frames: tuple[Frame, ...] = ()


def read(text: str) -> Iterator[LogFinding]:
    blocks = set()
    is_cut_short = "Process terminating" not in text
    for head, body in sections(_HEAD, text):
        passages = _passages(body)
        if _is_harmless(passages):
            continue
        if head["signal"]:
            yield LogFinding(head.start(), SOURCE, FindingRole.FAULT, _death(head["signal"], body, passages))
        elif (evidence := heap_error(passages)) and block_of(evidence) not in blocks:
            blocks.add(block_of(evidence))
            yield LogFinding(head.start(), SOURCE, FindingRole.FAULT, evidence)
        elif is_cut_short and len(passages) > 1 and (null := _NEAR_NULL.search(passages[1].text)):
            evidence = Evidence(signal="SIGSEGV", address=int(null[1], 16), frames=passages[0].frames)
            yield LogFinding(head.start(), SOURCE, FindingRole.FAULT, evidence)
        elif is_cut_short and not blocks and _lacks_its_address(passages):
            yield LogFinding(
                head.start(), SOURCE, FindingRole.STACK, Evidence(frames=passages[0].frames), is_proof=True
            )


def _lacks_its_address(passages: Sequence[ReportSection]) -> bool:
    """Returns whether the paste ends in the stack of a bad access, before the line that says what was accessed."""
    if not passages or not passages[0].frames:
        return False
    return not any("Address 0x" in passage.text for passage in passages)


def _is_harmless(passages: Sequence[ReportSection]) -> bool:
    """Returns whether the loader or Python's allocator made the bad read. Both read past their blocks by design."""
    if not passages or "Invalid read" not in passages[0].text:
        return False
    functions = [frame.symbol or "" for frame in passages[0].frames]
    if functions[:1] and _PYMALLOC.fullmatch(functions[0]):
        return True
    return "is_dst" in functions[:2]


def heap_error(passages: Sequence[ReportSection]) -> Evidence | None:
    """Returns the misuse of the heap, or None for any other error. A real fault is reported again as a signal."""
    what, about, allocation, *_ = *passages, ReportSection(""), ReportSection("")
    block = _BLOCK.search(about.text)
    if "Invalid free" in what.text and block is None:
        return Evidence(frames=what.frames, misuse=Misuse(Slip.FREE_OF_NO_BLOCK))
    access = _ACCESS.search(what.text)
    if block is None and access and 'in arena "client"' in about.text:
        misuse = Misuse(Slip.OUTSIDE, access=access["access"], size=int(access["size"]))
        return Evidence(frames=what.frames, misuse=misuse)
    if block is None:
        return None
    is_freed = block["state"] == "free"
    misuse = Misuse(
        Slip.BEFORE if block["where"] == "before" else Slip.PAST,
        int(block["size"].replace(",", "")),
        int(block["distance"].replace(",", "")),
        access["access"] if access else None,
        int(access["size"]) if access else None,
        allocated_at=allocation.frames if is_freed else about.frames,
        freed_at=about.frames if is_freed else (),
    )
    if "Invalid free" in what.text:
        misuse = replace(misuse, slip=Slip.SECOND_FREE if is_freed and not misuse.distance else Slip.FREE_OF_NO_BLOCK)
    elif block["where"] == "inside":
        # An access that starts inside a live block is wrong because of where it ends.
        misuse = replace(misuse, slip=Slip.AFTER_FREE) if is_freed else replace(misuse, distance=0)
    return Evidence(frames=what.frames, misuse=misuse)


def block_of(evidence: Evidence) -> object:
    """Returns a key that groups the errors of one bug, by kind and allocation site. valgrind goes on after an error."""
    assert evidence.misuse
    misuse = evidence.misuse
    return misuse.allocated_at or misuse.freed_at or evidence.frames, misuse.slip


def _death(signal: str, body: str, passages: Sequence[ReportSection]) -> Evidence:
    return Evidence(
        signal=signal,
        address=find_hex(rf"(?:mapped region|permissions for mapped region) at address ({ADDRESS})", body[:600]),
        frames=next((passage.frames for passage in passages[:3] if passage.frames), ()),
        facts=frozenset({Fact.STACK_EDGE} if "Stack overflow in thread" in body[:600] else ()),
    )


def _passages(body: str) -> list[ReportSection]:
    passages: list[ReportSection] = []
    for line in _PREFIX.sub("", body[:100_000]).split("\n"):
        if not line.strip():
            break
        frame = _FRAME.match(line.rstrip())
        if frame is None:
            passages.append(ReportSection(line))
        elif passages and len(passages[-1].frames) < MOST_FRAMES:
            passages[-1] = replace(passages[-1], frames=(*passages[-1].frames, _frame(frame)))
    return passages


def _frame(line: re.Match[str]) -> Frame:
    """Parses a frame. valgrind's own malloc and memcpy get its module's name, so that they are ignored frames."""
    module = "vgpreload_memcheck" if any(name in line[0] for name in _VALGRIND_FILES) else line["module"]
    return with_source_line(make_frame(module, line["symbol"].removeprefix("(below main)")), line[0])

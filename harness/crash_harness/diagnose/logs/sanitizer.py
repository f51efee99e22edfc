"""Reads the fatal reports of AddressSanitizer and its kin. Leaks and undefined-behaviour warnings are no crashes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import make_frame, with_its_top, with_source_line
from crash_harness.diagnose.logs.scanning import (
    ADDRESS,
    FrameLines,
    facts_in,
    find_hex,
    find_text,
    first_stack,
    sections,
)
from crash_harness.diagnose.logs.signals import has_fault_address
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.frame import Frame
from crash_harness.model.misuse import Misuse, Slip

_HEAD = re.compile(r"ERROR: (?!Leak)\w{1,20}Sanitizer: (?P<kind>[\w-]{1,40}).*")
_SUMMARY = re.compile(
    r"(?:SUMMARY: |(?=AddressSanitizer: \S{1,40} on (?:unknown )?address 0x))"  # A title may quote the first line.
    r"AddressSanitizer: (?P<kind>[A-Za-z][\w-]{1,40}).*"
)
_FRAME = re.compile(rf"(?:#|^ {{0,9}})(?P<n>\d{{1,4}}) +(?P<pc>{ADDRESS}) +(?:in )?(?P<rest>.*)", re.MULTILINE)
_BINARY = re.compile(rf"\((?P<module>[^()\s]+?)(?::\w+)?\+(?P<offset>{ADDRESS})\)$")
_SOURCE_LOCATION = re.compile(r" (?:\S+:\d+|\S*/\S+)$|\(<unknown module>\)")
_PAST_SYMBOL = re.compile(r"\+0x\w{1,16}(?: \([^()]{0,400})?$")  # The bracket stays open in a clipped line.
_ACCESS = re.compile(r"(?P<access>READ|WRITE) of size (?P<size>\d{1,18})")
_BLOCK = re.compile(
    r"is located (?P<distance>\d{1,18}) bytes (?P<where>to the right of|after|to the left of|before|inside of) "
    r"(?P<size>\d{1,18})-byte region"
)
_SLIPS = {"to the right of": Slip.PAST, "after": Slip.PAST, "to the left of": Slip.BEFORE, "before": Slip.BEFORE}
_SIGNALS = {
    "SEGV": "SIGSEGV",
    "BUS": "SIGBUS",
    "FPE": "SIGFPE",
    "ILL": "SIGILL",
    "ABRT": "SIGABRT",
    "TRAP": "SIGTRAP",
    "access-violation": "SIGSEGV",
}


def read(text: str) -> Iterator[LogFinding]:
    # The summary repeats the first line, so it counts only where it was pasted alone.
    heading = _HEAD if _HEAD.search(text) else _SUMMARY
    for head, body in sections(heading, text):
        yield LogFinding(head.start(), "sanitizer", FindingRole.FAULT, _evidence(head, body))


def _evidence(head: re.Match[str], body: str) -> Evidence:
    headline = head[0]
    signal = _SIGNALS.get(head["kind"])
    facts = facts_in(body[:1500], {Fact.NON_CANONICAL: "high value address"})
    address = None
    if has_fault_address(signal, facts):
        address = find_hex(rf"address ({ADDRESS})", headline)
    pc = find_hex(rf"\(pc ({ADDRESS})", headline)
    return Evidence(
        signal=signal,
        address=address,
        access="execute" if address == pc else _stated_access(body),
        facts=facts,
        frames=_stack_in(body),
        misuse=_misuse(head["kind"], body),
        last_words="" if signal else headline,
    )


def _stack_in(text: str) -> tuple[Frame, ...]:
    """Returns the first stack in the text. A frame is inlined if it has the same address as the next frame."""
    lines = to_the_last_caller(first_stack(_FRAME, text))
    frames = []
    for line, following in zip_longest(lines, lines[1:]):
        frame = frame_of(line["rest"])
        is_inlined = frame.line and following and following["pc"] == line["pc"]
        frames.append(replace(frame, inlined=True) if is_inlined else frame)
    return with_its_top(lines, frames)


def to_the_last_caller(lines: FrameLines) -> FrameLines:
    """Drops the frame at address 0 that a sanitizer prints when its unwinder runs off the end of a stack."""
    if len(lines) > 1 and "<null>+0x0" in lines[-1]["rest"]:
        return lines[:-1]
    return lines


def _misuse(kind: str, body: str) -> Misuse | None:
    block = _BLOCK.search(body)
    if block is None or not (kind.startswith("heap-") or kind == "attempting"):
        return None
    access = _ACCESS.search(body[:1000])
    slip = _SLIPS.get(block["where"], Slip.AFTER_FREE if kind == "heap-use-after-free" else Slip.PAST)
    distance = 0 if slip is Slip.PAST and block["where"] == "inside of" else int(block["distance"])
    if kind == "attempting":
        slip = Slip.SECOND_FREE if "attempting double-free" in body[:200] else Slip.FREE_OF_NO_BLOCK
    return Misuse(
        slip,
        int(block["size"]),
        distance,
        access["access"].lower() if access else None,
        int(access["size"]) if access else None,
        allocated_at=_stack_in(body.partition("allocated by thread")[2]),
        freed_at=_stack_in(body.partition("freed by thread")[2]),
    )


def _stated_access(body: str) -> str | None:
    access = find_text(r"caused by a (READ|WRITE)", body)
    return access.lower() if access else None


def frame_of(text: str) -> Frame:
    """Parses a frame, whose text ends in its module and offset, in its place in the source, or in both."""
    text = text.partition(" (BuildId")[0]
    binary = _BINARY.search(text)
    if binary is None:
        symbol = _PAST_SYMBOL.sub("", _SOURCE_LOCATION.sub("", text))
        return with_source_line(make_frame(None, symbol), text)
    before = text[: binary.start()].rstrip().removesuffix("<null>").rstrip()
    symbol = _PAST_SYMBOL.sub("", _SOURCE_LOCATION.sub("", before)).removeprefix("<null>")
    return with_source_line(make_frame(binary["module"], symbol, int(binary["offset"], 16)), before)

"""Fatal reports of AddressSanitizer and its kin. Leaks and undefined-behaviour warnings are no crashes."""

import re
from collections.abc import Iterator

from harness.diagnose.logs.clues import Clue, Role
from harness.diagnose.logs.frames import make_frame
from harness.diagnose.logs.scanning import (
    ADDRESS,
    facts_in,
    find_hex,
    find_text,
    first_stack,
    sections,
)
from harness.diagnose.logs.signals import MEMORY_SIGNALS
from harness.model.evidence import Evidence, Frame
from harness.model.facts import Fact

_HEAD = re.compile(r"ERROR: (?!Leak)\w{1,20}Sanitizer: (?P<kind>[\w-]{1,40}).*")
_SUMMARY = re.compile(r"SUMMARY: AddressSanitizer: (?P<kind>[A-Za-z][\w-]{1,40}).*")
_FRAME = re.compile(rf"(?:#|^ {{0,9}})(?P<n>\d{{1,4}}) +{ADDRESS} +(?:in )?(?P<rest>.*)", re.MULTILINE)
_BINARY = re.compile(rf"\((?P<module>[^()\s]+?)(?::\w+)?\+(?P<offset>{ADDRESS})\)$")
_SOURCE_LOCATION = re.compile(r" (?:\S+:\d+|\S*/\S+)$|\(<unknown module>\)")
_SIGNALS = {
    "SEGV": "SIGSEGV",
    "BUS": "SIGBUS",
    "FPE": "SIGFPE",
    "ILL": "SIGILL",
    "ABRT": "SIGABRT",
    "TRAP": "SIGTRAP",
    "access-violation": "SIGSEGV",
}


def read(text: str) -> Iterator[Clue]:
    # The summary repeats the first line, so it counts only where it was pasted alone.
    heading = _HEAD if _HEAD.search(text) else _SUMMARY
    for head, body in sections(heading, text):
        yield Clue(head.start(), "sanitizer", Role.FAULT, _evidence(head, body))


def _evidence(head: re.Match[str], body: str) -> Evidence:
    headline = head[0]
    signal = _SIGNALS.get(head["kind"])
    facts = facts_in(body[:1500], {Fact.NON_CANONICAL: "high value address"})
    address = None
    if signal in MEMORY_SIGNALS and Fact.NON_CANONICAL not in facts:
        address = find_hex(rf"address ({ADDRESS})", headline)
    pc = find_hex(rf"\(pc ({ADDRESS})", headline)
    return Evidence(
        signal=signal,
        address=address,
        access="execute" if address == pc else _stated_access(body),
        facts=facts,
        frames=tuple(_frame(line["rest"]) for line in first_stack(_FRAME, body)),
        last_words="" if signal else headline,
    )


def _stated_access(body: str) -> str | None:
    access = find_text(r"caused by a (READ|WRITE)", body)
    return access.lower() if access else None


def _frame(text: str) -> Frame:
    """A frame ends in its module and offset, or else in its place in the source."""
    text = text.partition(" (BuildId")[0]
    binary = _BINARY.search(text)
    if binary is None:
        return make_frame(None, _SOURCE_LOCATION.sub("", text))
    symbol = re.sub(r"\+0x\w+ ?$", "", text[: binary.start()])
    return make_frame(binary["module"], symbol, int(binary["offset"], 16))

"""Reads Android's tombstones from a file, logcat or the Play Console. A logger's prefix may start any line."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile

from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import after_signal_handler, make_frame, with_its_top
from crash_harness.diagnose.logs.scanning import (
    ADDRESS,
    HEX,
    FrameLines,
    facts_in,
    find_hex,
    find_text,
    first_stack,
    sections,
)
from crash_harness.diagnose.logs.signals import FATAL_SIGNAL, has_fault_address
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.frame import MOST_FRAMES, Frame

_HEAD = re.compile(
    rf"(?P<brief>Fatal )?signal \d\d? \((?P<signal>{FATAL_SIGNAL})\)(?:, code -?\d| at {ADDRESS} \(code)[^\n]{{0,200}}"
)
# Frame lines that follow "native:" belong to a dump of every thread, and not to the crash.
_FRAME = re.compile(
    rf"(?<!native: )#(?P<n>\d{{2,3}}) {{1,4}}pc (?P<offset>{HEX}) {{1,4}}(?P<module>\S{{1,400}})"
    r"(?: \(offset \w{1,20}\))?(?: \((?!BuildId)(?P<symbol>.{1,2000}?)(?:\+(?P<past>\d{1,9}))?\)(?= \(BuildId|$))?",
    re.MULTILINE,
)
_JAVA_METHOD = re.compile(r"(?:[a-z]\w{0,60}\.){2,20}[\w$]{1,200}\.[\w$<>]{1,200}$")
_FACTS = {
    Fact.NON_CANONICAL: r"SI_KERNEL",
    Fact.RAISED: r"SI_(?:USER|TKILL|QUEUE)",
    Fact.PROTECTED: r"SEGV_ACCERR",
}
_ARCHES = {"arm64": "arm64", "x86_64": "x86_64", "x86": "x86", "arm": "arm"}


def read(text: str) -> Iterator[LogFinding]:
    reports = list(sections(_HEAD, text))
    arch = _ARCHES.get(find_text(r"ABI: '(\w{1,9})'", text) or "")
    for head, body in reports:
        # The C library logs one line, and then the system writes the tombstone.
        source = "android-libc" if head["brief"] else "android"
        evidence = replace(_fault(head, body), arch=arch)
        yield LogFinding(head.start(), source, FindingRole.FAULT, _with_stack(evidence, _first_stack(body)))
    if not reports and (stack := _first_stack(text)) and int(stack[0]["n"]) == 0:
        evidence = _with_stack(Evidence(os="android", arch=arch), stack)
        if any(frame.symbol == "abort" for frame in evidence.frames[:4]):
            evidence = replace(evidence, signal="SIGABRT")
        yield LogFinding(stack[0].start(), "android", FindingRole.FAULT, evidence)


def _first_stack(text: str) -> FrameLines:
    """Returns the lines of the first stack. The Play Console has at times given every frame the number 0."""
    lines = list(islice(_FRAME.finditer(text), MOST_FRAMES))
    unnumbered = list(takewhile(lambda line: int(line["n"]) == 0, lines))
    return unnumbered if len(unnumbered) > 2 else first_stack(_FRAME, text)


def _fault(head: re.Match[str], body: str) -> Evidence:
    facts = facts_in(head[0], _FACTS)
    address = None
    if has_fault_address(head["signal"], facts):
        address = find_hex(rf"(?:fault addr|\) at) ({HEX})", head[0])
    facts |= facts_in(body[:1000], {Fact.STACK_EDGE: r"Cause: [^\n]{0,99}stack overflow"})
    return Evidence(signal=head["signal"], os="android", address=address, facts=facts)


def _with_stack(evidence: Evidence, stack: FrameLines) -> Evidence:
    methods = [line["symbol"] for line in stack if _JAVA_METHOD.match(line["symbol"] or "")]
    frames = [_frame(line) for line in stack if line["symbol"] not in methods]
    return replace(evidence, frames=after_signal_handler(with_its_top(stack, frames)), managed_stack=tuple(methods))


def _frame(line: re.Match[str]) -> Frame:
    if line["module"].startswith(("<", "[anon")):
        return Frame()
    library = line["module"].rpartition("!")[2]  # The library may lie inside the app's archive.
    return make_frame(library, line["symbol"], int(line["offset"], 16), int(line["past"] or 0))

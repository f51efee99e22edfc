"""Reads Julia's report of a fatal signal, whose stack mixes C functions with Julia functions."""

import re
from collections.abc import Iterator
from dataclasses import replace

from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import make_frame
from crash_harness.diagnose.logs.scanning import ADDRESS, first_stack, sections
from crash_harness.diagnose.logs.signals import DESCRIBED_SIGNALS, WINDOWS_EXCEPTIONS
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.frame import Frame

# The signal and its code are written as (11.1) or as 11 (1), depending on the release.
_HEAD = re.compile(
    rf"signal (?:\(\d\d?\.?|\d\d? \()(?P<code>-?\d{{0,3}})\): (?P<words>(?i:{'|'.join(DESCRIBED_SIGNALS)}))"
    rf"|Exception: EXCEPTION_(?P<windows>{'|'.join(WINDOWS_EXCEPTIONS)}) at {ADDRESS} --"
)
_FRAME = re.compile(
    r"^ {0,9}(?:(?P<symbol>\S{1,2000}|macro expansion|top-level scope) at (?P<path>[^\n]{1,400}?)"
    r"(?::(?P<line>\d{1,7})| \(unknown line\))(?P<inlined> \[inlined\])?"
    rf"|unknown function \(ip: {ADDRESS}\)(?: at (?P<module>\S{{1,400}}))?)$",
    re.MULTILINE,
)
_NO_ADDRESS = "128"


def read(text: str) -> Iterator[LogFinding]:
    for head, body in sections(_HEAD, text):
        frames = []
        own_functions = []
        for line in first_stack(_FRAME, body):
            if (line["path"] or "").endswith((".jl", "]", "none")):
                own_functions.append(f"{line['symbol']} ({line['path']}:{line['line'] or '?'})")
            elif not own_functions:  # The C frames below a Julia function belong to Julia's runtime.
                frames.append(_frame(line))
        evidence = replace(
            _fault(head), frames=tuple(frames), managed_stack=tuple(own_functions), managed_runtime="julia"
        )
        yield LogFinding(head.start(), "julia", FindingRole.FAULT, evidence)


def _fault(head: re.Match[str]) -> Evidence:
    if head["windows"]:
        return WINDOWS_EXCEPTIONS[head["windows"]]
    facts = frozenset({Fact.NON_CANONICAL} if head["code"] == _NO_ADDRESS else ())
    return Evidence(signal=DESCRIBED_SIGNALS.get(head["words"].lower()), facts=facts)


def _frame(line: re.Match[str]) -> Frame:
    if line["line"]:
        frame = make_frame(None, line["symbol"])
        return replace(frame, file=line["path"], line=int(line["line"]), inlined=bool(line["inlined"]))
    return make_frame(line["path"] or line["module"], line["symbol"])

"""Reads what minidump_stackwalk prints for a Breakpad or Crashpad dump, such as Electron's."""

import re
from collections.abc import Iterator
from dataclasses import replace

from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import make_frame, with_its_top
from crash_harness.diagnose.logs.scanning import ADDRESS, facts_in, find_hex, first_stack, parse_hex, sections
from crash_harness.diagnose.logs.signals import FATAL_SIGNAL, MACH_SIGNALS, WINDOWS_EXCEPTIONS, has_fault_address
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.frame import Frame

# Crash-reporting services show Apple's pair of codes without the label.
_HEAD = re.compile(
    r"(?:Crash reason: {1,9}|(?=EXC_\w{1,20} / (?:KERN|EXC)_))"
    rf"(?:(?P<signal>{FATAL_SIGNAL})|(?P<mach>{'|'.join(MACH_SIGNALS)})"
    rf"|EXCEPTION_(?P<windows>{'|'.join(WINDOWS_EXCEPTIONS)}))[^\n]{{0,80}}"
)
_CRASHED = re.compile(r"Thread \d{1,5} [^\n]{0,80}?\(crashed\)")
_FRAME = re.compile(
    r"^ {0,9}(?P<n>\d{1,4})  (?P<module>[^\n!+]{1,200}?)"
    rf"(?:!(?P<symbol>[^\n]{{1,2000}}?)(?: \[[^\n]{{1,400}}\]| \+ {ADDRESS})?| \+ (?P<offset>{ADDRESS}))?$",
    re.MULTILINE,
)
_FACTS = {
    Fact.NON_CANONICAL: r"GPFLT|SI_KERNEL",
    Fact.PROTECTED: r"KERN_PROTECTION_FAILURE|SEGV_ACCERR",
    Fact.RAISED: r"SI_(?:USER|TKILL)",
}


def read(text: str) -> Iterator[LogFinding]:
    for head, body in sections(_HEAD, text):
        fault = _fault(head)
        facts = facts_in(head[0], _FACTS)
        address = None
        if has_fault_address(fault.signal, facts):
            address = find_hex(rf"Crash address: {{1,9}}({ADDRESS})", body)
        evidence = replace(fault, address=address, facts=fault.facts | facts, frames=_crashed_frames(body))
        yield LogFinding(head.start(), "minidump", FindingRole.FAULT, evidence)


def _fault(head: re.Match[str]) -> Evidence:
    if head["windows"]:
        return WINDOWS_EXCEPTIONS[head["windows"]]
    if head["mach"]:
        return Evidence(signal=MACH_SIGNALS[head["mach"]], os="macos")
    return Evidence(signal=head["signal"])


def _crashed_frames(body: str) -> tuple[Frame, ...]:
    crashed = _CRASHED.search(body)
    if crashed is None:
        return ()  # The crashed thread is not among those that were pasted.
    lines = first_stack(_FRAME, body[crashed.end() :])
    return with_its_top(lines, [_frame(line) for line in lines])


def _frame(line: re.Match[str]) -> Frame:
    if line["module"].startswith("0x"):
        return Frame()
    symbol = None if line["symbol"] == "<name omitted>" else line["symbol"]
    return make_frame(line["module"], symbol, parse_hex(line["offset"]))

"""Reads the stop reasons and backtraces of lldb and Xcode."""

import re
from collections.abc import Iterator
from itertools import groupby

from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import make_frame, with_its_top, with_source_line, with_stack
from crash_harness.diagnose.logs.scanning import (
    ADDRESS,
    FrameLines,
    facts_in,
    find_hex,
    find_text,
    first_stack,
    sections,
    stacks,
)
from crash_harness.diagnose.logs.signals import FATAL_SIGNAL, MACH_SIGNALS
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.frame import Frame

_HEAD = re.compile(
    rf"(?:stop reason = |Thread \d{{1,5}}: )(?:signal (?P<signal>{FATAL_SIGNAL})|(?P<mach>{'|'.join(MACH_SIGNALS)}))"
    r"(?P<rest>.*)"
)
_FRAME = re.compile(rf"frame (?:[\w/.-]{{0,60}}#)?(?P<n>\d{{1,5}}): (?P<pc>{ADDRESS})(?: (?P<rest>.+))?")
_MODULE_AND_SYMBOL = re.compile(r"(?P<module>[^`\s]+)`(?P<symbol>.*)")
# Markdown may swallow the backtick between the module and the symbol.
_LIBRARY_AND_SYMBOL = re.compile(r"(?P<module>\S+?\.(?:dylib|so(?:\.\d+)*))(?P<symbol>.*)")
_END_OF_SYMBOL = re.compile(r" at \S+$| at \S+:\d| \[inlined\] | \[opt\]")
_PAST_SYMBOL = re.compile(r" \+ (\d{1,12})$")
_DISASSEMBLY = r"(?m)^-> +0x\w+(?: <\+\d+>)?: +(.+)"
_FACTS = {
    Fact.NON_CANONICAL: "GPFLT",
    Fact.PROTECTED: r"code=2,|address access protected|invalid permiss",
}


def read(text: str) -> Iterator[LogFinding]:
    # `bt` prints the stop reason again, so consecutive sections with the same first line are one stop.
    for _, repeats in groupby(sections(_HEAD, text), key=lambda section: section[0].group()):
        heads, bodies = zip(*repeats, strict=True)
        yield LogFinding(heads[0].start(), "lldb", FindingRole.FAULT, _evidence(heads[0], bodies))
    if not _HEAD.search(text):
        for stack in stacks(_FRAME, text):
            evidence = with_stack(Evidence(), _frames(stack))
            yield LogFinding(
                stack[0].start(), "lldb", FindingRole.STACK, evidence, is_proof=evidence.signal is not None
            )


def _evidence(head: re.Match[str], bodies: tuple[str, ...]) -> Evidence:
    signal = head["signal"] or MACH_SIGNALS[head["mach"]]
    details = head["rest"]
    facts = facts_in(details, _FACTS)
    stack = max((first_stack(_FRAME, body) for body in bodies), key=len)

    address = None
    if Fact.NON_CANONICAL not in facts:
        address = find_hex(rf"address[=:] ?({ADDRESS})", details)
    is_bad_jump = bool(stack) and int(stack[0]["pc"], 16) == address
    instruction = _arm64_instruction(details) if signal == "SIGILL" else b""
    evidence = Evidence(
        signal=signal,
        os="macos" if head["mach"] else None,
        arch="arm64" if instruction else None,
        address=address,
        access="execute" if is_bad_jump else None,
        instruction=instruction,
        mnemonic=find_text(_DISASSEMBLY, "".join(bodies)),
        facts=facts,
    )
    return with_stack(evidence, _frames(stack))


def _arm64_instruction(details: str) -> bytes:
    """Returns the bytes of an illegal instruction, which on arm64 are the exception's subcode."""
    subcode = find_hex(rf"code=1, subcode=({ADDRESS})", details)
    if not subcode:
        return b""
    return subcode.to_bytes(8, "little")[:4]


def _frames(stack: FrameLines) -> tuple[Frame, ...]:
    frames = [with_source_line(_frame(line["rest"] or ""), line[0]) for line in stack]
    return with_its_top(stack, frames)


def _frame(text: str) -> Frame:
    parts = _MODULE_AND_SYMBOL.match(text) or _LIBRARY_AND_SYMBOL.match(text)
    if parts is None:
        return make_frame(text, None)
    symbol = _END_OF_SYMBOL.split(parts["symbol"])[0]
    if past := _PAST_SYMBOL.search(symbol):
        return make_frame(parts["module"], symbol[: past.start()], past_symbol=int(past[1]))
    return make_frame(parts["module"], symbol)

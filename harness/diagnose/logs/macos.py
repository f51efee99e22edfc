"""macOS crash reports in their text form, whole or in part."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.diagnose.logs.clues import (
    ADDRESS,
    FATAL,
    MACH_SIGNALS,
    Clue,
    Role,
    after_signal_handler,
    frame,
    marks_in,
    number,
    sections,
    stacks,
)
from harness.model.evidence import Evidence, Frame

_HEAD = re.compile(rf"Exception Type:\s{{1,30}}(?P<mach>EXC_\w{{1,30}})(?: \((?P<signal>{FATAL}))?")
_CRASHED = re.compile(r"Thread \d{1,5} Crashed")
FRAME = re.compile(
    rf"^[ \t]{{0,9}}(?P<n>\d{{1,4}})[ \t]+(?P<module>\S+(?: \S+){{0,4}}?)[ \t]+(?P<pc>{ADDRESS})"
    r"(?:[ \t]+(?P<symbol>.*?)(?: \+ (?P<past>\d{1,12})\b.*)?)?$",
    re.MULTILINE,
)


def read(text: str) -> Iterator[Clue]:
    heads, previous = list(sections(_HEAD, text)), 0
    for head, body in heads:
        # The process's details come before the exception.
        evidence = exception_evidence(
            head["signal"] or MACH_SIGNALS.get(head["mach"]), body, text[previous : head.start()]
        )
        yield Clue(head.start(), "macos", Role.FAULT, _with_crashed_thread(evidence, body))
        previous = head.end()
    if not heads and (crashed := _CRASHED.search(text)):
        signal = "SIGSEGV" if "KERN_INVALID_ADDRESS" in text else None
        yield Clue(
            crashed.start(), "macos", Role.FAULT, _with_crashed_thread(exception_evidence(signal, text, text), text)
        )


def exception_evidence(signal: str | None, details: str, process: str) -> Evidence:
    """What the text form and the JSON form say in the same words."""
    marks = marks_in(
        details,
        non_canonical=r"GPFLT",
        protected=r"KERN_PROTECTION_FAILURE",
        stack_edge=r"(?i)---> +stack guard|Thread stack size exceeded|stack guard region",
    )
    address = number(rf"(?:KERN_\w{{1,30}}|EXC_ARM_DA_ALIGN|FS pagein error[^\n]{{0,40}}) at ({ADDRESS})", details)
    marks |= marks_in(process, translated=r'\(Translated\)|"translated" ?: ?true|/usr/libexec/rosetta')
    code = re.search(r"(X86|ARM)-64", process)
    arch = code and {"X86": "x86_64", "ARM": "arm64"}[code[1]]
    # On arm64, the second exception code of an illegal instruction is the instruction.
    opcode = number(r"0x0{15}1, 0x0{8}([0-9a-f]{8})", details) if (signal, arch) == ("SIGILL", "arm64") else None
    instruction = opcode.to_bytes(4, "little") if opcode else b""
    if dumped := re.search(r"\[([0-9a-f]{2})\]((?:[ -]?[0-9a-f]{2}\b){1,14})[^\n]{0,60}<==", details):
        instruction = bytes.fromhex((dumped[1] + dumped[2]).replace("-", " "))
    return Evidence(signal=signal, os="macos", arch=arch, address=address, marks=marks, instruction=instruction)


def frames_of(stack: list[re.Match[str]]) -> tuple[Frame, ...]:
    frames = []
    for match in stack:
        past, symbol = int(match["past"] or 0), match["symbol"] or ""
        from_base = symbol.startswith("0x") or symbol == match["module"]
        frames.append(frame(match["module"], None if from_base else symbol, past if from_base else None, past))
    return after_signal_handler(frames)


def _with_crashed_thread(evidence: Evidence, body: str) -> Evidence:
    crashed = _CRASHED.search(body)
    if crashed is None and re.search(r"^Thread \d{1,5}:", body, re.MULTILINE):
        return evidence  # the threads that were pasted are not the one that crashed
    return replace(evidence, frames=frames_of(next(stacks(FRAME, body[crashed.end() :] if crashed else body), [])))

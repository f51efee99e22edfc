"""Stacks that programs print themselves, and the handlers' lines that introduce them."""

import re
from collections.abc import Iterator

from harness.diagnose.logs import macos
from harness.diagnose.logs.clues import ADDRESS, FATAL, HEX, Clue, Role, after_signal_handler, frame, stacks
from harness.model.evidence import Evidence, Frame

_AT = rf"(?P<address>{ADDRESS}|\(nil\))"
_HANDLERS = {
    "glog": rf"\*\*\* (?P<signal>{FATAL}) (?:\(@{_AT}\) )?received",
    "android": rf"signal \d{{1,2}} \((?P<signal>{FATAL})\), code [^\n]{{1,60}}?(?:fault addr {_AT}|in tid|$)",
    "mpi": rf"Signal: [\w /]{{1,30}}(?:: \d+)? \((?P<number>\d\d?)\)(?:\n.*\n.*Failing at address: {_AT})?",
    "ucx": rf"Caught signal (?P<number>\d\d?) \((?:[^\n]{{1,80}} at address {_AT})?",
    "node": rf"received (?P<signal>{FATAL}) for address: {_AT}",
    "ruby": rf"\[BUG\] (?P<segv>Segmentation fault)(?: at {_AT})?",
    "r": rf"\*\*\* caught (?P<segv>segfault) \*\*\*\s+address {_AT}",
}
_FRAMES = {
    "glibc": r"(?<![^\s\]])(?P<module>[^\s()\[\]]{1,400}) ?"
    rf"\((?P<symbol>[^\s()+]*)\+(?P<past>{ADDRESS})\) ?\[{ADDRESS}\]",
    "glog": rf"(?<!PC: )@ +{ADDRESS} +(?:(?:\d+|\(unknown\)) +(?=\S))?(?P<symbol>.+)",
    "coredumpctl": rf"#(?P<n>\d{{1,4}}) +{ADDRESS} (?!in )(?P<symbol>\S+) \((?P<module>[^\s()]+)(?: \+ {ADDRESS})?\)",
    "android": rf"#(?P<n>\d\d) pc {HEX} +(?P<module>\S+)(?: \(offset \w+\))?(?: \((?!BuildId)(?P<symbol>.+?)\+\d+\))?",
    "node": rf"^ ?(?P<n>\d{{1,3}}): {ADDRESS} (?P<symbol>.*?) ?\[(?P<module>[^\]\[\n]+)\]$",
}


def read(text: str) -> Iterator[Clue]:
    for source, pattern in _HANDLERS.items():
        for match in re.finditer(pattern, text, re.MULTILINE):
            fields = match.groupdict()
            signal = "SIGSEGV" if "segv" in fields else fields.get("signal")
            faulted = match["address"] and signal in ("SIGSEGV", "SIGBUS", None)
            address = int(match["address"].replace("(nil)", "0"), 16) if faulted else None
            evidence = Evidence(signal=signal, address=address)
            yield Clue(match.start(), source, Role.FAULT, evidence, int(fields.get("number", 0)))
    for source, pattern in _FRAMES.items():
        for stack in stacks(re.compile(pattern, re.MULTILINE), text, gap=300):
            frames = after_signal_handler([_frame(match.groupdict()) for match in stack])
            yield Clue(stack[0].start(), source, Role.STACK, Evidence(frames=frames))
    if "Exception Type:" not in text and " Crashed" not in text:
        for stack in stacks(macos.FRAME, text):
            if stack[0]["past"]:
                yield Clue(stack[0].start(), "macos", Role.STACK, Evidence(frames=macos.frames_of(stack)))


def _frame(fields: dict[str, str]) -> Frame:
    past = int(fields.get("past", "0"), 16)
    return frame(fields.get("module"), fields["symbol"], None if fields["symbol"] else past or None, past)

"""lldb's and Xcode's stop reasons and backtraces."""

import re
from collections.abc import Iterator
from itertools import groupby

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

_HEAD = re.compile(
    rf"(?:stop reason = |Thread \d{{1,5}}: )(?:signal (?P<signal>{FATAL})|(?P<mach>{'|'.join(MACH_SIGNALS)}))"
    r"(?P<rest>.*)"
)
_FRAME = re.compile(rf"frame (?:[\w/.-]{{0,60}}#)?(?P<n>\d{{1,5}}): (?P<pc>{ADDRESS})(?: (?P<rest>.+))?")


def read(text: str) -> Iterator[Clue]:
    # `bt` repeats the stop reason.
    for _, repeats in groupby(sections(_HEAD, text), key=lambda section: section[0][0]):
        heads, bodies = zip(*repeats, strict=True)
        yield Clue(heads[0].start(), "lldb", Role.FAULT, _evidence(heads[0], bodies))
    if not _HEAD.search(text):
        for stack in stacks(_FRAME, text):
            yield Clue(
                stack[0].start(), "lldb", Role.STACK, Evidence(frames=after_signal_handler(list(map(_frame, stack))))
            )


def _evidence(head: re.Match[str], bodies: tuple[str, ...]) -> Evidence:
    stack = max((next(stacks(_FRAME, body), []) for body in bodies), key=len)
    marks = marks_in(head["rest"], non_canonical="GPFLT", protected=r"code=2,|address access protected|invalid permiss")
    address = None if "non-canonical" in marks else number(rf"address[=:] ?({ADDRESS})", head["rest"])
    signal = head["signal"] or MACH_SIGNALS[head["mach"]]
    disassembly = re.search(r"^-> +0x\w+(?: <\+\d+>)?: +(.+)", "".join(bodies), re.MULTILINE)
    opcode = number(rf"code=1, subcode=({ADDRESS})", head["rest"]) if signal == "SIGILL" else None
    return Evidence(
        signal=signal,
        os="macos" if head["mach"] else None,
        arch="arm64" if opcode else None,
        address=address,
        access="execute" if stack and int(stack[0]["pc"], 16) == address else None,
        instruction=opcode.to_bytes(8, "little")[:4] if opcode else b"",
        mnemonic=disassembly and disassembly[1],
        marks=marks,
        frames=after_signal_handler(list(map(_frame, stack))),
    )


def _frame(match: re.Match[str]) -> Frame:
    # Markdown eats the backtick between module and symbol.
    parts = re.match(r"([^`\s]+)`(.*)|(\S+?\.(?:dylib|so(?:\.\d+)*))(.*)|(.*)", match["rest"] or "")
    assert parts
    symbol = re.split(r" at \S+$| at \S+:\d| \[inlined\] | \[opt\]", parts[2] or parts[4] or "")[0]
    name, _, past = symbol.rpartition(" + ") if re.search(r" \+ \d{1,12}$", symbol) else (symbol, "", "0")
    return frame(parts[1] or parts[3] or parts[5], name, past_symbol=int(past))

"""The Go runtime's dump after a signal, as in a cgo call."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.diagnose.logs.clues import ADDRESS, FATAL, WINDOWS_FAULTS, Clue, Role, marks_in, number, sections
from harness.model.evidence import Evidence, Frame

_HEAD = re.compile(
    rf"\[signal (?:(?P<named>{FATAL})|0x(?P<number>[0-9a-f]) ).*"
    rf"|(?P<signal>{FATAL}): [a-z -]{{4,30}}\s+PC=.*"
    rf"|Exception 0x(?P<code>{'|'.join(WINDOWS_FAULTS)}) {ADDRESS} (?P<address>{ADDRESS})"
)


def read(text: str) -> Iterator[Clue]:
    for head, body in sections(_HEAD, text):
        evidence = WINDOWS_FAULTS.get(head["code"], Evidence(signal=head["named"] or head["signal"]))
        marks = marks_in(head[0], non_canonical=r"code=(0x80|128)\b")
        address = int(head["address"], 16) if head["address"] else number(rf"addr=({ADDRESS})", head[0])
        pc = number(rf"(?i:pc)=({ADDRESS})", head[0])
        code = re.search(r"instruction bytes:((?: 0x[0-9a-f]{1,2}\b){1,15})", body)
        # Go cannot see C's frames, but the first goroutine names the C function that it called.
        called = re.search(r"\._C2?func_(\w+)", re.split(r"\ngoroutine \d+ \[(?!syscall|running|idle)", body)[0])
        evidence = replace(
            evidence,
            address=0 if pc == 0 else None if marks else address,
            access="execute" if pc == 0 else None,
            marks=evidence.marks | marks,
            instruction=bytes(int(word, 16) for word in code[1].split()) if code else b"",
            frames=(Frame(symbol=called[1]),) if called else (),
        )
        yield Clue(head.start(), "go", Role.FAULT, evidence, int(head["number"] or "0", 16))

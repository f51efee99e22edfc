"""Fatal reports of AddressSanitizer and its kin. Leaks and undefined-behaviour warnings are no crashes."""

import re
from collections.abc import Iterator

from harness.diagnose.logs.clues import ADDRESS, Clue, Role, frame, marks_in, number, sections, stacks
from harness.model.evidence import Evidence, Frame

_HEAD = re.compile(r"ERROR: (?!Leak)\w{1,20}Sanitizer: (?P<kind>[\w-]{1,40}).*")
_SUMMARY = re.compile(r"SUMMARY: AddressSanitizer: (?P<kind>[A-Za-z][\w-]{1,40}).*")
_FRAME = re.compile(rf"(?:#|^ {{0,9}})(?P<n>\d{{1,4}}) +{ADDRESS} +(?:in )?(?P<rest>.*)", re.MULTILINE)
_SIGNALS = {name: f"SIG{name}" for name in ("SEGV", "BUS", "FPE", "ILL", "ABRT", "TRAP")} | {
    "access-violation": "SIGSEGV"
}


def read(text: str) -> Iterator[Clue]:
    for head, body in sections(_HEAD if _HEAD.search(text) else _SUMMARY, text):
        signal = _SIGNALS.get(head["kind"])
        marks = marks_in(body[:1500], non_canonical="high value address")
        address = number(rf"address ({ADDRESS})", head[0]) if signal in ("SIGSEGV", "SIGBUS") and not marks else None
        access = re.search(r"caused by a (READ|WRITE)", body)
        evidence = Evidence(
            signal=signal,
            address=address,
            access="execute" if address == number(rf"\(pc ({ADDRESS})", head[0]) else access and access[1].lower(),
            marks=marks,
            frames=tuple(_frame(match["rest"]) for match in next(stacks(_FRAME, body), [])),
            last_words="" if signal else head[0],
        )
        yield Clue(head.start(), "sanitizer", Role.FAULT, evidence)


def _frame(text: str) -> Frame:
    text = text.partition(" (BuildId")[0]
    if binary := re.search(rf"\(([^()\s]+?)(?::\w+)?\+({ADDRESS})\)$", text):
        return frame(binary[1], re.sub(r"\+0x\w+ ?$", "", text[: binary.start()]), int(binary[2], 16))
    return frame(None, re.sub(r" (?:\S+:\d+|\S*/\S+)$|\(<unknown module>\)", "", text))

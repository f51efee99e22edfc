"""Python's faulthandler, which pytest switches on."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.diagnose.logs.clues import (
    DESCRIBED_SIGNALS,
    MOST_FRAMES,
    WINDOWS_FAULTS,
    Clue,
    Role,
    frame,
    sections,
)
from harness.model.evidence import Evidence

_WINDOWS = {"access violation": "c0000005", "stack overflow": "c00000fd", "int divide by zero": "c0000094"}
_HEAD = re.compile(
    rf"Fatal Python error: (?:\(pygame parachute\) )?(?P<posix>(?i:{'|'.join(DESCRIBED_SIGNALS)}))"
    rf"|Windows fatal exception: (?:(?P<windows>{'|'.join(_WINDOWS)})|code 0x(?P<code>{'|'.join(WINDOWS_FAULTS)}))"
)
_C_FRAME = re.compile(r'Binary file "([^"\n]+)"(?:, at ([^\s+]*)\+0x(\w{1,16}))?')


def read(text: str) -> Iterator[Clue]:
    for head, body in sections(_HEAD, text):
        if head["posix"]:
            evidence = Evidence(signal=DESCRIBED_SIGNALS.get(head["posix"].lower()))
        else:
            evidence = WINDOWS_FAULTS[head["code"] or _WINDOWS[head["windows"]]]
        current = re.split(r"\n(?:Thread 0x|Extension modules)", body.partition("Current thread")[2] or body)[0]
        python_stack = re.findall(r'File "[^"\n]*", line \d+ in \S+', current)[:MOST_FRAMES]
        frames = tuple(frame(module, symbol) for module, symbol, _ in _C_FRAME.findall(body)[:MOST_FRAMES])
        evidence = replace(evidence, python_stack=tuple(python_stack), frames=frames)
        yield Clue(head.start(), "faulthandler", Role.FAULT, evidence)

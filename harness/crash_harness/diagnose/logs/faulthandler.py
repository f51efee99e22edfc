"""Reads the reports of Python's faulthandler, which pytest switches on."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from crash_harness.diagnose.ignored_frames import SYSTEM_MODULES
from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import SIGNAL_TRAMPOLINES, make_frame
from crash_harness.diagnose.logs.scanning import ADDRESS, parse_hex, sections
from crash_harness.diagnose.logs.signals import DESCRIBED_SIGNALS, WINDOWS_FAULTS
from crash_harness.model.evidence import Evidence
from crash_harness.model.frame import MOST_FRAMES, Frame

SOURCE = "faulthandler"
_WINDOWS = {"access violation": "c0000005", "stack overflow": "c00000fd", "int divide by zero": "c0000094"}
_HEAD = re.compile(
    rf"(?:Fatal Python error: ){{1,9}}(?:\(pygame parachute\) )?(?P<posix>(?i:{'|'.join(DESCRIBED_SIGNALS)}))"
    rf"|Windows fatal exception: (?:(?P<windows>{'|'.join(_WINDOWS)})|code 0x(?P<code>{'|'.join(WINDOWS_FAULTS)}))"
)
_STACK_ALONE = re.compile(r"(?:Current thread 0x\w{1,16}|Stack) (?:\[[^\]\n]{1,60}\] )?\(most recent call first\)")
_ANY_THREAD = re.compile(r"hread 0x\w{1,16} [^\n]{0,64}\(most recent call first\)")
_C_FRAME = re.compile(
    rf'Binary file "(?P<module>[^"\n]{{1,400}})"(?:, at (?P<symbol>[^\s+]{{0,2000}})\+(?P<past>{ADDRESS}))?'
)
_DEEPEST_HANDLER = 6
_PYTHON_FRAME = re.compile(r'File "[^"\n]*", line \d+ in \S+')
_END_OF_THREAD = re.compile(r"\n(?:Thread 0x|Extension modules)")


def read(text: str) -> Iterator[LogFinding]:
    if not _HEAD.search(text):
        # A stack without a header follows another fatal error, or else the paste has lost its first line.
        for head, body in sections(_STACK_ALONE, text):
            evidence = Evidence(python_stack=_python_stack(body), frames=_c_frames(body))
            yield LogFinding(
                head.start(), SOURCE, FindingRole.STACK, evidence, is_proof="\nExtension modules: " in body
            )
        # faulthandler also lists the threads on a timeout, so a listing proves a death only beside these words.
        if (thread := _ANY_THREAD.search(text)) and "fatal python error" in text.lower():
            yield LogFinding(thread.start(), SOURCE, FindingRole.STACK, Evidence(), is_proof=True)
    for head, body in sections(_HEAD, text):
        evidence = replace(_fault(head), python_stack=_python_stack(body), frames=_c_frames(body))
        yield LogFinding(head.start(), SOURCE, FindingRole.FAULT, evidence)


def _fault(head: re.Match[str]) -> Evidence:
    if head["posix"]:
        return Evidence(signal=DESCRIBED_SIGNALS.get(head["posix"].lower()))
    status = head["code"] or _WINDOWS[head["windows"]]
    return WINDOWS_FAULTS[status]


def _python_stack(body: str) -> tuple[str, ...]:
    """Returns the stack of the current thread, or of the first thread if none is marked as current."""
    listing = body.partition("Current thread 0x")[2] or body
    one_thread = _END_OF_THREAD.split(listing)[0]
    return tuple(_PYTHON_FRAME.findall(one_thread)[:MOST_FRAMES])


def _c_frames(body: str) -> tuple[Frame, ...]:
    """Returns the C frames below the signal handler. Python 3.14 lists them from inside that handler."""
    frames = [_c_frame(line) for line in islice(_C_FRAME.finditer(body), MOST_FRAMES)]
    if not frames or frames[0].symbol not in (None, "_Py_DumpStack"):
        return tuple(frames)
    for index, frame in enumerate(frames[:_DEEPEST_HANDLER]):
        if frame.symbol in SIGNAL_TRAMPOLINES or SYSTEM_MODULES.fullmatch(frame.module or ""):
            return tuple(frames[index + 1 :])
    return ()


def _c_frame(line: re.Match[str]) -> Frame:
    distance = parse_hex(line["past"])
    if line["symbol"]:
        return make_frame(line["module"], line["symbol"], past_symbol=distance or 0)
    return make_frame(line["module"], None, offset=distance)

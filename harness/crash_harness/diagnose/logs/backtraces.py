"""Reads the stacks that programs print themselves. Many tools write them, but they come in only a few shapes."""

import re
from collections.abc import Iterator, Sequence

from crash_harness.diagnose.ignored_frames import is_ignored_frame
from crash_harness.diagnose.logs import macos, sanitizer
from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import (
    ABORTS,
    SIGNAL_TRAMPOLINES,
    after_signal_handler,
    make_frame,
    signal_shown_by,
    with_its_top,
    with_source_line,
)
from crash_harness.diagnose.logs.reporters import is_reporter, nameless_trampoline
from crash_harness.diagnose.logs.scanning import ADDRESS, FrameLines, stacks
from crash_harness.model.evidence import Evidence
from crash_harness.model.frame import Frame

# The comment above each shape is an example of one frame.
_SHAPES = {
    # libcodec.so(decode+0x1c) [0x7f01], of which any part but the last may be missing
    "glibc": r"(?<![^\s\]])(?P<module>[^\s()\[\]]{0,400}) ?"
    rf"(?:\((?!\d{{1,3}}\) )(?P<symbol>[^\n]{{0,1500}}?)(?: ?\+ ?(?P<past>{ADDRESS}|\d{{1,9}}))?\) ?)?"
    r"\[0x[0-9a-f]{5,16}\](?:(?P<place> \S{1,300}:\d{1,7}$)| (?P<resolved>[\w:<>~]{1,400})\(\)$)?",
    # @ 0x7f01  48  decode()
    "glog": rf"(?P<top>PC: )?@ {{1,20}}(?:{ADDRESS}|[0-9a-f]{{16}}) {{1,20}}"
    r"(?:(?:\d{1,12}|\(unknown\)) {1,9}(?=\S))?(?P<symbol>.{1,3000})",
    # #0 0x7f01 decode (libcodec.so + 0x1c)
    "coredumpctl": rf"#(?P<n>\d{{1,4}}) {{1,9}}{ADDRESS} (?!in )(?P<symbol>\S{{1,2000}}) "
    rf"\((?P<module>[^\s()+]{{1,200}}(?:\+\+[^\s()+]{{0,40}})?)(?: \+ (?P<offset>{ADDRESS}))?\)",
    # 1: 0x7f01 decode() [libcodec.so]
    "node": rf"^ {{0,9}}(?P<n>\d{{1,3}}): (?:{ADDRESS} |(?=\S{{1,200}}::|napi_))(?P<symbol>.{{0,3000}}?) ?"
    r"\[(?P<module>[^\]\[\n\"',]{1,400})\]$",
    # frame #0: decode() + 0x1c (0x7f01 in libcodec.so)
    "c10": rf"frame #(?P<n>\d{{1,4}}): (?P<symbol>.{{0,3000}}?) \+ \w{{1,18}} "
    rf"\({ADDRESS} in (?P<module>[^()\n]{{1,400}})\)",
    # codec.dll!decode+0x1c
    "windows": r"(?<![^\s>\[])(?P<module>[\w.-]{1,99}\.(?i:dll|exe|pyd|node)|\w{2,60}(?=!\S{1,400}\+0x))"
    rf"!(?P<symbol>[^\s+(]{{1,400}})(?:\+(?P<past>{ADDRESS}))?",
    # 0x7f01, C:\codec.dll(0x7f00) + 0x1c byte(s), decode() + 0x4 byte(s)
    "llvm": rf"^{ADDRESS}, (?P<module>[^\n]{{1,400}}?)\({ADDRESS}\) \+ (?P<offset>{ADDRESS}) byte\(s\)"
    rf"(?:, (?P<symbol>[^\n]{{1,2000}}?)\(\) \+ (?P<past>{ADDRESS}))?",
    # 0x7f01 - libcodec.so : decode
    "mono": rf"^\s{{0,9}}{ADDRESS} - (?P<module>\S{{1,400}}) : ?(?P<symbol>\S{{0,2000}})$",
    # 0 0x7f01 decode()  codec.c:12
    "ucx": rf"^ {{0,3}}(?P<n>\d{{1,3}}) {ADDRESS} (?P<symbol>\S.{{0,2000}}?)\(\)(?P<place>  \S{{1,400}}:\d{{1,7}})$",
}
# Sanitizers, LLVM, Chromium and gfortran print `#0 0x7f01 in decode (libcodec.so+0x1c)`.
_NUMBERED = re.compile(rf"#(?P<n>\d{{1,4}}) {{1,9}}{ADDRESS} {{1,9}}(?:in )?(?P<rest>.{{1,3000}})")
_HAS_ITS_OWN_READER = re.compile(r" \((?:\)|\w{1,99}(?:@entry)?=|[^\s()]{1,200} \+ 0x|[^\s()+]{1,200}\)$|$)")
# backward-cpp prints `#3 Object "libcodec.so", at 0x7f01, in decode`.
_OUTERMOST_FIRST = re.compile(
    rf'#(?P<depth>\d{{1,4}}) {{1,9}}(?:Object "(?P<module>[^"\n]{{1,400}})", at {ADDRESS}|Source "[^\n]{{1,400}}?\d)'
    rf", in ?(?P<symbol>[^\n]{{0,3000}}?)(?: \[{ADDRESS}\])?$",
    re.MULTILINE,
)
_LONGEST_GAP = 400


def read(text: str) -> Iterator[LogFinding]:
    if "Found by: " in text:
        return  # A minidump lists every thread in these shapes, and only its own reader knows which one crashed.
    for source, pattern in _SHAPES.items():
        found = stacks(re.compile(pattern, re.MULTILINE), text, _LONGEST_GAP)
        for stack in _first_of_each_dump(found, text) if source == "coredumpctl" else found:
            for lines in _one_for_each_top(stack):
                yield from _findings(source, lines, [_frame(line) for line in lines])
    for stack in stacks(_NUMBERED, text, _LONGEST_GAP):
        if text.endswith(" here:", 0, text.rfind("\n", 0, stack[0].start())):
            continue  # This stack shows where a block was allocated or freed, or where a thread was started.
        if not any(_HAS_ITS_OWN_READER.search(line["rest"]) for line in stack):
            lines = sanitizer.to_the_last_caller(stack)
            yield from _findings("numbered", lines, [sanitizer.frame_of(line["rest"]) for line in lines])
    yield from _macos_stacks(text)
    for stack in stacks(_OUTERMOST_FIRST, text, _LONGEST_GAP):
        if stack[-1]["depth"] == "0":
            yield from _findings("backward", stack, [_frame(line) for line in reversed(stack)])


def _first_of_each_dump(found: Iterator[FrameLines], text: str) -> Iterator[FrameLines]:
    """Yields the first stack of each dump. coredumpctl lists every thread, and starts with the one that crashed."""
    previous_end = None
    for stack in found:
        if previous_end is None or "dumped core" in text[previous_end : stack[0].start()]:
            yield stack
        previous_end = stack[-1].end()


def _one_for_each_top(stack: FrameLines) -> list[FrameLines]:
    """Splits a run of frames at each `PC:`, with which glog marks a fault. glog does not number its frames."""
    parts: list[FrameLines] = []
    for line in stack:
        if not parts or line.groupdict().get("top"):
            parts.append([])
        parts[-1].append(line)
    return parts


def _findings(source: str, lines: FrameLines, frames: Sequence[Frame]) -> Iterator[LogFinding]:
    if not any(frame.symbol or frame.offset for frame in frames) and len(frames) < 3:
        return  # There is too little to be sure that these lines are a stack.
    if len(frames) == 1 and is_ignored_frame(frames[0]) and not frames[0].symbol:
        return  # This frame is as likely to be the return from a signal handler as the place of the fault.
    symbols = [frame.symbol for frame in frames if frame.symbol]
    signal = signal_shown_by(frames)
    is_proof = signal is not None or any(symbol in (*ABORTS, *SIGNAL_TRAMPOLINES) for symbol in symbols)
    is_proof = is_proof or (frames[0].module or "").startswith("segfault-handler")

    first_number = 0 if source == "coredumpctl" else 1  # A tool inside the process may leave out its own frame.
    below = after_signal_handler(with_its_top(lines, frames, first_number))
    if source == "glibc" and (trampoline := nameless_trampoline(below)):
        below = below[trampoline + 1 :]
    if lines[0].groupdict().get("top"):
        below = _from_the_fault(frames[0], after_signal_handler(frames[1:]))
    yield LogFinding(
        lines[0].start(), source, FindingRole.STACK, Evidence(signal=signal, frames=below), is_proof=is_proof
    )


def _from_the_fault(fault: Frame, listed: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """Returns the stack from the faulting frame on. glog repeats that frame below its handler, and absl does not."""
    handlers = [index for index, frame in enumerate(listed[:6]) if is_reporter(frame)]
    if handlers:
        listed = listed[handlers[-1] + 1 :]
    if not fault.symbol:
        return listed
    if fault in listed[:6]:
        return listed[listed.index(fault) :]
    return (fault, *listed)


def _macos_stacks(text: str) -> Iterator[LogFinding]:
    """Reads what backtrace_symbols() prints on macOS. A crash report has the same lines, but has its own reader."""
    if "Exception Type:" in text or " Crashed" in text:
        return
    for stack in stacks(macos.FRAME, text):
        if stack[0]["past"]:
            yield from _findings("macos", stack, [macos.frame_of(line) for line in stack])


def _frame(line: re.Match[str]) -> Frame:
    fields = line.groupdict()
    past = fields.get("past") or "0"
    distance = int(past, 16 if past.lower().startswith("0x") else 10)
    offset = int(fields["offset"], 16) if fields.get("offset") else None
    if distance and not line["symbol"]:
        offset = distance  # Without a symbol, glibc counts from the start of the module.
    module = fields.get("module")
    frame = make_frame(None if module == "n/a" else module, line["symbol"], offset, distance)
    if fields.get("resolved") and not frame.symbol:
        frame = make_frame(module, fields["resolved"], offset)  # Ray adds the name that it looked up.
    return with_source_line(frame, fields.get("place") or "")

"""gdb's stop messages and backtraces."""

import re
from collections.abc import Iterator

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
from harness.model.vocabulary import signal_name

_HEAD = re.compile(
    r"(?:Thread (?P<thread>[\d.]{1,9}) (?:\"[^\"\n]{0,40}\" )?received|Program received|Program terminated with)"
    rf" signal (?:(?P<signal>{FATAL})|(?P<mach>EXC_\w{{1,20}})|(?P<number>\d\d?),)"
)
# Trackers turn "#1" into a link or a heading, so the mark may have gained a prefix or be gone.
_FRAME = re.compile(
    rf"^[ \t]{{0,40}}(?:[\w/.-]{{0,60}}#|(?=\d{{1,5}} +(?:0x|\S{{1,400}} \((?:\)|\w+=))))"
    rf"(?P<n>\d{{1,5}}) +(?:(?P<pc>{ADDRESS}) in |(?!0x|pc ))"
    r"(?P<rest>(?:.*\(|<signal handler).*(?:\n(?: {2,}(?![ #\d])|from |at )[^#\n]+){0,12})",
    re.MULTILINE,
)
_STOP = re.compile(rf"^(?:(?P<pc>{ADDRESS}) in |(?=[\w:~]+ \(.*\) at ))(?P<rest>.*(?:\n +from .+)?)", re.MULTILINE)
_NOT_A_CRASH = re.compile(r"Breakpoint \d|received signal SIGINT|Attaching to process|Sanitizer")


def read(text: str) -> Iterator[Clue]:
    heads = list(sections(_HEAD, text))
    for head, body in heads:
        signal = head["signal"] or MACH_SIGNALS.get(head["mach"]) or signal_name(int(head["number"] or 11), None)
        yield Clue(head.start(), "gdb", Role.FAULT, _evidence(signal, body, head["thread"] or "1"))
    first = None if heads or _NOT_A_CRASH.search(text) else next(filter(_is_gdbs, stacks(_FRAME, text)), None)
    if first:
        yield Clue(first[0].start(), "gdb", Role.FAULT, _evidence(None, text[first[0].start() :], "1"))


def _is_gdbs(stack: list[re.Match[str]]) -> bool:
    return any(match["pc"] and re.search(r" \(.*\)\s+(from|at) | \(\)", match["rest"], re.DOTALL) for match in stack)


def _evidence(signal: str | None, body: str, thread: str) -> Evidence:
    own = re.search(rf"^Thread {re.escape(thread)} \(", body, re.MULTILINE)
    found = stacks(_FRAME, body[own.start() :] if own else body, gap=4000)
    # A core file shows frame 0 alone before anyone asks for the backtrace.
    candidates = [next(found, []), next(found, [])]
    matches = candidates[len(candidates[0]) == 1 and len(candidates[1]) > 1] or list(_STOP.finditer(body[:3000]))[:1]
    frames = after_signal_handler(list(map(_frame, matches)))
    if signal is None and any(re.fullmatch(r"(__GI_)?abort", frame.symbol or "") for frame in frames[:6]):
        signal = "SIGABRT"
    pc = int(matches[0]["pc"], 16) if matches and matches[0]["pc"] else None
    wild = pc is not None and pc < 4096
    disassembly = re.search(r"^=> 0x\w+(?: <.*>)?:\s+(.+)", body, re.MULTILINE)
    stated = number(rf"(?:si_addr = |\$\d+ = \(void \*\) |KERN_\w+ at address: )({ADDRESS})", body)
    recursion = len(frames) > 40 and len({frame.symbol for frame in frames[10:]} - {None}) in (1, 2, 3)
    return Evidence(
        signal=signal,
        address=pc if wild else stated if signal in ("SIGSEGV", "SIGBUS") else None,
        access="execute" if wild else None,
        mnemonic=disassembly and disassembly[1],
        frames=frames,
        marks=marks_in(matches[0]["rest"] if matches else "", null_this=r"\(this=(this@entry=)?0x0\b")
        | frozenset({"stack-edge"} if recursion else ()),
    )


def _frame(match: re.Match[str]) -> Frame:
    text = " ".join(match["rest"].split())
    if text.startswith("<signal handler"):
        return Frame(symbol="__restore_rt")
    module = re.search(r"\) (?:from (\S+)|at (\S+\.so[.\d]*)$)", text)
    name = re.split(r" \((?:\)|\s?\w+(?:@entry)?=|\.\.\.|$)| at | from ", text)[0]
    return frame(module and (module[1] or module[2]), name)

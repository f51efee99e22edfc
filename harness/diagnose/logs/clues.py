"""What the readers produce, and the few tools that they share.

Readers must take linear time on any text. Lines are cut to a fixed length first, every repetition in a
pattern is bounded, and a reader looks at each stretch of text only once.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from harness.diagnose.names import file_name, readable_symbol
from harness.model.evidence import Evidence, Frame

HEX = r"(?:0[xX])?[0-9a-fA-F]{1,16}\b"
ADDRESS = r"0[xX][0-9a-fA-F]{1,16}\b"
MOST_FRAMES = 256
_FARTHEST_FROM_SYMBOL = 100_000  # beyond this, a tool has only named the nearest export
_STACK_SLACK = 4096

WINDOWS_FAULTS = {
    "c0000005": Evidence(signal="SIGSEGV", os="windows"),
    "c0000006": Evidence(signal="SIGBUS", os="windows"),
    "c000001d": Evidence(signal="SIGILL", os="windows"),
    "c0000094": Evidence(signal="SIGFPE", os="windows"),
    "c00000fd": Evidence(signal="SIGSEGV", os="windows", marks=frozenset({"stack-edge"})),
    "c0000374": Evidence(os="windows", marks=frozenset({"bad-heap"})),
    "c0000409": Evidence(signal="SIGABRT", os="windows"),
    "80000003": Evidence(signal="SIGTRAP", os="windows"),
}
MACH_SIGNALS = {
    "EXC_BAD_ACCESS": "SIGSEGV",
    "EXC_BAD_INSTRUCTION": "SIGILL",
    "EXC_ARITHMETIC": "SIGFPE",
    "EXC_BREAKPOINT": "SIGTRAP",
}
DESCRIBED_SIGNALS = {
    "segmentation fault": "SIGSEGV",
    "illegal instruction": "SIGILL",
    "illegal hardware instruction": "SIGILL",
    "bus error": "SIGBUS",
    "floating point exception": "SIGFPE",
    "floating-point exception": "SIGFPE",
    "floating exception": "SIGFPE",
    "trace/breakpoint trap": "SIGTRAP",
    "trace/bpt trap": "SIGTRAP",
    "trace trap": "SIGTRAP",
    "abort trap": "SIGABRT",
    "aborted": "SIGABRT",
    "abort": "SIGABRT",
    "iot instruction": "SIGABRT",
    "killed": "SIGKILL",
}
FATAL = r"SIG(?:SEGV|ILL|ABRT|BUS|FPE|TRAP|KILL|SYS)\b"


class Role(Enum):
    FAULT = auto()  # an account of the signal, from the process, a debugger or the kernel
    MESSAGE = auto()  # last words
    STACK = auto()  # frames that belong to a crash told elsewhere
    ENDING = auto()  # a shell's or tool's note that the process has gone


@dataclass(frozen=True)
class Clue:
    at: int
    source: str
    role: Role
    evidence: Evidence
    number: int | None = None  # of a signal, when its name depends on the platform


def sections(head: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each match, and the text from it to the next."""
    current = head.search(text)
    while current:
        following = head.search(text, current.end())
        yield current, text[current.start() : following.start() if following else None]
        current = following


def stacks(line: re.Pattern[str], text: str, gap: int = 1500) -> Iterator[list[re.Match[str]]]:
    """Runs of frame lines. One ends at a gap, or where the group `n` does not go up."""
    run: list[re.Match[str]] = []
    for match in line.finditer(text):
        restarts = run and "n" in line.groupindex and int(match["n"]) <= int(run[-1]["n"])
        if run and (restarts or match.start() - run[-1].end() > gap):
            yield run[:MOST_FRAMES]
            run = []
        run.append(match)
    if run:
        yield run[:MOST_FRAMES]


def number(pattern: str, text: str) -> int | None:
    """The hexadecimal number in whichever group of the pattern matched."""
    match = re.search(pattern, text)
    return int(match[match.lastindex or 0], 16) if match else None


def frame(module: str | None, symbol: str | None, offset: int | None = None, past_symbol: int = 0) -> Frame:
    unnamed = not symbol or re.match(r"\?|\(unknown\)|<unknown|n/a|0x|___lldb_unnamed|<redacted", symbol)
    name = None if unnamed or past_symbol > _FARTHEST_FROM_SYMBOL else readable_symbol(symbol or "")
    return Frame(None if not module or module.startswith("?") else file_name(module) or None, offset, name or None)


def after_signal_handler(frames: list[Frame]) -> tuple[Frame, ...]:
    """A stack that runs through a signal handler shows the first fault below it."""
    marks = [index for index, frame in enumerate(frames[:-1]) if frame.symbol in ("_sigtramp", "__restore_rt")]
    return tuple(frames[marks[-1] + 1 :] if marks else frames)


def stack_marks(address: int | None, sp: int | None) -> frozenset[str]:
    near = address and sp and -16 * _STACK_SLACK < address - sp < _STACK_SLACK
    return frozenset({"stack-edge"} if near else ())


def marks_in(text: str, **patterns: str) -> frozenset[str]:
    return frozenset(name.replace("_", "-") for name, pattern in patterns.items() if re.search(pattern, text))

"""The lines of a process's output that may say why it died."""

import re

from harness.diagnose.identity.messages import TELLING

_LAST_LINES = 15
_MOST_TELLING = 6
# Backtraces and memory maps, which can push the message itself far from the end.
_TRACE_LINE = re.compile(
    r"\s*(@|#\d|\d+ +\S+ +0x|\d+: +\S|at \S+:\d+|File \"|\S+\[0x\w+\]$|\w+-\w+ [r-][w-][x-]|stack backtrace:|$)"
)
# What shells, QEMU and Python's faulthandler add about a death, which is no message of the program's.
_NOTICE = re.compile(
    r"(.*: )?(line \d+: +\d+ )?(Aborted|Segmentation fault|Illegal instruction|Bus error|Trace/breakpoint trap)\b.*"
    r"|qemu: uncaught target signal.*|(Current t|T)hread 0x.*|Extension modules: .*|Current thread's C stack.*"
)
_TALLY = re.compile(r"\b\d+ (passed|tests?)\b|\bTests run: ")  # adding a test changes these


def last_words(output: str) -> str:
    lines = [line for line in output.splitlines() if not _TRACE_LINE.match(line)]
    return "\n".join(lines[-_LAST_LINES:])


def last_line(output: str) -> str:
    for line in reversed(last_words(output).splitlines()):
        if not _NOTICE.fullmatch(line[:300]):
            return line.strip()
    return ""


def telling_lines(output: str) -> str:
    """For a program that exits with an error: the last lines that speak of one, or else its very last."""
    lines = [line.strip() for line in output.splitlines() if TELLING.search(line) and not _TALLY.search(line)]
    lines = [line for line in lines if not _TRACE_LINE.match(line)]
    return "\n".join(lines[-_MOST_TELLING:]) or last_line(output)

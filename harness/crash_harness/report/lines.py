"""Labelled lines, the form in which the terminal, Markdown and JUnit all describe a cell."""

import re
import textwrap
from collections.abc import Collection, Sequence
from typing import NamedTuple

from crash_harness.model.text import printable

LABEL_WIDTH = 7
OUTPUT_BAR = "| "  # This keeps a CI service from reading a line of output as a command to itself.

_NO_BREAK_SPACE = "\u00a0"
_START_OF_A_SYMBOL = 150  # A line may hold only the start of a long symbol, so no more is compared.


class Line(NamedTuple):
    """A labelled line about a cell or a failure. One with an empty label continues the one before."""

    label: str
    text: str


class OutputLine(Line):
    """A line that a child printed. It must be shown behind OUTPUT_BAR."""


class FrameLine(Line):
    """A frame of a stack. If it is wrapped, the rest is indented, so that each frame's start stands out."""


class UnbrokenLine(Line):
    """A line that is never wrapped, because it holds a command or a symbol that the reader may want to copy."""


def block(label: str, texts: Sequence[str], kind: type[Line] = Line) -> list[Line]:
    """Returns a line for each text, with the label on the first line only."""
    lines = []
    for text in texts:
        lines.append(kind(label, text))
        label = ""
    return lines


def command_line(label: str, command: str) -> Line:
    return UnbrokenLine(label, escaped(command))


def keeping_symbols(line: Line, symbols: Collection[str]) -> Line:
    """Returns the line as an UnbrokenLine if it holds one of these symbols, and otherwise as it is."""
    if holds_symbol(line.text, symbols):
        return UnbrokenLine(*line)
    return line


def holds_symbol(text: str, symbols: Collection[str]) -> bool:
    return any(symbol[:_START_OF_A_SYMBOL] in text for symbol in symbols)


def escaped(text: str) -> str:
    """Returns the text on one line. Unlike `one_line`, this keeps the spaces and cuts nothing."""
    return printable(text).replace("\n", "\\n")


def as_text(facts: Sequence[Line]) -> str:
    """Joins labelled lines into one text, without wrapping them."""
    lines = []
    for line in facts:
        bar = OUTPUT_BAR if isinstance(line, OutputLine) else ""
        lines.append(line.label.ljust(LABEL_WIDTH) + bar + line.text)
    return "\n".join(lines)


def wrapped(text: str, width: int, lead: str = "", hanging: int = 0) -> list[str]:
    """Wraps the text, with `lead` before its first line and the other lines indented to match, plus `hanging`.

    A word that is too long runs over the edge, since it may be a symbol or a path that people search for.
    """
    indent = " " * (len(lead) + hanging) if lead else "  "
    return textwrap.wrap(
        text, width, initial_indent=lead, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def wrapped_keeping_commands(text: str, width: int, lead: str = "") -> list[str]:
    """Wraps the text after `lead`. A flag, a path or a command in backticks stays whole, so that it can be copied."""
    glued = re.sub(r"`[^`]*`", lambda command: command[0].replace(" ", _NO_BREAK_SPACE), text)
    wrapper = textwrap.TextWrapper(width, lead, " " * len(lead), break_long_words=False, break_on_hyphens=False)
    return [line.replace(_NO_BREAK_SPACE, " ") for line in wrapper.wrap(glued)]

"""Writes the Markdown that the pages share."""

import re
import textwrap
from collections.abc import Iterable, Sequence

_WIDTH = 120
_SENTENCES = re.compile(r"\S+( \S+){2,}\.[\"`]?")


def wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Returns a table whose last column describes the first. This is where a missing description is caught."""
    lines = [_row(headings), "|---" * len(headings) + "|"]
    for row in rows:
        if not _SENTENCES.fullmatch(row[-1]):
            raise ValueError(f"{row[0]} needs a description in whole sentences, and has {row[-1]!r}")
        lines.append(_row(row))
    return "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

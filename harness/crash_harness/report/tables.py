"""Draws a table that fits the screen. It cuts no text: it wraps long texts, and splits the table as a last resort."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells
from rich.table import Table
from rich.text import Text

from crash_harness.report.screen import Screen

GAP = "-"  # This entry stands where a row has nothing.

_GUTTER = 2
_NARROWEST_NAMES = 24
_NARROWEST_ENTRIES = 16
_LONGEST_PIECE = 28
# Names such as guard[maven=org.example:core:1.0] have no spaces, so they are broken at their punctuation.
_PIECES = re.compile(r".+?(?:[ /,=#]+|:+|(?=\[)|$)")
_WORDS = re.compile(r".+?(?:[-_.]|$)")


class Entry(NamedTuple):
    """One line of text in a table, with a style of rich's. The text is never read as markup."""

    text: str
    style: str = ""


class _Widths(NamedTuple):
    """The widths that a table's column could use."""

    least: int
    entries: int  # At this width no entry is wrapped.
    whole: int  # At this width the heading is not wrapped either.


def fits(headings: Sequence[str], rows: Sequence[Sequence[Entry]], screen: Screen) -> bool:
    """Says whether the table fits the screen with nothing wrapped."""
    return _total([each.whole for each in _measure(headings, rows)]) <= screen.width


def table_lines(headings: Sequence[str], rows: Sequence[Sequence[Entry]], screen: Screen) -> list[str]:
    """The first column names the rows, and is repeated if the other columns must be split among several tables."""
    widths = _measure(headings, rows)
    lines: list[str] = []
    for columns in _split(widths, screen.width):
        if lines:
            lines.append("")
        own_rows = [[row[column] for column in columns] for row in rows]
        filled_rows = [row for row in own_rows if any(entry.text != GAP for entry in row[1:])]
        shares = _share_out([widths[column] for column in columns], screen.width)
        lines += screen.render(_table([headings[column] for column in columns], filled_rows, shares))
    return lines


def _measure(headings: Sequence[str], rows: Sequence[Sequence[Entry]]) -> list[_Widths]:
    widths = []
    for column, heading in enumerate(headings):
        entries = max((cell_len(row[column].text) for row in rows), default=1)
        narrowest = min(entries, _NARROWEST_ENTRIES if column else _NARROWEST_NAMES)
        longest_piece = max((cell_len(piece.rstrip()) for piece in _PIECES.findall(heading)), default=1)
        least = max(narrowest, min(longest_piece, _LONGEST_PIECE))
        widths.append(_Widths(least, max(least, entries), max(entries, cell_len(heading))))
    return widths


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + _GUTTER * (len(widths) - 1)


def _split(widths: Sequence[_Widths], room: int) -> Iterator[list[int]]:
    """Yields the numbers of each table's columns."""
    columns = [0]
    for column in range(1, len(widths)):
        if len(columns) > 1 and _total([widths[each].least for each in (*columns, column)]) > room:
            yield columns
            columns = [0]
        columns.append(column)
    yield columns


def _share_out(widths: Sequence[_Widths], room: int) -> list[int]:
    """Gives any spare room first to the entries, then to the rows' names, and then evenly to the headings."""
    shares = [each.least for each in widths]
    while _total(shares) > room:  # The screen is too narrow even for one column beside the names.
        shares[shares.index(max(shares))] -= 1
    for column in (*range(1, len(widths)), 0):
        spare = room - _total(shares)
        shares[column] = min(widths[column].entries, shares[column] + spare)
    while _total(shares) < room:
        cramped = [column for column, each in enumerate(widths) if shares[column] < each.whole]
        if not cramped:
            break
        shares[min(cramped, key=shares.__getitem__)] += 1
    return shares


def _table(headings: Sequence[str], rows: Sequence[Sequence[Entry]], widths: Sequence[int]) -> Table:
    table = Table(box=None, padding=(0, _GUTTER, 0, 0), pad_edge=False, header_style="")
    for heading, width in zip(headings, widths, strict=True):
        lines = _wrapped(heading, width)
        table.add_column(Text(f"{lines}\n{'-' * width}"), width=width, overflow="fold")
    for name, *entries in rows:
        # The rest of a long name is indented, so that it is not taken for another row.
        texts = [Text(_wrapped(name.text, widths[0], indent="  "), name.style)]
        texts += [Text.assemble((entry.text, entry.style)) for entry in entries]
        table.add_row(*texts)
    return table


def _wrapped(text: str, width: int, indent: str = "") -> str:
    if cell_len(text) <= width:
        return text
    lines = [""]
    for piece in _pieces(text, width - len(indent)):
        if cell_len((lines[-1] + piece).rstrip()) > width:
            lines.append(indent)
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def _pieces(text: str, width: int) -> Iterator[str]:
    """Cuts the text wherever a line may end. A word is cut only if it is wider than a line."""
    for piece in _PIECES.findall(text):
        if cell_len(piece.rstrip()) <= width:
            yield piece
            continue
        for word in _WORDS.findall(piece):
            yield from chop_cells(word, width)

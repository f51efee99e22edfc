"""Lays the matrix out for a terminal or a log, as one table for each block."""

from collections.abc import Collection, Iterator, Sequence

from crash_harness.judge.gate import Decision
from crash_harness.model.results import Cell, CellKey
from crash_harness.model.text import one_line, plural
from crash_harness.report import wording
from crash_harness.report.blocks import Urgency, urgency_of
from crash_harness.report.folding import MOST_ROWS, PassCount, PrintedBlock, PrintedRow, printed_blocks
from crash_harness.report.screen import VERDICT_STYLES, Screen, style_of
from crash_harness.report.tables import GAP, Entry, fits, table_lines

_NAME_HEADING = "scenario"


def matrix_lines(decision: Decision, screen: Screen) -> Iterator[str]:
    labels = wording.column_labels(decision.results)
    blocking = {cell.key for cell in decision.blocking}
    blocks = printed_blocks(decision)
    room = _room_for_each(blocks, blocking)
    left_out = 0
    for block, count in zip(blocks, room, strict=True):
        shown = block.rows[:count]
        left_out += sum(row.size for row in block.rows[count:])
        if not shown:
            continue
        columns = [key for key in block.columns if any(key in row.entries for row in shown)]
        headings = [_NAME_HEADING, *(labels[key] for key in columns)]
        rows = []
        for row in shown:
            rows.append([Entry(one_line(row.name)), *(_entry(row.entries.get(key), blocking) for key in columns)])
        if block.directory and (len(blocks) > 1 or not fits(headings, rows, screen)):
            # The directory moves into the heading, where it names the block and leaves more room for the columns.
            headings[0] = one_line(f"{block.directory}/")
            rows = [[Entry(name.text.removeprefix(headings[0])), *entries] for name, *entries in rows]
        yield ""
        yield from table_lines(headings, rows, screen)
    if left_out:
        yield f"({plural(left_out, 'row')} not listed here; index.html has them all)"


def _room_for_each(blocks: Sequence[PrintedBlock], blocking: Collection[CellKey]) -> list[int]:
    """Returns how many rows of each block to show. One block's known bugs must not crowd out another's new ones."""
    urgencies = [(_urgency(row, blocking), number) for number, block in enumerate(blocks) for row in block.rows]
    chosen = [number for _, number in sorted(urgencies)[:MOST_ROWS]]
    return [chosen.count(number) for number in range(len(blocks))]


def _urgency(row: PrintedRow, blocking: Collection[CellKey]) -> Urgency:
    cells = [entry for entry in row.entries.values() if isinstance(entry, Cell)]
    return urgency_of(cells, blocking)


def _entry(entry: Cell | PassCount | None, blocking: Collection[CellKey]) -> Entry:
    if entry is None:
        return Entry(GAP)
    if isinstance(entry, PassCount):
        return Entry(entry.text, VERDICT_STYLES[entry.verdict])
    blocks = entry.key in blocking
    return Entry(wording.cell_text(entry, blocks), style_of(entry.verdict, blocks))

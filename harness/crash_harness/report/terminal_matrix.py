"""Lays the matrix out for a terminal or a log, as one table for each block."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from crash_harness.judge.gate import Decision
from crash_harness.model.results import Cell, CellKey
from crash_harness.model.text import one_line, plural
from crash_harness.report import wording
from crash_harness.report.blocks import Urgency, urgency_of
from crash_harness.report.folding import MOST_ROWS, PassCount, PrintedBlock, PrintedRow, is_foldable, printed_blocks
from crash_harness.report.mentions import LAST_RANK, Mention, MentionRank, mentions_of
from crash_harness.report.screen import VERDICT_STYLES, Screen, style_of
from crash_harness.report.tables import GAP, Entry, fits, table_lines

_NAME_HEADING = "scenario"


def matrix_lines(decision: Decision, screen: Screen) -> Iterator[str]:
    labels = wording.column_labels(decision.results)
    blocking = {cell.key for cell in decision.blocking}
    blocks = printed_blocks(decision)
    shown_by_block = _rows_to_show(blocks, blocking)
    left_out = sum(row.size for block in blocks for row in block.rows)
    for block, shown in zip(blocks, shown_by_block, strict=True):
        left_out -= sum(row.size for row in shown)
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


def _rows_to_show(blocks: Sequence[PrintedBlock], blocking: Collection[CellKey]) -> list[list[PrintedRow]]:
    """Returns each block's rows. Neither one bug's many rows nor one block's known bugs may crowd out a new bug."""
    rows = [row for block in blocks for row in block.rows]
    if len(rows) <= MOST_ROWS:
        return [block.rows for block in blocks]
    cells = wording.worst_first(cell for row in rows for cell in _cells_in(row) if not is_foldable(cell))
    mentions_by_cell: dict[CellKey, list[Mention]] = defaultdict(list)
    for mention in mentions_of(cells):
        mentions_by_cell[mention.cell.key].append(mention)

    def rank(row: PrintedRow) -> tuple[MentionRank, Urgency]:
        cells = _cells_in(row)
        ranks = [mention.rank(blocking) for cell in cells for mention in mentions_by_cell[cell.key]]
        return min(ranks, default=LAST_RANK), urgency_of(cells, blocking)

    chosen = {id(row) for row in sorted(rows, key=rank)[:MOST_ROWS]}
    return [[row for row in block.rows if id(row) in chosen] for block in blocks]


def _cells_in(row: PrintedRow) -> list[Cell]:
    return [entry for entry in row.entries.values() if isinstance(entry, Cell)]


def _entry(entry: Cell | PassCount | None, blocking: Collection[CellKey]) -> Entry:
    if entry is None:
        return Entry(GAP)
    if isinstance(entry, PassCount):
        return Entry(entry.text, VERDICT_STYLES[entry.verdict])
    blocks = entry.key in blocking
    return Entry(wording.cell_text(entry, blocks), style_of(entry.verdict, blocks))

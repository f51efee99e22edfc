"""Turns the matrix's blocks into the rows that the terminal and the summary print, with passes folded into counts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from crash_harness.judge.gate import Decision
from crash_harness.model.naming import TEST_MARK, family_of
from crash_harness.model.results import Cell, ColumnKey
from crash_harness.model.text import plural
from crash_harness.model.vocabulary import Verdict
from crash_harness.report.blocks import MatrixBlock, Row, dense_blocks

MOST_ROWS = 80  # In a longer matrix, all the passing rows of a block become one.

_FEWEST_FOLDED_TESTS = 2
_FEWEST_FOLDED_COMBINATIONS = 4  # Fewer are shown by name, since their values tell what makes the others fail.
_PASSING = (Verdict.OK, Verdict.SKIPPED)


@dataclass(frozen=True)
class PassCount:
    """The passing and skipped cells that one folded row has in one column."""

    counts: Counter[Verdict]

    @property
    def verdict(self) -> Verdict:
        return Verdict.OK if self.counts[Verdict.OK] else Verdict.SKIPPED

    @property
    def text(self) -> str:
        return ", ".join(f"{self.counts[verdict]:,} {verdict}" for verdict in _PASSING if self.counts[verdict])


@dataclass(frozen=True)
class PrintedRow:
    """One row of the matrix, or several passing rows that are folded into one."""

    name: str
    entries: dict[ColumnKey, Cell | PassCount]
    size: int = 1  # This row stands for so many rows of the matrix.


@dataclass(frozen=True)
class PrintedBlock:
    """A block whose passing rows have been folded."""

    directory: str
    columns: list[ColumnKey]
    rows: list[PrintedRow]


def printed_blocks(decision: Decision) -> list[PrintedBlock]:
    blocks = dense_blocks(decision)
    by_family = [_folded(block, _with_families_folded) for block in blocks]
    if sum(len(block.rows) for block in by_family) <= MOST_ROWS:
        return by_family
    return [_folded(block, _as_one_row) for block in blocks]


def _folded(block: MatrixBlock, fold: Callable[[dict[str, Row], Collection[str]], list[PrintedRow]]) -> PrintedBlock:
    """`fold` gets the passing rows, and the names of the other rows, which are never folded and come first."""
    passing = {name: row for name, row in block.rows.items() if all(map(is_foldable, row.values()))}
    others = {name: row for name, row in block.rows.items() if name not in passing}
    return PrintedBlock(block.directory, block.columns, _unfolded(others) + fold(passing, others))


def is_foldable(cell: Cell) -> bool:
    return cell.verdict in _PASSING and not cell.attempt


def _unfolded(rows: dict[str, Row]) -> list[PrintedRow]:
    return [PrintedRow(name, dict(row)) for name, row in rows.items()]


def _with_families_folded(passing: dict[str, Row], others: Collection[str]) -> list[PrintedRow]:
    families: dict[str, dict[str, Row]] = defaultdict(dict)
    for name, row in passing.items():
        families[family_of(name)][name] = row
    partly_shown = {family_of(name) for name in others}
    printed = []
    for family, rows in families.items():
        is_a_suite = any(TEST_MARK in name for name in rows)
        if len(rows) < (_FEWEST_FOLDED_TESTS if is_a_suite else _FEWEST_FOLDED_COMBINATIONS):
            printed += _unfolded(rows)
            continue
        noun = "test" if is_a_suite else "row"
        if family in partly_shown:
            noun = f"other {noun}"
        printed.append(_counted(f"{family} ({plural(len(rows), noun)})", list(rows.values())))
    return printed


def _as_one_row(passing: dict[str, Row], others: Collection[str]) -> list[PrintedRow]:
    if len(passing) <= 1:
        return _unfolded(passing)
    noun = "other row" if others else "row"
    return [_counted(f"({plural(len(passing), noun)})", list(passing.values()))]


def _counted(name: str, rows: Sequence[Row]) -> PrintedRow:
    counts: dict[ColumnKey, Counter[Verdict]] = defaultdict(Counter)
    for row in rows:
        for key, cell in row.items():
            counts[key][cell.verdict] += 1
    return PrintedRow(name, {key: PassCount(count) for key, count in counts.items()}, len(rows))

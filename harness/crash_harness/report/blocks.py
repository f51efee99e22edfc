"""Cuts the matrix into dense blocks, so that no table is mostly dashes. Every report lays the matrix out this way.

Each column is in exactly one block, with the other columns that run the same rows. A row can be in several blocks: a
column that takes only a few rows gets a small block of its own, and does not widen the table of all the others.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from crash_harness.judge.gate import Decision
from crash_harness.model.naming import family_of
from crash_harness.model.results import Cell, CellKey, ColumnKey
from crash_harness.model.vocabulary import Verdict
from crash_harness.report import wording

_LEAST_DENSITY = 0.75  # At least this share of a block's places hold a cell.
_LEAST_COLUMN_DENSITY = 0.5

Row = dict[ColumnKey, Cell]  # A row holds the cells of one scenario, combination or test.
Urgency = tuple[bool, wording.Severity]  # This is a sort key, by which what blocks comes first.

_KNOWN: Urgency = (True, (Verdict.KNOWN.rank, False, Verdict.KNOWN.rank))
_LEAST_URGENT: Urgency = (True, (len(Verdict), False, len(Verdict)))


@dataclass(frozen=True)
class MatrixBlock:
    """Some columns, and the rows that have a cell in them. Each row holds only its cells of these columns."""

    directory: str  # All the rows' names start with this directory and a slash, unless it is empty.
    columns: list[ColumnKey]
    rows: dict[str, Row]  # What blocks comes first, then what is known, and then the rest.
    urgency: Urgency  # This is the urgency of the first row.


@dataclass
class _Cluster:
    """The columns that have been put into one block so far. A suite or a scenario's combinations count as one row."""

    heights: dict[ColumnKey, int] = field(default_factory=dict)
    families: set[str] = field(default_factory=set)

    def stays_dense_with(self, columns: Collection[ColumnKey], families: frozenset[str]) -> bool:
        height = len(self.families | families)
        heights = [*self.heights.values(), *(len(families) for _ in columns)]
        return sum(heights) >= _LEAST_DENSITY * height * len(heights) and min(heights) >= _LEAST_COLUMN_DENSITY * height

    def add(self, columns: Collection[ColumnKey], families: frozenset[str]) -> None:
        self.heights.update(dict.fromkeys(columns, len(families)))
        self.families |= families


def dense_blocks(decision: Decision) -> list[MatrixBlock]:
    """Returns the blocks that need attention, and then the others, among which those of one directory stay together."""
    cells_by_column: dict[ColumnKey, list[Cell]] = {key: [] for key in wording.column_labels(decision.results)}
    for cell in decision.results.cells:
        cells_by_column[cell.column].append(cell)
    blocking = {cell.key for cell in decision.blocking}
    blocks = []
    for cluster in _clusters(cells_by_column):
        own_cells = {key: cells for key, cells in cells_by_column.items() if key in cluster.heights}
        blocks.append(_block(own_cells, blocking))

    worst_in_directory: dict[str, Urgency] = {}
    for block in sorted(blocks, key=lambda block: block.urgency):
        worst_in_directory.setdefault(block.directory, block.urgency)

    def place(block: MatrixBlock) -> tuple[Urgency, Urgency, str, Urgency]:
        return min(block.urgency, _KNOWN), worst_in_directory[block.directory], block.directory, block.urgency

    return sorted(blocks, key=place)


def urgency_of(cells: Iterable[Cell], blocking: Collection[CellKey]) -> Urgency:
    """Returns the urgency of a row. Under --strict a `fixed` cell blocks too."""
    return min(((cell.key not in blocking, wording.severity_of(cell)) for cell in cells), default=_LEAST_URGENT)


def _block(cells_by_column: dict[ColumnKey, list[Cell]], blocking: Collection[CellKey]) -> MatrixBlock:
    rows: dict[str, Row] = defaultdict(dict)
    for key, cells in cells_by_column.items():
        for cell in cells:
            rows[cell.scenario][key] = cell
    urgencies = {name: urgency_of(row.values(), blocking) for name, row in rows.items()}
    names = sorted(rows, key=lambda name: (urgencies[name], wording.in_natural_order(name)))
    ordered = {name: rows[name] for name in names}
    return MatrixBlock(_shared_directory(names), list(cells_by_column), ordered, urgencies[names[0]])


def _clusters(cells_by_column: dict[ColumnKey, list[Cell]]) -> list[_Cluster]:
    """Starts a cluster with the fullest columns, and lets each emptier one join the first cluster that stays dense."""
    columns_by_families: dict[frozenset[str], list[ColumnKey]] = defaultdict(list)
    for key, cells in cells_by_column.items():
        columns_by_families[frozenset(family_of(cell.scenario) for cell in cells)].append(key)
    clusters: list[_Cluster] = []
    for families, columns in sorted(columns_by_families.items(), key=lambda item: -len(item[0])):
        related = (each for each in clusters if not each.families.isdisjoint(families))
        cluster = next((each for each in related if each.stays_dense_with(columns, families)), None)
        if cluster is None:
            cluster = _Cluster()
            clusters.append(cluster)
        cluster.add(columns, families)
    return clusters


def _shared_directory(names: Iterable[str]) -> str:
    prefix = posixpath.commonprefix([family_of(name) for name in names])
    return prefix.rpartition("/")[0]

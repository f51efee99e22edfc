"""Cuts the matrix into dense blocks, so that no table is mostly dashes. Every report lays the matrix out this way."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from crash_harness.judge.gate import Decision
from crash_harness.model.naming import family_of
from crash_harness.model.results import Cell, ColumnKey
from crash_harness.report import wording

_LEAST_DENSITY = 0.75  # At least this share of a block's places hold a cell.
_LEAST_COLUMN_DENSITY = 0.5

Row = dict[ColumnKey, Cell]  # A row holds the cells of one scenario, combination or test.


@dataclass(frozen=True)
class Block:
    """Rows that share their columns. Each row of the matrix is in one block, together with the rest of its family."""

    directory: str  # All the rows' names start with this directory and a slash, unless it is empty.
    columns: list[ColumnKey]
    rows: dict[str, Row]  # What blocks comes first, then what is known, and then the rest.


@dataclass
class _Cluster:
    """The families that have been put into one block so far."""

    families: list[str] = field(default_factory=list)
    families_in_column: Counter[ColumnKey] = field(default_factory=Counter)

    def stays_dense_with(self, columns: Collection[ColumnKey], families: Collection[str]) -> bool:
        height = len(self.families) + len(families)
        filled = self.families_in_column + Counter(dict.fromkeys(columns, len(families)))
        is_dense = filled.total() >= _LEAST_DENSITY * height * len(filled)
        return is_dense and min(filled.values()) >= _LEAST_COLUMN_DENSITY * height

    def add(self, columns: Collection[ColumnKey], families: Collection[str]) -> None:
        self.families += families
        self.families_in_column.update(dict.fromkeys(columns, len(families)))


def blocks_of(decision: Decision) -> list[Block]:
    """Returns the blocks in the order of their worst rows."""
    rows = _rows_worst_first(decision)
    cluster_numbers = {}
    for number, cluster in enumerate(_clusters(rows)):
        cluster_numbers.update(dict.fromkeys(cluster.families, number))
    rows_by_cluster: dict[int, dict[str, Row]] = defaultdict(dict)
    for name, row in rows.items():
        rows_by_cluster[cluster_numbers[family_of(name)]][name] = row

    positions = {key: position for position, key in enumerate(wording.column_labels(decision.results))}
    blocks = []
    for own_rows in rows_by_cluster.values():
        columns = sorted({key for row in own_rows.values() for key in row}, key=positions.__getitem__)
        blocks.append(Block(_shared_directory(own_rows), columns, own_rows))
    return blocks


def _rows_worst_first(decision: Decision) -> dict[str, Row]:
    rows: dict[str, Row] = defaultdict(dict)
    for cell in decision.results.cells:
        rows[cell.scenario][cell.column] = cell
    blocking = {cell.scenario for cell in decision.blocking}  # Under --strict a `fixed` cell blocks too.

    def urgency(name: str) -> tuple[bool, int, str]:
        worst = min(cell.verdict.rank for cell in rows[name].values())
        return name not in blocking, worst, name

    return {name: rows[name] for name in sorted(rows, key=urgency)}


def _clusters(rows: dict[str, Row]) -> list[_Cluster]:
    """Starts a cluster with the commonest set of columns, and lets each rarer set join the first that stays dense."""
    columns_of_family: dict[str, set[ColumnKey]] = defaultdict(set)
    for name in sorted(rows):
        columns_of_family[family_of(name)].update(rows[name])
    families_by_columns: dict[tuple[ColumnKey, ...], list[str]] = defaultdict(list)
    for family, own_columns in columns_of_family.items():
        families_by_columns[tuple(sorted(own_columns))].append(family)

    clusters: list[_Cluster] = []
    for columns, families in sorted(families_by_columns.items(), key=lambda item: -len(item[1])):
        related = (each for each in clusters if not each.families_in_column.keys().isdisjoint(columns))
        cluster = next((each for each in related if each.stays_dense_with(columns, families)), None)
        if cluster is None:
            cluster = _Cluster()
            clusters.append(cluster)
        cluster.add(columns, families)
    return clusters


def _shared_directory(names: Iterable[str]) -> str:
    prefix = posixpath.commonprefix([family_of(name) for name in names])
    return prefix.rpartition("/")[0]

"""Saves and loads results.json. Cells are saved as they arrive, so whatever stops a run leaves a readable file.

Every report is made from results that come from a `ResultsWriter` or `load_results`, so those two mask the secrets.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from crash_harness.judge.hunts import hunts_of
from crash_harness.model.errors import BadInput, Trouble
from crash_harness.model.events import CellAbandoned, CellChanged, CellFinished, Event
from crash_harness.model.results import Cell, CellKey, Column, ColumnKey, Part, Results
from crash_harness.model.secrets import masked, masked_variables, without_secrets
from crash_harness.model.text import without_credentials
from crash_harness.report.ownership import RESULTS_FILE
from crash_harness.report.results_reader import read_results
from crash_harness.report.size_limits import NEXT_STEP, size_limits

# The harness writes out every field, so a file of its own that is this small cannot reach any limit.
_SURELY_WITHIN_LIMITS = 16 << 20

# These stand before and after the cells. A new cell is written over _CELLS_END, and ends with it again.
_CELLS_START = '"cells": ['
_CELLS_END = "\n]}\n"


def to_json(value: object) -> str:
    return without_credentials(json.dumps(value, default=vars))


def write_file(path: Path, text: str | Iterable[str]) -> None:
    """Writes a file atomically. A large text may come in pieces, so that it is never in memory at once."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines([text] if isinstance(text, str) else text)
        draft.replace(path)
    except OSError as error:
        raise Trouble(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def save_results(results: Results, directory: Path) -> None:
    write_file(directory / RESULTS_FILE, _pieces_of(results))


def _pieces_of(results: Results) -> Iterator[str]:
    """Yields the file with the cells last and one on each line, so that more can be appended."""
    yield "{"
    for name, value in vars(results).items():
        if not isinstance(value, tuple):
            yield f'"{name}": {to_json(value)},\n'
        elif name != "cells":
            yield f'"{name}": ['
            yield from (f"{', ' if index else ''}{to_json(entry)}" for index, entry in enumerate(value))
            yield "],\n"
    yield _CELLS_START
    yield from (f"{',' if index else ''}\n{to_json(cell)}" for index, cell in enumerate(results.cells))
    yield _CELLS_END


class ResultsWriter:
    """Keeps and saves the results of a run in progress. Adding a cell costs the same however many came before it."""

    def __init__(self, start: Results, directory: Path) -> None:
        """Raises BadInput for a plan whose results `gate` would refuse, before any cell has run."""
        planned = sum(len(rows) for part in start.plan for rows in part.cells.values())
        if planned > (limit := size_limits().cells):
            raise BadInput(f"the run has {planned:,} cells, over the limit of {limit:,}; {NEXT_STEP}")
        start = self._start = _without_secrets(start)
        self._directory = directory
        self._columns = {column.key: column for column in start.environments}
        self._unmasked_columns: dict[ColumnKey, Column] = {}
        self._cells: dict[CellKey, Cell] = {}
        self.problems: list[str] = []
        save_results(start, directory)

    @property
    def results(self) -> Results:
        plan = self._start.plan
        if self.problems:
            plan += (Part(platform="", problems=tuple(map(without_secrets, self.problems))),)
        columns = tuple(self._columns.values())
        # Columns run as they become ready, which must not show in the file.
        places = {key: place for place, key in enumerate(self._columns)}
        cells = tuple(sorted(self._cells.values(), key=lambda cell: places.get(cell.column, len(places))))
        return replace(self._start, plan=plan, environments=columns, cells=cells)

    def listen(self, event: Event) -> None:
        if isinstance(event, CellChanged | CellFinished):
            self.add(event.cell, event.column)
        elif isinstance(event, CellAbandoned):
            self._keep(event.cell, event.column)  # It waits for the last save, since the disk may be at fault.

    def _keep(self, cell: Cell, column: Column) -> tuple[Cell, bool]:
        """Returns the cell as it is kept, and whether its column has changed."""
        cell = masked(cell)
        self._cells[cell.key] = cell
        if self._unmasked_columns.get(column.key) == column:
            return cell, False
        self._unmasked_columns[column.key] = column
        column = _column_without_secrets(column)
        self._columns[column.key] = column
        return cell, True

    def add(self, cell: Cell, column: Column) -> None:
        """Saves a cell. Raises Trouble if the disk refuses, but keeps the cell in memory all the same."""
        cell, column_has_changed = self._keep(cell, column)
        if column_has_changed:  # This is always true of a column's first cell.
            save_results(self.results, self._directory)
        else:
            self._append(cell)

    def _append(self, cell: Cell) -> None:
        path = self._directory / RESULTS_FILE
        try:
            with open(path, "r+b") as file:
                file.seek(-len(_CELLS_END), os.SEEK_END)
                file.write(f",\n{to_json(cell)}{_CELLS_END}".encode())
        except OSError as error:
            raise Trouble(f"cannot write {path}: {error.strerror}") from None


def load_results(path: Path) -> Results:
    """Loads a file or a run's directory. A directory without results means that a runner died, and gives a gap.

    A path that does not exist is the user's mistake, and raises BadInput.
    """
    file = path
    if path.is_dir():
        file = path / RESULTS_FILE
        if not file.exists():
            gap = Part(platform="", problems=(f"{path} holds no {RESULTS_FILE}",))
            return Results(plan=(gap,))
    return _without_secrets(read_results(file))


def _without_secrets(results: Results) -> Results:
    columns = tuple(map(_column_without_secrets, results.environments))
    return replace(masked(replace(results, environments=())), environments=columns)


def _column_without_secrets(column: Column) -> Column:
    return masked(replace(column, env=masked_variables(column.env)))


def load_baseline(path: Path) -> Results:
    if path.is_dir() and not (path / RESULTS_FILE).exists():
        raise BadInput(f"{path} holds no {RESULTS_FILE} to be the baseline")
    baseline = load_results(path)
    if not (baseline.cells or hunts_of(baseline)):
        raise BadInput(f"{path}: the baseline has no cells")
    return baseline


def check_that_results_open(directory: Path) -> None:
    """Raises Trouble if the results that were just saved there are past a limit, since `gate` would refuse them."""
    file = directory / RESULTS_FILE
    if file.stat().st_size > _SURELY_WITHIN_LIMITS:
        try:
            read_results(file)
        except BadInput as error:
            raise Trouble(f"the reports were written, but `gate` will refuse {error}") from None

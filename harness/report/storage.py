"""results.json on disk: saved as cells arrive, so that whatever stops a run leaves a file that can be read."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.model.errors import BadInput, Trouble
from harness.model.results import FORMAT, Cell, CellKey, Column, Part, Results
from harness.model.text import without_credentials
from harness.report.claim import RESULTS_FILE

if TYPE_CHECKING:
    from pydantic import TypeAdapter

MAX_RESULTS_BYTES = 1 << 30
_OPENING, _CLOSING = '"cells": [', "\n]}\n"


def to_json(value: object) -> str:
    return without_credentials(json.dumps(value, default=vars))


def write_file(path: Path, text: str) -> None:
    """Whole or not at all."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise Trouble(f"cannot write {path}: {error.strerror}") from None


def save_results(results: Results, directory: Path) -> None:
    """One cell a line, and the cells last."""
    head = ",\n".join(f'"{name}": {to_json(value)}' for name, value in vars(results).items() if name != "cells")
    cells = ",".join(f"\n{to_json(cell)}" for cell in results.cells)
    write_file(directory / RESULTS_FILE, f"{{{head},\n{_OPENING}{cells}{_CLOSING}")


class Ledger:
    """The results of a run in progress. Adding a cell costs the same however many came before it."""

    def __init__(self, start: Results, directory: Path) -> None:
        self._start, self._directory = start, directory
        self._columns = {column.key: column for column in start.environments}
        self._cells: dict[CellKey, Cell] = {}
        self.problems: list[str] = []
        save_results(start, directory)

    @property
    def results(self) -> Results:
        plan = (*self._start.plan, *[Part("", problems=tuple(self.problems))] * bool(self.problems))
        return replace(
            self._start, plan=plan, environments=tuple(self._columns.values()), cells=tuple(self._cells.values())
        )

    def keep(self, entries: list[tuple[Cell, Column]]) -> None:
        """In memory only, for the last save."""
        for cell, column in entries:
            self._cells[cell.key], self._columns[column.key] = cell, column

    def add(self, cell: Cell, column: Column) -> None:
        """Raises Trouble if the disk refuses. The cell is kept in memory all the same."""
        is_news = not self._cells or self._columns.get(column.key) != column
        self.keep([(cell, column)])
        if is_news:
            save_results(self.results, self._directory)
            return
        try:
            with open(self._directory / RESULTS_FILE, "r+b") as file:
                file.seek(-len(_CLOSING), os.SEEK_END)
                file.write(f",\n{to_json(cell)}{_CLOSING}".encode())
        except OSError as error:
            raise Trouble(f"cannot write {self._directory / RESULTS_FILE}: {error.strerror}") from None


@cache
def results_adapter() -> "TypeAdapter[Results]":
    from pydantic import TypeAdapter

    return TypeAdapter(Results)


def load_results(path: Path) -> Results:
    """A directory without results is a runner that died, and so a gap. A path that is not there is a mistake."""
    from pydantic import ValidationError

    file = path / RESULTS_FILE if path.is_dir() else path
    if path.is_dir() and not file.exists():
        return Results(plan=(Part("", problems=(f"{path} holds no {RESULTS_FILE}",)),))
    data = _read_json(file)
    if not isinstance(data, dict) or type(data.get("format")) is not int or "cells" not in data:
        raise BadInput(f"{file}:1: not a results file: it has no `format` and `cells`")
    if data["format"] > FORMAT:
        rule = f"format {data['format']} is newer than format {FORMAT}, which this release reads; upgrade crash-harness"
        raise BadInput(f"{file}:1: {rule}")
    try:
        results = results_adapter().validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{file}: not valid results at {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    latest: dict[CellKey, Cell] = {}
    for cell in results.cells:
        # Only a cell that was still running gives way to a later entry, so no repeat can erase a crash.
        earlier = latest.get(cell.key)
        if not earlier or earlier.runs < earlier.planned_runs or cell.verdict.rank <= earlier.verdict.rank:
            latest[cell.key] = cell
    return replace(results, cells=tuple(latest.values()))


def _read_json(file: Path) -> Any:
    try:
        if file.stat().st_size > MAX_RESULTS_BYTES:
            raise BadInput(f"{file}:1: the file is over the limit of {MAX_RESULTS_BYTES >> 20} MiB")
        # The first release kept credentials, even in a column's name.
        text = without_credentials(file.read_text(encoding="utf-8-sig", errors="replace"))
        return json.loads(text)
    except OSError as error:
        raise BadInput(f"{file}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        # A run that was killed in the middle of a write leaves a last line that is cut short.
        with suppress(ValueError, RecursionError, LookupError, TypeError, AttributeError):
            data = json.loads(text.rpartition("\n")[0].rstrip(",") + _CLOSING)
            data["plan"].append({"platform": "", "problems": [f"{file} was cut off"]})
            return data
        raise BadInput(f"{file}:{getattr(error, 'lineno', 1)}: not a results file: it is not valid JSON") from None

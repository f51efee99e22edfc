"""Stores nights on a git branch, one file each, and reads them back."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from dataclasses import fields
from datetime import UTC
from pathlib import Path
from typing import Any

from crash_harness.judge.history.kept import kept_for_history
from crash_harness.judge.provenance import time_of
from crash_harness.model.errors import BadInput
from crash_harness.model.results import Results
from crash_harness.report.storage import load_results
from crash_harness.system.git_branch import GitBranch

# Git looks for similar files among those whose names end in the same 16 characters.
_SUFFIX = ".crash-night.json"
_NIGHTS_READ = 400


class NightsBranch:
    """The nights of a branch, together with those that are offered to it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._branch = GitBranch(name, _SUFFIX)
        self._offered: dict[str, str] = {}  # This has the id of each file's blob, by the file's name.

    def offer(self, results: Results) -> str | None:
        """Takes a night and returns its source, or returns None if the results do not say when they were run."""
        kept = kept_for_history(results)
        name = _file_name(kept)
        if name and kept.cells and name not in self._branch.files:
            self._offered[name] = self._branch.store("".join(_lines_of(kept)))
        return name and f"{self.name}:{name}"

    def push(self) -> int:
        """Adds the offered nights to the branch, and returns how many of them it lacked."""
        return self._branch.add(self._offered, "Add results to the crash history")

    def latest(self) -> list[str]:
        """Returns the sources of the latest nights, which name them as git does: BRANCH:FILE."""
        names = sorted(self._offered | self._branch.files)
        return [f"{self.name}:{name}" for name in names[-_NIGHTS_READ:]]

    def load(self, source: str) -> Results:
        """Raises BadInput if the night is damaged."""
        name = source.removeprefix(f"{self.name}:")
        blob = self._branch.files.get(name) or self._offered[name]
        with tempfile.TemporaryDirectory(prefix="crash-harness-") as directory:
            file = Path(directory, "night")
            file.write_text(self._branch.read(blob), "utf-8")
            try:
                return load_results(file)
            except BadInput as error:
                raise BadInput(str(error).replace(str(file), source)) from None


def _file_name(results: Results) -> str | None:
    """Names results by their start and their runs, so that the same results are never stored twice."""
    times = [time for part in results.plan if (time := time_of(part.started))]
    if not times:
        return None
    runs = sorted((part.run_id or "", part.started, part.platform, part.shard) for part in results.plan)
    digest = hashlib.sha256(ascii((runs, len(results.cells))).encode()).hexdigest()
    return f"{min(times).astimezone(UTC):%Y%m%d-%H%M%S}-{digest[:12]}{_SUFFIX}"


def _lines_of(results: Results) -> Iterator[str]:
    """Yields a results file that has one entry on each line."""
    yield f'{{"format": {results.format}'
    for name, entries in vars(results).items():
        if isinstance(entries, tuple):
            yield f',\n"{name}": ['
            for index, entry in enumerate(entries):
                yield f"{',' if index else ''}\n{json.dumps(entry, default=_without_defaults)}"
            yield "\n]"
    yield "}\n"


def _without_defaults(record: Any) -> dict[str, object]:
    values = vars(record)
    return {field.name: values[field.name] for field in fields(record) if values[field.name] != field.default}

"""Replaces `include` steps with the steps of the files that they name."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from crash_harness.documents.document import Node, shown
from crash_harness.documents.paths import existing, named_file
from crash_harness.documents.shapes import WORD, later, record
from crash_harness.spec.nodes import entry, items_of, without
from crash_harness.spec.substitution import substituted, substituted_step

MAX_INCLUDED_STEPS = 10_000
MAX_DEPTH = 20
_FILE = later(WORD).described(
    "This step stands for the steps of another file. That file also gives its `declare`, and sees the row's parameters."
)
INCLUDE = record({"include": _FILE}, required=("include",))


@dataclass
class ExpandedSteps:
    """A scenario's steps with every include expanded. A step from another directory is given a `directory` key."""

    steps: list[Node] = field(default_factory=list)
    declarations: list[Node] = field(default_factory=list)  # These come from the included files.
    files: list[Path] = field(default_factory=list)


class Expander:
    """Expands the includes of one row. `read` returns a file's document, which all the rows share."""

    def __init__(self, path: Path, here: Path, params: Mapping[str, Node], read: Callable[[Path], Node]) -> None:
        self._here = here
        self._params = params
        self._read = read
        self._open_files = [path]
        self._included = 0
        self._result = ExpandedSteps()

    def expand(self, steps: list[Node]) -> ExpandedSteps:
        self._add(steps, self._here)
        return self._result

    def _add(self, steps: list[Node], here: Path) -> None:
        for written in steps:
            step = substituted_step(written, self._params)
            if entry(step, "include") is not None:
                self._include(INCLUDE.read(step, "an include step")["include"], here)
            else:
                self._result.steps.append(step if here == self._here else self._from_directory(step, here))

    def _include(self, name: Node, here: Path) -> None:
        path = named_file(name, here)
        if path in map(Path.resolve, self._open_files):
            raise name.error(f"{shown(path)} includes itself: {' > '.join(map(shown, [*self._open_files, path]))}")
        if len(self._open_files) > MAX_DEPTH:
            raise name.error(f"files include each other more deeply than the limit of {MAX_DEPTH} levels")
        document = self._read(path)
        listed = document if isinstance(document.value, list) else entry(document, "steps")
        steps = items_of(listed) if listed else []
        if not steps:
            raise name.error(f"{shown(path)} has no 'steps' to include")
        self._included += len(steps)
        if self._included > MAX_INCLUDED_STEPS:
            raise name.error(f"the included files come to more than the limit of {MAX_INCLUDED_STEPS:,} steps")

        if path not in self._result.files:
            self._result.files.append(path)
            if declarations := entry(document, "declare"):
                self._result.declarations.append(substituted(declarations, self._params))
        directory = entry(document, "directory")
        self._open_files.append(path)
        self._add(steps, existing(directory, path.parent, directory=True) if directory else path.parent)
        self._open_files.pop()

    def _from_directory(self, step: Node, here: Path) -> Node:
        if not isinstance(step.value, dict):
            return step  # This is a binding's step with no arguments, and so no paths.
        if own := entry(step, "directory"):
            here = existing(own, here, directory=True)
        directory = Node(os.path.relpath(here, self._here), step.file, step.line)
        fields = without(step, "directory").value
        assert isinstance(fields, dict)
        return replace(step, value=fields | {"directory": directory})

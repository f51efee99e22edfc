"""Reads a suite of tests in place of `steps`. Only a column can list the tests, so here a suite is a single row."""

from collections.abc import Mapping
from dataclasses import replace

from crash_harness.documents.document import Node
from crash_harness.documents.shapes import WORD, Shape, entries, many
from crash_harness.spec.nodes import entry, without
from crash_harness.spec.rows.row import Row


class Suite:
    """The row source for one kind of suite. `key` also names the runtime's step that lists and runs the tests."""

    def __init__(self, key: str, description: str) -> None:
        self._key = key
        self.keys: Mapping[str, Shape] = {key: many(WORD, at_least_one=True).described(description)}

    def claims(self, document: Node) -> bool:
        return entry(document, self._key) is not None

    def rows(self, document: Node) -> list[Row]:
        tests = entry(document, self._key)
        assert tests
        for other in ("steps", "params"):
            if node := entry(document, other):
                raise node.error(f"'{self._key}' gives the rows and their steps, so it cannot go with '{other}'")
        steps = replace(tests, value=[replace(tests, value={self._key: tests})])
        fields = entries(without(document, self._key), "a scenario") | {"steps": steps}
        return [Row(replace(document, value=fields), is_suite=True)]

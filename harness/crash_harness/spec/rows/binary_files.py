"""Reads a `binary` in place of `steps`. Such a row has one file of an artifact read, and starts no process."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from crash_harness.documents.document import Node
from crash_harness.documents.shapes import WORD, Shape, many, record
from crash_harness.model.plan import BinaryCheck
from crash_harness.spec.nodes import entry, without
from crash_harness.spec.rows.row import Row

_KEY = "binary"
_SHAPE = record(
    {
        "artifact": WORD.described(
            "This is the package whose binaries are read, as a path or as a requirement that the column installs."
        ),
        "with": many(WORD).described(
            "These packages count as dependencies of the artifact, besides those that it declares."
        ),
        "file": WORD.described(
            "This is the path of one binary inside the artifact. The row fails if that file has gone."
        ),
        "except": many(WORD).described(
            "A row without `file` reads all of the artifact's binaries apart from these, and so covers each binary "
            "that a later build adds."
        ),
    },
    required=("artifact",),
).described(
    "This takes the place of `steps` in a row that reads an artifact's binaries and starts no process. `probe --save` "
    "writes such rows."
)
_RELATIVE = re.compile(r"(?P<prefix>\w+:)?(?P<path>\.\.?(/.*)?)")


class BinaryFiles:
    """The row source for the checks that `probe` makes by reading."""

    keys: Mapping[str, Shape] = {_KEY: _SHAPE}

    def claims(self, document: Node) -> bool:
        return entry(document, _KEY) is not None

    def rows(self, document: Node) -> list[Row]:
        for other in ("steps", "params"):
            if node := entry(document, other):
                raise node.error(f"a row with '{_KEY}' runs nothing, so it cannot have '{other}'")
        return [Row(without(document, _KEY), binary=entry(document, _KEY))]


def read_binary_check(node: Node, here: Path) -> BinaryCheck:
    values = _SHAPE.read(node, _KEY)
    needs = tuple(_absolute(text, here) for text in values.get("with", ()))
    return BinaryCheck(_absolute(values["artifact"], here), needs, values.get("file"), tuple(values.get("except", ())))


def _absolute(requirement: str, here: Path) -> str:
    local = _RELATIVE.fullmatch(requirement)
    return (local["prefix"] or "") + os.path.normpath(here.resolve() / local["path"]) if local else requirement

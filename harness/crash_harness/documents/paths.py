"""Reads the YAML values that name files."""

import os
from dataclasses import replace
from pathlib import Path

from crash_harness.documents.document import Node, shown
from crash_harness.model.errors import suggest


def existing(node: Node, base: Path, directory: bool = False) -> Path:
    """Returns the absolute path that a node names. Raises BadInput, with the nearest name, if nothing is there."""
    path = base / str(node.value)
    try:
        if path.is_dir() if directory else path.is_file():
            return path.resolve()
        neighbours = [entry.name for entry in path.parent.iterdir()]
    except OSError:
        neighbours = []
    if directory and os.path.isfile(path):
        raise node.error(f"{shown(path)} is a file, but a directory is needed here")
    if not directory and os.path.isdir(path):
        raise node.error(f"{shown(path)} is a directory, but a file is needed here")
    hint = suggest(path.name, neighbours, list_all=False)
    raise node.error(f"there is no {'directory' if directory else 'file'} {shown(path)}{hint}")


def named_file(node: Node, here: Path) -> Path:
    """Returns the file that a step names. The name is relative to `here`, with or without a leading `${here}/`."""
    return existing(replace(node, value=str(node.value).removeprefix("${here}/")), here)


def library_path(text: str, base: Path) -> str:
    """Makes a library's path absolute. A bare name stays bare, whatever is on disk, and is looked up later."""
    return str(base / Path(text).expanduser()) if "/" in text else text


def column_path(text: str, root: Path) -> str:
    """Makes a column's path absolute. Such a path starts from the project's directory, with or without `${here}`."""
    return str(root / Path(text.removeprefix("${here}/")).expanduser())


def first_line(node: Node) -> int:
    """Returns the line on which a scalar's text starts. In a block, that is the line below the key."""
    return node.line + 1 if node.style in ("|", ">") else node.line

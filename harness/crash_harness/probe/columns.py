"""Makes the column in which an artifact is installed, and writes it for a project file."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crash_harness.model.plan import Environment
from crash_harness.probe.contents import ArtifactKind, kind_of
from crash_harness.probe.rows import Document
from crash_harness.sources import with_requirements

_ONE_PYTHON = re.compile(r".*-cp3(?P<minor>\d+)-cp3\d+-[^-]+\.whl")
_LOCAL = re.compile(r"(?P<prefix>\w+:)?(?P<path>/(?!/).*)")


def column_for(name: str, requirements: Sequence[str]) -> Environment:
    """Returns a column with these requirements. If the first is a wheel for one Python, the column uses that Python."""
    installed = [each for each in requirements if kind_of(each) is not ArtifactKind.LIBRARY]
    environment = with_requirements(Environment(name), installed)
    tagged = _ONE_PYTHON.fullmatch(requirements[0])
    return replace(environment, python=f"3.{tagged['minor']}") if tagged else environment


def keys_of(environment: Environment) -> Document:
    keys = {"packages": list(environment.packages)} | {key: list(items) for key, items in environment.lists.items()}
    return {key: value for key, value in (keys | {"python": environment.python}).items() if value}


def movable(keys: Document, directory: Path) -> Document:
    """Gives local packages paths that are relative to the project's directory, so that they can move with it."""
    lists = {key: items for key, items in keys.items() if isinstance(items, list)}
    return keys | {key: [relative_to(directory, each) for each in items] for key, items in lists.items()}


def relative_to(directory: Path, requirement: str) -> str:
    local = _LOCAL.fullmatch(requirement)
    if local is None:
        return requirement
    return (local["prefix"] or "") + os.path.join(".", os.path.relpath(local["path"], directory.resolve()))

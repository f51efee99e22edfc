"""Finds what has changed in a column from one night to another."""

from collections.abc import Mapping
from typing import NamedTuple

from crash_harness.model.results import Column


class VersionChange(NamedTuple):
    """A change in the version of a package, a library or a runtime. None means that it was not installed."""

    name: str
    before: str | None
    after: str | None


def changes_between(before: Column | None, after: Column | None) -> list[VersionChange]:
    """Returns the changes, or none if the column was not set up on both nights."""
    if before is None or after is None or not before.interpreter or not after.interpreter:
        return []
    changes = _differences(before.packages, after.packages)
    changes += _differences(_toolchain(before), _toolchain(after))
    changes += _differences(_variables(before), _variables(after))
    # A run records only the files that it used, so one that is absent has not changed.
    old, new = _builds(before), _builds(after)
    shared = old.keys() & new.keys()
    return changes + [change for change in _differences(old, new) if change.name in shared]


def _differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[VersionChange]:
    names = sorted(old.keys() | new.keys())
    return [VersionChange(name, old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)]


def _toolchain(column: Column) -> dict[str, str]:
    facts = {
        "Python": column.interpreter_build,
        "CPU": column.cpu,
        "checker": column.checker,
        "stress": column.stress,
        **column.runtimes,
    }
    return {name: str(value) for name, value in facts.items() if value}


def _variables(column: Column) -> dict[str, str]:
    return {f"${name}": repr(value) for name, value in column.env.items()}


def _builds(column: Column) -> dict[str, str]:
    digests = {name: file.sha256 for name, file in column.libraries.items()} | column.local_packages | column.jars
    return {f"the bytes of {name}": digest[:8] for name, digest in digests.items() if digest}

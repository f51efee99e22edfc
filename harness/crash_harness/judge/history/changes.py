"""Finds what has changed in a column from one night to another."""

from collections.abc import Mapping
from typing import NamedTuple

from crash_harness.model.results import Column, PackageDirectory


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
    changes += [change for change in _differences(old, new) if change.name in shared]
    return changes + _changes_of_local_packages(before, after)


def _changes_of_local_packages(before: Column, after: Column) -> list[VersionChange]:
    """A package's directory often holds the scenarios too, and `accept` edits those without changing the package."""
    changes = []
    for name in sorted(before.local_packages.keys() & after.local_packages.keys()):
        old, new = before.local_packages[name], after.local_packages[name]
        old_directory, new_directory = before.package_directories.get(name), after.package_directories.get(name)
        if old_directory and new_directory:
            old, new = old_directory.sha256, new_directory.sha256
        if old and new and old != new:
            changes.append(VersionChange(_contents_of(name, new_directory or old_directory), old[:8], new[:8]))
    return changes


def _contents_of(name: str, directory: PackageDirectory | None) -> str:
    if directory is None:
        return f"the bytes of {name}"
    return f"the files in {directory.package}'s directory" if directory.package else f"the files in {name}/"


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
    digests = {name: file.sha256 for name, file in column.libraries.items()} | column.jars
    return {f"the bytes of {name}": digest[:8] for name, digest in digests.items() if digest}

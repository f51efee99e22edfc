"""Packages and source directories on this machine, which are identified by their contents and not their versions."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from crash_harness.model.errors import Trouble
from crash_harness.model.results import PackageDirectory
from crash_harness.model.text import one_line
from crash_harness.system.digests import sha256_of
from crash_harness.system.host import cache_directory

_FILE_URL = re.compile(r"(?:[^@/]+@\s*)?file://(?:localhost)?(?P<path>/[^\s;#]*).*")
_NEVER_SOURCES = (".git", ".hg", "__pycache__", ".hypothesis")
# A folder that holds one of these is a virtual environment or a tool's cache.
_MARKS_OF_NO_SOURCES = {"pyvenv.cfg", "CACHEDIR.TAG"}
_OWN_REPORTS = {"results.json", "previous-results.json", "index.html", "summary.md", "junit.xml"}


class LocalPackage:
    """An archive or a directory on this machine. `digest` changes with any edit inside it."""

    def __init__(self, path: Path, requirement: str) -> None:
        self.path = path
        self.requirement = requirement
        self.files = _digests_by_file(path)
        self.digest = digest_of(self.files)

    def title(self, manifest: str) -> str:
        """Returns what a progress line calls the package. `manifest` is the file in which a package names itself."""
        if not self.path.is_dir():
            return self.path.name
        return f"{_name_in(self.path / manifest) or 'the package'} from the directory {self.path.name}"

    def as_directory(self, manifest: str, files: dict[str, str], scenarios: Sequence[Path]) -> PackageDirectory:
        """Describes the package for the history, in which an edit of a scenario must not look like a new package.

        A build may read any file, so neither a cache nor the merging of parts may rely on this narrower digest.
        """
        root = self.path.resolve()
        others = {name: digest for name, digest in files.items() if not _is_scenario_file(root / name, scenarios)}
        return PackageDirectory(_name_in(root / manifest), digest_of(others))


def _is_scenario_file(file: Path, scenario_directories: Sequence[Path]) -> bool:
    return file.suffix.lower() in (".yaml", ".yml") and any(map(file.is_relative_to, scenario_directories))


def _name_in(manifest: Path) -> str | None:
    """Returns the name in a pyproject.toml or a package.json. The installer reports any mistake in the file."""
    import tomllib

    with suppress(OSError, ValueError, KeyError, TypeError):
        text = manifest.read_text("utf-8")
        table = json.loads(text) if manifest.suffix == ".json" else tomllib.loads(text)["project"]
        return one_line(str(table["name"]))
    return None


def local_package(requirement: str) -> LocalPackage | None:
    """Returns the package that a path, a pattern or a file URL names, or None for any other requirement."""
    if url := _FILE_URL.fullmatch(requirement):
        return LocalPackage(Path(unquote(url["path"])), requirement)
    if not requirement.startswith("/"):
        return None
    path = only_match(requirement)
    return LocalPackage(path, str(path))


def only_match(pattern: str) -> Path:
    matches = matches_of(pattern)
    if len(matches) != 1:
        raise Trouble(f"{pattern} must match one package, and matches {len(matches)}")
    return matches[0]


def matches_of(pattern: str) -> list[Path]:
    """Expands an absolute pattern. The folders that exist as it spells them are no part of the pattern."""
    path = Path(pattern)
    start = next(filter(os.path.exists, (path, *path.parents)))
    if start == path:
        return [path]
    return sorted(start / name for name in glob.glob(str(path.relative_to(start)), root_dir=start))


def digest_of(files: dict[str, str]) -> str:
    """Combines the digests of a package's files. An archive is one file, whose digest stays as it is."""
    if list(files) == ["."]:
        return files["."]
    return hashlib.sha256(ascii(sorted(files.items())).encode()).hexdigest()


def _digests_by_file(package: Path) -> dict[str, str]:
    files = [package] if package.is_file() else source_files(package)
    return {str(file.relative_to(package)): sha256_of(file) for file in files}


def source_files(package: Path) -> Iterator[Path]:
    seen = {os.path.realpath(cache_directory(""))}
    for directory, folders, names in os.walk(package, followlinks=True):
        real = os.path.realpath(directory)
        if real in seen or (directory != str(package) and _MARKS_OF_NO_SOURCES.intersection(names)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name not in _NEVER_SOURCES)
        left_out = _OWN_REPORTS if _holds_reports(Path(directory), names) else ()
        for name in names:
            file = Path(directory, name)
            if name not in left_out and name != ".git" and file.is_file():
                yield file


def _holds_reports(directory: Path, names: list[str]) -> bool:
    """Returns whether the directory holds the harness's reports, which are often written inside the tested package."""
    for name in {"results.json", "previous-results.json"}.intersection(names):
        with suppress(OSError), open(directory / name, "rb") as file:
            if re.match(rb'\{"format": \d+,\n"plan": ', file.read(32)):
                return True
    return False

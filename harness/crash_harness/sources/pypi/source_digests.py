"""Chooses the files by whose digest results identify a package that was built from a directory.

Shards merge only if their digests are equal. Builds are not reproducible, and they leave files in the directory, so
the digest covers only the sources. It never decides whether to build.
"""

import re
from contextlib import suppress
from pathlib import Path

from crash_harness.model.errors import Trouble
from crash_harness.sources.local_packages import LocalPackage
from crash_harness.sources.pypi.builder import BUILD_FOLDER_PREFIX
from crash_harness.system.host import run_helper

_BUILD_OUTPUT = re.compile(
    rf"(build|_skbuild|target|\.eggs|{re.escape(BUILD_FOLDER_PREFIX)}\w+)/.*|.*\.egg-info/.*|.*\.(o|a|so|dylib)"
)


class SourceFiles:
    """A package's sources. Make this before the build, so that it can tell which files the build writes."""

    def __init__(self, package: LocalPackage) -> None:
        self._package = package
        self._times = {name: _time_of_change(package.path / name) for name in package.files}

    def after_build(self) -> dict[str, str]:
        """Returns the digest of each source file, by the file's name."""
        package = self._package
        if not package.path.is_dir():
            return package.files
        sources = _tracked_by_git(package) or _likely_sources(package)
        untouched = [name for name in sources if _time_of_change(package.path / name) == self._times[name]]
        return {name: package.files[name] for name in untouched}


def _time_of_change(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_mtime_ns
    return None


def _tracked_by_git(package: LocalPackage) -> set[str]:
    command = ["git", "-c", "core.quotePath=false", "ls-files", "--recurse-submodules"]
    with suppress(Trouble):
        listed = run_helper(command, directory=package.path).stdout
        return package.files.keys() & listed.split("\n")
    return set()


def _likely_sources(package: LocalPackage) -> set[str]:
    cython_modules = [name.removesuffix(".pyx") for name in package.files if name.endswith(".pyx")]
    translated = {module + suffix for module in cython_modules for suffix in (".c", ".cpp")}
    return {name for name in package.files if name not in translated and not _BUILD_OUTPUT.fullmatch(name)}

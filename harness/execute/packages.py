"""Virtual environments, built with uv and cached by what is in them."""

import glob
import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packaging.markers import Marker

from harness.execute.digests import sha256_of
from harness.execute.host import PLATFORM, cache_directory, run_helper
from harness.model.errors import Trouble

Say = Callable[[str], None]

_INSTALL_TIMEOUT = 3600
_PINNED = re.compile(r"[\w.-]+(\[[^\]]*\])?\s*===?\s*[\w.+!-]+")
_SOURCES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")


class NoSuchRelease(Trouble):
    """The index answered, and has nothing that meets the requirement."""


def uv(*arguments: str, text: str = "") -> str:
    import uv as locator

    command = [locator.find_uv_bin(), "--color", "never", "--no-progress", *arguments]
    result = run_helper(command, timeout=_INSTALL_TIMEOUT, text=text)
    if result.returncode:
        reason = " ".join(re.sub(r"[^\x00-\x7f]", "", result.stderr).split())[-700:]
        kind = NoSuchRelease if "No solution found" in result.stderr else Trouble
        raise kind(f"uv {' '.join(arguments[:2])} failed: {reason or f'exit code {result.returncode}'}")
    return result.stdout


def resolve(python: str, requirements: Sequence[str], *options: str) -> list[str]:
    options += ("--quiet", "--no-header", "--no-annotate", "--python", python)
    return uv("pip", "compile", "-", *options, text="\n".join(requirements)).splitlines()


def applicable(requirements: Sequence[str], python_version: str) -> list[str]:
    """Those whose markers hold here, without the markers, so that equal sets of packages share an environment."""
    facts = {"python_version": python_version.rpartition(".")[0], "python_full_version": python_version}
    kept = []
    for text in requirements:
        name, _, marker = (text, "", "") if "/" in text else text.partition(";")
        if not marker or Marker(marker).evaluate(facts):
            kept.append(name.strip())
    return kept


def virtual_environment(python: str, requirements: Sequence[str], say: Say) -> str:
    """Returns its interpreter. A requirement that is not pinned is resolved anew, so a nightly sees new releases."""
    local = [_local_package(text) for text in requirements if text.startswith("/")]
    remote = [text for text in requirements if not text.startswith("/")]
    resolved = [] if all(map(_PINNED.fullmatch, remote)) else resolve(python, remote)
    identity = [*sorted(remote), *resolved, *(f"{path.name} {_contents(path)}" for path in local)]
    with _cached("environments", python, identity, say) as (directory, ready):
        interpreter = str(directory / "bin/python")
        if not ready:
            started = time.monotonic()
            say(f"installing {' '.join([*remote, *(path.name for path in local)])}")
            uv("venv", "--no-project", "--python", python, str(directory))
            if requirements:
                uv("pip", "install", "--python", interpreter, "--", *remote, *map(str, local))
            say(f"installed in {time.monotonic() - started:.0f} s")
    return interpreter


def cffi_directory(python: str, say: Say) -> str:
    """cffi for an interpreter that lacks it, kept outside so that the environment holds only what was asked for."""
    with _cached("cffi", python, [], say) as (directory, ready):
        if not ready:
            uv("pip", "install", "--python", python, "--target", str(directory), "cffi")
    return str(directory)


@contextmanager
def _cached(kind: str, python: str, identity: list[str], say: Say) -> Iterator[tuple[Path, bool]]:
    """A directory that one process at a time builds. It counts only once marked, so a cut-off install is redone."""
    import filelock

    interpreter = os.path.realpath(python)
    facts = [PLATFORM, interpreter, str(os.stat(interpreter).st_size), *identity, *map(str, map(os.getenv, _SOURCES))]
    directory = cache_directory(kind) / hashlib.sha256("\n".join(facts).encode()).hexdigest()[:20]
    marker = directory / ".complete"
    if marker.exists():
        yield directory, True
        return
    lock = filelock.FileLock(f"{directory}.lock")
    try:
        lock.acquire(timeout=1)
    except filelock.Timeout:
        say("waiting for another run that is installing the same packages")
        lock.acquire()
    try:
        if not (ready := marker.exists()):
            shutil.rmtree(directory, ignore_errors=True)
        yield directory, ready
        marker.touch()
    finally:
        lock.release()


def _local_package(pattern: str) -> Path:
    matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern)
    if len(matches) != 1:
        raise Trouble(f"{pattern} must match one package, and matches {len(matches)}")
    return Path(matches[0])


def _contents(package: Path) -> str:
    """A rebuilt wheel often keeps its name and version, and must not be served from the cache."""
    if package.is_file():
        return sha256_of(package)
    digest = hashlib.sha256()
    for directory, folders, names in os.walk(package):
        folders[:] = sorted(name for name in folders if not re.fullmatch(r"\..*|__pycache__|build|reports", name))
        for file in filter(Path.is_file, (Path(directory, name) for name in sorted(names))):
            digest.update(os.fsencode(f"{file} {sha256_of(file)}"))
    return digest.hexdigest()

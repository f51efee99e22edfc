"""Virtual environments, built with uv and cached by what is in them."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.execute.host import PLATFORM, cache_directory
from harness.execute.local_packages import LocalPackage, local_package
from harness.execute.uv import resolve, sources, uv
from harness.model.errors import Trouble

Say = Callable[[str], None]

_PINNED = re.compile(r"[\w.-]+(\[[^\]]*\])?\s*===?\s*[\w.+!-]+")


@dataclass(frozen=True)
class VirtualEnvironment:
    """An environment's interpreter, and the SHA-256 of each local package in it, by file name."""

    python: str
    local_packages: dict[str, str]


def applicable(requirements: Sequence[str], python_version: str) -> list[str]:
    """Those whose markers hold here, without the markers, so that equal sets of packages share an environment."""
    facts = {"python_version": python_version.rpartition(".")[0], "python_full_version": python_version}
    kept = []
    for text in requirements:
        name, _, marker = (text, "", "") if "/" in text else text.partition(";")
        if not marker or Marker(marker).evaluate(facts):
            kept.append(name.strip())
    return kept


def check_versions(requirements: Sequence[str], installed: Mapping[str, str]) -> None:
    """An override in uv's settings can replace even a pinned version, under a column that is named after that."""
    for text in filter(_PINNED.fullmatch, requirements):
        wanted = Requirement(text)
        version = installed.get(canonicalize_name(wanted.name))
        if version and not wanted.specifier.contains(version, prereleases=True):
            raise Trouble(f"{text} was asked for, but uv's settings led to version {version}")


def virtual_environment(root: Path, python: str, requirements: Sequence[str], say: Say) -> VirtualEnvironment:
    local: list[LocalPackage] = []
    remote: list[str] = []
    for text in requirements:
        if package := local_package(text):
            local.append(package)
        else:
            remote.append(text)
    identity = [*sorted(remote), *_newest(root, python, remote), *sources(root)]
    identity += [f"{package.requirement} {package.digest}" for package in local]

    with _cached("environments", python, identity, say) as (directory, ready):
        interpreter = str(directory / "bin/python")
        if not ready:
            started = time.monotonic()
            say(f"installing {' '.join([*remote, *(package.path.name for package in local)])}")
            uv(root, "venv", "--no-project", "--python", python, str(directory))
            _install(root, interpreter, remote, local)
            say(f"installed in {time.monotonic() - started:.0f} s")
    return VirtualEnvironment(interpreter, {package.path.name: package.digest for package in local})


def _newest(root: Path, python: str, requirements: list[str]) -> list[str]:
    """What is not pinned is resolved anew, so that a nightly sees new releases and new bytes behind a URL."""
    if all(map(_PINNED.fullmatch, requirements)):
        return []
    has_url = any("://" in text for text in requirements)
    return resolve(root, python, requirements, *(["--generate-hashes", "--upgrade"] if has_url else []))


def _install(root: Path, python: str, remote: list[str], local: list[LocalPackage]) -> None:
    wanted = [*remote, *(package.requirement for package in local)]
    if not wanted:
        return
    if not any(package.path.is_dir() for package in local):
        uv(root, "pip", "install", "--python", python, "--", *wanted)
        return
    # uv would reuse its own build of a directory, and setuptools whatever lies in build/, even after an edit.
    with tempfile.TemporaryDirectory(prefix="crash-harness-") as fresh:
        settings = Path(fresh, "setup.cfg")
        settings.write_text(f"[build]\nbuild_base = {fresh.replace('%', '%%')}/build\nforce = 1\n")
        variables = {"DIST_EXTRA_CONFIG": str(settings), **os.environ}
        uv(root, "pip", "install", "--python", python, "--reinstall", "--", *wanted, variables=variables)
    for package in local:
        package.note_build()


def cffi_directory(root: Path, python: str, say: Say) -> str:
    """cffi for an interpreter that lacks it, kept outside so that the environment holds only what was asked for."""
    with _cached("cffi", python, [], say) as (directory, ready):
        if not ready:
            uv(root, "pip", "install", "--python", python, "--target", str(directory), "cffi")
    return str(directory)


@contextmanager
def _cached(kind: str, python: str, identity: list[str], say: Say) -> Iterator[tuple[Path, bool]]:
    """A directory that one process at a time builds. It counts only once marked, so a cut-off install is redone."""
    import filelock

    interpreter = os.path.realpath(python)
    facts = [PLATFORM, interpreter, str(os.stat(interpreter).st_size), *identity]
    directory = cache_directory(kind) / hashlib.sha256(ascii(facts).encode()).hexdigest()[:20]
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
        ready = marker.exists()
        if not ready:
            shutil.rmtree(directory, ignore_errors=True)
        yield directory, ready
        marker.touch()
    finally:
        lock.release()

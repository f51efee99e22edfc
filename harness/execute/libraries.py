"""Finds the file behind each of the project's libraries, without loading it."""

import os
import re
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from harness.execute.digests import sha256_of
from harness.execute.host import OS, run_helper
from harness.execute.interpreters import Interpreter, package_name
from harness.model.errors import Trouble
from harness.model.plan import Library
from harness.model.results import LibraryFile


def locate(library: Library, path: str | None, interpreter: Interpreter, variables: Mapping[str, str]) -> LibraryFile:
    """`path` is the environment's or the project's. Raises Trouble if a file that was promised is not there."""
    version = library.version
    if path is None:
        path, version = _in_wheel(library, interpreter)
    elif "/" not in path:
        found = _by_loader_name(path, variables)
        if found is None:
            return LibraryFile(path, None, version)  # the loader has the last word
        path = found
    try:
        digest = sha256_of(Path(path))
    except OSError as error:
        raise Trouble(f"the library {library.name} cannot be read at {path}: {error.strerror}") from None
    in_name = re.search(r"\.so\.(\d+\.[\d.]+)$|\.(\d+\.[\d.]+)\.dylib$", os.path.realpath(path))
    return LibraryFile(path, digest, version or (in_name and (in_name[1] or in_name[2])))


def _in_wheel(library: Library, interpreter: Interpreter) -> tuple[str, str | None]:
    assert library.binding
    names, installed = library.binding.packages, interpreter.packages()
    for directory in interpreter.path:
        for file in library.binding.files:
            if os.path.isfile(path := os.path.join(directory, file)):
                return path, next(filter(None, (installed.get(package_name(name)) for name in names)), None)
    raise Trouble(f"this environment has no {library.name}; add {(*names, 'its wheel')[0]} to its `packages`")


def _by_loader_name(name: str, variables: Mapping[str, str]) -> str | None:
    for directory in filter(os.path.isabs, variables.get("LD_LIBRARY_PATH", "").split(":")):
        if os.path.isfile(path := os.path.join(directory, name)):
            return path
    return _loader_cache().get(name)


@cache
def _loader_cache() -> dict[str, str]:
    program = OS == "linux" and shutil.which("ldconfig", path="/sbin:/usr/sbin:/usr/bin")
    listing = run_helper([program, "-p"]).stdout if program else ""
    return dict(reversed(re.findall(r"^\s(\S+) \(libc6,(?:x86-64|AArch64)[^)]*\) => (.+)", listing, re.MULTILINE)))

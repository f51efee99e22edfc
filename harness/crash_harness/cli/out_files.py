"""Lets `minimize` and `export` replace their --out file only if they wrote it and nobody has edited it since.

Such a file holds the user's own code and has no mark of the harness, so the cache keeps a digest of each one written.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from crash_harness.model.errors import BadInput
from crash_harness.system.host import cache_directory, cache_root

_KIND = "written"


def refuse_foreign_file(file: Path) -> None:
    if file.is_file() and file.stat().st_size and not (cache_root() / _KIND / _digest_of(file)).exists():
        problem = "exists and is not an unedited output of crash-harness, so it will not be replaced"
        raise BadInput(f"--out {file} {problem}; delete it, or give another name")


def remember_as_own(file: Path) -> None:
    with suppress(OSError):  # Without a cache, the next command asks the user to delete the file.
        if file.is_file():
            (cache_directory(_KIND) / _digest_of(file)).touch()


def _digest_of(file: Path) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()

"""SHA-256 of files, remembered for the large ones."""

import hashlib
from contextlib import suppress
from pathlib import Path

from harness.system.host import cache_directory

_WORTH_REMEMBERING = 8 << 20


def sha256_of(path: Path) -> str:
    status, note = path.stat(), None
    if status.st_size >= _WORTH_REMEMBERING:
        # ctime cannot be set back, so other bytes under the same size and mtime are still noticed.
        name = f"{status.st_dev}-{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
        with suppress(OSError):
            note = cache_directory("digests") / name
            if len(known := note.read_text()) == 64:
                return known
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if note:
        with suppress(OSError):
            note.write_text(digest)
    return digest

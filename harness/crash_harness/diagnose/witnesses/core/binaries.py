"""Finds on this machine the very files that a dead process had loaded. Another build would give wrong frames."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from crash_harness.diagnose.objects import module_name, open_object
from crash_harness.diagnose.witnesses.core.headers import PAGE, ImageHeaders, image_headers
from crash_harness.model.errors import BadInput

_BY_BUILD_ID = ("/usr/lib/.build-id", "/usr/lib/debug/.build-id")
_KERNEL_FILES = ("/proc/", "/sys/")  # These look like regular files, but reading one may block or change something.
_MOST_FILES = 200_000
_PAGE_SIZES = (PAGE, 16 << 10, 64 << 10)


class BinaryStatus(StrEnum):
    """Why a file was used, or why none was."""

    SAME_BUILD_ID = "same-build-id"  #: The file was used, since it has the build id that the core has.
    #: The file was used. It has no build id, but its first 4,096 bytes are those in the core.
    SAME_FIRST_PAGE = "same-first-page"
    #: The file was used. The core has nothing to compare, but `--binary` gave a file of this name.
    UNCHECKED = "unchecked"
    #: Only a debug file of this build was found. It gives names, but has no code or unwind tables.
    ONLY_SYMBOLS = "only-symbols"
    MISSING = "missing"  #: No file of this name was found.
    DIFFERS = "differs"  #: The file of this name is another build, so it was not used.
    NEWER = "newer"  #: The file was not used, since it has no build id and was written after the core.
    #: No file was used. The core has nothing to compare, and `--binary` gave no file of this name.
    UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True)
class CoreBinary:
    """A program or a library that the core names, and what was found for it."""

    path: str  #: The crashed process had loaded it from this path.
    build_id: str | None  #: The core has this build id for it.
    status: BinaryStatus  #: This says whether a matching file was found.
    used: str | None = None  #: This file was read in its place.
    debug_file: str | None = None  #: This separate file gave its debug information.
    rejected: str | None = None  #: This file has the right name, and is another build.

    @property
    def name(self) -> str:
        return module_name(self.path)

    @property
    def has_code(self) -> bool:
        return self.used is not None and self.status is not BinaryStatus.ONLY_SYMBOLS


def headers_of(path: str) -> ImageHeaders | None:
    """Returns None for anything but a regular ELF file. A core may name a FIFO or a device, which is never opened."""
    with suppress(OSError, ValueError, OverflowError):
        if os.path.isfile(path) and not os.path.realpath(path).startswith(_KERNEL_FILES):
            with open(path, "rb", buffering=0) as file:
                return image_headers(lambda at, size: os.pread(file.fileno(), size, at), is_loaded=False)
    return None


class BinaryFinder:
    """Searches what the user gave, the path that the core names, and the system's files by build id."""

    def __init__(self, given: Sequence[Path], core_written_at: float) -> None:
        self._core_written_at = core_written_at
        self._given = list(chain.from_iterable(map(_files_in, given)))
        self._given_by_name: dict[str, list[str]] = {}
        for path in self._given:
            for name in {os.path.basename(path), os.path.basename(os.path.realpath(path))}:
                self._given_by_name.setdefault(name, []).append(path)

    def find(self, path: str, dumped: ImageHeaders | None, code_size: int) -> CoreBinary:
        """Finds one file. `dumped` is its start as the core has it, and `code_size` counts its executable bytes."""
        namesakes = self._given_by_name.get(module_name(path), [])
        if dumped is None:
            return _by_name_alone(path, namesakes, code_size)
        own_path = path.removesuffix(" (deleted)")
        if dumped.build_id:
            found = self._by_build_id(path, dumped.build_id, own_path)
        else:
            found = self._by_first_page(path, dumped, own_path)
        rejected = next(filter(headers_of, [*namesakes, own_path]), None)
        status = BinaryStatus.DIFFERS if rejected else BinaryStatus.MISSING
        return found or CoreBinary(path, dumped.build_id, status, rejected=rejected)

    @cached_property
    def _given_by_build(self) -> dict[str | int, list[str]]:
        """The given files by their build ids, or for those without one by a hash of the first page."""
        index: dict[str | int, list[str]] = {}
        for path in self._given:
            if headers := headers_of(path):
                index.setdefault(headers.build_id or hash(headers.first_page), []).append(path)
        return index

    def _by_build_id(self, path: str, build_id: str, own_path: str) -> CoreBinary | None:
        installed = [f"{top}/{build_id[:2]}/{build_id[2:]}{end}" for top in _BY_BUILD_ID for end in ("", ".debug")]
        with_code, debug_files = [], []
        for candidate in [*self._given_by_build.get(build_id, []), own_path, *installed]:
            headers = headers_of(candidate)
            file = open_object(candidate) if headers and headers.build_id == build_id else None
            if headers and file and headers.has_code:
                with_code.append((not file.has_dwarf(), candidate))
            elif file:
                debug_files.append(candidate)
        debug_file = next(iter(debug_files), None)
        if with_code:
            _, best = min(with_code, key=lambda each: each[0])
            return CoreBinary(path, build_id, BinaryStatus.SAME_BUILD_ID, best, debug_file)
        return CoreBinary(path, build_id, BinaryStatus.ONLY_SYMBOLS, debug_file) if debug_file else None

    def _by_first_page(self, path: str, dumped: ImageHeaders, own_path: str) -> CoreBinary | None:
        """The first page has the size of each segment and of nearly the whole file, so most rebuilds change it.

        An edit of one constant does not. So a file that is newer than the core is used only if the user gives it.
        """
        given = self._given_by_build.get(hash(dumped.first_page), [])
        for candidate in [*given, own_path]:
            headers = headers_of(candidate)
            if headers and headers.first_page == dumped.first_page and open_object(candidate):
                if candidate not in given and os.path.getmtime(candidate) > self._core_written_at:
                    return CoreBinary(path, None, BinaryStatus.NEWER, rejected=candidate)
                return CoreBinary(path, None, BinaryStatus.SAME_FIRST_PAGE, candidate)
        return None


def _by_name_alone(path: str, namesakes: list[str], code_size: int) -> CoreBinary:
    """Takes the user's word for a file whose first page the core lacks, unless its code has another size."""
    for candidate in namesakes:
        headers = headers_of(candidate)
        if headers and headers.has_code and code_size in (0, *(_code_size(headers, page) for page in _PAGE_SIZES)):
            return CoreBinary(path, None, BinaryStatus.UNCHECKED, candidate)
    rejected = next(filter(headers_of, namesakes), None)
    return CoreBinary(path, None, BinaryStatus.DIFFERS if rejected else BinaryStatus.UNCONFIRMED, rejected=rejected)


def _code_size(headers: ImageHeaders, page: int) -> int:
    code = [segment for segment in headers.segments if "x" in segment.access]
    return sum(each.memory_size + each.address % page + -each.end % page for each in code)


def _files_in(given: Path) -> Iterator[str]:
    if os.path.isdir(given):
        paths = (os.path.join(folder, name) for folder, _, names in os.walk(given) for name in sorted(names))
        yield from islice(paths, _MOST_FILES)
    elif not os.path.exists(given):
        raise BadInput(f"--binary {given}: there is no such file or directory")
    elif headers_of(str(given)) is None:
        raise BadInput(
            f"--binary {given}: this is not a readable 64-bit ELF program or library; "
            "if it is a package or an archive, unpack it and pass the directory"
        )
    elif open_object(str(given)) is None:
        raise BadInput(f"--binary {given}: the file is cut off or damaged; copy it again")
    else:
        yield str(given)

"""What a library's file says about an address. The files are mapped, never loaded or read whole."""

import mmap
import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from harness.diagnose.names import readable_symbol
from harness.model.evidence import Frame

if TYPE_CHECKING:
    from harness.diagnose.objects.elf import Elf
    from harness.diagnose.objects.macho import MachO

_DAMAGED = (OSError, ValueError, IndexError, OverflowError, struct.error)
_MOST_REMEMBERED = 50_000
_known: dict[tuple[object, ...], tuple[str | None, str | None]] = {}


def open_object(path: str, arch: str | None = None) -> "Elf | MachO | None":
    from harness.diagnose.objects import elf, macho  # late: they import numpy

    with suppress(*_DAMAGED):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            return elf.Elf(data) if data[:4] == b"\x7fELF" else macho.MachO(data, arch)
    return None


def symbolise(places: Iterable[tuple[str | None, int]], arch: str | None) -> tuple[Frame, ...]:
    """Frames for (file, offset) pairs, innermost first. The file is None where an address is in none."""
    # A return address may be the first byte of the next function, so callers are looked up one byte earlier.
    wanted = [(path, offset, offset - (index > 0)) for index, (path, offset) in enumerate(places)]
    names = {
        path: _look_up(path, {inside for other, _, inside in wanted if other == path}, arch)
        for path in {path for path, _, _ in wanted if path}
    }
    return tuple(
        Frame(os.path.basename(path).removesuffix(" (deleted)"), offset, *names[path][inside])
        if path
        else Frame(offset=offset)
        for path, offset, inside in wanted
    )


def _look_up(path: str, offsets: set[int], arch: str | None) -> dict[int, tuple[str | None, str | None]]:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return dict.fromkeys(offsets, (None, None))
    version = path, status.st_ino, status.st_ctime_ns, arch
    found = {offset: known for offset in offsets if (known := _known.get((*version, offset)))}
    if missing := sorted(offsets - found.keys()):
        found |= dict.fromkeys(missing, (None, None))
        with suppress(*_DAMAGED):
            file = open_object(path, arch)
            symbols = file.symbols(missing) if file else {}
            for offset in missing if file else ():
                if offset in symbols:
                    found[offset] = readable_symbol(symbols[offset]), None
                elif file and (extent := file.function_around(offset)):
                    found[offset] = None, f"{offset - extent[0]:x}/{extent[1]:x}"
        if len(_known) > _MOST_REMEMBERED:
            _known.clear()
        _known.update({(*version, offset): found[offset] for offset in missing})
    return found

"""64-bit Mach-O, thin or universal: symbols and function extents."""

import mmap
import struct
from bisect import bisect_right
from functools import cached_property

import numpy as np

from harness.diagnose.objects.fingerprints import Function

_CPUS = {0x01000007: "x86_64", 0x0100000C: "arm64"}
_UNIVERSAL, _THIN = b"\xca\xfe\xba\xbe", b"\xcf\xfa\xed\xfe"
_SYMTAB, _SEGMENT, _FUNCTION_STARTS = 0x2, 0x19, 0x26
_KIND_BITS, _IN_A_SECTION = 0xEE, 0x0E
_SYMBOL = np.dtype([("name", "<u4"), ("type", "u1"), ("section", "u1"), ("_", "<u2"), ("at", "<i8")])


class MachO:
    """One architecture's slice of a mapped Mach-O file."""

    def __init__(self, data: mmap.mmap, arch: str | None) -> None:
        self._data, self._slice = data, 0
        if data[:4] == _UNIVERSAL:
            count = min(struct.unpack_from(">I", data, 4)[0], 16)
            slices = [struct.unpack_from(">I4xI", data, 8 + 20 * index) for index in range(count)]
            self._slice = next((offset for cpu, offset in slices if _CPUS.get(cpu) == arch), slices[0][1])
        magic, cpu, count = struct.unpack_from("<4sI8xI", data, self._slice)
        if magic != _THIN:
            raise ValueError("not a Mach-O file")
        self.arch = _CPUS.get(cpu, "another architecture")
        self._commands: dict[int, int] = {}
        self._base = self._code_end = 0
        at = self._slice + 32
        for _ in range(min(count, 10_000)):
            kind, size, name = struct.unpack_from("<II7s", data, at)
            self._commands[kind] = at + 8
            if kind == _SEGMENT and name == b"__TEXT\0":
                (self._base,) = struct.unpack_from("<Q", data, at + 24)
                self._code_end = sum(struct.unpack_from("<QQ", data, at + 72 + 32)) - self._base  # its first section
            at += size

    def symbols(self, offsets: list[int]) -> dict[int, str]:
        """Symbols have no size here, so one counts only if it stands at the start of the offset's function."""
        table = self._table()
        strings = self._slice + struct.unpack_from("<8xI", self._data, self._commands.get(_SYMTAB, 0))[0]
        found = {}
        for offset in offsets:
            extent = self.function_around(offset)
            for name in table["name"][table["at"] == self._base + extent.start].tolist() if extent else ():
                text = self._data[strings + name : self._data.find(b"\0", strings + name)].decode(errors="replace")
                if text.startswith("_"):
                    found[offset] = text[1:]
        return found

    def function_around(self, offset: int) -> Function | None:
        return self.function_at_rank(bisect_right(self._starts, offset) - 1)

    def function_at_rank(self, rank: int) -> Function | None:
        if not 0 <= rank < len(self._starts) - 1:
            return None
        return Function(self._starts[rank], self._starts[rank + 1] - self._starts[rank], rank)

    def unwind_row(self, offset: int) -> None:
        return None  # only the recorder walks stacks on macOS

    def code(self, offset: int, size: int) -> bytes:
        return self._data[self._slice + offset : self._slice + offset + size]  # the code's segment starts the file

    def dependencies(self) -> tuple[list[str], list[str]]:
        return [], []  # dyld's messages already say who asked

    def _table(self) -> np.ndarray:
        at, count = (
            struct.unpack_from("<II", self._data, self._commands[_SYMTAB]) if _SYMTAB in self._commands else (0, 0)
        )
        entries = np.frombuffer(self._data, _SYMBOL, count, self._slice + at)
        return np.asarray(entries[entries["type"] & _KIND_BITS == _IN_A_SECTION])

    @cached_property
    def _starts(self) -> list[int]:
        """Every function's offset, then the end of the code."""
        starts = self._table()["at"] - self._base
        if _FUNCTION_STARTS in self._commands:
            at, size = struct.unpack_from("<II", self._data, self._commands[_FUNCTION_STARTS])
            # ULEB128 distances: seven bits a byte, and the top bit is set on all but a number's last.
            raw = np.frombuffer(self._data, "u1", size, self._slice + at).astype(np.int64)
            is_last, position = raw < 128, np.arange(size)
            first = np.maximum.accumulate(np.where(np.roll(is_last, 1), position, 0))
            starts = np.concatenate([starts, np.cumsum((raw & 127) << 7 * (position - first))[is_last]])
        return [*np.unique(starts[(starts > 0) & (starts < self._code_end)]).tolist(), self._code_end]

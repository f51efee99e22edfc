"""64-bit little-endian ELF: symbols, unwind tables, code and dependencies."""

import mmap
import struct
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

import numpy as np

from harness.diagnose.objects.cfi import Description, Row
from harness.diagnose.objects.fingerprints import Function

_MACHINES = {3: "x86", 40: "arm", 62: "x86_64", 183: "arm64"}
_SYMTAB, _DYNAMIC, _DYNSYM = 2, 6, 11
_LOAD, _EH_FRAME = 1, 0x6474E550
_NEEDED, _RPATH, _RUNPATH = 1, 15, 29
_FUNCTION_TYPES = (2, 10)
_SYMBOL = np.dtype([("name", "<u4"), ("info", "u1"), ("_", "u1"), ("section", "<u2"), ("at", "<i8"), ("size", "<i8")])
_CHUNK = 1 << 17  # symbols at a time, which keeps the working memory at a few megabytes


class _Section(NamedTuple):
    name: int
    type: int
    address: int
    offset: int
    size: int
    link: int


class _Segment(NamedTuple):
    type: int
    offset: int
    address: int
    size: int


class _Index(NamedTuple):
    """Rows of a function's start and of its description's address, both from `origin`, sorted by start."""

    rows: np.ndarray
    origin: int = 0
    shift: int = 0  # from a position in the file to an address, within the unwind tables


class Elf:
    """A mapped ELF file. Offsets are from the address of its first page."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self.arch = _MACHINES.get(struct.unpack_from("<H", data, 18)[0], "another architecture")
        self._sections: list[_Section] = []
        self._segments: list[_Segment] = []
        if data[4:6] == b"\x02\x01":
            segments, sections, segment_count, section_count = struct.unpack_from("<32xQQ8xH2xH", data)
            for index in range(segment_count):
                self._segments.append(_Segment(*struct.unpack_from("<I4xQQ8xQ", data, segments + 56 * index)))
            for index in range(section_count):
                self._sections.append(_Section(*struct.unpack_from("<II8xQQQI", data, sections + 64 * index)))
        # The address of its first page: 0 for a library, and more for a program that is not position-independent.
        self._base = min((s.address for s in self._segments if s.type == _LOAD), default=0) & -mmap.PAGESIZE

    def symbols(self, offsets: list[int]) -> dict[int, str]:
        """The functions that contain these sorted offsets. One that merely comes before an offset is no answer."""
        tables = {section.type: section for section in self._sections}
        table = tables.get(_SYMTAB) or tables.get(_DYNSYM)
        if table is None:
            return {}
        addresses = np.array([*(offset + self._base for offset in offsets), 2**63 - 1])
        entries = np.frombuffer(self._data, _SYMBOL, table.size // _SYMBOL.itemsize, table.offset)
        candidates: dict[int, list[tuple[int, bool, int, str]]] = {}
        for first in range(0, len(entries), _CHUNK):
            chunk = entries[first : first + _CHUNK]
            holds_one = addresses[np.searchsorted(addresses, chunk["at"])] < chunk["at"] + chunk["size"]
            for name, info, _, section, start, size in chunk[holds_one].tolist():
                if section and info & 15 in _FUNCTION_TYPES:
                    text = self._string(table, name)
                    for offset in offsets:
                        if start <= offset + self._base < start + size:
                            # Of aliases, the exported and shortest is the one that people know.
                            candidates.setdefault(offset, []).append((size, info >> 4 == 0, len(text), text))
        return {offset: min(found)[-1] for offset, found in candidates.items()}

    def function_around(self, offset: int) -> Function | None:
        """From the unwind tables, which even a stripped file keeps."""
        starts = self._index.rows[:, 0]
        function = self.function_at_rank(bisect_right(starts, offset + self._base - self._index.origin) - 1)
        return function if function and offset < function.start + function.size else None

    def function_at_rank(self, rank: int) -> Function | None:
        if not 0 <= rank < len(self._index.rows):
            return None
        description = self._description(rank)
        return Function(description.start - self._base, description.size, rank)

    def unwind_row(self, offset: int) -> Row | None:
        function = self.function_around(offset)
        return self._description(function.rank).row_at(offset + self._base) if function else None

    def code(self, offset: int, size: int) -> bytes:
        for segment in self._segments:
            inside = offset + self._base - segment.address
            if segment.type == _LOAD and 0 <= inside < segment.size:
                return self._data[segment.offset + inside : segment.offset + inside + size]
        return b""

    def dependencies(self) -> tuple[list[str], list[str]]:
        """The libraries that it needs, and the directories that it says to search."""
        needed, directories = [], []
        for section in self._sections:
            if section.type == _DYNAMIC:
                for tag, value in struct.iter_unpack("<QQ", self._data[section.offset : section.offset + section.size]):
                    if tag == _NEEDED:
                        needed.append(self._string(section, value))
                    elif tag in (_RPATH, _RUNPATH):
                        directories += self._string(section, value).split(":")
        return needed, directories

    def _string(self, section: _Section, index: int) -> str:
        start = self._sections[section.link].offset + index
        return self._data[start : self._data.find(b"\0", start)].decode(errors="replace")

    def _description(self, rank: int) -> Description:
        index = self._index
        return Description(self._data, int(index.rows[rank, 1]) + index.origin - index.shift, index.shift)

    @cached_property
    def _index(self) -> _Index:
        header = next((segment for segment in self._segments if segment.type == _EH_FRAME), None)
        if header is None or self._data[header.offset : header.offset + 4] != b"\x01\x1b\x03\x3b":
            return self._index_by_reading_all()
        (count,) = struct.unpack_from("<I", self._data, header.offset + 8)
        rows = np.frombuffer(self._data, "<i4", 2 * count, header.offset + 12).reshape(-1, 2)
        return _Index(rows, header.address, header.address - header.offset)

    def _index_by_reading_all(self) -> _Index:
        """A static program has unwind tables, but no index of them."""
        rows = []
        shift = 0
        if section := self._section_named(b".eh_frame\0"):
            shift = section.address - section.offset
            at = section.offset
            while at + 8 <= section.offset + section.size:
                length, owner = struct.unpack_from("<II", self._data, at)
                if length and owner:
                    rows.append((Description(self._data, at, shift).start, at + shift))
                at += length + 4
        return _Index(np.array(sorted(rows), np.int64).reshape(-1, 2), 0, shift)

    def _section_named(self, name: bytes) -> _Section | None:
        if not self._sections:
            return None
        names = self._sections[struct.unpack_from("<H", self._data, 62)[0]].offset
        for section in self._sections:
            if self._data[names + section.name : names + section.name + len(name)] == name:
                return section
        return None

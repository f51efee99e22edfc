"""64-bit little-endian ELF: symbols, function extents and dependencies."""

import mmap
import struct
from typing import NamedTuple

import numpy as np

_MACHINES = {3: "x86", 40: "arm", 62: "x86_64", 183: "arm64"}
_SYMTAB, _DYNAMIC, _DYNSYM = 2, 6, 11
_LOAD, _EH_FRAME = 1, 0x6474E550
_NEEDED, _RPATH, _RUNPATH = 1, 15, 29
_FUNCTION_TYPES = (2, 10)
_SYMBOL = np.dtype([("name", "<u4"), ("info", "u1"), ("_", "u1"), ("section", "<u2"), ("at", "<i8"), ("size", "<i8")])
_CHUNK = 1 << 17  # symbols at a time, which keeps the working memory at a few megabytes


class _Section(NamedTuple):
    type: int
    offset: int
    size: int
    link: int


class _Segment(NamedTuple):
    type: int
    offset: int
    address: int


class Elf:
    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self.arch = _MACHINES.get(struct.unpack_from("<H", data, 18)[0], "another architecture")
        self._sections: list[_Section] = []
        self._segments: list[_Segment] = []
        if data[4:6] == b"\x02\x01":
            segments, sections, segment_count, section_count = struct.unpack_from("<32xQQ8xH2xH", data)
            for index in range(segment_count):
                self._segments.append(_Segment(*struct.unpack_from("<I4xQQ", data, segments + 56 * index)))
            for index in range(section_count):
                self._sections.append(_Section(*struct.unpack_from("<4xI16xQQI", data, sections + 64 * index)))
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

    def function_around(self, offset: int) -> tuple[int, int] | None:
        """Its start and size, from the unwind tables that even a stripped file keeps."""
        header = next((segment for segment in self._segments if segment.type == _EH_FRAME), None)
        if header is None or self._data[header.offset : header.offset + 4] != b"\x01\x1b\x03\x3b":
            return None
        (count,) = struct.unpack_from("<I", self._data, header.offset + 8)
        table = np.frombuffer(self._data, "<i4", 2 * count, header.offset + 12).reshape(-1, 2)
        relative = offset + self._base - header.address
        index = int(np.searchsorted(table[:, 0], relative, side="right")) - 1
        if index < 0:
            return None
        start, description = table[index].tolist()
        (size,) = struct.unpack_from("<I", self._data, header.offset + description + 12)
        return (offset - (relative - start), size) if relative < start + size else None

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

"""Reads what native/recorder wrote. A record may stop anywhere, since its process was dying."""

import os
import re
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from harness.diagnose.objects import symbolise
from harness.model.evidence import Frame

_MAP_LINE = re.compile(r"([0-9a-f]+)-([0-9a-f]+) ([r-][w-][x-])\S \S+ \S+ \d+ *(.*)")
_PYTHON_THREAD = re.compile(r"(?:Current t|T)hread 0x([0-9a-f]+)")
_NUMBERS = ("signal", "time", "code", "address")


class Region(NamedTuple):
    start: int
    end: int
    access: str
    path: str = ""
    base: int = 0


@dataclass
class Thread:
    id: int
    name: str = ""
    is_main: bool = False
    pthread: int = 0
    pc: int | None = None
    sp: int = 0
    link: int = 0
    callers: list[int] = field(default_factory=list)


@dataclass
class Record:
    pid: int
    numbers: dict[str, int] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    registers: dict[str, str] = field(default_factory=dict)
    threads: list[Thread] = field(default_factory=list)
    regions: list[Region] = field(default_factory=list)  # sorted
    images: list[Region] = field(default_factory=list)
    former: list[Region] = field(default_factory=list)
    python_stacks: dict[int, list[str]] = field(default_factory=dict)

    def region_at(self, address: int) -> Region | None:
        index = bisect_right(self.regions, (address + 1,)) - 1
        return self.regions[index] if index >= 0 and address < self.regions[index].end else None

    def unloaded_at(self, address: int) -> Region | None:
        """The library that was at this address, unless it is still there or other code has taken its place."""
        now = self.region_at(address)
        if self._image_at(address) or (now and "x" in now.access):
            return None
        for image in reversed(self.former):
            if image.start <= address < image.end:
                start = self.region_at(image.start)
                return None if start and start.path == os.path.realpath(image.path) else image
        return None

    def frames(self, thread: Thread, arch: str) -> tuple[Frame, ...]:
        if thread.pc is None:
            return ()
        link = [thread.link] if thread.link and thread.callers[:1] != [thread.link] else []
        frames = symbolise(map(self._place, [thread.pc, *link, *thread.callers]), arch)
        # The link register holds the caller only until the function makes a call of its own.
        if link and (frames[1].module, frames[1].symbol) == (frames[0].module, frames[0].symbol):
            return frames[:1] + frames[2:]
        return frames

    def _image_at(self, address: int) -> Region | None:
        region = self.region_at(address)
        if region and (region.path.startswith("/") or region.path == "[vdso]") and not self.images:
            return region
        return next((image for image in self.images if image.start <= address < image.end), None)

    def _place(self, address: int) -> tuple[str | None, int]:
        image = self._image_at(address) or self.unloaded_at(address)
        return (image.path, address - image.base) if image else (None, address)


def parse_record(pid: int, text: str) -> Record:
    record = Record(pid)
    python_stack: list[str] = []
    for line in text.split("\n")[:-1]:
        key, _, value = line.partition(" ")
        with suppress(ValueError, IndexError):
            if "-" in key:
                _add_region(record.regions, _region(line))
            elif key == "frame":
                record.threads[-1].callers.append(int(value, 16))
            elif key == "register":
                record.registers[value.split()[0]] = "0x" + value.split()[1]
            elif key in _NUMBERS:
                record.numbers[key] = int(value, 16)
            elif key == "thread":
                record.threads.append(Thread(int(value, 16)))
            elif key in ("pthread", "pc", "sp", "link"):
                setattr(record.threads[-1], key, int(value, 16))
            elif key in ("main", "name"):
                record.threads[-1].name, record.threads[-1].is_main = value, key == "main"
            elif key in ("image", "former"):
                start, end, base, path = value.split(" ", 3)
                images = record.images if key == "image" else record.former
                images.append(Region(int(start, 16), int(end, 16), "", path, int(base, 16)))
            elif match := _PYTHON_THREAD.match(line):
                python_stack = record.python_stacks.setdefault(int(match[1], 16), [])
            elif line.startswith("  File "):
                python_stack.append(line.strip())
            else:
                record.texts[key] = value
    record.regions.sort()
    return record


@lru_cache(maxsize=16384)  # runs forked from one server have nearly the same map
def _region(line: str) -> Region:
    match = _MAP_LINE.fullmatch(line)
    if match is None:
        raise ValueError(line)
    return Region(int(match[1], 16), int(match[2], 16), match[3], match[4], int(match[1], 16))


def _add_region(regions: list[Region], region: Region) -> None:
    """A file's load address is the start of the first of its mappings."""
    if region.path:
        previous = next((earlier for earlier in reversed(regions[-3:]) if earlier.path), None)
        if previous and previous.path == region.path:
            region = Region(*region[:4], previous.base)
    regions.append(region)

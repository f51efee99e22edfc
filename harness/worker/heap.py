"""Makes a snapshot's heap cheaper to fork, with huge pages. No address, protection or content changes.

A C++ library's exit handlers may write to a thousand pages, and in a forked child each is a fault and a copy.
Where they lie close together, one copy of the whole block costs far less.
"""

from __future__ import annotations

import os
import time

from .processes import read_proc
from .supervise import POLL
from .system import libc

_PAGE = 4096
_PAGES_IN_BLOCK = 512
_BLOCK = _PAGE * _PAGES_IN_BLOCK
_MOST_BLOCKS = 64
_BUSY_PAGES = 80  # about half of those whose faults cost as much as a copy, since a look may miss the end of a run
_RUNS_TO_WATCH = 3
_PAUSE = 0.0005  # seconds
_MADV_POPULATE_WRITE = 23
_MADV_COLLAPSE = 25  # since Linux 6.1

# /proc/PID/pagemap has an entry for each page. Its last byte has the flags "present" and "mapped only here".
_ENTRY_SIZE = 8
_OWN_PAGE = 0x81


class Heap:
    """Where the kernel will not make huge pages, it does nothing."""

    def __init__(self, is_snapshot: bool) -> None:
        self._blocks = [block for block in _whole_blocks() if _collapse(block)] if is_snapshot else []
        self._busy_blocks: set[int] = set()
        self.runs_to_watch = _RUNS_TO_WATCH if self._blocks else 0

    def watch(self, child: int) -> None:
        """Notes the blocks in which a run writes to many pages. A block that this misses only costs time."""
        self.runs_to_watch -= 1
        give_up = time.monotonic() + POLL
        try:
            with open(f"/proc/{child}/pagemap", "rb", buffering=0) as pagemap:
                while time.monotonic() < give_up and self._look(pagemap.fileno()):
                    time.sleep(_PAUSE)
        except OSError:
            pass

    def copy_busy_blocks(self) -> None:
        """In a child."""
        for block in self._busy_blocks:
            libc.madvise(block, _PAGE, _MADV_POPULATE_WRITE)  # older kernels collapse only a block with a writable page
            _collapse(block)

    def _look(self, pagemap: int) -> bool:
        """False once the child has ended."""
        for block in self._blocks:
            entries = os.pread(pagemap, _PAGES_IN_BLOCK * _ENTRY_SIZE, block // _PAGE * _ENTRY_SIZE)
            if not entries:
                return False
            if entries[_ENTRY_SIZE - 1 :: _ENTRY_SIZE].count(_OWN_PAGE) >= _BUSY_PAGES:
                self._busy_blocks.add(block)
        return True


def _whole_blocks() -> range:
    """The addresses of those that lie wholly inside the heap."""
    spans = [line.split()[0] for line in read_proc("self/maps").splitlines() if line.endswith(" [heap]")]
    if not spans or os.sysconf("SC_PAGESIZE") != _PAGE:
        return range(0)
    start = int(spans[0].split("-")[0], 16)
    end = int(spans[-1].split("-")[1], 16)
    first = start + -start % _BLOCK
    return range(first, end - _BLOCK + 1, _BLOCK)[:_MOST_BLOCKS]


def _collapse(block: int) -> bool:
    """Moves a block into a huge page of this process's own."""
    return bool(libc.madvise(block, _BLOCK, _MADV_COLLAPSE) == 0)

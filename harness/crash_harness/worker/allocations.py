"""The table in which native/no_memory counts the library's allocations. Only `stress: no-memory` has this table."""

from __future__ import annotations

import os
import sys

from . import system
from .protocol import AllocationCount, AllocationSite

FILE = "notes/allocations"

# The table is an array of words, followed by the text of a stack. native/no_memory/table.c must agree with this.
_WORD = 8
_IS_PAUSED, _STEP, _COUNT, _UNLISTED_COUNT, _FAILED_NUMBER, _FAILED_SIZE, _FAILED_STEP = range(7)
_FIRST_SITE = 8
_WORDS_IN_A_SITE = 3
_STACK_AT = _WORD * (_FIRST_SITE + _WORDS_IN_A_SITE * (1 << 13))


class AllocationTable:
    """Tells the run's processes when their allocations count. Without the stress, the methods do nothing."""

    def __init__(self, directory: str) -> None:
        self._path = f"{directory}/{FILE}"
        self._exists = os.path.exists(self._path)

    def hook_python(self) -> None:
        hook = getattr(system.libc, "crash_no_memory_hook_python", None) if self._exists else None
        if hook:
            hook()

    def count_in(self, step: int) -> None:
        self._write(_STEP, step)
        self._write(_IS_PAUSED, 0)

    def pause(self) -> None:
        self._write(_IS_PAUSED, 1)

    def has_failed_one_in(self, step: int) -> bool:
        if not self._exists:
            return False
        with open(self._path, "rb") as file:
            return memoryview(file.read(_WORD * _FIRST_SITE)).cast("Q")[_FAILED_STEP] == step

    def _write(self, index: int, value: int) -> None:
        if self._exists:
            with open(self._path, "r+b") as file:
                file.seek(_WORD * index)
                file.write(value.to_bytes(_WORD, sys.byteorder))


def read_count(table: bytes) -> AllocationCount | None:
    """Returns None if the run had no table."""
    if len(table) < _STACK_AT:
        return None
    words = memoryview(table[:_STACK_AT]).cast("Q")
    starts = range(_FIRST_SITE, len(words), _WORDS_IN_A_SITE)
    return AllocationCount(
        total=words[_COUNT],
        unlisted=words[_UNLISTED_COUNT],
        sites=[AllocationSite(words[start], words[start + 1], words[start + 2]) for start in starts if words[start]],
        failed_number=words[_FAILED_NUMBER],
        failed_size=words[_FAILED_SIZE],
        failed_step=words[_FAILED_STEP],
        failed_stack=table[_STACK_AT:].partition(b"\0")[0],
    )

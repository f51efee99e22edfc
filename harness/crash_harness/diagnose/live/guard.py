"""Reads the table of blocks that native/guard leaves for each process, and finds the block that a crash touched."""

import struct
from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from crash_harness.diagnose.instructions import access_size
from crash_harness.diagnose.objects import symbolise
from crash_harness.diagnose.unwinding.address_space import AddressSpace
from crash_harness.diagnose.witnesses.record import ProcessRecord
from crash_harness.model.evidence import Evidence
from crash_harness.model.frame import Frame
from crash_harness.model.misuse import Misuse, Slip

# These layouts and numbers must match native/guard/guard.h.
_SUMMARY = struct.Struct("<7Q")
_STACK = struct.Struct("<16Q")
_BLOCK = struct.Struct("<Q4I")
_STACKS_SIZE = (1 << 16) * _STACK.size
_WRITE_IN_PADDING, _SECOND_FREE, _FREE_OF_NO_BLOCK = 1, 2, 3


class _Summary(NamedTuple):
    """The head of a table. `finding` is the reason for which guard stopped the process, at `address`."""

    block_count: int
    unguarded_count: int
    unguarded_of_python: int
    finding: int
    address: int
    length: int
    page_size: int


class _Block(NamedTuple):
    """One guarded block. `allocated_at` and `freed_at` are the numbers of stacks in the table."""

    start: int
    size: int
    site: int
    allocated_at: int
    freed_at: int

    @property
    def end(self) -> int:
        return self.start + self.size


class BlockCounts(NamedTuple):
    """How many blocks guard took in a run's processes, and how many it had to leave, by who asked for them."""

    guarded: int
    unguarded_of_libraries: int
    unguarded_of_python: int

    @property
    def unguarded(self) -> int:
        return self.unguarded_of_libraries + self.unguarded_of_python


def block_counts(kept: str) -> BlockCounts:
    summaries = []
    for file in Path(kept).glob("guard-*"):
        with suppress(OSError, struct.error), open(file, "rb") as table:
            summaries.append(_Summary(*_SUMMARY.unpack(table.read(_SUMMARY.size))))
    return BlockCounts(
        guarded=sum(summary.block_count for summary in summaries),
        unguarded_of_libraries=sum(summary.unguarded_count - summary.unguarded_of_python for summary in summaries),
        unguarded_of_python=sum(summary.unguarded_of_python for summary in summaries),
    )


def with_misuse(evidence: Evidence, kept: str, process: ProcessRecord) -> Evidence:
    """Adds the misuse of a guarded block to the evidence, if the crash has anything to do with such a block."""
    with suppress(OSError, struct.error), open(f"{kept}/guard-{process.pid}", "rb") as file:
        summary = _Summary(*_SUMMARY.unpack(file.read(_SUMMARY.size)))
        stacks = file.read(_STACKS_SIZE)
        blocks = file.read(summary.block_count * _BLOCK.size)
        address = summary.address if summary.finding else evidence.address
        block = _block_near(address, blocks, summary.page_size) if address else None
        if address is None or block is None:
            return evidence
        misuse = replace(
            _misuse(block, address, summary, evidence),
            allocated_at=_frames(stacks, block.allocated_at, process.space, evidence.arch),
            freed_at=_frames(stacks, block.freed_at, process.space, evidence.arch),
        )
        # The stack of a late finding shows only who checked the padding, and not who wrote to it.
        return replace(evidence, misuse=misuse, frames=() if misuse.is_late else evidence.frames)
    return evidence


def _block_near(address: int, blocks: bytes, page: int) -> _Block | None:
    """Returns the block that holds the address, or else the nearer neighbour if it is less than two pages away."""

    def block_at(index: int) -> _Block:
        return _Block(*_BLOCK.unpack_from(blocks, index * _BLOCK.size))

    indices = range(len(blocks) // _BLOCK.size)
    following = bisect_right(indices, address, key=lambda index: block_at(index).start)
    neighbours = [block_at(index) for index in (following - 1, following) if index in indices]
    distances = {max(block.start - address, address - block.end, 0): block for block in reversed(neighbours)}
    return distances[min(distances)] if distances and min(distances) < 2 * page else None


def _misuse(block: _Block, address: int, summary: _Summary, evidence: Evidence) -> Misuse:
    if summary.finding in (_SECOND_FREE, _FREE_OF_NO_BLOCK):
        slip = Slip.SECOND_FREE if summary.finding == _SECOND_FREE else Slip.FREE_OF_NO_BLOCK
        return Misuse(slip, block.size, address - block.start)
    if address < block.start:
        misuse = Misuse(Slip.BEFORE, block.size, block.start - address)
    elif address >= block.end:
        misuse = Misuse(Slip.PAST, block.size, address - block.end)
    else:
        misuse = Misuse(Slip.AFTER_FREE, block.size, address - block.start)
    if summary.finding == _WRITE_IN_PADDING:
        return replace(misuse, access="write", size=summary.length, is_late=True)
    return replace(misuse, access=evidence.access, size=access_size(evidence.instruction, evidence.arch))


def _frames(stacks: bytes, number: int, space: AddressSpace, arch: str | None) -> tuple[Frame, ...]:
    callers = [address for address in _STACK.unpack_from(stacks, number * _STACK.size) if address]
    return symbolise(map(space.place_of, callers), arch, are_all_callers=True)

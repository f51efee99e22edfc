"""The work that an agent is given, and what it leaves behind."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from crash_harness.model.sequences import CallResult, Calls


@dataclass(frozen=True)
class Batch:
    """Sequences that one process runs in turn, until it dies."""

    sequences: Sequence[Calls]
    is_guarded: bool = False
    is_first: bool = False  # The process must not have made any call before.
    exits: bool = False  # The process leaves normally afterwards, with the last sequence's objects alive.
    patience: float = 1.0  # A call that takes more seconds than this is given up.


class Stop(Enum):
    """Why a batch did not run to its end."""

    CRASH = auto()
    SLOW = auto()
    OTHER = auto()  # The process exited, ran out of memory or met one of the caps, and none of that is a find.


@dataclass(frozen=True)
class BatchResult:
    """The results of each sequence that began. After a stop, the last list ends before the call that was under way.

    If that list is complete all the same, the stop came as the objects were dropped, or as the process exited.
    """

    results: list[list[CallResult]]
    stop: Stop | None = None
    earlier: Sequence[Calls] = ()  # After a crash, these are the last sequences that the process had finished.

"""The work that an agent is given, and what it leaves behind."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from crash_harness.model.sequences import CallResult, Calls

_SECONDS_TO_EXIT = 2.0
_GUARDS_SLOWDOWN = 2


@dataclass(frozen=True)
class HuntBatch:
    """Sequences that one process runs in turn, until it dies."""

    sequences: Sequence[Calls]
    is_guarded: bool = False
    is_first: bool = False  # The process must not have made any call before.
    exits: bool = False  # The process leaves normally afterwards, with the last sequence's objects alive.
    patience: float = 1.0  # A call that takes more seconds than this is given up.

    @property
    def seconds_to_wait(self) -> float:
        """The patience, with more time for an exit and for guard."""
        return max(self.patience, _SECONDS_TO_EXIT * self.exits) * (_GUARDS_SLOWDOWN if self.is_guarded else 1)


class Stop(Enum):
    """Why a batch did not run to its end."""

    CRASH = auto()
    SLOW = auto()
    NETWORK = auto()  # The call asked for the network. What followed may be due to the refusal, and is discarded.
    REFUSED = auto()  # The process crashed in a call to which the seal had refused something.
    SHORTAGE = auto()  # The process aborted, and its last lines tell of a lack of memory.
    OTHER = auto()  # The process exited or met one of the caps, and none of that is a find.


@dataclass(frozen=True)
class BatchResult:
    """The results of each sequence that began. After a stop, the last list ends before the call that was under way.

    If that list is complete all the same, the stop came as the objects were dropped, or as the process exited.
    """

    results: list[list[CallResult]]
    stop: Stop | None = None
    earlier: Sequence[Calls] = ()  # After a crash, these are the last sequences that the process had finished.
    has_crashed: bool = False  # The last sequence ended in a fault or an abort, whatever excuse `stop` has for that.
    follows_a_refusal: bool = False  # The seal refused something to some call of the last sequence.

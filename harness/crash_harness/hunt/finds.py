"""The crashes that a hunt has met, while they wait to be shrunk and confirmed."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from crash_harness.hunt.batches import Stop
from crash_harness.hunt.usage import Circumstance, Usage
from crash_harness.model.results import Failure
from crash_harness.model.sequences import Calls
from crash_harness.runtimes.hunting.conditions import HuntCondition

_HEAVIEST_ORDINARY_WEIGHT = 2.0
_LONGEST_HEAD_START = 1.25


@dataclass(frozen=True, eq=False)
class Find:
    """A sequence that has crashed. It is not a bug until a cold run of its own has confirmed it."""

    calls: Calls  # The last is the call that crashed, unless the crash came afterwards.
    earlier: Sequence[Calls]  # The same process had run these just before.
    circumstance: Circumstance
    condition: HuntCondition
    is_afterwards: bool  # The crash came as the objects were dropped, or as the process exited.
    stop: Stop = Stop.CRASH
    follows_a_refusal: bool = False  # The seal refused something to one of the calls.
    failure: Failure | None = None  # A cold run failed like this, under a condition that no agent has.

    @property
    def is_guarded(self) -> bool:
        return self.condition is HuntCondition.GUARD

    @property
    def with_history(self) -> Calls:
        return [call for calls in (*self.earlier, self.calls) for call in calls]


def agents_condition(is_guarded: bool) -> HuntCondition:
    return HuntCondition.GUARD if is_guarded else HuntCondition.PLAIN


class Backlog:
    """Hands out the finds that users are likeliest to meet first, but lets no one class crowd out the others."""

    def __init__(self) -> None:
        self.finds: list[Find] = []
        self._taken: Counter[tuple[Usage, str]] = Counter()

    def take(self) -> Find:
        find = min(self.finds, key=self._rank)
        self.finds.remove(find)
        self._taken[_group_of(find)] += 1
        return find

    def _rank(self, find: Find) -> tuple[bool, float, float]:
        weight = find.circumstance.operation.weight
        # A large API yields more finds than can be confirmed, and users meet those in its central calls first.
        head_start = min(_LONGEST_HEAD_START, math.log2(max(1.0, weight / _HEAVIEST_ORDINARY_WEIGHT)))
        # Guard saw this in a new process, so it cannot be damage that an earlier sequence did.
        head_start += find.is_guarded and not find.earlier
        place = find.circumstance.usage + self._taken[_group_of(find)] / 2 - head_start
        return find.stop is Stop.SHORTAGE, place, -weight  # Such an abort is seldom a bug.


def _group_of(find: Find) -> tuple[Usage, str]:
    return find.circumstance.usage, find.circumstance.operation.name.rpartition(".")[0]

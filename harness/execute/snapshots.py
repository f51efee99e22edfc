"""Which opening steps are worth a snapshot. Whether one is safe is for worker/snapshot.py to say.

Only loads and imports are shared. Any other step may be the one that crashes now and then, and running it
once for a thousand repeats would hide that.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from harness.model.events import Start
from harness.model.plan import Scenario, Task

LAYOUTS = 16


class Opening(NamedTuple):
    """A scenario's first steps in one environment. Scenarios with equal openings can share a snapshot."""

    environment: str
    variables: tuple[tuple[str, str], ...]
    steps: tuple[str, ...]


class Openings:
    """Chooses what to share."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self._uses: Counter[Opening] = Counter()
        self._refused: set[Opening] = set()
        for task in tasks:
            for opening in _openings(task.environment.name, task.scenario):
                self._uses[opening] += 2 if task.repeat > LAYOUTS else 1

    def choose(self, environment: str, scenario: Scenario) -> tuple[Opening | None, Start]:
        """The longest opening that is shared and has not been refused, or else why there is none."""
        if scenario.memory:
            return None, Start.MEMORY_LIMIT  # the peak while loading counts
        reason = Start.NO_OPENING
        for opening in reversed(_openings(environment, scenario)):
            if opening in self._refused:
                reason = Start.OPENING_REFUSED
            elif self._uses[opening] > 1:
                return opening, Start.SNAPSHOT
            elif reason is Start.NO_OPENING:
                reason = Start.OPENING_USED_ONCE
        return None, reason

    def refuse(self, opening: Opening) -> None:
        self._refused.add(opening)


def _openings(environment: str, scenario: Scenario) -> list[Opening]:
    """Shortest first."""
    openings: list[Opening] = []
    keys: list[str] = []
    for step in scenario.steps[:-1]:  # a last step that is shared leaves nothing to repeat
        if step.opening_key is None or scenario.memory:
            break
        keys.append(step.opening_key)
        openings.append(Opening(environment, tuple(scenario.env.items()), tuple(keys)))
    return openings

"""Which opening steps are worth a snapshot. Whether one is safe is for worker/snapshot.py to say.

Only loads and imports are shared. Any other step may be the one that crashes now and then, and running it
once for a thousand repeats would hide that.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from harness.execute.runtime import Runtime
from harness.model.plan import Scenario, Task

LAYOUTS = 16


class Openings:
    """Chooses what to share, and remembers which snapshots have been checked against a cold run."""

    def __init__(self, tasks: Iterable[Task] | None) -> None:
        """With no tasks, as when an investigation makes them up as it goes, every opening counts as shared."""
        self._uses: Counter[Hashable] | None = None if tasks is None else Counter()
        self._refused: set[Hashable] = set()
        self.checked: set[Hashable] = set()  # a cold run that opened in this way has passed
        for task in tasks or ():
            for _, key in _openings(task.environment.name, task.scenario):
                assert self._uses is not None
                self._uses[key] += 1 + (task.repeat > LAYOUTS)

    def choose(self, runtime: Runtime, scenario: Scenario) -> tuple[int, Hashable]:
        """The longest opening that is shared and has not been refused: its length and its key."""
        for length, key in reversed(list(_openings(runtime.column.name, scenario))):
            if key not in self._refused and (self._uses is None or self._uses[key] > 1):
                return length, key
        return 0, None

    def refuse(self, key: Hashable) -> None:
        self._refused.add(key)


def _openings(environment: str, scenario: Scenario) -> Iterator[tuple[int, Hashable]]:
    # With `memory:`, the peak while loading counts. And a last step that is shared leaves nothing to repeat.
    key: tuple[object, ...] = (environment, *scenario.env.items())
    for length, step in enumerate(() if scenario.memory else scenario.steps[:-1], 1):
        if not step.shareable:
            return
        key += (repr({**step.action, "line": None}),)
        yield length, key

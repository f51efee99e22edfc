"""`stress: gc`, which finds the native object that is freed while it is still in use."""

from collections.abc import Mapping

from crash_harness.model.vocabulary import Stress
from crash_harness.worker.protocol import Stressing


class GcStressor:
    """Only a runtime can collect its own garbage, so the worker and the drivers do the work, given the name alone."""

    slowdown = 10

    def stressing(self, variables: Mapping[str, str]) -> Stressing:
        return Stressing(Stress.GC.value, [], {})

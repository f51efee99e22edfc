"""The protocol that every stress implements."""

from collections.abc import Mapping
from typing import Protocol

from crash_harness.worker.protocol import Stressing


class Stressor(Protocol):
    """Makes a run meet conditions that are rare in ordinary use.

    A process confirms that the stress was on through worker/stress_notes.py. A pass without that is `incomplete`.
    """

    slowdown: int  # A run's `timeout` is multiplied by this, so that slowness alone does not count as a hang.

    def stressing(self, variables: Mapping[str, str]) -> Stressing:
        """Returns what each process of a run needs. Raises Missing if this machine cannot have the stress."""

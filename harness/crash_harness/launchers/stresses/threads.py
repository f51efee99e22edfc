"""Prepares `stress: threads`. worker/threads runs the steps in several threads, and native/scheduler delays those."""

from collections.abc import Mapping

from crash_harness.model.vocabulary import Stress
from crash_harness.system import host
from crash_harness.worker.protocol import Stressing


class Threads:
    """The stress that brings out races."""

    slowdown = 16  # Four threads may have to take turns, and the delays can triple the time that they need.

    def stressing(self, variables: Mapping[str, str]) -> Stressing:
        preloads = [host.require_own(host.SCHEDULER)] if host.OS == "linux" else []
        return Stressing(Stress.THREADS.value, preloads, {})

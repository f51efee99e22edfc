"""Prepares `stress: no-memory`. engine/allocation_sweep.py chooses which allocation fails in each run."""

from collections.abc import Mapping
from dataclasses import replace

from crash_harness.model.errors import Missing
from crash_harness.model.setup import Setup
from crash_harness.model.vocabulary import Checker, Stress
from crash_harness.system import host
from crash_harness.worker.protocol import Stressing

_CHOICE = "CRASH_HARNESS_FAILED_ALLOCATION"  # native/no_memory/table.c reads this.


class NoMemory:
    """Preloads native/no_memory, which counts the library's allocations and can fail one of them."""

    slowdown = 4

    def stressing(self, variables: Mapping[str, str]) -> Stressing:
        if host.OS != "linux":
            raise Missing("the stress no-memory needs Linux; give the column `platforms: [linux]`")
        host.require_own(host.NO_MEMORY_SANITIZED)
        return Stressing(Stress.NO_MEMORY.value, [], {_CHOICE: ""}, allocator=host.require_own(host.NO_MEMORY))


def failing(setup: Setup, choice: str) -> Setup:
    """Returns the set-up for a run in which the chosen allocation fails."""
    assert setup.stressing
    stressing = setup.stressing.changed(variables=setup.stressing.variables | {_CHOICE: choice})
    if setup.column.checker is Checker.ASAN and setup.checking and setup.checking.preloads:
        stressing = stressing.changed(allocator=str(host.NO_MEMORY_SANITIZED))
    return replace(setup, stressing=stressing)


def choice_in(setup: Setup) -> str:
    return setup.stressing.variables[_CHOICE] if setup.stressing else ""


def choice_of(site: int, occurrence: int) -> str:
    """Names an allocation by its call site, since another thread's allocations may change its number in the run."""
    return f"{site:x}:{occurrence}"


def site_in(choice: str) -> int:
    return int(choice.partition(":")[0], 16)

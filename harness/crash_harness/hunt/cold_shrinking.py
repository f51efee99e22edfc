"""Cuts down a find that needs a condition which no agent has. Each try is a cold run, so only calls are dropped."""

from dataclasses import replace

from crash_harness.hunt.blame import is_packages_crash
from crash_harness.hunt.cold_runs import ColdRuns
from crash_harness.hunt.finds import Find
from crash_harness.hunt.shrinking import whole_calls
from crash_harness.investigate.minimize import shrink
from crash_harness.launchers.stresses.no_memory import site_in
from crash_harness.model.results import Failure
from crash_harness.model.sequences import Calls, Invocation
from crash_harness.model.vocabulary import Cause
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.runtimes.hunting.hunter import HuntedPackage

_RUNS_WITH_FORKS = 16
_RUNS_WITHOUT_FORKS = 6
_RUNS_TO_SEE_A_RACE = 2


class ColdShrinker:
    """Shrinks one find."""

    def __init__(self, find: Find, cold: ColdRuns, package: HuntedPackage) -> None:
        self._find = find
        self._cold = cold
        self._package = package
        self._runs_left = _RUNS_WITH_FORKS if package.forks else _RUNS_WITHOUT_FORKS

    def crashes(self, calls: Calls) -> bool:
        condition = self._find.condition
        for _ in range(_RUNS_TO_SEE_A_RACE if condition is HuntCondition.THREADS else 1):
            if self._runs_left:
                self._runs_left -= 1
                if any(map(self._is_the_same, self._cold.try_once([calls], condition, self._may_fail).findings)):
                    return True
        return False

    def run(self) -> Find:
        """Returns the find as it was if no fewer calls crash. Confirming it then shows whether it crashes by itself."""
        find = self._find
        tried = {(), tuple(find.calls)}

        def accept(kept: list[Invocation]) -> bool:
            calls = tuple(whole_calls(kept, set(kept)))
            is_new = calls not in tried
            tried.add(calls)
            if is_new and self.crashes(calls):
                self._find = replace(find, calls=calls, earlier=())
            return calls == self._find.calls

        shrink(list(find.calls), accept)
        return self._find

    def _may_fail(self, site: int) -> bool:
        allocation = self._find.failure.failed_allocation if self._find.failure else None
        return allocation is not None and site == site_in(allocation.choice)

    def _is_the_same(self, failure: Failure) -> bool:
        """A race or a use after free may die anywhere, but a lost reference must be one of the same object."""
        first = self._find.failure
        if first and first.cause is Cause.REFERENCE_COUNT and first.identity:
            return failure.identity is not None and failure.identity.message == first.identity.message
        return is_packages_crash(failure, self._package)

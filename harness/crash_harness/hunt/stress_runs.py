"""Tries sequences that have returned normally under `refs` and the stresses, many in one cold run.

Nothing that these runs show goes back into the search, whose sequences therefore depend on the seed alone.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from crash_harness.hunt.blame import FAULTS, is_packages_crash
from crash_harness.hunt.cold_runs import ColdRuns
from crash_harness.hunt.finds import Find
from crash_harness.hunt.rota import Rota, RotaEntry
from crash_harness.hunt.search import ApiSearch
from crash_harness.hunt.usage import Circumstance, Usage
from crash_harness.launchers.stresses.no_memory import site_in
from crash_harness.model.api import Operation, Standing
from crash_harness.model.results import Cell, Failure
from crash_harness.model.sequences import Calls, copied
from crash_harness.model.vocabulary import Cause, Outcome
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.runtimes.hunting.hunter import HuntedPackage
from crash_harness.system.host import OS

_SEQUENCES_IN_A_RUN = 16
_SEQUENCES_IN_A_SWEEP = 4
# A run counts as this long until it has ended.
_USUAL_SECONDS_WITH_FORKS = 0.5
_USUAL_SECONDS_WITHOUT_FORKS = 2.0
_SECONDS_OF_A_SWEEP = 1.5
_FAILURES_AT_A_SITE = 3
_SWEEPS_FOR_ONE_MORE = 4
_ROUNDS_OF_REFS = 3
_USAGES = {HuntCondition.THREADS: Usage.THREADS, HuntCondition.NO_MEMORY: Usage.NO_MEMORY}


def costly_conditions(package: HuntedPackage) -> list[HuntCondition]:
    """Returns those that this machine has. Without native code, nothing that they showed would be the package's."""
    wanted = package.conditions if package.api.has_native_code else ()
    return [each for each in wanted if each is not HuntCondition.NO_MEMORY or OS == "linux"]


class StressRuns:
    """Shares its time evenly among the conditions. `lock` is the search's, and guards this object too."""

    def __init__(self, package: HuntedPackage, search: ApiSearch, cold: ColdRuns, lock: threading.Condition) -> None:
        conditions = costly_conditions(package)
        self.tried: dict[HuntCondition, set[str]] = {each: set() for each in conditions}  # These are public callables.
        self.errors: dict[HuntCondition, str] = {}  # This has the first reason why a run told nothing.
        self.too_slow: set[str] = set()
        self.new_finds: list[Find] = []  # The caller takes these away.
        self.is_stopped = False  # The harness itself is ending the runs, so their errors mean nothing.
        self._package = package
        self._cold = cold
        self._lock = lock
        self._rotas = {each: Rota(search, each) for each in conditions}
        self._seconds = dict.fromkeys(conditions, 0.0)
        self._usual_seconds = _USUAL_SECONDS_WITH_FORKS if package.forks else _USUAL_SECONDS_WITHOUT_FORKS
        self._failed_sites: Counter[int] = Counter()
        self._fatal_sites: set[int] = set()
        self._sweeps = 0

    def next_job(self, allowed_seconds: float) -> Callable[[], None] | None:
        """Returns a run to make, unless that would take the time of all runs so far beyond what is allowed."""
        if sum(self._seconds.values()) + self._usual_seconds > allowed_seconds:
            return None
        for condition in sorted(self._seconds, key=self._seconds.__getitem__):
            most = _SEQUENCES_IN_A_SWEEP if condition is HuntCondition.NO_MEMORY else _SEQUENCES_IN_A_RUN
            if taken := self._rotas[condition].take(most):
                self._seconds[condition] += self._usual_seconds
                return partial(self._try, condition, taken)
        return None

    def steer_around(self, culprit: Operation, condition: HuntCondition) -> None:
        """A sweep goes on after a crash, and so needs no steering."""
        if condition is not HuntCondition.NO_MEMORY:
            with self._lock:
                self._rotas[condition].give_up(culprit)

    def _try(self, condition: HuntCondition, taken: dict[RotaEntry, Calls]) -> None:
        started = time.monotonic()
        sweep = _Sweep(self._failed_sites, self._fatal_sites, self._sweeps // _SWEEPS_FOR_ONE_MORE)
        sequences = list(taken.values())
        cell = self._cold.try_once(sequences, condition, sweep.may_fail)
        with self._lock:
            # refs takes seconds to prove a loss, which is part of confirming and must not hold up the other conditions.
            if not any(failure.cause is Cause.REFERENCE_COUNT for failure in cell.failures):
                self._seconds[condition] += time.monotonic() - started - self._usual_seconds
            for failure in cell.failures:
                self._learn_from(failure, condition, sequences)
            if endings := [failure for failure in cell.failures if not failure.failed_allocation]:
                self._put_back_the_others(condition, taken, {failure.step for failure in endings})
            elif sweep.was_cut_short:
                self._put_back_the_others(condition, taken, set())
            elif _confirms_the_condition(cell):
                if condition is HuntCondition.NO_MEMORY:
                    self._sweeps += 1
                self._count_as_tried(condition, sequences)

    def _count_as_tried(self, condition: HuntCondition, sequences: Sequence[Calls]) -> None:
        operations = (calls[-1].subject.operation for calls in sequences)
        self.tried[condition].update(each.name for each in operations if each.standing is Standing.PUBLIC)

    def _put_back_the_others(
        self, condition: HuntCondition, taken: dict[RotaEntry, Calls], culprits: set[int | None]
    ) -> None:
        """If no step is to blame, the same sequences would only end the next run too."""
        for step, entry in enumerate(taken if None not in culprits else (), 1):
            if step not in culprits:
                self._rotas[condition].put_back(entry)

    def _learn_from(self, failure: Failure, condition: HuntCondition, sequences: Sequence[Calls]) -> None:
        *earlier, calls = sequences[: failure.step or None]
        operation = calls[-1].subject.operation
        find = Find(calls, earlier, Circumstance(operation, Usage.ORDINARY), HuntCondition.PLAIN, not failure.step)
        if is_packages_crash(failure, self._package):
            if failure.failed_allocation:
                self._fatal_sites.add(site_in(failure.failed_allocation.choice))
            if _may_need(condition, failure):
                circumstance = Circumstance(operation, _USAGES.get(condition, Usage.ORDINARY))
                find = replace(find, circumstance=circumstance, condition=condition, failure=failure)
                self._count_as_tried(condition, [calls])
            self.new_finds.append(find)
        elif condition is HuntCondition.REFS and any(name in failure.explanation for name in FAULTS):
            # To refs a crash in its repeats is an error. The agents can run the sequences as often.
            self.new_finds.append(replace(find, earlier=[copied(each) for each in [*sequences] * _ROUNDS_OF_REFS]))
        elif failure.outcome is Outcome.ERROR:
            if not self.is_stopped:
                self.errors.setdefault(condition, failure.explanation)
        elif failure.step:
            self._rotas[condition].give_up(operation)
            if failure.outcome is Outcome.HANG:
                self.too_slow.add(operation.name)


class _Sweep:
    """Keeps one sweep of no-memory short, and spends it on the call sites that earlier sweeps have not tried."""

    def __init__(self, failed_sites: Counter[int], fatal_sites: set[int], further_failures: int) -> None:
        self.was_cut_short = False
        self._failed_in_all = failed_sites
        self._failed_here: Counter[int] = Counter()
        self._fatal_sites = fatal_sites
        self._most_in_all = _FAILURES_AT_A_SITE + further_failures
        self._deadline: float | None = None

    def may_fail(self, site: int) -> bool:
        is_spent = self._failed_here[site] >= _FAILURES_AT_A_SITE or self._failed_in_all[site] >= self._most_in_all
        if is_spent or site in self._fatal_sites:
            return False
        self._deadline = self._deadline or time.monotonic() + _SECONDS_OF_A_SWEEP
        if time.monotonic() > self._deadline:
            self.was_cut_short = True
            return False
        self._failed_here[site] += 1
        self._failed_in_all[site] += 1
        return True


def _may_need(condition: HuntCondition, failure: Failure) -> bool:
    """`refs` and no-memory each cause a failure of their own, and any other crash would have come without them."""
    if condition is HuntCondition.REFS:
        return failure.cause is Cause.REFERENCE_COUNT
    return condition is not HuntCondition.NO_MEMORY or failure.failed_allocation is not None


def _confirms_the_condition(cell: Cell) -> bool:
    evidence = cell.evidence
    return evidence is not None and bool(evidence.stressed or evidence.failed_allocations or evidence.checker_had_work)

"""Runs a hunt's code through the engine, in the seal, and in the column of one condition."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from crash_harness.engine import Engine
from crash_harness.engine.cell import CellRun
from crash_harness.hunt.project import HuntProject
from crash_harness.model.plan import Scenario, Task
from crash_harness.model.results import Cell
from crash_harness.model.sequences import Calls
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.runtimes.hunting.hunter import HuntedPackage

_SECONDS_WITH_FORKS = 5.0
_SECONDS_WITHOUT_FORKS = 20.0
_MOST_FAILURES_AT_A_SITE = 8

SiteFilter = Callable[[int], bool]  # Such a function says whether no-memory may fail an allocation at this call site.


class ColdRuns:
    """Any thread may use this."""

    def __init__(self, engine: Engine, project: HuntProject, package: HuntedPackage) -> None:
        self._engine = engine
        self._project = project
        self._package = package
        self._lock = threading.Lock()
        self._preambles: set[str] = set()
        self._sites_of_imports: set[int] = set()

    def begin(self, scenario: Scenario, condition: HuntCondition) -> CellRun:
        """Begins a cell of a scenario that the hunt may keep."""
        return self._engine.begin(self._task(scenario, condition, self._sparing_imports(None)), is_silent=True)

    def try_once(self, sequences: Sequence[Calls], condition: HuntCondition, sites: SiteFilter | None = None) -> Cell:
        """Makes one run, in which each sequence is a step."""
        codes = [code_under(condition, calls, self._package) for calls in sequences]
        if condition is HuntCondition.NO_MEMORY:
            self._learn_the_imports(codes)
        return self._run(codes, condition, self._sparing_imports(sites))

    def _run(self, codes: Sequence[str], condition: HuntCondition, sites: SiteFilter) -> Cell:
        scenario = self._project.draft([self._package.own_scope.format(code) for code in codes])
        try:
            # A proof keeps the ordinary failures that a stress would excuse, and those tell which steps never ran.
            task = replace(self._task(scenario, condition, sites), proving=True)
            slowdown = self._engine.prepare(task)[0].scenario.timeout / scenario.timeout
            seconds = _SECONDS_WITH_FORKS if self._package.forks else _SECONDS_WITHOUT_FORKS
            task = replace(task, scenario=replace(task.scenario, timeout=seconds / slowdown))
            run = self._engine.begin(task, is_silent=True)
            run.work(1)
            return run.cell()
        finally:
            scenario.path.unlink(missing_ok=True)

    def _task(self, scenario: Scenario, condition: HuntCondition, sites: SiteFilter) -> Task:
        return Task(replace(scenario, is_sealed=True), self._project.project.environments[condition], 1, may_fail=sites)

    def _learn_the_imports(self, codes: Sequence[str]) -> None:
        """Lists the call sites at which the package allocates as it is imported, which can be thousands."""

        def note(site: int) -> bool:
            self._sites_of_imports.add(site)
            return False

        with self._lock:
            if preambles := sorted({code.rpartition("\n\n")[0] for code in codes} - self._preambles):
                self._preambles.update(preambles)
                self._run([f"{preamble}\n" for preamble in preambles], HuntCondition.NO_MEMORY, note)

    def _sparing_imports(self, sites: SiteFilter | None) -> SiteFilter:
        failed: Counter[int] = Counter()

        def may_fail(site: int) -> bool:
            failed[site] += 1
            if site in self._sites_of_imports or failed[site] > _MOST_FAILURES_AT_A_SITE:
                return False
            return sites is None or sites(site)

        return may_fail


def code_under(condition: HuntCondition, calls: Calls, package: HuntedPackage) -> str:
    """Writes the calls as a step. `refs` watches only what a variable holds, so there the last result gets one."""
    if condition is HuntCondition.REFS:
        calls = [*calls[:-1], replace(calls[-1], is_kept=True)]
    return package.scenario_code(calls)

"""Runs each shrunk find cold, as the scenario that it would become, and keeps one scenario for each distinct bug."""

import math
import threading
from collections import Counter
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import product

from crash_harness.diagnose.ignored_frames import library_frames
from crash_harness.diagnose.misuse import smells_of_the_heap
from crash_harness.engine import Engine
from crash_harness.engine.cell import CellRun
from crash_harness.hunt.blame import is_packages_bug
from crash_harness.hunt.project import GUARD, HOST, HuntProject, Reproduction, title_of
from crash_harness.hunt.usage import Usage
from crash_harness.judge.bugs import CellFailure
from crash_harness.judge.hunts import is_same_hunted_bug
from crash_harness.model.errors import Trouble
from crash_harness.model.events import BugFound
from crash_harness.model.plan import Scenario, Task
from crash_harness.model.results import Cell, Failure
from crash_harness.model.vocabulary import Cause, Outcome
from crash_harness.runtimes.hunting.hunter import HuntedPackage

_RUNS_TO_SEE_IT = 2
_RUNS_TO_SEE_A_RACE = 6
_RUNS_TO_CALL_IT_STEADY = 3
_RUNS_FOR_A_RATE = 8
_LINES_OF_A_LONG_SCENARIO = 50
_MISS = 0.002  # A scenario's `repeat` leaves this chance that an unsteady crash does not show.
_STEADY_CAUSES = (Cause.NULL_DEREFERENCE, Cause.CHECK_FAILURE, Cause.UNCAUGHT_EXCEPTION, Cause.STACK_OVERFLOW)


class Fate(Enum):
    """What became of a find."""

    BUG = auto()
    DUPLICATE = auto()
    UNREPRODUCED = auto()
    NOT_THE_PACKAGES = auto()  # It crashed, but for want of memory or in the runtime's own code.


@dataclass
class HuntedBug:
    """A distinct bug, with the most ordinary and shortest scenario that has shown it."""

    reproduction: Reproduction
    scenario: Scenario
    cell: Cell
    other_ways: list[str] = field(default_factory=list)

    @property
    def repeat(self) -> int:
        """The runs that it takes to be fairly sure of seeing the crash. The rate is taken to be half of what it was."""
        if self.cell.failed == self.cell.runs and self.reproduction.usage is not Usage.THREADS:
            return 1
        return math.ceil(math.log(_MISS) / math.log(1 - self.cell.failed / self.cell.runs / 2))


@dataclass
class _Attempt:
    """The cold runs of one reproduction in one column."""

    reproduction: Reproduction
    scenario: Scenario
    run: CellRun

    @property
    def cell(self) -> Cell:
        cell = self.run.cell()
        return replace(cell, planned_runs=cell.runs)


class Confirmer:
    """Keeps the bugs of a hunt. Several threads may confirm finds at once."""

    def __init__(self, engine: Engine, project: HuntProject, package: HuntedPackage) -> None:
        self.bugs: list[HuntedBug] = []
        self.fates: Counter[Fate] = Counter()
        self._engine = engine
        self._project = project
        self._package = package
        self._lock = threading.Lock()
        self._tried: set[str] = set()

    def count(self, fate: Fate) -> None:
        with self._lock:
            self.fates[fate] += 1

    def confirm(self, reproduction: Reproduction) -> None:
        """Raises Trouble if the scenario cannot be run, which is the harness's own failing."""
        with self._lock:
            is_new = reproduction.code not in self._tried
            self._tried.add(reproduction.code)
        attempts: list[_Attempt] = []
        try:
            self.count(self._fate_of(reproduction, attempts) if is_new else Fate.DUPLICATE)
        finally:
            with self._lock:
                for attempt in attempts:
                    if not any(bug.scenario is attempt.scenario for bug in self.bugs):
                        self._project.remove(attempt.scenario)

    def _fate_of(self, reproduction: Reproduction, attempts: list[_Attempt]) -> Fate:
        best = first = self._attempt(reproduction, attempts)
        if self._would_be_kept(first) and self._is_worth_the_other_column(first):
            second = self._attempt(replace(reproduction, is_guarded=not reproduction.is_guarded), attempts)
            best = max(first, second, key=self._merit)
        if not self._shows_a_bug(best.cell):
            return Fate.NOT_THE_PACKAGES if best.cell.outcome is Outcome.CRASH else Fate.UNREPRODUCED
        if self._would_be_kept(best):
            self._measure(best)
        return self._keep(HuntedBug(best.reproduction, best.scenario, best.cell))

    def _would_be_kept(self, attempt: _Attempt) -> bool:
        known = self._known_bug(attempt.cell, attempt.reproduction)
        return known is None or _rank(attempt.reproduction) < _rank(known.reproduction)

    def _attempt(self, reproduction: Reproduction, attempts: list[_Attempt]) -> _Attempt:
        scenario = self._project.add(reproduction)
        column = self._project.project.environments[GUARD if reproduction.is_guarded else HOST]
        run = self._engine.begin(Task(replace(scenario, is_sealed=True), column, 1), is_silent=True)
        attempts.append(_Attempt(reproduction, scenario, run))
        most_runs = _RUNS_TO_SEE_A_RACE if reproduction.usage is Usage.THREADS else _RUNS_TO_SEE_IT
        for _ in range(most_runs):
            run.work(1)
            if run.cell().failures:
                break
        cell = run.cell()
        if cell.outcome is Outcome.ERROR:
            raise Trouble(cell.failures[0].explanation)
        return attempts[-1]

    def _is_worth_the_other_column(self, attempt: _Attempt) -> bool:
        """Guard gives heap damage a steady place. But a scenario that needs no checker is the better one to keep."""
        findings = attempt.cell.findings
        if attempt.reproduction.is_guarded:
            return not any(failure.cause is Cause.HEAP_CORRUPTION for failure in findings)
        return attempt.cell.outcome is not Outcome.CRASH or any(map(smells_of_the_heap, findings))

    def _merit(self, attempt: _Attempt) -> tuple[bool, bool, bool, bool]:
        cell = attempt.cell
        is_explained = any(failure.allocated_at for failure in cell.findings)
        return self._shows_a_bug(cell), cell.outcome is Outcome.CRASH, is_explained, not attempt.reproduction.is_guarded

    def _shows_a_bug(self, cell: Cell) -> bool:
        return any(is_packages_bug(failure, self._package) for failure in cell.findings)

    def _measure(self, attempt: _Attempt) -> None:
        """Adds runs where chance may decide the crash, so that the scenario can be given enough repeats."""
        run = attempt.run
        is_a_race = attempt.reproduction.usage is Usage.THREADS
        if is_a_race or any(each.cause not in _STEADY_CAUSES and not each.allocated_at for each in run.cell().findings):
            run.work(max(0, _RUNS_TO_CALL_IT_STEADY - run.runs))
        if run.cell().failed < run.runs:
            run.work(max(0, _RUNS_FOR_A_RATE - run.runs))

    def _known_bug(self, cell: Cell, reproduction: Reproduction) -> HuntedBug | None:
        for bug in list(self.bugs):
            ours, theirs = reproduction.callables, bug.reproduction.callables
            for one, other in product(cell.findings, bug.cell.findings):
                # Damage that only the runtime trips over shows in any way, so only the calls can tell two apart.
                is_late = not any(map(_names_the_library, (one, other))) and (ours <= theirs or theirs <= ours)
                if is_late or is_same_hunted_bug(CellFailure(cell, one), CellFailure(bug.cell, other)):
                    return bug
        return None

    def _keep(self, bug: HuntedBug) -> Fate:
        with self._lock:
            known = self._known_bug(bug.cell, bug.reproduction)
            if known is None:
                self.bugs.append(bug)
                self._engine.tell(BugFound(bug.scenario.name, bug.cell.findings[0]))
                return Fate.BUG
            kept, other = (bug, known) if _rank(bug.reproduction) < _rank(known.reproduction) else (known, bug)
            ways = [*known.other_ways, title_of(other.reproduction)]
            kept.other_ways = [way for way in dict.fromkeys(ways) if way != title_of(kept.reproduction)]
            if kept is bug:
                self.bugs[self.bugs.index(known)] = bug
                self._project.remove(known.scenario)
            return Fate.DUPLICATE


def _names_the_library(failure: Failure) -> bool:
    return any(map(library_frames, (failure.frames, failure.allocated_at, failure.freed_at)))


def _rank(reproduction: Reproduction) -> tuple[bool, Usage, int]:
    lines = reproduction.code.count("\n")
    return lines > _LINES_OF_A_LONG_SCENARIO, reproduction.usage, lines

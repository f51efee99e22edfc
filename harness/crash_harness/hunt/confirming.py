"""Runs each shrunk find cold, as the scenario that it would become, and keeps one scenario for each distinct bug."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from crash_harness.diagnose.identity.signature import signature_of
from crash_harness.diagnose.ignored_frames import library_frames
from crash_harness.diagnose.misuse import smells_of_the_heap
from crash_harness.engine.cell import CellRun
from crash_harness.hunt.blame import is_packages_crash, tells_of_a_refusal, tells_of_a_shortage
from crash_harness.hunt.cold_runs import ColdRuns
from crash_harness.hunt.project import HuntProject, Reproduction, title_of
from crash_harness.hunt.usage import Usage
from crash_harness.judge.bugs import Bug, CellFailure, group_bugs
from crash_harness.judge.hunts import is_same_hunted_bug
from crash_harness.judge.statistics import runs_to_see_again
from crash_harness.model.errors import Trouble
from crash_harness.model.events import BugFound, Listener
from crash_harness.model.plan import Scenario
from crash_harness.model.results import Cell, Failure
from crash_harness.model.text import one_line
from crash_harness.model.vocabulary import Cause, Outcome
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.runtimes.hunting.hunter import HuntedPackage

_RUNS_TO_SEE_IT = 2
_RUNS_TO_SEE_A_RACE = 6
_RUNS_TO_CALL_IT_STEADY = 3
_RUNS_FOR_A_RATE = 8
_LINES_OF_A_LONG_SCENARIO = 50
_LONGEST_ANNOUNCED_SIGNATURE = 80
_STEADY_CAUSES = (Cause.NULL_DEREFERENCE, Cause.CHECK_FAILURE, Cause.UNCAUGHT_EXCEPTION, Cause.STACK_OVERFLOW)


class Fate(Enum):
    """What became of a find."""

    BUG = auto()
    DUPLICATE = auto()
    UNREPRODUCED = auto()
    NOT_THE_PACKAGES = auto()  # It crashed, but at one of the seal's caps or in the runtime's own code.
    SHORTAGE = auto()  # It asked for too much, and the package aborted on purpose.
    REFUSED = auto()  # It crashed after the seal had refused something, so its scenario may pass outside the seal.


@dataclass
class HuntedBug:
    """A distinct bug, with the most ordinary and shortest scenario that has shown it. That may show others too."""

    reproduction: Reproduction
    scenario: Scenario
    cell: Cell
    other_ways: list[str] = field(default_factory=list)

    @property
    def repeat(self) -> int:
        """The runs that it takes to be fairly sure of seeing the crash.

        They are never fewer than the hunt made, which would count as lost coverage with the hunt as a baseline.
        """
        failed, runs = self.cell.failed, self.cell.runs
        if _is_a_race(self.reproduction):  # A few crashes in a row do not make a race steady on another machine.
            return runs_to_see_again(failed, runs + 1)
        return runs if failed == runs else runs_to_see_again(failed, runs)


@dataclass
class _Attempt:
    """The cold runs of one reproduction in one column."""

    reproduction: Reproduction
    scenario: Scenario
    run: CellRun

    @property
    def cell(self) -> Cell:
        cell = self.run.cell()
        # A sweep would remark on the allocations of the imports, which a hunt always leaves out.
        remarks = () if self.reproduction.condition is HuntCondition.NO_MEMORY else cell.remarks
        return replace(cell, planned_runs=cell.runs, remarks=remarks)


class Confirmer:
    """Keeps the bugs of a hunt. Several threads may confirm finds at once."""

    def __init__(self, cold: ColdRuns, project: HuntProject, package: HuntedPackage, tell: Listener) -> None:
        self.bugs: list[HuntedBug] = []
        self.distinct_bugs = 0  # The reports will count so many, since one scenario can show several.
        self._cold = cold
        self._project = project
        self._package = package
        self._tell = tell
        self._lock = threading.Lock()
        self._tried: set[tuple[str, HuntCondition]] = set()

    def confirm(self, reproduction: Reproduction) -> Fate:
        """Raises Trouble if the scenario cannot be run, which is the harness's own failing."""
        key = reproduction.code, reproduction.condition
        with self._lock:
            if key in self._tried:
                return Fate.DUPLICATE
            self._tried.add(key)
        attempts: list[_Attempt] = []
        fate = Fate.UNREPRODUCED
        try:
            fate = self._fate_of(reproduction, attempts)
            return fate
        finally:
            with self._lock:
                if fate is Fate.UNREPRODUCED:
                    self._tried.remove(key)
                for attempt in attempts:
                    if not any(bug.scenario is attempt.scenario for bug in self.bugs):
                        self._project.remove(attempt.scenario)

    def _fate_of(self, reproduction: Reproduction, attempts: list[_Attempt]) -> Fate:
        first = self._attempt(reproduction, attempts)
        for alternative in _alternatives_to(first) if self._would_be_kept(first) else ():
            self._attempt(alternative, attempts)
        best = max(attempts, key=self._merit)
        crashes = self._crashes_in(best)
        if not crashes:
            if best.cell.outcome is not Outcome.CRASH:
                return Fate.UNREPRODUCED
            return Fate.SHORTAGE if any(map(tells_of_a_shortage, best.cell.findings)) else Fate.NOT_THE_PACKAGES
        if reproduction.may_need_the_seal or all(map(tells_of_a_refusal, crashes)):
            return Fate.DUPLICATE if self._known_bug(best.cell, best.reproduction) else Fate.REFUSED
        if self._would_be_kept(best):
            self._measure(best)
        return self._keep(HuntedBug(best.reproduction, best.scenario, best.cell))

    def _would_be_kept(self, attempt: _Attempt) -> bool:
        known = self._known_bug(attempt.cell, attempt.reproduction)
        return known is None or _rank(attempt.reproduction) < _rank(known.reproduction)

    def _attempt(self, reproduction: Reproduction, attempts: list[_Attempt]) -> _Attempt:
        scenario = self._project.add(reproduction)
        run = self._cold.begin(scenario, reproduction.condition)
        attempts.append(_Attempt(reproduction, scenario, run))
        for _ in range(_RUNS_TO_SEE_A_RACE if _is_a_race(reproduction) else _RUNS_TO_SEE_IT):
            run.work(1)
            if run.cell().failures:
                break
        cell = run.cell()
        # A crash during the repeats of `refs` is an error, which says nothing against an earlier attempt's result.
        is_optional = reproduction.condition is HuntCondition.REFS and len(attempts) > 1
        if cell.outcome is Outcome.ERROR and not is_optional:
            raise Trouble(cell.failures[0].explanation)
        return attempts[-1]

    def _merit(self, attempt: _Attempt) -> tuple[bool, bool, bool, bool, bool]:
        cell = attempt.cell
        return (
            bool(self._crashes_in(attempt)),
            cell.outcome is Outcome.CRASH,
            any(map(_stands_alone, cell.findings)),
            any(failure.allocated_at for failure in cell.findings),
            attempt.reproduction.condition is HuntCondition.PLAIN,
        )

    def _crashes_in(self, attempt: _Attempt) -> list[Failure]:
        """The seal never fails an allocation, so a shortage on modest arguments would come outside it too."""
        crashes = [failure for failure in attempt.cell.findings if is_packages_crash(failure, self._package)]
        return [
            each for each in crashes if not (attempt.reproduction.may_ask_for_too_much and tells_of_a_shortage(each))
        ]

    def _measure(self, attempt: _Attempt) -> None:
        """Adds runs where chance may decide the crash, so that the scenario can be given enough repeats."""
        run = attempt.run
        is_steady = all(map(_is_steady, run.cell().findings))
        if _is_a_race(attempt.reproduction) or attempt.reproduction.condition is HuntCondition.GC or not is_steady:
            run.work(max(0, _RUNS_TO_CALL_IT_STEADY - run.runs))
        if run.cell().failed < run.runs:
            run.work(max(0, _RUNS_FOR_A_RATE - run.runs))

    def _known_bug(self, cell: Cell, reproduction: Reproduction) -> HuntedBug | None:
        """A cell's failures are mostly one bug that dies in several ways. Those that stand alone must all be known."""
        known = [self._bug_with(CellFailure(cell, failure), reproduction) for failure in cell.findings]
        if None in known and any(map(_stands_alone, cell.findings)):
            return None
        return next(filter(None, known), None)

    def _bug_with(self, sighting: CellFailure, reproduction: Reproduction) -> HuntedBug | None:
        for bug in list(self.bugs):
            for failure in bug.cell.findings:
                if _are_one_bug(sighting, reproduction, CellFailure(bug.cell, failure), bug.reproduction):
                    return bug
        return None

    def _keep(self, bug: HuntedBug) -> Fate:
        with self._lock:
            known = self._known_bug(bug.cell, bug.reproduction)
            if known is None:
                self.bugs.append(bug)
                for sightings in self._count_the_bugs():
                    if all(sighting.cell is bug.cell for sighting in sightings):
                        self._announce(bug, sightings[0].failure)
                return Fate.BUG
            has_several_bugs = sum(map(_stands_alone, known.cell.findings)) > 1
            is_better = _rank(bug.reproduction) < _rank(known.reproduction) and not has_several_bugs
            kept, other = (bug, known) if is_better else (known, bug)
            ways = [*known.other_ways, title_of(other.reproduction)]
            kept.other_ways = [way for way in dict.fromkeys(ways) if way != title_of(kept.reproduction)]
            if kept is bug:
                self.bugs[self.bugs.index(known)] = bug
                self._project.remove(known.scenario)
                self._count_the_bugs()
                self._tell_of_a_loss(bug, known)
            return Fate.DUPLICATE

    def _count_the_bugs(self) -> list[Bug]:
        """Groups the failures of the kept scenarios as the reports will, and returns the groups."""
        cells = sorted((bug.cell for bug in self.bugs), key=lambda cell: cell.scenario)
        groups = group_bugs([CellFailure(cell, failure) for cell in cells for failure in cell.findings])
        self.distinct_bugs = len(groups)
        return groups

    def _announce(self, bug: HuntedBug, failure: Failure) -> None:
        self._tell(BugFound(bug.scenario.name, replace(failure, signature=_short_signature(failure))))

    def _tell_of_a_loss(self, bug: HuntedBug, earlier: HuntedBug) -> None:
        """A lost reference is news even if the crash that it leads to has been told of."""
        losses = [failure for failure in bug.cell.findings if failure.cause is Cause.REFERENCE_COUNT]
        if losses and not any(failure.cause is Cause.REFERENCE_COUNT for failure in earlier.cell.findings):
            self._announce(bug, losses[0])


def _short_signature(failure: Failure) -> str:
    """Leaves out the callers and the stack of a failed allocation, which would fill several lines of progress."""
    signature = failure.signature
    if identity := failure.identity:
        signature = signature_of(replace(identity, sites=identity.sites[:1], failed_allocation=()))
    signature = one_line(signature, _LONGEST_ANNOUNCED_SIGNATURE)
    if failure.failed_allocation:
        signature += f", after allocation {failure.failed_allocation.number} failed"
    return signature


def _alternatives_to(attempt: _Attempt) -> Iterator[Reproduction]:
    """A checker gives damage a steady place. But a scenario that needs no condition is the better one to keep."""
    reproduction, findings = attempt.reproduction, attempt.cell.findings
    if reproduction.condition is HuntCondition.PLAIN:
        if attempt.cell.outcome is not Outcome.CRASH or any(map(smells_of_the_heap, findings)):
            yield replace(reproduction, condition=HuntCondition.GUARD)
    elif reproduction.condition is HuntCondition.GUARD:
        if not any(failure.cause is Cause.HEAP_CORRUPTION for failure in findings):
            yield replace(reproduction, condition=HuntCondition.PLAIN)
    if reproduction.without_the_loop and not any(map(_names_the_library, findings)):
        yield reproduction.without_the_loop


def _are_one_bug(one: CellFailure, ours: Reproduction, other: CellFailure, theirs: Reproduction) -> bool:
    """Damage that only the runtime trips over shows in any way, so only the calls can tell two such bugs apart."""
    failures = one.failure, other.failure
    if any(map(_names_the_library, failures)):
        return is_same_hunted_bug(one, other)
    if ours.circumstances == theirs.circumstances and not any(map(_stands_alone, failures)):
        return True
    if [failure.cause for failure in failures].count(Cause.REFERENCE_COUNT) == 1:
        return ours.subject == theirs.subject  # Enough calls of it free the object, under any condition.
    return ours.subject == theirs.subject and is_same_hunted_bug(one, other)


def _names_the_library(failure: Failure) -> bool:
    return any(map(library_frames, (failure.frames, failure.allocated_at, failure.freed_at, failure.refused_at)))


def _stands_alone(failure: Failure) -> bool:
    """One run can show several lost references, and one sweep several unchecked allocations. Each is a bug."""
    return failure.cause is Cause.REFERENCE_COUNT or failure.failed_allocation is not None


def _is_steady(failure: Failure) -> bool:
    return failure.cause in _STEADY_CAUSES or bool(failure.allocated_at) or _stands_alone(failure)


def _is_a_race(reproduction: Reproduction) -> bool:
    return reproduction.usage is Usage.THREADS or reproduction.condition is HuntCondition.THREADS


def _rank(reproduction: Reproduction) -> tuple[bool, Usage, bool, int]:
    lines = reproduction.code.count("\n")
    is_stressed = reproduction.condition in (HuntCondition.GC, HuntCondition.THREADS)
    return lines > _LINES_OF_A_LONG_SCENARIO, reproduction.usage, is_stressed, lines

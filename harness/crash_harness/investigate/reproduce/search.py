"""Tries one way after another until a scenario crashes as was reported, and then asks whether its order matters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from crash_harness.investigate.drafts import Drafts
from crash_harness.investigate.explore import Explorer
from crash_harness.investigate.reproduce.hints import is_named_by
from crash_harness.investigate.reproduce.ways import AS_WRITTEN, Way, ways_to_try
from crash_harness.investigate.trials import Trial, Trials
from crash_harness.judge.reported_crash import ReportedCrash
from crash_harness.model.plan import under
from crash_harness.model.results import Failure
from crash_harness.model.text import plural
from crash_harness.model.vocabulary import Cause, Checker, Outcome
from crash_harness.system.host import PLATFORM

_RUNS_TO_CONFIRM = 5
_SECONDS_TO_CONFIRM = 60.0
_MISUSES = (Cause.HEAP_CORRUPTION, Cause.STACK_CORRUPTION, Cause.REFERENCE_COUNT)


@dataclass(frozen=True)
class TriedWay:
    """A condition under which `explore` ran the scenario."""

    condition: str  #: This names the condition, such as a checker or an old CPU.
    runs: int  #: This many runs were made.
    failed: int  #: This many runs failed.
    signature: str | None  #: This is the signature of the gravest failure, if there was one.


@dataclass(frozen=True)
class UntriedWay:
    """A condition that `explore` could not try on this machine."""

    condition: str  #: This names the condition.
    reason: str  #: This says why it could not be tried.


@dataclass(frozen=True)
class FoundCrash:
    """A trial that has shown a crash. `is_reported` is None if nothing says what was reported."""

    way: Way
    trial: Trial
    failure: Failure
    is_reported: bool | None

    @property
    def is_unrelated(self) -> bool:
        """Says whether the crash is no answer to the report. A checker may have stopped a scaffold at its cause."""
        may_be_the_cause = self.trial.environment.checker is not None and self.failure.cause in _MISUSES
        needs_the_same_crash = self.trial.scenario.reported is not None and not may_be_the_cause
        return self.is_reported is False and (self.way.is_unusual or needs_the_same_crash)

    @property
    def crashed_runs(self) -> int:
        """Counts the runs that ended like this one, wherever they did, since a race dies in many places."""
        alike = [failure for failure in self.trial.tally.failures if failure.outcome is self.failure.outcome]
        return min(self.trial.failed, sum(failure.count for failure in alike))

    @property
    def runs_to_show_it(self) -> int:
        if self.way.sweeps and self.crashed_runs == self.trial.runs:
            return self.trial.scenario.repeat
        least = min(self.trial.runs, _RUNS_TO_CONFIRM)
        return max(least, self.trial.scenario.repeat, self.trial.runs_to_be_sure(self.failure))


class CrashSearch:
    """Searches in the column where `first` was tried. It has an answer at any moment, in case of an interrupt."""

    def __init__(self, trials: Trials, drafts: Drafts, first: Trial) -> None:
        self.reported = ReportedCrash(first.scenario, PLATFORM)
        self._trials = trials
        self._drafts = drafts
        self._first = first
        self._ways = ways_to_try(first.scenario, self.reported)
        self._as_written: dict[Way, Trial] = {AS_WRITTEN: first}
        self._explorers: dict[Way, Explorer] = {}
        self._left_out: dict[Way, str] = {}

    def run(self, budget: int) -> None:
        if self.reproduction() is None:
            self._try_each_way(budget)
        if found := self.reproduction():
            self._confirm(found.trial)
            if not (found.way.reorders or found.way.sweeps):
                self._explorers[found.way] = Explorer(self._trials, self._drafts, found.trial)
                self._explorers[found.way].run(budget)

    def reproduction(self) -> FoundCrash | None:
        """Returns the first crash that fits the report, or else the first that may still be its cause."""
        found = [each for each in self._crashes() if not each.is_unrelated]
        return min(found, key=lambda each: not each.is_reported, default=None)

    @property
    def is_unfinished(self) -> bool:
        """Says whether a scaffold has gaps or only ever raised, so that its report has not been tried."""
        reported = self._first.scenario.reported
        only_raised = self._first.failed == self._first.runs > 0 and not self.unrelated()
        return reported is not None and (bool(reported.gaps) or only_raised)

    def unrelated(self) -> list[FoundCrash]:
        """Returns the crashes that are no answer to the report: at most one for each way, and no bug twice."""
        firsts: dict[Way, FoundCrash] = {}
        for crash in self._crashes():
            is_new = all(each.failure.signature != crash.failure.signature for each in firsts.values())
            if crash.is_unrelated and is_new:
                firsts.setdefault(crash.way, crash)
        return list(firsts.values())

    def _crashes(self) -> Iterator[FoundCrash]:
        for way in self._ways:
            for trial in self._trials_of(way):
                for failure in trial.tally.failures:
                    if self._counts(failure, trial, way):
                        yield FoundCrash(way, trial, failure, self._is_reported(failure, trial))

    def explorer(self) -> Explorer:
        """Returns the search of orders under the condition that showed the crash, or else under no condition."""
        found = self.reproduction()
        if found and not found.way.sweeps:
            return self._explorers.get(found.way) or Explorer(self._trials, self._drafts, found.trial)
        plain = [explorer for way, explorer in self._explorers.items() if not any(way.conditions)]
        return plain[0] if plain else Explorer(self._trials, self._drafts, self._first)

    def tried(self) -> list[TriedWay]:
        tried = []
        for way in self._ways:
            trials = self._trials_of(way)
            if trials and not self._obstacle(way):
                failures = [trial.failure for trial in trials if trial.failure]
                gravest = min(failures, key=lambda failure: failure.outcome is Outcome.FAIL, default=None)
                runs = sum(trial.runs for trial in trials)
                failed = sum(trial.failed for trial in trials)
                tried.append(TriedWay(way.title, runs, failed, gravest.signature if gravest else None))
        return tried

    def untried(self) -> list[UntriedWay]:
        """Returns the ways that something stood in the way of. Those that a crash made needless are left out."""
        untried = []
        has_crashed = self.reproduction() is not None
        for way in self._ways:
            if reason := self._obstacle(way):
                untried.append(UntriedWay(way.title, reason))
            elif not (has_crashed or self._trials_of(way) or self._is_the_columns_own(way)):
                untried.append(UntriedWay(way.title, "the search ended before its turn"))
        return untried

    def _try_each_way(self, budget: int) -> None:
        """Goes on past a crash that differs from the report, since another way may still show the reported one."""
        conditions = 0
        for way in self._ways:
            if self._is_the_columns_own(way):
                continue
            if reason := self._reason_to_leave_out(way, is_over_budget=conditions >= budget):
                self._left_out[way] = reason
                continue
            conditions += any(way.conditions)
            self._try(way, budget)
            if (found := self.reproduction()) and found.is_reported is not False:
                return

    def _try(self, way: Way, budget: int) -> None:
        scenario = replace(self._first.scenario, most_failed_allocations=budget) if way.sweeps else self._first.scenario
        fresh = Trial(scenario, under(self._first.environment, way.conditions))
        if way.reorders:
            is_plain = not any(way.conditions)
            self._explorers[way] = Explorer(self._trials, self._drafts, self._first if is_plain else fresh)
            self._explorers[way].run(budget, seeks_rare_failures=is_plain)
        else:
            self._trials.doing = way.title
            self._trials.search(self._as_written.setdefault(way, fresh), way.runs, way.seconds)

    def _confirm(self, trial: Trial) -> None:
        self._trials.doing = "confirming the crash"
        self._trials.run(trial, _RUNS_TO_CONFIRM, lambda trial: trial.seconds > _SECONDS_TO_CONFIRM)
        if trial.failed < trial.runs:
            self._trials.measure(trial)

    def _is_the_columns_own(self, way: Way) -> bool:
        """Says whether the column has the condition already, so that every run has been made under it."""
        return any(way.conditions) and under(self._first.environment, way.conditions) == self._first.environment

    def _reason_to_leave_out(self, way: Way, is_over_budget: bool) -> str | None:
        # A column's build may need its own condition, as one with a sanitizer does.
        for wanted, own in zip(way.conditions, self._first.environment.conditions, strict=True):
            if wanted and own:
                return f"it would take the place of the column's own {own}"
        if way.conditions.checker is Checker.REFS and not self._first.scenario.runs_in_worker:
            return "it checks only Python code"
        if way.reorders and any(way.conditions):
            for earlier in self._ways[: self._ways.index(way)]:
                is_a_part = earlier.reorders or earlier.conditions == way.conditions
                if is_a_part and (reason := self._obstacle(earlier)):
                    return reason
        return "--budget allows no more conditions" if is_over_budget and any(way.conditions) else None

    def _obstacle(self, way: Way) -> str | None:
        """Returns why a way has said nothing about the scenario, or None if it has, or has not had its turn."""
        if way in self._left_out:
            return self._left_out[way]
        trials = self._trials_of(way)
        if not trials or any(self._counts(each, trial, way) for trial in trials for each in trial.tally.failures):
            return None
        if way.reorders:
            return self._explorers[way].why_no_other_order()
        (trial,) = trials
        if way.conditions.cpu and trial.failure and trial.failure.outcome is Outcome.HANG:
            return f"it took over {plural(round(trial.scenario.timeout), 'second')} there; raise its `timeout`"
        if trial.untried_sites:
            tried = plural(trial.scenario.most_failed_allocations or 0, "allocation")
            return f"{tried} failed without a crash, but --budget left out {plural(trial.untried_sites, 'call site')}"
        return trial.error

    def _trials_of(self, way: Way) -> list[Trial]:
        if way.reorders:
            return self._explorers[way].tried if way in self._explorers else []
        trial = self._as_written.get(way)
        return [trial] if trial and (trial.runs or trial.error) else []

    def _is_reported(self, failure: Failure, trial: Trial) -> bool | None:
        if self.reported.description is None:
            return None
        return self.reported.matches(failure, is_reordered=bool(trial.scenario.order))

    def _counts(self, failure: Failure, trial: Trial, way: Way) -> bool:
        """Says whether a failure is worth calling a reproduction. An exception is one only if it was reported."""
        is_reported = self._is_reported(failure, trial)
        if failure.outcome is Outcome.HANG and way.conditions.cpu:
            # An emulator is slow, so a timeout there is evidence only if the report has a hang on that CPU.
            return bool(is_reported) and is_named_by(self.reported, way.conditions)
        if failure.outcome is Outcome.LOAD_ERROR:
            return is_reported is not False
        return failure.outcome in (Outcome.CRASH, Outcome.HANG) or bool(is_reported)

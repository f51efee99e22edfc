"""Runs a scenario often enough to say whether it fails."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from crash_harness.diagnose.identity.compare import Leeway, compare
from crash_harness.engine import Engine
from crash_harness.engine.scaffolds import advice_on_releases
from crash_harness.judge.statistics import runs_to_see_again
from crash_harness.judge.tally import Tally
from crash_harness.model.errors import Trouble
from crash_harness.model.events import TrialAdvanced
from crash_harness.model.plan import Environment, Scenario, Task
from crash_harness.model.results import Cell, Failure
from crash_harness.model.vocabulary import Outcome, Verdict

_ENOUGH_FOR_A_RATE = 7
_DEFAULT_RUNS = 300
_MOST_RUNS = 3000
_LARGEST_BATCH = 32
_RUNS_OF_A_STEADY_FAILURE = 7
_REFUSED_WRITE = re.compile(r"Permission denied|Operation not permitted|PermissionError|AccessDenied|EACCES")
_SEARCH_SECONDS = 20.0  # A search stops after this time, unless a number of runs was asked for.


@dataclass
class Trial:
    """The runs of one scenario in one environment so far."""

    scenario: Scenario
    environment: Environment
    runs: int = 0
    seconds: float = 0.0
    error: str | None = None
    failed: int = 0
    untried_sites: int = 0  # A sweep of `stress: no-memory` left out this many call sites.
    tally: Tally = field(default_factory=Tally)

    @property
    def failure(self) -> Failure | None:
        """The most frequent failure, where a crash or a hang goes ahead of a mere wrong value."""
        return min(self.tally.failures, key=lambda f: f.outcome is Outcome.FAIL, default=None)

    def add(self, cell: Cell, seconds: float) -> None:
        self.runs += cell.runs
        self.seconds += seconds
        self.untried_sites = cell.evidence.untried_sites if cell.evidence else 0
        if cell.findings and cell.outcome is not Outcome.ERROR:
            self.failed += cell.failed
            for failure in cell.findings:
                self.tally.add(failure)
        errors = [failure.explanation for failure in cell.failures if failure.outcome is Outcome.ERROR]
        if errors or cell.verdict in (Verdict.SKIPPED, Verdict.INCOMPLETE):
            self.error = cell.note or errors[0]

    def has_shown(self, failure: Failure, leeway: Leeway) -> bool:
        return any(compare(seen, failure, leeway).same for seen in self.tally.failures)

    def runs_to_be_sure(self, failure: Failure | None = None) -> int:
        """Returns how many clean runs it takes to believe that a failure, by default the most frequent, is gone."""
        failure = failure or self.failure
        return min(_MOST_RUNS, runs_to_see_again(failure.count if failure else 0, self.runs))


class Trials:
    """Makes the runs of trials. `repeat` is the number of runs that the user asked for, if any."""

    def __init__(self, engine: Engine, repeat: int | None, is_confined: bool = False) -> None:
        self.engine = engine
        self.is_confined = is_confined
        self.doing = "running"
        self._repeat = repeat

    def run(self, trial: Trial, most: int, enough: Callable[[Trial], object] = lambda trial: trial.failed) -> Trial:
        """Adds runs, in batches that grow, until there are `most` or `enough` holds."""
        while trial.runs < most and not trial.error and not (trial.runs and enough(trial)):
            batch = min(trial.runs + 1, most - trial.runs, _LARGEST_BATCH)
            self.engine.setup(trial.environment)  # An install must not count towards the trial's time.
            self.engine.tell(TrialAdvanced(self.doing, trial.runs + 1))
            started = time.monotonic()
            scenario = replace(trial.scenario, expect=(), reported=None, is_confined=self.is_confined)
            cell = self.engine.run(Task(scenario, trial.environment, batch))
            trial.add(cell, time.monotonic() - started)
        return trial

    def search(self, trial: Trial, runs: int = _DEFAULT_RUNS, seconds: float = _SEARCH_SECONDS) -> Trial:
        """Runs the trial until it fails once. Unless a number of runs was asked for, it also stops after `seconds`."""
        asked = self._repeat or trial.scenario.repeat
        self.run(trial, asked)
        return trial if self._repeat else self.run(trial, runs, lambda trial: trial.failed or trial.seconds > seconds)

    def measure(self, trial: Trial) -> Trial:
        """Adds runs to a trial that has failed, until its rate of failure is roughly known."""

        def known(trial: Trial) -> bool:
            return trial.failed >= (2 if trial.seconds > _SEARCH_SECONDS / 2 else _ENOUGH_FOR_A_RATE)

        return self.run(trial, min(_MOST_RUNS, max(trial.runs * 4, 100)), known)

    def first_failing(self, scenario: Scenario, environments: list[Environment]) -> Trial:
        """Tries each environment briefly. Returns the first trial that fails, or else the first that runs at all."""
        tried = []
        for environment in environments:
            self.doing = f"trying {environment.name}"
            tried.append(self.run(Trial(scenario, environment), 3))
            if tried[-1].failure:
                return tried[-1]
        if usable := [trial for trial in tried if not trial.error]:
            self.doing = f"trying {usable[0].environment.name}"
            return usable[0]
        message = f"{scenario.name} cannot be run in {environments[0].name}: {tried[0].error}"
        if environments[0].is_as_reported and scenario.crashed_with and self.engine.setup(environments[0]).error:
            message += f"; {advice_on_releases(scenario, self.engine.project)}"
        raise Trouble(message)

    def failing(self, scenario: Scenario, environments: list[Environment]) -> tuple[Trial, Failure]:
        trial = self.search(self.first_failing(scenario, environments))
        if trial.failure is None:
            self.require_the_same_unconfined(trial)
            advice = trial.error or "try another environment with -e, or more runs with --repeat"
            raise Trouble(f"{scenario.name} did not fail in {trial.runs} runs in {trial.environment.name}; {advice}")
        failure = self.measure(trial).failure
        assert failure
        return trial, failure

    def stop_if_a_write_was_refused(self, as_written: Trial) -> None:
        """Checks the confinement early after a refused write, to save a search that would be refused at its end."""
        if any(_REFUSED_WRITE.search(f"{each.explanation} {each.output}") for each in as_written.tally.failures):
            self.require_the_same_unconfined(as_written)

    def require_the_same_unconfined(self, as_written: Trial) -> None:
        """Raises Trouble if the confinement decides how the unaltered scenario ends.

        Call this after the search, since an unconfined run may leave files behind that later runs would see.
        """
        if not self.is_confined or as_written.error:
            return
        unconfined = Trials(self.engine, self._repeat)
        unconfined.doing = "checking the scenario as written, unconfined"
        free = Trial(as_written.scenario, as_written.environment)
        if (failure := as_written.failure) is not None:
            unconfined.run(free, as_written.runs_to_be_sure(), lambda trial: _has_recurred(failure, trial))
            is_the_same = _has_recurred(failure, free)
        else:
            # A failure that comes only now and then may have been missed by chance, and not for the confinement.
            unconfined.run(free, _RUNS_OF_A_STEADY_FAILURE, lambda trial: trial.failed < trial.runs)
            is_the_same = free.failed < free.runs
        if not is_the_same:
            raise Trouble(
                f"{as_written.scenario.name} ends in another way when it may write only to its scratch directory "
                f"({_ending_of(as_written)}) than when it may write anywhere ({_ending_of(free)}); have it write below "
                "`scratch` or TMPDIR, or work on a copy of your files and give --unconfined"
            )


def _has_recurred(failure: Failure, trial: Trial) -> bool:
    """Under a stress any crash will do, since a race dies in many places."""
    return bool(trial.environment.stress and trial.failed) or trial.has_shown(failure, Leeway.STEPS)


def _ending_of(trial: Trial) -> str:
    return trial.failure.signature if trial.failure else trial.error or "it passes"

"""Finds the release in which a scenario broke or was fixed."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from harness.diagnose.identity.compare import Leeway
from harness.investigate.trials import Trial, Trials
from harness.judge.expectations import is_expected
from harness.model.events import ReleaseTried
from harness.model.plan import Environment, Scenario
from harness.model.results import Failure
from harness.model.vocabulary import Outcome
from harness.sources import source_of

_RUNS_EACH = 150
_SECONDS_EACH = 10.0
_BY_GRAVITY = (Outcome.FAIL, Outcome.LOAD_ERROR, Outcome.HANG, Outcome.CRASH)


class State(StrEnum):
    """Of one release. One that cannot be installed, or fails in another way, is skipped."""

    UNTRIED = "untried"
    PASSES = "passes"
    FAILS = "fails"
    SKIPPED = "skipped"


class Change(StrEnum):
    """From the older release to the newer."""

    BROKE = "broke"
    FIXED = "fixed"


_CHANGES = {(State.PASSES, State.FAILS): Change.BROKE, (State.FAILS, State.PASSES): Change.FIXED}


@dataclass(frozen=True)
class Release:
    """One that was tried."""

    version: str
    result: State
    runs: int
    failed: int
    detail: str | None


@dataclass(frozen=True)
class Boundary:
    """The answer. Its fields are the keys of --json."""

    before: str | None
    after: str | None
    change: Change | None
    signature: str | None
    untried: list[str]
    skipped: list[str]
    runs: list[Release]


class Bisection:
    """`versions` are oldest first. It has an answer at any moment, should it be interrupted."""

    def __init__(
        self, trials: Trials, scenario: Scenario, base: Environment, package: str, versions: Sequence[str]
    ) -> None:
        self._trials = trials
        self._scenario = scenario
        self._base = base
        self._package = package
        self._versions = versions
        self._open = list(versions)  # the change lies between the first and the last of these
        self._seen: dict[str, Trial] = {}
        self._target: Failure | None = None
        self._runs_to_be_sure = 0

    def run(self) -> None:
        left = self._open
        while len(left) > 1:
            ends = [self._look(left[0]), self._look(left[-1])]
            if self._target is None and not any(trial.error for trial in ends):
                self._choose_target(ends)
            if self._state(left[0]) is State.SKIPPED:
                del left[0]
            elif self._state(left[-1]) is State.SKIPPED:
                del left[-1]
            elif self._state(left[0]) is self._state(left[-1]) or len(left) == 2:
                return
            else:
                self._halve()

    def answer(self) -> Boundary:
        first, last = self._open[0], self._open[-1]
        change = _CHANGES.get((self._state(first), self._state(last)))
        releases = [self._release(version) for version in self._versions if version in self._seen]
        return Boundary(
            before=first if change else None,
            after=last if change else None,
            change=change,
            signature=self._target.signature if self._target else None,
            untried=self._open[1:-1] if change else [],
            skipped=[release.version for release in releases if release.result is State.SKIPPED],
            runs=releases,
        )

    def _halve(self) -> None:
        left = self._open
        middle = len(left) // 2
        self._look(left[middle])
        if self._state(left[middle]) is State.SKIPPED:
            del left[middle]
        elif self._state(left[middle]) is self._state(left[0]):
            del left[:middle]
        else:
            del left[middle + 1 :]

    def _release(self, version: str) -> Release:
        trial = self._seen[version]
        signature = trial.failure.signature if trial.failure else None
        return Release(version, self._state(version), trial.runs, trial.failed, trial.error or signature)

    def _look(self, version: str) -> Trial:
        environment = source_of(self._package).pinned(self._package, version, self._base)
        self._trials.doing = environment.name
        trial = self._seen.get(version)
        if trial is None:
            trial = self._trials.search(Trial(self._scenario, environment), _RUNS_EACH, _SECONDS_EACH)
            self._trials.engine.tell(ReleaseTried(environment.name, trial.runs, trial.error, trial.failure))
        self._seen[version] = self._trials.run(trial, self._runs_to_be_sure)
        return trial

    def _choose_target(self, ends: list[Trial]) -> None:
        """The failure that the scenario expects, or else the gravest, or else the newer."""

        def weight(trial: Trial) -> tuple[bool, int]:
            assert trial.failure
            expected = any(is_expected(trial.failure, entry) for entry in self._scenario.expect)
            return expected, _BY_GRAVITY.index(trial.failure.outcome)

        failing = [trial for trial in reversed(ends) if trial.failure]
        if not failing:
            return
        chosen = self._trials.measure(max(failing, key=weight))
        self._target = chosen.failure
        self._runs_to_be_sure = chosen.runs_to_be_sure()
        for trial in ends:
            self._trials.run(trial, self._runs_to_be_sure)

    def _state(self, version: str) -> State:
        trial = self._seen.get(version)
        target = self._target
        if trial is None:
            return State.UNTRIED
        if target and (trial.has_shown(target, Leeway.NONE) or trial.has_shown(target, Leeway.EVIDENCE)):
            return State.FAILS
        if trial.error or (target and trial.failed):
            return State.SKIPPED
        return State.FAILS if trial.failed else State.PASSES

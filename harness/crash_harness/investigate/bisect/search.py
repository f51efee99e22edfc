"""The binary search for a change in how a scenario ends, over any series of versions."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from crash_harness.investigate.bisect.endings import is_same_bug, took_its_place
from crash_harness.investigate.bisect.series import Series
from crash_harness.investigate.trials import Trial, Trials
from crash_harness.judge.expectations import is_expected
from crash_harness.model.errors import Trouble
from crash_harness.model.events import ReleaseTried
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import Outcome

_RUNS_EACH = 150
_SECONDS_EACH = 10.0
_BY_SEVERITY = (Outcome.FAIL, Outcome.LOAD_ERROR, Outcome.HANG, Outcome.CRASH)
_DEATHS = (Outcome.HANG, Outcome.CRASH)


class State(StrEnum):
    """What is known of one release, build or commit."""

    UNTRIED = "untried"  #: It was not tried.
    PASSES = "passes"  #: The scenario passes in it.
    NO_CRASH = "no crash"  #: An exception or a wrong value has taken the crash's place.
    FAILS = "fails"  #: The scenario shows the failure that is being searched for.
    SKIPPED = "skipped"  #: It cannot be installed or built, or the scenario fails in another way in it.


class Direction(StrEnum):
    """The change from the older release to the newer."""

    BROKE = "broke"  #: The scenario passes in the older release, and fails in the newer.
    FIXED = "fixed"  #: The scenario fails in the older release, and passes in the newer.
    REPLACED = "replaced"  #: An exception or a wrong value has taken the crash's place, which may or may not be a fix.


_CHANGES = {(State.PASSES, State.FAILS): Direction.BROKE, (State.FAILS, State.PASSES): Direction.FIXED}


@dataclass(frozen=True)
class Release:
    """A release, a build or a commit that was tried, and how its runs ended."""

    version: str  #: This is the release's version, the build's file or the commit.
    result: State  #: This says whether the failure is in it.
    runs: int  #: This many runs were made.
    failed: int  #: This many runs failed.
    detail: str | None  #: This says how the runs failed, or why the release was skipped.


@dataclass(frozen=True)
class Boundary:
    """The answer of `bisect`. A release here may also be a build or a commit."""

    before: str | None  #: This is the last release before the change, or null if no change was found.
    after: str | None  #: This is the first release after the change, or null if no change was found.
    change: Direction | None  #: This says what changed between the two.
    signature: str | None  #: This is the signature of the failure that was searched for.
    untried: list[str]  #: These releases lie between the two ends at which the search stopped, and were not tried.
    skipped: list[str]  #: These releases could not be judged.
    runs: list[Release]  #: These are the releases that were tried, oldest first.
    undecided: list[str]  #: These skipped releases lie between `before` and `after`, so may have made the change.
    other_ending: str | None  #: This is how the scenario fails on the side without the crash, if it does.


class Bisection:
    """A search through `versions`, which are oldest first. It has an answer at any moment, in case of an interrupt."""

    def __init__(self, trials: Trials, series: Series, versions: Sequence[str]) -> None:
        self._trials = trials
        self._series = series
        self._versions = list(versions)
        self._range = list(versions)  # The change lies between the first and the last of these.
        self._seen: dict[str, Trial] = {}
        self._entered: str | None = None
        self._runs_to_be_sure = 0
        self._accepts_exceptions = False  # If True, an exception in the crash's place means that it is gone.
        self.targets: list[Failure] = []  # One bug may show in several ways. The first is the most frequent.

    def run(self) -> None:
        self._search()
        if self._change() is Direction.FIXED:
            for version in self._stepped_over():
                if self._ends_otherwise(version):
                    self._accepts_exceptions = True
                    self._range[-1] = version
                    return

    def search_branch(self, versions: Sequence[str]) -> bool:
        """Searches a branch that the answer's commit merged, and returns whether the same change was made there."""
        former_versions, former_range, change = self._versions, self._range, self._change()
        others = [version for version in self._versions if version not in versions]
        merge = others.index(self._range[-1])
        self._versions = [*others[:merge], *versions, *others[merge:]]
        self._range = list(versions)
        self.run()
        if self._change() is change:
            return True
        self._versions, self._range = former_versions, former_range
        return False

    def answer(self) -> Boundary:
        first, last = self._range[0], self._range[-1]
        change = self._change()
        releases = [self._release(version) for version in self._versions if version in self._seen]
        without = self._seen.get(last if change is Direction.FIXED else first)
        is_replaced = change is Direction.FIXED and self._state(last) is State.NO_CRASH
        return Boundary(
            before=first if change else None,
            after=last if change else None,
            change=Direction.REPLACED if is_replaced else change,
            signature=self.targets[0].signature if self.targets else None,
            untried=[version for version in self._range[1:-1] if change or version not in self._seen],
            skipped=[release.version for release in releases if release.result is State.SKIPPED],
            runs=releases,
            undecided=self._stepped_over() if change else [],
            other_ending=without.failure.explanation if change and without and without.failure else None,
        )

    def _change(self) -> Direction | None:
        """Returns whether the crash came or went within the range, whatever the scenario does without it."""
        return _CHANGES.get((self._side(self._range[0]), self._side(self._range[-1])))

    def _search(self) -> None:
        remaining = self._range
        whole = list(remaining)
        while len(remaining) > 1:
            if deaths := self._deaths_worse_than_the_target():
                self._choose_target(deaths)
                remaining[:] = whole
            ends = [remaining[0], remaining[-1]]
            for version in ends:
                self._try(version)
            if not self.targets and not any(self._seen[version].error for version in ends):
                self._choose_target(ends)
            self._accepts_exceptions |= any(map(self._ends_otherwise, ends))
            if self._side(remaining[0]) is State.SKIPPED:
                del remaining[0]
            elif self._side(remaining[-1]) is State.SKIPPED:
                del remaining[-1]
            elif self._side(remaining[0]) is self._side(remaining[-1]):
                failing = [version for version in remaining if self._state(version) is State.FAILS]
                if not failing or failing[0] == remaining[0]:
                    return
                # The crash came and went, and its fix is the more certain.
                del remaining[: remaining.index(failing[-1])]
            elif len(remaining) == 2:
                return
            else:
                self._halve()

    def _deaths_worse_than_the_target(self) -> list[str]:
        """Returns the versions that crashed or hung, if the target is a lesser failure that is not expected.

        The oldest release often just lacks the feature, and the user is looking for a crash on the way from there.
        """
        if not self.targets or self.targets[0].outcome in _DEATHS:
            return []
        deaths = []
        for version, trial in self._seen.items():
            if any(is_expected(self.targets[0], entry) for entry in trial.scenario.expect):
                return []
            if trial.failure and trial.failure.outcome in _DEATHS:
                deaths.append(version)
        return deaths

    def _halve(self) -> None:
        remaining = self._range
        middle = len(remaining) // 2
        self._try(remaining[middle])
        if self._side(remaining[middle]) is State.SKIPPED:
            del remaining[middle]
        elif self._side(remaining[middle]) is self._side(remaining[0]):
            del remaining[:middle]
        else:
            del remaining[middle + 1 :]

    def _stepped_over(self) -> list[str]:
        first, last = (self._versions.index(self._range[index]) for index in (0, -1))
        return [version for version in self._versions[first + 1 : last] if self._state(version) is State.SKIPPED]

    def _release(self, version: str) -> Release:
        trial = self._seen[version]
        signature = trial.failure.signature if trial.failure else None
        return Release(version, self._state(version), trial.runs, trial.failed, trial.error or signature)

    def _try(self, version: str) -> None:
        """Runs a version. One that fails in another way gets its full runs too, since that may hide the target."""
        if version not in self._seen:
            trial = self._trials.search(self._enter(version), _RUNS_EACH, _SECONDS_EACH)
            self._trials.engine.tell(ReleaseTried(trial.environment.name, trial.runs, trial.error, trial.failure))
        trial = self._seen[version]
        if trial.runs < self._runs_to_be_sure and not trial.error and not self._has_the_bug(trial):
            self._trials.run(self._enter(version), self._runs_to_be_sure, self._has_the_bug)
        if self._has_the_bug(trial):
            self._add_targets_from(trial)

    def _enter(self, version: str) -> Trial:
        if version != self._entered:
            fresh = self._series.enter(version)
            self._seen.setdefault(version, fresh).error = fresh.error
            self._entered = version
        trial = self._seen[version]
        self._trials.doing = trial.environment.name
        if not trial.error and (setup := self._trials.engine.setup(trial.environment)).login_refused:
            raise Trouble(f"{trial.environment.name}: {setup.error}")
        return trial

    def _choose_target(self, ends: list[str]) -> None:
        """Chooses the failure to search for: the expected one, or else the most severe, or else the newer."""

        def weight(version: str) -> tuple[bool, int]:
            trial = self._seen[version]
            assert trial.failure
            expected = any(is_expected(trial.failure, entry) for entry in trial.scenario.expect)
            return expected, _BY_SEVERITY.index(trial.failure.outcome)

        failing = [version for version in reversed(ends) if self._seen[version].failure]
        if not failing:
            return
        chosen = self._trials.measure(self._enter(max(failing, key=weight)))
        assert chosen.failure
        self.targets = [chosen.failure]
        self._runs_to_be_sure = chosen.runs_to_be_sure()
        for version in ends:
            self._try(version)

    def _add_targets_from(self, trial: Trial) -> None:
        """Adds crashes that alternate with the target in one step, since they are one race or one damaged heap."""
        target = self.targets[0]
        for failure in trial.tally.failures:
            is_in_same_step = failure.outcome is target.outcome is Outcome.CRASH and failure.step == target.step
            takes_turns = trial.runs > failure.count
            if is_in_same_step and takes_turns and not any(is_same_bug(failure, each) for each in self.targets):
                self.targets.append(failure)

    def _has_the_bug(self, trial: Trial) -> bool:
        return any(is_same_bug(seen, target) for seen in trial.tally.failures for target in self.targets)

    def _ends_otherwise(self, version: str) -> bool:
        trial = self._seen[version]
        if trial.error or not trial.failed or not self.targets:
            return False
        return all(took_its_place(seen, self.targets[0], trial.scenario) for seen in trial.tally.failures)

    def _state(self, version: str) -> State:
        trial = self._seen.get(version)
        if trial is None:
            return State.UNTRIED
        if self._has_the_bug(trial):
            return State.FAILS
        if self._accepts_exceptions and self._ends_otherwise(version):
            return State.NO_CRASH
        if trial.error or (self.targets and trial.failed):
            return State.SKIPPED
        if not trial.runs:
            return State.UNTRIED
        return State.FAILS if trial.failed else State.PASSES

    def _side(self, version: str) -> State:
        state = self._state(version)
        return State.PASSES if state is State.NO_CRASH else state

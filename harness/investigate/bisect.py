"""Finds the release in which a scenario broke or was fixed."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.version import Version

from harness.diagnose.identity.compare import Leeway
from harness.execute.interpreters import package_name
from harness.execute.uv import NoSuchRelease, resolve
from harness.investigate.trials import Trial, Trials
from harness.judge.expectations import is_expected
from harness.model.errors import Trouble
from harness.model.plan import Environment, Scenario
from harness.model.results import Failure
from harness.model.vocabulary import Outcome

_RUNS_EACH, _SECONDS_EACH = 150, 10.0
_TELLING = (Outcome.FAIL, Outcome.LOAD_ERROR, Outcome.HANG, Outcome.CRASH)  # least first


def requires(requirement: str, package: str) -> bool:
    """For a wheel's path too, since its file name starts with the package's."""
    name = re.match(
        r"[\w.-]+?(?=-\d|[^\w.-]|$)", requirement.rpartition("/")[2] if requirement[0] == "/" else requirement
    )
    return bool(name and package_name(name[0]) == package_name(package))


def releases_between(root: Path, python: str, package: str, first: str, last: str) -> list[str]:
    """Asks the resolver again and again for the newest that is left, so uv's own index settings apply."""
    low, high = sorted([first, last], key=Version)
    for options in (["--only-binary", ":all:"], []):  # source releases may need a build just to be listed
        found = [high]
        while Version(found[-1]) > Version(low):
            try:
                answer = resolve(root, python, [f"{package}>={low},<{found[-1]}"], "--no-deps", *options)[0]
            except NoSuchRelease:
                break
            except Trouble as trouble:
                answer = str(trouble)  # a release that cannot be read is named there, and is a release all the same
            version = re.search(r"==(\d[\w.!+]*\w|\d)", answer)
            if not version or Version(version[1]) >= Version(found[-1]):
                raise Trouble(f"cannot list the releases of {package}: {answer}")
            found.append(version[1])
        if len(found) > 1:
            break
    return sorted({Version(text): text for text in [*found, low]}.values(), key=Version)


class Bisection:
    def __init__(self, trials: Trials, scenario: Scenario, base: Environment, package: str) -> None:
        self._trials, self._scenario, self._base, self._package = trials, scenario, base, package
        self._seen: dict[str, Trial] = {}
        self._target: Failure | None = None
        self._sure = 0
        self._open: list[str] = []  # the change lies between the first and the last of these

    def run(self, versions: Sequence[str]) -> None:
        self._open = left = sorted(versions, key=Version)
        while len(left) > 1:
            ends = [self._look(left[0]), self._look(left[-1])]
            if self._target is None and not any(trial.error for trial in ends):
                self._choose_target(ends)
            if unusable := [end for end in (0, -1) if self._state(left[end]) == "skipped"]:
                left.pop(unusable[0])
            elif self._state(left[0]) == self._state(left[-1]) or len(left) == 2:
                return
            else:
                middle = len(left) // 2
                self._look(left[middle])
                if self._state(left[middle]) == "skipped":
                    del left[middle]
                elif self._state(left[middle]) == self._state(left[0]):
                    del left[:middle]
                else:
                    del left[middle + 1 :]

    def answer(self) -> dict[str, Any]:
        states = [self._state(version) for version in (self._open[0], self._open[-1])] if self._open else []
        change = {"passes, fails": "broke", "fails, passes": "fixed"}.get(", ".join(states))
        runs = [
            {
                "version": version,
                "result": self._state(version),
                "runs": trial.runs,
                "failed": trial.failed,
                "detail": trial.error or (trial.failure.signature if trial.failure else None),
            }
            for version, trial in sorted(self._seen.items(), key=lambda entry: Version(entry[0]))
        ]
        return {
            "before": self._open[0] if change else None,
            "after": self._open[-1] if change else None,
            "change": change,
            "signature": self._target.signature if self._target else None,
            "untried": self._open[1:-1] if change else [],
            "skipped": [run["version"] for run in runs if run["result"] == "skipped"],
            "runs": runs,
        }

    def _look(self, version: str) -> Trial:
        pin = f"{self._package}=={version}"
        self._trials.doing = pin
        trial = self._seen.get(version)
        if trial is None:
            others = tuple(text for text in self._base.packages if not requires(text, self._package))
            trial = Trial(self._scenario, replace(self._base, name=pin, packages=(*others, pin)))
            self._trials.search(trial, _RUNS_EACH, _SECONDS_EACH)
            result = trial.error or (trial.failure.signature if trial.failure else f"passed {trial.runs} runs")
            self._trials.progress.say(f"{pin}: {result}")
        self._seen[version] = self._trials.run(trial, self._sure)
        return trial

    def _choose_target(self, ends: list[Trial]) -> None:
        """The failure that the scenario expects, or else the gravest, or else the newer."""

        def weight(trial: Trial) -> tuple[bool, int]:
            assert trial.failure
            expected = any(is_expected(trial.failure, entry) for entry in self._scenario.expect)
            return expected, _TELLING.index(trial.failure.outcome)

        if failing := [trial for trial in reversed(ends) if trial.failure]:
            chosen = self._trials.measure(max(failing, key=weight))
            self._target, self._sure = chosen.failure, chosen.runs_to_be_sure()
            for trial in ends:
                self._trials.run(trial, self._sure)

    def _state(self, version: str) -> str:
        trial, target = self._seen.get(version), self._target
        if trial is None:
            return "untried"
        if target and (trial.has_shown(target, Leeway.NONE) or trial.has_shown(target, Leeway.EVIDENCE)):
            return "fails"
        return "skipped" if trial.error or (target and trial.failed) else "fails" if trial.failed else "passes"

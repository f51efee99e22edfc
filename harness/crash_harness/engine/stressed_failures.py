"""Under a stress only a crash or a hang counts. This turns a run's ordinary failures into notes.

An exception ends a scenario, so excusing every exception would let a scenario pass that never reached its library. A
control run, which is made without the stress, tells a failure that the stress caused from one that was there anyway.
"""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from crash_harness.diagnose.stable_text import stable_source
from crash_harness.engine.examine import examine_in
from crash_harness.execute.runner import Runner
from crash_harness.model.pass_evidence import RunEvidence
from crash_harness.model.plan import Scenario, Step
from crash_harness.model.results import Failure
from crash_harness.model.setup import Setup
from crash_harness.model.text import one_line
from crash_harness.model.vocabulary import Outcome, Phase
from crash_harness.runtimes import RUNTIMES
from crash_harness.worker.protocol import RawResult

# A framework's own time limit turns a hang into a failure, with words like these.
_TIMED_OUT = re.compile(r"Failed: Timeout\b|\btimed out after\b")
# A step that fails in one of these ways got as far as checking a result.
_FAILED_CHECKS = ("AssertionError", "wrong value", "nothing raised")
# A step that fails in one of these ways has not reached what it was to call.
_CANNOT_RUN = re.compile(r"(Import|ModuleNotFound|Name|NoClassDefFound|UnsatisfiedLink|Reference)Error$")
_LONGEST_EXPLANATION = 300


def is_ordinary(failure: Failure) -> bool:
    """Says whether the failure is an exception, a wrong value or an exit code, and not a hang in disguise."""
    return failure.outcome is Outcome.FAIL and not _TIMED_OUT.search(failure.explanation)


def note_on(failure: Failure, setup: Setup) -> str:
    return f"it failed, which does not count under the stress {setup.column.stress}: {_short(failure)}"


@dataclass(frozen=True)
class SiftedRun:
    """What is left of a stressed run's failures."""

    failures: list[Failure]
    reached: Scenario  # This has only the steps that the run began.
    remarks: list[str] = field(default_factory=list)
    evidence: RunEvidence = field(default_factory=RunEvidence)  # This says why the run cannot count as a pass.


class FailureSieve:
    """Sifts the failures of one cell's stressed runs. It makes at most one control run, and any thread may use it."""

    def __init__(
        self, scenario: Scenario, setup: Setup, runner: Runner, is_expected: Callable[[Failure], bool]
    ) -> None:
        self._scenario = scenario
        self._setup = setup
        self._runner = runner
        self._is_expected = is_expected
        self._lock = threading.Lock()
        self._control: list[Failure] | None = None

    def sift(self, failures: Sequence[Failure], raw_result: RawResult) -> SiftedRun:
        """Returns the failures that count. A run that left nothing but notes has passed as far as it went."""
        excusable = [each for each in failures if is_ordinary(each) or each.outcome is Outcome.LOAD_ERROR]
        counted = [each for each in failures if each not in excusable]
        if counted or not excusable:
            return SiftedRun(counted, self._scenario, [note_on(each, self._setup) for each in excusable])
        failure = excusable[0]
        step = self._step_of(failure)
        unrun = _steps_after(step, self._scenario)
        remark = "; ".join(filter(None, [note_on(failure, self._setup), unrun]))
        excused = SiftedRun([], replace(self._scenario, steps=self._scenario.steps[:step]), [remark])
        if failure.outcome is Outcome.FAIL:
            if self._is_expected(failure) or not self._may_hide_a_crash(failure, raw_result):
                return excused
            if self._scenario.is_test:
                return replace(excused, evidence=RunEvidence(never_began=failure.explanation))
        return self._compared_with_control(excused, failure, unrun)

    def _may_hide_a_crash(self, failure: Failure, raw_result: RawResult) -> bool:
        """Says whether the failure may have kept the scenario from doing what it was written to do."""
        account = raw_result.failure
        if self._scenario.is_test:
            return bool(account and account.before_test)
        if self._step_of(failure) < len(self._scenario.steps):
            return True
        if failure.phase is Phase.EXIT or (account and account.kind in _FAILED_CHECKS):
            return False
        if account and _CANNOT_RUN.search(account.kind):
            return True
        return not _came_in_last_statement(failure, self._scenario.steps[-1])

    def _compared_with_control(self, excused: SiftedRun, failure: Failure, unrun: str) -> SiftedRun:
        control = self._failures_without_stress()
        if counted := [each for each in control if not is_ordinary(each)]:
            remark = "this comes from a run without the stress, which was made because the stressed run stopped early"
            return SiftedRun(counted, self._scenario, [remark])
        step = self._step_of(failure)
        as_early = [each for each in control if each.phase is not Phase.EXIT and self._step_of(each) <= step]
        if not as_early:
            return excused
        cause = f"step {self._step_of(as_early[0])} fails without the stress too ({_short(as_early[0])})"
        cut_short = f"{cause}, and {unrun or 'the rest of it never ran'}"
        return SiftedRun([], excused.reached, evidence=RunEvidence(cut_short=cut_short))

    def _failures_without_stress(self) -> list[Failure]:
        with self._lock:
            if self._control is None:
                setup = replace(self._setup, stressing=None)
                self._control = [
                    failure
                    for batch in self._runner.run(setup, self._scenario, 1, cold=True, layouts=set())
                    if batch.raw_result
                    for failure in examine_in(setup, batch.raw_result, self._scenario).failures
                ]
            return self._control

    def _step_of(self, failure: Failure) -> int:
        return len(self._scenario.steps) if failure.phase is Phase.EXIT else failure.step or 1


def _came_in_last_statement(failure: Failure, step: Step) -> bool:
    """Looks for the outermost of the scenario's own statements on the stack. A C call is a single statement."""
    statements = list(map(stable_source, RUNTIMES[step.runtime].splitter().statements(step)))
    if step.is_one_call or len(statements) == 1:
        return True
    outermost = failure.identity.callers[-1] if failure.identity and failure.identity.callers else None
    holders = [index for index, statement in enumerate(statements) if outermost and outermost in statement]
    return holders == [len(statements) - 1]


def _steps_after(step: int, scenario: Scenario) -> str:
    last = len(scenario.steps)
    if step >= last:
        return ""
    return f"step {last} never ran" if step + 1 == last else f"steps {step + 1} to {last} never ran"


def _short(failure: Failure) -> str:
    return one_line(failure.explanation, _LONGEST_EXPLANATION)

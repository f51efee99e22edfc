"""Finds out whether the order of steps decides a failure, and says how."""

from collections import Counter
from dataclasses import dataclass, replace

from crash_harness.investigate.drafts import Drafts
from crash_harness.investigate.orders import Order, candidate_orders, path_between
from crash_harness.investigate.reordering import Reordering
from crash_harness.investigate.trials import Trial, Trials
from crash_harness.model.plan import Step
from crash_harness.model.text import one_line, plural
from crash_harness.model.vocabulary import ExitCode, Outcome

UNKNOWN = "unknown: "  # A finding starts with this if the runs do not show whether the order matters.

_RUNS_EACH = 20
_SECONDS_EACH = 3.0
_VERBS = {Outcome.CRASH: "crashes", Outcome.HANG: "hangs", Outcome.LOAD_ERROR: "fails to load", Outcome.FAIL: "fails"}


@dataclass(frozen=True)
class TriedOrder:
    """One order of the steps, and how its runs ended."""

    order: list[int]  #: These are the steps' numbers, from 1, in the order in which they ran.
    outcome: Outcome  #: This says how the runs ended.
    runs: int  #: This many runs were made.
    failed: int  #: This many runs failed.
    signature: str | None  #: This is the signature of the failure, if there was one.


@dataclass(frozen=True)
class Exploration:
    """What `explore` found by reordering the steps."""

    order_dependent: bool  #: This is true if some orders fail and others pass.
    finding: str  #: This says in words how the order matters.
    environment: str  #: The orders ran in this column.
    steps: list[str]  #: These are the steps' labels. A single step of code is split into its statements.
    orders: list[TriedOrder]  #: These are the orders that were tried.
    exhaustive: bool  #: This is true if every order was tried that the steps' names allow.


class Explorer:
    """Runs a scenario's steps in other orders. It has an answer at any moment, in case of an interrupt."""

    def __init__(self, trials: Trials, drafts: Drafts, first: Trial) -> None:
        self._trials = trials
        self._environment = first.environment
        self._reordering = Reordering(drafts, first.scenario)
        self._steps = self._reordering.steps
        # A wrong value or an exception in another order mostly means that the order makes no sense.
        self._counts_fails = bool(first.failure and first.failure.outcome is Outcome.FAIL)
        self._failed_as_written = bool(first.failure)
        self._tried: dict[Order, Trial] = {}
        self._pair: tuple[int, int] | None = None
        self._exhausted = False

    @property
    def tried(self) -> list[Trial]:
        return [trial for trial in self._tried.values() if trial.runs or trial.error]

    def run(self, budget: int, seeks_rare_failures: bool = True) -> None:
        for seen, order in enumerate(candidate_orders(self._steps)):
            if order not in self._tried and (len(self._tried) >= budget or seen > 100 * budget):
                break
            self._try(order, 2)
        else:
            self._exhausted = True
        for order in self._passing():
            if seeks_rare_failures and not self._failing():
                self._trials.search(self._announced(order), _RUNS_EACH, _SECONDS_EACH)
        if self._failing():
            # An order has passed only once it has had the runs in which the failure would have shown.
            runs = max(5, self._trials.measure(self._announced(self._failing()[0])).runs_to_be_sure())
            for order in self._passing():
                self._try(order, runs)
            if self._passing():
                self._find_the_swap(runs)

    def answer(self) -> Exploration:
        return Exploration(
            order_dependent=bool(self._failing() and self._passing()),
            finding=self._finding(),
            environment=self._environment.name,
            steps=[step.label for step in self._steps],
            orders=[tried_order(order, trial) for order, trial in self._tried.items() if trial.runs],
            exhaustive=self._exhausted,
        )

    def verdict(self) -> ExitCode:
        """Returns the exit code for --strict. A search that could not be made is incomplete, and not a pass."""
        if self._failing() or self._failed_as_written:
            return ExitCode.REGRESSION
        has_error = any(trial.error for trial in self._tried.values())
        return ExitCode.INCOMPLETE if has_error or len(self._passing()) < 2 else ExitCode.OK

    def _try(self, order: Order, runs: int) -> None:
        if order not in self._tried and (scenario := self._reordering.read(order)):
            self._tried[order] = Trial(scenario, self._environment)
        if order in self._tried:
            self._trials.run(self._announced(order), runs)
            if self._environment.stress and order in self._passing():
                self._rule_out_an_exception(order)

    def _announced(self, order: Order) -> Trial:
        """Returns the order's trial, and has the progress line name that order."""
        self._trials.doing = f"order {list(self._tried).index(order) + 1}"
        return self._tried[order]

    def _rule_out_an_exception(self, order: Order) -> None:
        """A stress lets exceptions pass, so an order that stops before the crash would seem to prevent the crash."""
        unstressed = Trial(self._tried[order].scenario, replace(self._environment, stress=None))
        failure = self._trials.run(unstressed, 1).failure
        if failure and failure.outcome is Outcome.FAIL:
            self._tried[order] = unstressed

    def _failing(self) -> list[Order]:
        outcomes = {order: trial.failure.outcome for order, trial in self._tried.items() if trial.failure}
        graver = [order for order, outcome in outcomes.items() if outcome is not Outcome.FAIL]
        return list(outcomes) if self._counts_fails and not graver else graver

    def _passing(self) -> list[Order]:
        return [order for order, trial in self._tried.items() if trial.runs and not trial.failed and not trial.error]

    def _find_the_swap(self, runs: int) -> None:
        """Bisects the path from a failing order to a passing one, down to the two steps whose swap decides."""
        path = min((path_between(self._failing()[0], order) for order in self._passing()), key=len)
        while len(path) > 2:
            middle = len(path) // 2
            self._try(path[middle], runs)
            path = path[middle:] if path[middle] in self._failing() else path[: middle + 1]
        self._pair = next((one, other) for one, other in zip(path[1], path[0], strict=True) if one != other)

    def _finding(self) -> str:
        failing = self._failing()
        passing = self._passing()
        ran = [trial for trial in self._tried.values() if trial.runs and not trial.error]
        tried = plural(len(ran), "order")
        if reason := self.why_no_other_order():
            return f"{UNKNOWN}{reason}"
        if not failing and self._failed_as_written:
            return f"{UNKNOWN}it failed as written, and then in none of {tried}; try more runs with --repeat"
        limit = "" if self._exhausted else ", as far as --budget allows"
        if not failing:
            return f"no order dependence: nothing crashed in {tried}{limit}"
        failure = self._tried[failing[0]].failure
        assert failure
        verb = _VERBS[failure.outcome]
        if not passing and len(failing) < len(ran):
            return f"{UNKNOWN}it {verb} in {len(failing)} of {tried}, and the rest end in an exception or a wrong value"
        if not passing:
            return f"no order dependence: it {verb}, and passed in none of {tried}{limit}"
        if self._pair is None:
            return f"it {verb} in {len(failing)} of {tried}"
        protector, victim = self._pair
        names = _names(self._steps)
        if protectors := _protectors(protector, victim, failing, passing):
            return f"{verb} unless {' or '.join(names[step] for step in protectors)} runs before {names[victim]}"
        swap = f"running {names[protector]} before {names[victim]} is enough to make one of them pass"
        return f"{verb} in {len(failing)} of {tried}; {swap}"

    def why_no_other_order(self) -> str | None:
        if sum(bool(trial.runs and not trial.error) for trial in self._tried.values()) > 1:
            return None
        if errors := [trial.error for trial in self._tried.values() if trial.error]:
            return f"no other order could be run ({errors[-1]})"
        if not self._exhausted:
            return "no other order was tried"
        if len(self._steps) == 1:
            return "the only step cannot be split, which leaves no other order to try"
        return "each step needs the one before it, which leaves no other order to try"


def _protectors(known: int, victim: int, failing: list[Order], passing: list[Order]) -> list[int]:
    """Returns steps of which one precedes the victim in every passing order, and none in a failing one, if any."""

    def steps_before(order: Order) -> set[int]:
        return set(order[: order.index(victim)])

    useless = set().union(*map(steps_before, failing))
    if known in useless:
        return []
    protectors = {known}
    for order in passing:
        candidates = steps_before(order) - useless
        if not candidates:
            return []
        if protectors.isdisjoint(candidates):
            protectors.add(min(candidates))
    return sorted(protectors)


def tried_order(order: Order, trial: Trial) -> TriedOrder:
    numbers = [step + 1 for step in order]
    if trial.failure:
        return TriedOrder(numbers, trial.failure.outcome, trial.runs, trial.failed, trial.failure.signature)
    return TriedOrder(numbers, Outcome.ERROR if trial.error else Outcome.PASS, trial.runs, trial.failed, None)


def _names(steps: tuple[Step, ...]) -> list[str]:
    short_names = [one_line(step.short_name or step.label, 70) for step in steps]
    counts = Counter(short_names)
    names = []
    for number, name in enumerate(short_names, 1):
        names.append(f"`{name}` (step {number})" if counts[name] > 1 else f"`{name}`")
    return names

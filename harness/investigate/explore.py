"""Finds out whether the order of steps decides a failure, and says how."""

import ast
import textwrap
from collections import Counter
from typing import Any

from harness.investigate.drafts import Drafts, code_of, python_step, statements
from harness.investigate.orders import Order, candidate_orders, path_between
from harness.investigate.trials import Trial, Trials
from harness.model.plan import Scenario, Step
from harness.model.text import one_line, plural
from harness.model.vocabulary import Outcome
from harness.spec.document import Node
from harness.spec.python_source import parse_python

_RUNS_EACH, _SECONDS_EACH = 20, 3.0
_VERBS = {Outcome.CRASH: "crashes", Outcome.HANG: "hangs", Outcome.LOAD_ERROR: "fails to load", Outcome.FAIL: "fails"}


class Explorer:
    def __init__(self, trials: Trials, drafts: Drafts, first: Trial) -> None:
        self._trials, self._drafts, self._environment = trials, drafts, first.environment
        self._nodes = _finer_steps(drafts, first.scenario)
        self._steps = (drafts.read(self._nodes) or first.scenario).steps
        # A wrong value or an exception in another order mostly means that the order makes no sense.
        self._counts_fails = bool(first.failure and first.failure.outcome is Outcome.FAIL)
        self._failed_as_written = bool(first.failure)
        self._tried: dict[Order, Trial] = {}
        self._pair: tuple[int, int] | None = None
        self._exhausted = False

    def run(self, budget: int) -> None:
        for seen, order in enumerate(candidate_orders(self._steps)):
            if order not in self._tried and (len(self._tried) >= budget or seen > 100 * budget):
                break
            self._try(order, 2)
        else:
            self._exhausted = True
        for order in self._passing():
            if not self._failing():
                self._trials.search(self._tried[order], _RUNS_EACH, _SECONDS_EACH)
        if self._failing():
            # An order has passed only once it has had the runs in which the failure would have shown.
            runs = max(5, self._trials.measure(self._tried[self._failing()[0]]).runs_to_be_sure())
            for order in self._passing():
                self._try(order, runs)
            if self._passing():
                self._find_the_swap(runs)

    def answer(self) -> dict[str, Any]:
        orders = [
            {
                "order": [step + 1 for step in order],
                "outcome": trial.failure.outcome if trial.failure else "error" if trial.error else "pass",
                "runs": trial.runs,
                "failed": trial.failed,
                "signature": trial.failure.signature if trial.failure else None,
            }
            for order, trial in self._tried.items()
            if trial.runs
        ]
        return {
            "order_dependent": bool(self._failing() and self._passing()),
            "finding": self._finding(),
            "environment": self._environment.name,
            "steps": [step.label for step in self._steps],
            "orders": orders,
            "exhaustive": self._exhausted,
        }

    def _try(self, order: Order, runs: int) -> None:
        if order not in self._tried and (scenario := self._drafts.read([self._nodes[step] for step in order])):
            self._tried[order] = Trial(scenario, self._environment)
        if order in self._tried:
            self._trials.doing = f"order {list(self._tried).index(order) + 1}"
            self._trials.run(self._tried[order], runs)

    def _failing(self) -> list[Order]:
        failures = {order: trial.failure for order, trial in self._tried.items()}
        return [order for order, f in failures.items() if f and (self._counts_fails or f.outcome is not Outcome.FAIL)]

    def _passing(self) -> list[Order]:
        return [order for order, trial in self._tried.items() if trial.runs and not trial.failed and not trial.error]

    def _find_the_swap(self, runs: int) -> None:
        """Bisects the way from a failing order to a passing one, down to the two neighbours that decide it."""
        path = min((path_between(self._failing()[0], order) for order in self._passing()), key=len)
        while len(path) > 2:
            middle = len(path) // 2
            self._try(path[middle], runs)
            path = path[middle:] if path[middle] in self._failing() else path[: middle + 1]
        self._pair = next((one, other) for one, other in zip(path[1], path[0], strict=True) if one != other)

    def _finding(self) -> str:
        failing, passing = self._failing(), self._passing()
        tried = plural(len(self._tried), "order")
        if not failing and self._failed_as_written:
            return f"unknown: it failed as written, and then in none of {tried}; try more runs with --repeat"
        if not failing:
            return f"no order dependence: nothing crashed in {tried}"
        failure = self._tried[failing[0]].failure
        assert failure
        verb = _VERBS[failure.outcome]
        if not passing:
            return f"no order dependence: it {verb}, and passed in none of {tried}"
        if self._pair is None:
            return f"it {verb} in {len(failing)} of {tried}"
        saviour, victim = self._pair

        def precedes(step: int, order: Order) -> bool:
            return order.index(step) < order.index(victim)

        saviours = [saviour]
        for step in range(len(self._steps)):
            unexplained = [order for order in passing if not any(precedes(other, order) for other in saviours)]
            if any(precedes(step, o) for o in unexplained) and not any(precedes(step, o) for o in failing):
                saviours.append(step)
        names = _names(self._steps)
        if all(any(precedes(step, order) for step in saviours) == (order in passing) for order in failing + passing):
            return f"{verb} unless {' or '.join(names[step] for step in sorted(saviours))} runs before {names[victim]}"
        swap = f"running {names[saviour]} before {names[victim]} is enough to make one of them pass"
        return f"{verb} in {len(failing)} of {tried}; {swap}"


def _names(steps: tuple[Step, ...]) -> list[str]:
    short = [one_line(step.action.get("function") or step.label.removeprefix("python "), 70) for step in steps]
    counts = Counter(short)
    return [f"`{name}`" + f" (step {number})" * (counts[name] > 1) for number, name in enumerate(short, 1)]


def _finer_steps(drafts: Drafts, scenario: Scenario) -> list[Node]:
    """One script or Python step has no order to vary, so its statements become the steps."""
    code = code_of(scenario.steps[0], scenario.here) if len(scenario.steps) == 1 else None
    if not code or "raises" in scenario.steps[0].action:
        return drafts.steps
    return [python_step(part, drafts.steps[0]) for text in statements(code) for part in _unrolled(text)]


def _unrolled(statement: str) -> list[str]:
    """A loop over a few literals, such as a list of modules to import, is a sequence of steps too."""
    match parse_python(statement, "").body:
        case [ast.For(target=target, iter=ast.Tuple(elts=items) | ast.List(elts=items), body=body, orelse=[]) as loop]:
            if 1 < len(items) < 10 and not any(isinstance(node, ast.Break | ast.Continue) for node in ast.walk(loop)):
                rest = textwrap.indent("\n".join(map(ast.unparse, body)), "    ")
                return [f"for {ast.unparse(target)} in [{ast.unparse(item)}]:\n{rest}" for item in items]
    return [statement]

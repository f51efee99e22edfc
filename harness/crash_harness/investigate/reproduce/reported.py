"""Reads what a scenario says of the crash that was reported. `triage --scaffold` writes that as its `expect`."""

import re
from dataclasses import replace

from crash_harness.judge.expectations import describe_expectation, expects_failure, is_among_tests, is_expected
from crash_harness.model.naming import TEST_MARK
from crash_harness.model.plan import Expectation, RunConditions, Scenario
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import Cause, Checker, Outcome, Stress

# A report whose cause, symbol or explanation has such words points to the checker or the stress of that name.
_SIGNS = {
    Checker.GUARD: r"heap-corruption|bad-address",
    "refs": r"reference.count|refcount|deallocating|_dealloc|decref",
    Stress.GC: r"garbage|finali[sz]er|cleaner|gc_collect",
    Stress.THREADS: r"\brace\b|deadlock|concurren|pthread_",
    Stress.NO_MEMORY: r"out.of.memory|bad_alloc",
}


class ReportedCrash:
    """The failures that a scenario expects anywhere. A `when` rules none out, as a report is from another machine."""

    def __init__(self, scenario: Scenario) -> None:
        test = scenario.variant.partition(TEST_MARK)[2]
        failing = filter(expects_failure, scenario.expect)
        self._entries = [entry for entry in failing if not entry.when.test or is_among_tests(test, entry.when.test)]

    @property
    def description(self) -> str | None:
        return "; or ".join(map(describe_expectation, self._entries)) or None

    def matches(self, failure: Failure, is_reordered: bool) -> bool:
        entries = map(_in_any_step, self._entries) if is_reordered else self._entries
        return any(is_expected(failure, entry) for entry in entries)

    @property
    def may_lack_an_instruction(self) -> bool:
        for entry in self._entries:
            is_unexplained = set(entry.details.cause) <= {Cause.UNKNOWN}
            if Cause.UNSUPPORTED_INSTRUCTION in entry.details.cause:
                return True
            if is_unexplained and "SIGILL" in entry.details.signal:
                return True
        return False

    def names(self, conditions: RunConditions) -> bool:
        """Says whether an entry's `when` has this checker, stress or CPU."""
        return any(
            conditions.checker in entry.when.checker
            or conditions.stress in entry.when.stress
            or (conditions.cpu or "").lower() in map(str.lower, entry.when.cpu)
            for entry in self._entries
        )

    def points_to(self, conditions: RunConditions) -> bool:
        """Says whether the report makes a condition likely enough to be tried before the cheaper ones."""
        if self.names(conditions):
            return True
        if conditions.cpu:
            return self.may_lack_an_instruction
        if conditions.stress is Stress.THREADS and any(map(_looks_like_a_race, self._entries)):
            return True
        name = conditions.checker or conditions.stress or conditions.runtime_check or ""
        sign = _SIGNS.get(name, rf"\b{name}")
        return any(re.search(sign, _words_of(entry), re.IGNORECASE) for entry in self._entries)


def _in_any_step(entry: Expectation) -> Expectation:
    return replace(entry, details=replace(entry.details, step=()))


def _looks_like_a_race(entry: Expectation) -> bool:
    return entry.flaky or entry.rate is not None or entry.outcome == (Outcome.HANG,)


def _words_of(entry: Expectation) -> str:
    details = entry.details
    return " ".join([*details.cause, *details.symbol, *details.signature, *details.output, entry.reason or ""])

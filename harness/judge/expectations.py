"""What a scenario expects in a column, and the verdict on what happened."""

from collections.abc import Callable, Sequence
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.diagnose.names import readable_symbol, same_module, stable_symbol
from harness.model.plan import Condition, Expectation, Task
from harness.model.results import Column, Failure
from harness.model.vocabulary import Outcome, Verdict

_PASS = Expectation(outcome=(Outcome.PASS,))
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "module": same_module,
    "symbol": lambda wanted, seen: stable_symbol(readable_symbol(wanted)) == stable_symbol(readable_symbol(seen)),
    "output": lambda wanted, seen: wanted in seen,
}


def expectation_for(task: Task, column: Column) -> Expectation:
    return next((entry for entry in task.scenario.expect if _holds(entry.when, column)), _PASS)


def is_expected(failure: Failure, expectation: Expectation) -> bool:
    if failure.outcome is Outcome.ERROR or (expectation.outcome and failure.outcome not in expectation.outcome):
        return False
    return all(
        (seen := getattr(failure, name)) is not None
        and any(_COMPARISONS[name](value, seen) if name in _COMPARISONS else value == seen for value in allowed)
        for name, allowed in expectation.details.items()
    )


def verdict_of(
    task: Task, expectation: Expectation, failures: Sequence[Failure], runs: int
) -> tuple[Verdict, str | None]:
    """The verdict, and a note where the failures do not explain it."""
    findings = [failure for failure in failures if failure.outcome is not Outcome.ERROR]
    passes = runs - sum(failure.count for failure in failures)
    may_pass = expectation.flaky or Outcome.PASS in expectation.outcome
    if not all(failure.expected for failure in findings):
        if expectation.outcome == (Outcome.PASS,):
            return Verdict.NEW, None
        return Verdict.CHANGED, f"expected {describe(expectation)}"
    if findings and passes and not may_pass and not task.proving:
        return Verdict.CHANGED, "expected to fail every time, but some runs passed; `flaky: true` allows that"
    if len(findings) < len(failures):
        return Verdict.INCOMPLETE, None
    if runs < task.repeat:
        return Verdict.INCOMPLETE, f"only {runs:,} of {task.repeat:,} runs were made"
    if findings:
        return Verdict.KNOWN, None
    if task.proving:
        return Verdict.INCOMPLETE, "it passes under its `crashed_with`, so it no longer guards anything"
    return (Verdict.OK, None) if may_pass else (Verdict.FIXED, f"expected {describe(expectation)}, but it passed")


def describe(expectation: Expectation) -> str:
    fields = {"": expectation.outcome, **{f"{name} ": values for name, values in expectation.details.items()}}
    return ", ".join(name + " or ".join(map(str, values)) for name, values in fields.items() if values)


def _holds(when: Condition, column: Column) -> bool:
    system, _, arch = column.platform.partition("-")
    cpu = (column.cpu or "").lower()
    return (
        (not when.os or system in when.os)
        and (not when.arch or arch in when.arch)
        and (not when.environment or column.name in when.environment)
        and (not when.cpu or cpu in map(str.lower, when.cpu))
        and (not when.python or _within(column.interpreter, when.python))
        and all(_within(_version_of(name, column), ranges) for name, ranges in when.versions.items())
    )


def _version_of(name: str, column: Column) -> str | None:
    library = column.libraries.get(name)
    return (library and library.version) or column.packages.get(canonicalize_name(name))


def _within(version: str | None, ranges: Sequence[str]) -> bool:
    try:
        return any(SpecifierSet(text).contains(Version(version or ""), prereleases=True) for text in ranges)
    except InvalidVersion:
        return False

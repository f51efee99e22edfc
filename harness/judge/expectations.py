"""What a scenario expects in a column."""

from collections.abc import Callable, Sequence
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.diagnose.names import readable_symbol, same_module, stable_symbol
from harness.judge.verdicts import Standard
from harness.model.plan import Condition, Expectation, Task
from harness.model.results import Column, Failure
from harness.model.vocabulary import Outcome

_PASS = Expectation(outcome=(Outcome.PASS,))
_PROOFS = (Outcome.CRASH, Outcome.HANG)
# Any crash may come in a given step or after given text, so these do not say which failure is meant.
_VAGUE = {"output", "phase", "step"}
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "module": same_module,
    "symbol": lambda wanted, seen: stable_symbol(readable_symbol(wanted)) == stable_symbol(readable_symbol(seen)),
    "output": lambda wanted, seen: wanted in seen,
}


def expectation_for(task: Task, column: Column) -> Expectation:
    return next((entry for entry in task.scenario.expect if _holds(entry.when, column)), _PASS)


def is_expected(failure: Failure, expectation: Expectation, proving: bool = False) -> bool:
    """Under `proving`, a scenario that expects no failure there wants a crash or a hang."""
    if proving and expectation.outcome == (Outcome.PASS,):
        return failure.outcome in _PROOFS
    if not _has_outcome(failure, expectation):
        return False
    return all(_has_detail(failure, name, allowed) for name, allowed in expectation.details.items())


def standard_of(task: Task, expectation: Expectation, optional: bool) -> Standard:
    expected = None if expectation.outcome == (Outcome.PASS,) else _describe(expectation)
    may_pass = expectation.flaky or Outcome.PASS in expectation.outcome
    return Standard(expected, may_pass, task.proving, optional)


def _has_outcome(failure: Failure, expectation: Expectation) -> bool:
    if failure.outcome is Outcome.ERROR:
        return False
    if not expectation.outcome:
        return not (_is_vague(expectation) and failure.outcome in _PROOFS)
    # The first release called a sanitizer's report a `fail` with a cause, and scenarios may expect just that.
    is_report = failure.outcome is Outcome.CRASH and failure.signal is None and "cause" in expectation.details
    return failure.outcome in expectation.outcome or (is_report and Outcome.FAIL in expectation.outcome)


def _is_vague(expectation: Expectation) -> bool:
    return not expectation.outcome and expectation.details.keys() <= _VAGUE


def _has_detail(failure: Failure, name: str, allowed: Sequence[Any]) -> bool:
    if name == "signature":
        return failure.signature in allowed or failure.former_signature in allowed
    seen = getattr(failure, name)
    if seen is None or name not in _COMPARISONS:
        return seen in allowed
    return any(_COMPARISONS[name](wanted, seen) for wanted in allowed)


def _describe(expectation: Expectation) -> str:
    fields = {"": expectation.outcome, **{f"{name} ": values for name, values in expectation.details.items()}}
    text = ", ".join(name + " or ".join(map(str, values)) for name, values in fields.items() if values)
    if _is_vague(expectation):
        return f"a `fail` or `load-error` with {text} (to accept a crash or a hang, give `outcome`)"
    return text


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

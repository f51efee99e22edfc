"""What a scenario expects in a column."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.diagnose.names import readable_symbol, same_module, stable_symbol
from harness.judge.verdicts import Standard
from harness.model.naming import is_named
from harness.model.plan import Condition, Details, Expectation, Task
from harness.model.results import Column, Failure
from harness.model.vocabulary import Outcome

_PASS = Expectation(outcome=(Outcome.PASS,))
_PROOFS = (Outcome.CRASH, Outcome.HANG)


def expectation_for(task: Task, column: Column) -> Expectation:
    return next((entry for entry in task.scenario.expect if _holds(entry.when, column)), _PASS)


def is_expected(failure: Failure, expectation: Expectation, proving: bool = False) -> bool:
    """Under `proving`, a scenario that expects no failure there wants a crash or a hang."""
    if proving and expectation.outcome == (Outcome.PASS,):
        return failure.outcome in _PROOFS
    return _has_outcome(failure, expectation) and _has_details(failure, expectation.details)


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
    is_report = failure.outcome is Outcome.CRASH and failure.signal is None and bool(expectation.details.cause)
    return failure.outcome in expectation.outcome or (is_report and Outcome.FAIL in expectation.outcome)


def _is_vague(expectation: Expectation) -> bool:
    """Any crash may come in a given step or after given text, so those do not say which failure is meant."""
    return not expectation.outcome and replace(expectation.details, output=(), phase=(), step=()) == Details()


def _has_details(failure: Failure, details: Details) -> bool:
    signatures = (failure.signature, failure.former_signature)
    return (
        (not details.signal or failure.signal in details.signal)
        and (not details.cause or failure.cause in details.cause)
        and (not details.phase or failure.phase in details.phase)
        and (not details.step or failure.step in details.step)
        and (not details.signature or any(signature in details.signature for signature in signatures))
        and (not details.output or any(text in failure.output for text in details.output))
        and _is_among(failure.module, details.module, same_module)
        and _is_among(failure.symbol, details.symbol, _same_symbol)
    )


def _is_among(seen: str | None, allowed: Sequence[str], same: Callable[[str, str], bool]) -> bool:
    if not allowed:
        return True
    return seen is not None and any(same(wanted, seen) for wanted in allowed)


def _same_symbol(wanted: str, seen: str) -> bool:
    return stable_symbol(readable_symbol(wanted)) == stable_symbol(readable_symbol(seen))


def _describe(expectation: Expectation) -> str:
    parts = [" or ".join(expectation.outcome)] if expectation.outcome else []
    for name, values in asdict(expectation.details).items():
        if values:
            parts.append(f"{name} {' or '.join(map(str, values))}")
    text = ", ".join(parts)
    if _is_vague(expectation):
        return f"a `fail` or `load-error` with {text} (to accept a crash or a hang, give `outcome`)"
    return text


def _holds(when: Condition, column: Column) -> bool:
    system, _, arch = column.platform.partition("-")
    cpu = (column.cpu or "").lower()
    return (
        (not when.os or system in when.os)
        and (not when.arch or arch in when.arch)
        and (not when.environment or any(is_named(column.name, name) for name in when.environment))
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

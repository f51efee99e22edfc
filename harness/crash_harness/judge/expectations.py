"""Finds the `expect` entries that apply to a cell, and matches the cell's failures against them."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from itertools import pairwise

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from crash_harness.diagnose.identity.expected import has_identity
from crash_harness.diagnose.identity.races import is_part_of_race
from crash_harness.diagnose.ignored_frames import is_template, library_frames
from crash_harness.diagnose.names import readable_symbol, same_module, stable_symbol
from crash_harness.diagnose.stable_text import stable_source
from crash_harness.judge.verdicts import Standard
from crash_harness.model.naming import TEST_MARK, fits_any, is_named
from crash_harness.model.plan import Condition, Details, Expectation, PythonRange, Task
from crash_harness.model.results import AcceptedRate, Column, Failure
from crash_harness.model.vocabulary import Outcome
from crash_harness.sources import source_of

_PASS = Expectation(outcome=(Outcome.PASS,))
_CRASH_OR_HANG = (Outcome.CRASH, Outcome.HANG)


def expectations_for(expect: Sequence[Expectation], variant: str, column: Column) -> list[Expectation]:
    """Returns the first entry that holds for a row in a column, and the next for as long as each says `also`."""
    test = variant.partition(TEST_MARK)[2]
    found = []
    for entry in expect:
        if _holds(entry.when, column) and (not entry.when.test or is_among_tests(test, entry.when.test)):
            found.append(_under_stress(entry) if column.stress else entry)
            if not entry.also:
                break
    return found or [_PASS]


def _under_stress(entry: Expectation) -> Expectation:
    """A `fail` is only a note under a stress, so an entry that such a failure would meet is also met by a pass."""
    details = entry.details
    only_of_a_crash = details.signal or details.cause or details.symbol or details.module or details.fault
    may_be_a_fail = Outcome.FAIL in entry.outcome if entry.outcome else not only_of_a_crash
    return replace(entry, flaky=True) if may_be_a_fail else entry


def expects_failure(entry: Expectation) -> bool:
    return entry.outcome != (Outcome.PASS,)


def reason_of(expectations: Sequence[Expectation]) -> str | None:
    reasons = [text for entry in expectations for text in (entry.reason, entry.issue) if text]
    return "; ".join(dict.fromkeys(reasons)) or None


def is_expected(failure: Failure, expectation: Expectation, proving: bool = False) -> bool:
    """Says whether the entry expects the failure. In a proof, an entry for a pass accepts any crash or hang."""
    if proving and not expects_failure(expectation):
        return failure.outcome in _CRASH_OR_HANG
    return _has_outcome(failure, expectation) and _has_details(failure, expectation.details)


def marked(failure: Failure, expectations: Sequence[Expectation], proving: bool = False) -> Failure:
    """Returns the failure with whether it is expected, and with the rate of the first entry that expects it."""
    for index, entry in enumerate(expectations):
        if is_expected(failure, entry, proving):
            # The rate was not measured under `crashed_with`, where the crash may come as often as it likes.
            rate = replace(entry.rate, entry=index) if entry.rate and not proving else None
            return _with_mark(failure, True, rate)
    return _with_mark(failure, False, None)


def _with_mark(failure: Failure, expected: bool, rate: AcceptedRate | None) -> Failure:
    places = tuple(_with_mark(place, expected, rate) for place in failure.race)
    return replace(failure, expected=expected, accepted_rate=rate, race=places)


def standard_of(
    task: Task, expectations: Sequence[Expectation], optional: bool, failures: Sequence[Failure]
) -> Standard:
    failing = list(filter(expects_failure, expectations))
    expected = "; or ".join(map(describe_expectation, failing)) or None
    may_pass = any(entry.flaky or Outcome.PASS in entry.outcome for entry in expectations)
    return Standard(expected, may_pass, task.proving, optional, advice=_advice_on_old_signatures(failures, failing))


def _advice_on_old_signatures(failures: Sequence[Failure], expectations: Sequence[Expectation]) -> str | None:
    """Returns advice if an entry may hold a signature as release 0.1 worded it. Entries do not name a release."""
    condition = "if that signature is from crash-harness 0.1 and this is the same bug"
    for failure in failures:
        if not failure.expected and any(_differs_only_in_signature(failure, entry) for entry in expectations):
            if failure.identity and failure.identity.weakness:
                return f"{condition}, replace it with `{failure.signature}`; `accept` has too little evidence to do so"
            return f"{condition}, run `crash-harness accept` again"
    return None


def _differs_only_in_signature(failure: Failure, expectation: Expectation) -> bool:
    """Says whether an entry that does not expect this failure would do so with another signature."""
    details = replace(expectation.details, signature=(failure.signature,))
    return bool(expectation.details.signature) and is_expected(failure, replace(expectation, details=details))


def _has_outcome(failure: Failure, expectation: Expectation) -> bool:
    if failure.outcome is Outcome.ERROR:
        return False
    if not expectation.outcome:
        return not (_is_vague(expectation) and failure.outcome in _CRASH_OR_HANG)
    return failure.outcome in expectation.outcome


def _is_vague(expectation: Expectation) -> bool:
    """Says whether an entry gives only details that any crash could have, such as a step or some output."""
    rest = replace(expectation.details, output=(), phase=(), step=(), program=())
    rest = replace(rest, called_from=(), called_through=(), command_line=())
    return not expectation.outcome and rest == Details()


def _has_details(failure: Failure, details: Details) -> bool:
    if failure.race:
        return all(_has_details(place, details) for place in failure.race)
    if details.race and is_part_of_race(failure, details.race, details.signature):
        details = replace(details, signature=(), fault=())
    elif details.race and not details.signature:
        return False
    return (
        (not details.signal or failure.signal in details.signal)
        and (not details.cause or failure.cause in details.cause)
        and (not details.phase or failure.phase in details.phase)
        and (not details.step or failure.step in details.step)
        and has_identity(failure, details)
        and (not details.output or any(text in failure.output for text in details.output))
        and (not details.symbol or any(_blames_function(failure, symbol) for symbol in details.symbol))
        and (not details.module or any(_blames_module(failure, module) for module in details.module))
        and (not details.called_from or any(_was_called_from(failure, text) for text in details.called_from))
        and (not details.other_threads or _has_other_threads(failure, set(details.other_threads)))
    )


def _has_other_threads(failure: Failure, wanted: set[str]) -> bool:
    """Checks a hang's other threads, since a thread that waits for a worker does not show where the worker is stuck."""
    identity = failure.identity
    return identity is not None and wanted <= {*identity.other_threads, *identity.other_sampled}


def callers_of(failure: Failure) -> str:
    """Returns the callers as `called_from` writes them. A hang gets only the outermost, since the others can vary."""
    callers = failure.identity.callers if failure.identity else ()
    return " < ".join(callers[-1:] if failure.outcome is Outcome.HANG else callers)


def _was_called_from(failure: Failure, text: str) -> bool:
    if text == callers_of(failure):
        return True
    return bool(failure.identity and stable_source(text) in (*failure.identity.callers, *failure.identity.sampled))


def _blames_function(failure: Failure, wanted: str) -> bool:
    """Says whether the failure is in this function. Inlined code also counts as each function that it is inlined in."""
    # The innermost frame may be a standard template that the blamed function called.
    names = [failure.symbol, *(frame.symbol for frame in library_frames(failure.frames)[:1] if is_template(frame))]
    for frame, caller in pairwise(failure.frames):
        if frame.inlined and frame.symbol in names:
            names.append(caller.symbol)
    stable_names = [stable_symbol(readable_symbol(name)) for name in names if name is not None]
    return stable_symbol(readable_symbol(wanted)) in stable_names


def _blames_module(failure: Failure, wanted: str) -> bool:
    """Says whether the failure is in this module. A jar may extract its library under a random prefix."""
    seen = failure.module
    return seen is not None and (same_module(wanted, seen) or seen.endswith("-" + wanted) or fnmatchcase(seen, wanted))


def describe_expectation(expectation: Expectation) -> str:
    parts = [" or ".join(expectation.outcome)] if expectation.outcome else []
    for name, values in asdict(expectation.details).items():
        if name == "fault" and values:
            parts.append("at the place that `fault` gives")
        elif values:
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
        and (not when.python or any(_has_python(column, wanted) for wanted in when.python))
        and (not when.checker or (column.checker or "none") in when.checker)
        and (not when.stress or (column.stress or "none") in when.stress)
        and all(_within(column.runtimes.get(name), ranges) for name, ranges in when.toolchains.items())
        and all(_within(_version_of(name, column), ranges) for name, ranges in when.versions.items())
    )


def _has_python(column: Column, wanted: PythonRange) -> bool:
    is_right_build = column.free_threaded or not wanted.only_free_threaded
    return is_right_build and _within(column.interpreter, [wanted.versions])


def is_among_tests(test: str, patterns: Sequence[str]) -> bool:
    """Says whether a pattern fits the test. A pattern may leave out the package or the file, and the class too."""
    spellings = [test, test.partition("(")[0].rpartition(".")[2], test.partition("#")[2]]
    path, bracket, parameters = test.partition("[")
    parts = path.split(TEST_MARK)
    if len(parts) > 1:
        tails = [TEST_MARK.join(parts[index:]) for index in range(len(parts))]
        spellings = [*tails, *(tail + bracket + parameters for tail in tails)]
    return bool(test) and any(fits_any(spelling, patterns) for spelling in spellings)


def _version_of(name: str, column: Column) -> str | None:
    """Returns the version of a library or a package. A jar may also be named by the part after its last colon."""
    library = column.libraries.get(name)
    if version := (library and library.version) or column.packages.get(canonicalize_name(name)):
        return version
    for package, version in column.packages.items():
        if source_of(name).name_in_results(name) in (package, package.rpartition(":")[2]):
            return version
    return None


def _within(text: str | None, ranges: Sequence[str]) -> bool:
    try:
        version = Version(text or "")
    except InvalidVersion:
        numbers = re.match(r"\d+(\.\d+)*", text or "")  # The version may be one such as 4.1.100.Final.
        if numbers is None:
            return False
        version = Version(numbers[0])
    return any(SpecifierSet(wanted).contains(version, prereleases=True) for wanted in ranges)

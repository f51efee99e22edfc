"""Gives a cell its verdict, whether the cell is running, is read from stored results, or has a baseline."""

from dataclasses import dataclass, replace

from crash_harness.judge.attempts import with_answer
from crash_harness.judge.rises import rise_above_accepted_rate
from crash_harness.judge.statistics import exceeds_accepted_rate
from crash_harness.model.results import Cell, Failure
from crash_harness.model.vocabulary import Outcome, Verdict

_FORK_UNSAFE = (
    "it fails every time from a snapshot and never cold, so the library may not survive a fork; "
    "run it without --snapshots"
)
_NOT_EVERY_TIME = "expected to fail every time, but some runs passed; `flaky: true` allows that"
_OPEN_GAPS = "nothing crashed, but the scaffold still has gaps"


@dataclass(frozen=True)
class Standard:
    """The requirements that a cell must meet. Each failure already says whether it was expected."""

    expected: str | None = None  # This describes the expected failure, or is None if the cell should pass.
    may_pass: bool = True
    proving: bool = False  # The cell runs under `crashed_with`, where it must show the crash.
    optional: bool = False  # The cell's column may be skipped.
    stored: Verdict | None = None  # The cell's own run gave this verdict, which only a baseline can improve on.
    advice: str | None = None  # This is the next step if the cell fails in another way than expected.


@dataclass(frozen=True)
class Precedent:
    """The result of comparing a cell's failures with those in the baseline."""

    note: str
    excuses: bool = False  # The baseline has every one of the failures.
    has_risen: bool = False
    blocking: tuple[Failure, ...] = ()  # These keep the cell from being excused. The note starts with the first.


@dataclass(frozen=True)
class ExcusedFailure(Failure):
    """A failure that the baseline has, or that is expected, in a cell that blocks for another one.

    This is a type and not a field, since every field is stored, and stored results never depend on a baseline.
    """


@dataclass(frozen=True)
class UnexcusedFailure(Failure):
    """A failure for which a comparison with the baseline blocks its cell, even if it is expected."""


def stored_standard(cell: Cell, optional: bool) -> Standard:
    """Returns the standard for a cell from a results file, whose scenario is no longer at hand."""
    expects_failure = cell.verdict in (Verdict.CHANGED, Verdict.KNOWN, Verdict.FIXED)
    is_not_reproduced = cell.attempt and cell.runs and cell.verdict is Verdict.SKIPPED
    stored = Verdict.OK if is_not_reproduced else cell.verdict
    return Standard("another ending" if expects_failure else None, optional=optional, stored=stored)


def judged(cell: Cell, standard: Standard, precedent: Precedent | None = None) -> Cell:
    verdict, note = _verdict(cell, standard, precedent)
    if cell.attempt and verdict in (Verdict.OK, Verdict.FIXED):
        # A report that was not reproduced is neither fixed nor a pass, and `skipped` vouches for nothing.
        verdict, note = (Verdict.INCOMPLETE, _OPEN_GAPS) if cell.attempt.gaps else (Verdict.SKIPPED, None)
    if standard.stored and (cell.note or verdict is standard.stored):
        note = cell.note
    if precedent and (verdict is not standard.stored or verdict.is_regression):
        note = precedent.note if precedent.excuses else "; ".join(filter(None, [note, precedent.note]))
    outcome = Outcome.ERROR if _is_fork_unsafe(cell) else cell.outcome
    failures = _with_excuses(cell, precedent.blocking) if precedent and verdict.is_regression else cell.failures
    return with_answer(replace(cell, outcome=outcome, verdict=verdict, note=note, failures=failures))


def is_excused(failure: Failure) -> bool:
    return isinstance(failure, ExcusedFailure)


def blocking_findings(cell: Cell) -> list[Failure]:
    """Returns the failures that make a cell a regression: those that are unexpected, or whose rate has risen.

    A cell can also block because it should fail in every run and did not. All its failures count then.
    """
    findings = [failure for failure in cell.findings if not is_excused(failure)]
    return [failure for failure in findings if _stands_out(failure, cell)] or findings


def _stands_out(failure: Failure, cell: Cell) -> bool:
    return not failure.expected or isinstance(failure, UnexcusedFailure) or exceeds_accepted_rate(failure, cell)


def _with_excuses(cell: Cell, blocking: tuple[Failure, ...]) -> tuple[Failure, ...]:
    """Returns the cell's failures with the blocking ones first, and with the library's others marked as excused."""
    first = sorted((failure for failure in cell.findings if failure in blocking), key=blocking.index)
    if not first:  # The baseline has nothing to compare, or only a cold check shows the new failure.
        return cell.failures
    unexcused = [UnexcusedFailure(**vars(failure)) for failure in first]
    excused = [ExcusedFailure(**vars(failure)) for failure in cell.findings if failure not in blocking]
    errors = [failure for failure in cell.failures if failure.outcome is Outcome.ERROR]
    return *unexcused, *excused, *errors


def _verdict(cell: Cell, standard: Standard, precedent: Precedent | None) -> tuple[Verdict, str | None]:
    """Returns the verdict, with a note where the failures do not explain it."""
    if _is_fork_unsafe(cell) and not (standard.stored and standard.stored.is_regression):
        return Verdict.INCOMPLETE, _FORK_UNSAFE
    if precedent and precedent.has_risen:
        return Verdict.CHANGED, None
    regression = _with_any_rise(cell, _regression(cell, standard))
    if regression and not (precedent and precedent.excuses):
        return regression
    if not cell.findings and (cell.outcome is Outcome.SKIPPED or standard.stored is Verdict.SKIPPED):
        return (Verdict.SKIPPED if standard.optional or cell.skips_itself else Verdict.INCOMPLETE), cell.note
    has_error = cell.outcome is Outcome.ERROR or len(cell.findings) < len(cell.failures)
    if has_error or standard.stored is Verdict.INCOMPLETE:
        return Verdict.INCOMPLETE, cell.note
    if cell.runs < max(1, cell.planned_runs):
        return Verdict.INCOMPLETE, f"only {cell.runs:,} of {max(1, cell.planned_runs):,} runs were made"
    if cell.outcome is not Outcome.PASS or cell.findings:
        return Verdict.KNOWN, None
    if standard.proving:
        return Verdict.INCOMPLETE, "it passes under its `crashed_with`, so it no longer guards anything"
    if not standard.may_pass or standard.stored is Verdict.FIXED:
        return Verdict.FIXED, f"expected {standard.expected}, but it passed"
    return Verdict.OK, None


def _regression(cell: Cell, standard: Standard) -> tuple[Verdict, str | None] | None:
    """Returns the verdict for a regression, or for a failure that proves nothing under --prove, or else None."""
    if standard.stored:
        return _stored_regression(cell, standard.stored)
    unexpected = [failure for failure in cell.findings if not failure.expected]
    if standard.proving:
        if unexpected and len(unexpected) == len(cell.findings):
            wanted = standard.expected or "a crash or a hang"
            return Verdict.INCOMPLETE, f"this proves nothing: under `crashed_with` it should end in {wanted}"
        return None
    if unexpected and cell.attempt:
        return Verdict.CHANGED, None  # The attempt itself says what was reported.
    if unexpected and standard.expected:
        return Verdict.CHANGED, "; ".join(filter(None, [f"expected {standard.expected}", standard.advice]))
    if unexpected:
        return Verdict.NEW, None
    if cell.findings and cell.failed < cell.runs and not standard.may_pass:
        return Verdict.CHANGED, _NOT_EVERY_TIME
    return None


def _with_any_rise(cell: Cell, regression: tuple[Verdict, str | None] | None) -> tuple[Verdict, str | None] | None:
    """Checks the accepted rates, for stored cells too: pooled runs can show a rise that no one part does."""
    if not (rise := rise_above_accepted_rate(cell)):
        return regression
    verdict, note = regression or (Verdict.CHANGED, None)
    return verdict, "; ".join(filter(None, [note, rise]))


def _stored_regression(cell: Cell, stored: Verdict) -> tuple[Verdict, None] | None:
    """Returns a stored regression, or `new` if the cell's failures contradict its stored verdict, or else None."""
    if stored.is_regression:
        return stored, None
    if cell.proving and stored in (Verdict.KNOWN, Verdict.INCOMPLETE):
        return None
    has_failed = bool(cell.findings) or cell.outcome not in (Outcome.PASS, Outcome.SKIPPED, Outcome.ERROR)
    was_unexpected = any(failure.expected is False for failure in cell.findings)
    if was_unexpected or (has_failed and stored not in (Verdict.KNOWN, Verdict.INCOMPLETE)):
        return Verdict.NEW, None
    return None


def _is_fork_unsafe(cell: Cell) -> bool:
    return bool(cell.cold_check and cell.cold_check.fork_unsafe)

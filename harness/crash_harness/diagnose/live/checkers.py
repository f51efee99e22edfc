"""Gathers what a memory checker or a sanitizer found without ending a process."""

from dataclasses import replace

from crash_harness.diagnose.last_words import last_words
from crash_harness.diagnose.live import valgrind
from crash_harness.diagnose.live.guard import block_counts
from crash_harness.diagnose.live.run import FinishedRun, as_error
from crash_harness.diagnose.live.sanitizers import has_sanitizer, printed_reports
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.vocabulary import Checker
from crash_harness.worker.journal import EXITING, REPLACED, STEP
from crash_harness.worker.workdir import CHECKER_RECORD

_NOTHING_GUARDED = (
    "guard had room for no block, so nothing was checked; it needs 32 GiB of address space (`ulimit -v`), "
    "and no security policy that forbids mprotect on the C library"
)


def checkers_findings(run: FinishedRun, crashes: list[Evidence]) -> list[Evidence]:
    """Returns valgrind's errors, or the harness's own error if the column's checker has checked nothing."""
    if _has_checker(run, Checker.GUARD) and not crashes:
        counts = block_counts(run.raw.kept)
        return [as_error(run.base, _NOTHING_GUARDED)] if counts.unguarded and not counts.guarded else []
    if not _has_checker(run, Checker.VALGRIND):
        return []
    if not valgrind.has_started(run.raw.kept):
        return [as_error(run.base, f"valgrind did not start, so nothing was checked: {last_words(run.base.output)}")]
    findings = []
    for error in valgrind.findings_in(run.raw.kept):
        # The ends of a suite's tests are marked with negative numbers, and each test is diagnosed by itself.
        if min(error.step or 0, 0) != run.raw.test_mark:
            continue
        evidence = replace(run.base, frames=error.evidence.frames, misuse=error.evidence.misuse)
        state = STEP if error.step or run.raw.state in (STEP, REPLACED) else EXITING
        findings.append(run.placed(evidence, state, max(error.step or 0, 0) or run.raw.step))
    return findings


def printed_findings(run: FinishedRun, found: list[Evidence]) -> list[Evidence]:
    """Returns the reports after which UBSan or TSan let a process go on, where only the output has them."""
    reports = [] if any(Fact.SANITIZER in evidence.facts for evidence in found) else printed_reports(run.base)
    if reports and (_has_checker(run, Checker.ASAN) or any(map(has_sanitizer, run.processes))):
        return reports
    return []


def _has_checker(run: FinishedRun, checker: Checker) -> bool:
    return run.raw.records.get(CHECKER_RECORD) == checker.encode()

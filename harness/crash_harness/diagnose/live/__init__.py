"""Gathers the evidence of a run: one piece for each process that crashed, and one for how the steps ended."""

from dataclasses import replace

from crash_harness.diagnose.live.checkers import checkers_findings, printed_findings
from crash_harness.diagnose.live.commands import with_command_line
from crash_harness.diagnose.live.crashes import crashes_of
from crash_harness.diagnose.live.endings import bad_ending, failures_before_the_end
from crash_harness.diagnose.live.reference_counts import lost_references, without_endings_of_repeats
from crash_harness.diagnose.live.run import FinishedRun, as_error
from crash_harness.diagnose.live.sequels import with_ending
from crash_harness.diagnose.live.statements import with_statements
from crash_harness.model.evidence import Evidence
from crash_harness.worker.journal import IDLE, STARTING

_STRAY_CRASHED = "a daemon that an earlier scenario left behind crashed during this run, which says nothing of this one"


def gather(run: FinishedRun) -> list[Evidence]:
    """Returns the evidence of each failure in the run. The list is empty if the run has passed."""
    crashes = crashes_of(run)
    found = [crash.evidence for crash in crashes]
    found += checkers_findings(run, found)
    found += printed_findings(run, found)
    found = [with_statements(each, run.scenario) for each in found]
    if ending := bad_ending(run, crashes):
        found = with_ending(found, with_statements(ending, run.scenario), crashes, run)
    found += [with_statements(each, run.scenario) for each in failures_before_the_end(run, crashes)]
    found = without_endings_of_repeats(found, run)
    found += [with_statements(each, run.scenario) for each in lost_references(run)]
    if run.raw.failure and run.raw.failure.circumstance:
        found = [replace(each, circumstance=run.raw.failure.circumstance) for each in found]
    found = [with_command_line(each, run.scenario) for each in found]
    found += [as_error(run.base, _STRAY_CRASHED) for stray in run.strays if stray.fault]
    if found and run.raw.state in (IDLE, STARTING):
        how = found[0].signal or found[0].detail or "it went past its memory limit"
        return [as_error(run.ending, f"the interpreter did not reach the first step ({how})")]
    return found

"""Turns the record of the checker `refs` into evidence and remarks."""

import re
from dataclasses import replace

from crash_harness.diagnose.ignored_frames import is_host
from crash_harness.diagnose.live.run import FinishedRun, as_error
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.text import one_line, plural
from crash_harness.model.vocabulary import Outcome
from crash_harness.worker.journal import STEP
from crash_harness.worker.refs.report import DriftSeen, report_in

_BAD_POINTERS = ("SIGSEGV", "SIGBUS")
_RAW_MEMORY = re.compile(r"_ctypes|_cffi_backend|libffi")
_MOST_LEAKS = 3
_LONGEST_OBSTACLE = 200
_IMMORTALS = (
    "from Python 3.12 on, None, True, False, small numbers, built-in types and some strings are immortal, so refs "
    "cannot see them lose references; check on Python 3.11 or older too"
)


def lost_references(run: FinishedRun) -> list[Evidence]:
    report = report_in(run.raw.records)
    return [_evidence_of(drift, run) for drift in report.drifts if drift.change < 0] if report else []


def without_endings_of_repeats(found: list[Evidence], run: FinishedRun) -> list[Evidence]:
    """Turns the end of a process during the repeats into an error, since the user never asked for a second run.

    A bad pointer in Python's own code is still a crash, because only damage to its objects can lead to that.
    """
    report = report_in(run.raw.records)
    if report is None or not report.is_repeating:
        return found
    return [each if _stands(each) else _as_error(each) for each in found]


def _stands(evidence: Evidence) -> bool:
    if evidence.process is not None or evidence.outcome is Outcome.ERROR:
        return True
    uses_raw_memory = any(_RAW_MEMORY.match(frame.module or "") for frame in evidence.frames)
    return evidence.signal in _BAD_POINTERS and any(map(is_host, evidence.frames[:1])) and not uses_raw_memory


def remarks_on_counts(run: FinishedRun) -> list[str]:
    report = report_in(run.raw.records)
    if report is None:
        return []
    leaks = [drift for drift in report.drifts if drift.change > 0][:_MOST_LEAKS]
    remarks = [f"a leak: {_named(drift)} gains {plural(drift.change, 'reference')} in each run" for drift in leaks]
    if report.obstacle:
        remarks.append(f"refs could not repeat all of it: {one_line(report.obstacle, _LONGEST_OBSTACLE)}")
    if report.hides_immortals:
        remarks.append(_IMMORTALS)
    return remarks


def _evidence_of(drift: DriftSeen, run: FinishedRun) -> Evidence:
    loss = plural(-drift.change, "reference")
    evidence = replace(
        run.base,
        facts=frozenset({Fact.LOST_REFERENCE}),
        kind=drift.description,
        detail=f"{_named(drift)} loses {loss} in each run, and will be freed while in use",
        python_stack=(drift.stack_line,) if drift.stack_line else (),
    )
    return run.placed(evidence, STEP, drift.step or run.raw.step)


def _named(drift: DriftSeen) -> str:
    is_anonymous = drift.name and drift.description.startswith("an object")
    return f"`{drift.name}`, {drift.description}," if is_anonymous else drift.description


def _as_error(evidence: Evidence) -> Evidence:
    detail = (
        f"it passed, and then ended its process ({evidence.signal or evidence.detail}) when refs ran it again; if it "
        "should be able to run twice in one process, write a scenario that does so, and otherwise leave it out of this "
        "column with `except`"
    )
    return as_error(evidence, detail)

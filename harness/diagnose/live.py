"""Evidence from the remains of a run."""

import re
from collections.abc import Sequence
from dataclasses import replace

from harness.diagnose.faults import with_fault, with_stuck_thread
from harness.diagnose.jvm import with_jvm_log, without_echoed_options
from harness.diagnose.loading import is_loader_error, with_load_error
from harness.diagnose.logs import sanitizer
from harness.diagnose.names import stable_message
from harness.diagnose.record import Record, parse_record
from harness.diagnose.rules import ABORTING
from harness.model.evidence import Evidence, Remains
from harness.model.plan import Step
from harness.model.vocabulary import Outcome, Phase, signal_name
from harness.worker.journal import EXITING, FAILED, IDLE, STARTING

_LAST_LINES = 15
_TRACE_LINE = re.compile(r"\s*(@|#\d|\d+ +\S+ +0x|File \"|\S+\[0x\w+\]$|\w+-\w+ [r-][w-][x-]|$)")
_LOADER_EXITS = (1, 127)


def gather(remains: Remains, steps: Sequence[Step], platform: str, timeout: float) -> Evidence | None:
    """None for a run that passed after all, as one does that only started a JVM."""
    system, _, arch = platform.partition("-")
    records = [parse_record(pid, text) for pid, text in remains.records.items()]
    faults = sorted((r for r in records if "signal" in r.numbers), key=lambda r: r.numbers.get("time", 0))
    evidence = Evidence(os=system, arch=arch, output=without_echoed_options(remains.output))
    # The first fault is the one that counts, and the run may have gone on past its step.
    noted = next((r.texts["journal"].split() for r in faults if "journal" in r.texts), [])
    state, step = (noted[0], int(noted[1])) if noted[1:] and noted[1].isdecimal() else (remains.state, remains.step)
    evidence = _placed(evidence, state, step, steps)

    found = _crash(evidence, remains, records, faults) or _other_ending(evidence, remains, records, timeout)
    if found and state in (IDLE, STARTING):
        ending = found.signal or found.detail or "it went past its memory limit"
        return _error(evidence, f"the interpreter did not reach the first step ({ending})")
    if found and remains.disk_full and (found.outcome is not Outcome.CRASH or found.signal == "SIGBUS"):
        return _error(evidence, f"the disk was full, so this {found.outcome} says nothing about the library")
    return found


def _placed(evidence: Evidence, state: str, step: int, steps: Sequence[Step]) -> Evidence:
    if state == EXITING:
        return replace(evidence, phase=Phase.EXIT, activity="at exit")
    if not 0 < step <= len(steps):
        return evidence
    phase = Phase.LOAD if steps[step - 1].kind == "load" else Phase.STEP
    return replace(evidence, phase=phase, step=step, activity=stable_message(steps[step - 1].label))


def _error(evidence: Evidence, detail: str) -> Evidence:
    return replace(evidence, outcome=Outcome.ERROR, detail=detail, activity=stable_message(detail))


def _crash(evidence: Evidence, remains: Remains, records: list[Record], faults: list[Record]) -> Evidence | None:
    number = int(remains.complaint.get("signal", 0)) or remains.signal
    if faults:
        evidence = with_fault(evidence, faults[0])
    elif number:
        evidence = replace(evidence, signal=signal_name(number, evidence.os))
    if evidence.signal in (None, "SIGABRT"):
        failed = bool(number or "status" in remains.complaint)
        if logged := with_jvm_log(evidence, remains, records, failed):
            return logged
    if evidence.signal is None:
        return None
    if remains.state == FAILED and "signal" not in remains.complaint and remains.signal:
        earlier = f"step {remains.step} had already failed: {remains.complaint.get('message')}"
        evidence = replace(evidence, phase=Phase.EXIT, step=None, activity="at exit", detail=earlier)
    if evidence.signal in ABORTING:
        lines = [line for line in remains.output.splitlines() if not _TRACE_LINE.match(line)]
        evidence = replace(evidence, last_words="\n".join(lines[-_LAST_LINES:]))
        if evidence.os == "macos" and "dyld[" in evidence.last_words and is_loader_error(evidence.last_words):
            return with_load_error(evidence, evidence.last_words, "")
    return _with_sanitizer_report(evidence)


def _other_ending(evidence: Evidence, remains: Remains, records: list[Record], timeout: float) -> Evidence | None:
    complaint = remains.complaint
    if remains.limit:
        evidence = with_stuck_thread(evidence, records, remains.threads)
        if remains.limit == "memory":
            signal = "SIGKILL" if remains.exit_code is None else None
            return replace(evidence, signal=signal, marks=frozenset({"memory-limit"}))
        return replace(evidence, outcome=Outcome.HANG, detail=f"still running after {timeout:g} s")
    if complaint.get("outcome") == Outcome.ERROR:
        return _error(evidence, complaint["message"])
    if complaint:
        kind, detail, status = complaint["kind"], complaint["message"], int(complaint.get("status", 0))
    elif remains.state == FAILED:
        return _error(evidence, "a step failed, and its account could not be saved")
    elif remains.state == EXITING and remains.exit_code == 0:
        return None
    else:
        status = remains.exit_code or 0
        when = "after its last step" if remains.state == EXITING else "before its last step had finished"
        kind, detail = f"exit {status}", f"the process exited with {status} {when}"

    activity = f"{evidence.activity}: {kind if status else stable_message(kind)}".strip(": ")
    evidence = replace(evidence, outcome=Outcome.FAIL, detail=detail, activity=activity)
    loading = complaint.get("loading", "")
    if complaint.get("outcome") == Outcome.LOAD_ERROR or (not status and is_loader_error(detail)):
        return with_load_error(replace(evidence, activity=stable_message(detail)), detail, loading)
    if status in _LOADER_EXITS and is_loader_error(tail := "\n".join(remains.output.splitlines()[-_LAST_LINES:])):
        return with_load_error(evidence, tail, loading)
    if 128 < status < 160:
        name = signal_name(status - 128, evidence.os)
        hint = f"; shells report {name} that way, but no process of this run was seen to die of it"
        return replace(evidence, detail=detail + hint)
    return _with_sanitizer_report(evidence) if status else evidence


def _with_sanitizer_report(evidence: Evidence) -> Evidence:
    """A sanitizer exits or aborts after its report, which has the frames that matter."""
    clue = next(sanitizer.read(evidence.output), None) if evidence.signal in (None, "SIGABRT") else None
    if clue is None:
        return evidence
    report = clue.evidence
    if report.signal:
        evidence = replace(evidence, outcome=Outcome.CRASH, signal=report.signal, detail="caught by a sanitizer")
    kept = {name: getattr(report, name) for name in ("frames", "address", "access", "marks", "last_words")}
    return replace(evidence, **kept)

"""Evidence from the remains of a run: one piece for each process that crashed, and one for how the steps ended."""

import re
from dataclasses import dataclass, replace

from harness.diagnose.live.crashes import crashes_of
from harness.diagnose.live.jvm import without_echoed_options
from harness.diagnose.live.loading import is_loader_error, with_load_error
from harness.diagnose.live.processes import Process, processes_of
from harness.diagnose.live.sanitizers import refusal_in, with_report
from harness.diagnose.live.statements import Statements
from harness.diagnose.live.stuck import with_stuck_thread
from harness.diagnose.live.words import last_words, telling_lines
from harness.model.evidence import Evidence, Remains
from harness.model.plan import Scenario
from harness.model.vocabulary import Outcome, Phase, signal_name
from harness.worker.journal import EXITING, FAILED, IDLE, STARTING
from harness.worker.supervise import GRACE

_LOADER_EXITS = (1, 127)
_NO_SPACE = re.compile(r"No space left on device|Disk quota exceeded|database or disk is full")


@dataclass(frozen=True)
class Gathered:
    """With no evidence the run has passed, as one does that only started a JVM. It may still have remarks."""

    evidence: list[Evidence]
    remarks: list[str]


def gather(remains: Remains, scenario: Scenario, platform: str) -> Gathered:
    system, _, arch = platform.partition("-")
    remains = replace(remains, step_output=without_echoed_options(remains.step_output))
    base = Evidence(os=system, arch=arch, output=without_echoed_options(remains.output))
    processes = processes_of(remains, arch)
    statements = Statements(scenario)

    found = []
    has_died = remains.signal is not None
    for crash in crashes_of(processes, remains, base):
        position = crash.process.position
        state, step = (position.state, position.step) if position.state else (remains.state, remains.step)
        if state == FAILED and crash.process.pid == int(remains.complaint.get("pid", 0)):
            state = ""  # it is this crash that failed the step
        found.append(_placed(crash.evidence, EXITING if state == FAILED else state, step, scenario))
        has_died = has_died or crash.process.pid == remains.pid

    state = EXITING if "at_exit" in remains.complaint else remains.state
    ending = _placed(base, state, remains.step, scenario)
    if remains.limit and not has_died:
        found = _with_ending(
            found, _past_limit(with_stuck_thread(ending, processes, remains, statements), remains, scenario)
        )
    elif remains.state == FAILED and "signal" not in remains.complaint:
        found = _with_ending(found, _failed_step(ending, remains))
    elif not has_died and remains.state != FAILED and (remains.state, remains.exit_code) != (EXITING, 0):
        found = _with_ending(found, _early_exit(ending, remains))

    found = [replace(each, statements=statements.on(each.python_stack, each.step)) for each in found]
    return Gathered(_without_own_trouble(found, ending, remains, scenario), _remarks(remains, processes))


def _placed(evidence: Evidence, state: str, number: int, scenario: Scenario) -> Evidence:
    if state == EXITING:
        return replace(evidence, phase=Phase.EXIT)
    if not 0 < number <= len(scenario.steps):
        return evidence
    step = scenario.steps[number - 1]
    return replace(
        evidence,
        phase=Phase.LOAD if step.kind == "load" else Phase.STEP,
        step=number,
        step_label=step.label,
        step_is_one_call=step.kind in ("call", "binding", "load", "unload") and evidence.process is None,
    )


def _error(evidence: Evidence, detail: str) -> Evidence:
    return replace(evidence, outcome=Outcome.ERROR, detail=detail, last_words="")


def _with_ending(crashes: list[Evidence], ending: Evidence) -> list[Evidence]:
    """A step that fails or hangs once one of its own processes has crashed is part of that crash."""
    causes = [crash for crash in crashes if crash.step == ending.step]
    if not causes or (ending.outcome is Outcome.ERROR and causes[-1].outcome is not Outcome.ERROR):
        return [*crashes, ending]
    if ending.kind.startswith("exit") or ending.outcome not in (Outcome.FAIL, Outcome.HANG):
        return crashes if "memory-limit" not in ending.marks else [*crashes, ending]
    sequel = f"the step then {'hung' if ending.outcome is Outcome.HANG else 'failed: ' + ending.detail}"
    told = replace(causes[-1], sequel=ending.outcome, detail="; ".join(filter(None, [causes[-1].detail, sequel])))
    return [told if crash is causes[-1] else crash for crash in crashes]


def _past_limit(evidence: Evidence, remains: Remains, scenario: Scenario) -> Evidence:
    if remains.limit == "memory":
        signal = "SIGKILL" if remains.exit_code is None else None
        return replace(evidence, signal=signal, marks=frozenset({"memory-limit"}))
    return replace(evidence, outcome=Outcome.HANG, detail=f"still running after {scenario.timeout:g} s")


def _failed_step(evidence: Evidence, remains: Remains) -> Evidence:
    complaint = remains.complaint
    if not complaint:
        return _error(evidence, "a step failed, and its account could not be saved")
    if complaint["outcome"] == Outcome.ERROR:
        return _error(evidence, complaint["message"])
    stack = tuple(complaint.get("stack", "").splitlines())
    evidence = replace(
        evidence, outcome=Outcome.FAIL, kind=complaint["kind"], detail=complaint["message"], python_stack=stack
    )
    loading = complaint.get("loading", "")
    if "status" in complaint:
        return _exited(evidence, int(complaint["status"]), remains, loading)
    if complaint["outcome"] == Outcome.LOAD_ERROR or is_loader_error(evidence.detail):
        return with_load_error(evidence, evidence.detail, loading)
    if evidence.kind == "CalledProcessError":
        return replace(evidence, last_line=telling_lines(remains.step_output.rpartition("Traceback (most")[0]))
    return evidence


def _early_exit(evidence: Evidence, remains: Remains) -> Evidence:
    status = remains.exit_code or 0
    when = "after its last step" if remains.state == EXITING else "before its last step had finished"
    detail = f"the process exited with {status} {when}"
    return _exited(replace(evidence, outcome=Outcome.FAIL, kind=f"exit {status}", detail=detail), status, remains, "")


def _exited(evidence: Evidence, status: int, remains: Remains, loading: str) -> Evidence:
    if refusal := refusal_in(remains.step_output):
        return _error(evidence, refusal)
    words = last_words(remains.step_output)
    if status in _LOADER_EXITS and is_loader_error(words):
        return with_load_error(evidence, words, loading)
    if 128 < status < 160:
        name = signal_name(status - 128, evidence.os)
        hint = f"; shells report {name} that way, but no process of this run was seen to die of it"
        evidence = replace(evidence, detail=evidence.detail + hint)
    # Where no process could be looked into, the output is all that shows a sanitizer's report.
    reported = with_report(evidence, remains.step_output) if status else None
    return reported or replace(evidence, last_line=telling_lines(remains.step_output))


def _without_own_trouble(found: list[Evidence], base: Evidence, remains: Remains, scenario: Scenario) -> list[Evidence]:
    if found and remains.state in (IDLE, STARTING):
        how = found[0].signal or found[0].detail or "it went past its memory limit"
        return [_error(base, f"the interpreter did not reach the first step ({how})")]
    # Writing to /dev/full is how one tests that very error.
    is_deliberate = any("/dev/full" in repr(step.action) for step in scenario.steps) if found else False
    said_so = [each for each in found if _NO_SPACE.search(f"{each.detail} {each.last_line}") and not is_deliberate]
    if not remains.disk_full and not said_so:
        return found
    # A write to a mapped file on a full disk gives SIGBUS. Any other crash stands, whatever else went wrong.
    crashes = [each for each in found if each.outcome is Outcome.CRASH and each.signal != "SIGBUS"]
    kept = [crash for crash in crashes if crash not in said_so]
    return [*kept, _error(base, "the disk was full, so this run says nothing sure about the library")]


def _remarks(remains: Remains, processes: list[Process]) -> list[str]:
    remarks = []
    if names := sorted(set(filter(None, remains.lingering))):
        remarks.append(f"still running {GRACE:g} s after the scenario had ended, and killed: {', '.join(names)}")
    if any(process.was_released for process in processes):
        remarks.append("a debugger or tracer in the run took over some of its processes, and may have hidden a crash")
    return remarks

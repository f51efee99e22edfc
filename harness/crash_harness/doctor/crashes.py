"""Causes each main kind of crash in the specimen library, and checks that the harness diagnoses it correctly."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from crash_harness.documents.document import node_of
from crash_harness.engine import Engine
from crash_harness.model.events import Listener
from crash_harness.model.plan import Environment, Project, Task
from crash_harness.model.results import Cell, Column, Failure
from crash_harness.model.vocabulary import Cause, Checker, Outcome, Phase, Verdict
from crash_harness.spec.scenario import read_scenarios
from crash_harness.system import host

Steps = list[dict[str, Any]]

_HANG_SECONDS = (1, 20)  # The longer timeout is for a machine too slow to reach the hang within the shorter one.
_SLOW_IMPORT = "import time\ntime.sleep(0.02)\n"
_CALL = "import ctypes; ctypes.CDLL({library!r}).{function}()"


class CheckStatus(StrEnum):
    """How the harness's diagnosis of one check compares with the right one."""

    OK = "ok"  #: The diagnosis was the right one.
    LOST = "lost"  #: The check crashed or hung, and the harness missed that.
    MISREAD = "misread"  #: The harness saw a failure, but gave the wrong diagnosis.
    INVENTED = "invented"  #: The check should pass, and the harness reported a failure.
    ERROR = "error"  #: The check could not be run.
    UNSEEN = "unseen"  #: The witness cannot see this crash, so such a run is `incomplete`.


@dataclass(frozen=True)
class Check:
    """Some steps, and how they must end. A cause or a symbol of None accepts any."""

    name: str
    steps: Steps
    cause: Cause | None
    symbol: str | None
    outcome: Outcome = Outcome.CRASH
    phase: Phase = Phase.STEP
    checker: Checker | None = None


@dataclass(frozen=True)
class Result:
    """The result of one check of `doctor`."""

    name: str  #: This says what was checked, such as a NULL pointer.
    finding: CheckStatus  #: This says whether the harness got it right.
    expected: str  #: This is the right diagnosis.
    seen: str  #: This is the diagnosis that the harness gave.


@dataclass(frozen=True)
class MachineChecks:
    """The results of all checks, and what their runs showed about this machine."""

    results: list[Result]
    column: Column
    has_snapshots: bool
    has_source_lines: bool


def examine(tell: Listener) -> MachineChecks:
    of_this_system = [host.WATCHER, host.GUARD] if host.OS == "linux" else [host.MACH_WATCHER]
    for file in (host.SPECIMEN, host.PROOF_SPECIMEN, host.RECORDER, *of_this_system):
        host.require_own(file)
    with tempfile.TemporaryDirectory(prefix="crash-harness-") as name:
        directory = Path(name).resolve()
        (directory / "slow_to_import.py").write_text(_SLOW_IMPORT)
        project = Project(directory)
        checks = list(_checks())
        tasks = [_task(check.name, check.steps, project, check.checker) for check in checks]
        screened = _task("snapshot", [{"python": "import slow_to_import"}, *_calling("add", 1, 2)], project)
        with Engine(project, tell, tasks[0].scenario) as engine:
            cells = [_run(engine, task, check) for task, check in zip(tasks, checks, strict=True)]
            column = engine.setup(tasks[0].environment).column
        # The task is listed twice, because only a prelude that several tasks share gets a snapshot.
        with Engine(project, tell, [screened, screened], snapshots=True) as engine:
            has_snapshots = engine.run(screened).snapshot_runs > 0
    has_source_lines = any(failure.line for cell in cells for failure in cell.failures)
    return MachineChecks(list(map(_result_of, checks, cells)), column, has_snapshots, has_source_lines)


def _checks() -> Iterator[Check]:
    null = Cause.NULL_DEREFERENCE
    yield Check("a sound call", _calling("add", 1, 2), None, None, Outcome.PASS)
    yield Check("a NULL pointer", _calling("read_null_field"), null, "field_of")
    yield Check("a wild pointer", _calling("read_wild"), Cause.BAD_ADDRESS, "read_wild")
    yield Check("a trap instruction", _calling("trap"), Cause.TRAP, "trap")
    yield Check("abort", _calling("plain_abort"), Cause.ABORT, "plain_abort")
    yield Check("a failed assertion", _calling("fail_assertion"), Cause.CHECK_FAILURE, "fail_assertion")
    yield Check("a double free", _calling("free_twice"), Cause.HEAP_CORRUPTION, "free_twice")
    yield Check("a stack overflow", _calling("recurse", 0), Cause.STACK_OVERFLOW, "recurse")
    # In portable mode, Linux lacks the hook with which the recorder gives each thread a signal stack on macOS.
    if not (host.PORTABLE and host.OS == "linux"):
        yield Check("a stack overflow in a thread", _calling("overflow_in_thread"), Cause.STACK_OVERFLOW, "recurse")
    # macOS's own guard allocator keeps no table of blocks, so its fault has no particular cause.
    overrun = Cause.HEAP_CORRUPTION if host.OS == "linux" else None
    yield Check(
        "a heap overflow, under guard", _calling("overrun_block"), overrun, "overrun_block", checker=Checker.GUARD
    )
    yield Check("a crash at exit", _calling("crash_at_exit"), null, "read_null", phase=Phase.EXIT)

    call = _CALL.format(library=str(host.SPECIMEN), function="read_null")
    forked = f"import os\nif not os.fork():\n    {call}\nos.wait()"
    yield Check("a crash in a forked child", [{"python": forked}], null, "read_null")
    yield Check("a crash in a program", [{"run": ["${python}", "-c", call]}], None, None)
    ignored = f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {call!r}])"
    yield Check("a crash in a subprocess", [{"python": ignored}], null, "read_null")
    behind_a_shell = ["/bin/sh", "-c", '"$@"; true', "sh", "${python}", "-c", call]
    yield Check("a crash behind a shell", [{"run": behind_a_shell}], null, "read_null")
    yield Check("a hang", _calling("deadlock"), None, "deadlock", Outcome.HANG)


def _calling(function: str, *arguments: int) -> Steps:
    return [{"load": str(host.SPECIMEN)}, {"call": function, "args": list(arguments)}]


def _task(name: str, steps: Steps, project: Project, checker: Checker | None = None) -> Task:
    document: dict[str, Any] = {"steps": steps}
    if call := next((step for step in steps if "call" in step), None):
        document["declare"] = f"void {call['call']}({', '.join(['int'] * len(call['args'])) or 'void'});"
    (scenario,) = read_scenarios(project.root / "doctor.yaml", name, project, node_of(document))
    return Task(scenario, Environment(str(checker or "host"), checker=checker), 1)


def _run(engine: Engine, task: Task, check: Check) -> Cell:
    if check.outcome is not Outcome.HANG:
        return engine.run(task)
    for seconds in _HANG_SECONDS:
        cell = engine.run(replace(task, scenario=replace(task.scenario, timeout=seconds)))
        if any(failure.step == len(check.steps) for failure in cell.findings):
            break
    return cell


def _result_of(check: Check, cell: Cell) -> Result:
    expected = " in ".join(filter(None, [check.cause or check.outcome, check.symbol]))
    seen = "; ".join(f"{failure.signal or ''} {failure.signature}".strip() for failure in cell.failures)
    return Result(check.name, _status_of(check, cell), expected, seen or cell.note or str(cell.outcome))


def _status_of(check: Check, cell: Cell) -> CheckStatus:
    if check.outcome is not Outcome.PASS and _was_out_of_sight(cell):
        return CheckStatus.UNSEEN
    if cell.verdict is Verdict.INCOMPLETE or cell.outcome in (Outcome.ERROR, Outcome.SKIPPED):
        return CheckStatus.ERROR
    if check.outcome is Outcome.PASS:
        return CheckStatus.INVENTED if cell.failures else CheckStatus.OK
    if cell.outcome in (Outcome.PASS, Outcome.FAIL):
        return CheckStatus.LOST
    return CheckStatus.OK if all(_fits(check, failure) for failure in cell.failures) else CheckStatus.MISREAD


def _was_out_of_sight(cell: Cell) -> bool:
    """Says whether the crash was missed as it must be where the recorder is in no subprocess, and the run knew it."""
    evidence = cell.evidence
    is_refused = cell.outcome is Outcome.PASS and cell.verdict is Verdict.INCOMPLETE
    return host.PORTABLE and is_refused and bool(evidence and evidence.witnessed and evidence.unaccounted)


def _fits(check: Check, failure: Failure) -> bool:
    return (
        failure.outcome is check.outcome
        and failure.phase is check.phase
        and check.cause in (None, failure.cause)
        and check.symbol in (None, failure.symbol)
    )

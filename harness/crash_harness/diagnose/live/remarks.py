"""Collects the remarks on a run, which are worth telling the user but fail nothing."""

import os
from dataclasses import replace

from crash_harness.diagnose.live.guard import BlockCounts, block_counts
from crash_harness.diagnose.live.reference_counts import remarks_on_counts
from crash_harness.diagnose.live.run import FinishedRun
from crash_harness.diagnose.witnesses.record import ProcessRecord
from crash_harness.model.copies import LibraryCopies
from crash_harness.model.results import Failure
from crash_harness.runtimes import RUNTIMES
from crash_harness.worker.supervise import GRACE
from crash_harness.worker.workdir import CHECKER_RECORD


def remarks_on(run: FinishedRun, failures: list[Failure]) -> list[str]:
    readers = [runtime.output_reader() for runtime in RUNTIMES.values()]
    remarks = [remark for reader in readers for remark in reader.remarks(run.scenario, run.base.output)]
    if CHECKER_RECORD in run.raw.records:
        remarks += _notes_on_limits(block_counts(run.raw.kept))
    remarks += remarks_on_counts(run)
    told = {name for failure in failures for name in failure.loaded_twice}
    remarks += [_note_on(copies, run.raw.scratch) for copies in run.base.copies if copies.name not in told]
    if names := sorted(set(filter(None, run.raw.lingering or ()))):
        remarks.append(f"still running {GRACE:g} s after the scenario had ended, and killed: {', '.join(names)}")
    if any(process.was_released for process in run.processes):
        remarks.append("a debugger or tracer in the run took over some of its processes, and may have hidden a crash")
    if any(failure.process == "" for failure in failures):
        remarks += map(_note_on_status, (each for each in run.processes if each.last_name and not each.fault))
    return remarks


def _notes_on_limits(counts: BlockCounts) -> list[str]:
    """Says whose blocks guard left unguarded. The note has no figure, since each repeat would give a different one."""
    if counts.unguarded_of_libraries:
        return ["guard reached a limit, and left some of the libraries' own blocks unguarded"]
    if counts.unguarded_of_python:
        return ["guard reached a limit that left some Python objects unguarded, but none of the libraries' own blocks"]
    return []


def _note_on_status(process: ProcessRecord) -> str:
    return f"only the exit status shows that {process.last_name} died of a signal; tracing would give its frames"


def _note_on(copies: LibraryCopies, scratch: str) -> str:
    """Leaves the scratch directory out of the paths, since it is long and is gone when the note is read."""
    if not scratch:
        return copies.sentence
    prefix = os.path.realpath(scratch) + "/"
    return replace(copies, paths=tuple(path.removeprefix(prefix) for path in copies.paths)).sentence

"""Prints events as lines on stderr: a few in every run, and all of them with --verbose."""

import shlex

from crash_harness.model import events
from crash_harness.model.events import Event, Start
from crash_harness.model.results import ColdCheck, Failure
from crash_harness.model.text import one_line, plural, without_credentials
from crash_harness.model.vocabulary import Verdict
from crash_harness.report import wording
from crash_harness.report.progress import Progress
from crash_harness.worker.snapshot import TOO_QUICK

_MOST_ANNOUNCED = 50
_NO_SNAPSHOT = {
    Start.NO_PRELUDE: "it does not open with a load or an import that other steps follow",
    Start.PRELUDE_USED_ONCE: "too few runs open in the same way",
    Start.PRELUDE_REFUSED: "its opening steps have been refused",
    Start.MEMORY_LIMIT: "`memory:` counts the peak while loading",
}


class Narrator:
    """An event listener that tells the user what the harness is doing."""

    def __init__(self, progress: Progress, verbose: bool) -> None:
        self._progress = progress
        self._verbose = verbose
        self._announced = 0

    def __call__(self, event: Event) -> None:
        lines = self._hunt_lines(event) if isinstance(event, events.Hunting) else self._usual_lines(event)
        if self._verbose:
            lines += _install_details(event) + _run_details(event)
        for line in lines:
            self._progress.say(without_credentials(line))

    def _usual_lines(self, event: Event) -> list[str]:
        match event:
            case events.MatrixAdvanced():
                cells = f"{event.cells:,} of {plural(event.planned_cells, 'cell')}"
                runs = f"{event.runs:,} of {plural(event.planned_runs, 'run')}"
                tests = f"; at test {event.tests:,} of {event.planned_tests:,}" if event.planned_tests else ""
                self._progress.status(f"{cells}, {runs}{tests}", event.runs / max(1, event.planned_runs))
            case events.TrialAdvanced():
                self._progress.status(f"{event.subject}: run {event.run:,}")
            case events.InstallStarted():
                return [f"installing {', '.join(event.packages)}"]
            case events.BuildStarted():
                return [f"building {', '.join(event.packages)}"]
            case events.InstallAwaited():
                return ["waiting for another run, which shares this cache, to finish an install or a build"]
            case events.CommitEntered():
                return [f"trying {event.commit[:12]} {one_line(event.subject, 60)}"]
            case events.ReleaseTried():
                result = event.failure.signature if event.failure else f"passed {plural(event.runs, 'run')}"
                return [f"{event.requirement}: {event.error or result}"]
            case events.CellFinished(cell=cell) if cell.runs and cell.verdict.rank <= Verdict.FIXED.rank:
                self._announced += 1
                if self._announced <= _MOST_ANNOUNCED:
                    return [f"{wording.cell_text(cell)}: {cell.scenario} in {cell.environment}"]
        return []

    def _hunt_lines(self, event: events.Hunting) -> list[str]:
        match event:
            case events.HuntStarted():
                callables = plural(event.callables, "public callable")
                return [f"hunting in {event.package} for {event.seconds:g} s, with seed {event.seed}: {callables}"]
            case events.HuntAdvanced():
                counts = f"{plural(event.calls, 'call')}, {plural(event.bugs, 'bug')}"
                waiting = f", {event.waiting:,} more to confirm" if event.waiting else ""
                time_used = f"{event.elapsed:.0f} of {event.seconds:g} s"
                if event.elapsed > event.seconds:
                    time_used = f"finishing, {event.elapsed - event.seconds:.0f} s over"
                self._progress.status(f"{time_used}: {counts}{waiting}", event.elapsed / event.seconds)
            case events.BugFound():
                return [f"found {event.scenario}: {event.failure.signature}"]
            case events.BatchPlanned() if self._verbose:
                what = f"{event.tactic}{' under guard' * event.is_guarded}, {plural(event.sequences, 'sequence')}"
                return [f"[hunt] batch {event.number}: {what}, digest {event.digest:08x}"]
        return []


def rule_text(failure: Failure) -> str:
    return f"the rule `{failure.rule}` gave the cause {failure.cause}" if failure.rule else "no rule applies"


def _install_details(event: Event) -> list[str]:
    match event:
        case events.HelperStarted():
            return [f"[harness] $ {shlex.join(event.command)}"]
        case events.InstallFinished():
            return [f"[harness] installed {', '.join(event.packages)} in {event.seconds:.1f} s"]
        case events.InstallReused():
            return [f"[harness] {', '.join(event.packages)} is already installed in {event.directory}"]
        case events.CachePruned():
            return [f"[harness] dropped {event.path} from the cache, since it had long been unused"]
        case events.EnvironmentReady(column=column):
            lines = [f"[harness] {column.name} is ready: Python {column.interpreter_build} at {event.python}"]
            lines += [f"[harness] {column.name}: {name} is {version}" for name, version in column.runtimes.items()]
            for name, file in column.libraries.items():
                lines.append(f"[harness] {column.name}: the library {name} is {file.path}")
            if column.watch_reason:
                lines.append(f"[watcher] {column.name}: not in use, since {column.watch_reason}")
            return lines
    return []


def _run_details(event: Event) -> list[str]:
    match event:
        case events.ServerStarted():
            monitor = f"[monitor] {event.environment}: $ {shlex.join(event.interpreter)}, in {event.directory}"
            if event.is_watched:
                return [
                    f"[watcher] {event.environment}: pid {event.pid} traces a new monitor and all below it",
                    monitor,
                ]
            return [f"{monitor}, as pid {event.pid}"]
        case events.RunsStarted():
            cell = f"{event.scenario} in {event.environment}"
            steps = "; ".join(event.steps[event.prelude :])
            return [f"[server] {cell}: {plural(event.count, 'run')} {_start(event)}", f"[child] {cell}: {steps}"]
        case events.SnapshotRefused():
            return [f"[server] {event.scenario} in {event.environment}: no snapshot, {_refusal(event.objections)}"]
        case events.ColdChecked():
            return [f"[harness] {event.scenario} in {event.environment}: {_cold_check(event.check)}"]
        case events.BugSeen(failure=failure):
            return [f"[harness] {event.scenario} in {event.environment}: {failure.signature} ({rule_text(failure)})"]
    return []


def _start(event: events.RunsStarted) -> str:
    if event.start is Start.SNAPSHOT:
        return f"to be forked from a snapshot taken after: {'; '.join(event.steps[: event.prelude])}"
    if event.wrapper:
        return f"in a new interpreter under $ {shlex.join(event.wrapper)}"
    if event.start is Start.COLD:
        return "in a new interpreter"
    return f"forked with no snapshot, since {_NO_SNAPSHOT[event.start]}"


def _refusal(objections: tuple[str, ...]) -> str:
    if not objections:
        return "since the opening steps did not pass, or the server was killed"
    if TOO_QUICK in objections:
        return "since the opening steps are too quick to be worth one"
    return f"since the opening steps changed what a fork would lose or share: {', '.join(objections)}"


def _cold_check(check: ColdCheck) -> str:
    result = check.failures[0].signature if check.failures else "passed"
    return f"checked with {plural(check.runs, 'cold run')}: {result}"

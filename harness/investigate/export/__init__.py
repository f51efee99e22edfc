"""Stand-alone reproducers, and the check that one fails as its scenario does."""

import os
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

from harness.diagnose.identity.compare import Leeway, compare
from harness.diagnose.machinery import library_frames
from harness.execute.host import run_helper
from harness.execute.packages import applicable
from harness.execute.runtime import Runtime
from harness.investigate.trials import Trial, Trials
from harness.model.errors import Trouble
from harness.model.plan import Step
from harness.model.results import Failure
from harness.model.text import one_line
from harness.model.vocabulary import Outcome

_CFFI = ("cffi", "pycparser", "_cffi_backend")


def heading(trial: Trial, failure: Failure, runtime: Runtime, commands: list[str]) -> list[str]:
    """The lines of the comment at the top of the file."""
    variables = [f"{name}={shlex.quote(value)}" for name, value in (runtime.column.env | trial.scenario.env).items()]
    emulator = [os.path.basename(runtime.emulator[0]), *runtime.emulator[1:]] if runtime.emulator else []
    libraries = [runtime.column.libraries[name] for name in trial.scenario.libraries]
    lines = [trial.scenario.title or trial.scenario.name, "", f"Expected: {failure.signal or ''} {failure.signature}"]
    lines.append(f"Seen in {failure.count} of {trial.runs} runs on {runtime.column.platform}.")
    lines += [f"Library: {os.path.basename(f.path or '')} {f.version or ''}, SHA-256 {f.sha256}" for f in libraries]
    packages = applicable(trial.environment.packages, runtime.column.interpreter or "")
    lines += [f"Packages: {' '.join(packages)}"] * bool(packages)
    return [
        *map(one_line, lines),
        "",
        *map(one_line, [*commands[:-1], " ".join([*variables, *emulator, commands[-1]])]),
    ]


def verify(trials: Trials, original: Trial, failure: Failure, file: Path, language: str) -> tuple[bool, str]:
    """Runs the file as a program of its own. Returns whether it failed in the same way, and what happened."""
    runtime, scenario = trials.engine.runtime(original.environment), original.scenario
    with tempfile.TemporaryDirectory(prefix="crash-harness-") as directory:
        command = [*runtime.command, str(file.resolve())]
        if language == "c":
            command = [f"{directory}/reproducer"]
            compiler = shlex.split(os.environ.get("CC", "cc"))
            built = run_helper([*compiler, "-g", "-x", "c", str(file.resolve()), "-o", command[0], "-ldl"])
            if built.returncode:
                raise Trouble(f"{file} does not compile: {one_line(built.stderr, 600)}")
        elif scenario.compiled:
            for entry in Path(runtime.cffi_path).iterdir():
                if entry.name.partition(".")[0] in _CFFI:
                    Path(directory, entry.name).symlink_to(entry)
            path = os.pathsep.join(filter(None, [(runtime.variables | scenario.env).get("PYTHONPATH"), directory]))
            scenario = replace(scenario, env=scenario.env | {"PYTHONPATH": path})
        step = Step("run", f"run {file.name}", 1, {"kind": "run", "command": command})
        trial = Trial(replace(scenario, steps=(step,), compiled=None), original.environment)
        trials.doing = f"checking {file}"

        def recurs(trial: Trial) -> bool:
            return any(_alike(failure, seen) for seen in trial.tally.failures)

        trials.run(trial, max(3, original.runs_to_be_sure()), recurs)
    return recurs(trial), trial.error or (trial.failure.signature if trial.failure else f"it passed {trial.runs} runs")


def _alike(wanted: Failure, seen: Failure) -> bool:
    if wanted.outcome is Outcome.FAIL:  # the reproducer can only exit, and print the exception or the wrong value
        return seen.outcome is Outcome.FAIL and wanted.explanation.split()[0].rstrip(":") in seen.output
    own_frames = library_frames(wanted.frames)
    if not wanted.symbol or not own_frames or wanted.outcome is Outcome.HANG:
        # With none of the library's frames on the stack, the reproducer's own `main` gets the blame.
        tops = [[(frame.module, frame.symbol) for frame in failure.frames[:1]] for failure in (wanted, seen)]
        same_place = seen.module == wanted.module if own_frames else not wanted.symbol or tops[0] == tops[1]
        return (wanted.outcome, wanted.signal, wanted.cause) == (seen.outcome, seen.signal, seen.cause) and same_place
    return compare(wanted, seen, Leeway.EVIDENCE).same

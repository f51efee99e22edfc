"""Chooses the language and the heading of a stand-alone reproducer, and checks that it fails as its scenario does."""

import os
import re
import shlex
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from crash_harness.diagnose.identity.compare import Leeway, compare
from crash_harness.diagnose.ignored_frames import library_frames
from crash_harness.investigate.titles import own_title
from crash_harness.investigate.trials import Trial, Trials
from crash_harness.model.errors import BadInput
from crash_harness.model.plan import Scenario, Step
from crash_harness.model.results import Failure
from crash_harness.model.secrets import is_secret_name
from crash_harness.model.setup import Setup
from crash_harness.model.text import one_line
from crash_harness.model.vocabulary import Checker, Outcome
from crash_harness.runtimes import RUNTIMES
from crash_harness.runtimes.program import Program
from crash_harness.runtimes.python import Python
from crash_harness.runtimes.runtime import Exporter
from crash_harness.sources.pypi.environments import applicable
from crash_harness.worker.actions import Instruction, RunCode, RunProgram, RunScript
from crash_harness.worker.operands import Constant

# The scenario's own rate says little about a reproducer's. A few failures in a row may have been luck, and another
# program has another heap and another timing. The runs stop as soon as the failure recurs.
_FEWEST_RUNS = 30
_MOST_FURTHER_RUNS = 300
_MOST_SECONDS = 20.0


def exporter_for(language: str, scenario: Scenario) -> Exporter:
    """Returns the language's exporter. Raises BadInput if no step of the scenario can be written in that language."""
    runtime = next(runtime for runtime in RUNTIMES.values() if language in runtime.languages)
    others = [each for name in scenario.runtimes if name != runtime.name for each in RUNTIMES[name].languages]
    has_only_programs = scenario.runtimes == [Program.name] and runtime.name == Python.name
    if runtime.name not in scenario.runtimes and not has_only_programs:
        advice = " or ".join(f"--lang {each}" for each in others or Python.languages)
        raise BadInput(f"{scenario.name} has no step that can be written as {language}; try {advice}")
    exporter = runtime.exporter(language)
    assert exporter is not None
    return exporter


def languages_for(scenario: Scenario) -> Mapping[str, str]:
    """Returns the languages that suit the scenario, the plainest first, each with the usual name of its file."""
    runtimes = [RUNTIMES[name] for name in scenario.runtimes if RUNTIMES[name].languages]
    driven = [runtime for runtime in runtimes if runtime.name != Python.name]
    return driven[0].languages if driven else Python.languages


def heading(trial: Trial, failure: Failure, setup: Setup, commands: list[str]) -> list[str]:
    """Returns the lines of the comment at the top of the reproducer."""
    column = setup.column
    lines = [
        own_title(trial.scenario) or trial.scenario.name,
        "",
        f"Expected: {failure.signal or ''} {failure.signature}",
        f"Seen in {failure.count} of {trial.runs} runs on {column.platform}.",
    ]
    for name in trial.scenario.libraries:
        file = column.libraries[name]
        lines.append(f"Library: {os.path.basename(file.path or '')} {file.version or ''}, SHA-256 {file.sha256}")
    if packages := applicable(trial.environment.packages, column.interpreter or ""):
        lines.append(f"Packages: {' '.join(packages)}")
    if column.checker is Checker.REFS:
        lines.append("Seen under the checker refs. It may crash only if its steps are run many times in one process.")
    elif column.checker:
        lines.append(f"Seen under the checker {column.checker}. It may pass without one, so run it under valgrind.")
    if column.stress:
        lines.append(f"Seen under the stress {column.stress}, which this file does not apply. It may pass without it.")
    lines += [f"Runtime: {name} {version}" for name, version in column.runtimes.items()]

    prefix = [f"{name}={_for_a_shell(name, value)}" for name, value in (column.env | trial.scenario.env).items()]
    if setup.wrapper:
        program, *arguments = setup.wrapper.command
        prefix += [os.path.basename(program), *arguments]
    *preparations, start = commands
    lines += ["", *preparations, " ".join([*prefix, start])]
    return [one_line(line) for line in lines]


def _for_a_shell(variable: str, value: str) -> str:
    """Quotes a value, and keeps its references to variables. A secret becomes a reference, since the file is shared."""
    if is_secret_name(variable):
        return f'"${variable}"'
    refers = any(name in os.environ for name in re.findall(r"\$\{?(\w+)", value))
    return f'"{value}"' if refers and not re.search(r'["`\\!]|\$[($]', value) else shlex.quote(value)


def verify(trials: Trials, original: Trial, failure: Failure, file: Path, exporter: Exporter) -> tuple[bool, str]:
    """Runs the file as a program of its own. Returns whether it failed in the same way, and what happened."""

    def recurrence(trial: Trial) -> Failure | None:
        return next((seen for seen in trial.tally.failures if _alike(failure, seen)), None)

    setup = trials.engine.setup(original.environment)
    with tempfile.TemporaryDirectory(prefix="crash-harness-") as directory:
        launch = exporter.build(original.scenario, setup, file.resolve(), Path(directory))
        action = RunProgram([Constant(word) for word in launch.command])
        libraries = frozenset(original.scenario.libraries)
        step = Step(Program.name, f"run {file.name}", Instruction(action), libraries=libraries)
        env = original.scenario.env | launch.env
        scenario = replace(original.scenario, steps=(step,), params={}, declarations=None, env=env, is_suite=False)
        trials.doing = f"checking {file}"
        trial = Trial(scenario, original.environment)
        trials.run(trial, max(_FEWEST_RUNS, original.runs, original.runs_to_be_sure()), recurrence)
        trials.run(trial, _MOST_FURTHER_RUNS, lambda trial: recurrence(trial) or trial.seconds > _MOST_SECONDS)
    if seen := recurrence(trial):
        # A program's `fail` is only its exit code, so the scenario's own words say more.
        return True, trial.error or (failure.explanation if failure.outcome is Outcome.FAIL else seen.signature)
    if trial.failure:
        return False, trial.error or f"{trial.failure.signature}, in {trial.failure.count} of {trial.runs} runs"
    return False, trial.error or f"it passed {trial.runs} runs"


def _alike(wanted: Failure, seen: Failure) -> bool:
    if wanted.outcome is Outcome.FAIL:  # A reproducer can only print the exception or the wrong value, and exit.
        return seen.outcome is Outcome.FAIL and wanted.explanation.split()[0].rstrip(":") in seen.output
    own_frames = library_frames(wanted.frames)
    if wanted.symbol and own_frames and wanted.outcome is not Outcome.HANG:
        return compare(wanted, seen, Leeway.EVIDENCE).same
    if (wanted.outcome, wanted.signal, wanted.cause) != (seen.outcome, seen.signal, seen.cause):
        return False
    if own_frames:
        return seen.module == wanted.module
    # With none of the library's frames on the stack, the reproducer's own `main` gets the blame.
    return not wanted.symbol or _top_function(wanted) == _top_function(seen)


def _top_function(failure: Failure) -> tuple[str | None, str | None] | None:
    return (failure.frames[0].module, failure.frames[0].symbol) if failure.frames else None


def files_beside(scenario: Scenario) -> list[str]:
    """Returns the file names of the user's own modules that the scenario imports, which a reproducer does not hold."""
    names = []
    for step in scenario.steps:
        if isinstance(step.action, RunCode):
            names += [path.name for path in step.sources]
        elif isinstance(step.action, RunScript):
            names += [path.name for path in step.sources[1:]]
    return list(dict.fromkeys(names))

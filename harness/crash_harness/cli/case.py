"""The start that all investigations share: choosing one row and its columns, and opening an engine to run it."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from crash_harness.cli.options.investigating import CaseOptions
from crash_harness.cli.out_files import refuse_foreign_file
from crash_harness.engine import Engine
from crash_harness.engine.scaffolds import columns_of_scaffold
from crash_harness.engine.suites.listing import with_tests
from crash_harness.investigate.suite_rows import SuiteRow
from crash_harness.investigate.trials import Trials
from crash_harness.model.errors import BadInput
from crash_harness.model.naming import TEST_MARK
from crash_harness.model.plan import Environment, Project, Scenario, Task, under
from crash_harness.model.text import one_line, plural
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report.narration import Narrator
from crash_harness.report.progress import Progress
from crash_harness.spec.discovery import load_scenarios, open_project
from crash_harness.spec.selection import choose_environments
from crash_harness.system.host import PLATFORM


@dataclass(frozen=True)
class Case:
    """The row under investigation, and the columns in which it may be run."""

    project: Project
    scenario: Scenario
    environments: list[Environment]
    trials: Trials
    progress: Progress
    suite_row: SuiteRow | None = None  # This is set if the row is a test, and `scenario` then runs what that needs too.

    @property
    def needs_other_tests(self) -> bool:
        return self.suite_row is not None and len(self.suite_row.rows) > 1


@contextmanager
def open_case(options: CaseOptions, out: Path | None = None, is_confined: bool = False) -> Iterator[Case]:
    project = open_project(options.config, [options.scenario])
    scenario = _one_row(project, options.scenario)
    if scenario.binary:
        raise BadInput(f"{options.scenario} only reads a file, so it has no steps to look into; `run` shows its faults")
    inputs = [*scenario.sources, project.file] if project.file else scenario.sources
    if out and out.exists() and any(map(out.samefile, inputs)):
        raise BadInput(f"--out {out} is one of the inputs, which are never changed")
    if out:
        refuse_foreign_file(out)
    names = [options.environment] if options.environment else []
    if scenario.reported and not names:
        environments = columns_of_scaffold(scenario, project, options.columns)
    else:
        environments = choose_environments(project, names, options.columns)
    environments = [under(environment, options.conditions) for environment in environments]
    covering = [each for each in environments if each.covers(scenario.name, PLATFORM)]
    environments = covering or environments
    progress = Progress()
    with Engine(project, Narrator(progress, options.verbose), scenario) as engine:
        try:
            suite_row = None
            if scenario.is_suite and not (test := _one_test(engine, scenario, environments, options.scenario)).is_suite:
                suite_row = SuiteRow(scenario, test)
                progress.say("seeing whether it needs other tests of its suite")
                suite_row.find_what_it_needs(engine, environments)
                scenario = suite_row.scenario
            trials = Trials(engine, options.repeat, is_confined)
            yield Case(project, scenario, environments, trials, progress, suite_row)
        finally:
            progress.clear()


def _one_test(engine: Engine, suite: Scenario, environments: list[Environment], name: str) -> Scenario:
    """Returns the named test from the first column that can list the suite.

    If no column can, this returns the suite itself, whose run then shows why.
    """
    for environment in environments:
        whole_suite = Task(suite, replace(environment, only=(), excepted=()), 1)
        tests = [task.scenario for task in with_tests(engine, [whole_suite]).tasks]
        if len(tests) > 1:
            example = shlex.quote(name.partition(TEST_MARK)[0] + tests[-1].variant)
            raise BadInput(f"{name} has {len(tests):,} rows; name one, as in {example}")
        if not tests[0].is_suite:
            return tests[0]
    return suite


def _one_row(project: Project, name: str) -> Scenario:
    scenarios = load_scenarios(project, [name])
    is_script_with_tests = [each.is_suite for each in scenarios] in ([False, True], [True, False])
    if is_script_with_tests and scenarios[0].path == scenarios[1].path:
        return next(each for each in scenarios if not each.is_suite)  # A test would be named as FILE::TEST.
    if len(scenarios) == 1:
        return scenarios[0]
    if scenarios and all(scenario.path == scenarios[0].path for scenario in scenarios):
        example = shlex.quote(name + scenarios[0].variant)
        raise BadInput(f"{name} has {len(scenarios):,} rows; name one, as in {example}")
    raise BadInput(f"{name} holds {plural(len(scenarios), 'scenario')}; name one")


def until_interrupted(case: Case, work: Callable[[], None]) -> ExitCode:
    try:
        work()
    except KeyboardInterrupt:
        case.progress.say("interrupted; this is the best answer so far")
        return ExitCode.INTERRUPTED
    return ExitCode.OK


def say(text: str = "", indent: str = "") -> None:
    print(indent + one_line(text, 1000))

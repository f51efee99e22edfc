"""`explore`, `minimize`, `bisect`, `export` and `debug`."""

import json
import shlex
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.version import Version

from harness.engine import Engine
from harness.execute.host import PLATFORM
from harness.execute.interpreters import find_python
from harness.investigate import debug as debugging
from harness.investigate.bisect import Bisection, releases_between, requires
from harness.investigate.drafts import Drafts, code_of
from harness.investigate.explore import Explorer
from harness.investigate.export import heading, verify
from harness.investigate.export.c import write_c
from harness.investigate.export.python import write_python
from harness.investigate.minimize import Minimizer
from harness.investigate.trials import Trials
from harness.model.errors import BadInput
from harness.model.plan import Environment, Project, Scenario
from harness.model.text import one_line, plural
from harness.model.vocabulary import ExitCode
from harness.report.progress import Progress
from harness.report.storage import write_file
from harness.spec.discovery import load_scenarios, open_project
from harness.spec.selection import choose_environments


@dataclass(frozen=True)
class _Case:
    project: Project
    scenario: Scenario
    environments: list[Environment]
    trials: Trials


@contextmanager
def _case(options: Namespace) -> Iterator[_Case]:
    project = open_project(options.config, [options.scenario])
    scenarios = load_scenarios(project, [options.scenario])
    if len(scenarios) != 1:
        raise BadInput(f"{options.scenario} holds {plural(len(scenarios), 'scenario')}; name one")
    scenario = scenarios[0]
    inputs = [project.file, scenario.path, *(step.action["path"] for step in scenario.steps if step.kind == "script")]
    if "out" in options and options.out.exists() and any(path and options.out.samefile(path) for path in inputs):
        raise BadInput(f"--out {options.out} is one of the inputs, which are never changed")
    environments = choose_environments(project, [options.environment] if options.environment else [], options.packages)
    environments = [each for each in environments if each.covers(scenario.name, PLATFORM)] or environments
    progress = Progress()
    with Engine(project, progress.say, cold=getattr(options, "cold", False)) as engine:
        try:
            yield _Case(project, scenario, environments, Trials(engine, progress, getattr(options, "repeat", None)))
        finally:
            progress.clear()


def _until_interrupted(case: _Case, work: Callable[[], None]) -> ExitCode:
    try:
        work()
    except KeyboardInterrupt:
        case.trials.progress.say("interrupted; this is the best answer so far")
        return ExitCode.INTERRUPTED
    return ExitCode.OK


def _say(*lines: str) -> None:
    print("\n".join(line[: len(line) - len(line.lstrip(" "))] + one_line(line, 1000) for line in lines))


def explore(options: Namespace) -> int:
    with _case(options) as case:
        first = case.trials.first_failing(case.scenario, case.environments)
        explorer = Explorer(case.trials, Drafts(case.scenario, case.project), first)
        code = _until_interrupted(case, lambda: explorer.run(options.budget))
    answer = explorer.answer()
    if options.json:
        print(json.dumps(answer, indent=2))
        return code
    _say(f"Steps, in {answer['environment']}:", *(f"  {n} {label}" for n, label in enumerate(answer["steps"], 1)))
    _say("Orders" + (" (all that the names allow):" if answer["exhaustive"] else " (--budget allows more):"))
    for order in answer["orders"]:
        result = f"{order['failed']} of {order['runs']} failed" + f": {order['signature']}" * bool(order["signature"])
        _say(f"  {' '.join(map(str, order['order']))}: {order['outcome']}, {result}")
    _say("", f"{case.scenario.name}: {answer['finding']}")
    return code


def minimize(options: Namespace) -> int:
    with _case(options) as case:
        steps = case.scenario.steps
        if options.out.suffix == ".py" and (len(steps) > 1 or code_of(steps[0], case.scenario.here) is None):
            raise BadInput("only a single script or Python step can be written as .py; give --out a .yaml name")
        original, failure = case.trials.failing(case.scenario, case.environments)
        case.trials.progress.say(
            f"{failure.count} of {original.runs} runs in {original.environment.name}: {failure.signature}"
        )
        minimizer = Minimizer(case.trials, Drafts(case.scenario, case.project), original, failure)
        code = _until_interrupted(case, minimizer.run)
    write_file(options.out, minimizer.text(options.out))
    _say(f"Wrote {options.out}: {len(minimizer.steps)} of {plural(len(steps), 'step')}, with the same signature.")
    _say(*(f"  {number} {step.label}" for number, step in enumerate(minimizer.scenario.steps, 1)))
    return code


def bisect(options: Namespace) -> int:
    versions = _versions(options)
    with _case(options) as case:
        bases = [*case.environments, Environment("", case.scenario.crashed_with)]
        fitting = [base for base in bases if any(requires(text, options.package) for text in base.packages)]
        base = bases[0] if options.environment or options.packages or not fitting else fitting[0]
        if not options.versions:
            versions = releases_between(case.project.root, find_python(base.python), options.package, *versions)
            case.trials.progress.say(f"{plural(len(versions), 'release')}: {', '.join(versions)}")
        bisection = Bisection(case.trials, case.scenario, base, options.package)
        code = _until_interrupted(case, lambda: bisection.run(versions))
    answer = bisection.answer()
    if options.json:
        print(json.dumps(answer, indent=2))
    else:
        for run in answer["runs"]:
            counts = f", {run['failed']} of {run['runs']} failed" * (run["result"] != "skipped")
            _say(f"{run['version']}: {run['result']}{counts}" + f": {run['detail']}" * bool(run["detail"]))
        verb = {"broke": "It broke", "fixed": "It was fixed"}.get(answer["change"])
        between = f"{verb} between {options.package} {answer['before']} and {answer['after']}."
        _say("", between if verb else "No change was found: no two of these releases differ in the one failure.")
    return code or (ExitCode.OK if answer["change"] else ExitCode.INCOMPLETE)


def _versions(options: Namespace) -> list[str]:
    ends = [end for end in (options.first, options.last) if end]
    if len(ends) != (0 if options.versions else 2):
        raise BadInput("give either --versions V,V,... or both --from V and --to V")
    versions = ends or options.versions.replace(",", " ").split()
    try:
        distinct = {Version(text): text for text in versions}
        Requirement(f"{options.package}==1")
    except ValueError as error:
        raise BadInput(f"--package takes a name, and each release is a version: {error}") from None
    if len(distinct) < 2:
        raise BadInput("bisect needs at least two different releases")
    return list(distinct.values())


def export(options: Namespace) -> int:
    with _case(options) as case:
        trial, failure = case.trials.failing(case.scenario, case.environments)
        runtime, name = case.trials.engine.runtime(trial.environment), shlex.quote(options.out.name)
        if options.lang == "c":
            write, commands = write_c, [f"cc -g {name} -o reproducer -ldl", "./reproducer"]
        else:
            write, commands = write_python, ["pip install cffi"] * bool(case.scenario.compiled) + [f"python {name}"]
        text, omitted = write(case.scenario, runtime, heading(trial, failure, runtime, commands))
        write_file(options.out, text)
        _say(f"Wrote {options.out}.", *(f"Left out {step}" for step in omitted))
        same, happened = verify(case.trials, trial, failure, options.out, options.lang)
    _say(f"It fails in the same way: {happened}" if same else f"It does NOT fail as the scenario does: {happened}")
    return ExitCode.OK if same else ExitCode.INCOMPLETE


def debug(options: Namespace) -> int:
    with _case(options) as case:
        debugger = debugging.find_debugger(options.debugger)
        trial = case.trials.first_failing(case.scenario, case.environments)
        runtime, failure = case.trials.engine.runtime(trial.environment), trial.failure
        seen = failure.signature if failure else f"it passed {plural(trial.runs, 'run')}"
        case.trials.progress.say(f"in {trial.environment.name}, without the debugger: {seen}")
    debugging.debug(runtime, case.scenario, debugger, failure.step if failure else None)
    return ExitCode.OK

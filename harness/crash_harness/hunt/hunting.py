"""Carries out a hunt, from the artifact to the cells of its bugs."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from crash_harness.engine import Engine
from crash_harness.execute.seal import require_seal, sealed
from crash_harness.execute.setup import Needs, set_up
from crash_harness.hunt.agents import Agents
from crash_harness.hunt.batches import Stop
from crash_harness.hunt.cold_runs import ColdRuns
from crash_harness.hunt.confirming import Confirmer, Fate, HuntedBug
from crash_harness.hunt.project import HuntProject
from crash_harness.hunt.search import ApiSearch
from crash_harness.hunt.workers import Workers
from crash_harness.model.api import Standing
from crash_harness.model.errors import BadInput, Trouble, suggest
from crash_harness.model.events import HuntStarted, Listener
from crash_harness.model.pass_evidence import HuntEvidence
from crash_harness.model.plan import Environment, Project, Task
from crash_harness.model.results import Cell, Column
from crash_harness.model.setup import Setup
from crash_harness.probe.columns import column_for
from crash_harness.runtimes import RUNTIMES
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.runtimes.hunting.example_files import SCENARIO_SUFFIXES
from crash_harness.runtimes.hunting.hunter import HuntedPackage, Hunter, SurveyRequest
from crash_harness.runtimes.hunting.scope import HuntScope
from crash_harness.sources import source_of
from crash_harness.system.host import run_helper
from crash_harness.worker import workdir

_SURVEY_SECONDS = 300
_HOST = HuntCondition.PLAIN.value
_NO_TIME = "The hunt ended before it could try this again."
_DOUBTS = {
    Fate.REFUSED: "This crashed after the seal had refused it something. `run` has no seal, so read it first.",
    Fate.UNREPRODUCED: "This crashed once during the hunt, and never in a new process.",
}


@dataclass(frozen=True)
class HuntRequest:
    """What the user asked to hunt in. Each package is given as a requirement, with any path made absolute."""

    target: str
    needs: tuple[str, ...]
    seconds: float
    seed: int
    modules: tuple[str, ...]
    skips: tuple[str, ...]
    examples: tuple[Path, ...]
    workers: int
    is_verbose: bool


@dataclass(frozen=True)
class HuntOutcome:
    """All that a hunt has to report. Each bug has a task and a cell, in the same order."""

    project: Project
    tasks: list[Task]
    cells: list[Cell]
    codes: dict[str, str]  # This has the code of each scenario, by its name.
    columns: dict[str, Column]
    evidence: HuntEvidence
    problems: list[str]
    was_interrupted: bool


def hunt(request: HuntRequest, make_directory: Callable[[], Path], tell: Listener) -> HuntOutcome:
    """`make_directory` gives the project's place, once the request is known to be good. Raises BadInput or Trouble."""
    runtime = RUNTIMES[source_of(request.target).runtime]
    hunter = runtime.hunter()
    if hunter is None:
        raise BadInput(f"hunt cannot learn the API of {request.target}")
    examples = tuple(_example_files(request.examples, hunter))
    require_seal()
    with _own_directory() as directory:
        column = hunter.column(column_for(_HOST, [request.target, *request.needs]))
        setup = set_up(column, Project(Path.cwd()), Needs(runtimes=frozenset([runtime.name])), directory.name, tell)
        scope = HuntScope(request.modules, request.skips)
        run_sealed = partial(_run_sealed, _ready(setup), directory)
        package = hunter.survey(SurveyRequest(request.target, setup, scope, examples, directory, run_sealed, tell))
        _check_the_scope(scope, package)
        requirements = [package.pinned, *request.needs]
        pinned = hunter.column(column_for(_HOST, requirements))
        project = HuntProject(make_directory(), directory / "drafts", pinned, requirements, package.step_key)
        return _Hunt(request, package, project, tell).run(directory, runtime.name)


class _Hunt:
    """A hunt in a package that has been surveyed."""

    def __init__(self, request: HuntRequest, package: HuntedPackage, project: HuntProject, tell: Listener) -> None:
        self._request = request
        self._package = package
        self._project = project
        self._tell = tell
        self._search = ApiSearch(package, request.seed)

    def run(self, directory: Path, runtime: str) -> HuntOutcome:
        request, environments = self._request, self._project.project.environments
        with Engine(self._project.project, self._tell, Needs(runtimes=frozenset([runtime]))) as engine:
            plain, guarded = (_ready(engine.setup(environments[name])) for name in (_HOST, HuntCondition.GUARD))
            agents = [Agents(self._package, plain, guarded, directory) for _ in range(request.workers)]
            cold = ColdRuns(engine, self._project, self._package)
            confirmer = Confirmer(cold, self._project, self._package, self._tell)
            workers = Workers(self._package, self._search, cold, confirmer, request.seconds, self._tell)
            workers.is_verbose = request.is_verbose
            callables = len(self._search.knowledge.catalog.public_names())
            self._tell(HuntStarted(self._package.name, callables, request.seconds, request.seed))
            was_interrupted = False
            try:
                if callables:
                    workers.run(agents)
            except KeyboardInterrupt:
                was_interrupted = True
            unsettled = workers.stop(partial(_end_all, agents, engine))
            in_use = {bug.cell.environment for bug in confirmer.bugs}
            columns = {name: engine.setup(environments[name]).column for name in {_HOST, *in_use}}
        for reproduction in unsettled:
            self._project.add_unconfirmed(reproduction, _NO_TIME)
        for fate, doubt in _DOUBTS.items():
            for reproduction in workers.settler.settled_as(fate):
                self._project.add_unconfirmed(reproduction, doubt)
        bugs = sorted(confirmer.bugs, key=lambda bug: bug.scenario.name)
        tasks = [self._finished(bug, environments[bug.cell.environment]) for bug in bugs]
        self._project.write_columns(in_use)
        evidence = self._evidence(workers, len(unsettled))
        problems = [*workers.problems, *(["the hunt was interrupted"] if was_interrupted else [])]
        cells = [bug.cell for bug in bugs]
        codes = {bug.scenario.name: bug.reproduction.code for bug in bugs}
        return HuntOutcome(self._project.project, tasks, cells, codes, columns, evidence, problems, was_interrupted)

    def _finished(self, bug: HuntedBug, environment: Environment) -> Task:
        return Task(self._project.finish(bug.scenario, bug.repeat, bug.other_ways), environment, bug.cell.runs)

    def _evidence(self, workers: Workers, unconfirmed: int) -> HuntEvidence:
        search, stress_runs = self._search, workers.stress_runs
        settled = {fate: workers.settler.settled_as(fate) for fate in Fate}
        names = {fate: {each.subject for each in reproductions} for fate, reproductions in settled.items()}
        public, reached, returned = search.knowledge.catalog.public_names(), search.reached(), search.returned()
        left_out = {**self._package.api.left_out, "asked for the network": list(search.stopped_in[Stop.NETWORK])}
        return HuntEvidence(
            self._package.name,
            self._request.seed,
            round(workers.elapsed, 1),
            search.calls,
            search.guarded_calls,
            callables=len(public),
            never_reached=tuple(sorted(public - reached)),
            never_returned=tuple(sorted((public & reached) - returned)),
            left_out={reason: tuple(sorted(each)) for reason, each in left_out.items() if each},
            too_slow=tuple(sorted(search.stopped_in[Stop.SLOW] | stress_runs.too_slow)),
            refused=tuple(sorted(names[Fate.SHORTAGE] | search.stopped_in[Stop.OTHER])),
            unreproduced=len(settled[Fate.UNREPRODUCED]),
            not_the_packages=len(settled[Fate.NOT_THE_PACKAGES]),
            unconfirmed=unconfirmed,
            unreproduced_in=tuple(sorted(names[Fate.UNREPRODUCED])),
            crashed_after_a_refusal=tuple(sorted(names[Fate.REFUSED])),
            tried_under={condition.value: len(tried) for condition, tried in stress_runs.tried.items()},
            errors_under={condition.value: error for condition, error in stress_runs.errors.items()},
        )


def _end_all(agents: Sequence[Agents], engine: Engine) -> None:
    for each in agents:
        each.dismiss()
    engine.runner.close()


@contextmanager
def _own_directory() -> Iterator[Path]:
    directory = os.path.realpath(tempfile.mkdtemp(prefix="crash-harness-"))
    try:
        os.mkdir(f"{directory}/cache")
        os.mkdir(f"{directory}/drafts")
        yield Path(directory)
    finally:
        workdir.remove(directory)  # A call may have left files of any depth and with any permissions.


def _ready(setup: Setup) -> Setup:
    if reason := setup.error or setup.skipped or next(iter(setup.lacking_toolchains.values()), None):
        raise Trouble(reason)
    return setup


def _run_sealed(setup: Setup, directory: Path, command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    scratch = Path(tempfile.mkdtemp(prefix="survey-", dir=directory))
    words, variables = sealed(command, setup.variables | {"TMPDIR": str(scratch)}, str(directory))
    return run_helper(words, variables, _SURVEY_SECONDS, directory=scratch)


def _example_files(paths: Sequence[Path], hunter: Hunter) -> Iterator[Path]:
    suffixes = (*hunter.example_suffixes, *SCENARIO_SUFFIXES)
    for path in paths:
        if path.is_file():
            yield path.absolute()
        elif not path.is_dir():
            raise BadInput(f"--examples {path}: no such file or directory")
        elif files := [file for file in sorted(path.rglob("*")) if file.suffix.lower() in suffixes and file.is_file()]:
            yield from (file.absolute() for file in files)
        else:
            raise BadInput(f"--examples {path} holds no file that ends in {', '.join(suffixes)}")


def _check_the_scope(scope: HuntScope, package: HuntedPackage) -> None:
    """Refuses a --module or a --skip that fits nothing, since a misspelt --skip would let the hunt make that call."""
    operations = [*package.api.functions, *(method for each in package.api.types for method in each.methods)]
    names = {
        operation.name
        for operation in operations
        if operation.name.count(".") and operation.standing is not Standing.EXTRA
    }
    for module in scope.unused_modules():
        raise BadInput(f"--module {module}: {package.name} has nothing public there{_advice_on(module, names)}")
    for pattern in scope.unused_skips():
        members = sorted({name.rpartition(".")[2] for name in names})
        raise BadInput(f"--skip {pattern} fits nothing in {package.name}{suggest(pattern, members, list_all=False)}")


def _advice_on(module: str, callables: set[str]) -> str:
    """Suggests a full name. A bug is named without its package, so users often leave the package out."""
    holders = {name.rsplit(".", cut)[0] for name in callables for cut in (1, 2)}
    nearest = suggest(module, sorted(holders | callables), list_all=False) or suggest(module, sorted(holders))
    return nearest or "; give the full name, as in PACKAGE.CLASS.METHOD"

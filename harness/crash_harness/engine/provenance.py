"""Records what a run is going to test, in the results that the run starts from."""

import hashlib
import os
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from crash_harness import __version__
from crash_harness.engine.scenario_files import file_and_lines
from crash_harness.engine.suites.listing import ListedSuites
from crash_harness.execute.setup import blank_column
from crash_harness.model.errors import Trouble
from crash_harness.model.pass_evidence import PlanEvidence
from crash_harness.model.plan import Project, Scenario, Task
from crash_harness.model.results import Part, Results, ScenarioInfo, Selection, StepCode
from crash_harness.model.text import without_credentials
from crash_harness.spec.selection import shard_of
from crash_harness.system.digests import sha256_of, text_digest, text_of
from crash_harness.system.host import PLATFORM, PYTHON, run_helper


@dataclass(frozen=True)
class Plan:
    """The cells of a run, in all its shards, and how they were chosen."""

    project: Project
    all_tasks: Sequence[Task]
    shard: tuple[int, int] = (1, 1)
    selection: Selection = field(default_factory=Selection)
    problems: tuple[str, ...] = ()
    evidence: PlanEvidence = field(default_factory=PlanEvidence)

    def with_suites(self, expansion: ListedSuites) -> "Plan":
        """Returns the plan with each suite replaced by its tests."""
        unplanned = (*self.evidence.unplanned, *expansion.unplanned)
        evidence = replace(self.evidence, unplanned=unplanned, suites=tuple(expansion.listings))
        return replace(self, all_tasks=expansion.tasks, evidence=evidence)

    def own_tasks(self) -> list[Task]:
        number, total = self.shard
        return [task for task in self.all_tasks if total == 1 or shard_of(task.scenario.name, total) == number]

    def tasks_to_prepare(self) -> list[Task]:
        """Returns this shard's cells and every suite. Each shard lists all suites, since their tests are shared out."""
        return [*self.own_tasks(), *(task for task in self.all_tasks if task.scenario.is_suite)]


def planned_results(plan: Plan) -> Results:
    """Returns results with a plan and no cells. Other shards are represented only by a digest."""
    own = plan.own_tasks()
    environments = {task.environment.name: task.environment for task in plan.all_tasks}
    scenarios = {task.scenario.name: task.scenario for task in plan.all_tasks}
    digest_of = cache(text_digest)  # One file may have thousands of rows.
    infos = {name: scenario_info(scenario, digest_of) for name, scenario in scenarios.items()}
    names = defaultdict(list)
    for task in own:
        names[task.environment.name].append(task.scenario.name)
    part = Part(
        PLATFORM,
        PYTHON,
        datetime.now(UTC).isoformat(timespec="seconds"),
        plan.shard,
        {environment: tuple(names[environment]) for environment in environments},
        problems=plan.problems,
        run_id=str(uuid.uuid4()),
        harness=__version__,
        commit=_commit(plan.project.root),
        inputs=_digest_of_inputs(plan, list(scenarios.values()), infos),
        planned_cells=len(plan.all_tasks),
        selection=plan.selection,
        evidence=plan.evidence,
    )
    return Results(
        plan=(part,),
        environments=tuple(map(blank_column, environments.values())),
        scenarios=tuple(infos[name] for name in dict.fromkeys(task.scenario.name for task in own)),
        step_code=tuple(_step_code((task.scenario for task in own), infos)),
    )


def _step_code(scenarios: Iterable[Scenario], infos: dict[str, ScenarioInfo]) -> Iterator[StepCode]:
    """A parameter can stand for a whole step. The rows of such a file differ in their code, so they get none."""
    by_digest: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for scenario in scenarios:
        if digest := infos[scenario.name].digest:
            by_digest[digest].add(tuple(step.long_code for step in scenario.steps))
    for digest, (steps, *others) in by_digest.items():
        if any(steps) and not others:
            yield StepCode(digest, steps)


def scenario_info(scenario: Scenario, digest_of: Callable[[tuple[Path, ...]], str] = text_digest) -> ScenarioInfo:
    digest = digest_of(tuple(scenario.sources))
    labels = tuple(step.label for step in scenario.steps)
    file, lines = file_and_lines(scenario)
    return ScenarioInfo(scenario.name, scenario.title, scenario.issue, scenario.tags, labels, digest, file, lines)


def _commit(root: Path) -> str | None:
    with suppress(Trouble):
        answer = run_helper(["git", "rev-parse", "--verify", "--quiet", "HEAD"], directory=root)
        return answer.stdout.strip() or None
    return None


def _digest_of_inputs(plan: Plan, scenarios: list[Scenario], infos: dict[str, ScenarioInfo]) -> str:
    """Hashes the plan and its files. Paths are left out, since each runner may have its checkout elsewhere."""
    digest = hashlib.sha256(text_of(plan.project.file) if plan.project.file else b"")
    for library in plan.project.libraries.values():
        own = {library.header.declarations: library.header.own_text} if library.header else {}
        digest.update(ascii(tuple(own.get(text, text) for text in library.declare)).encode())
        digest.update(text_of(library.binding.path) if library.binding else b"")
    contents = cache(_contents)
    for scenario in scenarios:
        digest.update(ascii([infos[scenario.name].digest, *map(contents, _built_files(scenario))]).encode())
    for task in plan.all_tasks:
        digest.update(ascii((task.scenario.name, without_credentials(task.environment.name), task.repeat)).encode())
    return digest.hexdigest()


def _built_files(scenario: Scenario) -> Iterator[str]:
    """Yields the libraries and programs that a scenario names by path, up to the first step that could build one."""
    for step in scenario.steps:
        for path in step.binary_files():
            if os.path.isabs(path) and not path.startswith(("/bin/", "/usr/", "/lib")):
                yield path
        if step.may_write_files:
            return


def _contents(path: str) -> str | None:
    with suppress(OSError, ValueError):
        return sha256_of(Path(path)) if os.path.isfile(path) else None
    return None

"""Chooses the cells of a run: scenarios times environments, narrowed by -e and --shard."""

import hashlib
from collections.abc import Collection, Iterable, Sequence

from crash_harness.model.errors import BadInput, suggest
from crash_harness.model.naming import file_of_row, is_named
from crash_harness.model.plan import Environment, Project, Scenario, Task
from crash_harness.sources import SOURCES
from crash_harness.spec.column_flags import NO_FLAGS, ColumnFlags, columns_with

MAX_CELLS = 1_000_000
WHAT_CHOOSES_CELLS = "check -k and -e, and each column's `only`, `except` and `platforms`"


def choose_environments(project: Project, names: Sequence[str], flags: ColumnFlags = NO_FLAGS) -> list[Environment]:
    """Returns the columns that -e names, among the project's or those that the flags make."""
    known = columns_with(flags, project)
    chosen = set()
    for wanted in names:
        found = {name for name in known if is_named(name, wanted)}
        if not found:
            bare = [name.partition("[")[0] for name in known if "[" not in wanted]
            raise BadInput(f"unknown environment '{wanted}'{suggest(wanted, bare or known)}")
        chosen |= found
    return [environment for name, environment in known.items() if name in chosen or not names]


def plan_tasks(
    scenarios: Sequence[Scenario], environments: Sequence[Environment], platform: str, repeat: int | None = None
) -> list[Task]:
    here = [environment for environment in environments if environment.runs_on(platform)]
    if len(scenarios) * len(here) > MAX_CELLS:
        raise BadInput(f"{len(scenarios):,} rows in {len(here):,} columns are over the limit of {MAX_CELLS:,} cells")
    tasks = []
    for environment in here:
        for scenario in scenarios:
            if environment.covers(scenario.name, platform):
                tasks.append(Task(scenario, environment, repeat or scenario.repeat))
    return tasks


def is_for_other_packages(task: Task, project: Project) -> bool:
    """Says whether a column of --with lacks the kind of package, such as jars, that the scenario is kept to."""
    own = [column for column in project.environments.values() if column.takes(task.scenario.name)]
    for column in own:
        sources = [source for source in SOURCES if source.listed_in(column)]
        has_filter = column.only or column.excepted
        if not has_filter or not sources or any(source.listed_in(task.environment) for source in sources):
            return False
    return bool(own)


def empty_columns(environments: Iterable[Environment], scenarios: Collection[str], platform: str) -> list[str]:
    """Describes each column that should run here but takes no scenario, so that it cannot drop out unnoticed."""
    problems = []
    for environment in environments:
        has_filter = environment.only or environment.excepted
        should_run = has_filter and environment.runs_on(platform) and not environment.optional
        if should_run and not any(environment.covers(name, platform) for name in scenarios):
            problems.append(f"the `only` of the column {environment.name} matches no scenario")
    return problems


def shard_of(scenario: str, shards: int) -> int:
    """Returns a row's shard, counted from 1. Only its name decides, and the tests of one file stay together."""
    return int.from_bytes(hashlib.sha256(file_of_row(scenario).encode(errors="replace")).digest()[:8]) % shards + 1

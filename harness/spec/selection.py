"""Which cells a run has: scenarios times environments, narrowed by -e, -k and --shard."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Sequence

from harness.model.errors import BadInput, suggest
from harness.model.plan import Environment, Project, Scenario, Task
from harness.spec.requirements import split_requirements


def choose_environments(project: Project, names: Sequence[str], packages: Sequence[str]) -> list[Environment]:
    """`packages` holds the values of --with, which take the place of the project's columns."""
    known = {text: Environment(text, split_requirements(text)) for text in packages} or project.environments
    for name in names:
        if name not in known:
            raise BadInput(f"unknown environment '{name}'{suggest(name, known)}")
    return [environment for name, environment in known.items() if not names or name in names]


def plan_tasks(
    scenarios: Sequence[Scenario], environments: Sequence[Environment], platform: str, repeat: int | None = None
) -> list[Task]:
    return [
        Task(scenario, environment, repeat or scenario.repeat)
        for environment in environments
        for scenario in scenarios
        if environment.covers(scenario.name, platform)
    ]


def empty_columns(environments: Iterable[Environment], scenarios: Collection[str], platform: str) -> list[str]:
    """A column that should run here, and whose `only` leaves it nothing, must not drop out of the matrix unnoticed."""
    problems = []
    for environment in environments:
        should_run = bool(environment.only) and environment.runs_on(platform) and not environment.optional
        if should_run and not any(environment.covers(name, platform) for name in scenarios):
            problems.append(f"the `only` of the column {environment.name} matches no scenario")
    return problems


def plan_proofs(scenarios: Sequence[Scenario], repeat: int | None) -> list[Task]:
    return [
        Task(scenario, Environment(" ".join(packages), packages), repeat or scenario.repeat, proving=True)
        for scenario in scenarios
        if (packages := scenario.crashed_with)
    ]


def shard_of(scenario: str, shards: int) -> int:
    """From 1. It depends on the name alone, so adding a scenario moves no other."""
    return int.from_bytes(hashlib.sha256(scenario.encode(errors="replace")).digest()[:8]) % shards + 1


def keyword_filter(expression: str) -> Callable[[Task], bool]:
    """pytest's -k: words joined by `and`, `or`, `not` and brackets, looked for in names and tags."""
    tokens = re.findall(r"[()]|[^\s()]+", expression)

    def matches(text: str) -> bool:
        rest = tokens[::-1]

        def take(token: str) -> bool:
            return rest[-1:] == [token] and bool(rest.pop())

        def joined(word: str, part: Callable[[], bool], combine: Callable[[list[bool]], bool]) -> bool:
            values = [part()]
            while take(word):
                values.append(part())
            return combine(values)

        def either() -> bool:
            return joined("or", lambda: joined("and", single, all), any)

        def single() -> bool:
            if take("not"):
                return not single()
            if take("("):
                if (value := either(), take(")"))[1]:
                    return value
            elif rest and rest[-1] not in ("and", "or", ")"):
                return rest.pop().lower() in text
            raise refusal

        value = either()
        if rest:
            raise refusal
        return value

    refusal = BadInput(f"-k {expression!r}: join words with and, or, not and brackets, as in 'string and not slots'")
    if not tokens:
        return lambda _: True
    if len(tokens) > 200:
        raise refusal
    matches("")
    return lambda task: matches(" ".join([task.scenario.name, task.environment.name, *task.scenario.tags]).lower())

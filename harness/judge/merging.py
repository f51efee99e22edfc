"""Several results as one, whatever their order, and what their plans say is missing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from harness.model.results import Cell, CellKey, Column, ColumnKey, Failure, Part, Results
from harness.model.vocabulary import Outcome, Verdict

_WORST_FIRST = (Outcome.CRASH, Outcome.HANG, Outcome.LOAD_ERROR, Outcome.FAIL, Outcome.ERROR)


def worst_outcome(failures: Iterable[Failure]) -> Outcome:
    seen = {failure.outcome for failure in failures}
    return next((outcome for outcome in _WORST_FIRST if outcome in seen), Outcome.PASS)


def add_failure(tally: dict[str, Failure], failure: Failure) -> None:
    """One entry a signature. An unexpected occurrence stands for all, so an expected one cannot hide it."""
    if earlier := tally.get(failure.signature):
        example = failure if earlier.expected and not failure.expected else earlier
        failure = replace(example, count=earlier.count + failure.count)
    tally[failure.signature] = failure


def most_frequent_first(tally: dict[str, Failure]) -> tuple[Failure, ...]:
    return tuple(sorted(tally.values(), key=lambda failure: (-failure.count, failure.signature)))


def merge(several: Sequence[Results]) -> Results:
    if len(several) == 1:
        return several[0]
    cells: dict[CellKey, list[Cell]] = defaultdict(list)
    columns: dict[ColumnKey, list[Column]] = defaultdict(list)
    for results in several:
        for column in results.environments:
            columns[column.key].append(column)
        for cell in results.cells:
            if not cell.missing and cell not in cells[cell.key]:
                cells[cell.key].append(cell)
    plan = sorted((part for results in several for part in results.plan), key=repr)
    if clashes := sorted(problem for alike in columns.values() for problem in _clashes(alike)):
        plan.append(Part("", problems=tuple(clashes)))
    scenarios = {info.name: info for info in sorted((i for results in several for i in results.scenarios), key=repr)}
    return Results(
        plan=tuple(plan),
        environments=tuple(max(columns[key], key=_most_informed) for key in sorted(columns)),
        scenarios=tuple(scenarios.values()),
        cells=tuple(_combine(cells[key]) for key in sorted(cells)),
    )


def with_missing_cells(results: Results, whole: bool) -> Results:
    """Adds a cell for each that was planned and is not there. `whole` takes in those left to other shards."""
    present = {cell.key for cell in results.cells} | {
        (cell.scenario, cell.environment, "", "") for cell in results.cells
    }
    missing: dict[CellKey, Cell] = {}
    for part in results.plan:
        plans = [
            (part.cells, "planned, but it has no result"),
            (part.elsewhere if whole else {}, "its shard is missing"),
        ]
        for planned, note in plans:
            for environment, scenarios in planned.items():
                for scenario in scenarios:
                    if (key := (scenario, environment, part.platform, part.python)) not in present:
                        missing.setdefault(key, placeholder(key, note))
    return replace(results, cells=(*results.cells, *missing.values()))


def placeholder(key: CellKey, note: str) -> Cell:
    return Cell(*key[:3], Outcome.ERROR, Verdict.INCOMPLETE, python=key[3], note=note, missing=True)


def shard_problems(results: Results) -> tuple[list[str], list[str]]:
    """The shards that are missing, and those that are there more than once."""
    seen: dict[tuple[str, str, int, tuple[str, ...]], Counter[int]] = defaultdict(Counter)
    for part in results.plan:
        if part.shard[1] > 1:
            seen[part.platform, part.python, part.shard[1], tuple(sorted(part.cells))][part.shard[0]] += 1
    missing, duplicated = [], []
    for (platform, python, total, _), counts in sorted(seen.items()):
        where = f"on {platform} (Python {python})"
        missing += [f"shard {n}/{total} is missing {where}" for n in range(1, min(total, 1000) + 1) if n not in counts]
        duplicated += [f"shard {n}/{total} is duplicated {where}" for n in sorted(counts) if counts[n] > 1]
    return missing, duplicated


def _combine(alike: list[Cell]) -> Cell:
    if len(alike) == 1:
        return alike[0]
    alike = sorted(alike, key=lambda cell: (cell.verdict.rank, repr(cell)))
    tally: dict[str, Failure] = {}
    for failure in (failure for cell in alike for failure in cell.failures):
        add_failure(tally, failure)
    return replace(
        alike[0],
        outcome=worst_outcome(tally.values()) if tally else alike[0].outcome,
        failures=most_frequent_first(tally),
        runs=sum(cell.runs for cell in alike),
        failed=sum(cell.failed for cell in alike),
        cold_check=next((c.cold_check for c in alike if c.cold_check and not c.cold_check.fork_unsafe), None),
    )


def _most_informed(column: Column) -> tuple[bool, int, str]:
    return not column.optional, len(column.libraries) + len(column.packages), repr(column)


def _clashes(alike: list[Column]) -> list[str]:
    builds = {(name, file.sha256) for column in alike for name, file in column.libraries.items() if file.sha256}
    names = [name for name, count in Counter(name for name, _ in builds).items() if count > 1]
    return [f"the parts of {alike[0].name} on {alike[0].platform} ran different builds of {name}" for name in names]

"""Checks that the parts of some results belong together, and that they add up to a whole run."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from crash_harness.model.results import Column, ColumnKey, Part, Results, ScenarioInfo
from crash_harness.model.text import listed, plural

_MOST_SHARDS = 1000
_LONGEST_NIGHT = timedelta(hours=12)


@dataclass(frozen=True)
class Shards:
    """The messages about the shards that are missing from a set, and about those that are in it twice."""

    missing: list[str]
    duplicated: list[str]


def check_shards(plan: Sequence[Part]) -> Shards:
    """Finds missing and duplicated shards. Shards complete each other only if they were cut from the same plan."""
    seen: dict[tuple[str, str, int, tuple[str, ...]], dict[str, Counter[int]]] = defaultdict(dict)
    for part in plan:
        if part.shard[1] > 1:
            by_inputs = seen[part.platform, part.python, part.shard[1], tuple(sorted(part.cells))]
            by_inputs.setdefault(part.inputs or "", Counter())[part.shard[0]] += 1
    found = Shards([], [])
    for (platform, python, total, _), by_inputs in sorted(seen.items()):
        where = f"on {platform} (Python {python})"
        numbers = range(1, min(total, _MOST_SHARDS) + 1)
        anywhere = sum(by_inputs.values(), Counter[int]())
        found.missing.extend(f"shard {n}/{total} is missing {where}" for n in numbers if n not in anywhere)
        for counts in by_inputs.values():
            found.duplicated.extend(f"shard {n}/{total} is duplicated {where}" for n in sorted(counts) if counts[n] > 1)
        if len(by_inputs) > 1 and any(len(counts) < total for counts in by_inputs.values()):
            found.missing.append(f"the shards {where} ran different scenarios, files or options; run them all again")
    return found


def columns_short_of_a_shard(plan: Sequence[Part]) -> set[ColumnKey]:
    sets: dict[tuple[ColumnKey, ...], list[Part]] = defaultdict(list)
    for part in plan:
        sets[_columns_of(part)].append(part)
    return {column for columns, parts in sets.items() if check_shards(parts).missing for column in columns}


def _columns_of(part: Part) -> tuple[ColumnKey, ...]:
    return tuple((name, part.platform, part.python) for name in sorted(part.cells))


def cells_of_missing_shards(results: Results) -> int:
    """Counts the cells that the sharded runs planned, and for which the results have not even a placeholder."""
    present = Counter(cell.column for cell in results.cells)
    planned: dict[tuple[ColumnKey, ...], int] = {}
    for part in results.plan:
        if part.shard[1] > 1:
            columns = _columns_of(part)
            planned[columns] = max(planned.get(columns, 0), part.planned_cells or 0)
    return sum(max(0, count - sum(present[key] for key in columns)) for columns, count in planned.items())


def different_origins(plan: Sequence[Part]) -> list[str]:
    runs = [part for part in plan if part.started]
    commits = {part.commit[:12] for part in runs if part.commit}
    versions = {part.harness or "0.1.0" for part in runs}
    problems = []
    if len(commits) > 1:
        problems.append(f"the parts are of different commits: {listed(commits)}")
    if len(versions) > 1:
        problems.append(f"the parts were run by different versions of crash-harness: {listed(versions)}")
    return problems


def pooled_runs(plan: Sequence[Part]) -> list[str]:
    """Warns if the results add up repeated runs or several nights, which could hide a rising rate."""
    runs = {(part.run_id, part.started, part.platform, part.python, part.shard): part for part in plan if part.started}
    times: Counter[tuple[str, ...]] = Counter()
    for part in runs.values():
        for environment, names in part.cells.items():
            times.update((name, environment, part.platform, part.python) for name in names)
    repeated = sum(count > 1 for count in times.values())
    starts = sorted(part.started for part in runs.values())
    if not starts:
        return []
    when = f"started {starts[0]} to {starts[-1]}; `crash-harness history` keeps different nights apart"
    if repeated:
        return [f"the counts of {plural(repeated, 'cell')} are pooled from up to {max(times.values())} runs, {when}"]
    if not is_one_night(starts[0], starts[-1]):
        return [f"the parts are not of one night: they {when}"]
    return []


def mixed_with_the_baseline(results: Results, baseline: Results | None) -> list[str]:
    """Objects if the baseline's own run is merged into later results, where it dilutes rates and fills in for cells."""
    earlier = {part.run_id for part in baseline.plan} if baseline else set()
    runs = {part.run_id for part in results.plan if part.run_id}
    if runs & earlier and runs - earlier:
        return ["the results include the baseline's own run, which can hide a rise or lost coverage; leave it out"]
    return []


def time_of(started: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(started)
    except ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def is_one_night(earlier: str, later: str) -> bool:
    first, last = time_of(earlier), time_of(later)
    return bool(first and last and last - first <= _LONGEST_NIGHT)


def different_scenarios(infos: Iterable[ScenarioInfo]) -> list[str]:
    versions = Counter(name for name, _ in {(info.name, info.digest) for info in infos if info.digest})
    names = {name for name, count in versions.items() if count > 1}
    return [f"the parts ran different versions of the scenario {listed(names)}"] if names else []


def different_contents(alike: Sequence[Column]) -> list[str]:
    """Describes how several parts' records of one column differ. A part that never set the column up is ignored."""
    built = [column for column in alike if column.interpreter]
    libraries = {(name, file.sha256) for column in alike for name, file in column.libraries.items() if file.sha256}
    differences = {
        "builds of": {name for name, count in Counter(name for name, _ in libraries).items() if count > 1},
        "versions of": _keys_that_differ([column.packages for column in built]),
        "checkers:": _keys_that_differ([{str(column.checker or "none"): ""} for column in built]),
        "stresses:": _keys_that_differ([{str(column.stress or "none"): ""} for column in built]),
        "builds of Python:": _keys_that_differ([{_threading_of(column): ""} for column in built]),
        "jars of": _keys_that_differ([column.jars for column in built]),
        "contents of": _keys_that_differ([column.local_packages for column in built if column.watch]),
        "values of": _keys_that_differ([column.env for column in built if column.watch], paths_may_move=True),
    }
    whose = f"the parts of {alike[0].name} on {alike[0].platform}"
    return [f"{whose} ran different {what} {listed(names)}" for what, names in differences.items() if names]


def _threading_of(column: Column) -> str:
    return "free-threaded" if column.free_threaded else "with the GIL"


def different_builds(columns: Iterable[Column]) -> list[str]:
    """Describes each library file that changed between the runs of different columns."""
    builds = defaultdict(set)
    for column in columns:
        for name, file in column.libraries.items():
            if file.sha256 and os.path.isabs(file.path or ""):
                builds[name, column.platform, column.python, file.path].add((column.name, file.sha256))
    problems = []
    for (name, platform, _, _), found in sorted(builds.items()):
        names = {column for column, _ in found}
        if len(names) > 1 and len({digest for _, digest in found}) > 1:
            problems.append(f"{listed(names)} on {platform} ran different builds of the same file of {name}")
    return problems


def narrowing(results: Results) -> str:
    """Returns the options that limited these results to a part of the project, for the headline, or else ""."""
    runs = [part for part in results.plan if part.started]
    planned = {name for part in runs for name in part.cells}
    words: set[str] = set()
    for part in runs:
        chosen = part.selection
        if chosen.keyword:
            words.add(f"-k '{chosen.keyword}'")
        if chosen.by_packages:
            words.add("the scenarios for the kind of package in --with")
        if not planned.issuperset(chosen.whole_with):
            words.update(f"-e {name}" for name in chosen.environments)
        words.update(filter(None, [*chosen.paths, chosen.pytest]))
    if any(cell.proving for cell in results.cells):
        words.add("--prove")
    if len(runs) == 1 and runs[0].shard[1] > 1:
        words.add("shard {}/{}".format(*runs[0].shard))
    return listed(words)


def _keys_that_differ(tables: Sequence[dict[str, str]], paths_may_move: bool = False) -> set[str]:
    differing = set()
    for key in set[str]().union(*tables):
        values = {table.get(key) for table in tables}
        are_paths = paths_may_move and all("/" in (value or "") for value in values)
        if len(values) > 1 and not are_paths:
            differing.add(key)
    return differing

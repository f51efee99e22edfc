"""Merges several results into one, whatever their order, and finds the planned cells that are missing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from crash_harness.judge.attempts import with_answer
from crash_harness.judge.provenance import different_builds, different_contents, different_scenarios
from crash_harness.judge.tally import Tally, worst_outcome
from crash_harness.model.copies import gist_of
from crash_harness.model.pass_evidence import RunEvidence
from crash_harness.model.results import Cell, CellKey, Column, ColumnKey, Part, Results
from crash_harness.model.vocabulary import Outcome, Verdict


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
    infos = sorted((info for results in several for info in results.scenarios), key=repr)
    clashes = sorted(problem for alike in columns.values() for problem in different_contents(alike))
    clashes += different_builds(column for alike in columns.values() for column in alike)
    clashes += different_scenarios(infos)
    if clashes:
        plan.append(Part("", problems=tuple(clashes)))
    scenarios = {info.name: info for info in infos}
    return Results(
        plan=tuple(plan),
        environments=tuple(max(columns[key], key=_most_informed) for key in sorted(columns)),
        scenarios=tuple(scenarios.values()),
        step_code=tuple(sorted({code for results in several for code in results.step_code}, key=repr)),
        cells=tuple(with_answer(_combine(cells[key])) for key in sorted(cells)),
    )


def with_missing_cells(results: Results, whole: bool) -> Results:
    """Adds a placeholder for each planned cell that is not there. `whole` includes the cells of other shards."""
    present = {cell.key for cell in results.cells}
    present |= {(cell.scenario, cell.environment, "", "") for cell in results.cells}  # An xdist part has no platform.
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


def _combine(alike: list[Cell]) -> Cell:
    if len(alike) == 1:
        return alike[0]
    alike = sorted(alike, key=lambda cell: (cell.verdict.rank, repr(cell)))
    failures = Tally(failure for cell in alike for failure in cell.failures).failures
    # A crash that only a fork causes is set aside in its own cell, and must not take another part's crash with it.
    checks = [cell.cold_check for cell in alike if cell.cold_check and not cell.cold_check.fork_unsafe]
    evidence = [cell.evidence for cell in alike if cell.evidence]
    return replace(
        alike[0],
        outcome=worst_outcome(failures) if failures else alike[0].outcome,
        failures=failures,
        runs=sum(cell.runs for cell in alike),
        failed=sum(cell.failed for cell in alike),
        cold_check=checks[0] if checks else None,
        remarks=tuple({gist_of(remark): remark for cell in alike for remark in cell.remarks}.values()),
        proving=all(cell.proving for cell in alike),
        evidence=sum(evidence, RunEvidence()) if evidence else None,
    )


def _most_informed(column: Column) -> tuple[bool, int, str]:
    return not column.optional, len(column.libraries) + len(column.packages), repr(column)

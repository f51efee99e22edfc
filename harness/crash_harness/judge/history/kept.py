"""Cuts a night's results down to what is worth storing for a history.

A stored night lasts for ever, and may be public. So it holds nothing that a process merely printed, since a secret
that the harness does not know may be in that. It holds no timings either, so that two nights are mostly the same text
and git stores little more than their differences.
"""

from dataclasses import replace

from crash_harness.model.pass_evidence import RunEvidence
from crash_harness.model.results import Cell, ColdCheck, Failure, Part, Results, ScenarioInfo
from crash_harness.model.vocabulary import Outcome

_NOT_FOR_A_GATE = "these results were cut down for a history, and lack the evidence that a pass needs"


def kept_for_history(results: Results) -> Results:
    # The first release gave a run no id, and a history tells its runs apart by the time that they took.
    seconds = str(sum(cell.seconds for cell in results.cells))
    parts = [_part(part, part.run_id or seconds) for part in results.plan if part.started]
    scenarios = [ScenarioInfo(info.name, steps=info.steps, digest=info.digest) for info in results.scenarios]
    return Results(
        plan=(*parts, Part("", problems=(_NOT_FOR_A_GATE,))),
        environments=tuple(sorted(results.environments, key=lambda column: column.key)),
        scenarios=tuple(sorted(scenarios, key=lambda info: info.name)),
        cells=tuple(_cell(cell) for cell in sorted(results.cells, key=lambda cell: cell.key) if cell.runs),
    )


def was_cut_down(results: Results) -> bool:
    return any(_NOT_FOR_A_GATE in part.problems for part in results.plan)


def _part(part: Part, run_id: str) -> Part:
    return Part(
        part.platform,
        part.python,
        part.started,
        part.shard,
        cells=dict.fromkeys(part.cells, ()),
        run_id=run_id,
        harness=part.harness,
        commit=part.commit,
        selection=part.selection,
    )


def _cell(cell: Cell) -> Cell:
    check = cell.cold_check
    has_a_bug = bool(cell.findings)
    return Cell(
        cell.scenario,
        cell.environment,
        cell.platform,
        cell.outcome,
        cell.verdict,
        cell.runs,
        cell.failed,
        tuple(map(_failure, cell.failures)),
        cell.python,
        reason=cell.reason if has_a_bug else None,
        rerun=cell.rerun if has_a_bug else None,
        cold_check=ColdCheck(check.runs, fork_unsafe=True) if check and check.fork_unsafe else None,
        proving=cell.proving,
        evidence=_limits_of(cell.evidence),
    )


def _limits_of(evidence: RunEvidence | None) -> RunEvidence | None:
    """Keeps only what says that a test's runs could not have shown some bugs. Most cells have nothing of the kind."""
    if evidence and (evidence.ignored_failures or evidence.runs_first is False):
        return RunEvidence(runs_first=evidence.runs_first, ignored_failures=evidence.ignored_failures)
    return None


def _failure(failure: Failure) -> Failure:
    explanation = "" if failure.outcome is Outcome.ERROR else failure.explanation  # An error may quote a build's log.
    race = tuple(map(_failure, failure.race))
    return replace(failure, explanation=explanation, output="", crash_log=None, registers={}, race=race)

"""Compares the failures of a run with those of an earlier run, its baseline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from crash_harness.diagnose.identity.compare import compare
from crash_harness.diagnose.stable_text import stable_source
from crash_harness.judge.hunts import hunted_rows, precedent_anywhere
from crash_harness.judge.rises import RateComparison
from crash_harness.judge.verdicts import Precedent
from crash_harness.model.results import Cell, Failure, Results
from crash_harness.model.text import plural
from crash_harness.model.vocabulary import Outcome
from crash_harness.spec.keywords import matches_keywords
from crash_harness.spec.selection import shard_of


class Baseline:
    """Says what an earlier run knew of each cell of these results."""

    def __init__(self, earlier: Results, results: Results) -> None:
        self._earlier_cell = cell_finder(earlier)
        self._earlier = earlier
        self._hunted_rows = hunted_rows(results)
        self._old_steps = {info.name: info.steps for info in earlier.scenarios}
        self._new_steps = {info.name: info.steps for info in results.scenarios}

    def precedent(self, cell: Cell) -> Precedent | None:
        """Returns whether the baseline excuses the cell's failures, and why, or None if the cell has none."""
        if not cell.findings:
            return None
        if cell.scenario in self._hunted_rows:
            return precedent_anywhere(cell, self._earlier)
        before = self._earlier_cell(cell)
        if before is None or not before.runs:
            return Precedent("the baseline has no result for this cell")
        if not _every_finding(before):
            return Precedent(f"in the baseline it ended as `{before.outcome}` in {plural(before.runs, 'run')}")
        moved = moved_steps(self._old_steps.get(cell.scenario), self._new_steps.get(cell.scenario))
        return _precedent_in(before, cell, moved)


class _Ruling(NamedTuple):
    """What a comparison with the baseline's cell says of one failure."""

    failure: Failure
    reason: str
    blocks: bool = True


def _precedent_in(before: Cell, cell: Cell, moved: Mapping[int, int] | None) -> Precedent:
    rates = RateComparison(cell, before, moved)
    rises = rates.more_frequent()
    has_risen = bool(rises)
    # A failure that has risen since the baseline needs no second reason to block.
    risen = [failure for rise in rises for failure in rise.failures]
    rises += [rise for rise in rates.above_accepted_rates() if any(each not in risen for each in rise.failures)]
    to_match = [failure for failure in _every_finding(cell) if not failure.expected]
    if not (to_match or rises):  # An expected failure needs an excuse only if nothing else can be why its cell blocks.
        to_match = cell.findings
    matches = [_match(failure, before, moved) for failure in to_match]
    unmatched = [match for match in matches if match.blocks]
    if not (unmatched or rises):
        evidence = " | ".join(match.reason for match in matches)
        return Precedent(f"the baseline has the same failure: {evidence}", excuses=True)

    reasons = [match.reason for match in unmatched[:1]] + [rise.reason for rise in rises]
    blocking = (*(match.failure for match in unmatched), *(failure for rise in rises for failure in rise.failures))
    return Precedent("; ".join(dict.fromkeys(reasons)), has_risen=has_risen, blocking=blocking)


def _match(failure: Failure, before: Cell, moved: Mapping[int, int] | None) -> _Ruling:
    comparisons = [compare(failure, old, moved_steps=moved) for old in _every_finding(before)]
    nearest = max(comparisons, key=lambda each: (each.same, not each.weakness, each.closeness))
    if not nearest.same:
        return _Ruling(failure, f"it is another bug than the baseline's: {nearest.evidence}")
    if nearest.weakness:
        return _Ruling(failure, f"there is too little evidence to say that it is the baseline's: {nearest.weakness}")
    return _Ruling(failure, nearest.evidence, blocks=False)


def cell_finder(baseline: Results) -> Callable[[Cell], Cell | None]:
    """Returns a function that finds a cell in the baseline: under the same Python if it can, or else under any."""
    exact = {cell.key: cell for cell in baseline.cells}
    under_any_python = {cell.key[:3]: cell for cell in baseline.cells}
    return lambda cell: exact.get(cell.key) or under_any_python.get(cell.key[:3])


def share_of(baseline: Results, results: Results, is_asked_for: Callable[[str], bool]) -> Results:
    """Returns the part of a baseline that one invocation must cover, given its platform, shard and selection.

    `is_asked_for` says whether the paths on the command line take in a row.
    """
    run = results.plan[0]
    chosen = run.selection
    number, total = run.shard
    planned_cells = {(name, column) for column, names in run.cells.items() for name in names}
    planned_cells |= {cell.key[:2] for cell in results.cells}  # A suite's own cell is never planned.
    planned = {name for name, _ in planned_cells}
    is_narrowed = bool(chosen.keyword or chosen.paths or chosen.by_packages)
    tags = {info.name: info.tags for info in baseline.scenarios}
    cells = []
    for cell in baseline.cells:
        words = [cell.scenario, cell.environment, *tags.get(cell.scenario, ())]
        is_chosen = matches_keywords(chosen.keyword, words) and is_asked_for(cell.scenario)
        is_left_out = chosen.by_packages and cell.scenario not in planned
        has_row = is_chosen and not is_left_out and shard_of(cell.scenario, total) == number
        has_column = cell.environment in run.cells or not (chosen.environments or is_narrowed)
        is_planned = (cell.scenario, cell.environment) in planned_cells
        if (is_planned or (has_row and has_column)) and cell.platform == run.platform:
            cells.append(cell)
    return replace(baseline, cells=tuple(cells))


def _every_finding(cell: Cell) -> list[Failure]:
    cold = cell.cold_check.failures if cell.cold_check else ()
    return [*cell.findings, *(failure for failure in cold if failure.outcome is not Outcome.ERROR)]


def moved_steps(old: Sequence[str] | None, new: Sequence[str] | None) -> Mapping[int, int] | None:
    """Maps each old step that is unchanged, or edited in place, to its new number. None means that none moved."""
    if old is None or new is None or old == new:
        return None
    matcher = SequenceMatcher(None, list(map(stable_source, old)), list(map(stable_source, new)), autojunk=False)
    moved: dict[int, int] = {}
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if old_end - old_start == new_end - new_start:
            moved |= dict(zip(range(old_start + 1, old_end + 1), range(new_start + 1, new_end + 1), strict=True))
    return moved

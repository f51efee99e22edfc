"""The two lines with which every report sums a run up: how many bugs it has, and how much it covered."""

from collections import Counter
from collections.abc import Iterator, Sequence

from crash_harness.judge.attempts import without_attempts
from crash_harness.judge.bugs import Bug, CellFailure, group_bugs
from crash_harness.judge.gate import Decision
from crash_harness.judge.hunts import is_only_hunts
from crash_harness.judge.verdicts import is_excused
from crash_harness.model.results import Cell, CellKey, Column
from crash_harness.model.text import plural
from crash_harness.model.vocabulary import Outcome, Verdict
from crash_harness.report import bugs


def bug_count(decision: Decision) -> str:
    """Counts the distinct bugs. A bug that blocks in one cell and is known in another counts only where it blocks."""
    if decision.answers_a_report:
        return ""
    cells = without_attempts(decision.results).cells
    deciding = bugs.deciding_sightings(decision.blocking)
    blocking = [each for each in deciding if each.failure.outcome is not Outcome.ERROR]
    blocking_ids = set(map(_id_of, blocking))
    known = [each for each in _known_sightings(cells) if _id_of(each) not in blocking_ids]
    found = group_bugs([*blocking, *known])
    if not found:
        is_clean = any(cell.runs for cell in cells) and not any(cell.failures for cell in cells)
        return "No crash was seen" if is_clean else ""
    blocking_bugs = []
    known_bugs = []
    for bug in found:
        if where_it_blocks := [sighting for sighting in bug if _id_of(sighting) in blocking_ids]:
            blocking_bugs.append(where_it_blocks)
        else:
            known_bugs.append(bug)
    if blocking_bugs and known_bugs:
        return f"{len(found):,} distinct bugs: {_share(blocking_bugs, 'blocking')}, {_share(known_bugs, 'known')}"
    kind = "blocking" if blocking_bugs else "known"
    if len(found) > 1:
        kind = f"all {kind}"
    return f"{plural(len(found), 'distinct bug')} in {_cells_with(blocking_bugs or known_bugs)}, {kind}"


def _known_sightings(cells: Sequence[Cell]) -> Iterator[CellFailure]:
    for cell in cells:
        for failure in cell.findings:
            if failure.expected or is_excused(failure) or cell.verdict is Verdict.KNOWN:
                yield CellFailure(cell, failure)


def _id_of(sighting: CellFailure) -> tuple[CellKey, int]:
    """A Failure has no hash, and stored cells may share one."""
    return sighting.cell.key, id(sighting.failure)


def _share(found: Sequence[Bug], kind: str) -> str:
    return f"{len(found):,} {kind} in {_cells_with(found)}"


def _cells_with(found: Sequence[Bug]) -> str:
    return plural(len({sighting.cell.key for bug in found for sighting in bug}), "cell")


def coverage_text(decision: Decision) -> str:
    """Says what ran, what was skipped or waived, and how much is missing. A scaffold or a hunt covers no plan."""
    if decision.answers_a_report or is_only_hunts(decision.results):
        return ""
    cells = without_attempts(decision.results).cells
    planned = plural(len(cells) + decision.cells_of_missing_shards, "cell")
    skipped = sum(cell.verdict is Verdict.SKIPPED for cell in cells)
    missing = sum(cell.missing for cell in cells) + decision.cells_of_missing_shards
    incomplete = sum(cell.verdict is Verdict.INCOMPLETE and not cell.missing for cell in cells)
    phrases = [_what_ran(cells, decision.results.environments)]
    if ignored := sum(bool(cell.evidence and cell.evidence.ignored_failures) for cell in cells):
        phrases.append(f"{ignored:,} failed, which --crashes-only ignores")
    if unisolated := sum(cell.evidence is not None and cell.evidence.runs_first is False for cell in cells):
        phrases.append(f"{unisolated:,} ran only in a suite's order")
    if skipped:
        phrases.append(f"{skipped:,} skipped")
    if decision.waived:
        phrases.append(f"{len(decision.waived):,} waived")
    if missing:
        phrases.append(f"{missing:,} of {planned} missing")
    if incomplete:
        phrases.append(f"{incomplete:,} of {planned} incomplete")
    return f"Coverage: {'; '.join(phrases)}"


def _what_ran(cells: Sequence[Cell], columns: Sequence[Column]) -> str:
    ran = [cell for cell in cells if cell.runs and cell.outcome not in (Outcome.SKIPPED, Outcome.ERROR)]
    if not ran:
        return "no cell ran"
    keys = {cell.column for cell in ran}
    text = f"{plural(len(ran), 'cell')} ran in {plural(len(keys), 'column')}"
    # A checker or a stress is claimed only for a column in which it has given some cell a full result.
    proven = {cell.column for cell in ran if cell.verdict is not Verdict.INCOMPLETE}
    conditions = Counter(each for column in columns if column.key in proven for each in _conditions_of(column))
    if conditions:
        text += f" ({', '.join(f'{count:,} with {condition}' for condition, count in sorted(conditions.items()))})"
    runs = sum(cell.runs for cell in ran)
    return text if runs == len(ran) else f"{text}, {plural(runs, 'run')} in all"


def _conditions_of(column: Column) -> Iterator[str]:
    if column.checker:
        yield column.checker
    if column.stress:
        yield f"stress {column.stress}"
    if column.emulated:
        yield "an emulated CPU"

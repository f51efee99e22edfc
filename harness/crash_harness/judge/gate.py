"""Makes the one decision behind every exit code and every report's first line. Anything unproven does not pass."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from crash_harness.judge.attempts import (
    ONLY_SCAFFOLDS,
    attempts_in,
    has_another_crash,
    headline_of_attempts,
    is_only_attempts,
    notes_on_attempts,
    without_attempts,
)
from crash_harness.judge.baseline import Baseline
from crash_harness.judge.evidence import Demands, Extent, is_screening, weigh_evidence
from crash_harness.judge.evidence.subprocesses import notes_on_unseen_subprocesses
from crash_harness.judge.hunts import coverage_text, hunted_rows, hunts_of, is_only_hunts, notes_on
from crash_harness.judge.merging import with_missing_cells
from crash_harness.judge.provenance import (
    cells_of_missing_shards,
    check_shards,
    different_origins,
    mixed_with_the_baseline,
    narrowing,
    pooled_runs,
)
from crash_harness.judge.rebuilds import rebuilt_files
from crash_harness.judge.verdicts import judged, stored_standard
from crash_harness.model.copies import gist_of
from crash_harness.model.naming import names_column, names_platform
from crash_harness.model.results import Cell, Results
from crash_harness.model.text import one_line, plural
from crash_harness.model.vocabulary import Answer, ExitCode, Verdict


@dataclass(frozen=True)
class Decision:
    """The answer to whether a release can go, with the reasons."""

    code: ExitCode
    results: Results  # These have the final verdicts, and a placeholder for each missing cell.
    blocking: tuple[Cell, ...]
    incomplete: tuple[Cell, ...]
    excused: tuple[Cell, ...]  # These would block if the baseline did not have the same failures.
    gaps: tuple[str, ...]  # These are the other reasons why the run is incomplete.
    notes: tuple[str, ...]
    waived: tuple[str, ...]  # These describe the lost coverage that --waive accepted.
    cells_of_missing_shards: int  # These are not in `results`, since no part that is there knows their names.

    @property
    def answers_a_report(self) -> bool:
        """Says whether the headline is the answer of scaffolds, which it is if nothing else was run or went wrong."""
        return is_only_attempts(self.results) and not self.gaps

    @property
    def headline(self) -> str:
        if self.answers_a_report:
            return headline_of_attempts(self.results.cells)
        was_screened = is_screening(self.results)
        if self.code is ExitCode.REGRESSION:
            strictly = any(cell.verdict is Verdict.FIXED for cell in self.blocking)
            text = f"BLOCKED: {plural(len(self.blocking), 'surprise' if strictly else 'regression')}"
            text += ", in a screening with snapshots or forks" if was_screened else ""
        elif self.code is not ExitCode.OK:
            text = "INCOMPLETE: the run cannot vouch for a release"
        elif is_only_hunts(self.results):
            text = "NO NEW CRASH FOUND: a hunt cannot show that a package is sound"
        elif was_screened:
            text = "SCREENED: no regression, but snapshots and forks cannot vouch for a release"
        else:
            text = "PASSED: no regression"
        narrowed = narrowing(self.results)
        return f"{text} (partial run, only {one_line(narrowed, 160)})" if narrowed else text

    @property
    def tally(self) -> str:
        counts = Counter(cell.state for cell in self.results.cells)
        states = [*Verdict, *(answer.words for answer in Answer)]
        parts = ", ".join(f"{counts[state]:,} {state}" for state in states if counts[state])
        cells = plural(len(self.results.cells), "cell") + (f": {parts}" if parts else "")
        return "; ".join([cells, *map(coverage_text, hunts_of(self.results))])


def decide(
    results: Results,
    baseline: Results | None = None,
    require: Sequence[str] = (),
    strict: bool = False,
    whole: bool = True,
    environments: Sequence[str] = (),
    waivers: Sequence[str] = (),
) -> Decision:
    """Judges the results, against the baseline if there is one.

    `whole` is False for a run that judges itself as it ends, and so may be a shard or a screening. `require` names
    platforms that must have results. `environments`, if given, are the only columns that must have results.
    """
    baseline = baseline and without_attempts(baseline)  # A scaffold covers nothing, and excuses nothing.
    earlier = Baseline(baseline, results) if baseline else None
    hunts = hunts_of(results)
    optional = {column.key for column in results.environments if column.optional}
    cells = []
    excused = set()
    for stored in results.cells:
        precedent = earlier.precedent(stored) if earlier and not stored.attempt else None
        cells.append(judged(stored, stored_standard(stored, stored.column in optional), precedent))
        if stored.verdict.is_regression and cells[-1].verdict is Verdict.KNOWN:
            excused.add(stored.key)
    results = with_missing_cells(replace(results, cells=tuple(cells)), whole)
    extent = Extent.RELEASE if whole else Extent.INVOCATION
    weighed = weigh_evidence(results, Demands(extent, _to_be_covered(baseline, results, whole), environments, waivers))
    results = weighed.results

    deciding = _deciding_cells(results, whole)
    blocking = [c for c in deciding if c.verdict.is_regression or (strict and c.verdict is Verdict.FIXED)]
    incomplete = [cell for cell in deciding if cell.verdict is Verdict.INCOMPLETE]
    shards = check_shards(results.plan if whole else ())
    gaps = [*dict.fromkeys(problem for part in results.plan for problem in part.problems), *shards.missing]
    gaps += [*different_origins(results.plan), *_absent(results, require, environments), *weighed.gaps]
    gaps += mixed_with_the_baseline(results, baseline)
    is_an_empty_shard = not whole and not cells and any(part.planned_cells for part in results.plan)
    has_runs = any(cell.runs and not cell.attempt for cell in cells)
    if is_only_attempts(results):
        gaps += [ONLY_SCAFFOLDS] if whole else []
    elif not (has_runs or is_an_empty_shard or incomplete or is_only_hunts(results)):
        gaps.append("nothing was run")

    code = ExitCode.OK
    if blocking:
        code = ExitCode.REGRESSION
    elif incomplete or gaps:
        code = ExitCode.INCOMPLETE
    notes = (
        *notes_on_attempts(attempts_in(results) if gaps or not is_only_attempts(results) else ()),
        *(note for hunt in hunts for note in notes_on(hunt)),
        *weighed.notes,
        *pooled_runs(results.plan),
        *shards.duplicated,
        *_blind_spots(results),
        *rebuilt_files(results, baseline),
    )
    excused_cells = tuple(cell for cell in results.cells if cell.key in excused and cell.verdict is Verdict.KNOWN)
    return Decision(
        code,
        results,
        blocking=tuple(blocking),
        incomplete=tuple(incomplete),
        excused=excused_cells,
        gaps=tuple(gaps),
        notes=notes,
        waived=tuple(weighed.waived),
        cells_of_missing_shards=cells_of_missing_shards(results) if shards.missing else 0,
    )


def with_own_verdicts(results: Results) -> Results:
    """Returns a run's results as it stores them: with the verdicts that they have without a baseline."""
    return weigh_evidence(with_missing_cells(results, whole=False), Demands(Extent.INVOCATION)).results


def _deciding_cells(results: Results, whole: bool) -> list[Cell]:
    """Returns the cells that decide the exit code. Beside other cells, a scaffold does so only by another crash."""
    is_a_shard = any(part.shard[1] > 1 for part in results.plan)  # The other cells may be in another shard.
    if is_only_attempts(results) and not (whole or is_a_shard):
        return list(results.cells)
    return [cell for cell in results.cells if not cell.attempt or has_another_crash(cell)]


def _to_be_covered(baseline: Results | None, results: Results, whole: bool) -> Results | None:
    """Returns the part of the baseline that the results must still cover. One hunt need not find another's bugs."""
    if baseline is None or not hunts_of(results):
        return baseline
    if not whole:
        return None
    hunted = hunted_rows(baseline)
    return replace(baseline, cells=tuple(cell for cell in baseline.cells if cell.scenario not in hunted))


def _absent(results: Results, platforms: Sequence[str], environments: Sequence[str]) -> list[str]:
    ran = {cell.column for cell in results.cells if cell.runs and not cell.attempt}
    gaps = []
    for name in platforms:
        if not any(names_platform(name, platform) for _, platform, _ in ran):
            gaps.append(f"the required platform {name} has no results")
    for name in environments:
        if not any(names_column(name, column) for column in ran):
            gaps.append(f"the required column {name} has no results")
    return gaps


def _blind_spots(results: Results) -> list[str]:
    notes = notes_on_unseen_subprocesses(results)
    if emulated := sorted({column.name for column in results.environments if column.emulated and column.watch}):
        notes.append(f"on the emulated CPU of {', '.join(emulated)}, a program's own signal handler can hide a crash")
    remarked: dict[str, tuple[str, list[Cell]]] = {}
    for cell in results.cells:
        for remark in cell.remarks:
            _, cells = remarked.setdefault(gist_of(remark), (remark, []))
            cells.append(cell)
    for remark, cells in remarked.values():
        others = f" and {plural(len(cells) - 1, 'more cell')}" if len(cells) > 1 else ""
        notes.append(f"{cells[0].scenario} in {cells[0].environment}{others}: {remark}")
    return notes

"""The one decision behind every exit code and every report's first line. It fails closed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.judge.baseline import against_baseline, rebuilt_libraries
from harness.judge.merging import shard_problems, with_missing_cells
from harness.model.results import Cell, Results
from harness.model.text import plural
from harness.model.vocabulary import ExitCode, Outcome, Verdict

_SPELLINGS = {"darwin": "macos", "aarch64": "arm64", "amd64": "x86_64", "x86-64": "x86_64"}


@dataclass(frozen=True)
class Decision:
    code: ExitCode
    results: Results  # with the verdicts that were decided on, and a cell for each that is missing
    blocking: tuple[Cell, ...]
    incomplete: tuple[Cell, ...]
    gaps: tuple[str, ...]  # what else makes the run incomplete
    notes: tuple[str, ...]

    @property
    def headline(self) -> str:
        if self.code is ExitCode.REGRESSION:
            strictly = any(cell.verdict is Verdict.FIXED for cell in self.blocking)
            return f"BLOCKED: {plural(len(self.blocking), 'surprise' if strictly else 'regression')}"
        return "PASSED: no regression" if self.code is ExitCode.OK else "INCOMPLETE: the run cannot vouch for a release"

    @property
    def tally(self) -> str:
        counts = Counter(cell.verdict for cell in self.results.cells)
        parts = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])
        return plural(len(self.results.cells), "cell") + (f": {parts}" if parts else "")


def decide(
    results: Results,
    baseline: Results | None = None,
    require: Sequence[str] = (),
    strict: bool = False,
    whole: bool = True,
) -> Decision:
    """`whole` is False for a shard that is judged by itself, at the end of its own run."""
    optional = {column.key for column in results.environments if column.optional}
    cells = [_checked(cell, cell.column in optional) for cell in results.cells]
    results = with_missing_cells(replace(results, cells=tuple(cells)), whole)
    if baseline:
        results = against_baseline(results, baseline)

    missing, duplicated = shard_problems(results) if whole else ([], [])
    ran_on = {cell.platform for cell in cells if cell.runs}
    gaps = [*dict.fromkeys(problem for part in results.plan for problem in part.problems), *missing]
    gaps += [f"the required platform {name} has no results" for name in require if not _covers(name, ran_on)]
    left_to_others = not whole and any(any(part.elsewhere.values()) for part in results.plan)
    if not ran_on and not left_to_others and not any(cell.verdict is Verdict.INCOMPLETE for cell in results.cells):
        gaps.append("nothing was run")

    blocking = [c for c in results.cells if c.verdict.is_regression or (strict and c.verdict is Verdict.FIXED)]
    incomplete = [cell for cell in results.cells if cell.verdict is Verdict.INCOMPLETE]
    code = ExitCode.REGRESSION if blocking else ExitCode.INCOMPLETE if incomplete or gaps else ExitCode.OK
    notes = (*duplicated, *rebuilt_libraries(results, baseline))
    return Decision(code, results, tuple(blocking), tuple(incomplete), tuple(gaps), notes)


def _checked(cell: Cell, optional: bool) -> Cell:
    """A stored verdict stands only if the cell's own contents bear it out."""
    if cell.verdict.is_regression or (
        cell.cold_check and cell.cold_check.fork_unsafe and cell.outcome is Outcome.ERROR
    ):
        return cell if cell.verdict.rank <= Verdict.INCOMPLETE.rank else replace(cell, verdict=Verdict.INCOMPLETE)
    failed = cell.findings or cell.outcome not in (Outcome.PASS, Outcome.SKIPPED, Outcome.ERROR)
    unexpected = any(failure.expected is False for failure in cell.findings)
    if unexpected or (failed and cell.verdict not in (Verdict.KNOWN, Verdict.INCOMPLETE)):
        return replace(cell, verdict=Verdict.NEW)
    skipped = Outcome.SKIPPED is cell.outcome or Verdict.SKIPPED is cell.verdict
    erred = cell.outcome is Outcome.ERROR or len(cell.findings) < len(cell.failures)
    if erred or (not optional if skipped else cell.runs < max(1, cell.planned_runs)):
        return replace(cell, verdict=Verdict.INCOMPLETE)
    return cell


def _covers(required: str, platforms: set[str]) -> bool:
    """`macos` is met by any macOS platform, and `macos-arm64` only by that one."""
    wanted = required.strip().lower()
    for other, ours in _SPELLINGS.items():
        wanted = wanted.replace(other, ours)
    return any(wanted in (platform, platform.partition("-")[0]) for platform in platforms)

"""The phrases that all reports share, so that each describes a cell in the same words."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from crash_harness.diagnose.identity.races import entries_of, others_of, place_counts
from crash_harness.judge.statistics import describe_rate
from crash_harness.judge.verdicts import blocking_findings, is_excused
from crash_harness.model.results import Cell, ColumnKey, Failure, Results
from crash_harness.model.text import one_line, plural, printable
from crash_harness.model.vocabulary import Outcome, Phase, Verdict
from crash_harness.report import stacks
from crash_harness.report.attempts import attempt_facts
from crash_harness.report.lines import FrameLine, Line, OutputLine, block, command_line, escaped, keeping_symbols

GUARD_HINT = "the heap may have been damaged earlier; this stops where that happens:"

_MOST_FAILURES = 5
_LONGEST_OUTPUT_LINE = 300

Severity = tuple[int, bool, int]


def column_labels(results: Results) -> dict[ColumnKey, str]:
    """Returns each column's name, with its platform and Python only where those vary."""
    keys = _columns_in_use(results)
    platforms = {platform for _, platform, _ in keys if platform}
    pythons = {python for _, _, python in keys if python}
    labels = {}
    for key in keys:
        name, platform, python = key
        words = [name]
        if len(platforms) > 1:
            words.append(platform)
        if python and len(pythons) > 1:
            words.append(f"py{python}")
        labels[key] = one_line(" ".join(words))
    return labels


def _columns_in_use(results: Results) -> list[ColumnKey]:
    """Returns the columns that have cells: first those that the results describe, in order, and then the rest."""
    used = {cell.column for cell in results.cells}
    described = [column.key for column in results.environments if column.key in used]
    return list(dict.fromkeys([*described, *sorted(used)]))


def worst_first(cells: Iterable[Cell]) -> list[Cell]:
    return sorted(cells, key=lambda cell: (severity_of(cell), in_natural_order(cell.scenario), cell.column))


def in_natural_order(name: str) -> tuple[str, str]:
    """Returns a sort key by which size=8 comes before size=16."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def severity_of(cell: Cell) -> Severity:
    """Returns a sort key that puts the worst first. However many assertions fail, a crash comes before them."""
    rank = Verdict.NEW.rank if cell.verdict.is_regression else cell.verdict.rank
    return rank, cell.outcome is Outcome.FAIL, cell.verdict.rank


def needs_attention(cell: Cell) -> bool:
    return cell.verdict.rank <= Verdict.INCOMPLETE.rank


def deciding_failures(cell: Cell) -> list[Failure]:
    """Returns the failures that gave the cell its verdict, with the unexpected ones first."""
    if cell.verdict.is_regression and cell.findings:
        failures = blocking_findings(cell)
    else:
        failures = [failure for failure in cell.failures if not failure.expected] or list(cell.failures)
    # The cell's outcome is the worst of its failures', so a crash comes before a wrong value.
    return sorted(failures, key=lambda failure: (bool(failure.expected), failure.outcome is not cell.outcome))


def leading_failure(cell: Cell) -> Failure | None:
    """Returns the failure to name for the cell. An unexpected one comes first, even beside an expected crash."""
    return next(iter(deciding_failures(cell)), None)


def failures_in_order(cell: Cell) -> list[Failure]:
    """Returns the failures that gave the cell its verdict, and then the rest."""
    deciding = deciding_failures(cell)
    return deciding + [failure for failure in cell.failures if failure not in deciding]


def cell_name(cell: Cell, labels: dict[ColumnKey, str]) -> str:
    return f"{one_line(cell.scenario)} in {labels[cell.column]}"


def cell_text(cell: Cell, blocks: bool = False) -> str:
    """Returns a cell's text in the matrix. Capitals mark what needs attention, so that colour is never needed.

    `blocks` puts a `fixed` cell in capitals too, for --strict.
    """
    if cell.missing:
        return "MISSING"
    if cell.outcome is Outcome.ERROR:
        return cell.state.upper() if cell.attempt else "ERROR"
    words = [cell.state.upper() if blocks or needs_attention(cell) else str(cell.state)]
    if failure := leading_failure(cell):
        words.append(failure.signal or failure.outcome)
        if cell.runs > 1:
            words.append(f"{failure.count}/{cell.runs}")
        words += _other_counts(cell, failure)
    elif cell.runs > 1:
        words.append(f"({plural(cell.runs, 'run')})")
    return one_line(" ".join(words))


def _other_counts(cell: Cell, leading: Failure) -> list[str]:
    """Returns words that say how often the cell failed in other ways than the leading one."""
    counts = {"other": 0, "known": 0, "expected": 0}
    deciding = set(map(id, deciding_failures(cell)))
    for failure in cell.failures:
        if failure is leading:
            continue
        if failure.expected and id(failure) not in deciding:
            counts["expected"] += failure.count
        elif is_excused(failure):
            counts["known"] += failure.count
        else:
            counts["other"] += failure.count
    return [f"+{count} {kind}" for kind, count in counts.items() if count]


def headline(failure: Failure) -> str:
    text = failure.signal or str(failure.outcome)
    if failure.cause:
        text += f", {failure.cause}"
    if where := stacks.symbol_and_place(failure.symbol, failure.module):
        text += f" in {where}"
    if failure.file and failure.line:
        text += f" at {stacks.source_line(failure.file, failure.line)}"
    return one_line(text)


def summary(failure: Failure) -> str:
    """Returns the headline, and adds the explanation if the headline names no place, as for a `fail` or an `error`."""
    if failure.symbol or failure.module or not failure.explanation:
        return headline(failure)
    return one_line(f"{headline(failure)}: {failure.explanation}", 160)


def reason_of(cell: Cell) -> tuple[str, str]:
    """Returns why the cell got its verdict: its bug or the harness's own error, and the judge's note."""
    note = cell.note or ""
    failure = failure_in_reason(cell)
    return bug_text(failure) if failure else "", note


def failure_in_reason(cell: Cell) -> Failure | None:
    """Returns the failure that the judge's note is about."""
    unexcused = (failure for failure in cell.findings if not (failure.expected or is_excused(failure)))
    return next(unexcused, None) or leading_failure(cell)


def bug_text(failure: Failure) -> str:
    if failure.outcome is Outcome.ERROR:
        return failure.explanation
    if failure.signature.startswith(f"{failure.cause} {failure.signal}"):
        return failure.signature
    return " ".join(filter(None, [failure.signal, failure.signature]))


def brief(cell: Cell) -> str:
    """Returns the reason for the cell's verdict, on one line."""
    answer = cell.state if cell.attempt else ""
    return one_line("; ".join(filter(None, [answer, *reason_of(cell)])), 900)


def when_text(failure: Failure, steps: Sequence[str]) -> str | None:
    if failure.phase is Phase.EXIT:
        return "at exit, after the last step"
    if failure.step is None:
        return None
    text = f"step {failure.step}"
    if failure.phase is Phase.LOAD:
        text += " (loading)"
    if 0 < failure.step <= len(steps):
        text += f": {steps[failure.step - 1]}"
    return text


def process_text(failure: Failure) -> str | None:
    if failure.process is None:
        return None
    if not failure.process:  # The process's name is not known.
        return "another process of the run"
    return f"another process of the run: {failure.process}"


def weakness_text(failure: Failure) -> str | None:
    if failure.identity and failure.identity.weakness:
        return f"no baseline can excuse this, because {failure.identity.weakness}"
    return None


def copies_texts(failure: Failure) -> list[str]:
    return [escaped(copies.sentence) for copies in failure.copies]


def race_text(failure: Failure) -> str | None:
    """Says why several crashes are shown as one."""
    if not failure.race:
        return None
    return (
        f"one race that crashed at {plural(len(place_counts(failure)), 'place')}, "
        f"in calls of {', '.join(entries_of(failure))}, while other threads were in {', '.join(others_of(failure))}"
    )


def race_places(failure: Failure) -> list[str]:
    return [one_line(f"{plural(count, 'run')}: {_place_text(place)}") for place, count in place_counts(failure)]


def _place_text(place: Failure) -> str:
    return f"{place.signature} (line {place.line})" if place.line else place.signature


def origin_text(results: Results) -> str | None:
    """Returns which run these results came from: its id, start, commit and harness version."""
    runs = sorted((part for part in results.plan if part.started), key=lambda part: part.started)
    if not runs:
        return None
    first = runs[0]
    last = runs[-1]
    words = []
    if first.run_id and len(runs) == 1:
        words.append(f"Run {first.run_id[:8]}")
    else:
        words.append(plural(len(runs), "run"))
    if last.started == first.started:
        words.append(f"started {first.started}")
    else:
        words.append(f"started {first.started} to {last.started}")
    if first.commit:
        words.append(f"commit {first.commit[:12]}")
    if first.harness:
        words.append(f"crash-harness {first.harness}")
    return one_line(", ".join(words))


def failure_facts(failure: Failure, steps: Sequence[str], frames: int, output: int) -> list[Line]:
    """Returns a line for each known fact. `frames` limits each stack, and `output` limits the output unless it is 0."""
    texts = {
        "what": headline(failure),
        "why": failure.explanation,
        "when": when_text(failure, steps),
        "in": process_text(failure),
        "thread": failure.thread if failure.thread != "main" else None,
        "bug": failure.signature,
        "race": race_text(failure),
        "weak": weakness_text(failure) if steps else None,  # A pasted log has no steps and no baseline.
    }
    lines = [Line(label, one_line(text, 800)) for label, text in texts.items() if text]
    lines += block("twice", copies_texts(failure))
    lines += block("places", race_places(failure))
    lines += block("frames", stacks.frames_around_blame(failure, frames), FrameLine)
    lines += block("no mem", stacks.library_part(failure.refused_at, frames), FrameLine)
    lines += block("alloc", stacks.library_part(failure.allocated_at, frames), FrameLine)
    lines += block("freed", stacks.library_part(failure.freed_at, frames), FrameLine)
    lines += block(stacks.managed_label(failure), stacks.managed_frames(failure.managed_stack, frames), FrameLine)
    lines += block("python", stacks.first_frames(failure.python_stack, frames), FrameLine)
    symbols = stacks.symbols_with_spaces(failure)
    lines = [keeping_symbols(line, symbols) for line in lines]
    return lines + block("output", _end_of_output(failure, output), kind=OutputLine)


def _end_of_output(failure: Failure, count: int) -> list[str]:
    lines = printable(failure.output).rstrip().split("\n")
    if failure.crash_log:
        lines = [line for line in lines if not line.startswith("#")]  # These only repeat the crash log's heading.
    return [line[:_LONGEST_OUTPUT_LINE] for line in lines[-count:] if line]


def rate_text(cell: Cell) -> str | None:
    rate = describe_rate(cell)
    if rate and len(cell.failures) > 1:
        return f"in one way or another, {rate}"
    return rate


def cold_text(cell: Cell) -> str | None:
    check = cell.cold_check
    if check is None:
        return None
    if check.snapshot_hid_it:
        return "only a cold run showed this, so the passes from the snapshot were set aside and run again cold"
    seen = "all passed"
    if check.failures:
        seen = "; ".join(f"{failure.count} failed: {failure.signature}" for failure in check.failures)
    return f"this cell was forked; of {plural(check.runs, 'cold run')} made to check it, {seen}"


def cell_facts(cell: Cell, steps: Sequence[str], frames: int = 5, output: int = 6) -> list[Line]:
    """Returns the lines about each failure, and then those about the cell as a whole."""
    lines = []
    for failure in failures_in_order(cell)[:_MOST_FAILURES]:
        lines += _counted_facts(cell, failure, steps, frames, output)
    return lines + _closing_facts(cell)


def facts_of_one_failure(cell: Cell, failure: Failure, steps: Sequence[str]) -> list[Line]:
    """Returns the same as `cell_facts`, but with only one line for each of the cell's other failures."""
    lines = _counted_facts(cell, failure, steps, frames=5, output=6)
    others = [other for other in failures_in_order(cell) if other is not failure]
    for other in others[: _MOST_FAILURES - 1]:
        line = Line("also", f"{seen_text(cell, other)}: {summary(other)}")
        lines.append(keeping_symbols(line, stacks.symbols_with_spaces(other)))
    return lines + _closing_facts(cell)


def _counted_facts(cell: Cell, failure: Failure, steps: Sequence[str], frames: int, output: int) -> list[Line]:
    lines = failure_facts(failure, steps, frames, output)
    if len(cell.failures) > 1:
        lines.insert(1, Line("seen", seen_text(cell, failure)))
    return lines


def _closing_facts(cell: Cell) -> list[Line]:
    lines = []
    if len(cell.failures) > _MOST_FAILURES:
        lines.append(Line("also", f"{plural(len(cell.failures) - _MOST_FAILURES, 'more bug')}, in results.json"))
    if rate := rate_text(cell):
        lines.append(Line("rate", rate))
    if cold := cold_text(cell):
        lines.append(Line("cold", escaped(cold)))
    for note in (cell.note, *cell.remarks):
        if note:
            lines.append(Line("note", escaped(note)))
    if cell.rerun:
        lines.append(command_line("rerun", cell.rerun))
    if cell.guard_rerun:
        lines.append(Line("hint", GUARD_HINT))
        lines.append(command_line("", cell.guard_rerun))
    return lines + attempt_facts(cell)


def seen_text(cell: Cell, failure: Failure) -> str:
    text = f"in {failure.count:,} of {plural(cell.runs, 'run')}"
    if failure.expected:
        text += ", as reported" if cell.attempt else ", as expected"
    elif is_excused(failure):
        text += ", as in the baseline"
    return text


def steps_by_scenario(results: Results) -> dict[str, tuple[str, ...]]:
    """Returns the step labels by scenario. A scenario that the results do not describe has no steps."""
    return defaultdict(tuple, {info.name: info.steps for info in results.scenarios})

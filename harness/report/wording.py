"""The phrases that all reports share, so that each tells a cell in the same words."""

from collections import defaultdict
from collections.abc import Sequence

from harness.diagnose.machinery import is_host
from harness.judge.statistics import describe_rate
from harness.model.evidence import Frame
from harness.model.results import Cell, ColumnKey, Failure, Results
from harness.model.text import one_line, plural, printable
from harness.model.vocabulary import Outcome, Phase, Verdict

_MOST_FAILURES = 5


def column_labels(results: Results) -> dict[ColumnKey, str]:
    """A column's name, with its platform and Python only where they vary."""
    used = {cell.column for cell in results.cells}
    keys = [key for key in dict.fromkeys([*(c.key for c in results.environments), *sorted(used)]) if key in used]
    platforms, pythons = ({key[part] for key in keys} - {""} for part in (1, 2))
    return {
        (name, platform, python): one_line(
            f"{name} {platform * (len(platforms) > 1)} {f'py{python}' * bool(python and len(pythons) > 1)}"
        )
        for name, platform, python in keys
    }


def rows(results: Results) -> dict[str, dict[ColumnKey, Cell]]:
    """By scenario, those that need attention first."""
    table: dict[str, dict[ColumnKey, Cell]] = defaultdict(dict)
    for cell in results.cells:
        table[cell.scenario][cell.column] = cell
    worst = {
        name: min(Verdict.KNOWN.rank, *(cell.verdict.rank for cell in row.values())) for name, row in table.items()
    }
    return {name: table[name] for name in sorted(table, key=lambda name: (worst[name], name))}


def leading_failure(cell: Cell) -> Failure | None:
    """An unexpected finding comes first, even beside an expected crash."""
    failures = [failure for failure in cell.findings if failure.expected is False] or cell.failures
    return min(failures, key=lambda failure: failure.outcome is not cell.outcome, default=None)


def cell_text(cell: Cell) -> str:
    """Capitals mark what needs attention, so that colour is never needed."""
    failure = leading_failure(cell)
    words = [cell.verdict.upper() if cell.verdict.rank <= Verdict.INCOMPLETE.rank else str(cell.verdict)]
    if cell.missing:
        return "MISSING"
    if cell.outcome is Outcome.ERROR:
        return "ERROR"
    if failure:
        words.append(failure.signal or failure.outcome)
    if cell.runs > 1:
        words.append(f"{cell.failed}/{cell.runs}")
    return one_line(" ".join(words))


def headline(failure: Failure) -> str:
    what = ", ".join(filter(None, [failure.signal or failure.outcome, failure.cause]))
    where = (
        f"{failure.symbol} ({failure.module})"
        if failure.symbol and failure.module
        else failure.symbol or failure.module
    )
    return one_line(f"{what} in {where}" if where else what)


def brief(cell: Cell) -> str:
    failure = next((f for f in cell.findings if not f.expected), None) or leading_failure(cell)
    told = ""
    if failure:
        told = (
            failure.explanation if failure.outcome is Outcome.ERROR else f"{failure.signal or ''} {failure.signature}"
        )
    return one_line("; ".join(filter(None, [told, cell.note])), 900)


def frame_text(frame: Frame) -> str:
    offset = "" if frame.offset is None else f"{frame.offset:#x}"
    place = "+".join(filter(None, [frame.module, offset]))
    return one_line(f"{frame.symbol} ({place})" if frame.symbol and place else frame.symbol or place or "?", 200)


def when_text(failure: Failure, steps: Sequence[str]) -> str | None:
    if failure.phase is Phase.EXIT:
        return "at exit, after the last step"
    if failure.step is None:
        return None
    label = f": {steps[failure.step - 1]}" if 0 < failure.step <= len(steps) else ""
    return f"step {failure.step}{' (loading)' * (failure.phase is Phase.LOAD)}{label}"


def process_text(failure: Failure) -> str | None:
    if failure.process is None:
        return None
    return f"another process of the run: {failure.process}".removesuffix(": ")


def weakness_text(failure: Failure) -> str | None:
    weakness = failure.identity and failure.identity.weakness
    return f"no baseline can excuse this, because {weakness}" if weakness else None


def origin_text(results: Results) -> str | None:
    """Which run these results are of."""
    runs = sorted((part for part in results.plan if part.started), key=lambda part: part.started)
    if not runs:
        return None
    first = runs[0]
    words = [f"Run {first.run_id[:8]}" if first.run_id and len(runs) == 1 else plural(len(runs), "run")]
    words.append(f"started {first.started}")
    if runs[-1].started != first.started:
        words[-1] += f" to {runs[-1].started}"
    if first.commit:
        words.append(f"commit {first.commit[:12]}")
    if first.harness:
        words.append(f"crash-harness {first.harness}")
    return one_line(", ".join(words))


def failure_facts(failure: Failure, steps: Sequence[str], frames: int, output: int) -> list[tuple[str, str]]:
    """Labelled lines. A line with an empty label continues the one before."""
    facts = [("what", headline(failure)), ("why", failure.explanation), ("when", when_text(failure, steps))]
    facts += [("in", process_text(failure)), ("thread", failure.thread if failure.thread != "main" else None)]
    facts += [("bug", failure.signature), ("weak", weakness_text(failure) if steps else None)]
    lines = [(label, one_line(text, 800)) for label, text in facts if text]
    own = [
        i for i, frame in enumerate(failure.frames) if (frame.module, frame.symbol) == (failure.module, failure.symbol)
    ]
    start = own[0] if own else 0
    end = next((i for i, frame in enumerate(failure.frames) if i > start and is_host(frame)), len(failure.frames))
    shown = range(max(0, start - frames // 2), min(end, start + frames))
    blocks = {
        "frames": [f"#{index} {frame_text(failure.frames[index])}" for index in shown],
        "java": [one_line(method) for method in failure.managed_stack[:frames]],
        "python": [one_line(line) for line in failure.python_stack[:frames]],
        # The bar keeps a CI service from reading a line of output as a command to itself.
        "output": [f"| {line[:300]}" for line in printable(failure.output).rstrip().split("\n")[-output:] if line],
    }
    return lines + [(label * (not n), line) for label, block in blocks.items() for n, line in enumerate(block)]


def cold_text(cell: Cell) -> str | None:
    check = cell.cold_check
    if check is None:
        return None
    if check.snapshot_hid_it:
        return "only a cold run showed this, so the passes from the snapshot were set aside and run again cold"
    seen = "; ".join(f"{failure.count} failed: {failure.signature}" for failure in check.failures) or "all passed"
    return f"this cell was forked; of {plural(check.runs, 'cold run')} made to check it, {seen}"


def cell_facts(cell: Cell, steps: Sequence[str], frames: int = 5, output: int = 6) -> list[tuple[str, str]]:
    lines = []
    for failure in sorted(cell.failures, key=lambda failure: bool(failure.expected))[:_MOST_FAILURES]:
        lines += failure_facts(failure, steps, frames, output)
        if len(cell.failures) > 1:
            lines.append(("seen", f"in {plural(failure.count, 'run')}{', as expected' if failure.expected else ''}"))
    more = len(cell.failures) - _MOST_FAILURES
    facts = [("also", more > 0 and f"{plural(more, 'more bug')}, in results.json"), ("rate", describe_rate(cell))]
    facts += [("cold", cold_text(cell)), ("note", cell.note), *(("note", remark) for remark in cell.remarks)]
    facts.append(("rerun", cell.rerun))
    return lines + [(label, printable(text).replace("\n", "\\n")) for label, text in facts if text]


def as_text(facts: Sequence[tuple[str, str]]) -> str:
    return "\n".join(f"{label:7}{text}" for label, text in facts)


def steps_by_scenario(results: Results) -> dict[str, tuple[str, ...]]:
    return defaultdict(tuple, {info.name: info.steps for info in results.scenarios})

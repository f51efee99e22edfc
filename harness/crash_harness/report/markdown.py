"""Renders summary.md, which is meant for a CI step summary."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from crash_harness.judge.attempts import attempts_in, without_attempts
from crash_harness.judge.gate import Decision
from crash_harness.model.results import Cell, CellKey
from crash_harness.model.text import one_line
from crash_harness.model.vocabulary import Verdict
from crash_harness.report import overview, wording
from crash_harness.report.details import cells_not_run, details_of, facts_of, not_run_text, title_of
from crash_harness.report.folding import PassCount, printed_blocks
from crash_harness.report.lines import Line, as_text

# GitHub drops a summary over 1 MiB. The three budgets add up to less.
_REASONS_BYTES = 50_000
_MATRIX_BYTES = 400_000
_DETAILS_BYTES = 400_000
_MOST_COLUMNS = 40
_MARKUP = re.compile(
    r"""
      [\\`*\[\]|~$@\#]
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore inside a word is no markup, and symbols are full of them
    | :(?=//)                     # a URL
    | :(?=\w+:(?!:))              # an :emoji:, but not a C++ name
    | (?<=www)\.                  # a link without a scheme
    """,
    re.VERBOSE,
)


def render_markdown(decision: Decision) -> str:
    waived = [f"Waived: {loss}" for loss in decision.waived]
    reasons = [f"- {escaped(reason, 800)}" for reason in (*decision.gaps, *waived, *decision.notes)]
    paragraphs = [
        f"## {escaped(decision.headline)}",
        overview.bug_count(decision),
        decision.tally,
        escaped(overview.coverage_text(decision), 800),
        escaped(wording.origin_text(decision.results) or ""),
        join_within(reasons, _REASONS_BYTES),
        join_within(_matrix(decision), _MATRIX_BYTES),
        join_within(_details(decision), _DETAILS_BYTES),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def escaped(text: str, limit: int = 300) -> str:
    """Returns the text on one line, escaped so that it cannot be read as HTML or Markdown."""
    without_html = html.escape(one_line(text, limit), quote=False)
    return _MARKUP.sub(lambda match: "\\" + match[0], without_html)


def join_within(pieces: Iterable[str], budget: int) -> str:
    """Joins as many whole pieces as fit in `budget` bytes, and says so if any are left out."""
    kept = []
    for piece in pieces:
        budget -= len(piece.encode()) + len("\n")
        if budget < 0:
            kept.append("\nThe rest is left out for size; `index.html` has it all.")
            break
        kept.append(piece)
    return "\n".join(kept)


def _matrix(decision: Decision) -> Iterator[str]:
    blocking = {cell.key for cell in decision.blocking}
    labels = wording.column_labels(decision.results)
    for block in printed_blocks(decision):
        for start in range(0, len(block.columns), _MOST_COLUMNS):
            keys = block.columns[start : start + _MOST_COLUMNS]
            headings = ["Scenario", *(escaped(labels[key]) for key in keys)]
            rule = "|---" * len(headings) + "|"
            yield f"{table_row(headings)}\n{rule}"  # These are one piece, so that the budget cannot part them.
            for row in block.rows:
                entries = [_entry(row.entries.get(key), blocking) for key in keys]
                yield table_row([escaped(row.name), *entries])
            yield ""


def table_row(entries: Iterable[str]) -> str:
    return "| " + " | ".join(entries) + " |"


def _entry(cell: Cell | PassCount | None, blocking: set[CellKey]) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, PassCount):
        return cell.text
    blocks = cell.key in blocking
    text = wording.cell_text(cell, blocks)
    failure = wording.leading_failure(cell)
    if failure and failure.cause and len(cell.failures) == 1:  # After "+15 expected", a cause would mislead.
        text += f" {failure.cause}"
    if blocks or wording.needs_attention(cell):
        return f"**{escaped(text)}**"
    return escaped(text)


def _details(decision: Decision) -> Iterator[str]:
    """Describes each bug once, so that a bug in many cells cannot use up the space that another bug needs."""
    labels = wording.column_labels(decision.results)
    steps = wording.steps_by_scenario(decision.results)
    titles = {info.name: info.title for info in decision.results.scenarios}
    results = without_attempts(decision.results)
    for detail in details_of(results):
        row = detail.cell.scenario
        yield _section(title_of(detail, labels), titles.get(row), facts_of(detail, steps[row], labels))
    for group in cells_not_run(results):
        if group[0].verdict is not Verdict.SKIPPED:
            yield escaped(not_run_text(group, labels), 1500) + "\n"
    for cell in wording.worst_first(attempts_in(decision.results)):
        heading = f"{cell.state.upper()} {wording.cell_name(cell, labels)}"
        yield _section(heading, titles.get(cell.scenario), wording.cell_facts(cell, steps[cell.scenario]))


def _section(heading: str, title: str | None, facts: Sequence[Line]) -> str:
    paragraphs = [f"### {escaped(heading)}"]
    if title:
        paragraphs.append(f"Title: {escaped(title)}")
    paragraphs.append(f"<pre>{html.escape(as_text(facts), quote=False)}</pre>")
    return "\n\n".join(paragraphs) + "\n"

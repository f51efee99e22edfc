"""summary.md, for a CI step summary."""

import html
import re
from collections.abc import Iterable, Iterator

from harness.judge.gate import Decision
from harness.model.text import one_line
from harness.model.vocabulary import Verdict
from harness.report import wording

# GitHub drops a summary over 1 MiB. The three budgets add up to less.
_REASONS_BYTES, _MATRIX_BYTES, _DETAILS_BYTES = 50_000, 400_000, 400_000
_MOST_COLUMNS = 40
# An underscore inside a word is no markup, and symbols are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:(?!:))|(?<=www)\.")


def render_markdown(decision: Decision) -> str:
    reasons = (f"- {_text(line)}" for line in (*decision.gaps, *decision.notes))
    blocks = [
        f"## {_text(decision.headline)}",
        decision.tally,
        _text(wording.origin_text(decision.results) or ""),
        _within(reasons, _REASONS_BYTES),
        _within(_matrix(decision), _MATRIX_BYTES),
        _within(_details(decision), _DETAILS_BYTES),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(text: str) -> str:
    return _MARKUP.sub(lambda match: "\\" + match[0], html.escape(one_line(text), quote=False))


def _within(pieces: Iterable[str], budget: int) -> str:
    kept = []
    for piece in pieces:
        budget -= len(piece.encode()) + 1
        if budget < 0:
            kept.append("\nThe rest is left out for size; `index.html` has it all.")
            break
        kept.append(piece)
    return "\n".join(kept)


def _matrix(decision: Decision) -> Iterator[str]:
    labels = wording.column_labels(decision.results)
    keys, table = list(labels), wording.rows(decision.results)
    for group in (keys[start : start + _MOST_COLUMNS] for start in range(0, len(keys), _MOST_COLUMNS)):
        yield (
            "| Scenario | " + " | ".join(_text(labels[key]) for key in group) + " |\n" + "|---" * (len(group) + 1) + "|"
        )
        for name, row in table.items():
            texts = []
            for cell in map(row.get, group):
                failure = cell and wording.leading_failure(cell)
                text = _text(f"{wording.cell_text(cell)} {(failure and failure.cause) or ''}") if cell else "-"
                texts.append(f"**{text}**" if cell and cell.verdict.rank <= Verdict.INCOMPLETE.rank else text)
            yield f"| {_text(name)} | {' | '.join(texts)} |"
        yield ""


def _details(decision: Decision) -> Iterator[str]:
    labels, steps = wording.column_labels(decision.results), wording.steps_by_scenario(decision.results)
    titles = {info.name: info.title for info in decision.results.scenarios}
    for cell in (*decision.blocking, *decision.incomplete):
        facts = wording.as_text(wording.cell_facts(cell, steps[cell.scenario]))
        heading = _text(f"{cell.verdict}: {cell.scenario} in {labels[cell.column]}")
        title = titles.get(cell.scenario) and f"Title: {_text(titles[cell.scenario])}\n\n"
        yield f"### {heading}\n\n{title or ''}<pre>{html.escape(facts, quote=False)}</pre>\n"

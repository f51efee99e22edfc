"""The matrix and what is under it, for 80 columns, with or without colour."""

import os
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TextIO

from harness.judge.gate import Decision
from harness.judge.statistics import describe_rate
from harness.model.results import Cell, ColumnKey
from harness.model.text import one_line, plural
from harness.model.vocabulary import ExitCode, Verdict
from harness.report import wording

_MOST_ROWS, _MOST_DETAILS, _MOST_LINES = 80, 25, 10
_LONGEST_NAME, _LONGEST_LABEL = 50, 24
_COLOURS = {Verdict.NEW: "1;31", Verdict.CHANGED: "1;31", Verdict.INCOMPLETE: "1;35", Verdict.FIXED: "36"}
_COLOURS |= {Verdict.KNOWN: "33", Verdict.OK: "32", Verdict.SKIPPED: "2"}
_AS_VERDICT = {ExitCode.OK: Verdict.OK, ExitCode.REGRESSION: Verdict.NEW, ExitCode.INCOMPLETE: Verdict.INCOMPLETE}


class Terminal:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._width = max(40, shutil.get_terminal_size().columns) if stream.isatty() else 80

    def print_matrix(self, decision: Decision, details: bool = True) -> None:
        self._print(
            [*self._matrix(decision), *(self._details(decision) if details else ()), "", *self._summary(decision, ())]
        )

    def print_gate(self, decision: Decision) -> None:
        *reasons, tally = self._summary(decision, [*decision.blocking, *decision.incomplete, *decision.excused])
        self._print([*reasons, *self._wrap(wording.origin_text(decision.results) or "", ""), tally])

    def print_facts(self, title: str, facts: Sequence[tuple[str, str]]) -> None:
        self._print([*self._wrap(title, ""), *self._facts(facts)])

    def _print(self, lines: Sequence[str]) -> None:
        print("\n".join(line.rstrip() for line in lines), file=self._stream, flush=True)

    def _paint(self, text: str, verdict: Verdict) -> str:
        return f"\x1b[{_COLOURS[verdict]}m{text}\x1b[0m" if self._colour else text

    def _wrap(self, text: str, lead: str) -> list[str]:
        indent = " " * (len(lead) or 2)
        return textwrap.wrap(text, self._width, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False)

    def _matrix(self, decision: Decision) -> Iterator[str]:
        table, labels = wording.rows(decision.results), wording.column_labels(decision.results)
        names = list(table)
        if len(names) > _MOST_ROWS:
            names = [n for n in names if any(c.verdict is not Verdict.OK for c in table[n].values())][:_MOST_ROWS]
        for number, (key, label) in enumerate(labels.items(), 1):
            if len(label) > _LONGEST_LABEL and names:
                labels[key] = f"[{number}]"
                yield from self._wrap(label, f"[{number}] ")
        texts = {cell.key: wording.cell_text(cell) for name in names for cell in table[name].values()}
        widths = {
            key: max([len(label), *(len(texts.get((n, *key), "")) for n in names)]) for key, label in labels.items()
        }
        first = min(max([8, *(len(one_line(name)) for name in names)]), _LONGEST_NAME)
        for group in self._fitting(widths, first) if names else ():
            yield ""
            yield "  ".join(["scenario".ljust(first), *(labels[key].ljust(widths[key]) for key in group)])
            yield "  ".join("-" * width for width in [first, *map(widths.__getitem__, group)])
            for name in (name for name in names if table[name].keys() & group):
                shown = one_line(name)
                if len(shown) > first:
                    yield from self._wrap(shown, "")
                    shown = ""
                cells = [(table[name].get(key), texts.get((name, *key), "-").ljust(widths[key])) for key in group]
                yield "  ".join([shown.ljust(first), *(self._paint(t, c.verdict) if c else t for c, t in cells)])
        if len(names) < len(table):
            yield f"({plural(len(table) - len(names), 'scenario')} not listed here; index.html has them all)"

    def _fitting(self, widths: dict[ColumnKey, int], first: int) -> list[list[ColumnKey]]:
        """Columns that do not fit side by side go into a further table."""
        groups: list[list[ColumnKey]] = []
        for key, width in widths.items():
            if not groups or first + sum(widths[other] + 2 for other in groups[-1]) + width + 2 > self._width:
                groups.append([])
            groups[-1].append(key)
        return groups

    def _details(self, decision: Decision) -> Iterator[str]:
        labels, steps = wording.column_labels(decision.results), wording.steps_by_scenario(decision.results)
        cells = sorted(decision.results.cells, key=lambda cell: (cell.verdict.rank, cell.key))
        # A column that could not be set up has one reason, however many cells it has.
        unrun: dict[tuple[ColumnKey, str], list[Cell]] = defaultdict(list)
        for cell in (cell for cell in cells if not cell.runs):
            unrun[cell.column, wording.brief(cell)].append(cell)
        notable = [cell for cell in cells if cell.runs and cell.verdict.rank <= Verdict.FIXED.rank]
        for cell in notable[:_MOST_DETAILS]:
            yield ""
            title = f"{cell.verdict.upper()} {one_line(cell.scenario)} in {labels[cell.column]}"
            yield from (self._paint(line, cell.verdict) for line in self._wrap(title, ""))
            yield from self._facts(wording.cell_facts(cell, steps[cell.scenario]))
        if len(notable) > _MOST_DETAILS:
            yield f"\n... and {len(notable) - _MOST_DETAILS:,} more; index.html groups them by signature"
        for (column, reason), alike in list(unrun.items())[:_MOST_DETAILS]:
            which = one_line(alike[0].scenario) if len(alike) == 1 else plural(len(alike), "cell")
            yield ""
            yield from self._wrap(f"{wording.cell_text(alike[0]).upper()} {which} in {labels[column]}: {reason}", "")
        rates: dict[str, list[Cell]] = defaultdict(list)
        for cell in cells:
            if cell.verdict in (Verdict.KNOWN, Verdict.OK) and (rate := describe_rate(cell)):
                rates[rate].append(cell)
        yield from [""] * bool(rates)
        for rate, alike in list(rates.items())[:_MOST_LINES]:
            which = f"{one_line(alike[0].scenario)} in {labels[alike[0].column]}"
            yield from self._wrap(f"{which if len(alike) == 1 else f'in each of {len(alike):,} cells'}: {rate}", "")

    def _facts(self, facts: Sequence[tuple[str, str]]) -> Iterator[str]:
        for label, text in facts:
            lead = f"  {label:7}"
            if label == "rerun":
                yield lead + text  # unbroken, to be copied
            elif text.startswith("| "):
                first, *rest = self._wrap(text[2:], lead + "| ") or [lead + "|"]
                yield from [first, *(f"{'|':>10} {line.lstrip()}" for line in rest)]
            else:
                yield from self._wrap(text, lead)

    def _summary(self, decision: Decision, cells: Sequence[Cell]) -> list[str]:
        labels = wording.column_labels(decision.results)
        reasons = [
            f"{c.verdict}: {one_line(c.scenario)} in {labels[c.column]}: {wording.brief(c)}"
            for c in cells[:_MOST_LINES]
        ]
        reasons += [f"... and {plural(len(cells) - _MOST_LINES, 'more cell')}"] * (len(cells) > _MOST_LINES)
        reasons += [f"incomplete: {one_line(gap)}" for gap in decision.gaps[: 3 * _MOST_LINES]]
        reasons += [f"note: {one_line(note)}" for note in decision.notes[:_MOST_LINES]]
        lines = [line for reason in reasons for line in self._wrap(reason, "- ")]
        if len(decision.notes) > _MOST_LINES:
            lines.append(f"- ... and {plural(len(decision.notes) - _MOST_LINES, 'more note')}")
        headline = self._paint(decision.headline, _AS_VERDICT[decision.code])  # one line, for those who search logs
        return [headline, *lines, "\n".join(self._wrap(decision.tally, ""))]

"""Prints the matrix, its details and the gate's decision in a terminal or a log, with or without colour."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TextIO

from crash_harness.judge.attempts import attempts_in, without_attempts
from crash_harness.judge.bugs import CellFailure
from crash_harness.judge.gate import Decision
from crash_harness.judge.statistics import Rate, rate_of
from crash_harness.model.results import Cell, CellKey, ColumnKey, Results
from crash_harness.model.text import one_line, plural
from crash_harness.model.vocabulary import ExitCode, Verdict
from crash_harness.report import overview, wording
from crash_harness.report.details import cells_not_run, details_of, facts_of, not_run_text, title_of
from crash_harness.report.lines import (
    LABEL_WIDTH,
    OUTPUT_BAR,
    FrameLine,
    Line,
    OutputLine,
    UnbrokenLine,
    holds_symbol,
    wrapped,
)
from crash_harness.report.mentions import mentions_of, most_telling
from crash_harness.report.screen import VERDICT_STYLES, Screen, style_of
from crash_harness.report.stacks import symbols_with_spaces

_MOST_DETAILS = 25
_MOST_LINES = 10
_MOST_LISTED = 50
_HANGING_INDENT = 3  # This lines the rest of a frame up with the name after `#0 `.
_MOST_GAPS = 30
_LONGEST_REASON = 900
_LONGEST_GAP = 800  # A gap's text ends with the next step, which must not be cut off.

_HEADLINE_STYLES = {
    ExitCode.OK: VERDICT_STYLES[Verdict.OK],
    ExitCode.REGRESSION: VERDICT_STYLES[Verdict.NEW],
    ExitCode.INCOMPLETE: VERDICT_STYLES[Verdict.INCOMPLETE],
}


class Terminal:
    """Prints results to a stream. A real terminal gets colour and its own width."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._screen = Screen.of(stream)

    def print_matrix(self, decision: Decision, details: bool = True) -> None:
        from crash_harness.report.terminal_matrix import matrix_lines  # Only a matrix needs rich's tables.

        blocking = {cell.key for cell in decision.blocking}
        bug_count = self._wrap(overview.bug_count(decision))
        lines = ["", *bug_count] if bug_count else []
        lines += matrix_lines(decision, self._screen)
        if details:
            lines += self._details(decision.results, blocking)
            lines += self._attempts(decision.results, blocking)
        lines.append("")
        lines.append(self._headline(decision))
        if details and len(decision.blocking) > 1:
            lines += bug_count  # The details have pushed the first count off the screen.
        lines += self._gaps_and_notes(decision)
        lines += self._totals(decision)
        self._print(lines)

    def print_gate(self, decision: Decision) -> None:
        lines = [self._headline(decision)]
        lines += self._wrap(overview.bug_count(decision))
        lines += self._deciding_cells(decision)
        lines += self._gaps_and_notes(decision)
        if origin := wording.origin_text(decision.results):
            lines += self._wrap(origin)
        lines += self._totals(decision)
        self._print(lines)

    def print_bugs(self, bugs: Sequence[CellFailure], describe: Callable[[CellFailure], Sequence[Line]]) -> None:
        """Prints the first few bugs, for a command that describes them in its own way."""
        for bug in bugs[:_MOST_DETAILS]:
            cell = bug.cell
            title = self._title(f"{cell.verdict.upper()} {one_line(cell.scenario)}", cell, blocks=False)
            self._print(["", title, *self._labelled(describe(bug))])
        if len(bugs) > _MOST_DETAILS:
            self._print(["", f"... and {len(bugs) - _MOST_DETAILS:,} more; index.html has each, with its stack"])

    def print_facts(self, title: str, facts: Sequence[tuple[str, str]], style: str = "") -> None:
        heading = [self._screen.paint(line, style) if style else line for line in self._wrap(title)]
        self._print([*heading, *self._labelled(facts)])

    def _print(self, lines: Iterable[str]) -> None:
        print("\n".join(line.rstrip() for line in lines), file=self._stream, flush=True)

    def _wrap(self, text: str, lead: str = "") -> list[str]:
        return wrapped(text, self._screen.width, lead)

    def _title(self, text: str, cell: Cell, blocks: bool) -> str:
        return self._screen.paint(text, style_of(cell.verdict, blocks))

    def _totals(self, decision: Decision) -> list[str]:
        return [*self._wrap(decision.tally), *self._wrap(overview.coverage_text(decision))]

    def _details(self, results: Results, blocking: set[CellKey]) -> Iterator[str]:
        labels = wording.column_labels(results)
        steps = wording.steps_by_scenario(results)
        results = without_attempts(results)
        details = details_of(results)
        for detail in details[:_MOST_DETAILS]:
            yield ""
            yield self._title(title_of(detail, labels), detail.cell, detail.cell.key in blocking)
            yield from self._labelled(facts_of(detail, steps[detail.cell.scenario], labels))
        if len(details) > _MOST_DETAILS:
            yield ""
            yield f"... and {len(details) - _MOST_DETAILS:,} more; index.html has each, with its rerun command"
        not_run = cells_not_run(results)
        for group in not_run[:_MOST_DETAILS]:
            yield ""
            yield from self._wrap(not_run_text(group, labels))
        yield from self._rest(len(not_run) - _MOST_DETAILS, "more reason")
        yield from self._rates(wording.worst_first(results.cells), labels)

    def _attempts(self, results: Results, blocking: set[CellKey]) -> Iterator[str]:
        """Describes each scaffold's cell in full, whatever its answer, since that answer is why it was run."""
        labels = wording.column_labels(results)
        steps = wording.steps_by_scenario(results)
        cells = wording.worst_first(attempts_in(results))
        for cell in cells[:_MOST_DETAILS]:
            yield ""
            yield self._title(f"{cell.state.upper()} {wording.cell_name(cell, labels)}", cell, cell.key in blocking)
            yield from self._labelled(wording.cell_facts(cell, steps[cell.scenario]))
        yield from self._rest(len(cells) - _MOST_DETAILS, "more scaffold")

    def _rates(self, cells: list[Cell], labels: dict[ColumnKey, str]) -> Iterator[str]:
        """Lists the rates of the repeated cells that went as expected. Other cells have a rate in their details."""
        groups: dict[Rate, list[Cell]] = defaultdict(list)
        for cell in cells:
            rate = rate_of(cell)
            if rate and cell.verdict in (Verdict.KNOWN, Verdict.OK):
                groups[rate].append(cell)
        if groups:
            yield ""
        for rate, group in list(groups.items())[:_MOST_LINES]:
            if len(group) == 1:
                which = wording.cell_name(group[0], labels)
            else:
                which = f"in each of {len(group):,} cells"
            yield from self._wrap(f"{which}: {rate.describe()}")

    def _labelled(self, lines: Sequence[tuple[str, str]]) -> Iterator[str]:
        for line in lines:
            label, text = line
            lead = "  " + label.ljust(LABEL_WIDTH)
            if isinstance(line, UnbrokenLine):
                yield lead + text
            elif isinstance(line, OutputLine):
                yield from self._quoted(text, lead)
            elif isinstance(line, FrameLine):
                yield from wrapped(text, self._screen.width, lead, hanging=_HANGING_INDENT)
            else:
                yield from self._wrap(text, lead)

    def _quoted(self, text: str, lead: str) -> Iterator[str]:
        """Wraps a line of a child's output, and puts the bar before each piece."""
        pieces = self._wrap(text, lead + OUTPUT_BAR)
        if not pieces:  # The line was all spaces.
            yield lead + OUTPUT_BAR
            return
        yield pieces[0]
        for piece in pieces[1:]:
            yield " " * len(lead) + OUTPUT_BAR + piece.lstrip()

    def _headline(self, decision: Decision) -> str:
        """Returns the headline, which is never wrapped, because people search logs for it."""
        is_neutral = decision.answers_a_report and decision.code is ExitCode.OK
        style = VERDICT_STYLES[Verdict.KNOWN] if is_neutral else _HEADLINE_STYLES[decision.code]
        return self._screen.paint(decision.headline, style)

    def _deciding_cells(self, decision: Decision) -> Iterator[str]:
        labels = wording.column_labels(decision.results)
        groups = (decision.blocking, decision.incomplete, decision.excused)
        mentions = mentions_of([cell for cells in groups for cell in wording.worst_first(cells)])
        listed = most_telling(mentions, {cell.key for cell in decision.blocking}, _MOST_LISTED)
        for cell, further_bug, _ in listed:
            reason = f"also {wording.bug_text(further_bug)}" if further_bug else wording.brief(cell)
            text = f"{cell.verdict}: {wording.cell_name(cell, labels)}: {one_line(reason, _LONGEST_REASON)}"
            if any(holds_symbol(text, symbols_with_spaces(failure)) for failure in cell.failures):
                yield f"- {text}"
            else:
                yield from self._bullet(text)
        left_out = Counter(each.noun for each in mentions) - Counter(each.noun for each in listed)
        for noun, count in left_out.items():
            yield from self._rest(count, f"more {noun}")

    def _gaps_and_notes(self, decision: Decision) -> Iterator[str]:
        for gap in decision.gaps[:_MOST_GAPS]:
            yield from self._bullet(f"incomplete: {one_line(gap, _LONGEST_GAP)}")
        yield from self._rest(len(decision.gaps) - _MOST_GAPS, "more gap")
        for loss in decision.waived[:_MOST_GAPS]:
            yield from self._bullet(f"waived: {one_line(loss)}")
        if (left_out := len(decision.waived) - _MOST_GAPS) > 0:
            yield from self._bullet(f"... and {left_out:,} more waived; index.html has them all")
        for note in decision.notes[:_MOST_LINES]:
            yield from self._bullet(f"note: {one_line(note, _LONGEST_GAP)}")
        yield from self._rest(len(decision.notes) - _MOST_LINES, "more note")

    def _rest(self, left_out: int, noun: str) -> list[str]:
        return self._bullet(f"... and {plural(left_out, noun)}") if left_out > 0 else []

    def _bullet(self, text: str) -> list[str]:
        return self._wrap(text, lead="- ")

"""The details under the matrix in the terminal and the summary, which describe each bug once and list its cells."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from crash_harness.judge.bugs import Bug
from crash_harness.model.results import Cell, ColumnKey, Results
from crash_harness.model.text import one_line, plural
from crash_harness.model.vocabulary import Verdict
from crash_harness.report import bugs, wording
from crash_harness.report.lines import Line, command_line

_MOST_OTHER_CELLS = 10


class Detail(NamedTuple):
    """A bug, as the first cell that has it shows it, or a cell that needs explaining though nothing failed in it."""

    cell: Cell
    bug: Bug  # This has one failure for each cell, and is empty if nothing failed.
    other_cells: int


def details_of(results: Results) -> list[Detail]:
    """Returns the details to print, worst first."""
    notable = [cell for cell in results.cells if cell.runs and cell.verdict.rank <= Verdict.FIXED.rank]
    details = []
    for bug in bugs.bugs_of(notable):
        sightings = bugs.one_for_each_cell(bug)
        details.append(Detail(bug[0].cell, sightings, len(sightings) - 1))
    # The cells of a column often lack the same evidence, which is then said once.
    alike: dict[object, list[Cell]] = defaultdict(list)
    for cell in notable:
        if not cell.failures:
            alike[(cell.column, cell.note) if cell.verdict is Verdict.INCOMPLETE else cell.key].append(cell)
    details += [Detail(cells[0], [], len(cells) - 1) for cells in alike.values()]
    return sorted(details, key=_order)


def _order(detail: Detail) -> tuple[wording.Severity, bool, tuple[str, str], ColumnKey]:
    """Returns a sort key that keeps one cell's many lesser bugs from crowding out another cell's only bug."""
    is_lesser = all(failure is not wording.leading_failure(cell) for cell, failure in detail.bug)
    first = detail.cell
    return wording.severity_of(first), is_lesser, wording.in_natural_order(first.scenario), first.column


def cells_not_run(results: Results) -> list[list[Cell]]:
    """Groups the cells that did not run by reason, so that a column that could not be set up is explained once."""
    groups: dict[tuple[ColumnKey, tuple[str, str]], list[Cell]] = defaultdict(list)
    for cell in wording.worst_first(results.cells):
        if not cell.runs:
            groups[cell.column, wording.reason_of(cell)].append(cell)
    return list(groups.values())


def not_run_text(group: Sequence[Cell], labels: dict[ColumnKey, str]) -> str:
    first = group[0]
    state = wording.cell_text(first).upper()
    which = one_line(first.scenario) if len(group) == 1 else plural(len(group), "cell")
    return f"{state} {which} in {labels[first.column]}: {wording.brief(first)}"


def title_of(detail: Detail, labels: dict[ColumnKey, str]) -> str:
    title = f"{detail.cell.verdict.upper()} {wording.cell_name(detail.cell, labels)}"
    if detail.other_cells:
        title += f", and {plural(detail.other_cells, 'more cell')}"
    return title


def facts_of(detail: Detail, steps: Sequence[str], labels: dict[ColumnKey, str]) -> list[Line]:
    if not detail.bug:
        return wording.cell_facts(detail.cell, steps)
    first, *others = detail.bug
    lines = wording.facts_of_one_failure(first.cell, first.failure, steps)
    for cell, failure in others[:_MOST_OTHER_CELLS]:
        text = f"{cell.verdict.upper()} {wording.cell_name(cell, labels)}"
        if cell.runs > 1:
            text += f", {wording.seen_text(cell, failure)}"
        if cell.note and cell.note != first.cell.note:
            text += f": {one_line(cell.note)}"
        lines.append(Line("same", text))
        if cell.rerun:
            lines.append(command_line("", cell.rerun))
    if others[_MOST_OTHER_CELLS:]:
        rest = plural(len(others) - _MOST_OTHER_CELLS, "more cell")
        lines.append(Line("same", f"{rest}; index.html has each, with its rerun command"))
    return lines

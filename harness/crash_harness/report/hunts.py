"""Shows a hunt's bugs in the terminal, each with the calls that make it happen."""

from collections.abc import Mapping

from crash_harness.model.results import Cell
from crash_harness.model.text import one_line
from crash_harness.report import wording
from crash_harness.report.lines import Line, UnbrokenLine, block, command_line, escaped

_MOST_LINES_OF_CODE = 16


def bug_facts(cell: Cell, codes: Mapping[str, str]) -> list[Line]:
    """`codes` has each scenario's code, whose last paragraph is the calls. The page has the stacks."""
    failure = wording.leading_failure(cell)
    assert failure
    calls = codes[cell.scenario].rstrip().rpartition("\n\n")[2].splitlines()
    lines = [Line("what", one_line(wording.headline(failure), 800)), Line("why", one_line(failure.explanation, 800))]
    lines += block("calls", [escaped(line) for line in calls[-_MOST_LINES_OF_CODE:]], UnbrokenLine)
    if rate := wording.rate_text(cell) if cell.failed < cell.runs else None:
        lines.append(Line("rate", rate))
    return [*lines, command_line("rerun", cell.rerun or "")]

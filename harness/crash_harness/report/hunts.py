"""Shows a hunt's bugs in the terminal, each with the calls that make it happen."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import zip_longest

from crash_harness.judge.bugs import CellFailure
from crash_harness.model.results import Cell
from crash_harness.model.text import one_line
from crash_harness.report import bugs, wording
from crash_harness.report.lines import Line, UnbrokenLine, block, command_line, escaped

_MOST_LINES_OF_CODE = 16


def bugs_to_show(cells: Iterable[Cell]) -> list[CellFailure]:
    """Returns each distinct bug once, in the scenario that shows the fewest others.

    Every scenario's first bug comes before any scenario's second, since the terminal shows only so many.
    """
    sightings = [min(bug, key=lambda sighting: len(sighting.cell.failures)) for bug in bugs.bugs_of(cells)]
    by_scenario: dict[str, list[CellFailure]] = defaultdict(list)
    for sighting in sorted(sightings, key=lambda sighting: sighting.cell.scenario):
        by_scenario[sighting.cell.scenario].append(sighting)
    return [sighting for turn in zip_longest(*by_scenario.values()) for sighting in turn if sighting]


def bug_facts(bug: CellFailure, codes: Mapping[str, str]) -> list[Line]:
    """`codes` has each scenario's code, whose last paragraph is the calls. The page has the stacks."""
    cell, failure = bug
    calls = codes[cell.scenario].rstrip().rpartition("\n\n")[2].splitlines()
    lines = [Line("what", one_line(wording.headline(failure), 800)), Line("why", one_line(failure.explanation, 800))]
    if len(cell.failures) > 1:  # The calls do not tell this bug from the scenario's others.
        lines.append(Line("bug", one_line(failure.signature, 800)))
    lines += block("calls", [escaped(line) for line in calls[-_MOST_LINES_OF_CODE:]], UnbrokenLine)
    if rate := wording.rate_text(cell) if cell.failed < cell.runs else None:
        lines.append(Line("rate", rate))
    return [*lines, command_line("rerun", cell.rerun or "")]

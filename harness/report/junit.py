"""junit.xml: a suite for each column, and a case for each cell."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.judge.gate import Decision
from harness.model.results import Cell, ColumnKey
from harness.model.text import one_line
from harness.model.vocabulary import Verdict
from harness.report import wording

# Each attribute of a suite, and the tag that it counts.
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
# For a cell that does not block.
_TAGS = {Verdict.INCOMPLETE: "error", Verdict.SKIPPED: "skipped"}


def render_junit(decision: Decision) -> str:
    steps = wording.steps_by_scenario(decision.results)
    blocking = {cell.key for cell in decision.blocking}
    cells_by_column: dict[ColumnKey, list[Cell]] = defaultdict(list)
    for cell in decision.results.cells:
        cells_by_column[cell.column].append(cell)

    root = Element("testsuites", name="crash-harness")
    for key, label in wording.column_labels(decision.results).items():
        suite = SubElement(root, "testsuite", name=label)
        for cell in cells_by_column[key]:
            suite.append(_case(cell, label, steps[cell.scenario], blocks=cell.key in blocking))
    if decision.gaps or decision.waived:
        root.append(_completeness_suite(decision.gaps, decision.waived))

    _add_totals(root)
    for suite in root:
        _add_totals(suite)
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode") + "\n"


def _case(cell: Cell, column_label: str, steps: Sequence[str], blocks: bool) -> Element:
    class_name = column_label.replace(".", "_")  # Jenkins takes what comes before a dot for a package
    case = Element("testcase", classname=class_name, name=one_line(cell.scenario), time=f"{cell.seconds:.3f}")
    tag = "failure" if blocks else _TAGS.get(cell.verdict)
    if tag:
        details = SubElement(case, tag, type=str(cell.verdict), message=wording.brief(cell))
    elif cell.failures:
        details = SubElement(case, "system-out")  # a known failure passes, but keeps its evidence
    else:
        return case
    details.text = wording.as_text(wording.cell_facts(cell, steps, frames=20, output=30))
    return case


def _completeness_suite(gaps: Sequence[str], waived: Sequence[str]) -> Element:
    """An error for each gap, so that a run with a part missing never looks green. A waived loss is skipped."""
    suite = Element("testsuite", name="completeness")
    for gap in gaps:
        text = one_line(gap)
        case = SubElement(suite, "testcase", classname="completeness", name=text)
        SubElement(case, "error", message=text)
    for loss in waived:
        case = SubElement(suite, "testcase", classname="completeness", name=f"waived: {one_line(loss)}")
        SubElement(case, "skipped", message="accepted with --waive")
    return suite


def _add_totals(element: Element) -> None:
    for attribute, tag in _TOTALS.items():
        count = len(list(element.iter(tag)))
        element.set(attribute, str(count))

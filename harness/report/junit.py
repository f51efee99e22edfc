"""junit.xml: a suite for each column, and a case for each cell."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.judge.gate import Decision
from harness.model.results import Cell, ColumnKey
from harness.model.text import one_line
from harness.model.vocabulary import Verdict
from harness.report import wording

_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_TAGS = {Verdict.INCOMPLETE: "error", Verdict.SKIPPED: "skipped"}


def render_junit(decision: Decision) -> str:
    root = Element("testsuites", name="crash-harness")
    steps, blocking = wording.steps_by_scenario(decision.results), {cell.key for cell in decision.blocking}
    columns: dict[ColumnKey, list[Cell]] = defaultdict(list)
    for cell in decision.results.cells:
        columns[cell.column].append(cell)
    for key, label in wording.column_labels(decision.results).items():
        suite = SubElement(root, "testsuite", name=label)
        for cell in columns[key]:
            case = SubElement(
                suite, "testcase", classname=label, name=one_line(cell.scenario), time=f"{cell.seconds:.3f}"
            )
            tag = "failure" if cell.key in blocking else _TAGS.get(cell.verdict)
            if tag or cell.failures:
                attributes = {"type": str(cell.verdict), "message": wording.brief(cell)} if tag else {}
                facts = wording.cell_facts(cell, steps[cell.scenario], frames=20, output=30)
                SubElement(case, tag or "system-out", attributes).text = wording.as_text(facts)
    if decision.gaps:
        suite = SubElement(root, "testsuite", name="completeness")
        for gap in map(one_line, decision.gaps):
            SubElement(SubElement(suite, "testcase", classname="completeness", name=gap), "error", message=gap)
    for element in (root, *root):
        element.attrib |= {name: str(sum(1 for _ in element.iter(tag))) for name, tag in _COUNTED.items()}
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode") + "\n"

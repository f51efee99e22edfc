"""How the reports name and count the bugs of cells that have several, and of bugs that are in many cells."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from crash_harness.report.storage import load_results, save_results
from tests.bugs_in_turn import GATE, gate_lines, in_turn, run_in_turn
from tests.report.browsers import DESKTOP
from tests.report.page.driver import Page
from tests.support import Project, python_scenario


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """One cell that mostly fails as in the baseline, and once in a new way."""
    project = Project(tmp_path_factory.mktemp("mixed"))
    run_in_turn(project, "before", "old_bug", "old_bug", "old_bug", None)
    run_in_turn(project, "now", "old_bug", "old_bug", "old_bug", "new_bug")
    return project


def test_the_gate_names_and_counts_only_the_new_failure_as_blocking(mixed):
    assert "2 distinct bugs: 1 blocking in 1 cell, 1 known in 1 cell" in mixed.harness(*GATE, code=1).text
    (line,) = gate_lines(mixed, *GATE)
    assert re.match(r"new: one in host: SIGSEGV null-dereference in new_bug.*; it is another bug than the base", line)


def test_without_the_baseline_the_gate_names_both_bugs(mixed):
    assert "2 distinct bugs in 1 cell, all blocking" in mixed.harness("gate", "now", code=1).text
    first, second = gate_lines(mixed, "gate", "now")
    assert first.startswith("new: one in host: SIGSEGV null-dereference in old_bug")
    assert second.startswith("new: one in host: also SIGSEGV null-dereference in new_bug")


def test_every_report_puts_the_new_failure_first_and_the_stored_results_ignore_the_baseline(mixed):
    printed = mixed.harness("report", "now", "--baseline", "before", "--out", "diff", code=1).out
    case = ElementTree.fromstring(mixed.read("diff/junit.xml")).find(".//failure")
    for text in (printed, mixed.read("diff/summary.md")):
        assert "NEW SIGSEGV 1/4 +3 known" in text
        assert re.findall(r"what +SIGSEGV, null-dereference in (\w+)", text) == ["new_bug"]
        assert re.search(r"also +in 3 of 4 runs, as in the baseline: SIGSEGV", text)
    assert case.get("message").startswith("SIGSEGV null-dereference in new_bug")
    assert re.findall(r"seen +(.*)", case.text) == ["in 1 of 4 runs", "in 3 of 4 runs, as in the baseline"]
    assert mixed.results("diff")["cells"] == mixed.results("now")["cells"]


def test_a_run_with_a_baseline_stores_both_failures_as_blocking(mixed):
    mixed.write("scenarios/count", "")
    assert "+3 known" in mixed.harness("run", "-n", 1, "--baseline", "before", "--out", "again", code=1).out
    assert "2 distinct bugs in 1 cell, all blocking" in mixed.harness("gate", "again", code=1).text


def test_the_page_shows_the_baselines_failure_as_known(mixed, browser):
    mixed.harness("report", "now", "--baseline", "before", "--out", "page", code=1)
    page = Page(browser, (mixed.path / "page/index.html").as_uri(), DESKTOP)
    (trouble,) = page.texts("#troubles li")
    assert "new_bug" in trouble
    page.link("NEW SIGSEGV 1/4 +3 known").click()
    page.opened()
    new, known = page.texts(".failure > summary")
    assert re.search("new_bug .* in 1 of 4 runs$", new)
    assert re.search("old_bug .* in 3 of 4 runs, as in the baseline$", known)
    assert len(page.all(".failure[open]")) == 1


def test_a_known_failure_blocks_beside_a_new_one_if_its_rate_has_risen(project):
    run_in_turn(project, "before", "old_bug", "third_bug", *[None] * 18)
    run_in_turn(project, "now", *["old_bug"] * 18, "third_bug", "new_bug")
    assert "3 distinct bugs: 2 blocking in 1 cell, 1 known in 1 cell" in project.harness(*GATE, code=1).text
    first, second = gate_lines(project, *GATE)
    assert re.match(r"changed: one in host: SIGSEGV null-dereference in new_bug.*from 1 of 20 to 18 of 20$", first)
    assert second.startswith("changed: one in host: also SIGSEGV null-dereference in old_bug")


def test_a_bug_is_counted_as_blocking_only_in_the_cells_where_it_blocks(faulty):
    steps = [{"load": "faults"}, {"call": "read_null"}]
    faulty.scenarios(new=json.dumps({"steps": steps}), old=json.dumps({"steps": steps, "expect": {"outcome": "crash"}}))
    assert "1 distinct bug in 1 cell, blocking" in faulty.harness("run", code=1).out


def save_copies(project, name, cells):
    results = load_results(project.path / "now")
    save_results(replace(results, plan=(), cells=tuple(cells)), project.path / name)


def cell_with(project, symbol, scenario):
    """A copy of the project's one cell, under another name and with only one of its failures."""
    (cell,) = load_results(project.path / "now").cells
    failures = tuple(failure for failure in cell.failures if failure.symbol == symbol)
    return replace(cell, scenario=scenario, failures=failures, failed=failures[0].count)


def test_a_bug_in_many_cells_hides_no_other_bug(mixed):
    common = cell_with(mixed, "old_bug", "")
    cells = [replace(common, scenario=f"a[k={number}]") for number in range(100)]
    save_copies(mixed, "many", [*cells, cell_with(mixed, "new_bug", "z")])
    *repeats, rare, rest = gate_lines(mixed, "gate", "many")
    assert [line.split()[1] for line in repeats] == [f"a[k={number}]" for number in range(49)]
    assert rare.startswith("new: z in host: SIGSEGV null-dereference in new_bug")
    assert rest == "... and 51 more cells"
    printed = mixed.harness("report", "many", "--out", "many", code=1).out
    assert re.search(r"^a\[k=78\] +NEW .*\nz +NEW SIGSEGV 1/4\n\(21 rows not listed", printed, re.MULTILINE), printed


def test_many_known_bugs_hide_no_cell_that_blocks(project):
    tests = "@pytest.mark.parametrize('n', range(85))\ndef test_a(n): assert 0, f'value {chr(0x4E00 + n)}'\n"
    tests += "@pytest.mark.parametrize('n', range(2))\ndef test_z(n): ctypes.string_at(1) if NOW else None\n"
    for out in ("before", "now"):
        project.write("tests/test_many.py", f"import ctypes, pytest\nNOW = {out == 'now'}\n{tests}")
        project.harness("run", "tests", "--no-isolate", "--out", out, code=1)
    assert "86 distinct bugs: 1 blocking in 2 cells, 85 known in 85 cells" in project.harness(*GATE, code=1).text
    assert sum("::test_z" in line for line in gate_lines(project, *GATE)) == 2
    printed = project.harness("report", "now", "--baseline", "before", code=1).out
    assert len(re.findall(r"::test_z\[\d\] +NEW SIGSEGV", printed)) == 2


def test_a_signal_that_is_part_of_the_bugs_name_is_said_once(project):
    project.run_one(python_scenario("import os; os.kill(os.getpid(), 9)"), code=1)
    assert gate_lines(project, "gate", "reports/latest")[0].startswith("new: one in host: killed SIGKILL")


def test_the_rest_of_a_wrapped_frame_is_indented_past_its_number(project):
    name = "reads_through_a_null_pointer_" + "x" * 36
    project.compile("libbugs.so", f"int {name}(int *p) {{ return *p; }}", "-g")
    project.scenarios(one=in_turn(name))
    printed = project.harness("run", code=1).out
    assert re.search(rf"^  frames #0 {name}\n {{12}}\S", printed, re.MULTILINE), printed

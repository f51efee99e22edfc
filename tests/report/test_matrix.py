"""The matrix in the terminal and the summary: its blocks, its folded passes, and the lines that sum it up."""

import contextlib
import os
import pty
import re
import subprocess
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from crash_harness.judge.gate import decide
from crash_harness.model.results import Cell, Results
from crash_harness.model.vocabulary import Outcome, Verdict
from crash_harness.report.blocks import dense_blocks
from crash_harness.report.screen import Screen
from crash_harness.report.storage import load_results, save_results
from crash_harness.report.tables import Entry, table_lines
from tests.support import CRASHES, PASSES, Project, linux_only, python_scenario, shows

KNOWN = CRASHES + "expect: {outcome: crash}"
SUITE = """
import os, pytest

@pytest.mark.parametrize("size", range(5))
def test_size(size): ...

@pytest.mark.skip(reason="it needs a GPU")
def test_gpu(): ...
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("matrix"))
    project.config(
        environments={
            "c-1": {"only": ["c/*"]},
            "c-2": {"only": ["c/*"]},
            "scrubbed": {"only": ["c/b"], "matrix": {"env": [{"A_RATHER_LONG_VARIABLE": each} for each in (85, 165)]}},
            "python": {"only": ["py/*"]},
        }
    )
    project.write("tests/test_sizes.py", SUITE)
    project.scenarios(
        **{
            "c/a": PASSES,
            "c/b": PASSES,
            "c/sizes": PASSES + "params: {size: [1, 2, 3, 4]}",
            "c/z": KNOWN,
            "py/suite": "pytest: [../../tests]\nisolate: false",
            "py/wrong": python_scenario("assert 1 == 2"),
        }
    )
    project.printed = project.harness("run", code=1).out
    return project


def test_each_block_has_only_its_own_columns_and_the_worst_comes_first(run):
    expected = """
2 distinct bugs: 1 blocking in 1 cell, 1 known in 2 cells

py/              python
---------------  ---------------
wrong            NEW fail
suite (6 tests)  5 ok, 1 skipped

c/              c-1            c-2
--------------  -------------  -------------
z               known ...  known ...
a               ok             ok
b               ok             ok
sizes (4 rows)  4 ok           4 ok

    scrubbed[env=A_RATHER_LONG_VARIABLE=   scrubbed[env=A_RATHER_LONG_VARIABLE=
c/  85]                                    165]
--  -------------------------------------  -------------------------------------
b   ok                                     ok

NEW py/wrong in python
...
23 cells: 1 new, 2 known, 19 ok, 1 skipped
Coverage: 22 cells ran in 5 columns; 5 ran only in a suite's order; 1 skipped
Report: reports/latest/index.html
"""
    assert shows(expected, run.printed), run.printed


def test_the_summary_has_the_same_blocks(run):
    summary = run.read("reports/latest/summary.md")
    assert "\n2 distinct bugs: 1 blocking in 1 cell, 1 known in 2 cells\n" in summary
    assert "\nCoverage: 22 cells ran in 5 columns; 5 ran only in a suite's order; 1 skipped\n" in summary
    assert re.findall(r"^\| Scenario \| (\w+)", summary, re.MULTILINE) == ["python", "c", "scrubbed"]
    assert "| py/suite (6 tests) | 5 ok, 1 skipped |" in summary
    assert "| - |" not in summary


def test_one_block_of_known_bugs_cannot_crowd_a_new_one_out_of_a_long_matrix(run):
    results = load_results(run.path / "reports/latest")
    cells = {(cell.scenario, cell.environment): cell for cell in results.cells}
    known, wrong, fine = cells["c/z", "c-1"], cells["py/wrong", "python"], cells["c/a", "c-1"]
    many = [replace(cell, scenario=f"{cell.scenario}{number}") for cell in (known, fine) for number in range(100)]
    many += [replace(wrong, scenario="c/wrong", environment="c-1"), wrong]
    save_results(replace(results, plan=(), cells=tuple(many)), run.path / "long")
    printed = run.harness("report", "long", "--out", "long", code=1).out
    assert len(re.findall(r"^wrong +NEW fail$", printed, re.MULTILINE)) == 2
    assert "(122 rows not listed here; index.html has them all)" in printed
    assert "| (100 other rows) | 100 ok |" in run.read("long/summary.md")


def test_a_test_that_fails_is_never_folded(project):
    project.write("tests/test_sizes.py", SUITE + "def test_dies(): os.abort()")
    printed = project.harness("run", "tests", "--no-isolate", code=1).out
    assert re.search(r"::test_dies +NEW SIGABRT\n.*\(6 other tests\) +5 ok, 1 skipped\n", printed), printed


def test_failed_assertions_cannot_crowd_a_crash_out_of_the_terminal(project):
    failing = "@pytest.mark.parametrize('n', range(85))\ndef test_a(n): assert 0, f'value {chr(0x4E00 + n)}'\n"
    project.write("tests/test_many.py", f"import os, pytest\n{failing}def test_z(): os.abort()")
    printed = project.harness("run", "tests", "--no-isolate", code=1).out
    assert re.search(r"--\n\S+::test_z +NEW SIGABRT\n", printed)
    assert re.search(r"^NEW (\S+)", printed, re.MULTILINE)[1].endswith("::test_z")
    assert "::test_z" in project.harness("gate", "reports/latest", code=1).out


def test_the_cells_of_a_missing_shard_are_counted_once_with_or_without_a_baseline(project):
    project.scenarios(**{f"s{number}": PASSES for number in range(6)})
    project.harness("run", "--out", "whole")
    assert "missing" not in project.harness("run", "--shard", "1/2", "--out", "first").out
    for flags in ((), ("--baseline", "whole")):
        printed = project.harness("gate", "first", *flags, code=3).text
        assert "Coverage: 3 cells ran in 1 column; 3 of 6 cells missing" in printed


def test_coverage_tells_what_was_waived_and_what_is_incomplete(project):
    project.scenarios(stays=PASSES, goes=PASSES)
    project.harness("run", "--out", "before")
    (project.path / "scenarios/goes.yaml").unlink()
    project.config(environments={"host": {}, "broken": {"python": "./no-such-python"}})
    printed = project.harness("run", "--baseline", "before", "--waive", "goes", code=3).text
    assert "Coverage: 1 cell ran in 1 column; 1 waived; 1 of 2 cells incomplete" in printed


@linux_only
def test_coverage_claims_a_checker_only_where_it_had_something_to_check(project):
    project.config(environments={"guarded": {"checker": "guard"}, "uninstrumented": {"checker": "asan"}})
    project.compile("libuse.so", "#include <stdlib.h>\nvoid use(void) { free(malloc(8)); }", "-O0")
    project.scenarios(uses=python_scenario(f"import ctypes; ctypes.CDLL({str(project.path / 'libuse.so')!r}).use()"))
    printed = project.harness("run", code=3).text
    assert "(1 with guard); 1 of 2 cells incomplete" in printed


def progress_on_a_terminal(project, *arguments, verb="run"):
    screen, device = pty.openpty()
    env = project.env | {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": "1"}
    printed = b""
    command = ["crash-harness", verb, *arguments]
    with subprocess.Popen(command, cwd=project.path, env=env, stdout=subprocess.DEVNULL, stderr=device):
        os.close(device)
        with contextlib.suppress(OSError):  # This is how Linux says that the last writer has gone.
            while chunk := os.read(screen, 4096):
                printed += chunk
    os.close(screen)
    return printed.decode()


def test_a_terminal_gets_a_progress_bar_that_is_erased(project):
    project.scenarios(slow=python_scenario("import time; time.sleep(0.4)", repeat=4))
    printed = progress_on_a_terminal(project)
    assert re.search(r"━+ +0 of 1 cell, [123] of 4 runs", printed)
    assert printed.endswith("\r\x1b[K")
    assert not re.search(r"\x1b\[[\d;]*m", printed)


def test_an_investigations_progress_names_what_it_runs_and_promises_no_limit(project):
    project.config(environments={"first": {}, "second": {}})
    project.scenarios(slow=python_scenario("import time; time.sleep(0.15)"))
    printed = progress_on_a_terminal(project, "slow", "--repeat", "4", "--out", "small.yaml", verb="minimize")
    assert re.findall(r"trying [^\r]*", printed)[-1] == "trying first: run 4"


def test_progress_moves_while_one_process_runs_a_suite(project):
    project.write("tests/test_slow.py", "import time\ndef test_quick(): ...\ndef test_slow(): time.sleep(2)")
    assert "0 of 2 cells, 0 of 2 runs; at test 1 of 2" in progress_on_a_terminal(project, "tests", "--no-isolate")


def test_rows_are_sorted_by_the_values_of_their_numbers(project):
    project.scenarios(fill=PASSES + "params: {size: [128, 16, 8]}")
    assert re.findall(r"size=(\d+)", project.harness("run").out) == ["8", "16", "128"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sets(st.tuples(st.integers(0, 9), st.integers(0, 5)), min_size=1))
def test_every_cell_is_in_one_block_and_no_block_is_sparse(places):
    cells = [Cell(f"s{row}", f"c{column}", "linux-x86_64", Outcome.PASS, Verdict.OK, runs=1) for row, column in places]
    blocks = dense_blocks(decide(Results(cells=tuple(cells))))
    shown = [cell.key for block in blocks for row in block.rows.values() for cell in row.values()]
    assert sorted(shown) == sorted(cell.key for cell in cells)
    for block in blocks:
        assert sum(map(len, block.rows.values())) >= 0.75 * len(block.rows) * len(block.columns)


TEXTS = st.text("ab/:[]=_. 語", min_size=1, max_size=70).map(lambda text: " ".join(text.split())).filter(bool)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4), TEXTS, st.sampled_from([40, 80, 120]))
def test_a_table_fits_the_screen_and_loses_no_text(columns, name, width):
    headings = ["x", *(heading for heading, _ in columns)]
    row = [Entry(name), *(Entry(text) for _, text in columns)]
    lines = table_lines(headings, [row], Screen(width))
    assert max(map(cell_len, lines)) <= width
    tables = "".join(lines).count("x")
    expected = name * tables + "".join(heading + text for heading, text in columns)
    assert sorted(re.sub("[-x ]", "", "".join(lines))) == sorted(expected.replace(" ", ""))

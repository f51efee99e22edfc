"""Rising rates in a cell that has several bugs."""

import re

import pytest

from tests.bugs_in_turn import GATE, gate_lines, run_in_turn

BOTH_RARE = [
    {"outcome": "crash", "symbol": "old_bug", "flaky": True, "rate": "1/20", "also": True},
    {"outcome": "crash", "symbol": "third_bug", "flaky": True, "rate": "1/20"},
]


def run_twenty(project, out, old=0, third=0, new=0, **keys):
    functions = ["old_bug"] * old + ["third_bug"] * third + ["new_bug"] * new
    run_in_turn(project, out, *functions, *[None] * (20 - len(functions)), **keys)


def test_a_baseline_in_which_one_accepted_bug_rose_does_not_excuse_anothers_rise(project):
    run_twenty(project, "before", old=19, third=1, expect=BOTH_RARE)
    run_twenty(project, "now", old=1, third=19, expect=BOTH_RARE)
    (line,) = gate_lines(project, *GATE)
    assert line.startswith("changed: one in host: SIGSEGV null-dereference in third_bug")
    project.harness("gate", "before", "--baseline", "before")


def test_a_baseline_that_is_older_than_the_entry_excuses_the_rate_that_it_had(project):
    run_twenty(project, "before", old=15)
    run_twenty(project, "now", old=15, expect=BOTH_RARE)
    project.harness("gate", "now", code=1)
    project.harness(*GATE)


def test_a_rise_beyond_the_baselines_own_rise_blocks_even_if_another_bug_has_fallen(project):
    run_twenty(project, "before", old=10, third=10, expect=BOTH_RARE)
    run_twenty(project, "now", old=20, expect=BOTH_RARE)
    assert "from 10 of 20 to 20 of 20" in project.harness(*GATE, code=1).text


@pytest.mark.parametrize(("each", "code"), [(2, 0), (6, 1)])
def test_small_rises_of_several_known_bugs_block_if_together_they_are_beyond_chance(project, each, code):
    run_twenty(project, "before", old=1, third=1, new=1)
    run_twenty(project, "now", old=each, third=each, new=each)
    printed = project.harness(*GATE, code=code).text
    assert ("its failures together has risen beyond chance, from 3 of 20 to 18 of 20" in printed) == bool(code)


def test_only_the_accepted_bug_that_has_risen_counts_as_blocking(project):
    run_twenty(project, "now", old=1, third=15, expect=BOTH_RARE)
    printed = project.harness("gate", "now", code=1).text
    assert "2 distinct bugs: 1 blocking in 1 cell, 1 known in 1 cell" in printed
    assert re.search(r"the rate of null-dereference in third_bug[^;]* from the accepted 1 of 20 to 15 of 20", printed)
    assert "CHANGED SIGSEGV 15/20 +1 expected" in project.harness("report", "now", code=1).out
    bugs = project.harness("history", "now", "--json").json["bugs"]
    statuses = {bug["signature"].split()[2]: bug["status"] for bug in bugs}
    assert statuses == {
        "old_bug": "accepted",
        "third_bug": "blocks",
    }


def test_an_accepted_bug_that_has_risen_blocks_beside_a_new_one(project):
    run_twenty(project, "before", old=1, third=1, expect=BOTH_RARE)
    run_twenty(project, "now", old=15, third=1, new=1, expect=BOTH_RARE)
    for command in (GATE, ("gate", "now")):
        printed = project.harness(*command, code=1).text
        assert "3 distinct bugs: 2 blocking in 1 cell, 1 known in 1 cell" in printed
        assert "from the accepted 1 of 20 to 15 of 20" in printed


def test_each_rise_is_stated_with_its_own_bug(project):
    run_twenty(project, "before", old=1, third=1)
    run_twenty(project, "now", old=11, third=9)
    printed = project.harness(*GATE, code=1).text
    rises = re.findall(r"the rate of null-dereference in (\w+)[^;]* from 1 of 20 to (\d+) of 20", printed)
    assert sorted(rises) == [("old_bug", "11"), ("third_bug", "9")]


def test_the_baselines_own_run_among_the_results_cannot_dilute_a_rise(project):
    run_twenty(project, "before", old=2)
    run_twenty(project, "now", old=11)
    project.harness(*GATE, code=1)
    printed = project.harness("gate", "before", "now", "--baseline", "before", code=3).text
    assert "the results include the baseline's own run" in printed

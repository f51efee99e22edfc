"""`history` leads from each bug to its evidence, and writes the pages of the nights that hold it."""

import copy
import json
import shlex

import pytest

from tests.judge.test_history import night
from tests.support import CRASHES, PASSES, Project, python_scenario

PAGES = "reports/history/night-reports"


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("crashed"))
    project.scenarios(race=CRASHES)
    project.harness("run", code=1)
    return project.results()


def write_nights(project, nights):
    for number, results in enumerate(nights):
        project.write(f"nights/{number}.json", json.dumps(results))


def pages(project):
    return sorted(file.name for file in (project.path / PAGES).iterdir())


def test_a_bug_in_two_cells_is_shown_once_and_what_blocks_comes_first(project):
    project.config(environments={"a": {}, "b": {}})
    project.scenarios(aborts=python_scenario("import os; os.abort()"), race=CRASHES, quiet=PASSES)
    project.harness("run", "--out", "nights/0", code=1)
    project.harness("accept", "nights/0", "aborts", "--reason", "it aborts on purpose")
    project.harness("accept", "nights/0", "race", "-e", "a", "--reason", "a is old")
    project.harness("run", "--out", "nights/1", code=1)

    data = project.harness("history", "nights", "--json").json
    race, aborts = data["distinct_bugs"]
    assert [(cell["environment"], cell["status"]) for cell in race["cells"]] == [("b", "blocks"), ("a", "accepted")]
    assert (race["status"], aborts["status"]) == ("blocks", "accepted")
    assert [bug["distinct_bug"] for bug in data["bugs"]] == [0, 0, 1, 1]
    project.shell(*shlex.split(race["rerun"]), code=1)

    printed = project.harness("history", "nights")
    assert printed.out.startswith("2 distinct bugs in 4 cells: 1 blocking, 1 accepted\n")
    # Only a path may run over the edge, since it is never broken.
    assert [line for line in printed.out.splitlines() if len(line) > 80 and " " in line[9:].lstrip()] == []
    for text in (printed.out, project.read("reports/history/summary.md")):
        assert text.count("BLOCKS, steady: SIGSEGV") == 1
        assert text.index("BLOCKS") < text.index("accepted, steady: SIGABRT")
        for expected in ("frames #0", race["rerun"], race["report"], "it aborts on purpose", "now accepted: race in a"):
            assert expected in text


def test_the_evidence_is_that_of_the_latest_sighting(project, crashed):
    nights = [night(crashed, number, 60, rerun=f"rerun {number}") for number in (1, 2, 0)]
    nights[1]["cells"][0]["failures"][0]["frames"][0]["offset"] = 7
    write_nights(project, nights)
    (bug,) = project.harness("history", "nights", "--json").json["distinct_bugs"]
    assert (bug["rerun"], bug["stack"]["frames"][0]["offset"]) == ("rerun 2", 7)
    assert bug["report"] == "night-reports/20260103-000000.html#scenario=race&column=host"
    assert pages(project) == ["20260101-000000.html", "20260103-000000.html"]


def test_a_bug_that_reaches_another_cell_is_not_new(project, crashed):
    nights = [night(crashed, number, 60) for number in range(2)]
    nights[1]["cells"].append(nights[1]["cells"][0] | {"environment": "other"})
    write_nights(project, nights)
    printed = project.harness("history", "nights").text
    assert "BLOCKS, steady" in printed
    assert "- spread: race in other" in printed


def test_an_expected_failure_blocks_when_its_rate_has_risen(project, crashed):
    results = night(crashed, 0, 50, verdict="known")
    results["cells"][0]["failures"][0] |= {"expected": True, "accepted_rate": {"failed": 2, "runs": 60}}
    write_nights(project, [results])
    printed = project.harness("history", "nights").text
    assert "1 blocking" in printed
    assert "not at this rate" in printed


def test_old_pages_have_only_the_rows_that_are_linked_to(project, crashed):
    nights = [night(crashed, number, 60, scenario=f"row{number}") for number in range(8)]
    for number, results in enumerate(nights):
        results["cells"] += night(crashed, number, 0, scenario="bystander")["cells"]
    write_nights(project, nights)
    project.harness("history", "nights")
    oldest, *others = (project.read(f"{PAGES}/{name}") for name in pages(project))
    assert '"row0"' in oldest
    assert "only the rows that the history links to" in oldest
    assert ['"bystander"' in page for page in (oldest, *others)] == [False] + [True] * 7


def test_only_the_historys_own_pages_are_replaced_or_removed(project, crashed):
    write_nights(project, [night(crashed, number, 60) for number in range(3)])
    project.harness("history", "nights/0.json")
    project.write(f"{PAGES}/saved.html", project.read(f"{PAGES}/20260101-000000.html"))
    mine = project.write(f"{PAGES}/20260103-000000.html", "mine")
    project.harness("history", "nights/1.json")
    assert pages(project) == ["20260102-000000.html", "20260103-000000.html", "saved.html"]
    assert "did not write" in project.harness("history", "nights", code=2).text
    assert mine.read_text() == "mine"


def test_results_from_a_pipe_get_their_page(project, crashed):
    project.harness("history", "/dev/stdin", stdin=json.dumps(night(crashed, 0, 60)))
    assert pages(project) == ["20260101-000000.html"]


def test_an_old_releases_failure_joins_its_bug_and_blurs_no_others(project, crashed):
    results = night(crashed, 0, 60)
    elsewhere, old = (copy.deepcopy(results["cells"][0]) | {"environment": name} for name in ("elsewhere", "old"))
    elsewhere["failures"][0]["identity"]["message"] = "only today's release records this"
    old["failures"][0]["identity"] = None
    results["cells"] += [elsewhere, old]
    write_nights(project, [results])
    assert project.harness("history", "nights").out.startswith("2 distinct bugs in 3 cells")

"""Shards, merging, baselines and the gate, on the results of real runs."""

import json

import pytest

from tests.support import CRASHES, PASSES, python_scenario


def failing(times, of):
    """A scenario that aborts in exactly so many of its runs."""
    code = f"""
        import os
        with open(here + "/count", "a") as file: file.write("x"); run = file.tell()
        if run % {of} < {times}: os.abort()
        """
    return python_scenario(code, repeat=of)


def test_shards_are_stable_and_a_missing_or_duplicated_one_is_named(project):
    project.scenarios(**{f"s{number}": PASSES for number in range(9)})
    for shard in "123":
        project.harness("run", "--shard", f"{shard}/3", "--out", shard)
    assert "9 cells: 9 ok" in project.harness("report", "3", "1", "2").out
    assert "shard 2/3 is missing" in project.harness("gate", "1", "3", code=3).text
    assert "shard 1/3 is duplicated" in project.harness("gate", "1", "1", "3", code=3).text
    project.harness("report", "1", "3", "--out", "partial", code=3)
    project.harness("gate", "partial", code=3)
    project.harness("gate", "partial", "2")
    project.scenarios(**{f"a{number}": PASSES for number in range(5)})
    project.harness("run", "--shard", "1/3", "--out", "again")
    assert {key for key in project.cells("again") if key[0][0] == "s"} == set(project.cells("1"))


def test_the_cells_of_a_missing_shard_have_not_vanished_and_cannot_be_waived(project):
    project.scenarios(**{f"s{number}": PASSES for number in range(6)})
    project.harness("run", "--out", "base")
    project.harness("run", "--shard", "1/2", "--out", "1")
    missing = 6 - len(project.results("1")["cells"])
    for waiver in ([], ["--waive", "s*"]):
        printed = project.harness("gate", "1", "--baseline", "base", *waiver, code=3).text
        assert printed.count("a shard of its column is missing") == missing > 0
        assert f"{6 - missing} of 6 cells" in printed
        assert "vanished" not in printed
        assert "accept the loss" not in printed


def test_platforms_and_pythons_become_columns_and_can_be_required(project):
    project.run_one(PASSES, code=0)
    text, cell = project.read("reports/latest/results.json"), project.cells()["one"]
    # Edited copies, since this machine has one platform.
    project.write("mac.json", text.replace(cell["platform"], "plan9-arm64"))
    project.write("old.json", text.replace(f'"python": "{cell["python"]}"', '"python": "3.99"'))
    out = project.harness("report", "reports/latest", "mac.json", "old.json", "--out", "all").out
    assert all(word in out for word in ("3 cells: 3 ok", "plan9-arm64", "py3.99"))
    project.harness("gate", "all", "--require", "plan9", "--require", cell["platform"])
    assert "plan9-x86_64 has no results" in project.harness("gate", "all", "--require", "plan9-x86_64", code=3).text


def test_a_baseline_excuses_the_same_failure_only(project):
    project.scenarios(a=CRASHES, b=PASSES)
    project.harness("run", "--out", "base", code=1)
    gate = ["gate", "reports/latest", "--baseline", "base"]
    project.harness("run", code=1)
    assert "1 known, 1 ok" in project.harness(*gate).out
    project.scenarios(a=python_scenario("import os; os.abort()"))
    project.harness("run", code=1)
    project.harness(*gate, code=1)
    project.scenarios(a=PASSES, b=CRASHES)
    project.harness("run", code=1)
    project.harness(*gate, code=1)
    project.harness("run", "a")
    assert "vanished since the baseline" in project.harness(*gate, code=3).text


@pytest.mark.parametrize(("times", "code"), [(5, 0), (25, 1)])
def test_a_rate_blocks_only_when_it_has_risen_beyond_chance(project, times, code):
    project.run_one(failing(3, of=40), code=1)
    (project.path / "reports/latest").rename(project.path / "base")
    assert project.run_one(failing(times, of=40), code=1)["failed"] == times
    verdict = project.harness("gate", "reports/latest", "--baseline", "base", code=code).text
    assert ("from 3 of 40 to 25 of 40" in verdict) == bool(code)


def test_an_expected_bug_may_shift_between_its_signatures(project):
    for name, times in (("base", 3), ("now", 37)):
        scenario = json.loads(failing(times, of=40))
        scenario["steps"].append({"python": "os.kill(os.getpid(), 9)"})
        project.run_one(json.dumps(scenario | {"expect": {"outcome": "crash"}}), code=0)
        (project.path / "reports/latest").rename(project.path / name)
    project.harness("gate", "now", "--baseline", "base")


def test_the_same_version_with_other_bytes_is_pointed_out(project):
    project.config(libraries={"codec": {"path": "libcodec.so", "version": "1.4"}})
    project.scenarios(one="steps: [{load: codec}]")
    for build in "12":
        project.compile("libcodec.so", f"int build = {build};")
        project.harness("run", "--out", build)
    assert "codec 1.4: same version, different bytes" in project.harness("gate", "2", "--baseline", "1").text


@pytest.mark.parametrize(
    ("text", "code", "says"),
    [
        (json.dumps({"format": 2, "cells": []}), 2, "upgrade crash-harness"),
        (json.dumps({"format": 1, "cells": [{"scenario": "a"}]}), 2, "not valid results"),
        ("<html>", 2, "not valid JSON"),
        ("[]", 2, "not a results file"),
        (json.dumps({"format": 1, "cells": []}), 3, "nothing was run"),
    ],
)
def test_results_that_cannot_vouch(project, text, code, says):
    project.write("results.json", text)
    assert says in project.harness("gate", "results.json", code=code).text

"""A pass says nothing about a bug that needs another order of the tests or another CPU, or that was never reached."""

import json

from tests.support import PASSES, need, python_scenario, x86_linux_only

NEEDS_TO_BE_FIRST = """
import os, pytest
ready = []
def test_init(): ready.append(1)
def test_use():
    if not ready:
        os.abort()
"""
NEEDS_ANOTHER = """
import os
closed = []
def test_close(): closed.append(1)
def test_use():
    if closed:
        os.abort()
"""


def on_two_days(project):
    """Moves the second night to a later day, since runs of one day would be pooled."""
    results = json.loads(project.read("nights/2/results.json"))
    results["plan"][0]["started"] = "2099-01-01T00:00:00+00:00"
    project.write("nights/2/results.json", json.dumps(results))


def statuses(project, *arguments):
    return [bug["status"] for bug in project.harness("history", *(arguments or ["nights"]), "--json").json["bugs"]]


def statuses_from_a_branch(project):
    project.shell("git", "init", "--bare", "../origin", code=0)
    project.shell("git", "init", code=0)
    project.shell("git", "remote", "add", "origin", project.path.parent / "origin", code=0)
    project.harness("history", "nights", "--branch", "history", "--push")
    return statuses(project, "--branch", "history")


def test_a_test_that_skips_after_another_is_still_run_first(project):
    skips = NEEDS_TO_BE_FIRST.replace("if not ready:", "if ready: pytest.skip('too late')\n    else:")
    project.write("tests/test_a.py", skips + "@pytest.mark.skip\ndef test_never(): os.abort()")
    printed = project.harness("run", "tests", code=1).text
    assert "3 cells: 1 new, 1 ok, 1 skipped" in printed
    assert "this comes when the test runs first" in printed


def test_dropping_the_pass_in_which_each_test_is_first_is_lost_coverage(project):
    project.write("tests/test_a.py", NEEDS_TO_BE_FIRST)
    project.harness("run", "tests", "--out", "nights/1", code=1)
    assert "2 ran only in a suite's order" in project.harness("run", "tests", "--no-isolate", "--out", "nights/2").text
    gate = ["gate", "nights/2", "--baseline", "nights/1"]
    assert "runs only in its suite's order now" in project.harness(*gate, code=3).text
    project.harness(*gate, "--waive", "host", code=0)
    project.harness("gate", "nights/2", "--baseline", "nights/2", code=0)
    on_two_days(project)
    assert statuses(project) == statuses_from_a_branch(project) == ["not-tested"]


def test_a_failure_that_crashes_only_ignores_is_no_clean_run(project):
    project.write("tests/test_a.py", "import os\ndef test_a():\n    assert 'CRASH' in os.environ\n    os.abort()")
    run = ["run", "tests", "--crashes-only", "--out"]
    project.harness(*run, "nights/1", code=1, env=project.env | {"CRASH": "1"})
    assert "1 failed, which --crashes-only ignores" in project.harness(*run, "nights/2").text
    on_two_days(project)
    assert statuses(project) == statuses_from_a_branch(project) == ["not-tested"]


def test_a_night_without_the_test_that_a_crash_needs_is_no_clean_night(project):
    project.write("tests/test_a.py", NEEDS_ANOTHER)
    project.harness("run", "tests", "--out", "nights/1", code=1)
    project.harness("run", "tests", "-k", "test_use", "--out", "nights/2")
    on_two_days(project)
    assert statuses(project) == ["not-tested"]
    project.write("tests/test_a.py", NEEDS_ANOTHER.replace("os.abort()", "pass"))
    project.harness("run", "tests", "--out", "nights/2")
    on_two_days(project)
    assert statuses(project) == ["not-seen"]


@x86_linux_only
def test_a_night_without_the_old_cpu_is_no_clean_night(project):
    need("qemu-x86_64")
    project.compile("libavx.so", 'void clear(void) { __asm__("vzeroupper"); }')
    project.scenarios(avx=python_scenario(f"import ctypes; ctypes.CDLL({str(project.path / 'libavx.so')!r}).clear()"))
    project.config(environments={"old": {"cpu": "Nehalem"}})
    project.harness("run", "--out", "nights/1", code=1)
    project.config(environments={"old": {"cpu": "SandyBridge"}})
    project.harness("run", "--out", "nights/2")
    on_two_days(project)
    assert statuses(project) == ["not-tested"]


def test_a_nightly_run_that_has_stopped_working_does_not_read_as_healthy(project):
    project.scenarios(fine=PASSES)
    project.harness("run", "--out", "nights/1")
    project.config(environments={"host": {"python": "./no-such-python"}})
    project.harness("run", "--out", "nights/2", code=3)
    on_two_days(project)
    printed = project.harness("history", "nights").text
    assert printed.startswith("No run has failed, but no cell ran on the latest night")
    assert "no result in host on the latest night" in printed


def test_a_night_that_ran_only_some_scenarios_says_so_in_the_headline(project):
    project.scenarios(first=PASSES, second=PASSES, third=PASSES)
    project.harness("run", "--out", "nights/1")
    project.harness("run", "-k", "first", "--out", "nights/2")
    on_two_days(project)
    printed = project.harness("history", "nights").text
    assert printed.startswith("No run has failed, but the latest night ran only 1 cell, and the night before ran 3")

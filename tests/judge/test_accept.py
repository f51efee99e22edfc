"""`accept` and `run --baseline`."""

import json

import pytest

from crash_harness.documents.document import node_of
from crash_harness.documents.editing import NotEditable, with_items_first
from crash_harness.system import host
from tests.support import CRASHES, PASSES, python_scenario, wheel

# The file `mode` says how it ends, so that the scenario's own text can stay the same.
BY_MODE = """\
# Keep this comment.
title: Ends as it is told   # and this one
steps:
  - python: |
      import ctypes, os, pathlib
      turns = pathlib.Path(here, "../mode")
      mode, *rest = turns.read_text().split()
      turns.write_text(" ".join([*rest, mode]))
      if mode == "null":
          ctypes.string_at(8)
      if mode == "other":
          ctypes.CDLL(None).strcpy(None, b"text")
      if mode == "abort":
          os.abort()
"""


def accept(project, *arguments, code=0):
    return project.harness("accept", "reports/latest", *arguments, "--reason", "upstream: #12", code=code)


def test_the_accepted_crash_passes_and_another_still_blocks(project):
    project.config(environments={"one": {}, "two": {}})
    project.scenarios(mode=BY_MODE)
    project.write("mode", "null")
    project.harness("run", code=1)
    accept(project, "mode", "-e", "one", "--issue", "https://example.org/12")
    assert project.read("scenarios/mode.yaml").startswith(BY_MODE)
    assert "already accepts" in accept(project, "mode", "-e", "one").out
    project.harness("run", code=1)
    cells = project.cells()
    assert (cells["mode", "one"]["verdict"], cells["mode", "two"]["verdict"]) == ("known", "new")
    assert cells["mode", "one"]["reason"] == "upstream: #12; https://example.org/12"
    project.write("mode", "other")
    assert "1 changed" in project.harness("run", "-e", "one", code=1).out


def test_two_bugs_in_one_cell_are_accepted_one_at_a_time(project):
    project.scenarios(mode=BY_MODE)
    project.write("mode", "null abort abort pass")
    run = ("run", "--repeat", 4)
    project.harness(*run, code=1)
    assert "choose one with --bug" in accept(project, "mode", code=2).text
    assert "1 other failure there will still block" in accept(project, "mode", "--bug", 2).out
    project.harness(*run, code=1)
    accept(project, "mode")
    assert "1 known" in project.harness(*run, "--strict").out
    project.write("mode", "null abort other pass")
    project.harness(*run, code=1)


def test_one_combination_and_one_test(project):
    code = "import os; size and os.abort()  # ${size}"
    project.scenarios(sizes=python_scenario(code, params={"size": [0, 1, 2], "shape": [[1, 2]]}), suite="pytest: ../t")
    tests = "import os, pytest\n@pytest.mark.parametrize('x', ['*', 'b'])\ndef test_x(x): os.abort()"
    project.write("t/test_a.py", tests)
    project.harness("run", code=1)
    accept(project, "sizes[size=1,shape=[1,2]]")
    accept(project, "suite::t/test_a.py::test_x[*]")
    assert json.loads(project.read("scenarios/sizes.yaml"))["expect"]
    assert "5 cells: 2 new, 2 known, 1 ok" in project.harness("run", code=1).out
    accept(project, "sizes")
    accept(project, "scenarios/suite.yaml")
    assert "5 cells: 4 known, 1 ok" in project.harness("run", "--strict").out


def test_a_column_of_with_is_known_by_its_version(project):
    project.scenarios(imports=python_scenario("import specimen"))
    first, second = (wheel(project.path / "dist", version, "import os; os.abort()") for version in ("1.0", "1.1"))
    project.harness("run", "--with", first, code=1)
    accept(project, "imports")
    project.harness("run", "--with", first)
    project.harness("run", "--with", second, code=1)


def test_what_it_refuses(project):
    killed = python_scenario("import os; os.kill(os.getpid(), 9)")
    project.scenarios(killed=killed, passes=PASSES, edited=CRASHES)
    project.harness("run", code=1)
    project.scenarios(edited=CRASHES + "  - python: pass\n")
    assert "could tell this failure from another" in accept(project, "killed", code=2).text
    assert "no unexpected failure" in accept(project, "passes", code=2).text
    assert "have changed since" in accept(project, "edited", code=2).text
    assert "no result for killed in 'hots'" in accept(project, "killed", "-e", "hots", code=2).text
    assert project.read("scenarios/killed.yaml") == killed


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("steps:\n- a", "steps:\n- a\nexpect:\n- step: 1\n"),
        ("---\nsteps: [a]\n# end\n...\n", "---\nsteps: [a]\n# end\nexpect:\n  - step: 1\n...\n"),
        ("\ufeffsteps: [é]\r\n", "\ufeffsteps: [é]\r\nexpect:\r\n  - step: 1\r\n"),
        ("Expect: # why\n    # old\n    - b: 2\nx: y\n", "Expect: # why\n    - step: 1\n    # old\n    - b: 2\nx: y\n"),
        ("expect:\n  b: 2 # old\n  c: 3\n\nx: y\n", "expect:\n  - step: 1\n  - b: 2 # old\n    c: 3\n\nx: y\n"),
        ("expect:\nx: y\n", "expect:\n  - step: 1\nx: y\n"),
        ("expect: {b: 2} # old\n", 'expect: [{"step": 1}, {b: 2}] # old\n'),
        ("expect: []\n", 'expect: [{"step": 1}]\n'),
        ('{"steps": []}', '{"steps": [], "expect": [{"step": 1}]}'),
    ],
)
def test_the_rest_of_the_file_stays_as_it_was(before, after):
    assert with_items_first(before.encode(), "expect", [node_of({"step": 1})]).decode() == after


def test_a_list_that_is_shared_is_not_edited():
    with pytest.raises(NotEditable):
        with_items_first(b"other: &all [{b: 2}]\nexpect: *all\n", "expect", [node_of({"step": 1})])


def test_a_run_is_judged_against_its_share_of_a_baseline(project):
    project.config(environments={"one": {}, "two": {}})
    project.scenarios(old=CRASHES, **dict.fromkeys("abcd", PASSES))
    project.harness("run", code=1)
    assert "2 known" in project.harness("run", "--baseline", "reports/latest", "--out", "now").out
    project.harness("gate", "now", code=1)
    against = ("run", "--baseline", "reports/latest", "--out", "now")
    for narrowing in (["-e", "one"], ["-k", "old"], ["old"], ["--shard", "1/2"], ["--shard", "2/2"]):
        project.harness(*against, *narrowing)
    (project.path / "scenarios/a.yaml").unlink()
    assert "vanished" in project.harness(*against, code=3).text
    project.scenarios(a=CRASHES)
    project.harness(*against, code=1)
    project.harness("run", "--baseline", "absent", "--out", "now", code=2)
    assert not (project.path / "now/results.json").exists()


def test_the_same_function_from_another_statement_or_program_still_blocks(project):
    code = f"""import ctypes, pathlib, subprocess, sys
mode = pathlib.Path(here, "../mode").read_text()
specimen = ctypes.CDLL("{host.SPECIMEN}")
if mode == "known":
    specimen.read_null()
if mode == "statement":
    value = specimen.read_null()
if mode == "program":
    subprocess.run([sys.executable, "-c", "import ctypes; ctypes.CDLL('{host.SPECIMEN}').read_null()"])"""
    project.scenarios(calls=python_scenario(code))
    project.write("mode", "program")
    project.harness("run", code=1)
    assert "program: python" in accept(project, "calls").out
    project.harness("run")
    project.write("mode", "known")
    project.harness("run", code=1)
    assert "called_from: specimen.read_null()" in accept(project, "calls").out
    project.harness("run")
    project.write("mode", "statement")
    assert "1 changed" in project.harness("run", code=1).out


def test_a_narrowed_run_misses_what_it_would_have_run(project):
    project.scenarios(**dict.fromkeys(["io/read", "io/write", "math/add", "math/gone"], PASSES))
    project.harness("run")
    (project.path / "scenarios/math/gone.yaml").unlink()
    against = ("run", "--baseline", "reports/latest", "--out", "now")
    for narrowing in (["scenarios/math"], ["math"], ["-k", "math"]):
        assert "vanished" in project.harness(*against, *narrowing, code=3).text
    for narrowing in (["scenarios/io"], ["io"], ["-k", "not gone"], ["math/add"]):
        project.harness(*against, *narrowing)


def test_a_hang_whose_worker_is_stuck_elsewhere_still_blocks(project):
    source = """
        #include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        void *sleeper(void *unused) { for (;;) pause(); }
        void *reader(void *unused) { for (;;) sleep(9); }
        void wait_for_worker(void) {
            pthread_t worker;
            pthread_create(&worker, NULL, getenv("READS") ? reader : sleeper, NULL);
            pthread_join(worker, NULL);
        }
    """
    project.compile("libwait.so", source)
    steps = "steps: [{load: ../libwait.so}, {call: wait_for_worker}]\n"
    project.scenarios(waits="timeout: 2\ndeclare: void wait_for_worker(void);\n" + steps)
    project.harness("run", code=1)
    assert "other_threads: [sleeper]" in accept(project, "waits").out
    project.harness("run")
    project.env["READS"] = "1"
    project.harness("run", code=1)


def test_an_accepted_rate_that_rises_blocks_until_it_is_accepted_again(project):
    project.scenarios(mode=BY_MODE)
    project.write("mode", "abort" + " pass" * 7)
    project.harness("run", "--repeat", 8, "-n", 1, "--out", "rare", code=1)
    project.harness("accept", "rare", "mode", "--reason", "rare")
    rare = project.read("scenarios/mode.yaml")
    assert "rate: 1/8" in rare

    project.write("mode", "abort")
    for part in ("a", "b", "c"):  # too few runs in each to tell a rise from chance
        project.harness("run", "--repeat", 2, "-n", 1, "--out", part)
    assert "from the accepted 1 of 8 to 6 of 6" in project.harness("gate", "a", "b", "c", code=1).text
    project.harness("gate", "a", "b", "c", "--baseline", "a", code=1)
    assert "from the accepted 1 of 8 to 6 of 6" in project.harness("run", "--repeat", 6, "-n", 1, code=1).text
    project.harness("gate", "reports/latest", code=1)

    assert "Updated the accepted rate" in accept(project, "mode").out
    expected = rare.replace("1/8", "6/6").replace("reason: rare", "reason: 'upstream: #12'")
    assert project.read("scenarios/mode.yaml") == expected
    assert "already accepts" in accept(project, "mode").out
    project.harness("run", "--repeat", 6, "-n", 1)

    project.scenarios(mode=rare.replace("rate: 1/8", ""))
    project.harness("run", "--repeat", 6, "-n", 1)


def test_a_new_rate_for_one_column_leaves_the_other_as_it_was(project):
    project.config(environments={"one": {}, "two": {}})
    expect = {"outcome": "crash", "flaky": True, "rate": "1/50"}
    project.scenarios(one=python_scenario("import os; os.abort()", repeat=2, expect=expect))
    project.harness("run", code=1)
    accept(project, "one", "-e", "one")
    project.harness("run", code=1)
    assert [project.cells()["one", name]["verdict"] for name in ("one", "two")] == ["known", "changed"]
    project.scenarios(one=python_scenario("pass", expect=expect | {"rate": "3/2"}))
    assert "such as 2/40" in project.harness("check", code=2).text


@pytest.mark.parametrize(("path", "name"), [("../else/deep/lone.yaml", "lone"), ("../else", "deep/lone")])
def test_a_row_from_outside_the_project_is_found_by_its_name_in_the_matrix(project, path, name):
    project.write("../else/deep/lone.yaml", "params: {n: [1, 2]}\nsteps:\n  - python: assert n == 3\n")
    project.harness("run", path, code=1)
    assert "no such file or scenario" in accept(project, "alone", code=2).err
    accept(project, f"{name}[n=1]")
    assert "1 new, 1 known" in project.harness("run", path, code=1).out
    accept(project, name)
    project.harness("run", path)


def test_the_list_of_failures_says_each_outcome_once(project):
    project.scenarios(two="params: {n: [0, 1]}\nsteps:\n  - python: assert n\n  - python: assert not n\n")
    project.harness("run", code=1)
    assert "1. fail: assert n" in accept(project, "two", code=2).err

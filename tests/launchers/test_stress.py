"""What all stresses share: which failures count, what a pass must show, and how the stress reaches each command."""

import json

import jsonschema
import pytest

from tests.support import CRASHES, PASSES, linux_only, need, x86_linux_only

# The stress lowers the collector's thresholds, so a step can tell whether it is on.
IS_STRESSED = "__import__('gc').get_threshold()[0] == 1"
CRASH = "import ctypes; ctypes.string_at(0)"
CRASHES_UNDER_STRESS = f"if {IS_STRESSED}: {CRASH}"


def steps(*codes, **keys):
    return json.dumps({**keys, "steps": [{"python": code} for code in codes]})


def verdicts(project):
    return {cell["scenario"]: cell["verdict"] for cell in project.results()["cells"]}


def test_only_a_crash_or_a_hang_counts(project):
    project.scenarios(
        wrong_value=steps("assert 1 == 2"),
        last_step=steps("pass", "raise ValueError('late')"),
        only_step=steps("import os\nos.listdir('absent')"),
        by_the_stress=steps(f"if {IS_STRESSED}: raise ValueError('early')", "pass", "pass"),
        at_exit=steps("import atexit, os; atexit.register(os._exit, 3)"),
        crash=CRASHES,
        hang=steps("import time; time.sleep(60)", timeout=0.2),
    )
    printed = project.harness("run", "--stress", "gc", code=1).text
    passes = dict.fromkeys(["wrong_value", "last_step", "only_step", "by_the_stress", "at_exit"], "ok")
    assert verdicts(project) == passes | {"crash": "new", "hang": "new"}
    assert "does not count under the stress gc" in printed
    assert "steps 2 to 3 never ran" in printed
    jsonschema.validate(project.results(), project.harness("schema", "results").json)


def test_a_failure_that_comes_without_the_stress_too_cannot_hide_the_rest(project):
    project.scenarios(
        first=steps("import absent", CRASH),
        only=steps(f"import absent\n{CRASH}"),
        middle=steps("pass", f"open('absent')\n{CRASH}"),
        missing=steps("pass", "import absent"),
        program=json.dumps({"steps": [{"run": ["true"]}]}),
    )
    project.harness("run", "--stress", "gc", code=3)
    cells = project.cells()
    assert set(verdicts(project).values()) == {"incomplete"}
    assert "step 1 fails without the stress too" in cells["first"]["note"]
    assert "step 2 never ran" in cells["first"]["note"]
    assert "the rest of it never ran" in cells["only"]["note"]
    assert "did not confirm that the stress gc was on" in cells["program"]["note"]
    project.harness("gate", "reports/latest", code=3)


def test_a_crash_in_the_run_without_the_stress_is_kept(project):
    cell = project.run_one(steps(f"assert not {IS_STRESSED}", CRASH), "--stress", "gc", code=1)
    assert (cell["outcome"], cell["step"]) == ("crash", 2)


def test_an_expected_fail_may_come_or_not_and_excuses_no_crash(project):
    project.config(environments={"plain": {}, "stressed": {"stress": "gc"}})
    jsonschema.validate(json.loads(project.read("crash-harness.yaml")), project.harness("schema", "project").json)
    expect = [{"outcome": "fail"}]
    project.scenarios(
        comes=steps("raise ValueError", "pass", expect=expect),
        goes=steps(f"assert {IS_STRESSED}", expect=expect),
        crashes=steps(CRASHES_UNDER_STRESS, "raise ValueError", expect=expect),
        known=steps(CRASHES_UNDER_STRESS, expect=[{"when": {"stress": "gc"}, "outcome": "crash"}]),
    )
    project.harness("run", code=1)
    cells = project.cells()
    names = ("comes", "goes", "crashes", "known")
    assert [cells[name, "plain"]["verdict"] for name in names] == ["known", "known", "known", "ok"]
    assert [cells[name, "stressed"]["verdict"] for name in names] == ["ok", "ok", "changed", "known"]


def test_a_test_that_fails_is_a_note_unless_it_never_began(project):
    tests = """
        import os, pytest
        @pytest.fixture
        def broken(): raise ValueError("no database")
        def test_wrong(): assert 1 == 2
        def test_exits(): os._exit(1)
        def test_never_begins(broken): pass
        """
    project.write("tests/test_it.py", tests)
    project.scenarios(suite="pytest: [../tests]\nisolate: false")
    printed = project.harness("run", "--stress", "gc", code=3).text
    assert "test_never_begins in host failed before it could run" in printed
    assert "does not count under the stress gc" in printed
    project.harness("gate", "reports/latest", "--waive", "test_never_begins")


def test_rerun_and_the_pytest_plugin_bring_the_stress(project):
    cell = project.run_one(steps(CRASHES_UNDER_STRESS), "--stress", "gc", code=1)
    assert cell["rerun"].endswith("--stress gc")
    project.shell("sh", "-c", cell["rerun"], code=1)
    project.config()
    project.shell("pytest", "scenarios", code=0)
    assert "SIGSEGV" in project.shell("pytest", "scenarios", "--crash-stress", "gc", code=1).out
    assert "unknown stress 'cg'" in project.harness("run", "--stress", "cg", code=2).err


@linux_only
def test_debug_brings_the_stress(project):
    need("gdb")
    project.scenarios(one=steps(CRASHES_UNDER_STRESS))
    assert "received signal SIGSEGV" in project.harness("debug", "one", "--stress", "gc", code=None).text


@x86_linux_only
@pytest.mark.parametrize("column", [{"checker": "guard"}, {"checker": "valgrind"}, {"cpu": "Nehalem"}], ids=str)
def test_a_stress_combines_with_a_checker_or_a_cpu(project, column):
    need("valgrind", "qemu-x86_64")
    project.config(environments={"both": {"stress": "gc", **column}})
    evidence = project.run_one(PASSES, code=0)["evidence"]
    assert (evidence["stressed"], evidence["checked"] + evidence["emulated"]) == (1, 1)


@x86_linux_only
def test_a_stress_combines_with_asan(project):
    project.compile("libsum.so", "int first(int *values) { return values[0]; }", "-fsanitize=address")
    loads = steps("import ctypes; ctypes.CDLL(here + '/../libsum.so')")
    evidence = project.run_one(loads, "--stress", "gc", "--checker", "asan", code=0)["evidence"]
    assert (evidence["stressed"], evidence["checked"]) == (1, 1)

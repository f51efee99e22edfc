"""explore, minimize, bisect, export and debug, on specimens."""

import signal

import pytest

from tests.support import PASSES, linux_only, need, wait_until, wheel, x86_linux_only

FLOAT, STRING = "{call: float_tensor}", "{call: string_tensor, args: [hello]}"


@pytest.mark.parametrize("steps", [f"{STRING}, {FLOAT}", f"{FLOAT}, {STRING}"], ids=["crashing", "passing"])
def test_explore_explains_the_string_first_specimen(faulty, steps):
    faulty.scenarios(one=f"steps: [{{load: graph}}, {steps}]")
    assert "crashes unless `float_tensor` runs before `string_tensor`" in faulty.harness("explore", "one").out


def test_explore_takes_a_script_and_its_loop_of_imports_apart(project):
    project.write("first.py", "")
    project.write("second.py", "import os, sys\n'first' in sys.modules or os.abort()")
    project.write("repro.py", "for name in ('second', 'first'):\n    __import__(name)")
    finding = project.harness("explore", "repro.py", "--json").json["finding"]
    assert finding == "crashes unless `for name in ['first']: ...` runs before `for name in ['second']: ...`"


def test_explore_keeps_to_the_orders_that_names_allow(faulty):
    steps = "{call: graph_restore, args: [3], as: g}, {call: graph_walk, args: [$g]}, {call: version}"
    faulty.scenarios(one=f"steps: [{{load: graph}}, {steps}]")
    answer = faulty.harness("explore", "one", "--json").json
    assert not answer["order_dependent"]
    assert sorted(order["order"] for order in answer["orders"]) == [[1, 2, 3, 4], [1, 2, 4, 3], [1, 4, 2, 3]]


def test_minimize_keeps_the_same_crash_and_not_just_any(faulty):
    code = "armed = True\\nunused = 1\\nif 'armed' in dir(): lib.read_null_field()\\nlib.trap()"
    faulty.scenarios(one=f'steps: [{{load: faults, as: lib}}, {{call: add, args: [1, 2]}}, {{python: "{code}"}}]')
    faulty.harness("minimize", "one", "--out", "small.yaml")
    small = faulty.read("small.yaml")
    assert [word in small for word in ("armed = True", "unused", "trap", "add")] == [True, False, False, False]
    assert "field_of" in faulty.harness("run", "small.yaml", code=1).out
    assert "never changed" in faulty.harness("minimize", "one", "--out", "scenarios/one.yaml", code=2).err


def test_minimize_holds_on_to_an_intermittent_crash(faulty):
    adds = ", ".join(["{call: add, args: [1, 2]}"] * 4)
    faulty.scenarios(one=f"steps: [{{load: faults}}, {adds}, {{call: crash_by_chance, args: [10]}}, {adds}]")
    assert "2 of 10 steps" in faulty.harness("minimize", "one", "--out", "small.yaml").out
    assert "repeat:" in faulty.read("small.yaml")


def test_minimize_cuts_a_script_and_says_when_nothing_fails(project):
    project.write(
        "repro.py", "import ctypes\nimport json\nx = 0\nprint(json.dumps(x))\nctypes.string_at(x)\nprint('no')"
    )
    project.harness("minimize", "repro.py", "--out", "small.py")
    assert project.read("small.py") == "import ctypes\nx = 0\nctypes.string_at(x)\n"
    project.scenarios(fine=PASSES)
    assert "did not fail in 5 runs" in project.harness("minimize", "fine", "--repeat", 5, "--out", "x.yaml", code=3).err


def test_an_interrupted_minimize_keeps_its_best(project):
    project.write(
        "repro.py",
        f"""
        import os, time
        needed = 1
        os.abort() if "needed" in dir() else (open("{project.path}/stuck", "w").close(), time.sleep(999))
        print("dropped at once")
        print("dropped at once")
        """,
    )
    process = project.start("crash-harness", "minimize", "repro.py", "--out", "small.py")
    wait_until((project.path / "stuck").exists)
    process.send_signal(signal.SIGINT)
    assert "best answer so far" in process.communicate()[0]
    assert process.returncode == 130
    assert "dropped" not in project.read("small.py")
    assert "abort()" in project.read("small.py")


def test_bisect_steps_over_releases_that_do_not_install_or_fail_otherwise(project, index):
    wheel(index, "1.0", ""), wheel(index, "1.1", ""), wheel(index, "1.2", "", requires="nowhere")
    wheel(index, "1.3", "raise ValueError")
    for version in ("1.10", "2.0", "3.0"):
        wheel(index, version, "import os; os.abort()")
    project.write("repro.py", "import specimen")
    command = ["bisect", "repro.py", "--package", "specimen", "--repeat", 2]
    answer = project.harness(*command, "--from", "1.0", "--to", "2.0", "--json").json
    assert [answer[key] for key in ("before", "after", "change", "skipped")] == ["1.1", "1.10", "broke", ["1.2", "1.3"]]
    assert "No change was found" in project.harness(*command, "--versions", "1.0,1.1", code=3).out


@pytest.mark.parametrize("language", ["c", "python"])
@pytest.mark.parametrize(
    "name", ["imitations/no-nul", "imitations/restore-walk", "faults/null-at-exit", "loading/missing-symbol"]
)
def test_an_export_fails_in_the_same_way_and_needs_nothing_of_ours(project, specimens, language, name):
    options = ["--config", specimens / "crash-harness.yaml", "--lang", language, "--out", f"repro.{language[:2]}"]
    assert "It fails in the same way" in project.harness("export", name, *options).out
    assert "harness" not in project.read(f"repro.{language[:2]}").replace(str(specimens), "")
    if language == "c":
        project.shell("cc", "-Wall", "-Wextra", "-Werror", "-c", "repro.c", code=0)


def test_export_names_a_step_that_it_cannot_express(faulty):
    faulty.scenarios(one="steps: [{load: faults, as: lib}, {python: lib.trap()}]")
    out = faulty.harness("export", "one", "--lang", "c", "--out", "repro.c", code=3).out
    assert "Left out step 2 (python lib.trap())" in out
    assert "does NOT fail" in out


@linux_only
@pytest.mark.parametrize("debugger", ["gdb", "lldb"])
@pytest.mark.parametrize("name", ["faults/null-field", "programs/direct"])
def test_debug_stops_at_the_fault(project, specimens, debugger, name):
    need(debugger)
    options = ["--config", specimens / "crash-harness.yaml", "--debugger", debugger]
    out = project.harness("debug", name, *options, stdin="bt\nkill\nquit\n").out
    assert "SIGSEGV" in out
    assert "field_of" in out
    project.assert_nothing_is_left()


@x86_linux_only
def test_debug_on_an_emulated_cpu(project, specimens):
    need("gdb", "qemu-x86_64")
    project.config(environments={"old": {"cpu": "Nehalem"}})
    project.scenarios(
        one=f"declare: void trap(void);\nsteps: [{{load: {specimens}/build/libfaults.so}}, {{call: trap}}]"
    )
    assert "SIGILL" in project.harness("debug", "one", stdin="bt\nkill\nquit\n").out
    project.assert_nothing_is_left()

"""explore, minimize, bisect, export and debug, on specimens."""

import re
import signal

import pytest

from tests.support import CRASHES, PASSES, linux_only, need, python_scenario, wait_until, wheel, x86_linux_only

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
    code = "armed = True\\nunused = 1\\n'armed' in dir() and lib.read_null_field()\\nlib.trap()"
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
    process = project.start("crash-harness", "minimize", "repro.py", "--out", "small.py", "--unconfined")
    wait_until((project.path / "stuck").exists)
    process.send_signal(signal.SIGINT)
    assert "best answer so far" in process.communicate()[0]
    assert process.returncode == 130
    assert "dropped" not in project.read("small.py")
    assert "abort()" in project.read("small.py")


MAIN = """
    import ctypes, json, os
    from contextlib import nullcontext


    class Reader:
        unused = 1

        def close(self):
            print("closed")

        def read(self, address):
            json.dumps(address)
            return ctypes.string_at(address)


    def log(text):
        print(text, os.getpid())


    def main():
        log("start")
        reader = Reader()
        count = 0
        while count < 3:
            count += 1
        with nullcontext():
            for address in [count]:
                try:
                    log(address)
                    reader.read(address)
                finally:
                    reader.close()


    if __name__ == "__main__":
        main()
    """


def test_minimize_cuts_inside_functions_classes_and_blocks(project):
    project.write("repro.py", MAIN)
    assert "10 of 25 statements" in project.harness("minimize", "repro.py", "--out", "small.py").out
    small = project.read("small.py")
    assert not re.findall("json|os\\b|log|close|unused|while|with|try|nullcontext|__name__", small)
    assert "null-dereference" in project.harness("run", "small.py", code=1).out


@pytest.mark.parametrize(
    ("tool", "file", "code"),
    [
        (
            "node",
            "repro.js",
            "function noise() {}\nfunction go(n) {\n noise()\n if (n) { noise(); process.abort() }\n}\ngo(1)",
        ),
        (
            "javac",
            "Main.java",
            "public class Main { static void noise() {}\n"
            "static void go() { noise(); for (int i = 0; i < 2; i++) { noise(); Integer.parseInt(null); } }\n"
            "public static void main(String[] args) { go(); } }",
        ),
    ],
)
def test_minimize_cuts_inside_braces(project, tool, file, code):
    need(tool)
    project.write(file, code)
    assert "3 of 7 statements" in project.harness("minimize", file, "--out", "small.yaml").out
    assert "noise" not in project.read("small.yaml")


def test_explore_strict_is_a_gate(faulty):
    faulty.scenarios(
        risky=f"steps: [{{load: graph}}, {FLOAT}, {STRING}]",
        sound=f"steps: [{{load: graph}}, {FLOAT}, {{call: version}}]",
        single=PASSES,
    )
    for name, code in (("risky", 1), ("sound", 0), ("single", 3)):
        faulty.harness("explore", name, "--strict", "--repeat", 2, code=code)


def test_a_bug_report_has_what_upstream_needs_and_no_local_path(project, index):
    wheel(index, "1.0", "def work(path): ...")
    wheel(index, "1.1", "import os\ndef work(path): print('```', path, __file__, flush=True); os.abort()")
    project.scenarios(one=python_scenario("import specimen; specimen.work(here)", title="<b>@all"))
    export = ["export", "one", "--with", "specimen==1.1", "--lang", "markdown", "--out", "report.md"]
    assert "run `bisect`" in project.harness(*export).out
    project.harness("bisect", "one", "--package", "specimen", "--versions", "1.0,1.1", "--repeat", 2)
    assert "same way" in project.harness(*export).out
    report = project.read("report.md")
    for part in ("```python", "specimen.work(here)", "- specimen: 1.1", "7 of 7", "release: specimen 1.1", "````text"):
        assert part in report
    assert "site-packages/specimen.py" in report
    assert project.path.parent.name not in report
    assert "<b>" not in report.partition("```")[0]


def test_a_bug_report_keeps_no_secret_and_names_what_to_attach(project):
    paths = ["/home/ann/My Files/a.bin", "db:////home/ann/b.db", "-I/Users/ann/c", "~ann/d", r"C:\Users\ann\e"]
    project.write("scenarios/helper.py", "import os\ndef work(paths): os.abort()")
    escaped = "print(here.replace('/', chr(92) + '/'), flush=True)"
    project.scenarios(
        one=python_scenario(f"import helper; {escaped}; helper.work({paths})", env={"API_TOKEN": "t0ps3"})
    )
    assert "Attach helper.py" in project.harness("export", "one", "--lang", "markdown", "--out", "report.md").out
    report = project.read("report.md")
    assert "/path/to/a.bin" in report
    assert 'API_TOKEN="$API_TOKEN"' in report
    assert not re.search(rf"\bann\b|t0ps3|{project.path.parent.name}", report)


def test_a_bug_report_leaves_arithmetic_that_looks_like_a_path(project):
    project.scenarios(one=python_scenario("import os; mask = 1; half = ~mask/2; os.abort()"))
    project.harness("export", "one", "--lang", "markdown", "--out", "report.md")
    assert "\nimport os; mask = 1; half = ~mask/2; os.abort()\n" in project.read("report.md")


def test_an_export_without_the_crashing_step_is_not_the_same_crash(faulty):
    faulty.scenarios(
        one="steps: [{load: faults}, {python: import ctypes; ctypes.string_at(8)}, {call: read_null_field}]"
    )
    out = faulty.harness("export", "one", "--lang", "c", "--out", "repro.c", code=3).out
    assert "does NOT fail as the scenario does: the scenario fails in step 2, which is left out" in out


def test_explore_does_not_hide_a_crash_behind_an_exception(project):
    steps = ["import os", "os.environ['READY'] = '1'", "os.getenv('READY') or os.abort()", "raise ValueError"]
    project.scenarios(one=f"steps: {[{'python': step} for step in steps]}")
    assert "is unknown, since it crashes in " in project.harness("explore", "one", "--repeat", 2).out


@pytest.mark.parametrize("out", ["kept/small.yaml", "kept/small.py"])
def test_a_minimized_script_still_finds_its_files(project, out):
    project.write("data.txt", "8")
    project.write("repro.py", "import ctypes\nprint()\nctypes.string_at(int(open(__file__[:-8] + 'data.txt').read()))")
    project.harness("minimize", "repro.py", "--out", out)
    assert "SIGSEGV" in project.harness("run", out, code=1).out
    assert out.endswith(".py") or str(project.path) not in project.read(out)


def test_a_crash_inside_libc_is_recognised_and_reported_in_c(project):
    project.scenarios(one=CRASHES)
    assert "same way" in project.harness("export", "one", "--lang", "markdown", "--out", "report.md").out
    assert "```c\n" in project.read("report.md")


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

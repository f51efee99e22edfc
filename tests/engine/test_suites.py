"""A suite runs in its order and then each test first, and a search finds the tests that a crash needs."""

import json
import os
import textwrap

import pytest

from tests.support import linux_only, need, wheel

LIBRARY = """
    #include <stdlib.h>
    static int one = 1, *volatile state = &one, *volatile table, armed;
    void shut(void) { state = 0; }
    int get(void) { return *state; }
    void prepare(void) { table = &one; }
    int look_up(void) { return *table; }
    void arm(void) { armed++; }
    void fire(void) { if (armed > 1) abort(); }
    static void at_exit(void) { get(); }
    void get_at_exit(void) { atexit(at_exit); }
    int overflow(void) { volatile char *block = malloc(16); return block[16]; }
    """
HEADING = "import ctypes, os, pytest, time\nlib = ctypes.CDLL(os.path.abspath('libstate.so'))\n"
CRASH = "ctypes.string_at(8)"


@pytest.fixture
def suite(project):
    """A specimen library with state. Each test notes its name and its process in the file `ran`."""
    project.compile("libstate.so", LIBRARY)
    note = "open('ran', 'a').write(f'{item.name} {os.getpid()}\\n')"
    project.write("tests/conftest.py", f"import os\ndef pytest_runtest_call(item): {note}")
    project.scenarios(suite="pytest: [../tests]")
    return project


def write_tests(project, file="test_it", **bodies):
    tests = "".join(f"def test_{name}(): {body}\n" for name, body in bodies.items())
    project.write(f"tests/{file}.py", HEADING + tests)


def rows(project, directory="reports/latest"):
    return {cell["scenario"].rpartition("::")[2]: cell for cell in project.results(directory)["cells"]}


def outcomes(project):
    return {name.removeprefix("test_"): cell["outcome"] for name, cell in rows(project).items()}


def after(project, name):
    return [test.rpartition("::test_")[2] for test in rows(project)[f"test_{name}"]["failures"][0]["after"]]


def runs(project):
    return [line.split() for line in project.read("ran").splitlines()]


def test_a_sound_suite_runs_in_one_process_and_then_in_a_fork_for_each_test(suite):
    write_tests(suite, a="lib.shared = 1", b="assert lib.__dict__.get('shared')", c="pass")
    suite.harness("run", "--no-isolate")
    assert [name for name, _ in runs(suite)] == ["test_a", "test_b", "test_c"]
    assert len({pid for _, pid in runs(suite)}) == 1
    (suite.path / "ran").unlink()
    assert "does not pass when it runs first" in suite.harness("run").text
    assert (len(runs(suite)), len({pid for _, pid in runs(suite)})) == (6, 4)
    assert all((cell["runs"], cell["evidence"]["cold"]) == (1, 1) for cell in rows(suite).values())
    suite.harness("gate", "reports/latest")


def test_the_fewest_earlier_tests_are_found_and_rerun_runs_just_those(suite):
    fillers = {f"filler_{number}": "pass" for number in range(5)}
    write_tests(suite, "test_a", arm="lib.arm()", **fillers, shut="lib.shut()")
    write_tests(suite, "test_b", **fillers, arm_again="lib.arm()", fire="lib.fire()", get="lib.get()", last="pass")
    printed = suite.harness("run", "--no-isolate", code=1).text
    # test_fire ends the first process, so only a run of the survivors can show what test_shut does to test_get.
    assert (after(suite, "fire"), after(suite, "get")) == (["arm", "arm_again"], ["shut"])
    assert "crashes only after test_shut" in printed
    assert outcomes(suite)["last"] == "pass"
    for test in ("test_fire", "test_get"):
        suite.harness("accept", "reports/latest", f"suite::tests/test_b.py::{test}", "--reason", "it is a specimen")
    assert "2 known" in suite.harness("run", "--no-isolate").out
    suite.scenarios(suite="pytest: [../tests]")
    assert "2 cells: 1 new, 1 ok" in suite.shell("sh", "-c", rows(suite)["test_get"]["rerun"], code=1).out


def test_a_crash_that_needs_only_the_import_of_a_later_file_names_a_test_of_that_file(suite):
    write_tests(suite, "test_a", get="lib.get()")
    suite.write("tests/test_b.py", HEADING + "lib.shut()\ndef test_other(): ...")
    suite.harness("run", "--no-isolate", code=1)
    assert after(suite, "get") == ["other"]


@pytest.mark.parametrize("flags", [[], ["--cold"]])
def test_a_test_that_crashes_only_when_it_is_first_is_found(suite, flags):
    write_tests(suite, prepare="lib.prepare()", look_up="lib.look_up()")
    assert "when the test runs first" in suite.harness("run", *flags, code=1).text
    cell = rows(suite)["test_look_up"]
    assert (cell["runs"], cell["failed"], cell["failures"][0]["symbol"]) == (1, 1, "look_up")
    suite.scenarios(suite="pytest: [../tests]\nisolate: false")
    suite.harness("run", *flags)


@linux_only
def test_a_crash_that_only_a_fork_has_is_a_note_and_a_process_with_threads_is_not_forked(suite):
    write_tests(suite, a="pass", b=f"os.getpid() == PID or {CRASH}")
    suite.write("tests/test_it.py", suite.read("tests/test_it.py") + "PID = os.getpid()\n")
    assert "but 3 new processes did not" in suite.harness("run").text
    thread = "import threading; threading.Thread(target=time.sleep, args=[60], daemon=True).start()\n"
    suite.write("tests/test_it.py", suite.read("tests/test_it.py") + thread)
    assert "note" not in suite.harness("run").text


def test_each_test_has_the_whole_timeout_and_a_hang_hides_nothing(suite):
    suite.scenarios(suite="pytest: [../tests]\ntimeout: 3\nisolate: false")
    write_tests(suite, a="time.sleep(1.7)", b="time.sleep(1.7)", hangs="time.sleep(60)", crashes=CRASH)
    suite.harness("run", code=1)
    assert outcomes(suite) == {"a": "pass", "b": "pass", "hangs": "hang", "crashes": "crash"}


def test_a_test_does_not_fail_because_a_crash_has_parted_it_from_the_test_that_it_relies_on(suite):
    write_tests(suite, puts="lib.shared = 1", crashes=CRASH, gets="assert lib.__dict__.get('shared')")
    suite.harness("run", "--no-isolate", code=1)
    assert outcomes(suite) == {"puts": "pass", "crashes": "crash", "gets": "pass"}


def test_a_subprocesss_crash_and_a_tests_output_stay_with_their_own_test(suite):
    child = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import os; os.abort()'])"
    write_tests(suite, talks="print('chatter')", starts=child, fails="print('mine'); assert 0", quiet="pass")
    suite.harness("run", "--no-isolate", code=1)
    assert outcomes(suite) == {"talks": "pass", "starts": "crash", "fails": "fail", "quiet": "pass"}
    assert rows(suite)["test_fails"]["failures"][0]["output"].startswith("mine\n")


def test_a_crash_in_a_shared_teardown_goes_to_the_test_that_uses_the_fixture(suite):
    shared = f"@pytest.fixture(scope='module')\ndef shared():\n    yield\n    {CRASH}\n"
    raises = "@pytest.fixture(scope='module')\ndef raises():\n    yield\n    raise ValueError\n"
    tests = "def test_uses(shared): ...\ndef test_innocent(): ...\n"
    suite.write("tests/test_a.py", HEADING + shared + tests + "@pytest.mark.skip\ndef test_skipped(): ...")
    suite.write("tests/test_b.py", HEADING + raises + "def test_raises(raises): ...")
    assert "from a shared fixture" in suite.harness("run", "--no-isolate", code=1).text
    assert outcomes(suite) == {"uses": "crash", "innocent": "pass", "raises": "fail", "skipped": "skipped"}


def test_a_test_that_skips_as_it_runs_keeps_the_crash_of_its_own_fixture(suite):
    own = f"@pytest.fixture\ndef own():\n    yield\n    {CRASH}\n"
    suite.write("tests/test_a.py", HEADING + own + "def test_innocent(): ...\ndef test_skips(own): pytest.skip('no')\n")
    printed = suite.harness("run", "--no-isolate", code=1).text
    assert outcomes(suite) == {"innocent": "pass", "skips": "crash"}
    assert "shared fixture" not in printed
    assert "did not come again" not in printed


def test_a_suite_that_is_green_in_pytest_stays_green(project):
    tests = """
        import signal, subprocess, sys, pytest
        attempts = []
        def test_restores_a_handler():
            signal.signal(signal.SIGSEGV, signal.signal(signal.SIGSEGV, signal.SIG_IGN))
        def test_starts_the_package():
            assert subprocess.check_output([sys.executable, "-m", "specimen"]) == b"installed\\n"
        @pytest.mark.flaky(reruns=1)
        def test_passes_at_its_second_attempt():
            attempts.append(1)
            assert len(attempts) == 2
        """
    project.write("tests/test_it.py", tests)
    project.write("specimen.py", "print('source tree')")
    packages = [wheel(project.path / "dist", "1.0", "print('installed')"), "pytest-rerunfailures", "pytest-timeout"]
    project.config(environments={"wheel": {"packages": packages}})
    assert "3 cells: 3 ok" in project.harness("run", "tests").out

    project.write(
        "tests/test_it.py", "import time, pytest\n@pytest.mark.timeout(0.2)\ndef test_hangs(): time.sleep(60)"
    )
    project.harness("run", "tests", "--crashes-only", code=1)


def test_a_crash_at_exit_goes_to_its_test_even_behind_another_crash(suite):
    write_tests(suite, shut="lib.shut()", idle="pass", registers="lib.get_at_exit()", crashes=CRASH, last="pass")
    suite.harness("run", "--no-isolate", code=1)
    assert outcomes(suite) == {"shut": "pass", "idle": "pass", "registers": "crash", "crashes": "crash", "last": "pass"}
    assert (after(suite, "registers"), rows(suite)["test_registers"]["failures"][0]["phase"]) == (["shut"], "exit")
    assert "did not come again" not in rows(suite)["test_registers"]["failures"][0]["explanation"]


def test_a_crash_at_exit_that_no_search_explains_belongs_to_the_suite(suite):
    once = "os.path.exists('done') or (open('done', 'w'), lib.shut(), lib.get_at_exit())"
    write_tests(suite, a=once, b="pass")
    suite.harness("run", "--no-isolate", "--out", "base", code=1)
    assert rows(suite, "base")["suite"]["failures"][0]["phase"] == "exit"
    suite.harness("gate", "base", code=1)
    assert "2 cells: 2 ok" in suite.harness("run", "--no-isolate", "--baseline", "base").out


def test_parameters_in_an_order_that_addresses_decide_each_run_once_in_every_process(suite):
    code = """
        class Codec:
            def __init__(self, name): self.name = name
        CODECS = [Codec(name) for name in "abcdefgh"]
        __import__("random").SystemRandom().shuffle(CODECS)
        @pytest.mark.parametrize("codec", CODECS)
        def test_codec(codec):
            open("seen", "a").write(codec.name)
        @pytest.mark.parametrize("thing", [object(), object()], ids=repr)
        def test_thing(thing): ...
        """
    suite.write("tests/test_it.py", HEADING + textwrap.dedent(code))
    assert "10 cells: 10 ok" in suite.harness("run").out
    assert sorted(suite.read("seen")) == sorted("abcdefgh" * 2)


def test_workers_do_not_part_a_crash_from_the_test_that_it_needs(suite):
    write_tests(suite, "test_a", **{f"a{number}": "pass" for number in range(50)}, closes="lib.shut()")
    write_tests(suite, "test_b", uses="lib.get()", **{f"b{number}": "pass" for number in range(50)})
    assert "102 cells: 1 new, 101 ok" in suite.harness("run", "--no-isolate", "-n", 2, code=1).out
    assert rows(suite)["test_uses"]["failures"][0]["after"] == ["tests/test_a.py::test_closes"]


def test_shards_keep_a_files_tests_together(suite):
    for file in "abcd":
        many = f"@pytest.mark.parametrize('n', range(40))\ndef test_{file}(n): ..."
        suite.write(f"tests/test_{file}.py", HEADING + many)
    for shard in (1, 2):
        suite.harness("run", "--no-isolate", "--shard", f"{shard}/2", "--out", f"s{shard}")
        assert len(rows(suite, f"s{shard}")) % 40 == 0
    assert "160 cells: 160 ok" in suite.harness("gate", "s1", "s2").out


def test_repeats_count_each_test_once_for_each_pass_in_order(suite):
    write_tests(suite, a="pass", crashes=CRASH)
    suite.harness("run", "--repeat", 3, "-n", 2, code=1)
    counts = {name: (cell["runs"], cell["failed"]) for name, cell in rows(suite).items()}
    assert counts == {"test_a": (3, 0), "test_crashes": (3, 3)}


def test_crashes_only_makes_a_failure_a_note_but_not_a_test_that_never_began(suite):
    write_tests(suite, a="pass", fails="assert 1 == 2")
    assert "--crashes-only lets pass" in suite.harness("run", "--crashes-only", "--no-isolate").text
    suite.write("tests/test_more.py", "def test_lacks(no_such_fixture): ...")
    assert "failed before it could run" in suite.harness("run", "--crashes-only", "--no-isolate", code=3).text
    suite.harness("gate", "reports/latest", "--waive", "tests/test_more.py")
    write_tests(suite, "test_more", exits="os._exit(3)", crashes=CRASH)
    assert "2 new" in suite.harness("run", "--crashes-only", "--no-isolate", code=1).out


@linux_only
@pytest.mark.parametrize("checker", ["guard", "valgrind"])
def test_a_checkers_finding_goes_to_the_test_that_was_running(suite, checker):
    need(*[checker] if checker == "valgrind" else [])
    write_tests(suite, overflows="lib.overflow()", innocent="pass")
    suite.harness("run", "--no-isolate", "--checker", checker, code=1)
    assert outcomes(suite) == {"overflows": "crash", "innocent": "pass"}


def test_explore_and_minimize_take_a_test_that_needs_another(suite):
    write_tests(suite, idle="pass", shut="lib.shut()", get="lib.get()")
    (suite.path / "tests/conftest.py").unlink()
    answer = suite.harness("explore", "suite::test_get", "--json").json
    assert (answer["order_dependent"], answer["finding"]) == (True, "crashes only after test_shut")
    assert "2 cells: 1 new, 1 ok" in suite.shell("sh", "-c", answer["rerun"], code=1).out
    suite.harness("minimize", "suite::test_get", "--out", "small.yaml")
    assert "2 cells: 1 new, 1 ok" in suite.harness("run", "small.yaml", code=1).out


def test_bisect_takes_a_test_that_needs_another(project):
    code = "import ctypes\nshut = []\ndef get(): shut and {}"
    files = [wheel(project.path / "dist", v, code.format(body)) for v, body in (("1", 0), ("2", 0), ("3", CRASH))]
    tests = "import specimen\ndef test_shut(): specimen.shut.append(1)\ndef test_get(): specimen.get()"
    project.write("tests/test_it.py", tests)
    project.config(environments={"old": {"packages": files[0]}})
    answer = project.harness("bisect", "tests/test_it.py::test_get", *files, "--json").json
    assert [os.path.basename(answer[end])[:10] for end in ("before", "after")] == ["specimen-2", "specimen-3"]


def test_pytest_on_the_scenarios_runs_both_passes_too(suite):
    write_tests(suite, prepare="lib.prepare()", look_up="lib.look_up()", shut="lib.shut()", get="lib.get()")
    suite.config()
    assert "2 failed, 2 passed" in suite.shell("pytest", "scenarios", code=1).out


def test_the_keys_of_a_suite_are_refused_elsewhere(project):
    project.scenarios(one=json.dumps({"isolate": False, "steps": [{"python": "pass"}]}))
    assert "one.yaml:1: 'isolate' goes with a suite" in project.harness("check", code=2).text

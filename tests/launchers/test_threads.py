"""`stress: threads`, on the specimen native/specimens/races.c and its fixed build."""

import json

import pytest

from tests.support import ROOT, linux_only, need, need_python, python_scenario, x86_linux_only

pytestmark = linux_only

STRESS = ("--stress", "threads")
LOAD = "import ctypes\nlib = ctypes.CDLL(libraries['races'])\n"
USE = "lib.races_replace()\nlib.races_read()\n"
DECLARE = """void races_init(void); void races_shutdown(void); char *races_shared(void); int races_read(void);
char *races_buffer_new(void); void races_buffer_free(char *); void races_replace(void);"""


def build(project, fixed=False, **keys):
    source = (ROOT / "native/specimens/races.c").read_text()
    project.compile("libraces.so", source, "-O0", "-g", f"-DFIXED={int(fixed)}")
    project.config(libraries={"races": {"path": "libraces.so"}}, **keys)


def calls(*steps):
    return json.dumps({"declare": DECLARE, "steps": [{"load": "races"}, *steps]})


def outcomes(project):
    return {cell["scenario"]: cell["outcome"] for cell in project.results()["cells"]}


@pytest.mark.parametrize("python", [None, "3.13t"])
def test_a_race_crashes_only_under_the_stress(project, python):
    if python:
        need_python(python)
    build(project, environments={"here": {"python": python} if python else {}})
    project.write("use.py", f"import ctypes\nlib = ctypes.CDLL('{project.path}/libraces.so')\n{USE}")
    project.scenarios(code=python_scenario(LOAD + USE), script="steps: [{script: ../use.py}]")
    project.harness("run")
    project.harness("run", *STRESS, "--repeat", 5, code=1)
    assert outcomes(project) == {"code": "crash", "script": "crash"}
    assert "--stress threads" in project.cells()["code"]["rerun"]


@pytest.mark.parametrize("checker", [(), ("--checker", "guard")])
def test_sound_steps_pass(project, checker):
    build(project, fixed=True)
    made, freed = {"call": "races_buffer_new", "as": "buffer"}, {"call": "races_buffer_free", "args": ["$buffer"]}
    project.scenarios(
        fixed=python_scenario(LOAD + USE),
        own_pointer=calls(made, freed, {"unload": "races"}),
        common_pointer=calls({"call": "races_init"}, {"call": "races_shared", "as": "buffer"}, freed),
        whole_library=calls({"call": "races_init"}, {"call": "races_read"}, {"call": "races_shutdown"}),
        handler=python_scenario("import signal\nsignal.signal(signal.SIGUSR1, print)"),
        mapped=python_scenario("""
            import mmap
            with open("file", "w+b") as file:
                file.truncate(1 << 20)
                mmap.mmap(file.fileno(), 0).read()
            """),
        sleep=python_scenario("import ctypes\nlibc = ctypes.CDLL(None)\nif libc.usleep(20000): libc.abort()"),
    )
    project.harness("run", *STRESS, *checker)
    assert set(outcomes(project).values()) == {"pass"}


def test_c_calls_race(project):
    build(project)
    source = (ROOT / "native/specimens/races.c").read_text() + "void both(void) { races_replace(); races_read(); }"
    project.compile("libraces.so", source)
    scenario = "declare: void both(void);\nsteps: [{load: races}, {call: both}]"
    assert project.run_one(scenario, *STRESS, "--repeat", 5, code=1)["step"] == 2


def test_a_race_in_the_first_call(project):
    build(project)
    cell = project.run_one(python_scenario(LOAD + "lib.races_set_up_lazily()"), *STRESS, "--repeat", 25, code=1)
    assert cell["symbol"] == "races_set_up_lazily"


def test_a_slow_import_leaves_time_for_the_rounds(project):
    project.write("scenarios/slow.py", "import time\ntime.sleep(0.5)\ncalls = []")
    code = """
        import atexit, slow
        slow.calls.append(1)
        atexit.register(lambda: open(f"{here}/{len(slow.calls)}.calls", "w"))
    """
    project.run_one(python_scenario(code), *STRESS, code=0)
    (counted,) = project.path.glob("scenarios/*.calls")
    assert int(counted.stem) > 4


def test_code_that_stays_in_one_thread_says_why_and_needs_threads_of_its_own(project):
    forks = "import numpy, os\nif not os.getpid(): os.fork()\n"
    own_thread = "import threading\nthreading.Thread(target=print).start()"
    project.scenarios(
        variable=python_scenario("kill = False\nprint(kill)"),
        alone=python_scenario(forks),
        threaded=python_scenario(forks + own_thread),
    )
    printed = project.harness("run", *STRESS, code=3).text
    cells = project.cells()
    assert [cells[name]["verdict"] for name in ("variable", "alone", "threaded")] == ["ok", "incomplete", "ok"]
    assert not cells["variable"]["remarks"]
    assert "from step 1 on, it ran in one thread: it uses fork" in printed

    project.write("test_patches.py", "def test_it(monkeypatch): pass")
    assert "could run in several threads" in project.harness("run", "test_patches.py", *STRESS, code=3).text


def test_a_lock_that_is_never_released_is_no_hang(project):
    cell = project.run_one(
        python_scenario("import fcntl\nfile = open(here + '/lock', 'w')\nfcntl.flock(file, fcntl.LOCK_EX)"),
        *STRESS,
        code=3,
    )
    assert cell["outcome"] == "error"
    assert "stayed blocked" in cell["explanation"]


def test_a_program_needs_threads_of_its_own(project):
    threaded = "#include <pthread.h>\nvoid *run(void *p) { return p; }\n"
    project.program("two", threaded + "int main() { pthread_t t; return pthread_create(&t, 0, run, 0); }")
    project.program("one", "int main() { return 0; }")
    project.scenarios(one="steps: [{run: ['${here}/../one']}]", two="steps: [{run: ['${here}/../two']}]")
    project.harness("run", *STRESS, code=3)
    assert [project.cells()[name]["verdict"] for name in ("one", "two")] == ["incomplete", "ok"]


def test_pytest_tests(project):
    build(project)
    project.write(
        "test_races.py",
        f"""
        import ctypes, unittest, pytest
        lib = ctypes.CDLL("{project.path}/libraces.so")
        lib.races_buffer_new.restype = ctypes.c_void_p

        @pytest.fixture
        def buffer():
            return ctypes.c_void_p(lib.races_buffer_new())

        def test_frees(buffer):
            lib.races_buffer_free(buffer)

        def test_files(tmp_path):
            (tmp_path / "new").mkdir()

        class Case(unittest.TestCase):
            def test_race(self):
                for _ in range(20):
                    lib.races_replace(), lib.races_read()
        """,
    )
    project.scenarios(suite="pytest: [../test_races.py]")
    project.harness("run", *STRESS, code=1)
    seen = {name.rpartition("::")[2]: outcome for name, outcome in outcomes(project).items()}
    assert [seen[name] for name in ("test_frees", "test_files", "test_race")] == ["pass", "pass", "crash"]
    assert "threads cannot share the fixture buffer" in project.read("reports/latest/results.json")


def test_extension_objects_are_shared_and_raw_memory_is_not():
    import ctypes

    import cffi
    import numpy

    from crash_harness.worker.threads.sharing import is_extension_object

    assert is_extension_object(numpy.zeros(1))
    assert not any(map(is_extension_object, [ctypes.c_void_p(), cffi.FFI().new("int *"), [], 1, print, numpy]))


def test_java_steps_run_in_several_threads(project):
    need("javac")
    signs = 'if (++own[0] == 1) new java.io.File(here, Thread.currentThread().getName() + ".ran").createNewFile();'
    project.run_one(json.dumps({"steps": [{"java": "int[] own = {0};"}, {"java": signs}]}), *STRESS, code=0)
    assert len(list(project.path.glob("scenarios/*.ran"))) == 4


def test_node_confirms_the_delays(project):
    need("node")
    assert project.run_one("steps: [{node: 'let one = 1'}]", *STRESS, code=0)["verdict"] == "ok"


RACE = """
import os
if os.path.exists(here + "/steady"):
    lib.races_steady_one(None)
for _ in range(100000):
    lib.races_replace(), lib.races_read()
"""


def test_a_race_is_one_bug_with_one_entry(project):
    build(project)
    project.scenarios(race=python_scenario(LOAD + RACE))
    printed = project.harness("run", *STRESS, "--repeat", 40, "--out", "before", code=1)
    race, *_ = project.cells("before")["race"]["failures"]
    assert len({place["symbol"] for place in race["race"]}) == 3
    for text in (printed.text, project.read("before/summary.md"), project.read("before/index.html")):
        assert "one race" in text

    project.harness("run", *STRESS, "--repeat", 10, "--baseline", "before", "--waive", "race")
    project.harness("accept", "before", "race", "--bug", 1, "--reason", "the table has no lock")
    assert [entry["race"] for entry in json.loads(project.read("scenarios/race.yaml"))["expect"]] == [["races_read"]]
    project.shell("crash-harness", "run", *STRESS, "--repeat", 10)
    assert project.cells()["race"]["failures"][0]["expected"]

    project.write("scenarios/steady", "")
    project.harness("run", *STRESS, "--baseline", "before", "--waive", "race", code=1)
    assert not project.cells()["race"]["failures"][0]["expected"]


def test_an_accepted_race_does_not_cover_a_crash_that_comes_at_one_new_place_every_time(project):
    source = """
        #include <unistd.h>
        static _Atomic int callers;
        int work(void) { if (++callers < 4) pause(); usleep(50000); return *(volatile int *)0; }
    """
    project.compile("libwork.so", source)
    entry = {"outcome": "crash", "race": ["work"], "signature": ["null-dereference in elsewhere"], "flaky": True}
    scenario = python_scenario("import ctypes\nctypes.CDLL(here + '/../libwork.so').work()", expect=[entry])
    assert project.run_one(scenario, *STRESS, code=0)["verdict"] == "known"
    assert project.run_one(scenario, *STRESS, "--repeat", 4, code=1)["verdict"] == "changed"


@x86_linux_only
def test_a_race_that_damages_the_heap_is_one_bug(project):
    need_python("3.11")
    project.config(environments={"racy": {"python": "3.11", "packages": ["lmdb==1.8.1"]}})
    script = ROOT / "benchmarks/races/lmdb_close.py"
    cell = project.run_one(f"timeout: 0.5\nsteps: [{{script: {script}}}]", *STRESS, "--repeat", 30, code=1)
    (race,) = [failure for failure in cell["failures"] if failure["race"]]
    assert race["count"] > cell["failed"] * 0.7


def test_two_steady_bugs_stay_two(project):
    build(project, fixed=True)
    choice = "import os\n(lib.races_steady_one if os.getpid() // 7 % 2 else lib.races_steady_two)(None)"
    busy = "import threading\nif threading.current_thread().name != 'MainThread':\n  while True: lib.races_read()\n"
    cell = project.run_one(python_scenario(LOAD + busy + choice), *STRESS, "--repeat", 20, code=1)
    assert sorted(failure["symbol"] for failure in cell["failures"]) == ["races_steady_one", "races_steady_two"]

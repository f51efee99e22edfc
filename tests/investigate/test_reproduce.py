"""`explore` on scenarios that pass as they are written, and the commands that it gives."""

import json
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from tests.support import BIN, CRASHES, PASSES, linux_only, need, python_scenario, wait_until, wheel, x86_linux_only

SOURCE = """
    #include <stdlib.h>
    static int size = 8;
    void prepare(void) { size = 24; }
    void fill(void) { volatile char *block = malloc(size); block[20] = 1; free((void *)block); }
    void unchecked(void) { *(volatile char *)malloc(1) = 1; }
    void checked(void) { free(malloc(1)), free(malloc(2)), free(malloc(3)), free(malloc(4)), free(malloc(5)); }
    #ifdef __x86_64__
    void vector(void) { __asm__ volatile("vxorps %ymm0, %ymm0, %ymm0"); }
    #endif
    """


def calling(project, *names, **keys):
    project.compile("liblucky.so", SOURCE)
    declare = "".join(f"void {name}(void);" for name in names)
    steps = [{"load": "../liblucky.so"}, *({"call": name} for name in names)]
    project.scenarios(one=json.dumps({"declare": declare, "steps": steps, **keys}))


def shown_by(project, command):
    """The failure that a command shows in every one of its runs."""
    project.shell(*shlex.split(command))
    (cell,) = project.results()["cells"]
    assert cell["failed"] == cell["runs"] > 0
    return cell["failures"][0]


@linux_only
def test_it_finds_the_overflow_and_then_the_order(project):
    calling(project, "fill", "prepare")
    printed = project.harness("explore", "one", "--repeat", 2, "--strict", code=1)
    assert "one: crashes unless `prepare` runs before `fill`" in printed.out
    assert "Reproduced under guard, 5 runs of 5" in printed.out
    assert "reported" not in printed.text
    command = printed.out.splitlines()[-1].split(maxsplit=1)[1]
    assert shown_by(project, command)["cause"] == "heap-corruption"


@linux_only
def test_it_finds_a_crash_that_needs_both_guard_and_another_order(project):
    calling(project, "prepare", "fill", expect=[{"outcome": "crash", "cause": "heap-corruption", "step": 3}])
    answer = project.harness("explore", "one", "--repeat", 2, "--json").json
    assert (answer["crash"]["condition"], answer["crash"]["is_reported"]) == ("in the order 1 3 2 under guard", True)
    assert shown_by(project, answer["rerun"])["cause"] == "heap-corruption"
    assert "--checker guard --order 1,3,2" in project.results()["cells"][0]["rerun"]


def test_the_command_reorders_the_statements_of_a_script(project):
    project.write("repro.py", "import os\nos.environ['READY'] = '1'\nos.getenv('READY') or os.abort()")
    answer = project.harness("explore", "repro.py", "--repeat", 2, "--json").json
    assert answer["reproduced"]
    assert shown_by(project, answer["rerun"])["signal"] == "SIGABRT"
    assert project.results()["cells"][0]["scenario"] == "repro[order=1-3-2]"


@pytest.mark.parametrize(
    ("order", "message"),
    [("1,2", "each of 1 to 3 once"), ("1,1,2", "each of 1 to 3 once"), ("a", "step numbers"), ("1,3,2", "it needs")],
)
def test_an_impossible_order_is_refused(project, order, message):
    steps = "{python: pass}, {call: abs, args: [1], as: one}, {call: abs, args: [$one]}"
    project.scenarios(one=f"declare: int abs(int);\nsteps: [{steps}]")
    assert message in project.harness("run", "one", "--order", order, code=2).text


@x86_linux_only
def test_a_reported_sigill_puts_an_old_cpu_first(project):
    need("qemu-x86_64")
    calling(project, "vector", expect=[{"outcome": "crash", "signal": "SIGILL"}])
    answer = project.harness("explore", "one", "--json").json
    assert [way["condition"] for way in answer["tried"]] == ["on an emulated Nehalem", "as written"]
    assert answer["crash"]["is_reported"]
    assert shown_by(project, answer["rerun"])["cause"] == "unsupported-instruction"


@linux_only
def test_it_says_when_the_crash_is_not_the_reported_one(project):
    calling(project, "fill", expect=[{"outcome": "crash", "symbol": "elsewhere"}])
    printed = project.harness("explore", "one", "--repeat", 1, "--budget", 1).text
    assert "Reproduced under guard" in printed
    assert "it is not the crash that `expect` describes, which is: crash, symbol elsewhere" in printed
    assert "--budget allows no more conditions" in printed


@linux_only
def test_a_crash_for_lack_of_memory_does_not_reproduce_another_report(project):
    calling(project, "unchecked")
    answer = project.harness("explore", "one", "--repeat", 1, "--json", "--strict", code=3).json
    assert answer["crash"]["condition"] == "under the stress no-memory"
    assert shown_by(project, answer["rerun"])["failed_allocation"]["size"] == 1

    calling(project, "unchecked", expect=[{"outcome": "crash", "symbol": "elsewhere"}])
    printed = project.harness("explore", "one", "--repeat", 1, "--budget", 6).text
    assert "Not reproduced" in printed
    assert "the crash under the stress no-memory is real, but is not the one that `expect` describes" in printed
    assert printed.partition("Not reproduced")[2].count("null-dereference") == 1


@linux_only
def test_the_budget_limits_the_allocations_that_are_failed(project):
    calling(project, "checked", expect=[{"when": {"stress": "no-memory"}, "outcome": "crash"}])
    answer = project.harness("explore", "one", "--repeat", 1, "--budget", 2, "--json").json
    reasons = {way["condition"]: way["reason"] for way in answer["not_tried"]}
    assert reasons["under the stress no-memory"].endswith("--budget left out 3 call sites")


@linux_only
def test_it_says_what_was_tried_and_what_could_not_be(project):
    project.env["PATH"] = str(BIN)
    project.scenarios(one=PASSES + "crashed_with: [specimen==1.0]")
    answer = project.harness("explore", "one", "--repeat", 2, "--json").json
    assert (answer["reproduced"], answer["rerun"]) == (False, None)
    assert [way["condition"] for way in answer["tried"]][:2] == ["as written", "under guard"]
    reasons = " ".join(way["reason"] for way in answer["not_tried"])
    for reason in ("no other order to try", "install qemu-user", "give --with specimen==1.0"):
        assert reason in reasons


def test_an_exception_is_no_reproduction(project):
    project.scenarios(one=python_scenario("raise ValueError"))
    printed = project.harness("explore", "one", "--budget", 1).text
    assert "Not reproduced tried as written: 1 run, of which 1 failed" in printed


def test_a_column_that_lacks_the_package_gives_way_to_the_reported_release(project, index):
    wheel(index, "1.0", "import os; os.abort()")
    project.scenarios(one=python_scenario("import specimen", crashed_with=["specimen==1.0"]))
    answer = project.harness("explore", "one", "--json").json
    assert answer["environment"] == "specimen==1.0"
    assert shown_by(project, answer["rerun"])["signal"] == "SIGABRT"


def test_the_command_works_in_a_column_that_leaves_the_scenario_out(project):
    project.config(environments={"narrow": {"only": "other"}})
    project.scenarios(one=CRASHES, other=PASSES)
    command = project.harness("explore", "one", "--json").json["rerun"]
    assert "Reproduced as written" in project.shell(*shlex.split(command), code=0).out


def test_an_interrupt_keeps_what_was_tried(project):
    code = "import os, time; os.getenv('PYTHONMALLOC') and (open(here + '/stuck', 'w').close(), time.sleep(999))"
    project.scenarios(one=python_scenario(code))
    process = project.start("crash-harness", "explore", "one", "--repeat", 2, "--unconfined")
    wait_until((project.path / "scenarios/stuck").exists)
    process.send_signal(signal.SIGINT)
    printed = " ".join(process.communicate()[0].split())
    assert process.returncode == 130
    assert "as written: 3 runs passed" in printed
    assert "the search ended before its turn" in printed


WRONG_ARRAY_TYPE = """
    #include <jni.h>
    jint JNI_OnLoad(JavaVM *machine, void *unused) {
        JNIEnv *env;
        jint value;
        (*machine)->GetEnv(machine, (void **)&env, JNI_VERSION_1_6);
        (*env)->GetIntArrayRegion(env, (*env)->NewLongArray(env, 1), 0, 1, &value);
        return JNI_VERSION_1_6;
    }
    """


@linux_only
def test_a_runtimes_own_check_is_tried(project):
    need("javac")
    headers = Path(shutil.which("javac")).resolve().parents[1] / "include"
    project.compile("libcareless.so", WRONG_ARRAY_TYPE, f"-I{headers}", f"-I{headers}/linux")
    step = {"java": f'System.load("{project.path}/libcareless.so");'}
    expected = {"outcome": "crash", "signal": "SIGABRT", "reason": "JNI stopped the JVM"}
    project.scenarios(one=json.dumps({"steps": [step], "expect": [expected]}))
    answer = project.harness("explore", "one", "--budget", 1, "--json").json
    assert answer["crash"]["condition"] == "under -Xcheck:jni"
    assert shown_by(project, answer["rerun"])["explanation"].startswith("JNI stopped the JVM")


@pytest.mark.parametrize(
    ("keys", "comparison"),
    [
        ({}, "expect it is the crash that `expect` describes"),
        ({"reported": {}}, "report it is the crash that was reported"),
    ],
)
def test_only_a_scaffold_is_compared_with_a_report(project, keys, comparison):
    project.scenarios(one=python_scenario("__import__('os').abort()", expect=[{"outcome": "crash"}], **keys))
    printed = project.harness("explore", "one").text
    assert comparison in printed
    assert ("reported" in printed) == bool(keys)
    assert "one: whether the order matters is unknown, since the only step cannot be split" in printed

"""`stress: gc` on a specimen for each runtime, which passes without the stress, and on its sound control."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from crash_harness.execute.interpreters import find_python
from tests.support import ROOT, need, need_python, python_scenario

SPECIMENS = ROOT / "native/specimens"
UNRESOLVED = ["-Wl,-undefined,dynamic_lookup"] if sys.platform == "darwin" else []
READS_A_VIEW = """
import lease

class Document:
    def __init__(self):
        self.owner, self.root = lease.new_owner(), self

def test_read():
    for _ in range(1000):
        pass
    value = lease.read_view(lease.view_of(Document().owner))
    assert value == 7
"""


def build(project, source, name, *flags):
    project.compile(name, (SPECIMENS / source).read_text(), f"-I{SPECIMENS}", "-g", *UNRESOLVED, *flags)


def endings(project):
    """By row and column: the function that crashed, or else the verdict."""
    return {
        (cell["scenario"], cell["environment"]): cell["failures"][0]["symbol"] if cell["failures"] else cell["verdict"]
        for cell in project.results()["cells"]
    }


def python_columns(project, version):
    need_python(version)
    python = find_python(version, tell=lambda event: None)
    include = project.shell(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))", code=0).out.strip()
    build(project, "lease.c", "buggy/lease.so", f"-I{include}")
    build(project, "lease.c", "sound/lease.so", f"-I{include}", "-DSOUND=1")
    buggy, sound = ({"python": version, "env": {"PYTHONPATH": f"${{here}}/{name}"}} for name in ("buggy", "sound"))
    project.config(environments={"plain": buggy, "gc": buggy | {"stress": "gc"}, "sound": sound | {"stress": "gc"}})


def expected(rows, symbol):
    return {(row, name): end for row in rows for name, end in {"plain": "ok", "gc": symbol, "sound": "ok"}.items()}


@pytest.mark.parametrize("version", ["3.8", "3.11", "3.13t", "3.14"])
def test_python_collects_between_two_calls_of_one_statement(project, version):
    python_columns(project, version)
    project.scenarios(step=python_scenario(READS_A_VIEW + "test_read()"), script="steps: [{script: ../read.py}]")
    project.write("read.py", READS_A_VIEW + "test_read()")
    project.harness("run", code=1)
    assert endings(project) == expected(["step", "script"], "read_view")


def test_python_collects_in_a_pytest_suite(project):
    python_columns(project, "3.11")
    project.write("tests/test_it.py", READS_A_VIEW)
    project.scenarios(suite="pytest: [../tests]")
    project.harness("run", code=1)
    assert list(endings(project).values()) == ["ok", "read_view", "ok"]


def test_python_spares_imports_long_loops_and_code_that_switches_the_collector_off(project):
    code = """
        import asyncio, gc, weakref
        assert gc.get_freeze_count()
        class Cycle:
            pass
        gc.disable()
        cycle = Cycle()
        cycle.itself, reference = cycle, weakref.ref(cycle)
        del cycle
        assert reference()
        gc.enable()
        assert not reference()
        kept = [[number] for number in range(300_000)]
        """
    cell = project.run_one(python_scenario(code), "--stress", "gc", code=0)
    assert cell["remarks"] == []


@pytest.fixture
def jni_lease(project):
    """The statement that loads the specimen's library, whose class is in the directory `classes`."""
    need("java", "javac")
    include = Path(shutil.which("javac")).resolve().parents[1] / "include"
    build(project, "lease_jni.c", "liblease.so", *(f"-I{include / part}" for part in (".", "linux", "darwin")))
    project.shell("javac", "-d", "classes", SPECIMENS / "Lease.java", code=0)
    project.write(
        "Loader.java",
        f'public class Loader {{ public static void load() {{ System.load("{project.path}/liblease.so"); }} }}',
    )
    project.shell("javac", "-d", "classes", "Loader.java", code=0)
    return "Loader.load();"


def test_the_jvm_runs_a_cleaner_during_a_native_call(project, jni_lease):
    plain = {"classpath": "classes"}
    gc = plain | {"stress": "gc"}
    deaf = gc | {"jvm": ["-XX:+DisableExplicitGC"], "only": ["buggy"]}
    project.config(environments={"plain": plain | {"only": ["buggy"]}, "gc": gc, "deaf": deaf})
    for name, method in {"buggy": "read", "sound": "readWithFence"}.items():
        project.scenarios(**{name: json.dumps({"steps": [{"java": f"{jni_lease} new lease.Lease().{method}();"}]})})
    project.harness("run", code=1)
    assert endings(project) == {
        ("buggy", "plain"): "ok",
        ("buggy", "gc"): "Java_lease_Lease_readSlowly",
        ("buggy", "deaf"): "incomplete",
        ("sound", "gc"): "ok",
    }


def test_the_jvm_collects_in_a_junit_suite(project, jni_lease):
    need("mvn")
    project.config(environments={"gc": {"classpath": "classes", "maven": ["junit:junit:4.13.2"], "stress": "gc"}})
    tests = f"""
        public class LeaseTest {{
            static {{ {jni_lease} }}
            @org.junit.Test public void buggy() {{ new lease.Lease().read(); }}
            @org.junit.Test public void sound() {{ new lease.Lease().readWithFence(); }}
        }}
        """
    project.write("tests/LeaseTest.java", tests)
    project.scenarios(suite="junit: [../tests/LeaseTest.java]\nisolate: false")
    project.harness("run", code=1)
    assert endings(project) == {
        ("suite::LeaseTest#buggy", "gc"): "Java_lease_Lease_readSlowly",
        ("suite::LeaseTest#sound", "gc"): "ok",
    }


def test_node_runs_a_finalizer_during_asynchronous_work(project):
    need("node")
    build(project, "lease_addon.c", "buggy.node")
    build(project, "lease_addon.c", "sound.node", "-DSOUND=1")
    buggy, sound = ({"env": {"ADDON": f"${{here}}/{name}.node"}} for name in ("buggy", "sound"))
    project.config(environments={"plain": buggy, "gc": buggy | {"stress": "gc"}, "sound": sound | {"stress": "gc"}})
    load, read = "const addon = require(process.env.ADDON);", "addon.read(addon.newLease())"
    # V8 often has a collection of its own due soon after its start, which would crash the plain column too.
    load += 'require("v8").setFlagsFromString("--expose-gc"); const settle = require("vm").runInNewContext("gc");'
    read = f"(settle(), {read})"
    project.write("read.cjs", f"{load} {read};")
    project.write("test/it.test.cjs", f'{load} require("node:test")("reads", () => {read});')
    project.scenarios(step=json.dumps({"steps": [{"node": f"{load} await {read};"}]}), suite="node-test: [../test]")
    project.scenarios(script="steps: [{script: ../read.cjs}]")
    project.harness("run", code=1)
    rows = {row for row, _ in endings(project)}
    assert len(rows) == 3
    assert endings(project) == expected(rows, "read_slowly")


def test_node_collects_before_each_call_into_an_addon(project):
    need("node")
    build(project, "lease_addon.c", "lease.node")
    first = 'const addon = require("../lease.node"); let held = {}; const reference = new WeakRef(held);'
    second = 'held = null; addon.newLease(); require("assert").equal(reference.deref(), undefined);'
    cell = project.run_one(json.dumps({"steps": [{"node": first}, {"node": second}]}), "--stress", "gc", code=0)
    assert cell["remarks"] == []

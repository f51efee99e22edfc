"""`stress: no-memory`, on a specimen library that passes as long as memory lasts."""

import json
import shlex

import pytest

from crash_harness.engine.allocation_plan import MOST_SITES, USUAL_TRIES, plan_failures
from crash_harness.worker.protocol import AllocationSite
from tests.support import ROOT, linux_only, need, python_scenario

pytestmark = linux_only

SOURCE = (ROOT / "native/specimens/scarce.c").read_text()
DECLARATIONS = """
    void two_unchecked(void); void unchecked_copy(const char *); void *pair_new(void); void *pair_new_carelessly(void);
    void pair_use(void *); void abort_at_once(void); int careless_cleanup(void); void many(int);
    int allocate_nothing(void); void throwing(void); void unchecked_nothrow(void);
"""
CXX = """
    #include <new>
    extern "C" void throwing() { delete[] new char[40]; }
    extern "C" void unchecked_nothrow() { int *number = new (std::nothrow) int; *number = 1; delete number; }
"""


def calls(*steps):
    return json.dumps({"steps": [{"load": "scarce"}, *({"call": s} if isinstance(s, str) else s for s in steps)]})


def configure(project, **keys):
    library = {"path": "libscarce.so", "declare": DECLARATIONS}
    project.config(libraries={"scarce": library}, environments={"scarce": {"stress": "no-memory", **keys}})


def failed_allocations(cell):
    return sorted((each["failed_allocation"]["number"], each["failed_allocation"]["size"]) for each in cell["failures"])


@pytest.fixture
def scarce(project):
    project.compile("libscarce.so", SOURCE, "-g")
    configure(project)
    return project


def test_a_used_null_is_a_crash_and_a_clean_answer_passes(scarce):
    use = {"call": "pair_use", "args": ["$pair"]}
    scarce.scenarios(
        two=calls("two_unchecked"),
        later=calls({"call": "pair_new_carelessly", "as": "pair"}, use),
        sound=calls({"call": "pair_new", "as": "pair"}, use, "abort_at_once"),
        nothing=calls("allocate_nothing"),
    )
    printed = scarce.harness("run", code=1).text
    cells = scarce.cells()
    assert failed_allocations(cells["two"]) == [(1, 24), (2, 40)]
    assert len({failure["signature"] for failure in cells["two"]["failures"]}) == 2
    assert (cells["two"]["runs"], cells["two"]["failed"]) == (1, 1)
    assert "allocation 2, of 40 bytes in two_unchecked" in " ".join(printed.split())
    (later,) = cells["later"]["failures"]
    assert (later["cause"], later["step"], later["failed_allocation"]["step"]) == ("null-dereference", 3, 2)
    assert later["failed_allocation"]["frames"][0]["symbol"] == "pair_new_carelessly"
    assert (cells["sound"]["verdict"], cells["sound"]["evidence"]["failed_allocations"]) == ("ok", 3)
    assert cells["nothing"]["verdict"] == "incomplete"
    assert "nothing to fail" in cells["nothing"]["note"]

    scarce.harness(*shlex.split(cells["later"]["rerun"])[1:], code=1)
    assert scarce.cells()["later"]["failures"][0]["identity"] == later["identity"]
    scarce.assert_nothing_is_left()


def test_an_accepted_allocation_does_not_hide_another(scarce):
    scarce.scenarios(one=calls("two_unchecked"))
    scarce.compile("libscarce.so", SOURCE.replace("calloc(5, 8);", "calloc(5, 8); if (!blocks[1]) return;"), "-g")
    scarce.harness("run", "--out", "before", code=1)
    scarce.harness("run", "--baseline", "before/results.json", code=0)
    scarce.compile("libscarce.so", SOURCE, "-g")
    scarce.harness("run", "--baseline", "before/results.json", code=1)


def test_only_the_librarys_allocations_count_in_python(scarce):
    load = f"import ctypes\nlibrary = ctypes.PyDLL({str(scarce.path / 'libscarce.so')!r})\n"
    standard = "import hashlib, sqlite3, zlib\nzlib.compress(hashlib.sha256().digest())\nsqlite3.connect(':memory:')\n"
    scarce.scenarios(
        pymem=python_scenario(f"{standard}{load}library.unchecked_in_python()"),
        raises=python_scenario(f"{load}if not library.pair_new():\n    raise MemoryError"),
    )
    scarce.harness("run", code=1)
    cells = scarce.cells()
    assert failed_allocations(cells["pymem"]) == [(1, 48)]
    assert cells["pymem"]["evidence"]["allocations"] == 1
    assert cells["raises"]["verdict"] == "ok"


@pytest.mark.parametrize("checker", ["guard", "asan"])
def test_a_checker_sees_the_error_path(scarce, checker):
    if checker == "asan":
        scarce.compile("libscarce.so", SOURCE, "-g", "-fsanitize=address")
    configure(scarce, checker=checker)
    failure = scarce.run_one(calls("careless_cleanup", {"call": "unchecked_copy", "args": ["text"]}), code=1)
    by_cause = {each["cause"]: each for each in failure["failures"]}
    assert failed_allocations(failure) == [(2, 32), (3, 5)]
    assert by_cause["heap-corruption"]["allocated_at"]
    assert "null-dereference" in by_cause


@pytest.mark.parametrize("checker", [None, "asan"])
def test_operator_new(scarce, checker):
    need("c++")
    flags = ["-fsanitize=address"] if checker else []
    scarce.shell("c++", "-g", "-shared", "-fPIC", *flags, scarce.write("new.cpp", CXX), "-o", "libscarce.so", code=0)
    configure(scarce, **({"checker": checker} if checker else {}))
    cell = scarce.run_one(calls("throwing", "unchecked_nothrow"), code=1)
    assert failed_allocations(cell) == [(2, 4)]
    assert cell["evidence"]["failed_allocations"] == 2


def test_java_node_and_a_program(scarce):
    need("java", "javac", "node")
    library = scarce.path / "libscarce.so"
    scarce.compile("scarce.node", SOURCE, "-g")
    scarce.write("Scarce.java", "public class Scarce { public static native void copy(); }")
    scarce.shell("javac", "-d", "classes", "Scarce.java", code=0)
    program = scarce.program("main", f'{SOURCE}\nint main(void) {{ unchecked_copy("a program"); }}', "-g")
    configure(scarce, classpath="classes")
    scarce.scenarios(
        java=json.dumps({"steps": [{"java": f'System.load("{library}"); Scarce.copy();'}]}),
        node=json.dumps({"steps": [{"node": f'require("{scarce.path}/scarce.node")'}]}),
        program=json.dumps({"steps": [{"run": ["sh", "-c", str(program)]}]}),
    )
    scarce.harness("run", code=1)
    for cell in scarce.results()["cells"]:
        assert failed_allocations(cell) == [(1, 10)], cell["scenario"]
        assert cell["evidence"]["allocations"] == 1


def test_each_test_of_a_suite_has_its_own_sweep(scarce):
    scarce.write(
        "tests/test_scarce.py",
        f"""
        import ctypes
        library = ctypes.CDLL({str(scarce.path / "libscarce.so")!r})
        library.two_unchecked()
        def test_copy(): library.unchecked_copy(b"abc")
        def test_sound(): assert library.pair_new()
        def test_pure(): pass
        """,
    )
    scarce.scenarios(suite="pytest: [../tests]")
    scarce.harness("run", code=1)
    cells = {cell["scenario"].rpartition("::")[2]: cell for cell in scarce.results()["cells"]}
    assert failed_allocations(cells["test_copy"]) == [(1, 4)]
    assert (cells["test_sound"]["verdict"], cells["test_sound"]["evidence"]["failed_allocations"]) == ("ok", 2)
    assert cells["test_pure"]["verdict"] == "ok"
    scarce.harness("run", "-k", "test_pure", code=None)
    assert [cell["verdict"] for cell in scarce.results()["cells"]] == ["incomplete"]


def test_a_long_loop_is_sampled_and_the_cell_says_so(scarce):
    cell = scarce.run_one(calls({"call": "many", "args": [100_000]}), code=1)
    assert failed_allocations(cell) == [(100_000, 8)]
    assert f"failed {USUAL_TRIES} of the library's 100,000 allocations, at 1 of 1 call site" in cell["remarks"][0]


def test_the_plan_has_every_allocation_or_else_every_site():
    few = [AllocationSite(1, 3, 1), AllocationSite(2, 1, 2)]
    assert sorted(plan_failures(few)) == [(1, 1), (1, 2), (1, 3), (2, 1)]
    sites = [AllocationSite(number, 50, number) for number in range(1, MOST_SITES + 2)]
    assert plan_failures(sites) == [(site.digest, 1) for site in sites[1:]]


def test_debug_fails_the_same_allocation(scarce):
    need("gdb")
    scarce.scenarios(one=calls({"call": "unchecked_copy", "args": ["text"]}))
    out = scarce.harness("debug", "one", "--debugger", "gdb", stdin="bt\nkill\nquit\n").out
    assert "received signal SIGSEGV" in out
    assert "in unchecked_copy" in out

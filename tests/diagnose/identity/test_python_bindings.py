"""Bugs that native frames cannot tell apart: those of a binding written in Python, and overflows in the interpreter."""

import sys
import sysconfig

import pytest

from tests.support import linux_only, python_scenario, wheel

pytestmark = linux_only

CTYPES = "import ctypes\nlength = ctypes.CDLL(None).strlen\n"
CFFI = """
import cffi
ffi = cffi.FFI()
ffi.cdef("size_t strlen(const char *);")
libc = ffi.dlopen(None)
"""
# This is a specimen package. Each argument in braces may or may not be guarded against None.
BINDING = """
def name_length(text):
    return {call}({name})
def value_length(text):
    return {call}({value})
def entry(name, value):
    return name_length(name) + value_length(value)
def pair(name, text):
    first = {call}({name_in_pair})
    return first + {call}({value})
"""
SUITE = """
import specimen
def test_entry(): specimen.entry(None, None)
def test_value(): specimen.entry(b"a", None)
def test_pair(): specimen.pair(None, None)
"""


def run_binding(project, version, unguarded, *arguments, code, start=CTYPES, call="length", null="None"):
    def argument(variable, role):
        return f"{variable} or {null}" if role == unguarded else f"{variable} or b''"

    places = {"name": argument("text", "name"), "value": argument("text", "value")}
    source = start + BINDING.format(call=call, name_in_pair=argument("name", "name"), **places)
    packages = [wheel(project.path / "dist", version, source), *(["cffi"] if start == CFFI else [])]
    project.config(environments={"current": {"packages": packages}})
    project.write("tests/test_lengths.py", SUITE)
    if not (project.path / "scenarios/suite.yaml").exists():
        project.scenarios(suite="pytest: [../tests]\nisolate: false")
    return project.harness("run", "--out", version, *arguments, code=code)


def verdicts(project, directory):
    return {cell["scenario"].rpartition("::")[2]: cell["verdict"] for cell in project.results(directory)["cells"]}


@pytest.mark.parametrize(
    "interface", [{}, {"start": CFFI, "call": "libc.strlen", "null": "ffi.NULL"}], ids=["ctypes", "cffi"]
)
def test_a_baseline_does_not_excuse_a_crash_in_another_statement_of_the_binding(project, interface):
    printed = run_binding(project, "1", "value", code=1, **interface).text
    assert "2 distinct bugs in 3 cells" in printed  # Two tests reach the bug in value_length.
    run_binding(project, "2", "name", code=1, **interface)
    printed = project.harness("report", "2", "--baseline", "1", "--out", "judged", code=1).text
    assert verdicts(project, "judged") == {"test_entry": "new", "test_value": "ok", "test_pair": "new"}
    assert "called through `name_length: return " in printed


def test_an_edit_elsewhere_in_the_binding_leaves_its_bug_the_same(project):
    run_binding(project, "1", "value", code=1)
    run_binding(project, "2", "value", "--baseline", "1", code=0, start=f"def added(): ...\n\n\n{CTYPES}")


def test_a_crash_in_a_comprehension_belongs_to_the_function_that_holds_it_on_every_python(project):
    source = CTYPES + "def lengths(texts):\n    return [length(text) for text in texts]\n"
    project.config(environments={"current": {"packages": [wheel(project.path / "dist", "1", source)]}})
    (failure,) = project.run_one(python_scenario("import specimen; specimen.lengths([None])"), code=1)["failures"]
    assert failure["identity"]["called_through"] == ["lengths: return [length(text) for text in texts]"]


def test_an_accepted_crash_covers_only_its_own_statement_of_the_binding(project):
    run_binding(project, "1", "value", code=1)
    project.harness("accept", "1", "suite::test_entry", "--reason", "no value")
    assert "value_length: return length(text or None) < entry" in project.read("scenarios/suite.yaml")
    run_binding(project, "2", "value", "-k", "test_entry", code=0)
    run_binding(project, "3", "name", "-k", "test_entry", code=1)
    assert verdicts(project, "3") == {"test_entry": "changed"}


def test_two_functions_of_a_binding_that_pass_null_to_one_library_function_are_two_bugs(project):
    project.compile("libfirst.so", "int first(const char *text) { return *text; }")
    start = f"import ctypes\nlength = ctypes.CDLL({str(project.path / 'libfirst.so')!r}).first\n"
    run_binding(project, "1", "value", "-k", "test_entry", code=1, start=start)
    run_binding(project, "2", "name", "-k", "test_entry", "--baseline", "1", code=1, start=start)
    printed = project.harness("gate", "2", "--baseline", "1", code=1).text
    assert "called through `name_length` < `entry`, not `value_length` < `entry`" in printed


RECURSION = """
import sys
sys.setrecursionlimit(10**7)
class Text:
    def __str__(self):
        name = getattr(sys, "plat" + "form").upper()
        return shown(self)
def shown(text):
    names = sorted({"a": 1, "b": 2}.items())
    return {call}(text)
"""
# This is a specimen library, which calls back into the interpreter.
CALLS_BACK = """
#include <Python.h>
volatile int sink;
__attribute__((noinline)) void leaf(void) { volatile char room[200]; room[0] = 1; sink = room[0]; }
__attribute__((noinline)) PyObject *inner(PyObject *text) { leaf(); text = PyObject_Str(text); sink++; return text; }
PyObject *outer(PyObject *text) { leaf(); text = inner(text); sink++; return text; }
"""
LOAD = """
import ctypes
outer = ctypes.PyDLL(here + "/../libback.so").outer
outer.argtypes, outer.restype = [ctypes.py_object], ctypes.py_object
"""


@pytest.mark.parametrize("call", ["str", "outer"])
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="later Pythons stop a recursion before the stack ends")
def test_an_overflow_through_the_interpreter_is_one_bug_wherever_the_stack_ends(project, call):
    project.compile("libback.so", CALLS_BACK, "-O1", f"-I{sysconfig.get_path('include')}")
    project.scenarios(deep=python_scenario(LOAD + RECURSION.replace("{call}", call) + "shown(Text())", repeat=12))
    project.harness("run", "--out", "first", code=1)
    (failure,) = project.cells("first")["deep"]["failures"]
    assert (failure["cause"], failure["count"]) == ("stack-overflow", 12)
    assert ("in inner, outer" if call == "outer" else "in PyObject_Str") in failure["signature"]
    project.harness("accept", "first", "deep", "--reason", "deep")
    project.harness("run")

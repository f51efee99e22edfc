"""The projects whose reports the tests of the page open."""

import json
import shutil

from tests.support import CRASHES, PASSES, python_scenario

MARKUP = "</script></pre><img src=x onerror=document.title='run'> a|b *c* ]]> \x1b[31m"
COLUMNS = ["v1.0", "v1.1", "v1.2", "v2.0", "v2.1", "guard", "v3.0-rc1"]

INLINED = """
static inline __attribute__((always_inline)) int header_of(int *record) { return *(volatile int *)record; }
int parse(int *record) { return header_of(record) + 1; }
"""
SUITE = """
import ctypes, os, pytest

@pytest.mark.parametrize("size", range(6))
def test_size(size): ...

def test_record():
    if os.getenv("BROKEN"):
        ctypes.CDLL(os.environ["FAULTS"]).read_null_field()
"""
# It counts its runs in a file, so that its rates are always the same.
COUNT = """
import os
with open(here + '/{name}' + os.getenv('BROKEN', '') + '.count', 'a') as file:
    file.write('x')
    run = file.tell()
"""


def scenario(*steps, **keys):
    return json.dumps({**keys, "steps": steps})


def write_varied_project(project, specimens):
    """Most of its trouble is in the last column, which has BROKEN set."""
    faults = specimens / "build/libfaults.so"
    project.compile("libheap.so", (specimens / "heap.c").read_text(), "-g", f"-I{specimens}")
    project.compile("libparse.so", INLINED, "-g", "-O1")
    shutil.copy(specimens / "build/addon.node", project.path)
    environments = {name: {"only": ["fine", "io/*", "shapes", "sizes"]} for name in COLUMNS}
    environments["v2.1"] = {"only": ["fine", "io/*", "shapes", "sizes", "flaky", "z*"]}
    environments["guard"] = {"checker": "guard", "only": ["fine", "heap/*"]}
    environments["v3.0-rc1"] = {"env": {"BROKEN": 1, "FAULTS": faults}}
    libraries = {
        "faults": {"path": faults, "header": specimens / "faults.h"},
        "heap": {"path": "./libheap.so", "header": specimens / "heap.h"},
        "parse": {"path": "./libparse.so", "declare": "int parse(int *);"},
    }
    project.config(libraries=libraries, environments=environments)
    project.write("tests/test_records.py", SUITE)

    load = f"import ctypes, os\nfaults = ctypes.CDLL({str(faults)!r})\n"
    crash = {"outcome": "crash"}
    chatter = "for line in range(200): print('line', line, flush=True)\nprint('the last words', flush=True)\n"
    output = MARKUP.encode() + b" \0 \xff\n"
    project.scenarios(
        fine=PASSES + "repeat: 3",
        shapes=scenario(
            {"python": load},
            {"python": "if os.getenv('BROKEN') and rank == 3: faults.read_null_field()"},
            params={"rank": [1, 2, 3]},
        ),
        sizes=scenario({"python": "assert size"}, params={"size": [1, 2]}),
        suite="pytest: [../tests]",
        mixed=python_scenario(
            load + COUNT.format(name="mixed") + "faults.plain_abort() if run <= 15 else faults.read_wild()",
            title="An expected abort, and a new crash beside it",
            repeat=20,
            expect={"signal": "SIGABRT"},
        ),
        flaky=python_scenario(
            load + COUNT.format(name="flaky") + "if run <= 6 or os.getenv('BROKEN'): faults.divide_by_zero()",
            repeat=20,
            expect=crash | {"flaky": True},
        ),
        deep=scenario({"load": "faults"}, {"call": "recurse", "args": [0]}, expect=crash),
        inlined=scenario({"load": "parse"}, {"call": "parse", "args": [None]}, expect=crash),
        addon=scenario({"node": 'function start() { require("../addon.node").decode() }\nstart()'}, expect=crash),
        mended=PASSES + "expect: {outcome: crash}",
        **{
            "io/c++ reader": python_scenario(load + chatter + "faults.fail_assertion()", expect=crash),
            "heap/stale": scenario({"load": "heap"}, {"call": "read_freed"}, title="A block that was freed"),
            "z|<b>": python_scenario(
                f"import os\nos.write(2, {output!r})\nos.getenv('BROKEN') and os.abort()",
                title=MARKUP,
                issue="javascript:alert(1)",
            ),
        },
    )


def write_wide_project(project):
    """One block of 14 columns. Only the last columns have a crash, and they have long names."""
    environments = {f"release-{number}": {} for number in range(12)}
    environments["candidate"] = {"matrix": {"env": [{"BROKEN": f"org.example:native-platform:{n}.0"} for n in (1, 2)]}}
    project.config(environments=environments)
    late = python_scenario("import os\nos.getenv('BROKEN', '').endswith('2.0') and os.abort()")
    project.scenarios(fine=PASSES, late=late)


def write_project_with_an_error(project):
    """Its scenario `unrun` defines a test that nothing calls, which the harness reports as its own error."""
    known = CRASHES + "expect: {outcome: crash}"
    project.scenarios(fine=PASSES, known=known, lost=PASSES, unrun=python_scenario("def test_nothing(): ..."))

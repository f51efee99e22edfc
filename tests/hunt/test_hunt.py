"""`hunt` on a specimen extension, and on specimen packages of pure Python."""

import json
import os
import re
import socket
import subprocess
import sys

import pytest

from tests.hunt.hunts import evidence_of, extension, has_found, has_planned, hunt_until
from tests.support import Project, linux_only, wheel

ONLY_MERGE = ["--module", "shelf.Shelf", "--skip", "put", "--skip", "first", "--skip", "visit"]


@pytest.fixture(scope="module")
def hunted(tmp_path_factory, broken_shelf):
    """A project in which a hunt found the specimen's bugs, and was then interrupted."""
    project = Project(tmp_path_factory.mktemp("hunted"))
    kinds = [
        "1-ordinary/shelf.label",
        "1-ordinary/Shelf.put",
        "3-null/Shelf.merge",
        "5-callback/Shelf.visit",
        "Shelf.first",
    ]
    project.printed = hunt_until(project, has_found(*kinds), broken_shelf, "--save", "found")
    return project


@linux_only
def test_each_kind_of_bug_becomes_one_short_scenario_and_ctrl_c_keeps_them(hunted):
    symbols = {name: cell["failures"][0]["symbol"] for name, cell in hunted.cells().items() if isinstance(name, str)}
    first = next(name for name in symbols if name.endswith("Shelf.first"))
    assert symbols == {
        "1-ordinary/Shelf.put-guard": "shelf_init",  # Guard blames the block's allocation for a write before it.
        "1-ordinary/shelf.label": "label",
        "3-null/Shelf.merge": "shelf_merge",
        "5-callback/Shelf.visit": "shelf_visit",
        first: "shelf_first",
    }
    assert hunted.read("found/scenarios/3-null/Shelf.merge.yaml").partition("timeout")[2].splitlines()[1:10] == [
        "steps:",
        "  - python: |",
        "      import shelf",
        "      from contextlib import suppress",
        "",
        "      with suppress(Exception):  # An exception is a fair answer. Only a crash fails.",
        "          my_shelf = shelf.Shelf()",
        "          my_shelf.merge(None)",
    ]
    assert "5 distinct bugs in 5 cells" in hunted.printed.text
    assert "incomplete: the hunt was interrupted" in hunted.printed.text
    assert hunted.printed.out.index("NEW 1-ordinary/") < hunted.printed.out.index("NEW 3-null/")
    assert {path.name for path in (hunted.path / "reports/latest").iterdir()} == {
        *("results.json", "index.html", "summary.md", "junit.xml")
    }
    hunted.assert_nothing_is_left()


@linux_only
def test_the_saved_project_shows_the_same_bugs_and_passes_on_the_fixed_release(hunted, sound_shelf):
    found = hunted.path / "found"
    hunted.harness("run", "--out", hunted.path / "again", cwd=found, code=1)
    assert hunted.diagnoses("again") == hunted.diagnoses()
    assert "5 cells: 5 known" in hunted.harness("run", "--prove", cwd=found).out
    assert "5 cells: 5 ok" in hunted.harness("run", "--with", sound_shelf, "--checker", "guard", cwd=found).out


@linux_only
def test_a_raw_address_is_left_out_and_named(hunted):
    assert evidence_of(hunted)["left_out"] == {"meant to be unsafe": ["shelf.peek"]}
    assert "left out (meant to be unsafe): shelf.peek" in hunted.printed.text


@linux_only
def test_a_baseline_excuses_its_bugs_under_any_name_and_no_other(hunted, broken_shelf):
    baseline = hunted.results()
    for cell in baseline["cells"]:
        cell["scenario"] = f"renamed/{cell['scenario']}"
    baseline["plan"][0]["cells"] = {"host": [cell["scenario"] for cell in baseline["cells"]]}
    hunted.write("all.json", json.dumps(baseline))
    baseline["cells"] = [cell for cell in baseline["cells"] if "merge" not in cell["scenario"]]
    hunted.write("others.json", json.dumps(baseline))
    words = ["hunt", broken_shelf, *ONLY_MERGE, "--for", "5s", "-n", 1, "--out", "later"]
    printed = hunted.harness(*words, "--baseline", "all.json").text
    assert "NO NEW CRASH FOUND" in printed
    assert "1 cell: 1 known; the hunt reached 3 of 3 public callables" in printed
    assert "1 cell: 1 new" in hunted.harness("gate", "later", "--baseline", "others.json", code=1).out


def test_a_sound_extension_gives_no_find_and_no_claim(project, sound_shelf):
    """It has a function that aborts when memory is refused, and one that never returns."""
    hunt_until(project, has_planned(400), sound_shelf, "--verbose")
    evidence = evidence_of(project)
    assert project.results()["cells"] == []
    assert (evidence["never_reached"], evidence["never_returned"]) == ([], ["shelf.share"])
    assert (evidence["unconfirmed"], evidence["unreproduced"]) == (0, 0)
    assert 0 < evidence["guarded_calls"] < evidence["calls"]


def test_a_hunt_without_a_find_exits_with_0_and_can_be_a_baseline(project, sound_shelf):
    printed = project.harness("hunt", sound_shelf, "--module", "shelves", "--for", "1s", "--out", "first")
    assert printed.out.splitlines()[1] == "NO NEW CRASH FOUND: a hunt cannot show that a package is sound"
    assert "the hunt reached 1 of 1 public callable, and 1 returned at least once" in printed.text
    assert "PASSED" not in project.harness("gate", "first", "--baseline", "first").out


def test_pure_python_gives_no_find_even_if_it_crashes_the_interpreter(project):
    code = """
import os, pickle, sys

def give_up():
    os.abort()

def fingerprint(count: int):
    value = ()
    for _ in range(1_000_000):
        value = (value,)
    return hash(value)

def size(value):
    return len(pickle.dumps(value))
"""
    hunt_until(project, has_planned(120), wheel(project.path, "1.0", code), "--verbose")
    assert project.results()["cells"] == []
    assert evidence_of(project)["not_the_packages"] > 0


def test_a_hunt_that_reaches_almost_nothing_is_incomplete(project, sound_shelf):
    printed = project.harness("hunt", sound_shelf, "--module", "shelf.share", "--for", "1s", code=3).text
    assert "incomplete: the hunt reached almost nothing of shelves 1.1; show it valid calls with --examples" in printed


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("script.py", "\ufefffrom shelf import share\r\nprint(share('open sesame, please', 5))\r\n"),
        (
            "tests/test_share.py",
            "import pytest, shelf as s\n@pytest.fixture\ndef password():\n    yield 'open sesame, please'\n"
            "def test_it(password):\n    assert s.share(password, 5) == 20\n",
        ),
        ("one.yaml", "steps:\n  - python: import shelf\n  - python: shelf.share('open sesame, please', 5)\n"),
    ],
)
def test_examples_show_valid_calls(project, broken_shelf, name, text):
    project.write(name, text.encode())
    arguments = ["--module", "shelf.share", "--examples", name.partition("/")[0]]
    assert (
        "shelf.share('open sesame, please', 0)" in hunt_until(project, has_found("share"), broken_shelf, *arguments).out
    )


def test_doctests_and_stubs_are_used_unasked(project):
    code = '''
class Safe:
    """
    >>> safe = Safe("a long password")
    >>> safe.open("and another one")
    """
    def __init__(self, password):
        assert password == "a long password"

    def open(self, password):
        assert password == "and another one"

def mode(name):
    assert name == "rarely-guessed"
'''
    stub = "from typing import Literal\ndef mode(name: Literal['rarely-guessed']) -> None: ...\n"
    hunt_until(project, has_planned(20), wheel(project.path, "1.0", code, files={"specimen.pyi": stub}), "--verbose")
    evidence = evidence_of(project)
    assert (evidence["callables"], evidence["never_reached"], evidence["never_returned"]) == (3, [], [])


def test_one_seed_gives_the_same_sequences_with_any_number_of_workers(project, broken_shelf):
    def batches(*arguments):
        printed = hunt_until(project, has_planned(70), broken_shelf, *ONLY_MERGE, "--verbose", *arguments).out
        return sorted(re.findall(r"^\[hunt\] batch ([1-5]?\d): (.*)", printed, re.MULTILINE))

    first = batches("--seed", 7)
    assert len(first) == 60
    assert batches("--seed", 7, "-n", 3) == first
    assert batches("--seed", 8) != first


@linux_only
def test_no_call_can_reach_outside_the_seal(project):
    precious = project.write("precious.txt", "mine")
    with socket.create_server(("127.0.0.1", 0)) as server, subprocess.Popen(["sleep", "600"]) as bystander:
        code = f"""
import os, socket

def overwrite():
    open({str(precious)!r}, "w").close()

def connect():
    socket.create_connection({server.getsockname()!r})

def stop():
    os.kill({bystander.pid}, 15)

def save():
    open("own.txt", "w").close()
"""
        try:
            hunt_until(project, has_planned(30), wheel(project.path, "1.0", code), "--verbose")
            assert bystander.poll() is None
        finally:
            bystander.kill()
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    evidence = evidence_of(project)
    assert precious.read_text() == "mine"
    assert evidence["never_returned"] == ["specimen.connect", "specimen.overwrite", "specimen.stop"]
    assert evidence["left_out"] == {"asked for the network": ["specimen.connect"]}
    assert not list(project.path.rglob("own.txt"))


@linux_only
def test_a_module_that_crashes_as_it_is_imported_is_a_find(project):
    project.compile("boom.so", "__attribute__((constructor)) static void boom(void) { *(volatile int *)0 = 1; }")
    files = {"boom.so": (project.path / "boom.so").read_bytes()}
    hunt_until(project, has_found("boom"), wheel(project.path, "1.0", "def fine():\n    pass\n", files=files))
    assert project.diagnoses() == {"1-ordinary/boom": [("SIGSEGV", "null-dereference", "boom")]}


def test_only_the_packages_own_public_api_is_called(project):
    code = """
import ctypes
from os import getcwd
from json import JSONDecoder

strlen = ctypes.CDLL(None).strlen

def _private(): ...
def public(): ...
def unsafe_cast(value): ...
def skipped(): ...
"""
    project.harness("hunt", wheel(project.path, "1.0", code), "--skip", "SKIP*", "--for", "1s")
    evidence = evidence_of(project)
    assert evidence["callables"] == 1
    assert evidence["left_out"] == {
        "meant to be unsafe": ["specimen.strlen", "specimen.unsafe_cast"],
        "named by --skip": ["specimen.skipped"],
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--module", "reserve"], "has nothing public there; give the full name"),
        (["--module", "shelf.resevre"], "did you mean 'shelf.reserve'?"),
        (["--module", "shelff"], "--module shelff: shelves 1.1 has nothing public there"),
        (["--skip", "mrege"], "--skip mrege fits nothing in shelves 1.1; did you mean 'merge'?"),
        (["--examples", "absent"], "--examples absent: no such file or directory"),
        (["--examples", "bad.py"], "bad.py:2: not valid Python"),
        (["--for", "soon"], "'soon' is not a time such as 30, 30s or 2m"),
        (["--save", "."], "already exists; give --save a new directory"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(project, sound_shelf, arguments, message):
    project.write("bad.py", "import shelf\nshelf.(\n")
    project.config()
    assert message in project.harness("hunt", sound_shelf, *arguments, code=2).text
    assert sorted(os.listdir(project.path)) == ["bad.py", "crash-harness.yaml"]


def test_a_bare_library_is_refused(project):
    project.compile("libplain.so", "int one(void) { return 1; }")
    assert "a bare library does not say how it is to be called" in project.harness("hunt", "libplain.so", code=2).err


@linux_only
def test_hunt_refuses_where_it_cannot_seal(project, sound_shelf):
    """A process that is sealed itself cannot make a second seal."""
    code = f"""
import os, subprocess, sys
from crash_harness.execute.seal import sealed
words, variables = sealed(["crash-harness", "hunt", {str(sound_shelf)!r}], os.environ, {str(project.path.parent)!r})
sys.exit(subprocess.run(words, env=variables).returncode)
"""
    assert (
        "hunt calls unknown code, and cannot confine it here" in project.shell(sys.executable, "-c", code, code=3).err
    )


@linux_only
def test_a_crash_in_a_child_whose_parent_says_nothing_is_a_find(project):
    package = extension(project, spawn="if (!fork()) *(volatile int *)0 = 1; wait(0); Py_RETURN_NONE;")
    hunt_until(project, has_found("spawn"), package)
    assert project.diagnoses() == {"1-ordinary/planted.spawn": [("SIGSEGV", "null-dereference", "spawn")]}


@linux_only
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="None is immortal")
def test_a_lost_reference_to_none_is_a_find(project):
    hunt_until(project, has_found("nothing"), extension(project, nothing="return Py_None;"))
    assert list(project.diagnoses()) == ["1-ordinary/planted.nothing-refs"]


@linux_only
def test_calls_that_use_up_the_processes_do_not_end_the_hunt(project):
    body = "for (int n = 0; n < 100; n++) if (!fork()) { setsid(); sleep(100); _exit(0); } Py_RETURN_NONE;"
    printed = hunt_until(project, has_planned(15), extension(project, scatter=body), "--verbose").text
    assert "did not start" not in printed
    project.assert_nothing_is_left()


def test_a_keyword_that_only_an_example_shows_is_varied(project):
    code = """
class Writer:
    def write(self, *args, **kwargs):
        if kwargs.get("indent") == -1:
            __import__("os")._exit(7)
"""
    project.write("example.py", "import specimen\nspecimen.Writer().write([1], indent=4)\n")
    hunt_until(project, has_planned(40), wheel(project.path, "1.0", code), "--examples", "example.py", "--verbose")
    assert evidence_of(project)["refused"] == ["specimen.Writer.write"]

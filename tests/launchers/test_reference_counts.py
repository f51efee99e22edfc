"""The checker refs, on a specimen library that counts references wrongly, and on a real release that did."""

import json
import sys

import pytest

from tests.support import ROOT, linux_only, need_python, python_scenario, x86_linux_only

pytestmark = linux_only

BINDING = """
    import ctypes, os
    library = ctypes.PyDLL(os.path.join(os.path.dirname(__file__), "../libreferences.so"))
    for name in ("release_argument", "return_borrowed", "leak_argument", "remember_last", "push"):
        globals()[name] = getattr(library, name)
        globals()[name].argtypes = [ctypes.py_object]
        globals()[name].restype = ctypes.py_object if name == "return_borrowed" else None
    drop_one, return_private = library.drop_one, library.return_private
    return_private.restype = ctypes.py_object

    class Shared: ...

    SHARED = Shared()
    queue = [SHARED] * 5000
    rows = [{"a_key": 1} for _ in range(5000)]
    filled = []
    calls = []
"""


def steps(*codes):
    return json.dumps({"steps": [{"python": code} for code in ("import binding", *codes)]})


@pytest.fixture
def counted(project):
    project.compile("libreferences.so", (ROOT / "native/specimens/references.c").read_text())
    project.write("scenarios/binding.py", BINDING)
    project.config(environments={"refs": {"checker": "refs"}})
    return project


def leaks(cell):
    return [remark for remark in cell["remarks"] if remark.startswith("a leak")]


@pytest.mark.parametrize("python", ["3.8", "3.11", "3.13t", "3.14"])
def test_falls_are_crashes_rises_are_notes_and_sound_code_passes(counted, python):
    need_python(python)
    counted.config(environments={"refs": {"checker": "refs", "python": python}})
    counted.scenarios(
        fresh=steps("items = [1]", "size = len(items)\nbinding.release_argument(items)\nprint(size)"),
        local=steps("def work():\n    box = [1]\n    same = binding.return_borrowed(box)\n    return 1\nwork()"),
        shared=steps("a = 1\nbinding.release_argument(binding.SHARED)\nb = 2"),
        returned=steps("def work():\n    box = [1]\n    return binding.return_borrowed(box)\nwork()"),
        own_class=steps("class Own: ...\nbinding.release_argument(Own)"),
        attribute=steps(
            "import types\nbox = types.SimpleNamespace(inner=binding.Shared())\nbox.inner.items = [1]",
            "binding.release_argument(box.inner.items)",
        ),
        collects=steps("import gc\nitems = [1]\nkept = [items] * 3\nbinding.release_argument(items)\ngc.collect()"),
        private=steps("text = binding.return_private()"),
        leak=steps("items = [1]", "binding.leak_argument(items)"),
        rise=steps("binding.leak_argument(binding.SHARED)"),
        pops=steps("items = [binding.SHARED, None, [2]]", "items.pop()\nitems.pop()", "del items"),
        queue=steps("binding.queue.pop()"),
        latest=steps("items = [1]\nbinding.remember_last(items)"),
        once=steps("if not binding.filled:\n    binding.filled.append(1)\n    binding.push(binding.SHARED)"),
        drains=steps(
            "while len(binding.filled) < 30:\n    binding.filled.append(binding.push(binding.SHARED))",
            "binding.drop_one()",
        ),
        lifetime=steps("import weakref\nbox = binding.Shared()\nref = weakref.ref(box)", "del box\nassert not ref()"),
    )
    counted.harness("run", code=1)
    cells = counted.cells()
    for name, step, statement, words in [
        ("fresh", 3, "binding.release_argument(items)", "`items`, an object of type list, loses 1 reference"),
        ("local", 2, "same = binding.return_borrowed(box)", "`box`, an object of type list, loses 1 reference"),
        ("shared", 2, "binding.release_argument(binding.SHARED)", "an object of type Shared loses 1 reference"),
        ("attribute", 3, "binding.release_argument(box.inner.items)", "an object of type list loses 1 reference"),
        ("collects", 2, "binding.release_argument(items)", "`items`, an object of type list, loses 1 reference"),
        ("private", 2, "text = binding.return_private()", "`text`, an object of type str, loses 1 reference"),
    ]:
        (failure,) = cells[name]["failures"]
        assert (failure["outcome"], failure["cause"], failure["step"]) == ("crash", "reference-count", step)
        assert failure["signature"].startswith(f"reference-count: {statement}: ")
        assert failure["explanation"].startswith(words)
    assert [each["cause"] for each in cells["returned"]["failures"]] == ["reference-count"]
    # A free-threaded Python does not count the references to a class.
    assert [each["cause"] for each in cells["own_class"]["failures"]] == ["reference-count"] * (python != "3.13t")
    for name in ("leak", "rise", "pops", "queue", "latest", "once", "drains", "lifetime"):
        assert cells[name]["verdict"] == "ok", cells[name]
        assert len(leaks(cells[name])) == (name in ("leak", "rise")), cells[name]
        assert not any("could not repeat" in remark for remark in cells[name]["remarks"]), cells[name]
    assert any("immortal" in remark for remark in cells["pops"]["remarks"]) == (python in ("3.13t", "3.14"))


def test_what_cannot_be_repeated_or_reached_is_never_a_crash(counted):
    counted.scenarios(
        once=steps("binding.calls.append(1)\nassert len(binding.calls) == 1"),
        keys=steps("binding.rows.pop().get('a_key')"),
        dies=steps("import os\nbinding.calls.append(1)\nif len(binding.calls) > 1: os.abort()"),
        files=steps("import atexit, os\nos.mkdir('made')\natexit.register(os.rmdir, 'made')"),
        program=json.dumps({"steps": [{"python": "pass"}, {"run": [sys.executable, "-c", ""]}]}),
    )
    counted.harness("run", code=3)
    cells = counted.cells()
    assert [cells[name]["verdict"] for name in ("once", "keys", "files")] == ["ok"] * 3
    assert "step 2 failed when it ran again" in cells["once"]["remarks"][0]
    assert not any("could not repeat" in remark for remark in cells["files"]["remarks"])
    assert cells["dies"]["outcome"] == "error"
    assert "(SIGABRT) when refs ran it again" in cells["dies"]["failures"][0]["explanation"]
    assert cells["program"]["verdict"] == "incomplete"
    assert "could be repeated" in counted.harness("run", "once", code=3).text


def test_one_loss_hides_no_other_and_each_has_its_statement(counted):
    need_python("3.11")
    counted.config(environments={"refs": {"checker": "refs", "python": "3.11"}})
    statements = [f"binding.release_argument({name})" for name in ("items", "binding.SHARED", "None")]
    cell = counted.run_one(steps(f"items = [1]\n{statements[0]}", *statements[1:]), code=1)
    seen = {failure["step"]: failure["signature"].split(": ")[1] for failure in cell["failures"]}
    assert seen == dict(zip((2, 3, 4), statements, strict=True))


def test_the_steps_after_one_that_cannot_be_repeated_are_still_checked(counted):
    once = "binding.calls.append(1)\nassert len(binding.calls) == 1\nrelease = binding.release_argument"
    cell = counted.run_one(steps(once, "release(binding.SHARED)"), code=1)
    assert (cell["cause"], cell["step"]) == ("reference-count", 3)


def test_a_cache_that_fills_in_any_run_does_not_hide_a_loss(counted):
    counted.write("scenarios/binding.py", BINDING + "    for _ in range(500): leak_argument(SHARED)\n")
    fills = "binding.calls.append(1)\nif len(binding.calls) == {}: binding.push(binding.SHARED)"
    loses = "binding.release_argument(binding.SHARED)"
    counted.scenarios(**{f"run{run}": steps(fills.format(run), loses) for run in (4, 5, 8, 9, 12, 100)})
    counted.harness("run", code=1)
    assert [cell["failures"][0]["cause"] for cell in counted.results()["cells"]] == ["reference-count"] * 6


@pytest.mark.parametrize("stress", ["gc", "threads", "no-memory"])
def test_it_combines_with_each_stress(counted, stress):
    allocates = "import ctypes\nctypes.CDLL(here + '/../libscarce.so').pair_new()"
    counted.compile("libscarce.so", (ROOT / "native/specimens/scarce.c").read_text())
    counted.write("scenarios/binding.py", BINDING + "    spares = [SHARED] * 100_000\n")
    counted.scenarios(loses=steps(allocates, "binding.release_argument(binding.SHARED)"), sound=steps(allocates))
    counted.harness("run", "--stress", stress, code=1)
    cells = counted.cells()
    assert [failure["cause"] for failure in cells["loses"]["failures"]] == ["reference-count"]
    evidence = cells["sound"]["evidence"]
    assert (cells["sound"]["verdict"], evidence["checked"], evidence["stressed"]) == ("ok", 1, 1)
    assert evidence["allocations"] == (2 if stress == "no-memory" else 0)


def test_a_loss_can_be_accepted_and_another_is_still_new(counted):
    counted.write("scenarios/one.yaml", "steps:\n  - python: import binding\n  - script: lose.py\n")
    script = "import binding\nbinding.release_argument(binding.SHARED)\n"
    counted.write("scenarios/lose.py", script)
    counted.harness("run", "one", code=1)
    counted.harness("accept", "reports/latest", "one", "--reason", "It is known.")
    counted.write("scenarios/lose.py", f"# A new line changes nothing.\n{script}")
    counted.harness("run", "one", code=0)
    counted.write("scenarios/lose.py", f"{script}items = [1]\nbinding.release_argument(items)\n")
    counted.harness("run", "one", code=1)


def test_each_test_of_a_suite_is_repeated_after_all_have_run(counted):
    counted.write(
        "scenarios/test_counts.py",
        """
        import os, unittest, pytest, binding

        @pytest.fixture
        def items():
            return [None, binding.SHARED]

        def test_first():
            binding.calls.append(1)

        def test_no_repeat_came_before():
            assert binding.calls == [1]

        def test_pops(items, tmp_path):
            (tmp_path / "made").mkdir()
            items.pop()

        def test_dies():
            os.abort()

        def test_shared():
            nothing = None
            binding.release_argument(binding.SHARED)
            assert nothing is None

        def test_argument(items):
            binding.release_argument(items)

        @pytest.mark.parametrize("given", [binding.Shared()], ids=["own"])
        def test_parameter(given):
            binding.release_argument(given)

        @pytest.mark.skip
        def test_skipped(): ...

        @pytest.mark.xfail
        def test_xfail():
            assert 0

        class TestCase(unittest.TestCase):
            def test_method(self):
                self.assertIsNone(None)

            def setUp(self):
                self.items = [1]

            def test_attribute(self):
                binding.release_argument(self.items)
        """,
    )
    counted.harness("run", "--pytest", "scenarios/test_counts.py", "--no-isolate", code=1)
    cells = {cell["scenario"].rpartition("::")[2]: cell for cell in counted.results()["cells"]}
    for name in ("test_first", "test_pops", "test_xfail", "test_method"):
        assert cells[name]["verdict"] == "ok", cells[name]
        assert [remark for remark in cells[name]["remarks"] if "immortal" not in remark] == []
    assert cells["test_no_repeat_came_before"]["verdict"] == "ok"
    assert "did not pass when it ran again" in cells["test_no_repeat_came_before"]["remarks"][0]
    assert cells["test_skipped"]["verdict"] == "skipped"
    assert cells["test_dies"]["failures"][0]["cause"] == "abort"
    for name, argument in {
        "test_shared": "binding.SHARED",
        "test_argument": "items",
        "test_parameter[own]": "given",
        "test_attribute": "self.items",
    }.items():
        (failure,) = cells[name]["failures"]
        assert failure["signature"].startswith(f"reference-count: binding.release_argument({argument}): ")
    assert "reference-count" in counted.shell("bash", "-c", cells["test_shared"]["rerun"], code=1).text


def test_the_checker_fails_no_test_that_watches_lifetimes(counted):
    counted.write(
        "scenarios/test_lifetimes.py",
        """
        import sys, weakref, pytest, binding

        events = []

        class Noisy:
            def __del__(self):
                events.append("freed")

        def make_and_drop():
            local = Noisy()
            events.clear()
            return events

        @pytest.fixture
        def box():
            held = binding.Shared()
            return [held]

        def test_member():
            items = [Noisy()]
            events.clear()
            assert not items.clear() and events == ["freed"]

        def test_local():
            assert make_and_drop() == ["freed"]

        def test_fixture(box):
            reference = weakref.ref(box.pop())
            assert reference() is None

        def test_one_line():
            noisy = Noisy()
            events.clear(); del noisy; assert events == ["freed"]

        def test_wrong():
            assert sys.maxsize == 0
        """,
    )
    counted.harness("run", "--pytest", "scenarios/test_lifetimes.py", "--no-isolate", code=1)
    cells = {cell["scenario"].rpartition("::")[2]: cell for cell in counted.results()["cells"]}
    assert [name for name, cell in cells.items() if cell["verdict"] != "ok"] == ["test_wrong"]
    disturbed = [name for name, cell in cells.items() if any("while refs followed" in each for each in cell["remarks"])]
    assert disturbed == ["test_one_line"]


@x86_linux_only
def test_one_call_shows_the_release_of_msgspec_in_which_none_lost_a_reference(project):
    need_python("3.11")
    versions = ("0.15.0", "0.15.1")
    project.config(environments={each: {"packages": [f"msgspec=={each}"], "python": "3.11"} for each in versions})
    code = """
        import datetime, msgspec
        stamp = msgspec.json.decode(b'"2020-01-02T03:04:05"', type=datetime.datetime)
        assert stamp.year == 2020
    """
    project.scenarios(naive=python_scenario(code))
    project.harness("run", "--checker", "refs", code=1)
    (failure,) = project.cells()["naive", "0.15.0"]["failures"]
    assert failure["explanation"].startswith("None loses 1 reference in each run")
    assert failure["signature"].startswith("reference-count: stamp = msgspec.json.decode(")
    assert project.cells()["naive", "0.15.1"]["verdict"] == "ok"

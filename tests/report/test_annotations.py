"""The annotations for GitHub Actions, and that nothing else in the log is a command to its runner."""

import json
import re
import shutil
from urllib.parse import unquote

import pytest

from crash_harness.runtimes.java.junit_sources import JUnitSources
from crash_harness.runtimes.node.suites.lines import NamingLines
from tests.support import CRASHES, ROOT, need, python_scenario


@pytest.fixture
def runner(project):
    project.shell("git", "init", code=0)
    project.env["GITHUB_ACTIONS"] = "true"
    return project


def commands(outcome):
    """Returns the name, the properties and the message of each line that GitHub's runner would obey."""
    found = []
    for line in re.split(r"[\r\n]", f"{outcome.out}\n{outcome.err}"):
        assert "##[" not in line
        if command := re.fullmatch(r"\s*::(\S+?)(?: (.*?))?::(.*)", line):
            pairs = [pair.split("=", 1) for pair in (command[2] or "").split(",") if pair]
            found.append((command[1], {name: unquote(value) for name, value in pairs}, unquote(command[3])))
    return found


def spots(outcome):
    return sorted((level, fields.get("file"), int(fields.get("line", 0))) for level, fields, _ in commands(outcome))


def test_a_failing_step_is_annotated_from_any_machine(runner):
    steps = "title: Two steps\nsteps:\n  - python: import os\n  - python: os.abort()\n"
    runner.write("sub/scenarios/a,b 100%.yaml", steps)
    runner.write("sub/crash-harness.yaml", "environments: {one: {}, two: {}}")
    printed = runner.harness("run", "--out", "../../results", code=1, cwd=runner.path / "sub")
    ((level, fields, message),) = commands(printed)
    assert (level, fields["file"], fields["line"]) == ("error", "sub/scenarios/a,b 100%.yaml", "4")
    assert fields["title"] == "NEW a,b 100% in one, and 1 more cell"
    assert re.match(r"what +SIGABRT.*\nsame +a,b 100% in two$", message, re.DOTALL)

    shutil.rmtree(runner.path / "sub")
    for command in ("gate", "report"):
        assert commands(runner.harness(command, "../results", code=1)) == commands(printed)
    assert not commands(runner.harness("gate", "../results", "--baseline", "../results"))
    for variables in ({"CRASH_HARNESS_ANNOTATIONS": "0"}, {"GITHUB_ACTIONS": ""}):
        assert not commands(runner.harness("gate", "../results", code=1, env=runner.env | variables))


def test_results_of_an_older_release_are_annotated_without_a_file(runner):
    printed = runner.harness("gate", ROOT / "tests/stored/0.1.0-sample.json", "--require", "macos", code=1)
    assert set(spots(printed)) == {("error", None, 0), ("warning", None, 0)}


def test_one_bug_in_many_scenarios_does_not_crowd_out_another(runner):
    runner.scenarios(**{f"a{number}": CRASHES for number in range(11)}, z=python_scenario("import os; os.abort()"))
    found = commands(runner.harness("run", code=1))
    assert len(found) == 10
    assert found[1][1]["file"] == "scenarios/z.yaml"
    assert found[-1][1] == {"title": "And 3 more cells"}


def test_a_pytest_test_is_annotated_at_its_definition(runner):
    runner.write("tests/test_a.py", "import os\ndef test_a(): pass\nclass TestB:\n    def test_a(self): os.abort()\n")
    runner.scenarios(suite="pytest: [../tests]")
    assert spots(runner.harness("run", code=1)) == [("error", "tests/test_a.py", 4)]


def test_a_wrapped_or_inherited_test_is_annotated_at_its_definition(runner):
    base = """
        def wrap(test):
            return lambda self=None: test(self)
        class Base:
            def test_inherited(self): raise KeyError
            @wrap
            def test_both(self): raise OSError
    """
    source = """
        from base import Base, wrap
        class TestChild(Base): ...
        @wrap
        def test_wrapped(_): raise ValueError
    """
    runner.write("tests/base.py", base)
    runner.write("tests/test_a.py", source)
    runner.scenarios(suite="pytest: [../tests]\nisolate: false")
    found = [spot[1:] for spot in spots(runner.harness("run", code=1))]
    assert found == [("tests/base.py", 4), ("tests/base.py", 5), ("tests/test_a.py", 3)]


def test_a_name_in_a_comment_or_a_string_is_no_definition(project):
    source = """// test("a")\n/*\ntest("a") */ log('test("a")', "//", `\ntest("a")`);\nlog("/*"); test("a"); // */"""
    assert NamingLines(project.write("a.test.js", source)).line_of("a") == 5
    java = project.write("OneTest.java", "class OneTest {\n  // void a() {}\n  void a() {}\n}")
    assert JUnitSources([java]).find("OneTest#a") == (java, 3)


def test_a_node_test_is_annotated_at_its_definition(runner):
    need("node")
    source = """
        const { describe, it } = require("node:test");
        it("it's one", () => {});
        describe("inner", () => {
          it('it\\'s one', () => { throw new Error("no"); });
        });
    """
    runner.write("test/a.test.js", source)
    runner.scenarios(suite="node-test: [../test]")
    assert spots(runner.harness("run", code=1)) == [("error", "test/a.test.js", 4)]


def test_a_junit_test_is_annotated_at_its_definition(runner):
    need("java", "mvn")
    source = """
        package a;
        public class OneTest {
          @org.junit.Test
          public void fails() { throw new AssertionError(); }
        }
    """
    runner.write("test/a/OneTest.java", source)
    runner.config(environments={"java": {"maven": ["junit:junit:4.13.2"]}})
    runner.scenarios(suite="junit: [../test]")
    assert spots(runner.harness("run", code=1)) == [("error", "test/a/OneTest.java", 4)]


def test_the_sources_of_a_build_are_found_by_package(project):
    source = "class OneTest {\r\n  void same() {}\r\n  class Inner {\r\n    void same(int n) {}\r\n  }\r\n}\r\n"
    files = [project.write(f"src/test/java/{package}/OneTest.java", source.encode()) for package in "ab"]
    sources = JUnitSources([project.write("pom.xml", "")])
    assert sources.find("b.OneTest$Inner#same(int)") == (files[1], 4)
    assert sources.find("a.OneTest#inherited") == (files[0], 1)
    assert sources.find("c.OneTest#same") is None


@pytest.mark.parametrize("command", [["crash-harness", "run", "--verbose"], ["pytest", "-ra", "scenarios"]])
def test_a_dying_process_cannot_give_the_runner_a_command(runner, command):
    words = "::add-mask::a \n  ::stop-commands::b \r::notice::c ##[group]d %0A::notice::e " + "::debug::f " * 30
    runner.config()
    runner.scenarios(a=python_scenario(f"print({words!r}, flush=True); raise ValueError({words!r})"))
    ((level, _, message),) = commands(runner.shell(*command, code=1))
    assert level == "error"
    assert "%0A::notice::e" in message


def test_the_id_of_a_test_cannot_give_the_runner_a_command(runner):
    runner.config()
    runner.write("tests/test_a.py", "import pytest\n@pytest.mark.parametrize('a', ['##[error]'])\ndef test_a(a): 1 / 0")
    runner.scenarios(suite="pytest: [../tests]")
    assert spots(runner.shell("pytest", "-rA", "-v", "scenarios", code=1)) == [("error", "tests/test_a.py", 2)]


def test_json_keeps_its_meaning(runner):
    runner.scenarios(a=python_scenario("raise ValueError('##[group]')"))
    runner.harness("run", code=1)
    printed = runner.harness("history", "reports/latest", "--json")
    assert not commands(printed)
    assert "##[group]" in json.dumps(printed.json)

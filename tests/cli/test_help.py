"""`--help` reads well and its examples work, and a bare `crash-harness` says how to start."""

import json
import re
import shlex

import pytest

from crash_harness.cli.arguments import parse
from crash_harness.cli.options import COMMANDS
from tests.support import CRASHES, ROOT, need, x86_linux_only

EXAMPLES = [example.arguments for command in COMMANDS for example in command.examples]
# Each of these downloads a release, or needs a core file.
ONLY_PARSED = re.compile(r"numpy|pyroaring|npm:|^triage core")
# This example is meant to fail, since its scenario crashes.
BLOCKED = ("explore length-of-null -e host --strict --json",)
LIBRARY = "int codec_open(const char *name) { return *name; }"
SOUND_LIBRARY = "int codec_open(const char *name) { return name ? *name : -1; }"
OPEN_NULL = "steps:\n  - load: codec\n  - {call: codec_open, args: [null]}\n"
SCRIPT = "import ctypes\nprint('starting')\nctypes.CDLL(None).strlen(None)\n"


def test_the_commands_are_listed_by_job(project):
    printed = project.harness("--help").out
    sections = dict(re.findall(r"^(\w.*):\n((?:  .*\n)+)", printed, re.MULTILINE))
    listed = {title: " ".join(re.findall(r"^  ([a-z]+) ", text, re.MULTILINE)) for title, text in sections.items()}
    assert {title: names for title, names in listed.items() if names} == {
        "Run and gate": "run gate report history accept",
        "Find crashes": "probe hunt",
        "Investigate a report": "triage explore minimize bisect export debug",
        "Set up": "init check list doctor schema",
    }
    assert max(map(len, printed.splitlines())) < 80


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_a_commands_help_has_two_examples_and_every_flag_within_80_columns(command, capsys):
    with pytest.raises(SystemExit) as leaving:
        parse([command.name, "--help"])
    printed = capsys.readouterr().out
    assert leaving.value.code == 0
    assert command.description in " ".join(printed.split())
    assert len(re.findall(rf"^  # [A-Z].*\.\n  crash-harness {command.name}\b", printed, re.MULTILINE)) == 2
    assert [flag.syntax for flag in command.options.FLAGS if f"\n  {flag.syntax}" not in printed] == []
    assert [line for line in printed.splitlines() if len(line) >= 80] == []


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_example_parses(example):
    words = shlex.split(example.partition(" > ")[0])
    command, options = parse(words)
    assert command.name == words[0]
    spelled_out = {name for flag in command.options.FLAGS for name in flag.names}
    assert {word for word in words if word.startswith("-")} <= spelled_out
    assert isinstance(options, command.options)


def git(project, *arguments):
    project.shell("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments, code=0)


def lay_out_what_the_example_names(project, example):
    """The project has a library, and a scenario that crashes in it."""
    project.config(libraries={"codec": {"path": "build/libcodec.so", "declare": "int codec_open(const char *);"}})
    project.write("Makefile", "all:\n\tmkdir -p build && cc -shared -fPIC codec.c -o build/libcodec.so\n")
    project.write("codec.c", LIBRARY)
    project.write("repro.py", SCRIPT)
    project.write("report.txt", f"```python\n{SCRIPT}```\n\nSegmentation fault (core dumped)\n")
    project.write("pyproject.toml", "[project]\nname = 'codec'\nversion = '1'\n")
    project.write("tests/test_codec.py", "def test_nothing(): pass\n")
    is_known = example.startswith(("gate parts", "report parts"))
    project.scenarios(**{"length-of-null": OPEN_NULL + ("expect: {outcome: crash}\n" if is_known else "")})
    if "--git" in example or "--branch" in example:
        make_a_repository(project)
    project.shell("make", code=0)
    for directory in ("reports/latest", "reports/baseline", "nights/monday"):
        if directory in example or directory.startswith(example.split()[-1] + "/"):
            project.harness("run", "--out", directory, code=1)
    for shard in (1, 2) if "parts/" in example else ():
        project.harness("run", "--shard", f"{shard}/2", "--out", f"parts/{shard}", code=None)


def make_a_repository(project):
    need("git")
    git(project, "init", "--bare", "../origin.git")
    git(project, "init")
    git(project, "remote", "add", "origin", project.path.parent / "origin.git")
    project.write("codec.c", SOUND_LIBRARY)
    git(project, "add", ".")
    git(project, "commit", "-m", "Check for NULL")
    git(project, "tag", "v1.0")
    project.write("codec.c", LIBRARY)
    git(project, "commit", "-am", "Trust the caller")


def names_in(value):
    """The keys of a JSON document's objects, at any depth."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {*(value if isinstance(value, dict) else ()), *(name for part in parts for name in names_in(part))}


def assert_the_manual_has_every_field(output):
    page = (ROOT / "docs/reference/results-json.md").read_text()
    assert {name for name in names_in(json.loads(output)) if f"`{name}`" not in page} == set()


@x86_linux_only
@pytest.mark.parametrize("example", [example for example in EXAMPLES if not ONLY_PARSED.search(example)])
def test_an_example_that_needs_no_download_works(project, example):
    if example.startswith("debug"):
        need("gdb", "lldb")
    lay_out_what_the_example_names(project, example)
    done = project.shell("bash", "-c", f"crash-harness {example}", code=1 if example in BLOCKED else 0)
    if "--json" in example:
        assert_the_manual_has_every_field(done.out or project.read(example.split()[-1]))


def test_the_manual_has_every_field_of_triage(project):
    assert_the_manual_has_every_field(project.harness("triage", "-", "--json", stdin="Segmentation fault\n").out)


def advice(project, *arguments, **options):
    """A CI line that has lost its command must fail, and so must print no answer."""
    done = project.harness(*arguments, code=2, **options)
    assert done.out == ""
    assert "crash-harness --help" in done.err
    return done


def test_in_an_empty_directory_it_says_how_to_start(project):
    done = advice(project)
    assert "There is no project here" in done.err
    assert max(map(len, done.err.splitlines())) < 80
    assert list(project.path.iterdir()) == []
    first, second, *_ = re.findall(r"^  crash-harness (.*)", done.err, re.MULTILINE)
    project.harness(*first.split())
    assert "PASSED" in project.harness(*second.split()).out


def test_in_a_project_it_says_how_to_run_and_leaves_the_results_alone(project):
    project.scenarios(one=CRASHES)
    assert "There are scenarios in scenarios/" in advice(project).text
    project.write("crash-harness.yaml", "not: [valid")
    results = project.write("reports/latest/results.json", '{"format": 1, "cells": []}')
    for done in (advice(project), advice(project, "-v", cwd=project.path / "scenarios")):
        assert "The project file here is" in done.text
        assert "  crash-harness run\n" in done.err
    assert results.exists()
    assert "Give a command" in advice(project, "--config", "other.yaml").text


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"pyproject.toml": "[project]\nname = 'codec'\n", "tests/test_it.py": ""}, "the Python package codec"),
        ({"pom.xml": "<project/>", "src/test/java/CodecTest.java": "class CodecTest {}"}, "a Maven project"),
        (
            {"package.json": '{"name": "codec", "scripts": {"test": "node --test"}}', "test/a.test.js": ""},
            "the npm package codec",
        ),
    ],
    ids=["python", "jvm", "node"],
)
def test_beside_a_project_it_offers_to_adopt_that(project, files, found):
    for name, text in files.items():
        project.write(name, text)
    done = advice(project)
    assert f"This directory holds {found}" in done.text
    assert "  crash-harness init --adopt\n" in done.err
    assert not (project.path / "crash-harness.yaml").exists()


@pytest.mark.parametrize("manifest", ['{"name": "codec"}', "{\x1b[31m"])
def test_it_says_why_a_project_cannot_be_adopted(project, manifest):
    project.write("package.json", manifest)
    done = advice(project)
    assert "cannot set up the project here: package.json" in done.text
    assert "\x1b" not in done.err


def test_bad_usage_is_brief_and_points_to_the_commands_own_help(project):
    assert project.harness("list", "--colour", code=2).err.splitlines() == [
        "usage: crash-harness list [PATH ...] [options]",
        "crash-harness list: error: unrecognized arguments: --colour",
        "For help, run `crash-harness list --help`.",
    ]


@pytest.mark.parametrize("words", [["-v", "--config", "a.yaml", "list"], ["list", "-v", "--config", "a.yaml"]])
def test_the_general_flags_work_before_and_after_the_command(words):
    _, options = parse(words)
    assert (options.verbose, str(options.config)) == (True, "a.yaml")


def test_help_imports_no_heavy_library(project):
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = set(re.findall(r"\| +(\w+)$", project.harness("run", "--help").err, re.MULTILINE))
    assert "argparse" in imported
    assert imported & {"jinja2", "numpy", "pydantic", "pytest", "rich"} == set()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rnu", "unknown command 'rnu'; did you mean 'run'?"),
        ("-v minimise", "unknown command 'minimise'; did you mean 'minimize'?"),
        ("xyz", "unknown command 'xyz'; choose from run, gate,"),
        ("run --repaet 5", "did you mean '--repeat'?"),
        ("gate results --basline=old", "did you mean '--baseline'?"),
        ("list --verbsoe", "did you mean '--verbose'?"),
        ("probe a,b", "maven:GROUP:ARTIFACT:VERSION or npm:NAME@VERSION"),
    ],
)
def test_a_mistyped_word_is_answered_with_the_right_ones(project, words, message):
    assert message in project.harness(*words.split(), code=2).err


def test_an_empty_list_or_run_says_what_may_be_the_cause(project):
    empty = project.harness("list")
    assert (empty.out, "`crash-harness init`" in empty.err) == ("", True)
    project.scenarios(one=CRASHES, two=CRASHES)
    project.config(environments={"first": {"only": ["one"]}, "second": {"only": ["two"]}})
    assert project.harness("list").err == ""
    for command, code in (("list", 0), ("run", 3)):
        for narrowing in (["one", "-e", "second"], ["-k", "three"]):
            assert "-k and -e, and each column's `only`" in project.harness(command, *narrowing, code=code).err


def test_the_examples_name_a_scenario_that_init_writes(project):
    project.harness("init")
    names = {word for example in EXAMPLES for word in shlex.split(example) if "-null" in word}
    assert names
    project.harness("check", *names)

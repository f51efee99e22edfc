"""Files as people write them, and the messages for those that are wrong."""

import jsonschema
import pytest
import yaml

import crash_harness
from crash_harness.spec.discovery import load_scenarios, open_project
from crash_harness.worker.actions import RunCode
from crash_harness.worker.operands import Constant
from tests.support import CRASHES, PASSES, ROOT, python_scenario

CLEAN = """\
title: Größe 大
timeout: 30
env: {LEVEL: "3.10", ANSWER: "no"}
declare: size_t strlen(const char *);
steps:
  - call: strlen
    args: ["no"]
  - call: strlen
    args: ["3.10"]
  - python: |
      a = 1
      b = 2
expect:
  - when: {python: "3.10"}
    outcome: crash
    signal: SIGSEGV
"""
FORMS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "markers": f"---\n{CLEAN}...\n",
    "blank lines": "\n\n" + CLEAN.replace("\nsteps", "\n\n  \n# a comment\nsteps") + "\n\n",
    "anchors": CLEAN.replace("call: strlen", "call: *f").replace("*f", "&f strlen", 1),
    "lower case": CLEAN.replace("SIGSEGV", "sigsegv"),
    "no prefix": CLEAN.replace("SIGSEGV", "SEGV"),
    "capitals": CLEAN.replace("crash", "Crash").replace("steps", "Steps"),
    "unit": CLEAN.replace("30", "30s"),
    "unquoted": CLEAN.replace('"', ""),
}


def meaning(scenario):
    actions = [step.action for step in scenario.steps]
    steps = [action.code if isinstance(action, RunCode) else action for action in actions]
    return scenario.title, scenario.timeout, scenario.env, steps, scenario.expect


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_typed_means_the_same_as_a_clean_one(project, monkeypatch, form):
    monkeypatch.chdir(project.path)
    project.write("scenarios/a.yaml", CLEAN.encode())
    project.write("scenarios/b ü/as typed.yml", FORMS[form].encode())
    clean, typed = load_scenarios(open_project(None))
    assert typed.name == "b ü/as typed"
    assert meaning(typed) == meaning(clean)
    assert typed.env == {"LEVEL": "3.10", "ANSWER": "no"}
    assert [step.action.arguments for step in typed.steps[:2]] == [[Constant("no")], [Constant("3.10")]]


def test_spaces_and_non_ascii_in_every_path(project):
    home = project.path / "my pröject 大"
    project.env["TMPDIR"] = str(project.write("t e m p ü/keep", "").parent)
    project.write(f"{home}/crash-harness.yaml", "environments:\n  größe: {env: {LEVEL: 3.10, COUNT: 7}}")
    project.write(f"{home}/scenarios/ä b.yml", "title: 大\n" + CRASHES)
    project.write(f"{home}/scenarios/env.yml", python_scenario("import os; assert os.environ['LEVEL'] == '3.10'"))
    assert "2 cells: 1 new, 1 ok" in project.harness("run", code=1, cwd=home).out
    assert project.cells(home.name + "/reports/latest")["ä b"]["failures"][0]["cause"] == "null-dereference"


STEP = "declare: int abs(int);\nsteps:\n"
BOMB = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join(['*' + a] * 8)}]\n" for a, b in zip("abcdefghij", "bcdefghijk", strict=True)
)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ("", 1, "the file is empty"),
        ("title: a\ntitle: b\n", 2, "duplicate key 'title'"),
        (PASSES + "timout: 3\n", 3, "did you mean 'timeout'?"),
        (PASSES + "timeout: soon\n", 3, "must be a time"),
        ("steps:\n\t- python: pass\n", 2, "a tab"),
        (f"```yaml\n{PASSES}```\n", 1, "a Markdown fence"),
        ("title:\xa0a\n" + PASSES, 1, "a no-break space"),
        (STEP + "  - cal: abs\n", 3, "did you mean 'call'?"),
        (STEP + "  - call: abz\n", 3, "did you mean 'abs'?"),
        (STEP + "  - call: abs\n    args: [1, 2]\n", 4, "takes 1 argument"),
        (STEP + "  - call: abs\n    args: [text]\n", 4, "must be int"),
        (STEP + "  - call: abs\n    args: [99999999999]\n", 4, "does not fit"),
        (STEP + "  - python: |\n      a = 1\n      b = = 2\n", 5, "not valid Python"),
        (STEP + "  - script: missing.py\n", 3, "there is no file"),
        (STEP + "  - run: ls -l\n", 3, "there is no shell"),
        (STEP + "  - load: codek\n", 3, "unknown library"),
        ("declare: |\n  int abs(int);\n  nonsense f(int);\n" + PASSES, 3, "bad C declaration"),
        (PASSES + "expect:\n  - when: {environment: hots}\n    outcome: crash\n", 4, "did you mean 'host'?"),
        (PASSES + "expect:\n  - signal: SIGSEV\n", 4, "did you mean 'SIGSEGV'?"),
        (PASSES + "expect:\n  - outcome: error\n", 4, "unknown outcome"),
        (PASSES + "title: !!python/object/apply:os.system [true]\n", 3, "is not supported"),
        (b"title: a\nissue: caf\xe9\n", 2, "save the file as UTF-8"),
        pytest.param("#" * (2 << 20), 1, "limit of 1 MiB", id="large"),
        pytest.param("steps: " + "[" * 100_000, 1, "limit of 40 levels", id="deep"),
        pytest.param(BOMB, 6, "aliases expanded", id="aliases"),
    ],
)
def test_a_mistake_is_told_with_file_and_line_and_nothing_runs(project, monkeypatch, capsys, text, line, says):
    monkeypatch.chdir(project.path)
    project.scenarios(a=python_scenario("open(here + '/ran', 'w')"), bad=text)
    assert crash_harness.main(["run"]) == 2
    message = capsys.readouterr().err
    assert message.startswith(f"scenarios/bad.yaml:{line}: ")
    assert says in message
    assert not (project.path / "scenarios/ran").exists()


def test_a_file_in_place_of_a_directory_of_scenarios_is_called_a_file(project):
    project.write("p.yaml", PASSES)
    project.write("crash-harness.yaml", "scenarios: [p.yaml]")
    assert "p.yaml is a file, but a directory is needed here" in project.harness("check", code=2).err


def test_mistakes_across_files_and_in_the_project_file(project):
    project.write("scenarios/a.yaml", PASSES)
    project.write("scenarios/a.yml", PASSES)
    assert "two scenarios are named 'a'" in project.harness("check", code=2).err
    project.write("crash-harness.yaml", "environments:\n  old:\n    pakages: [six]")
    assert project.harness("check", code=2).err.startswith("crash-harness.yaml:3: unknown key 'pakages'")


def test_check_and_list_execute_nothing(project):
    trap = f"open({str(project.path / 'ran')!r}, 'w')\n"
    project.write("steps.py", trap + "def step(): pass")
    project.write("scenarios/script.py", trap)
    project.write("python", "#!/bin/sh\ntouch ran").chmod(0o755)
    project.compile("lib.so", '#include <stdio.h>\n__attribute__((constructor)) void f(void) { fopen("ran", "w"); }')
    project.config(
        libraries={"x": {"path": "lib.so", "binding": "steps.py"}}, environments={"e": {"python": "./python"}}
    )
    project.scenarios(a="steps: [{load: x}, x.step, {script: script.py}]", b=python_scenario(trap))
    project.harness("check")
    project.harness("list")
    assert not (project.path / "ran").exists()


def test_the_schemas_accept_what_is_shipped_and_refuse_a_mistake(project):
    schemas = {kind: project.harness("schema", kind).json for kind in ("scenario", "project", "results")}
    for home in (ROOT, ROOT / "native/specimens", ROOT / "examples/python-packages"):
        jsonschema.validate(yaml.safe_load((home / "crash-harness.yaml").read_text()), schemas["project"])
        validator = jsonschema.Draft202012Validator(schemas["scenario"])
        for file in (home / "scenarios").rglob("*.yaml"):
            validator.validate(yaml.safe_load(file.read_text()))
    project.run_one(CRASHES, code=1)
    jsonschema.validate(project.results(), schemas["results"])
    for kind, wrong in (("scenario", {"steps": [{"lod": "x"}]}), ("project", {"library": {}}), ("results", {})):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schemas[kind])

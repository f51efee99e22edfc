"""`history --branch`, with a bare repository as `origin`."""

import json
import shutil

import pytest

from tests.support import ROOT, python_scenario

BRANCH = ["--branch", "crash-history"]
SAMPLE = ROOT / "tests/stored/0.1.0-sample.json"


@pytest.fixture
def clone(project):
    project.shell("git", "init", "--bare", "../origin", code=0)
    project.shell("git", "init", code=0)
    project.shell("git", "remote", "add", "origin", project.path.parent / "origin", code=0)
    return project


def night(project, day, cells=0):
    """Writes the sample results as those of another day, with some more cells that pass."""
    results = json.loads(SAMPLE.read_text())
    for part in results["plan"]:
        part |= {"started": f"2026-01-{day:02}T02:00:00+00:00", "run_id": f"run-{day}"}
    passing = next(cell for cell in results["cells"] if cell["outcome"] == "pass")
    results["cells"] += [passing | {"scenario": f"t{hash((n, 1))}", "seconds": n / day} for n in range(cells)]
    return project.write(f"{day}.json", json.dumps(results))


def in_origin(project, *arguments):
    return project.shell("git", "-C", "../origin", *arguments, code=0).out


def stored(project):
    return in_origin(project, "ls-tree", "--name-only", "crash-history").split()


def hook(project, name, script):
    project.write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_the_branch_gives_the_same_history_as_the_results(clone):
    files = [night(clone, 1), night(clone, 2), ROOT / "tests/stored/0.1.0-baseline.json"]
    direct = clone.harness("history", *files, "--json").json
    assert "added 3 files" in clone.harness("history", *files, *BRANCH, "--push").err
    from_branch = clone.harness("history", *BRANCH, "--json").json

    def without_sources(value):
        return json.loads(json.dumps(value), object_hook=lambda fields: fields | {"results": ""})

    assert direct["bugs"]
    assert without_sources(from_branch) == without_sources(direct)
    assert clone.shell("git", "branch", code=0).out == ""


def test_a_stored_night_has_no_output_and_cannot_pass_a_gate(clone):
    code = "import ctypes; print('private' + ' words', flush=True); ctypes.string_at(0)"
    clone.scenarios(a=python_scenario(code, expect=[{"outcome": "crash"}]))
    clone.harness("run")
    assert "private words" in clone.read("reports/latest/results.json")
    clone.harness("history", "reports/latest", *BRANCH, "--push")
    text = in_origin(clone, "show", f"crash-history:{stored(clone)[0]}")
    assert "private words" not in text
    assert "cut down for a history" in clone.harness("gate", clone.write("kept.json", text), code=3).text


def test_a_night_from_the_branch_has_a_page_and_a_given_night_has_its_output_too(clone):
    clone.scenarios(a=python_scenario("import ctypes; print('last' + ' words', flush=True); ctypes.string_at(0)"))
    clone.harness("run", code=1)

    def page_of(*arguments):
        (bug,) = clone.harness("history", *BRANCH, "--json", *arguments).json["distinct_bugs"]
        assert (bug["status"], bug["rerun"]) == ("blocks", "crash-harness run scenarios/a.yaml")
        assert bug["stack"]["frames"]
        return clone.read(f"reports/history/{bug['report'].partition('#')[0]}")

    assert "last words" in page_of("reports/latest", "--push")
    shutil.rmtree(clone.path / "reports")
    page = page_of()
    assert "keeps no output" in page
    assert "0.2.0 or earlier" not in page


def test_a_night_that_was_stored_without_a_rerun_command_or_a_stack_says_so(clone):
    results = json.loads(SAMPLE.read_text())
    cell = next(cell for cell in results["cells"] if cell["failures"])
    cell["failures"] = [cell["failures"][0] | {"frames": [], "python_stack": [], "managed_stack": []}]
    del cell["rerun"]
    clone.harness("history", clone.write("old.json", json.dumps(results | {"cells": [cell]})), *BRANCH, "--push")
    printed = clone.harness("history", *BRANCH).text
    for text in (printed, clone.read("reports/history/index.html"), clone.read("reports/history/summary.md")):
        assert "have no stack" in text
        assert "have no rerun command" in text


def test_a_night_costs_little_however_many_cells_it_has(clone):
    def size_with(*days):
        clone.harness("history", *(night(clone, day, cells=2000) for day in days), *BRANCH, "--push")
        in_origin(clone, "gc", "--quiet")
        return sum(file.stat().st_size for file in clone.path.parent.glob("origin/objects/pack/*.pack"))

    first = size_with(1)
    assert first > 20_000
    assert size_with(2, 3) - first < 2_000


def test_a_remote_that_cannot_be_read_is_not_an_empty_history(clone):
    clone.harness("history", night(clone, 1), *BRANCH, "--push", "--out", "first")
    before = in_origin(clone, "rev-parse", "crash-history")
    clone.shell("git", "config", "remote.origin.uploadpack", "false", code=0)  # Pushes would still work.
    assert "cannot read the history" in clone.harness("history", night(clone, 2), *BRANCH, "--push", code=3).err
    assert in_origin(clone, "rev-parse", "crash-history") == before
    assert not (clone.path / "reports").exists()


@pytest.mark.parametrize("earlier", [0, 1])
def test_two_runs_at_once_both_land(clone, earlier):
    if earlier:
        clone.harness("history", night(clone, 1), *BRANCH, "--push")
    shutil.copytree(clone.path / ".git", clone.path.parent / "other/.git")
    rival = f"cd ../other && crash-harness history {night(clone, 2)} --branch crash-history --push"
    hook(clone, ".git/hooks/pre-push", f'rm "$0"; unset GIT_DIR; {rival} >&2')
    assert len(clone.harness("history", night(clone, 3), *BRANCH, "--push", "--json").json["nights"]) == 2 + earlier
    assert len(stored(clone)) == 2 + earlier


def test_a_refused_push_is_reported_and_the_night_is_still_shown(clone):
    clone.harness("history", night(clone, 1), *BRANCH, "--push")
    hook(clone, "../origin/hooks/pre-receive", "exit 1")
    assert "2 nights" in clone.harness("history", night(clone, 2), *BRANCH, "--push", code=3).out
    assert "contents: write" in clone.read("reports/history/summary.md")
    assert len(stored(clone)) == 1


def test_other_files_and_damaged_nights_are_left_alone(clone):
    def commit(name):
        clone.write(name, "{")
        clone.shell("git", "add", name, code=0)
        clone.shell("git", "-c", "user.name=a", "-c", "user.email=a@invalid", "commit", "-m", name, code=0)
        clone.shell("git", "push", "origin", "HEAD:refs/heads/crash-history", code=0)

    commit("README.md")
    assert "name a branch of its own" in clone.harness("history", night(clone, 1), *BRANCH, "--push", code=2).err
    commit("1.crash-night.json")
    printed = clone.harness("history", night(clone, 1), *BRANCH, "--push", code=3).text
    assert "crash-history:1.crash-night.json:1: not a results file" in printed
    assert len(stored(clone)) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "give the results"), ([SAMPLE, "--push"], "--push needs"), (["--branch", "a b"], "cannot be the name")],
)
def test_bad_usage(project, arguments, message):
    assert message in project.harness("history", *arguments, code=2).err

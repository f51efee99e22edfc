"""The reusable workflows: checked by actionlint, and their scripts run in order with a bare repository as `origin`."""

import re
import shutil
import sys
import zipfile

import pytest
import yaml

from tests.support import CRASHES, PASSES, ROOT, need, wheel, x86_linux_only

WORKFLOWS = ROOT / ".github/workflows"
NIGHTLY, GATE = "crash-harness-nightly.yml", "crash-harness-gate.yml"


def test_actionlint_finds_nothing(project):
    need("actionlint")
    project.shell("actionlint", *WORKFLOWS.glob("*.yml"), code=0, cwd=ROOT)


class Runner:
    """Runs a job's scripts. All jobs share one directory, which stands in for the artifacts."""

    def __init__(self, project):
        self.project = project
        self.caches = {}  # This has the directory that holds each cached path.
        self.skipped = ["Install crash-harness", "crash-harness doctor"]  # These are slow, so only one test runs them.
        self.log = self.summary = ""
        project.shell("git", "init", "--bare", "../origin", code=0)
        project.shell("git", "init", code=0)
        project.shell("git", "remote", "add", "origin", project.path.parent / "origin", code=0)
        project.env |= {"GITHUB_ACTIONS": "true", "GITHUB_EVENT_NAME": "schedule", "GITHUB_REF": "refs/heads/main"}
        project.env |= {"GITHUB_STEP_SUMMARY": "summary", "GITHUB_OUTPUT": "output"}

    def job(self, file, name, shard=1, attempt=1, **inputs):
        """Returns whether the job succeeded."""
        workflow = yaml.safe_load((WORKFLOWS / file).read_text())
        declared = workflow[True]["workflow_call"]["inputs"]  # YAML 1.1 reads `on` as true.
        inputs = {key: each.get("default", "") for key, each in declared.items()} | {"repeat": 1} | inputs
        context = {f"inputs.{key}": value for key, value in inputs.items()}
        context |= {"matrix.runner": "ubuntu-latest", "matrix.shard": shard, "github.run_attempt": attempt}
        context["github.event.repository.default_branch"] = "main"
        job = workflow["jobs"][name]
        self.project.write("summary", "")
        self.log = ""
        succeeded = True
        for step in job["steps"]:
            if step.get("name", step.get("run")) not in self.skipped and is_due(step, context, succeeded):
                variables = workflow.get("env", {}) | job["env"] | step.get("env", {})
                succeeded &= self._step(step, variables, context) or step.get("continue-on-error", False)
        self.summary = self.project.read("summary")
        return succeeded

    def _step(self, step, variables, context):
        if step.get("uses", "").startswith("actions/cache/restore") and step["with"]["path"] in self.caches:
            path = step["with"]["path"]
            shutil.copytree(self.caches[path], self.project.path / path, dirs_exist_ok=True)
            context[f"steps.{step['id']}.outputs.cache-matched-key"] = "crash-history-1"
        if "run" not in step:
            return True
        variables = {
            key: re.sub(r"\$\{\{ (\S+) \}\}", lambda match: str(value_of(match[1], context)), value)
            for key, value in variables.items()
        }
        self.project.write("output", "")
        outcome = self.project.shell("bash", "-e", "-c", step["run"], env=self.project.env | variables)
        print(step["run"], outcome.out[-1500:], outcome.err[-1500:])
        self.log += outcome.out + outcome.err
        for line in self.project.read("output").splitlines():
            key, _, value = line.partition("=")
            context[f"steps.{step['id']}.outputs.{key}"] = value
        return not outcome.code

    def run_shards(self, attempt=1):
        if attempt == 1:
            shutil.rmtree(self.project.path / "crash-parts", ignore_errors=True)
        for shard in (1, 2):
            assert self.job(NIGHTLY, "run", shard, attempt, shards="[1, 2]")
            assert "::error" not in self.log

    def merge(self, **inputs):
        shutil.rmtree(self.project.path / "crash-reports", ignore_errors=True)
        return self.job(NIGHTLY, "merge", **{"require": "linux", "runners": '["ubuntu-latest"]'} | inputs)

    def stored(self):
        return self.project.shell("git", "-C", "../origin", "ls-tree", "--name-only", "crash-history").out.split()


def value_of(name, context):
    return context.get(name, "") if name.startswith("steps.") else context[name]


def is_due(step, context, succeeded):
    terms = step["if"].split(" && ") if "if" in step else []
    if "always()" not in terms and not succeeded:
        return False
    for term in terms:
        name, operator, literal = re.fullmatch(r"(\S+)(?: ([!=]=) '(.*)')?", term).groups()
        if name.startswith(("inputs.", "steps.")):
            value = value_of(name, context)
            if not ((value == literal) == (operator == "==") if operator else value):
                return False
    return True


@pytest.fixture
def runner(project):
    project.scenarios(**dict.fromkeys("abcd", PASSES))
    return Runner(project)


@x86_linux_only
def test_the_nightly_merges_annotates_and_keeps_each_night(runner, project):
    runner.run_shards()
    assert not runner.job(NIGHTLY, "merge")
    assert "4 cells: 4 ok" in runner.summary
    missing = re.findall(r"platform (\S+) has no results", runner.summary)
    assert missing == ["linux-arm64", "macos-arm64", "macos-x86_64"]
    assert runner.merge()
    assert len(runner.stored()) == 1, "a merge that is run again adds nothing"

    project.scenarios(a=CRASHES)
    runner.run_shards()
    assert not runner.merge()
    assert runner.summary.startswith("## History: 1 distinct bug in 1 cell: 1 blocking")
    assert re.search(r"### Changes between the last two nights, .*\n\n- new: a in host", runner.summary)
    (page,) = re.findall(r"`(history/.*)#scenario=a&column=host` in the artifact crash-report", runner.summary)
    assert "crash-harness run scenarios/a.yaml" in project.read(f"crash-reports/{page}")
    assert "::error file=scenarios/a.yaml,line=3,title=NEW a in host::" in runner.log
    assert len(runner.stored()) == 2


@x86_linux_only
def test_a_job_without_results_fails_the_nightly_though_another_has_its_platform(runner, project):
    assert runner.job(NIGHTLY, "run")
    assert not runner.merge(runners='["ubuntu-latest", "ubuntu-22.04"]')
    assert re.findall(r"INCOMPLETE: (.*?)\.\*", runner.summary) == ["ubuntu-22.04 left no results for shard 1"]
    project.scenarios(a="steps: 1")
    assert not runner.job(NIGHTLY, "run", attempt=2)


@x86_linux_only
def test_the_gate_builds_a_flat_project_and_keeps_the_requirements_of_its_tests(runner, project):
    helper = wheel(project.path.parent / "built", "1.0", "", name="helper")
    project.write("pyproject.toml", '[project]\nname = "codec"\nversion = "1.0"\n')
    project.write("codec/__init__.py", "")
    project.write("tests/test_a.py", "import os, pytest\ndef test_a(): pytest.importorskip('helper'); os.abort()")
    project.write("crash-scenarios/suite.yaml", "pytest: [../tests]")
    project.write("needs.txt", str(helper))
    shutil.rmtree(project.path / "scenarios")
    project.config(scenarios=["crash-scenarios"], environments={"python": {"packages": [".", "-r needs.txt"]}})
    assert not runner.job(GATE, "gate", candidate=".")
    (cell,) = project.results("crash-reports/candidate")["cells"]
    assert (cell["environment"], cell["outcome"]) == ("python", "crash")
    assert "--candidate 'crash-candidate/*.whl' -e python" in cell["rerun"]


@x86_linux_only
def test_a_second_attempt_neither_erases_a_crash_nor_makes_a_second_night(runner, project):
    crash_once = "import os\nif not os.path.exists(p := os.environ['MARK']): open(p, 'w'); os.abort()"
    project.env["MARK"] = str(project.path / "mark")
    project.scenarios(a=yaml.dump({"steps": [{"python": crash_once}]}))
    for attempt in (1, 2):
        runner.run_shards(attempt)
        assert not runner.merge()
    assert "1 night of 4 cells" in runner.summary
    assert "1 of 2 runs" in runner.summary


@x86_linux_only
def test_only_the_default_branch_adds_to_the_history(runner, project):
    runner.run_shards()
    for event, ref in [("pull_request_target", "main"), ("workflow_dispatch", "topic")]:
        project.env |= {"GITHUB_EVENT_NAME": event, "GITHUB_REF": f"refs/heads/{ref}"}
        assert runner.merge()
        assert "not added to the history" in runner.summary
    project.env["GITHUB_REF"] = "refs/heads/main"
    assert runner.merge(**{"history-branch": ""})
    assert not runner.stored()
    assert runner.merge()
    assert runner.stored()


@x86_linux_only
def test_a_cached_history_survives_a_failed_restore_and_a_failed_merge_keeps_its_parts(runner, project):
    project.harness("run", "--out", "old")
    project.write("../cached/20260101-000000-1.json", project.read("old/results.json"))
    runner.run_shards()
    project.write("crash-parts/damaged/results.json", "{")
    assert not runner.merge()
    assert "could not be merged" in runner.summary
    assert "1 night of 4 cells" in runner.summary
    assert len(runner.stored()) == 2

    shutil.rmtree(project.path / "crash-parts/damaged")
    for path in ("nights", "crash-nights"):
        runner.caches = {path: project.path.parent / "cached"}
        assert runner.merge()
        assert "2 nights of 4 cells" in runner.summary
        assert len(runner.stored()) == 4


@x86_linux_only
def test_the_gate_blocks_only_what_its_baseline_lacks(runner, project):
    project.scenarios(a=CRASHES)
    assert not runner.job(GATE, "gate")
    project.write("crash-baseline/results.json", project.read("crash-reports/candidate/results.json"))
    assert runner.job(GATE, "gate")
    assert "::error" not in runner.log
    (project.path / "scenarios/b.yaml").unlink()
    assert not runner.job(GATE, "gate")
    assert runner.job(GATE, "gate", waive="no such *\nb\n")


def test_a_workflow_without_a_source_says_what_to_set(runner):
    runner.skipped = []
    assert not runner.job(GATE, "gate")
    assert "set the repository variable CRASH_HARNESS_SOURCE" in runner.log


@x86_linux_only
def test_the_gate_installs_the_harness_and_runs_a_candidate(runner, project):
    source, venv = project.path.parent / "source", project.path.parent / "venv"
    ignored = shutil.ignore_patterns(".*", "*.so", "crash-watcher", "build", "reports", "__pycache__")
    shutil.copytree(ROOT, source, ignore=ignored)
    shutil.copytree(ROOT / ".github", source / ".github")
    project.shell(sys.executable, "-m", "venv", venv, code=0)
    project.shell(sys.executable, "-m", "uv", "build", "--wheel", source, code=0)
    harness = next(source.glob("dist/*.whl"))
    for name in (NIGHTLY, GATE):
        packaged = zipfile.Path(harness, f"crash_harness/cli/starters/reusable/{name}")
        assert packaged.read_bytes() == (WORKFLOWS / name).read_bytes()
    project.env |= {"PATH": f"{venv}/bin:/usr/bin:/bin", "CRASH_HARNESS_CACHE": str(project.path.parent / "cache")}

    def gate(version, code):
        shutil.rmtree(project.path / "crash-candidate", ignore_errors=True)
        candidate = wheel(project.path / "built", version, code)
        return runner.job(GATE, "gate", harness=harness, candidate=candidate, baseline="reports/baseline")

    project.scenarios(imports="steps: [{python: import specimen}]", old_bug=CRASHES)
    skipped, runner.skipped = runner.skipped, []
    assert not gate("1.0", ""), "there is no baseline yet"
    runner.skipped = skipped
    shutil.copytree(project.path / "crash-reports/candidate", project.path / "reports/baseline")
    assert gate("1.1", "")
    assert not gate("1.2", "import os; os.abort()")
    assert "6 cells: 1 new, 1 known, 4 ok" in runner.summary

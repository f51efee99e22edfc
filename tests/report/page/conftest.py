"""The reports that the tests of the page open. Each comes from real crashes, and is made once for both browsers."""

import sys
from dataclasses import replace

import pytest

from crash_harness.report.storage import load_results, save_results
from tests.report.browsers import DESKTOP
from tests.report.page.driver import Page
from tests.report.page.projects import write_project_with_an_error, write_varied_project, write_wide_project
from tests.support import ROOT, Project, need


@pytest.fixture
def visit(request, browser):
    def visit(link="", report="merged", size=DESKTOP):
        """`report` names one of the fixtures below."""
        return Page(browser, (request.getfixturevalue(report) / "index.html").as_uri() + link, size)

    return visit


@pytest.fixture(scope="session")
def run(tmp_path_factory, specimens):
    if sys.platform != "linux":
        pytest.skip("one of the columns is under `guard`, which only Linux has")
    need("node")
    project = Project(tmp_path_factory.mktemp("page"))
    write_varied_project(project, specimens)
    for shard in (1, 2):
        project.harness("run", "--shard", f"{shard}/2", "--out", f"part{shard}", code=None)
    project.harness("report", "part1", "part2", "--out", "merged", code=1)
    return project


@pytest.fixture(scope="session")
def merged(run):
    return run.path / "merged"


@pytest.fixture(scope="session")
def strict(run):
    run.harness("report", "merged", "--strict", "--out", "strict", code=1)
    return run.path / "strict"


@pytest.fixture(scope="session")
def vanished(run):
    results = load_results(run.path / "merged")
    for name, scenarios in (("before", ["fine", "deep"]), ("after", ["fine"])):
        cells = tuple(cell for cell in results.cells if cell.scenario in scenarios)
        save_results(replace(results, plan=(), cells=cells), run.path / name)
    run.harness("report", "after", "--baseline", "before", "--out", "vanished", code=3)
    return run.path / "vanished"


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("first-release"))
    project.harness("report", ROOT / "tests/stored/0.1.0-sample.json", "--out", "old", code=1)
    return project.path / "old"


@pytest.fixture(scope="session")
def large(run):
    """10,000 cells, of which 1,000 are tests that crash."""
    results = load_results(run.path / "merged")
    originals = [cell for cell in results.cells if cell.scenario in ("fine", "shapes[rank=3]")][:10]
    originals[-1] = next(cell for cell in results.cells if cell.scenario.endswith("test_record"))
    cells = [replace(cell, scenario=f"{copy:03}-{cell.scenario}") for copy in range(1000) for cell in originals]
    save_results(replace(results, plan=(), cells=tuple(cells)), run.path / "large")
    run.harness("report", "large", "--out", "large", code=1)
    return run.path / "large"


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    """One block that is wider and longer than the screen."""
    project = Project(tmp_path_factory.mktemp("wide"))
    write_wide_project(project)
    project.harness("run", "--out", "short", code=1)
    results = load_results(project.path / "short")
    passes = [cell for cell in results.cells if cell.scenario == "fine"]
    copies = [replace(cell, scenario=f"fine-{copy:02}") for copy in range(40) for cell in passes]
    save_results(replace(results, plan=(), cells=(*results.cells, *copies)), project.path / "wide")
    project.harness("report", "wide", "--out", "wide", code=1)
    return project.path / "wide"


@pytest.fixture(scope="session")
def incomplete(tmp_path_factory):
    """Four planned cells, of which one is an error and one has lost its result."""
    project = Project(tmp_path_factory.mktemp("incomplete"))
    write_project_with_an_error(project)
    project.harness("run", "--out", "whole", code=3)
    results = load_results(project.path / "whole")
    cells = tuple(cell for cell in results.cells if cell.scenario != "lost")
    save_results(replace(results, cells=cells), project.path / "incomplete")
    project.harness("report", "incomplete", "--out", "incomplete", code=3)
    return project.path / "incomplete"

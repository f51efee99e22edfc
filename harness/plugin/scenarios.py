"""Scenario files as pytest items, one a cell."""

from collections.abc import Generator, Iterator
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from harness.engine import Engine
from harness.engine.provenance import Plan, scenario_info
from harness.execute.host import PLATFORM
from harness.model.errors import BadInput
from harness.model.plan import Project, Task
from harness.model.results import Selection
from harness.model.text import plural, printable
from harness.model.vocabulary import Verdict
from harness.plugin import project_file_above, transport
from harness.report import wording
from harness.report.progress import Progress
from harness.spec.discovery import all_scenario_files, is_scenario_file, read_all, scenario_name
from harness.spec.project import read_project
from harness.spec.selection import empty_columns, plan_tasks

_ENGINES = pytest.StashKey[dict[Path, Engine]]()
_project = cache(read_project)


def scenario_directories(project_file: Path) -> tuple[Path, ...]:
    return _project(project_file).scenario_directories


def project_of(path: Path) -> Project | None:
    """The project of which this file is a scenario. Raises BadInput if the project file is bad."""
    project = _project(project_file_above(path.parent))
    inside = set(path.parent.resolve().joinpath(path.name).parents) & set(project.scenario_directories)
    return project if inside and is_scenario_file(path) else None


def tasks_of(path: Path, config: pytest.Config) -> list[Task]:
    project = project_of(path)
    if project is None:
        return []
    path = path.parent.resolve() / path.name
    name = scenario_name(path, project)
    twins = (base / f"{name}{suffix}" for base in project.scenario_directories for suffix in (".yaml", ".yml"))
    scenarios = read_all([(name, file) for file in (path, *filter(Path.is_file, twins))], project)
    repeat = max(0, config.getoption("crash_repeat") or 0)
    return plan_tasks(scenarios, list(project.environments.values()), PLATFORM, repeat)


def plan_of(tasks: list[Task], config: pytest.Config) -> Plan:
    """The cells that the session chose, and how much of their project that is."""
    project = project_of(tasks[0].scenario.path)
    assert project
    names = {name for name, _ in all_scenario_files(project)}
    environments = project.environments.values()
    total = sum(environment.covers(name, PLATFORM) for name in names for environment in environments)
    if len(tasks) < total:
        selection = Selection(config.getoption("keyword"), pytest=f"{len(tasks):,} of {plural(total, 'cell')}")
        return Plan(project, tasks, selection=selection)
    return Plan(project, tasks, problems=tuple(empty_columns(environments, names, PLATFORM)))


def collect(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    try:
        if project_of(path) is None:
            return None
    except BadInput:
        pass  # reported as this file's collection error
    return ScenarioFile.from_parent(parent, path=path)


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            tasks = tasks_of(self.path, self.config)
        except BadInput as error:
            raise self.CollectError(printable(str(error))) from None
        if not self.config.pluginmanager.is_registered(_Reporter):
            self.config.pluginmanager.register(_Reporter)
        for task in tasks:
            yield CellItem.from_parent(self, name=task.environment.name, task=task)


class CellItem(pytest.Item):
    def __init__(self, *, task: Task, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.task, self.packed = task, ""
        self.extra_keyword_matches.update([task.scenario.name, *task.scenario.tags])

    def runtest(self) -> None:
        engine, info = self._engine(), scenario_info(self.task.scenario)
        cell = engine.run(self.task)
        self.packed = transport.pack(cell, engine.runtime(self.task.environment).column, info)
        if cell.verdict is Verdict.KNOWN:
            pytest.xfail(printable(cell.reason or wording.brief(cell)))
        if cell.verdict is Verdict.SKIPPED:
            pytest.skip(wording.brief(cell))
        worst_allowed = Verdict.KNOWN if self.config.getoption("crash_strict") else Verdict.FIXED
        if cell.verdict.rank < worst_allowed.rank:
            facts = wording.as_text(wording.cell_facts(cell, info.steps))
            pytest.fail(f"{cell.verdict}: {wording.brief(cell)}\n{facts}", pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, printable(f"{self.task.scenario.name} in {self.name}")

    def _engine(self) -> Engine:
        project, engines = project_of(self.path), self.config.stash.setdefault(_ENGINES, {})
        assert project
        if project.root not in engines:
            items = [item for item in self.session.items if isinstance(item, CellItem)]
            tasks = [item.task for item in items if project_of(item.path) is project]
            engines[project.root] = Engine(project, self._say, tasks, self.config.getoption("crash_cold"))
            self.config.add_cleanup(engines[project.root].close)
        return engines[project.root]

    def _say(self, text: str) -> None:
        capture = self.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            Progress().say(text)


class _Reporter:
    @staticmethod
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CellItem) and item.packed and report.when == "call":
            transport.attach(report, item.packed)
        return report

"""The pytest plugin. pytest loads it in every project, so all else is imported only when it is needed."""

import os
from collections.abc import Generator
from pathlib import Path

import pytest

from crash_harness.plugin.paths import is_yaml, located, project_file_above


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("crash-harness").addoption
    add("--crash-out", metavar="DIR", help="Write the reports into this directory. The default is reports/latest.")
    add("--crash-repeat", type=int, metavar="N", help="Run each cell N times, whatever its scenario's `repeat` says.")
    add(
        "--crash-cold",
        action="store_true",
        help="Start a new interpreter, and not a fork, when a test is run by itself.",
    )
    add(
        "--crash-snapshots",
        action="store_true",
        help="Screen quickly, by forking each run after its loads. Such results cannot pass `gate`.",
    )
    add(
        "--crash-waive",
        action="append",
        default=[],
        metavar="PATTERN",
        help="Accept that no column takes the scenarios or tests that fit this pattern.",
    )
    checkers = ("guard", "asan", "valgrind", "refs")
    add("--crash-checker", choices=checkers, help="Catch misuse of memory with this checker, in every column.")
    stresses = ("gc", "threads", "no-memory")
    add("--crash-stress", choices=stresses, help="Bring about this rare condition, in every column.")
    add("--crash-strict", action="store_true", help="Also fail a `fixed` cell, which was expected to fail and passed.")
    add("--crash-verbose", action="store_true", help="Show each install and snapshot, and the rule behind a diagnosis.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Sets old results aside before a bad option or conftest.py can end the session."""
    options = early_config.known_args_namespace
    is_passive = options.collectonly or options.help or options.version or "PYTEST_XDIST_WORKER" in os.environ
    folders = [early_config.invocation_params.dir, *(Path(text).absolute() for text in options.file_or_dir)]
    if is_passive or not (options.crash_out or any(map(project_file_above, folders))):
        return
    from crash_harness.plugin.directory import claim_directory, is_meant_to_run_scenarios

    if is_meant_to_run_scenarios(early_config):
        claim_directory(early_config, create=False)


@pytest.hookimpl(wrapper=True)
def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> Generator[None, bool | None, bool | None]:
    """Collects scenarios even from folders such as build/ and dist/, which pytest would pass over."""
    is_ignored = yield
    project_file = project_file_above(collection_path.parent)
    if not is_ignored or project_file is None or collection_path.name.startswith((".", "__")):
        return is_ignored
    if not any(collection_path.match(pattern) for pattern in config.getini("norecursedirs")):
        return is_ignored
    from crash_harness.plugin.directory import leads_to_scenarios

    was_asked_for = any(collection_path == Path(text).absolute() for text in config.getoption("ignore") or ())
    return was_asked_for or not leads_to_scenarios(collection_path, project_file)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not is_yaml(file_path) or project_file_above(file_path.parent) in (None, file_path):
        return None
    from crash_harness.plugin.scenarios import collect

    return collect(file_path, parent)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    if not (item.config.getoption("forked", False) or item.get_closest_marker("forked")):
        return (yield)
    from crash_harness.plugin.forked import watching

    with watching(item):
        return (yield)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("crash_cold") and config.getoption("crash_snapshots"):
        raise pytest.UsageError("--crash-cold and --crash-snapshots ask for opposite things; give one of them")
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_MatrixStarter(config))


class _MatrixStarter:
    """A plugin in the controlling process that imports and starts the Matrix once the session proves to have cells."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._plan([item.nodeid for item in session.items if item.path.suffix != ".py"])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._plan([nodeid for nodeid in ids if not nodeid.partition("::")[0].endswith(".py")])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and report.nodeid.lower().endswith((".yaml", ".yml")):
            self._plan([report.nodeid])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "crash_cell"):
            from crash_harness.plugin.matrix import matrix_of

            matrix_of(self._config).add(report)

    def _plan(self, ids: list[str]) -> None:
        ids = [nodeid for nodeid in ids if project_file_above(located(self._config, nodeid).parent)]
        if ids and not self._config.option.collectonly:
            from crash_harness.plugin.matrix import matrix_of

            matrix_of(self._config).plan(ids)

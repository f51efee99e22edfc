"""Checks the reference counts of pytest's tests.

All the tests first run as they would in any column. Each is then repeated with its own fixtures, in a second round
that has new shared fixtures. So no repeat can change the result of a later test.
"""

from __future__ import annotations

from functools import partial

import pytest
from _pytest.runner import runtestprotocol  # pytest has no public way to run a test without reporting it.

from ..pytest_session import Session
from ..suite_log import SuiteLog
from .drifts import Unrepeatable
from .pins import Drift, Pins
from .repeating import Repeater
from .tracing import OwnCode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Generator

_SET_FOR_THE_REAL_RUN = ("teardown", "addFailure", "addError")  # pytest_tests.py puts these on an item.


class CheckedTests:
    """A pytest plugin that pins the objects of each test's real run, and makes the repeats after the last test."""

    def __init__(self, log: SuiteLog, row_of: Callable[[Any], int | None]) -> None:
        self._log = log
        self._row_of = row_of
        self._repeater = Repeater(log.workdir.directory)
        self._losses: dict[Any, list[Drift]] = {}
        self._outcomes: dict[Any, set[str]] = {}

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, Any, None]:
        pins = Pins(_own_code(item))
        with pins:
            yield
        pins.finish(generation=1)
        self._losses[item] = pins.losses

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if item not in self._losses and (report.when == "call" or not report.passed):
            is_excused = not getattr(report, "wasxfail", "[NOTRUN]").startswith("[NOTRUN]")
            self._outcomes.setdefault(item, set()).add("xfail" if is_excused else report.outcome)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        yield
        _end_stresses(session.config.pluginmanager)
        items = [item for item in self._losses if self._is_wanted(item)]
        for item, following in zip(items, [*items[1:], None]):
            self._log.begin(self._row_of(item) or 0, is_a_repeat=True)
            self._check(item, following)
            self._log.end(None, [])

    def _is_wanted(self, item: Any) -> bool:
        row, selection = self._row_of(item), self._log.selection
        has_run = bool(self._outcomes.get(item, set()) - {"skipped"})
        return has_run and row is not None and (bool(selection.log) or row == selection.subject)

    def _check(self, item: Any, following: Any) -> None:
        losses = self._losses[item]
        drifts: list[Drift] = []
        has_failed = "failed" in self._outcomes[item]
        was_disturbed = has_failed and not losses and self._repeater.passes_unwatched(partial(_run_again, item))
        obstacle = "the test did not pass" if has_failed else ""
        if was_disturbed:
            obstacle = "the test failed while refs followed its lines, and passed when it ran again without that"
        if not obstacle:
            try:
                drifts = self._repeater.repeat(partial(_run_again, item), _own_code(item), losses)
            except Unrepeatable as reason:
                obstacle = str(reason)
        try:
            item.session._setupstate.teardown_exact(following)
        except (Exception, pytest.fail.Exception, pytest.skip.Exception):
            pass  # A shared fixture may object to what the repeats did, and its real teardown has been judged.
        self._repeater.report(losses + drifts, not obstacle, obstacle, was_disturbed)


def _end_stresses(manager: Any) -> None:
    """Removes the worker's other plugins. A stress applies to the real run, and may displace the checker's tracer."""
    worker = __name__.partition(".refs.")[0] + "."
    for plugin in manager.get_plugins():
        if type(plugin).__module__.startswith(worker) and not isinstance(plugin, (Session, CheckedTests)):
            manager.unregister(plugin)


def _own_code(item: Any) -> OwnCode:
    code = getattr(getattr(item, "function", None), "__code__", None)
    return OwnCode({str(item.path), code.co_filename} if code else {str(item.path)})


def _run_again(item: Any) -> None:
    for name in _SET_FOR_THE_REAL_RUN:
        vars(item).pop(name, None)
    if vars(item).get("_instance") is not None:  # A test in a class gets a new instance of that class.
        del item._instance
        item._obj = None
    # With its parent as the next item, pytest tears down only the test's own fixtures.
    for report in runtestprotocol(item, log=False, nextitem=item.parent):
        if report.failed or (report.skipped and not hasattr(report, "wasxfail")):
            crash = getattr(report.longrepr, "reprcrash", None)
            raise Unrepeatable(
                f"the test did not pass when it ran again ({crash.message if crash else report.outcome})"
            )

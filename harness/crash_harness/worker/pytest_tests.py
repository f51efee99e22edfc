"""Runs the selected tests of a pytest session, one after another or each in a fork of its own."""

from __future__ import annotations

import atexit
import gc
import os
from contextlib import suppress
from functools import partial

import pytest

from . import processes, system
from .failures import StepFailed, account_of
from .protocol import StepFailure
from .pytest_ids import key_of, rows_of_items
from .pytest_session import NO_TESTS, Session
from .suite_log import NO_TEST, SuiteLog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Generator

_NOT_FOUND = "pytest listed this test, and has none of that id now; give its parameters fixed `ids`"


class _Outcome:
    """What pytest has reported of one test so far."""

    def __init__(self) -> None:
        self.failure: StepFailure | None = None
        self.excuses: list[str] = []
        self.has_run = False
        self.was_set_up = False
        self._has_begun = False
        self._complaint: str | None = None
        self._skip_reason: str | None = None

    def add(self, report: Any) -> None:
        excuse = getattr(report, "wasxfail", None)
        self._has_begun |= report.when == "call"
        if excuse is not None and excuse.startswith("[NOTRUN]"):
            self._skip_reason = "xfail, and not run:" + excuse[len("[NOTRUN]") :]
        elif excuse is not None or (report.passed and report.when == "call"):
            self.has_run = True
            if report.skipped:
                self.excuses.append(f"xfail: {excuse or 'no reason was given'}")
        elif report.failed:
            self._complaint = self._complaint or report.longreprtext or "pytest reported a failure"
            with suppress(OSError):  # pytest itself would print this only after the last test.
                os.write(1, f"\n{report.longreprtext}\n".encode(errors="backslashreplace"))
        elif report.skipped:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
            self._skip_reason = reason.replace("Skipped: ", "", 1)
            self.excuses.append(f"skipped: {self._skip_reason}")  # If the test still passes, this was a subtest.

    @property
    def is_settled(self) -> bool:
        """This is false for a failure, which a plugin may yet withdraw, and while pytest has reported nothing."""
        return not (self.failure or self._complaint) and (self.has_run or self._skip_reason is not None)

    def verdict(self) -> StepFailure | None:
        if self.failure or self._complaint:
            failure = self.failure or StepFailure("fail", self._complaint or "", "Failed")
            return failure.changed(before_test=not self._has_begun)
        if self.has_run:
            return None
        if self._skip_reason is not None:
            return StepFailure("skipped", self._skip_reason)
        return StepFailure("fail", "pytest ended before it had reported the test's result", "Exit", before_test=True)


class SelectedTests(Session):
    """A row that names a file or a class stands for all that is in it, or else for the failure to collect it."""

    def __init__(self, log: SuiteLog, checks_references: bool) -> None:
        super().__init__()
        self._checks_references = checks_references
        self._log = log
        self._pid = os.getpid()
        self._indices = {(test.file, test.name): index for index, test in enumerate(log.selection.tests)}
        self._unreported = set(self._indices.values())
        self._rows: dict[Any, int] = {}  # This has the index of each item's row.
        self._failures_of_files: dict[str, StepFailure] = {}
        self._outcome = _Outcome()
        self._has_a_failure = False
        self._has_collected = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, Any, None]:
        index = self._indices.get(key_of(collector))
        if index is not None:
            self._begin(index)
        report = (yield).get_result()
        self._has_a_failure |= report.failed
        failure = None
        if report.failed and getattr(report, "call", None) and report.call.excinfo:
            failure = self._failures_of_files[str(collector.path)] = account_of(
                self.cause_of(report.call.excinfo.value)
            )
        if index is None:
            return
        if report.passed:
            self._log.end(None, [], is_final=False)
            self._unreported.add(index)
            return
        self._outcome.failure = failure
        self._outcome.add(report)
        self._end(is_final=True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: Any) -> None:
        """Puts the tests in the order of the listing, so that every process of a suite has the same order."""
        self._rows = rows_of_items(session.items, self._log.selection.tests)
        session.items[:] = sorted(self._rows, key=self._rows.__getitem__)
        self._has_collected = True
        session.config.option.continue_on_collection_errors = True
        if self._checks_references:
            from .refs.tests import CheckedTests

            session.config.pluginmanager.register(CheckedTests(self._log, self._rows.get))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        """A fork has only the thread that made it, so a process with other threads leaves the tests to cold runs."""
        if not self._log.selection.forks:
            return None
        self._unreported.clear()
        if len(processes.threads_of(os.getpid())) == 1:
            gc.freeze()  # Without this, each child's collector would copy every page of the heap.
            for item, following in zip(session.items, [*session.items[1:], None]):
                self._run_in_a_fork(item, is_final=self._rows.get(following) != self._rows[item])
        return True

    def _run_in_a_fork(self, item: Any, is_final: bool) -> None:
        self._log.begin(self._rows[item])
        child = os.fork()
        if child == 0:
            self._pid = os.getpid()
            atexit._clear()  # The parent's callbacks would delete files that the next child needs.
            try:
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
                atexit._run_exitfuncs()
            finally:
                system.exit_through_c(0)
        status = os.waitpid(child, 0)[1]
        failure = None
        if os.WIFSIGNALED(status):
            failure = StepFailure("crash", "the test was ended by a signal", signal=os.WTERMSIG(status), pid=child)
        elif status:
            code = os.WEXITSTATUS(status)
            failure = StepFailure("fail", f"the process exited with {code}", exit_code=code)
        self._log.end(failure, [], is_final)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> Generator[None, Any, None]:
        if item not in self._rows:
            yield  # A plugin has made this item during the run.
            return
        is_final = not self._log.selection.forks and self._rows.get(nextitem) != self._rows[item]
        if self._log.selection.log and is_final and (nextitem is None or nextitem.parent is not item.parent):
            item.setup = partial(self._note_set_up, item.setup)
            item.teardown = partial(self._end_before_shared_fixtures, item.teardown)
        self._begin(self._rows[item])
        yield
        if os.getpid() != self._pid:
            os._exit(0)  # The test has forked, and only the original process may go on to the next test.
        if self._log.running == NO_TEST:
            self._log.begin(self._rows[item])  # pytest reports what any teardown raised only now.
        self._end(is_final)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: Any) -> None:
        """pytest never sets up a test that a mark skips, and so never calls that test's own teardown."""
        if "teardown" in vars(item) and not self._outcome.was_set_up:
            self._end_before_shared_fixtures(lambda: None)

    def _note_set_up(self, setup: Callable[[], None]) -> None:
        self._outcome.was_set_up = True
        setup()

    def _end_before_shared_fixtures(self, teardown: Callable[[], None]) -> None:
        """Ends the last test of a class or a file once its own fixtures are gone. pytest calls this after those.

        Any of the tests may have used the shared fixtures that go next, so a crash there is left to a search.
        """
        teardown()
        if os.getpid() == self._pid and self._log.running != NO_TEST and self._outcome.is_settled:
            self._end(is_final=True)

    def excuse(self, text: str) -> None:
        """Records that the running test shows less than a pass usually does."""
        self._outcome.excuses.append(text)

    def _begin(self, index: int) -> None:
        self._outcome = _Outcome()
        self._unreported.discard(index)
        self._log.begin(index)

    def _end(self, is_final: bool) -> None:
        verdict = self._outcome.verdict()
        self._has_a_failure |= verdict is not None and verdict.outcome != "skipped"
        self._log.end(verdict, self._outcome.excuses, is_final)
        self._outcome.excuses = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self) -> tuple[str, str, str]:
        """Keeps pytest's dots out of the output, where they would become part of a crash's last words."""
        return "", "", ""

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":  # pytest-rerunfailures discards this attempt, and makes another.
            self._outcome = _Outcome()
        else:
            self._outcome.add(report)

    def pytest_exception_interact(self, call: Any) -> None:
        if call.excinfo and call.when != "collect":
            self._outcome.failure = self._outcome.failure or account_of(call.excinfo.value)
            self._log.note_failure(self._outcome.failure)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: Any) -> None:
        """unittest tells the item of a failure before `tearDown`, and pytest reports it only afterwards."""
        for name in ("addFailure", "addError"):
            if hasattr(item, name):
                setattr(item, name, partial(self._add_result, getattr(item, name)))

    def _add_result(self, add: Callable[[Any, Any], None], case: Any, exc_info: Any) -> None:
        if not isinstance(exc_info[1], (pytest.skip.Exception, pytest.xfail.Exception)):
            self._log.note_failure(self._outcome.failure or account_of(exc_info[1]))
        add(case, exc_info)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        """Reports each test that was not collected, with the error that kept its file from being collected."""
        if not self._has_collected:
            return
        for index in sorted(self._unreported - set(self._rows.values())):
            self._log.begin(index)
            failure = self._failures_of_files.get(self._log.selection.tests[index].file)
            self._log.end((failure or StepFailure("error", _NOT_FOUND)).changed(before_test=True), [])
            self._has_a_failure = True
        self._log.end_of_tests()

    def check_ending(self, code: int) -> None:
        if self.failure and not self._has_collected:
            raise StepFailed(self.failure)
        self._log.finish()
        if code not in (0, NO_TESTS) and not self._has_a_failure:
            raise StepFailed(self.failure or StepFailure("fail", f"pytest ended with {code} after the tests", "Exit"))

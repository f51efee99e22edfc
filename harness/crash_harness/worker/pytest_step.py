"""Chooses the plugins of a pytest step: one that lists or runs the tests, and any that the column's stress needs."""

from __future__ import annotations

from .actions import RunPytest
from .protocol import Job
from .pytest_listing import ListingSession
from .pytest_session import run_session
from .pytest_tests import SelectedTests

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .collector import Collector
    from .suite_log import SuiteLog


def run_pytest(
    action: RunPytest, job: Job, log: SuiteLog | None, collector: Collector | None, directory: str, scratch: str
) -> None:
    """Runs the tests that `log` was made for. Without a log, the step only lists the suite's tests."""
    session = SelectedTests(log, job.checks_references) if log else ListingSession(action.listing)
    plugins: list[object] = []
    if collector:
        from .pytest_collector import CollectingInTests

        plugins.append(CollectingInTests(collector))
    if isinstance(session, SelectedTests) and job.stressing and job.stressing.name == "threads":
        from .threads.pytest_plugin import ThreadedTests

        plugins.append(ThreadedTests(directory, session.excuse))
    run_session(session, action, job, scratch, plugins)

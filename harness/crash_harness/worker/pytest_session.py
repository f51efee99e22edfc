"""Runs a pytest session in the run's own process. pytest_listing.py and pytest_tests.py have its two plugins."""

from __future__ import annotations

import os
import sys
import sysconfig

import pytest

from .actions import SUITES_HASH_SEED, RunPytest
from .failures import account_of, mistake
from .origins import SOURCE_TREE, InstalledFirst
from .protocol import Job, StepFailure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Generator

NO_TESTS = 5


def run_session(session: Session, action: RunPytest, job: Job, scratch: str) -> None:
    """Raises StepFailed if the session fails as a whole."""
    if not hasattr(pytest, "version_tuple"):  # pytest has had this, and the `path` of a test, since 7.0.
        raise mistake(f"this column has pytest {pytest.__version__}; give it pytest 7 or later")
    os.chdir(action.directory)
    if job.has_own_packages:
        # pytest puts the source tree on the path, and so does `python -m` in a test's subprocess.
        sys.meta_path.insert(0, InstalledFirst(sysconfig.get_path("platlib")))  # type: ignore[arg-type]
        os.environ[SOURCE_TREE] = os.getcwd()
    if os.environ.get("PYTHONHASHSEED") == SUITES_HASH_SEED:
        del os.environ["PYTHONHASHSEED"]  # The tests' own subprocesses get the variables that the user set.
    # Captured output would die with the process, and so would whatever a crash printed.
    options = ["-q", "--capture=no", "--tb=short", "--color=no", "-p", "no:crash_harness"]
    options += ["-o", f"cache_dir={scratch}/.pytest_cache", *action.options]
    sys.argv = ["pytest", *options, *((action.selection and action.selection.files) or action.paths)]
    session.check_ending(int(pytest.main(sys.argv[1:], plugins=[session, *session.companions])))


class Session:
    """A plugin that keeps everything in this one process, and remembers the first failure."""

    def __init__(self) -> None:
        self.failure: StepFailure | None = None
        self.companions: list[object] = []  # These plugins join the session too.

    def check_ending(self, code: int) -> None:
        raise NotImplementedError

    @staticmethod
    def cause_of(error: BaseException) -> BaseException:
        is_a_wrapper = type(error).__name__ in ("CollectError", "ConftestImportFailure")
        return error.__cause__ if is_a_wrapper and error.__cause__ else error

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, None]:
        outcome = yield
        self._note_early_error(outcome)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Generator[None, Any, None]:
        if hasattr(early_config.known_args_namespace, "no_cov"):  # One test never reaches a suite's coverage threshold.
            early_config.known_args_namespace.no_cov = True
            args.append("--no-cov")
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        one_process = {"numprocesses": 0, "dist": "no", "tx": [], "forked": False, "usepdb": False}
        for name, value in one_process.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        config.option.maxfail = 0
        if config.pluginmanager.has_plugin("faulthandler"):  # Its handlers would come before the recorder's.
            config.pluginmanager.unregister(name="faulthandler")
        outcome = yield
        self._note_early_error(outcome)

    def _note_early_error(self, outcome: Any) -> None:
        if outcome.excinfo and isinstance(outcome.excinfo[1], pytest.UsageError):
            self.failure = self.failure or StepFailure("error", f"pytest refused to run: {outcome.excinfo[1]}")
        elif outcome.excinfo:
            self.failure = self.failure or account_of(self.cause_of(outcome.excinfo[1]))

"""The pytest plugin that applies `stress: gc` to each test and its fixtures, and spares the rest of the session."""

from __future__ import annotations

import pytest

from .collector import Collector

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Generator


class CollectingInTests:
    """Each hook is the innermost wrapper, so that other plugins' wrappers run without the stress."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Generator[None, object, None]:
        self._collector.freeze_survivors()
        with self._collector:
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, object, None]:
        with self._collector:
            yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None, object, None]:
        with self._collector:
            yield

"""Calls each pytest test's function in several threads at once. The threads share the test's fixtures."""

from __future__ import annotations

import inspect
import os
import shutil
import warnings
from functools import partial, wraps

import pytest

from ..stress_notes import IN_ONE_THREAD
from . import sharing
from .crew import SIZE, Crew, confirm, further_rounds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Generator

# These fixtures change the whole process or pytest itself.
_FIXTURES_FOR_ONE_THREAD = (
    *("monkeypatch", "mocker", "recwarn", "request", "subtests", "benchmark", "pytester"),
    *("capsys", "capsysbinary", "capfd", "capfdbinary", "caplog"),
)
_OWN_DIRECTORIES = ("tmp_path", "tmpdir")
_PATCHING = ("patch", "chdir", "redirect_stdout", "redirect_stderr")


class ThreadedTests:
    """A pytest plugin. `excuse` is told of each test that runs in one thread, and why."""

    def __init__(self, directory: str, excuse: Callable[[str], None]) -> None:
        self._directory = directory
        self._excuse = excuse

    def pytest_configure(self, config: Any) -> None:
        config.addinivalue_line("markers", "thread_unsafe: the stress threads runs this test in one thread")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Generator[None, Any, None]:
        function = getattr(item, "obj", None)
        if not inspect.isroutine(function) or _is_asynchronous(function):
            self._run_alone("it is no plain function")
            yield
            return

        @wraps(function)
        def in_threads(*positional: Any, **fixtures: Any) -> None:
            reason = _reason_for_one_thread(item, function, fixtures)
            if reason:
                self._run_alone(reason)
                function(*positional, **fixtures)
            else:
                self._run_in_threads(partial(function, *positional), fixtures)

        item.obj = in_threads
        yield
        item.obj = function

    def _run_alone(self, reason: str) -> None:
        """The test's own threads are still delayed, and the results say that it had no others."""
        self._excuse(f"it {IN_ONE_THREAD}: {reason}")
        confirm(needs_threads=False)

    def _run_in_threads(self, function: Callable[..., object], fixtures: dict[str, Any]) -> None:
        crew, pid = Crew(self._directory), os.getpid()
        confirm()

        def copies(round_number: int) -> list[Callable[[], object]]:
            numbers = range(round_number * SIZE, (round_number + 1) * SIZE)
            return [partial(function, **_with_own_directories(fixtures, number)) for number in numbers]

        # Threads that leave `pytest.warns` out of order restore each other's filters.
        with warnings.catch_warnings():
            error = crew.run(copies(0))[0]
            for number in further_rounds() if os.getpid() == pid else ():
                crew.run(copies(number))
        crew.dismiss()
        if error:
            raise error


def _is_asynchronous(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def _with_own_directories(fixtures: dict[str, Any], number: int) -> dict[str, Any]:
    """Gives a copy of the test its own `tmp_path`, so that it cannot cut short a file that another has mapped."""
    own = dict(fixtures)
    for name in _OWN_DIRECTORIES if number else ():
        if name in own:
            path = f"{own[name]}-{name}-{number}"
            shutil.copytree(own[name], path, symlinks=True)
            own[name] = type(own[name])(path)
    return own


def _reason_for_one_thread(item: Any, function: Any, fixtures: dict[str, Any]) -> str | None:
    if item.get_closest_marker("thread_unsafe"):
        return "it is marked thread_unsafe"
    code = getattr(inspect.unwrap(function), "__code__", None)
    names = sharing.names_in(code) if code else []
    used = sharing.name_for_one_thread(names) or next((name for name in names if name in _PATCHING), None)
    if used or hasattr(function, "patchings") or hasattr(function, "hypothesis"):
        return f"it uses {used or 'a decorator that keeps state'}"
    for name, value in fixtures.items():
        if name in _FIXTURES_FOR_ONE_THREAD or sharing.is_unshareable(value):
            return f"threads cannot share the fixture {name}"
    attributes = getattr(getattr(function, "__self__", None), "__dict__", {})
    for name, value in attributes.items():
        if name in names and sharing.is_unshareable(value):
            return f"threads cannot share self.{name}"
    return None

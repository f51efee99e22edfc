"""Fixtures for the tests that open a page in a real browser."""

from contextlib import ExitStack
from functools import cache

import pytest

from tests.report.browsers import BROWSERS


@pytest.fixture(scope="session")
def running_browser():
    """Returns a function that starts a browser by its name, once for the whole session."""
    with ExitStack() as browsers:
        yield cache(lambda name: browsers.enter_context(BROWSERS[name]()))


# A parameter of a wider scope would make pytest reorder the tests, and so make each module's results twice.
@pytest.fixture(params=BROWSERS)
def browser(request, running_browser):
    """Runs the test once in each browser, and fails it if a page's script has an error."""
    browser = running_browser(request.param)
    yield browser
    assert browser.take_errors() == []

import pytest

from harness.diagnose.logs import read_log
from harness.investigate.triage import triage
from tests.logs import CRASHES, NO_CRASHES


@pytest.mark.parametrize("name", CRASHES)
def test_each_format(name):
    log, answer = CRASHES[name]
    (found,) = triage(read_log(log), None)
    failure = found.failure
    assert (failure.signal, failure.cause, failure.module, failure.symbol, found.evidence.os) == answer


@pytest.mark.parametrize("text", NO_CRASHES)
def test_text_without_a_crash(text):
    assert triage(read_log(text), None) == []

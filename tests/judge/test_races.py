"""Which crashes of a cell are shown as one race, and which ones an accepted race covers."""

from dataclasses import replace

from crash_harness.diagnose.identity.compare import compare
from crash_harness.diagnose.identity.races import calls_of
from crash_harness.judge.expectations import is_expected
from crash_harness.judge.tally import Tally
from crash_harness.model.identity import VERSION, Contention, Identity, Site
from crash_harness.model.plan import Details, Expectation
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import Cause, Outcome

WILD, NULL = Cause.BAD_ADDRESS, Cause.NULL_DEREFERENCE


def crash(cause, function, entry, *others, library="store"):
    return Failure(
        Outcome.CRASH,
        signal="SIGSEGV",
        cause=cause,
        step=1,
        signature=f"{cause} in {function}",
        identity=Identity(VERSION, Outcome.CRASH, cause, "SIGSEGV", 1, sites=(Site(function, library),)),
        contention=Contention(library, entry, others) if others else None,
    )


DAMAGING = [crash(WILD, "abort_all", "close", "get", "begin"), crash(WILD, "read_page", "get", "close")]
CONSEQUENCES = [crash(NULL, "allocate", "", "get"), crash(WILD, "finish", "commit", "begin")]
STRANGERS = [
    crash(NULL, "parse", "configure", "get"),
    crash(WILD, "alone", "put"),
    crash(WILD, "inflate", "unzip", "unzip", library="zip"),
    crash(Cause.ABORT, "check", "verify", "get"),
]


def test_a_race_that_damages_memory_takes_in_the_crashes_that_meet_the_damage():
    race, *rest = Tally([*STRANGERS, *CONSEQUENCES, *DAMAGING]).failures
    assert {place.signature for place in race.race} == {each.signature for each in DAMAGING + CONSEQUENCES}
    assert race.contention.entry
    assert rest == STRANGERS


def test_two_uses_of_null_stay_two_and_take_in_nothing():
    failures = [crash(NULL, "first", "get", "get"), crash(NULL, "second", "get", "get"), *CONSEQUENCES]
    assert list(Tally(failures).failures) == failures


def test_crashes_in_different_steps_or_of_different_standing_stay_apart():
    for change in ({"step": 2}, {"expected": True}):
        assert len(Tally([DAMAGING[0], replace(DAMAGING[1], **change)]).failures) == 2


def test_a_baseline_and_an_entry_cover_the_same_later_crashes():
    (race,) = Tally(DAMAGING).failures
    details = Details(race=tuple(calls_of(race)), signature=tuple(each.signature for each in DAMAGING))
    entry = Expectation(outcome=(Outcome.CRASH,), details=details)
    for failure in CONSEQUENCES:
        assert compare(failure, race).same
        assert is_expected(failure, entry)
    for failure in STRANGERS:
        assert not compare(failure, race).same
        assert not is_expected(failure, entry), failure

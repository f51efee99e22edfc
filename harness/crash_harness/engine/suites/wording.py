"""Adds to a test's failure what the other tests of its suite have to do with it."""

from collections.abc import Sequence
from dataclasses import replace

from crash_harness.engine.suites.search import Need
from crash_harness.model.naming import TEST_MARK, short_test_name
from crash_harness.model.results import Failure
from crash_harness.model.text import plural
from crash_harness.model.vocabulary import Outcome, Phase

_MOST_NAMED = 3
_VERBS = {Outcome.CRASH: "crashes", Outcome.HANG: "hangs"}


def with_need(failure: Failure, need: Need | None) -> Failure:
    """`need` is None if a search could not make the failure come again."""
    if need is None:
        return _saying(failure, "it did not come again by itself, and no search found a test that it needs")
    if not need.after:
        return failure
    after = tuple(row.scenario.variant.removeprefix(TEST_MARK) for row in need.after)
    names = " and ".join(map(short_test_name, after)) if len(after) <= _MOST_NAMED else plural(len(after), "other test")
    limit = "" if need.is_fewest else ", of which fewer may do, since the search used up its budget"
    return _saying(
        replace(failure, after=after), f"it {_VERBS.get(failure.outcome, 'fails')} only after {names}{limit}"
    )


def as_found_afterwards(failure: Failure) -> Failure:
    if failure.phase is Phase.EXIT or failure.outcome not in _VERBS:
        return failure
    return _saying(failure, "this comes after the test has ended, from a shared fixture or work that it left behind")


def as_found_first(failure: Failure, listing_failures: Sequence[Failure]) -> Failure:
    if listing_failures:
        return failure  # Merely collecting the suite fails, so the order of its tests may have nothing to do with it.
    failure = replace(failure, only_first=True)
    return _saying(failure, "this comes when the test runs first, and did not come in the suite's order")


def _saying(failure: Failure, sentence: str) -> Failure:
    return replace(failure, explanation=f"{failure.explanation}; {sentence}")

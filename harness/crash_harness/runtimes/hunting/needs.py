"""Collects the imports and definitions that the code of some calls needs."""

from collections.abc import Iterable, Iterator

from crash_harness.model.api import Sample
from crash_harness.model.sequences import Deferred, Invocation


def needs_of(calls: Iterable[Invocation]) -> list[str]:
    """Returns each need once, in the order in which the calls first have it."""
    return list(dict.fromkeys(need for call in calls for need in _needs_of_one(call)))


def _needs_of_one(call: Invocation) -> Iterator[str]:
    yield from call.operation.needs
    for argument in call.arguments:
        if isinstance(argument, Sample):
            yield from argument.needs
        elif isinstance(argument, Deferred):
            yield from argument.callback.needs if argument.callback else ()
            yield from _needs_of_one(argument.body)

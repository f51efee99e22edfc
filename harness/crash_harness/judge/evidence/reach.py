"""Checks that a hunt reached enough of its package, and looked into every crash that it met."""

from collections.abc import Iterator

from crash_harness.judge.evidence.shortfall import Shortfall
from crash_harness.judge.hunts import hunts_of
from crash_harness.model.results import Results
from crash_harness.model.text import plural

_LEAST_SHARE_RETURNED = 0.1  # A call that only ever raises has seldom got as far as the native code.


def thin_hunts(results: Results) -> Iterator[Shortfall]:
    for hunt in hunts_of(results):
        if not hunt.callables:
            cause = f"the hunt found nothing in {hunt.package} that it may call"
            yield Shortfall(cause, "see what was left out, and add with --with whatever its modules need")
        elif hunt.returned < _LEAST_SHARE_RETURNED * hunt.callables:
            cause = f"the hunt reached almost nothing of {hunt.package}"
            yield Shortfall(cause, "show it valid calls with --examples, narrow it with --module, or raise --for")
        if hunt.unconfirmed:
            cause = (
                f"{plural(hunt.unconfirmed, 'more sequence')} crashed, and the hunt ended before it could confirm that"
            )
            yield Shortfall(cause, "run the project's directory `unconfirmed`, narrow it with --module, or raise --for")

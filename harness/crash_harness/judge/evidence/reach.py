"""Checks that a hunt reached enough of its package, and looked into every crash that it met."""

from collections.abc import Iterator

from crash_harness.judge.evidence.shortfall import Shortfall
from crash_harness.judge.hunts import hunted_rows, hunts_of
from crash_harness.model.results import Results
from crash_harness.model.text import listed, plural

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
        if hunt.crashed_after_a_refusal:
            cause = f"a crash may be due to something that the seal refused, in {listed(hunt.crashed_after_a_refusal)}"
            yield Shortfall(
                cause, "read and run the project's directory `unconfirmed`, or leave the call out with --skip"
            )
        # Beside a confirmed bug, such a crash is mostly the late effect of that bug's damage, and is only a note.
        if hunt.unreproduced_in and not hunted_rows(results):
            cause = f"a crash did not come again, and no bug explains it, in {listed(hunt.unreproduced_in)}"
            yield Shortfall(cause, "run the project's directory `unconfirmed` with --repeat, or raise --for")

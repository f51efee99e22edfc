"""The record in which a run tells the harness what the checker did and found."""

from __future__ import annotations

from .. import message
from ..message import Message

NAME = "refs"  # The checker and its record have this name.


class DriftSeen(Message):
    """An object whose count changes by `change` in each run."""

    description: str
    name: str
    change: int
    stack_line: str
    step: int


class RefsReport(Message):
    """What the checker has to say of one scenario or test."""

    drifts: list[DriftSeen]
    is_repeating: bool = False  # If the harness reads this, the process ended during the repeats.
    was_repeated: bool = False
    obstacle: str = ""  # This says why the code was not repeated.
    hides_immortals: bool = False
    was_disturbed: bool = False  # The test has failed only because the checker changed the lifetimes of its objects.


def report_in(records: dict[str, bytes]) -> RefsReport | None:
    try:
        report = message.loads(records.get(NAME, b""))
    except (EOFError, ValueError):
        return None
    return report if isinstance(report, RefsReport) else None

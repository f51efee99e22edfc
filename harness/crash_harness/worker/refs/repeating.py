"""What the repeats of a scenario and of a test have in common."""

from __future__ import annotations

import atexit
import os
import sys

from .. import message
from ..files import try_to_write
from ..journal import Journal
from .drifts import Unrepeatable, find_drifts
from .pins import Drift
from .report import NAME, DriftSeen, RefsReport
from .tracing import OwnCode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable


class Repeater:
    """Repeats code in the run's own process, and writes the checker's record."""

    def __init__(self, directory: str) -> None:
        self._record = f"{directory}/records/{NAME}"
        self._journal = Journal(directory)
        self._pid = os.getpid()
        self._hides_immortals = sys.version_info >= (3, 12)

    def repeat(self, run: Callable[[], None], code: OwnCode, losses: list[Drift]) -> list[Drift]:
        """Raises Unrepeatable if `run` does. The repeats register no exit callbacks, which would clean up twice."""
        self._write(RefsReport(list(map(_as_seen, losses)), is_repeating=True))
        register = atexit.register
        vars(atexit)["register"] = lambda function, *_, **__: function
        try:
            return find_drifts(lambda: self._run_once(run), code, losses)
        finally:
            vars(atexit)["register"] = register

    def passes_unwatched(self, run: Callable[[], None]) -> bool:
        self._write(RefsReport([], is_repeating=True))
        try:
            self._run_once(run)
        except Unrepeatable:
            return False
        return True

    def report(
        self, drifts: list[Drift], was_repeated: bool = False, obstacle: str = "", was_disturbed: bool = False
    ) -> None:
        self._write(
            RefsReport(list(map(_as_seen, drifts)), False, was_repeated, obstacle, self._hides_immortals, was_disturbed)
        )
        self._hides_immortals = False  # One note is enough for all the tests of a process.

    def _run_once(self, run: Callable[[], None]) -> None:
        self._journal.restart_timeout()
        try:
            run()
        except Unrepeatable:
            self._end_if_forked()
            raise
        self._end_if_forked()

    def _end_if_forked(self) -> None:
        if os.getpid() != self._pid:
            os._exit(0)

    def _write(self, report: RefsReport) -> None:
        try_to_write(self._record, message.dumps(report))


def _as_seen(drift: Drift) -> DriftSeen:
    place = (drift.place.stack_line, drift.place.step) if drift.place else ("", 0)
    return DriftSeen(drift.description, drift.name, drift.change, *place)

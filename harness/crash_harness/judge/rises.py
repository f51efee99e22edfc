"""Finds the failures that come more often than their `expect` entries accept, or than they did in a baseline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from crash_harness.diagnose.identity.compare import compare
from crash_harness.judge.statistics import exceeds_accepted_rate, has_risen
from crash_harness.model.results import AcceptedRate, Cell, Failure
from crash_harness.model.text import listed, one_line


class Rise(NamedTuple):
    """Failures whose rate has risen beyond chance, taken together, with the sentence that says so."""

    failures: Sequence[Failure]
    reason: str


def rise_above_accepted_rate(cell: Cell) -> str | None:
    """Describes the failures that come more often than their `expect` entries say, beyond chance."""
    reasons = []
    for rate, failures in _above_their_accepted_rates(cell).items():
        counts = f"{rate.failed:,} of {rate.runs:,} to {cell.runs_failing_under(rate):,} of {cell.runs:,}"
        reasons.append(f"{_rate_of(failures, cell)} has risen beyond chance, from the accepted {counts}")
    return "; ".join([*reasons, "`accept` it again to allow that"]) if reasons else None


class RateComparison:
    """Compares the rates in a cell with those in the baseline's cell. `moved` maps the old steps to the new."""

    def __init__(self, cell: Cell, before: Cell, moved: Mapping[int, int] | None) -> None:
        self._cell = cell
        self._before = before
        self._moved = moved

    def more_frequent(self) -> list[Rise]:
        """Returns the rises of the failures that the baseline has too."""
        cell, before = self._cell, self._before
        # One expected bug may show in several ways, as heap damage does, and shift between them.
        fails_more = has_risen(cell.failed, cell.runs, before.failed, before.runs)
        rises = []
        known = []
        for failure in cell.findings:
            if not (earlier := self._earlier_forms_of([failure])):
                continue
            known.append(failure)
            if fails_more or not failure.expected:
                rises += self._rise([failure], before.runs_with(earlier))
        # Several bugs can each rise too little to be sure of, and together leave no doubt.
        return rises or self._rise(known, before.failed)

    def above_accepted_rates(self) -> Iterator[Rise]:
        """Yields each rise above an accepted rate that the baseline does not show for the same failures."""
        for rate, failures in _above_their_accepted_rates(self._cell).items():
            earlier = self._earlier_forms_of(failures)
            # The failures that one entry accepted were one bug, which may since have shifted between them.
            entries = {old.accepted_rate for old in earlier if old.accepted_rate}
            earlier = [old for old in self._before.findings if old in earlier or old.accepted_rate in entries]
            failed_before = self._before.runs_with(earlier)
            if has_risen(failed_before, self._before.runs, rate.failed, rate.runs):
                yield from self._rise(failures, failed_before)
            else:
                yield Rise(failures, "the baseline does not show that rate")

    def _earlier_forms_of(self, failures: Sequence[Failure]) -> list[Failure]:
        return [
            old
            for old in self._before.findings
            if any(compare(failure, old, moved_steps=self._moved).same for failure in failures)
        ]

    def _rise(self, failures: Sequence[Failure], failed_before: int) -> list[Rise]:
        """Returns the failures' rise since the baseline, or nothing if chance explains their rate."""
        cell, before = self._cell, self._before
        failed = cell.runs_with(failures)
        if not has_risen(failed, cell.runs, failed_before, before.runs):
            return []
        counts = f"from {failed_before:,} of {before.runs:,} to {failed:,} of {cell.runs:,}"
        return [Rise(failures, f"since the baseline, {_rate_of(failures, cell)} has risen beyond chance, {counts}")]


def _above_their_accepted_rates(cell: Cell) -> dict[AcceptedRate, list[Failure]]:
    by_entry = defaultdict(list)
    for failure in cell.findings:
        if failure.accepted_rate and exceeds_accepted_rate(failure, cell):
            by_entry[failure.accepted_rate].append(failure)
    return by_entry


def _rate_of(failures: Sequence[Failure], cell: Cell) -> str:
    """Names the failures, unless they are all that the cell has."""
    if len(failures) < len(cell.findings):
        return f"the rate of {listed({one_line(failure.signature) for failure in failures})}"
    return "its rate" if len(failures) == 1 else "the rate of its failures together"

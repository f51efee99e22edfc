"""Counts the runs in which a bug could have shown, since only those runs are evidence that the bug was absent."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate, pairwise
from math import inf

from crash_harness.judge.history.nights import CellResult
from crash_harness.judge.history.trends import RunCount, is_gone


def runs_reaching(result: CellResult, step: int | None) -> int:
    """Counts the runs that did not fail before this step. None stands for the exit, which is after every step."""
    stopped = sum(count.runs for count in result.counts if (count.failure.step or inf) < (step or inf))
    return result.runs - result.ignored_failures - stopped


def runs_through(result: CellResult, step: int | None) -> int:
    """Counts the runs that got past this step. A run that failed in the step may have stopped short of the bug."""
    stopped = sum(count.runs for count in result.counts if (count.failure.step or inf) <= (step or inf))
    return result.runs - result.ignored_failures - stopped


class Chances:
    """The nights on which a cell's runs got past one step, with `failed` left at 0. That step's bugs share these."""

    def __init__(self, samples: Iterable[RunCount]) -> None:
        self.samples = list(samples)
        self._totals = [0, *accumulate(sample.runs for sample in self.samples)]

    def index_of(self, night: int) -> int:
        return bisect_left(self.samples, night, key=lambda sample: sample.night)

    def runs_between(self, first: int, end: int) -> int:
        """Counts the runs from the night `first` up to, but not including, the night `end`."""
        return self._totals[self.index_of(end)] - self._totals[self.index_of(first)]

    def last_before(self, night: int) -> int | None:
        index = self.index_of(night)
        return self.samples[index - 1].night if index else None

    def first_after(self, night: int) -> int:
        return self.samples[self.index_of(night + 1)].night

    def had_gone(self, sightings: Iterable[RunCount], end: int) -> bool:
        """Says whether a bug with these sightings counted as gone before the night `end`.

        Rates vary from night to night, so an intermittent bug must have been absent for longer than ever before.
        """
        seen = [sample for sample in sightings if sample.night < end]
        gaps = [(earlier + 1, later) for earlier, later in pairwise([*(sample.night for sample in seen), end])]
        *lulls, latest = (self.index_of(stop) - self.index_of(start) for start, stop in gaps)
        *clean, clean_since = (self.runs_between(start, stop) for start, stop in gaps)
        failed = sum(sample.failed for sample in seen)
        runs = sum(sample.runs for sample in seen) + sum(clean)
        if failed < runs and latest <= max([1, *lulls]):
            return False
        return is_gone(failed, runs, clean_since)

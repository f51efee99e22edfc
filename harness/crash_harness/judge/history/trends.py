"""Tests whether a bug's rate is changing, over all its nights."""

from collections.abc import Sequence
from enum import StrEnum
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

from crash_harness.judge.statistics import has_risen

_LEVEL = 0.0025  # Chance alone may make one steady bug seem to rise this often, and to fall as often.
_LEVEL_OF_ALL = 0.05  # This is the same limit for all of a history's bugs together.
_WEEK = 7


class Trend(StrEnum):
    """The direction in which a bug's rate is moving. The most pressing trend comes first."""

    NEW = "new"
    RISING = "rising"
    STEADY = "steady"
    FALLING = "falling"
    GONE = "gone"


class RunCount(NamedTuple):
    """On the night with this number, the bug was in `failed` of the `runs` that got far enough to show it."""

    night: int
    failed: int
    runs: int


def is_gone(failed: int, runs: int, clean_runs: int) -> bool:
    """Says whether chance alone would hardly put all the failures before so many clean runs.

    The test compares the two counts and assumes no rate, because a few runs tell little about a rate: a bug that
    failed its only run may well fail just one run in ten.
    """
    return has_risen(failed, runs, 0, clean_runs)


def direction(samples: Sequence[RunCount], bugs_tested: int) -> Trend:
    """Returns whether a rate is rising, falling or steady. `samples` include the clean nights before the bug."""
    first = next(index for index, sample in enumerate(samples) if sample.failed)
    if _began_suddenly(samples[:first], samples[first:]):
        samples = samples[first:]
    *earlier, latest = samples
    if earlier:
        worst = max(earlier, key=lambda sample: sample.failed / sample.runs)
        if has_risen(latest.failed, latest.runs, worst.failed, worst.runs):
            return Trend.RISING
    threshold = -NormalDist().inv_cdf(min(_LEVEL, _LEVEL_OF_ALL / max(1, bugs_tested)))
    score = _slope_score(samples)
    if abs(score) < threshold:
        return Trend.STEADY
    return Trend.RISING if score > 0 else Trend.FALLING


def _began_suddenly(before: Sequence[RunCount], since: Sequence[RunCount]) -> bool:
    """Says whether the bug came at its full rate. If it keeps that rate, it must not be called rising for ever."""
    if all(sample.failed == sample.runs for sample in since):
        return True
    week = since[:_WEEK]
    failed, runs = sum(sample.failed for sample in week), sum(sample.runs for sample in week)
    return len(week) == _WEEK and has_risen(failed, runs, 0, sum(sample.runs for sample in before[-_WEEK:]))


def _slope_score(samples: Sequence[RunCount]) -> float:
    """Returns the Cochran-Armitage statistic, in standard deviations.

    Nights also differ for reasons such as a busy runner, so any scatter beyond chance is held against the slope.
    """
    runs = sum(sample.runs for sample in samples)
    rate = sum(sample.failed for sample in samples) / runs
    middle = sum(sample.night * sample.runs for sample in samples) / runs
    variance = rate * (1 - rate)
    spread = sum(sample.runs * (sample.night - middle) ** 2 for sample in samples)
    if len(samples) < 2 or not variance:
        return 0.0
    moment = sum(sample.failed * (sample.night - middle) for sample in samples)
    score = moment / sqrt(variance * spread)
    scatter = sum((sample.failed - rate * sample.runs) ** 2 / (variance * sample.runs) for sample in samples)
    excess = (scatter - score**2) / max(1, len(samples) - 2)
    return score / sqrt(max(1.0, excess))

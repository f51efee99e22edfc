"""Estimates and compares rates of failure from counts of runs."""

from dataclasses import dataclass
from math import ceil, exp, lgamma, log, sqrt
from typing import NamedTuple

from crash_harness.model.results import Cell, Failure

RISE_LEVEL = 0.01  # A rise counts if chance alone would give it less often than this.

_Z = 1.959964  # 95% of a normal distribution lies within this many standard deviations.
_NEGLIGIBLE = 1e-9
_MISS = 0.005  # This is the accepted chance of missing a failure that is there.
_RATE_OF_A_STEADY_FAILURE = 0.95


class Interval(NamedTuple):
    """The range in which a true rate is likely to lie."""

    low: float
    high: float


@dataclass(frozen=True)
class Rate:
    """How often a repeated cell failed. Cells with equal rates can share a line of a report."""

    failed: int
    runs: int
    # Runs from a snapshot share its prelude, so a higher rate can hide there. This has two significant digits.
    hidden_in_loads: float | None = None

    def describe(self) -> str:
        if self.failed:
            low, high = interval(self.failed, self.runs)
            return f"{self.failed:,} of {self.runs:,} failed; 95% confidence interval {percent(low)} to {percent(high)}"
        text = f"0 of {self.runs:,} failed; a rate of up to {percent(hidden_rate(self.runs))} could still be hiding"
        if self.hidden_in_loads is not None:
            text += f" ({percent(self.hidden_in_loads)} in the opening loads, which a snapshot does not repeat)"
        return text


def interval(failed: int, runs: int) -> Interval:
    """Returns Wilson's 95% interval, which stays sound near 0 and 1."""
    middle = failed + _Z**2 / 2
    spread = _Z * sqrt(failed * (runs - failed) / runs + _Z**2 / 4)
    low = (middle - spread) / (runs + _Z**2)
    high = (middle + spread) / (runs + _Z**2)
    return Interval(max(0.0, low), min(1.0, high))


def hidden_rate(runs: int) -> float:
    """Returns the highest rate that would still give this many clean runs one time in twenty."""
    return float(1 - 0.05 ** (1 / runs))


def has_risen(failed: int, runs: int, failed_before: int, runs_before: int) -> bool:
    """Says whether the rate has risen beyond chance, by Fisher's one-sided exact test."""
    if not 0 < failed <= runs or not 0 <= failed_before <= runs_before:
        return False
    # The two rates are cross-multiplied to keep them exact.
    if failed * runs_before <= failed_before * runs:
        return False

    # Were nothing different, how likely is it that this many of all the failures, or more, fall in the later runs?
    all_failed = failed + failed_before
    log_all_ways = _log_choose(runs + runs_before, all_failed)
    p_value = 0.0
    for later in range(failed, min(all_failed, runs) + 1):
        log_ways = _log_choose(runs, later) + _log_choose(runs_before, all_failed - later)
        term = exp(log_ways - log_all_ways)
        p_value += term
        if term <= _NEGLIGIBLE * p_value or p_value > RISE_LEVEL:
            break  # The remaining terms cannot change the answer.
    return p_value < RISE_LEVEL


def exceeds_accepted_rate(failure: Failure, cell: Cell) -> bool:
    rate = failure.accepted_rate
    return rate is not None and has_risen(cell.runs_failing_under(rate), cell.runs, rate.failed, rate.runs)


def is_below_accepted_rate(failure: Failure, cell: Cell) -> bool:
    rate = failure.accepted_rate
    return rate is not None and has_risen(rate.failed, rate.runs, cell.runs_failing_under(rate), cell.runs)


def percent(rate: float) -> str:
    """Formats a rate, with more digits near 0% and 100%, where rounding would say "never" or "always"."""
    if rate < 0.1:
        return f"{100 * rate:.2g}%"
    if rate > 0.99:
        return f"{100 * rate:.4g}%"
    return f"{100 * rate:.0f}%"


def rate_of(cell: Cell) -> Rate | None:
    """Returns None for a single run, which gives no rate."""
    if cell.runs < 2 or not 0 <= cell.failed <= cell.runs:
        return None
    shares_loads = cell.snapshot_runs and 0 < cell.layouts < cell.runs
    if shares_loads and not cell.failed:
        return Rate(cell.failed, cell.runs, hidden_in_loads=float(f"{hidden_rate(cell.layouts):.2g}"))
    return Rate(cell.failed, cell.runs)


def describe_rate(cell: Cell) -> str | None:
    rate = rate_of(cell)
    return rate.describe() if rate else None


def _log_choose(count: int, chosen: int) -> float:
    """Returns the logarithm of a binomial coefficient, since the coefficient itself would overflow a float."""
    return lgamma(count + 1) - lgamma(chosen + 1) - lgamma(count - chosen + 1)


def runs_to_see_again(failed: int, runs: int) -> int:
    """Returns how many runs will very likely show a failure that came in `failed` of `runs`.

    An intermittent failure's rate is only roughly known, so it is taken to be half of what was seen.
    """
    rate = _RATE_OF_A_STEADY_FAILURE if failed == runs else max(failed, 1) / runs / 2
    return ceil(log(_MISS) / log(1 - rate))

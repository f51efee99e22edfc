"""What a count of failures says about a rate."""

from math import exp, lgamma, sqrt

from harness.model.results import Cell

_Z = 1.959964  # 95%
RISE_LEVEL = 0.01


def interval(failed: int, runs: int) -> tuple[float, float]:
    """Wilson's 95% interval, which stays sound near 0 and 1."""
    middle = failed + _Z**2 / 2
    spread = _Z * sqrt(failed * (runs - failed) / runs + _Z**2 / 4)
    return max(0.0, (middle - spread) / (runs + _Z**2)), min(1.0, (middle + spread) / (runs + _Z**2))


def hidden_rate(runs: int) -> float:
    """The highest rate that would still give this many clean runs one time in twenty."""
    return float(1 - 0.05 ** (1 / runs))


def has_risen(failed: int, runs: int, failed_before: int, runs_before: int) -> bool:
    """Fisher's exact test, one-sided."""
    if not (0 < failed <= runs and 0 <= failed_before <= runs_before) or failed * runs_before <= failed_before * runs:
        return False
    total, chance = failed + failed_before, 0.0
    for count in range(failed, min(total, runs) + 1):
        ways = _log_choose(runs, count) + _log_choose(runs_before, total - count)
        term = exp(ways - _log_choose(runs + runs_before, total))
        chance += term
        if term <= 1e-9 * chance or chance > RISE_LEVEL:
            break
    return chance < RISE_LEVEL


def percent(rate: float) -> str:
    return f"{100 * rate:.0f}%" if 0.1 <= rate <= 0.99 or rate == 1 else f"{100 * rate:.{2 if rate < 0.5 else 4}g}%"


def describe_rate(cell: Cell) -> str | None:
    """None for a single run, which gives no rate."""
    if cell.runs < 2 or not 0 <= cell.failed <= cell.runs:
        return None
    if not cell.failed:
        text = f"0 of {cell.runs:,} failed; a rate of up to {percent(hidden_rate(cell.runs))} could still be hiding"
        if cell.snapshot_runs and 0 < cell.layouts < cell.runs:
            text += f" ({percent(hidden_rate(cell.layouts))} in the opening loads, which only --cold repeats in full)"
        return text
    low, high = map(percent, interval(cell.failed, cell.runs))
    return f"{cell.failed:,} of {cell.runs:,} failed; 95% confidence interval {low} to {high}"


def _log_choose(count: int, chosen: int) -> float:
    return lgamma(count + 1) - lgamma(chosen + 1) - lgamma(count - chosen + 1)

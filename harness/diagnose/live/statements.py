"""The scenario's own statements on a stack, as the runtimes read them."""

from collections.abc import Sequence

from harness.model.plan import Scenario
from harness.runtimes import RUNTIMES


def statements_on(stack: Sequence[str], scenario: Scenario, step: int | None) -> tuple[str, ...]:
    found: list[str] = []
    if stack:
        for runtime in RUNTIMES.values():
            found += runtime.own_statements(scenario, stack, step)
    return tuple(found)

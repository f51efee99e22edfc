"""Tells the title that `triage` gives a scaffold from one that the user wrote."""

from crash_harness.model.plan import Scenario

SCAFFOLD_TITLE = "From a report"


def own_title(scenario: Scenario) -> str | None:
    """Returns the user's title, if any. A scaffold's has the report's diagnosis, which a run of it has outdated."""
    is_generated = scenario.title.partition(": ")[0] == SCAFFOLD_TITLE
    return None if is_generated else scenario.title or None

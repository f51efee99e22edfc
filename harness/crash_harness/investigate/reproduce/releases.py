"""Turns to the releases that a report names, which `triage --scaffold` writes as a scenario's `crashed_with`."""

from crash_harness.investigate.trials import Trial, Trials
from crash_harness.model.plan import Environment, RunConditions, under
from crash_harness.model.vocabulary import Outcome
from crash_harness.sources import with_requirements


def reported_releases(trial: Trial) -> str | None:
    """Returns the scenario's `crashed_with` as a value for --with, unless the trial's column asks for all of it."""
    wanted = with_requirements(Environment(""), trial.scenario.crashed_with)
    column = trial.environment
    has_packages = set(wanted.packages) <= set(column.packages)
    has_lists = all(set(items) <= set(column.lists.get(key, ())) for key, items in wanted.lists.items())
    return None if has_packages and has_lists else " ".join(trial.scenario.crashed_with)


def with_reported_releases(trials: Trials, first: Trial, conditions: RunConditions) -> Trial:
    """Returns a trial with the reported releases if `first` only raised, as for a missing package, and else `first`.

    A column in which the scenario passes is kept, since it may hold the fix that the user wants to have checked.
    """
    releases = reported_releases(first)
    if releases is None or first.failure is None or first.failure.outcome is not Outcome.FAIL:
        return first
    column = with_requirements(Environment(releases), first.scenario.crashed_with)
    trials.doing = f"trying {releases}"
    trial = trials.run(Trial(first.scenario, under(column, conditions)), first.runs)
    return first if trial.error else trial

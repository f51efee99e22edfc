"""Turns a history into the data that --json prints. Fields are only ever added."""

from collections.abc import Sequence
from typing import Any

from crash_harness.judge.history.bugs import DistinctBug, History
from crash_harness.judge.history.cell_bugs import CellBug
from crash_harness.judge.history.nights import Night
from crash_harness.judge.statistics import interval
from crash_harness.report.history.night_pages import NightLinks

_Fields = dict[str, Any]


def as_data(history: History, links: NightLinks, gaps: Sequence[str]) -> _Fields:
    nights = list(map(_night, history.nights))
    distinct_bugs = []
    for number, bug in enumerate(history.bugs):
        cells = [_cell_bug(each, nights, links) | {"distinct_bug": number} for each in bug.cell_bugs]
        distinct_bugs.append(_distinct_bug(bug, nights, links) | {"cells": cells})
    return {
        "distinct_bugs": distinct_bugs,
        "bugs": [cell for bug in distinct_bugs for cell in bug["cells"]],
        "nights": nights,
        "incomplete": gaps,
    }


def _night(night: Night) -> _Fields:
    return {"started": night.started, "commit": night.commit, "results": night.sources[0]}


def _distinct_bug(bug: DistinctBug, nights: list[_Fields], links: NightLinks) -> _Fields:
    occurrence = bug.leading.occurrence
    failure = occurrence.failure
    return {
        "signature": failure.signature,
        "signal": failure.signal,
        "status": bug.status,
        "accepted": bug.is_accepted,
        "trend": bug.trend,
        "first_seen": nights[bug.earliest.first_seen],
        "last_seen": nights[bug.last_seen],
        "stack": {
            "frames": failure.frames,
            "managed_stack": failure.managed_stack,
            "python_stack": failure.python_stack,
            "allocated_at": failure.allocated_at,
            "freed_at": failure.freed_at,
        },
        "rerun": occurrence.rerun,
        "report": links.to(bug.leading, bug.leading.last_seen),
        "first_report": links.to(bug.earliest, bug.earliest.first_seen),
    }


def _cell_bug(bug: CellBug, nights: list[_Fields], links: NightLinks) -> _Fields:
    scenario, environment, platform, python = bug.cell_history.key
    _, failed, runs = bug.latest
    clean = bug.clean_since
    return {
        "scenario": scenario,
        "environment": environment,
        "platform": platform,
        "python": python or None,
        "signature": bug.failure.signature,
        "status": bug.status,
        "accepted": bug.is_accepted,
        "reason": bug.occurrence.reason if bug.is_accepted else None,
        "trend": bug.trend,
        "first_seen": nights[bug.first_seen],
        "last_seen": nights[bug.last_seen],
        "last_clean": None if bug.last_clean is None else nights[bug.last_clean],
        "changes": [change._asdict() for change in bug.changes],
        "scenario_edited": bug.was_edited,
        "went_with_an_edit": bug.went_with_an_edit,
        "latest": nights[bug.latest.night] | {"failed": failed, "runs": runs, "interval": interval(failed, runs)},
        "clean_since": {"nights": len(clean), "runs": sum(night.runs for night in clean)},
        "rerun": bug.occurrence.rerun,
        "report": links.to(bug, bug.last_seen),
    }

"""The `explore` command, which says whether a crash can be reproduced, under what condition and in which order."""

import json
import shlex
import sys
from dataclasses import asdict, replace
from typing import Any

from crash_harness.cli.case import Case, open_case, say, until_interrupted
from crash_harness.cli.consent import will_confine
from crash_harness.cli.options.investigating import ExploreOptions
from crash_harness.engine.reported_versions import differences_from_report, versions_that_run
from crash_harness.engine.rerun import rerun_command
from crash_harness.investigate.drafts import Drafts
from crash_harness.investigate.explore import UNKNOWN, Exploration
from crash_harness.investigate.reproduce.releases import reported_releases, with_reported_releases
from crash_harness.investigate.reproduce.search import CrashSearch, FoundCrash, UntriedWay
from crash_harness.model.plan import Task
from crash_harness.model.text import one_line, plural
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report import wording
from crash_harness.report.attempts import CHECKER_CAVEAT, comparison
from crash_harness.report.lines import Line, block, command_line
from crash_harness.report.terminal import Terminal
from crash_harness.system.host import PLATFORM

_DIAGNOSIS_FIELDS = ("outcome", "signal", "cause", "module", "symbol", "signature", "explanation")
_LONGEST_ASIDE = 80  # A crash that is not the answer gets only this much of its signature.


def explore_command(options: ExploreOptions) -> int:
    with open_case(options, is_confined=will_confine("explore", options.unconfined)) as case:
        first = case.trials.first_failing(case.scenario, case.environments)
        case.trials.stop_if_a_write_was_refused(first)
        if not (options.environment or any(options.columns) or case.suite_row or case.scenario.reported):
            first = with_reported_releases(case.trials, first, options.conditions)
        search = CrashSearch(case.trials, Drafts(case.scenario, case.project), first)
        if case.suite_row and case.needs_other_tests:
            orders = case.suite_row.explore(case.trials, first)
            code, verdict = ExitCode.OK, ExitCode.REGRESSION
        else:
            code = until_interrupted(case, lambda: search.run(options.budget))
            explorer = search.explorer()
            orders, verdict = explorer.answer(), explorer.verdict()
        found = search.reproduction()
        if not code:
            case.trials.require_the_same_unconfined(first)
            if found and found.trial is not first and not found.way.reorders:
                case.trials.require_the_same_unconfined(found.trial)
        column = case.trials.engine.setup(first.environment).column
    untried = search.untried()
    if reported := case.scenario.reported:
        obstacles = [*reported.gaps, *differences_from_report(case.scenario, first.environment, column)]
        untried += [] if found else [UntriedWay("as reported", obstacle) for obstacle in obstacles]
    elif not found and (releases := reported_releases(first)):
        untried.append(
            UntriedWay("with its `crashed_with`", f"the column lacks it; give --with {shlex.quote(releases)}")
        )
    if options.json:
        print(json.dumps(asdict(orders) | _as_json(search, untried, case), indent=2))
    else:
        _print_orders(orders, case)
        versions = versions_that_run(case.scenario, first.environment, column) if reported else []
        _print_answer(search, untried, versions, case)
    if options.strict and not code:
        # Many sound packages need AVX or enough memory, so such a crash blocks only if it is the reported one.
        return ExitCode.REGRESSION if found and (found.is_reported or not found.way.is_unusual) else verdict
    return code


def _rerun(found: FoundCrash, case: Case) -> str:
    task = Task(found.trial.scenario, found.trial.environment, found.runs_to_show_it)
    if case.scenario.reported or task.environment.covers(case.scenario.name, PLATFORM):
        return rerun_command(task, case.project, case.suite_row.other_tests if case.suite_row else ())
    # `run` keeps to a column's `only`, `except` and `platforms`, so only `explore` can show this crash again.
    _, _, *words = shlex.split(rerun_command(replace(task, scenario=case.scenario), case.project))
    return shlex.join(["crash-harness", "explore", *(word for word in words if word != "--pytest")])


def _as_json(search: CrashSearch, untried: list[UntriedWay], case: Case) -> dict[str, Any]:
    found = search.reproduction()
    return {
        "reproduced": found is not None,
        "rerun": _rerun(found, case) if found else None,
        "crash": _crash_as_json(found) if found else None,
        "tried": list(map(asdict, search.tried())),
        "not_tried": list(map(asdict, untried)),
    }


def _crash_as_json(found: FoundCrash) -> dict[str, Any]:
    return {
        "condition": _condition_of(found),
        "runs": found.trial.runs,
        "failed": found.crashed_runs,
        "is_reported": found.is_reported,
        **{name: getattr(found.failure, name) for name in _DIAGNOSIS_FIELDS},
    }


def _print_orders(orders: Exploration, case: Case) -> None:
    say(f"Steps, in {orders.environment}:")
    for number, label in enumerate(orders.steps, 1):
        say(f"{number} {label}", indent="  ")
    say("Orders (all that the names allow):" if orders.exhaustive else "Orders (--budget allows more):")
    for order in orders.orders:
        line = f"{' '.join(map(str, order.order))}: {order.outcome}, {order.failed} of {order.runs} failed"
        if order.signature:
            line += f": {order.signature}"
        say(line, indent="  ")
    say()
    finding = orders.finding
    if finding.startswith(UNKNOWN):  # Alone, the word seems to say that the crash itself is unknown.
        finding = f"whether the order matters is unknown, since {finding.removeprefix(UNKNOWN)}"
    say(f"{case.scenario.name}: {finding}")
    say()


def _print_answer(search: CrashSearch, untried: list[UntriedWay], versions: list[str], case: Case) -> None:
    found = search.reproduction()
    ran_with = block("with", [_shown(", ".join(versions))] if versions else [])
    if found is None:
        facts = ran_with + _attempts(search, untried) + _other_crashes(search, case)
        title = "Not tried: fill in or correct the scaffold first" if search.is_unfinished else "Not reproduced"
        Terminal(sys.stdout).print_facts(title, facts)
        return
    labels = [step.label for step in found.trial.scenario.steps]
    facts = wording.failure_facts(found.failure, labels, frames=5, output=0)
    facts += _comparison(found, search.reported.description, case)
    facts += ran_with
    if found.is_reported is False:
        facts += _attempts(search, untried)
    facts += _other_crashes(search, case)
    facts.append(command_line("rerun", _rerun(found, case)))
    title = f"Reproduced {_condition_of(found)}, {plural(found.crashed_runs, 'run')} of {found.trial.runs:,}"
    Terminal(sys.stdout).print_facts(title, facts)


def _other_crashes(search: CrashSearch, case: Case) -> list[Line]:
    lines = []
    wanted = "was reported" if case.scenario.reported else "`expect` describes"
    for other in search.unrelated():
        signature = one_line(other.failure.signature, _LONGEST_ASIDE)
        text = f"the crash {other.way.title} is real, but is not the one that {wanted}: {signature}"
        lines += [Line("also", _shown(text)), command_line("", _rerun(other, case))]
    return lines


def _condition_of(found: FoundCrash) -> str:
    order = " ".join(map(str, found.trial.scenario.order))
    return found.way.title.replace("in other orders", f"in the order {order}" if order else "as written")


def _comparison(found: FoundCrash, expected: str | None, case: Case) -> list[Line]:
    """Says how the crash compares with `expect`. Only a scaffold's `expect` stands for somebody's report."""
    has_checker = bool(found.trial.environment.checker)
    if case.scenario.reported:
        text = comparison(expected, bool(found.is_reported), has_checker)
        if expected is None and found.way.is_unusual:
            text += "; few users meet this condition, so compare the two yourself"
        return [Line("report", text)]
    if expected is None:
        return [Line("note", "few users meet this condition")] if found.way.is_unusual else []
    if found.is_reported:
        return [Line("expect", f"it is the crash that `expect` describes: {expected}")]
    text = f"it is not the crash that `expect` describes, which is: {expected}"
    if has_checker:
        text += f"; {CHECKER_CAVEAT}"
    return [Line("expect", text)]


def _attempts(search: CrashSearch, untried: list[UntriedWay]) -> list[Line]:
    tried = []
    crashes = [crash for crash in (search.reproduction(), *search.unrelated()) if crash]
    shown = {crash.failure.signature for crash in crashes}
    for way in search.tried():
        ending = f", of which {way.failed:,} failed" if way.failed else " passed"
        if way.signature and way.signature not in shown:
            shown.add(way.signature)
            ending += f": {one_line(way.signature, _LONGEST_ASIDE)}"
        tried.append(f"{way.condition}: {plural(way.runs, 'run')}{ending}")
    by_reason: dict[str, list[str]] = {}
    for each in untried:
        by_reason.setdefault(each.reason, []).append(each.condition)
    obstacles = [f"could not be tried {', or '.join(ways)}: {reason}" for reason, ways in by_reason.items()]
    return block("tried", list(map(_shown, tried))) + block("but", list(map(_shown, obstacles)))


def _shown(text: str) -> str:
    return one_line(text, 800)

"""The `accept` command, which writes the `expect` entries that cover one failure into a scenario's file."""

import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from crash_harness.cli.options.gating import AcceptOptions
from crash_harness.documents.document import Node, parse_document, read_bytes, shown
from crash_harness.documents.editing import NotEditable, as_block, index_of_item, with_items_first, with_values_replaced
from crash_harness.documents.shapes import entries as entries_of
from crash_harness.judge.acceptance import Entries, UnexpectedFailure, by_bug, with_scenarios
from crash_harness.judge.expectations import callers_of
from crash_harness.judge.statistics import exceeds_accepted_rate, is_below_accepted_rate
from crash_harness.model.errors import BadInput, suggest
from crash_harness.model.naming import TEST_MARK, family_of, is_test_named, names_column
from crash_harness.model.plan import Project, Scenario
from crash_harness.model.results import Cell, Column, Results
from crash_harness.model.text import one_line, plural, printable
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report.storage import load_results
from crash_harness.spec.discovery import is_scenario_file, load_scenarios, open_project
from crash_harness.spec.scenario import read_scenarios, rows_of

_MOST_NAMED = 3
_UPDATED_KEYS = ("rate", "reason", "issue")


def accept_command(options: AcceptOptions) -> int:
    reason = " ".join(options.reason.split())
    if not reason:
        raise BadInput("--reason is empty; say why this failure may stay")
    remarks = {"reason": reason} | ({"issue": options.issue.strip()} if options.issue else {})
    results = load_results(options.results)
    project, scenarios = _named_rows(options, results)
    path = _only_file(scenarios, options.scenario)
    bugs = by_bug(_unexpected(results, scenarios, options))
    bug = [sighting for sighting in _chosen(bugs, options.bug) if not sighting.is_accepted]
    if not bug:
        print(printable(f"{shown(path)} already accepts this, so nothing was written."))
        return ExitCode.OK
    _refuse_if_unsure(bug, results)

    params = {row.variant: row.params for row in rows_of(path)}
    entries = Entries(project, results, params).covering(bug, remarks)
    if updated := _with_new_rates(path, entries, bug, project):
        _replace(path, updated)
        print(printable(f"Updated the accepted rate in {shown(path)} to {', '.join(_rates_of(entries))}."))
    else:
        _replace(path, _with_new_entries(path, entries, bug, project))
        print(printable(f"Added to `expect` in {shown(path)}:\n{as_block(entries, 2)}"), end="")
    if others := [other for other in _unaccepted(bugs) if bug[0] not in other]:
        print(f"{plural(len(others), 'other failure')} there will still block.")
    return ExitCode.OK


def _named_rows(options: AcceptOptions, results: Results) -> tuple[Project, list[Scenario]]:
    """Reads the rows that were asked for. Only the results know the file of a row from outside the project."""
    project = open_project(options.config, [options.scenario])
    try:
        return project, load_scenarios(project, [options.scenario])
    except BadInput:
        name = family_of(options.scenario)
        file = _file_that_was_run(name, results)
        if file is None:
            raise
    project = open_project(options.config, [file])
    rows = load_scenarios(project, [file + options.scenario.removeprefix(name)])
    return project, [replace(row, name=name + row.variant) for row in rows]


def _file_that_was_run(name: str, results: Results) -> str | None:
    """Returns the file that the rerun command of a scenario's cell names, if that file is here."""
    for cell in results.cells:
        if cell.rerun and family_of(cell.scenario) == name:
            variant = cell.scenario.removeprefix(name)
            paths = [word.removesuffix(variant) for word in shlex.split(cell.rerun)[2:] if word.endswith(variant)]
            if paths and os.path.exists(paths[0]):
                return paths[0]
    return None


def _only_file(scenarios: Sequence[Scenario], asked: str) -> Path:
    paths = {scenario.path for scenario in scenarios}
    if len(paths) != 1:
        raise BadInput(f"{asked} stands for {plural(len(paths), 'scenario file')}; accept takes one")
    (path,) = paths
    if scenarios[0].reported:
        raise BadInput(f"{shown(path)} is a scaffold, whose `expect` is the report; take out `reported`, and run it")
    if path.is_dir() or not is_scenario_file(path):
        keys = "pytest: [PATH]" if scenarios[0].is_suite else "steps: [{script: PATH}]"
        raise BadInput(f"{shown(path)} is no YAML file to hold an `expect`; write one with `{keys}`, and run that")
    return path


def _unexpected(results: Results, scenarios: Sequence[Scenario], options: AcceptOptions) -> list[UnexpectedFailure]:
    by_name = {scenario.name: scenario for scenario in scenarios}
    cells = [(cell, scenario) for cell in results.cells if (scenario := _scenario_of(cell, by_name))]
    if not cells:
        hint = suggest(options.scenario, sorted({cell.scenario for cell in results.cells}))
        raise BadInput(f"{options.results} has no result for {options.scenario}{hint}")
    for name in options.environments:
        if not any(names_column(name, cell.column) for cell, _ in cells):
            hint = suggest(name, sorted({cell.environment for cell, _ in cells}))
            raise BadInput(f"{options.results} has no result for {options.scenario} in '{name}'{hint}")

    columns = {column.key: column for column in results.environments}
    seen = []
    for cell, scenario in cells:
        if not options.environments or any(names_column(name, cell.column) for name in options.environments):
            column = columns.get(cell.column) or Column(*cell.column)
            seen += [UnexpectedFailure(failure, cell, column, scenario) for failure in cell.findings]
    sightings = [each for each in seen if not each.failure.expected or exceeds_accepted_rate(each.failure, each.cell)]
    # A rate that has fallen blocks nothing, so it is updated only when nothing else is left to accept.
    sightings = sightings or [each for each in seen if is_below_accepted_rate(each.failure, each.cell)]
    if not sightings:
        notes = [cell.note for cell, _ in cells if cell.verdict.is_regression and cell.note]
        why = f": {one_line(notes[0])}" if notes else ""
        raise BadInput(f"{options.scenario} has no unexpected failure there to accept{why}")
    return sightings


def _scenario_of(cell: Cell, scenarios: dict[str, Scenario]) -> Scenario | None:
    name, _, test = cell.scenario.partition(TEST_MARK)
    scenario = scenarios.get(cell.scenario) or scenarios.get(name)
    if scenario and scenario.wanted_tests and not any(is_test_named(test, each) for each in scenario.wanted_tests):
        return None
    return scenario


def _unaccepted(bugs: list[list[UnexpectedFailure]]) -> list[list[UnexpectedFailure]]:
    return [bug for bug in bugs if not all(sighting.is_accepted for sighting in bug)]


def _chosen(bugs: list[list[UnexpectedFailure]], number: int | None) -> list[UnexpectedFailure]:
    """Returns the bug that --bug names, or else the only unaccepted one. Accepted bugs keep their numbers."""
    if number and number <= len(bugs):
        return bugs[number - 1]
    unaccepted = _unaccepted(bugs)
    if not number and len(unaccepted) < 2:
        return unaccepted[0] if unaccepted else []
    lines = [
        f"there are {plural(len(bugs), 'unexpected failure')}; choose one with --bug N, or with -e or a row's name"
    ]
    for index, bug in enumerate(bugs, 1):
        failure = bug[0].failure
        places = [f"{each.cell.scenario} in {each.cell.environment}" for each in bug[:_MOST_NAMED]]
        if len(bug) > _MOST_NAMED:
            places.append(plural(len(bug) - _MOST_NAMED, "more cell"))
        lines.append(f"  {index}. " + one_line(f"{failure.signal or ''} {failure.signature}"))
        if callers := callers_of(failure):
            lines.append(f"     called from {one_line(callers)}")
        lines.append(f"     {one_line(', '.join(places))}")
    raise BadInput("\n".join(lines))


def _refuse_if_unsure(bug: Sequence[UnexpectedFailure], results: Results) -> None:
    steps = {info.name: info.steps for info in results.scenarios}
    for sighting in bug:
        identity, scenario = sighting.failure.identity, sighting.scenario
        if identity and identity.weakness:
            raise BadInput(
                f"no entry could tell this failure from another, because {identity.weakness}; "
                "to accept all such failures, write the `expect` by hand"
            )
        now = [printable(step.label) for step in scenario.steps]
        if not scenario.is_suite and list(map(printable, steps.get(scenario.name, now))) != now:
            raise BadInput(f"the steps of {scenario.name} have changed since that run; run it again first")


def _accepts(data: bytes, path: Path, bug: Sequence[UnexpectedFailure], project: Project) -> bool:
    """Returns whether the edited file would expect the bug. An edit is written only if it passes this check."""
    scenario = bug[0].scenario
    name = scenario.name.removesuffix(scenario.variant)
    rows = read_scenarios(path, name, project, parse_document(data, shown(path)))
    return all(sighting.is_accepted for sighting in with_scenarios(bug, rows))


def _rates_of(entries: list[Node]) -> list[str]:
    return [str(entries_of(entry, "expect")["rate"].value) for entry in entries]


def _with_new_rates(
    path: Path, entries: list[Node], bug: Sequence[UnexpectedFailure], project: Project
) -> bytes | None:
    """Returns the file with new rates in the entries that an earlier `accept` wrote for these cells, if it has any."""
    data = read_bytes(path)
    for entry in entries:
        values = {key: value for key, value in entries_of(entry, "expect").items() if key in _UPDATED_KEYS}
        index = index_of_item(data, "expect", entry, ignoring=(*_UPDATED_KEYS, "flaky", "also"))
        if index is None or "rate" not in values:
            return None
        try:
            data = with_values_replaced(data, "expect", index, values)
        except NotEditable:
            return None
    return data if _accepts(data, path, bug, project) else None


def _with_new_entries(path: Path, entries: list[Node], bug: Sequence[UnexpectedFailure], project: Project) -> bytes:
    with suppress(NotEditable):
        data = with_items_first(read_bytes(path), "expect", entries)
        if _accepts(data, path, bug, project):
            return data
    advice = "cannot be edited safely, so nothing was written. Put this first in its `expect`"
    raise BadInput(f"{shown(path)}:1: {advice}:\n{as_block(entries, 2).rstrip()}")


def _replace(path: Path, data: bytes) -> None:
    """Replaces the file atomically and keeps its mode. If the path is a symbolic link, its target is replaced."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        draft.write_bytes(data)
        shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

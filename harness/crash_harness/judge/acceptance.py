"""Builds the narrowest `expect` entries that cover one failure of a run, for `accept` to write."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from packaging.utils import canonicalize_name

from crash_harness.diagnose.identity.faults import difference
from crash_harness.diagnose.identity.races import calls_of
from crash_harness.documents.document import Node, node_of
from crash_harness.judge.expectations import callers_of, expectations_for, expects_failure, is_among_tests, marked
from crash_harness.judge.statistics import exceeds_accepted_rate, is_below_accepted_rate
from crash_harness.model.errors import BadInput
from crash_harness.model.frame import Point
from crash_harness.model.naming import TEST_MARK
from crash_harness.model.plan import Expectation, Project, Scenario
from crash_harness.model.results import Cell, CellKey, Column, Failure, Results
from crash_harness.model.vocabulary import Phase


@dataclass(frozen=True)
class UnexpectedFailure:
    """A failure that its run did not expect, or not at that rate. `scenario` is read from the file as it is now."""

    failure: Failure
    cell: Cell
    column: Column
    scenario: Scenario

    @property
    def variant(self) -> str:
        return self.cell.scenario.removeprefix(self.scenario.name.removesuffix(self.scenario.variant))

    @property
    def expectations(self) -> list[Expectation]:
        return expectations_for(self.scenario.expect, self.variant, self.column)

    @property
    def is_accepted(self) -> bool:
        failure = marked(self.failure, self.expectations)
        cell = replace(self.cell, failures=tuple(marked(each, self.expectations) for each in self.cell.failures))
        has_another_rate = exceeds_accepted_rate(failure, cell) or is_below_accepted_rate(failure, cell)
        return bool(failure.expected) and not has_another_rate


def by_bug(sightings: Sequence[UnexpectedFailure]) -> list[list[UnexpectedFailure]]:
    """Groups the failures that one `expect` entry can describe."""
    groups = defaultdict(list)
    faults_by_signature: dict[str, list[Point | None]] = defaultdict(list)
    for sighting in sightings:
        failure = sighting.failure
        # Another column's build may have other instructions for the same fault, so the first match stands for all.
        seen = faults_by_signature[failure.signature]
        seen.append(_fault(failure))
        fault = next(each for each in seen if difference(each, seen[-1]) is None)
        place = (failure.step, fault, _other_threads(failure), *_origin(failure).items())
        groups[failure.outcome, failure.signature, place].append(sighting)
    return list(groups.values())


def _fault(failure: Failure) -> Point | None:
    return failure.identity.fault if failure.identity else None


def _other_threads(failure: Failure) -> tuple[str, ...]:
    return failure.identity.other_threads if failure.identity else ()


def _origin(failure: Failure) -> dict[str, str]:
    """Returns what tells apart two bugs that end in the same function, such as two callers that pass it NULL."""
    identity = failure.identity
    if identity is None:
        return {}
    origin = {
        "program": identity.program,
        "called_from": callers_of(failure),
        "called_through": " < ".join(identity.called_through),
        "wrong_value": identity.wrong_value,
        "command_line": identity.command_line,
    }
    return {key: text for key, text in origin.items() if text}


class Entries:
    """Builds the entries for one scenario file. `params` maps each row's variant to the values of its parameters."""

    def __init__(self, project: Project, results: Results, params: Mapping[str, dict[str, Node]]) -> None:
        self._project = project
        self._results = results
        self._params = params

    def covering(self, bug: Sequence[UnexpectedFailure], remarks: dict[str, str]) -> list[Node]:
        """Returns the entries that accept a bug. Cells share an entry only if that entry takes in no other cell."""
        counts: Counter[CellKey] = Counter()
        for sighting in bug:
            counts[sighting.cell.key] += sighting.failure.count
        entries = [self._entry(sighting, counts[sighting.cell.key], remarks) for sighting in bug]
        for key in ("test", "environment"):
            entries = _joined(entries, key)
        return [node_of(entry) for entry in entries]

    def _entry(self, sighting: UnexpectedFailure, count: int, remarks: dict[str, str]) -> dict[str, Any]:
        failure, cell = sighting.failure, sighting.cell
        entry: dict[str, Any] = {"when": self._row(sighting) | self._column(sighting.column)}
        entry["outcome"] = str(failure.outcome)
        if failure.phase is Phase.EXIT:
            entry["phase"] = str(Phase.EXIT)
        elif failure.step:
            entry["step"] = failure.step
        entry |= self._race(failure) if failure.race else self._place(failure)
        # No `when` picks a suite's own cell from among its tests, which must still be free to pass.
        if cell.failed < cell.runs or failure.race or (sighting.scenario.is_suite and not sighting.variant):
            entry["flaky"] = True
        failed = min(count, cell.failed)
        # A failure that comes in every run cannot rise, so it needs a rate only to replace an earlier one.
        if 0 < failed < cell.runs or marked(failure, sighting.expectations).accepted_rate:
            entry["rate"] = f"{failed}/{cell.runs}"
        if any(map(expects_failure, sighting.expectations)):
            entry["also"] = True
        return entry | {key: self._literal(text) for key, text in remarks.items()}

    def _place(self, failure: Failure) -> dict[str, Any]:
        keys: dict[str, Any] = {"signature": self._literal(failure.signature)}
        keys |= {key: self._literal(text) for key, text in _origin(failure).items()}
        if fault := _fault(failure):
            keys["fault"] = self._fields_of(fault)
        if threads := _other_threads(failure):
            keys["other_threads"] = list(threads)
        return keys

    def _race(self, failure: Failure) -> dict[str, Any]:
        """Lists the places too, since the other threads may have left the library before a later death there."""
        keys: dict[str, Any] = {"race": list(map(self._literal, calls_of(failure)))}
        keys["signature"] = sorted({self._literal(place.signature) for place in failure.race})
        faults = [fault for place in failure.race if (fault := _fault(place))]
        if len(faults) == len(failure.race):
            keys["fault"] = list(map(self._fields_of, dict.fromkeys(faults)))
        if program := _origin(failure).get("program"):
            keys["program"] = self._literal(program)
        return keys

    def _fields_of(self, fault: Point) -> dict[str, Any]:
        fields = vars(fault) | {
            "source_text": fault.source_text and self._literal(fault.source_text),
            "calling_lines": [self._literal(line) for line in fault.calling_lines] or None,
            "later_offsets": list(fault.later_offsets) or None,
        }
        return {name: value for name, value in fields.items() if value is not None}

    def _literal(self, text: str) -> str:
        """Escapes each `${name}` in the text, so that no parameter is substituted there."""
        for name in next(iter(self._params.values())):
            text = text.replace(f"${{{name}}}", f"$${{{name}}}")
        return text

    def _row(self, sighting: UnexpectedFailure) -> dict[str, Any]:
        if not sighting.scenario.is_suite:
            values = self._params[sighting.variant]
            return {"params": values} if values else {}
        test = sighting.variant.removeprefix(TEST_MARK)
        if not test:
            return {}
        tests = {cell.scenario.partition(TEST_MARK)[2] for cell in self._results.cells} - {test}
        is_a_pattern = "*" in test or "?" in test or any(is_among_tests(other, [test]) for other in tests)
        return {"test": glob.escape(test) if is_a_pattern else test}

    def _column(self, column: Column) -> dict[str, Any]:
        listed = self._project.environments.get(column.name)
        when: dict[str, Any] = {"environment": column.name} if listed else {"versions": _versions_asked_for(column)}
        when["os"], _, when["arch"] = column.platform.partition("-")
        if column.checker and (listed is None or listed.checker != column.checker):
            when["checker"] = str(column.checker)
        if column.stress and (listed is None or listed.stress != column.stress):
            when["stress"] = str(column.stress)
        twins = [other for other in self._results.environments if other.key[:2] == column.key[:2]]
        # A column that names no Python may have the other build in another run, where this failure would be new.
        is_build_open = column.free_threaded and (listed is None or listed.python is None)
        if column.interpreter and (len(twins) > 1 or is_build_open):
            when["python"] = column.interpreter.rpartition(".")[0] + ("t" if column.free_threaded else "")
        return when


def _versions_asked_for(column: Column) -> dict[str, str]:
    """Returns the versions that stand for a column of --with, since the project has no name for such a column."""
    asked = " ".join([column.name, *column.local_packages])
    words = {canonicalize_name(word) for word in re.findall(r"[\w.-]+", asked)}
    words |= {canonicalize_name(file.partition("-")[0]) for file in column.local_packages}
    versions = {}
    for name, version in column.packages.items():
        short = re.split("[:/]", name)[-1]
        if canonicalize_name(short) in words and (numbers := re.match(r"\d+(\.\d+)*((a|b|rc)\d+|\.dev\d+)?", version)):
            versions[name] = f"=={numbers[0]}"
    if not versions:
        raise BadInput(f"the project has no column '{column.name}' for `when` to name; add it, and run that")
    return versions


def _joined(entries: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
    """Merges the entries that differ only in this key of their `when` into one entry with a list there."""
    groups = defaultdict(list)
    for entry in entries:
        others = {name: value for name, value in entry["when"].items() if name != key}
        groups[repr(entry | {"when": others}), key in entry["when"]].append(entry)
    joined = []
    for first, *rest in groups.values():
        values = list(dict.fromkeys(entry["when"].get(key) for entry in (first, *rest)))
        joined.append(first | {"when": first["when"] | {key: values}} if len(values) > 1 else first)
    return joined


def with_scenarios(bug: Sequence[UnexpectedFailure], scenarios: Sequence[Scenario]) -> list[UnexpectedFailure]:
    """Returns the same failures with the scenarios of the edited file."""
    by_name = {scenario.name: scenario for scenario in scenarios}
    return [replace(sighting, scenario=by_name[sighting.scenario.name]) for sighting in bug]

"""A scenario file."""

from pathlib import Path
from typing import Any

from harness.model.errors import suggest
from harness.model.plan import Condition, Expectation, Project, Scenario
from harness.model.vocabulary import Cause, Outcome, Phase
from harness.spec.declarations import declare
from harness.spec.document import Node, read_document, shown
from harness.spec.project import existing, with_here
from harness.spec.requirements import REQUIREMENTS, VERSION_RANGES, read_requirements
from harness.spec.shapes import (
    BOOLEAN,
    COUNT,
    DURATION,
    SIGNAL,
    SIZE,
    TEXT,
    VARIABLES,
    WORD,
    Shape,
    choice,
    later,
    many,
    named,
    record,
)
from harness.spec.steps import STEP, StepReader

_LEAST_MEMORY = 1 << 20


def _any_of(shape: Shape) -> Shape:
    return many(shape, at_least_one=True)


_WHEN = record(
    {
        "os": _any_of(choice(["linux", "macos"], {"darwin": "macos", "osx": "macos", "mac": "macos"})),
        "arch": _any_of(choice(["x86_64", "arm64"], {"x86-64": "x86_64", "amd64": "x86_64", "aarch64": "arm64"})),
        "environment": _any_of(later(TEXT)),
        "cpu": _any_of(TEXT),
        "python": VERSION_RANGES,
        "versions": named(VERSION_RANGES),
    }
)
_DETAILS = {
    "signal": _any_of(SIGNAL),
    "cause": _any_of(choice(Cause)),
    "phase": _any_of(choice(Phase)),
    "step": _any_of(COUNT),
    "module": _any_of(TEXT),
    "symbol": _any_of(TEXT),
    "signature": _any_of(TEXT),
    "output": _any_of(TEXT),
}
# An `error` or a skip says nothing about the library, so neither can be expected.
_OUTCOMES = _any_of(choice(outcome for outcome in Outcome if outcome not in (Outcome.ERROR, Outcome.SKIPPED)))
_EXPECTATION = record({"when": _WHEN, "outcome": _OUTCOMES, **_DETAILS, "flaky": BOOLEAN, "reason": TEXT})
SCENARIO = record(
    {
        "title": TEXT,
        "issue": TEXT,
        "tags": many(TEXT),
        "timeout": DURATION,
        "memory": later(SIZE),
        "repeat": COUNT,
        "env": VARIABLES,
        "declare": later(TEXT),
        "directory": later(WORD),
        "crashed_with": REQUIREMENTS,
        "steps": many(STEP, at_least_one=True),
        "expect": many(later(_EXPECTATION)),
    },
    required=("steps",),
)


def scenario_document(path: Path) -> Node:
    """A Python file stands for a scenario of one `script` step."""
    if path.suffix.lower() == ".py":
        step = Node({"script": Node(path.name, shown(path))}, shown(path))
        return Node({"steps": Node([step], shown(path))}, shown(path))
    return read_document(path)


def read_scenario(path: Path, name: str, project: Project, document: Node | None = None) -> Scenario:
    document = document or scenario_document(path)
    if document.typed is None:
        raise document.error("the file is empty; a scenario needs 'steps'")
    values = SCENARIO.read(document, "a scenario")
    here = existing(values.pop("directory"), path.parent, directory=True) if "directory" in values else path.parent
    if "memory" in values:
        node = values["memory"]
        values["memory"] = int(SIZE.read(node, "memory"))
        if values["memory"] < _LEAST_MEMORY:
            raise node.error(f"'memory' is only {values['memory']} bytes; give a unit, as in 512M")
    reader = StepReader(project, here, values["steps"], values.pop("declare", None))
    values["steps"] = reader.read()
    values["env"] = with_here(values.get("env", {}), here)
    values["crashed_with"] = read_requirements(values.get("crashed_with", ()), here)
    values["expect"] = tuple(_expectation(node, project) for node in values.get("expect", ()))
    if reader.needs_c:
        declarations = declare(*reader.declare)
        values |= {"declare": reader.declare, "compiled": declarations.compiled, "functions": declarations.functions}
    return Scenario(name, path, here, **values)


def _expectation(node: Node, project: Project) -> Expectation:
    values: dict[str, Any] = _EXPECTATION.read(node, "expect")
    when = values.pop("when", {})
    for item in when.get("environment", ()):
        if item.value not in project.environments:
            raise item.error(f"unknown environment '{item.value}'{suggest(item.value, project.environments)}")
    when["environment"] = tuple(item.value for item in when.get("environment", ()))
    details = {key: values.pop(key) for key in _DETAILS if key in values}
    if not details and "outcome" not in values:
        raise node.error("an entry in 'expect' needs an 'outcome'")
    if details and values.get("outcome") == (Outcome.PASS,):
        raise node.error(f"a pass has no '{next(iter(details))}'")
    return Expectation(Condition(**when), details=details, **values)

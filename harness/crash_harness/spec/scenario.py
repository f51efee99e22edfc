"""Reads a scenario file into its rows."""

import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from crash_harness.documents.document import Node, read_document, shown
from crash_harness.documents.paths import existing
from crash_harness.documents.shapes import (
    ANY,
    BOOLEAN,
    COUNT,
    DURATION,
    SIZE,
    TEXT,
    VARIABLES,
    WORD,
    Shape,
    later,
    many,
    record,
)
from crash_harness.model.plan import Project, Scenario, Step
from crash_harness.runtimes import RUNTIMES
from crash_harness.runtimes.scope import Scope
from crash_harness.spec.build_files import is_build_file, suite_document
from crash_harness.spec.columns import with_here
from crash_harness.spec.expectations import EXPECTATION, read_expectation
from crash_harness.spec.includes import ExpandedSteps, Expander
from crash_harness.spec.nodes import directory_of, entry, items_of
from crash_harness.spec.reported import REPORTED
from crash_harness.spec.requirements import REQUIREMENTS, read_requirements
from crash_harness.spec.rows import ROW_SOURCES
from crash_harness.spec.rows.binary_files import read_binary_check
from crash_harness.spec.rows.row import Row
from crash_harness.spec.steps import read_steps, step_shape

_LEAST_MEMORY = 1 << 20
_KEYS_OF_SUITES = {
    "isolate": BOOLEAN.described(
        "In a suite, `false` leaves out the pass in which each test runs with no other before it. The default is "
        "`true`."
    ),
    "tests": many(WORD, at_least_one=True).described(
        "A suite keeps only the tests that have these ids. `minimize` writes this key."
    ),
}
_KEYS = {
    "title": TEXT.described("The reports show this line beside the scenario's name."),
    "issue": TEXT.described("The reports show this address or name of the bug's entry in a tracker."),
    "tags": many(TEXT).described(
        "These words label the scenario in the reports. `-k` looks in tags as well as in names."
    ),
    "timeout": DURATION.described(
        "A run that uses up this time is a `hang`. Write `30`, `30s` or `2m`; the default is 60 s. In a suite, each "
        "test gets this time, and so do the collection and the exit."
    ),
    "memory": later(SIZE).described(
        "All of a run's processes together may have this much resident memory, such as `512M` or `2G`. Shared pages "
        "count once. On macOS the limit holds for each process by itself. A run that exceeds the limit fails with "
        "the cause `out-of-memory`."
    ),
    "repeat": COUNT.described("Each cell is run this many times. The default is 1, and `--repeat` replaces it."),
    "env": VARIABLES.described(
        "These variables are set on top of the column's. `$NAME` works as it does in a column's `env`, and `${here}` "
        "is the scenario's directory."
    ),
    "declare": later(TEXT).described(
        "These C declarations say which functions and types the steps may use. A declaration replaces a library's "
        "declaration of the same name."
    ),
    "directory": later(WORD).described(
        "Relative paths and `${here}` start from this directory. The default is the directory of the scenario's file."
    ),
    "working_directory": later(WORD).described(
        "Each run starts in this directory, which is relative to `directory`. The default is the run's own empty "
        "scratch directory."
    ),
    "crashed_with": REQUIREMENTS.described(
        "The scenario is known to crash or hang with these packages. `run --prove` installs them, to show that the "
        "scenario still catches that bug."
    ),
    "reported": REPORTED,
    **{key: later(shape) for key, shape in _KEYS_OF_SUITES.items()},
    "steps": many(ANY, at_least_one=True),
    "expect": many(later(EXPECTATION)).described(
        "These entries describe the failures that are known. The first entry whose `when` holds applies. Where no "
        "entry applies, the scenario should pass."
    ),
}


def _second_spelling(node: Node, key: str) -> None:
    """Refuses a row source's key. The source has removed one spelling already, so this must be a duplicate."""
    raise node.error(f"duplicate key '{key}', in two letter cases")


_ROW_KEYS = {key: shape for source in ROW_SOURCES for key, shape in source.keys.items()}
_ROW = record(_KEYS | dict.fromkeys(_ROW_KEYS, Shape(_second_spelling, {})), required=("steps",))
_ROW_WITHOUT_STEPS = record(_KEYS)


@dataclass(frozen=True)
class Draft:
    """A row that has its includes and parameters in place, and has not been checked yet."""

    row: Row
    here: Path
    expansion: ExpandedSteps


def scenario_schema() -> dict[str, object]:
    steps = many(step_shape()).described(
        "A run takes these steps in order, in a process in which nothing has touched the library yet. This is the "
        "only key that is required, unless a suite or `binary` takes its place."
    )
    keys = _KEYS | _ROW_KEYS | {"steps": steps}
    instead_of_steps = [key for key in _ROW_KEYS if key != "params"]
    one_of = [{"required": [key]} for key in ("steps", *instead_of_steps)]
    return record(keys).schema | {"type": "object", "oneOf": one_of}


def script_suffixes() -> list[str]:
    return [suffix for runtime in RUNTIMES.values() for suffix in runtime.script_suffixes]


def read_scenarios(path: Path, name: str, project: Project, document: Node | None = None) -> list[Scenario]:
    """Returns a scenario for each of the file's rows."""
    return [read_draft(draft, path, name, project) for draft in drafts_of(path, document)]


def variants_of(path: Path) -> list[str]:
    """Returns the suffixes that name a file's rows, without reading their steps."""
    return [row.variant for row in rows_of(path)]


def rows_of(path: Path, document: Node | None = None) -> list[Row]:
    document = document or _document_of(path)
    if document.typed is None:
        raise document.error("the file is empty; a scenario needs 'steps'")
    source = next(source for source in ROW_SOURCES if source.claims(document))
    return source.rows(document)


def drafts_of(path: Path, document: Node | None = None) -> list[Draft]:
    read_included = cache(read_document)
    drafts = []
    for row in rows_of(path, document):
        here = directory_of(row.document, path.parent)
        steps = entry(row.document, "steps")
        expansion = Expander(path, here, row.params, read_included).expand(items_of(steps) if steps else [])
        drafts.append(Draft(row, here, expansion))
    return drafts


def read_draft(draft: Draft, path: Path, name: str, project: Project) -> Scenario:
    values = (_ROW_WITHOUT_STEPS if draft.row.binary else _ROW).read(draft.row.document, "a scenario")
    declarations = [later(TEXT).read(node, "declare") for node in draft.expansion.declarations]
    if "declare" in values:
        declarations.append(values["declare"])
    scope = Scope(project.libraries, draft.row.params, declarations)
    scope.project_root = project.root
    scope.tests_start_in = draft.here if "directory" in values else project.root
    steps = read_steps(draft.expansion.steps, draft.here, scope)
    scope.here = draft.here
    for step, node in zip(steps, draft.expansion.steps, strict=True):
        if step.is_test and not draft.row.is_suite:
            raise node.error("a suite is not a step; put its key at the top of the file, in place of 'steps'")
    plain_values = {key: values[key] for key in ("title", "issue", "tags", "timeout", "repeat") if key in values}
    start = values.get("working_directory")
    for key in _KEYS_OF_SUITES:
        if key in values and not draft.row.is_suite:
            raise values[key].error(f"'{key}' goes with a suite of tests, and not with 'steps'")
    suite_values = {key: shape.read(values[key], key) for key, shape in _KEYS_OF_SUITES.items() if key in values}
    return Scenario(
        name + draft.row.variant,
        path,
        draft.here,
        _with_lines(steps, draft),
        variant=draft.row.variant,
        params={key: scope.parameter(node) for key, node in draft.row.params.items()},
        included=tuple(draft.expansion.files),
        memory=_memory(values["memory"]) if "memory" in values else None,
        env=with_here(values.get("env", {}), draft.here),
        working_directory=existing(start, draft.here, directory=True) if start else None,
        crashed_with=read_requirements(values.get("crashed_with", ()), draft.here),
        reported=values.get("reported"),
        expect=tuple(read_expectation(node, project) for node in values.get("expect", ())),
        declare=scope.declare,
        declarations=scope.declarations,
        is_suite=draft.row.is_suite,
        isolate=suite_values.get("isolate", True),
        kept_tests=tuple(suite_values.get("tests", ())),
        unrun_code=next((step.unrun_code for step in steps if step.unrun_code and not step.instruction.raises), None),
        binary=read_binary_check(draft.row.binary, draft.here) if draft.row.binary else None,
        **plain_values,
    )


def _with_lines(steps: tuple[Step, ...], draft: Draft) -> tuple[Step, ...]:
    """Gives each step its line. A step from an included file gets the line on which the scenario's steps begin."""
    document = draft.row.document
    start = entry(document, "steps") or document
    lines = [node.line if node.file == document.file else start.line for node in draft.expansion.steps]
    return tuple(replace(step, line=line) for step, line in zip(steps, lines, strict=True))


def pytest_document(path: Path) -> Node:
    """Returns the scenario document that runs a file or a directory of tests as a suite."""
    return Node({"pytest": Node(path.name, shown(path))}, shown(path))


def _document_of(path: Path) -> Node:
    """Reads a scenario file. A script stands for a scenario of one step, which starts in the current directory."""
    if path.suffix.lower() in script_suffixes():
        step = Node({"script": Node(path.name, shown(path))}, shown(path))
        start = Node(os.path.relpath(Path.cwd(), path.parent.resolve()), shown(path))
        return Node({"working_directory": start, "steps": Node([step], shown(path))}, shown(path))
    return suite_document(path) if is_build_file(path) else read_document(path)


def _memory(node: Node) -> int:
    size = int(SIZE.read(node, "memory"))
    if size < _LEAST_MEMORY:
        raise node.error(f"'memory' is only {size} bytes; give a unit, as in 512M")
    return size

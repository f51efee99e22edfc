"""Reads `node` and `node-test` steps, and JavaScript files."""

from dataclasses import replace
from pathlib import Path

from crash_harness.documents.shapes import TEXT, WORD, later, many, record
from crash_harness.model.plan import Step
from crash_harness.runtimes.driven.code_steps import RAISES, StepMaker
from crash_harness.runtimes.driven.statements import Statement, is_name, statements_of
from crash_harness.runtimes.driven.syntax import text_of, tokens_in
from crash_harness.runtimes.node import NodeJs
from crash_harness.runtimes.node.grammar import JAVASCRIPT_GRAMMAR
from crash_harness.runtimes.node.suites.files import find_files
from crash_harness.runtimes.node.suites.steps import suite_step
from crash_harness.runtimes.node.unrun import why_main_is_not_run
from crash_harness.runtimes.scope import Scope, WrittenStep

_TEST_PATHS = many(later(WORD), at_least_one=True)
_CODE = later(TEXT).described(
    "This step runs JavaScript. All of a scenario's `node` steps are the body of one async function, in one new Node "
    "process."
)
SHAPES = {"node": record({"node": _CODE, "raises": RAISES}, required=("node",))}


class NodeReader:
    """Reads one scenario's Node steps. It checks no syntax, since that check takes a column's Node."""

    def __init__(self, scope: Scope) -> None:
        self._steps = StepMaker(NodeJs.name, scope)
        self._project_root = scope.project_root
        self._scripts: set[Path] = set()

    def read(self, written: WrittenStep) -> Step:
        if written.key.lower() == "node-test":
            return self._suite(written)
        if written.key.lower() == "script":
            step, path = self._steps.script(written)
            if path in self._scripts:
                raise written.node.error(f"Node runs {path.name} only once in a process; use `run: [node, FILE]`")
            self._scripts.add(path)
            return replace(step, unrun_code=why_main_is_not_run(path))
        values = SHAPES["node"].read(written.node, "a node step")
        statements = statements_of(str(values["node"].value), JAVASCRIPT_GRAMMAR)
        return self._steps.code(values, written, statements, set[str]().union(*map(_names_set_by, statements)))

    def _suite(self, written: WrittenStep) -> Step:
        assert isinstance(written.node.value, dict)
        nodes = _TEST_PATHS.read(written.node.value[written.key], "node-test")
        return suite_step(find_files(nodes, written.here, self._project_root), [str(node.value) for node in nodes])


def _names_set_by(statement: Statement) -> set[str]:
    """Returns the names that a statement declares or assigns to, with the keys of a pattern such as {key: name}."""
    node = statement.node
    targets = node.children_by_field_name("name")
    for child in node.children:
        if child.type == "variable_declarator":
            targets += child.children_by_field_name("name")
        elif child.type == "import_clause":
            targets.append(child)
    declared = {text_of(token) for target in targets for token in tokens_in(target) if is_name(token)}
    return declared | statement.assigned_names

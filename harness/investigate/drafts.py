"""Variations of a scenario, made on its YAML tree and read like any file, so that an impossible one is refused."""

import ast
import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import decode_source
from pathlib import Path

from harness.model.errors import BadInput
from harness.model.plan import Project, Scenario, Step
from harness.spec.document import Node
from harness.spec.python_source import names_in, parse_python
from harness.spec.scenario import read_scenario, scenario_document


def fields_of(node: Node) -> dict[str, Node]:
    return {key.lower(): value for key, value in node.value.items()} if isinstance(node.value, dict) else {}


def items_of(node: Node) -> list[Node]:
    return node.value if isinstance(node.value, list) else [node]


class Drafts:
    def __init__(self, scenario: Scenario, project: Project) -> None:
        self._scenario, self._project = scenario, project
        self.fields = fields_of(scenario_document(scenario.path))
        self.steps = items_of(self.fields["steps"])

    def read(self, steps: Sequence[Node]) -> Scenario | None:
        document = Node(self.fields | {"steps": Node(list(steps))})
        try:
            return read_scenario(self._scenario.path, self._scenario.name, self._project, document)
        except BadInput:
            return None


def python_step(code: str, like: Node) -> Node:
    """It keeps the `raises` of the step that it replaces."""
    kept = {key: value for key, value in fields_of(like).items() if key == "raises"}
    return replace(like, value={"python": Node(code.rstrip() + "\n", style="|"), **kept})


def code_of(step: Step, here: Path) -> str | None:
    """A Python step's code, or a script's with whatever it needs to run as a Python step."""
    if step.kind != "script":
        return step.action.get("code")
    path = Path(step.action["path"])
    code = decode_source(path.read_bytes())
    tree = parse_python(code, str(path))
    imported = {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    imported |= {node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    texts = (str(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant))
    imported |= {text for text in texts if text.partition(".")[0].isidentifier()}  # as given to import_module
    setup = [f"__file__ = {str(path)!r}"] * ("__file__" in names_in(tree)[1])
    for folder in dict.fromkeys([here, path.parent]):
        if any(
            os.path.exists(f"{folder}/{name.split('.')[0]}{end}") for name in imported if name for end in ("", ".py")
        ):
            setup.append(f"__import__('sys').path.insert(0, {str(folder)!r})")
    if step.action["args"]:
        setup.append(f"__import__('sys').argv[1:] = {python_expression(step.action['args'])}")
    futures = [text for text in statements(code) if text.startswith("from __future__")]
    return "\n".join([*futures, *setup, *(text for text in statements(code) if text not in futures)])


def statements(code: str) -> list[str]:
    body = parse_python(code, "").body
    return [
        ast.unparse(node) if getattr(node, "decorator_list", None) else ast.get_source_segment(code, node) or ""
        for node in body
    ]


def python_expression(operand: object) -> str:
    """An operand of worker/operands.py as Python, in a namespace like a step's."""
    match operand:
        case ("name", str(name)) if isinstance(operand, tuple):
            return name
        case ("text", list(parts)) if isinstance(operand, tuple):
            return " + ".join(repr(part) if isinstance(part, str) else _placeholder(part[0]) for part in parts if part)
        case ("typed", value, _) if isinstance(operand, tuple):
            return python_expression(value)
        case list():
            return f"[{', '.join(map(python_expression, operand))}]"
        case dict():
            return "{" + ", ".join(f"{key!r}: {python_expression(item)}" for key, item in operand.items()) + "}"
        case float():
            return repr(operand) if operand - operand == 0 else f"float('{operand}')"
    return repr(operand)


def _placeholder(name: str) -> str:
    if name.startswith("library:"):
        return f"libraries[{name.removeprefix('library:')!r}]"
    return "__import__('sys').executable" if name == "python" else name

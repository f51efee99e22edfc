"""Reads a scenario's steps by handing each to the runtime that it belongs to."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crash_harness.documents.document import Node
from crash_harness.documents.shapes import ANY, WORD, Shape
from crash_harness.model.errors import suggest
from crash_harness.model.plan import Step
from crash_harness.model.text import one_line
from crash_harness.runtimes import RUNTIMES, host_of
from crash_harness.runtimes.scope import Scope, WrittenStep
from crash_harness.spec.includes import INCLUDE
from crash_harness.spec.nodes import directory_of, without

_BARE_STEP = re.compile(r"[\w+-]+\.\w+")
_LONGEST_LABEL = 160
_DIRECTORY = WORD.described("The step's paths and `${here}` start from this directory.")


def step_shape() -> Shape:
    """Returns the shape of any step, for the JSON schema only. A step's own runtime checks it as it is read."""
    schemas = []
    for runtime in RUNTIMES.values():
        for schema in runtime.schemas():
            assert isinstance(schema["properties"], dict)
            schemas.append(schema | {"properties": schema["properties"] | {"directory": _DIRECTORY.schema}})
    return Shape(ANY.read, {"anyOf": [*schemas, INCLUDE.schema, {"type": "string"}]})


def read_steps(nodes: Sequence[Node], here: Path, scope: Scope) -> tuple[Step, ...]:
    written = [_identify(node, here) for node in nodes]
    _refuse_two_languages_of_one_host(written)
    readers = {}
    for name, runtime in RUNTIMES.items():
        readers[name] = runtime.reader(scope, [step for owner, step in written if owner == name])
    steps = []
    for owner, each in written:
        scope.begin(each)
        step = readers[owner].read(each)
        if step.instruction.store in scope.params:
            raise each.node.error(f"'{step.instruction.store}' is a parameter, so a step cannot be called that")
        label = one_line(step.label, _LONGEST_LABEL)
        steps.append(replace(step, label=label, uses=frozenset(scope.uses), libraries=frozenset(scope.libraries)))
    return tuple(steps)


def _refuse_two_languages_of_one_host(written: Sequence[tuple[str, WrittenStep]]) -> None:
    """A driver runs one program, and the names in one language's part of it would be unknown to the other's."""
    languages: dict[str, str] = {}
    for owner, step in written:
        first = languages.setdefault(host_of(owner), owner)
        if first != owner:
            advice = "write them all in one language, or compile the other part and put it on the column's `classpath`"
            raise step.node.error(f"a scenario cannot have both {first} and {owner} steps; {advice}")


def _identify(node: Node, here: Path) -> tuple[str, WrittenStep]:
    """Returns the name of the runtime that a step belongs to, and the step as it was written."""
    if isinstance(node.value, str) and _BARE_STEP.fullmatch(node.value):
        node = Node({node.value: Node("", style="")}, node.file, node.line)
    if not isinstance(node.value, dict) or not node.value:
        raise node.error(f"a step looks like `- load: NAME`, not {node.show()}")
    heads = [(key, name) for key in node.value for name, runtime in RUNTIMES.items() if runtime.owns(key)]
    if not heads:
        raise _unknown_step(node, list(node.value))
    key, owner = heads[0]
    if len(heads) > 1:
        second = heads[1][0]
        raise node.error(f"'{key}' and '{second}' are two steps; start each with '- '", node.key_lines.get(second))
    if key.lower() == "script":
        owner = _owner_of_script(node.value[key]) or owner
    return owner, WrittenStep(key, without(node, "directory"), directory_of(node, here))


def _owner_of_script(file: Node) -> str | None:
    for name, runtime in RUNTIMES.items():
        if str(file.value).lower().endswith(runtime.script_suffixes):
            return name
    return None


def _unknown_step(node: Node, keys: list[str]) -> Exception:
    shapes = {kind: shape for runtime in RUNTIMES.values() for kind, shape in runtime.shapes().items()}
    options = {option for shape in shapes.values() for option in shape.schema["properties"]}
    unknown_keys = [key for key in keys if key.lower() not in options]
    word = (unknown_keys or keys)[0]
    return node.error(f"unknown step '{word}'{suggest(word, [*shapes, 'include'])}", node.key_lines.get(word))

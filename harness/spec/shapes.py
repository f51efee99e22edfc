"""The shapes that values can have. Each reads a node and describes itself, so the JSON Schemas cannot drift."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from harness.model.errors import suggest
from harness.model.vocabulary import SIGNAL_NAMES
from harness.spec.document import Node


@dataclass(frozen=True)
class Shape:
    read: Callable[[Node, str], Any]  # the node, and its key for messages
    schema: dict[str, Any]


def scalar(wanted: str, schema: dict[str, Any], parse: Callable[[str], Any]) -> Shape:
    """`parse` returns None or raises ValueError for text that it refuses."""

    def read(node: Node, key: str) -> Any:
        try:
            if isinstance(node.value, str) and node.typed is not None and (value := parse(node.value)) is not None:
                return value
        except ValueError:
            pass
        raise node.error(f"'{key}' must be {wanted}, not {node.show()}")

    return Shape(read, schema)


def choice(values: Iterable[str], aliases: dict[str, str] | None = None) -> Shape:
    spelled = {value.lower(): value for value in values}
    accepted = spelled | (aliases or {})

    def read(node: Node, key: str) -> str:
        word = TEXT.read(node, key)
        if (known := word.strip().lower().replace("_", "-")) in accepted or (known := word.lower()) in accepted:
            return accepted[known]
        raise node.error(f"unknown {key} '{word[:60]}'{suggest(word, spelled.values()) or '; give its name'}")

    return Shape(read, {"enum": [str(value) for value in spelled.values()]})


def many(shape: Shape, at_least_one: bool = False) -> Shape:
    """A list, where one value stands for a list of one."""

    def read(node: Node, key: str) -> tuple[Any, ...]:
        items = node.value if isinstance(node.value, list) else [] if node.typed is None else [node]
        if at_least_one and not items:
            raise node.error(f"'{key}' is empty")
        return tuple(shape.read(item, key) for item in items)

    return Shape(read, {"anyOf": [shape.schema, {"type": "array", "items": shape.schema}]})


def entries(node: Node, key: str) -> dict[str, Node]:
    if node.typed is None:
        return {}
    if not isinstance(node.value, dict):
        raise node.error(f"'{key}' must be a mapping of `name: value`, not {node.show()}")
    return node.value


def named(shape: Shape, pattern: str = r"[^\x00]+", rule: str = "") -> Shape:
    """A mapping whose keys the user chooses."""

    def read(node: Node, key: str) -> dict[str, Any]:
        for name in entries(node, key):
            if not re.fullmatch(pattern, name):
                raise node.error(f"'{name}' cannot be a name in '{key}'{rule}", node.key_lines.get(name))
        return {name: shape.read(item, name) for name, item in entries(node, key).items()}

    return Shape(read, {"type": ["object", "null"], "additionalProperties": shape.schema})


def record(fields: dict[str, Shape], required: tuple[str, ...] = ()) -> Shape:
    """A mapping with fixed keys, in any letter case."""

    def read(node: Node, key: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for written, item in entries(node, key).items():
            name, line = written.lower(), node.key_lines.get(written)
            if name not in fields:
                raise node.error(f"unknown key '{written[:60]}' in {key}{suggest(written, fields)}", line)
            if name in values:
                raise node.error(f"duplicate key '{name}', in two letter cases", line)
            values[name] = fields[name].read(item, name)
        for name in required:
            if name not in values:
                raise node.error(f"{key} needs '{name}'")
        return values

    properties = {name: shape.schema for name, shape in fields.items()}
    kinds = "object" if required else ["object", "null"]
    schema = {"type": kinds, "properties": properties, "required": list(required), "additionalProperties": False}
    return Shape(read, schema)


def later(shape: Shape) -> Shape:
    """Checked as `shape`, but handed on as a node, for the checks that need context and a line."""

    def read(node: Node, key: str) -> Node:
        shape.read(node, key)
        return node

    return Shape(read, shape.schema)


def _quantity(units: dict[str, float], most: float) -> Callable[[str], float | None]:
    def parse(text: str) -> float | None:
        match = re.fullmatch(r"([\d._]+) ?([a-z]*)", text.strip().lower())
        value = float(match[1]) * units.get(match[2], 0) if match else 0
        return value if 0 < value <= most else None

    return parse


_SECONDS = {"ms": 0.001, "": 1} | {
    unit: size
    for size, units in ((1, "s sec secs second seconds"), (60, "m min mins minute minutes"), (3600, "h hour hours"))
    for unit in units.split()
}
_BYTES = {"": 1.0, "b": 1} | {
    prefix + unit: 1024**power for power, prefix in enumerate("kmgt", 1) for unit in ("", "b", "i", "ib")
}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TEXT_TYPES = {"type": ["string", "number", "boolean"]}
MAX_REPEAT = 100_000_000

ANY = Shape(lambda node, _: node, {})
TEXT = scalar("text", _TEXT_TYPES, lambda text: text)
WORD = scalar("text without NUL bytes", _TEXT_TYPES, lambda text: text if text and "\0" not in text else None)
BOOLEAN = scalar("true or false", {"type": "boolean"}, lambda text: _TRUTH.get(text.lower()))
COUNT = scalar(
    f"a whole number from 1 to {MAX_REPEAT:,}",
    {"type": "integer", "minimum": 1},
    lambda text: int(text) if 0 < int(text) <= MAX_REPEAT else None,
)
DURATION = scalar("a time such as 30, 30s or 2m", {"type": ["number", "string"]}, _quantity(_SECONDS, 1e7))
SIZE = scalar("a size such as 512M or 2G", {"type": ["integer", "string"]}, _quantity(_BYTES, 2**50))
SIGNAL = choice(SIGNAL_NAMES, {name[3:].lower(): name for name in SIGNAL_NAMES})


def _variable(node: Node, key: str) -> str:
    if not isinstance(node.value, str) or "\0" in node.value:
        raise node.error(f"the variable {key} must be text without NUL bytes, not {node.show()}")
    return node.value


VARIABLES = named(Shape(_variable, {"type": [*_TEXT_TYPES["type"], "null"]}), r"[^=\x00]+")

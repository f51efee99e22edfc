"""The shapes that YAML values can have. Each reads a node and describes itself, so the JSON Schemas cannot drift."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from crash_harness.documents.document import Node
from crash_harness.model.errors import suggest
from crash_harness.model.vocabulary import SIGNAL_NAMES


@dataclass(frozen=True)
class Shape:
    """What a value may look like: how to read it from YAML, and the JSON Schema that says the same."""

    read: Callable[[Node, str], Any]  # This takes the node, and its key for use in messages.
    schema: dict[str, Any]

    def described(self, description: str) -> "Shape":
        """Returns the shape with the sentences that editors and the manual show for its key."""
        return Shape(self.read, self.schema | {"description": description})


def scalar(wanted: str, schema: dict[str, Any], parse: Callable[[str], Any]) -> Shape:
    """Returns the shape of one value. `parse` returns None or raises ValueError for text that it refuses."""

    def read(node: Node, key: str) -> Any:
        if isinstance(node.value, str) and node.typed is not None:
            with suppress(ValueError):
                if (value := parse(node.value)) is not None:
                    return value
        raise node.error(f"'{key}' must be {wanted}, not {node.show()}")

    return Shape(read, schema)


def choice(values: Iterable[str], aliases: dict[str, str] | None = None) -> Shape:
    """Returns the shape of one of a few words, which may be in any letter case and have `_` for `-`."""
    spelled = {value.lower(): value for value in values}
    accepted = spelled | (aliases or {})

    def read(node: Node, key: str) -> str:
        word = TEXT.read(node, key)
        lower_case = word.lower()
        for spelling in (lower_case.strip().replace("_", "-"), lower_case):
            if spelling in accepted:
                return accepted[spelling]
        advice = suggest(word, spelled.values()) or "; give its name"
        raise node.error(f"unknown {key} '{word[:60]}'{advice}")

    return Shape(read, {"enum": [str(value) for value in spelled.values()]})


def many(shape: Shape, at_least_one: bool = False) -> Shape:
    """Returns the shape of a list, in which one value stands for a list of one."""

    def read(node: Node, key: str) -> tuple[Any, ...]:
        if isinstance(node.value, list):
            items = node.value
        elif node.typed is None:
            items = []
        else:
            items = [node]
        if at_least_one and not items:
            raise node.error(f"'{key}' is empty")
        return tuple(shape.read(item, key) for item in items)

    return Shape(read, {"anyOf": [shape.schema, {"type": "array", "items": shape.schema}]})


def entries(node: Node, key: str) -> dict[str, Node]:
    """Returns the entries of a mapping. A key with nothing after it stands for an empty mapping."""
    if node.typed is None:
        return {}
    if not isinstance(node.value, dict):
        raise node.error(f"'{key}' must be a mapping of `name: value`, not {node.show()}")
    return node.value


def named(shape: Shape, pattern: str = r"[^\x00]+", rule: str = "") -> Shape:
    """Returns the shape of a mapping whose keys the user chooses."""

    def read(node: Node, key: str) -> dict[str, Any]:
        items = entries(node, key)
        for name in items:
            if not re.fullmatch(pattern, name):
                raise node.error(f"'{name}' cannot be a name in '{key}'{rule}", node.key_lines.get(name))
        return {name: shape.read(item, name) for name, item in items.items()}

    return Shape(read, {"type": ["object", "null"], "additionalProperties": shape.schema})


def record(fields: dict[str, Shape], required: tuple[str, ...] = ()) -> Shape:
    """Returns the shape of a mapping with fixed keys, which may be in any letter case."""

    def read(node: Node, key: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for written, item in entries(node, key).items():
            name = written.lower()
            line = node.key_lines.get(written)
            if name not in fields:
                raise node.error(f"unknown key '{written[:60]}' in {key}{suggest(written, fields)}", line)
            if name in values:
                raise node.error(f"duplicate key '{name}', in two letter cases", line)
            values[name] = fields[name].read(item, name)
        for name in required:
            if name not in values:
                raise node.error(f"{key} needs '{name}'")
        return values

    schema = {
        "type": "object" if required else ["object", "null"],
        "properties": {name: shape.schema for name, shape in fields.items()},
        "required": list(required),
        "additionalProperties": False,
    }
    return Shape(read, schema)


def later(shape: Shape) -> Shape:
    """Returns a shape that checks a value but gives back its node, for later checks that need context and a line."""

    def read(node: Node, key: str) -> Node:
        shape.read(node, key)
        return node

    return Shape(read, shape.schema)


def _quantity(units: dict[str, float], most: float) -> Callable[[str], float | None]:
    """Returns a parser of a positive number and its unit."""

    def parse(text: str) -> float | None:
        match = re.fullmatch(r"(?P<number>[\d._]+) ?(?P<unit>[a-z]*)", text.strip().lower())
        if not match or match["unit"] not in units:
            return None
        value = float(match["number"]) * units[match["unit"]]
        return value if 0 < value <= most else None

    return parse


def _word(text: str) -> str | None:
    return text if text and "\0" not in text else None


def _count(text: str) -> int | None:
    count = int(text)
    return count if 0 < count <= MAX_REPEAT else None


def _variable(node: Node, key: str) -> str:
    if not isinstance(node.value, str) or "\0" in node.value:
        raise node.error(f"the variable {key} must be text without NUL bytes, not {node.show()}")
    return node.value


MAX_REPEAT = 100_000_000

_SECONDS: dict[str, float] = {
    "ms": 0.001,
    **dict.fromkeys(["", "s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hour", "hours"], 3600),
}
_BYTES: dict[str, float] = {
    **dict.fromkeys(["", "b"], 1),
    **dict.fromkeys(["k", "kb", "ki", "kib"], 1024),
    **dict.fromkeys(["m", "mb", "mi", "mib"], 1024**2),
    **dict.fromkeys(["g", "gb", "gi", "gib"], 1024**3),
    **dict.fromkeys(["t", "tb", "ti", "tib"], 1024**4),
}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TEXT_TYPES = ["string", "number", "boolean"]  # To an editor, unquoted text may look like any of these.

ANY = Shape(lambda node, _: node, {})
TEXT = scalar("text", {"type": _TEXT_TYPES}, lambda text: text)
WORD = scalar("text without NUL bytes", {"type": _TEXT_TYPES}, _word)
BOOLEAN = scalar("true or false", {"type": "boolean"}, lambda text: _TRUTH.get(text.lower()))
COUNT = scalar(f"a whole number from 1 to {MAX_REPEAT:,}", {"type": "integer", "minimum": 1}, _count)
seconds_in = _quantity(_SECONDS, most=1e7)
DURATION = scalar("a time such as 30, 30s or 2m", {"type": ["number", "string"]}, seconds_in)
SIZE = scalar("a size such as 512M or 2G", {"type": ["integer", "string"]}, _quantity(_BYTES, most=2**50))
SIGNAL = choice(SIGNAL_NAMES, aliases={name.removeprefix("SIG").lower(): name for name in SIGNAL_NAMES})
VARIABLES = named(Shape(_variable, {"type": [*_TEXT_TYPES, "null"]}), pattern=r"[^=\x00]+")

"""A YAML file as a tree that remembers its lines and the text as typed, so `3.10` and `no` can stay text."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from harness.model.errors import BadInput

MAX_BYTES = 1 << 20
MAX_DEPTH = 40
MAX_VALUES = 200_000  # with aliases expanded
MAX_EXPANDED_BYTES = 16 * MAX_BYTES

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_USUAL_BYTES = 1 << 14  # asking for the whole limit would map that much memory for each small file
_ANY_TAG = "!any"
_TOO_DEEP = f"nested more deeply than the limit of {MAX_DEPTH} levels"
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-f]{1,40}|0o[0-7]{1,60}|\d[\d_]{0,60}(?<!_))", re.ASCII)
_FLOAT = re.compile(r"[-+]?(?:(?:\d+\.?|\d*\.\d+)(?:e[-+]?\d+)?|\.inf|\.nan)", re.ASCII)


@dataclass(slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    file: str = ""
    line: int = 1
    style: str = '"'  # of a scalar: empty when unquoted
    key_lines: dict[str, int] = field(default_factory=dict)
    extent: tuple[int, int, int] = (1, 0, 0)  # values, bytes and depth, with aliases expanded

    def error(self, rule: str, line: int | None = None) -> BadInput:
        return BadInput(f"{self.file}:{line or self.line}: {rule}")

    @property
    def typed(self) -> Any:
        """A scalar's value by the rules of YAML 1.2, in which `no` is text."""
        if not isinstance(self.value, str) or self.style or len(self.value) > 80:
            return self.value
        word = self.value.lower()
        if _INTEGER.fullmatch(word):
            return int(word, 0) if "x" in word or "o" in word else int(word.replace("_", ""))
        if _FLOAT.fullmatch(word):
            return float(word.replace(".inf", "inf").replace(".nan", "nan"))
        return _WORDS.get(word, self.value)

    def show(self) -> str:
        if isinstance(self.value, str):
            return repr(self.value[:60]) if self.value or self.style else "nothing"
        return "a list" if isinstance(self.value, list) else "a mapping"


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("..") else relative


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(_USUAL_BYTES)
            if len(data) == _USUAL_BYTES:
                data += file.read(limit)
    except OSError as error:
        raise BadInput(f"{shown(path)}: cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise BadInput(f"{shown(path)}:1: the file is over the limit of {limit >> 20} MiB")
    return data


def read_document(path: Path) -> Node:
    return parse_document(read_bytes(path), shown(path))


def parse_document(data: bytes, file: str) -> Node:
    root = Node("", file, style="")
    try:
        events = yaml.parse(data, _LOADER)
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                document = _Builder(file, events).build(next(events), 0)
                if document.typed is None:
                    continue  # a stray `---`
                if root.typed is not None:
                    raise document.error("a second YAML document starts here; a file holds only one")
                root = document
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(root, error, data.decode(errors="replace").split("\n")) from None
    except yaml.reader.ReaderError as error:
        line = data[: error.position].count(b"\n") + 1
        raise root.error(f"not UTF-8 text ({error.reason}); save the file as UTF-8", line) from None
    return root


def _syntax_error(root: Node, error: yaml.MarkedYAMLError, lines: list[str]) -> BadInput:
    number = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    text, rule = lines[number - 1], f"not valid YAML: {error.problem}"
    if re.match(r" *-? *\t", text):
        rule = "a tab in the indentation; YAML allows only spaces there"
    elif text.lstrip("\ufeff").startswith("```"):
        rule = "a Markdown fence, which is not YAML; delete the lines of backticks"
    elif spaced := [n for n in range(max(1, number - 1), number + 1) if "\xa0" in lines[n - 1]]:
        number, rule = spaced[0], "a no-break space, as in text copied from a web page; type a plain space there"
    elif "nesting depth" in rule:
        rule = _TOO_DEEP
    elif "${" in text and "[" in text:
        rule += "; inside [...], put quotes around text that holds ${...}"
    elif error.context and error.context_mark:
        rule += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    return root.error(rule, number)


class _Builder:
    """Works from events, because PyYAML's own composer has no limits and hides duplicate keys."""

    def __init__(self, file: str, events: Iterator[Any]) -> None:
        self._file, self._events = file, events
        self._anchors: dict[str, Node] = {}

    def build(self, event: Any, depth: int) -> Node:
        node = Node("", self._file, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise node.error(f"the alias *{event.anchor} has no finished anchor before it")
            return self._anchors[event.anchor]
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise node.error(f"the YAML tag {event.tag} is not supported")
        if isinstance(event, yaml.ScalarEvent):
            node.value, node.style = event.value, event.style or ('"' if event.tag else "")
            node.extent = 1, len(event.value), 0
        else:
            children = self._children(node, depth)
            node.value = children if isinstance(event, yaml.SequenceStartEvent) else _mapping(node, children)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self, node: Node, depth: int) -> list[Node]:
        children: list[Node] = []
        values, size, height = node.extent
        while depth + height <= MAX_DEPTH:
            event = next(self._events)
            if isinstance(event, yaml.CollectionEndEvent):
                node.extent = values, size, height
                return children
            child = self.build(event, depth + 1)
            children.append(child)
            values, size, height = values + child.extent[0], size + child.extent[1], max(height, child.extent[2] + 1)
            if values > MAX_VALUES or size > MAX_EXPANDED_BYTES:
                limit = f"{MAX_VALUES:,} values or {MAX_EXPANDED_BYTES >> 20} MiB"
                raise node.error(f"with its aliases expanded, this is over the limit of {limit}")
        raise node.error(_TOO_DEEP)


def _mapping(node: Node, children: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise key.error(f"a key must be text, not {key.show()}")
        if key.value in node.key_lines:
            raise key.error(f"duplicate key '{key.value}'; it is also on line {node.key_lines[key.value]}")
        node.key_lines[key.value] = key.line
        if key.value != "<<" or key.style:
            own[key.value] = value
            continue
        for source in value.value if isinstance(value.value, list) else [value]:
            if not isinstance(source.value, dict):
                raise key.error(f"<< merges mappings, not {source.show()}")
            merged = source.value | merged
    return merged | own


def dump_document(root: Node) -> str:
    return str(yaml.serialize(_to_yaml(root, 0), Dumper=_Dumper, allow_unicode=True, width=110))


class _Dumper(yaml.SafeDumper):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        return _ANY_TAG  # no node needs a tag: each scalar keeps the quoting that it came with

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _to_yaml(node: Node, depth: int) -> yaml.Node:
    if isinstance(node.value, str):
        text = node.value or ("" if node.style else "null")
        return yaml.ScalarNode(_ANY_TAG, text, style="|" if "\n" in text else node.style or None)
    if isinstance(node.value, list):
        flat = all(isinstance(item.value, str) for item in node.value)
        items = [_to_yaml(item, depth + 1) for item in node.value]
        return yaml.SequenceNode(_ANY_TAG, items, flow_style=flat or depth > 2)
    pairs = [(yaml.ScalarNode(_ANY_TAG, key), _to_yaml(item, depth + 1)) for key, item in node.value.items()]
    return yaml.MappingNode(_ANY_TAG, pairs, flow_style=depth > 2)

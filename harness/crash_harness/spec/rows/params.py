"""Makes the rows of a scenario with its own steps: one row, or one for each combination of its `params`."""

import keyword
from collections.abc import Mapping
from dataclasses import replace

from crash_harness.documents.document import Node
from crash_harness.documents.shapes import ANY, Shape, entries
from crash_harness.model.errors import suggest
from crash_harness.spec.combinations import axes_of, combinations, label_of
from crash_harness.spec.nodes import entry, items_of, without
from crash_harness.spec.rows.row import Row
from crash_harness.spec.substitution import substituted

MAX_ROWS = 10_000
_RESERVED_NAMES = ("here", "scratch", "python", "libraries", "ffi")
_PARAMS = Shape(ANY.read, {"type": "object"}).described(
    "This gives a list of values for each of some names, and makes a row for each combination, as in `{size: [0, "
    "2]}`. A step uses a value as `$size`, and code uses it as `size`."
)


class StepsAndParams:
    """The row source for ordinary scenarios. Steps get their parameters later, once their includes are expanded."""

    keys: Mapping[str, Shape] = {"params": _PARAMS}

    def claims(self, document: Node) -> bool:
        return True

    def rows(self, document: Node) -> list[Row]:
        params = entry(document, "params")
        if params is None:
            return [Row(document)]
        _check_names(params)
        found = combinations(params, "params", MAX_ROWS)
        axes = axes_of(params, "params")
        rows = []
        for combination in found:
            fields = {}
            for key, node in entries(without(document, "params"), "a scenario").items():
                if key.lower() == "expect":
                    node = _expectations_for(node, combination.values, axes)
                fields[key] = node if key.lower() == "steps" else substituted(node, combination.values)
            rows.append(Row(replace(document, value=fields), combination.variant, combination.values))
        return rows


def _check_names(params: Node) -> None:
    for name in entries(params, "params"):
        line = params.key_lines.get(name)
        if not name.isidentifier() or keyword.iskeyword(name):
            raise params.error(f"'{name[:60]}' cannot name a parameter, since it cannot be a name in Python", line)
        if name in _RESERVED_NAMES:
            raise params.error(f"'{name}' cannot name a parameter, since steps already have a '{name}'", line)


def _expectations_for(expect: Node, values: dict[str, Node], axes: dict[str, list[Node]]) -> Node:
    """Returns the entries whose `when: {params: ...}` holds for this row, with that key removed."""
    kept = []
    for expectation in items_of(expect):
        when = entry(expectation, "when")
        wanted = entry(when, "params") if when else None
        if when is None or wanted is None:
            kept.append(expectation)
            continue
        # Every name is checked, so that a slip is found even in an entry that an earlier name rules out.
        holds = [_is_wanted(name, node, values, axes) for name, node in entries(wanted, "params").items()]
        if all(holds):
            fields = entries(without(expectation, "when"), "expect") | {"when": without(when, "params")}
            kept.append(replace(expectation, value=fields))
    return replace(expect, value=kept)


def _is_wanted(name: str, wanted: Node, values: dict[str, Node], axes: dict[str, list[Node]]) -> bool:
    if name not in axes:
        raise wanted.error(f"there is no parameter '{name}'{suggest(name, axes)}")
    # A list means any of its items, unless it is itself one of the parameter's values.
    is_a_value = any(_is_same(wanted, value) for value in axes[name])
    choices = wanted.value if isinstance(wanted.value, list) and wanted.value and not is_a_value else [wanted]
    for choice in choices:
        if not any(_is_same(choice, value) for value in axes[name]):
            hint = suggest(label_of(choice), map(label_of, axes[name]))
            raise choice.error(f"the parameter '{name}' is never {label_of(choice)[:60]}{hint}")
    return any(_is_same(choice, values[name]) for choice in choices)


def _is_same(one: Node, other: Node) -> bool:
    if label_of(one) == label_of(other):
        return True
    # 16 is 0x10 and True is true, but 3.1 is not the version 3.10.
    is_exact = type(one.typed) in (int, bool, type(None))
    return is_exact and type(one.typed) is type(other.typed) and one.typed == other.typed

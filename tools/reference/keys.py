"""The tables of YAML keys, which come from the JSON Schemas that `crash-harness schema` prints."""

from typing import Any

from crash_harness.cli.schemas import schema_of
from crash_harness.documents.shapes import DURATION, SIZE, TEXT
from tools.reference.markdown import table

Schema = dict[str, Any]

_MOST_CHOICES = 8  # The signals and the causes are too many for a table's cell.
_TYPE_NAMES = (
    (TEXT.schema["type"], "text"),
    (DURATION.schema["type"], "time"),
    (SIZE.schema["type"], "size"),
    ("string", "text"),
    ("boolean", "`true` or `false`"),
    ("integer", "number"),
    ("object", "mapping"),
    (["object", "null"], "mapping"),
    (None, "any"),
)
_BINDING_STEP = "LIBRARY.FUNCTION"


def under(kind: str, *path: str) -> str:
    """Returns the table of the keys in the mapping that this path of keys leads to, in a file of this kind."""
    schema = schema_of(kind)
    for key in path:
        schema = _entry_of(schema["properties"][key])
    return _table(schema["properties"])


def steps() -> dict[str, tuple[str, str]]:
    """Returns each kind of step's description, and the table of its other keys, by the key that starts the step."""
    found = {}
    for schema in _step_schemas():
        others = {key: each for key, each in schema["properties"].items() if key != "directory"}
        if schema["required"]:
            (name,) = schema["required"]
            own = others.pop(name)
        else:
            name = _BINDING_STEP
            (own,) = schema["patternProperties"].values()
        found[name] = own["description"], _table(others) if others else ""
    return found


def of_every_step() -> str:
    return _table({"directory": _step_schemas()[0]["properties"]["directory"]})


def _step_schemas() -> list[Schema]:
    any_step = _entry_of(schema_of("scenario")["properties"]["steps"])
    return [schema for schema in any_step["anyOf"] if "properties" in schema]


def _entry_of(schema: Schema) -> Schema:
    """Returns the schema of one item of a list, or of one value of a mapping whose names the user chooses."""
    if isinstance(schema.get("additionalProperties"), dict):
        return dict(schema["additionalProperties"])
    return dict(schema["anyOf"][0]) if _is_list(schema) else schema


def _is_list(schema: Schema) -> bool:
    return any(each.get("type") == "array" for each in schema.get("anyOf", ()))


def _table(properties: dict[str, Schema]) -> str:
    rows = [(f"`{key}`", _type_of(schema), schema.get("description", "")) for key, schema in properties.items()]
    return table(["Key", "Value", "Meaning"], rows)


def _type_of(schema: Schema) -> str:
    if _is_list(schema):
        item = _entry_of(schema)
        return f"list of {_type_of(item)}" if 0 < len(item.get("enum", ())) <= _MOST_CHOICES else "list"
    if "enum" in schema:
        return ", ".join(f"`{word}`" for word in schema["enum"])
    return next(name for json_type, name in _TYPE_NAMES if json_type == schema.get("type"))

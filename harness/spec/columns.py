"""The project file's `environments`: one column each, or one for each combination of a `matrix`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from harness.documents.document import Node
from harness.documents.paths import library_path
from harness.documents.shapes import ANY, BOOLEAN, TEXT, VARIABLES, WORD, Shape, entries, later, many, named, record
from harness.model.errors import suggest
from harness.model.plan import Environment
from harness.spec.combinations import combinations, label_of
from harness.spec.nodes import items_of, without
from harness.spec.requirements import REQUIREMENTS, read_requirements

MAX_COLUMNS = 1000
_KEYS = {
    "packages": REQUIREMENTS,
    "python": WORD,
    "libraries": named(later(WORD)),
    "env": VARIABLES,
    "cpu": WORD,
    "only": many(TEXT, at_least_one=True),
    "platforms": many(TEXT, at_least_one=True),
    "optional": BOOLEAN,
}
_MATRIX = record({key: Shape(ANY.read, many(shape).schema) for key, shape in _KEYS.items()})
_COLUMN = record(_KEYS)
COLUMN = record(_KEYS | {"matrix": later(_MATRIX)})


def with_here(variables: dict[str, str], here: Path) -> dict[str, str]:
    return {name: value.replace("${here}", str(here)) for name, value in variables.items()}


def read_columns(name: str, node: Node, root: Path, libraries: Collection[str]) -> list[Environment]:
    matrix = COLUMN.read(node, name).get("matrix")
    if matrix is None:
        return [_column(name, node, root, libraries)]
    columns = []
    for combination in combinations(matrix, "matrix", MAX_COLUMNS, _label):
        fields = {key.lower(): value for key, value in entries(without(node, "matrix"), name).items()}
        for key, value in combination.values.items():
            _add(fields, key.lower(), value)
        columns.append(_column(name + combination.variant, replace(node, value=fields), root, libraries))
    return columns


def _label(value: Node) -> str:
    """Commas would read as the start of the next key."""
    if isinstance(value.value, list):
        return " ".join(map(label_of, value.value))
    if isinstance(value.value, dict):
        return " ".join(f"{key}={label_of(item)}" for key, item in value.value.items())
    return label_of(value)


def _add(fields: dict[str, Node], key: str, value: Node) -> None:
    """A combination's packages, variables and libraries add to those that all the columns share."""
    shared = fields.get(key)
    if value.typed is None:
        return  # `null` leaves the key as it would be without the matrix
    if shared is None:
        fields[key] = value
    elif key == "packages":
        fields[key] = replace(value, value=[*items_of(shared), *items_of(value)])
    elif key in ("env", "libraries"):
        fields[key] = replace(value, value=entries(shared, key) | entries(value, key))
    else:
        raise value.error(f"'{key}' is both in the column and in its 'matrix'")


def _column(name: str, node: Node, root: Path, libraries: Collection[str]) -> Environment:
    values = _COLUMN.read(node, name)
    paths = {}
    for library, path in values.get("libraries", {}).items():
        if library not in libraries:
            raise path.error(f"unknown library '{library}'{suggest(library, libraries)}")
        paths[library] = library_path(path.value, root)
    python = values.get("python")
    if python and "/" in python:
        python = str(root / Path(python).expanduser())
    return Environment(
        name,
        packages=read_requirements(values.get("packages", ()), root),
        python=python,
        libraries=paths,
        env=with_here(values.get("env", {}), root),
        cpu=values.get("cpu"),
        only=values.get("only", ()),
        platforms=values.get("platforms", ()),
        optional=values.get("optional", False),
    )

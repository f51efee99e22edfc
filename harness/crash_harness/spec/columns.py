"""Reads the project file's `environments`. Each is one column, or one for each combination of its `matrix`."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from crash_harness.documents.column_lists import ColumnList
from crash_harness.documents.document import Node
from crash_harness.documents.paths import column_path, library_path
from crash_harness.documents.shapes import (
    ANY,
    BOOLEAN,
    TEXT,
    VARIABLES,
    WORD,
    Shape,
    choice,
    entries,
    later,
    many,
    named,
    record,
)
from crash_harness.model.errors import suggest
from crash_harness.model.plan import Environment
from crash_harness.model.secrets import remember_secrets
from crash_harness.model.vocabulary import Checker, Stress, Watch
from crash_harness.runtimes import RUNTIMES
from crash_harness.runtimes.runtime import Runtime
from crash_harness.sources import sources_of, with_requirements
from crash_harness.spec.combinations import combinations, label_of
from crash_harness.spec.nodes import items_of, without
from crash_harness.spec.requirements import REQUIREMENTS, read_column_entries

MAX_COLUMNS = 1000


def _lists_of_sources(runtime: Runtime) -> list[ColumnList]:
    return [column_list for source in sources_of(runtime.name) for column_list in source.column_lists]


def _keys_of(runtime: Runtime) -> dict[str, Shape]:
    """Returns the keys for a runtime's packages, its toolchain and its own lists, in that order."""
    keys = {each.key: _LIST.described(each.description) for each in _lists_of_sources(runtime)}
    if runtime.toolchain_key:
        keys[runtime.toolchain_key] = WORD.described(runtime.key_descriptions.get(runtime.toolchain_key, ""))
    return keys | {each.key: _LIST.described(each.description) for each in runtime.column_lists()}


def _axis(key: str, shape: Shape) -> Shape:
    """Returns the shape of a key in a `matrix`. Its values are checked later, in the column of each combination."""
    return Shape(ANY.read, many(shape).schema).described(f"Each of these values of `{key}` makes a column.")


_LIST = many(later(WORD))
_OWN_LISTS = {
    column_list.key: column_list
    for runtime in RUNTIMES.values()
    for column_list in (*_lists_of_sources(runtime), *runtime.column_lists())
}
_KEYS = {
    "packages": REQUIREMENTS.described(
        "These Python packages are installed in a virtual environment for the column. An entry is a requirement, a "
        "URL, a local wheel, sdist or directory, a pattern such as `dist/*.whl`, `-r FILE` or `--group NAME`. It may "
        "also be `maven:GROUP:ARTIFACT:VERSION`, `npm:NAME@VERSION`, or the path of a `.jar` or a `.tgz`."
    ),
    "python": WORD.described(
        "This is the column's Python, as a version, a command or a path. It must be 3.8 or later, and `3.13t` means "
        "the free-threaded build. The default is the harness's own Python. If you name a wrapper script, that script "
        "starts every run; with `packages`, its interpreter then hands over to the virtual environment's."
    ),
    **{key: shape for runtime in RUNTIMES.values() for key, shape in _keys_of(runtime).items()},
    "libraries": named(later(WORD)).described(
        "This gives the column another build of some of the project's libraries, as in `{codec: dist/libcodec.so}`."
    ),
    "env": VARIABLES.described(
        "These variables are set on top of those that the harness has. `${here}` is the project's directory, and "
        "`$NAME` or `${NAME}` is a variable that is set, as in `${here}/bin:$PATH`. A name that is not set stays as "
        "it is. In a search path or a preload, such a name is an `error`, unless it is the variable's own name or the "
        "loader's `$ORIGIN`, `$LIB` or `$PLATFORM`. Write `$$NAME` for the text `$NAME`."
    ),
    "cpu": WORD.described(
        "QEMU emulates this CPU model, such as `Nehalem` or `Haswell,-avx2`, for every program that a run starts. "
        "That needs Linux and `qemu-user`. Variables that force a CPU's code, such as `OPENBLAS_CORETYPE`, are not "
        "inherited."
    ),
    "checker": choice(Checker).described(
        "This checker looks for misuse of the heap. The checker `refs` looks at Python's reference counts instead."
    ),
    "stress": choice(Stress).described(
        "This stress brings about a rare condition: early garbage collection, several threads at once, or failed "
        "allocations."
    ),
    "watch": choice([Watch.RECORDER]).described(
        "The value `recorder` runs the column without tracing its processes, and accepts that a crash in a subprocess "
        "may be missed."
    ),
    "only": many(TEXT, at_least_one=True).described(
        "The column runs only the scenarios whose names fit one of these patterns. A run is `incomplete` if the "
        "column is left with no scenario. It is also `incomplete` if some scenario is in no column, unless `--waive` "
        "names that scenario."
    ),
    "except": many(TEXT, at_least_one=True).described(
        "The column leaves out the scenarios whose names fit one of these patterns. A run is `incomplete` in the same "
        "cases as with `only`."
    ),
    "platforms": many(TEXT, at_least_one=True).described(
        "The column is planned only on the platforms that fit one of these patterns, such as `linux-*` or "
        "`macos-arm64`."
    ),
    "optional": BOOLEAN.described(
        "If this is true, the column is skipped where a tool is missing (QEMU, a checker, a JDK or Node), or where an "
        "artifact has no build for this platform. A failed download, a refused login and a failed install of a Python "
        "package are each still an `error`."
    ),
}
_MATRIX = record({key: _axis(key, shape) for key, shape in _KEYS.items()}).described(
    "This gives lists of values for any of a column's other keys, and makes a column for each combination, up to "
    "1,000. Its packages, `jvm`, `env` and `libraries` add to the column's own, and `null` leaves a key out. The "
    "columns have names such as `grid[python=3.11,packages=numpy==2.2.0]`."
)
_COLUMN = record(_KEYS)
COLUMN = record(_KEYS | {"matrix": later(_MATRIX)})


def with_here(variables: dict[str, str], here: Path) -> dict[str, str]:
    filled_in = {name: value.replace("${here}", str(here)) for name, value in variables.items()}
    remember_secrets(filled_in)
    return filled_in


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
    """Returns a value's part of a column's name. Items are joined by spaces, since a comma starts the next key."""
    if isinstance(value.value, list):
        return " ".join(map(label_of, value.value))
    if isinstance(value.value, dict):
        return " ".join(f"{key}={label_of(item)}" for key, item in value.value.items())
    return label_of(value)


def _add(fields: dict[str, Node], key: str, value: Node) -> None:
    """Adds a combination's value. Packages, options, variables and libraries extend those that the columns share."""
    shared = fields.get(key)
    if value.typed is None:
        return  # `null` leaves the key as it would be without the matrix.
    if shared is None:
        fields[key] = value
    elif key == "packages" or key in _OWN_LISTS:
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
    environment = Environment(
        name,
        python=_version_or_path(values["python"], root) if "python" in values else None,
        libraries=paths,
        env=with_here(values.get("env", {}), root),
        cpu=values.get("cpu"),
        checker=values.get("checker"),
        stress=values.get("stress"),
        watch=values.get("watch"),
        only=values.get("only", ()),
        excepted=values.get("except", ()),
        platforms=values.get("platforms", ()),
        optional=values.get("optional", False),
        toolchains={
            runtime.name: _version_or_path(values[runtime.toolchain_key], root)
            for runtime in RUNTIMES.values()
            if runtime.toolchain_key in values
        },
    )
    for key, column_list in _OWN_LISTS.items():
        items = [column_list.read_item(item, root) for item in values.get(key, ())]
        environment = column_list.replaced(environment, items)
    return with_requirements(environment, read_column_entries(values.get("packages", ()), root))


def _version_or_path(text: str, root: Path) -> str:
    return column_path(text, root) if "/" in text else text

"""Finds and reads the project file, crash-harness.yaml."""

import re
from pathlib import Path

from crash_harness.documents.document import Node, read_document, shown
from crash_harness.documents.paths import existing, library_path
from crash_harness.documents.shapes import TEXT, WORD, later, many, named, record, scalar
from crash_harness.model.errors import suggest
from crash_harness.model.plan import PROJECT_FILE, Binding, Environment, Library, Project
from crash_harness.runtimes.python.declarations import checked_declarations
from crash_harness.runtimes.python.source import BUILT_IN_BINDINGS, read_binding
from crash_harness.spec.columns import COLUMN, read_columns


def _definition(text: str) -> str | None:
    return text if re.fullmatch(r"[A-Za-z_]\w*(=.*)?", text) else None


_DEFINITION = scalar("a macro such as NDEBUG or LEVEL=2", WORD.schema, _definition)
_LIBRARY = record(
    {
        "path": WORD.described(
            "This is the library's file. A path with a slash names a file, and a missing file is an `error` and not a "
            "`load-error`. A bare name such as `libz.so.1` is looked for beside the project file when the column is "
            "set up, and then by the system's loader."
        ),
        "declare": later(TEXT).described(
            "These C declarations, written as text, say which functions and types scenarios may use. Comments, "
            "attributes and `#` lines are skipped, and the only macros that are read are integer constants."
        ),
        "header": many(later(WORD), at_least_one=True).described(
            "The system's C compiler reads these headers for the library's declarations and constants. Each is a file "
            "of the project, or else a name that the compiler finds."
        ),
        "include": many(later(WORD)).described(
            "The compiler searches these directories when it reads `header`. The directories above a header are "
            "searched anyway."
        ),
        "define": many(_DEFINITION).described(
            "The compiler defines these macros when it reads `header`, such as `NDEBUG` or `LEVEL=2`."
        ),
        "binding": later(WORD).described(
            "This is a Python file whose public functions become steps, or `tensorflow` for the built-in binding."
        ),
        "version": TEXT.described(
            "This is the library's version, for `when` and for the reports. Give it if neither a wheel nor the file's "
            "name says the version."
        ),
    }
)
PROJECT = record(
    {
        "scenarios": many(later(WORD)).described(
            "These directories hold the scenario files. The default is `scenarios`."
        ),
        "libraries": named(later(_LIBRARY), r"[\w+-]+", ": use letters, digits, '_', '+' and '-'").described(
            "These are the native libraries that scenarios can load, each under a name of your choice. A name may "
            "have letters, digits, `_`, `+` and `-`."
        ),
        "environments": named(later(COLUMN)).described(
            "These are the columns of the matrix, each under a name of your choice. The default is one column, "
            "`host`, which uses the harness's own Python."
        ),
    }
)


def find_project_file(start: Path) -> Path | None:
    for directory in (start, *start.parents):
        for file in (directory / PROJECT_FILE, (directory / PROJECT_FILE).with_suffix(".yml")):
            if file.is_file():
                return file
    return None


def read_project(file: Path | None) -> Project:
    if file is None:
        return Project(Path.cwd(), scenario_directories=(Path.cwd() / "scenarios",))
    file = file.resolve()
    root = file.parent
    values = PROJECT.read(read_document(file), "the project file")
    directories = [existing(node, root, directory=True) for node in values.get("scenarios", ())]
    libraries = {name: _library(name, node, root) for name, node in values.get("libraries", {}).items()}
    environments = _environments(values.get("environments", {}), root, libraries)
    for name, library in libraries.items():
        has_a_file = library.path or (library.binding and library.binding.files)
        for environment in environments.values():
            if not has_a_file and name not in environment.libraries:
                raise values["libraries"][name].error(f"the library '{name}' needs a 'path' for '{environment.name}'")
    return Project(root, file, tuple(directories or [root / "scenarios"]), libraries, environments)


def _environments(nodes: dict[str, Node], root: Path, libraries: dict[str, Library]) -> dict[str, Environment]:
    environments = {}
    for name, node in nodes.items():
        for column in read_columns(name, node, root, libraries):
            if column.name in environments:
                raise node.error(f"two columns are named '{column.name}'")
            environments[column.name] = column
    return environments or {"host": Environment("host")}


def _library(name: str, node: Node, root: Path) -> Library:
    values = _LIBRARY.read(node, name)
    binding = _binding(values["binding"], root) if "binding" in values else None
    texts: tuple[str, ...] = ()
    if binding and binding.built_in:
        texts = (binding.declare,)
    elif binding and binding.declare:
        texts = checked_declarations(texts, Node(binding.declare, f"{shown(binding.path)}: DECLARE"))
    header = note = None
    if "header" in values:
        from crash_harness.runtimes.python.headers import read_headers  # pycparser is slow to import.

        flags = [f"-I{existing(each, root, directory=True)}" for each in values.get("include", ())]
        flags += [f"-D{definition}" for definition in values.get("define", ())]
        header, note = read_headers(values["header"], root, flags)
        texts = checked_declarations(
            texts, Node(header.declarations, f"{node.file}:{node.line}: the header's declaration")
        )
    if "declare" in values:
        texts = checked_declarations(texts, values["declare"])
    path = library_path(values["path"], root) if "path" in values else None
    return Library(name, path, texts, binding, values.get("version"), header, note)


def _binding(node: Node, root: Path) -> Binding:
    name = str(node.value)
    if name.lower() in BUILT_IN_BINDINGS:
        return read_binding(BUILT_IN_BINDINGS[name.lower()])
    if not name.endswith(".py"):
        raise node.error(f"'{name}' is neither a .py file nor a built-in binding{suggest(name, BUILT_IN_BINDINGS)}")
    return read_binding(existing(node, root))

"""The project file."""

from pathlib import Path
from typing import Any

from harness.model.errors import suggest
from harness.model.plan import PROJECT_FILE, Binding, Environment, Library, Project
from harness.spec.declarations import BadDeclaration, declare
from harness.spec.document import Node, read_bytes, read_document, shown
from harness.spec.python_source import BUILT_IN_BINDINGS, read_binding
from harness.spec.requirements import REQUIREMENTS, read_requirements
from harness.spec.shapes import BOOLEAN, TEXT, VARIABLES, WORD, later, many, named, record

_LIBRARY = record(
    {"path": WORD, "declare": later(TEXT), "header": later(WORD), "binding": later(WORD), "version": TEXT}
)
_ENVIRONMENT = record(
    {
        "packages": REQUIREMENTS,
        "python": WORD,
        "libraries": named(later(WORD)),
        "env": VARIABLES,
        "cpu": WORD,
        "only": many(TEXT, at_least_one=True),
        "platforms": many(TEXT, at_least_one=True),
        "optional": BOOLEAN,
    }
)
PROJECT = record(
    {
        "scenarios": many(later(WORD)),
        "libraries": named(later(_LIBRARY), r"[\w+-]+", ": use letters, digits, '_', '+' and '-'"),
        "environments": named(_ENVIRONMENT),
    }
)


def find_project_file(start: Path) -> Path | None:
    names = (PROJECT_FILE, PROJECT_FILE.replace(".yaml", ".yml"))
    return next((file for at in (start, *start.parents) for name in names if (file := at / name).is_file()), None)


def read_project(file: Path | None) -> Project:
    if file is None:
        return Project(Path.cwd(), scenario_directories=(Path.cwd() / "scenarios",))
    file = file.resolve()
    root, values = file.parent, PROJECT.read(read_document(file), "the project file")
    directories = [existing(node, root, directory=True) for node in values.get("scenarios", ())]
    libraries = {name: _library(name, node, root) for name, node in values.get("libraries", {}).items()}
    environments = {
        name: _environment(name, fields, root, libraries)
        for name, fields in (values.get("environments") or {"host": {}}).items()
    }
    for name, library in libraries.items():
        lacking = [environment.name for environment in environments.values() if name not in environment.libraries]
        if lacking and not library.path and not (library.binding and library.binding.files):
            raise values["libraries"][name].error(f"the library '{name}' needs a 'path' for '{lacking[0]}'")
    return Project(root, file, tuple(directories or [root / "scenarios"]), libraries, environments)


def existing(node: Node, base: Path, directory: bool = False) -> Path:
    path = base / str(node.value)
    try:
        if path.is_dir() if directory else path.is_file():
            return path.resolve()
        neighbours = [entry.name for entry in path.parent.iterdir()]
    except OSError:
        neighbours = []
    hint = suggest(path.name, neighbours)
    kind = "directory" if directory else "file"
    raise node.error(f"there is no {kind} {shown(path)}{hint if hint.endswith('?') else ''}")


def library_path(text: str, base: Path) -> str:
    """A file made absolute, or else a bare name that is left to the system loader."""
    path = base / Path(text).expanduser()
    return str(path) if "/" in text or (len(text) < 256 and path.is_file()) else text


def with_here(variables: dict[str, str], here: Path) -> dict[str, str]:
    return {name: value.replace("${here}", str(here)) for name, value in variables.items()}


def first_line(node: Node) -> int:
    return node.line + (node.style in ("|", ">"))


def checked_declarations(before: tuple[str, ...], node: Node) -> tuple[str, ...]:
    texts = (*before, str(node.value))
    try:
        declare(*texts)
    except BadDeclaration as error:
        raise node.error(str(error), first_line(node) + error.line - 1) from None
    return texts


def _library(name: str, node: Node, root: Path) -> Library:
    values = _LIBRARY.read(node, name)
    binding = _binding(values["binding"], root) if "binding" in values else None
    texts: tuple[str, ...] = ()
    if binding and binding.declare:
        source = Node(binding.declare, f"{shown(binding.path)}: DECLARE")
        texts = (binding.declare,) if binding.built_in else checked_declarations(texts, source)
    if "header" in values:
        header = existing(values["header"], root)
        texts = checked_declarations(texts, Node(read_bytes(header).decode("utf-8-sig", "replace"), shown(header)))
    if "declare" in values:
        texts = checked_declarations(texts, values["declare"])
    path = library_path(values["path"], root) if "path" in values else None
    return Library(name, path, texts, binding, values.get("version"))


def _binding(node: Node, root: Path) -> Binding:
    name = str(node.value)
    if name.lower() in BUILT_IN_BINDINGS:
        return read_binding(BUILT_IN_BINDINGS[name.lower()])
    if not name.endswith(".py"):
        raise node.error(f"'{name}' is neither a .py file nor a built-in binding{suggest(name, BUILT_IN_BINDINGS)}")
    return read_binding(existing(node, root))


def _environment(name: str, values: dict[str, Any], root: Path, libraries: dict[str, Library]) -> Environment:
    paths = {}
    for library, node in values.get("libraries", {}).items():
        if library not in libraries:
            raise node.error(f"unknown library '{library}'{suggest(library, libraries)}")
        paths[library] = library_path(node.value, root)
    if "/" in values.get("python", ""):
        values["python"] = str(root / Path(values["python"]).expanduser())
    values |= {"libraries": paths, "packages": read_requirements(values.get("packages", ()), root)}
    values["env"] = with_here(values.get("env", {}), root)
    return Environment(name, **values)

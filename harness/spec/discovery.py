"""Finds scenario files, names them, and reads them all before any is run."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.model.errors import BadInput, suggest
from harness.model.plan import Project, Scenario
from harness.spec.document import shown
from harness.spec.project import find_project_file, read_project
from harness.spec.scenario import read_scenario

_MOST_ERRORS = 20


def open_project(config: Path | None, paths: Sequence[str] = ()) -> Project:
    """The project named, or else the one around the current directory, or else the one around the first path."""
    starts = [Path.cwd(), *(Path(path).resolve() for path in paths[:1] if os.path.exists(path))]
    return read_project(config or next(filter(None, map(find_project_file, starts)), None))


def is_scenario_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") and path.stem != "crash-harness" and not path.name.startswith(".")


def scenario_name(path: Path, project: Project, fallback: Path | None = None) -> str:
    bases = (os.path.join(base, "") for base in (*project.scenario_directories, fallback or path.parent))
    return os.path.splitext(str(path).removeprefix(next(filter(str(path).startswith, bases))))[0]


def load_scenarios(project: Project, paths: Sequence[str] = ()) -> list[Scenario]:
    """`paths` are files, directories or scenario names. Raises BadInput with the first error of each bad file."""
    found = [entry for path in paths for entry in _named_by(path, project)] if paths else all_scenario_files(project)
    return read_all(found, project)


def read_all(found: Sequence[tuple[str, Path]], project: Project) -> list[Scenario]:
    scenarios, errors = [], []
    files: dict[str, Path] = {}
    for name, path in sorted(set(found)):
        try:
            if files.setdefault(name, path) != path:
                raise BadInput(f"{shown(path)}:1: two scenarios are named '{name}'; the other is {shown(files[name])}")
            scenarios.append(read_scenario(path, name, project))
        except BadInput as error:
            errors.append(str(error))
    if errors:
        more = [f"... and {len(errors) - _MOST_ERRORS} more files"] * (len(errors) > _MOST_ERRORS)
        raise BadInput("\n".join(errors[:_MOST_ERRORS] + more))
    return scenarios


def all_scenario_files(project: Project) -> list[tuple[str, Path]]:
    """With their names, unread."""
    directories = filter(Path.is_dir, project.scenario_directories)
    return [(scenario_name(path, project), path) for directory in directories for path in _walk(directory)]


def _named_by(text: str, project: Project) -> list[tuple[str, Path]]:
    if os.path.isdir(text):
        directory = Path(text).resolve()
        if directory == project.root and project.file:
            return all_scenario_files(project)
        return [(scenario_name(path, project, directory), path) for path in _walk(directory)]
    if os.path.exists(text):
        path = Path(text).parent.resolve() / Path(text).name
        if not is_scenario_file(path) and path.suffix.lower() != ".py":
            raise BadInput(f"{text}: not a scenario; give a .yaml, .yml or .py file, or a directory")
        return [(scenario_name(path, project), path)]
    known = all_scenario_files(project)
    if matching := [(name, path) for name, path in known if f"{name}/".startswith(text.rstrip("/") + "/")]:
        return matching
    choices = [shown(path) if Path(text).suffix else name for name, path in known]
    raise BadInput(f"{text}: no such file or scenario{suggest(text, choices)}")


def _walk(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise BadInput(f"{error.filename}: cannot be read: {error.strerror}")

    seen = set()
    for directory, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(directory))
        real = {name: os.path.realpath(f"{directory}/{name}") for name in folders if not name.startswith(".")}
        folders[:] = [name for name in sorted(real) if real[name] not in seen]
        yield from filter(is_scenario_file, (Path(directory, name) for name in names))

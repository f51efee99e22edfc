"""Reads the arguments that `probe` and `hunt` share: an artifact, and the directory for its project."""

import os
from collections.abc import Callable
from pathlib import Path

from crash_harness.model.errors import BadInput
from crash_harness.model.plan import PROJECT_FILE
from crash_harness.spec.requirements import split_requirements

_FILES = (".whl", ".jar", ".so", ".dylib", ".dll", ".pyd", ".tar.gz", ".zip", ".tgz", ".node")


def requirement_of(text: str) -> str:
    """Returns the artifact as a requirement, with any path made absolute."""
    is_a_path = ":" not in text and ("/" in text or text.endswith(_FILES) or ".so." in text)
    if is_a_path and not os.path.exists(text):
        raise BadInput(f"{text}: no such file")
    if os.path.isfile(text) and not text.endswith(".tgz"):
        return str(Path(text).absolute())
    try:
        (requirement,) = split_requirements(text)
    except (BadInput, ValueError):
        forms = "a requirement such as numpy==2.2.0, maven:GROUP:ARTIFACT:VERSION or npm:NAME@VERSION"
        raise BadInput(f"{text!r} is no artifact; give a file, {forms}") from None
    return requirement


def refuse_to_overwrite(directory: Path, is_saved: bool, is_own: Callable[[Path], bool]) -> None:
    """A directory of --save must have no project. The one below --out may have only an earlier run's."""
    for name in (PROJECT_FILE, "scenarios") if is_saved else ():
        if (directory / name).exists():
            raise BadInput(f"{directory / name} already exists; give --save a new directory")
    if not is_saved and directory.exists() and not is_own(directory):
        advice = "move it, or give --out another directory"
        raise BadInput(f"{directory} has files that crash-harness did not write and will not replace; {advice}")

"""Finds an environment's Python, and learns about it from the outside."""

import glob
import json
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from harness.execute.host import run_helper
from harness.execute.packages import Say, cffi_directory
from harness.execute.uv import uv
from harness.model.errors import Trouble
from harness.model.text import one_line
from harness.worker import probe

_OLDEST = (3, 8)
_HAND_ON = "; ".join(
    [
        "import os, sys",
        "python = sys.argv[1]",
        "options = getattr(sys, 'orig_argv', [])[1 : -len(sys.argv) - 1]",
        "os.environ['PATH'] = os.pathsep.join([os.path.dirname(python), *os.get_exec_path()])",
        "os.execv(python, [python, *options, *sys.argv[2:]])",
    ]
)


@dataclass(frozen=True)
class Interpreter:
    executable: str
    version: str
    path: list[str]
    extension_suffix: str
    has_cffi: bool

    def packages(self) -> dict[str, str]:
        found = {}
        for directory in filter(os.path.isdir, reversed(self.path)):
            for entry in sorted(os.listdir(directory)):
                if match := re.fullmatch(r"([^-]+)-([^-]+)\.dist-info", entry):
                    found[package_name(match[1])] = match[2]
        return found

    def cffi_path(self, root: Path, say: Say) -> str:
        """Where a child finds cffi's backend, if not on its own path."""
        own = find_spec("_cffi_backend")
        if own and own.origin and (self.has_cffi or own.origin.endswith(self.extension_suffix)):
            return os.path.dirname(own.origin)
        return cffi_directory(root, self.executable, say)


def package_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def find_python(request: str | None) -> str:
    """`request` is a path, a command, or a version such as 3.10."""
    if request is None:
        return sys.executable
    if "/" in request:
        return request
    version = re.fullmatch(r"(?:python)?(3\.\d+(?:\.\d+)?)", request)
    if not version and (command := shutil.which(request)):
        return command
    try:
        return uv(Path("/"), "python", "find", "--no-project", "--system", version[1] if version else request).strip()
    except Trouble:
        # pyenv keeps the versions that are not selected off PATH.
        home = os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv")
        for suffix in ("", ".*") if version else ():
            if version and (found := glob.glob(f"{glob.escape(home)}/versions/{version[1]}{suffix}/bin/python")):
                return max(found)
        raise Trouble(f"there is no Python {request} here; try `uv python install {request}`") from None


def through_wrapper(wrapper: str, python: str) -> tuple[str, ...]:
    """The command that gives `python` the variables, limits and options that a wrapper gives its own interpreter."""
    return wrapper, "-c", _HAND_ON, python


def describe(command: Sequence[str], variables: Mapping[str, str]) -> Interpreter:
    python = command[0]
    if list(command) == [sys.executable] and variables.get("PYTHONPATH") == os.environ.get("PYTHONPATH"):
        return Interpreter(**probe.facts())
    result = run_helper([*command, "-c", Path(probe.__file__).read_text()], variables)
    try:
        interpreter = Interpreter(**json.loads(result.stdout.splitlines()[-1]))
    except (ValueError, IndexError, TypeError):
        reason = one_line(result.stderr[-300:]) or f"exit code {result.returncode}"
        raise Trouble(f"{python} is not a working Python 3: {reason}") from None
    if tuple(map(int, interpreter.version.split(".")[:2])) < _OLDEST:
        raise Trouble(f"{python} is Python {interpreter.version}, and scenarios need 3.8 or later")
    return interpreter

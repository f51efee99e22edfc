"""Runs a scenario's Python steps and scripts, each with the `__main__` and the `sys.path` that a program would have."""

from __future__ import annotations

import os
import sys

from .actions import RunCode, RunScript
from .failures import mistake
from .main_module import module_for_script, new_main_module, set_command_line
from .native import Native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, ModuleType
    from typing import Any, Callable

    from .operands import Operand

_compiled: dict[str, CodeType] = {}


def compile_file(path: str) -> CodeType:
    if path not in _compiled:
        with open(path, "rb") as file:
            _compiled[path] = compile(file.read(), path, "exec", dont_inherit=True, optimize=0)
    return _compiled[path]


class PythonCode:
    """The namespace that a scenario's steps share. A copy for another thread leaves `sys` to the original."""

    def __init__(self, is_copy: bool) -> None:
        # The globals live in modules, so that Python's shutdown clears them as it would a script's.
        self._modules = [new_main_module()]
        self.names: dict[str, Any] = vars(self._modules[0])
        self.has_run = False
        self._is_copy = is_copy
        self._here = ""
        self._folders: list[str] = []  # Steps have added these folders to sys.path.

    def run_code(self, step: RunCode, native: Native) -> None:
        try:
            code = compile("\n" * (step.line - 1) + step.code, step.file, "exec", dont_inherit=True, optimize=0)
        except SyntaxError as error:
            raise mistake(f"this Python cannot read the step: {error}") from None
        if step.wants_ffi:
            self.names.setdefault("ffi", native.ffi)
        if step.here != self._here:
            self._move_to(step.here)
        self._execute(code, self._modules[0])

    def _move_to(self, here: str) -> None:
        """Puts `here` on sys.path after all installed packages, and before the directories of earlier steps."""
        self.names["here"] = self._here = here
        if self._is_copy:
            return
        earlier = [folder for folder in self._folders if folder != here and folder in sys.path]
        sys.path[:] = [folder for folder in sys.path if folder not in earlier]
        if here not in sys.path:
            sys.path.append(here)
            self._folders.append(here)
        sys.path += earlier

    def run_script(self, script: RunScript, words_of: Callable[[list[Operand]], list[str]]) -> None:
        try:
            code = compile_file(script.path)
        except (OSError, SyntaxError) as error:
            raise mistake(f"this Python cannot read the script: {error}") from None
        module = module_for_script(script.path)
        self._modules.append(module)
        if self._is_copy:
            vars(module)["__builtins__"] = self.names["__builtins__"]
        else:
            set_command_line(script.path, words_of(script.arguments))
            sys.path[:0] = dict.fromkeys([os.path.dirname(script.path), script.here])
        self._execute(code, module)

    def _execute(self, code: CodeType, module: ModuleType) -> None:
        self.has_run = True
        if not self._is_copy:
            sys.modules["__main__"] = module
        exec(code, vars(module))

"""Carries out the steps that use a C library, and tells a mistake in the scenario from what the library did."""

from __future__ import annotations

from .actions import Call, CallBinding, Load, New, Write
from .failures import StepFailed, mistake
from .library_search import library_file
from .native import LoadedLibrary, Native
from .operands import Values
from .protocol import StepFailure
from .python_code import compile_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_bindings: dict[tuple[str, str], dict[str, Any]] = {}


def import_binding(library: str, path: str) -> dict[str, Any]:
    if (library, path) not in _bindings:
        module = {"__name__": f"_{library}_binding", "__file__": path}
        exec(compile_file(path), module)
        _bindings[library, path] = module
    return _bindings[library, path]


class CActions:
    """Each method takes its operands from one scenario's values."""

    def __init__(self, native: Native, values: Values) -> None:
        self._native = native
        self._values = values

    def load(self, load: Load, may_fail: bool) -> LoadedLibrary:
        path = self._native.job.libraries[load.name] if load.path is None else str(self._values.of(load.path))
        if load.directory:
            path = library_file(path, load.directory)
        try:
            self._native.load(load.name, path, load.is_global)
        except OSError as error:
            if may_fail:
                raise
            raise StepFailed(StepFailure("load-error", str(error), loading=path)) from None
        return LoadedLibrary(self._native, load.name)

    def new(self, new: New) -> Any:
        value = None if new.value is None else self._values.of(new.value)
        try:
            return self._native.new(new.ctype, None if value is None else self._native.to_c(value), new.guard)
        except (TypeError, ValueError, IndexError, OverflowError, MemoryError) as error:
            raise mistake(f"cannot make {new.ctype}: {str(error) or 'out of memory'}") from None

    def write(self, write: Write) -> None:
        holder, key = self._values.holder_of(write.target)
        try:
            value = self._native.to_c(self._values.of(write.value))
            if isinstance(key, int):
                holder[key] = value
            else:
                setattr(holder, key, value)
        except (TypeError, ValueError, IndexError, OverflowError) as error:
            raise mistake(f"cannot set ${write.target.name}{write.target.in_c}: {error}") from None

    def call(self, call: Call) -> Any:
        function = self._native.function(call.function, call.library)
        try:
            values = map(self._values.of, call.arguments)
            return function(*map(self._native.argument, values, call.ctypes))
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            raise mistake(f"cannot call {call.function}: {error}") from None

    def call_binding(self, call: CallBinding) -> Any:
        supplied = {"lib": LoadedLibrary(self._native, call.library), "ffi": self._native.ffi}
        arguments = {name: supplied[name] for name in call.supplied}
        for name, operand in call.arguments.items():
            arguments[name] = self._values.of(operand)
        try:
            binding = import_binding(call.library, self._native.job.bindings[call.library])
        except Exception as error:
            raise mistake(f"cannot import the binding of {call.library}: {error!r}") from None
        return binding[call.function](**arguments)

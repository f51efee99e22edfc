"""What each kind of step does. An action is the plain data that spec/steps.py makes of a step."""

from __future__ import annotations

import os
import sys

from . import command, operands
from .native import Library, Native, NotExported
from .strays import StrayErrors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, TracebackType
    from typing import Any

_compiled: dict[str, CodeType] = {}


class Complaint(Exception):
    """A step did not pass. `kind` is an exception's class, "wrong value", "nothing raised" or "exit CODE"."""

    def __init__(self, outcome: str, message: str, kind: str = "", **more: str) -> None:
        self.fields = {"outcome": outcome, "message": message[:4000], "kind": kind, **more}


def compile_file(path: str) -> CodeType:
    if path not in _compiled:
        with open(path, "rb") as file:
            _compiled[path] = compile(file.read(), path, "exec", dont_inherit=True, optimize=0)
    return _compiled[path]


class Steps:
    def __init__(self, directory: str, strays: StrayErrors) -> None:
        self._strays = strays
        self.job: dict[str, Any] = {}
        self.ran_users_python = False
        self._directory = directory
        self._native = Native()
        self._bindings: dict[str, dict[str, Any]] = {}
        self._placeholders: dict[str, str] = {}
        # Modules, so that Python's shutdown clears their globals as it would a script's.
        self._modules = [type(sys)("__main__")]
        self._names = vars(self._modules[0])

    def enter(self, job: dict[str, Any], scratch: str) -> None:
        self.job = self._native.job = job
        self._placeholders = {"here": job["here"], "scratch": scratch, "python": sys.executable}
        self._placeholders.update({"library:" + name: path for name, path in job["libraries"].items()})
        self._names.update(here=job["here"], scratch=scratch, libraries=job["libraries"])

    def run(self, number: int) -> None:
        action = self.job["steps"][number - 1]
        try:
            result = getattr(self, "_" + action["kind"])(action)
            self._strays.raise_any()
        except Complaint:
            raise
        except (NotExported, operands.Unbound) as error:
            raise Complaint("error", str(error)) from None
        except BaseException as error:
            if any(base.__name__ == action.get("raises") for base in type(error).__mro__):
                return
            if isinstance(error, SystemExit) and error.code in (None, 0) and action is self.job["steps"][-1]:
                result = None
            else:
                raise complaint_about(error) from None
        if "raises" in action:
            raise Complaint("fail", f"expected {action['raises']}, but nothing was raised", "nothing raised")
        if "as" in action:
            self._names[action["as"]] = result
        if "returns" in action and action["kind"] != "run":
            expected = self._resolve(action["returns"])
            actual = operands.comparable(result, expected, self._native.ffi if self.job["compiled"] else None)
            if not operands.matches(actual, expected):
                got = "null" if actual is None else repr(actual)[:200]
                raise Complaint("fail", f"returned {got}, expected {operands.describe(expected)}", "wrong value")

    def _resolve(self, operand: Any) -> Any:
        return operands.resolve(operand, self._names, self._placeholders)

    def _load(self, action: dict[str, Any]) -> Library:
        path = self.job["libraries"][action["name"]] if action["path"] is None else str(self._resolve(action["path"]))
        try:
            self._native.load(action["name"], path, action["mode"])
        except OSError as error:
            if action.get("raises") == "OSError":
                raise
            raise Complaint("load-error", str(error), loading=path) from None
        return Library(self._native, action["name"])

    def _unload(self, action: dict[str, Any]) -> None:
        self._native.unload(action["name"])

    def _new(self, action: dict[str, Any]) -> Any:
        try:
            value = self._resolve(action["value"])  # without one, the memory is zeroed
            return self._native.new(action["type"], None if value is None else self._to_c(value), action["guard"])
        except (TypeError, ValueError, IndexError, OverflowError, MemoryError) as error:
            raise Complaint("error", f"cannot make {action['type']}: {error or 'out of memory'}") from None

    def _call(self, action: dict[str, Any]) -> Any:
        ffi = self._native.ffi
        function = self._native.function(action["function"], action["library"])
        try:
            values = map(self._resolve, action["args"])
            return function(*map(self._argument, values, [ffi.typeof(name) for name in action["types"]]))
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            raise Complaint("error", f"cannot call {action['function']}: {error}") from None

    def _argument(self, value: Any, ctype: Any) -> Any:
        ffi = self._native.ffi
        if ctype.kind == "pointer" and isinstance(value, (str, bytes, list)):
            # In memory of its own, because the function may keep the pointer or write through it.
            item = ffi.getctype(ctype.item, "[]") if isinstance(value, list) else "char[]"
            return ffi.cast(ctype, self._native.new(item, self._to_c(value)))
        if ctype.kind == "primitive" and ctype.cname in ("int64_t", "double", "int") and type(value) in (int, float):
            return ffi.cast(ctype, ffi.new(ffi.getctype(ctype, "*"), value)[0])  # "..." takes only typed values
        return self._to_c(value)

    def _to_c(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._to_c(item) for item in value]
        if isinstance(value, dict):
            if "c string" in value:
                return self._native.new("char[]", value["c string"].encode())
            return {key: self._to_c(item) for key, item in value.items()}
        return value.encode() if isinstance(value, str) else self._native.ffi.NULL if value is None else value

    def _python(self, action: dict[str, Any]) -> None:
        try:
            code = compile("\n" * (action["line"] - 1) + action["code"], self.job["file"], "exec", 0, True, 0)
        except SyntaxError as error:
            raise Complaint("error", f"this Python cannot read the step: {error}") from None
        if action["wants_ffi"]:
            self._names.setdefault("ffi", self._native.ffi)
        self._execute(code, self._modules[0])

    def _script(self, action: dict[str, Any]) -> None:
        try:
            code = compile_file(action["path"])
        except (OSError, SyntaxError) as error:
            raise Complaint("error", f"this Python cannot read the script: {error}") from None
        module = type(sys)("__main__")
        module.__file__ = action["path"]
        self._modules.append(module)
        sys.argv = [action["path"], *map(str, self._resolve(action["args"]))]
        sys.path[:0] = dict.fromkeys([os.path.dirname(action["path"]), self.job["here"]])
        self._execute(code, module)

    def _execute(self, code: CodeType, module: Any) -> None:
        self.ran_users_python = True
        sys.modules["__main__"] = module
        exec(code, vars(module))

    def _binding(self, action: dict[str, Any]) -> Any:
        name = action["library"]
        self.ran_users_python |= not action["built_in"]
        if name not in self._bindings:
            module = {"__name__": f"_{name}_binding", "__file__": self.job["bindings"][name]}
            try:
                exec(compile_file(module["__file__"]), module)
            except Exception as error:
                raise Complaint("error", f"cannot import the binding of {name}: {error!r}") from None
            self._bindings[name] = module
        supplied = {"lib": Library(self._native, name), "ffi": self._native.ffi}
        arguments = {key: supplied[key] for key in action["supplied"]}
        return self._bindings[name][action["function"]](**arguments, **self._resolve(action["arguments"]))

    def _run(self, action: dict[str, Any]) -> None:
        words = [str(word) for word in self._resolve(action["command"])]
        try:
            pid, status = command.run(words, self._directory, self.job["emulator"], action.get("debugger", []))
        except (OSError, ValueError) as error:
            raise Complaint("error", f"cannot start {words[0]}: {error}") from None
        program = os.path.basename(words[0])
        if os.WIFSIGNALED(status):
            raise Complaint("crash", f"{program} was ended by a signal", signal=str(os.WTERMSIG(status)), pid=str(pid))
        code = os.WEXITSTATUS(status)
        if code != action.get("returns", 0):
            raise Complaint("fail", f"{program} exited with {code}", f"exit {code}", status=str(code), loading=words[0])


def complaint_about(error: BaseException) -> Complaint:
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals.get("__package__") == __package__:
        trace = trace.tb_next
    if isinstance(error, SystemExit):
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
        message = f"sys.exit({error.code!r}) ended the scenario early"
        return Complaint("fail", message, f"exit {status}", status=str(status & 255), stack=_stack(trace))
    sys.__excepthook__(type(error), error.with_traceback(trace), trace)
    name = type(error).__name__
    more = {"stack": _stack(trace)}
    if isinstance(error, ImportError):
        more["loading"] = error.path or ""
    return Complaint("fail", _with_causes(error), name, **more)


def _with_causes(error: BaseException) -> str:
    """A wrapper's own message is often the same whatever went wrong inside."""
    lines = [f"{type(error).__name__}: {error}".rstrip(": ")[:2000]]
    captured = getattr(error, "stderr", None)  # of a subprocess
    if isinstance(captured, (str, bytes)):
        lines.append(os.fsdecode(captured)[-1000:].strip())
    if error.__cause__ is not None:
        lines.append(f"from the error {type(error.__cause__).__name__}: {error.__cause__}".strip()[-500:])
    return "\n".join(lines)


def _stack(trace: TracebackType | None) -> str:
    """Innermost first, in the words of faulthandler, with the column where this Python knows it."""
    lines = []
    while trace:
        code = trace.tb_frame.f_code
        place = f"line {trace.tb_lineno}"
        positions = list(getattr(code, "co_positions", tuple)())
        if 0 <= trace.tb_lasti // 2 < len(positions) and positions[trace.tb_lasti // 2][2] is not None:
            place += f":{positions[trace.tb_lasti // 2][2]}"
        lines.append(f'File "{code.co_filename}", {place} in {code.co_name}')
        trace = trace.tb_next
    return "\n".join(reversed(lines[-100:]))

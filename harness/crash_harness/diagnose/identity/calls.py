"""Finds the Java, JavaScript or Python caller of native code, for failures whose native frames say too little."""

import re

from crash_harness.diagnose.identity.build import managed_callers
from crash_harness.model.evidence import COMPREHENSION_FRAMES
from crash_harness.model.results import Failure

_PYTHON_FRAME = re.compile(r'File "(?P<path>[^"]{1,1000})", line (?P<line>\d{1,9}),? in (?P<function>\S{1,200})')
_NAMELESS = ("<lambda>", "<genexpr>")  # A file may have many, and only their lines tell them apart.


def shared_call(one: Failure, other: Failure) -> str | None:
    """Returns the innermost calling function, if both failures have the same one."""
    for call_of in (_managed_call, _python_call):
        call = call_of(one)
        if call and call == call_of(other):
            return call
    return None


def enter_by_different_methods(one: Failure, other: Failure) -> bool:
    """Compares the native methods with which two Java stacks start. Those are the same in anybody's program."""
    methods = set()
    for failure in (one, other):
        if failure.managed_stack and failure.managed_runtime in (None, "java"):
            methods.add(failure.managed_stack[0].partition("(")[0])
    return len(methods) > 1


def _managed_call(failure: Failure) -> str | None:
    return next(iter(managed_callers(failure.managed_stack)), None)


def _python_call(failure: Failure) -> str | None:
    for text in failure.python_stack:
        frame = _PYTHON_FRAME.search(text)
        if frame is None or frame["path"].startswith("<frozen") or frame["function"] in COMPREHENSION_FRAMES:
            continue
        *folders, file = re.split(r"[/\\]", frame["path"])
        is_installed = any(folder.endswith("-packages") for folder in folders)
        if frame["function"] in ("<module>", "main") and not is_installed:
            return None  # Every script has these functions.
        if folders and (is_installed or file == "__init__.py"):
            file = f"{folders[-1]}/{file}"
        if frame["function"] in _NAMELESS:
            file += f":{frame['line']}"
        return f"{frame['function']} in {file}"
    return None

"""Warms the caches of a fork server once, so that its children need not. Nothing here touches a library.

Most of a short run's time goes into copying the pages that it writes to, so every cache that is warm saves some.
"""

from __future__ import annotations

from .actions import Call, CallBinding
from .c_actions import import_binding
from .native import load_declarations
from .protocol import Job
from .python_code import compile_file

_wholly_prepared: set[str] = set()  # This holds the modules of declarations whose types have all been parsed.


def prepare(job: Job) -> None:
    for path in job.bindings.values():
        try:
            compile_file(path)
        except (OSError, SyntaxError):
            pass  # The step that needs the binding will report the error.
    if job.starts_with_c:
        _prepare_calls(job)


def _prepare_calls(job: Job) -> None:
    ffi = load_declarations(job)
    assert job.declarations
    names = []
    for step in job.steps:
        if isinstance(step.action, Call):
            names += [job.declarations.ctype_of(step.action.function, step.action.library), *step.action.ctypes]
        elif isinstance(step.action, CallBinding) and step.action.is_built_in:
            # A built-in binding only defines functions. A user's binding may do anything as it is imported.
            import_binding(step.action.library, job.bindings[step.action.library])
            if job.declarations.module not in _wholly_prepared:
                _wholly_prepared.add(job.declarations.module)
                names += job.declarations.functions.values()
    for name in names:
        try:
            ffi.typeof(name)
        except Exception:
            pass  # The step that needs the type will report the error.

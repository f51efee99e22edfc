"""A scenario in a runtime, as the plain data that a worker takes."""

from typing import Any

from harness.execute.runtime import Runtime
from harness.model.plan import Scenario

# Imports the worker from the station's directory and leaves sys.path as a plain interpreter has it.
_BOOTSTRAP = """\
import sys
station, module, *rest = sys.argv[1:]
sys.argv[1:], sys.path[:] = [], [station, *filter(None, sys.path)]
was, sys.dont_write_bytecode = sys.dont_write_bytecode, False
main = __import__("_crash_worker." + module, fromlist=["main"]).main
sys.dont_write_bytecode = was
del sys.path[0]
main(station, *rest)
"""


def worker_command(runtime: Runtime) -> list[str]:
    return [*runtime.command, "-u", "-c", "; ".join(_BOOTSTRAP.splitlines())]  # lldb cuts an argument at a newline


def make_job(runtime: Runtime, scenario: Scenario, cold: bool, opening: int = 0) -> dict[str, Any]:
    first_python = next((n for n, step in enumerate(scenario.steps) if step.kind in ("python", "script")), None)
    return {
        "steps": [step.action for step in scenario.steps],
        "opening": opening,
        "cold": worker_command(runtime) if cold else None,
        "emulator": list(runtime.emulator),
        "timeout": float(scenario.timeout),
        "memory": scenario.memory or 0,
        "here": str(scenario.here),
        "file": str(scenario.path),
        "libraries": runtime.libraries,
        "bindings": {name: path for name, path in runtime.bindings.items() if name in scenario.libraries},
        "compiled": scenario.compiled,
        "functions": scenario.functions,
        "cffi_path": runtime.cffi_path,
        # A server may import cffi's backend for its children only if no Python of the user's would notice.
        "c_first": any(step.kind in ("new", "call", "binding") for step in scenario.steps[:first_python]),
        "traced": runtime.is_traced,
        "own_files": [str(scenario.path), *(step.action["path"] for step in scenario.steps if step.kind == "script")],
        "own_tmpdir": "TMPDIR" not in runtime.column.env | scenario.env,
        "debugger": False,
    }

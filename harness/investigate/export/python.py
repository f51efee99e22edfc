"""A scenario as one Python file. It needs cffi if a step calls C."""

import ast
import textwrap
from pathlib import Path
from typing import Any

from harness.execute.runtime import Runtime
from harness.investigate.drafts import code_of, python_expression
from harness.model.plan import Scenario, Step
from harness.spec.declarations import plain_c
from harness.spec.python_source import names_in, parse_python, parse_script

_LOADING = """\
_loaded = {}  # ctypes never unloads a library by itself, which cffi would


def _load(name, path, mode):
    _loaded[name] = ctypes.CDLL(path, mode)
"""
_CALLING = """\
_kept = []  # C may hold on to this memory


def _lib(name):
    return ffi.dlopen(ffi.cast("void *", _loaded[name]._handle))


def _function(name):
    for library in [*map(_lib, reversed(list(_loaded))), ffi.dlopen(None)]:
        if hasattr(library, name):
            return getattr(library, name)


def _new(ctype, value):
    _kept.append(ffi.new(ctype, value))
    return _kept[-1]
"""
_GUARDING = """\
def _guarded(size):
    \"\"\"Memory that ends where an inaccessible page begins.\"\"\"
    usable = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    _kept.append(mmap.mmap(-1, usable + mmap.PAGESIZE))
    end = ctypes.addressof(ctypes.c_char.from_buffer(_kept[-1])) + usable
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(end), ctypes.c_size_t(mmap.PAGESIZE), 0)
    return ffi.cast("char *", end - size)
"""


def write_python(scenario: Scenario, runtime: Runtime, heading: list[str]) -> tuple[str, list[str]]:
    """The file, and the steps that it leaves out: none."""
    body = "\n\n".join(f"# {step.label}\n{_step(step, scenario)}" for step in scenario.steps)
    futures = [line for line in body.split("\n") if line.startswith("from __future__ import")]
    body = "\n".join(line for line in body.split("\n") if line not in futures)
    used = names_in(parse_python(body, ""))[1]
    parts = []
    if scenario.compiled:
        parts += [f"ffi = cffi.FFI()\nffi.cdef({_quoted(_declarations(scenario))}, override=True)", _CALLING]
    parts += [_LOADING] * bool(scenario.compiled or "_load" in used) + [_GUARDING] * ("_guarded" in used)
    parts += [
        _binding(name, Path(path), scenario) for name, path in runtime.bindings.items() if f"_{_word(name)}" in used
    ]
    settings = [f"here = {str(scenario.here)!r}"] * ("here" in used)
    settings += [f"libraries = { ({name: runtime.libraries[name] for name in scenario.libraries})!r}"] * (
        "libraries" in used
    )
    settings += ["scratch = tempfile.mkdtemp()\nos.chdir(scratch)"] * ("scratch" in used)
    code = "\n\n\n".join(part.strip() for part in ["\n".join(settings), *parts, body] if part)
    defined, needed = names_in(parse_python(code, ""))
    modules = [name for name in ("cffi", "ctypes", "mmap", "os", "subprocess", "tempfile", "types") if name in needed]
    imports = [
        *futures,
        *(f"import {name}" for name in modules if name not in defined or name in ("ctypes", "os", "cffi")),
    ]
    return "\n".join([*(f"# {line}".rstrip() for line in heading), *imports, "", code, ""]), []


def _declarations(scenario: Scenario) -> str:
    return "".join(f"\n{line}" for line in plain_c("\n".join(scenario.declare)).split("\n") if line.strip()) + "\n"


def _quoted(text: str) -> str:
    return f"r'''{text}'''" if "'''" not in text and text.endswith("\n") else repr(text)


def _word(library: str) -> str:
    return library.replace("-", "_").replace("+", "_")


def _binding(name: str, path: Path, scenario: Scenario) -> str:
    """A user's binding whole, and of a built-in one only what the steps need."""
    statements = parse_script(path).body
    steps = [step.action for step in scenario.steps if step.kind == "binding" and step.action["library"] == name]
    if steps[0]["built_in"]:
        needed, sets = {"annotations", *(action["function"] for action in steps)}, list(map(_sets, statements))
        for _ in statements:
            needed = needed.union(
                *(names_in(node)[1] for node, own in zip(statements, sets, strict=True) if own & needed)
            )
        statements = [node for node, own in zip(statements, sets, strict=True) if own & needed]
    source = "\n" + "\n\n".join(map(ast.unparse, statements)) + "\n"
    return f"_{_word(name)} = types.ModuleType({name!r})\nexec({_quoted(source)}, vars(_{_word(name)}))"


def _sets(statement: ast.stmt) -> frozenset[str]:
    return (
        frozenset({statement.name}) if isinstance(statement, ast.FunctionDef | ast.ClassDef) else names_in(statement)[0]
    )


def _step(step: Step, scenario: Scenario) -> str:
    action = step.action
    code = code_of(step, scenario.here)
    if code is None:
        code = _expression(step, scenario)
        name = action.get("as") or ("_result" if "returns" in action else None)
        if step.kind == "load" and name:
            code += f"\n{name} = _lib({action['name']!r})"
        elif name:
            code = f"{name} = {code}"
        if "returns" in action:
            code += f"\nassert {_check(str(name), action['returns'])}, f'returned {{{name}}}'"
    if "raises" not in action:
        return code.strip()
    attempt = textwrap.indent(ast.unparse(parse_python(code, "")), "    ")
    check = f"if {action['raises']!r} not in [base.__name__ for base in type(_error).__mro__]:\n        raise"
    otherwise = "assert False, 'expected an exception'"
    return f"try:\n{attempt}\nexcept BaseException as _error:\n    {check}\nelse:\n    {otherwise}"


def _expression(step: Step, scenario: Scenario) -> str:
    action = step.action
    if step.kind == "load":
        path = (
            f"libraries[{action['name']!r}]" if action["path"] is None else f"str({python_expression(action['path'])})"
        )
        return f"_load({action['name']!r}, {path}, os.RTLD_{action['mode'].upper()})"
    if step.kind == "unload":
        return f"ctypes.CDLL(None).dlclose(ctypes.c_void_p(_loaded.pop({action['name']!r})._handle))"
    if step.kind == "new":
        allocate = "ffi.new_allocator(_guarded, None)" if action["guard"] else "_new"
        return f"{allocate}({action['type']!r}, {_c(action['value'])})"
    if step.kind == "run":
        return f"subprocess.call([str(word) for word in {python_expression(action['command'])}])"
    if step.kind == "call":
        function = (
            f"_lib({action['library']!r}).{action['function']}"
            if action["library"]
            else f"_function({action['function']!r})"
        )
        variadic = "..." in scenario.functions[action["function"]]
        pairs = zip(action["args"], action["types"], strict=True)
        return f"{function}({', '.join(_argument(*pair, variadic) for pair in pairs)})"
    supplied = {"lib": f"_lib({action['library']!r})", "ffi": "ffi"}
    arguments = [f"{name}={supplied[name]}" for name in action["supplied"]]
    arguments += [f"{name}={python_expression(value)}" for name, value in action["arguments"].items()]
    return f"_{_word(action['library'])}.{action['function']}({', '.join(arguments)})"


def _argument(operand: Any, ctype: str, variadic: bool) -> str:
    if isinstance(operand, list) and ctype.endswith("*"):
        return f"_new({ctype[:-1].strip() + '[]'!r}, {_c(operand)})"
    if isinstance(operand, str) or (isinstance(operand, tuple) and operand[0] == "text"):
        return f"ffi.cast({ctype!r}, _new('char[]', {_c(operand)}))"
    return f"ffi.cast({ctype!r}, {_c(operand)})" if variadic else _c(operand)


def _c(operand: Any) -> str:
    if isinstance(operand, list):
        return f"[{', '.join(map(_c, operand))}]"
    if isinstance(operand, dict):
        if "c string" in operand:
            return f"_new('char[]', {_c(operand['c string'])})"
        return "{" + ", ".join(f"{key!r}: {_c(item)}" for key, item in operand.items()) + "}"
    if isinstance(operand, tuple) and operand[0] == "text":
        return f"({python_expression(operand)}).encode()"
    return (
        "ffi.NULL" if operand is None else python_expression(operand.encode() if isinstance(operand, str) else operand)
    )


def _check(name: str, expected: Any) -> str:
    """Looser than the harness's own comparison where that would take a page of code."""
    if isinstance(expected, tuple) and expected[0] == "not":
        return f"not ({_check(name, expected[1])})"
    if expected is None:
        return f"not {name}"
    if isinstance(expected, str):
        return f"({name} if isinstance({name}, str) else ffi.string({name}).decode()) == {expected!r}"
    if isinstance(expected, list):
        return " and ".join(f"({_check(f'{name}[{index}]', item)})" for index, item in enumerate(expected)) or "True"
    value = expected[1] if isinstance(expected, tuple) and expected[0] == "typed" else expected
    if isinstance(value, float) and value - value == 0:
        return f"abs({name} - {value!r}) <= {abs(value) * 1e-6:.1e}"
    return f"{name} == {python_expression(expected)}"

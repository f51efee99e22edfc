"""A scenario as one C file. Functions are found with dlsym, so it builds without the library's headers."""

import math
import re
from typing import Any

from harness.execute.runtime import Runtime
from harness.investigate.export.tensorflow import as_c_steps
from harness.model.plan import Scenario, Step
from harness.spec.declarations import declare, plain_c

_HEADERS = ("dlfcn", "stdbool", "stddef", "stdint", "stdio", "stdlib", "string", "sys/mman", "unistd")
_HELPERS = {
    "load": """\
static void *load(const char *path, int mode) {
    void *library = dlopen(path, RTLD_NOW | mode);
    if (!library) fprintf(stderr, "%s\\n", dlerror()), exit(127);
    return library;
}""",
    "find": """\
static void *find(void *library, const char *name) {
    void *function = dlsym(library, name);
    if (!function) fprintf(stderr, "%s is not exported\\n", name), exit(2);
    return function;
}""",
    "guarded": """\
/* Memory that ends where an inaccessible page begins. */
static void *guarded(size_t size) {
    size_t page = (size_t)getpagesize(), usable = (size + page - 1) / page * page;
    char *start = mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    mprotect(start + usable, page, PROT_NONE);
    return start + usable - size;
}""",
    "aligned": """\
static void *aligned(size_t size, size_t skew) {
    return (char *)memset(aligned_alloc(64, (size / 64 + 2) * 64), 0, size + skew) + skew;
}""",
    "keep": """\
static void keep(void *data, size_t size, void *argument) { (void)data, (void)size, (void)argument; }""",
}


class Inexpressible(Exception):
    pass


def write_c(scenario: Scenario, runtime: Runtime, heading: list[str]) -> tuple[str, list[str]]:
    """The file, and the steps that it leaves out."""
    writer, lines, omitted = _Writer(scenario, runtime), [], []
    for number, step in enumerate(scenario.steps, 1):
        try:
            lines += ["", f"/* {_commented(step.label)} */", *writer.step(step)]
        except Inexpressible as reason:
            omitted.append(f"step {number} ({step.label}): {reason}")
            lines += ["", f"/* Left out: {_commented(omitted[-1])} */"]
    body = "\n".join(f"    {line}".rstrip() for line in [*lines[1:], "return 0;"])
    parts = [
        "/*" + "\n *".join(f" {_commented(line)}".rstrip() for line in heading) + "\n */",
        "\n".join(["#define _GNU_SOURCE", *(f"#include <{name}.h>" for name in _HEADERS)]),
        _types(scenario),
        *(code for name, code in _HELPERS.items() if name in writer.helpers),
        f"int main(void) {{\n{body}\n}}\n",
    ]
    return "\n\n".join(filter(None, parts)), omitted


def _commented(text: str) -> str:
    return text.replace("*/", "* /").replace("/*", "/ *")


def _types(scenario: Scenario) -> str:
    """The declarations less their functions, which could clash with the system's headers."""
    kept, depth, statement = [], 0, ""
    for piece in re.split(r"([{};])", re.sub(r"(?m)^[ \t]*#.*", "", text := plain_c("\n".join(scenario.declare)))):
        statement, depth = statement + piece, depth + (piece == "{") - (piece == "}")
        if piece == ";" and not depth:
            if re.match(r"\s*(typedef\b|(struct|union|enum)\b[^(]*[{;])", statement):
                kept.append(statement.strip())
            statement = ""
    return "\n".join([*re.findall(r"(?m)^[ \t]*#.*", text), *dict.fromkeys(kept)])


def _string(text: str) -> str:
    return (
        '"' + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in text.encode()) + '"'
    )


class _Writer:
    def __init__(self, scenario: Scenario, runtime: Runtime) -> None:
        self._scenario, self._runtime, self._ffi = scenario, runtime, declare(*scenario.declare).ffi
        self._names: dict[str, str] = {}
        self._loaded: list[tuple[str, str]] = []
        self._count = 0
        self.helpers: set[str] = set()

    def step(self, step: Step) -> list[str]:
        actions = as_c_steps(step.action) if step.kind == "binding" else [step.action]
        if actions is None or step.kind in ("python", "script", "run") or "raises" in step.action:
            raise Inexpressible("C cannot express it")
        helpers = set(self.helpers)
        try:
            return [line for action in actions for line in getattr(self, "_" + action["kind"])(action)]
        except Inexpressible:
            self.helpers = helpers
            raise

    def _variable(self, action: dict[str, Any], fallback: str) -> str:
        self._count += 1
        name = f"{re.sub(r'[^A-Za-z0-9_]', '', action.get('as', '')).lstrip('0123456789') or fallback}_{self._count}"
        if "as" in action:
            self._names[action["as"]] = name
        return name

    def _load(self, action: dict[str, Any]) -> list[str]:
        path = self._value(self._runtime.libraries[action["name"]] if action["path"] is None else action["path"])
        self._loaded.append((action["name"], name := self._variable({}, "library")))
        self.helpers.add("load")
        return [f"void *{name} = load({path}, RTLD_{action['mode'].upper()});", f"(void){name};"]

    def _unload(self, action: dict[str, Any]) -> list[str]:
        entry = next((entry for entry in reversed(self._loaded) if entry[0] == action["name"]), None)
        if entry is None:
            raise Inexpressible("its load was left out")
        self._loaded.remove(entry)
        return [f"dlclose({entry[1]});"]

    def _new(self, action: dict[str, Any]) -> list[str]:
        ctype, value = self._ffi.typeof(action["type"]), action["value"]
        length = ctype.length if ctype.kind == "array" else 1
        if length is None and isinstance(value, int):
            length, value = value, None
        size = f"{length} * sizeof({ctype.item.cname})" if length is not None else None
        contents = None
        if value is not None and value != []:
            if ctype.kind == "array" and isinstance(value, tuple) and value[0] == "name":
                raise Inexpressible("its contents are known only at run time")
            shape = self._ffi.getctype(ctype.item, f"[{'' if length is None else length}]")
            initial = self._value(value if ctype.kind == "array" else [value])
            contents = f"(({shape}){initial if initial.startswith('{') else '{' + initial + '}'})"
        size = f"sizeof {contents}" if contents else size or "0"
        helper = "guarded" if action["guard"] else "aligned" if "skew" in action else "calloc"
        self.helpers.add(helper)
        allocation = {"guarded": f"guarded({size})", "aligned": f"aligned({size}, {action.get('skew')})"}.get(helper)
        name = self._variable(action, "memory")
        declaration = f"{self._ffi.getctype(ctype.item, '*' + name)} = {allocation or f'calloc(1, {size})'};"
        return [declaration, f"memcpy({name}, {contents}, {size});" if contents else f"(void){name};"]

    def _call(self, action: dict[str, Any]) -> list[str]:
        name, pointer = action["function"], self._scenario.functions[action["function"]]
        function = self._ffi.typeof(pointer)
        types = action.get("types") or [ctype.cname for ctype in function.args]
        arguments = [self._argument(*pair) for pair in zip(action["args"], types, strict=True)]
        handles = [handle for library, handle in self._loaded if action["library"] in (None, library)]
        if action["library"] and not handles:
            raise Inexpressible("its load was left out")
        self.helpers.add("find")
        call = (
            f"(({pointer})find({handles[-1] if handles else 'RTLD_DEFAULT'}, {_string(name)}))({', '.join(arguments)})"
        )
        if not action.keys() & {"as", "returns"}:
            return [call + ";"]
        result = self._variable(action, "result")
        check = f"(void){result};"
        if "returns" in action:
            complaint = _string(f"{name} returned another value")
            check = f"if (!({self._equals(result, action['returns'])})) return puts({complaint}), 1;"
        return [f"{self._ffi.getctype(function.result, result)} = {call};", check]

    def _copy(self, action: dict[str, Any]) -> list[str]:
        target, contents = self._names[action["into"]], f"(({action['type']}[]){self._value(action['value'])})"
        return [f"memcpy({target}, {contents}, sizeof {contents});"] if action["value"] else []

    def _each(self, action: dict[str, Any]) -> list[str]:
        body = [line for inner in action["body"] for line in self._call(inner)]
        return [
            f"for (size_t index = 0; index < {action['count']}; index++) {{",
            *(f"    {line}" for line in body),
            "}",
        ]

    def _equals(self, actual: str, expected: Any) -> str:
        if isinstance(expected, tuple) and expected[0] == "not":
            return f"!({self._equals(actual, expected[1])})"
        if isinstance(expected, list):
            return " && ".join([actual, *(self._equals(f"{actual}[{n}]", item) for n, item in enumerate(expected))])
        if isinstance(expected, str):
            return f"{actual} && !strcmp((const char *){actual}, {_string(expected)})"
        if isinstance(expected, float):
            return f"(float){actual} == (float){self._value(expected)}"
        return f"{actual} == {self._value(expected)}"

    def _argument(self, operand: Any, cname: str) -> str:
        ctype, value = self._ffi.typeof(cname), self._value(operand)
        if isinstance(operand, list) and ctype.kind == "pointer":
            return f"({self._ffi.getctype(ctype.item, '[]')}){value}" if operand else "NULL"
        if value.startswith('"'):
            return f"({cname})strdup({value})"  # the function may write to it
        return value if operand is None or (cname == "int" and isinstance(operand, int)) else f"({cname}){value}"

    def _value(self, operand: Any) -> str:
        if isinstance(operand, list):
            return "{" + ", ".join(map(self._value, operand)) + "}"
        if isinstance(operand, dict):
            if "c string" in operand:
                return self._value(operand["c string"])
            return "{" + ", ".join(f".{key} = {self._value(item)}" for key, item in operand.items()) + "}"
        if isinstance(operand, tuple):
            return self._reference(*operand[:2])
        if isinstance(operand, str):
            return _string(operand)
        if isinstance(operand, float) and not math.isfinite(operand):
            return "(0.0 / 0.0)" if math.isnan(operand) else f"({math.copysign(1, operand)} / 0.0)"
        if isinstance(operand, bytes | int):
            number = operand[0] if isinstance(operand, bytes) else int(operand)
            return f"{number}u" if number >= 2**63 else str(number)
        return "NULL" if operand is None else repr(operand)

    def _reference(self, kind: str, content: Any) -> str:
        if kind == "name" and content not in self._names:
            raise Inexpressible(f"it needs ${content}, from a step that was left out")
        if kind == "name":
            return self._names[content]
        if kind == "c":  # from tensorflow.py
            self.helpers.update({"keep"} & {content})
            return str(content).format_map(self._names)
        places = {"here": str(self._scenario.here), "scratch": ".", "python": self._runtime.python}
        places |= {f"library:{name}": path for name, path in self._runtime.libraries.items()}
        return _string("".join(part if isinstance(part, str) else places[part[0]] for part in content))

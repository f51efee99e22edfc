"""A scenario's steps, read in order into the actions of worker/steps.py."""

import re
from pathlib import Path
from typing import Any

from harness.model.errors import suggest
from harness.model.plan import Project, Step
from harness.model.text import one_line, plural
from harness.spec.declarations import Declarations, declare
from harness.spec.document import Node
from harness.spec.operands import Operands
from harness.spec.project import checked_declarations, existing, first_line, library_path
from harness.spec.python_source import ANY_NAME, names_in, only_imports, parse_python, parse_script
from harness.spec.shapes import ANY, BOOLEAN, TEXT, WORD, Shape, choice, later, many, record, scalar

_NAME = scalar("a name such as handle", {"type": "string"}, lambda text: text if text.isidentifier() else None)
_CLASS = scalar("an exception's name", {"type": "string"}, lambda text: _NAME.read(Node(text.split(".")[-1]), "raises"))
_EXIT_CODE = scalar("an exit code", {"type": "integer"}, lambda text: int(text) if 0 <= int(text) < 256 else None)
_WORDS = many(later(TEXT))


def _command(node: Node, key: str) -> Any:
    if isinstance(node.value, str) and " " in node.value:
        raise node.error("'run' takes a list of arguments, such as [java, -version]; there is no shell")
    return many(later(TEXT), at_least_one=True).read(node, key)


def _arguments(node: Node, key: str) -> list[Node]:
    return node.value if isinstance(node.value, list) else [node] if node.value or node.style else []


_BINDING_OPTIONS = {"as": _NAME, "returns": ANY, "raises": _CLASS}
_KINDS = {
    "load": {"load": later(WORD), "mode": choice(["local", "global"]), "as": _NAME, "raises": _CLASS},
    "unload": {"unload": later(WORD)},
    "new": {"new": later(WORD), "value": ANY, "guard": BOOLEAN, "as": _NAME},
    "call": {"call": later(WORD), "args": Shape(_arguments, {}), "as": _NAME, "returns": ANY},
    "python": {"python": later(TEXT), "raises": _CLASS},
    "script": {"script": later(WORD), "args": _WORDS, "raises": _CLASS},
    "run": {"run": Shape(_command, _WORDS.schema), "returns": _EXIT_CODE},
}
_RECORDS = {kind: record(fields, (kind,)) for kind, fields in _KINDS.items()}
_OPTIONS = {key for fields in _KINDS.values() for key in fields} - _KINDS.keys()
_BINDING_SCHEMA = record(_BINDING_OPTIONS).schema | {"patternProperties": {r"\.": {}}, "minProperties": 1}
STEP = Shape(ANY.read, {"anyOf": [*(shape.schema for shape in _RECORDS.values()), _BINDING_SCHEMA, {"type": "string"}]})


class StepReader:
    def __init__(self, project: Project, here: Path, nodes: tuple[Node, ...], own: Node | None) -> None:
        self._libraries, self._here = project.libraries, here
        self._operands = Operands(project.libraries)
        self._loaded: list[str] = []
        self._defines: set[str] = set()
        self._own = own
        self._split = [self._split_step(node) for node in nodes]
        self.declare = self._visible_declarations()
        self.needs_c = False

    def read(self) -> tuple[Step, ...]:
        steps = []
        for node, kind, values in self._split:
            self._defines, self._operands.uses = set(), set()
            label, action = getattr(self, "_" + kind)(values)
            shareable = action.pop("shareable", False) and "raises" not in values
            action |= {"kind": kind} | {key: values[key] for key in ("as", "raises") if key in values}
            if "as" in values:
                self._operands.types[values["as"]] = values.get("type")
                self._defines.add(values["as"])
            defines, uses = frozenset(self._defines), frozenset(self._operands.uses)
            steps.append(Step(kind, one_line(label, 160), node.line, action, defines, uses, shareable))
        return tuple(steps)

    def _split_step(self, node: Node) -> tuple[Node, str, dict[str, Any]]:
        if isinstance(node.value, str) and re.fullmatch(r"[\w+-]+\.\w+", node.value):
            node = Node({node.value: Node("", style="")}, node.file, node.line)
        if not isinstance(node.value, dict) or not node.value:
            raise node.error(f"a step looks like `- load: NAME`, not {node.show()}")
        heads = [key for key in node.value if key.lower() in _KINDS or "." in key]
        if len(heads) > 1:
            rule = f"'{heads[0]}' and '{heads[1]}' are two steps; start each with '- '"
            raise node.error(rule, node.key_lines.get(heads[1]))
        if not heads:
            word = next((key for key in node.value if key.lower() not in _OPTIONS), next(iter(node.value)))
            raise node.error(f"unknown step '{word}'{suggest(word, _KINDS)}", node.key_lines.get(word))
        kind = heads[0].lower()
        if kind in _KINDS:
            return node, kind, _RECORDS[kind].read(node, f"a {kind} step")
        values = record({kind: ANY} | _BINDING_OPTIONS).read(node, f"a {heads[0]} step")
        return node, "binding", values | {"binding": Node(heads[0], node.file, node.line), "given": values[kind]}

    def _visible_declarations(self) -> tuple[str, ...]:
        """Those of the libraries that the steps name, or of all when a library comes from a path."""
        named = [str(values[kind].value) for _, kind, values in self._split if kind == "load"]
        if not set(named) <= self._libraries.keys():
            named += self._libraries
        texts = tuple(text for name, library in self._libraries.items() if name in named for text in library.declare)
        return checked_declarations(texts, self._own) if self._own else texts

    def _c(self) -> Declarations:
        self.needs_c = True
        declarations = declare(*self.declare)
        self._operands.ffi = declarations.ffi
        return declarations

    def _require(self, library: str, node: Node) -> None:
        if library not in self._loaded:
            raise node.error(f"'{library}' is not loaded at this step; put `- load: {library}` before it")
        self._operands.uses.add("library:" + library)

    def _load(self, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        node, mode = values["load"], values.get("mode", "local")
        name, path = str(node.value), None
        if name in self._libraries:
            self._defines.add("library:" + name)
        elif re.search(r"[/$]|\.(so|dylib)\b", name):
            self._defines.add("path:" + name)
            path = self._operands.text(node)
            path = library_path(path, self._here) if isinstance(path, str) else path
        else:
            hint = suggest(name, self._libraries) or "; the project file has none of that name"
            raise node.error(f"unknown library '{name}'{hint}")
        if "raises" not in values:
            self._loaded.append(name)
        if "as" in values:
            self._c()
        label = f"load {name}" + " (global)" * (mode == "global")
        return label, {"name": name, "path": path, "mode": mode, "shareable": not isinstance(path, tuple)}

    def _unload(self, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        name = str(values["unload"].value)
        if name not in self._loaded:
            raise values["unload"].error(f"'{name}' is not loaded at this step{suggest(name, self._loaded)}")
        self._loaded.remove(name)
        self._operands.uses.add(("library:" if name in self._libraries else "path:") + name)
        return f"unload {name}", {"name": name}

    def _new(self, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        node, ffi = values["new"], self._c().ffi
        try:
            ctype = ffi.typeof(node.value)
            if ctype.kind not in ("pointer", "array"):
                ctype = ffi.typeof(ffi.getctype(ctype, "*"))
            ffi.sizeof(ctype.item)
        except (ffi.error, ValueError, TypeError, OverflowError) as error:
            reason = str(error).splitlines()[0]
            raise node.error(f"cannot make a {node.show()}: {reason}") from None
        value = None
        if "value" in values:
            holder = ctype if ctype.kind == "array" else ctype.item
            value = self._operands.c(values["value"], holder, "'value'", nested=True)
        elif ctype.kind == "array" and ctype.length is None:
            raise node.error(f"{node.value} needs a length, or a 'value' that gives one")
        values["type"] = ctype
        return f"new {node.value}", {"type": ctype.cname, "value": value, "guard": values.get("guard", False)}

    def _call(self, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        node, given = values["call"], values.get("args", [])
        name, declarations = str(node.value), self._c()
        library = self._provider(name, node)
        function = declarations.ffi.typeof(declarations.functions[name])
        types = list(function.args)
        if len(given) < len(types) or (len(given) > len(types) and not function.ellipsis):
            takes = "at least " * function.ellipsis + plural(len(types), "argument")
            line = given[0].line if given else None
            raise node.error(f"{name} takes {takes} ({', '.join(t.cname for t in types)}), not {len(given)}", line)
        types += map(self._operands.vararg_type, given[len(types) :])
        arguments = [
            self._operands.c(item, ctype, f"argument {number} of {name}")
            for number, (item, ctype) in enumerate(zip(given, types, strict=True), 1)
        ]
        action = {"function": name, "library": library, "args": arguments, "types": [t.cname for t in types]}
        if function.result.kind == "void" and values.keys() & {"as", "returns"}:
            raise node.error(f"{name} returns void, so it takes neither 'as' nor 'returns'")
        if "returns" in values:
            action["returns"] = self._operands.expected(values["returns"], function.result)
        values["type"] = function.result
        return f"call {name}({', '.join(map(_brief, given))})", action

    def _provider(self, function: str, node: Node) -> str | None:
        """The loaded library that declares a function. None leaves the search to the run."""
        offers = {name: declare(*library.declare).functions for name, library in self._libraries.items()}
        owners = [name for name in offers if function in offers[name]]
        for name in reversed(self._loaded):
            if name in owners:
                self._require(name, node)
                return name
        if owners and not (function in self._c().functions and set(self._loaded) - offers.keys()):
            self._require(owners[0], node)
        if function not in self._c().functions:
            known = [*self._c().functions, *(name for offer in offers.values() for name in offer)]
            raise node.error(f"the function '{function}' is not declared{suggest(function, known)}")
        self._operands.uses.update(("library:" if name in offers else "path:") + name for name in self._loaded)
        return None

    def _python(self, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        node = values["python"]
        tree = parse_python(node.value, node.file, first_line(node))
        defines, uses = names_in(tree)
        wants_ffi = "ffi" in uses and "ffi" not in defines and "ffi" not in self._operands.types
        if wants_ffi:
            self._c()
        self._operands.uses.update(uses & self._operands.types.keys())
        if "libraries" in uses - defines:
            self._operands.uses.update("library:" + name for name in self._libraries if name in node.value)
        self._operands.types.update(dict.fromkeys(defines))
        self._defines.update(defines)
        lines = node.value.strip().splitlines() or [""]
        action = {"code": node.value, "line": first_line(node), "wants_ffi": wants_ffi}
        return f"python {lines[0]}" + " ..." * (len(lines) > 1), action | {"shareable": only_imports(tree)}

    def _script(self, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        node = values["script"]
        path = existing(Node(node.value.removeprefix("${here}/"), node.file, node.line), self._here)
        parse_script(path)
        return f"script {node.value}", {
            "path": str(path),
            "args": list(map(self._operands.text, values.get("args", ()))),
        }

    def _run(self, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        command = list(map(self._operands.text, values["run"]))
        if isinstance(command[0], str) and "/" in command[0]:
            command[0] = str(self._here / command[0])
        label = "run " + " ".join(node.value for node in values["run"])
        return label, {"command": command, "returns": values.get("returns", 0)}

    def _binding(self, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        node, given = values["binding"], values["given"]
        library, _, function = node.value.partition(".")
        binding = self._libraries[library].binding if library in self._libraries else None
        if binding is None or function not in binding.steps:
            known = [f"{name}.{f}" for name, at in self._libraries.items() if at.binding for f in at.binding.steps]
            hint = suggest(node.value, known) or f"; no binding of '{library}' in the project file has it"
            raise node.error(f"unknown step '{node.value}'{hint}")
        parameters = {parameter.name: parameter for parameter in binding.steps[function]}
        arguments = dict(given.value) if isinstance(given.value, dict) else {}
        if given.typed is not None and not isinstance(given.value, dict):
            arguments[next(iter(parameters), "value")] = given
        for key in (arguments.keys() & _BINDING_OPTIONS.keys()) - parameters.keys():
            values[key] = _BINDING_OPTIONS[key].read(arguments.pop(key), key)
        for key in arguments:
            if key not in parameters and ANY_NAME not in parameters:
                rule = f"{node.value} takes no argument '{key}'{suggest(key, parameters)}"
                raise node.error(rule, given.key_lines.get(key))
        for name, parameter in parameters.items():
            if parameter.required and name not in arguments:
                raise node.error(f"{node.value} needs the argument '{name}'")
        self._require(library, node)
        self._c()
        action: dict[str, Any] = {"library": library, "function": function, "built_in": binding.built_in}
        action["supplied"] = binding.supplied[function]
        action["arguments"] = {
            key: self._operands.python(item, key in parameters and parameters[key].wants_text)
            for key, item in arguments.items()
        }
        if "returns" in values:
            action["returns"] = self._operands.expected(values["returns"])
        return f"{node.value} {', '.join(f'{key}: {_brief(item)}' for key, item in arguments.items())}", action


def _brief(node: Node) -> str:
    if isinstance(node.value, list):
        return "[" + ", ".join(map(_brief, node.value[:6])) + ", ..." * (len(node.value) > 6) + "]"
    return "{...}" if isinstance(node.value, dict) else f'"{node.value[:40]}"' if node.style else node.value[:40]

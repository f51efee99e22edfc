"""The values in steps, checked against their C types and turned into the plain data of worker/operands.py."""

import re
from collections.abc import Iterable
from typing import Any

from harness.model.errors import suggest
from harness.spec.document import Node
from harness.spec.python_source import ANY_NAME

_REFERENCE = re.compile(r"\$([^\W\d]\w*)")
_PLACEHOLDER = re.compile(r"(\$?)\$\{([a-z]+|library:[^}]*)\}")
_BYTE_TYPES = ("char", "signed char", "unsigned char", "uint8_t", "int8_t")


class Operands:
    """Knows the names that earlier steps have set, and collects in `uses` those that the present step reads."""

    def __init__(self, libraries: Iterable[str]) -> None:
        self.types: dict[str, Any] = {}  # name: its C type, or None when only the run can tell
        self.uses: set[str] = set()
        self.ffi: Any = None
        self._placeholders = ["here", "scratch", "python", *(f"library:{name}" for name in libraries)]

    def text(self, node: Node) -> Any:
        text = str(node.value)
        if name := self._reference(node):
            return "name", name
        if text.startswith("$") and _REFERENCE.fullmatch(text[1:]):
            return text[1:]
        parts: list[Any] = []
        end = 0
        for match in _PLACEHOLDER.finditer(text):
            if not match[1] and match[2] not in self._placeholders:
                hint = suggest(match[2], self._placeholders)
                raise node.error(f"unknown placeholder {match[0]} (write ${match[0]} for that very text){hint}")
            if not match[1] and match[2].startswith("library:"):
                self.uses.add(match[2])
            parts += [text[end : match.start()], match[0][1:] if match[1] else (match[2],)]
            end = match.end()
        return ("text", [*parts, text[end:]]) if parts else text

    def python(self, node: Node, as_text: bool = False) -> Any:
        """An argument of a binding's function."""
        if isinstance(node.value, list):
            return [self.python(item, as_text) for item in node.value]
        if isinstance(node.value, dict):
            return {key: self.python(item, as_text) for key, item in node.value.items()}
        return self.text(node) if isinstance(node.typed, str) or (as_text and node.typed is not None) else node.typed

    def expected(self, node: Node, ctype: Any = None) -> Any:
        """The value of `returns`."""
        if isinstance(node.value, dict) and list(node.value) == ["not"]:
            return "not", self.expected(node.value["not"], ctype)
        if ctype is not None and isinstance(node.value, str):
            return self.c(node, ctype, "'returns'")
        if isinstance(node.value, list):
            if ctype is not None and (ctype.kind != "pointer" or ctype.item.kind not in ("primitive", "enum")):
                raise node.error(f"'returns' is a list, but the function returns {ctype.cname}")
            return [self.expected(item, ctype and ctype.item) for item in node.value]
        if isinstance(node.value, dict):
            return {key: self.expected(item) for key, item in node.value.items()}
        return self.python(node) if isinstance(node.typed, str | None) else ("typed", node.typed, node.value)

    def vararg_type(self, node: Node) -> Any:
        if (name := self._reference(node)) and (known := self.types.get(name)) is not None:
            if known.kind in ("primitive", "enum"):
                return self.ffi.typeof("double" if known.cname in ("float", "double") else "int64_t")
            return self.ffi.typeof("void *")
        names = {bool: "int64_t", int: "int64_t", float: "double"}
        return self.ffi.typeof(names.get(type(node.typed), "char *"))

    def c(self, node: Node, ctype: Any, what: str, nested: bool = False) -> Any:
        """Raises BadInput unless the value suits the type."""
        if name := self._reference(node):
            if not self._assignable(self.types.get(name), ctype):
                raise node.error(f"{what} must be {ctype.cname}, but ${name} is {self.types[name].cname}")
            return "name", name
        try:
            if ctype.kind in ("pointer", "function", "array"):
                return self._memory(node, ctype, what, nested)
            if ctype.kind in ("struct", "union"):
                return self._struct(node, ctype, what)
            return self._number(node, ctype)
        except OverflowError:
            raise node.error(f"{what} is {node.value}, which does not fit in {ctype.cname}") from None
        except (TypeError, ValueError):
            raise node.error(f"{what} must be {ctype.cname}, not {node.show()}") from None

    def _memory(self, node: Node, ctype: Any, what: str, nested: bool) -> Any:
        value = node.typed
        if value is None and ctype.kind != "array":
            return None
        if ctype.kind == "function":
            raise TypeError
        if isinstance(value, dict) and ctype.kind == "pointer" and not nested:
            return [self.c(node, ctype.item, what, nested=True)]
        if isinstance(value, list) and not (nested and ctype.kind == "pointer") and ctype.item.kind != "void":
            if ctype.kind == "array" and ctype.length is not None and len(value) > ctype.length:
                raise node.error(f"{what} has {len(value)} items, too many for {ctype.cname}")
            return [self.c(item, ctype.item, f"an item of {what}", nested=True) for item in value]
        if type(value) is int and ctype.kind == "array" and ctype.length is None and value >= 0:
            return value  # the length
        is_text = isinstance(node.value, str) and type(value) is not int
        if is_text and (ctype.item.cname in _BYTE_TYPES or (ctype.item.kind == "void" and isinstance(value, str))):
            return {"c string": self.text(node)} if nested and ctype.kind == "pointer" else self.text(node)
        raise TypeError

    def _struct(self, node: Node, ctype: Any, what: str) -> Any:
        fields = {name: field.type for name, field in ctype.fields or ()}
        if isinstance(node.value, str) or not fields:
            raise TypeError
        given = node.value if isinstance(node.value, dict) else dict(zip(fields, node.value, strict=False))
        if len(given) < len(node.value):
            raise node.error(f"{what} has more values than {ctype.cname} has fields")
        for name in given.keys() - fields.keys():
            raise node.error(f"{ctype.cname} has no field '{name}'{suggest(name, fields)}")
        return {name: self.c(item, fields[name], f"the field {name}", nested=True) for name, item in given.items()}

    def _number(self, node: Node, ctype: Any) -> Any:
        value = node.typed
        if ctype.kind == "enum" and isinstance(value, str):
            if value not in ctype.relements:
                raise node.error(f"{ctype.cname} has no value '{value}'{suggest(value, ctype.relements)}")
            return ctype.relements[value]
        if ctype.cname == "char":
            value = value.encode() if isinstance(value, str) else bytes([value & 255 if -128 <= value < 0 else value])
        if value is None:
            raise TypeError
        self.ffi.new(self.ffi.getctype(ctype, "*"), value)
        return value

    def _assignable(self, source: Any, target: Any) -> bool:
        if source is None or "char" in (source.cname, target.cname):
            return True
        if source.kind in ("struct", "union") or target.kind in ("struct", "union", "array"):
            return source is target or target.kind == "array"
        if source.kind == "array":
            source = self.ffi.typeof(self.ffi.getctype(source.item, "*"))
        try:
            self.ffi.new(self.ffi.getctype(target, "*"), self.ffi.new(self.ffi.getctype(source, "*"))[0])
        except TypeError:
            return False
        return True

    def _reference(self, node: Node) -> str | None:
        match = _REFERENCE.fullmatch(node.value) if isinstance(node.value, str) else None
        if match is None:
            return None
        if match[1] not in self.types and ANY_NAME not in self.types:
            raise node.error(f"no earlier step sets {match[0]}{suggest(match[0], ('$' + n for n in self.types))}")
        self.uses.add(match[1])
        return match[1]

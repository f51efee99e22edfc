"""Writes a row's parameters as Java declarations."""

import json
import math

from crash_harness.worker.operands import Constant, Fields, Items, Operand

_WIDENING = ("int", "long", "double")
_KEYWORDS = frozenset(
    "abstract boolean byte case catch char const default do double enum extends false final float goto implements "
    "instanceof int interface long native new null package private protected public short static strictfp super switch "
    "synchronized this throw throws transient true void volatile".split()
)
_KEYWORDS_OF_PYTHON_TOO = frozenset("assert break class continue else finally for if import return try while".split())


def declaration(name: str, value: Operand) -> str:
    """Returns the declaration of a static field, or an empty string if the name is one of Java's keywords."""
    if name in _KEYWORDS:
        return ""
    kind = _type_of(value)
    return f"static {kind} {name} = {_literal(value, kind)};"


def is_identifier(name: str) -> bool:
    """Says whether Java source can use the name. Other languages of the JVM make names that it cannot."""
    return name.replace("$", "_").isidentifier() and name not in _KEYWORDS and name not in _KEYWORDS_OF_PYTHON_TOO


def quoted(text: str) -> str:
    return json.dumps(text)


def _type_of(value: Operand) -> str:
    match value:
        case Constant(value=bool()):
            return "boolean"
        case Constant(value=int(number)):
            return "int" if -(2**31) <= number < 2**31 else "long"
        case Constant(value=float()):
            return "double"
        case Items():
            return _common_type(value.items) + "[]"
        case Fields():
            return "java.util.Map<String, Object>"
    return "String"


def _common_type(items: list[Operand]) -> str:
    """Returns the type that fits all the items. An empty list is most often a shape, so its type is `int`."""
    kinds = {_type_of(item) for item in items} or {"int"}
    depths = {kind.count("[]") for kind in kinds}
    bases = {kind.replace("[]", "") for kind in kinds}
    if len(depths) == 1 and bases <= set(_WIDENING):
        return max(bases, key=_WIDENING.index) + "[]" * depths.pop()
    is_uniform = len(kinds) == 1 and not any("<" in kind for kind in kinds)
    return kinds.pop() if is_uniform else "Object"


def _literal(value: Operand, kind: str) -> str:
    if kind == "Object":
        kind = _type_of(value)
    match value:
        case Items():
            return f"new {kind} {{{', '.join(_literal(item, kind.removesuffix('[]')) for item in value.items)}}}"
        case Fields():
            puts = [f"put({quoted(key)}, {_literal(item, 'Object')});" for key, item in value.fields.items()]
            return "new java.util.LinkedHashMap<String, Object>() {{ " + " ".join(puts) + " }}"
        case Constant(value=float(number)) if not math.isfinite(number):
            return "Double.NaN" if math.isnan(number) else f"{math.copysign(1, number)} / 0"
        case Constant(value=int(number)) if _type_of(value) == "long":
            return f"{number}L"
    assert isinstance(value, Constant)
    return json.dumps(value.value)

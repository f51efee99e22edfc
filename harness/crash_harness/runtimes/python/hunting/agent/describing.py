"""Describes functions and classes without calling them. ../descriptions.py has the records that these become."""

from __future__ import annotations

import enum
import inspect
import types
from typing import Any

from .ownership import HEAP_TYPE, Ownership

_SUBCLASSABLE = 1 << 10
_LONGEST_DOC = 8000
_NATIVE = (types.WrapperDescriptorType, types.MethodDescriptorType, types.BuiltinFunctionType)
_PLAIN_BASES = (int, float, str, bytes, list, tuple, dict, set)
_LITERALS = (int, float, str, bytes, bool, type(None))


def describe_callable(name: str, thing: Any, kind: str) -> dict[str, Any]:
    doc = getattr(thing, "__doc__", None)
    description = {
        "name": name,
        "kind": kind,
        "doc": doc[:_LONGEST_DOC] if isinstance(doc, str) else "",
        "is_native": not isinstance(thing, (types.FunctionType, property)),
    }
    try:
        signature = inspect.signature(thing)
    except Exception:  # Most native functions have no signature, and odd callables raise what they like.
        return description
    description["parameters"] = [_describe_parameter(parameter) for parameter in signature.parameters.values()]
    description["returns"] = _annotation(signature.return_annotation)
    return description


def describe_class(kind: type, ownership: Ownership) -> dict[str, Any]:
    """Describes the class with the members that it defines itself."""
    own_bases = [base for base in kind.__mro__ if ownership.has(base)]
    is_a_constant = issubclass(kind, (enum.Enum, BaseException))
    members = [_describe_member(name, kind) for name in list(vars(kind)) if not is_a_constant]
    description = {
        "name": ownership.name_of(kind),
        "bases": [ownership.name_of(base) for base in own_bases[1:]],
        "plain_bases": [base.__name__ for base in _PLAIN_BASES if issubclass(kind, base)],
        "members": [member for member in members if member],
        "is_native": any(map(_is_native, own_bases)),
        "is_subclassable": bool(kind.__flags__ & _SUBCLASSABLE),
    }
    if not (is_a_constant or inspect.isabstract(kind)):
        description["constructor"] = describe_callable(kind.__name__, kind, "function")
    return description


def describe_with_bases(kind: type, ownership: Ownership, known: set[str]) -> list[dict[str, Any]]:
    """Describes those of the class and its bases whose names are not known yet, and adds their names."""
    descriptions = []
    for base in reversed(kind.__mro__):
        if ownership.has(base) and ownership.name_of(base) not in known:
            known.add(ownership.name_of(base))
            descriptions.append(describe_class(base, ownership))
    return descriptions


def _describe_member(name: Any, owner: type) -> dict[str, Any] | None:
    if not isinstance(name, str) or not name.isidentifier() or (name.startswith("_") and not name.endswith("__")):
        return None
    member = vars(owner)[name]
    if getattr(member, "__isabstractmethod__", False) is True:
        return None
    if isinstance(member, (staticmethod, classmethod, types.ClassMethodDescriptorType, types.BuiltinFunctionType)):
        return describe_callable(name, getattr(owner, name), "static")
    if inspect.isdatadescriptor(member) or (hasattr(type(member), "__get__") and not callable(member)):
        is_settable = not isinstance(member, property) or member.fset is not None
        return describe_callable(name, member, "settable" if is_settable else "property")
    if callable(member) and not isinstance(member, type):
        return describe_callable(name, member, "method" if hasattr(type(member), "__get__") else "static")
    return None


def _is_native(kind: type) -> bool:
    members = list(vars(kind).values())
    is_compiled = any(isinstance(member, _NATIVE) or type(member).__name__ == "instancemethod" for member in members)
    return is_compiled or not kind.__flags__ & HEAP_TYPE


def _describe_parameter(parameter: inspect.Parameter) -> dict[str, Any]:
    return {
        "name": parameter.name,
        "kind": parameter.kind.name.lower(),
        "annotation": _annotation(parameter.annotation),
        "default": _default(parameter.default),
    }


def _default(value: Any) -> str:
    if value is inspect.Parameter.empty:
        return ""
    return ascii(value) if type(value) in _LITERALS else "..."


def _annotation(annotation: Any) -> str:
    if annotation is inspect.Parameter.empty:
        return ""
    return annotation.__name__ if type(annotation) is type else str(annotation)

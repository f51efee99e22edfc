"""Describes an object in words that stay the same from run to run, without running any of the object's own code."""

from __future__ import annotations

from types import BuiltinFunctionType, FunctionType, ModuleType

_LONGEST_VALUE = 40
_SINGLETONS = (None, True, False, Ellipsis, NotImplemented, ())


def describe(thing: object) -> str:
    kind = type(thing)
    if any(thing is singleton for singleton in _SINGLETONS):
        return repr(thing)
    if issubclass(kind, type):
        return f"the type {_name_of_type(thing)}"
    if kind is ModuleType:
        return f"the module {vars(thing).get('__name__')}"
    if kind is FunctionType or kind is BuiltinFunctionType:
        return f"the function {getattr(thing, '__name__', '')}"
    return f"an object of type {_name_of_type(kind)}"


def short_value(thing: object) -> str:
    """Returns the value of a number or a short string. A value may be random, so it is no part of `describe`."""
    if type(thing) is int and thing.bit_length() > _LONGEST_VALUE:
        return ""
    if (type(thing) is str or type(thing) is bytes) and len(thing) <= _LONGEST_VALUE:
        return ascii(thing)
    return repr(thing) if type(thing) is int or type(thing) is float else ""


def _name_of_type(kind: object) -> str:
    return str(vars(type)["__name__"].__get__(kind))

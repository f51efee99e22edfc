"""Finds the objects that running code can reach, and those that any native code can."""

from __future__ import annotations

import builtins
import gc
import sys
import types
import weakref
from collections import Counter

from .census import length_of
from .tracing import variables_of

SINGLETONS: tuple[object, ...] = (None, True, False, Ellipsis, NotImplemented, (), "", b"")
_MOST_MEMBERS = 256
_LONGEST_CHAIN = 3
_DEEPEST_MEMBER = 3
_MOST_INERT_MEMBERS = 16
_LONG_LIVED = (type, types.ModuleType, types.BuiltinFunctionType, types.FunctionType)
# Some of these report references that they only borrow, or that a frame's variables stand for too.
_OPAQUE = (
    *(type, types.FunctionType, types.BuiltinFunctionType, types.CellType, types.FrameType),
    *(types.GeneratorType, types.CoroutineType, types.AsyncGeneratorType),
)


class Reach:
    """The variables, globals and constants of some frames, their members, and the attributes that their code names.

    Each key is an object's id.
    """

    def __init__(self, frames: list[types.FrameType]) -> None:
        self.things: dict[int, object] = {}
        self.names: dict[int, str] = {}
        self.references: Counter[int] = Counter()  # Each object has at least this many references.
        self._opened: set[int] = set()
        variables: dict[int, object] = {}
        owners: Counter[int] = Counter()
        for frame in frames:
            own = variables_of(frame)
            variables.update((id(value), value) for value in own.values())
            shared = _shared_variables(frame.f_code)
            owners.update(id(value) for name, value in own.items() if name not in shared)
            if own and sys.version_info < (3, 13):
                self._open(frame.f_locals)  # This is a copy of the variables, which the frame keeps.
            self._open(frame.f_code.co_consts)
            for name, value in [*own.items(), *frame.f_globals.copy().items()]:
                if type(name) is str and not name.startswith(("__", "@")):  # pytest's own variables start with @.
                    self.names.setdefault(id(value), name)
                    self._open(vars(value) if type(value) is types.ModuleType else value)
            self._open(frame.f_globals)
        self._follow_attributes(frames, list(variables.values()))
        self.things.update(variables)
        self.references.update({key: owners[key] or 1 for key in variables})

    def _follow_attributes(self, frames: list[types.FrameType], variables: list[object]) -> None:
        """Follows chains such as `self.items` and `http.HTTPStatus.OK`, without running any descriptor."""
        names = {name for frame in frames for name in frame.f_code.co_names}
        holders = variables + [frame.f_globals.get(name) for frame in frames for name in frame.f_code.co_names]
        for _ in range(_LONGEST_CHAIN):
            namespaces = [each for holder in holders for each in _namespaces_of(holder)]
            holders = [each[name] for each in namespaces for name in names if name in each]
            holders = list({id(each): each for each in holders}.values())
            for each in (*namespaces, *holders):
                self._open(each)
            self.things.update(zip(map(id, holders), holders))
            self.names.update((id(each), "") for each in holders if id(each) not in self.names)
            self.references.update(id(each) for each in holders if id(each) not in self.references)

    def _open(self, holder: object) -> None:
        if id(holder) in self._opened or issubclass(type(holder), _OPAQUE) or length_of(holder) > _MOST_MEMBERS:
            return
        self._opened.add(id(holder))
        members = gc.get_referents(holder)[: 2 * _MOST_MEMBERS]
        self.things.update(zip(map(id, members), members))
        self.references.update(map(id, members))


def dies_unnoticed(thing: object, depth: int = _DEEPEST_MEMBER) -> bool:
    """Says whether freeing the object would run no finalizer and clear no weak reference, as far as can be seen."""
    kind = type(thing)
    if issubclass(kind, _LONG_LIVED):
        return True
    if weakref.getweakrefcount(thing) or any("__del__" in vars(each) for each in kind.__mro__):
        return False
    members = gc.get_referents(thing)
    if members and (depth == 0 or len(members) > _MOST_INERT_MEMBERS):
        return False
    return all(dies_unnoticed(each, depth - 1) for each in members)


def _namespaces_of(holder: object) -> list[dict[str, object]]:
    """Returns the dictionary of a module, a class or an instance, which the collector lists among what that holds."""
    if issubclass(type(holder), (list, dict, tuple, set, *_OPAQUE[1:])):
        return []
    return [each for each in gc.get_referents(holder)[:_MOST_MEMBERS] if type(each) is dict]


def _shared_variables(code: types.CodeType) -> tuple[str, ...]:
    """Returns the variables that may share another frame's reference, as an argument can from Python 3.14 on."""
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if sys.version_info >= (3, 14) else ()
    return (*code.co_freevars, *arguments)


def shared_objects() -> list[object]:
    """Returns the singletons, small numbers and built-in types, and each extension module with all that it holds."""
    things: list[object] = [*SINGLETONS, *range(-5, 257), *vars(builtins).values()]
    for module in list(sys.modules.values()):
        if issubclass(type(module), types.ModuleType):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if type(file) is str and file.endswith(".so") and "/lib-dynload/" not in file:
                things += [module, *vars(module).values(), *gc.get_referents(module)]
    attributes = [vars(type)["__dict__"].__get__(each) for each in things if issubclass(type(each), type)]
    values = [value for each in attributes for value in each.values()]
    return things + [value for value in values if not type(value).__name__.endswith(("_descriptor", "_method"))]

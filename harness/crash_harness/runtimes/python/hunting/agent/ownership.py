"""Tells the hunted package's own functions and types from those that it has only imported."""

from __future__ import annotations

import ctypes
import os
import sys
import sysconfig
from typing import Any

HEAP_TYPE = 1 << 9
SUBCLASSES = "__hunt__"  # The module of a sequence's own classes has this name.
ITERATOR = "iterator"
_GENERATORS = ("generator", "coroutine", "async_generator")  # Cython compiles its own of these into each package.


class Ownership:
    """`modules` are all the modules that the package installs."""

    def __init__(self, modules: list[str]) -> None:
        self._modules = set(modules)
        self._packages = sysconfig.get_path("platlib")

    def has_module(self, name: str) -> bool:
        """An extension may also make modules of its own, below its name."""
        parts = name.split(".")
        return any(".".join(parts[:length]) in self._modules for length in range(len(parts), 0, -1))

    def has(self, thing: Any) -> bool:
        name = getattr(thing, "__module__", None)
        if name == SUBCLASSES or (isinstance(thing, type) and thing.__name__ in _GENERATORS):
            return False
        if not isinstance(name, str) or name not in sys.modules or self.has_module(name):
            return True
        home = sys.modules[name]
        if getattr(home, str(getattr(thing, "__name__", "")), None) is thing:
            return False
        if name == "builtins" and isinstance(thing, type):
            # An extension's type that names no module is said to be a built-in one.
            return bool(thing.__flags__ & HEAP_TYPE) or self._is_in_a_package(_file_holding(thing))
        # Another package's factory may have made the thing, as numpy makes the functions of scipy.special.
        return not isinstance(thing, type) and self._is_in_a_package(getattr(home, "__file__", None) or "")

    def name_of(self, kind: type) -> str:
        """Returns the name by which the hunt knows the values of this type."""
        for base in kind.__mro__:
            if self.has(base):
                return f"{base.__module__}.{base.__qualname__}"
        if kind is type(None):
            return "None"
        return ITERATOR if hasattr(kind, "__next__") and not hasattr(kind, "read") else kind.__name__

    def _is_in_a_package(self, file: str) -> bool:
        return bool(file) and os.path.realpath(file).startswith(os.path.realpath(self._packages))


def _file_holding(kind: type) -> str:
    information = (ctypes.c_char_p * 4)()  # The first field of Dl_info is the file's name.
    is_found = ctypes.CDLL(None).dladdr(ctypes.c_void_p(id(kind)), information)
    return os.fsdecode(information[0] or b"") if is_found else ""

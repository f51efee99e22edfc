"""Keeps objects alive whose counts have reached zero, where that can change nothing that a program sees.

A count of zero does not prove that an object is unused. If a C variable still points to it, the object comes back in a
later run with fewer references than are in sight, and that shows the loss without any use of freed memory.
"""

from __future__ import annotations

import gc
import sys

_PLAIN_VALUES = (str, bytes, bytearray, int, float, complex, bool, type(None))
_CONTAINERS = (list, tuple, dict)
_LARGEST_BYTES = 1024
_MOST_OBJECTS = 100_000

_kept: dict[int, object] = {}


def references_to(thing: object) -> int:
    return int(id(thing) in _kept)


def keep(thing: object) -> None:
    if len(_kept) < _MOST_OBJECTS:
        _kept[id(thing)] = thing


def is_inert(thing: object) -> bool:
    """Says whether the object is small, and has no finalizer and no weak reference, and holds nothing that could."""
    if _is_one_of(thing, _CONTAINERS):
        return sys.getsizeof(thing) <= _LARGEST_BYTES and all(map(_is_plain, gc.get_referents(thing)))
    return _is_plain(thing)


def _is_plain(thing: object) -> bool:
    return _is_one_of(thing, _PLAIN_VALUES) and sys.getsizeof(thing) <= _LARGEST_BYTES


def _is_one_of(thing: object, kinds: tuple[type, ...]) -> bool:
    """Compares by identity, since `in` could run a metaclass's `__eq__`."""
    return any(type(thing) is kind for kind in kinds)

"""Counts the references to some objects that the collector cannot see.

Python code that stores or drops a reference changes an object's count and its visible references alike. The difference
between the two changes only when native code takes or releases a reference.
"""

from __future__ import annotations

import gc
import sys
from collections import Counter, deque
from itertools import filterfalse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CONTAINERS: tuple[Any, ...] = (list, dict, set, deque, tuple, frozenset)
_IMMORTAL_COUNT = 1 << 29  # Immortal objects, and those whose counting is deferred, report at least this.


def is_immortal(thing: object) -> bool:
    return sys.getrefcount(thing) >= _IMMORTAL_COUNT


def length_of(thing: object) -> int:
    """Returns the length of a built-in container, and 0 for anything else. It calls no method of a subclass."""
    kind = type(thing)
    if issubclass(kind, _CONTAINERS):
        return int(next(base for base in _CONTAINERS if issubclass(kind, base)).__len__(thing))
    return 0


def hidden_references(
    things: list[object], ignored: object = None, is_thorough: bool = True, collects: bool = True
) -> list[int]:
    """Returns each object's count less its visible references. The container `ignored` is not looked into.

    Unless the census is thorough, neither is a container that `gc.freeze` has frozen and that is not among `things`.
    """
    if is_thorough:
        gc.unfreeze()
    if collects:
        gc.collect()
    # Small numbers are watched too, and a count that is kept as a float adds no reference to one of them.
    visible = {key: float(count) for key, count in _visible_references(things, ignored).items()}
    # The cache of type attributes holds names, and holds None in each empty entry.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    counts = list(map(float, map(sys.getrefcount, things)))
    return [int(count - 1 - visible.get(key, 0)) for count, key in zip(counts, map(id, things))]


def are_all_references_in_sight(things: list[object]) -> bool:
    """Asks the collector for the holders of a few objects, which is far quicker than a census but misses some."""
    gc.unfreeze()
    holders = gc.get_referrers(*things)  # These include a tuple of the arguments, which must last until the count.
    visible = Counter(map(id, gc.get_referents(*holders)))
    return all(count - 1 <= visible[key] for count, key in zip(map(sys.getrefcount, things), map(id, things)))


def container_lengths() -> dict[int, int]:
    """Returns the length of each container by its id, and under the key 0 the number of tracked objects."""
    gc.collect()
    tracked = gc.get_objects()
    everything = [*tracked, *_untracked_containers(gc.get_referents(*tracked)).values()]
    return {0: len(tracked), **{id(each): length_of(each) for each in everything if length_of(each)}}


def _visible_references(things: list[object], ignored: object) -> Counter[int]:
    wanted = set(map(id, things))
    holders = [each for each in gc.get_objects() if each is not ignored and id(each) not in wanted]
    holders += filter(gc.is_tracked, things)
    seen: set[int] = set()
    counts: Counter[int] = Counter()
    while holders:
        referents = gc.get_referents(*holders)
        counts.update(filter(wanted.__contains__, map(id, referents)))
        untracked = _untracked_containers(referents)
        holders = [each for key, each in untracked.items() if key not in seen]
        seen.update(untracked)
    return counts


def _untracked_containers(things: list[object]) -> dict[int, object]:
    """The collector stops tracking a tuple or a dictionary that holds only plain values, but can still look into it."""
    return {id(each): each for each in filterfalse(gc.is_tracked, things) if type(each) is tuple or type(each) is dict}

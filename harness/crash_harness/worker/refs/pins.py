"""Keeps the objects that the user's code names from being freed too early, and notices when one would have been.

An object that a run makes for itself is gone before the next run, so its count cannot be seen to fall. But once that
count is lower than the number of references that are in plain sight, native code has released one that it never had.
"""

from __future__ import annotations

import gc
import sys
import weakref
from contextlib import suppress

from .census import is_immortal
from .names import describe, short_value
from .reach import Reach
from .tracing import LineTracer, OwnCode, Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

_SPARE_REFERENCES = 64
_REFERENCES_FOR_GOOD = 100_000
_LOOKS = 3  # Another thread may change a container between the reading of its members and of their counts.
# Code that uses one of these names looks at lifetimes itself, and the spare references would change what it sees.
_WATCHES_LIFETIMES = frozenset({"getrefcount", "get_referrers", "gc", "weakref", "settrace", "gettrace"})

_kept_for_good: list[list[object]] = []


class Drift:
    """An object whose count changes by `change` in each run, for no reason that the collector can see."""

    def __init__(self, thing: object, name: str, change: int, place: Place | None = None) -> None:
        self.description = describe(thing)
        self.name = name or short_value(thing)
        self.change = change
        self.place = place


def keep_for_good(thing: object) -> None:
    """Gives a damaged object references that not even Python's shutdown releases, so that it causes no second crash."""
    _kept_for_good.append([thing] * _REFERENCES_FOR_GOOD)
    with suppress(ImportError, AttributeError):
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_kept_for_good[-1]))


class _Pin:
    """Spare references to one object."""

    def __init__(self, thing: object) -> None:
        self.spares = [thing] * _SPARE_REFERENCES
        self.name = ""
        self.surplus = 0  # The object had this many references besides those in sight.
        self.fell_at: Place | None = None

    def count(self) -> int:
        """Returns the count that the object would have without this pin."""
        return sys.getrefcount(self.spares[0]) - 1 - len(self.spares)


class Pins(LineTracer):
    """Pins what the code can reach at each line, and lets go at the first line that cannot reach it any more."""

    def __init__(self, code: OwnCode) -> None:
        super().__init__(code)
        self.losses: list[Drift] = []
        self._pins: dict[int, _Pin] = {}

    def follows(self, frame: FrameType) -> bool:
        return super().follows(frame) and _WATCHES_LIFETIMES.isdisjoint(frame.f_code.co_names)

    def between_lines(self, frames: list[FrameType]) -> None:
        surpluses = self._surpluses(frames)
        for _ in range(_LOOKS - 1):
            if min(surpluses.values(), default=0) < 0:
                again = self._surpluses(frames)
                surpluses = {key: max(surplus, surpluses.get(key, 0)) for key, surplus in again.items()}
        for key, surplus in surpluses.items():
            pin = self._pins[key]
            if surplus < pin.surplus:
                pin.fell_at = self.place
            pin.surplus = surplus
            if surplus < 0:
                self._note_loss(pin, surplus)
        self._release([key for key in self._pins if key not in surpluses])

    def on_busy_line(self, frame: FrameType) -> None:
        frame.f_locals  # noqa: B018  Before Python 3.13, this refreshes a copy that would keep old values alive.
        if self._pins:
            self.between_lines(self._followed_frames(frame))
            self._release(list(self._pins))

    def finish(self, generation: int = 2) -> list[tuple[str, object]]:
        """Lets go of everything once the run is over. Returns the objects that have outlived it, with their names.

        Garbage is collected up to `generation`, and any that is older counts as having outlived the run.
        """
        weak = []
        for key, pin in list(self._pins.items()):
            with suppress(TypeError):
                weak.append((pin.name, weakref.ref(pin.spares[0])))
                if gc.is_tracked(pin.spares[0]) and pin.count() > 0 and not pin.fell_at:
                    self._release([key])  # A pin on a function or an instance would keep the run's globals alive.
        gc.collect(generation)
        while unused := [key for key, pin in self._pins.items() if pin.count() <= 0]:
            self._release(unused)
        survivors = {key: (pin.name, pin.spares[0]) for key, pin in self._pins.items()}
        survivors.update((id(thing()), (name, thing())) for name, thing in weak if thing() is not None)
        self._release(list(self._pins))
        return list(survivors.values())

    def _surpluses(self, frames: list[FrameType]) -> dict[int, int]:
        references = self._pin_reach(frames)
        return {key: self._pins[key].count() - count for key, count in references.items()}

    def _pin_reach(self, frames: list[FrameType]) -> dict[int, int]:
        """Returns only numbers, so that none of this function's own references is left when the counts are read."""
        reach = Reach(frames)
        for key, thing in reach.things.items():
            if key not in self._pins and not is_immortal(thing):
                self._pins[key] = _Pin(thing)
        for key, name in reach.names.items():
            if key in self._pins:
                self._pins[key].name = self._pins[key].name or name
        return {key: count for key, count in reach.references.items() if key in self._pins}

    def _release(self, keys: list[int]) -> None:
        """Releases the oldest first. A holder is usually older than its members, whose losses show once it has gone."""
        for key in keys:
            pin = self._pins.pop(key)
            if pin.count() < 0:
                self._note_loss(pin, pin.count())
            pin.spares.clear()

    def _note_loss(self, pin: _Pin, change: int) -> None:
        keep_for_good(pin.spares[0])
        self.losses.append(Drift(pin.spares[0], pin.name, change, pin.fell_at or self.place))

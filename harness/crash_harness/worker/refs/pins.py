"""Keeps the objects that the user's code names from being freed too early, and notices when one would have been.

An object that a run makes for itself is gone before the next run, so its count cannot be seen to fall. But once that
count is lower than the number of references that are in plain sight, native code has released one that it never had.
"""

from __future__ import annotations

import gc
import sys
import weakref
from contextlib import suppress

from . import quarantine
from .census import hidden_references, is_immortal
from .names import describe, short_value
from .reach import Reach, dies_unnoticed
from .tracing import LineTracer, OwnCode, Place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Container

_SPARE_REFERENCES = 64
_REFERENCES_FOR_GOOD = 100_000
_WIDELY_USED_COUNT = 100
_LOOKS = 3  # Another thread may change a container between the reading of its members and of their counts.
# Code that uses one of these names looks at lifetimes itself, and the spare references would change what it sees.
_WATCHES_LIFETIMES = frozenset({"getrefcount", "get_referrers", "get_objects", "weakref", "settrace", "gettrace"})

_kept_for_good: list[list[object]] = []


class Drift:
    """An object whose count changes by `change` in each run, for no reason that the collector can see."""

    def __init__(self, thing: object, name: str, change: int, place: Place | None = None) -> None:
        self.description = describe(thing)
        self.name = name or short_value(thing)
        self.change = change
        self.place = place

    @property
    def key(self) -> tuple[str, str]:
        """Two drifts with one key are one bug, although each run may have made an object of its own."""
        return self.description, self.place.stack_line if self.place else ""


def keep_for_good(thing: object, references: int = _REFERENCES_FOR_GOOD) -> None:
    """Gives a damaged object references that not even Python's shutdown releases, so that it causes no second crash."""
    _kept_for_good.append([thing] * references)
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
        return sys.getrefcount(self.spares[0]) - 1 - len(self.spares) - quarantine.references_to(self.spares[0])


class Pins(LineTracer):
    """Pins what the code can reach at each line, and lets go at the first line that cannot reach it any more.

    A repeat gives the losses that are `known`. The heap is frozen then, which makes it cheap to look for every
    reference to an object before letting go of it, and to tell the objects that are older than the repeats.
    """

    def __init__(self, code: OwnCode, known: list[Drift] | None = None) -> None:
        super().__init__(code)
        self.losses = [] if known is None else known
        self._is_a_repeat = known is not None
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
        self._release_all_but(surpluses)

    def on_busy_line(self, frame: FrameType) -> None:
        frame.f_locals  # noqa: B018  Before Python 3.13, this refreshes a copy that would keep old values alive.
        if self._pins:
            self.between_lines(self._followed_frames(frame))
            self._release(list(self._pins))

    def on_unfollowed_code(self) -> None:
        self._release(list(self._pins))

    def on_return_to_own_code(self, callers: list[FrameType]) -> None:
        """The function's variables must die with it, since the rest of the caller's line may rely on that."""
        self._release_all_but({*self._pin_reach(callers), *self.held_by_the_event})

    def _release_all_but(self, wanted: Container[int]) -> None:
        out_of_reach = [key for key in self._pins if key not in wanted]
        self._count_every_reference(out_of_reach)
        self._release(out_of_reach)

    def finish(self, generation: int = 2) -> list[tuple[str, object]]:
        """Lets go of everything once the run is over. Returns the objects that have outlived it, with their names.

        Garbage is collected up to `generation`, and any that is older counts as having outlived the run.
        """
        self._count_every_reference(list(self._pins))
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
            if key in self._pins or is_immortal(thing):
                continue
            # Native code may drop a member in the middle of a line, and a pin must not put off its finalizer.
            if key in reach.names or dies_unnoticed(thing):
                self._pins[key] = _Pin(thing)
        for key, name in reach.names.items():
            if key in self._pins:
                self._pins[key].name = self._pins[key].name or name
        return {key: count for key, count in reach.references.items() if key in self._pins}

    def _count_every_reference(self, keys: list[int]) -> None:
        """Finds the loss of an object that is also held from out of reach, as a class is by its own descriptors."""
        pins = [self._pins[key] for key in keys if self._pins[key].fell_at] if self._is_a_repeat else []
        # The checker's own functions hold some widely used objects, and come and go during a census.
        changes = {pin: 0 for pin in pins if pin.count() < _WIDELY_USED_COUNT}
        for _ in range(_LOOKS):
            if changes:
                counts = hidden_references([pin.spares[0] for pin in changes], is_thorough=False, collects=False)
                changes = {pin: count for pin, count in zip(changes, counts) if count < 0}
        for pin, change in changes.items():
            self._note_loss(pin, change)

    def _release(self, keys: list[int]) -> None:
        """Releases the oldest first. A holder is usually older than its members, whose losses show once it has gone."""
        for key in keys:
            pin = self._pins.pop(key)
            if pin.count() < 0:
                self._note_loss(pin, pin.count())
            elif pin.count() == 0 and (quarantine.is_inert(pin.spares[0]) or self._is_old(pin)):
                quarantine.keep(pin.spares[0])
            pin.spares.clear()

    def _is_old(self, pin: _Pin) -> bool:
        """An object that outlived the real run, and whose count a repeat brings to zero, is probably still held."""
        if not (self._is_a_repeat and pin.fell_at and gc.is_tracked(pin.spares[0])):
            return False
        return id(pin.spares[0]) not in map(id, gc.get_objects())

    def _note_loss(self, pin: _Pin, change: int) -> None:
        loss = Drift(pin.spares[0], pin.name, change, pin.fell_at or self.place)
        if any(loss.key == each.key for each in self.losses):
            keep_for_good(pin.spares[0], _SPARE_REFERENCES - change)  # Thousands of runs may each damage an object.
        else:
            keep_for_good(pin.spares[0])
            self.losses.append(loss)

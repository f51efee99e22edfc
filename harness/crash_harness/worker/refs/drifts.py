"""Runs a callable again and again, and returns the reference counts that drift."""

from __future__ import annotations

import gc
from collections import Counter
from time import monotonic  # The code under test may replace the functions of the module `time`.
from types import FunctionType

from .census import are_all_references_in_sight, container_lengths, hidden_references, is_immortal
from .pins import Drift, Pins, keep_for_good
from .reach import SINGLETONS, shared_objects
from .tracing import OwnCode, Place, variables_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Callable, Iterable

_MEASURED_RUNS = 5
_FURTHER_RUNS = 8
_MOST_CONFIRMING_LOSSES = 50_000  # This is well within the references that keep_for_good adds.
_CONFIRMING_SECONDS = 3.0
_MOST_LOCATING_LOOKS = 200
_SPARE_REFERENCES = 200
_SPARES_OF_A_SINGLETON = 20_000


class Unrepeatable(Exception):
    """The code cannot be run again in the same way, so its counts show nothing. The message says why."""


def find_drifts(run: Callable[[], None], code: OwnCode, losses: list[Drift]) -> list[Drift]:
    """Calls `run` several times, and returns the other counts that fall or rise with each call.

    The caller has called `run` once already, which filled most caches, and may have shown `losses`. Any further loss
    that is certain is added to those at once. An object that has lost references is never freed afterwards.
    """
    try:
        drifts = _Repeats(run, code, losses).drifts()
    finally:
        gc.unfreeze()
    # A damaged object is kept for good, and whatever it holds would pass for a leak.
    known = {loss.key for loss in losses}
    return [drift for drift in drifts if not losses or (drift.change < 0 and drift.key not in known)]


class _Repeats:
    """The repeats of one callable. A watched object is known by its index in `_things`."""

    def __init__(self, run: Callable[[], None], code: OwnCode, losses: list[Drift]) -> None:
        self._losses = losses
        self._unpinned_run = run
        self._code = code
        self._things: list[object] = []
        self._names: dict[int, str] = {}  # The keys are the ids of the watched objects.
        self._is_thorough = False
        self._spares = list(SINGLETONS) * _SPARES_OF_A_SINGLETON

    def drifts(self) -> list[Drift]:
        self._watch([("", each) for each in shared_objects()])
        # A census of all that a suite has loaded takes far longer than a test, so it waits until a count moves.
        gc.freeze()
        self._watch(self._pinned_run())
        may_leak = bool(self._leaks_among(self._pinned_run()))
        may_drift = bool(self._steady_changes())
        self._is_thorough = True
        leaks = self._leaks_among(self._pinned_run()) if may_leak else []
        changes = self._steady_changes() if may_drift else {}
        falls = {index: change for index, change in changes.items() if change < 0}
        for index in falls:
            keep_for_good(self._things[index])
        drifts = [self._drift(index, change) for index, change in changes.items() if change > 0]
        if falls := self._confirmed(falls):
            places = self._places_of(falls)
            drifts += [self._drift(index, change, places.get(index)) for index, change in falls.items()]
        return drifts + (self._leaking_again(leaks) if leaks else [])

    def _drift(self, index: int, change: int, place: Place | None = None) -> Drift:
        return Drift(self._things[index], self._names[id(self._things[index])], change, place)

    def _run(self) -> None:
        """Code that is known to damage its own objects must stay pinned, or it would free them while in use."""
        if self._losses:
            self._pinned_run()
        else:
            self._unpinned_run()

    def _pinned_run(self, pins: Pins | None = None) -> list[tuple[str, object]]:
        """Makes a run, and returns what it could reach that is still alive."""
        pins = pins or Pins(self._code, self._losses)
        try:
            with pins:
                self._unpinned_run()
        finally:
            survivors = pins.finish()
        return survivors

    def _watch(self, named: list[tuple[str, object]]) -> None:
        for name, thing in [*named, *(("", type(thing)) for _, thing in named)]:
            if id(thing) not in self._names and not is_immortal(thing):
                self._names[id(thing)] = name if thing is not None and type(thing) is not bool else ""
                self._things.append(thing)
                self._spares += [thing] * _SPARE_REFERENCES

    def _leaks_among(self, survivors: list[tuple[str, object]]) -> list[Drift]:
        """Returns the objects that a run made and named, and that only native code still refers to."""
        names = [name for name, thing in survivors if name and self._could_be_leaked(thing)]
        things = [thing for name, thing in survivors if name and self._could_be_leaked(thing)]
        if not things or (self._is_thorough and are_all_references_in_sight(things)):
            return []
        counts = hidden_references(things, None, self._is_thorough)
        return [Drift(thing, name, count) for thing, name, count in zip(things, names, counts) if count > 0]

    def _could_be_leaked(self, thing: object) -> bool:
        """A free-threaded Python keeps a reference of its own to each function and class."""
        return id(thing) not in self._names and not issubclass(type(thing), (type, FunctionType))

    def _leaking_again(self, leaks: list[Drift]) -> list[Drift]:
        """A cache of the latest value holds one such object too, so a leak must also outlive the next run."""
        survivors = self._pinned_run()
        self._run()
        names = {leak.name for leak in leaks}
        return [leak for leak in self._leaks_among(survivors) if leak.name in names]

    def _hidden(self) -> list[int]:
        return hidden_references(self._things, self._spares, self._is_thorough)

    def _steady_changes(self) -> dict[int, int]:
        """Returns the usual change of each count that moves in one direction in every run, or in all but one.

        A cache may fill in any run, as one of Python's does when it specialises code, and so hide that run's loss.
        """
        counts = [self._hidden_as_text()]
        moves: dict[tuple[int, bool], list[str]] = {}
        for runs in range(1, _MEASURED_RUNS + 1):
            self._run()
            counts.append(self._hidden_as_text())
            for index, (then, now) in enumerate(zip(*counts[-2:])):
                if now != then and not (int(now) > int(then) and _is_a_name(self._things[index])):
                    moves.setdefault((index, int(now) > int(then)), []).append(f"{int(now) - int(then):+}")
            if runs > 1 and all(len(changes) < runs - 1 for changes in moves.values()):
                return {}
        steady = {index: changes for (index, _), changes in moves.items() if len(changes) >= _MEASURED_RUNS - 1}
        return {index: int(max(changes, key=changes.count)) for index, changes in steady.items()}

    def _hidden_as_text(self) -> list[str]:
        """Small numbers are watched too, and a count that is kept as text adds no reference to one of them."""
        return list(map("{:+}".format, self._hidden()))

    def _confirmed(self, falls: dict[int, int]) -> dict[int, int]:
        """Keeps the falls that go on until no hidden reference is left to explain them, or until the time is up.

        A fall that comes from emptying a native container or cache stops before that.
        """
        if not falls:
            return {}
        lengths = container_lengths()
        before = self._hidden_besides_spares(falls)
        needed = {index: max(0, before[index]) // -change + _FURTHER_RUNS for index, change in falls.items()}
        runs = self._run_many_times(min(max(needed.values()), _MOST_CONFIRMING_LOSSES // -min(falls.values())))
        after = self._hidden_besides_spares(falls)
        least_fall = runs - 1 - runs // 100  # A cache that fills now and then must not hide the loss.
        lasting = {
            index: change
            for index, change in falls.items()
            if before[index] - after[index] >= least_fall and (after[index] < 0 or runs < needed[index])
        }
        now = container_lengths()
        is_unproven = any(after[index] >= 0 for index in lasting)
        if is_unproven and any(length - now.get(key, length) >= runs for key, length in lengths.items()):
            # The items that were taken out may have held references out of sight, as a datetime holds its zone.
            raise Unrepeatable("each run uses up items that an earlier run left, which may explain a falling count")
        return lasting

    def _hidden_besides_spares(self, indices: Iterable[int]) -> dict[int, int]:
        counts = self._hidden()
        spares = Counter(map(id, self._spares))
        return {index: counts[index] - spares[id(self._things[index])] for index in indices}

    def _run_many_times(self, wanted: int) -> int:
        deadline = monotonic() + _CONFIRMING_SECONDS
        runs = 0
        while runs < _FURTHER_RUNS or (runs < wanted and monotonic() < deadline):
            self._run()
            runs += 1
        return runs

    def _places_of(self, falls: dict[int, int]) -> dict[int, Place | None]:
        locator = _Locator(self._code, self._losses, [self._things[index] for index in falls], self._spares)
        try:
            self._pinned_run(locator)
        except Unrepeatable:
            pass  # The losses stand, and the lines that did run may still show where they are.
        return {index: locator.place_of(position, change) for position, (index, change) in enumerate(falls.items())}


def _is_a_name(thing: object) -> bool:
    """The collector does not see the keys of a namespace, so each one that pytest keeps would pass for a leak."""
    return type(thing) is str and thing.isidentifier()


class _Locator(Pins):
    """Takes a census after each line, to find the lines at which some objects lose their references."""

    def __init__(self, code: OwnCode, losses: list[Drift], things: list[object], spares: list[object]) -> None:
        super().__init__(code, losses)
        self._things = things
        self._spares = spares
        self._looks: list[tuple[Place | None, list[str]]] = []

    def between_lines(self, frames: list[FrameType]) -> None:
        if self.losses:
            super().between_lines(frames)
        if len(self._looks) < _MOST_LOCATING_LOOKS:
            in_variables = Counter(id(value) for frame in frames for value in variables_of(frame).values())
            in_variables.update(self.held_by_the_event)
            counts = hidden_references(self._things, self._spares)
            texts = [f"{count - in_variables[key]:+}" for count, key in zip(counts, map(id, self._things))]
            self._looks.append((self.place, texts))

    def place_of(self, position: int, change: int) -> Place | None:
        """Returns the line whose loss is nearest to that of a whole run. Of several such lines, the first is taken."""
        places: dict[tuple[int, str], Place] = {}
        totals: Counter[tuple[int, str]] = Counter()
        for (_, before), (place, after) in zip(self._looks, self._looks[1:]):
            if place:
                places[place.step, place.stack_line] = place
                totals[place.step, place.stack_line] += int(after[position]) - int(before[position])
        falling = [key for key, total in totals.items() if total < 0]
        return places[min(falling, key=lambda key: abs(totals[key] - change))] if falling else None

"""Applies `stress: gc` to the Python code of a run.

Low thresholds alone collect too seldom. They need allocations, they spare old objects, and a free-threaded Python
largely ignores them. So a trace function also makes a full collection before each bytecode. That is affordable only on
a small heap, so what the start-up and large imports leave behind is frozen, which keeps it out of later collections.
"""

from __future__ import annotations

import atexit
import gc
import sys
from _thread import get_ident
from time import perf_counter  # A test may replace the functions of the module `time`.

from . import stress_notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

_EAGER_THRESHOLDS = (1, 1, 1)
_RELAXED_THRESHOLDS = (100, 2, 2)
_ALLOWANCE_SECONDS = 1.0  # Once the stress has cost one step this much, only the relaxed thresholds are left.
_SECONDS_AN_EVENT = 1e-6  # Measuring each call of the trace function would cost more than the call.
_MOST_VISITS = 3  # A loop must not use up the allowance before the code after it has run.
_MOST_UNFROZEN = 5000
_MACHINERY = ("_pytest", "pluggy", "importlib", "_frozen_importlib", "_frozen_importlib_external")


class Collector:
    """A context manager that collects garbage as often as it can while a step or a part of a test runs."""

    def __init__(self) -> None:
        self._usual_thresholds = gc.get_threshold()
        self._thread = 0  # This is the thread that runs the step, or 0 between steps.
        self._import_depth = 0
        self._module_count = 0
        self._visits: dict[tuple[CodeType, int], int] = {}
        self._seconds_left = 0.0
        self._collection_began = 0.0
        self._has_confirmed = False
        self._follow_imports()
        atexit.register(gc.unfreeze)  # Shutdown must finalize every object, since a crash may wait there.
        self.freeze_survivors()

    def freeze_survivors(self) -> None:
        _collect()
        gc.freeze()

    def __enter__(self) -> None:
        self._thread = get_ident()
        self._seconds_left = _ALLOWANCE_SECONDS
        self._module_count = len(sys.modules)
        gc.callbacks.append(self._on_collection)
        _collect()  # This confirms the stress even if the step never returns.
        self._set_thresholds()
        sys._getframe().f_trace_opcodes = True  # Python 3.12 traces no bytecodes unless a frame has asked beforehand.
        sys.settrace(self._on_call)

    def __exit__(self, *details: object) -> None:
        sys.settrace(None)
        self._thread = 0
        self._visits.clear()
        gc.set_threshold(*self._usual_thresholds)
        if self._on_collection in gc.callbacks:
            gc.callbacks.remove(self._on_collection)
        _collect()

    def _set_thresholds(self) -> None:
        if self._import_depth:
            gc.set_threshold(*self._usual_thresholds)
        else:
            gc.set_threshold(*(_EAGER_THRESHOLDS if self._seconds_left > 0 else _RELAXED_THRESHOLDS))

    def _on_collection(self, phase: str, details: dict[str, int]) -> None:
        if phase == "start":
            self._collection_began = perf_counter()
        elif not self._import_depth:
            self._spend(perf_counter() - self._collection_began)
            if not self._has_confirmed and gc.isenabled():
                self._has_confirmed = True
                stress_notes.confirm("python")

    def _spend(self, seconds: float) -> None:
        self._seconds_left -= seconds
        if self._seconds_left <= 0 < self._seconds_left + seconds:
            self._set_thresholds()

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self._import_depth:
            return None
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] in _MACHINERY or frame.f_globals.get("__package__") == __package__:
            return None
        frame.f_trace = self._on_event  # From Python 3.13 on, the next line has no effect without this one.
        frame.f_trace_opcodes = True
        return self._on_event(frame, event, argument)

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if self._seconds_left <= 0:
            sys.settrace(None)
            return None
        self._spend(_SECONDS_AN_EVENT)
        if event == "opcode":
            place = (frame.f_code, frame.f_lasti)
            visits = self._visits[place] = self._visits.get(place, 0) + 1
            if visits <= _MOST_VISITS:
                _collect()
        return self._on_event

    def _follow_imports(self) -> None:
        """Hooks the import lock, where a hook adds no frame to an import's stack."""
        lock = sys.modules["_frozen_importlib"]._ModuleLockManager
        enter, leave = lock.__enter__, lock.__exit__

        def entering(manager: object) -> None:
            enter(manager)
            self._note_import(1)

        def leaving(manager: object, *details: object) -> None:
            leave(manager, *details)
            self._note_import(-1)

        lock.__enter__, lock.__exit__ = entering, leaving

    def _note_import(self, change: int) -> None:
        """Suspends the stress while the step's thread imports, because an import can make millions of objects."""
        if get_ident() != self._thread:
            return
        self._import_depth += change
        if not self._import_depth and len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            # Freezing also spares the step's own objects, so a small import is not worth it.
            if len(gc.get_objects()) > _MOST_UNFROZEN:
                self.freeze_survivors()
        self._set_thresholds()


def _collect() -> None:
    """Code that has switched the collector off may rely on that, so a collection then could invent a crash."""
    if gc.isenabled():
        gc.collect()

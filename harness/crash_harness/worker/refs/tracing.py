"""Follows the user's own code from one line to the next."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Collection

_MOST_FRAMES = 4
_MOST_VISITS = 3
_MOST_EVENTS = 50_000  # Tracing makes Python code many times slower, so it ends after this many lines and calls.
_IS_FUNCTION = 1  # This is CO_OPTIMIZED, whose module would be slow to import.


class Place:
    """A line of the user's code, and the step of the scenario that reached it."""

    def __init__(self, frame: FrameType, step: int) -> None:
        self.stack_line = f'File "{frame.f_code.co_filename}", line {frame.f_lineno} in {frame.f_code.co_name}'
        self.step = step


class OwnCode:
    """The files whose lines are followed. Whoever runs a scenario's steps keeps `step` up to date."""

    def __init__(self, files: Collection[str]) -> None:
        self.files = files
        self.step = 0


class LineTracer:
    """Within a `with` block, calls `between_lines` around the first few visits to each line in this thread."""

    def __init__(self, code: OwnCode) -> None:
        self.code = code
        self.place: Place | None = None  # This line has just run.
        self.held_by_the_event: list[int] = []  # This has an id for each reference to the event's argument.
        self._visits: dict[tuple[int, int, int, str], int] = {}
        self._events_left = _MOST_EVENTS
        self._earlier_tracer: Any = None

    def __enter__(self) -> None:
        self._earlier_tracer = sys.gettrace()
        self._events_left = _MOST_EVENTS
        sys.settrace(self._on_call)

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._earlier_tracer)

    def follows(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename in self.code.files

    def between_lines(self, frames: list[FrameType]) -> None:
        """Is given the innermost frames that are followed."""
        raise NotImplementedError

    def on_busy_line(self, frame: FrameType) -> None:
        """Is called in place of `between_lines` for a line that has been visited often, and so must be quick."""

    def on_unfollowed_code(self) -> None:
        """Is called before own code that is not followed, or that has run for too long to be followed any further."""

    def on_return_to_own_code(self, callers: list[FrameType]) -> None:
        """Is called as a function returns into the middle of a line. It is given the callers that are followed."""

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        self._events_left -= 1
        if self._events_left < 0:
            self._give_up(frame)
            return None
        if self.follows(frame):
            return self._on_event
        if frame.f_code.co_filename in self.code.files:
            self.on_unfollowed_code()
        return None

    def _give_up(self, frame: FrameType) -> None:
        """This waits for a call, because Python writes the traced frame's own copy of its variables back."""
        sys.settrace(None)
        for each in self._followed_frames(frame) if sys.version_info < (3, 13) else ():
            if each.f_code.co_flags & _IS_FUNCTION and each is not frame:
                each.f_locals.clear()  # This is a copy of the variables, which would keep old values alive.
        self.on_unfollowed_code()

    def _on_event(self, frame: FrameType, event: str, argument: object) -> Any:
        self._events_left -= 1
        key = (self.code.step, id(frame.f_code), frame.f_lineno, event)
        visits = self._visits[key] = self._visits.get(key, 0) + 1
        if visits > _MOST_VISITS:
            self.on_busy_line(frame)
        elif event != "exception":
            frames = self._followed_frames(frame)
            self.held_by_the_event = [id(argument)] * (2 if event == "return" else 1)
            self.between_lines(frames)
            goes_on_in_caller = event == "return" and len(frames) > 1
            self.place = Place(frames[1] if goes_on_in_caller else frame, self.code.step)
            if event == "return" and self._has_own_caller(frame):
                self.on_return_to_own_code(frames[1:])
        return self._on_event

    def _has_own_caller(self, frame: FrameType) -> bool:
        caller = frame.f_back
        while caller and caller.f_code.co_filename not in self.code.files:
            caller = caller.f_back
        return caller is not None

    def _followed_frames(self, innermost: FrameType) -> list[FrameType]:
        frames: list[FrameType] = []
        frame: FrameType | None = innermost
        while frame and len(frames) < _MOST_FRAMES:
            if self.follows(frame):
                frames.append(frame)
            frame = frame.f_back
        return frames


def variables_of(frame: FrameType) -> dict[str, object]:
    """Returns a function's variables, which the collector cannot see while the function runs."""
    code = frame.f_code
    if not code.co_flags & _IS_FUNCTION:
        return {}
    values = frame.f_locals
    return {name: values[name] for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars) if name in values}

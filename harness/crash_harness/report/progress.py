"""Progress on stderr: one line that rewrites itself on a terminal, and a line now and then in a log."""

import os
import shutil
import sys
import threading
import time

from crash_harness.model.text import one_line
from crash_harness.report.screen import Screen

_TERMINAL_PAUSE = 0.1
_LOG_PAUSE = 10.0
_ERASE_LINE = "\r\x1b[K"
_BAR_WIDTH = 22  # This includes the space after the bar.


class Progress:
    """A writer of messages and status lines on stderr, which several threads may share."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._lock = threading.Lock()
        self._next = time.monotonic() + (0 if self._live else _LOG_PAUSE)

    def say(self, text: str) -> None:
        """Prints a line that stays, unlike a status line, which the next write may erase."""
        self._write(one_line(text, 1000) + "\n")

    def status(self, text: str, share_done: float | None = None) -> None:
        """Shows how far the work is. On a terminal, `share_done` draws a bar before the text."""
        if time.monotonic() < self._next:
            return
        self._next = time.monotonic() + (_TERMINAL_PAUSE if self._live else _LOG_PAUSE)
        room = shutil.get_terminal_size().columns - 1
        bar = ""
        if self._live and share_done is not None and room >= _BAR_WIDTH + len(text):
            bar = _bar(share_done)
        line = bar + one_line(text, room)
        self._write(line if self._live else line + "\n")

    def clear(self) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        if self._live:
            text = _ERASE_LINE + text
        with self._lock:
            print(text, end="", file=sys.stderr, flush=True)


def _bar(share_done: float) -> str:
    from rich.progress_bar import ProgressBar

    width = _BAR_WIDTH - 2
    screen = Screen.of(sys.stderr)
    bar = ProgressBar(1.0, share_done, width, style="dim", complete_style="cyan", finished_style="cyan")
    # Without colour, rich draws only the part that is done.
    return screen.render(bar)[0].ljust(width) + "  "

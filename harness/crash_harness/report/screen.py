"""What a stream can show, and the colours of the verdicts. rich is imported late, so that start-up stays quick."""

import io
import os
import shutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, TextIO

from crash_harness.model.vocabulary import Verdict

if TYPE_CHECKING:
    from rich.console import RenderableType

_USUAL_WIDTH = 80
_LEAST_WIDTH = 40

VERDICT_STYLES = {
    Verdict.NEW: "bold red",
    Verdict.CHANGED: "bold red",
    Verdict.INCOMPLETE: "bold magenta",
    Verdict.FIXED: "cyan",
    Verdict.KNOWN: "yellow",
    Verdict.OK: "green",
    Verdict.SKIPPED: "dim",
}


def style_of(verdict: Verdict, blocks: bool) -> str:
    """Returns a cell's style. Under --strict a `fixed` cell blocks, and so is red."""
    return VERDICT_STYLES[Verdict.NEW if blocks else verdict]


@dataclass(frozen=True)
class Screen:
    """The width and the colour of a stream. A log or a pipe gets 80 columns and no colour."""

    width: int = _USUAL_WIDTH
    has_colour: bool = False

    @classmethod
    def of(cls, stream: TextIO) -> "Screen":
        if not stream.isatty():
            return cls()
        has_colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return cls(max(_LEAST_WIDTH, shutil.get_terminal_size().columns), has_colour)

    def paint(self, text: str, style: str) -> str:
        if not self.has_colour:
            return text
        from rich.style import Style

        return Style.parse(style).render(text)

    def render(self, renderable: "RenderableType") -> list[str]:
        """Returns the lines that rich draws. The variables by which rich would guess at the stream do not count."""
        from rich.console import Console

        text = io.StringIO()
        console = Console(
            file=text,
            width=self.width,
            height=1,
            color_system="standard" if self.has_colour else None,
            no_color=False,
            force_terminal=False,
            force_jupyter=False,
        )
        console.print(renderable, crop=False)
        return [line.rstrip() for line in text.getvalue().removesuffix("\n").split("\n")]

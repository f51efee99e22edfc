"""Says why a build failed. A build tool ends with its own report, far below the compiler's errors that explain it."""

import re
import textwrap

from crash_harness.model.text import printable

_MOST_ERRORS = 3
_LONGEST_ERROR = 160
_ENDING_AFTER_ERRORS = 200
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
# Each pattern starts at a word, so it leaves out whatever a build tool puts before the compiler's line.
_ERRORS = (
    r"\S+:\d+: (?:fatal )?error: .*",  # GCC, Clang and javac write this.
    r"error(?:\[E\d+\])?: .*\n.*--> \S+",  # rustc gives the place on a second line.
    r"undefined reference to .*",
    r"\S*ld: (?:cannot find|library not found|library '.*' not found).*",
)
_ERROR = re.compile(rf"(?<!\S)(?:{'|'.join(_ERRORS)})")
_BEFORE_RUSTS_PLACE = re.compile(r"\n.*-->")


def why_it_failed(printed: str, ending: str, limit: int) -> str:
    """Returns the compiler's first errors in `printed`, if any, and then at most `limit` characters of `ending`.

    `ending` is the build tool's own report. Some of it always stays, since a build may survive a compiler's error
    while it probes for a feature, and then fail for another reason.
    """
    if errors := _compiler_errors(printed):
        return f"{'; '.join(errors)}; the build ended with: {_last_words(ending, _ENDING_AFTER_ERRORS)}"
    return _last_words(ending, limit)


def without_colour(printed: str) -> str:
    return _COLOUR.sub("", printed)


def _compiler_errors(printed: str) -> list[str]:
    found = [printable(_BEFORE_RUSTS_PLACE.sub(" at", error)) for error in _ERROR.findall(without_colour(printed))]
    distinct = list(dict.fromkeys(map(str.strip, found)))
    return [_shortened(error) for error in distinct[:_MOST_ERRORS]]


def _shortened(error: str) -> str:
    """Cuts the compiler's words, and never the path before them, however long that is."""
    place, _, words = error.partition(" ")
    return f"{place} {textwrap.shorten(words, _LONGEST_ERROR, placeholder=' ...', break_on_hyphens=False)}"


def _last_words(text: str, limit: int) -> str:
    line = printable(" ".join(without_colour(text).split()))  # A secret that was cut in two could not be hidden later.
    if len(line) <= limit:
        return line
    return f"... {line[-limit:].split(' ', 1)[-1]}"

"""Reads a crash report as a user pasted it. Each format's reader finds clues; `assemble` makes crashes of them."""

from itertools import islice

from harness.diagnose.logs import (
    backtraces,
    endings,
    faulthandler,
    gdb,
    go,
    hotspot,
    ips,
    kernel,
    lldb,
    macos,
    printed,
    sanitizer,
)
from harness.diagnose.logs.assemble import assemble
from harness.diagnose.logs.cleaning import clean
from harness.diagnose.logs.platforms import guess_platform
from harness.model.evidence import Evidence

MAX_LOG_BYTES = 16 << 20
_MOST_CLUES = 500  # from one reader
_READERS = (hotspot, gdb, lldb, macos, ips, kernel, faulthandler, go, sanitizer, printed, backtraces, endings)


def read_log(text: str) -> list[Evidence]:
    """First crash first."""
    text = clean(text)
    clues = [clue for reader in _READERS for clue in islice(reader.read(text), _MOST_CLUES)]
    return assemble(clues, *guess_platform(text, clues)) if clues else []

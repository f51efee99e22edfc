"""Reads Rust's backtraces. A panic may be caught, so only a line that endings.py reads proves the death."""

import re
from collections.abc import Iterator

from crash_harness.diagnose.ignored_frames import is_ignored_frame, without_templates
from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.frames import make_frame, with_source_line
from crash_harness.diagnose.logs.scanning import ADDRESS, first_stack, sections
from crash_harness.model.evidence import Evidence
from crash_harness.model.frame import Frame

_HEAD = re.compile(r"stack backtrace:$", re.MULTILINE)
_FRAME = re.compile(
    rf"^ {{0,9}}(?P<n>\d{{1,4}}): {{1,20}}(?:{ADDRESS} - )?(?P<symbol>\S.{{0,2000}})"
    r"(?:\n\s{0,60}at(?P<place> .{1,400}))?",
    re.MULTILINE,
)
_CRATE_HASH = re.compile(r"\[[0-9a-f]{1,16}\]")
_PRINTS_THE_STACK = ("backtrace::", "<<std::", "<std::")


def read(text: str) -> Iterator[LogFinding]:
    for head, body in sections(_HEAD, text):
        frames = [_frame(line) for line in first_stack(_FRAME, body)]
        own = [frame for frame in frames if not (frame.symbol or "").startswith(_PRINTS_THE_STACK)]
        # The standard library panics on behalf of its caller.
        if all(_is_standard(frame) for frame in own):
            continue  # The paste stops above the code that panicked.
        yield LogFinding(head.start(), "rust", FindingRole.STACK, Evidence(frames=tuple(without_templates(own))))


def _is_standard(frame: Frame) -> bool:
    return is_ignored_frame(frame) or (frame.symbol or "").lstrip("<").startswith(("std::", "core::", "alloc::"))


def _frame(line: re.Match[str]) -> Frame:
    frame = make_frame(None, _CRATE_HASH.sub("", line["symbol"]))
    return with_source_line(frame, line["place"] or "")

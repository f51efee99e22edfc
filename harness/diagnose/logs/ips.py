"""macOS crash reports in JSON (.ips). Pastes are often cut off, so values are decoded one at a time."""

import json
import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

from harness.diagnose.logs.clues import FATAL, MACH_SIGNALS, MOST_FRAMES, Clue, Role, after_signal_handler, frame
from harness.diagnose.logs.macos import exception_evidence
from harness.model.evidence import Frame

_REPORT = re.compile(r'\{ ?"app_name"')
_HEAD = re.compile(r'"type" ?: ?"(EXC_\w{1,30})"|"triggered" ?: ?true|"indicator" ?: ?"[\w/ ]{1,30}: \d')
_FRAMES = re.compile(r'"frames" ?: ?\[')
_IMAGES = re.compile(r'"usedImages" ?: ?\[')
_BETWEEN = re.compile(r"[\s,]*")
_LONGEST_ITEM, _MOST_IMAGES = 8000, 2000


def read(text: str) -> Iterator[Clue]:
    starts = [0, *(match.start() for match in _REPORT.finditer(text)), len(text)]
    for start, end in pairwise(starts):
        report = text[start:end]
        if head := _HEAD.search(report):
            signal = re.search(rf'"signal" ?: ?"({FATAL})', report)
            evidence = exception_evidence(signal[1] if signal else MACH_SIGNALS.get(head[1]), report, report)
            yield Clue(start + head.start(), "ips", Role.FAULT, replace(evidence, frames=_frames(report)))


def _frames(report: str) -> tuple[Frame, ...]:
    lists = [match.end() for match in _FRAMES.finditer(report)]
    faulting, triggered = re.search(r'"faultingThread" ?: ?(\d{1,5})', report), report.find('"triggered"')
    if faulting and '"threads"' in report:
        lists = lists[bisect(lists, report.index('"threads"')) + int(faulting[1]) :]
    else:
        lists = [at for at in lists if at > triggered] or lists[-1:]
    listed = _IMAGES.search(report)
    images = list(islice(_items(report, listed.end()), _MOST_IMAGES)) if listed else []
    names = {index: str(image.get("name") or image.get("path") or "") for index, image in enumerate(images)}
    frames = []
    for item in islice(_items(report, lists[0]), MOST_FRAMES) if lists else ():
        index, offset, past = (_integer(item.get(key)) for key in ("imageIndex", "imageOffset", "symbolLocation"))
        module = None if index is None else names.get(index)
        frames.append(frame(module, str(item.get("symbol", "")), offset, past or 0))
    return after_signal_handler(frames)


def _items(text: str, at: int) -> Iterator[dict[str, Any]]:
    while between := _BETWEEN.match(text, at):
        try:
            item, size = json.JSONDecoder(strict=False).raw_decode(text[between.end() : between.end() + _LONGEST_ITEM])
        except (ValueError, RecursionError):
            return
        if not isinstance(item, dict):
            return
        yield item
        at = between.end() + size


def _integer(value: object) -> int | None:
    return value if type(value) is int else None

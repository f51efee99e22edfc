"""The Java stacks that a hung JVM printed, and those of a JVM that stopped itself."""

import re
from dataclasses import dataclass, field

from harness.model.frame import MOST_FRAMES

_HEADING = re.compile(r'"(?P<name>.*)" #\d+ (?:\[\d+\] )?(?P<daemon>daemon )?.*\bnid=(?P<id>0x[0-9a-f]+|\d+)')
_FRAME = re.compile(r"^\tat (?:\S+/(?!0x))?(?P<method>[^\s(]+)\((?:[^)/]*/)?(?P<place>[^)]*)\)", re.MULTILINE)


@dataclass
class JavaThread:
    """`id` is the system's. It has a stack for each dump that it was in."""

    id: int
    name: str
    is_daemon: bool
    stacks: list[tuple[str, ...]] = field(default_factory=list)


def java_frames(text: str) -> tuple[str, ...]:
    return tuple(f"{frame['method']}({frame['place']})" for frame in _FRAME.finditer(text))[:MOST_FRAMES]


def threads_in(dumps: str) -> dict[int, JavaThread]:
    threads: dict[int, JavaThread] = {}
    for paragraph in dumps.split("\n\n"):
        heading = _HEADING.match(paragraph.lstrip("\n")[:1000])
        if heading and (stack := java_frames(paragraph)):
            number = int(heading["id"], 0)
            thread = threads.setdefault(number, JavaThread(number, heading["name"], bool(heading["daemon"])))
            thread.stacks.append(stack)
    return threads


def printed_java_stack(output: str) -> tuple[str, ...]:
    """JNI's FatalError prints one, and then aborts with no crash log."""
    _, found, rest = output.rpartition("FATAL ERROR in native method")
    return java_frames(rest) if found else ()

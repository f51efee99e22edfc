"""Which system a report comes from."""

import re
from collections.abc import Sequence

from harness.diagnose.logs.clues import Clue

# What programs print outweighs what people write, since they also name the systems where it works.
_PRINTED = {
    "macos": r"\.dylib\b|-darwin\b|on darwin|/Users/\w|/opt/homebrew|/Library/|/Cellar/|Abort trap|bsd-a|macosx[-_]"
    r"|(?:fault|instruction|error|trap|Killed): \d{1,2}\b|libc\+\+abi",
    "windows": r"\b[A-Z]:\\\w|\.dll\b|\.pyd\b|windows-(?:amd64|x86)|on win32",
    "linux": r"-linux-(?:gnu|musl)|on linux|\.so\.\d|linux[-_](?:amd64|x86|aarch64)|manylinux|/home/\w|/lib64/"
    r"|dist-packages|\(core dumped\)|\(LWP \d",
}
_WRITTEN = {
    "macos": r"(?i)\b(?:mac ?os|os ?x|macbook|darwin|apple silicon|mac)\b",
    "windows": r"\bWindows\b",
    "linux": r"(?i)\b(?:linux|ubuntu|debian|centos|rhel|fedora|alpine|jetson|raspberry|wsl2?)\b",
}
_ARCHES = {"x86_64": r"x86[-_]64|X86-64|amd64|\b[Rr][Aa][Xx]\b", "arm64": r"aarch64|arm64|ARM-64"}
_MOST_TEXT = 1 << 20


def guess_platform(text: str, clues: Sequence[Clue]) -> tuple[str | None, str | None]:
    """The system and architecture, for crashes whose own format does not say. None where hints are absent or tied."""
    text = text[:_MOST_TEXT]
    arch = _most_hinted(_ARCHES, text)
    stated_systems = {clue.evidence.os for clue in clues if clue.evidence.os}
    if len(stated_systems) == 1:
        return stated_systems.pop(), arch
    system = _most_hinted(_PRINTED, text) or _most_hinted(_WRITTEN, text)
    return system, arch


def _most_hinted(patterns: dict[str, str], text: str) -> str | None:
    """A hint counts once, however often it is repeated."""
    counts = {}
    for name, pattern in patterns.items():
        hints = set(re.findall(pattern, text))
        counts[name] = len(hints)
    most = max(counts.values())
    leaders = [name for name, count in counts.items() if count == most]
    return leaders[0] if len(leaders) == 1 else None

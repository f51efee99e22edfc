"""Takes off what terminals, trackers, loggers and e-mail add to a log, and mends the lines that they break."""

import html
import re
import textwrap

from harness.diagnose.names import demangle

_LONGEST_LINE = 3000
_ESCAPES = re.compile(
    r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|␛|\ufffd)\[[0-9;?]{0,30}[A-Za-z]|[\x00-\x08\x0e-\x1f\ufeff\ufffd]"
)
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?"
_PREFIXES = re.compile(
    "^(?:[ \t]{0,20}(?:"
    r">(?=[ >#\n])|//(?=[ #])"
    rf"|\[?(?:\d{{4}}[-/]\d\d[-/]\d\d[T ])?{_CLOCK}(?:Z|[+-]\d\d:?\d\d| UTC)?\]?(?=[ \n])"
    rf"|[A-Z][a-z]{{2}} [ \d]\d {_CLOCK} \S{{1,60}} [\w.-]{{1,40}}(?:\[\d{{1,9}}\])?:"
    r"|\[(?i:info|error|warn|warning|debug|stderr|stdout)\]"
    r"|[\w.-]{1,60} {1,30}\|(?= )|#\d{1,4} \d{1,6}\.\d{1,3}(?= )|app\[[\w.]{1,30}\]:|\([\w .]{0,40}pid=[^)\n]{1,40}\)"
    r"|```[\w-]{0,20}$|`{1,3}|<(?:pre|code)>"
    ") ?){1,8}",
    re.MULTILINE,
)
_MARKDOWN_ESCAPE = re.compile(r"\\(?=[#_*\[\]<>])")
_RUN_ON_FRAME = re.compile(r"(?<=[.)\w]) (?<!frame )(?=#\d{1,4} {1,2}0x[0-9a-f]{1,16} in )")  # its line break was lost
_INDENTED_BLOCK = re.compile(r"(?:\A|(?<=\n\n))(?:(?: {4}|\t).*\n+)+")  # Markdown's other way to mark code
# A line break inside one of these was made by a terminal's width.
_PHRASES = (
    ": undefined symbol: _",
    ": cannot open shared object file",
    ": cannot allocate memory in static TLS block",
    ": wrong ELF class",
    "Library not loaded: ",
    "Symbol not found: _",
    "incompatible architecture",
    "terminate called after throwing an instance of '",
    "terminating with uncaught exception of type ",
    "pointer being freed was not allocated",
    "double free or corruption",
    "received signal SIG",
    "Segmentation fault",
    "Illegal instruction",
    "trap invalid opcode",
    "Check failed: ",
    "exit code 1",
    ") at pc=0x",
)
_SEAMS = {
    (phrase[:cut].rstrip()[-4:], phrase[cut:].lstrip()[:1]) for phrase in _PHRASES for cut in range(1, len(phrase))
}
_LIBRARY = re.compile(r"[^\s:]{0,200}?(?:so|dylib)(?:\.\d{1,9}){0,4}[:,]")


def clean(text: str) -> str:
    text = _ESCAPES.sub("", text).replace("\\/", "/").replace("\xa0", " ")
    if "&gt;" in text or "&lt;" in text or "&quot;" in text:
        text = re.sub(r"&(?:gt|lt|quot|amp|#39);", lambda match: html.unescape(match[0]), text)
    text = _RUN_ON_FRAME.sub("\n", _MARKDOWN_ESCAPE.sub("", text))
    text = _PREFIXES.sub("", "\n".join(line.rstrip() for line in text.splitlines()))
    text = _INDENTED_BLOCK.sub(lambda block: textwrap.dedent(block[0]), text + "\n")
    lines: list[str] = []
    for line in text.split("\n"):
        joint = _joint(lines[-1], line) if lines and 30 < len(lines[-1]) < _LONGEST_LINE and line else None
        if joint is not None:
            line = lines.pop() + joint + line.lstrip()
        # A crash report in JSON may be one long line, whose reader takes it in pieces of its own.
        lines.append(line if '"imageOffset"' in line or '"usedImages"' in line else line[:_LONGEST_LINE])
    return "\n".join(lines) + "\n"


def _joint(before: str, after: str) -> str | None:
    """What stood between two halves of a wrapped line, or None if these are two lines."""
    if any((before[-size:], after.lstrip()[:1]) in _SEAMS for size in (1, 2, 3, 4)):
        for joint in ("", " "):
            left, right = before[-50:], after.lstrip()[:50]
            seam = left + joint + right
            if any(seam.count(phrase) > left.count(phrase) + right.count(phrase) for phrase in _PHRASES):
                return joint
    last = before.rpartition(" ")[2]
    if "/" in last and not last.endswith((":", "]", ")", ",", '"')) and _LIBRARY.match(after) and after[0] != "/":
        return ""
    if last.startswith(("_Z", "__Z")) and demangle(last + after) != last + after and after.isidentifier():
        return ""
    return None

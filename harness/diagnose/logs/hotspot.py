"""The JVM's hs_err log, on Linux, macOS and Windows: the header, the file, or pieces of either."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.diagnose.logs.clues import (
    ADDRESS,
    FATAL,
    MOST_FRAMES,
    WINDOWS_FAULTS,
    Clue,
    Role,
    frame,
    marks_in,
    number,
    sections,
    stack_marks,
)
from harness.diagnose.machinery import JAVA
from harness.model.evidence import Evidence, Frame

_FAULT = rf"(?:(?P<signal>{FATAL})|EXCEPTION_\w{{1,40}}|Internal Error) \((?:0x(?P<code>\w{{1,8}})|[^)\n]{{1,200}})\)"
_HEAD = re.compile(rf"{_FAULT}(?:\s{{1,9}}at\s{{1,9}}pc=(?P<pc>{ADDRESS})|, pid=)")
_PIECE = re.compile(
    r"Problematic frame:|siginfo: ?(?:si_signo|Exception|EXCEPTION)|Native frames: \(J=|JRE version: "
    r"|fatal error has been detected by the Java Runtime"
)
_SIGINFO = re.compile(
    rf"si_signo[:=] ?(?:\d+ \()?(?P<signal>{FATAL})|(?:ExceptionCode=|EXCEPTION_\w+ \()0x(?P<code>\w{{8}})"
)
_FRAME = re.compile(
    r"(?:^[# *]{0,9}|Problematic frame:[# \t]{1,9})(?:"
    rf"[CV]\s{{1,4}}\[(?P<module>[^\]\n]{{1,255}}?)\+(?P<offset>{ADDRESS})\][ \t]*"
    rf"(?P<symbol>.*?)(?:\+(?P<past>{ADDRESS}).*)?"
    rf"|C +(?P<pc>{ADDRESS}).*|v +~(?P<stub>[\w:]+).*"
    r"|[Jj] +(?:\d+%? +)?(?:[cC][12] +|jvmci +)?(?P<method>[\w$]+\.[\w.$<>/]+)\(.*)$",
    re.MULTILINE,
)
_PLATFORM = re.compile(r"\b(linux|bsd|windows)-(amd64|aarch64|x86)")
_SYSTEMS = {"bsd": "macos", "amd64": "x86_64", "aarch64": "arm64"}


def read(text: str) -> Iterator[Clue]:
    heads = list(sections(_HEAD, text))
    for head, body in heads:
        yield Clue(head.start(), "hotspot", Role.FAULT, _evidence(head, body))
    if not heads and (piece := _PIECE.search(text)):
        evidence = _evidence(_SIGINFO.search(text), text)
        if evidence.signal or evidence.frames or "fatal error has" in text:
            yield Clue(piece.start(), "hotspot", Role.FAULT, evidence)


def _evidence(head: re.Match[str] | None, body: str) -> Evidence:
    fields = head.groupdict() if head else {}
    evidence = WINDOWS_FAULTS.get((fields.get("code") or "").lower(), Evidence(signal=fields.get("signal")))
    frames, pc = _frames(body), int(fields["pc"], 16) if fields.get("pc") else None
    address = number(rf"(?:si_addr[:=]\s?|(?:reading|writing|violation at) address )({ADDRESS})", body)
    marks = marks_in(
        body[:20000],
        non_canonical=r"SI_KERNEL|si_code[:=] ?128|reading address 0xf{16}",
        raised=r"SI_(USER|TKILL)",
        protected=r"SEGV_ACCERR",
        translated=r"\(EMULATED\)|VirtualApple",
    )
    if pc is not None and pc < 4096:
        address = pc
    if evidence.signal not in ("SIGSEGV", "SIGBUS") or marks & {"non-canonical", "raised"}:
        address = None
    access = re.search(r"(read|writ)ing address|execution prevention", body)
    platform, thread = _PLATFORM.search(body), re.search(r'Current thread \(\w+\): +\w+ "([^"\n]{0,99})"', body)
    system, arch = (_SYSTEMS.get(word, word) for word in platform.groups()) if platform else (evidence.os, None)
    return replace(
        evidence,
        os=system,
        arch=arch,
        address=address,
        access="execute" if address == pc else access and {"read": "read", "writ": "write", None: "execute"}[access[1]],
        marks=evidence.marks | marks | stack_marks(address, number(rf"\bsp=({ADDRESS})", body)),
        instruction=_instruction(body),
        frames=frames,
        managed_stack=java_stack(body),
        thread=thread and thread[1],
        from_jvm=True,
    )


def java_stack(log: str) -> tuple[str, ...]:
    """The native frames stop short where a function keeps no frame pointer, but the Java frames are listed anyway."""
    _, found, rest = log.partition("Java frames:")
    listing = rest[:100_000].partition("\n\n")[0] if found else ""
    return tuple(match["method"] for match in _FRAME.finditer(listing) if match["method"])[:MOST_FRAMES]


def _frames(body: str) -> tuple[Frame, ...]:
    header, found, rest = body.partition("Native frames:")
    matches = list(_FRAME.finditer(re.split(r"Java frames:|siginfo:", rest)[0])) if found else []
    frames = []
    for match in matches[:MOST_FRAMES] or list(_FRAME.finditer(header[:20000]))[:MOST_FRAMES]:
        if match["module"]:
            past = int(match["past"] or "0", 16)
            frames.append(frame(match["module"], match["symbol"], int(match["offset"], 16), past))
        elif match["pc"]:
            frames.append(Frame(offset=int(match["pc"], 16)))
        else:
            frames.append(Frame(JAVA, None, match["method"] or match["stub"]))
    return tuple(frames)


def _instruction(body: str) -> bytes:
    head = re.search(rf"Instructions: \(pc=({ADDRESS})\)", body)
    if head is None:
        return b""
    pc, code = int(head[1], 16), b""
    for start, words in re.findall(rf"({ADDRESS}): +([0-9a-f ]{{2,99}})", body[head.end() :][:6000], re.MULTILINE):
        row = b"".join(bytes.fromhex(word)[::-1] for word in words.split() if len(word) % 2 == 0)
        skip = pc + len(code) - int(start, 16)
        code += row[skip:] if skip >= 0 else b""
    return code[:15]

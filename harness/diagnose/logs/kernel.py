"""The Linux kernel's log lines for a fault or an out-of-memory kill."""

import re
from collections.abc import Iterator

from harness.diagnose.logs.clues import HEX, Clue, Role, frame, number, sections, stack_marks
from harness.model.evidence import Evidence

_TRAPS = {
    "segfault": "SIGSEGV",
    "general protection": "SIGSEGV",
    "trap invalid opcode": "SIGILL",
    "trap divide error": "SIGFPE",
    "trap int3": "SIGTRAP",
    "trap stack segment": "SIGBUS",
}
_HEAD = re.compile(
    rf"(?P<trap>{'|'.join(_TRAPS)})(?: fault)?(?:\sat\s(?P<address>{HEX}))?\s+r?ip[:\s](?P<ip>{HEX}|\(null\))"
    rf"\s+r?sp[:\s](?P<sp>{HEX})(?:\s+error[:\s](?P<error>{HEX}))?"
)
_MODULE = re.compile(rf"\bin\s([^\s\[]{{1,255}})(?: \(deleted\))?\[(?:({HEX}),)?({HEX})\+")
_OUT_OF_MEMORY = re.compile(
    r"ut of memory: Kill(?:ed)? process|invoked oom-killer|oom[-_]kill(?::constraint| event)"
    r"|Killed process \d+.{0,60}total-vm"
    r"|(?:Reason|reason|STATUS)\W{1,20}OOMKilled|OOMKilled\"?: ?true| OOMKilled  |killed by the OOM killer"
)
_WRITE, _FETCH = 2, 16


def read(text: str) -> Iterator[Clue]:
    for head, body in sections(_HEAD, text):
        yield Clue(head.start(), "kernel", Role.FAULT, _evidence(head, body[:1500]))
    if killed := _OUT_OF_MEMORY.search(text):
        evidence = Evidence(signal="SIGKILL", os="linux", marks=frozenset({"oom-killer"}))
        yield Clue(killed.start(), "kernel", Role.FAULT, evidence)


def _evidence(head: re.Match[str], body: str) -> Evidence:
    address, error = int(head["address"], 16) if head["address"] else None, int(head["error"] or "0", 16)
    ip, module = number(HEX, head["ip"]) or 0, _MODULE.search(body[:400])
    code = re.search(r"Code: [0-9a-f ]{0,200}<([0-9a-f]{2})>((?: [0-9a-f]{2}\b){0,14})", body)
    marks = stack_marks(address, int(head["sp"], 16))
    if head["trap"] in ("general protection", "trap stack segment"):
        marks |= {"non-canonical"}
    # Only newer kernels give the offset in the file. Older ones give the mapping, which need not be the first.
    offset = int(module[2], 16) if module and module[2] else None
    return Evidence(
        signal=_TRAPS[head["trap"]],
        os="linux",
        arch="x86_64",
        address=address,
        access="execute" if error & _FETCH or address == ip else "write" if error & _WRITE else "read",
        instruction=bytes.fromhex(code[1] + code[2]) if code else b"",
        marks=marks,
        frames=(frame(module[1], None, offset),) if module and address != ip else (),
    )

"""Reads the dump that the Go runtime prints after a signal, as in a cgo call."""

import re
from collections.abc import Iterator
from dataclasses import replace

from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.scanning import ADDRESS, facts_in, find_hex, find_text, parse_hex, sections
from crash_harness.diagnose.logs.signals import FATAL_SIGNAL, WINDOWS_FAULTS
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.frame import MOST_FRAMES, Frame

_HEAD = re.compile(
    rf"\[signal (?:(?P<named>{FATAL_SIGNAL})|0x(?P<number>[0-9a-f]) ).*"
    rf"|(?P<signal>{FATAL_SIGNAL}): [a-z -]{{4,30}}\s+PC=.*"
    rf"|Exception 0x(?P<code>{'|'.join(WINDOWS_FAULTS)}) {ADDRESS} (?P<address>{ADDRESS})"
)
_CALL = re.compile(r"^(\S{1,400}\.\S{1,200})\([^()\n]{0,400}\)\n\s{0,9}(\S{1,400}:\d{1,7})", re.MULTILINE)
_WAITING_GOROUTINE = re.compile(r"\ngoroutine \d+ \[(?!syscall|running|idle)")


def read(text: str) -> Iterator[LogFinding]:
    for head, body in sections(_HEAD, text):
        yield LogFinding(head.start(), "go", FindingRole.FAULT, _evidence(head, body), parse_hex(head["number"]))


def _evidence(head: re.Match[str], body: str) -> Evidence:
    if head["code"]:
        fault = WINDOWS_FAULTS[head["code"]]
    else:
        fault = Evidence(signal=head["named"] or head["signal"])
    facts = facts_in(head[0], {Fact.NON_CANONICAL: r"code=(0x80|128)\b"})

    access = None
    address: int | None
    if find_hex(rf"(?i:pc)=({ADDRESS})", head[0]) == 0:  # The program jumped through a NULL pointer.
        address = 0
        access = "execute"
    elif Fact.NON_CANONICAL in facts:
        address = None  # Go prints 0, but the CPU gave no address.
    elif head["address"]:
        address = int(head["address"], 16)
    else:
        address = find_hex(rf"addr=({ADDRESS})", head[0])
    active_goroutines = _WAITING_GOROUTINE.split(body)[0]
    # Go cannot see C's frames, but the first goroutine names the C function that it called.
    c_function = find_text(r"\._C2?func_(\w+)", active_goroutines)
    return replace(
        fault,
        address=address,
        access=access,
        facts=fault.facts | facts,
        instruction=_instruction(body),
        frames=(Frame(symbol=c_function),) if c_function else (),
        managed_stack=_go_stack(active_goroutines),
        managed_runtime="go",
    )


def _instruction(body: str) -> bytes:
    listing = find_text(r"instruction bytes:((?: 0x[0-9a-f]{1,2}\b){1,15})", body) or ""
    return bytes(int(word, 16) for word in listing.split())


def _go_stack(goroutines: str) -> tuple[str, ...]:
    """Returns the first goroutine's stack without the runtime's functions, or the second's if that leaves nothing."""
    for goroutine in goroutines.split("\ngoroutine ")[1:3]:
        calls = _CALL.findall(goroutine)[:MOST_FRAMES]
        own = [f"{function} ({place})" for function, place in calls if not function.startswith("runtime.")]
        if own:
            return tuple(own)
    return ()

"""Reads the line with which a runtime's or a library's signal handler starts. backtraces.py reads the stack."""

import re
from collections.abc import Iterator
from itertools import islice

from crash_harness.diagnose.logs import managed
from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.scanning import ADDRESS
from crash_harness.diagnose.logs.signals import DESCRIBED_SIGNALS, FATAL_SIGNAL, MEMORY_SIGNALS
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact

_AT = rf"(?P<address>{ADDRESS}|\(nil\))"
_SIGNAL = rf"(?P<signal>{FATAL_SIGNAL})"
_NUMBER = r"(?P<number>[4-8]|1[01])\b"
# The group `wild` matches where a handler says that the CPU gave no address, so that the 0 it prints means nothing.
_HANDLERS = {
    "glog": rf"\*\*\* {_SIGNAL} (?:\(@{_AT}\) )?received",
    "folly": rf"\*\*\* Signal \d\d? \({_SIGNAL}\) \({_AT}\) received",
    "mpi": rf"Signal: [\w /]{{1,30}}(?:: \d\d?)? \({_NUMBER}\)"
    rf"(?:\n[^\n]{{0,200}}?(?P<wild>\(128\))?\n[^\n]{{0,200}}Failing at address: {_AT})?",
    "ucx": rf"Caught signal {_NUMBER} \((?:[^\n]{{0,40}}(?P<wild>Sent by the kernel)|[^\n]{{1,80}} at address {_AT})?",
    "segfault-handler": rf"received {_SIGNAL} for address: {_AT}",
    "chromium": rf"Received signal {_NUMBER} (?:SEGV|BUS)_[A-Z]{{6}} (?P<address>[0-9a-f]{{12,16}})\b",
    "zig": rf"(?P<words>Segmentation fault|Bus error|Illegal instruction) at address {_AT}",
    "ruby": rf"\[BUG\] (?P<words>Segmentation fault|Bus Error|Illegal instruction|Aborted)(?: at {_AT}|$)",
    "r": r"\* caught (?P<words>segfault|bus error|illegal operation) \*{1,3}:?"
    rf"(?:\s{{1,9}}address {_AT}(?P<wild>(?<=nil\)), cause 'unknown'|(?<=0x0), cause 'unknown')?)?",
    "mono": rf"Got a {_SIGNAL} while executing native code",
    "redis": rf"crashed by signal: {_NUMBER}(?:[^\n]{{0,40}}\n[^\n]{{0,80}}Accessing address: {_AT})?",
    "swift": rf"Program crashed: (?P<words>Bad pointer dereference|Illegal instruction) at {_AT}",
    "unity": rf"Caught fatal signal - signo:{_NUMBER} code:(?:(?P<wild>128)|[12] errno:\d{{1,4}} addr:{_AT})?",
    "dart": rf"si_signo=[\w ]{{1,30}}\({_NUMBER}\), si_code=(?:(?P<wild>128)|\S{{1,20}}, si_addr={_AT})?",
    "crystal": rf"Invalid memory access \(signal {_NUMBER}\) at address {_AT}",
    "backward": rf"(?P<words>Segmentation fault|Bus error) \([A-Z][a-z ]{{1,60}} \[{_AT}\]\)",
    "openj9": r"Type=(?P<words>Segmentation error|Bus error|Illegal instruction) vmState"
    r"(?:(?s:.{0,400}?)InaccessibleAddress=(?P<address>[0-9A-F]{8,16}))?",
    "wine": r"Unhandled (?P<words>page fault) on \w{4,7} access to (?P<address>(?:0x)?[0-9a-fA-F]{8,16})",
    "root": r"\*\*\* Break \*\*\* (?P<words>segmentation violation|bus error|illegal instruction)",
    "jna": r"java\.lang\.Error: (?P<words>Invalid memory access)",
    "coredumpctl": r"Process \d{1,9} \([^\n]{1,60}\) of user \d{1,10} dumped core",
    "node": r"(?P<from_v8>FailureMessage Object: \w{1,20}\n)?----- Native stack trace -----",
}
# These handlers report a fault and then abort, so one death has two signals.
ABORTING_SOURCES = ("ruby", "mono", "unity", "dart", "openj9")
_FOR_SIGSEGV = (
    "segfault",
    "segmentation violation",
    "segmentation error",
    "bad pointer dereference",
    "page fault",
    "invalid memory access",
)
_WORDS = DESCRIBED_SIGNALS | dict.fromkeys(_FOR_SIGSEGV, "SIGSEGV") | {"illegal operation": "SIGILL"}
_RUBY_HEADING = re.compile(r"-- (?:Control frame|(?:C|Ruby) level backtrace) information --")
_MOST_OF_A_KIND = 100
_LONGEST_REPORT = 30_000


def read(text: str) -> Iterator[LogFinding]:
    for source, pattern in _HANDLERS.items():
        heads = list(islice(re.finditer(pattern, text, re.MULTILINE), _MOST_OF_A_KIND))
        for index, head in enumerate(heads):
            end = heads[index + 1].start() if index + 1 < len(heads) else len(text)
            yield _finding(source, head, body=text[head.end() : min(end, head.end() + _LONGEST_REPORT)])
    # Ruby's report is long, and people paste its middle.
    if "[BUG]" not in text and (heading := _RUBY_HEADING.search(text)):
        stack = managed.runtime_stack("ruby", text)
        evidence = Evidence(managed_stack=stack, managed_runtime="ruby" if stack else None)
        yield LogFinding(heading.start(), "ruby", FindingRole.STACK, evidence, is_proof=True)


def _finding(source: str, head: re.Match[str], body: str) -> LogFinding:
    fields = head.groupdict()
    signal = _WORDS[fields["words"].lower()] if "words" in fields else fields.get("signal")
    number = int(fields["number"]) if "number" in fields else None
    if source == "node" and not fields["from_v8"]:
        signal = "SIGABRT"  # Node goes on to abort(), whereas V8 traps or aborts depending on its build.
    is_wild = bool(fields.get("wild"))
    address = None
    if fields.get("address") and not is_wild and signal in (None, *MEMORY_SIGNALS):
        address = int(fields["address"].replace("(nil)", "0"), 16)
    stack = managed.runtime_stack(source, body)
    evidence = Evidence(
        signal=signal,
        os="linux" if source == "coredumpctl" else None,
        address=address,
        facts=frozenset({Fact.NON_CANONICAL} if is_wild else ()),
        managed_stack=stack,
        managed_runtime=source if stack and source != "jna" else None,
    )
    return LogFinding(head.start(), source, FindingRole.FAULT, evidence, number)

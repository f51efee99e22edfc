"""Reads .NET's report of a fault in native code, on any system."""

import re
from collections.abc import Iterator

from crash_harness.diagnose.logs.findings import FindingRole, LogFinding
from crash_harness.diagnose.logs.managed import at_lines
from crash_harness.diagnose.logs.scanning import sections
from crash_harness.model.evidence import Evidence
from crash_harness.model.frame import Frame

SOURCE = "dotnet"
_HEAD = re.compile(
    r"System\.AccessViolationException(?=:| ?\n|'| occurred| was)|Fatal error\. 0xC0000005"
    r"|(?<!Exception: )(?<!Exception: ')(?<!Message=)Attempted to read or write protected memory"
)


def read(text: str) -> Iterator[LogFinding]:
    for head, body in sections(_HEAD, text):
        stack = at_lines(body)
        # .NET cannot see native frames, so the managed method that called them stands in for them.
        frames = tuple(Frame(symbol=method.partition("(")[0].strip()) for method in stack[:1])
        evidence = Evidence(signal="SIGSEGV", frames=frames, managed_stack=stack, managed_runtime=SOURCE)
        yield LogFinding(head.start(), SOURCE, FindingRole.FAULT, evidence)

"""`triage`."""

import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from harness.diagnose.logs import MAX_LOG_BYTES, MOST_CLUES, read_log
from harness.investigate.triage import Finding, scaffold
from harness.investigate.triage import triage as read_report
from harness.model.errors import BadInput
from harness.model.text import one_line, printable
from harness.model.vocabulary import ExitCode
from harness.report import wording
from harness.report.storage import load_results, write_file
from harness.report.terminal import Terminal
from harness.spec.discovery import open_project
from harness.spec.document import read_bytes


def triage(options: Namespace) -> int:
    if options.scaffold and options.scaffold.exists():
        raise BadInput(f"{options.scaffold} already exists")
    data = (
        sys.stdin.buffer.read(MAX_LOG_BYTES + 1)
        if options.file == "-"
        else read_bytes(Path(options.file), MAX_LOG_BYTES)
    )
    if len(data) > MAX_LOG_BYTES:
        raise BadInput(f"standard input is over the limit of {MAX_LOG_BYTES >> 20} MiB")
    against = options.against and load_results(options.against)
    if against and not against.cells:
        raise BadInput(f"{options.against} has no cells to compare with")
    log = read_log(data.decode(errors="replace"))
    findings = read_report(log, against)
    if options.json:
        print(json.dumps({"crashes": list(map(_as_json, findings))}, indent=2, default=vars))
    elif not findings:
        print("No crash found: this text has no fatal signal, abort message or loader error in a format that is known.")
    for number, finding in enumerate(() if options.json else findings, 1):
        title = "Crash" if len(findings) == 1 else f"Crash {number} of {len(findings)}"
        Terminal(sys.stdout).print_facts(title, _facts(finding, bool(against)))
    if log.is_cut:
        print(f"Only the first {MOST_CLUES} crashes of a kind were read; split the file to see more.", file=sys.stderr)
    if options.scaffold and findings:
        write_file(options.scaffold, scaffold(findings[0], open_project(options.config)))
    if options.scaffold:
        print(printable(f"wrote {options.scaffold}") if findings else "no scenario was written", file=sys.stderr)
    return ExitCode.OK


def _as_json(finding: Finding) -> dict[str, Any]:
    names = ("outcome", "signal", "cause", "module", "symbol", "signature", "explanation", "frames")
    platform = {"os": finding.evidence.os, "arch": finding.evidence.arch}
    advice = {"matches": finding.matches, "ask_for": finding.questions, "environment": finding.environment}
    return {name: getattr(finding.failure, name) for name in names} | platform | advice


def _facts(finding: Finding, compared: bool) -> list[tuple[str, str]]:
    facts = wording.failure_facts(finding.failure, (), frames=8, output=0)
    facts.append(("on", " ".join(filter(None, [finding.evidence.os, finding.evidence.arch])) or "an unknown system"))
    if compared:
        facts.append(("match", one_line(", ".join(finding.matches), 2000) or "no scenario failed in this way"))
    facts += [
        ("ask" * (not n), f"for {text}" if not text.startswith("whether") else text)
        for n, text in enumerate(finding.questions)
    ]
    if finding.environment:
        facts.append(("try", "this column: " + finding.environment.partition("\n")[2].strip()))
    return facts

"""The `triage` command, which diagnoses a pasted log or a core file, and can write a scenario to start from."""

import json
import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from crash_harness.cli.options.investigating import TriageOptions
from crash_harness.cli.triage_core import core_as_json, core_facts, core_in, no_crash_text, report_bytes
from crash_harness.diagnose.live.cores import CoreReading
from crash_harness.diagnose.logs import MOST_FINDINGS, read_log
from crash_harness.investigate.core_questions import triage_of_core
from crash_harness.investigate.questions import TO_PROBE, TO_SCAFFOLD, WHETHER_ALWAYS, probe_of
from crash_harness.investigate.scaffold import Scaffold, release_to_blame, scaffold
from crash_harness.investigate.triage import TriagedCrash, triage
from crash_harness.model.decoding import to_text
from crash_harness.model.errors import BadInput
from crash_harness.model.text import one_line, printable
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report import wording
from crash_harness.report.lines import Line, block
from crash_harness.report.narration import rule_text
from crash_harness.report.storage import load_results, write_file
from crash_harness.report.terminal import Terminal
from crash_harness.spec.discovery import open_project

# These fields of a Failure are what --json prints.
_DIAGNOSIS_FIELDS = ("outcome", "signal", "cause", "module", "symbol", "signature", "explanation", "frames", "rule")
_LOCATION_FIELDS = ("file", "line", "allocated_at", "freed_at", "managed_stack", "python_stack")
_LIBRARY_FIELDS = ("loaded_twice", "copies")


def triage_command(options: TriageOptions) -> int:
    if options.scaffold and options.scaffold.exists():
        raise BadInput(f"{options.scaffold} already exists")
    core = core_in(options.file, options.binaries)
    text = "" if core else to_text(report_bytes(options.file))
    against = load_results(options.against) if options.against else None
    if against and not against.cells:
        raise BadInput(f"{options.against} has no cells to compare with")
    log = read_log(text)
    crashes = triage_of_core(core, against) if core else triage(log, against)
    if crashes:  # The versions in a thread are taken for those of its first crash.
        crashes[0] = _with_the_release_to_probe(crashes[0], text, options.config)
    if options.json:
        about_core = {"core": core_as_json(core)} if core else {}
        print(json.dumps({"crashes": list(map(_as_json, crashes))} | about_core, indent=2, default=vars))
    elif core:
        _print_core(core, crashes, options)
    else:
        _print(crashes, options)
    if log.note:
        print(printable(log.note), file=sys.stderr if options.json else sys.stdout)
    if log.is_cut:
        print(
            f"Only the first {MOST_FINDINGS} crashes of a kind were read; split the file to see more.", file=sys.stderr
        )
    if options.scaffold:
        scenario = scaffold(crashes[0] if crashes else None, open_project(options.config), text)
        _write(options.scaffold, scenario, options.config)
    return ExitCode.OK


def _with_the_release_to_probe(crash: TriagedCrash, text: str, config: Path | None) -> TriagedCrash:
    if crash.next_step and crash.next_step.startswith(TO_PROBE):
        with suppress(BadInput):  # A diagnosis needs no project, so a broken one must not stop it.
            if release := release_to_blame(crash, open_project(config), text):
                return replace(crash, next_step=probe_of(release, crash.next_step))
    return crash


def _write(path: Path, scenario: Scaffold | None, config: Path | None) -> None:
    if scenario is None:
        print("no scenario was written", file=sys.stderr)
        return
    write_file(path, scenario.text)
    print(printable(f"wrote {path}"), file=sys.stderr)
    if scenario.warning:
        print(scenario.warning, file=sys.stderr)
    for gap in scenario.gaps:
        print(f"  gap    {gap}", file=sys.stderr)
    command = ["crash-harness", "run", str(path), *(["--config", str(config)] if config else [])]
    command += ["--cpu", scenario.cpu] if scenario.cpu else []
    if scenario.stand_ins:
        borrowing = shlex.join([*command, "--with", " ".join(scenario.stand_ins)])
        print(printable(f"  try    a release of the project's columns: {borrowing}"), file=sys.stderr)
    first = "settle each gap and delete it from `reported`, then: " if scenario.gaps else ""
    print(printable(f"  next   {first}{shlex.join(command)}"), file=sys.stderr)


def _print_core(core: CoreReading, crashes: list[TriagedCrash], options: TriageOptions) -> None:
    if not crashes:
        print(no_crash_text(core))
    for crash in crashes:
        Terminal(sys.stdout).print_facts("Crash", [*_facts(crash, options), *core_facts(core, options.binaries)])


def _print(crashes: list[TriagedCrash], options: TriageOptions) -> None:
    if not crashes:
        print("No crash found: this text has no fatal signal, abort message or loader error in a format that is known.")
    for number, crash in enumerate(crashes, 1):
        title = "Crash" if len(crashes) == 1 else f"Crash {number} of {len(crashes)}"
        Terminal(sys.stdout).print_facts(title, _facts(crash, options))


def _as_json(crash: TriagedCrash) -> dict[str, Any]:
    failure = {name: getattr(crash.failure, name) for name in (*_DIAGNOSIS_FIELDS, *_LOCATION_FIELDS, *_LIBRARY_FIELDS)}
    platform = {"os": crash.evidence.os, "arch": crash.evidence.arch}
    advice = {"matches": crash.matches, "ask_for": crash.questions, "environment": crash.environment}
    return failure | platform | advice | {"next_step": crash.next_step, "cannot_tell": crash.cannot_tell}


def _facts(crash: TriagedCrash, options: TriageOptions) -> list[Line]:
    facts = wording.failure_facts(crash.failure, (), frames=8, output=0)
    system = " ".join(filter(None, [crash.evidence.os, crash.evidence.arch]))
    facts.append(Line("on", system or "an unknown system"))
    if options.verbose:
        facts.append(Line("rule", rule_text(crash.failure)))
    if options.against:
        facts.append(Line("match", one_line(_match_text(crash), 2000)))
    facts += block("ask", [each if each is WHETHER_ALWAYS else f"for {each}" for each in crash.questions])
    if crash.column:
        facts.append(Line("try", f"this column: {crash.column}"))
    if crash.next_step and not (crash.next_step is TO_SCAFFOLD and options.scaffold):
        facts.append(Line("next", crash.next_step))
    return facts


def _match_text(crash: TriagedCrash) -> str:
    if crash.cannot_tell:
        return f"cannot tell: {crash.cannot_tell}"
    return ", ".join(crash.matches) or "no scenario failed in this way"

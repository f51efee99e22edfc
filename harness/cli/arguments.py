"""Every command and flag."""

import os
import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Sequence
from pathlib import Path

from harness import __version__

_EXIT_CODES = """\
exit codes:
  0    every planned cell is ok, known, fixed or allowed to be skipped
  1    a regression: new or changed (with --strict, fixed too)
  2    bad usage or input; nothing was run
  3    no regression seen, but the run is incomplete
  130  interrupted; the results so far are written"""


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _workers(text: str) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cores if text.lower() == "auto" else 1 if text == "0" else min(_count(text), 256)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
    if not match or not 0 < int(match[1]) <= int(match[2]) <= 1000:
        raise ArgumentTypeError(f"{text!r} is not I/N with 1 <= I <= N <= 1000, such as 1/4")
    return int(match[1]), int(match[2])


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="crash-harness",
        description="Runs crash scenarios against native libraries, and says how each child died.",
        epilog=_EXIT_CODES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"crash-harness {__version__}")
    parser.add_argument("--config", type=Path, metavar="FILE", help="the project file; also accepted after a command")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        added.set_defaults(handler=handler)
        added.add_argument(
            "--config",
            type=Path,
            metavar="FILE",
            default=SUPPRESS,
            help="the project file (default: the nearest crash-harness.yaml)",
        )
        return added

    run = command("run", "run:run", "run scenarios and print the matrix")
    check = command("check", "project:check", "validate the project file and scenarios")
    listing = command("list", "project:list_scenarios", "list scenarios and their environments")
    for each in (run, check, listing):
        each.add_argument(
            "paths", nargs="*", metavar="PATH", help="scenario files, directories or names (default: all)"
        )
    for each in (run, listing):
        each.add_argument(
            "-e", "--environment", action="append", default=[], metavar="ENV", help="only this one; repeatable"
        )
        each.add_argument(
            "-k", default="", metavar="EXPR", help="only names and tags that match, as in 'string and not slots'"
        )
    run.add_argument("-n", type=_workers, default=1, metavar="N", help="workers, or 'auto' for one a core (default: 1)")
    run.add_argument("--repeat", type=_count, metavar="N", help="runs of each cell, in place of its `repeat`")
    run.add_argument("--shard", type=_shard, default=(1, 1), metavar="I/N", help="only part I of N")
    run.add_argument("--prove", action="store_true", help="run each scenario under its `crashed_with` packages")

    init = command("init", "project:init", "write a small project that runs as it is")
    init.add_argument("directory", nargs="?", type=Path, default=Path(), help="where (default: here)")
    init.add_argument("--tensorflow", action="store_true", help="start from the TensorFlow scenarios")

    report = command("report", "results:report", "merge results into one matrix and write the reports")
    gate = command("gate", "results:gate", "say whether a release can go")
    for each in (report, gate):
        each.add_argument(
            "results", nargs="+", type=Path, metavar="RESULTS", help="a run's directory or its results.json"
        )
        each.add_argument("--baseline", type=Path, metavar="RESULTS", help="failures that it has too do not block")
        each.add_argument(
            "--require", action="append", default=[], metavar="PLATFORM", help="such as linux or macos-arm64"
        )
        each.add_argument(
            "-e",
            "--environment",
            action="append",
            default=[],
            metavar="ENV",
            help="only these of the baseline's columns must be there; NAME or NAME@PLATFORM, repeatable",
        )
    for each in (run, report, gate):
        each.add_argument("--strict", action="store_true", help="`fixed` blocks too")
    for each in (run, report):
        each.add_argument(
            "--out", type=Path, default=Path("reports/latest"), metavar="DIR", help="default: reports/latest"
        )

    triage = command("triage", "triage:triage", "read a pasted crash report")
    triage.add_argument("file", metavar="FILE", help="the report, or - for standard input")
    triage.add_argument(
        "--against", type=Path, metavar="RESULTS", help="name the scenarios that failed in the same way"
    )
    triage.add_argument("--scaffold", type=Path, metavar="FILE", help="write a scenario to start from")

    explore = command("explore", "investigations:explore", "find out whether the order of steps matters")
    minimize = command("minimize", "investigations:minimize", "cut a scenario down to what its failure needs")
    bisect = command("bisect", "investigations:bisect", "find the release in which a scenario broke or was fixed")
    export = command("export", "investigations:export", "write a stand-alone reproducer")
    debug = command("debug", "investigations:debug", "start a scenario under gdb or lldb")
    investigations = (explore, minimize, bisect, export, debug)
    for each in investigations:
        each.add_argument("scenario", metavar="SCENARIO", help="its file or its name")
        each.add_argument("-e", "--environment", metavar="ENV", help="default: the first in which it fails")
    for each in (run, *investigations):
        each.add_argument(
            "--with",
            dest="packages",
            action="append",
            default=[],
            metavar='"REQUIREMENT..."',
            help="an environment with these packages, in place of the project's; repeatable",
        )
    for each in (explore, minimize, bisect, export):
        each.add_argument("--repeat", type=_count, metavar="N", help="the most runs to spend on seeing a failure once")
    for each in (run, explore, minimize, bisect):
        each.add_argument("--cold", action="store_true", help="a newly executed interpreter for every run")
    for each in (triage, explore, bisect):
        each.add_argument("--json", action="store_true", help="print JSON")
    for each in (minimize, export):
        each.add_argument("--out", type=Path, required=True, metavar="FILE")
    explore.add_argument("--budget", type=_count, default=60, metavar="N", help="the most orders to try (default: 60)")
    bisect.add_argument("--package", required=True, metavar="NAME")
    bisect.add_argument("--versions", metavar="V,V,...", help="the releases to search")
    bisect.add_argument("--from", dest="first", metavar="V", help="with --to: search what the index has between them")
    bisect.add_argument("--to", dest="last", metavar="V")
    export.add_argument("--lang", required=True, type=str.lower, choices=["c", "python"])
    debug.add_argument("--debugger", choices=["gdb", "lldb"], help="default: the one that is installed")

    schema = command("schema", "project:schema", "print a JSON Schema")
    schema.add_argument("kind", choices=["scenario", "project", "results"])
    return parser


def output_of_refused_command(argv: Sequence[str]) -> Path | None:
    """Where a `run` or `report` whose arguments are wrong would have written its results."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", nargs="?")
    parser.add_argument("--out", nargs="?", type=Path)
    options, rest = parser.parse_known_args(argv)
    if rest[:1] == ["run"]:
        return options.out or Path("reports/latest")
    is_input = options.out and any(options.out in (Path(word), Path(word).parent) for word in rest)
    return options.out if rest[:1] == ["report"] and not is_input else None

"""The parser of the command line, which is built from the commands in `options`."""

import re
import sys
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from crash_harness.cli import flags
from crash_harness.cli.help import command_help, general_help, usage_of
from crash_harness.cli.options import COMMANDS
from crash_harness.cli.options.shared import Command, Options
from crash_harness.model.errors import suggest
from crash_harness.model.text import printable
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report.claim import DEFAULT_DIRECTORY
from crash_harness.report.ownership import would_replace

_NO_COMMAND = Command("start", "start", Options)
_UNKNOWN_COMMAND = re.compile(r"argument COMMAND: invalid choice: '(.*?)' \(")


class _CommandLineParser(ArgumentParser):
    """The parser of one command, or of the whole command line, with the help that cli/help.py lays out."""

    def __init__(self, prog: str, command: Command = _NO_COMMAND, **settings: Any) -> None:
        super().__init__(prog=prog, add_help=False, **settings)
        self._command = command

    def format_help(self) -> str:
        return general_help() if self._command is _NO_COMMAND else command_help(self._command)

    def error(self, message: str) -> NoReturn:
        if mistyped := _UNKNOWN_COMMAND.match(message):
            message = f"unknown command '{mistyped[1]}'{suggest(mistyped[1], [each.name for each in COMMANDS])}"
        _refuse(message, self._command)


def parse(argv: Sequence[str] | None) -> tuple[Command, Options]:
    """Returns the command and its options. Raises SystemExit for --help, --version and bad usage."""
    parsed, unknown = _build_parser().parse_known_args(argv)
    if unknown:  # argparse would blame the whole command line, and so point to the general help.
        _refuse(f"unrecognized arguments: {' '.join(unknown)}{_nearest_flag(unknown, parsed.command)}", parsed.command)
    return parsed.command, parsed.command.options(parsed)


def _nearest_flag(unknown: Sequence[str], command: Command) -> str:
    """Suggests a flag for the first unknown one. The dashes are left out, since they make all flags look alike."""
    typed = next((word.partition("=")[0] for word in unknown if word.startswith("-")), "")
    names = [name for flag in (*flags.GENERAL, *command.options.FLAGS) for name in flag.names]
    long_names = [name.removeprefix("--") for name in names if name.startswith("--")]
    return suggest(typed.lstrip("-"), long_names, list_all=False).replace("'", "'--", 1)


def _refuse(message: str, command: Command) -> NoReturn:
    named = None if command is _NO_COMMAND else command
    program = f"crash-harness {named.name}" if named else "crash-harness"
    print(f"usage: {usage_of(named)}", file=sys.stderr)
    print(printable(f"{program}: error: {message}"), file=sys.stderr)
    print(f"For help, run `{program} --help`.", file=sys.stderr)
    raise SystemExit(ExitCode.BAD_INPUT)


def _build_parser() -> ArgumentParser:
    parser = _CommandLineParser("crash-harness")
    parser.set_defaults(command=_NO_COMMAND)
    for flag in (*flags.GENERAL, flags.VERSION):
        parser.add_argument(*flag.names, **flag.settings)
    subparsers = parser.add_subparsers(prog=parser.prog, metavar="COMMAND")
    for command in COMMANDS:
        subparser = subparsers.add_parser(command.name, command=command)
        subparser.set_defaults(command=command)
        for flag in flags.GENERAL:  # A default here would overwrite a value that was given before the command.
            subparser.add_argument(*flag.names, default=SUPPRESS, **flag.settings)
        for flag in command.options.FLAGS:
            subparser.add_argument(*flag.names, **flag.settings)
    return parser


def output_of_refused_command(argv: Sequence[str]) -> Path | None:
    """Returns the directory to which a `run`, `probe`, `hunt` or `report` with bad arguments would have written."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config", nargs="?")
    parser.add_argument("--out", nargs="?", type=Path)
    abbreviations = ["--baseline"[:length] for length in range(len("--b"), len("--baseline"))]
    parser.add_argument("--baseline", *abbreviations, nargs="?", type=Path)
    parsed, rest = parser.parse_known_args(argv)
    out: Path | None = parsed.out
    words = [word for word in rest if not word.startswith("-")]
    if parsed.baseline and would_replace(out or DEFAULT_DIRECTORY, parsed.baseline):
        return None
    if words[:1] in (["run"], ["probe"], ["hunt"]):
        return out or DEFAULT_DIRECTORY
    is_input = any(out in (Path(word), Path(word).parent) for word in words)
    return out if words[:1] == ["report"] and not is_input else None

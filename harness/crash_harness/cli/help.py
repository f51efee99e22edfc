"""Lays out `--help`.

argparse's own layout cannot group commands, opens with a usage line of every flag, and differs between Python versions.
"""

from collections.abc import Iterable, Sequence

from crash_harness.cli import flags
from crash_harness.cli.flags import Flag
from crash_harness.cli.options import JOBS
from crash_harness.cli.options.shared import Command, Example
from crash_harness.model.vocabulary import ExitCode
from crash_harness.report.lines import wrapped_keeping_commands

EXIT_CODES = {
    ExitCode.OK: "Nothing blocks, and the results hold the evidence for that.",
    ExitCode.REGRESSION: "There is a regression: a cell is `new` or `changed`.",
    ExitCode.BAD_INPUT: "The usage or the input is wrong, and nothing was run.",
    ExitCode.INCOMPLETE: "No regression was seen, but the run is incomplete.",
    ExitCode.INTERRUPTED: "The command was interrupted. The results so far are written.",
}

_WIDTH = 79
_COMMAND_WIDTH = 12
_FLAG_WIDTH = 24
_INTRODUCTION = (
    "Runs tests and scenarios against native libraries in child processes, and says how each process died. The result "
    "is a matrix: each scenario or test is a row, each environment is a column, and a cell is one row in one column."
)
_NEXT_STEPS = """\
To see how to start in this directory, run `crash-harness` by itself.
To see a command's examples and flags, run `crash-harness COMMAND --help`."""


def usage_of(command: Command | None) -> str:
    """Returns the command line with only what the command requires. Without a command, it is the general form."""
    if command is None:
        return "crash-harness COMMAND [options]"
    needed = [flag.syntax for flag in command.options.FLAGS if flag.is_positional or flag.settings.get("required")]
    return " ".join(["crash-harness", command.name, *needed, "[options]"])


def by_heading(listed: Iterable[Flag]) -> dict[str, list[Flag]]:
    groups: dict[str, list[Flag]] = {}
    for flag in listed:
        groups.setdefault(flag.heading, []).append(flag)
    return groups


def general_help() -> str:
    sections = [f"usage: {usage_of(None)}", paragraph(_INTRODUCTION)]
    for job in JOBS:
        commands = [(command.name, command.summary) for command in job.commands]
        sections.append(_section(job.title, commands, _COMMAND_WIDTH))
    sections.append(_flag_section("Options", [*flags.GENERAL, flags.VERSION]))
    codes = [(str(code.value), meaning) for code, meaning in EXIT_CODES.items()]
    sections.append(_section("Exit codes", codes, _COMMAND_WIDTH))
    sections.append(_NEXT_STEPS)
    return "\n\n".join(sections) + "\n"


def command_help(command: Command) -> str:
    sections = [f"usage: {usage_of(command)}", paragraph(command.description)]
    sections.append(f"Examples:\n{examples_text(command.examples)}")
    for heading, listed in by_heading([*command.options.FLAGS, *flags.GENERAL]).items():
        sections.append(_flag_section(heading, listed))
    if command.exit_codes:
        sections.append(paragraph(command.exit_codes))
    return "\n\n".join(sections) + "\n"


def examples_text(examples: Iterable[Example]) -> str:
    return "\n\n".join(f"  # {example.purpose}\n  crash-harness {example.arguments}" for example in examples)


def paragraph(text: str, indent: int = 0) -> str:
    return "\n".join(wrapped_keeping_commands(text, _WIDTH, " " * indent))


def _flag_section(heading: str, listed: Sequence[Flag]) -> str:
    return _section(heading, [(flag.syntax, flag.description) for flag in listed], _FLAG_WIDTH)


def _section(heading: str, entries: Sequence[tuple[str, str]], indent: int) -> str:
    lines = [f"{heading}:"]
    for term, meaning in entries:
        lead = f"  {term}  "
        text = paragraph(meaning, indent)
        if len(lead) > indent:
            lines += [lead.rstrip(), text]
        else:
            lines.append(lead + text[len(lead) :])
    return "\n".join(lines)

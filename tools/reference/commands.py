"""The tables of commands, flags and exit codes."""

from collections.abc import Iterable
from typing import Any, cast

import pytest

from crash_harness import plugin
from crash_harness.cli import flags
from crash_harness.cli.flags import Flag
from crash_harness.cli.help import EXIT_CODES, by_heading, usage_of
from crash_harness.cli.options import COMMANDS, JOBS
from crash_harness.cli.options.shared import Command
from tools.reference.markdown import table


class _PluginFlags:
    """Stands where pytest's parser does, and collects the flags that the plugin adds."""

    def __init__(self) -> None:
        self.flags: list[Flag] = []

    def getgroup(self, name: str) -> "_PluginFlags":
        return self

    def addoption(self, name: str, **settings: Any) -> None:
        value = {"metavar": "NAME"} if "choices" in settings else {}
        self.flags.append(Flag(name, **value | settings))


def every() -> tuple[Command, ...]:
    return COMMANDS


def usage(command: Command) -> str:
    return usage_of(command)


def overview() -> str:
    rows = [
        (f"[`{command.name}`](#{command.name})", job.title, command.summary) for job in JOBS for command in job.commands
    ]
    return table(["Command", "Job", "What it does"], rows)


def flag_tables(command: Command) -> str:
    return "\n\n".join(_flag_table(heading, listed) for heading, listed in by_heading(command.options.FLAGS).items())


def general_flags() -> str:
    return _flag_table("Flag", [*flags.GENERAL, flags.VERSION])


def plugin_flags() -> str:
    collector = _PluginFlags()
    plugin.pytest_addoption(cast(pytest.Parser, collector))
    return _flag_table("Flag", collector.flags)


def exit_codes() -> str:
    return table(["Code", "Meaning"], [(str(code.value), meaning) for code, meaning in EXIT_CODES.items()])


def _flag_table(heading: str, listed: Iterable[Flag]) -> str:
    rows = [(f"`{flag.syntax}`", f"{flag.description} {flag.details}".strip() if flag.help else "") for flag in listed]
    return table([heading, "Meaning"], rows)

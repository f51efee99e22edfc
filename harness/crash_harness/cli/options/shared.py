"""The records that describe a command, and the options that the commands of several jobs share."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from crash_harness.cli import flags
from crash_harness.cli.flags import Flag
from crash_harness.model.plan import RunConditions
from crash_harness.model.vocabulary import Checker, Stress
from crash_harness.spec.column_flags import ColumnFlags


class Options:
    """The options that every command takes. These classes are not dataclasses, which would slow every start."""

    FLAGS: ClassVar[Sequence[Flag]] = ()

    config: Path | None
    verbose: bool

    def __init__(self, parsed: Namespace) -> None:
        for kind in type(self).__mro__:
            for name in getattr(kind, "__annotations__", ()):
                if name in parsed:
                    setattr(self, name, getattr(parsed, name))


class Example(NamedTuple):
    """A use of a command. `arguments` is what a user types after `crash-harness`."""

    purpose: str
    arguments: str


class Command(NamedTuple):
    """A subcommand. It is run by the function `<name>_command` in the module `crash_harness.cli.<module>`."""

    name: str
    module: str
    options: type[Options]
    summary: str = ""  # The list of all commands has this one line.
    description: str = ""
    examples: tuple[Example, ...] = ()
    exit_codes: str = ""


class Job(NamedTuple):
    """The commands that serve one purpose."""

    title: str
    commands: tuple[Command, ...]


class PathOptions(Options):
    """The options of `check`, which the other commands that take scenarios extend."""

    paths: list[str]  # These include the paths that --pytest gives.

    FLAGS: ClassVar[Sequence[Flag]] = (flags.PATHS, flags.PYTEST)

    def __init__(self, parsed: Namespace) -> None:
        super().__init__(parsed)
        self.paths = [*parsed.paths, *parsed.pytest]


class ColumnOptions(Options):
    """The options that make columns or add to them."""

    packages: list[str]
    pythons: list[str]
    requirements_files: list[Path]
    candidate: str | None

    @property
    def columns(self) -> ColumnFlags:
        return ColumnFlags(tuple(self.packages), tuple(self.pythons), tuple(self.requirements_files), self.candidate)


class ConditionOptions(ColumnOptions):
    """The options that also put every column under some condition."""

    checker: Checker | None
    stress: Stress | None
    cpu: str | None
    runtime_check: str | None

    @property
    def conditions(self) -> RunConditions:
        return RunConditions(self.checker, self.stress, self.cpu, self.runtime_check)

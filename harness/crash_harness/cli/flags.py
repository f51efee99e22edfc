"""Flags that several commands share, and the readers of their values."""

import os
import re
from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from crash_harness import __version__
from crash_harness.documents.shapes import seconds_in
from crash_harness.model.errors import suggest
from crash_harness.model.naming import PytestPath
from crash_harness.model.vocabulary import Checker, Stress
from crash_harness.report.claim import DEFAULT_DIRECTORY
from crash_harness.runtimes import RUNTIMES

_MOST_WORKERS = 256


class Flag:
    """The arguments of one call to `ArgumentParser.add_argument`, and the sentences that explain them.

    `--help` shows `help` under `heading`. The manual adds `details`, which a first use does not need.
    """

    def __init__(self, *names: str, help: str, details: str = "", heading: str = "", **settings: Any) -> None:
        self.names = names
        self.help = help
        self.details = details
        self.heading = heading or ("Arguments" if self.is_positional else "Options")
        self.settings = settings

    @property
    def is_positional(self) -> bool:
        return not self.names[0].startswith("-")

    @property
    def syntax(self) -> str:
        """Returns the flag as help spells it, such as `-e, --environment ENV` or `[PATH ...]`."""
        value: str = self.settings.get("metavar", "")
        if not self.is_positional:
            return f"{', '.join(self.names)} {value}".rstrip()
        forms = {None: value, "?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} ..."}
        return forms[self.settings.get("nargs")]

    @property
    def description(self) -> str:
        """Returns the help, and what the settings say about the flag's values."""
        sentences = [self.help]
        if choices := self.settings.get("choices"):
            sentences.append(f"Choose from: {', '.join(f'`{choice}`' for choice in choices)}.")
        if self.settings.get("action") == "append":
            sentences.append("You may repeat it.")
        return " ".join(sentences)

    def with_help(self, text: str) -> "Flag":
        return Flag(*self.names, help=text, **self.settings)


def group(heading: str, *flags: Flag) -> list[Flag]:
    """Returns copies of the flags, which help lists together under this heading."""
    return [Flag(*flag.names, help=flag.help, details=flag.details, heading=heading, **flag.settings) for flag in flags]


def switch(name: str, help: str, details: str = "") -> Flag:
    return Flag(name, action="store_true", help=help, details=details)


def repeatable(*names: str, **settings: Any) -> Flag:
    return Flag(*names, action="append", default=[], **settings)


def output_directory(default: Path = DEFAULT_DIRECTORY) -> Flag:
    text = f"Write the reports into this directory. The default is {default}."
    return Flag("--out", type=Path, default=default, metavar="DIR", help=text)


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def workers(text: str) -> int:
    if text == "0":
        return 1  # In pytest-xdist too, -n0 runs one thing at a time.
    if text.lower() != "auto":
        return min(count(text), _MOST_WORKERS)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def seed(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def duration(text: str) -> float:
    if not (seconds := seconds_in(text)):
        raise ArgumentTypeError(f"{text!r} is not a time such as 30, 30s or 2m")
    return seconds


def shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text.strip())
    if not match or not 0 < int(match[1]) <= int(match[2]) <= 1000:
        raise ArgumentTypeError(f"{text!r} is not I/N with 1 <= I <= N <= 1000, such as 1/4")
    return int(match[1]), int(match[2])


def checker(text: str) -> Checker:
    if text.lower() not in list(Checker):
        raise ArgumentTypeError(f"unknown checker {text!r}{suggest(text, Checker)}")
    return Checker(text.lower())


def stress(text: str) -> Stress:
    if text.lower() not in list(Stress):
        raise ArgumentTypeError(f"unknown stress {text!r}{suggest(text, Stress)}")
    return Stress(text.lower())


def order(text: str) -> tuple[int, ...]:
    numbers = text.replace(",", " ").split()
    if not numbers or not all(number.isdecimal() and len(number) < 9 for number in numbers):
        raise ArgumentTypeError(f"{text!r} is not a list of step numbers, such as 1,3,2")
    return tuple(map(int, numbers))


# These may come before or after the command.
GENERAL = group(
    "General options",
    Flag(
        "--config",
        type=Path,
        metavar="FILE",
        help="Use this project file. The default is the nearest crash-harness.yaml, here or above.",
    ),
    Flag(
        "-v",
        "--verbose",
        action="store_true",
        help="Show each install, each process that starts, and the rule behind each diagnosis.",
    ),
    Flag("-h", "--help", action="help", help="Show the help."),
)
VERSION = Flag("--version", action="version", version=f"crash-harness {__version__}", help="Show the version.")

PATHS = Flag(
    "paths",
    nargs="*",
    metavar="PATH",
    help="Give scenario files or names, scripts, tests, or directories of scenarios or tests. The default is all of "
    "the project's scenarios.",
)
PYTEST = repeatable(
    "--pytest",
    type=PytestPath,
    metavar="PATH",
    help="Take this file or directory as a pytest suite, with a row for each test, even if it looks like a script.",
)
ENVIRONMENTS = repeatable(
    "-e",
    "--environment",
    dest="environments",
    metavar="ENV",
    help="Use only this column of the project.",
    details="The bare name of a column with a `matrix` means all of its columns.",
)
KEYWORD = Flag(
    "-k",
    dest="keyword",
    default="",
    metavar="EXPR",
    help="Use only the rows whose names or tags match, as in `-k 'string and not slots'`.",
)
WORKERS = Flag(
    "-n",
    dest="workers",
    type=workers,
    default=1,
    metavar="N",
    help="Use N workers at once, or `auto` for one on each core. The default is 1.",
)
PACKAGES = repeatable(
    "--with",
    dest="packages",
    metavar="PACKAGES",
    help="Make a column with these packages, in place of the project's columns. Give requirements, wheels, jars, "
    "`maven:GROUP:ARTIFACT:VERSION` or `npm:NAME@VERSION`, and put several for one column in one pair of quotes.",
    details="The flag takes whatever a column's `packages` does, and the column is named after them, as in "
    "`numpy==2.2.0`.",
)
COLUMNS_HEADING = "Choosing packages and Pythons"
COLUMNS = group(
    COLUMNS_HEADING,
    PACKAGES,
    repeatable(
        "--python",
        dest="pythons",
        metavar="VERSION",
        help="Make a column with this Python, in place of the project's columns. With `--with`, there is a column for "
        "each combination.",
        details="The column has a name such as `python=3.13` or `numpy==2.2.0[python=3.13]`.",
    ),
    repeatable(
        "-r",
        dest="requirements_files",
        type=Path,
        metavar="FILE",
        help="Add this requirements file to the packages of every column.",
        details="A column then has a name such as `host[requirements=tests/requirements.txt]`.",
    ),
    Flag(
        "--candidate",
        metavar="WHEEL",
        help="Test this wheel, or the wheel that fits this pattern, in place of the project's own build.",
        details="The columns keep their names. If no column installs a path, there is one column, `candidate/*.whl`. "
        "This flag cannot go with `--with`, `--python` or `-r`.",
    ),
)
CONDITIONS = group(
    "Bringing out hidden bugs, in every column",
    Flag(
        "--checker",
        type=checker,
        metavar="NAME",
        help="Catch misuse of the heap where it happens, with `guard`, `asan` or `valgrind`. Or catch Python's lost "
        "references, with `refs`.",
    ),
    Flag(
        "--stress",
        type=stress,
        metavar="NAME",
        help="Bring about a rare condition: early garbage collection with `gc`, races with `threads`, or failed "
        "allocations with `no-memory`.",
    ),
    Flag("--cpu", metavar="MODEL", help="Emulate this CPU with QEMU, such as `Nehalem`, which has no AVX."),
    Flag(
        "--runtime-check",
        type=str.lower,
        choices=[name for runtime in RUNTIMES.values() for name in runtime.own_checks],
        metavar="NAME",
        help="Switch on a runtime's own check of native code, such as the JVM's -Xcheck:jni.",
    ),
)
REPEAT = Flag(
    "--repeat",
    type=count,
    metavar="N",
    help="Spend up to N runs on seeing the failure once. Raise this for a crash that is rare.",
    details="By default the command gives up after 300 runs or 20 s.",
)
WAIVERS = repeatable(
    "--waive",
    dest="waivers",
    metavar="PATTERN",
    help="Accept that the scenarios, tests or columns that fit this pattern are no longer covered. A waiver never "
    "excuses a crash.",
    details="The pattern may hold `*`, and names a scenario, a test, a test file, a column or `COLUMN@PLATFORM`.",
)
JSON = switch("--json", "Print the answer as JSON.")
STRICT = switch("--strict", "Also block on a `fixed` cell, which passed although it was expected to fail.")
BASELINE = Flag(
    "--baseline",
    type=Path,
    metavar="RESULTS",
    help="Compare with these earlier results. A bug does not block if they have it in the same scenario, column and "
    "platform, unless its rate has risen. Lost coverage, such as a vanished scenario, makes the run incomplete.",
)

"""The commands that lead from a user's report to a small reproducer and the change that caused the crash."""

from pathlib import Path

from crash_harness.cli import flags
from crash_harness.cli.flags import Flag, group, repeatable, switch
from crash_harness.cli.options.shared import Command, ConditionOptions, Example, Job, Options
from crash_harness.runtimes import RUNTIMES

_LANGUAGES = [language for runtime in RUNTIMES.values() for language in runtime.languages]

_SCENARIO = Flag(
    "scenario", metavar="SCENARIO", help="Give a scenario's file or name, a script, or one test as FILE::TEST."
)
_ENVIRONMENT = Flag(
    "-e",
    "--environment",
    metavar="ENV",
    help="Use this column of the project. The default is the first column in which the scenario fails, but "
    "`bisect` takes the first column that has the package.",
)
_WHERE_IT_RUNS = (*group(flags.COLUMNS_HEADING, _ENVIRONMENT), *flags.COLUMNS, *flags.CONDITIONS)
_COLD = switch("--cold", "This flag has no effect here, since every run already gets a new process.")
_UNCONFINED = switch(
    "--unconfined",
    "Let each try write outside its scratch directory. A try runs your code with parts missing or reordered, so it "
    "may then change or delete your files.",
)


def _output_file(help: str) -> Flag:
    details = "An existing file is replaced only if `minimize` or `export` wrote it lately, and it is unedited."
    return Flag("--out", type=Path, required=True, metavar="FILE", help=help, details=details)


class TriageOptions(Options):
    """The options of `triage`."""

    file: str
    binaries: list[Path]
    against: Path | None
    scaffold: Path | None
    json: bool

    FLAGS = (
        Flag(
            "file",
            metavar="FILE",
            help="Give a text file with the report, or a Linux core file. Write `-` to read a report from standard "
            "input.",
        ),
        Flag(
            "--scaffold",
            type=Path,
            metavar="FILE",
            help="Write a scenario from the report's code and versions to this new file. Read that code before you "
            "run it.",
        ),
        Flag(
            "--against",
            type=Path,
            metavar="RESULTS",
            help="Name the scenarios that failed in the same way in these results.",
        ),
        repeatable(
            "--binary",
            dest="binaries",
            type=Path,
            metavar="PATH",
            help="For a core file, give a program or a library that the process had loaded, or a directory to search "
            "for them.",
        ),
        flags.JSON,
    )


TRIAGE = Command(
    "triage",
    "triage",
    TriageOptions,
    summary="Diagnose a pasted crash report or a core file.",
    description="Reads a crash report as it was pasted, or a Linux core file, and says what crashed, why, and what to "
    "ask the reporter for. It runs none of the report's code.",
    examples=(
        Example(
            "Diagnose a report, and write a scenario that tries to reproduce it.",
            "triage report.txt --scaffold scenarios/report.yaml",
        ),
        Example("Diagnose a core file, with the library that crashed.", "triage core --binary build/libcodec.so"),
    ),
    exit_codes="The exit code is 0 whether or not a crash is found.",
)


class CaseOptions(ConditionOptions):
    """The options that all investigations of one scenario share. Their runs are always cold, so --cold is ignored."""

    scenario: str
    environment: str | None
    repeat: int | None = None  # `debug` has no such flag.


class ExploreOptions(CaseOptions):
    """The options of `explore`."""

    json: bool
    budget: int
    strict: bool
    unconfined: bool

    FLAGS = (
        _SCENARIO,
        flags.REPEAT.with_help("Give each condition N runs, in place of its own limit on runs and time."),
        Flag(
            "--budget",
            type=flags.count,
            default=60,
            metavar="N",
            help="Try at most N conditions and N orders of the steps. The default is 60.",
            details="N is also the most allocations that `no-memory` fails.",
        ),
        switch(
            "--strict",
            "Exit with 1 if the scenario fails as written, or if the crash is reproduced.",
            details="A crash on an old CPU or under `no-memory` counts only if `expect` describes it.",
        ),
        _UNCONFINED,
        flags.JSON,
        _COLD,
        *_WHERE_IT_RUNS,
    )


EXPLORE = Command(
    "explore",
    "explore",
    ExploreOptions,
    summary="Find the conditions and the order that bring a crash out.",
    description="Tries to bring out a crash that a plain run does not show. It repeats the scenario, reorders its "
    "steps, and runs it under checkers, stresses and old CPUs, and then prints a command that shows the crash.",
    examples=(
        Example("Look for the conditions under which a script crashes.", "explore repro.py"),
        Example(
            "Fail a CI job if a scenario crashes in any order or ordinary condition.",
            "explore length-of-null -e host --strict --json",
        ),
    ),
    exit_codes="The exit code is 0 whether or not the crash is reproduced. With `--strict` it is 1 for a crash, and "
    "otherwise 3 if no second order could be run.",
)


class MinimizeOptions(CaseOptions):
    """The options of `minimize`."""

    out: Path
    unconfined: bool

    FLAGS = (
        _SCENARIO,
        _output_file("Write the smaller scenario to this file."),
        flags.REPEAT,
        _UNCONFINED,
        _COLD,
        *_WHERE_IT_RUNS,
    )


MINIMIZE = Command(
    "minimize",
    "investigations",
    MinimizeOptions,
    summary="Cut a scenario down to what its failure needs.",
    description="Drops steps and statements from a failing scenario for as long as the same bug recurs, and writes "
    "what is left to a new file.",
    examples=(
        Example("Cut a script down to the statements that its crash needs.", "minimize repro.py --out small.yaml"),
        Example(
            "Cut a scenario down while the guard allocator checks the heap.",
            "minimize length-of-null --checker guard --out small.yaml",
        ),
    ),
    exit_codes="The exit code is 0 with an answer, and 3 without one, as when the scenario does not fail.",
)


class BisectOptions(CaseOptions):
    """The options of `bisect`."""

    json: bool
    package: str | None
    files: list[str]
    git: str | None
    build: str | None
    versions: str | None
    first: str | None
    last: str | None

    FLAGS = (
        _SCENARIO,
        Flag(
            "files",
            nargs="*",
            metavar="FILE",
            help="To search your own builds, give two or more wheels or jars straight after SCENARIO.",
        ),
        *group(
            "Searching releases",
            Flag(
                "--package",
                metavar="NAME",
                help="Search the releases of this package. Write a Python package's name, `maven:GROUP:ARTIFACT` or "
                "`npm:NAME`.",
            ),
            Flag("--from", dest="first", metavar="VERSION", help="Start at this release. Give `--to` as well."),
            Flag("--to", dest="last", metavar="VERSION", help="End at this release. Give `--from` as well."),
            Flag(
                "--versions",
                metavar="V,V,...",
                help="Search only these releases, or these files, in place of `--from` and `--to`.",
            ),
        ),
        *group(
            "Searching commits",
            Flag(
                "--git",
                metavar="GOOD..BAD",
                help="Search this range of commits. Put the older commit first, even when you look for a fix.",
            ),
            Flag(
                "--build",
                metavar="COMMAND",
                help="Build each commit with this command, in a clone of the repository. Leave it out if a column's "
                "`packages` build the source.",
            ),
        ),
        flags.REPEAT,
        flags.JSON,
        _COLD,
        *_WHERE_IT_RUNS,
    )


BISECT = Command(
    "bisect",
    "bisect",
    BisectOptions,
    summary="Find the release or commit that broke or fixed a scenario.",
    description="Searches a package's releases, your own builds or a range of git commits for the point at which a "
    "scenario's crash began or ended.",
    examples=(
        Example("Find the release that fixed a crash.", "bisect repro.py --package numpy --from 2.2.0 --to 2.2.2"),
        Example("Find the commit that brought a crash in.", "bisect length-of-null --git v1.0..HEAD --build make"),
    ),
    exit_codes="The exit code is 0 if a change was found, and 3 if none was.",
)


class ExportOptions(CaseOptions):
    """The options of `export`."""

    out: Path
    lang: str

    FLAGS = (
        _SCENARIO,
        Flag(
            "--lang",
            required=True,
            type=str.lower,
            choices=[*_LANGUAGES, "markdown"],
            metavar="LANGUAGE",
            help="Write a reproducer in this language, or a whole bug report in Markdown.",
            details="Python can express every step but those of Java, Scala and Node, and needs cffi if a step calls "
            "C. C can express `load`, `unload`, `new`, `call` and TensorFlow's tensor steps; any other step is named "
            "and left out. Java, Scala and JavaScript each express their own steps.",
        ),
        _output_file("Write the reproducer or the bug report to this file."),
        flags.REPEAT,
        *_WHERE_IT_RUNS,
    )


EXPORT = Command(
    "export",
    "export",
    ExportOptions,
    summary="Write a stand-alone reproducer, or a bug report.",
    description="Turns a scenario into a program that needs nothing of the harness, or into a bug report that holds "
    "such a program. It then runs the program to confirm that it fails in the same way.",
    examples=(
        Example("Write a scenario's C calls as a C program.", "export length-of-null --lang c --out repro.c"),
        Example("Write a bug report to send upstream.", "export repro.py --lang markdown --out issue.md"),
    ),
    exit_codes="The exit code is 0 if the reproducer fails in the same way, and 3 if that could not be confirmed.",
)


class DebugOptions(CaseOptions):
    """The options of `debug`."""

    debugger: str | None

    FLAGS = (
        _SCENARIO,
        Flag(
            "--debugger",
            choices=["gdb", "lldb"],
            metavar="NAME",
            help="Use this debugger. The default is the one that is installed.",
        ),
        *_WHERE_IT_RUNS,
    )


DEBUG = Command(
    "debug",
    "investigations",
    DebugOptions,
    summary="Start a scenario under gdb or lldb.",
    description="Starts a scenario under gdb or lldb, with its column's packages and variables. The debugger stops at "
    "the fault.",
    examples=(
        Example("Stop a script at its crash.", "debug repro.py"),
        Example(
            "Debug a scenario in the column called host, under lldb.", "debug length-of-null -e host --debugger lldb"
        ),
    ),
)

JOB = Job("Investigate a report", (TRIAGE, EXPLORE, MINIMIZE, BISECT, EXPORT, DEBUG))

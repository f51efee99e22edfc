"""The commands that run a matrix and judge its results."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from crash_harness.cli import flags
from crash_harness.cli.flags import Flag, group, repeatable, switch
from crash_harness.cli.options.shared import Command, ConditionOptions, Example, Job, Options, PathOptions

_AS_A_GATE = (
    "The exit code is 0 if nothing blocks, 1 for a regression, and 3 if no regression was seen but the results are "
    "incomplete."
)


class RunOptions(PathOptions, ConditionOptions):
    """The options of `run`."""

    environments: list[str]
    keyword: str
    workers: int
    repeat: int | None
    shard: tuple[int, int]
    prove: bool
    strict: bool
    out: Path
    cold: bool
    snapshots: bool
    no_isolate: bool
    crashes_only: bool
    order: tuple[int, ...] | None
    baseline: Path | None
    waivers: list[str]

    FLAGS = (
        flags.PATHS,
        *group(
            "Choosing what runs",
            flags.KEYWORD,
            flags.ENVIRONMENTS,
            flags.PYTEST,
            Flag(
                "--shard",
                type=flags.shard,
                default=(1, 1),
                metavar="I/N",
                help="Run only part I of N, as in 1/4, to spread a run over CI jobs. `report` and `gate` merge the "
                "parts.",
            ),
            switch(
                "--prove",
                "Run each scenario with the packages in its `crashed_with`, to prove that it still catches that crash.",
                details="This flag cannot go with `-e`, `--with`, `--python` or `-r`.",
            ),
        ),
        *flags.COLUMNS,
        *flags.CONDITIONS,
        *group(
            "Choosing how it runs",
            flags.WORKERS,
            flags.REPEAT.with_help("Run each cell N times, whatever its scenario's `repeat` says."),
            switch(
                "--no-isolate",
                "Run a test suite only in its own order. By default each test is also run with no other before it, "
                "which finds the crashes that an earlier test hides.",
            ),
            switch(
                "--cold",
                "Start a new interpreter, and not a fork, when a test is run by itself. Every other run gets a new "
                "interpreter by default.",
            ),
            switch(
                "--snapshots",
                "Screen quickly, by forking each run from a process that has already loaded the library. Such results "
                "cannot pass `gate`.",
                details="This flag cannot go with `--cold`.",
            ),
            Flag(
                "--order",
                type=flags.order,
                metavar="N,N,...",
                help="Run one scenario's steps in this order. Use the step numbers that `explore` prints.",
            ),
        ),
        *group(
            "Judging and reporting",
            flags.BASELINE,
            flags.WAIVERS,
            flags.STRICT,
            switch(
                "--crashes-only",
                "Treat a test's ordinary failure, such as a failed assertion, as a note. Crashes, hangs and load "
                "errors still block.",
            ),
            flags.output_directory(),
        ),
    )


RUN = Command(
    "run",
    "run",
    RunOptions,
    summary="Run scenarios, scripts or tests, and print the matrix.",
    description="Runs scenarios, scripts or test suites in child processes, and says how each process died. It prints "
    "a matrix with a row for each scenario or test and a column for each environment, and writes the reports.",
    examples=(
        Example("Run the pytest suite in tests/, with one worker for each core.", "run tests -n auto"),
        Example("Run one script against two releases.", "run repro.py --with numpy==2.2.0 --with numpy==2.2.1"),
    ),
    exit_codes=_AS_A_GATE,
)


class GateOptions(Options):
    """The options of `gate`."""

    results: list[Path]
    baseline: Path | None
    require: list[str]
    environments: list[str]
    strict: bool
    waivers: list[str]

    FLAGS: ClassVar[Sequence[Flag]] = (
        Flag(
            "results",
            nargs="+",
            type=Path,
            metavar="RESULTS",
            help="Give the output directory of each run or shard, or its results.json.",
        ),
        flags.BASELINE,
        flags.WAIVERS,
        repeatable(
            "--require",
            metavar="PLATFORM",
            help="Call the results incomplete unless some are from this platform, such as `linux` or `macos-arm64`.",
        ),
        flags.ENVIRONMENTS.with_help(
            "Check for lost coverage only in this column. Write NAME or NAME@PLATFORM. A crash in any other "
            "column still blocks."
        ),
        flags.STRICT,
    )


GATE = Command(
    "gate",
    "results",
    GateOptions,
    summary="Decide from stored results whether a release can go.",
    description="Merges the results of earlier runs, and decides whether a release can go. It runs nothing and writes "
    "no reports.",
    examples=(
        Example(
            "Block only on the bugs that the last release did not have.",
            "gate reports/latest --baseline reports/baseline",
        ),
        Example("Judge all shards together, and insist on results from Linux.", "gate parts/* --require linux"),
    ),
    exit_codes=_AS_A_GATE,
)


class ReportOptions(GateOptions):
    """The options of `report`."""

    out: Path

    FLAGS = (*GateOptions.FLAGS, flags.output_directory())


REPORT = Command(
    "report",
    "results",
    ReportOptions,
    summary="Merge results into one matrix, and write the reports.",
    description="Merges the results of shards, platforms or Python versions into one matrix, and judges it as `gate` "
    "does. It writes index.html, summary.md, junit.xml and results.json.",
    examples=(
        Example("Merge the shards of a run into one report.", "report parts/* --out reports/merged"),
        Example(
            "Write a report in which the baseline's bugs show as known.",
            "report reports/latest --baseline reports/baseline --out diff",
        ),
    ),
    exit_codes=_AS_A_GATE,
)


class HistoryOptions(Options):
    """The options of `history`."""

    results: list[Path]
    branch: str | None
    push: bool
    out: Path
    json: bool

    FLAGS = (
        Flag(
            "results",
            nargs="*",
            type=Path,
            metavar="RESULTS",
            help="Give each night's output directory or results.json, or a directory that holds those. The order does "
            "not matter.",
        ),
        Flag("--branch", metavar="NAME", help="Also read the nights that are kept on this git branch of `origin`."),
        switch("--push", "Add the given results to the branch that `--branch` names, and create it if need be."),
        flags.output_directory(Path("reports/history")),
        flags.JSON,
    )


HISTORY = Command(
    "history",
    "history",
    HistoryOptions,
    summary="Say when each bug began, and whether it is getting worse.",
    description="Reads the results of many nights, and says when each bug began, what changed on that night, and "
    "whether the bug is getting worse. It also writes the history as a page and a summary.",
    examples=(
        Example("Show the history of all the results below nights/.", "history nights"),
        Example(
            "Add tonight's results to a git branch, and show all its nights.",
            "history reports/latest --branch crash-history --push",
        ),
    ),
    exit_codes="The exit code is 0 whatever bugs there are. It is 3 if something in a directory could not be read, or "
    "if the branch could not be read or added to.",
)


class AcceptOptions(Options):
    """The options of `accept`."""

    results: Path
    scenario: str
    environments: list[str]
    reason: str
    issue: str | None
    bug: int | None

    FLAGS = (
        Flag(
            "results",
            type=Path,
            metavar="RESULTS",
            help="Give the output directory of the run that failed, or its results.json.",
        ),
        Flag("scenario", metavar="SCENARIO", help="Give the scenario's file or name, or the name of one of its rows."),
        Flag("--reason", required=True, metavar="TEXT", help="Say why the failure may stay. Reports show this text."),
        Flag("--issue", metavar="URL", help="Record where the bug is tracked."),
        flags.ENVIRONMENTS.with_help("Accept the failure only in this column. Write NAME or NAME@PLATFORM."),
        Flag(
            "--bug",
            type=flags.count,
            metavar="N",
            help="Choose among several failures. Without this flag, the command lists them with their numbers.",
        ),
    )


ACCEPT = Command(
    "accept",
    "accept",
    AcceptOptions,
    summary="Mark one failure as known, so that it stops blocking.",
    description="Adds an `expect` entry to a scenario's file, which covers exactly one failure of a run. That failure "
    "then shows as `known`, and any other failure still blocks.",
    examples=(
        Example(
            "Accept the crash of the scenario length-of-null in the latest run.",
            'accept reports/latest length-of-null --reason "no NULL check"',
        ),
        Example(
            "Accept Monday's crash, but only in the column called host.",
            'accept nights/monday length-of-null -e host --reason "old bug"',
        ),
    ),
)

JOB = Job("Run and gate", (RUN, GATE, REPORT, HISTORY, ACCEPT))

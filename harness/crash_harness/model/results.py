"""The contents of results.json. Fields are only ever added, and always with a default.

Users read each record's docstring and each field's `#:` comment, in the schema and the manual. See descriptions.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from crash_harness.model.copies import LibraryCopies
from crash_harness.model.frame import Frame
from crash_harness.model.identity import Contention, Identity
from crash_harness.model.pass_evidence import PlanEvidence, RunEvidence
from crash_harness.model.vocabulary import Answer, Cause, Checker, CrashPlace, Outcome, Phase, Stress, Verdict, Watch

FORMAT = 1

ColumnKey = tuple[str, str, str]
CellKey = tuple[str, str, str, str]


@dataclass(frozen=True)
class AcceptedRate:
    """The `rate` of an `expect` entry. The failures of a cell that one entry accepts count against it together."""

    failed: int  #: The entry accepts this many failing runs out of `runs`.
    runs: int  #: The accepted rate was measured over this many runs.
    entry: int = 0  #: This is the entry's position among those that apply to the cell, from 0.


@dataclass(frozen=True)
class FailedAllocation:
    """The allocation that `stress: no-memory` made fail."""

    number: int  #: This is its place among the library's allocations in all of the run's steps, from 1.
    size: int  #: The library asked for this many bytes.
    step: int  #: The allocation was made in this step.
    frames: tuple[Frame, ...] = ()  #: This is the stack of the allocation, innermost first.
    choice: str = ""  #: The harness uses this text to fail the same allocation in another run of the same build.


@dataclass(frozen=True)
class Failure:
    """One way in which a cell failed, and in how many of its runs. One run can have several."""

    outcome: Outcome  #: This says which kind of failure it is.
    count: int = 1  #: This many of the cell's runs failed in this way.
    signal: str | None = None  #: The process died of this signal, such as `SIGSEGV`.
    cause: Cause | None = None  #: This says why the process died, or why a library did not load.
    phase: Phase | None = None  #: This says whether the failure came in a load, in another step or at exit.
    step: int | None = None  #: The failure came in this step. Steps are numbered from 1.
    module: str | None = None  #: This library or program is to blame, or is the one that a loader's error is about.
    symbol: str | None = None  #: This function is to blame, or is the symbol that a loader's error is about.
    signature: str = ""  #: This is the bug's identity, shortened to one line. Reports show it as `bug`.
    explanation: str = ""  #: This is the evidence for the cause, in words. Reports show it as `why`.
    output: str = ""  #: This is what the run printed. Of a long output, only the start and the end are kept.
    frames: tuple[Frame, ...] = ()  #: This is the native stack, innermost first.
    expected: bool | None = None  #: This is true if an `expect` entry covers the failure.
    thread: str | None = None  #: This names the thread that crashed or hung.
    python_stack: tuple[str, ...] = ()  #: These are the lines of that thread's Python stack.
    registers: dict[str, str] = field(default_factory=dict)  #: These are that thread's registers at the fault, by name.
    crash_log: str | None = None  #: This is the log that a crashed JVM wrote.
    process: str | None = None  #: This program died, if it was not the scenario's own process.
    managed_stack: tuple[str, ...] = ()  #: These are the lines of the thread's Java or JavaScript stack.
    managed_runtime: str | None = None  #: This runtime owns `managed_stack`. Null means Java.
    allocated_at: tuple[Frame, ...] = ()  #: A checker saw a block misused that was allocated at this stack.
    freed_at: tuple[Frame, ...] = ()  #: The misused block had been freed at this stack.
    file: str | None = None  #: The frame to blame is in this source file.
    line: int | None = None  #: The frame to blame is on this line of `file`.
    rule: str | None = None  #: This names the harness's rule that gave the cause.
    identity: Identity | None = None  #: This tells the bug from other bugs. Release 0.1.0 stored none.
    #: `expect` accepts the failure at this rate. The gate holds the runs of merged results to it too.
    accepted_rate: AcceptedRate | None = None
    after: tuple[str, ...] = ()  #: A test fails like this only if the tests with these ids run too.
    only_first: bool = False  #: A test failed like this when it ran first, and did not in its suite's order.
    contention: Contention | None = None  #: This is set if other threads were in the library too.
    #: If the failure is a race, these are the places at which it crashed. The other fields show the first of them.
    race: "tuple[Failure, ...]" = ()
    #: The crash followed this allocation, which `no-memory` made fail.
    failed_allocation: FailedAllocation | None = None
    loaded_twice: tuple[str, ...] = ()  #: These are the names of the libraries that were loaded from two files.
    copies: tuple[LibraryCopies, ...] = ()  #: These are the files of each library in `loaded_twice`.

    @property
    def refused_at(self) -> tuple[Frame, ...]:
        """Returns the stack of the allocation that was made to fail, if there was one."""
        return self.failed_allocation.frames if self.failed_allocation else ()


@dataclass(frozen=True)
class ColdCheck:
    """Further runs in new interpreters, made to check the runs from a snapshot."""

    runs: int  #: This many runs were made in new interpreters.
    failures: tuple[Failure, ...] = ()  #: These are the failures of those runs.
    #: This is true if every run from the snapshot failed, and no run in a new interpreter did.
    fork_unsafe: bool = False
    #: Only release 0.2.0 set this, when a run in a new interpreter failed and the passing runs were made again.
    snapshot_hid_it: bool = False


@dataclass(frozen=True)
class Attempt:
    """What a scaffold's cell says about the report that it tries to reproduce."""

    answer: Answer = Answer.NOT_TRIED  #: This says whether the reported crash was reproduced.
    reported: str | None = None  #: This describes the reported crash, if the scaffold's `expect` has one.
    releases: tuple[str, ...] = ()  #: The column asks for these of the scaffold's `crashed_with`.
    versions: tuple[str, ...] = ()  #: These packages and toolchains were installed, each with its version.
    gaps: tuple[str, ...] = ()  #: These are the gaps that are still open in the scaffold's `reported`.
    differences: tuple[str, ...] = ()  #: Each says how the column differs from the report's versions or system.
    advice: str | None = None  #: This is the next step if the report's own column could not be set up.
    explore: str | None = None  #: This command looks for the crash under other conditions, in the same column.


@dataclass(frozen=True)
class Cell:
    """One row of the matrix in one column. A row is a scenario, a combination of its parameters, or a test."""

    scenario: str  #: This is the row's name.
    environment: str  #: This is the column's name.
    platform: str  #: The cell ran on this system and architecture, such as `linux-x86_64`.
    outcome: Outcome  #: This is the worst way in which any of the cell's runs ended.
    verdict: Verdict  #: This says how the cell compares with what was expected.
    runs: int = 0  #: This many runs were made.
    failed: int = 0  #: This many runs did not pass.
    failures: tuple[Failure, ...] = ()  #: These are the distinct ways in which the runs failed.
    #: The harness itself ran on this version of Python. The column has the version that ran the steps.
    python: str = ""
    planned_runs: int = 0  #: This many runs were planned.
    layouts: int = 0  #: The runs had this many address layouts. Runs that are forked from one process share a layout.
    snapshot_runs: int = 0  #: This many runs were forked from a snapshot, under `--snapshots`.
    seconds: float = 0.0  #: The cell's runs took this many seconds in all.
    note: str | None = None  #: This explains the verdict, as when the cell was skipped or is incomplete.
    reason: str | None = None  #: This has the `reason` and the `issue` of the `expect` entries that apply.
    rerun: str | None = None  #: This command runs the cell again.
    cold_check: ColdCheck | None = None  #: Under `--snapshots`, these runs checked the forked ones.
    missing: bool = False  #: This is true if the cell should have a result, and has none.
    #: These notes block nothing. Each names something that the harness noticed, such as a leftover process.
    remarks: tuple[str, ...] = ()
    proving: bool = False  #: This is true if the cell ran with its scenario's `crashed_with`, under `--prove`.
    #: This command runs the cell under `guard`. It is offered for likely heap damage in a column with no checker.
    guard_rerun: str | None = None
    skips_itself: bool = False  #: This is true for a test that is disabled, or whose assumption does not hold.
    evidence: RunEvidence | None = None  #: A pass rests on this evidence. Releases up to 0.2.0 stored none.
    attempt: Attempt | None = None  #: This is a scaffold's answer. No other cell has one.

    @property
    def column(self) -> ColumnKey:
        return self.environment, self.platform, self.python

    @property
    def key(self) -> CellKey:
        return self.scenario, *self.column

    @property
    def state(self) -> str:
        """Returns the words that a report has for the cell: a scaffold's answer, or else the verdict."""
        return self.attempt.answer.words if self.attempt else self.verdict

    @property
    def findings(self) -> list[Failure]:
        """Returns the failures that are about the library and not the harness."""
        return [failure for failure in self.failures if failure.outcome is not Outcome.ERROR]

    def runs_with(self, failures: Sequence[Failure]) -> int:
        """Counts the runs that had one of these failures. One run may have several, so the sum is capped."""
        return min(self.failed, sum(failure.count for failure in failures))

    def runs_failing_under(self, rate: AcceptedRate) -> int:
        return self.runs_with([failure for failure in self.failures if failure.accepted_rate == rate])


@dataclass(frozen=True)
class LibraryFile:
    """The file behind one of the project's libraries in a column."""

    path: str | None = None  #: The library was loaded from this file.
    sha256: str | None = None  #: This is the SHA-256 of that file.
    version: str | None = None  #: This is the library's version, from its wheel, its file's name or the project file.


@dataclass(frozen=True)
class PackageDirectory:
    """A local package that was installed from a directory. Only `history` reads this, to say what has changed."""

    package: str | None = None  #: This is the package's name, if `pyproject.toml` or `package.json` gives it.
    sha256: str = ""  #: This is the SHA-256 of the directory's files, without the project's scenario files.


@dataclass(frozen=True)
class Column:
    """One column of the matrix: an environment on a platform, with what was installed in it."""

    name: str  #: This is the environment's name.
    platform: str  #: This is the system and the architecture, such as `linux-x86_64`.
    python: str = ""  #: The harness itself ran on this version of Python.
    interpreter: str | None = None  #: This version of Python ran the steps.
    cpu: str | None = None  #: This is the emulated CPU's model, or else the name of the machine's own CPU.
    emulated: bool = False  #: This is true if QEMU emulated `cpu`.
    optional: bool = False  #: This is true if the column may be skipped where a tool is missing.
    #: This has the file of each of the project's libraries, by the library's name.
    libraries: dict[str, LibraryFile] = field(default_factory=dict)
    #: This has the version of each installed package, by its name.
    packages: dict[str, str] = field(default_factory=dict)
    #: These are the variables of the column's own `env`, with secrets masked.
    env: dict[str, str] = field(default_factory=dict)
    #: This has the SHA-256 of each local package, by its file's name.
    local_packages: dict[str, str] = field(default_factory=dict)
    watch: Watch | None = None  #: This witness observed the column's processes.
    watch_reason: str | None = None  #: This says why `watch` is not the system's best witness.
    checker: Checker | None = None  #: The column ran under this checker.
    #: This has the version of each toolchain besides Python, such as the JDK, by its runtime's name.
    runtimes: dict[str, str] = field(default_factory=dict)
    jars: dict[str, str] = field(default_factory=dict)  #: This has each classpath entry's SHA-256, by its name.
    free_threaded: bool = False  #: This is true if the interpreter is a build without the GIL, such as 3.13t.
    stress: Stress | None = None  #: The column ran under this stress.
    #: As the run began, the witness caught a trial crash in each of these places. This is null in the results of
    #: earlier releases, which made no such trial.
    watch_proof: tuple[CrashPlace, ...] | None = None
    #: This is true if the column itself asked for the recorder, and so accepts what the recorder cannot see.
    watch_is_chosen: bool = False
    #: This has more about each of `local_packages` that is a directory, by the same name.
    package_directories: dict[str, PackageDirectory] = field(default_factory=dict)

    @property
    def key(self) -> ColumnKey:
        return self.name, self.platform, self.python

    @property
    def interpreter_build(self) -> str | None:
        """Returns the version as people write it, with a `t` for a free-threaded build."""
        return f"{self.interpreter}t" if self.free_threaded else self.interpreter


@dataclass(frozen=True)
class ScenarioInfo:
    """What the reports show of one row of the matrix."""

    name: str  #: This is the row's name, as a cell's `scenario` gives it.
    title: str = ""  #: This is the scenario's `title`.
    issue: str | None = None  #: This is the scenario's `issue`.
    tags: tuple[str, ...] = ()  #: These are the scenario's `tags`.
    steps: tuple[str, ...] = ()  #: This has a one-line label for each step.
    digest: str | None = None  #: This digest covers the scenario's file and its scripts.
    file: str | None = None  #: The scenario or the test is written in this file, whose path starts at the repository.
    lines: tuple[int, ...] = ()  #: These are the lines of `file` on which the steps start.


@dataclass(frozen=True)
class StepCode:
    """The code of a scenario's steps. It is stored once, however many rows the scenario's parameters make."""

    digest: str  #: The code belongs to each row that has this `digest`.
    steps: tuple[str, ...] = ()  #: This has each step's code, or an empty text where the step's label shows it all.


@dataclass(frozen=True)
class Selection:
    """What narrowed a run, as it was asked for."""

    keyword: str = ""  #: This is the expression that `-k` gave.
    environments: tuple[str, ...] = ()  #: These are the columns that `-e` gave.
    paths: tuple[str, ...] = ()  #: These are the paths and names that were given, unless they cover the whole project.
    pytest: str = ""  #: This says how much of the project a pytest session chose.
    whole_with: tuple[str, ...] = ()  #: `-e` left out these columns, which other parts may have run.
    by_packages: bool = False  #: This is true if `--with` left out the scenarios that need another kind of package.


@dataclass(frozen=True)
class Part:
    """One invocation of the harness, such as one shard on one platform, with the cells that it planned."""

    #: The invocation ran on this platform. This is empty if pytest-xdist chose the hosts, and in a part that only
    #: carries `problems`.
    platform: str
    python: str = ""  #: The harness itself ran on this version of Python.
    started: str = ""  #: The invocation began at this time, in ISO 8601 form and in UTC.
    shard: tuple[int, int] = (1, 1)  #: These are the I and the N of `--shard I/N`.
    #: This has the names of the planned rows, by column.
    cells: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: Only the first release filled this in, with the rows of all other shards.
    elsewhere: dict[str, tuple[str, ...]] = field(default_factory=dict)
    problems: tuple[str, ...] = ()  #: Each of these sentences makes the run incomplete, as an interrupt does.
    run_id: str | None = None  #: This random id is new for each invocation.
    harness: str | None = None  #: This is the harness's version.
    commit: str | None = None  #: This is the project's git commit.
    inputs: str | None = None  #: This digest of the whole plan and its files is equal in all shards of a run.
    planned_cells: int | None = None  #: This counts the cells of all shards together.
    selection: Selection = field(default_factory=Selection)  #: This says what narrowed the run.
    #: This says what the plan left out, and how its suites were collected. Releases up to 0.2.0 stored none.
    evidence: PlanEvidence | None = None


@dataclass(frozen=True)
class Results:
    """A run, or several merged. Within one file, a later entry for a cell replaces an earlier one."""

    #: This is the version of the file's format. A release refuses a format that is newer than its own.
    format: int = FORMAT
    plan: tuple[Part, ...] = ()  #: This has a part for each invocation of the harness that went into the file.
    environments: tuple[Column, ...] = ()  #: These are the columns of the matrix.
    scenarios: tuple[ScenarioInfo, ...] = ()  #: These are the rows of the matrix.
    step_code: tuple[StepCode, ...] = ()  #: This has an entry for each scenario with a step of several lines.
    cells: tuple[Cell, ...] = ()  #: These are the results, one for each row in each column that runs it.


@dataclass(frozen=True)
class RunDiagnosis:
    """The failures of one run, and what else is worth saying about it. With no failure, the run has passed."""

    failures: list[Failure]
    remarks: list[str]
    skip_reason: str | None = None  # This is set if the step was a test that skipped itself.

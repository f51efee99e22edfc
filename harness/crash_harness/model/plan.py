"""What the user asked for, validated: the project, its scenarios, and the cells to run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from crash_harness.model.frame import Point
from crash_harness.model.header import Header
from crash_harness.model.naming import TEST_MARK, fits_any
from crash_harness.model.results import AcceptedRate, Failure
from crash_harness.model.vocabulary import Cause, Checker, Outcome, Phase, Stress, Watch
from crash_harness.worker.actions import (
    Action,
    ChosenTests,
    DriverCode,
    DriverTest,
    InDriver,
    Instruction,
    Load,
    RunCode,
    RunProgram,
    RunPytest,
)
from crash_harness.worker.library_search import library_file
from crash_harness.worker.operands import Operand
from crash_harness.worker.protocol import Declarations

DEFAULT_TIMEOUT = 60.0
PROJECT_FILE = "crash-harness.yaml"


@dataclass(frozen=True)
class Parameter:
    """A parameter of a binding's function."""

    name: str
    required: bool
    wants_text: bool


@dataclass(frozen=True)
class Binding:
    """A Python file whose functions are steps, as read without running it."""

    path: Path
    built_in: bool
    steps: dict[str, tuple[Parameter, ...]]
    supplied: dict[str, list[str]]  # This says which of `lib` and `ffi` each step takes.
    declare: str = ""
    files: tuple[str, ...] = ()  # The library may lie at these places below site-packages.
    packages: tuple[str, ...] = ()  # These distributions may hold the library.
    imports: tuple[str, ...] = ()  # The binding's own code needs these, and such a distribution would bring them.


@dataclass(frozen=True)
class Library:
    """A native library that the project file names."""

    name: str
    path: str | None = None  # This is absolute, or a bare name that worker/library_search.py looks up.
    declare: tuple[str, ...] = ()
    binding: Binding | None = None
    version: str | None = None
    header: Header | None = None  # The header's declarations are among `declare`.
    note: str | None = None  # This is shown to whoever checks or runs the project.


class RunConditions(NamedTuple):
    """The values of --checker, --stress, --cpu and --runtime-check, which `Environment` has under the same names."""

    checker: Checker | None = None
    stress: Stress | None = None
    cpu: str | None = None
    runtime_check: str | None = None


@dataclass(frozen=True)
class Environment:
    """A column of the matrix, as the project file or --with describes it."""

    name: str
    packages: tuple[str, ...] = ()
    python: str | None = None
    libraries: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    cpu: str | None = None
    only: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()
    optional: bool = False
    excepted: tuple[str, ...] = ()
    toolchains: dict[str, str] = field(default_factory=dict)  # This has the version or path for each runtime.
    lists: dict[str, tuple[str, ...]] = field(default_factory=dict)  # These are the runtimes' and sources' own keys.
    checker: Checker | None = None
    stress: Stress | None = None
    runtime_check: str | None = None  # This is a key of some runtime's `own_checks`.
    companions: tuple[str, ...] | None = None  # A proof keeps these packages of the column, which yield to `packages`.
    flags: tuple[str, ...] = ()  # These words of a command bring back a column that --python or -r made.
    is_as_reported: bool = False  # The column was made for one scaffold, from the versions in its report.
    watch: Watch | None = None  # The column asks for this witness in place of the best one.

    @property
    def conditions(self) -> RunConditions:
        return RunConditions(self.checker, self.stress, self.cpu, self.runtime_check)

    def covers(self, scenario: str, platform: str) -> bool:
        return self.runs_on(platform) and self.takes(scenario)

    def takes(self, scenario: str) -> bool:
        """Applies `only` and `except`. A pattern for some of a suite's tests takes the suite until it is listed."""
        suites = [] if TEST_MARK in scenario else [pattern.partition(TEST_MARK)[0] for pattern in self.only]
        return (not self.only or fits_any(scenario, [*self.only, *suites])) and not fits_any(scenario, self.excepted)

    def runs_on(self, platform: str) -> bool:
        return not self.platforms or fits_any(platform, self.platforms)


@dataclass(frozen=True)
class Project:
    """The project file, or the defaults where there is none."""

    root: Path
    file: Path | None = None
    scenario_directories: tuple[Path, ...] = ()
    libraries: dict[str, Library] = field(default_factory=dict)
    environments: dict[str, Environment] = field(default_factory=lambda: {"host": Environment("host")})

    @property
    def notes(self) -> list[str]:
        return [f"note: {library.note}" for library in self.libraries.values() if library.note]


@dataclass(frozen=True)
class Step:
    """One step, with all that the rest of the harness needs to know of it, whichever runtime it belongs to."""

    runtime: str
    label: str
    instruction: Instruction
    short_name: str = ""  # A sentence uses this where the label is too long.
    phase: Phase = Phase.STEP
    is_one_call: bool = False  # The step enters the library through a single function.
    # These three sets of names decide the orders in which steps can run. A loaded library has a name too.
    defines: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()
    ends: frozenset[str] = frozenset()
    libraries: frozenset[str] = frozenset()  # The step needs these libraries of the project.
    prelude_key: str | None = None  # A prelude step has one. Steps with equal keys can share a snapshot.
    sources: tuple[Path, ...] = ()  # The step reads these files of code.
    binaries: tuple[str, ...] = ()  # The step names these libraries and programs by path.
    may_write_files: bool = False
    unrun_code: str | None = None  # If the step defines tests or main code that nothing runs, this says what to do.
    test_file: Path | None = field(default=None, compare=False)  # The step's one test is written in this file.
    line: int = field(default=1, compare=False)  # The step starts on this line of `test_file`, or else of its scenario.

    @property
    def action(self) -> Action:
        return self.instruction.action

    @property
    def long_code(self) -> str:
        """The step's code if that has several lines, of which the label shows only one. Otherwise this is empty."""
        code = self.action.code.strip() if isinstance(self.action, RunCode | DriverCode) else ""
        return code if "\n" in code else ""

    def binary_files(self) -> list[str]:
        """Returns `binaries`, with a library's bare name looked up among the files that are there now."""
        if isinstance(self.action, Load):
            return [library_file(name, self.action.directory) for name in self.binaries]
        return list(self.binaries)

    @property
    def selection(self) -> ChosenTests | None:
        """The tests of a suite that the step runs, if any."""
        return self.action.selection if isinstance(self.action, DriverTest | RunPytest) else None

    @property
    def is_test(self) -> bool:
        """Returns whether the step lists a suite, or runs one of a suite's tests."""
        return isinstance(self.action, DriverTest | RunPytest)


@dataclass(frozen=True)
class PythonRange:
    """One value of `when: {python: ...}`."""

    versions: str
    only_free_threaded: bool = False


@dataclass(frozen=True)
class Condition:
    """An expectation's `when`. Each field that is not empty must hold."""

    os: tuple[str, ...] = ()
    arch: tuple[str, ...] = ()
    environment: tuple[str, ...] = ()
    cpu: tuple[str, ...] = ()
    python: tuple[PythonRange, ...] = ()
    toolchains: dict[str, tuple[str, ...]] = field(default_factory=dict)  # This has version ranges for each runtime.
    checker: tuple[str, ...] = ()  # The word "none" stands for a column without a checker.
    stress: tuple[str, ...] = ()  # The word "none" stands for a column without a stress.
    test: tuple[str, ...] = ()
    versions: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Details:
    """The values that an expectation allows in each field of a failure. An empty field allows any value."""

    signal: tuple[str, ...] = ()
    cause: tuple[Cause, ...] = ()
    phase: tuple[Phase, ...] = ()
    step: tuple[int, ...] = ()
    module: tuple[str, ...] = ()
    symbol: tuple[str, ...] = ()
    signature: tuple[str, ...] = ()
    program: tuple[str, ...] = ()
    called_from: tuple[str, ...] = ()
    called_through: tuple[str, ...] = ()
    fault: tuple[Point, ...] = ()
    wrong_value: tuple[str, ...] = ()
    command_line: tuple[str, ...] = ()
    other_threads: tuple[str, ...] = ()  # Unlike in the other fields, all of these must be there.
    race: tuple[str, ...] = ()  # A contended crash in a call of one of these functions needs no listed place.
    output: tuple[str, ...] = ()


@dataclass(frozen=True)
class Expectation:
    """One entry of `expect`."""

    when: Condition = field(default_factory=Condition)
    outcome: tuple[Outcome, ...] = ()
    details: Details = field(default_factory=Details)
    flaky: bool = False
    reason: str | None = None
    issue: str | None = None
    also: bool = False  # The next entry that holds applies as well.
    rate: AcceptedRate | None = None


@dataclass(frozen=True)
class Reported:
    """A scenario's `reported`: where a report says that its crash happened, and what the report leaves open."""

    toolchains: dict[str, str] = field(default_factory=dict)  # This has the version of each language, by its name.
    os: str | None = None
    arch: str | None = None
    gaps: tuple[str, ...] = ()  # Each is a sentence about something that a person must fill in or choose.


@dataclass(frozen=True)
class BinaryCheck:
    """The binary that a row reads. Without a `file`, the row reads all of the artifact's binaries but the `others`."""

    artifact: str
    needs: tuple[str, ...] = ()  # These count as dependencies that the artifact declares.
    file: str | None = None
    others: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scenario:
    """A row of the matrix: a scenario file, or one combination of its `params`."""

    name: str
    path: Path
    here: Path  # Relative paths and ${here} start from this directory.
    steps: tuple[Step, ...]
    variant: str = ""  # This end of the name, such as [size=0], picks the row among its file's rows.
    params: dict[str, Operand] = field(default_factory=dict)
    included: tuple[Path, ...] = ()
    title: str = ""
    issue: str | None = None
    tags: tuple[str, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    memory: int | None = None
    repeat: int = 1
    env: dict[str, str] = field(default_factory=dict)
    working_directory: Path | None = None  # Runs start here, instead of in their scratch directories.
    crashed_with: tuple[str, ...] = ()
    reported: Reported | None = None  # This marks a scaffold, which tries to reproduce a report and guards nothing.
    expect: tuple[Expectation, ...] = ()
    declare: tuple[str, ...] = ()  # If a step needs C, this has every declaration that the steps can see.
    declarations: Declarations | None = None  # This is `declare` in compiled form.
    order: tuple[int, ...] = ()  # `steps` are in this other order, numbered from 1 as `explore` lists them.
    is_confined: bool = False  # An investigation is trying this, so runs may write only to their scratch directories.
    most_failed_allocations: int | None = None  # An investigation limits each sweep of `stress: no-memory` to this.
    is_sealed: bool = False  # A hunt is trying this, so runs are confined, and sealed as execute/seal.py describes.
    is_suite: bool = False  # The one step lists tests, and each test then takes the suite's place as a row.
    wanted_tests: tuple[str, ...] = ()  # Only these tests of a suite were asked for. Empty means all.
    isolate: bool = True  # Each test of the suite is also run with no other before it.
    kept_tests: tuple[str, ...] = ()  # If the suite's file names any tests, the suite has only those.
    unrun_code: str | None = None  # This comes from the first step with one. A run may then crash, but never pass.
    binary: BinaryCheck | None = None  # The row then has no steps.

    @property
    def runtimes(self) -> list[str]:
        return list(dict.fromkeys(step.runtime for step in self.steps))

    @property
    def runs_in_drivers(self) -> bool:
        """Returns whether every step runs in a driver, which is newly executed however the worker was started."""
        return all(isinstance(step.action, InDriver) for step in self.steps)

    @property
    def runs_in_worker(self) -> bool:
        """Returns whether any step runs in the worker itself, and not in a process that the worker starts."""
        return not all(isinstance(step.action, InDriver | RunProgram) for step in self.steps)

    @property
    def is_test(self) -> bool:
        """Returns whether this is a suite or one of a suite's rows."""
        return any(step.is_test for step in self.steps)

    @property
    def is_pytest(self) -> bool:
        return any(isinstance(step.action, RunPytest) for step in self.steps)

    @property
    def libraries(self) -> list[str]:
        """Returns the project's libraries that the steps name."""
        return sorted({name for step in self.steps for name in step.libraries})

    @property
    def sources(self) -> list[Path]:
        """Returns the scenario's file, and every other file of steps or code that it is known to read."""
        read_by_steps = [path for step in self.steps for path in step.sources]
        return list(dict.fromkeys([self.path, *self.included, *read_by_steps]))


@dataclass(frozen=True)
class Task:
    """One planned cell."""

    scenario: Scenario
    environment: Environment
    repeat: int
    proving: bool = False  # The environment is the scenario's `crashed_with`.
    persists: bool = False  # A scaffold gets more runs than `repeat` while they do not show the reported crash.
    seen: tuple[Failure, ...] = ()  # A suite failed this way while it was listed, which is the cell's one run.
    suite: "ListedSuite | None" = None  # The cell is a test, which runs together with the others of this suite.
    may_fail: Callable[[int], bool] | None = None  # A sweep asks this before it fails an allocation at a call site.


@dataclass(frozen=True, eq=False)
class ListedSuite:
    """A suite in one column, which all of its tests' tasks share."""

    task: Task
    test_count: int
    is_name_taken: bool  # Another cell of the column has the suite's own name.


@dataclass(frozen=True)
class SuiteMode:
    """How a run treats all its suites."""

    isolate: bool = True
    cold: bool = False  # Each test that runs first gets a new interpreter, and not a fork.
    crashes_only: bool = False
    has_own_cell: bool = True  # Without such a cell, a failure that belongs to no test goes to the last one.


def under(environment: Environment, conditions: RunConditions) -> Environment:
    """Applies the conditions to a column, which keeps its name."""
    return replace(environment, **{key: value for key, value in conditions._asdict().items() if value})

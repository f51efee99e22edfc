"""The protocol that every runtime implements, and the optional parts that a runtime can return.

A runtime needs only a `name`, its `shapes` and a `reader`. Every other member has a default, and adds one feature.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    from crash_harness.documents.column_lists import ColumnList
    from crash_harness.documents.document import Node
    from crash_harness.documents.shapes import Shape
    from crash_harness.model.events import Listener
    from crash_harness.model.evidence import PackageCall
    from crash_harness.model.frame import Frame
    from crash_harness.model.plan import Environment, Scenario, Step
    from crash_harness.model.results import Failure
    from crash_harness.model.setup import Setup, Toolchain
    from crash_harness.runtimes.adoption import Adoption, Layout
    from crash_harness.runtimes.hunting.hunter import Hunter
    from crash_harness.runtimes.probing import Prober
    from crash_harness.runtimes.reported import ReportedLanguage
    from crash_harness.runtimes.scope import Scope, WrittenStep
    from crash_harness.worker.protocol import Driver, RuntimeReport


class StepReader(Protocol):
    """Reads one scenario's steps of one runtime, in order."""

    def read(self, written: WrittenStep) -> Step:
        """Reads the next step. Raises BadInput, with the file and the line, if the step is wrong."""


class LeftOut(NamedTuple):
    """Something that a reproducer lacks, and why. If that is a whole step, `step` is the step's number."""

    what: str
    why: str
    step: int | None = None

    @staticmethod
    def whole(number: int, step: Step, why: str) -> LeftOut:
        return LeftOut(f"step {number} ({step.label})", why, number)


class Reproducer(NamedTuple):
    """A stand-alone file, and the steps that it could not express."""

    text: str
    left_out: list[LeftOut]


class Launch(NamedTuple):
    """The command and the variables that run a reproducer on this machine."""

    command: list[str]
    env: dict[str, str]


class Block(NamedTuple):
    """The statements inside a function, a class, a loop or the like."""

    statements: list[str]
    rebuild: Callable[[Sequence[str]], str]  # This returns the outer statement with other statements inside.
    can_stand_alone: bool  # The statements can replace the outer one, as the body of an `if` can.
    is_code: bool = True  # This is false for a list of names to import, or of decorators.


class SuiteContents(NamedTuple):
    """What a listing shows of a suite, besides the tests to run."""

    deselected: tuple[str, ...]  # The framework's own options left these tests out.
    files: dict[str, str]  # This maps each source file, as the tests' names spell it, to its digest.


class ProjectSuite(NamedTuple):
    """The suite of one module of a project, as a scenario beside the module's build file would write it."""

    build_file: Path
    key: str
    entries: tuple[str, ...]


@dataclass
class ManagedThread:
    """A thread as its runtime lists it, with its id in the system and a stack from each dump that it was in."""

    id: int
    name: str
    stacks: list[tuple[str, ...]]


class ThreadDump(NamedTuple):
    """The threads of a hung runtime by their ids, and the thread that keeps the runtime from ending."""

    runtime: str
    threads: Mapping[int, ManagedThread]
    stuck: ManagedThread | None


class RuntimeTitles(NamedTuple):
    """The names under which a runtime appears in what the harness prints."""

    runtime: str  # The page shows this beside a column's version of the runtime.
    toolchain: str  # `doctor` lists this.
    language: str  # This goes in the heading of a stack.
    stack_label: str  # The terminal puts this in the margin of a stack.


class HarmlessFaults(NamedTuple):
    """The signals that a runtime raises and handles in its normal work, in generated code or in these libraries."""

    signals: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()


class Exporter(Protocol):
    """Writes a scenario as a stand-alone file in one language, and prepares that file to be run."""

    def commands(self, scenario: Scenario, setup: Setup, file_name: str) -> list[str]:
        """Returns the commands that the file's reader must type. The last command starts the reproducer."""

    def write(self, scenario: Scenario, setup: Setup, heading: list[str]) -> Reproducer: ...

    def build(self, scenario: Scenario, setup: Setup, file: Path, directory: Path) -> Launch:
        """Makes the file ready to run here. `directory` is empty, and lasts as long as the runs do."""


class Splitter:
    """Takes steps apart and rebuilds them, for `minimize` and `explore`. This default leaves every step whole."""

    def statements(self, step: Step, unroll: bool = False) -> list[str]:
        """Returns the parts of a step that can be dropped, or none if the step cannot be split.

        With `unroll` the parts are meant to be reordered, so that each turn of a short loop may be one.
        """
        return []

    def blocks(self, statement: str) -> list[Block]:
        """Returns the blocks directly inside a statement that came from `statements`, or from another block."""
        return []

    def step_of(self, statements: Sequence[str], step: Step, like: Node) -> Node:
        """Writes a step of these statements, to take the place of `step`, which was read from `like`."""
        return like

    def as_script(self, scenario: Scenario) -> str | None:
        """Returns the scenario as the text of one script, or None if it cannot be one."""
        return None


class SuiteReader:
    """Has a test framework list a suite, and reads that listing. This default finds no tests."""

    can_fork = False  # A process that has collected a file can fork for each of its tests.
    variables: Mapping[str, str] = {}  # Each process of a suite gets these, unless the user has set them.

    def listing_step(self, suite: Step, file: str) -> Step:
        """Returns the step that writes the suite's listing to this file."""
        return suite

    def tests_of(self, suite: Step, listing: str) -> dict[str, Step]:
        """Returns a step for each test by its name, in the framework's order.

        A step's `selection` has that one test. A step without a `selection` gets a process of its own, and no passes.
        """
        return {}

    def contents_of(self, suite: Step, listing: str) -> SuiteContents:
        return SuiteContents((), {})


class StackReader:
    """Reads the stacks and the threads of a runtime that has failed. This default recognises nothing."""

    main_thread_name: str | None = None  # This is set if the main thread is not the first of its process.

    def own_statements(self, scenario: Scenario, stack: Sequence[str], step: int | None) -> tuple[str, ...]:
        """Returns the scenario's own code on a stack, innermost first, as text that survives an edit elsewhere."""
        return ()

    def package_calls(self, scenario: Scenario, stack: Sequence[str]) -> tuple[PackageCall, ...]:
        """Returns the calls on a stack that lie inside the scenario's last own statement, innermost first."""
        return ()

    def is_in_foreign_call(self, frames: Sequence[Frame]) -> bool:
        """Returns whether the runtime's own code, and no compiled binding, made the call that these frames are in."""
        return False

    def shown_stack(self, scenario: Scenario, stack: Sequence[str]) -> tuple[str, ...]:
        """Returns a stack without the driver's frames, and with the lines of the scenario's own files."""
        return tuple(stack)

    def printed_frames(self, text: str) -> tuple[str, ...]:
        """Reads what the runtime printed when the recorder asked it for a thread's stack."""
        return ()

    def thread_dump(self, text: str, running: Collection[int]) -> ThreadDump | None:
        """Reads a dump of a hung process, if it is this runtime's. `running` has the threads that were busy."""
        return None

    def owns_thread(self, frames: Sequence[Frame]) -> bool:
        """Returns whether a thread with these native frames works for the runtime, and not for a library's own pool."""
        return False

    def is_binding_entry(self, frame: Frame) -> bool:
        """Returns whether the frame's name alone shows that the runtime has called it."""
        return False


class OutputReader:
    """Reads what a runtime prints unasked. Any run's output may hold that, so a reader must be quick to import."""

    def frames_before_abort(self, output: str) -> tuple[str, ...]:
        """Finds the stack that the runtime printed just before it aborted."""
        return ()

    def without_private_output(self, output: str) -> str:
        """Removes the settings that the runtime prints, since they may hold secrets."""
        return output

    def remarks(self, scenario: Scenario, output: str) -> list[str]:
        """Returns the runtime's warnings that fail nothing."""
        return []

    def earlier_failures(self, note: str) -> str:
        """Returns what a driver's last note says had already failed in the test that then crashed."""
        return ""


class Runtime(Protocol):
    """A language that steps are written in: its keys, how its steps are read and started, and its optional parts."""

    name: str
    # A language such as Scala has no process of its own. Its host supplies the driver, the packages and the stacks.
    host: str | None = None
    # A column chooses its toolchain with this key, by version or path. `when` tests that version by the same key.
    toolchain_key: str | None = None
    toolchain_advice: str = ""  # This says how to supply a toolchain of some `{version}` without editing a column.
    helper_variables: tuple[str, ...] = ()  # Finding the toolchain needs the variables of `env` that match these.
    languages: Mapping[str, str] = {}  # This maps each value of `export --lang` to the usual name of its file.
    # These are the runtime's own checks of native code, which `explore` tries. Each title is under its value of
    # --runtime-check. `toolchain` switches on the check that `environment.runtime_check` names.
    own_checks: Mapping[str, str] = {}
    script_suffixes: tuple[str, ...] = ()  # A file with one of these is a scenario without any YAML.
    built_suffixes: tuple[str, ...] = ()  # Such a file comes from a build, so `bisect` copies it to no commit.
    code_keys: tuple[str, ...] = ()  # The value of such a step is code, in which `$` means nothing.
    suite_keys: tuple[str, ...] = ()  # A suite has one of these keys in place of `steps`.
    key_descriptions: Mapping[str, str] = {}  # Editors and the manual show these for `toolchain_key` and `suite_keys`.
    build_files: tuple[
        str, ...
    ] = ()  # A file of such a name is a suite without any YAML. An earlier name is preferred.
    crash_files: tuple[str, ...] = ()  # A crash leaves these in the working directory. {} stands for the process id.
    cache_directories: tuple[str, ...] = ()  # The old entries of these directories in the cache may be dropped.
    # These patterns match the frames from which the runtime calls native code. Such frames are never to blame.
    host_modules: tuple[str, ...] = ()
    host_symbols: tuple[str, ...] = ()
    standard_methods: tuple[str, ...] = ()  # A short report skips the standard library's frames, which match these.

    def titles(self) -> RuntimeTitles:
        title = self.name.capitalize()
        return RuntimeTitles(runtime=title, toolchain=title, language=title, stack_label=self.name)

    def shapes(self) -> Mapping[str, Shape]:
        """Returns the shape of each kind of step, by the step's key."""

    def owns(self, key: str) -> bool:
        return key.lower() in self.shapes()

    def schemas(self) -> list[dict[str, object]]:
        return [shape.schema for shape in self.shapes().values()]

    def reader(self, scope: Scope, own_steps: Sequence[WrittenStep]) -> StepReader: ...

    def column_lists(self) -> Sequence[ColumnList]:
        """Returns the runtime's column keys, apart from `toolchain_key` and the keys of its sources."""
        return ()

    def toolchain(self, environment: Environment, variables: Mapping[str, str]) -> Toolchain | None:
        """Finds the toolchain that `environment.toolchains` asks for under this runtime's name, or else the user's.

        Returns None if the runtime needs none. Raises Missing if this machine lacks it, and Trouble for a mistake.
        """
        return None

    def hosted_toolchain(self, environment: Environment, setup: Setup) -> Toolchain | None:
        """Chooses the toolchain of a runtime that has a `host`, which may depend on the host's and on its packages.

        Raises Trouble if the column asks for one that cannot work with those.
        """
        return None

    def driver(self, scenario: Scenario, setup: Setup, tell: Listener) -> Driver | None:
        """Builds the driver, unless the worker runs the steps itself. Raises Trouble for code that does not compile."""
        return None

    def mismatch(self, report: RuntimeReport, setup: Setup) -> str | None:
        """Says how the process that reported this differs from the column's. Returns None if it is the column's."""
        return None

    def splitter(self) -> Splitter:
        return Splitter()

    def suite_reader(self) -> SuiteReader:
        return SuiteReader()

    def project_suites(self, build_file: Path, test: str) -> Sequence[ProjectSuite]:
        """Returns the suites that one of `build_files` stands for, without running any of the project's code.

        If `test` is not empty, a suite that cannot hold the test of that name may be left out.
        """
        return ()

    def stack_reader(self) -> StackReader:
        return StackReader()

    def output_reader(self) -> OutputReader:
        return OutputReader()

    def exporter(self, language: str) -> Exporter | None:
        """Returns the exporter for one of `languages`. Only a runtime that has no `languages` returns None."""
        return None

    def harmless_faults(self, step: Step, failure: Failure | None) -> HarmlessFaults | None:
        """Returns the faults that `debug` must let through, if this runtime is in the process that fails in `step`."""
        return None

    def reported_language(self) -> ReportedLanguage | None:
        """Returns what `triage --scaffold` needs to take this runtime's code from a bug report."""
        return None

    def adoption(self, layout: Layout) -> Adoption | None:
        """Reads this runtime's project for `init --adopt`, without running any of its code.

        Returns None if the root has no such project. Raises NoTestsFound if the project has nothing to run.
        """
        return None

    def prober(self) -> Prober | None:
        """Returns what `probe` needs to load this runtime's packages. Without one, they are loaded from Python."""
        return None

    def hunter(self) -> Hunter | None:
        """Returns what `hunt` needs to learn the API of this runtime's packages, and to call it."""
        return None

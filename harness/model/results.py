"""The contents of results.json. Fields are only ever added, and always with a default."""

from dataclasses import dataclass, field

from harness.model.evidence import Frame
from harness.model.vocabulary import Cause, Outcome, Phase, Verdict

FORMAT = 1

ColumnKey = tuple[str, str, str]
CellKey = tuple[str, str, str, str]


@dataclass(frozen=True)
class Failure:
    """One way in which a cell failed, and how often."""

    outcome: Outcome
    count: int = 1
    signal: str | None = None
    cause: Cause | None = None
    phase: Phase | None = None
    step: int | None = None
    module: str | None = None
    symbol: str | None = None
    signature: str = ""
    explanation: str = ""
    output: str = ""
    frames: tuple[Frame, ...] = ()
    expected: bool | None = None
    thread: str | None = None
    python_stack: tuple[str, ...] = ()
    registers: dict[str, str] = field(default_factory=dict)
    crash_log: str | None = None


@dataclass(frozen=True)
class ColdCheck:
    """Further runs in new interpreters, made after an unexpected failure in a snapshot."""

    runs: int
    failures: tuple[Failure, ...] = ()
    fork_unsafe: bool = False  # every run from the snapshot failed, and no cold one did


@dataclass(frozen=True)
class Cell:
    """One scenario in one column. `failed` counts the runs that did not pass."""

    scenario: str
    environment: str
    platform: str
    outcome: Outcome
    verdict: Verdict
    runs: int = 0
    failed: int = 0
    failures: tuple[Failure, ...] = ()
    python: str = ""
    planned_runs: int = 0
    layouts: int = 0
    snapshot_runs: int = 0
    seconds: float = 0.0
    note: str | None = None
    reason: str | None = None
    rerun: str | None = None
    cold_check: ColdCheck | None = None
    missing: bool = False

    @property
    def column(self) -> ColumnKey:
        return self.environment, self.platform, self.python

    @property
    def key(self) -> CellKey:
        return self.scenario, *self.column

    @property
    def findings(self) -> list[Failure]:
        """The failures that are about the library and not the harness."""
        return [failure for failure in self.failures if failure.outcome is not Outcome.ERROR]


@dataclass(frozen=True)
class LibraryFile:
    path: str | None = None
    sha256: str | None = None
    version: str | None = None


@dataclass(frozen=True)
class Column:
    """An environment on a platform. `python` is the harness's own version, `interpreter` the child's."""

    name: str
    platform: str
    python: str = ""
    interpreter: str | None = None
    cpu: str | None = None
    emulated: bool = False
    optional: bool = False
    libraries: dict[str, LibraryFile] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)

    @property
    def key(self) -> ColumnKey:
        return self.name, self.platform, self.python


@dataclass(frozen=True)
class ScenarioInfo:
    """As much of a scenario as a report shows."""

    name: str
    title: str = ""
    issue: str | None = None
    tags: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()


@dataclass(frozen=True)
class Part:
    """The plan of one invocation, as scenario names by environment. `elsewhere` was left to other shards.

    The platform is empty when pytest-xdist chose the hosts.
    """

    platform: str
    python: str = ""
    started: str = ""
    shard: tuple[int, int] = (1, 1)
    cells: dict[str, tuple[str, ...]] = field(default_factory=dict)
    elsewhere: dict[str, tuple[str, ...]] = field(default_factory=dict)
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Results:
    """A run, or several merged. A later entry for a cell replaces an earlier one."""

    format: int = FORMAT
    plan: tuple[Part, ...] = ()
    environments: tuple[Column, ...] = ()
    scenarios: tuple[ScenarioInfo, ...] = ()
    cells: tuple[Cell, ...] = ()

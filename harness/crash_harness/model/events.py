"""What the harness tells a listener while it works. Only report/ turns these into words or files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from crash_harness.model.results import Cell, ColdCheck, Column, Failure


@dataclass(frozen=True)
class InstallStarted:
    """An environment is not in the cache, and its packages are being installed."""

    packages: tuple[str, ...]


@dataclass(frozen=True)
class BuildStarted:
    """Packages are being built from their sources again, in an environment that an earlier run has used."""

    packages: tuple[str, ...]


@dataclass(frozen=True)
class InstallFinished:
    """An environment has been installed, and is now in the cache."""

    packages: tuple[str, ...]
    seconds: float


@dataclass(frozen=True)
class InstallAwaited:
    """Another process holds a lock in the cache. Some locks cover every build, whatever its packages."""


@dataclass(frozen=True)
class InstallReused:
    """An environment was in the cache."""

    packages: tuple[str, ...]
    directory: str


@dataclass(frozen=True)
class CachePruned:
    """A cache entry that had long been unused has been deleted."""

    path: str


@dataclass(frozen=True)
class HelperStarted:
    """The harness has started a program that it needs itself, such as uv."""

    command: tuple[str, ...]


@dataclass(frozen=True)
class EnvironmentReady:
    """A column's cells can run."""

    column: Column
    python: str


@dataclass(frozen=True)
class ServerStarted:
    """A server has started. `pid` is the watcher's if `is_watched`, and otherwise the monitor's."""

    environment: str
    pid: int
    is_watched: bool
    interpreter: tuple[str, ...]
    directory: str


class Start(Enum):
    """How a run's child comes about, and why."""

    SNAPSHOT = auto()
    NO_PRELUDE = auto()  # The first step does more than load or import, or is the only step.
    PRELUDE_USED_ONCE = auto()
    PRELUDE_REFUSED = auto()
    MEMORY_LIMIT = auto()
    COLD = auto()


@dataclass(frozen=True)
class RunsStarted:
    """Some runs of a cell begin on one server. `prelude` is how many steps a snapshot has run for them."""

    scenario: str
    environment: str
    count: int
    start: Start
    prelude: int
    steps: tuple[str, ...]
    wrapper: tuple[str, ...]


@dataclass(frozen=True)
class SnapshotRefused:
    """worker/snapshot.py objected to a snapshot. With no objections, the prelude failed or the server was killed."""

    scenario: str
    environment: str
    objections: tuple[str, ...]


@dataclass(frozen=True)
class ColdChecked:
    """A forked cell has been tried in a new interpreter too."""

    scenario: str
    environment: str
    check: ColdCheck


@dataclass(frozen=True)
class BugSeen:
    """A cell has failed in a way in which it had not before."""

    scenario: str
    environment: str
    failure: Failure


@dataclass(frozen=True)
class CellChanged:
    """A cell that is still running has news which must not be lost."""

    cell: Cell
    column: Column


@dataclass(frozen=True)
class CellFinished:
    """A cell has its verdict."""

    cell: Cell
    column: Column


@dataclass(frozen=True)
class CellAbandoned:
    """The run is ending, and this is as far as the cell got."""

    cell: Cell
    column: Column


@dataclass(frozen=True)
class MatrixAdvanced:
    """The progress of the whole matrix, which is reported several times a second."""

    cells: int
    planned_cells: int
    runs: int
    planned_runs: int
    tests: int  # The processes that are running a suite have ended this many tests.
    planned_tests: int


@dataclass(frozen=True)
class TrialAdvanced:
    """An investigation is about to make a run. `subject` is what it is trying."""

    subject: str
    run: int


@dataclass(frozen=True)
class ReleaseTried:
    """`bisect` has tried a release for the first time. With neither an error nor a failure, the release passed."""

    requirement: str
    runs: int
    error: str | None
    failure: Failure | None


@dataclass(frozen=True)
class CommitEntered:
    """`bisect` is about to check out a commit and build it."""

    commit: str
    subject: str


@dataclass(frozen=True)
class HuntStarted:
    """`hunt` has surveyed a package, and begins to call it."""

    package: str
    callables: int
    seconds: float
    seed: int


@dataclass(frozen=True)
class HuntAdvanced:
    """A hunt has come this far. `waiting` counts the crashes that are still to be confirmed."""

    elapsed: float
    seconds: float
    calls: int
    bugs: int
    waiting: int


@dataclass(frozen=True)
class BatchPlanned:
    """A hunt is about to run a batch of sequences. Equal sequences have equal digests."""

    number: int
    tactic: str
    sequences: int
    is_guarded: bool
    digest: int


@dataclass(frozen=True)
class BugFound:
    """A hunt has confirmed a bug that it had not seen before."""

    scenario: str
    failure: Failure


Hunting = HuntStarted | HuntAdvanced | BatchPlanned | BugFound
Installation = InstallStarted | InstallFinished | InstallAwaited | InstallReused | HelperStarted | EnvironmentReady
Execution = ServerStarted | RunsStarted | SnapshotRefused | ColdChecked | BugSeen
Outcomes = CellChanged | CellFinished | CellAbandoned | MatrixAdvanced | TrialAdvanced | ReleaseTried
Event = Installation | BuildStarted | CachePruned | CommitEntered | Execution | Outcomes | Hunting
Listener = Callable[[Event], None]  # Any thread may call a listener.


def to_all(listeners: Sequence[Listener]) -> Listener:
    """Returns a listener that passes each event to all of these, including any that join the list later."""

    def tell(event: Event) -> None:
        for listener in listeners:
            listener(event)

    return tell

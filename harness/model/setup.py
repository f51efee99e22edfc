"""An environment that has been made real on this machine."""

from dataclasses import dataclass, field

from harness.model.results import Column
from harness.model.vocabulary import Watch
from harness.worker.protocol import Wrapper


@dataclass(frozen=True)
class Setup:
    """Its interpreter, its libraries, its launcher, and the column that records them. Or why it cannot be had."""

    column: Column
    python: str = ""
    command: tuple[str, ...] = ()  # starts that interpreter, through the column's wrapper script if it has one
    variables: dict[str, str] = field(default_factory=dict)
    launcher: str | None = None
    wrapper: Wrapper | None = None
    cffi_path: str = ""
    libraries: dict[str, str] = field(default_factory=dict)  # what to hand the loader
    bindings: dict[str, str] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)  # libraries that are not there, and why
    error: str | None = None
    skipped: str | None = None

    @property
    def is_traced(self) -> bool:
        return self.column.watch is Watch.PTRACE

"""The records of an environment that has been installed on this machine."""

from dataclasses import dataclass, field
from pathlib import Path

from crash_harness.model.results import Column, PackageDirectory
from crash_harness.model.vocabulary import Watch
from crash_harness.worker.protocol import Checking, Stressing, Wrapper


@dataclass(frozen=True)
class Toolchain:
    """The program that runs one runtime's steps in a column, such as a JDK's `java`."""

    program: str
    version: str
    options: tuple[str, ...] = ()  # The column gives the program these options.
    variables: dict[str, str] = field(default_factory=dict)  # Other programs find the toolchain through these.


@dataclass(frozen=True)
class Installed:
    """What a column gains from one source. A source that has more to tell its runtime returns a subclass."""

    python: str | None = None  # This interpreter takes the place of the column's.
    variables: dict[str, str] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)  # This has the SHA-256 of what no version identifies.
    archive_digests: dict[str, str] = field(default_factory=dict)  # This has the SHA-256 of each unextracted package.
    packages: dict[str, str] = field(default_factory=dict)  # This has the versions that the interpreter cannot list.
    unpacked: str = ""  # This directory has wheels for another Python, of which only the native libraries can be used.
    directories: dict[str, PackageDirectory] = field(default_factory=dict)  # These of `digests` are directories.


@dataclass(frozen=True)
class Setup:
    """An installed environment with its interpreter, libraries, launcher and column, or why it could not be had."""

    column: Column
    python: str = ""
    command: tuple[str, ...] = ()  # This starts `python`, through the column's wrapper script if it has one.
    variables: dict[str, str] = field(default_factory=dict)
    search_path: tuple[str, ...] = ()  # This is sys.path as the interpreter starts.
    launcher: str | None = None
    wrapper: Wrapper | None = None
    checking: Checking | None = None
    stressing: Stressing | None = None
    cffi_path: str = ""
    pytest_path: str = ""  # This is set if the interpreter has no pytest of its own.
    has_own_packages: bool = False  # The interpreter is in a virtual environment that the harness made.
    unpacked: str = ""  # A wheel for another Python lies here, only for the sake of its C library.
    libraries: dict[str, str] = field(default_factory=dict)  # This has what to give the loader for each library.
    bindings: dict[str, str] = field(default_factory=dict)
    lacking: dict[str, str] = field(default_factory=dict)  # This says why each missing library is missing.
    toolchains: dict[str, Toolchain] = field(default_factory=dict)  # The keys are runtimes.
    lacking_toolchains: dict[str, str] = field(default_factory=dict)  # Only some cells need these missing ones.
    installed: dict[str, Installed] = field(default_factory=dict)  # The keys are sources.
    run_id: str = ""  # The environment was set up for this run.
    root: Path = Path()  # This is the project's directory.
    helper_variables: dict[str, str] = field(default_factory=dict)  # Compilers get these, without the column's `env`.
    users_variables: dict[str, str] = field(default_factory=dict)  # These also lack the column's toolchains.
    error: str | None = None
    login_refused: bool = False  # The `error` is that a package index refused the login.
    skipped: str | None = None

    @property
    def guard_library(self) -> str | None:
        """Returns the guard allocator's library if the column uses it. A driver must tell it when a step ends."""
        if self.checking and "CRASH_HARNESS_GUARD" in self.checking.variables:
            return self.checking.preloads[0]
        return None

    @property
    def why_only_unpacked(self) -> str:
        lack = f"one of the column's packages has no wheel for Python {self.column.interpreter}"
        return f"{lack}, so only its C library is there; give the column an older `python`"

    @property
    def is_traced(self) -> bool:
        return self.column.watch is Watch.PTRACE

    @property
    def watch(self) -> Watch:
        return self.column.watch or Watch.RECORDER

"""The protocol that every source of packages implements."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from crash_harness.documents.column_lists import ColumnList
from crash_harness.model.events import Listener
from crash_harness.model.plan import Binding, Environment
from crash_harness.model.setup import Installed, Toolchain


@dataclass(frozen=True)
class Context:
    """What a source needs for an install: the project's directory, the column's toolchains, and a listener."""

    root: Path
    python: str
    python_version: str
    tell: Listener
    toolchains: dict[str, Toolchain] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)  # These have the column's toolchains first on PATH.
    bindings: tuple[Binding, ...] = ()
    users_variables: dict[str, str] = field(default_factory=dict)  # These lack the column's toolchains.
    build_variables: dict[str, str] = field(default_factory=dict)  # This is the column's `env`, after expansion.
    constraints: tuple[str, ...] = ()  # A column's requirements files add these lines of a pip constraints file.
    run_id: str = ""  # A build from source serves only the run that made it, though one process may make several runs.
    scenario_directories: tuple[Path, ...] = ()


class PackageManager(NamedTuple):
    """A program that a source needs on this machine, and the system packages that provide it."""

    title: str
    command: str
    debian_package: str
    homebrew_package: str


class Source(Protocol):
    """Knows which versions of a package exist, in what order, and how to put one on disk."""

    name: str
    runtime: str  # This runtime loads the packages, so a column that has some needs its toolchain.
    requirement_form: str = ""  # Messages show this as the way to name a release. It starts with a prefix.
    column_lists: tuple[ColumnList, ...] = ()  # A column lists the packages under these keys.
    file_suffixes: tuple[str, ...] = ()  # Package files, which `bisect` can search, end in these.
    package_manager: PackageManager | None = None  # `doctor` checks that this program works.
    helper_variables: tuple[str, ...] = ()  # An install needs the variables of a column's `env` that match these.
    cache_directories: tuple[str, ...] = ()  # The source fills these, and their old entries may be dropped.
    needs_a_column: bool = True  # The packages are of no use without the rest of a column, such as its toolchain.
    # A release's native code may be in a file that the user must name. This then tells how to name it to `probe`.
    advice_on_separate_code: str = ""

    def claims(self, package: str) -> bool:
        """Returns whether this source has a package as --package names it, or a requirement as --with does."""

    def requirement(self, text: str, base: Path) -> str:
        """Returns the requirement with any path made absolute. Raises ValueError if the text is no requirement."""

    def added(self, requirement: str, environment: Environment) -> Environment: ...

    def instead(self, requirement: str, environment: Environment) -> Environment:
        """Returns the environment with this requirement in place of any other release of the package."""

    def listed_in(self, environment: Environment) -> Sequence[str]:
        """Returns the packages that the column asks this source for."""
        return [item for column_list in self.column_lists for item in column_list.of(environment)]

    def install(self, environment: Environment, context: Context) -> Installed:
        """Installs the packages that the column lists. Raises Trouble if that fails."""

    def with_own_variables(self, variables: dict[str, str]) -> dict[str, str]:
        """Puts back the variables that the packages need in a run, which an `env` may have replaced."""
        return variables

    def name_in_results(self, package: str) -> str:
        """Turns a package's name as --package takes it into its key among a column's `packages`."""
        return package

    def ordered(self, package: str, versions: Sequence[str]) -> list[str]:
        """Returns each version once, oldest first. Raises BadInput for an invalid name or version."""

    def releases(self, package: str, first: str, last: str, context: Context) -> list[str]:
        """Returns the package's published versions from `first` to `last`, oldest first."""

    def is_in(self, package: str, environment: Environment) -> bool: ...

    def pinned(self, package: str, version: str, environment: Environment) -> Environment:
        """Returns the environment with this release in place of any other, and named after the release."""

"""What the user asked for, validated: the project, its scenarios, and the cells to run."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from harness.model.vocabulary import Outcome

DEFAULT_TIMEOUT = 60.0
PROJECT_FILE = "crash-harness.yaml"


@dataclass(frozen=True)
class Parameter:
    name: str
    required: bool
    wants_text: bool


@dataclass(frozen=True)
class Binding:
    """A Python file whose functions are steps, as read without running it."""

    path: Path
    built_in: bool
    steps: dict[str, tuple[Parameter, ...]]
    supplied: dict[str, list[str]]  # by step: which of `lib` and `ffi` it takes
    declare: str = ""
    files: tuple[str, ...] = ()  # where the library lies below site-packages
    packages: tuple[str, ...] = ()  # distributions that may hold it


@dataclass(frozen=True)
class Library:
    name: str
    path: str | None = None  # absolute, or a bare name for the system loader
    declare: tuple[str, ...] = ()
    binding: Binding | None = None
    version: str | None = None


@dataclass(frozen=True)
class Environment:
    name: str
    packages: tuple[str, ...] = ()
    python: str | None = None
    libraries: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    cpu: str | None = None
    only: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()
    optional: bool = False

    def covers(self, scenario: str, platform: str) -> bool:
        return self.runs_on(platform) and _fits(scenario, self.only)

    def runs_on(self, platform: str) -> bool:
        return _fits(platform, self.platforms)


def _fits(name: str, patterns: tuple[str, ...]) -> bool:
    return not patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


@dataclass(frozen=True)
class Project:
    root: Path
    file: Path | None = None
    scenario_directories: tuple[Path, ...] = ()
    libraries: dict[str, Library] = field(default_factory=dict)
    environments: dict[str, Environment] = field(default_factory=lambda: {"host": Environment("host")})


@dataclass(frozen=True)
class Step:
    kind: str  # load, unload, new, call, python, script, run or binding
    label: str
    line: int
    action: dict[str, Any]  # plain data for the worker; see worker/steps.py
    defines: frozenset[str] = frozenset()  # names; for a load, "library:NAME" or "path:PATH"
    uses: frozenset[str] = frozenset()
    shareable: bool = False  # only loads or imports, so a snapshot may run it once for many runs


@dataclass(frozen=True)
class Condition:
    os: tuple[str, ...] = ()
    arch: tuple[str, ...] = ()
    environment: tuple[str, ...] = ()
    cpu: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    versions: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Expectation:
    when: Condition = field(default_factory=Condition)
    outcome: tuple[Outcome, ...] = ()
    details: dict[str, tuple[Any, ...]] = field(default_factory=dict)  # a field of Failure: its allowed values
    flaky: bool = False
    reason: str | None = None


@dataclass(frozen=True)
class Scenario:
    name: str
    path: Path
    here: Path  # what relative paths and ${here} start from
    steps: tuple[Step, ...]
    title: str = ""
    issue: str | None = None
    tags: tuple[str, ...] = ()
    timeout: float = DEFAULT_TIMEOUT
    memory: int | None = None
    repeat: int = 1
    env: dict[str, str] = field(default_factory=dict)
    crashed_with: tuple[str, ...] = ()
    expect: tuple[Expectation, ...] = ()
    declare: tuple[str, ...] = ()  # when a step needs C: every declaration that the steps can see
    compiled: str | None = None  # the same as a cffi module
    functions: dict[str, str] = field(default_factory=dict)  # name: the type of a pointer to it

    @property
    def libraries(self) -> list[str]:
        """The project's libraries that its steps name."""
        names = {name for step in self.steps for name in step.defines | step.uses}
        return sorted(name.removeprefix("library:") for name in names if name.startswith("library:"))


@dataclass(frozen=True)
class Task:
    """One planned cell."""

    scenario: Scenario
    environment: Environment
    repeat: int
    proving: bool = False  # the environment is the scenario's `crashed_with`

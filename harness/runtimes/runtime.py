"""What every runtime knows. The defaults are those of one that can do nothing but run its steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    from harness.documents.document import Node
    from harness.documents.shapes import Shape
    from harness.model.plan import Scenario, Step
    from harness.model.setup import Setup
    from harness.runtimes.scope import Scope, WrittenStep
    from harness.worker.actions import Instruction


class StepReader(Protocol):
    """Reads one scenario's steps of one runtime, in order."""

    def read(self, written: WrittenStep) -> Step:
        """Raises BadInput with the file and line."""


class Reproducer(NamedTuple):
    """A stand-alone file, and the steps that it could not express."""

    text: str
    left_out: list[str]


class Launch(NamedTuple):
    """How to run a reproducer here."""

    command: list[str]
    env: dict[str, str]


class Exporter(Protocol):
    """Writes scenarios in one language."""

    def commands(self, scenario: Scenario, file_name: str) -> list[str]:
        """What its reader must type. The last one starts it."""

    def write(self, scenario: Scenario, setup: Setup, heading: list[str]) -> Reproducer: ...

    def build(self, scenario: Scenario, setup: Setup, file: Path, directory: Path) -> Launch:
        """`directory` is empty, and lasts as long as the runs."""


class Runtime(Protocol):
    """Its steps, how to start, split and export them, and how its stacks read."""

    name: str
    languages: tuple[str, ...] = ()  # for `export --lang`
    script_suffix: str | None = None  # a file with it is a scenario without any YAML
    code_keys: tuple[str, ...] = ()  # steps whose value is code, in which `$` means nothing
    # Patterns for the frames from which it calls native code. They are never to blame.
    host_modules: tuple[str, ...] = ()
    host_symbols: tuple[str, ...] = ()

    def shapes(self) -> Mapping[str, Shape]:
        """Of each kind of step, by its key."""

    def owns(self, key: str) -> bool:
        return key.lower() in self.shapes()

    def schemas(self) -> list[dict[str, object]]:
        return [shape.schema for shape in self.shapes().values()]

    def reader(self, scope: Scope, own_steps: Sequence[WrittenStep]) -> StepReader: ...

    def script_step(self, file: Path) -> Node:
        """The step that runs a file with `script_suffix`."""
        raise TypeError(f"the runtime {self.name} cannot do that")

    def instructions(self, steps: Sequence[Step], setup: Setup) -> list[Instruction]:
        """What the worker must do for these steps, which follow one another. One for each."""
        return [step.instruction for step in steps]

    def statements(self, step: Step, unroll: bool = False) -> list[str] | None:
        """The parts of a step, which can be dropped or reordered. None if it has none.

        With `unroll`, each turn of a short loop is a part of its own.
        """
        return None

    def step_of(self, statements: Sequence[str], like: Node) -> Node:
        """A step of these statements, to take the place of `like`."""
        raise TypeError(f"the runtime {self.name} cannot do that")

    def as_script(self, scenario: Scenario) -> str | None:
        """A scenario of one step as a file with `script_suffix`, if it can be one."""
        return None

    def own_statements(self, scenario: Scenario, stack: Sequence[str], step: int | None) -> tuple[str, ...]:
        """The scenario's own code on a managed stack, innermost first, in words that survive an edit elsewhere."""
        return ()

    def exporter(self, language: str) -> Exporter:
        raise TypeError(f"the runtime {self.name} cannot do that")

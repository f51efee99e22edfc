"""Reads steps of code, and scripts, into instructions for a driver."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from crash_harness.documents.document import Node
from crash_harness.documents.paths import first_line, named_file
from crash_harness.documents.shapes import TEXT, WORD, later, many, record, scalar
from crash_harness.model.plan import Step
from crash_harness.runtimes.driven.listing import read_script
from crash_harness.runtimes.driven.statements import Statement
from crash_harness.runtimes.scope import Scope, WrittenStep
from crash_harness.worker.actions import DriverCode, DriverScript, Instruction


def dotted_name(text: str) -> str | None:
    return text if all(part.replace("$", "_").isidentifier() for part in text.split(".")) else None


RAISES = scalar("an exception's name", {"type": "string"}, dotted_name).described(
    "The step must throw an exception of this class, or of a class that derives from it. In Node, this may also be an "
    "error's name or `code`."
)
SCRIPT = record({"script": later(WORD), "args": many(later(TEXT)), "raises": RAISES}, required=("script",))


class StepMaker:
    """Makes one runtime's steps, and tracks the names that they set. Other runtimes cannot see those names."""

    def __init__(self, runtime: str, scope: Scope, host: str | None = None) -> None:
        self._runtime = runtime
        self._driver = host or runtime
        self._scope = scope
        self._names: set[str] = set()

    def code(
        self, values: dict[str, Any], written: WrittenStep, acting: Sequence[Statement], defines: Iterable[str]
    ) -> Step:
        """Makes a step of code. `acting` has the statements that do something, and `defines` the names they set."""
        node: Node = values[self._runtime]
        code = str(node.value)
        words = set[str]().union(*(statement.words for statement in acting))
        self._scope.uses.update(self._keys(words & self._names))
        self._names.update(defines)
        self._use_libraries(code)
        first, *rest = ("\n".join(statement.text for statement in acting) or code).strip().splitlines() or [""]
        short = f"{first} ..." if rest else first
        here = str(written.here)
        action = DriverCode(self._driver, [], here, code, written.file, first_line(node), values.get("class"))
        return Step(
            self._runtime,
            f"{self._runtime} {short}",
            Instruction(action, raises=values.get("raises")),
            short_name=short,
            defines=self._keys(defines),
            may_write_files=True,
        )

    def script(self, written: WrittenStep) -> tuple[Step, Path]:
        values = SCRIPT.read(written.node, "a script step")
        node = values["script"]
        path = named_file(node, written.here)
        read_script(path)  # This refuses a script that is too large.
        arguments = [self._scope.text(item) for item in values.get("args", ())]
        action = DriverScript(self._driver, arguments, str(written.here), str(path))
        instruction = Instruction(action, raises=values.get("raises"))
        return Step(self._runtime, f"script {node.value}", instruction, sources=(path,), may_write_files=True), path

    def _use_libraries(self, code: str) -> None:
        for name in self._scope.project_libraries:
            if "libraries" in code and name in code:
                self._scope.use_library(name)

    def _keys(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset(f"{self._runtime}:{name}" for name in names)


def code_step(key: str, statements: Sequence[str], like: Node, options: Mapping[str, str | None]) -> Node:
    """Writes a step of these statements as YAML would have it, with the `raises` and `directory` of `like`."""
    fields = {key: Node("\n".join(statements).rstrip() + "\n", like.file, like.line, style="|")}
    for name, value in like.value.items() if isinstance(like.value, dict) else ():
        if name.lower() in ("raises", "directory"):
            fields[name] = value
    fields |= {name: Node(value) for name, value in options.items() if value}
    return replace(like, value=fields)

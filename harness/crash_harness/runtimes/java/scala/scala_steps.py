"""Reads `scala` steps and Scala files."""

import re
from collections.abc import Sequence
from dataclasses import replace

from crash_harness.documents.document import shown
from crash_harness.documents.paths import first_line
from crash_harness.documents.shapes import TEXT, later, record
from crash_harness.model.plan import Step
from crash_harness.runtimes.driven.code_steps import RAISES, StepMaker
from crash_harness.runtimes.driven.syntax import field_text
from crash_harness.runtimes.java.scala import Scala
from crash_harness.runtimes.java.scala.parts import PartKind, ScalaPart, parts_of
from crash_harness.runtimes.java.scala.placement import Depth, depths_of
from crash_harness.runtimes.java.scala.scripts import EntryPoint, scala_file, with_neighbours
from crash_harness.runtimes.java.scala.steps_object import Passage
from crash_harness.runtimes.java.scala.unrun import why_file_is_not_run, why_steps_are_not_run
from crash_harness.runtimes.scope import Scope, WrittenStep, constant_text
from crash_harness.worker.actions import DriverScript

_CODE = later(TEXT).described(
    "This step runs Scala code. All of a scenario's `scala` steps run in one new JVM, and share their names, imports "
    "and implicits."
)
SHAPES = {"scala": record({"scala": _CODE, "raises": RAISES}, required=("scala",))}
_ARGUMENT_FORMS = {
    "Boolean": r"(?i:true|false)",
    **dict.fromkeys(("Byte", "Short", "Int", "Long"), r"[+-]?\d+"),
    **dict.fromkeys(("Float", "Double"), r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[fFdD]?|NaN|Infinity)"),
}


class ScalaReader:
    """Reads one scenario's Scala steps. It compiles nothing, since compiling takes a column's JDK and jars."""

    def __init__(self, scope: Scope, own_steps: Sequence[WrittenStep]) -> None:
        self._steps = StepMaker(Scala.name, scope, Scala.host)
        self._scope = scope
        self._unnamed: set[str] = set()
        self._unread = len(own_steps)
        self._runs_something = False
        self._passages: list[Passage] = []

    def read(self, written: WrittenStep) -> Step:
        self._unread -= 1
        step = self._code(written) if written.key.lower() == "scala" else self._script(written)
        if self._unread or step.unrun_code:
            return step
        return replace(step, unrun_code=why_steps_are_not_run(self._passages))

    def _code(self, written: WrittenStep) -> Step:
        values = SHAPES["scala"].read(written.node, "a scala step")
        parts = parts_of(str(values["scala"].value))
        self._runs_something |= _may_act(parts)
        if not self._unread and not self._runs_something:
            advice = "add a statement, or put a whole program in a file and use `script: Main.scala`"
            raise written.node.error(f"the scala steps only declare things, so nothing would run; {advice}")
        earlier = [part for passage in self._passages for part in passage.parts]
        self._passages.append(Passage(parts, written.file, first_line(values["scala"])))
        depths = depths_of([*earlier, *parts])[len(earlier) :]
        local = [part for part, depth in zip(parts, depths, strict=True) if depth is Depth.METHOD]
        defines = {name for part in local for name in part.names | part.statement.assigned_names}
        step = self._steps.code(values, written, [part.statement for part in local], defines)
        # A later step can use an implicit value or a local import without naming it, and so must stay behind it.
        self._scope.uses.update(self._unnamed)
        if not any(part.is_implicit or part.kind is PartKind.IMPORT for part in local):
            return step
        key = f"{Scala.name}:(unnamed {len(self._unnamed)})"
        self._unnamed.add(key)
        return replace(step, defines=step.defines | {key})

    def _script(self, written: WrittenStep) -> Step:
        self._runs_something = True
        step, path = self._steps.script(written)
        file = scala_file(path)
        if not (file.is_program or file.bare_main or _may_act(file.parts)):
            advice = "add a statement, an object with `main` or a `@main` method"
            raise written.node.error(f"{shown(path)} only declares things, so nothing would run; {advice}")
        assert isinstance(step.action, DriverScript)
        arguments = list(map(constant_text, step.action.arguments))
        if file.is_program and (lacking := _unfilled_parameter(file.entry_points[0], arguments)):
            raise written.node.error(f"the `@main` method of {shown(path)} takes `{lacking}`; give that in `args`")
        return replace(step, sources=tuple(with_neighbours(path)), unrun_code=why_file_is_not_run(file))


def _may_act(parts: Sequence[ScalaPart]) -> bool:
    """A bracket that is never closed swallows the statements after it, and the compiler is the one to report that."""
    return any(part.kind is PartKind.STATEMENT or not part.statement.is_balanced for part in parts)


def _unfilled_parameter(entry: EntryPoint, arguments: Sequence[str | None]) -> str | None:
    """With a missing or unreadable argument, Scala 3 skips the method and exits with 0, which would be a pass."""
    for index, parameter in enumerate(entry.parameters):
        kind = field_text(parameter, "type")
        if kind.endswith("*"):
            return None
        if index >= len(arguments) or not _can_be_read_as(kind, arguments[index]):
            return f"{field_text(parameter, 'name')}: {kind}"
    return None


def _can_be_read_as(kind: str, argument: str | None) -> bool:
    return argument is None or kind not in _ARGUMENT_FORMS or bool(re.fullmatch(_ARGUMENT_FORMS[kind], argument))

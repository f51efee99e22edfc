"""Reads a `run` step into an instruction for the worker."""

from crash_harness.documents.document import Node
from crash_harness.documents.shapes import TEXT, Shape, later, many, record, scalar
from crash_harness.model.plan import Step
from crash_harness.runtimes.program import Program
from crash_harness.runtimes.scope import Scope, WrittenStep, constant_text
from crash_harness.worker.actions import Instruction, RunProgram
from crash_harness.worker.operands import Constant

_WORDS = many(later(TEXT), at_least_one=True)


def _command(node: Node, key: str) -> tuple[Node, ...]:
    if isinstance(node.value, str) and " " in node.value:
        raise node.error("'run' takes a list of arguments, such as [java, -version]; there is no shell")
    return tuple(_WORDS.read(node, key))


def _exit_code(text: str) -> int | None:
    return int(text) if 0 <= int(text) < 256 else None


SHAPES = {
    "run": record(
        {
            "run": Shape(_command, _WORDS.schema).described(
                "This step runs a program, without a shell. Give a list of the program and its arguments."
            ),
            "returns": scalar("an exit code", {"type": "integer"}, _exit_code).described(
                "The program must exit with this code. The default is 0."
            ),
        },
        required=("run",),
    )
}


class ProgramReader:
    """Reads `run` steps. A program with a slash is found from the scenario's directory, and any other on PATH."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def read(self, written: WrittenStep) -> Step:
        values = SHAPES["run"].read(written.node, "a run step")
        words: tuple[Node, ...] = values["run"]
        command = [self._scope.text(word) for word in words]
        program = constant_text(command[0])
        binaries = []
        if program and "/" in program:
            binaries.append(str(written.here / program))
            command[0] = Constant(binaries[0])
        return Step(
            Program.name,
            "run " + " ".join(str(word.value) for word in words),
            Instruction(RunProgram(command, values.get("returns", 0))),
            binaries=tuple(binaries),
            may_write_files=True,
        )

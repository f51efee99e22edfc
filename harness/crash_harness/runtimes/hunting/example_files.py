"""Reads the code in the files that --examples names."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from crash_harness.documents.document import Node, read_bytes, read_document, shown
from crash_harness.documents.paths import first_line
from crash_harness.model.decoding import to_text
from crash_harness.model.errors import BadInput

SCENARIO_SUFFIXES = (".yaml", ".yml")


class ExampleCode(NamedTuple):
    """A script, a file of tests, or all of a scenario's steps in one language."""

    text: str
    file: Path
    line: int = 1


def example_code(files: Sequence[Path], step_key: str, suffixes: Sequence[str]) -> Iterator[ExampleCode]:
    """Yields the code of each file. Raises BadInput for a file that is neither a scenario nor in the language."""
    for file in files:
        if file.suffix.lower() in SCENARIO_SUFFIXES:
            yield from _of_scenario(file, step_key, suffixes)
        elif file.suffix.lower() in suffixes:
            yield _of_script(file)
        else:
            kinds = ", ".join([*suffixes, *SCENARIO_SUFFIXES])
            raise BadInput(f"{shown(file)}: an example for this package is a directory, or a file that ends in {kinds}")


def _of_script(file: Path) -> ExampleCode:
    return ExampleCode(to_text(read_bytes(file)).replace("\r\n", "\n"), file)


def _of_scenario(file: Path, step_key: str, suffixes: Sequence[str]) -> Iterator[ExampleCode]:
    steps = _field(read_document(file), "steps")
    codes = []
    for step in steps.value if steps and isinstance(steps.value, list) else ():
        if code := _field(step, step_key):
            codes.append(code)
        elif (script := _field(step, "script")) and str(script.value).endswith(tuple(suffixes)):
            yield _of_script(file.parent / str(script.value).removeprefix("${here}/"))
    if codes:
        yield ExampleCode("\n".join(str(code.value).rstrip("\n") for code in codes), file, first_line(codes[0]))


def _field(node: Node, key: str) -> Node | None:
    fields = node.value if isinstance(node.value, dict) else {}
    return next((value for name, value in fields.items() if name.lower() == key), None)

"""The scenario's own statements on a Python stack. Unlike line numbers, their text survives an edit elsewhere."""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from harness.model.plan import Scenario

_STACK_LINE = re.compile(r'File "(?P<file>.*)", line (?P<line>\d+)(?::(?P<column>\d+))? in (?P<function>.*)')
_INSTALLED = re.compile(r"/(site-packages|dist-packages|lib/python\d[^/]*)/")
_MOST_KEPT = 4
_LARGEST_SOURCE = 1 << 20


@dataclass(frozen=True)
class _Statement:
    """A simple statement, or the first line of a compound one. Positions are (line, column)."""

    start: tuple[int, int]
    end: tuple[int, int]
    function: str
    text: str


class Statements:
    """Reads the steps, the scripts, and the modules below the scenario's directory."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._scripts = {step.action["path"] for step in scenario.steps if step.kind == "script"}

    def on(self, stack: Sequence[str], step: int | None) -> tuple[str, ...]:
        """Innermost first. `step` is the one in progress."""
        texts: list[str] = []
        for match in filter(None, map(_STACK_LINE.fullmatch, stack)):
            # faulthandler escapes what is not ASCII.
            file = match["file"].encode("ascii", "backslashreplace").decode("unicode_escape", "replace")
            column = int(match["column"]) if match["column"] else None
            text = self._at(file, int(match["line"]), column, match["function"], step)
            if text and text not in texts:
                texts.append(text)
            if len(texts) == _MOST_KEPT:
                break
        return tuple(texts)

    def _at(self, file: str, line: int, column: int | None, function: str, step: int | None) -> str | None:
        is_the_scenario = file == str(self._scenario.path)
        if file in self._scripts or (self._is_beside(file) and not is_the_scenario):
            with suppress(OSError), open(file, "rb") as source:
                return _text_at(_statements_of(source.read(_LARGEST_SOURCE)), line, column, function)
        if not is_the_scenario:
            return None
        # Steps that are written on one line of YAML all have the same line numbers.
        numbered = sorted(enumerate(self._scenario.steps, 1), key=lambda pair: pair[0] != step)
        for _, each in numbered:
            if each.kind == "python":
                statements = _statements_of(each.action["code"])
                if text := _text_at(statements, line - each.action["line"] + 1, column, function):
                    return text
        return None

    def _is_beside(self, file: str) -> bool:
        return file.endswith(".py") and Path(file).is_relative_to(self._scenario.here) and not _INSTALLED.search(file)


def _text_at(statements: Sequence[_Statement], line: int, column: int | None, function: str) -> str | None:
    found = [each for each in statements if each.start[0] <= line <= each.end[0]]
    if not function.startswith("<") or function == "<module>":  # a lambda or a comprehension is part of a statement
        found = [each for each in found if each.function == function]
    if column is not None:
        found = [each for each in found if each.start <= (line, column) <= each.end] or found
    found = [
        each for each in found if not each.text.partition("  # ")[0].endswith(":")
    ] or found  # `if x: f()` is `f()`
    return "; ".join(each.text for each in found) or None


@lru_cache(maxsize=64)
def _statements_of(source: str | bytes) -> list[_Statement]:
    found: list[_Statement] = []
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        _collect(ast.parse(source), "<module>", found, {})
    return found


def _collect(parent: ast.AST, function: str, found: list[_Statement], counts: dict[str, int]) -> None:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.stmt):
            found.append(_statement(node, function, counts))
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            _collect(node, node.name, found, {})
        elif not isinstance(node, ast.expr):
            _collect(node, function, found, counts)


def _statement(node: ast.stmt, function: str, counts: dict[str, int]) -> _Statement:
    text = ast.unparse(node)
    end = (node.end_lineno or node.lineno, node.end_col_offset or 0)
    if body := getattr(node, "body", None):
        text = text.partition("\n")[0]
        end = (body[0].lineno, body[0].col_offset - 1)
        if body[0].lineno > node.lineno:
            end = (body[0].lineno - 1, _LARGEST_SOURCE)
    counts[text] = counts.get(text, 0) + 1
    if counts[text] > 1:
        text += f"  # {counts[text]}"  # the same statement again is another place
    return _Statement((node.lineno, node.col_offset), end, function, text)

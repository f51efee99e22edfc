"""Finds the statements that a Python stack was at. Their text, unlike line numbers, survives other edits."""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from crash_harness.model.evidence import COMPREHENSION_FRAMES, PackageCall
from crash_harness.model.frame import Frame
from crash_harness.model.plan import Scenario
from crash_harness.runtimes.runtime import StackReader
from crash_harness.worker.actions import RunCode, RunScript

_STACK_LINE = re.compile(r'File "(?P<file>.*)", line (?P<line>\d+)(?::(?P<column>\d+))? in (?P<function>.*)')
_INSTALLED = re.compile(r"/(site-packages|dist-packages|lib/python\d[^/]*)/")
_STANDARD_LIBRARY = re.compile(r"/lib/python\d[^/]*/(?!site-packages/|dist-packages/)")
_FOREIGN_FUNCTION_INTERFACE = re.compile(r"(_ctypes|_cffi_backend)\..*|libffi\b.*")
_MOST_KEPT = 4
_LARGEST_SOURCE = 1 << 20


@dataclass(frozen=True)
class _Statement:
    """A simple statement, or the first line of a compound one. Each position is a line and a column."""

    start: tuple[int, int]
    end: tuple[int, int]
    function: str
    text: str


class PythonStackReader(StackReader):
    """Counts as the scenario's own code its steps, its scripts, and the modules below its directory."""

    def own_statements(self, scenario: Scenario, stack: Sequence[str], step: int | None) -> tuple[str, ...]:
        texts: list[str] = []
        for frame in filter(None, map(_STACK_LINE.fullmatch, stack)):
            text = _own_text(frame, scenario, step)
            if text and text not in texts:
                texts.append(text)
            if len(texts) == _MOST_KEPT:
                break
        return tuple(texts)

    def package_calls(self, scenario: Scenario, stack: Sequence[str]) -> tuple[PackageCall, ...]:
        calls: list[PackageCall] = []
        for frame in filter(None, map(_STACK_LINE.fullmatch, stack)):
            file = _file_of(frame)
            if _sources(scenario, file, None) or len(calls) == _MOST_KEPT:
                break
            is_the_packages = file.endswith(".py") and not _STANDARD_LIBRARY.search(file)
            if is_the_packages and frame["function"] not in COMPREHENSION_FRAMES:
                calls.append(PackageCall(frame["function"], _text_in(_whole_file(file), frame) or ""))
        return tuple(calls)

    def is_in_foreign_call(self, frames: Sequence[Frame]) -> bool:
        called = takewhile(lambda frame: not (frame.symbol or "").startswith("_PyEval_EvalFrame"), frames)
        return any(_FOREIGN_FUNCTION_INTERFACE.fullmatch(frame.module or "") or _is_libffi(frame) for frame in called)


def _is_libffi(frame: Frame) -> bool:
    """Some builds of Python have ctypes and libffi linked into the interpreter itself."""
    return (frame.symbol or "").startswith("ffi_call")


def _file_of(frame: re.Match[str]) -> str:
    # faulthandler escapes what is not ASCII.
    return frame["file"].encode("ascii", "backslashreplace").decode("unicode_escape", "replace")


def _own_text(frame: re.Match[str], scenario: Scenario, step: int | None) -> str | None:
    return _text_in(_sources(scenario, _file_of(frame), step), frame)


def _text_in(sources: Sequence[tuple[str | bytes, int]], frame: re.Match[str]) -> str | None:
    column = int(frame["column"]) if frame["column"] else None
    for source, first_line in sources:
        line = int(frame["line"]) - first_line + 1
        if text := _text_at(_statements_of(source), line, column, frame["function"]):
            return text
    return None


def _sources(scenario: Scenario, file: str, step: int | None) -> list[tuple[str | bytes, int]]:
    """Returns the scenario's own code that Python knows by this file name, each piece with its first line's number."""
    actions = [each.action for each in scenario.steps]
    if step is not None and 0 < step <= len(actions):
        actions.insert(0, actions[step - 1])  # Steps on one line of YAML share their line numbers.
    in_steps = [action for action in actions if isinstance(action, RunCode) and action.file == file]
    if in_steps:
        return [(action.code, action.line) for action in in_steps]
    is_beside = Path(file).is_relative_to(scenario.here) and not _INSTALLED.search(file)
    is_script = any(isinstance(action, RunScript) and action.path == file for action in actions)
    if is_script or (file.endswith(".py") and (is_beside or Path(file) in scenario.sources)):
        return _whole_file(file)
    return []


def _whole_file(file: str) -> list[tuple[str | bytes, int]]:
    with suppress(OSError), open(file, "rb") as source:
        return [(source.read(_LARGEST_SOURCE), 1)]
    return []


def _text_at(statements: Sequence[_Statement], line: int, column: int | None, function: str) -> str | None:
    found = [each for each in statements if each.start[0] <= line <= each.end[0]]
    if not function.startswith("<") or function == "<module>":  # A lambda or a comprehension is in a statement.
        found = [each for each in found if each.function == function]
    if column is not None:
        found = [each for each in found if each.start <= (line, column) <= each.end] or found
    simple = [each for each in found if not each.text.partition("  # ")[0].endswith(":")]  # `if x: f()` gives `f()`.
    return "; ".join(each.text for each in simple or found) or None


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
        text += f"  # {counts[text]}"  # A repeat of a statement is another place.
    return _Statement((node.lineno, node.col_offset), end, function, text)

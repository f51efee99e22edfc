"""Finds a callable's signatures in what Python itself knows, in the package's stubs, and in docstrings."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from crash_harness.model.errors import BadInput
from crash_harness.runtimes.python.hunting.descriptions import DescribedCallable, WrittenParameter
from crash_harness.runtimes.python.source import parse_script

_MOST_OVERLOADS = 6
_VARIADIC = ("var_positional", "var_keyword")
_UNKNOWN = tuple(WrittenParameter("", "positional_only", default="...") for _ in range(4))
_PARAMETER = re.compile(
    r"(?P<stars>\*{0,2})(?:(?P<c_type>[^:=]*?)[ *]+)??(?P<name>\w+) ?(?::(?P<type>[^=]+))?(?:=(?P<default>.+))?"
)
# These are the styles of numpydoc, Google and Sphinx.
_DOCUMENTED = re.compile(
    r"^[ \t]*(?:(?P<numpy>\w+) : (?P<numpy_type>.+)|(?P<google>\w+) \((?P<google_type>.+?)\):"
    r"|:param (?:(?P<sphinx_type>\S+) )?(?P<sphinx>\w+):|:type (?P<typed>\w+): (?P<typed_type>.+))",
    re.MULTILINE,
)
_KEYWORD_IN_PROSE = re.compile(r"(?<=[ `])([a-z_]{3,})=\w")
_DOCUMENTED_RESULT = re.compile(r"Returns\n\s*-+\n\s*(?:\w+ : )?(.+)|:rtype: (.+)")


class Signature(NamedTuple):
    """One way to call something. A method's parameters do not include its receiver."""

    parameters: tuple[WrittenParameter, ...]
    returns: str = ""


class Stubs:
    """The signatures in a package's .pyi files, by the names of a class, if any, and of a function."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._signatures: dict[tuple[str, str], list[Signature]] = defaultdict(list)
        for file in files:
            with suppress(BadInput):  # The stubs are only a help, and may be written for a newer Python.
                self._add(parse_script(file).body, "")

    def of(self, class_name: str, name: str) -> list[Signature]:
        return self._signatures.get((class_name, name), [])

    def _add(self, statements: Sequence[ast.stmt], class_name: str) -> None:
        for statement in statements:
            if isinstance(statement, ast.ClassDef):
                self._add(statement.body, statement.name)
            elif isinstance(statement, ast.If):
                self._add([*statement.body, *statement.orelse], class_name)
            elif isinstance(statement, ast.FunctionDef):
                returns = ast.unparse(statement.returns) if statement.returns else ""
                signature = Signature(_without_receiver(_parameters_in(ast.unparse(statement.args))), returns)
                self._signatures[class_name, statement.name].append(signature)


def signatures_of(described: DescribedCallable, in_stubs: Sequence[Signature], doc: str = "") -> list[Signature]:
    """Returns a signature for each overload. `doc` is more documentation, such as that of a class's `__init__`."""
    written = list(in_stubs) or [*_in_doc(described.doc, described.name), *_in_doc(doc, "__init__")]
    parameters = described.parameters
    if parameters and described.kind == "method" and parameters[0].kind not in _VARIADIC:
        parameters = parameters[1:]
    if parameters is not None and not (parameters and all(each.kind in _VARIADIC for each in parameters)):
        types = {each.name: each.annotation for signature in reversed(written) for each in signature.parameters}
        typed = tuple(replace(each, annotation=types.get(each.name) or each.annotation) for each in parameters)
        written = [Signature(typed, next((each.returns for each in written), "") or described.returns)]
    documentation = f"{described.doc}\n{doc}"
    return [_documented(each, documentation) for each in dict.fromkeys(written or [Signature(_UNKNOWN)])][
        :_MOST_OVERLOADS
    ]


def _documented(signature: Signature, doc: str) -> Signature:
    """Fills in the types that only the docstring gives, and the names that stand behind `**kwargs`."""
    types: dict[str, str] = {}
    for match in _DOCUMENTED.finditer(doc):
        style = next(style for style in ("numpy", "google", "sphinx", "typed") if match[style])
        types[match[style]] = types.get(match[style]) or match[f"{style}_type"] or ""
    parameters = [
        replace(each, annotation=each.annotation or types.get(each.name, "")) for each in signature.parameters
    ]
    if signature.parameters == _UNKNOWN or any(each.kind == "var_keyword" for each in parameters):
        known = {each.name for each in parameters}
        types = dict.fromkeys(_KEYWORD_IN_PROSE.findall(doc), "") | types
        parameters += [
            WrittenParameter(name, "keyword_only", types[name], "...") for name in types if name not in known
        ]
    result = _DOCUMENTED_RESULT.search(doc)
    return Signature(tuple(parameters), signature.returns or (result[1] or result[2] if result else ""))


def _in_doc(doc: str, name: str) -> Iterator[Signature]:
    """Reads the signatures that Cython, pybind11 and people put at the start of a line."""
    start = rf"^[ \t]*(?:\d+\. |def )?(?:\w+\.)*{re.escape(name)}"
    pattern = re.compile(rf"{start}\((?P<parameters>.{{0,3000}}?)\)(?: *-> *(?P<returns>[^\n]+))?[ \t]*$", re.M | re.S)
    is_overloaded = "Overloaded function." in doc[:200]
    for match in pattern.finditer(doc):
        if (match.start() > 0) == is_overloaded or not doc[: match.start()].strip():
            parameters = _without_receiver(_parameters_in(" ".join(match["parameters"].split())))
            if not (parameters and all(each.kind in _VARIADIC for each in parameters)):
                yield Signature(parameters, match["returns"] or "")


def _parameters_in(text: str) -> list[WrittenParameter]:
    """Reads parameters in Python's syntax, in Cython's, or with the brackets of `find(text[, start])`."""
    required, bracket, optional = re.sub(r"(^|, ?)\[|\[ ?,", "\0,", text).partition("\0")
    optional = optional.replace("\0", "").rstrip("] ")
    parameters: list[WrittenParameter] = []
    kind = "positional_or_keyword"
    parts = [(part, "") for part in _split(required)] + [(part, "...") for part in _split(optional)]
    for part, default in parts:
        match = _PARAMETER.fullmatch(part.removesuffix(" not None").removesuffix(" or None"))
        if part == "/":
            parameters = [replace(each, kind="positional_only") for each in parameters]
        elif part == "*":
            kind = "keyword_only"
        elif match is None:
            parameters.append(WrittenParameter("", "positional_only", default="..."))
        else:
            own_kind = {"*": "var_positional", "**": "var_keyword"}.get(match["stars"], kind)
            annotation = (match["type"] or match["c_type"] or "").strip()
            parameters.append(
                WrittenParameter(match["name"], own_kind, annotation, (match["default"] or default).strip())
            )
            kind = "keyword_only" if own_kind == "var_positional" else kind
    # A signature with brackets is from the days before native functions took keywords.
    return [replace(each, kind="positional_only") for each in parameters] if bracket else parameters


def _split(text: str) -> list[str]:
    """Splits the text at the commas that are in no brackets and no quotes."""
    parts = [""]
    depth = 0
    for token in re.findall(r"""'[^']*'|"[^"]*"|.""", text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def _without_receiver(parameters: list[WrittenParameter]) -> tuple[WrittenParameter, ...]:
    return tuple(parameters[1:] if parameters and parameters[0].name in ("self", "cls") else parameters)

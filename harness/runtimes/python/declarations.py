"""C declarations, parsed once here so that a child needs only cffi's small backend."""

import io
import re
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

from harness.model.text import one_line

# What a real header has and cffi cannot read. Each is blanked in place, so line numbers hold.
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL)
_CPLUSPLUS = re.compile(r"^[ \t]*#[ \t]*if(?:def|[ \t]+defined)\W+__cplusplus\b[^#]*", re.MULTILINE)
_CONSTANT = r"define[ \t]+\w+[ \t]+-?(?:0[xX][0-9a-fA-F]+|\d+)[uUlL]*[ \t]*$"  # the one directive that cffi reads
_DIRECTIVE = re.compile(rf"^[ \t]*#(?![ \t]*{_CONSTANT})(?:\\\n|[^\n])*", re.MULTILINE)
_ATTRIBUTE = r"\b__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)"
_EXPORT_MACRO = r"\b(?:\w+_)?(?:API|EXPORT|PUBLIC)\b(?=\s+\w)"
_DECORATION = re.compile(f"{_ATTRIBUTE}|{_EXPORT_MACRO}")


class BadDeclaration(Exception):
    """C that cffi cannot read."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line  # within the declarations, from 1


@dataclass(frozen=True)
class Declarations:
    """The types and functions of a library, parsed."""

    compiled: str  # a cffi module, for the child
    functions: dict[str, str]  # name: the type of a pointer to it
    ffi: Any  # the compiled module's, to look types up in


def plain_c(text: str) -> str:
    """A header without what cffi cannot read."""
    text = text.replace("\r\n", "\n")
    for pattern in (_COMMENT, _CPLUSPLUS, _DIRECTIVE, _DECORATION):
        text = pattern.sub(_blanked, text)
    return text


def _blanked(match: re.Match[str]) -> str:
    newlines = match[0].count("\n")
    return " " + "\n" * newlines


@cache
def declare(*texts: str) -> Declarations:
    """Later texts may use the types of earlier ones, and declare their functions anew."""
    import cffi.recompiler

    builder = cffi.FFI()
    module = io.StringIO()
    namespace: dict[str, Any] = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            for text in texts:
                builder.cdef(plain_c(text), override=True)
            builder.set_source("_declarations", None)
            cffi.recompiler.make_py_source(builder, "_declarations", module)
        exec(module.getvalue(), namespace)  # cffi's own tables: names and numbers, no code from the input
        functions = _function_types(builder)
    except Exception as error:  # cffi and pycparser raise many kinds for bad C
        raise _explain(str(error), texts[-1]) from None
    return Declarations(module.getvalue(), functions, namespace["ffi"])


def _function_types(builder: Any) -> dict[str, str]:
    """From the parser's own table, since cffi has no public way to list functions without loading a library."""
    functions = {}
    for key, (ctype, _qualifiers) in builder._parser._declarations.items():
        kind, _, name = key.partition(" ")
        if kind == "function":
            functions[name] = ctype.get_c_name()
    return functions


def _explain(message: str, text: str) -> BadDeclaration:
    """cffi's message about `text`, with the line that it means. One that names no line means the last."""
    lines = text.rstrip().split("\n")
    place = re.search(r"<cdef source string>:(?P<line>\d+)(?::\d+)?:? ?(?P<reason>.*)", message)
    if place:
        line = min(int(place["line"]), len(lines))
        reason = place["reason"]
    else:
        line = len(lines)
        _, _, reason = message.rpartition("<cdef source string>:")
    declaration = one_line(lines[line - 1], 80)
    return BadDeclaration(f"bad C declaration '{declaration}' ({one_line(reason, 120)})", line)

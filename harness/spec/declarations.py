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
_CONSTANT = r"define[ \t]+\w+[ \t]+-?(?:0[xX][0-9a-fA-F]+|\d+)[uUlL]*[ \t]*$"
_DIRECTIVE = re.compile(rf"^[ \t]*#(?![ \t]*{_CONSTANT})(?:\\\n|[^\n])*", re.MULTILINE)
_DECORATION = re.compile(r"\b__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|\b(?:\w+_)?(?:API|EXPORT|PUBLIC)\b(?=\s+\w)")


class BadDeclaration(Exception):
    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line  # within the declarations, from 1


@dataclass(frozen=True)
class Declarations:
    compiled: str  # a cffi module, for the child
    functions: dict[str, str]  # name: the type of a pointer to it
    ffi: Any


def plain_c(text: str) -> str:
    text = text.replace("\r\n", "\n")
    for pattern in (_COMMENT, _CPLUSPLUS, _DIRECTIVE, _DECORATION):
        text = pattern.sub(lambda match: " " + "\n" * match[0].count("\n"), text)
    return text


@cache
def declare(*texts: str) -> Declarations:
    """Later texts may use the types of earlier ones, and declare their functions anew."""
    import cffi.recompiler

    builder, module = cffi.FFI(), io.StringIO()
    namespace: dict[str, Any] = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            for text in texts:
                builder.cdef(plain_c(text), override=True)
            builder.set_source("_declarations", None)
            cffi.recompiler.make_py_source(builder, "_declarations", module)
        exec(module.getvalue(), namespace)  # cffi's own tables: names and numbers, no code from the input
        functions = {
            key.removeprefix("function "): ctype.get_c_name()
            for key, (ctype, _) in builder._parser._declarations.items()  # type: ignore[attr-defined]
            if key.startswith("function ")
        }
    except Exception as error:  # cffi and pycparser raise many kinds for bad C
        raise _explain(str(error), texts[-1]) from None
    return Declarations(module.getvalue(), functions, namespace["ffi"])


def _explain(message: str, text: str) -> BadDeclaration:
    place = re.search(r"<cdef source string>:(\d+)(?::\d+)?:? ?(.*)", message)
    lines = text.rstrip().split("\n")
    line = min(int(place[1]), len(lines)) if place else len(lines)
    reason = one_line(place[2] if place else message.rpartition("<cdef source string>:")[2], 120)
    return BadDeclaration(f"bad C declaration '{one_line(lines[line - 1], 80)}' ({reason})", line)

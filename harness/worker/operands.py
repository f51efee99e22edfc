"""Values in a step. The parent sends plain data, in which a tuple stands for something known only now:

("name", NAME)          what an earlier step called NAME
("text", [PART, ...])   text, where a part that is a 1-tuple is a ${placeholder}
("typed", VALUE, TEXT)  an unquoted scalar such as 3.10, to be compared as whichever the result is
("not", OPERAND)        in `returns`: anything else
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Unbound(Exception):
    """A $name that an earlier Python step was expected to set."""


def resolve(operand: Any, names: dict[str, Any], placeholders: dict[str, str]) -> Any:
    if isinstance(operand, list):
        return [resolve(item, names, placeholders) for item in operand]
    if isinstance(operand, dict):
        return {key: resolve(item, names, placeholders) for key, item in operand.items()}
    if not isinstance(operand, tuple) or operand[0] == "typed":
        return operand
    if operand[0] == "not":
        return "not", resolve(operand[1], names, placeholders)
    if operand[0] == "text":
        return "".join(part if isinstance(part, str) else placeholders[part[0]] for part in operand[1])
    if operand[1] not in names:
        raise Unbound(f"no earlier step has set ${operand[1]}")
    return names[operand[1]]


def comparable(actual: Any, expected: Any, ffi: Any) -> Any:
    """A step's result as plain Python, read in the shape of what is expected of it."""
    if isinstance(expected, tuple) and expected[0] == "not":
        expected = expected[1]
    if type(actual).__module__ == "_cffi_backend" and ffi.typeof(actual).kind != "primitive":
        if actual == ffi.NULL:
            return None
        if isinstance(expected, list):
            return ffi.unpack(actual, len(expected))
        if isinstance(expected, (str, tuple)):
            actual = ffi.string(ffi.cast("char *", actual))
    return actual


def matches(actual: Any, expected: Any) -> bool:
    if isinstance(expected, tuple) and expected[0] == "not":
        return not matches(actual, expected[1])
    if isinstance(expected, tuple):
        return matches(actual, expected[2] if isinstance(actual, (str, bytes)) else expected[1])
    if isinstance(expected, str) and isinstance(actual, bytes):
        return actual == expected.encode()
    if hasattr(actual, "tolist"):
        actual = actual.tolist()
    if isinstance(expected, list) and isinstance(actual, (list, tuple, bytes)):
        return len(actual) == len(expected) and all(map(matches, actual, expected))
    if isinstance(expected, dict) and isinstance(actual, dict):
        return actual.keys() == expected.keys() and all(matches(actual[key], expected[key]) for key in actual)
    if isinstance(actual, float) and isinstance(expected, (int, float)) and actual != expected:
        both_nan = actual != actual and expected != expected
        return both_nan or abs(actual - expected) < 1e-6 * abs(expected)  # 0.1 is not exact as a C float
    return bool(actual == expected)


def describe(expected: Any) -> str:
    if isinstance(expected, tuple):
        return "anything but " + describe(expected[1]) if expected[0] == "not" else str(expected[2])
    if isinstance(expected, list):
        return "[" + ", ".join(map(describe, expected)) + "]"
    return "null" if expected is None else repr(expected)[:200]

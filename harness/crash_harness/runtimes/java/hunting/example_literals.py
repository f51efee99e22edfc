"""Makes samples of the literals in a Java example."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from crash_harness.runtimes.driven.syntax import SyntaxNode, field_text, text_of
from crash_harness.runtimes.java.hunting.forms import (
    NULL_SAMPLE,
    AgentExpression,
    JavaSample,
    leads_outside,
    text_sample,
)

_INTEGER = re.compile(r"(?P<digits>-?(0|[1-9][\d_]*|0[xX][\da-fA-F_]+))(?P<long>[lL])?")
_REAL = re.compile(r"(?P<digits>-?\d+\.\d+([eE]-?\d)?)(?P<suffix>[fFdD])?")
_NUMBERS = ("decimal_integer_literal", "hex_integer_literal", "decimal_floating_point_literal", "unary_expression")
_BITS = {"byte": 8, "short": 16, "int": 32, "long": 64}
_FORMS = {"byte": "(byte) {}", "short": "(short) {}", "int": "{}", "long": "{}L", "float": "{}f", "double": "{}d"}


def literal_sample(node: SyntaxNode) -> JavaSample | None:
    """Returns the sample for a literal, or for the bytes of a string literal."""
    if node.type == "null_literal":
        return NULL_SAMPLE
    if node.type in ("true", "false"):
        return _literal("boolean", node.type, str(int(node.type == "true")))
    if node.type in _NUMBERS:
        return _number(text_of(node))
    if node.type == "string_literal":
        return _string(text_of(node))
    target = node.child_by_field_name("object") if node.type == "method_invocation" else None
    if target and target.type == "string_literal" and field_text(node, "name") == "getBytes":
        text = _string(text_of(target))
        return text and _bytes_of(text)
    return None


def widened(sample: JavaSample, wanted: str) -> JavaSample | None:
    """Returns an int literal as another type of number, as the compiler or a cast would."""
    if sample.static_type != "int" or sample.expression.words[0] != "literal" or wanted not in _FORMS:
        return None
    return _whole_number(int(sample.expression.words[2]), wanted)


def _number(text: str) -> JavaSample | None:
    if whole := _INTEGER.fullmatch(text):
        return _whole_number(int(whole["digits"].replace("_", ""), 0), "long" if whole["long"] else "int")
    if real := _REAL.fullmatch(text):
        return _literal("float" if real["suffix"] in ("f", "F") else "double", text, real["digits"])
    return None


def _whole_number(number: int, name: str) -> JavaSample | None:
    limit = 2 ** (_BITS.get(name, 64) - 1)
    return _literal(name, _FORMS[name].format(number), str(number)) if -limit <= number < limit else None


def _literal(name: str, code: str, value: str) -> JavaSample:
    return JavaSample(code, (name,), static_type=name, expression=AgentExpression(("literal", name, value)))


def _string(code: str) -> JavaSample | None:
    with suppress(ValueError):  # JSON has Java's usual escapes, but neither its octal ones nor its text blocks.
        text = json.loads(code)
        return None if leads_outside(text) else text_sample(text)
    return None


def _bytes_of(text: JavaSample) -> JavaSample:
    expression = AgentExpression(("method", text.static_type, "getBytes", ""), (text.expression,))
    return replace(text, code=f"{text.code}.getBytes()", types=("byte[]",), static_type="byte[]", expression=expression)

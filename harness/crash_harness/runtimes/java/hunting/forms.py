"""Java's operations and samples. Each has the code for a scenario, and the expression that makes the agent do the same.

In code, #0 stands for the first argument. An expression is the words of a line that agent/Expression.java reads.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crash_harness.model.api import Flavor, Operation, Sample
from crash_harness.runtimes.java.hunting.classes import NULL, OBJECT, STRING
from crash_harness.runtimes.java.hunting.descriptions import JavaMember, TypeUse
from crash_harness.runtimes.java.literals import quoted

_HOLE = re.compile(r"#(\d)")
_LEADS_OUTSIDE = re.compile(r"(^|[\s:=])[/~]|\.\.")


@dataclass(frozen=True)
class AgentExpression:
    """What the agent evaluates, after it has evaluated the operands."""

    words: tuple[str, ...]
    operands: tuple["AgentExpression", ...] = ()


@dataclass(frozen=True, eq=False)
class JavaSample(Sample):
    """A sample. A re-entrant one is given its call as #0, and as the last operand of its expression."""

    static_type: str = NULL  # A generic type has its arguments, or `<?>` if they are not known.
    expression: AgentExpression = AgentExpression(("null",))


@dataclass(frozen=True, eq=False)
class JavaOperation(Operation):
    """A member of a class, or else something of the language's own, which has a `template`."""

    words: tuple[str, ...] = ()
    parameters: tuple[TypeUse, ...] = ()  # Each slot has one, the receiver's too.
    result: str = NULL  # This is the static type of the call.
    reported: str = ""  # The agent reports this type, if it is given, in place of the result's class.
    holder: str = ""  # The member is written as one of this class.
    declaration: JavaMember | None = None
    template: str = ""


NULL_SAMPLE = JavaSample("null", (NULL,), Flavor.NULL)


def filled(template: str, codes: Sequence[str]) -> str:
    return _HOLE.sub(lambda hole: codes[int(hole[1])], template)


def text_sample(text: str) -> JavaSample:
    code = quoted(text).replace("`", "\\140")  # Backquotes mark the names of classes.
    expression = AgentExpression(("literal", STRING, text.encode("utf-16-be", "surrogatepass").hex()))
    return JavaSample(code, (STRING, "java.lang.CharSequence", OBJECT), static_type=STRING, expression=expression)


def leads_outside(text: str) -> bool:
    """A saved scenario runs without the seal, so no absolute path or address of a server may get into one."""
    return bool(_LEADS_OUTSIDE.search(text))

"""Writes a hunt's calls as Python, both for the agent and for a scenario, so that the two cannot differ."""

import builtins
import keyword
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from crash_harness.model.api import Operation, Passing, Sample
from crash_harness.model.sequences import Argument, Calls, Deferred, Invocation
from crash_harness.runtimes.hunting.names import variable_names
from crash_harness.runtimes.hunting.needs import needs_of
from crash_harness.runtimes.python.hunting import helpers

BODY = "BODY"  # In a re-entrant sample, this stands for the call that it makes.
LOOP = "for _ in range(1000):"
_LAST_LOOP = "for _ in range(100_000):"  # A constant such as None has many references to lose.

_NEEDS_NO_BRACKETS = re.compile(r"[A-Za-z_][\w.]*(\([^()]*\))?|b?'[^']*'|\[[^][]*\]|\{[^{}]*\}|\([^()]*\)")
_OPERAND = re.compile(r"(?:^|[ ~+-])\{(\d+)\}(?=$|[ .[(])")
_TAKEN = frozenset(
    [*keyword.kwlist, *dir(builtins), *helpers.NAMES, "here", "scratch", "libraries", "ffi", "n", "args"]
)
_ANY_EXCEPTION = "with suppress(Exception):  # An exception is a fair answer. Only a crash fails."
# Rust's panics and these two are not Exceptions.
_BASE_EXCEPTIONS = ("PanicException", "SystemExit", "KeyboardInterrupt")

Names = Mapping[Invocation, str]


@dataclass(frozen=True, eq=False)
class PythonOperation(Operation):
    """An operation with the way to write it. In a template, {0} stands for the first argument."""

    callee: str = ""  # An ordinary call has this in front of its arguments. For a method it follows the receiver.
    template: str = ""
    statement: str = ""  # If this is given, it is used except where the call must be an expression.


def statement_of(call: Invocation, names: Names, is_bound: bool = True) -> str:
    operation = call.operation
    assert isinstance(operation, PythonOperation)
    if operation.statement:
        return _filled(operation.statement, call, names)
    return f"{names[call]} = {_expression(call, names)}" if is_bound else _expression(call, names)


def scenario_code(calls: Calls) -> str:
    needs = dict.fromkeys([*helpers.needs_of("suppress"), *needs_of(calls)])
    imports = sorted((need for need in needs if need.startswith(("import ", "from "))), key=lambda each: each[0] == "f")
    modules = {word for line in imports for word in re.findall(r"\w+", line)}
    names = variable_names(calls, "_".join, _TAKEN | modules)
    used = {each for call in calls for each in call.inputs()}
    lines = []
    for call in calls:
        # An object stays alive to the end, as it did in the agent.
        is_bound = call in used or call.is_kept or ("." in call.type and call is not calls[-1])
        statement = statement_of(call, names, is_bound)
        if call.error:
            caught = "BaseException" if call.error.startswith(_BASE_EXCEPTIONS) else "Exception"
            statement = f"with suppress({caught}):\n{textwrap.indent(statement, '    ')}"
        lines.append(statement)
    lines[-1] = lines[-1].replace(LOOP, _LAST_LOOP)
    body = "\n".join([_ANY_EXCEPTION, textwrap.indent("\n".join(lines), "    ")])
    return "\n\n".join(["\n".join(imports), *(need for need in needs if need not in imports), body]) + "\n"


def _expression(call: Invocation, names: Names) -> str:
    operation = call.operation
    assert isinstance(operation, PythonOperation)
    if operation.template:
        return _filled(operation.template, call, names)
    words = []
    is_named = False
    for slot, argument in zip(operation.slots, call.arguments, strict=True):
        is_named = is_named or argument is None or slot.passing is Passing.BY_NAME
        if argument is not None:
            words.append(f"{slot.name}={_code(argument, names)}" if is_named else _code(argument, names))
    if operation.is_method:
        return f"{_as_operand(words[0])}{operation.callee}({', '.join(words[1:])})"
    return f"{operation.callee}({', '.join(words)})"


def _filled(template: str, call: Invocation, names: Names) -> str:
    codes = ["" if argument is None else _code(argument, names) for argument in call.arguments]
    for number in map(int, set(_OPERAND.findall(template))):
        is_a_body = isinstance(argument := call.arguments[number], Deferred) and argument.callback is None
        codes[number] = codes[number] if is_a_body else _as_operand(codes[number])
    return template.format(*codes)


def _code(argument: Argument, names: Names) -> str:
    if isinstance(argument, Sample):
        return argument.code
    if isinstance(argument, Invocation):
        return names[argument]
    body = _expression(argument.body, names)
    return argument.callback.code.replace(BODY, body) if argument.callback else body


def _as_operand(code: str) -> str:
    return code if code.isidentifier() or _NEEDS_NO_BRACKETS.fullmatch(code) else f"({code})"

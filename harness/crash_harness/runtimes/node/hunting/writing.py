"""Writes a hunt's calls as JavaScript, both for the agent and for a scenario, so that the two cannot differ."""

import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from crash_harness.model.api import Operation, Role, Sample
from crash_harness.model.sequences import Argument, Calls, Invocation
from crash_harness.runtimes.hunting.names import variable_names
from crash_harness.runtimes.hunting.needs import needs_of
from crash_harness.runtimes.node.hunting import helpers

# In a template, @@0 stands for the first argument, and @@* for all the given ones that follow the receiver. In a
# re-entrant sample, @@0 stands for the call that it makes.
HOLE = re.compile(r"(?P<comma>, )?@@(?P<number>\d+|\*)(?=(?P<next>.?))")
RESERVED = helpers.NAMES | frozenset(
    "arguments async await break case catch class const continue debugger default delete do else enum eval export "
    "extends false finally for function if implements import in instanceof interface let new null package private "
    "protected public return static super switch this throw true try typeof undefined var void while with yield "
    "console exports global here libraries module process require scratch".split()
)

# agent/calling.cjs reports these two in place of an exception.
_NOT_MADE = "NotMade"
_UNSETTLED = "Unsettled"
_NEEDS_NO_BRACKETS = re.compile(r"[A-Za-z$][\w$.]*(\([^()]*\))?|\$\[\d+\]")
_IMPORT = re.compile(r"const (\S+) = (require|await import)\(.*\);")
_ANY_EXCEPTION = """\
// An exception is a fair answer, also one that comes later. Only a crash fails.
process.on("uncaughtException", () => {});"""
_TIME_TO_LEAVE = "setTimeout(process.exit, 1000).unref(); // The package may keep the process alive."

Names = Mapping[Invocation, str]


@dataclass(frozen=True, eq=False)
class JsOperation(Operation):
    """An operation with the way to write it, which is always an expression."""

    template: str = ""
    is_async: bool = False  # The package declares a promise. An agent reports those that it does not declare.
    is_assignment: bool = False


def in_camel_case(words: Sequence[str]) -> str:
    return "".join([words[0], *map(str.capitalize, words[1:])])


def expression_of(call: Invocation, names: Names) -> str:
    operation = _operation_of(call)
    if operation.role is Role.DROPS:
        return f"({', '.join([*_forgetting(call, names), operation.template])})"
    code = _filled(call, names)
    return f"void ({code})" if operation.is_assignment else code


def scenario_code(calls: Calls, awaited: Collection[str], lingers: bool) -> str:
    """`awaited` names the operations that have returned a promise."""
    calls = _made(calls)
    needs = needs_of(calls)
    imports = {need: match[1] for need in needs if (match := _IMPORT.fullmatch(need))}
    names = variable_names(calls, in_camel_case, RESERVED | set(imports.values()))
    used = {each for call in calls for each in call.inputs()}
    dropped = {call.subject.arguments[0] for call in calls if call.subject.operation.role is Role.DROPS}
    lines = []
    for call in calls:
        # An object stays alive to the end, as it did in the agent.
        is_bound = call in used or ("." in call.type and call is not calls[-1])
        keyword = "let" if call in dropped else "const"
        declaration = f"{keyword} {names[call]} = " if is_bound else ""
        statement = _statement(call, names, declaration, _operation_of(call).is_async or call.operation.name in awaited)
        lines.append(f"try {{ {statement} }} catch {{}}" if call.error else statement)
    return "\n\n".join(
        [
            *(["\n".join(sorted(imports, key=lambda each: "node:" not in each))] if imports else []),
            *(need for need in needs if need not in imports),
            "\n".join([_ANY_EXCEPTION, *([_TIME_TO_LEAVE] if lingers else [])]),
            "\n".join(["try {", textwrap.indent("\n".join(lines), "  "), "} catch {}\n"]),
        ]
    )


def _made(calls: Calls) -> Calls:
    """Leaves out the calls that the agent did not make, and those that would end the process."""
    returned: set[Invocation] = set()
    made = []
    for call in calls:
        if call.error != _NOT_MADE and returned.issuperset(call.inputs()):
            made.append(call)
            returned.update([] if call.error else [call])
    return made


def _statement(call: Invocation, names: Names, declaration: str, is_async: bool) -> str:
    awaiting = "await " if is_async and call.error != _UNSETTLED else ""
    if call.operation.role is Role.DROPS and not declaration:
        return "".join(f"{each};\n" for each in _forgetting(call, names)) + f"await {_operation_of(call).template};"
    code = expression_of(call, names) if declaration else _filled(call, names)
    would_be_a_block = code.startswith("{") and not declaration
    return f"{declaration}{awaiting}{f'({code})' if would_be_a_block else code};"


def _forgetting(drop: Invocation, names: Names) -> list[str]:
    return [f"{names[each]} = null" for each in drop.inputs()]


def _filled(call: Invocation, names: Names) -> str:
    codes = [_code(argument, names) for argument in call.arguments if argument is not None]
    rest = codes[call.operation.is_method :]

    def filling(hole: re.Match[str]) -> str:
        comma = hole["comma"] or ""
        if hole["number"] == "*":
            return comma + ", ".join(rest) if rest else ""
        code = codes[int(hole["number"])]
        is_an_operand = hole["next"] in (".", "[", "(")
        return comma + (f"({code})" if is_an_operand and not _NEEDS_NO_BRACKETS.fullmatch(code) else code)

    return HOLE.sub(filling, _operation_of(call).template)


def _code(argument: Argument, names: Names) -> str:
    if isinstance(argument, Sample):
        return argument.code
    if isinstance(argument, Invocation):
        return names[argument]
    body = expression_of(argument.body, names)
    return argument.callback.code.replace("@@0", body) if argument.callback else body


def _operation_of(call: Invocation) -> JsOperation:
    assert isinstance(call.operation, JsOperation)
    return call.operation

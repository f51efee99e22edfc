"""Writes the orders that agent/Agent.java reads.

The first line says whether to exit. Each sequence is then its number of steps, and the steps. A step is a line for
agent/Step.java, and an expression with its operands after it. The words of a line have tabs between them.
"""

from collections.abc import Iterator, Mapping, Sequence

from crash_harness.model.sequences import Argument, Calls, Invocation
from crash_harness.runtimes.java.hunting.forms import AgentExpression, JavaOperation, JavaSample
from crash_harness.runtimes.java.hunting.loading import first_to_need_the_library

_Numbers = Mapping[Invocation, int]


def order_of(sequences: Sequence[Calls], exits: bool, loader: JavaOperation | None) -> str:
    lines = [str(exits)]
    for calls in sequences:
        numbers = {call: number for number, call in enumerate(calls)}
        needy = first_to_need_the_library(calls) if loader else None
        lines.append(str(len(calls) + bool(needy)))
        for call in calls:
            if loader and call is needy:
                lines += _step(Invocation(loader), numbers, is_reported=False)
            lines += _step(call, numbers, is_reported=True)
    return "\n".join(lines) + "\n"


def _step(call: Invocation, numbers: _Numbers, is_reported: bool) -> Iterator[str]:
    operation = call.operation
    assert isinstance(operation, JavaOperation)
    loads_a_library = bool(operation.declaration and operation.declaration.loads_a_library)
    yield f"{is_reported}\t{loads_a_library}\t{operation.reported}"
    yield from _lines(_of_call(call, numbers))


def _lines(expression: AgentExpression) -> Iterator[str]:
    yield "\t".join((str(len(expression.operands)), *expression.words))
    for operand in expression.operands:
        yield from _lines(operand)


def _of_call(call: Invocation, numbers: _Numbers) -> AgentExpression:
    assert isinstance(call.operation, JavaOperation)
    return AgentExpression(call.operation.words, tuple([_of_argument(each, numbers) for each in call.arguments]))


def _of_argument(argument: Argument | None, numbers: _Numbers) -> AgentExpression:
    if isinstance(argument, JavaSample):
        return argument.expression
    if isinstance(argument, Invocation):
        return AgentExpression(("result", str(numbers[argument])))
    assert isinstance(argument, tuple)
    action = AgentExpression(("action",), (_of_call(argument.body, numbers),))
    if isinstance(argument.callback, JavaSample):
        return AgentExpression(argument.callback.expression.words, (action,))
    return action

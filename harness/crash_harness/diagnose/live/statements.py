"""Has the runtimes read the Python, Java and JavaScript stacks, and find the scenario's own statements on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from crash_harness.diagnose.witnesses.record import ProcessRecord
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.plan import Scenario
from crash_harness.runtimes import RUNTIMES

_ROUNDS_OF_A_CYCLE = 3
_LONG_STACK = 90  # Python prints at most 100 frames.


def python_statements(stack: Sequence[str], scenario: Scenario, step: int | None) -> tuple[str, ...]:
    return RUNTIMES["python"].stack_reader().own_statements(scenario, stack, step) if stack else ()


def with_printed_stack(evidence: Evidence, process: ProcessRecord) -> Evidence:
    """Adds the stack that the process's runtime printed when the recorder asked for it."""
    if process.printed_stack is None:
        return evidence
    runtime = RUNTIMES[process.printed_stack.runtime]
    reader = runtime.stack_reader()
    stack = reader.printed_frames(process.printed_stack.text)
    if not stack:
        return evidence
    thread = process.fault.thread if process.fault else None
    is_main = thread is not None and thread.name == reader.main_thread_name
    return replace(
        evidence, managed_stack=stack, managed_runtime=runtime.name, thread="main" if is_main else evidence.thread
    )


def with_stack_in_output(evidence: Evidence, output: str) -> Evidence:
    """Adds the stack that a runtime printed by itself before it aborted, unless the evidence already has one."""
    for runtime in RUNTIMES.values():
        if not evidence.managed_stack and (stack := runtime.output_reader().frames_before_abort(output)):
            return replace(evidence, managed_stack=stack, managed_runtime=runtime.name)
    return evidence


def with_statements(evidence: Evidence, scenario: Scenario) -> Evidence:
    """Adds the scenario's own statements, and puts the managed stack in the scenario's own terms."""
    if evidence.python_stack:
        evidence = _with_python_callers(evidence, scenario)
    if not (evidence.managed_stack and evidence.managed_runtime):
        return evidence
    reader = RUNTIMES[evidence.managed_runtime].stack_reader()
    return replace(
        evidence,
        statements=(*reader.own_statements(scenario, evidence.managed_stack, evidence.step), *evidence.statements),
        managed_stack=reader.shown_stack(scenario, evidence.managed_stack),
    )


def _with_python_callers(evidence: Evidence, scenario: Scenario) -> Evidence:
    reader = RUNTIMES["python"].stack_reader()
    if cycle := _overflowing_cycle(evidence):
        # Chance decides where in the cycle the stack ends, so the order says nothing.
        statements = sorted(reader.own_statements(scenario, cycle, evidence.step))
        calls = [call for line in cycle for call in reader.package_calls(scenario, [line])]
        return replace(evidence, statements=tuple(statements), package_calls=tuple(sorted(calls, key=repr)))
    evidence = replace(evidence, statements=reader.own_statements(scenario, evidence.python_stack, evidence.step))
    if not reader.is_in_foreign_call(evidence.frames):
        return evidence
    # A binding that uses ctypes or cffi has no native frames of its own, so only its Python shows where it went wrong.
    return replace(evidence, package_calls=reader.package_calls(scenario, evidence.python_stack))


def _overflowing_cycle(evidence: Evidence) -> list[str]:
    """Returns the lines of the Python stack that recur, if that recursion has used up the native stack."""
    if Fact.STACK_EDGE not in evidence.facts or len(evidence.python_stack) < _LONG_STACK:
        return []
    return sorted(line for line, count in Counter(evidence.python_stack).items() if count >= _ROUNDS_OF_A_CYCLE)

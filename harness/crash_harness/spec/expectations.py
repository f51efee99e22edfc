"""Reads the entries of a scenario's `expect`."""

import re
from dataclasses import fields

from crash_harness.documents.document import Node
from crash_harness.documents.shapes import (
    BOOLEAN,
    COUNT,
    MAX_REPEAT,
    SIGNAL,
    TEXT,
    WORD,
    Shape,
    choice,
    later,
    many,
    named,
    record,
    scalar,
)
from crash_harness.model.errors import suggest
from crash_harness.model.frame import Point
from crash_harness.model.naming import is_named
from crash_harness.model.plan import Condition, Details, Expectation, Project, PythonRange
from crash_harness.model.results import AcceptedRate
from crash_harness.model.vocabulary import Cause, Checker, Outcome, Phase, Stress
from crash_harness.runtimes import RUNTIMES
from crash_harness.spec.reported import ARCH_ALIASES, OS_ALIASES
from crash_harness.spec.requirements import VERSION_RANGES, version_range


def _any_of(shape: Shape) -> Shape:
    return many(shape, at_least_one=True)


def _without_params(node: Node, key: str) -> None:
    """Refuses `when: {params: ...}`. A scenario that has parameters has had this key removed from each row by now."""
    raise node.error("'when' names parameters, but the scenario has no 'params'")


def _python_range(text: str) -> PythonRange:
    """Reads a range of Python versions. A `t` after a version, as in >=3.13t, asks for a free-threaded build."""
    versions = re.sub(r"(?<=\d)t\b", "", text)
    return PythonRange(version_range(versions), only_free_threaded=versions != text)


def _rate(text: str) -> AcceptedRate | None:
    failed, runs = map(int, text.split("/"))
    return AcceptedRate(failed, runs) if 0 < failed <= runs <= MAX_REPEAT else None


def _toolchain_versions(runtime: str) -> Shape:
    title = RUNTIMES[runtime].titles().toolchain
    return VERSION_RANGES.described(f"The column's {title} has one of these versions or ranges.")


_RATE = scalar("the failing runs out of all runs, such as 2/40", {"type": "string"}, _rate)
_PYTHON_RANGE = scalar("a version or a range such as 3.13, 3.13t or '>=3.12'", WORD.schema, _python_range)
# This maps a toolchain's key in `when` to the name of its runtime.
_RUNTIME_NAMES = {runtime.toolchain_key: name for name, runtime in RUNTIMES.items() if runtime.toolchain_key}
_WHEN = record(
    {
        "os": _any_of(choice(["linux", "macos"], OS_ALIASES)).described(
            "The cell runs on one of these operating systems."
        ),
        "arch": _any_of(choice(["x86_64", "arm64"], ARCH_ALIASES)).described(
            "The cell runs on one of these CPU architectures."
        ),
        "environment": _any_of(later(TEXT)).described(
            "The cell is in one of these columns. The bare name of a column with a `matrix` means all of its columns."
        ),
        "cpu": _any_of(TEXT).described("The column's CPU is one of these models."),
        "python": _any_of(_PYTHON_RANGE).described(
            "The column's Python has one of these versions or ranges. A bare `3.10` means `3.10.*`. `3.13` matches "
            'both builds of that version, and `3.13t` or `">=3.13t"` matches only a free-threaded build.'
        ),
        **{key: _toolchain_versions(name) for key, name in _RUNTIME_NAMES.items()},
        "checker": _any_of(choice([*Checker, "none"])).described(
            "The column has one of these checkers. `none` means a column without a checker."
        ),
        "stress": _any_of(choice([*Stress, "none"])).described(
            "The column has one of these stresses. `none` means a column without a stress."
        ),
        "test": _any_of(TEXT).described(
            "The row is a test of the suite that fits one of these patterns. A pattern may leave out the test's file, "
            "package or class."
        ),
        "versions": named(VERSION_RANGES).described(
            'Each library or package that is named here has a version in its range, as in `{tensorflow: ">=2.22"}`.'
        ),
        "params": Shape(_without_params, {"type": "object"}).described(
            "The row has these values of the scenario's `params`, as in `{rank: 3}`. A list means any of its items, "
            "unless that list is itself one of the parameter's values."
        ),
    }
)
_BYTES = scalar("a number of bytes", {"type": "integer"}, lambda text: int(text, 0))
_POINT = record(
    {
        "instruction": TEXT.described(
            "This is a digest of the function's instructions, and the number of the one that faulted."
        ),
        "source_text": TEXT.described("This is the source line that faulted, without its comments and spacing."),
        "calling_lines": many(TEXT).described("These are the source lines of the function's two nearest callers."),
        "access": choice(["read", "write", "execute"]).described(
            "The faulting instruction made this kind of access to memory."
        ),
        "width": _BYTES.described("The access covered this many bytes."),
        "offset": _BYTES.described("The code added this constant to a NULL pointer, as it does to reach a field."),
        "later_offsets": many(_BYTES).described("The next instructions add these constants to the same pointer."),
        "keeps_frame_pointer": BOOLEAN.described(
            "This is true if the function keeps a frame pointer, which is a sign of unoptimised code."
        ),
    }
)
# An `error` or a skip says nothing about the library, so neither can be expected.
_OUTCOMES = [outcome for outcome in Outcome if outcome not in (Outcome.ERROR, Outcome.SKIPPED)]
EXPECTATION = record(
    {
        "when": _WHEN.described(
            "The entry applies only to the cells for which all of these conditions hold. Without `when`, it applies "
            "to every cell."
        ),
        "outcome": _any_of(choice(_OUTCOMES)).described(
            "A run must end in one of these ways. An entry that has no `outcome`, and gives only `output`, `step`, "
            "`phase`, `program`, `called_from`, `called_through` or `command_line`, accepts neither a crash nor a hang."
        ),
        "signal": _any_of(SIGNAL).described("The process must die of one of these signals. `SEGV` means `SIGSEGV`."),
        "cause": _any_of(choice(Cause)).described("The diagnosis must give one of these causes."),
        "phase": _any_of(choice(Phase)).described(
            "The failure must come in one of these phases: while a library loads, in another step, or at exit."
        ),
        "step": _any_of(COUNT).described("The failure must come in one of these steps, which are numbered from 1."),
        "module": _any_of(TEXT).described(
            "The frame to blame must be in one of these libraries or programs. A name may be a shell pattern."
        ),
        "symbol": _any_of(TEXT).described(
            "The frame to blame must be in one of these functions. For inlined code, the function around it matches "
            "too."
        ),
        "signature": _any_of(TEXT).described(
            "The failure must have one of these signatures. A signature is the `bug` line of a diagnosis."
        ),
        "program": _any_of(TEXT).described(
            "The process that died must be a subprocess that ran one of these programs."
        ),
        "called_from": _any_of(TEXT).described(
            "One of these statements of the scenario, or Java or JavaScript functions, must have led to the failure. "
            "`a < b` is the whole chain of callers, innermost first."
        ),
        "called_through": _any_of(TEXT).described(
            "One of these chains of a package's Python functions must have made the call through ctypes or cffi, or "
            "have recurred until the stack ran out. `accept` writes this key."
        ),
        "fault": _any_of(Shape(lambda node, key: Point(**_POINT.read(node, key)), _POINT.schema)).described(
            "The fault must be at one of these places in the function to blame. `accept` writes this key, to tell two "
            "bugs in one function apart."
        ),
        "wrong_value": _any_of(TEXT).described(
            "The failure must report one of these wrong values, with the same checksums, ids and numbers. `accept` "
            "writes this key."
        ),
        "command_line": _any_of(TEXT).described(
            "A Python subprocess that crashed without a useful stack must have had one of these command lines. "
            "`accept` writes this key, with a digest of the code."
        ),
        "other_threads": _any_of(TEXT).described(
            "In a hang, other threads must be in these functions. Unlike in the other lists, all of them must be there."
        ),
        "race": _any_of(TEXT).described(
            "These are functions of the library. A crash in a call of one of them, while another thread is in the "
            "library too, matches whatever `signature` and `fault` say."
        ),
        "output": _any_of(TEXT).described("The failure's output must contain one of these texts."),
        "flaky": BOOLEAN.described(
            "If this is true, passing runs are expected too. Otherwise a mix of passes and failures is `changed`."
        ),
        "rate": _RATE.described(
            "This is the number of failing runs out of all runs, such as `2/40`. The cell is `changed` if the rate "
            "rises by more than chance explains."
        ),
        "also": BOOLEAN.described(
            "If this is true, the next entry whose `when` holds applies as well, for a cell with two known bugs. A "
            "run may then pass if either entry is `flaky`."
        ),
        "reason": TEXT.described("The reports show this explanation of why the failure is accepted."),
        "issue": TEXT.described("The reports show this address or name of the bug's entry in a tracker."),
    }
)


def read_expectation(node: Node, project: Project) -> Expectation:
    values = EXPECTATION.read(node, "expect")
    when = values.pop("when", {})
    when["environment"] = _columns_named(when.get("environment", ()), project)
    when["toolchains"] = {name: when.pop(key) for key, name in _RUNTIME_NAMES.items() if key in when}
    details = {each.name: values.pop(each.name) for each in fields(Details) if each.name in values}
    if not details and "outcome" not in values:
        raise node.error("an entry in 'expect' needs an 'outcome'")
    if details and values.get("outcome") == (Outcome.PASS,):
        raise node.error(f"a pass has no '{next(iter(details))}'")
    if "rate" in values and values.get("outcome") == (Outcome.PASS,):
        raise node.error("a pass has no 'rate'; put it in the entry for the failure")
    return Expectation(Condition(**when), details=Details(**details), **values)


def _columns_named(nodes: tuple[Node, ...], project: Project) -> tuple[str, ...]:
    names = []
    for node in nodes:
        wanted = str(node.value)
        found = [name for name in project.environments if is_named(name, wanted)]
        if not found:
            raise node.error(f"unknown environment '{wanted}'{suggest(wanted, project.environments)}")
        names += found
    return tuple(names)

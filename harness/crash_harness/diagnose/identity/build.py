"""Builds a failure's identity from its evidence."""

import re
from dataclasses import replace
from itertools import zip_longest

from crash_harness.diagnose.identity.faults import fault_of
from crash_harness.diagnose.identity.sites import crash_sites, hang_sites, key_of, never_left
from crash_harness.diagnose.identity.values import COMPARES, whole_value
from crash_harness.diagnose.ignored_frames import PANIC, is_host, is_named, library_frames
from crash_harness.diagnose.misuse import gist_of
from crash_harness.diagnose.names import stable_module, stable_symbol
from crash_harness.diagnose.stable_text import NOTICE, TELLING, stable_line, stable_source, stable_values, stable_words
from crash_harness.model.evidence import Evidence
from crash_harness.model.facts import Fact
from crash_harness.model.identity import VERSION, Identity, Site
from crash_harness.model.vocabulary import LOADER_CAUSES, Cause, Outcome
from crash_harness.worker.checking import CHECKSUM_OF_THE_WHOLE

_MOST_METHODS = 3
_MOST_FURTHER_LINES = 4
_MOST_SAMPLED = 200
# These frames identify nothing: the runtime's own, nameless ones, and a scenario's class, whose statements say more.
_TELLS_NOTHING = re.compile(
    r"(java|javax|jdk|sun|com\.sun|CrashScenario)\.|.*\$\$Lambda|.*\(node:|[^(]*(:\d|<anonymous>)"
)
_BARE_ASSERTION = re.compile(r"[\w.]+(: expected: (<true> but was: <false>|<false> but was: <true>|not <null>))?")
# Python 3.14 prints no further than the frame that it puts under a constructor, once it has optimised that call.
_LAST_PRINTED = 'File "__init__", line ???'
_NO_CALLER = "its stack shows only system and interpreter code, and not who called that"
_CHECKS = ("wrong value", "AssertionError")
_GENERIC_EXITS = (1, 255, *range(126, 160))


def identify(evidence: Evidence, cause: Cause | None, said: dict[str, str]) -> Identity:
    """Builds the identity. `said` holds the fields of the abort or loader message, if one was recognised."""
    names = evidence.random_names
    said = {key: _without(names, text) for key, text in said.items()}
    evidence = replace(evidence, detail=_without(names, evidence.detail), last_line=_without(names, evidence.last_line))
    program = evidence.process or ""
    identity = Identity(
        VERSION,
        evidence.outcome,
        cause,
        evidence.signal,
        evidence.step,
        stable_source(evidence.step_label),
        program="" if program in evidence.temporary else stable_module(program),
        callers=_callers(evidence, cause),
        may_have_more_callers=bool(evidence.python_stack) and _LAST_PRINTED in evidence.python_stack[-1],
        sequel=evidence.sequel,
        circumstance=stable_values(evidence.circumstance),
    )
    if evidence.outcome is Outcome.ERROR:
        return replace(identity, message=stable_words(evidence.detail))
    if evidence.outcome is Outcome.LOAD_ERROR:
        return _of_load_error(identity, evidence, said)
    if cause is Cause.REFERENCE_COUNT:
        return replace(identity, message=f"{evidence.kind} loses references")  # The number may depend on the input.
    if evidence.outcome is Outcome.HANG:
        return _of_hang(identity, evidence)
    if evidence.outcome is Outcome.FAIL and cause is None:
        return _with_wrong_value(_of_failed_step(identity, evidence), _reported_value(evidence), evidence)
    identity = replace(identity, sites=crash_sites(evidence, cause), message=abort_message(evidence, cause, said))
    if cause in (Cause.ABORT, Cause.CHECK_FAILURE) and not identity.message:
        identity = replace(identity, last_line=stable_line(evidence.last_line))
    if "column" in said and said.get("gist", "").startswith("assertion"):  # Rust's assert_eq! prints both values.
        identity = _with_wrong_value(identity, f"{said['gist']} {_further_lines(said)}", evidence)
    identity = replace(identity, fault=fault_of(evidence, cause, identity.message))
    identity = replace(identity, called_through=_called_through(evidence, cause))
    weakness = _crash_weakness(identity, evidence)
    if weakness == _NO_CALLER and evidence.command_line:
        return replace(identity, command_line=evidence.command_line)
    return replace(identity, weakness=weakness)


def _reported_value(evidence: Evidence) -> str:
    """Returns the words of a failed step that state a wrong value, if it has any."""
    if evidence.kind in _CHECKS and evidence.exit_code is None:
        return evidence.detail
    lines = evidence.last_line.splitlines()
    if evidence.exit_code is None:
        lines += evidence.detail.splitlines()[:1]
    return "\n".join(filter(COMPARES.search, lines))


def _with_wrong_value(identity: Identity, text: str, evidence: Evidence) -> Identity:
    value = whole_value(text, evidence.during)
    return identity if value in identity.message else replace(identity, wrong_value=value)


def _without(file_names: frozenset[str], text: str) -> str:
    for name in sorted(file_names, key=len, reverse=True):
        text = text.replace(name, "FILE")
    return text


def abort_message(evidence: Evidence, cause: Cause | None, said: dict[str, str]) -> str:
    """Returns the abort message if it tells bugs apart. What an allocator says of a damaged heap is mostly chance."""
    if evidence.misuse:
        return gist_of(evidence.misuse)
    gist = said.get("gist", "")
    more = _further_lines(said)
    if cause is Cause.UNCAUGHT_EXCEPTION:
        return stable_symbol(gist) + stable_words(f"{said.get('what', '')} {more}")
    if "column" in said:  # This is a Rust panic. Unlike its line, its column survives an edit elsewhere.
        stable = stable_values if gist.startswith("assertion") else stable_words
        return f"{stable(f'{gist} {more}')} (column {said['column']})"
    if cause is Cause.CHECK_FAILURE and "expression" in said:
        return stable_source(said["expression"])
    if cause in (Cause.CHECK_FAILURE, Cause.ABORT, Cause.TRAP):
        return stable_words(gist)
    if Fact.SANITIZER in evidence.facts or not library_frames(evidence.frames):
        return stable_words(gist)
    return ""


def _further_lines(said: dict[str, str]) -> str:
    return " ".join(line for line in said.get("more", "").splitlines() if not NOTICE.fullmatch(line))


def managed_callers(stack: tuple[str, ...]) -> tuple[str, ...]:
    return _managed_functions(stack)[:_MOST_METHODS]


def _managed_functions(stack: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the names of the Java methods or JavaScript functions, without their places in the source."""
    names = [frame.partition("(")[0].strip() for frame in stack if not _TELLS_NOTHING.match(frame)]
    return tuple(dict.fromkeys(re.sub(r"(lambda\$\w+)\$\d+", r"\1", name) for name in names))


def _callers(evidence: Evidence, cause: Cause | None) -> tuple[str, ...]:
    if cause is Cause.HEAP_CORRUPTION and not library_frames(evidence.frames) and not evidence.managed_stack:
        return ()  # The interpreter may trip over the damage in any statement.
    return (*managed_callers(evidence.managed_stack), *map(stable_source, evidence.statements))


def _called_through(evidence: Evidence, cause: Cause | None) -> tuple[str, ...]:
    if not evidence.package_calls:
        return ()
    has_library_frames = bool(library_frames(evidence.frames))
    if cause is Cause.HEAP_CORRUPTION and not has_library_frames:
        return ()
    first, *callers = list(dict.fromkeys(call.function for call in evidence.package_calls))[:_MOST_METHODS]
    if not has_library_frames and (statement := evidence.package_calls[0].statement):
        first += f": {stable_source(statement)}"
    return (first, *callers)


def _of_load_error(identity: Identity, evidence: Evidence, said: dict[str, str]) -> Identity:
    if identity.cause in (*LOADER_CAUSES, Cause.DUPLICATE_RUNTIME) and ("module" in said or "symbol" in said):
        return replace(identity, sites=(Site(said.get("symbol"), stable_module(said.get("module", ""))),))
    return replace(identity, message=stable_words(evidence.last_words))


def _of_hang(identity: Identity, evidence: Evidence) -> Identity:
    sites, seen = hang_sites([evidence.frames, *evidence.sampled_frames], evidence.temporary)
    # A thread that waits for a worker is the same wherever the worker is stuck, so the other threads count too.
    others = [hang_sites(stacks, evidence.temporary) for stacks in evidence.other_threads]
    identity = replace(
        identity,
        other_threads=tuple(sorted({key_of(stuck[0]) for stuck, _ in others if stuck})),
        other_sampled=tuple(sorted({key for _, keys in others for key in keys})[:_MOST_SAMPLED]),
    )
    statements = [tuple(map(stable_source, each)) for each in (evidence.statements, *evidence.sampled_statements)]
    functions = map(_managed_functions, (evidence.managed_stack, *evidence.sampled_managed_stacks))
    samples = [(*inner, *outer) for inner, outer in zip_longest(functions, statements, fillvalue=())]
    seen.update(*samples)
    weakness = None if seen or evidence.step_is_one_call else "no stack shows where it hung"
    sampled = tuple(sorted(seen)[:_MOST_SAMPLED])
    return replace(identity, sites=sites, callers=tuple(never_left(samples)), sampled=sampled, weakness=weakness)


def _of_failed_step(identity: Identity, evidence: Evidence) -> Identity:
    if evidence.exit_code is not None:
        words = stable_values(evidence.last_line)
        weakness = None
        if not words and not identity.callers and evidence.exit_code in _GENERIC_EXITS:
            weakness = f"it only ended with exit {evidence.exit_code}, and printed nothing"
        return replace(identity, message=f"exit {evidence.exit_code}: {words}".rstrip(": "), weakness=weakness)
    if evidence.kind in _CHECKS:
        is_anonymous = evidence.managed_stack and not evidence.statements and _BARE_ASSERTION.fullmatch(evidence.detail)
        weakness = "the assertion has no message, and its source is not at hand" if is_anonymous else None
        shown = evidence.detail.partition(CHECKSUM_OF_THE_WHOLE)[0]  # The checksum belongs in `wrong_value`.
        return replace(identity, message=stable_values(shown), weakness=weakness)
    if evidence.kind == "never settled":
        return replace(identity, message=evidence.detail, weakness="nothing shows which promise that is")
    # Further lines are often a stack trace, which changes from release to release.
    first, *rest = [line for line in evidence.detail.splitlines() if line.strip()] or [""]
    kept = rest[:1] if first.rstrip().endswith(":") else []
    kept += [line for line in rest[len(kept) :] if TELLING.search(line)][-_MOST_FURTHER_LINES:]
    return replace(identity, message=stable_words(" ".join([first, *kept, evidence.last_line])))


def _crash_weakness(identity: Identity, evidence: Evidence) -> str | None:
    if Fact.MEMORY_LIMIT in evidence.facts:
        return None
    has_own_frames = bool(library_frames(evidence.frames) or (evidence.misuse and identity.sites))
    is_panic = any(is_named(frame, PANIC) for frame in evidence.frames) and identity.cause is Cause.ABORT
    words = identity.message or identity.last_line
    if not words and (is_panic or identity.cause in (Cause.CHECK_FAILURE, Cause.UNCAUGHT_EXCEPTION)):
        return "the message that says which check failed did not reach the run's output"
    has_a_caller = bool(identity.callers or identity.called_through)
    if has_own_frames or has_a_caller or (words and identity.cause is not Cause.HEAP_CORRUPTION):
        return None
    if evidence.misuse:
        return "the block is the interpreter's, and no stack shows which library misused it"
    if not evidence.frames:
        return "it left neither a stack nor a message"
    if evidence.step_is_one_call or (identity.sites and is_host(evidence.frames[0])):
        return None
    return _NO_CALLER

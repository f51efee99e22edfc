"""Migrates stored failures, by bringing the identities of two releases to one form in which they can be compared.

Release 0.1.0 stored no identities, so one is rebuilt for each side from the frames and the text. Release 0.2.0 stored
identities of version 2, so the newer side is reduced to what that version recorded.
"""

import re
from dataclasses import replace
from functools import lru_cache

from crash_harness.diagnose import messages
from crash_harness.diagnose.identity.build import abort_message, managed_callers
from crash_harness.diagnose.identity.name_migration import version_2_symbol
from crash_harness.diagnose.identity.sites import crash_sites, hang_sites
from crash_harness.diagnose.ignored_frames import is_ignored_frame
from crash_harness.diagnose.last_words import last_words
from crash_harness.diagnose.names import readable_symbol, stable_module
from crash_harness.diagnose.stable_text import ANY_PATH, stable_source, stable_values, stable_words
from crash_harness.model.evidence import Evidence
from crash_harness.model.frame import Frame
from crash_harness.model.identity import FORMER, REBUILT, VERSION, Identity, Site
from crash_harness.model.results import Failure
from crash_harness.model.vocabulary import LOADER_CAUSES, Cause, Outcome

_TRACEBACK_SOURCE = re.compile(r'^  File ".*", line \d+, in <module>\n    (.+)', re.MULTILINE)
_TOLD_BY_MESSAGE = (Cause.ABORT, Cause.CHECK_FAILURE, Cause.UNCAUGHT_EXCEPTION)


def comparable_identities(one: Failure, other: Failure) -> tuple[Identity, Identity]:
    ours, theirs = one.identity, other.identity
    if ours and theirs and ours.version == theirs.version:
        return ours, theirs
    if ours and theirs and {ours.version, theirs.version} == {FORMER, VERSION}:
        return _as_version_2(ours), _as_version_2(theirs)
    return rebuilt_identity(one), rebuilt_identity(other)


def _as_version_2(identity: Identity) -> Identity:
    """Leaves out what version 2 did not record."""
    former = identity.former or identity
    return replace(former, version=FORMER, fault=None, wrong_value="", command_line="", called_through=())


def rebuilt_identity(failure: Failure) -> Identity:
    """Builds an identity from only the evidence that every release stores."""
    outcome = failure.outcome
    if outcome is Outcome.FAIL and failure.cause:
        outcome = Outcome.CRASH  # Release 0.1.0 took a sanitizer's report for a mere failure.
    evidence = Evidence(
        outcome, failure.signal, frames=tuple(_as_stored(each) for each in failure.frames if not each.inlined)
    )
    identity = Identity(REBUILT, outcome, failure.cause, failure.signal, failure.step)
    if failure.cause in LOADER_CAUSES:
        return replace(identity, sites=(Site(failure.symbol, stable_module(failure.module or "")),))
    if outcome is Outcome.HANG:
        return _of_hang(identity, evidence)
    if outcome is not Outcome.CRASH:
        return replace(identity, message=_failure_message(failure), callers=_failed_statement(failure))

    message = ""
    if failure.cause in _TOLD_BY_MESSAGE:
        found = next(messages.search(last_words(failure.output), messages.DEATH_MESSAGES), None)
        message = abort_message(evidence, found.message.cause, found.fields) if found else ""
    weakness = None
    if not failure.frames and not message and failure.cause is not Cause.OUT_OF_MEMORY:
        weakness = "it left neither a stack nor a message"
    callers = managed_callers(_java_stack(failure.crash_log or ""))
    return replace(
        identity, sites=crash_sites(evidence, failure.cause), message=message, callers=callers, weakness=weakness
    )


def _as_stored(frame: Frame) -> Frame:
    fingerprint = ":".join(reversed(frame.place.split("/"))) if frame.place else None
    symbol = readable_symbol(frame.symbol) if frame.symbol and frame.symbol.startswith("_R") else frame.symbol
    return Frame(frame.module, frame.offset, symbol and version_2_symbol(symbol), frame.place, fingerprint=fingerprint)


@lru_cache(maxsize=32)
def _java_stack(crash_log: str) -> tuple[str, ...]:
    from crash_harness.diagnose.logs import hotspot  # This is imported late, since the log readers are slow to import.

    return hotspot.java_stack(crash_log)


def _of_hang(identity: Identity, evidence: Evidence) -> Identity:
    """Identifies a hang by one sample. A waiting thread stays where it is; for a busy one only the entry is sure."""
    sites, seen = hang_sites([evidence.frames], frozenset())
    is_waiting = bool(evidence.frames) and is_ignored_frame(evidence.frames[0])
    return replace(identity, sites=sites if is_waiting else sites[-1:], sampled=tuple(sorted(seen)))


def _failure_message(failure: Failure) -> str:
    if failure.explanation.startswith("CalledProcessError"):
        return _without_numbers("".join(failure.explanation.partition(" exit status ")[:2]))
    if failure.explanation.startswith(("returned ", "AssertionError")) or " exited with " in failure.explanation:
        return stable_values(failure.explanation)
    return _without_numbers(stable_words(failure.explanation.partition(" from the error ")[0]))


def _without_numbers(message: str) -> str:
    text = re.sub(ANY_PATH, "PATH", " ".join(message[:300].split()))
    return re.sub(r"\b(?:0x[0-9a-fA-F]+|\d+)\b", "N", text)[:100].rstrip(" .:")


def _failed_statement(failure: Failure) -> tuple[str, ...]:
    """Returns the statement of a failed assertion, as Python's traceback printed it."""
    if not failure.explanation.startswith("AssertionError"):
        return ()
    return tuple(map(stable_source, _TRACEBACK_SOURCE.findall(failure.output)[-1:]))

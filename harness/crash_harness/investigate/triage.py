"""Finds the distinct crashes in a pasted report, the scenarios that match them, and what to ask the reporter."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from crash_harness.diagnose.classify import classify
from crash_harness.diagnose.identity.compare import Leeway, compare
from crash_harness.diagnose.identity.matching import is_match
from crash_harness.diagnose.ignored_frames import SYSTEM_MODULES
from crash_harness.diagnose.logs import Log
from crash_harness.diagnose.logs.retelling import told_once
from crash_harness.investigate.questions import next_step, questions_about, topics_in
from crash_harness.model.evidence import Evidence
from crash_harness.model.results import Failure, Results
from crash_harness.model.text import listed
from crash_harness.model.vocabulary import LOADER_CAUSES, Cause

_OLD_CPU = "no-avx: {cpu: Nehalem, optional: true}"
_SCRUBBED_HEAP = 'scrubbed-heap: {env: {MALLOC_PERTURB_: "165", MallocScribble: "1"}}'
_GUARDED = "guarded: {checker: guard}"


@dataclass(frozen=True)
class TriagedCrash:
    """One crash in a report, the scenarios that failed in the same way, and what to ask the reporter for."""

    evidence: Evidence
    failure: Failure
    matches: list[str]
    questions: list[str]
    next_step: str | None = None
    cannot_tell: str | None = None  # This says why the lack of a match does not show that the crash is new.

    @property
    def column(self) -> str | None:
        """A column in which the crash is likelier to show, as a line of YAML."""
        if _may_lack_an_instruction(self.failure):
            return None if (self.evidence.arch or "").startswith("arm") else _OLD_CPU
        if self.evidence.misuse:
            return _GUARDED
        return _SCRUBBED_HEAP if self.failure.cause is Cause.HEAP_CORRUPTION else None

    @property
    def environment(self) -> str | None:
        """The suggested column under its `environments` key, ready for the project file."""
        return f"environments:\n  {self.column}" if self.column else None


def triage(log: Log, against: Results | None) -> list[TriagedCrash]:
    pasted = topics_in(log.text) if log.crashes else frozenset()
    triaged = []
    for evidence in told_once(log.crashes):
        failure = classify(evidence)
        questions = questions_about(evidence, failure, pasted, _may_lack_an_instruction(failure))
        matches = _scenarios_with(partial(is_match, failure), against) if against else []
        doubt = _why_it_cannot_tell(failure, against) if against and not matches else None
        triaged.append(TriagedCrash(evidence, failure, matches, questions, next_step(evidence, failure, pasted), doubt))
    return triaged


def _scenarios_with(fits: Callable[[Failure], bool], results: Results) -> list[str]:
    return sorted({cell.scenario for cell in results.cells if any(map(fits, cell.findings))})


def _why_it_cannot_tell(failure: Failure, against: Results) -> str | None:
    """Returns why a crash that matches no scenario may still be the bug of one, or None if its evidence is enough."""
    if not is_match(failure, failure):  # Not even a scenario with the very same evidence would match.
        return "the report has no function, place in the code, message or caller that tells this crash from others"
    if not _is_told_alike_anywhere(failure):
        return "the report names no native function, and its caller or address may differ in another program or build"
    if alike := _scenarios_with(lambda seen: compare(failure, seen, Leeway.EVIDENCE).same, against):
        return f"nothing tells this crash from that of {listed(alike)}, but they share no function, message or caller"
    return None


def _is_told_alike_anywhere(failure: Failure) -> bool:
    """Says whether the evidence has something that the same bug would show in any program and in any build."""
    identity = failure.identity
    assert identity
    if failure.cause in (*LOADER_CAUSES, Cause.UNSUPPORTED_INSTRUCTION):
        return True
    has_own_message = bool(identity.message) and failure.cause is not Cause.HEAP_CORRUPTION
    return has_own_message or any(site.name for site in identity.sites[:1])


def _may_lack_an_instruction(failure: Failure) -> bool:
    if failure.cause is Cause.UNSUPPORTED_INSTRUCTION:
        return True
    if failure.signal != "SIGILL" or failure.cause is not Cause.UNKNOWN:
        return False
    # macOS's own libraries suit its CPUs, so an illegal instruction in one of them is a trap.
    module = failure.module or ""
    is_apples = module.endswith(".dylib") and (module.startswith("libswift") or SYSTEM_MODULES.fullmatch(module))
    return not is_apples

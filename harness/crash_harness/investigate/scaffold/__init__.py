"""Writes a first scenario from a report's crash, code and versions, without running anything in the report."""

import re
from dataclasses import dataclass, replace

from crash_harness.diagnose.identity.build import managed_callers
from crash_harness.diagnose.names import LIBRARY_FILE, same_module, stable_module
from crash_harness.diagnose.rules import is_loading
from crash_harness.documents.document import ITEM_A_LINE, Node, dump_document, parse_document
from crash_harness.investigate.scaffold.choice import ChosenCode, chosen_code
from crash_harness.investigate.scaffold.examples import examples_in
from crash_harness.investigate.scaffold.languages import LANGUAGES, PYTHON, languages_behind
from crash_harness.investigate.scaffold.snippets import snippets_in
from crash_harness.investigate.scaffold.steps import completed
from crash_harness.investigate.scaffold.variables import ReportedVariables, variables_in
from crash_harness.investigate.scaffold.versions import best_mentions, gaps_about_imports, releases_in
from crash_harness.investigate.titles import SCAFFOLD_TITLE
from crash_harness.investigate.triage import TriagedCrash
from crash_harness.model.errors import BadInput
from crash_harness.model.plan import Project
from crash_harness.model.results import Failure
from crash_harness.model.text import one_line, printable
from crash_harness.model.vocabulary import Cause, Outcome
from crash_harness.runtimes.reported import PastedReport, ReportedReleases
from crash_harness.spec.scenario import read_scenarios

READ_FIRST = "Read the code before you run it: it comes from the report, nothing has run it, and nothing sandboxes it."
_MOST_TEXT = 1 << 20
_MOST_LINES_OF_THE_MODULE = 50
# These faults happen in the call that is at fault, and not wherever damage or a lack of something is noticed.
_IN_THE_CALL = (Cause.UNKNOWN, Cause.NULL_DEREFERENCE, Cause.BAD_ADDRESS, Cause.BUS_ERROR)


@dataclass(frozen=True)
class Scaffold:
    """The text of a scenario file, and what to tell the user who asked for it."""

    text: str
    warning: str | None
    gaps: tuple[str, ...]
    stand_ins: tuple[str, ...]  # The project has these releases, which can be tried for want of the reported ones.
    cpu: str | None  # The steps can show the crash only on this emulated CPU.


@dataclass(frozen=True)
class _Attempt:
    """What a scaffold does, and with which releases. Each step is its key and its text."""

    language: str
    steps: list[tuple[str, str]]
    releases: ReportedReleases
    gaps: list[str]
    has_reported_code: bool


def scaffold(crash: TriagedCrash | None, project: Project, text: str) -> Scaffold | None:
    """Returns a scenario made from the report, or None if the report has neither a crash nor code."""
    report = _pasted_report(crash, project, text)
    behind = languages_behind(report)
    snippets = snippets_in(report.text)
    variables = variables_in(report.text, {line for snippet in snippets for line in snippet.lines})
    warning = None
    if chosen := chosen_code(snippets, behind, report):
        written = _written(_with_code(chosen, behind, report), crash, report, variables, READ_FIRST)
        try:
            document = parse_document(written.text.encode(), "steps")
            read_scenarios(project.root / "scaffold.yaml", "scaffold", project, document)
            return written
        except BadInput as error:
            warning = f"The report's code was left out, as it makes no valid step: {one_line(str(error))}"
    if crash is None:
        return None
    return _written(_without_code(crash, behind[0] if behind else PYTHON, report), crash, report, variables, warning)


def release_to_blame(crash: TriagedCrash, project: Project, text: str) -> str | None:
    """Returns the reporter's release of the package that the diagnosis names, if the report leaves no doubt of it."""
    report = _pasted_report(crash, project, text)
    language = LANGUAGES[next(iter(languages_behind(report)), PYTHON)]
    libraries = [crash.failure.module or "", *LIBRARY_FILE.findall(crash.evidence.last_words)]
    diagnosis = " ".join([*libraries, crash.failure.explanation, *crash.evidence.python_stack]).lower()
    mentions = [
        mention
        for package, best in best_mentions(report, language, "").items()
        if re.split(r"[-_]", re.split(r"[:/]", package)[-1])[0].removesuffix("jni") in diagnosis
        for mention in best
    ]
    if len({(each.package, each.version) for each in mentions}) != 1:
        return None
    fullest = max(mentions, key=lambda each: len(each.requirement))  # It has the classifier, if any mention has one.
    return None if fullest.is_guess or "SNAPSHOT" in fullest.version else fullest.requirement


def _pasted_report(crash: TriagedCrash | None, project: Project, text: str) -> PastedReport:
    text = text[:_MOST_TEXT].replace("\0", "").replace("\r\n", "\n").lstrip("\ufeff\ufffd")
    # A browser copies indentation as no-break spaces, which no compiler takes.
    report = PastedReport(
        text.replace("\xa0", " ").replace("\u200b", ""), project, examples=tuple(examples_in(project))
    )
    if crash is None:
        return report
    evidence = crash.evidence
    texts = [*evidence.python_stack, *evidence.managed_stack, evidence.last_words]
    texts += [f"{frame.module or ''} {frame.symbol or ''}" for frame in evidence.frames]
    if module := crash.failure.module:
        texts += [line for line in report.text.split("\n") if module in line][:_MOST_LINES_OF_THE_MODULE]
    return replace(report, evidence=evidence, crash_text="\n".join(texts))


def _with_code(chosen: ChosenCode, behind: list[str], report: PastedReport) -> _Attempt:
    code = "\n".join(snippet.readings[chosen.key].code for snippet in chosen.snippets)
    releases = releases_in(report, LANGUAGES[chosen.key], code)
    steps, gaps = completed(chosen, report, releases.requirements + releases.stand_ins)
    gaps += gaps_about_imports(LANGUAGES[chosen.key], steps, releases)
    if behind and chosen.key not in behind:
        gaps.append(f"The crash looks like one of a {behind[0]} program, but the report's only code is {chosen.key}.")
    return _Attempt(chosen.key, [(chosen.key, f"{step}\n") for step in steps], releases, gaps, has_reported_code=True)


def _without_code(crash: TriagedCrash, key: str, report: PastedReport) -> _Attempt:
    """Returns steps that load the library, since that is all that a report without code shows was done."""
    releases = releases_in(report, LANGUAGES[key], "")
    loading = LANGUAGES[key].loading_steps(report, releases.requirements + releases.stand_ins)
    library = _library_for(crash.failure, report.project)
    steps = []
    if library and (key == PYTHON or not loading):
        steps = [("load", library)]
    elif loading:
        steps = [(loading.key, step) for step in loading.steps]
    gaps = gaps_about_imports(LANGUAGES[key], [code for kind, code in steps if kind != "load"], releases)
    if not (steps and (is_loading(crash.evidence) or crash.failure.outcome is Outcome.LOAD_ERROR)):
        advice = "If loading the library does not crash, put" if steps else "Put"
        last_key = loading.key if loading else key
        steps.append((last_key, LANGUAGES[last_key].unfinished_step))
        gaps.append(f"No code was found in the report. {advice} the calls that crash in step {len(steps)}.")
    return _Attempt(key, steps, releases, gaps, has_reported_code=False)


def _written(
    attempt: _Attempt,
    crash: TriagedCrash | None,
    report: PastedReport,
    variables: ReportedVariables,
    warning: str | None,
) -> Scaffold:
    gaps = tuple(one_line(gap, 400) for gap in (*attempt.gaps, *attempt.releases.gaps, *variables.gaps))
    document = {"title": _text(f"{SCAFFOLD_TITLE}: {crash.failure.signature}" if crash else SCAFFOLD_TITLE)}
    if attempt.releases.requirements:
        document["crashed_with"] = Node([_text(requirement) for requirement in attempt.releases.requirements])
    if variables.kept:
        document["env"] = Node({name: Node(value) for name, value in variables.kept.items()})
    facts = LANGUAGES[attempt.language].toolchains(report) | {"os": report.evidence.os, "arch": report.evidence.arch}
    reported = {key: _text(value) for key, value in facts.items() if value}
    document["reported"] = Node(
        reported | ({"gaps": Node([_text(gap) for gap in gaps], style=ITEM_A_LINE)} if gaps else {})
    )
    # Characters that could hide a line from its reader are spelt out.
    steps = [{key: Node(printable(code)) if "\n" in code else _text(code)} for key, code in attempt.steps]
    document["steps"] = Node([Node(step) for step in steps])
    if crash:
        document["expect"] = Node([_expectation(crash, report, loads_library=attempt.steps[0][0] == "load")])
    notes = [READ_FIRST] if attempt.has_reported_code else []
    notes += _notes(crash) if crash else []
    text = "".join(f"# {note}\n" for note in notes) + dump_document(Node(document))
    # Merely loading a library raises SIGILL only on a CPU that lacks one of its instructions.
    cpu = re.search(r"cpu: (\w+)", crash.column or "") if crash and not attempt.has_reported_code else None
    return Scaffold(text, warning, gaps, attempt.releases.stand_ins, cpu[1] if cpu else None)


def _expectation(crash: TriagedCrash, report: PastedReport, loads_library: bool) -> Node:
    failure = crash.failure
    established = {
        "outcome": failure.outcome,
        "signal": failure.signal,
        "cause": failure.cause if failure.cause is not Cause.UNKNOWN else None,
        "phase": "load" if is_loading(crash.evidence) and loads_library else None,
        "module": stable_module(failure.module) if failure.module and not failure.symbol else None,
        "symbol": failure.symbol,
        "called_from": _native_method(crash, report),
        "reason": failure.explanation,
    }
    return Node({key: _text(value) for key, value in established.items() if value})


def _native_method(crash: TriagedCrash, report: PastedReport) -> str | None:
    """Returns the binding's Java method that crashed, if no symbol tells this crash from any other of its cause."""
    evidence = crash.evidence
    if crash.failure.symbol or crash.failure.cause not in _IN_THE_CALL or evidence.managed_runtime:
        return None
    method = next(iter(managed_callers(evidence.managed_stack)), "")
    is_stable = any(language.is_of_a_library(method, report) for language in LANGUAGES.values())
    return method if is_stable and not is_loading(evidence) else None


def _notes(crash: TriagedCrash) -> list[str]:
    """Returns comments for the file. They never quote the report, whose text could end a comment."""
    if not crash.environment:
        return []
    return ["To reproduce it, try this column in crash-harness.yaml:", *crash.environment.split("\n")]


def _text(value: str) -> Node:
    text = one_line(value, 400)
    return Node(text, style="" if isinstance(Node(text, style="").typed, str) else '"')


def _library_for(failure: Failure, project: Project) -> str | None:
    stem = stable_module(failure.module or "").removeprefix("lib")
    for name, library in project.libraries.items():
        if stem.partition("_")[0] == name:
            return name
        if library.path and same_module(library.path.rpartition("/")[2], failure.module):
            return name
    return None

"""Renders a Markdown bug report for the library's own tracker, with this machine's paths taken out."""

import platform
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from crash_harness.diagnose.ignored_frames import library_frames
from crash_harness.investigate.bisect.notes import BisectNote
from crash_harness.investigate.export import files_beside
from crash_harness.investigate.titles import own_title
from crash_harness.investigate.trials import Trial
from crash_harness.judge.statistics import Rate
from crash_harness.model.frame import Frame
from crash_harness.model.results import Failure
from crash_harness.model.setup import Setup
from crash_harness.model.text import one_line, printable
from crash_harness.report import wording
from crash_harness.report.local_paths import SOMEWHERE, LocalPaths
from crash_harness.report.markdown import escaped
from crash_harness.report.stacks import frame_text, managed_heading
from crash_harness.runtimes.runtime import Reproducer
from crash_harness.system.host import OS

_MOST_FRAMES = 30
_MOST_OUTPUT_LINES = 15


@dataclass(frozen=True)
class Report:
    """The contents of a bug report. `is_verified` says whether the reproducer failed as the scenario does."""

    trial: Trial
    failure: Failure
    setup: Setup
    language: str
    file_name: str
    reproducer: Reproducer
    is_verified: bool
    bisect_notes: Sequence[BisectNote]


def render_upstream(report: Report) -> str:
    clean = LocalPaths(report.trial.scenario, report.setup)
    failure, trial = report.failure, report.trial
    steps = [step.label for step in trial.scenario.steps]
    blocks = [f"# {escaped(clean(wording.headline(failure)))}"]
    if title := own_title(trial.scenario):
        blocks.append(escaped(clean(title)))
    facts = [("What happens", failure.explanation), ("When", wording.when_text(failure, steps))]
    facts += [("Libraries", text) for text in wording.copies_texts(failure)]
    facts += [("Rate", Rate(failure.count, trial.runs).describe()), *_releases(report)]
    blocks.append(_listed(facts, clean))

    code = clean.in_code(report.reproducer.text)
    blocks += ["## Reproducer", _about_the_reproducer(report, code), _fenced(code, report.language)]
    blocks += ["## Versions and platform", _listed(list(_versions(report)), clean)]
    for title, lines in _evidence(failure):
        if lines:
            blocks += [f"## {title}", _fenced(clean(_in_the_reproducer("\n".join(lines), report)), "text")]
    return "\n\n".join(blocks) + "\n"


def _in_the_reproducer(text: str, report: Report) -> str:
    """Names the reproducer in place of the scenario's file, which the reader lacks, and drops that file's lines."""
    scenario = report.trial.scenario
    if scenario.is_test:
        return text
    place = rf"""{re.escape(str(scenario.path))}(?:(")(?:, line [\d:]+)?|(?::\d+)*)"""
    return re.sub(place, rf"{report.file_name}\1", text)


def _listed(facts: Sequence[tuple[str, str | None]], clean: LocalPaths) -> str:
    return "\n".join(f"- {escaped(label)}: {escaped(clean(text))}" for label, text in facts if text)


def _fenced(text: str, language: str) -> str:
    """Returns a code block whose fence has more backticks than any run of them in the text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def _about_the_reproducer(report: Report, code: str) -> str:
    sentences = [f"Save this as `{report.file_name}`. Its opening comment says how to run it."]
    if SOMEWHERE in code:
        sentences.append(f"Change each `{SOMEWHERE}` to suit your machine.")
    if not report.is_verified:
        sentences.append("**Run by itself, it did not fail in the same way.**")
    for part in report.reproducer.left_out:
        sentences.append(escaped(f"It leaves out {f'step {part.step}' if part.step else part.what}."))
    if beside := files_beside(report.trial.scenario):
        sentences.append(escaped(f"It imports {', '.join(beside)}, which this report does not hold."))
    return " ".join(sentences)


def _releases(report: Report) -> Iterator[tuple[str, str]]:
    for subject, before, after, is_gone, undecided, replaced_by in report.bisect_notes:
        text = f"{subject} {after}; {before} {'has' if is_gone else 'does not have'} the crash".lstrip()
        if undecided:
            text += f", and {', '.join(undecided)} could not be tried"
        if replaced_by:
            yield "Replaced by another failure in", text
            yield "Fails there with", replaced_by
        else:
            yield "Fixed in" if is_gone else "First bad release", text
    if all(note.is_gone for note in report.bisect_notes):
        yield "First bad release", "not known"
    if crashed_with := report.trial.scenario.crashed_with:
        yield "Reported to crash with", " ".join(crashed_with)


def _versions(report: Report) -> Iterator[tuple[str, str | None]]:
    column = report.setup.column
    system = f"macOS {platform.mac_ver()[0]}" if OS == "macos" else " ".join(platform.libc_ver())
    yield "Platform", f"{column.platform}, {system}".rstrip(", ")
    yield "CPU", f"{column.cpu}, emulated by QEMU" if column.emulated else column.cpu
    if report.language == "python":
        yield "Python", column.interpreter_build
    yield from column.runtimes.items()
    yield "Checker", column.checker
    yield "Stress", column.stress
    for name in report.trial.scenario.libraries:
        file = column.libraries[name]
        yield one_line(Path(file.path or name).name), f"{file.version or 'no version'}, SHA-256 {file.sha256}"
    yield from _packages(report).items()


def _packages(report: Report) -> dict[str, str]:
    """Returns the versions of the packages that may matter to the bug.

    Whatever was installed for the column counts. The harness's own Python also has many packages that have nothing to
    do with the scenario, so one of those counts only if the reproducer names it.
    """
    packages = report.setup.column.packages
    if report.setup.has_own_packages:
        return packages
    words = set(re.findall(r"[\w-]+", report.reproducer.text.lower()))
    added = {name for installed in report.setup.installed.values() for name in installed.packages}
    return {name: version for name, version in packages.items() if name in added or name.replace("-", "_") in words}


def _evidence(failure: Failure) -> Iterator[tuple[str, Sequence[str]]]:
    yield "Stack", _numbered(failure.frames)
    yield "The allocation that was made to fail", _numbered(failure.refused_at)
    yield "The block was allocated at", _numbered(failure.allocated_at)
    yield "It was freed at", _numbered(failure.freed_at)
    yield managed_heading(failure), failure.managed_stack[:_MOST_FRAMES]
    yield "Python stack", failure.python_stack[:_MOST_FRAMES]
    yield "Last output", failure.output.rstrip().splitlines()[-_MOST_OUTPUT_LINES:]


def _numbered(frames: Sequence[Frame]) -> list[str]:
    """Returns the numbered frames, with repeats folded and without the interpreter's frames below the library's."""
    own = library_frames(frames)
    last = max((index for index, frame in enumerate(frames) if frame in own), default=len(frames))
    lines = []
    for text, group in groupby(enumerate(frames[: last + 1]), lambda numbered: frame_text(numbered[1])):
        first, *rest = (index for index, _ in group)
        lines.append(f"#{first} to #{rest[-1]} {text}" if rest else f"#{first} {text}")
    is_whole = last + 1 >= len(frames) and len(lines) <= _MOST_FRAMES
    return lines if is_whole else [*lines[:_MOST_FRAMES], "..."]

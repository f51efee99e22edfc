"""Writes the report of each night that a bug links to, beside the history's own page.

A night's original report may be on another machine, in several parts, or long deleted. So the history makes the report
again from the night's results, and its links hold wherever its directory is moved.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path
from urllib.parse import urlencode

from crash_harness.judge.gate import Decision, decide
from crash_harness.judge.history.bugs import History
from crash_harness.judge.history.cell_bugs import CellBug
from crash_harness.judge.history.kept import was_cut_down
from crash_harness.judge.merging import merge
from crash_harness.model.errors import BadInput, Trouble
from crash_harness.model.results import Cell, CellKey, Results
from crash_harness.model.text import plural, printable
from crash_harness.report import wording
from crash_harness.report.history.phrases import Phrases
from crash_harness.report.ownership import is_own_night_page
from crash_harness.report.page import render_page
from crash_harness.report.storage import write_file

MOST_BUGS = 300  # The history's page shows this many bugs, and only those get the pages of their nights.

_DIRECTORY = "night-reports"
_FILE_NAME = re.compile(r"\d{8}-\d{6}(-\d+)?\.html")
_WHOLE_PAGES = 7  # Older pages have only the rows that are linked to, so that a year of nights stays small.
_CUT_DOWN = "this night comes from the history branch, which keeps no output, crash logs or registers"

Loaders = Mapping[str, Callable[[], Results]]  # These read each of a night's `sources` again.


@dataclass(frozen=True)
class NightLinks:
    """The address of each linked cell in its night's page, relative to the history's directory."""

    addresses: dict[tuple[int, CellKey], str]

    def to(self, bug: CellBug, night: int) -> str | None:
        return self.addresses.get((night, bug.cell_history.key))


@dataclass(frozen=True)
class _NightDecision(Decision):
    """A night's decision, whose headline also says which night it is."""

    title: str

    @property
    def headline(self) -> str:
        return self.title


def write_night_pages(phrases: Phrases, loaders: Loaders, out: Path, gaps: list[str]) -> NightLinks:
    """Writes one page at a time, and removes the pages that an earlier history needed and this one does not."""
    history = phrases.history
    linked = _linked_cells(history)
    names = _file_names(history)
    files = {night: out / _DIRECTORY / names[night] for night in linked}
    _refuse_foreign_files(out / _DIRECTORY, list(files.values()))
    addresses = {}
    for age, night in enumerate(sorted(linked, reverse=True)):
        try:
            results = merge([loaders[source]() for source in history.nights[night].sources])
        except BadInput as error:
            gaps.append(f"the report of {phrases.dates[night]} was not written: {error}")
            continue
        decision = _decision_of(results, phrases.night(night))
        if age >= _WHOLE_PAGES:
            decision = _excerpt(decision, {scenario for scenario, *_ in linked[night]})
        write_file(files[night], render_page(decision))
        for key, fragment in _fragments(decision.results, linked[night]):
            addresses[night, key] = f"{_DIRECTORY}/{names[night]}#{fragment}"
    _remove_other_pages(out / _DIRECTORY, set(files.values()))
    return NightLinks(addresses)


def _linked_cells(history: History) -> dict[int, set[CellKey]]:
    """Returns the cells to link to by night: where each bug was first seen, and where each cell last had it."""
    linked = defaultdict(set)
    for bug in history.bugs[:MOST_BUGS]:
        linked[bug.earliest.first_seen].add(bug.earliest.cell_history.key)
        for cell_bug in bug.cell_bugs:
            linked[cell_bug.last_seen].add(cell_bug.cell_history.key)
    # The other bugs cost nothing more if the latest night has them, since that night's page is whole.
    latest = len(history.nights) - 1
    for bug in history.bugs[MOST_BUGS:]:
        for cell_bug in bug.cell_bugs:
            if cell_bug.last_seen == latest:
                linked[latest].add(cell_bug.cell_history.key)
    return linked


def _file_names(history: History) -> list[str]:
    """Names each night by its start, so that a link still holds after later nights are added."""
    names = []
    uses: Counter[str] = Counter()
    for night in history.nights:
        start = f"{night.time.astimezone(UTC):%Y%m%d-%H%M%S}"
        uses[start] += 1
        names.append(f"{start}-{uses[start]}.html" if uses[start] > 1 else f"{start}.html")
    return names


def _decision_of(results: Results, night: str) -> Decision:
    has_several_runs = sum(bool(part.started) for part in results.plan) > 1
    if was_cut_down(results):  # What is left of a cell's evidence would make its pass look unproven.
        results = replace(results, cells=tuple(replace(cell, evidence=None) for cell in results.cells))
    decision = decide(results, whole=has_several_runs)  # A single run is judged as it judged itself.
    headline = decision.headline
    if was_cut_down(results):
        # The gate's notes would draw false conclusions from the evidence that was left out.
        decision = replace(decision, notes=(_CUT_DOWN,))
        headline = headline if decision.blocking else "no stored cell blocks"
    return _NightDecision(**vars(decision), title=f"Night of {night}: {headline}")


def _excerpt(decision: Decision, scenarios: set[str]) -> Decision:
    def among(cells: tuple[Cell, ...]) -> tuple[Cell, ...]:
        return tuple(cell for cell in cells if cell.scenario in scenarios)

    results = replace(decision.results, cells=among(decision.results.cells))
    if results.cells == decision.results.cells:
        return decision
    note = (
        f"this page shows and counts only the rows that the history links to, with {len(results.cells):,} of the "
        f"night's {plural(len(decision.results.cells), 'cell')}; the headline is that of the whole night"
    )
    return replace(
        decision,
        results=results,
        blocking=among(decision.blocking),
        incomplete=among(decision.incomplete),
        notes=(note, *decision.notes),
    )


def _fragments(results: Results, keys: set[CellKey]) -> Iterator[tuple[CellKey, str]]:
    """Yields each cell's address within the page. A history's key has no Python unless several ran side by side."""
    labels = wording.column_labels(results)
    for cell in results.cells:
        key = cell.key if cell.key in keys else (*cell.key[:3], "")
        if key in keys:
            yield key, urlencode({"scenario": printable(cell.scenario), "column": labels[cell.column]})


def _refuse_foreign_files(directory: Path, files: list[Path]) -> None:
    foreign = [file for file in files if (file.exists() or file.is_symlink()) and not is_own_night_page(file)]
    if files and directory.exists() and not directory.is_dir():
        foreign = [directory]
    if foreign:
        raise BadInput(
            f"crash-harness did not write {foreign[0]}, and will not replace it; "
            "give the history a directory of its own with --out, or move what is yours"
        )


def _remove_other_pages(directory: Path, wanted: set[Path]) -> None:
    for file in directory.glob("*.html"):
        if file not in wanted and _FILE_NAME.fullmatch(file.name) and is_own_night_page(file):
            try:
                file.unlink(missing_ok=True)
            except OSError as error:
                raise Trouble(f"cannot remove {file}: {error.strerror}") from None

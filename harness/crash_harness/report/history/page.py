"""Renders a history's index.html, which has no script and needs no network."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from crash_harness.judge.history.bugs import DistinctBug
from crash_harness.judge.history.cell_bugs import BugStatus, CellBug, CellHistory
from crash_harness.judge.history.trends import RunCount
from crash_harness.judge.statistics import interval, percent
from crash_harness.model.text import one_line, plural, printable
from crash_harness.report import wording
from crash_harness.report.history import bug_facts
from crash_harness.report.history.night_pages import MOST_BUGS, NightLinks
from crash_harness.report.history.phrases import Phrases
from crash_harness.report.lines import Line
from crash_harness.report.templates import render_template

_MOST_CELLS = 50  # This applies to each bug.
_MOST_CHARTS = 300  # The bugs share these equally, since the chart of a year takes about 10 kB.
_MOST_CHARTS_OF_A_BUG = 8
_FRAMES = 12
_NIGHTS_IN_FIGURES = 14
_MOST_RULED = 60  # More nights than this are too narrow for a line between them.
_STRIP_HEIGHTS = {"clean": 25, "some": 60, "all": 100}  # The heights differ so that colour is never the only sign.


class _Picture(NamedTuple):
    """An SVG drawing that is 100 units high and one unit wide for each night."""

    label: str
    paths: dict[str, str]  # The keys are CSS classes.


class _NightLink(NamedTuple):
    """A link to a cell in the page of a night."""

    date: str
    address: str


class _CellDetails(NamedTuple):
    """The course of a bug in one cell."""

    chart: _Picture
    story: list[Line]
    figures: list[tuple[str, str, str]]  # Each has a night, its failed runs and their rate.


class _CellOfBug(NamedTuple):
    """What the page shows of one cell beneath its bug."""

    name: str
    status: BugStatus
    state: str
    rerun: str
    link: _NightLink | None
    details: _CellDetails | None


class _BugArticle(NamedTuple):
    """What the page shows of one bug."""

    status: BugStatus
    trend: str
    title: str
    facts: list[Line]
    rerun: str
    link: _NightLink | None
    first_link: _NightLink | None
    cell_count: int
    cells: list[_CellOfBug]
    cells_left_out: int


class _CellStrip(NamedTuple):
    """What the page shows of one cell."""

    place: str
    bug_number: int | None
    strip: _Picture


def render_history(phrases: Phrases, links: NightLinks, gaps: Sequence[str]) -> Iterator[str]:
    history = phrases.history
    nights = len(phrases.dates)
    heading, news = phrases.news()
    shown = history.bugs[:MOST_BUGS]
    charts = min(_MOST_CHARTS_OF_A_BUG, _MOST_CHARTS // max(1, len(shown)))
    numbers = {each.cell_history.key: n for n, bug in reversed(list(enumerate(shown))) for each in bug.cell_bugs}
    cells = sorted(history.cell_histories, key=lambda cell: numbers.get(cell.key, MOST_BUGS))
    return render_template(
        "history/page.html",
        status=shown[0].status if shown else BugStatus.GONE,
        headline=phrases.headline,
        period=phrases.period,
        gaps=[one_line(gap, 2000) for gap in gaps],
        news_heading=heading,
        news=[one_line(line, 2000) for line in news],
        dates=phrases.dates,
        rules="".join(f"M{night} 0V100" for night in range(1, nights)) if nights <= _MOST_RULED else "",
        bugs=(_article(bug, phrases, links, charts) for bug in shown),
        bug_count=len(shown),
        bugs_left_out=len(history.bugs) - len(shown),
        cells=(_CellStrip(phrases.place(cell.key), numbers.get(cell.key), _strip(cell, nights)) for cell in cells),
        no_rerun=bug_facts.NO_RERUN,
        plural=plural,
    )


def _article(bug: DistinctBug, phrases: Phrases, links: NightLinks, charts: int) -> _BugArticle:
    def link(cell_bug: CellBug, night: int) -> _NightLink | None:
        address = links.to(cell_bug, night)
        return _NightLink(phrases.dates[night], address) if address else None

    cells = [
        _CellOfBug(
            name=name,
            status=each.status,
            state=bug_facts.state_text(each, phrases),
            rerun=printable(each.occurrence.rerun or ""),
            link=link(each, each.last_seen),
            details=_details(each, phrases) if number < charts else None,
        )
        for number, (name, each) in enumerate(bug_facts.cell_names(bug, phrases)[:_MOST_CELLS])
    ]
    first_link = link(bug.earliest, bug.earliest.first_seen)
    return _BugArticle(
        status=bug.status,
        trend=bug_facts.trend_word(bug),
        title=wording.summary(bug.leading.occurrence.failure),
        facts=[*bug_facts.story(bug, phrases), *bug_facts.evidence(bug.leading, _FRAMES)],
        rerun=cells[0].rerun,
        link=cells[0].link,
        first_link=first_link if first_link != cells[0].link else None,
        cell_count=bug.cell_count,
        cells=cells,
        cells_left_out=len(bug.cell_bugs) - len(cells),
    )


def _details(bug: CellBug, phrases: Phrases) -> _CellDetails:
    samples = bug.samples()
    figures = [
        (phrases.night(sample.night), f"{sample.failed:,} of {sample.runs:,}", _rate(sample))
        for sample in reversed(samples[-_NIGHTS_IN_FIGURES:])
    ]
    return _CellDetails(_chart(samples), bug_facts.cell_story(bug, phrases), figures)


def _rate(sample: RunCount) -> str:
    low, high = interval(sample.failed, sample.runs)
    low = low if sample.failed else 0
    return f"{percent(sample.failed / sample.runs)} (95% interval {percent(low)} to {percent(high)})"


def _chart(samples: Sequence[RunCount]) -> _Picture:
    intervals = [interval(sample.failed, sample.runs) for sample in samples]
    top = max(each.high for each in intervals)
    bands: list[str] = []
    clean_bands: list[str] = []
    marks = []
    for sample, (low, high) in zip(samples, intervals, strict=True):
        band = f"M{sample.night} {100 - 100 * high / top:.0f}h1V{100 - 100 * low / top:.0f}h-1z"
        (bands if sample.failed else clean_bands).append(band)
        marks.append(f"M{sample.night} {100 - 100 * sample.failed / sample.runs / top:.0f}h1")
    paths = {"band": "".join(bands), "doubt": "".join(clean_bands), "mark": "".join(marks)}
    return _Picture(f"Rate each night and its 95% interval, from 0 to {percent(top)}", paths)


def _strip(cell_history: CellHistory, nights: int) -> _Picture:
    """Draws a cell's nights. Alike nights in a row are one shape, so a quiet year is as small as a quiet week."""

    def state_of(night: int) -> str | None:
        cell_result = cell_history.cell_results.get(night)
        if cell_result is None:
            return None
        if cell_result.failed == cell_result.runs:
            return "all"
        return "some" if cell_result.failed else "clean"

    paths = dict.fromkeys(_STRIP_HEIGHTS, "")
    for state, group in groupby(range(nights), state_of):
        numbers = list(group)
        if state:
            paths[state] += f"M{numbers[0]} 100v-{_STRIP_HEIGHTS[state]}h{len(numbers)}V100z"
    failing = sum(cell_result.failed > 0 for cell_result in cell_history.cell_results.values())
    return _Picture(f"failed on {failing:,} of {plural(len(cell_history.cell_results), 'night')}", paths)

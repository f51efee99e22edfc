"""Renders a history's index.html, which has no script and needs no network."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from crash_harness.judge.history.bugs import Bug, CellHistory
from crash_harness.judge.history.trends import RunCount
from crash_harness.judge.statistics import interval, percent
from crash_harness.model.text import one_line, plural
from crash_harness.report.history.phrases import Phrases, bug_text, latest_text
from crash_harness.report.templates import render_template

_MOST_BUGS = 300
_NIGHTS_IN_FIGURES = 14
_MOST_RULED = 60  # More nights than this are too narrow for a line between them.
_STRIP_HEIGHTS = {"clean": 25, "some": 60, "all": 100}  # The heights differ so that colour is never the only sign.


class _Picture(NamedTuple):
    """An SVG drawing that is 100 units high and one unit wide for each night."""

    label: str
    paths: dict[str, str]  # The keys are CSS classes.


class _BugArticle(NamedTuple):
    """What the page shows of one bug."""

    trend: str
    place: str
    text: str
    facts: list[tuple[str, str]]
    chart: _Picture
    figures: list[tuple[str, str, str]]  # Each has a night, its failed runs and their rate.


class _CellStrip(NamedTuple):
    """What the page shows of one cell."""

    place: str
    bug_number: int | None
    strip: _Picture


def render_history(phrases: Phrases, gaps: Sequence[str]) -> Iterator[str]:
    history = phrases.history
    nights = len(phrases.dates)
    heading, news = phrases.news()
    shown = history.bugs[:_MOST_BUGS]
    links = {bug.cell_history.key: number for number, bug in reversed(list(enumerate(shown)))}
    cells = sorted(history.cell_histories, key=lambda cell: links.get(cell.key, _MOST_BUGS))
    return render_template(
        "history/page.html",
        headline=phrases.headline,
        since=heading,
        news=[one_line(line, 2000) for line in (*news, *gaps)],
        dates=phrases.dates,
        rules="".join(f"M{night} 0V100" for night in range(1, nights)) if nights <= _MOST_RULED else "",
        bugs=(_article(bug, phrases) for bug in shown),
        bugs_left_out=len(history.bugs) - len(shown),
        cells=(_CellStrip(phrases.place(cell.key), links.get(cell.key), _strip(cell, nights)) for cell in cells),
        plural=plural,
    )


def _article(bug: Bug, phrases: Phrases) -> _BugArticle:
    latest = f"{latest_text(bug)} on {phrases.dates[bug.latest.night]}; {_rate(bug.latest)}"
    samples = bug.samples()
    figures = [
        (phrases.night(sample.night), f"{sample.failed:,} of {sample.runs:,}", _rate(sample))
        for sample in reversed(samples[-_NIGHTS_IN_FIGURES:])
    ]
    facts = [("rate", latest), *phrases.story(bug)]
    return _BugArticle(bug.trend, phrases.place(bug.cell_history.key), bug_text(bug), facts, _chart(samples), figures)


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

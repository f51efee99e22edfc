"""Renders a history's summary.md, which is meant for a CI step summary."""

import html
from collections.abc import Iterator, Sequence

from crash_harness.judge.history.bugs import DistinctBug
from crash_harness.judge.history.cell_bugs import BugStatus
from crash_harness.model.text import plural
from crash_harness.report.history.bug_facts import short_facts, title_of
from crash_harness.report.history.night_pages import NightLinks
from crash_harness.report.history.phrases import Phrases
from crash_harness.report.lines import as_text
from crash_harness.report.markdown import escaped, join_within

_MOST_BUGS = 50
_MOST_GAPS = 50
_BUGS_BYTES = 600_000  # GitHub drops a summary over 1 MiB.


def render_summary(phrases: Phrases, links: NightLinks, gaps: Sequence[str]) -> str:
    heading, news = phrases.news()
    paragraphs = [
        f"## History: {phrases.headline}",
        phrases.period,
        "\n".join(f"- {escaped(f'incomplete: {gap}', 800)}" for gap in gaps[:_MOST_GAPS]),
        f"### {heading}",
        "\n".join(f"- {escaped(line, 800)}" for line in news),
        join_within(_bugs(phrases, links), _BUGS_BYTES),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _bugs(phrases: Phrases, links: NightLinks) -> Iterator[str]:
    bugs = phrases.history.bugs
    if bugs:
        yield "### The bugs of the whole history\n"
    for bug in bugs[:_MOST_BUGS]:
        yield _section(bug, phrases, links)
    if len(bugs) > _MOST_BUGS:
        yield f"`index.html` has {plural(len(bugs) - _MOST_BUGS, 'more bug')}."


def _section(bug: DistinctBug, phrases: Phrases, links: NightLinks) -> str:
    """Returns a fold, which starts open if the bug blocks."""
    tag = "<details open>" if bug.status is BugStatus.BLOCKS else "<details>"
    paragraphs = [
        f"{tag}<summary>{html.escape(title_of(bug), quote=False)}</summary>",
        f"<pre>{html.escape(as_text(short_facts(bug, phrases)), quote=False)}</pre>",
    ]
    if address := links.to(bug.leading, bug.leading.last_seen):
        # The nightly workflow rewrites this line, since a relative link leads nowhere from a step summary.
        paragraphs.append(f"Report: [the night of {phrases.dates[bug.leading.last_seen]}]({address})")
    return "\n\n".join([*paragraphs, "</details>\n"])

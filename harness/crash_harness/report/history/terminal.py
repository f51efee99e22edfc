"""Prints a history in a terminal or a log."""

from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from crash_harness.judge.history.cell_bugs import BugStatus
from crash_harness.model.text import one_line, plural, printable
from crash_harness.model.vocabulary import Verdict
from crash_harness.report.history.bug_facts import short_facts, title_of
from crash_harness.report.history.night_pages import NightLinks
from crash_harness.report.history.phrases import Phrases
from crash_harness.report.lines import command_line, wrapped
from crash_harness.report.screen import VERDICT_STYLES, Screen
from crash_harness.report.terminal import Terminal

_MOST_BUGS = 15
_LONGEST_GAP = 800  # A gap's text may have the next step in its middle or at its end.
_STYLES = {
    BugStatus.BLOCKS: VERDICT_STYLES[Verdict.NEW],
    BugStatus.ACCEPTED: VERDICT_STYLES[Verdict.KNOWN],
    BugStatus.NOT_TESTED: VERDICT_STYLES[Verdict.INCOMPLETE],
    BugStatus.NOT_SEEN: VERDICT_STYLES[Verdict.FIXED],
    BugStatus.GONE: VERDICT_STYLES[Verdict.OK],
}


def print_history(phrases: Phrases, links: NightLinks, gaps: Sequence[str], out: Path, stream: TextIO) -> None:
    width = Screen.of(stream).width
    terminal = Terminal(stream)
    # A terminal opens a URL with a click. A log is read on another machine, where only the relative path helps.
    directory = out.resolve().as_uri() if stream.isatty() else str(out)
    bugs = phrases.history.bugs
    print(*wrapped(phrases.headline, width), phrases.period, "", sep="\n", file=stream)
    for bug in bugs[:_MOST_BUGS]:
        facts = short_facts(bug, phrases)
        if address := links.to(bug.leading, bug.leading.last_seen):
            facts.append(command_line("report", f"{directory}/{address}"))
        terminal.print_facts(title_of(bug), facts, _STYLES[bug.status])
        print(file=stream)
    if len(bugs) > _MOST_BUGS:
        print(f"({plural(len(bugs) - _MOST_BUGS, 'more bug')}, on the page)\n", file=stream)

    heading, news = phrases.news()
    lines = wrapped(heading + (":" if news else "."), width)
    for item in (*news, *(f"incomplete: {one_line(gap, _LONGEST_GAP)}" for gap in gaps)):
        lines += wrapped(item, width, "- ")
    print(*lines, printable(f"Report: {out / 'index.html'}"), sep="\n", file=stream)

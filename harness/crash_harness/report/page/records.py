"""The records that the page's script reads. They refer to each other by index into the lists of `Contents`."""

from collections.abc import Iterator
from dataclasses import dataclass

from crash_harness.model.text import printable
from crash_harness.model.vocabulary import Verdict

Facts = list[tuple[str, str]]  # Each fact is a label and its text.


def labelled(texts: dict[str, str | None]) -> Facts:
    """Returns a fact for each label that has a text."""
    return [(label, printable(text)) for label, text in texts.items() if text]


@dataclass(frozen=True)
class PageFrame:
    """One frame of a stack. For a Java, JavaScript or Python frame, `name` is the whole text."""

    name: str
    place: str = ""
    source: str = ""
    inlined: bool = False


@dataclass(frozen=True)
class PageStack:
    """One stack of a failure, with the innermost frame first."""

    title: str
    frames: list[PageFrame]
    blamed: int | None
    folded_from: int  # Frames from here on are folded away, as the interpreter's or as too many.
    cut: str  # This says what is missing from the end of the stack.


@dataclass(frozen=True)
class PageFailure:
    """One way in which a cell failed."""

    headline: str
    explanation: str
    seen: str
    decides: bool  # The failure gave the cell its verdict.
    is_known: bool  # An `expect` entry or the baseline covers the failure.
    bug: int | None  # A failure of a cold check has no bug number, and neither has the harness's own error.
    step: int | None
    at_exit: bool
    facts: Facts
    stacks: list[int]
    output: str
    appendices: Facts


@dataclass(frozen=True)
class PageCell:
    """One scenario in one column."""

    verdict: Verdict
    blocks: bool
    is_pass: bool  # The cell passed or was skipped, so the matrix may fold it into a count.
    runs: int
    text: str
    cause: str
    facts: Facts
    rerun: str
    guard_rerun: str
    explore: str
    failures: list[PageFailure]
    cold: list[PageFailure]


@dataclass(frozen=True)
class PageRow:
    """A scenario, a combination of its parameters, or a test."""

    name: str
    family: str  # This is the suite, or the scenario without its parameters.
    is_test: bool
    title: str
    issue: str
    tags: list[str]
    steps: list[str]
    code: int | None  # This is None unless a step has more code than its label shows.
    differs: bool
    cells: list[PageCell | None]  # There is an entry for each column.


@dataclass(frozen=True)
class PageColumn:
    """An environment on a platform."""

    name: str
    label: str
    facts: Facts


@dataclass(frozen=True)
class PageBlock:
    """One table of the matrix: some of the columns, and the rows that have cells in them, worst first."""

    directory: str  # All the rows' names start with this directory and a slash, unless it is empty.
    columns: list[int]
    rows: list[int]


@dataclass(frozen=True)
class BannerLine:
    """A line of the banner: a bug or another reason, and the cells that it is about."""

    text: str
    blocks: bool
    bug: int | None
    cells: list[tuple[int, int]]  # Each is the index of a row and of a column.


@dataclass(frozen=True)
class Contents:
    """All the data of the page except the sentences of the banner, which the template holds."""

    columns: list[PageColumn]
    rows: Iterator[PageRow]  # Each row is made as it is written and adds to the next two lists.
    stacks: list[PageStack]
    code: list[list[str]]  # Each entry has a text for each step of a scenario.
    blocks: list[PageBlock]
    troubles: list[BannerLine]
    guard_hint: str
    explore_hint: str

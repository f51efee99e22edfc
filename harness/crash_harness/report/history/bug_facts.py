"""Describes a bug of a history in labelled lines, for the terminal, the summary and the page."""

from collections import Counter
from collections.abc import Iterator

from crash_harness.judge.history.bugs import DistinctBug
from crash_harness.judge.history.cell_bugs import BugStatus, CellBug
from crash_harness.judge.history.trends import Trend
from crash_harness.model.text import one_line, plural
from crash_harness.report import wording
from crash_harness.report.history.phrases import Phrases, changes_text, latest_text
from crash_harness.report.lines import Line, block, command_line

NO_RERUN = "the stored results of that night have no rerun command"

_NO_STACK = "the stored results of that night have no stack for this failure"
_MOST_CELLS = 4
_FRAMES = 5


def title_of(bug: DistinctBug) -> str:
    """Capitals mark what blocks, so that colour is never needed."""
    status = bug.status.words.upper() if bug.status is BugStatus.BLOCKS else bug.status.words
    state = ", ".join(filter(None, [status, trend_word(bug)]))
    return f"{state}: {wording.summary(bug.leading.occurrence.failure)}"


def trend_word(bug: DistinctBug | CellBug) -> str:
    """Returns the trend, or nothing where a word such as "steady" would suggest that an absent bug is still there."""
    if bug.status.is_present:
        return "back" if bug.is_back else bug.trend
    return bug.trend if bug.trend is Trend.FALLING else ""


def short_facts(bug: DistinctBug, phrases: Phrases) -> list[Line]:
    """Returns all that the terminal and the summary say of a bug, apart from the link."""
    named = cell_names(bug, phrases)
    cells = [f"{name}: {state_text(each, phrases)}" for name, each in named[:_MOST_CELLS]]
    if len(named) > _MOST_CELLS:
        cells.append(f"and {len(named) - _MOST_CELLS:,} more")
    rerun = bug.leading.occurrence.rerun
    return [
        *(Line("cell", text) for text in cells),
        *story(bug, phrases),
        *evidence(bug.leading, _FRAMES),
        command_line("rerun", rerun) if rerun else Line("rerun", NO_RERUN),
    ]


def cell_names(bug: DistinctBug, phrases: Phrases) -> list[tuple[str, CellBug]]:
    """Names each of the bug's cells, and adds the step where a cell has had the bug in several."""
    uses = Counter(each.cell_history.key for each in bug.cell_bugs)
    named = []
    for each in bug.cell_bugs:
        name = phrases.place(each.cell_history.key)
        if uses[each.cell_history.key] > 1 and (when := wording.when_text(each.failure, ())):
            name += f", {when}"
        named.append((name, each))
    return named


def state_text(bug: CellBug, phrases: Phrases) -> str:
    """Says how the bug stands in one cell."""
    if bug.status.is_present:
        return f"{bug.status}, {trend_word(bug)}, {latest_text(bug)}"
    before = "it was accepted" if bug.is_accepted else "it blocked"
    before += f" when last seen on {phrases.dates[bug.last_seen]}"
    if bug.status is BugStatus.NOT_TESTED:
        return f"not tested; {before}, and no run since could have shown it"
    clean = bug.clean_since
    runs = plural(sum(night.runs for night in clean), "clean run")
    nights = "night" if len(clean) == 1 else plural(len(clean), "night")
    absence = f"not seen on the latest {nights}"
    if bug.latest.night != len(phrases.dates) - 1:
        absence += f" that could show it, up to {phrases.dates[bug.latest.night]}"
    if bug.status is BugStatus.GONE:
        return f"gone; {absence} ({runs}); {before}"
    return f"{absence} ({runs}, too few to call it gone); {before}"


def story(bug: DistinctBug, phrases: Phrases) -> list[Line]:
    """Says when the bug came, and what changed as it came."""
    where = f" ({phrases.place(bug.earliest.cell_history.key)})" if bug.cell_count > 1 else ""
    return [
        *_beginning(bug.earliest, phrases, where),
        *_remarks(bug.leading, phrases),
        *_reason_elsewhere(bug, phrases),
    ]


def _reason_elsewhere(bug: DistinctBug, phrases: Phrases) -> list[Line]:
    """Says why another cell accepts a bug that its leading cell does not."""
    accepting = [each for each in bug.cell_bugs if each.is_accepted and each.occurrence.reason]
    if bug.leading.is_accepted or not accepting:
        return []
    first = accepting[0]
    return [Line("reason", f"{one_line(str(first.occurrence.reason))} ({phrases.place(first.cell_history.key)})")]


def cell_story(bug: CellBug, phrases: Phrases) -> list[Line]:
    return [*_beginning(bug, phrases, where=""), *_remarks(bug, phrases)]


def _beginning(bug: CellBug, phrases: Phrases, where: str) -> Iterator[Line]:
    yield Line("first", phrases.night(bug.first_seen) + where)
    if bug.last_clean is None:
        yield Line("clean", "no earlier night is known to be without it")
        return
    runs = bug.cell_history.cell_results[bug.last_clean].runs
    yield Line("clean", f"{phrases.night(bug.last_clean)}, in {plural(runs, 'run')}")
    edited = ["the scenario was edited"] if bug.was_edited else []
    yield Line("change", "; ".join([*edited, changes_text(bug.changes) or "no package changed"]))


def _remarks(bug: CellBug, phrases: Phrases) -> Iterator[Line]:
    if bug.is_back:
        yield Line("back", f"it had gone after its sighting on {phrases.night(list(bug.seen)[-2])}")
    if not bug.status.is_present:
        yield Line("last", phrases.night(bug.last_seen))
    if bug.went_with_an_edit:
        yield Line("note", "the scenario was edited after that, so the bug may only be out of sight")
    if bug.is_accepted and bug.occurrence.reason:
        yield Line("reason", one_line(bug.occurrence.reason))
    if not bug.is_accepted and bug.occurrence.failure.expected:
        yield Line("note", "the scenario expects this failure, but not at this rate")


def evidence(bug: CellBug, frames: int) -> list[Line]:
    """Returns the diagnosis and the stacks from the night on which the cell last had the bug."""
    failure = bug.occurrence.failure
    steps = bug.cell_history.steps_on(bug.last_seen) or ()
    facts = wording.failure_facts(failure, steps, frames, output=0)
    lines = [line for line in facts if line.label != "what"]  # The title already says what the bug is.
    has_stack = failure.frames or failure.managed_stack or failure.python_stack
    return lines + block("frames", [] if has_stack else [_NO_STACK])

"""Follows each bug of each cell through the nights."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import islice

from crash_harness.diagnose.identity.compare import compare
from crash_harness.judge.baseline import moved_steps
from crash_harness.judge.history.chances import Chances, runs_reaching, runs_through
from crash_harness.judge.history.changes import VersionChange, changes_between
from crash_harness.judge.history.nights import CellResult, Night, Occurrence
from crash_harness.judge.history.trends import RunCount, Trend, direction
from crash_harness.model.naming import TEST_MARK
from crash_harness.model.results import CellKey, Column, Failure, ScenarioInfo

_MOST_COMPARED = 20  # A cell may fail in a new way each night, which must not take quadratic time.


class BugStatus(StrEnum):
    """How a bug stands after the latest night. The most pressing status comes first."""

    BLOCKS = "blocks"
    ACCEPTED = "accepted"
    NOT_TESTED = "not-tested"  # No run since the bug was last seen could have shown it.
    NOT_SEEN = "not-seen"  # Runs have passed since the bug was last seen, but too few to call it gone.
    GONE = "gone"

    @property
    def words(self) -> str:
        return self.replace("-", " ")

    @property
    def is_present(self) -> bool:
        return self in (BugStatus.BLOCKS, BugStatus.ACCEPTED)


@dataclass
class CellHistory:
    """One cell's results by the number of the night. The key names a Python only if several ran side by side."""

    key: CellKey
    cell_results: dict[int, CellResult] = field(default_factory=dict)
    columns: dict[int, Column | None] = field(default_factory=dict)
    scenarios: dict[int, ScenarioInfo | None] = field(default_factory=dict)

    def steps_on(self, night: int) -> tuple[str, ...] | None:
        info = self.scenarios[night]
        return info.steps if info else None

    def was_edited(self, first: int, second: int) -> bool:
        old, new = self.scenarios[first], self.scenarios[second]
        return bool(old and new and old.digest and new.digest and old.digest != new.digest)


@dataclass
class CellBug:
    """One bug in one cell. Nights are given by their numbers."""

    cell_history: CellHistory
    failure: Failure  # This is the form in which the bug was last seen, for comparisons.
    occurrence: Occurrence
    seen: dict[int, RunCount] = field(default_factory=dict)  # Each night that had the bug has an entry.
    blocked_on: set[int] = field(default_factory=set)  # On these nights the bug was seen and was not accepted.
    chances: Chances = field(init=False)
    status: BugStatus = field(init=False)
    last_clean: int | None = None
    changes: Sequence[VersionChange] = ()  # The column changed in these ways between `last_clean` and `first_seen`.
    was_edited: bool = False  # The scenario was edited between those two nights.
    trend: Trend = Trend.STEADY
    is_back: bool = False  # The bug counts as new because it had gone before.
    has_just_gone: bool = False  # The latest night is the first on which the bug counts as gone.
    went_with_an_edit: bool = False  # The scenario was edited, so the library may still have the bug.

    @property
    def first_seen(self) -> int:
        return next(iter(self.seen))

    @property
    def last_seen(self) -> int:
        return next(reversed(self.seen))

    @property
    def is_accepted(self) -> bool:
        """Says whether the bug was accepted when it was last seen."""
        return self.last_seen not in self.blocked_on

    @property
    def clean_since(self) -> list[RunCount]:
        """Returns the nights since the bug was last seen that could have shown it."""
        return self.chances.samples[self.chances.index_of(self.last_seen + 1) :]

    @property
    def latest(self) -> RunCount:
        """Returns the sample of the last night that had the bug or could have had it."""
        return max([self.seen[self.last_seen], *self.chances.samples[-1:]], key=lambda sample: sample.night)

    def samples(self) -> list[RunCount]:
        by_night = {sample.night: sample for sample in self.chances.samples} | self.seen
        return sorted(by_night.values())


def follow_bugs(cell_histories: Sequence[CellHistory], night_count: int) -> list[CellBug]:
    bugs = []
    by_key = {cell_history.key: cell_history for cell_history in cell_histories}
    for cell_history in cell_histories:
        chances: dict[Hashable, Chances] = {}
        for bug in _bugs_in(cell_history):
            latest = bug.occurrence.failure
            conditions = (_detectors(bug, bug.last_seen), latest.only_first, latest.after)
            place = (bug.failure.step, cell_history.steps_on(bug.last_seen), conditions)
            if place not in chances:
                samples = _nights_that_could_show(bug)
                chances[place] = Chances(each for each in samples if _had_the_order(bug, each.night, by_key))
            bug.chances = chances[place]
            _place_in_time(bug, night_count)
            bug.status = _status_of(bug, night_count)
            bugs.append(bug)
    undecided = [bug for bug in bugs if bug.trend is Trend.STEADY]
    intermittent = sum(bug.latest.failed < bug.latest.runs for bug in undecided)
    for bug in undecided:
        bug.trend = direction(bug.samples(), intermittent)
    return bugs


def cell_histories_of(nights: list[Night]) -> list[CellHistory]:
    """Gathers each cell's results. A column stays the same when its runner moves to another Python."""
    side_by_side = set()
    for night in nights:
        pythons: dict[tuple[str, str], str] = {}
        for name, platform, python in night.columns:
            if pythons.setdefault((name, platform), python) != python:
                side_by_side.add((name, platform))
    cell_histories: dict[CellKey, CellHistory] = {}
    for number, night in enumerate(nights):
        for key, cell_result in night.cell_results.items():
            lasting = key if key[1:3] in side_by_side else (*key[:3], "")
            if lasting not in cell_histories:
                cell_histories[lasting] = CellHistory(lasting)
            history = cell_histories[lasting]
            history.cell_results[number] = cell_result
            history.columns[number] = night.columns.get(key[1:])
            history.scenarios[number] = night.scenarios.get(key[0])
    return [cell_histories[key] for key in sorted(cell_histories)]


def _bugs_in(cell_history: CellHistory) -> list[CellBug]:
    bugs: dict[int, CellBug] = {}  # The keys are object ids, and the bug that was seen last is at the end.
    by_signature: dict[str, list[CellBug]] = defaultdict(list)
    for number, cell_result in cell_history.cell_results.items():
        # A newer harness may tell apart two bugs that an older one took for one. Both inherit the old bug's nights.
        outdated: list[CellBug] = []
        for failure, runs, is_accepted, occurrence in cell_result.counts:
            namesakes = by_signature[failure.signature]
            candidates = [*reversed(namesakes[-_MOST_COMPARED:]), *islice(reversed(bugs.values()), _MOST_COMPARED)]
            bug = next((each for each in candidates if _is_same(failure, number, each)), None)
            if bug is None:
                past = next((each for each in outdated if _is_same(failure, number, each)), None)
                bug = _copy_of(past) if past else CellBug(cell_history, failure, occurrence)
            elif identity_version(bug.failure) < identity_version(failure):
                outdated.append(_copy_of(bug))
            if not any(each is bug for each in namesakes[-_MOST_COMPARED:]):
                namesakes.append(bug)
            bug.failure, bug.occurrence = failure, occurrence
            if not is_accepted:
                bug.blocked_on.add(number)
            failed = min(cell_result.runs, runs + (bug.seen[number].failed if number in bug.seen else 0))
            bug.seen[number] = RunCount(number, failed, max(failed, runs_reaching(cell_result, failure.step)))
            bugs[id(bug)] = bugs.pop(id(bug), bug)
    return list(bugs.values())


def _copy_of(bug: CellBug) -> CellBug:
    return CellBug(bug.cell_history, bug.failure, bug.occurrence, dict(bug.seen), set(bug.blocked_on))


def identity_version(failure: Failure) -> int:
    return failure.identity.version if failure.identity else 0


def _is_same(failure: Failure, number: int, bug: CellBug) -> bool:
    moved = moved_steps(bug.cell_history.steps_on(bug.last_seen), bug.cell_history.steps_on(number))
    return (failure is bug.failure and moved is None) or compare(failure, bug.failure, moved_steps=moved).same


def _nights_that_could_show(bug: CellBug) -> Iterator[RunCount]:
    """Yields the nights on which a run got past the bug's step, whatever its number then, with the same detectors."""
    own_steps = bug.cell_history.steps_on(bug.last_seen)
    needed = _detectors(bug, bug.last_seen)
    numbers: dict[tuple[str, ...] | None, int | None] = {}
    for night, cell_result in bug.cell_history.cell_results.items():
        steps = bug.cell_history.steps_on(night)
        if steps not in numbers:
            moved = moved_steps(own_steps, steps)
            numbers[steps] = bug.failure.step if moved is None else moved.get(bug.failure.step or 0)
        if runs_through(cell_result, numbers[steps]) > 0 and needed <= _detectors(bug, night):
            yield RunCount(night, 0, runs_reaching(cell_result, numbers[steps]))


def _had_the_order(bug: CellBug, night: int, cell_histories: Mapping[CellKey, CellHistory]) -> bool:
    """Says whether a test ran as its bug needs on that night: with no other before it, or after certain others."""
    failure = bug.occurrence.failure
    if failure.only_first and bug.cell_history.cell_results[night].lacks_first_pass:
        return False
    scenario, environment, platform, python = bug.cell_history.key
    suite = scenario.partition(TEST_MARK)[0]
    needed = [cell_histories.get((suite + TEST_MARK + test, environment, platform, python)) for test in failure.after]
    return all(each and night in each.cell_results for each in needed)


def _detectors(bug: CellBug, night: int) -> frozenset[str]:
    """Returns the column's checker, stress, old CPU and watcher on that night, without which a bug may go unseen."""
    column = bug.cell_history.columns[night]
    if column is None:
        return frozenset()
    detectors: list[str | None] = [column.checker, column.stress]
    if column.emulated:
        detectors.append(f"cpu {column.cpu}")
    if bug.failure.process and column.watch and column.watch.is_from_outside:
        detectors.append(column.watch)
    return frozenset(filter(None, detectors))


def _place_in_time(bug: CellBug, night_count: int) -> None:
    """Records what changed when the bug began, and sets its trend if the bug is new or gone."""
    history, chances, sightings = bug.cell_history, bug.chances, bug.seen.values()
    bug.last_clean = chances.last_before(bug.first_seen)
    if bug.last_clean is not None:
        bug.changes = changes_between(history.columns[bug.last_clean], history.columns[bug.first_seen])
        bug.was_edited = history.was_edited(bug.last_clean, bug.first_seen)

    latest = bug.latest.night
    if bug.first_seen == next(reversed(history.cell_results)):
        bug.trend = Trend.NEW
    elif bug.last_seen == latest and len(bug.seen) > 1 and chances.had_gone(sightings, latest):
        bug.trend = Trend.NEW
        bug.is_back = True
    elif chances.had_gone(sightings, night_count):
        bug.trend = Trend.GONE
        bug.has_just_gone = bug.last_seen == night_count - 2 or not chances.had_gone(sightings, night_count - 1)
    if bug.last_seen < latest:
        bug.went_with_an_edit = history.was_edited(bug.last_seen, chances.first_after(bug.last_seen))


def _status_of(bug: CellBug, night_count: int) -> BugStatus:
    if bug.trend is Trend.GONE:
        return BugStatus.GONE
    if bug.last_seen < bug.latest.night:
        return BugStatus.NOT_SEEN
    if bug.last_seen < night_count - 1:
        return BugStatus.NOT_TESTED
    return BugStatus.ACCEPTED if bug.is_accepted else BugStatus.BLOCKS

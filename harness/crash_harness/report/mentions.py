"""Chooses what a list of limited length mentions, so that a bug in many cells cannot crowd out another bug."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from crash_harness.judge.bugs import CellFailure
from crash_harness.model.results import Cell, CellKey, Failure
from crash_harness.model.vocabulary import Verdict
from crash_harness.report import bugs, wording

MentionRank = tuple[int, bool]  # This is a sort key, by which the last are left out.
LAST_RANK: MentionRank = (len(Verdict), True)


class Mention(NamedTuple):
    """A cell, or a further bug of a cell that no other mention names."""

    cell: Cell
    further_bug: Failure | None
    is_repeat: bool  # Another mention names the same bug, or the same reason.

    @property
    def noun(self) -> str:
        return "bug" if self.further_bug else "cell"

    def rank(self, blocking: Collection[CellKey]) -> MentionRank:
        """Puts repeats last among their equals. However many bugs are known, they crowd out no cell that blocks."""
        verdict = Verdict.NEW if self.cell.key in blocking else self.cell.verdict
        return verdict.rank, self.is_repeat


def mentions_of(cells: Sequence[Cell]) -> list[Mention]:
    """Returns a mention of each cell, in order, and after it those of its further bugs."""
    best_sightings = (min(bug, key=_rank_of_sighting) for bug in bugs.bugs_of(cells))
    firsts = {(cell.key, id(failure)) for cell, failure in best_sightings}
    reasons: set[Hashable] = set()
    mentions = []
    for cell in cells:
        named = wording.failure_in_reason(cell)
        if named:
            is_repeat = (cell.key, id(named)) not in firsts
        else:
            is_repeat = (cell.verdict, cell.note) in reasons
            reasons.add((cell.verdict, cell.note))
        mentions.append(Mention(cell, None, is_repeat))
        for failure in wording.deciding_failures(cell):
            if failure is not named and (cell.key, id(failure)) in firsts:
                mentions.append(Mention(cell, failure, is_repeat=False))
    return mentions


def most_telling(mentions: Sequence[Mention], blocking: Collection[CellKey], limit: int) -> list[Mention]:
    """Returns the mentions that rank first, in their given order."""
    chosen = sorted(range(len(mentions)), key=lambda index: mentions[index].rank(blocking))[:limit]
    return [mentions[index] for index in sorted(chosen)]


def _rank_of_sighting(sighting: CellFailure) -> tuple[int, bool]:
    """Puts a bug's worst cell first. Among equals, one whose own mention names the bug saves a line."""
    cell, failure = sighting
    return cell.verdict.rank, failure is not wording.failure_in_reason(cell)

"""Judges the results of a hunt, whose rows are the bugs that it happened to find and so differ from run to run."""

from collections.abc import Iterator

from crash_harness.judge.bugs import CellFailure, is_same_bug
from crash_harness.judge.verdicts import Precedent
from crash_harness.model.pass_evidence import HuntEvidence
from crash_harness.model.results import Cell, Results
from crash_harness.model.text import listed, plural


def hunts_of(results: Results) -> list[HuntEvidence]:
    return [part.evidence.hunt for part in results.plan if part.evidence and part.evidence.hunt]


def is_only_hunts(results: Results) -> bool:
    """Says whether all the results come from hunts. A part without a platform only carries problems."""
    return 0 < len(hunts_of(results)) == sum(bool(part.platform or part.cells) for part in results.plan)


def hunted_rows(results: Results) -> set[str]:
    parts = [part for part in results.plan if part.evidence and part.evidence.hunt]
    return {name for part in parts for names in part.cells.values() for name in names}


def precedent_anywhere(cell: Cell, baseline: Results) -> Precedent:
    """Looks for a hunted bug in every cell of the baseline, since another sequence may have led to it there."""
    earlier = [CellFailure(each, failure) for each in baseline.cells for failure in each.findings]
    rows = []
    for failure in cell.findings:
        same = next((each for each in earlier if is_same_bug(CellFailure(cell, failure), each)), None)
        if same is None:
            return Precedent("the baseline does not have this bug")
        if weakness := failure.identity and failure.identity.weakness:
            return Precedent(f"there is too little evidence to say that it is the baseline's: {weakness}")
        rows.append(same.cell.scenario)
    return Precedent(f"the baseline has the same bug, in {listed(set(rows))}", excuses=True)


def coverage_text(hunt: HuntEvidence) -> str:
    reached = f"the hunt reached {hunt.reached:,} of {plural(hunt.callables, 'public callable')}"
    return f"{reached}, and {hunt.returned:,} ever returned without an exception"


def notes_on(hunt: HuntEvidence) -> Iterator[str]:
    calls = f"{plural(hunt.calls, 'call')}, {hunt.guarded_calls:,} of them under guard"
    yield f"in {hunt.seconds:.0f} s with seed {hunt.seed}, the hunt in {hunt.package} made {calls}"
    for reason, names in hunt.left_out.items():
        yield f"left out ({reason}): {listed(names)}"
    if hunt.unreproduced:
        yield f"not reported, since a new process did not crash again: {plural(hunt.unreproduced, 'sequence')}"
    if hunt.not_the_packages:
        count = plural(hunt.not_the_packages, "sequence")
        yield f"not reported, since the process was refused a resource or died in the runtime's own code: {count}"

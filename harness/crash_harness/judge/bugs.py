"""Groups the failures of many cells into bugs, with the comparison in `diagnose.identity.compare`."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from crash_harness.diagnose.identity.compare import Leeway, compare
from crash_harness.diagnose.identity.sites import key_of
from crash_harness.diagnose.identity.stored import rebuilt_identity
from crash_harness.diagnose.ignored_frames import library_frames
from crash_harness.model.identity import Identity
from crash_harness.model.results import Cell, Failure
from crash_harness.model.vocabulary import Cause, Outcome

# Thousands of different bugs must not each be compared with all the others.
_MOST_CANDIDATES = 50


class CellFailure(NamedTuple):
    """One failure of one cell."""

    cell: Cell
    failure: Failure


Bug = list[CellFailure]


class _Shape(NamedTuple):
    """A failure's identity without the parts that only say where in its scenario it happened."""

    identity: Identity
    leeway: Leeway
    scenario: str  # This is empty unless the evidence is too weak to be matched with another scenario's.


@dataclass
class _Group:
    """The failures grouped into one bug so far, with an example of each of their shapes."""

    examples: list[Failure] = field(default_factory=list)
    sightings: Bug = field(default_factory=list)


def group_bugs(sightings: Sequence[CellFailure]) -> list[Bug]:
    """Returns the bugs in the order in which each is first seen."""
    groups: list[_Group] = []
    by_shape: dict[_Shape, _Group] = {}
    by_bucket: dict[Hashable, list[_Group]] = defaultdict(list)
    for sighting, identity in zip(sightings, _identities(sightings), strict=True):
        shape = _shape_of(sighting, identity)
        if shape not in by_shape:
            example = replace(sighting.failure, identity=shape.identity)
            bucket = by_bucket[_bucket_of(shape)]
            group = _matching_group(example, shape.leeway, bucket[:_MOST_CANDIDATES])
            if group is None:
                group = _Group()
                groups.append(group)
                bucket.append(group)
            group.examples.append(example)
            by_shape[shape] = group
        by_shape[shape].sightings.append(sighting)
    return [group.sightings for group in groups]


def is_same_bug(one: CellFailure, other: CellFailure) -> bool:
    return len(group_bugs([one, other])) == 1


def _identities(sightings: Sequence[CellFailure]) -> list[Identity]:
    """Returns identities that are all of one version, so that `compare` need not rebuild them for every pair."""
    stored = [failure.identity for _, failure in sightings if failure.identity]
    if len(stored) == len(sightings) and len({identity.version for identity in stored}) == 1:
        return stored
    return [rebuilt_identity(failure) for _, failure in sightings]


def _shape_of(sighting: CellFailure, identity: Identity) -> _Shape:
    scenario = sighting.cell.scenario if identity.weakness else ""
    identity = replace(identity, step=None, step_label="")
    if identity.sites and library_frames(sighting.failure.frames):
        # The library's own frames tell the bug, whichever test or statement called them.
        return _Shape(replace(identity, callers=(), called_through=()), Leeway.STEPS, scenario)
    if identity.called_through:
        # In a binding that is written in Python, the binding's statement tells the bug, whichever test called it.
        return _Shape(replace(identity, callers=(), called_through=identity.called_through[:1]), Leeway.STEPS, scenario)
    return _Shape(identity, Leeway.NONE, scenario)


def _bucket_of(shape: _Shape) -> Hashable:
    """Returns what two failures must share to be worth comparing."""
    identity = shape.identity
    bucket = (shape.leeway, shape.scenario, identity.outcome, identity.message, identity.called_through)
    if identity.outcome is Outcome.HANG or identity.cause is Cause.STACK_OVERFLOW:
        return bucket  # In a hang or an overflow, the innermost function is a matter of chance.
    # Not every build can show inlined functions.
    functions = [key_of(site) for site in identity.sites if not site.inlined]
    return bucket, identity.callers, tuple(functions[:1])


def _matching_group(failure: Failure, leeway: Leeway, groups: Sequence[_Group]) -> _Group | None:
    """Returns the first group whose every example matches, so that a short stack cannot join two different bugs."""
    for group in groups:
        if all(compare(failure, example, leeway).same for example in group.examples[:_MOST_CANDIDATES]):
            return group
    return None

"""Chooses which of a scenario's allocations to fail, when there may be far too many to fail them all."""

from collections.abc import Iterator, Sequence
from itertools import chain, count, islice
from typing import NamedTuple

from crash_harness.worker.protocol import AllocationSite

USUAL_TRIES = 200
MOST_SITES = 2000


class PlannedFailure(NamedTuple):
    """An allocation, by its call site and by its number among those of that site."""

    site: int
    occurrence: int


def plan_failures(sites: Sequence[AllocationSite], most: int | None = None) -> list[PlannedFailure]:
    """Returns the first allocation of each call site, and then further ones up to the usual number of tries.

    If there are too many sites, the latest are kept, since a scenario's first steps mostly load and prepare.
    """
    sites = sorted(sites, key=lambda site: site.first_number)[-(most or MOST_SITES) :]
    firsts = (PlannedFailure(site.digest, 1) for site in sites)
    # The last allocation of a loop leaves the most to clean up.
    lasts = (PlannedFailure(site.digest, site.count) for site in sites if site.count > 1)
    return list(islice(chain(firsts, lasts, _in_between(sites)), max(most or USUAL_TRIES, len(sites))))


def _in_between(sites: Sequence[AllocationSite]) -> Iterator[PlannedFailure]:
    for occurrence in count(2):
        sites = [site for site in sites if site.count > occurrence]
        if not sites:
            return
        yield from (PlannedFailure(site.digest, occurrence) for site in sites)

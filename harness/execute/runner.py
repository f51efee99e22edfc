"""Makes a scenario's runs on the pool's servers."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from harness.execute.jobs import make_job
from harness.execute.pool import Pool, ServerKind
from harness.execute.server import Server
from harness.execute.snapshots import Opening, Openings
from harness.execute.variables import with_env
from harness.model.errors import Trouble
from harness.model.events import Listener, RunsStarted, SnapshotRefused, Start
from harness.model.plan import Scenario
from harness.model.setup import Setup
from harness.worker.journal import IDLE, STARTING
from harness.worker.protocol import Breakdown, Job, Remains


@dataclass(frozen=True)
class Batch:
    """Some runs that passed, then at most one that left remains."""

    passed: int
    remains: Remains | None
    snapshot: Opening | None  # what they were forked from

    @property
    def runs(self) -> int:
        return self.passed + 1 if self.remains else self.passed


class _NothingRan(Trouble):
    """The server broke down between runs, so another may try."""


class Runner:
    """Safe to use from several threads."""

    def __init__(self, openings: Openings, tell: Listener) -> None:
        self.openings = openings
        self._tell = tell
        self._pool = Pool(tell)

    def run(self, setup: Setup, scenario: Scenario, count: int, cold: bool, layouts: set[int]) -> Iterator[Batch]:
        """Makes `count` runs on a server that is not among `layouts`, and adds it to them.

        A batch's files stay in place until the next is asked for. Raises Trouble if a run has no result.
        """
        may_try_again = True
        while count:
            try:
                for batch in self._on_one_server(setup, scenario, count, cold, layouts):
                    count -= batch.runs
                    yield batch
            except _NothingRan:
                if not may_try_again:
                    raise
                may_try_again = False

    def close(self) -> None:
        self._pool.close()

    def _on_one_server(
        self, setup: Setup, scenario: Scenario, count: int, cold: bool, layouts: set[int]
    ) -> Iterator[Batch]:
        """Stops early if the server is used up."""
        environment = setup.column.name
        opening, start = (None, Start.COLD) if cold else self.openings.choose(environment, scenario)
        job = make_job(setup, scenario, self._tell, cold, len(opening.steps) if opening else 0)
        variables = tuple(with_env(setup.variables, scenario.env).items())
        kind = ServerKind(setup.command, variables, job.starts_with_c and not cold, opening, job.wrapper is not None)
        server = self._pool.lease(kind, setup, avoid=() if cold else layouts)
        reusable = False
        try:
            if not cold:
                layouts.add(server.number)
            labels = tuple(step.label for step in scenario.steps)
            wrapper = tuple(setup.wrapper.command) if setup.wrapper else ()
            self._tell(RunsStarted(scenario.name, environment, count, start, job.opening, labels, wrapper))
            while count and not server.is_used_up:
                batch = self._next_batch(server, job, count, opening, scenario.name)
                count -= batch.runs
                yield batch
            reusable = not server.is_used_up
        finally:
            self._pool.give_back(server, kind, reusable)

    def _next_batch(self, server: Server, job: Job, count: int, opening: Opening | None, scenario: str) -> Batch:
        started = time.time()
        reply = server.request(job, count)
        if isinstance(reply, Breakdown):
            raise Trouble(reply.reason) if reply.run_had_begun else _NothingRan(reply.reason)
        remains = reply.remains.changed(started=started) if reply.remains else None
        if opening and remains and remains.state in (IDLE, STARTING) and not server.is_used_up:
            # The fork was the harness's own, so what a library's fork handler does there is no finding.
            self.openings.refuse(opening)
            self._tell(SnapshotRefused(scenario, opening.environment, ("a child died as it was forked",)))
            raise _NothingRan("a child of the snapshot died before its first step")
        if opening and server.is_used_up:
            self.openings.refuse(opening)
            self._tell(SnapshotRefused(scenario, opening.environment, tuple(reply.unfit or ())))
            return Batch(reply.passed, remains, None)
        return Batch(reply.passed, remains, opening)

"""Makes a scenario's runs on the pool's servers."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from harness.execute.crash_files import move_crash_files
from harness.execute.jobs import make_job
from harness.execute.pool import Pool, ServerKind
from harness.execute.server import Server
from harness.execute.snapshots import Opening, Openings
from harness.execute.turns import Turns
from harness.execute.variables import with_env
from harness.model.errors import Trouble
from harness.model.events import Listener, RunsStarted, SnapshotRefused, Start
from harness.model.plan import Scenario
from harness.model.setup import Setup
from harness.worker.journal import IDLE, STARTING
from harness.worker.protocol import Breakdown, Job, Provenance, Remains, Reply


@dataclass(frozen=True)
class Batch:
    """Some runs that passed, then at most one that left remains."""

    passed: int
    remains: Remains | None
    snapshot: Opening | None = None  # what they were forked from
    provenance: Provenance | None = None  # of a cold run, which is always a batch of its own

    @property
    def runs(self) -> int:
        return self.passed + 1 if self.remains else self.passed


class _NothingRan(Trouble):
    """The server broke down between runs, so another may try."""


class Runner:
    """Safe to use from several threads."""

    def __init__(self, openings: Openings, tell: Listener) -> None:
        self._openings = openings
        self._tell = tell
        self._pool = Pool(tell)
        self.turns = Turns()
        self._last_server: dict[int, int] = {}  # its number, by the id of the thread that used it

    def run(self, setup: Setup, scenario: Scenario, count: int, cold: bool, layouts: set[int]) -> Iterator[Batch]:
        """Makes `count` runs. Forked ones are made on a server that is not among `layouts`, which it then joins.

        A batch's files stay in place until the next is asked for. Raises Trouble if a run has no result.
        """
        may_try_again = True
        while count:
            try:
                batches = self._cold(setup, scenario, count) if cold else self._forked(setup, scenario, count, layouts)
                for batch in batches:
                    count -= batch.runs
                    yield batch
            except _NothingRan:
                if not may_try_again:
                    raise
                may_try_again = False

    def close(self) -> None:
        self._pool.close()

    def _cold(self, setup: Setup, scenario: Scenario, count: int) -> Iterator[Batch]:
        """Two servers take turns, so that each can start its next interpreter while the other's run is in progress."""
        job = make_job(setup, scenario, self._tell, cold=True)
        kind = _kind_of(setup, scenario, job, None)
        self._announce(setup, scenario, job, count, Start.COLD)
        thread = threading.get_ident()
        for _ in range(count):
            avoid = [self._last_server.get(thread, 0)] if job.starts_ahead else []
            server = self._pool.lease(kind, setup, avoid)
            self._last_server[thread] = server.number
            reusable = False
            try:
                reply = self._request(server, job, 1)
                yield Batch(reply.passed, reply.remains, provenance=reply.provenance)
                reusable = not server.is_used_up
            finally:
                self._pool.give_back(server, kind, reusable)

    def _forked(self, setup: Setup, scenario: Scenario, count: int, layouts: set[int]) -> Iterator[Batch]:
        """Stops early if the server is used up."""
        opening, start = self._openings.choose(setup.column.name, scenario)
        job = make_job(setup, scenario, self._tell, cold=False, opening=len(opening.steps) if opening else 0)
        kind = _kind_of(setup, scenario, job, opening)
        server = self._pool.lease(kind, setup, avoid=layouts)
        reusable = False
        try:
            layouts.add(server.number)
            self._announce(setup, scenario, job, count, start)
            while count and not server.is_used_up:
                batch = self._next_forks(server, job, count, opening, scenario.name)
                count -= batch.runs
                yield batch
            reusable = not server.is_used_up
        finally:
            self._pool.give_back(server, kind, reusable)

    def _announce(self, setup: Setup, scenario: Scenario, job: Job, count: int, start: Start) -> None:
        labels = tuple(step.label for step in scenario.steps)
        wrapper = tuple(job.wrapper.command) if job.wrapper else ()
        self._tell(RunsStarted(scenario.name, setup.column.name, count, start, job.opening, labels, wrapper))

    def _next_forks(self, server: Server, job: Job, count: int, opening: Opening | None, scenario: str) -> Batch:
        reply = self._request(server, job, count)
        remains = reply.remains
        if opening and remains and remains.state in (IDLE, STARTING) and not server.is_used_up:
            # The fork was the harness's own, so what a library's fork handler does there is no finding.
            self._openings.refuse(opening)
            self._tell(SnapshotRefused(scenario, opening.environment, ("a child died as it was forked",)))
            raise _NothingRan("a child of the snapshot died before its first step")
        if opening and server.is_used_up:
            self._openings.refuse(opening)
            self._tell(SnapshotRefused(scenario, opening.environment, tuple(reply.unfit or ())))
            return Batch(reply.passed, remains)
        return Batch(reply.passed, remains, opening)

    def _request(self, server: Server, job: Job, count: int) -> Reply:
        with self.turns.shared():
            started = time.time()
            reply = server.request(job, count)
        if isinstance(reply, Breakdown):
            raise Trouble(reply.reason) if reply.run_had_begun else _NothingRan(reply.reason)
        if reply.remains is None:
            return reply
        remains = reply.remains.changed(started=started)
        if job.working_directory:
            move_crash_files(job.working_directory, remains)
        return reply.changed(remains=remains)


def _kind_of(setup: Setup, scenario: Scenario, job: Job, opening: Opening | None) -> ServerKind:
    is_cold = job.cold_command is not None
    return ServerKind(
        command=setup.command,
        variables=tuple(with_env(setup.variables, scenario.env).items()),
        is_cold=is_cold,
        is_confined=job.is_confined,
        wrapper=tuple(job.wrapper.command) if job.wrapper else (),
        checker=setup.column.checker,
        has_cffi=job.starts_with_c and not is_cold,
        opening=opening,
    )

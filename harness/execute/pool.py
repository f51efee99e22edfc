"""Servers kept for reuse, within bounds, and the runs that are made on them."""

import threading
import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from harness.execute.job import make_job, worker_command
from harness.execute.runtime import Runtime
from harness.execute.server import Server
from harness.execute.snapshots import Openings
from harness.model.errors import Trouble
from harness.model.evidence import Remains
from harness.model.plan import Scenario

MAX_IDLE_SERVERS = 24
MAX_IDLE_MEMORY = 3 << 30


@dataclass(frozen=True)
class Batch:
    """Some runs that passed, then at most one that did not."""

    passed: int
    remains: Remains | None
    snapshot: Hashable  # the key of the opening that they were forked from, or None


class Pool:
    def __init__(self, openings: Openings) -> None:
        self.openings = openings
        self._lock = threading.Lock()
        self._idle: dict[Server, Hashable] = {}  # least recently used first
        self._memory: dict[Server, int] = {}
        self._busy: set[Server] = set()
        self._closed = False

    def run(self, runtime: Runtime, scenario: Scenario, count: int, cold: bool, layouts: set[int]) -> Iterator[Batch]:
        """Makes `count` runs on a server that is not among `layouts`, and adds it to them.

        A batch's files stay in place until the next is asked for. Raises Trouble if a run has no result.
        """
        spare_tries = 1
        while count:
            opening, shared = (0, None) if cold else self.openings.choose(runtime, scenario)
            job = make_job(runtime, scenario, cold, opening)
            variables = runtime.variables | scenario.env
            key = runtime.command, tuple(variables.items()), job["c_first"] and not cold, shared
            server, reusable = self._lease(key, set() if cold else layouts, runtime, variables), False
            try:
                while count:
                    started = time.time()
                    reply = server.request(job, count)
                    if "trouble" in reply:
                        if reply["began"] or not spare_tries:
                            raise Trouble(reply["trouble"])
                        spare_tries -= 1
                        break
                    remains = reply["remains"] and Remains(**reply["remains"], started=started)
                    count -= reply["passed"] + bool(remains)
                    if "last" in reply:
                        self.openings.refuse(shared)
                    yield Batch(reply["passed"], remains, None if "last" in reply else shared)
                    if "last" in reply:
                        break
                else:
                    reusable = True
            finally:
                self._give_back(server, key, reusable)

    def close(self) -> None:
        """Ends every server and its runs, those in use by other threads too."""
        with self._lock:
            self._closed = True
            servers, self._idle = [*self._idle, *self._busy], {}
        for server in servers:
            server.dismiss()
        for server in servers:
            server.close()

    def _lease(self, key: Hashable, layouts: set[int], runtime: Runtime, variables: dict[str, str]) -> Server:
        with self._lock:
            if self._closed:
                raise Trouble("the run was interrupted")
            fitting = (server for server in reversed(self._idle) if self._idle[server] == key)
            server = next((server for server in fitting if server.number not in layouts), None)
            try:
                server = server or Server(worker_command(runtime), variables, runtime.is_traced)
            except OSError as error:
                raise Trouble(f"cannot start a fork server: {error}") from None
            self._idle.pop(server, None)
            self._busy.add(server)
            layouts.add(server.number)
            return server

    def _give_back(self, server: Server, key: Hashable, reusable: bool) -> None:
        with self._lock:
            if self._closed:
                return
            surplus = [] if reusable else [server]
            if reusable:
                self._busy.remove(server)
                self._idle[server] = key
                if server not in self._memory:
                    self._memory[server] = server.private_memory()
            while (
                len(self._idle) > MAX_IDLE_SERVERS or sum(map(self._memory.__getitem__, self._idle)) > MAX_IDLE_MEMORY
            ):
                surplus.append(next(iter(self._idle)))
                del self._idle[surplus[-1]]
            self._busy.update(surplus)
        for server in surplus:
            server.close()
            with self._lock:
                self._busy.discard(server)
                self._memory.pop(server, None)

"""Shares a hunt's time and its threads between searching, the runs under `refs` and the stresses, and confirming."""

import threading
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from crash_harness.hunt.agents import Agents
from crash_harness.hunt.batches import BatchResult
from crash_harness.hunt.cold_runs import ColdRuns
from crash_harness.hunt.confirming import Confirmer
from crash_harness.hunt.finds import Backlog, Find
from crash_harness.hunt.project import Reproduction
from crash_harness.hunt.search import ApiSearch, PlannedBatch
from crash_harness.hunt.settling import Settler
from crash_harness.hunt.stress_runs import StressRuns
from crash_harness.model.errors import Trouble, describe_flaw
from crash_harness.model.events import BatchPlanned, HuntAdvanced, Listener
from crash_harness.runtimes.hunting.hunter import HuntedPackage

_TICK_SECONDS = 0.1
_LEAST_SHARE_OF_SEARCH = 0.6  # The search goes on for this share of the time, however many finds are waiting.
_SHARE_OF_STRESS_RUNS = 0.2
_LEAST_OVERTIME_SECONDS = 10.0
_SHARE_OF_OVERTIME = 0.25


class Workers:
    """Runs a hunt on one thread for each set of agents. `problems` makes the hunt incomplete."""

    def __init__(
        self,
        package: HuntedPackage,
        search: ApiSearch,
        cold: ColdRuns,
        confirmer: Confirmer,
        seconds: float,
        tell: Listener,
    ) -> None:
        self.problems: list[str] = []
        self.is_verbose = False
        self._package = package
        self._search = search
        self._confirmer = confirmer
        self._seconds = seconds
        self._tell = tell
        self._backlog = Backlog()
        self._unsettled: list[Find] = []  # These are being confirmed, or could not be.
        self._changed = threading.Condition()
        self.stress_runs = StressRuns(package, search, cold, self._changed)
        self.settler = Settler(package, search.knowledge, cold, confirmer, self.stress_runs, self._changed)
        self._threads: list[threading.Thread] = []
        self._started = time.monotonic()
        self._is_stopped = False
        self._is_search_over = False
        self._running_batches = 0
        self._searching_seconds = 0.0
        self._confirming_seconds = 0.0
        self._retrying_seconds = 0.0
        self._settled = 0

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def run(self, agents: Sequence[Agents]) -> None:
        """Returns when all finds are settled, or the overtime that confirming may take is used up."""
        self._threads = [threading.Thread(target=self._work, args=[each], daemon=True) for each in agents]
        for thread in self._threads:
            thread.start()
        end = self._seconds + max(_LEAST_OVERTIME_SECONDS, self._seconds * _SHARE_OF_OVERTIME)
        while self.elapsed < end and any(thread.is_alive() for thread in self._threads):
            # Ctrl-C during a `join` can mark a running thread as ended, and `stop` would then not wait for its finds.
            time.sleep(_TICK_SECONDS)
            waiting = len(self._backlog.finds) + len(self._unsettled)
            self._tell(
                HuntAdvanced(self.elapsed, self._seconds, self._search.calls, self._confirmer.distinct_bugs, waiting)
            )

    def stop(self, end_the_processes: Callable[[], None]) -> list[Reproduction]:
        """Stops the threads, and returns the finds that were not settled."""
        with self._changed:
            self._is_stopped = True
            self.stress_runs.is_stopped = self.settler.is_stopped = True
            self._changed.notify_all()
        end_the_processes()
        for thread in self._threads:
            thread.join()
        self._search.finish()
        self._collect_the_finds()
        return [self.settler.reproduction_of(find) for find in (*self._unsettled, *self._backlog.finds)]

    def _work(self, agents: Agents) -> None:
        try:
            while job := self._next_job():
                job(agents)
        except Exception as error:
            with self._changed:
                if not self._is_stopped:
                    self.problems.append(str(error) if isinstance(error, Trouble | OSError) else describe_flaw(error))
                self._is_search_over = True
                self._changed.notify_all()

    def _next_job(self) -> Callable[[Agents], None] | None:
        with self._changed:
            while not self._is_stopped:
                self._is_search_over |= self._is_time_to_end_the_search()
                if self._is_search_over and not self._running_batches:
                    self._search.finish()
                self._collect_the_finds()
                is_confirmings_turn = bool(self._backlog.finds) and self._confirming_seconds < self._searching_seconds
                may_search = not (self._is_search_over or is_confirmings_turn)
                if may_search and (job := self._next_stress_run()):
                    return job
                planned = self._search.next_batch() if may_search else None
                if planned:
                    self._running_batches += 1
                    return partial(self._run_batch, planned)
                if self._backlog.finds:
                    self._unsettled.append(self._backlog.take())
                    return partial(self._settle, self._unsettled[-1])
                if self._is_search_over and not self._running_batches:
                    return partial(self._retry, self.settler.to_retry.pop(0)) if self.settler.to_retry else None
                self._changed.wait(_TICK_SECONDS)
        return None

    def _collect_the_finds(self) -> None:
        for finds in (self._search.new_finds, self.stress_runs.new_finds):
            self._backlog.finds += finds
            finds.clear()

    def _next_stress_run(self) -> Callable[[Agents], None] | None:
        """A crash that did not come again may have up to half of the share, and what is left of the overtime."""
        allowed = self.elapsed * len(self._threads) * _SHARE_OF_STRESS_RUNS
        if self.settler.to_retry and self._retrying_seconds < allowed / 2:
            return partial(self._retry, self.settler.to_retry.pop(0))
        run = self.stress_runs.next_job(allowed - self._retrying_seconds)
        return (lambda agents: run()) if run else None

    def _is_time_to_end_the_search(self) -> bool:
        """The search ends early if the rest of the time will be needed for the finds that are waiting."""
        seconds_each = self._confirming_seconds / max(1, self._settled)
        needed = seconds_each * len(self._backlog.finds) / len(self._threads)
        return self.elapsed >= max(self._seconds - needed, self._seconds * _LEAST_SHARE_OF_SEARCH)

    def _run_batch(self, planned: PlannedBatch, agents: Agents) -> None:
        batch = planned.batch
        started = time.monotonic()
        try:
            if self.is_verbose:
                digest = zlib.crc32("".join(map(self._package.scenario_code, batch.sequences)).encode())
                self._tell(
                    BatchPlanned(planned.number, planned.tactic.name, len(batch.sequences), batch.is_guarded, digest)
                )
            result = agents.run(batch) if batch.sequences else BatchResult([])
            with self._changed:
                # The harness may have ended the agent itself, which can explain any stop but a crash.
                if result.has_crashed or not self._is_stopped:
                    self._search.take(planned, result)
        finally:
            with self._changed:
                self._running_batches -= 1
                self._searching_seconds += time.monotonic() - started
                self._changed.notify_all()

    def _settle(self, find: Find, agents: Agents) -> None:
        started = time.monotonic()
        try:
            self.settler.settle(find, agents)
        except Trouble as trouble:
            if not self._is_stopped:
                self.problems.append(f"a crash in {find.circumstance.operation.name} could not be confirmed: {trouble}")
            return
        with self._changed:
            self._unsettled.remove(find)
            self._confirming_seconds += time.monotonic() - started
            self._settled += 1

    def _retry(self, find: Find, agents: Agents) -> None:
        started = time.monotonic()
        with suppress(Trouble):  # The find then stays among those that did not come again.
            self.settler.retry(find)
        with self._changed:
            self._retrying_seconds += time.monotonic() - started

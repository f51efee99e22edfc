"""Takes each find to its end: a bug, a note, or a sequence that is saved because nothing could settle it."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from crash_harness.hunt.agents import Agents
from crash_harness.hunt.batches import Stop
from crash_harness.hunt.cold_runs import ColdRuns, code_under
from crash_harness.hunt.cold_shrinking import ColdShrinker
from crash_harness.hunt.confirming import Confirmer, Fate
from crash_harness.hunt.finds import Find
from crash_harness.hunt.knowledge import Knowledge
from crash_harness.hunt.project import Reproduction
from crash_harness.hunt.shrinking import Shrinker
from crash_harness.hunt.stress_runs import StressRuns, costly_conditions
from crash_harness.hunt.usage import Usage, circumstances_of
from crash_harness.model.api import Role, Standing
from crash_harness.model.errors import Trouble
from crash_harness.model.sequences import Argument
from crash_harness.runtimes.hunting.conditions import HuntCondition
from crash_harness.runtimes.hunting.hunter import HuntedPackage


class Settler:
    """Several threads may settle finds at once. `lock` guards the knowledge, and this object too."""

    def __init__(
        self,
        package: HuntedPackage,
        knowledge: Knowledge,
        cold: ColdRuns,
        confirmer: Confirmer,
        stress_runs: StressRuns,
        lock: threading.Condition,
    ) -> None:
        self.unrepeated: list[Find] = []  # No new process has crashed as these did, so far.
        self.to_retry: list[Find] = []  # The caller takes these away.
        self.is_stopped = False  # The harness itself is ending the agents.
        self._settled: dict[Fate, list[Reproduction]] = defaultdict(list)
        self._package = package
        self._knowledge = knowledge
        self._cold = cold
        self._confirmer = confirmer
        self._stress_runs = stress_runs
        self._lock = lock

    def settled_as(self, fate: Fate) -> list[Reproduction]:
        if fate is Fate.UNREPRODUCED:
            return list({each.code: each for each in map(self._with_history, self.unrepeated)}.values())
        return self._settled[fate]

    def settle(self, find: Find, agents: Agents) -> None:
        """Raises Trouble if the find's scenario cannot be run, which is the harness's own failing."""
        shrunk = self._shrunk(find, agents)
        if self.is_stopped:
            raise Trouble("the hunt was interrupted")
        reproduction = self.reproduction_of(shrunk or find)
        if shrunk is None:
            fate = self._fate_without_a_run(find)
        elif shrunk.stop is Stop.SHORTAGE and reproduction.may_ask_for_too_much:
            fate = Fate.SHORTAGE
        else:
            fate = self._confirmer.confirm(reproduction)
        with self._lock:
            if fate is not Fate.UNREPRODUCED:
                self._settled[fate].append(reproduction)
            elif self._package.api.has_native_code:
                self.unrepeated.append(shrunk or find)
                self.to_retry.append(shrunk or find)
            else:
                self._settled[Fate.NOT_THE_PACKAGES].append(reproduction)

    def retry(self, find: Find) -> None:
        """Looks for a condition that brings back a crash which no new process has repeated."""
        for candidate in self._other_tries(find):
            shrinker = ColdShrinker(candidate, self._cold, self._package)
            if shrinker.crashes(candidate.calls):
                if self._confirmer.confirm(self.reproduction_of(shrinker.run())) in (Fate.BUG, Fate.DUPLICATE):
                    with self._lock:
                        self.unrepeated.remove(find)
                    return

    def reproduction_of(self, find: Find) -> Reproduction:
        with self._lock:
            circumstances = circumstances_of(find.calls, self._knowledge.fits)
            subject = self._knowledge.catalog.name_for(find.calls[-1])
            may_ask_for_too_much = any(map(self._knowledge.catalog.may_ask_for_too_much, find.calls))
        usage = max(circumstance.usage for circumstance in circumstances)
        return Reproduction(
            subject,
            frozenset(each for each in circumstances if each.operation.standing is not Standing.SUPPORT),
            Usage.NO_MEMORY if find.condition is HuntCondition.NO_MEMORY else usage,
            code_under(find.condition, find.calls, self._package),
            find.condition,
            may_ask_for_too_much,
            # If the crash needs a misuse, shrinking has shown that an earlier call's refusal is not enough for it.
            may_need_the_seal=find.stop is Stop.REFUSED or (find.follows_a_refusal and usage is Usage.ORDINARY),
            without_the_loop=self._without_the_loop(find),
        )

    def _shrunk(self, find: Find, agents: Agents) -> Find | None:
        if find.stop is Stop.NETWORK:
            return None  # The hunt never makes such a call again.
        if find.failure is None:
            return Shrinker(find, agents, self._plainest, self._package).run()
        shrunk = None
        if find.condition in (HuntCondition.GC, HuntCondition.THREADS):  # The crash may not need the stress at all.
            unstressed = replace(find, earlier=(), condition=HuntCondition.GUARD)
            shrunk = Shrinker(unstressed, agents, self._plainest, self._package).run()
        shrunk = shrunk or ColdShrinker(find, self._cold, self._package).run()
        self._stress_runs.steer_around(shrunk.calls[-1].subject.operation, find.condition)
        return shrunk

    def _fate_without_a_run(self, find: Find) -> Fate:
        was_refused = find.stop in (Stop.NETWORK, Stop.REFUSED)
        return Fate.REFUSED if was_refused and self._package.api.has_native_code else Fate.UNREPRODUCED

    def _plainest(self, name: str) -> Sequence[Argument]:
        with self._lock:
            return self._knowledge.plainest(name)

    def _without_the_loop(self, find: Find) -> Reproduction | None:
        *inputs, last = find.calls
        if last.operation.role is not Role.REPEATS or HuntCondition.REFS not in self._package.conditions:
            return None
        return self.reproduction_of(replace(find, calls=[*inputs, last.subject], condition=HuntCondition.REFS))

    def _other_tries(self, find: Find) -> Iterator[Find]:
        """No allocation was made to fail where an agent crashed, so no-memory could show only some other bug."""
        if find.failure and find.earlier:
            yield replace(find, calls=find.with_history)
        for condition in (HuntCondition.GUARD, *costly_conditions(self._package)):
            if condition is not HuntCondition.NO_MEMORY:
                yield replace(find, condition=condition, failure=None)

    def _with_history(self, find: Find) -> Reproduction:
        return replace(self.reproduction_of(find), code=code_under(find.condition, find.with_history, self._package))

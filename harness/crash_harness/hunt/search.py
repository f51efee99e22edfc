"""Plans the batches of a hunt, and takes in their results.

One seed must give the same sequences however many workers there are, and however fast each is. So no choice depends
on a clock: effort is counted in calls, and each batch is planned from the results of exactly those batches that lie a
fixed distance before it.
"""

from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

from crash_harness.hunt.batches import BatchResult, HuntBatch, Stop
from crash_harness.hunt.builder import SequenceBuilder, Unbuildable
from crash_harness.hunt.catalog import Catalog
from crash_harness.hunt.finds import Find, agents_condition
from crash_harness.hunt.knowledge import Knowledge
from crash_harness.hunt.steering import Steering
from crash_harness.hunt.tactics import FIRST_CALLS, LEARNING, TACTICS, Tactic
from crash_harness.hunt.usage import Circumstance, Usage, circumstances_of, plain_circumstance_of
from crash_harness.model.api import Operation, Role, Standing
from crash_harness.model.sequences import Calls, Invocation, copied
from crash_harness.runtimes.hunting.hunter import HuntedPackage

_MOST_BATCHES_AHEAD = 8
_CALLS_IN_A_BATCH = 250
_MOST_DRAWS = 200
# These are costs, in calls.
_COST_OF_A_SECOND = 8000
_COST_OF_A_FIND = 500
_COST_OF_AN_EXIT = 100
_COST_OF_A_ROLE = {Role.REPEATS: 100, Role.RACES: 60, Role.DROPS: 20}
_GUARDS_FACTOR = 4
_CALLS_TO_GIVE_UP = 400
_WEIGHT_OF_A_TURN = 75


@dataclass
class _Line:
    """The state of one tactic."""

    tactic: Tactic
    cost: float = 0.0
    batches: int = 0
    deck: list[Operation] = field(default_factory=list)  # The operations are drawn from the end.
    waiting: deque[Calls] = field(default_factory=deque)  # These sequences are built, and have not run yet.
    stops: Counter[str] = field(default_factory=Counter)  # This counts the crashes in each class.

    @property
    def is_guarded(self) -> bool:
        """Says whether the latest batch runs under guard."""
        share = self.tactic.guarded_share
        return int(self.batches * share + share / 2) > int((self.batches - 1) * share + share / 2)


@dataclass(frozen=True)
class PlannedBatch:
    """A batch, with its place in the hunt."""

    number: int
    tactic: Tactic
    batch: HuntBatch


class ApiSearch:
    """The search of one package. Only one thread at a time may use it."""

    def __init__(self, package: HuntedPackage, seed: int) -> None:
        self.knowledge = Knowledge(Catalog(package))
        self.calls = 0
        self.guarded_calls = 0
        self.new_finds: list[Find] = []  # The caller takes these away.
        self.stopped_in: dict[Stop, set[str]] = {stop: set() for stop in Stop}  # These callables were under way.
        self._forks = package.forks
        self._restart_cost = package.restart_cost
        self._random = Random(seed)
        self._steering = Steering(self.knowledge.fits)
        self._lines = {tactic: _Line(tactic) for tactic in TACTICS}
        self._lines[LEARNING].waiting.extend(package.examples)
        self._planned = 0
        self._learnt = 0
        self._results: dict[int, tuple[PlannedBatch, BatchResult]] = {}
        self._crashed: set[object] = set()
        self._fatal: set[Operation] = set()  # A process has stopped in these, so they too have been reached.

    def next_batch(self) -> PlannedBatch | None:
        """Returns None if the next batch must wait for the result of an earlier one."""
        ahead = min(_MOST_BATCHES_AHEAD, 2 + self._planned // 4)  # The first results teach the most.
        while self._learnt <= self._planned - ahead:
            if self._learnt not in self._results:
                return None
            self._learn(*self._results.pop(self._learnt))
            self._learnt += 1
        line = min(self._lines.values(), key=lambda each: each.cost / self._share_of(each.tactic))
        self._planned += 1
        return PlannedBatch(self._planned - 1, line.tactic, self._batch_of(line))

    def take(self, planned: PlannedBatch, result: BatchResult) -> None:
        self._results[planned.number] = planned, result

    def finish(self) -> None:
        """Takes in the results that no later batch has needed."""
        for number in sorted(self._results):
            self._learn(*self._results.pop(number))

    def avoids(self, calls: Calls) -> bool:
        """Says whether one of the calls is known to crash or to be slow."""
        return len(self._steering.without_avoided(calls)) < len(calls)

    def reached(self) -> set[str]:
        called = [operation for operation, experience in self.knowledge.of.items() if experience.calls]
        return {operation.name for operation in (*called, *self._fatal) if operation.standing is Standing.PUBLIC}

    def returned(self) -> set[str]:
        returned = [operation for operation, experience in self.knowledge.of.items() if experience.returns]
        return {operation.name for operation in returned if operation.standing is Standing.PUBLIC}

    def _share_of(self, tactic: Tactic) -> float:
        return tactic.share * (1.0 if self._forks else tactic.boost_without_forks)

    def _batch_of(self, line: _Line) -> HuntBatch:
        """Returns a tactic's next batch, which is empty if the tactic has nothing to work on yet."""
        tactic = line.tactic
        line.batches += 1
        is_guarded = line.is_guarded
        sequences = []
        cost = self._restart_cost if self._forks else 0  # Each batch then has a process of its own.
        cost += _COST_OF_AN_EXIT * tactic.has_own_process
        for _ in range(_MOST_DRAWS):
            if calls := self._steering.without_avoided(line.waiting.popleft() if line.waiting else self._build(line)):
                sequences.append(calls)
                cost += _cost_of(calls)
                if cost >= _CALLS_IN_A_BATCH + 2 * self._restart_cost * self._forks or tactic.has_own_process:
                    break
        line.cost += max(cost, _CALLS_IN_A_BATCH // 4) * (_GUARDS_FACTOR if is_guarded else 1)
        line.cost += self._restart_cost * tactic.has_own_process if sequences else 4 * _CALLS_IN_A_BATCH
        return HuntBatch(sequences, is_guarded, tactic.has_own_process, tactic.has_own_process, tactic.patience)

    def _build(self, line: _Line) -> Calls:
        calls = self._build_one(line)
        if line.tactic is FIRST_CALLS and calls and self._random.random() < 0.4:
            other = next(filter(None, (self._build_one(line) for _ in range(_MOST_DRAWS))), [])
            line.waiting.append(copied([*other, *calls]))
            return [*calls, *other]
        return calls

    def _build_one(self, line: _Line) -> list[Invocation]:
        line.deck = line.deck or self._shuffled_deck(line.tactic)
        if not line.deck:
            return []
        operation = line.deck.pop()
        # A class that has crashed under a tactic may do so in every method, and other classes must get their turn.
        if line.tactic is not LEARNING and self._random.random() * (1 + line.stops[_class_of(operation)] / 2) > 1:
            return []
        builder = SequenceBuilder(self.knowledge, self._steering, self._random, line.is_guarded)
        with suppress(Unbuildable):
            line.tactic.build(builder, operation)
        return builder.calls if any(call.subject.operation is operation for call in builder.calls) else []

    def _shuffled_deck(self, tactic: Tactic) -> list[Operation]:
        """Returns the operations for one round. A heavy one is likelier to be among them, and to be drawn early."""
        keyed = []
        for operation in self.knowledge.catalog.targets:
            urgency = self._urgency(operation) if tactic is LEARNING else 1.0
            if self._random.random() < urgency * min(1.0, operation.weight):
                key = self._random.expovariate(urgency * operation.weight)
                # A round of a large API never ends, so a very heavy operation needs its further turns within it.
                turns = max(1, int(urgency), int(operation.weight / _WEIGHT_OF_A_TURN))
                keyed += [(key * turn, operation) for turn in range(1, 1 + turns)]
        deck = [operation for _, operation in sorted(keyed, key=lambda pair: pair[0])]
        return (_one_of_each_class_first(deck) if tactic is FIRST_CALLS else deck)[::-1]

    def _urgency(self, operation: Operation) -> float:
        """Returns how much there is to learn from more ordinary calls. A new kind of object gains the most."""
        experience = self.knowledge.of[operation]
        if experience.recipes or experience.calls > _CALLS_TO_GIVE_UP:
            return 0.4 if len(operation.slots) > operation.is_method else 0.15
        makes_new_objects = any(
            name in self.knowledge.catalog.types and name not in self.knowledge.pool for name in operation.returns
        )
        return 3.0 if makes_new_objects else 1.0

    def _learn(self, planned: PlannedBatch, result: BatchResult) -> None:
        batch = planned.batch
        for calls, results in zip(batch.sequences, result.results, strict=False):
            self.knowledge.learn(calls, results)
            self.calls += len(results)
            self.guarded_calls += len(results) * batch.is_guarded
        for calls in batch.sequences[: len(result.results) - bool(result.stop)]:
            self._steering.clear(calls, batch.is_guarded)
        if result.stop:
            line = self._lines[planned.tactic]
            unrun = batch.sequences[len(result.results) :]
            line.waiting.extendleft(reversed(unrun))
            if not self._forks:  # These are charged again when they run, which would starve a tactic that finds much.
                line.cost -= sum(map(_cost_of, unrun)) * (_GUARDS_FACTOR if batch.is_guarded else 1)
            if not (batch.is_first or self._forks):
                line.cost += self._restart_cost
            if result.stop is Stop.SLOW and line.tactic is not LEARNING:  # All other tactics live on what that learns.
                line.cost += batch.seconds_to_wait * _COST_OF_A_SECOND
            self._learn_from_the_stop(line, batch, result)

    def _learn_from_the_stop(self, line: _Line, batch: HuntBatch, result: BatchResult) -> None:
        assert result.stop
        sequence = batch.sequences[len(result.results) - 1]
        is_afterwards = len(result.results[-1]) >= len(sequence)
        calls = sequence[: len(result.results[-1]) + 1]
        circumstances = circumstances_of(calls, self.knowledge.fits)
        # After the last call, the oddest call is the best guess at what did the damage.
        circumstance = max(circumstances, key=lambda each: each.usage) if is_afterwards else circumstances[-1]
        if not is_afterwards and result.stop is Stop.CRASH:
            circumstance = self._allowing_for_broken_objects(calls[-1].subject, circumstance)
        key: object = circumstance
        objects = [call for call in calls if call.type in self.knowledge.catalog.types]
        if is_afterwards and (suspect := self._steering.suspect_among(objects, batch.is_guarded)):
            key = suspect
        elif is_afterwards and circumstance.usage is Usage.ORDINARY:
            key = frozenset(call.type for call in objects) or frozenset(call.subject.operation for call in calls)
        else:
            self._steering.note(circumstance)
            self._fatal.add(circumstance.operation)
        if result.stop is Stop.NETWORK and not is_afterwards:
            self._steering.give_up(circumstance.operation)
        if not is_afterwards:
            self.stopped_in[result.stop].add(self.knowledge.catalog.name_for(calls[-1]))
        if result.has_crashed and (key, result.stop) not in self._crashed:
            self._crashed.add((key, result.stop))
            if result.stop is Stop.CRASH:
                line.cost += _COST_OF_A_FIND
                line.stops[_class_of(circumstance.operation)] += 1
            if result.stop is Stop.NETWORK:  # The crash may have come in any later call.
                calls = sequence
            condition = agents_condition(batch.is_guarded)
            self.new_finds.append(
                Find(
                    calls, result.earlier, circumstance, condition, is_afterwards, result.stop, result.follows_a_refusal
                )
            )

    def _allowing_for_broken_objects(self, call: Invocation, circumstance: Circumstance) -> Circumstance:
        """An odd argument says nothing about a crash on a broken object, and must still be tried on sound ones."""
        plain = plain_circumstance_of(call)
        if circumstance == plain:
            self._steering.note_crash_on_object(call)
        return plain if self._steering.is_broken(call) else circumstance


def _cost_of(calls: Calls) -> int:
    return sum(_COST_OF_A_ROLE.get(call.operation.role, 1) for call in calls)


def _class_of(operation: Operation) -> str:
    return operation.owner or operation.name.rpartition(".")[0]


def _one_of_each_class_first(deck: list[Operation]) -> list[Operation]:
    """Spreads the first calls over the classes, since a process for each call is all that a slow runtime can afford."""
    turns: Counter[str] = Counter()
    keyed = []
    for operation in deck:
        if not operation.is_method:
            keyed.append((turns[_class_of(operation)], operation))
            turns[_class_of(operation)] += 1
    return [operation for _, operation in sorted(keyed, key=lambda pair: pair[0])]

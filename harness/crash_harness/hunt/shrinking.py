"""Cuts a find down on the agents, where a try costs far less than a cold run."""

from collections.abc import Callable, Iterator, Sequence

from crash_harness.hunt.agents import Agents
from crash_harness.hunt.batches import HuntBatch, Stop
from crash_harness.hunt.finds import Find, agents_condition
from crash_harness.investigate.minimize import shrink
from crash_harness.model.api import Flavor, Passing, Role, Sample, Standing
from crash_harness.model.sequences import (
    Argument,
    Calls,
    Deferred,
    Invocation,
    copy_into,
    replacing,
    type_of,
    with_inputs,
)
from crash_harness.runtimes.hunting.hunter import HuntedPackage

_CALLS_OF_A_SHORT_FIND = 4
_TRIES_OF_A_RACE = 4
_TRIES_WITH_FORKS = 400
_TRIES_FOR_A_SLOW_ONE = 100
_TRIES_WITHOUT_FORKS = 14
_TRIES_TO_SIMPLIFY_WITHOUT_FORKS = 2
_COST_OF_A_SLOW_RESTART = 2000  # A runtime that restarts for a third of this cost gets three times those tries.

Plainest = Callable[[str], Sequence[Argument]]  # Such a function returns the simplest values of a type.


class Shrinker:
    """Shrinks one find. Once it has reproduced, `find` has always been seen to crash a new process by itself."""

    def __init__(self, find: Find, agents: Agents, plainest: Plainest, package: HuntedPackage) -> None:
        self.find = find
        self._agents = agents
        self._plainest = plainest
        self._package = package
        self._forks = package.forks
        self._has_reproduced = False
        self._speed = max(1, _COST_OF_A_SLOW_RESTART // package.restart_cost)
        self._tries_left = _TRIES_WITH_FORKS if package.forks else _TRIES_WITHOUT_FORKS * self._speed

    def run(self) -> Find | None:
        """Returns None if the find does not crash again."""
        if not self._keep_only_the_inputs():
            if not (self._reproduce() or self._reproduce_by_dropping()):
                return None
            self._drop_calls()
            if len(self.find.calls) > _CALLS_OF_A_SHORT_FIND:  # A second round drops what the first has set free.
                self._drop_calls()
        if not self._forks:
            self._tries_left = min(self._tries_left, _TRIES_TO_SIMPLIFY_WITHOUT_FORKS * self._speed)
        self._simplify()
        return self.find

    def _keep_only_the_inputs(self) -> bool:
        """Tries the crashing call with only what makes its arguments and closes them, which is all that most need."""
        calls = self.find.calls
        if self.find.is_afterwards:
            return False
        needed = with_inputs(calls[-1:])
        roles = (Role.CLOSES, Role.DROPS, Role.UNINITIALISES)
        spoiling = [call for call in calls if call.operation.role in roles and not needed.isdisjoint(call.inputs())]
        kept = with_inputs([*spoiling, calls[-1]])
        if not self._keep_if_it_crashes([call for call in calls if call in kept]):
            return False
        if len(spoiling) > 1 or (spoiling and self._forks):
            self._drop_calls()
        return True

    def _reproduce(self) -> bool:
        """Looks for the crash anywhere. Guard goes first, because there it needs no luck with the heap."""
        find = self.find
        attempts = [
            (calls, is_guarded) for calls in (find.calls, find.with_history) for is_guarded in (True, find.is_guarded)
        ]
        for calls, is_guarded in {(len(each[0]), each[1]): each for each in attempts}.values():
            if crashed := self._crash_of(calls, is_guarded, exits=find.is_afterwards):
                self.find = crashed
                return True
        return False

    def _reproduce_by_dropping(self) -> bool:
        """Has the objects collected, since a runtime need not run their finalizers as it exits."""
        find = self.find
        drop = next(each for each in self._package.api.functions if each.role is Role.DROPS)
        objects = [call for call in reversed(find.calls) if self._package.type_named(call.type)]
        calls = [*find.calls, *(Invocation(drop, (each,)) for each in objects)]
        crashed = self._crash_of(calls, find.is_guarded, exits=False) if find.is_afterwards and objects else None
        self.find = crashed or find
        return bool(crashed)

    def _drop_calls(self) -> None:
        calls = self.find.calls
        essential = set() if self.find.is_afterwards else with_inputs(calls[-1:])

        def accept(kept: list[Invocation]) -> bool:
            return self._keep_if_it_crashes(whole_calls(calls, {*kept, *essential}))

        optional = [call for call in calls if call not in essential]
        if not optional or accept([]):
            return
        related = _related(calls, essential)
        likely = [call for call in optional if call in related and not call.error]
        shrink(likely if 0 < len(likely) < len(optional) and accept(likely) else optional, accept)

    def _simplify(self) -> None:
        """Makes each argument as plain as it can be, so that what stays odd in the scenario is what the crash needs."""
        tried = set()
        while self._tries_left > 0:
            for key, calls in _simpler_sequences(self.find.calls, self._plainest):
                if key not in tried:
                    tried.add(key)
                    if self._keep_if_it_crashes(calls):
                        break
            else:
                return

    def _keep_if_it_crashes(self, calls: Calls) -> bool:
        """Keeps the calls if they crash at the same moment as the find."""
        find = self.find
        crashed = self._crash_of(calls, find.is_guarded, exits=find.is_afterwards) if calls else None
        if crashed and crashed.is_afterwards == find.is_afterwards and len(crashed.calls) == len(calls):
            self.find = crashed
            return True
        return False

    def _crash_of(self, calls: Calls, is_guarded: bool, exits: bool) -> Find | None:
        # Without forks, a race that is only in the find's history is not worth several new processes.
        has_a_race = any(call.operation.role is Role.RACES for call in (calls if self._forks else self.find.calls))
        for _ in range(_TRIES_OF_A_RACE if has_a_race else 1):
            if self._tries_left <= 0:
                return None
            self._tries_left -= 1
            result = self._agents.run(HuntBatch([calls], is_guarded, is_first=True, exits=exits))
            if result.stop is Stop.SLOW and self._forks:
                self._tries_left -= _TRIES_FOR_A_SLOW_ONE
            if result.stop and self._counts_as_the_crash(result.stop):
                self._has_reproduced = True
                (results,) = result.results
                made = _with_changes(calls[: len(results) + 1], {})
                for call, outcome in zip(made, results, strict=False):
                    call.type, call.error = outcome
                condition, is_afterwards = agents_condition(is_guarded), len(results) >= len(calls)
                circumstance = self.find.circumstance
                return Find(made, (), circumstance, condition, is_afterwards, result.stop, result.follows_a_refusal)
        return None

    def _counts_as_the_crash(self, stop: Stop) -> bool:
        """A crash without an excuse is never shrunk into one that has an excuse.

        But a package may ask for something only once in a process, so the first new process can show a refusal.
        """
        return stop in (Stop.CRASH, self.find.stop) or (stop is Stop.REFUSED and not self._has_reproduced)


def whole_calls(calls: Calls, wanted: set[Invocation]) -> list[Invocation]:
    """Returns the wanted calls in order, without any that lacks one of its inputs."""
    kept: dict[Invocation, None] = {}
    for call in calls:
        if call in wanted and all(each in kept for each in call.inputs()):
            kept[call] = None
    return list(kept)


def _related(calls: Calls, essential: set[Invocation]) -> set[Invocation]:
    """Returns the calls that touch the essential objects, or objects that were made from those."""
    related = set(essential)
    for call in calls:
        if not related.isdisjoint(call.inputs()):
            related.add(call)
    return with_inputs(related)


def _with_changes(calls: Calls, changes: dict[Invocation, Invocation]) -> list[Invocation]:
    """Copies the calls, with some of them changed, and without those that only made an argument that has gone.

    The search's recipes are the originals, which is why nothing here alters a call.
    """
    before = with_inputs(each for call in calls for each in call.inputs())
    changed = {call: changes.get(call, call) for call in calls}
    needed = {call for call in calls if call not in before}
    for call in reversed(calls):
        if call in needed:
            needed.update(changed[call].inputs())
    sequence: list[Invocation] = []
    copies: dict[Invocation, Invocation] = {}
    for call in filter(needed.__contains__, calls):
        for newcomer in changed[call].inputs():
            copy_into(sequence, newcomer, copies)
        arguments = tuple(replacing(argument, copies) for argument in changed[call].arguments)
        copies[call] = Invocation(changed[call].operation, arguments, call.type)
        sequence.append(copies[call])
    return sequence


def _simpler_sequences(calls: Calls, plainest: Plainest) -> Iterator[tuple[object, Calls]]:
    """Yields each sequence that has one call made simpler, from the last call, with a key that says what changed."""
    for call in reversed(calls):
        if call.subject is not call:
            yield (call.operation, call.subject.operation), _with_changes(calls, {call: call.subject})
        given = [position for position, argument in enumerate(call.arguments) if argument is not None]
        for position in reversed(given):
            for value in _simpler_values(call, position, given, plainest):
                arguments = (*call.arguments[:position], value, *call.arguments[position + 1 :])
                changed = Invocation(call.operation, arguments)
                yield (call.operation, position, value), _with_changes(calls, {call: changed})
        is_used = any(call in each.inputs() for each in calls)
        simplest = next(iter(plainest(call.type)), None) if is_used and call.operation.role is Role.PLAIN else None
        if isinstance(simplest, Invocation) and not simplest.after and _size(simplest) < _size(call):
            yield (call.operation, simplest), _with_changes(calls, {call: simplest})


def _simpler_values(call: Invocation, position: int, given: list[int], plainest: Plainest) -> Iterator[Argument | None]:
    slots = call.operation.slots
    argument = call.arguments[position]
    can_leave_a_gap = all(slots[later].passing is not Passing.BY_POSITION for later in given if later > position)
    if slots[position].is_optional and can_leave_a_gap:
        yield None
    if isinstance(argument, Deferred) and argument.callback is None:
        return
    names = (*slots[position].types[:1], type_of(argument))
    for value in dict.fromkeys(value for name in names for value in plainest(name)):
        if value is argument:
            return  # The rest are no plainer.
        if isinstance(value, Sample):
            yield value


def _size(call: Invocation) -> int:
    """Counts the calls and arguments that make a value. An odd argument counts twice."""
    size = 2
    for argument in call.arguments:
        if isinstance(argument, Invocation):
            size += _size(argument)
        elif argument is not None:
            size += 1 if isinstance(argument, Sample) and argument.flavor is Flavor.USUAL else 2
    return size + (call.operation.standing is not Standing.PUBLIC)

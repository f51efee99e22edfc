"""Decides which sequences are tried next under one of the costly conditions."""

import heapq
from collections import Counter
from typing import NamedTuple

from crash_harness.hunt.search import ApiSearch
from crash_harness.model.api import Operation, Role, Standing
from crash_harness.model.sequences import Calls, Deferred, Invocation, copied
from crash_harness.runtimes.hunting.conditions import HuntCondition


class RotaEntry(NamedTuple):
    """One recipe's place in the order."""

    round: int  # This many recipes of the same callable come earlier.
    is_extra: bool
    position: int  # This is its place among all that the search has learnt.


class Rota:
    """Hands out one recipe of each callable before a second of any. Whoever uses it must hold the search's lock.

    The recipes and their order come from the search, so the clock decides only how far the rota gets.
    """

    def __init__(self, search: ApiSearch, condition: HuntCondition) -> None:
        self._search = search
        self._condition = condition
        self._waiting: list[RotaEntry] = []
        self._read = 0
        self._rounds: Counter[str] = Counter()
        self._given_up: set[str] = set()

    def take(self, most: int) -> dict[RotaEntry, Calls]:
        self._catch_up()
        taken: dict[RotaEntry, Calls] = {}
        while self._waiting and len(taken) < most:
            entry = heapq.heappop(self._waiting)
            calls = self._sequence_of(self._search.knowledge.all_recipes[entry.position])
            is_given_up = any(call.subject.operation.name in self._given_up for call in calls)
            if not (is_given_up or self._search.avoids(calls)):
                taken[entry] = calls
        return taken

    def put_back(self, entry: RotaEntry) -> None:
        heapq.heappush(self._waiting, entry)

    def give_up(self, operation: Operation) -> None:
        """Leaves out every sequence with this call, since it would only end each run that it is in."""
        if operation.standing is not Standing.SUPPORT:
            self._given_up.add(operation.name)

    def _catch_up(self) -> None:
        recipes = self._search.knowledge.all_recipes
        for position in range(self._read, len(recipes)):
            operation = recipes[position].operation
            if operation.standing is not Standing.SUPPORT and operation.role in (Role.PLAIN, Role.CLOSES):
                self.put_back(RotaEntry(self._rounds[operation.name], operation.standing is Standing.EXTRA, position))
                self._rounds[operation.name] += 1
        self._read = len(recipes)

    def _sequence_of(self, recipe: Invocation) -> Calls:
        *inputs, call = copied([recipe])
        if self._condition is HuntCondition.THREADS:
            # The stress gives each thread its own objects, and a race needs two threads on one.
            call = Invocation(self._search.knowledge.catalog.tools[Role.RACES], (Deferred(call), Deferred(call)))
        return [*inputs, call]

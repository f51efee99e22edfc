"""Builds one sequence, choosing arguments by what the API declares and by what has worked so far."""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

from crash_harness.hunt.knowledge import Knowledge
from crash_harness.hunt.steering import Steering
from crash_harness.hunt.usage import Lifetimes
from crash_harness.model.api import Flavor, Operation, Passing, Role, Sample
from crash_harness.model.sequences import Argument, Invocation, copy_into, type_of

Arguments = list[Argument | None]
Weighted = TypeVar("Weighted", Sample, Operation)

_DEEPEST = 3  # An argument may need calls that have never been made, down to this depth.
_LONGEST_SEQUENCE = 80
_DRAWS_FOR_A_SOUND_OBJECT = 8


class Unbuildable(Exception):
    """The search knows no way yet to make a value that the call needs."""


class SequenceBuilder:
    """A sequence under construction. Any method that chooses a value may append the calls that make it."""

    def __init__(self, knowledge: Knowledge, steering: Steering, random: Random, is_guarded: bool) -> None:
        self.is_guarded = is_guarded  # Guard makes long loops and large values too slow to be worth it.
        self.knowledge = knowledge
        self.catalog = knowledge.catalog
        self.random = random
        self.calls: list[Invocation] = []
        self._steering = steering
        self._lifetimes = Lifetimes()
        self._copies: dict[Invocation, Invocation] = {}

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, choices: Sequence[Weighted]) -> Weighted:
        return self.random.choices(choices, [choice.weight for choice in choices])[0]

    def call(self, operation: Operation, arguments: Sequence[Argument | None]) -> Invocation:
        """Returns a call without appending it, for a callback, a loop or a thread to make."""
        return Invocation(operation, _without_gaps(operation, arguments), self._expected_type(operation, arguments))

    def add(self, operation: Operation, arguments: Sequence[Argument | None]) -> Invocation:
        if len(self.calls) >= _LONGEST_SEQUENCE:
            raise Unbuildable
        self.calls.append(self.call(operation, arguments))
        self._lifetimes.note(self.calls[-1])
        return self.calls[-1]

    def copy(self, argument: Argument | None) -> Argument | None:
        """Brings an argument of a recipe into this sequence."""
        return copy_into(self.calls, argument, self._copies) if isinstance(argument, Invocation) else argument

    def is_object(self, argument: Argument | None) -> bool:
        """Says whether the argument is a result that has methods, and that has not been closed."""
        is_result = isinstance(argument, Invocation) and argument not in self._lifetimes.spoilt
        return is_result and bool(self.catalog.methods_of(type_of(argument)))

    def likely_arguments(self, operation: Operation, receiver: Argument | None = None) -> Arguments:
        """Returns arguments with which the call will probably return."""
        recipes = self.knowledge.of[operation].recipes
        if not recipes:
            return self.guessed_arguments(operation, receiver)
        recipe = self.random.choice(recipes)
        if operation.is_method and not receiver and (self._steering.is_broken(recipe) or self.chance(0.25)):
            receiver = self.receiver_for(operation)
        arguments = self.arguments_of(recipe, receiver)
        return self.varied(operation, arguments) if self.chance(0.25) else arguments

    def arguments_of(self, recipe: Invocation, receiver: Argument | None = None) -> Arguments:
        """Returns a recipe's arguments. Whatever it made from its own receiver is made from this one instead."""
        own_receiver = recipe.arguments[0] if recipe.operation.is_method else None
        if isinstance(own_receiver, Invocation) and isinstance(receiver, Invocation):
            self._copies[own_receiver] = receiver
        arguments = (
            [receiver, *map(self.copy, recipe.arguments[1:])] if receiver else [*map(self.copy, recipe.arguments)]
        )
        for preparation in recipe.after:
            self.copy(preparation)
        return arguments

    def guessed_arguments(self, operation: Operation, receiver: Argument | None = None, depth: int = 0) -> Arguments:
        arguments: Arguments = [receiver or self.receiver_for(operation, depth)] if operation.is_method else []
        # A call with few of its optional arguments is likelier to return.
        share_of_optional = self.random.choice((0.0, 0.2, 0.7))
        # But if nobody knows how many arguments it takes, a call that has only ever raised may need any number.
        experience = self.knowledge.of[operation]
        is_stuck = bool(experience.calls and not experience.returns)
        count = self.random.randint(0, len(operation.slots)) if is_stuck else len(arguments) + self.chance(0.3)
        # Such a call often takes several values of one type, such as coordinates.
        alike = [self._common_type(operation)] if is_stuck and self.chance(0.4) else []
        for position in range(len(arguments), len(operation.slots)):
            slot = operation.slots[position]
            follows_a_gap = slot.passing is Passing.BY_POSITION and None in arguments
            is_wanted = (position < count and not slot.name) or self.chance(share_of_optional)
            is_left_out = slot.is_optional and (follows_a_gap or not is_wanted)
            arguments.append(None if is_left_out else self.argument_for(operation, position, depth, alike))
        return arguments

    def varied(self, operation: Operation, arguments: Arguments) -> Arguments:
        """Returns the arguments with one of them chosen anew."""
        if len(arguments) <= operation.is_method:
            return arguments
        position = self.position_in(operation, arguments)
        if operation.slots[position].is_optional and arguments[position] is not None and self.chance(0.2):
            return [None if index == position else each for index, each in enumerate(arguments)]
        return self.with_argument(operation, arguments, position, self.argument_for(operation, position))

    def position_in(self, operation: Operation, arguments: Arguments) -> int:
        """Chooses a slot other than the receiver's, and mostly one that has an argument."""
        positions = range(operation.is_method, len(arguments))
        given = [position for position in positions if arguments[position] is not None]
        return self.random.choice(given if given and self.chance(0.7) else positions)

    def with_argument(self, operation: Operation, arguments: Arguments, position: int, value: Argument) -> Arguments:
        """Returns the arguments with this one in its slot, and with any that must come before it filled in."""
        changed = [*arguments[:position], value, *arguments[position + 1 :]]
        if operation.slots[position].passing is Passing.BY_POSITION:
            for earlier in range(position):
                changed[earlier] = changed[earlier] or self.argument_for(operation, earlier)
        return changed

    def receiver_for(self, operation: Operation, depth: int = 0) -> Argument:
        if not operation.owner:
            raise Unbuildable
        return self.value_of(operation.owner, depth=depth)

    def argument_for(self, operation: Operation, position: int, depth: int = 0, types: Sequence[str] = ()) -> Argument:
        """Chooses an ordinary argument. `types` are the choices for a slot that has none of its own."""
        slot = operation.slots[position]
        experience = self.knowledge.of[operation]
        suggestions = (*slot.suggestions, *(experience.hinted_words if not self.catalog.is_statically_typed else ()))
        if suggestions and self.chance(0.4 if slot.suggestions else 0.1):
            return self.random.choice(suggestions)
        if (namesakes := self.knowledge.by_slot_name.get(slot.name)) and self.chance(0.25):
            namesake = self.random.choice(namesakes)
            if self._is_declared_for(operation, position, namesake) and (copy := self.copy(namesake)):
                return copy
        name = self.random.choice(types) if types and not slot.types else self.likely_type(operation, position)
        try:
            return self.value_of(
                name, [each for each in (*slot.types, *experience.hinted_types) if each != name], depth
            )
        except Unbuildable:
            if self.catalog.is_statically_typed:
                raise
            return self.pick(self.catalog.samples("", Flavor.USUAL))

    def likely_type(self, operation: Operation, position: int) -> str:
        slot = operation.slots[position]
        experience = self.knowledge.of[operation]
        declared = [name for name in slot.types if name != self.catalog.null.types[0]]
        if self.catalog.is_statically_typed:
            return declared[0] if self.chance(0.8) else self.random.choice(declared)
        for names, probability in (
            (experience.accepted.get(position), 0.6),
            (declared[:1], 0.5),
            (declared, 0.85 if slot.is_declared else 0.3),
            (experience.hinted_types, 0.5),
            ([operation.owner] if operation.owner else (), 0.15),
            (self.knowledge.object_types, 0.2),
        ):
            if names and self.chance(probability):
                return self.random.choice(names)
        return self.pick(self.catalog.samples("", Flavor.USUAL)).types[0]

    def value_of(self, name: str, item_types: Sequence[str] = (), depth: int = 0) -> Argument:
        """Returns an ordinary value of the type: one that is already here, a sample, a recipe or a new call."""
        samples = self.catalog.samples(name, Flavor.USUAL)
        pool = self.knowledge.pool.get(name)
        makers = self.catalog.makers.get(name) if depth < _DEEPEST else None
        if present := [call for call in self.calls if name in self.catalog.kinds_of(call.type)]:
            call = self.random.choice(present)
            if call not in self._lifetimes.spoilt and self.chance(0.25 if samples else 0.6):
                return call
        is_wrapped = bool(samples and makers and item_types)
        if samples and (not (pool or makers) or self.chance(0.35 if is_wrapped else 0.7)):
            return self.pick(samples)
        if pool and (not makers or self.chance(0.3 if samples else 0.95)) and (recipe := self._recipe_from(pool)):
            return copy_into(self.calls, recipe, {})
        if makers:
            return self._made_by(self.pick(makers), item_types, depth + 1)
        if samples:
            return self.pick(samples)
        raise Unbuildable

    def _expected_type(self, operation: Operation, arguments: Sequence[Argument | None]) -> str:
        """Where a result's type depends on the input, a recipe with the same samples is the best guide."""
        experience = self.knowledge.of[operation]
        if len(experience.result_types) < 2:
            return next(iter(experience.result_types or operation.returns), "")
        samples = _samples_among(arguments)
        alike = [recipe.type for recipe in experience.recipes if _samples_among(recipe.arguments) == samples]
        return self.random.choice(alike or experience.result_types)

    def _common_type(self, operation: Operation) -> str:
        """Returns a type that another method of the same class has taken, or else any."""
        siblings = self.catalog.methods_of(operation.owner)
        for sibling in self.random.choices(siblings, k=4) if siblings else ():
            if accepted := self.knowledge.of[sibling].accepted.get(1):
                return self.random.choice(accepted)
        return self.pick(self.catalog.samples("", Flavor.USUAL)).types[0]

    def _recipe_from(self, pool: list[list[Invocation]]) -> Invocation | None:
        """Chooses among operations, with a leaning to the early ones, whose recipes are the short ones."""
        recipe = None
        for _ in range(_DRAWS_FOR_A_SOUND_OBJECT if self.chance(0.85) else 1):
            if recipes := pool[min(self.random.randrange(len(pool)), self.random.randrange(len(pool)))]:
                recipe = self.random.choice(recipes)
                if not self._steering.is_broken(recipe):
                    break
        return recipe

    def _made_by(self, maker: Operation, item_types: Sequence[str], depth: int) -> Invocation:
        if maker.role is Role.WRAPS:
            return self.add(
                maker, [self.argument_for(maker, each, depth, item_types) for each in range(len(maker.slots))]
            )
        return self.add(maker, self.guessed_arguments(maker, depth=depth))

    def _is_declared_for(self, operation: Operation, position: int, argument: Argument) -> bool:
        slot = operation.slots[position]
        kinds = argument.types if isinstance(argument, Sample) else self.catalog.kinds_of(type_of(argument))
        return not slot.is_declared or any(kind in slot.types for kind in kinds)


def _samples_among(arguments: Sequence[Argument | None]) -> list[Sample]:
    return [argument for argument in arguments if isinstance(argument, Sample)]


def _without_gaps(operation: Operation, arguments: Sequence[Argument | None]) -> tuple[Argument | None, ...]:
    """Leaves out each argument that could be given only after one that has been left out."""
    if None not in arguments:
        return tuple(arguments)
    gap = arguments.index(None)
    return tuple(
        None if position > gap and slot.passing is Passing.BY_POSITION else argument
        for position, (slot, argument) in enumerate(zip(operation.slots, arguments, strict=True))
    )

"""What the search has learnt from the calls that returned and from those that raised."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from crash_harness.hunt.catalog import Catalog
from crash_harness.hunt.usage import Lifetimes, Usage
from crash_harness.model.api import Flavor, Operation, Passing, Role, Sample, Standing
from crash_harness.model.sequences import Argument, CallResult, Calls, Invocation, type_of, with_inputs

T = TypeVar("T")
_LONGEST_RECIPE = 12
_MOST_SIGNATURES = 16
_MOST_RECIPES_OF_A_SIGNATURE = 3
_MOST_LEADS = 24
_MOST_SUGGESTIONS = 30
_MOST_PREPARATIONS = 3
_FIT_FOR_A_RECIPE = (Flavor.USUAL, Flavor.EDGE, Flavor.NULL)
_VARYING = re.compile(r"""0x\w+|-?\d[\d.]+|'[^']*'$|"[^"]*"$""")
_WORD = re.compile(r"\w+")
_QUOTED_WORD = re.compile(r"""['"`](\w[\w+-]{0,19})['"`]""")


@dataclass
class Experience:
    """What is known of one operation. A recipe is a call that returned, which brings the calls that it needs."""

    calls: int = 0
    returns: int = 0
    recipes: list[Invocation] = field(default_factory=list)
    leads: list[Invocation] = field(default_factory=list)  # Each of these was the first call to raise its error.
    errors: set[str] = field(default_factory=set)
    accepted: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))  # These are each slot's types.
    hinted_types: list[str] = field(default_factory=list)  # The errors have named these types and words.
    hinted_words: list[Sample] = field(default_factory=list)
    result_types: list[str] = field(default_factory=list)
    # These slots have had the usual edges. Each gets them once more when the other arguments are known to be valid.
    edges_tried: set[tuple[int, bool]] = field(default_factory=set)
    needs_preparation: bool = False  # A copy of a recipe has failed, so other calls must have prepared its objects.
    signatures: dict[tuple[str, ...], int] = field(default_factory=dict)


class Knowledge:
    """Learns how to call each operation, and how to make a value of each type."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.of: dict[Operation, Experience] = defaultdict(Experience)
        # For each type, this has the recipes that make it, in a list for each operation.
        self.pool: dict[str, list[list[Invocation]]] = defaultdict(list)
        self.object_types: list[str] = []  # The pool has objects of these types.
        self.by_slot_name: dict[str, list[Argument]] = defaultdict(list)  # These have worked in a slot of that name.
        self.all_recipes: list[Invocation] = []  # This only grows, and keeps even those that are forgotten.
        self._recipes_of: dict[tuple[Operation, str], list[Invocation]] = {}

    def learn(self, calls: Calls, results: Sequence[CallResult]) -> None:
        """Records the results in the calls, and learns from each call whose arguments were made."""
        lifetimes = Lifetimes()
        for index, (call, result) in enumerate(zip(calls, results, strict=False)):
            if any(each.error for each in call.inputs()):
                call.type, call.error = "", result.error or "?"
                continue
            call.type, call.error = result
            self.catalog.meet(call.type)
            if not self._is_on_its_receiver(call):
                continue
            call.operation = self.catalog.adopt(call.operation)
            experience = self.of[call.operation]
            experience.calls += 1
            experience.returns += not call.error
            if lifetimes.usage_of(call) is Usage.ORDINARY and _is_fit_for_a_recipe(call):
                if call.error:
                    self._learn_from_error(call, experience)
                else:
                    self._learn_from_success(call, experience, calls[:index])
            call.origin = None  # Otherwise each copy would keep all the copies before it alive.
            lifetimes.note(call)

    def fits(self, operation: Operation, position: int, argument: Argument) -> bool:
        """Says whether the argument has a type that the slot is declared, has been seen, or may be guessed to take."""
        slot = operation.slots[position]
        kinds = argument.types if isinstance(argument, Sample) else self.catalog.kinds_of(type_of(argument))
        if isinstance(argument, Sample) and argument.flavor is Flavor.NULL:
            return kinds[0] in slot.types
        if self.catalog.is_statically_typed or not kinds[0]:
            return True
        can_have_learnt = operation in self.of and not slot.is_exact
        accepted = self.of[operation].accepted.get(position, ()) if can_have_learnt else ()
        if not (slot.is_declared or accepted):
            return True
        return any(kind in slot.types or kind in accepted for kind in kinds)

    def plainest(self, name: str) -> Sequence[Argument]:
        """Returns the simplest values of this type."""
        if samples := self.catalog.samples(name, Flavor.USUAL):
            return samples[:2]
        recipes = [recipe for recipes in self.pool.get(name, ()) for recipe in recipes if recipe.type == name]
        return sorted(recipes, key=_intricacy)[:1]

    def _is_on_its_receiver(self, call: Invocation) -> bool:
        """Says whether the receiver turned out to have the method. An example's call is first given its operation."""
        operation = call.operation
        if not operation.is_method or not isinstance(call.arguments[0], Invocation):
            return True
        receiver = call.arguments[0].type
        if operation.owner:
            return operation.owner in self.catalog.kinds_of(receiver)
        for method in self.catalog.types[receiver].methods if receiver in self.catalog.types else ():
            if method.member == operation.member and (arguments := method.arranged(operation.slots, call.arguments)):
                call.operation, call.arguments = method, arguments
                return True
        namesakes = [method for method in self.catalog.methods_of(receiver) if method.member == operation.member]
        if namesakes and any(slot.passing is Passing.BY_NAME for slot in operation.slots):
            call.operation = replace(namesakes[0], slots=(namesakes[0].slots[0], *operation.slots[1:]))
        return True

    def _learn_from_success(self, call: Invocation, experience: Experience, earlier: Calls) -> None:
        _add_once(experience.result_types, call.type)
        if call.origin:
            return
        signature = (*map(type_of, call.arguments), call.type)
        count = experience.signatures.get(signature, 0)
        if count >= _MOST_RECIPES_OF_A_SIGNATURE or (not count and len(experience.signatures) >= _MOST_SIGNATURES):
            return
        if experience.needs_preparation:
            call.after = _preparations(call, earlier)
        if _length(call) > _LONGEST_RECIPE or any(_is_twin(call, recipe) for recipe in experience.recipes):
            return
        experience.signatures[signature] = count + 1
        experience.recipes.append(call)
        self.all_recipes.append(call)
        for position, argument in enumerate(call.arguments):
            if argument is not None and argument not in self.catalog.samples("", Flavor.NULL):
                _add_once(experience.accepted[position], type_of(argument))
                if name := call.operation.slots[position].name:
                    _add_once(self.by_slot_name[name], argument)
        # An instance of a subclass is worth a few calls, but a flaw that it has would spoil every sequence.
        is_a_stand_in = call.operation.standing is Standing.EXTRA and not call.operation.is_method
        if call.operation.role is Role.PLAIN and not is_a_stand_in and call.type != self.catalog.null.types[0]:
            self._add_to_the_pool(call)

    def _add_to_the_pool(self, call: Invocation) -> None:
        key = call.operation, call.type
        if key not in self._recipes_of:
            self._recipes_of[key] = []
            for name in self.catalog.kinds_of(call.type):
                self.pool[name].append(self._recipes_of[key])
            if call.type in self.catalog.types and call.type not in self.object_types:
                self.object_types.append(call.type)
        self._recipes_of[key].append(call)

    def _learn_from_error(self, call: Invocation, experience: Experience) -> None:
        if call.origin:
            self._forget(call.origin, experience)
        given = {type_of(argument).rpartition(".")[2] for argument in call.arguments}
        words = [word for word in _WORD.findall(_VARYING.sub("", call.error)) if word not in given]
        # A new error means that the call got past an earlier check, so varying it may get further still.
        error = " ".join(words)
        if error in experience.errors or len(experience.errors) >= _MOST_LEADS:
            return
        experience.errors.add(error)
        if _length(call) <= _LONGEST_RECIPE:
            experience.leads.append(call)
        for word in _WORD.findall(call.error):
            if word in self.catalog.by_short_name and word not in given:
                _add_once(experience.hinted_types, self.catalog.by_short_name[word])
        known = {sample.code for sample in experience.hinted_words}
        for sample in map(self.catalog.text_sample, _QUOTED_WORD.findall(call.error)):
            if sample.code not in known:
                _add_once(experience.hinted_words, sample)

    def _forget(self, recipe: Invocation, experience: Experience) -> None:
        experience.needs_preparation = True
        if recipe in experience.recipes:
            experience.recipes.remove(recipe)
            experience.signatures[(*map(type_of, recipe.arguments), recipe.type)] -= 1
            if recipe in (recipes := self._recipes_of.get((recipe.operation, recipe.type), [])):
                recipes.remove(recipe)


def _add_once(items: list[T], item: T) -> None:
    if len(items) < _MOST_SUGGESTIONS and item not in items:
        items.append(item)


def _is_fit_for_a_recipe(call: Invocation) -> bool:
    """Says whether the call and its inputs have no value that is slow to make, and no callback that misbehaves."""
    for argument in call.arguments:
        if isinstance(argument, Invocation):
            if not _is_fit_for_a_recipe(argument):
                return False
        elif argument is not None and not (isinstance(argument, Sample) and argument.flavor in _FIT_FOR_A_RECIPE):
            return False
    return True


def _is_twin(call: Invocation, other: Invocation) -> bool:
    return call.after == other.after and all(
        ours is theirs
        or (isinstance(ours, Invocation) and isinstance(theirs, Invocation) and _made_alike(ours, theirs))
        for ours, theirs in zip(call.arguments, other.arguments, strict=True)
    )


def _made_alike(call: Invocation, other: Invocation) -> bool:
    return call.operation is other.operation and _is_twin(call, other)


def _length(call: Invocation) -> int:
    return 1 + sum(map(_length, (*call.inputs(), *call.after)))


def _intricacy(call: Invocation) -> tuple[int, int, int]:
    oddities = sum(isinstance(each, Sample) and each.flavor is not Flavor.USUAL for each in call.arguments)
    return _length(call), oddities, sum(argument is not None for argument in call.arguments)


def _preparations(call: Invocation, earlier: Calls) -> tuple[Invocation, ...]:
    """Returns the last calls that may have changed the objects of this one."""
    objects = with_inputs(call.inputs())
    changes = [
        each
        for each in earlier
        if each not in objects
        and not each.error
        and not objects.isdisjoint(each.inputs())
        and _is_fit_for_a_recipe(each)
    ]
    return tuple(changes[-_MOST_PREPARATIONS:])

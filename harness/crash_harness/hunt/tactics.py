"""The kinds of sequence that a hunt builds. Each tactic is given an operation, and builds a sequence around it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from crash_harness.hunt.builder import Arguments, SequenceBuilder, Unbuildable
from crash_harness.model.api import Flavor, Operation, Role, Sample
from crash_harness.model.sequences import Argument, Deferred, Invocation, type_of, with_inputs

_ATTEMPTS = 6
_MOST_VARIANTS = 10
_MOST_NEW_SLOTS = 4


@dataclass(frozen=True, eq=False)
class Tactic:
    """One way to build sequences, and the share of the hunt's effort that goes into it."""

    name: str
    build: Callable[[SequenceBuilder, Operation], None]
    share: float
    guarded_share: float = 0.25  # This share of its batches runs under guard.
    patience: float = 0.3
    boost_without_forks: float = 1.0  # The share is multiplied by this where a hunt can afford only a few crashes.
    has_own_process: bool = False  # Each sequence is its process's first, and the process exits normally after it.


def _learn(builder: SequenceBuilder, operation: Operation) -> None:
    """Tries ordinary arguments, and varies the calls that have got furthest."""
    if operation.role is Role.UNINITIALISES:
        return
    experience = builder.knowledge.of[operation]
    receiver = builder.receiver_for(operation) if operation.is_method else None
    has_choices = len(operation.slots) > operation.is_method and operation.role is not Role.CLOSES
    if receiver and experience.calls > _ATTEMPTS and not experience.recipes and builder.chance(0.5):
        _use(builder, receiver, builder.random.randint(1, 3), changes=True)  # The object may need preparing.
    for _ in range(_ATTEMPTS if has_choices else 1):
        seeds = experience.recipes or experience.leads
        if seeds and builder.chance(0.6):
            newer = max(builder.random.randrange(len(seeds)) for _ in range(2))
            arguments = builder.varied(operation, builder.arguments_of(seeds[newer], receiver))
        else:
            arguments = builder.guessed_arguments(operation, receiver)
        result = builder.add(operation, arguments)
    _use(builder, result, 1)


def _edges(builder: SequenceBuilder, operation: Operation) -> None:
    """Makes a call that would work several times, each time with one odd argument."""
    if len(operation.slots) <= operation.is_method or operation.role is Role.UNINITIALISES:
        return
    arguments = builder.likely_arguments(operation)
    for position, odd in _odd_values(builder, operation, arguments):
        result = builder.add(operation, builder.with_argument(operation, arguments, position, odd))
        if operation.role is Role.CLOSES:
            return
        if builder.chance(0.5):
            _use(builder, result if builder.is_object(result) else arguments[0], 1)


def _odd_values(builder: SequenceBuilder, operation: Operation, arguments: Arguments) -> Iterator[tuple[int, Argument]]:
    """Yields values with their slots. Each slot first gets the likeliest edges and null, and later whatever comes."""
    positions = range(operation.is_method, len(arguments))
    experience = builder.knowledge.of[operation]
    untried = [each for each in positions if (each, bool(experience.recipes)) not in experience.edges_tried]
    for position in untried[:_MOST_NEW_SLOTS]:
        experience.edges_tried.add((position, bool(experience.recipes)))
        edges = builder.catalog.samples(
            type_of(arguments[position]) or builder.likely_type(operation, position), Flavor.EDGE
        )
        yield from ((position, edge) for edge in sorted(edges, key=lambda each: -each.weight)[:2])
        if operation.slots[position].is_nullable:
            yield position, builder.catalog.null
    for _ in range(min(_MOST_VARIANTS, 5 * len(positions)) // (2 if untried else 1)):
        position = builder.position_in(operation, arguments)
        if odd := _odd_value(builder, operation, position, arguments):
            yield position, odd


def _odd_value(builder: SequenceBuilder, operation: Operation, position: int, arguments: Arguments) -> Argument | None:
    catalog = builder.catalog
    name = builder.likely_type(operation, position)
    draw = builder.random.random()
    if draw < 0.2 and operation.slots[position].is_nullable:
        return builder.pick(catalog.samples("", Flavor.NULL))  # A language may have more than one.
    if draw < 0.3 and (others := [each for each in arguments if isinstance(each, Invocation)]):
        other = builder.random.choice(others)  # The object is passed to itself, or twice.
        if not catalog.is_statically_typed or name in catalog.kinds_of(other.type):
            return other
    if draw < 0.45 and not catalog.is_statically_typed:
        types = builder.knowledge.object_types if builder.chance(0.4) else ()
        return builder.value_of(builder.random.choice(types or catalog.sample_types))
    if draw < 0.55 and (wrappers := [each for each in catalog.makers.get(name, ()) if each.role is Role.WRAPS]):
        wrapper = builder.pick(wrappers)
        items = builder.likely_arguments(wrapper)
        inner = builder.position_in(wrapper, items)
        item = _odd_sample(builder, type_of(items[inner])) if builder.chance(0.7) else None
        if item or wrapper.slots[inner].is_nullable:
            return builder.add(wrapper, builder.with_argument(wrapper, items, inner, item or catalog.null))
    return _odd_sample(builder, name) or (None if catalog.is_statically_typed else _odd_sample(builder, ""))


def _odd_sample(builder: SequenceBuilder, name: str) -> Sample | None:
    flavors = [Flavor.EDGE] if builder.is_guarded else [Flavor.EDGE, Flavor.HUGE, Flavor.DEEP]
    samples = [sample for flavor in flavors for sample in builder.catalog.samples(name, flavor)]
    return builder.pick(samples) if samples else None


def _walk(builder: SequenceBuilder, operation: Operation) -> None:
    """Makes a run of ordinary calls on a few objects, for the bugs that need a state."""
    if operation.role is not Role.PLAIN:
        return
    builder.add(operation, builder.likely_arguments(operation))
    for _ in range(builder.random.choice((4, 8, 24))):
        if objects := [call for call in builder.calls if builder.is_object(call)]:
            _use(builder, builder.random.choice(objects[:3] if builder.chance(0.6) else objects), 1)


def _after_close(builder: SequenceBuilder, operation: Operation) -> None:
    """Closes an object, perhaps twice, and then uses it or passes it to a call."""
    if operation.role is Role.UNINITIALISES:
        return
    arguments = builder.likely_arguments(operation)
    closable = [each for each in _objects_behind(builder, arguments) if _closers(builder, each)]
    if not closable:
        return
    victim = arguments[0] if arguments[0] in closable and builder.chance(0.7) else builder.random.choice(closable)
    if builder.chance(0.3):
        _use(builder, victim, 2)
    for _ in range(2 if builder.chance(0.2) else 1):
        _close(builder, victim)
    builder.add(operation, arguments)


def _outlive(builder: SequenceBuilder, operation: Operation) -> None:
    """Makes a child such as an iterator, closes, drops or changes its parent, and goes on using the child."""
    result_types = builder.knowledge.of[operation].result_types
    if operation.role is not Role.PLAIN or not any(map(builder.catalog.methods_of, result_types)):
        return
    arguments = builder.likely_arguments(operation)
    parents = [each for each in arguments if isinstance(each, Invocation)]
    if not parents:
        return
    parent = builder.random.choice(parents)
    if builder.chance(0.5):
        _use(builder, parent, 2, changes=True)
    child = builder.add(operation, arguments)
    _use(builder, child, builder.random.randint(0, 2))
    if _closers(builder, parent) and builder.chance(0.4):
        _close(builder, parent)
    elif not builder.is_object(parent) or builder.chance(0.25):
        builder.add(builder.catalog.tools[Role.DROPS], [parent])
    elif not builder.is_guarded and builder.chance(0.4) and (change := _call_on(builder, parent, changes=True)):
        builder.add(builder.catalog.tools[Role.REPEATS], [Deferred(change)])
    else:
        _use(builder, parent, builder.random.choice((1, 2, 3, 8)), changes=True)
    _use(builder, child, 4)
    if builder.chance(0.3):
        _close(builder, child)


def _uninitialised(builder: SequenceBuilder, operation: Operation) -> None:
    """Calls a method on an object that was never initialised, or passes such an object to a call."""
    if operation.role is Role.UNINITIALISES:
        _use(builder, _spoil(builder, operation), 3)
        return
    positions = [0] if operation.is_method and builder.chance(0.8) else range(len(operation.slots))
    if not positions:
        return
    position = builder.random.choice(positions)
    is_receiver = operation.is_method and position == 0
    name = operation.owner if is_receiver else builder.likely_type(operation, position)
    if not (spoilers := builder.catalog.spoilers.get(name)):
        return
    spoilt = _spoil(builder, builder.pick(spoilers))
    if is_receiver:
        builder.add(operation, builder.likely_arguments(operation, spoilt))
    elif spoilt:
        builder.add(operation, builder.with_argument(operation, builder.likely_arguments(operation), position, spoilt))


def _spoil(builder: SequenceBuilder, spoiler: Operation) -> Argument | None:
    call = builder.add(spoiler, builder.guessed_arguments(spoiler))
    return call.arguments[0] if spoiler.is_method else call


def _call_back(builder: SequenceBuilder, operation: Operation) -> None:
    """Passes a callback that raises or re-enters, and makes more calls in case the package has kept it for later."""
    if len(operation.slots) <= operation.is_method or operation.role is Role.UNINITIALISES:
        return
    arguments = builder.likely_arguments(operation)
    position = builder.position_in(operation, arguments)
    flavor = Flavor.REENTRANT if builder.chance(0.6) else Flavor.HOSTILE
    samples = builder.catalog.samples(builder.likely_type(operation, position), flavor)
    if not builder.catalog.is_statically_typed and (not samples or builder.chance(0.2)):
        samples = builder.catalog.samples("", flavor)
    if not samples:
        return
    sample = builder.pick(samples)
    callback = Deferred(_meddling(builder, operation, arguments), sample) if flavor is Flavor.REENTRANT else sample
    result = builder.add(operation, builder.with_argument(operation, arguments, position, callback))
    for holder in (result, arguments[0]):
        _use(builder, holder, 3)
        for _ in range(2 if builder.chance(0.5) else 0):
            _close(builder, holder)


def _race(builder: SequenceBuilder, operation: Operation) -> None:
    """Makes a call in one thread while another thread uses the same objects."""
    if builder.knowledge.of[operation].recipes and operation.role is not Role.UNINITIALISES:
        arguments = builder.likely_arguments(operation)
        calls = (builder.call(operation, arguments), _meddling(builder, operation, arguments))
        builder.add(builder.catalog.tools[Role.RACES], [Deferred(call) for call in calls])


def _repeat(builder: SequenceBuilder, operation: Operation) -> None:
    """Makes one call very many times, for the bugs that lose a little each time, on the path of an error too."""
    experience = builder.knowledge.of[operation]
    seeds = experience.leads if builder.chance(0.2) else experience.recipes
    if seeds and operation.role is Role.PLAIN:
        arguments = builder.arguments_of(builder.random.choice(seeds))
        arguments = builder.varied(operation, arguments) if builder.chance(0.4) else arguments
        builder.add(builder.catalog.tools[Role.REPEATS], [Deferred(builder.call(operation, arguments))])
        _use(builder, arguments[0] if arguments else None, 2)


def _come_first(builder: SequenceBuilder, operation: Operation) -> None:
    """Makes a constructor or a function the very first call, by its shortest recipe."""
    if operation.is_method or operation.role is not Role.PLAIN:
        return
    recipes = builder.knowledge.of[operation].recipes
    if recipes:
        candidates = builder.random.choices(recipes, k=3)
        builder.add(operation, builder.arguments_of(min(candidates, key=lambda each: len(with_inputs([each])))))
    else:
        builder.add(operation, builder.guessed_arguments(operation))


def _stay_alive(builder: SequenceBuilder, operation: Operation) -> None:
    """Leaves many objects alive, and unclosed, for the process's exit."""
    _walk(builder, operation)
    for _ in range(10 if builder.knowledge.object_types else 0):
        _use(builder, builder.value_of(builder.random.choice(builder.knowledge.object_types)), 1)


def _objects_behind(builder: SequenceBuilder, arguments: Arguments) -> list[Invocation]:
    needed = with_inputs(each for each in arguments if isinstance(each, Invocation))
    return [call for call in builder.calls if call in needed and builder.is_object(call)]


def _meddling(builder: SequenceBuilder, operation: Operation, arguments: Arguments) -> Invocation:
    """Returns a call that gets in the way of this one: it closes or changes one of its objects, or is the same call."""
    if (objects := _objects_behind(builder, arguments)) and builder.chance(0.85):
        victim = arguments[0] if arguments[0] in objects and builder.chance(0.7) else builder.random.choice(objects)
        if (closers := _closers(builder, victim)) and builder.chance(0.4):
            closer = builder.pick(closers)
            return builder.call(closer, builder.likely_arguments(closer, victim))
        if call := _call_on(builder, victim, changes=True):
            return call
    return builder.call(operation, arguments)


def _closers(builder: SequenceBuilder, value: Argument | None) -> Sequence[Operation]:
    return [method for method in builder.catalog.methods_of(type_of(value)) if method.role is Role.CLOSES]


def _close(builder: SequenceBuilder, value: Argument | None) -> None:
    if isinstance(value, Invocation) and (closers := _closers(builder, value)):
        closer = builder.pick(closers)
        builder.add(closer, builder.likely_arguments(closer, value))


def _use(builder: SequenceBuilder, value: Argument | None, count: int, changes: bool = False) -> None:
    for _ in range(count):
        if call := _call_on(builder, value, changes):
            builder.add(call.operation, call.arguments)


def _call_on(builder: SequenceBuilder, value: Argument | None, changes: bool) -> Invocation | None:
    """Chooses a call of one of the value's methods. A method that returns nothing is likely to change its object."""
    methods = builder.catalog.methods_of(type_of(value)) if isinstance(value, Invocation) else ()
    candidates = [each for each in builder.random.choices(methods, k=4) if each.role is Role.PLAIN] if methods else ()
    if not candidates:
        return None

    def merit(method: Operation) -> float:
        experience = builder.knowledge.of[method]
        returns_nothing = experience.result_types == [builder.catalog.null.types[0]]
        return (
            method.weight
            * builder.random.random()
            * (3 if experience.recipes else 1)
            * (6 if changes and returns_nothing else 1)
        )

    method = max(candidates, key=merit)
    with suppress(Unbuildable):
        return builder.call(method, builder.likely_arguments(method, value))
    return None


LEARNING = Tactic("learning", _learn, share=24, guarded_share=0.1, patience=1.0)
FIRST_CALLS = Tactic("first calls", _come_first, share=8, guarded_share=0.75, patience=1.0, has_own_process=True)
TACTICS = (
    LEARNING,
    Tactic("odd arguments", _edges, share=24),
    Tactic("walks", _walk, share=10),
    Tactic("use after close", _after_close, share=9, guarded_share=0.5, boost_without_forks=3),
    Tactic("children", _outlive, share=7, guarded_share=0.5),
    Tactic("uninitialised objects", _uninitialised, share=4, guarded_share=0.1),
    Tactic("callbacks", _call_back, share=6, guarded_share=0.5),
    Tactic("threads", _race, share=3),
    Tactic("repeats", _repeat, share=3, guarded_share=0),
    FIRST_CALLS,
    Tactic("exits", _stay_alive, share=2, has_own_process=True),
)

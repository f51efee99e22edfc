"""A package's public API as `hunt` sees it, in terms that fit every runtime.

A type is only a name. A runtime chooses the names, and its agent reports each result's type by the same names.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TypeVar

T = TypeVar("T")


class Flavor(Enum):
    """How far a sample is from what a careful user would pass."""

    USUAL = auto()
    EDGE = auto()  # The value is empty, negative, at a boundary, or odd text.
    HUGE = auto()
    DEEP = auto()  # The value is deeply nested, or contains itself.
    NULL = auto()
    HOSTILE = auto()  # The value raises, or lies, when the package calls it back.
    REENTRANT = auto()  # The value makes another call when the package calls it back. It is used in a `Deferred`.


@dataclass(frozen=True, eq=False)
class Sample:
    """A value that one expression makes."""

    code: str
    types: tuple[str, ...]  # The value's own type comes first, and then the others that it can be passed as.
    flavor: Flavor = Flavor.USUAL
    needs: tuple[str, ...] = ()  # The code needs these imports and definitions.
    weight: float = 1.0


class Passing(Enum):
    """How an argument can be given."""

    BY_POSITION = auto()
    EITHER = auto()
    BY_NAME = auto()


@dataclass(frozen=True)
class Slot:
    """A parameter of an operation."""

    name: str = ""
    types: tuple[str, ...] = ()  # The likeliest type comes first. For a container, its items' types may follow.
    is_declared: bool = False  # The package states the types. Otherwise they are a guess from the name.
    is_optional: bool = False
    passing: Passing = Passing.BY_POSITION
    is_nullable: bool = True  # This is false if null cannot even be written here.
    suggestions: tuple[Sample, ...] = ()  # The package's documentation names these values.
    is_exact: bool = False  # No other type than the declared ones is right, even if a call with it returns.


class Role(Enum):
    """What an operation does, as far as the search must know."""

    PLAIN = auto()
    CLOSES = auto()  # It ends the life of its receiver.
    UNINITIALISES = auto()  # It makes an object without its constructor, or replaces the insides of its receiver.
    WRAPS = auto()  # It is the language's own, and makes a container, a stream or a variant of its arguments.
    DROPS = auto()  # It forgets its argument, and has the garbage collected.
    REPEATS = auto()  # It makes its one deferred call very many times.
    RACES = auto()  # It makes its two deferred calls many times, in two threads at once.


class Standing(Enum):
    """Why an operation is called."""

    PUBLIC = auto()  # It is one of the public callables that the hunt sets out to reach.
    EXTRA = auto()  # It is something that the language lets users do to the package's types, such as a copy.
    SUPPORT = auto()  # It is called only when another operation needs a value of the type that it returns.


@dataclass(frozen=True, eq=False)
class Operation:
    """Something that can be called. Each runtime has a subclass that says how to write the call."""

    name: str  # This is the full name with dots, as a user would write it. Overloads share a name.
    slots: tuple[Slot, ...] = ()  # A method's receiver is the first.
    is_method: bool = False
    returns: tuple[str, ...] = ()  # The package declares that the result has these types.
    role: Role = Role.PLAIN
    standing: Standing = Standing.PUBLIC
    weight: float = 1.0  # A heavier operation is tried sooner and more often.
    needs: tuple[str, ...] = field(default=(), kw_only=True)  # A call's code needs these imports and definitions.

    @property
    def member(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def owner(self) -> str:
        """The type of the receiver. It is empty for a function, and for an example's call on an unknown type."""
        return self.slots[0].types[0] if self.is_method and self.slots[0].types else ""

    def arranged(self, given: Sequence[Slot], arguments: Sequence[T | None]) -> tuple[T | None, ...] | None:
        """Returns the arguments of an example's call in this operation's slots, or None if they do not go there."""
        arranged: list[T | None] = [None] * len(self.slots)
        names = [slot.name if slot.passing is not Passing.BY_POSITION else None for slot in self.slots]
        for position, (slot, argument) in enumerate(zip(given, arguments, strict=True)):
            if slot.passing is Passing.BY_NAME and slot.name in names:
                arranged[names.index(slot.name)] = argument
            elif (
                slot.passing is Passing.BY_NAME
                or position >= len(names)
                or self.slots[position].passing is Passing.BY_NAME
            ):
                return None
            else:
                arranged[position] = argument
        is_whole = all(slot.is_optional or each is not None for slot, each in zip(self.slots, arranged, strict=True))
        return tuple(arranged) if is_whole else None


@dataclass(frozen=True)
class ApiType:
    """A type whose objects have methods."""

    name: str
    supertypes: tuple[str, ...] = ()
    methods: tuple[Operation, ...] = ()  # An inherited method is the very same record as in the supertype.


@dataclass(frozen=True)
class Api:
    """What a survey has learnt of a package without calling any of it."""

    functions: tuple[Operation, ...]  # These are all the operations that have no receiver.
    types: tuple[ApiType, ...]
    samples: tuple[Sample, ...]
    is_statically_typed: bool = False  # An argument of another type than its slot's cannot even be written.
    has_native_code: bool = True
    left_out: dict[str, list[str]] = field(default_factory=dict)  # This has the names that each reason left out.

"""Answers questions about the surveyed types, as the compiler would."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from crash_harness.runtimes.java.hunting.descriptions import JavaClass, JavaMember
from crash_harness.runtimes.java.literals import is_identifier

OBJECT = "java.lang.Object"
STRING = "java.lang.String"
NULL = "null"  # A method that returns nothing has this type of result too.
PRIMITIVES = ("boolean", "byte", "char", "short", "int", "long", "float", "double")

_ABOVE_ARRAYS = (OBJECT, "java.lang.Cloneable", "java.io.Serializable")


def erasure_of(name: str) -> str:
    return name.partition("<")[0]


def item_of(name: str) -> str:
    """Returns the innermost item's type for an array, and any other type as it is."""
    return name.replace("[]", "")


class ClassIndex:
    """The package's classes, and the others that their signatures mention."""

    def __init__(self, classes: Sequence[JavaClass]) -> None:
        self.by_name = {each.name: each for each in classes}
        self.own = [each for each in classes if each.is_own]
        self.heirs: dict[str, list[JavaClass]] = defaultdict(list)  # These are the package's own subtypes of a type.
        for each in self.own:
            for name in each.supertypes:
                self.heirs[name].append(each)
        # Some subtype fixes the type arguments of each of these generic types, so not every object of it fits a slot.
        self.specialised = {use.name for each in self.own for use in each.bound_supertypes if use.is_exact}

    def bindings_of(self, name: str) -> list[str]:
        """Returns the generic supertypes whose arguments the class fixes, with those arguments."""
        return [use.whole for each in self.lineage(name) for use in each.bound_supertypes if use.is_exact]

    def lineage(self, name: str) -> list[JavaClass]:
        """Returns the class and then its supertypes, or nothing for a type that was not surveyed."""
        names = (name, *self.by_name[name].supertypes) if name in self.by_name else ()
        return [self.by_name[each] for each in names if each in self.by_name]

    def is_own(self, name: str) -> bool:
        return name in self.by_name and self.by_name[name].is_own

    def is_subtype(self, name: str, other: str) -> bool:
        name, other = erasure_of(name), erasure_of(other)
        if name == other or name in PRIMITIVES or other in PRIMITIVES:
            return name == other
        if name.endswith("[]"):
            return self.is_subtype(name[:-2], other[:-2]) if other.endswith("[]") else other in _ABOVE_ARRAYS
        return name == NULL or other == OBJECT or (name in self.by_name and other in self.by_name[name].supertypes)

    def can_be_written(self, name: str) -> bool:
        described = self.by_name.get(item_of(name))
        if described is None:
            return item_of(name) in PRIMITIVES
        is_exported = not described.is_of_the_jdk or described.name.startswith(("java.", "javax.", "org."))
        return is_exported and all(map(is_identifier, described.spelling.split(".")))

    def written(self, name: str) -> str:
        """Returns a type as code. Each top-level class is in backquotes, for imports.py to shorten."""
        if name.endswith(">"):
            items = name[:-1].partition("<")[2].split(",")
            return f"{self.written(erasure_of(name))}<{', '.join(map(self.written, items))}>"
        if name.endswith("[]"):
            return f"{self.written(name[:-2])}[]"
        if name in PRIMITIVES:
            return name
        described = self.by_name[name]
        prefix = f"{described.package}." if described.package else ""
        outermost, dot, nested = described.spelling.removeprefix(prefix).partition(".")
        return f"`{prefix}{outermost}`{dot}{nested}"

    def overloads(self, holder: str, member: JavaMember) -> Iterator[JavaMember]:
        """Yields the members among which the compiler chooses when this one is called through the class `holder`."""
        for described in self.lineage(holder)[: None if member.name else 1]:
            for other in described.members:
                if other.name == member.name and len(other.parameters) == len(member.parameters):
                    yield other

"""Makes the arrays, collections and Class objects that a package's signatures ask for.

Each kind of item has container types of its own, such as `java.util.List<java.lang.String>`. The JVM would let a list
hold anything, but no program that compiles without a warning could crash a binding in that way.
"""

from typing import NamedTuple

from crash_harness.model.api import ApiType, Flavor, Slot, Standing
from crash_harness.runtimes.java.hunting.classes import OBJECT, PRIMITIVES, ClassIndex, erasure_of
from crash_harness.runtimes.java.hunting.descriptions import TypeUse
from crash_harness.runtimes.java.hunting.forms import AgentExpression, JavaOperation, JavaSample
from crash_harness.runtimes.java.hunting.samples import wrapper


class _Collection(NamedTuple):
    """How a collection is made. `kind` is its name in the agent's expressions."""

    kind: str
    made_as: str
    templates: tuple[str, ...]


_LIST = _Collection(
    "list", "ArrayList", ("new ArrayList<>(Arrays.asList(#0))", "new ArrayList<>(Arrays.asList(#0, #1))")
)
_MAP = _Collection("map", "HashMap", ("Collections.singletonMap(#0, #1)",))
_COLLECTIONS = {
    **dict.fromkeys(["java.lang.Iterable", "java.util.Collection", "java.util.List", "java.util.ArrayList"], _LIST),
    "java.util.Set": _Collection("set", "LinkedHashSet", ("new LinkedHashSet<>(Arrays.asList(#0))",)),
    "java.util.Map": _MAP,
}
_CLASS = "java.lang.Class"
_PLAIN_CLASSES = ("java.lang.String", "java.lang.Integer", "byte[]")
_MOST_CLASSES = 16


def items_in(name: str) -> list[str]:
    """Returns the types of a container's items, and nothing for another type."""
    if name.endswith("[]"):
        return [name[:-2]]
    return name[:-1].partition("<")[2].split(",") if name.endswith(">") else []


class Containers:
    """The container types that have been met so far."""

    def __init__(self, classes: ClassIndex) -> None:
        self.wrappers: list[JavaOperation] = []
        self.samples: list[JavaSample] = []
        self.empty: dict[str, JavaSample] = {}
        self._classes = classes

    def name_of(self, use: TypeUse) -> str:
        """Returns the name by which the hunt knows the type."""
        if use.name not in _COLLECTIONS and use.name != _CLASS:
            return use.name
        items = use.items or (OBJECT,) * (2 if _COLLECTIONS.get(use.name) is _MAP else 1)
        return f"{use.name}<{','.join(items)}>" if all(map(self._classes.can_be_written, items)) else use.name

    def provide(self, name: str) -> None:
        """Adds the ways to make a value of this type, if it is a container."""
        items = items_in(name)
        if not items or name in self.empty or any(sample.types == (name,) for sample in self.samples):
            return
        if erasure_of(name) == _CLASS and not name.endswith("[]"):
            self._add_classes(name, items[0])
            return
        if name.endswith("[]"):
            self._add_array(name, items[0])
        else:
            self._add_collection(name, items)
        for item in items:
            self.provide(item)

    def type_of_result(self, name: str) -> ApiType | None:
        """Returns a container of the package's objects, with a method that takes the first one out."""
        items = items_in(name)
        if len(items) != 1 or name.startswith(_CLASS) or not self._classes.is_own(items[0]):
            return None
        is_array = name.endswith("[]")
        first = JavaOperation(
            f"{items[0]}.first",
            (Slot(types=(name,), is_declared=True),),
            is_method=True,
            standing=Standing.EXTRA,
            weight=0.3,
            words=("first",),
            parameters=(TypeUse(f"{OBJECT}[]" if is_array else "java.lang.Iterable"),),
            result=OBJECT,
            template="Arrays.asList(#0).get(0)" if is_array else "#0.iterator().next()",
        )
        return ApiType(name, (), (first,))

    def _add_array(self, name: str, item: str) -> None:
        start = f"new {self._classes.written(name)} "
        self._add_empty(name, start + "{}", name, ("array", item))
        if item not in PRIMITIVES:
            self.wrappers.append(wrapper(name, [item], start + "{#0}", ("array", item)))
            self.wrappers.append(wrapper(name, [item, item], start + "{#0, #1}", ("array", item)))

    def _add_collection(self, name: str, items: list[str]) -> None:
        collection = _COLLECTIONS[erasure_of(name)]
        made = f"java.util.{collection.made_as}<{','.join(items)}>"
        self._add_empty(name, f"new {self._classes.written(made)}()", made, (collection.kind,))
        if collection is not _MAP and self._classes.is_subtype(items[0], f"{OBJECT}[]"):
            return  # Arrays.asList would take such an item for its whole list of arguments.
        for template in collection.templates:
            slots = items if collection is _MAP else items * template.count("#")
            self.wrappers.append(wrapper(name, slots, template, (collection.kind,)))

    def _add_empty(self, name: str, code: str, static_type: str, words: tuple[str, ...]) -> None:
        self.empty[name] = JavaSample(code, (name,), static_type=static_type, expression=AgentExpression(words))
        self.samples.append(JavaSample(code, (name,), Flavor.EDGE, (), 1, static_type, AgentExpression(words)))

    def _add_classes(self, name: str, bound: str) -> None:
        heirs = _PLAIN_CLASSES if bound == OBJECT else [each.name for each in self._classes.heirs.get(bound, ())]
        for each in list(filter(self._classes.can_be_written, [*heirs, bound]))[:_MOST_CLASSES]:
            code = f"{self._classes.written(each)}.class"
            expression = AgentExpression(("class", each))
            self.samples.append(JavaSample(code, (name,), static_type=f"{_CLASS}<?>", expression=expression))

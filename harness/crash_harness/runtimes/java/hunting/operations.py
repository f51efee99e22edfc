"""Decides which members of a package's classes the hunt calls, and on which types."""

import re
from collections import defaultdict
from collections.abc import Iterator

from crash_harness.model.api import ApiType, Operation, Slot, Standing
from crash_harness.runtimes.hunting.scope import UNSAFE, HuntScope
from crash_harness.runtimes.java.hunting.calls import CallMaker
from crash_harness.runtimes.java.hunting.classes import OBJECT, ClassIndex, erasure_of
from crash_harness.runtimes.java.hunting.containers import items_in
from crash_harness.runtimes.java.hunting.descriptions import JavaClass, JavaMember, TypeUse
from crash_harness.runtimes.java.hunting.exclusions import is_meant_to_be_unsafe, why_left_out
from crash_harness.runtimes.java.hunting.forms import JavaOperation
from crash_harness.runtimes.java.hunting.samples import ITERATOR
from crash_harness.runtimes.java.hunting.weights import Weights

# A stream inherits these from the JDK, and they call its own methods with arguments that fit.
_STREAM_METHOD = re.compile(r"java\.io\.(InputStream|OutputStream|Reader|Writer)\.(read|write|flush|close)")
_GENERIC = "its arguments must suit the type arguments of its object"
_DEPTH_OF_SUPPORT = 3
_MOST_MAKERS_OF_A_TYPE = 40


class JavaOperations:
    """The package's operations. Those of a class outside --module are made only when they are needed."""

    def __init__(self, classes: ClassIndex, scope: HuntScope) -> None:
        self.calls = CallMaker(classes)
        self._classes = classes
        self._scope = scope
        self.public = {each.name: each for each in classes.own if self._is_public(each)}
        wanted = [each for each in self.public.values() if self._is_wanted(each)]
        self.hunted = list(dict.fromkeys(each for heir in wanted for each in self._public_lineage(heir.name)))
        self._weights = Weights(self.hunted, classes)
        self._returned = {member.returns.name for each in classes.own for member in each.members if member.returns}
        self._declared: dict[str, list[JavaOperation]] = {}
        self._types: dict[str, ApiType] = {}
        self._iteration = _iterator_methods()
        self._supertypes = {name: each.supertypes for name, each in classes.by_name.items()}

        self.targets = [
            operation
            for each in self.hunted
            for operation in self.declared_by(each)
            if operation.standing is not Standing.SUPPORT
        ]
        self.support = self._makers_outside() if scope.modules else []
        for each in self.public.values() if scope.unused_skips() else ():
            scope.is_skipped([f"{each.spelling}.{member.name}" for member in each.members])

    def declared_by(self, described: JavaClass) -> list[JavaOperation]:
        """Returns the operations that belong to the class, and that it does not share with a public supertype."""
        if described.name not in self._declared:
            made = (self._operation(member, declarer, described) for member, declarer in self._members_of(described))
            self._declared[described.name] = [operation for operation in made if operation]
        return self._declared[described.name]

    def note_type(self, name: str, supertypes: tuple[str, ...]) -> None:
        self._supertypes.setdefault(name, supertypes)

    def type_named(self, name: str) -> ApiType | None:
        if name not in self._types and (made := self.calls.containers.type_of_result(name) or self._class_type(name)):
            self._types[name] = made
        return self._types.get(name)

    def known_types(self) -> list[ApiType]:
        """Returns the types that the search must know from the start: the hunted ones, and those that calls return."""
        names = [each.name for each in self.hunted]
        names += [
            name for operation in (*self.targets, *self.support) for name in (operation.owner, *operation.returns)
        ]
        names = [name for name in dict.fromkeys(names) if name not in self.calls.sample_types]
        return [each for name in names if self._has_own_objects(name) and (each := self.type_named(name))]

    def _has_own_objects(self, name: str) -> bool:
        return self._classes.is_own(name) or bool(self._classes.heirs.get(name))

    def _class_type(self, name: str) -> ApiType | None:
        if name not in self._supertypes:
            return None
        supertypes = self._supertypes[name]
        lineage = [self._classes.by_name[each] for each in (name, *supertypes) if self._classes.is_own(each)]
        methods: dict[tuple[str, ...], Operation] = {}
        for described in lineage:
            is_reached = described.name == name or described.name in self.public
            for operation in self.declared_by(described) if is_reached else ():
                if operation.is_method and operation.declaration:
                    methods.setdefault(operation.declaration.signature, operation)
        if ITERATOR in (name, *supertypes) and not lineage:
            methods |= {(each.member,): each for each in self._iteration}
        return ApiType(name, (*supertypes, *self._classes.bindings_of(name)), tuple(methods.values()))

    def _is_public(self, described: JavaClass) -> bool:
        if not self._classes.can_be_written(described.name):
            return False
        reason = why_left_out(described, self._classes, self._scope.modules)
        if reason and self._scope.is_wanted([described.spelling]):
            self._scope.leave_out(described.spelling, reason)
        return reason is None

    def _is_wanted(self, described: JavaClass) -> bool:
        has_a_wanted_member = any(module.rpartition(".")[0] == described.spelling for module in self._scope.modules)
        return self._scope.is_wanted([described.spelling]) or has_a_wanted_member

    def _public_lineage(self, name: str) -> list[JavaClass]:
        return [each for each in self._classes.lineage(name) if each.name in self.public]

    def _members_of(self, described: JavaClass) -> Iterator[tuple[JavaMember, JavaClass]]:
        """Yields the members that users can reach only through this class, each with the class that declares it."""
        lineage = self._classes.lineage(described.name)
        above = [each for each in lineage[1:] if each.name in self.public]
        shared = {each.name for parent in above for each in self._classes.lineage(parent.name)}
        seen = {member.signature for each in above for member in each.members if not member.is_abstract}
        own = {member.signature for each in lineage if each.is_own for member in each.members}
        if described.name in self.public:
            yield from (
                (member, described) for member in described.members if not self._is_redundant(member, described)
            )
            seen |= {member.signature for member in described.members}
        for each in lineage:
            for member in each.members if each.name not in self.public else ():
                if member.signature not in seen and self._is_inherited(member, each, described, shared, own):
                    seen.add(member.signature)
                    yield member, each

    def _is_inherited(
        self, member: JavaMember, declarer: JavaClass, heir: JavaClass, shared: set[str], own: set[tuple[str, ...]]
    ) -> bool:
        """Says whether a member of a class that is not the package's public one is called as a member of `heir`."""
        if declarer.is_of_the_jdk:
            is_of_a_stream = bool(_STREAM_METHOD.fullmatch(f"{declarer.name}.{member.name}"))
            is_of_an_iterator = declarer.name == ITERATOR and member.is_abstract
            is_hidden = heir.name not in self.public and member.signature in own and declarer.name != OBJECT
            is_reached = is_hidden or ((is_of_a_stream or is_of_an_iterator) and declarer.name not in shared)
            return member.has_receiver and is_reached and self._classes.can_be_written(declarer.name)
        # A public class passes on the methods of a superclass that is not public, as StringBuilder does.
        is_passed_on = heir.name in self.public and declarer.is_own and not declarer.spelling
        is_bound = declarer.is_generic and any(parameter.type.is_generic for parameter in member.parameters)
        is_a_member = member.has_receiver or (member.is_static and not declarer.is_interface)
        return is_passed_on and is_a_member and declarer.name not in shared and not is_bound

    def _is_redundant(self, member: JavaMember, declarer: JavaClass) -> bool:
        """Says whether each implementation of an abstract method is called as a method of its own public class."""
        if not member.is_abstract:
            return False
        heirs = [each for each in self._classes.heirs.get(declarer.name, ()) if not each.is_abstract]
        if not heirs:
            return declarer.name not in self._returned  # A type that is returned all the same has a lambda behind it.
        return all(
            any(
                other.signature == member.signature and not other.is_abstract
                for each in self._public_lineage(heir.name)
                for other in each.members
            )
            and (not self._scope.modules or heir in self.hunted)
            for heir in heirs
        )

    def _operation(self, member: JavaMember, declarer: JavaClass, owner: JavaClass) -> JavaOperation | None:
        if not self.calls.can_be_written(member, declarer):
            return None
        is_public = owner.name in self.public
        holders = [owner.spelling] if is_public else [declarer.name, owner.name]
        if member.has_receiver:
            holders += [each.spelling for each in self._classes.heirs.get(owner.name, ()) if each.spelling]
        names = [f"{holder}.{member.name}" if member.name else holder for holder in holders]
        standing = self._scope.standing_of(names, is_meant_to_be_unsafe(member, self._classes))
        if standing is None or not (is_public or self._may_be_called(owner)):
            return None
        if self.calls.may_mix_types(member):
            if standing is Standing.PUBLIC:
                self._scope.leave_out(names[0], _GENERIC)
            return None
        if not is_public or (declarer.is_of_the_jdk and standing is Standing.PUBLIC):
            standing = Standing.EXTRA
        weight = 1.0 if declarer.is_of_the_jdk else self._weights.of(member, owner)
        return self.calls.operation(member, declarer, owner, names[0], standing, weight)

    def _may_be_called(self, hidden: JavaClass) -> bool:
        """An object of an internal class may be what a public method returns, but a raw pointer is still unsafe."""
        return why_left_out(hidden, self._classes, ()) != UNSAFE

    def _makers_outside(self) -> list[JavaOperation]:
        """Returns the calls outside --module that make the arguments of those inside it."""
        makers: dict[str, list[tuple[JavaMember, JavaClass]]] = defaultdict(list)
        for described in self.public.values():
            for member in described.members:
                for made in self._classes.lineage(member.returns.name if member.returns else described.name):
                    makers[made.name].append((member, described))
        found: dict[JavaOperation, None] = {}
        met = set(self.calls.sample_types)
        needy = self.targets
        for _ in range(_DEPTH_OF_SUPPORT):
            names = [name for name in dict.fromkeys(_types_taken_by(needy)) if name not in met]
            met.update(names)
            needy = [each for name in names for each in self._best_makers(makers.get(name, []))]
            found |= dict.fromkeys(needy)
        return list(found)

    def _best_makers(self, makers: list[tuple[JavaMember, JavaClass]]) -> Iterator[JavaOperation]:
        """Takes methods only for a type that no constructor or static method makes, and prefers few parameters."""
        functions = [pair for pair in makers if not pair[0].has_receiver and self.calls.can_be_written(*pair)]
        best = sorted(functions or makers, key=lambda pair: len(pair[0].parameters))
        for member, described in best[:_MOST_MAKERS_OF_A_TYPE]:
            for operation in self.declared_by(described):
                if operation.declaration is member and operation.standing is Standing.SUPPORT:
                    yield operation


def _types_taken_by(operations: list[JavaOperation]) -> Iterator[str]:
    for operation in operations:
        for slot in operation.slots:
            yield from (erasure_of(slot.types[0]), *items_in(slot.types[0]))


def _iterator_methods() -> list[JavaOperation]:
    """Returns the methods for an iterator of the JDK's that a call returns, which may lead back into the package."""
    return [
        JavaOperation(
            f"{ITERATOR}.{name}",
            (Slot("this", (ITERATOR,), is_declared=True),),
            is_method=True,
            standing=Standing.EXTRA,
            words=("method", ITERATOR, name, ""),
            parameters=(TypeUse(ITERATOR),),
            result=result,
            reported=reported,
            template=f"#0.{name}()",
        )
        for name, result, reported in (("hasNext", "boolean", "returned boolean"), ("next", OBJECT, ""))
    ]

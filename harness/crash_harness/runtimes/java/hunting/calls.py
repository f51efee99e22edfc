"""Makes the operation for one constructor or method."""

from crash_harness.model.api import Role, Sample, Slot, Standing
from crash_harness.runtimes.hunting.names import role_of, suggests_a_path, words_in
from crash_harness.runtimes.java.hunting.classes import NULL, OBJECT, PRIMITIVES, STRING, ClassIndex
from crash_harness.runtimes.java.hunting.containers import Containers, items_in
from crash_harness.runtimes.java.hunting.descriptions import JavaClass, JavaMember, JavaParameter, TypeUse
from crash_harness.runtimes.java.hunting.forms import NULL_SAMPLE, JavaOperation, leads_outside, text_sample
from crash_harness.runtimes.java.hunting.samples import PATH, common_samples
from crash_harness.runtimes.java.literals import is_identifier

_QUERIES = tuple(map(text_sample, ["select 1", "select ?", "create table t (a integer)"]))
_MOST_COMPARED_TEXTS = 8
_OF_EVERY_ENUM = (("values",), ("valueOf", STRING))  # The compiler writes these, and the package does not.
_NOT_FOR_USERS = (("main", f"{STRING}[]"), ("finalize",))


class CallMaker:
    """Makes operations, and collects the containers that their parameters need."""

    def __init__(self, classes: ClassIndex) -> None:
        self.containers = Containers(classes)
        self.samples = list(common_samples(classes))
        self.sample_types = {name for sample in self.samples for name in sample.types}
        self._classes = classes

    def can_be_written(self, member: JavaMember, declarer: JavaClass) -> bool:
        if member.signature in _NOT_FOR_USERS or member.has_joint_bounds:
            return False
        if member.is_static and member.signature in _OF_EVERY_ENUM and "java.lang.Enum" in declarer.supertypes:
            return False
        is_callable = is_identifier(member.name) if member.name else not (declarer.is_abstract or declarer.is_inner)
        return is_callable and all(map(self._classes.can_be_written, member.signature[1:]))

    def may_mix_types(self, member: JavaMember) -> bool:
        """Says whether the receiver's type arguments decide which objects fit. The hunt does not follow those."""
        uses = [parameter.type for parameter in member.parameters]
        return any(use.depends_on_the_receiver and use.name in self._classes.specialised for use in uses)

    def operation(
        self, member: JavaMember, declarer: JavaClass, owner: JavaClass, name: str, standing: Standing, weight: float
    ) -> JavaOperation:
        """`owner` is the class of the receivers, which declares the member or inherits it from `declarer`."""
        holder = declarer.name if declarer.is_of_the_jdk else owner.name
        slots = [self._slot(parameter, member) for parameter in member.parameters]
        parameters = [parameter.type for parameter in member.parameters]
        if member.has_receiver:
            slots.insert(0, Slot("this", (owner.name,), is_declared=True))
            parameters.insert(0, TypeUse(holder))
        role = role_of(member.name) if member.has_receiver else Role.PLAIN
        returned = member.returns or TypeUse(owner.name)
        known_as = self.containers.name_of(returned)
        return JavaOperation(
            name,
            tuple(slots),
            member.has_receiver,
            () if known_as == "void" else (known_as,),
            role,
            standing,
            weight,
            _words_of(member, declarer, role),
            tuple(parameters),
            known_as if returned.is_exact and known_as.endswith(">") else self._static_type(returned.name),
            _reported_type(known_as),
            holder,
            member,
        )

    def _static_type(self, name: str) -> str:
        if name == "void":
            return NULL
        candidates = (name, *(each.name for each in self._classes.lineage(name)), OBJECT)
        return next(filter(self._classes.can_be_written, candidates))

    def _slot(self, parameter: JavaParameter, member: JavaMember) -> Slot:
        name = self.containers.name_of(parameter.type)
        self.containers.provide(name)
        if name in self._classes.specialised:
            name = parameter.type.whole
        return Slot(
            parameter.name,
            (PATH, STRING) if name == STRING and suggests_a_path(parameter.name) else (name,),
            is_declared=True,
            is_nullable=name not in PRIMITIVES,
            suggestions=self._suggestions(name, parameter, member),
        )

    def _suggestions(self, name: str, parameter: JavaParameter, member: JavaMember) -> tuple[Sample, ...]:
        if name == STRING and words_in(parameter.name).endswith(("sql", "query")):
            return _QUERIES
        if name == STRING:
            texts = [text for text in member.compared_texts if not leads_outside(text)]
            return tuple(map(text_sample, texts[:_MOST_COMPARED_TEXTS]))
        # A method may fill a collection that it is given, and variable arguments are often left out.
        is_variable = member.has_varargs and parameter is member.parameters[-1]
        if name in self.containers.empty and (is_variable or name.endswith(">")):
            return (self.containers.empty[name],)
        can_be_made = name in self.sample_types or items_in(name) or self._classes.is_own(name)
        return () if can_be_made or self._classes.heirs.get(name) else (NULL_SAMPLE,)


def _reported_type(name: str) -> str:
    """A number that a call returns gets a type that no slot takes. It may be a handle, and a sample reads better."""
    if name in PRIMITIVES:
        return f"returned {name}"
    return name if name.endswith(">") else ""


def _words_of(member: JavaMember, declarer: JavaClass, role: Role) -> tuple[str, ...]:
    parameters = ",".join(member.signature[1:])
    if not member.name:
        return "new", declarer.name, parameters
    if member.is_static:
        return "static", declarer.name, member.name, parameters
    kind = "closing" if role is Role.CLOSES else "method"
    return kind, declarer.name, member.name, parameters

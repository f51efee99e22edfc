"""Makes the operations of an npm package from the descriptions of its exports and classes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from crash_harness.model.api import ApiType, Role, Sample, Slot, Standing
from crash_harness.runtimes.driven.syntax import text_of
from crash_harness.runtimes.hunting.names import role_of, words_in
from crash_harness.runtimes.hunting.scope import HuntScope, is_address
from crash_harness.runtimes.node.hunting import forms, helpers
from crash_harness.runtimes.node.hunting.declarations import TsDeclarations, TsShape, TsSignature
from crash_harness.runtimes.node.hunting.descriptions import (
    ExportPath,
    JsClass,
    JsExport,
    JsFunction,
    JsMember,
    NpmSurvey,
)
from crash_harness.runtimes.node.hunting.forms import JsForm, receiver_slot
from crash_harness.runtimes.node.hunting.modules import ModuleNames
from crash_harness.runtimes.node.hunting.slots import SlotMaker
from crash_harness.runtimes.node.hunting.writing import JsOperation

_WEIGHT_OF_JAVASCRIPT = 0.7
_WEIGHT_OF_A_PROPERTY = 0.3
_WEIGHT_OF_ALL_CONSTANTS = 2.0
_MOST_OVERLOADS = 6
_UNSAFE_NAME = re.compile(r"\b(ffi|dlopen|dlsym|pointer|ptr|deref|reinterpret)\b")
_WARNING = re.compile(r"\bunsafe\b|raw (address|pointer)|memory address", re.IGNORECASE)
# A small number may be a descriptor of Node's own event loop, and Node aborts if that is closed.
_DESCRIPTOR = re.compile(r"\b(fd|file descriptor)$")
_COMPLETION = re.compile(r"callback|cb|done")
_UNKNOWN_FUNCTION = JsFunction(None, 0, is_native=False, is_async=False)

_Key = tuple[str, ...]  # This is a module, and then the properties to follow from it.


class JsOperations:
    """The package's operations so far. An agent may describe more classes at any time."""

    def __init__(self, survey: NpmSurvey, modules: ModuleNames, declarations: TsDeclarations, scope: HuntScope) -> None:
        self.functions: list[JsOperation] = []
        self.at_path: dict[_Key, list[JsOperation]] = defaultdict(list)
        self.constants: dict[_Key, Sample] = {}
        self.types = forms.built_in_types()
        self._modules = modules
        self._declarations = declarations
        self._scope = scope
        self._classes: dict[str, JsClass] = {}
        self._methods: dict[str, dict[str, list[JsOperation]]] = {}  # Each class defines these itself.
        self._exported = {export.type: export for export in survey.exports if export.kind == "class"}
        short_names = {_short(path.name): name for name, export in self._exported.items() for path in export.paths}
        self._slots = SlotMaker(declarations, modules.root, short_names)
        self._heirs_names: dict[str, list[str]] = defaultdict(list)
        bases = {described.name: described.bases for described in survey.classes}
        for export in survey.exports:
            for name in (export.type, *bases.get(export.type, ())):
                self._heirs_names[name] += [path.name for path in export.paths]
        self.add_classes(survey.classes)
        self._add_exports(survey.exports)
        self.functions += self._new_wrappers()

    def add_classes(self, classes: Sequence[JsClass], were_returned: bool = False) -> None:
        """Each class must come after its bases. A class that a call has returned is hunted whatever --module says."""
        for described in classes:
            if described.name not in self.types:
                self._classes[described.name] = described
                names = [described.name, *self._heirs_names[described.name]]
                self._add_class(described, [*names, *(self._scope.modules[:1] if were_returned else ())])

    def _add_class(self, described: JsClass, names: list[str]) -> None:
        name = described.name
        lineage = [self._classes[each] for each in (name, *described.bases) if each in self._classes]
        present = {member.name for each in lineage for member in each.members}
        shapes = self._declarations.lineage(self._declarations.name_of_class(_short(name), present))
        declared = [self._slots.type_declared_as(each) for each in shapes]
        names = [*names, *declared]
        self._methods[name] = {
            member.name: list(self._of_member(member, name, names, list(shapes.values())))
            for member in described.members
            if not any(member.name in shape.private for shape in shapes.values())
        }
        inherited = {key: each for holder in reversed(lineage) for key, each in self._methods[holder.name].items()}
        methods = [method for overloads in inherited.values() for method in overloads]
        if self._scope.is_wanted(names) and not self._scope.is_skipped(names):
            methods += self._of_declared_members(name, names, list(shapes.values()), present)
            methods += self._extras(described, present)
        supertypes = tuple(each for each in dict.fromkeys([*described.bases, *declared]) if each != name)
        # The search learns of a later class's option objects only if they come along with its methods.
        self.types[name] = ApiType(name, supertypes, (*methods, *self._new_wrappers()))

    def _new_wrappers(self) -> list[JsOperation]:
        wrappers, self._slots.wrappers = self._slots.wrappers, []
        return wrappers

    def _of_member(
        self, member: JsMember, owner: str, holders: list[str], shapes: list[TsShape]
    ) -> Iterator[JsOperation]:
        names = [f"{holder}.{member.name.lstrip('@')}" for holder in holders]
        if member.name.startswith("@"):
            for name, form in forms.OF_SYMBOLS[member.name].items():
                if standing := self._scope.standing_of([f"{holder}.{name}" for holder in holders]):
                    yield form.operation(f"{owner}.{name}", owner, _unlisted(standing))
        elif member.method:
            signatures = next((shape.methods[member.name] for shape in shapes if member.name in shape.methods), [])
            callee = f"@@0.{member.name}"
            for operation in self._overloads(names, member.method, signatures, callee, owner):
                yield from _with_its_promise(operation, callee, "@@0")
        elif standing := self._scope.standing_of(names, _is_unsafe(member.name, (), ())):
            field = next((shape.fields[member.name] for shape in shapes if member.name in shape.fields), None)
            weight = _WEIGHT_OF_A_PROPERTY / (4 if member.has_javascript_getter else 1)
            reading = JsForm(f"@@0.{member.name}", weight).operation(names[0], owner, standing)
            yield replace(reading, returns=self._slots.result_of(field.type if field else None))
            if member.is_settable:
                value = replace(self._slots.of_parameter(field), is_optional=False) if field else Slot(member.name)
                setting = JsForm(f"@@0.{member.name} = @@1", 2 * weight, (value,))
                yield replace(setting.operation(names[0], owner, _unlisted(standing)), is_assignment=True)

    def _of_declared_members(
        self, owner: str, holders: list[str], shapes: list[TsShape], present: set[str]
    ) -> Iterator[JsOperation]:
        """Yields the members that only the declarations show, since each object has its own. Some may not exist."""
        fields = {name: each for shape in shapes for name, each in shape.fields.items() if name not in present}
        for name, field in fields.items():
            is_method = any(name in shape.methods for shape in shapes)
            if name.isidentifier() and not name.startswith("_"):
                is_a_hook = is_method and field.is_optional
                member = JsMember(name, _UNKNOWN_FUNCTION if is_method and not is_a_hook else None, is_a_hook)
                for each in self._of_member(member, owner, holders, shapes):
                    yield replace(each, standing=Standing.EXTRA, weight=each.weight / 4)

    def _extras(self, described: JsClass, present: set[str]) -> Iterator[JsOperation]:
        owner = described.name
        inherited = {name: form for base in described.bases for name, form in forms.OF_BASES.get(base, {}).items()}
        extras = [
            form.operation(f"{owner}.{name}", owner)
            for name, form in (inherited | forms.OF_EVERY_OBJECT).items()
            if name not in present
        ]
        if present and "Error" not in described.bases:
            extras += self._spoilers(owner)
        return (each for each in extras if not self._scope.is_skipped([each.name]))

    def _spoilers(self, owner: str) -> Iterator[JsOperation]:
        """Yields ways to get an object that no constructor has set up. A hidden class is reached through an object."""
        export = self._exported.get(owner)
        prototype = f"{self._modules.code_of(export.paths[0])}.prototype" if export else "Object.getPrototypeOf(@@0)"
        needs = self._needs_of(export) if export else ()
        slots = () if export else (receiver_slot(owner),)
        spoiler = JsOperation(owner, slots, False, (owner,), Role.UNINITIALISES, Standing.EXTRA, 0.5, needs=needs)
        yield replace(spoiler, name=f"{owner}.uninitialised", template=f"Object.create({prototype})")
        # The methods then run on a foreign receiver, which may wrap another native type.
        stranger = Slot(types=(*(name for name in self._classes if name != owner), "object"))
        template = f"Object.setPrototypeOf(@@{len(slots)}, {prototype})"
        yield replace(spoiler, name=f"{owner}.foreignReceiver", slots=(*slots, stranger), template=template)
        if not export:
            yield replace(spoiler, name=f"{owner}.constructor", template="new @@0.constructor()")

    def _overloads(
        self, names: list[str], function: JsFunction, signatures: list[TsSignature], callee: str, owner: str = ""
    ) -> list[JsOperation]:
        """Returns an operation for each signature, or none if the function must not be called."""
        signatures = signatures[:_MOST_OVERLOADS]
        forms_of_slots = [*map(self._slots.of_signature, signatures)] or [self._slots.of_source(function)]
        member = _short(names[0])
        is_unsafe = _is_unsafe(member, [slot for slots in forms_of_slots for slot in slots], signatures)
        standing = self._scope.standing_of(names, is_unsafe)
        if standing is None:
            return []
        results = [signature.returns for signature in signatures] or [None]
        return [
            JsOperation(
                names[0],
                (receiver_slot(owner), *slots) if owner else slots,
                bool(owner),
                self._slots.result_of(result, owner),
                role_of(member) if owner else Role.PLAIN,
                standing,
                1.0 if function.is_native else _WEIGHT_OF_JAVASCRIPT,
                f"{callee}(@@*)",
                is_async=function.is_async or text_of(result).startswith("Promise"),
            )
            for slots, result in zip(forms_of_slots, results, strict=True)
        ]

    def _add_exports(self, exports: Sequence[JsExport]) -> None:
        constants = sum(export.kind == "constant" for export in exports)
        for export in exports:
            if export.kind == "constant":
                self._add_constant(export, _WEIGHT_OF_ALL_CONSTANTS / constants)
                continue
            operations = [replace(each, needs=(*self._needs_of(export), *each.needs)) for each in self._of(export)]
            self.functions += operations
            for path in export.paths:
                self.at_path[path.module, *path.keys] += operations
            if export.kind == "class" and operations and operations[0].standing is Standing.PUBLIC:
                self._add_other_constructions(export, operations[0])

    def _add_constant(self, export: JsExport, weight: float) -> None:
        if not self._scope.is_skipped(path.name for path in export.paths):
            kinds = (export.type, *(self.types[export.type].supertypes if export.type in self.types else ()))
            code = self._modules.code_of(export.paths[0])
            sample = Sample(code, kinds, needs=self._needs_of(export), weight=min(1.0, weight))
            self.constants |= {(path.module, *path.keys): sample for path in export.paths}

    def _of(self, export: JsExport) -> Iterator[JsOperation]:
        path = export.paths[0]
        names = [each.name for each in export.paths]
        callee = self._modules.code_of(path)
        if export.callable is None:
            if standing := self._scope.standing_of(names, _is_unsafe(_short(path.name), (), ())):
                yield JsOperation(names[0], standing=standing, weight=_WEIGHT_OF_A_PROPERTY, template=callee)
            return
        declared_names = [name for each in export.paths for name in self._declared_names(each.name, each.keys)]
        as_function = self._declarations.of_function(declared_names, self._holders_of(path))
        as_class = self._declarations.of_constructor(declared_names)
        # A capital letter is all that an addon's class without methods has to show for itself.
        may_be_a_class = _short(path.name)[0].isupper() and not as_function
        if export.kind == "class" or as_class or may_be_a_class:
            is_an_error = export.type in self._classes and "Error" in self._classes[export.type].bases
            for each in self._overloads(names, export.callable, as_class, f"new {callee}"):
                yield replace(each, returns=(export.type or path.name,), weight=0.2 if is_an_error else 2.0)
        if export.kind != "class" and not as_class:
            for each in self._overloads(names, export.callable, as_function, callee):
                yield from _with_its_promise(each, callee, callee.rpartition(".")[0] or "null")

    def _declared_names(self, name: str, keys: Sequence[str]) -> list[str]:
        return self._declarations.names_of_export(_short(name), is_default=list(keys) in ([], ["default"]))

    def _holders_of(self, path: ExportPath) -> list[str]:
        return self._declared_names(path.name.rpartition(".")[0], path.keys[:-1]) if path.keys else []

    def _add_other_constructions(self, export: JsExport, constructor: JsOperation) -> None:
        """Adds a subclass, a call without `new`, and a second run of the constructor on a finished object."""
        code = self._modules.code_of(export.paths[0])
        extra = replace(constructor, standing=Standing.EXTRA, weight=constructor.weight / 10)
        subclass = f"My{_short(export.type)}"
        definition = f"class {subclass} extends {code} {{}}"
        self.functions.append(replace(extra, template=f"new {subclass}(@@*)", needs=(*extra.needs, definition)))
        self.functions.append(replace(extra, template=f"{code}(@@*)", role=Role.UNINITIALISES))
        slots = (receiver_slot(export.type), *extra.slots)
        again = replace(extra, name=f"{export.type}.constructor", slots=slots, is_method=True, returns=())
        again = replace(again, template=f"{code}.call(@@0, @@*)", role=Role.UNINITIALISES)
        own = self.types[export.type]
        self.types[export.type] = replace(own, methods=(*own.methods, again))

    def _needs_of(self, export: JsExport) -> tuple[str, ...]:
        return (self._modules.imports[export.paths[0].module],)


def _with_its_promise(operation: JsOperation, callee: str, receiver: str) -> Iterator[JsOperation]:
    """Yields the operation and, if it reports to a callback, a form that waits for that and takes its result."""
    yield operation
    last = operation.slots[-1] if operation.slots else Slot()
    if "function" in last.types and _COMPLETION.fullmatch(last.name):
        template = f"util.promisify({callee}).call({receiver}, @@*)"
        needs = helpers.needs_of("util")
        yield replace(operation, slots=operation.slots[:-1], returns=(), template=template, needs=needs, is_async=True)


def _is_unsafe(member: str, slots: Sequence[Slot], signatures: Sequence[TsSignature]) -> bool:
    raw = [slot for slot in slots if not slot.is_declared or {"number", "bigint"}.intersection(slot.types)]
    return bool(
        _UNSAFE_NAME.search(words_in(member))
        or any(is_address(slot.name) or _DESCRIPTOR.search(words_in(slot.name)) for slot in raw)
        or any(signature.parameters and _WARNING.search(signature.comment) for signature in signatures)
    )


def _unlisted(standing: Standing) -> Standing:
    """Returns the standing of an operation that is not counted among the public callables."""
    return Standing.EXTRA if standing is Standing.PUBLIC else standing


def _short(name: str) -> str:
    return name.rpartition(".")[2]

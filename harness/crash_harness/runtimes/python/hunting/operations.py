"""Makes the operations of a Python package from the descriptions of its functions and classes."""

import keyword
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from crash_harness.model.api import ApiType, Role, Sample, Slot, Standing
from crash_harness.runtimes.hunting.names import role_of
from crash_harness.runtimes.hunting.scope import UNSAFE, HuntScope
from crash_harness.runtimes.python.hunting import helpers
from crash_harness.runtimes.python.hunting.descriptions import DescribedCallable, DescribedClass, Export, PythonSurvey
from crash_harness.runtimes.python.hunting.signatures import Signature, Stubs, signatures_of
from crash_harness.runtimes.python.hunting.slots import slots_of, takes_an_address, types_in
from crash_harness.runtimes.python.hunting.special_methods import DRAIN, EXTRAS, FOREIGN_TYPES, FORMS, SELF, Form
from crash_harness.runtimes.python.hunting.writing import PythonOperation

_WEIGHT_OF_PYTHON_CODE = 0.7
_WEIGHT_OF_ALL_CONSTANTS = 2.0
_WARNING = re.compile(r"\bunsafe\b(?! (cast|conver))|raw (address|pointer)|memory address|extreme care", re.IGNORECASE)
_START_OF_A_DOC = 300

_Path = tuple[str, str]


class Operations:
    """The package's operations so far. An agent may describe more classes at any time."""

    def __init__(self, survey: PythonSurvey, stubs: Stubs, scope: HuntScope) -> None:
        self.functions: list[PythonOperation] = []
        self.at_path: dict[str, list[PythonOperation]] = defaultdict(list)
        self.constants: dict[str, Sample] = {}
        self.types = {name: _foreign_type(name) for name in FOREIGN_TYPES}
        self._stubs = stubs
        self._scope = scope
        self._classes = {each.name: each for each in survey.classes}
        self._paths: dict[str, list[_Path]] = defaultdict(list)
        self._methods: dict[str, dict[str, list[PythonOperation]]] = {}  # Each class defines these itself.
        self._own_types = {name.rpartition(".")[2]: name for name in self._classes}
        for export in survey.exports:
            if export.kind == "class":
                self._paths[export.type] += export.ranked_paths
        self._heirs_paths: dict[str, list[_Path]] = defaultdict(list)
        for described in survey.classes:
            for name in (described.name, *described.bases):
                self._heirs_paths[name] += self._paths[described.name]
        self.add_classes(survey.classes)
        self._add_exports(survey.exports)

    def add_classes(self, classes: Sequence[DescribedClass], were_returned: bool = False) -> None:
        """Each class must come after its bases. A class that a call has returned is hunted whatever its module."""
        for described in classes:
            if described.name in self.types:
                continue
            self._classes[described.name] = described
            names = self._names_of(described.name) + (list(self._scope.modules[:1]) if were_returned else [])
            self._methods[described.name] = {
                member.name: list(self._methods_of(member, described, names))
                for member in described.members
                if member.kind != "static"
            }
            inherited = {
                name: methods
                for holder in reversed([described.name, *described.bases])
                for name, methods in self._methods.get(holder, {}).items()
            }
            methods = [method for overloads in inherited.values() for method in overloads]
            if any(method.standing is Standing.PUBLIC for method in methods) and not self._scope.is_skipped(names):
                methods += self._extras(described, names[0], "__next__" in inherited or "__iter__" in inherited)
            supertypes = (*described.bases, *described.plain_bases)
            self.types[described.name] = ApiType(described.name, supertypes, tuple(methods))

    def _names_of(self, class_name: str) -> list[str]:
        """Returns the full names of a class, and those of its subclasses, through which its methods are reached too."""
        own = [path for path, _ in self._paths[class_name]]
        return list(dict.fromkeys([*own, class_name, *(path for path, _ in self._heirs_paths[class_name])]))

    def _add_exports(self, exports: Sequence[Export]) -> None:
        for export in exports:
            paths = export.ranked_paths
            if export.kind == "raw" and self._scope.is_wanted(path for path, _ in paths):
                self._scope.leave_out(paths[0][0], UNSAFE)
            elif export.kind == "function" and export.callable:
                self._add_function(export.callable, paths, self._stubs.of("", export.callable.name))
            elif export.kind == "class":
                self._add_constructors(self._classes[export.type], paths)
        for described in self._classes.values():
            self._add_static_methods(described)
        constants = [export for export in exports if export.kind == "constant"]
        for export in constants:
            path, module = export.ranked_paths[0]
            kinds = (export.type, *(self.types[export.type].supertypes if export.type in self.types else ()))
            weight = min(1.0, _WEIGHT_OF_ALL_CONSTANTS / len(constants))
            sample = Sample(path, kinds, needs=(f"import {module}",), weight=weight)
            self.constants |= {each: sample for each, _ in export.paths}

    def _add_function(
        self, described: DescribedCallable, paths: list[_Path], in_stubs: list[Signature], doc: str = "", made: str = ""
    ) -> list[PythonOperation]:
        """Adds an operation for each overload. `made` is the class that a constructor makes."""
        names = [path for path, _ in paths]
        signatures = signatures_of(described, in_stubs, doc)
        standing = self._scope.standing_of([*names, made] if made else names, self._is_unsafe(described, signatures))
        if standing is None or any(map(keyword.iskeyword, names[0].split("."))):
            return []
        operations = [
            PythonOperation(
                names[0],
                self._slots(signature),
                returns=(made,) if made else self._returns(signature),
                standing=standing,
                weight=2.0 if made else _weight(described),
                callee=names[0],
                needs=(f"import {paths[0][1]}",),
            )
            for signature in signatures
        ]
        self.functions += operations
        for name in names:
            self.at_path[name] += operations
        return operations

    def _add_constructors(self, described: DescribedClass, paths: list[_Path]) -> None:
        if described.constructor is None:
            return
        lineage = [self._classes[name] for name in (described.name, *described.bases)]
        stubs = (self._stubs.of(_short(each.name), name) for each in lineage for name in ("__init__", "__new__"))
        doc = next((member.doc for each in lineage for member in each.members if member.name == "__init__"), "")
        constructors = self._add_function(
            described.constructor, paths, next(filter(None, stubs), []), doc, described.name
        )
        if not (constructors and constructors[0].standing is Standing.PUBLIC and described.is_native):
            return
        path = paths[0][0]
        extra = replace(constructors[0], standing=Standing.EXTRA, weight=0.3)
        bare = replace(extra, name=f"{path}.__new__", slots=(), template=f"{path}.__new__({path})", weight=1.0)
        self.functions.append(replace(bare, role=Role.UNINITIALISES))
        if described.is_subclassable:
            subclass = f"My{_short(path)}"
            self.functions.append(
                replace(
                    extra,
                    name=f"{path}.subclass",
                    callee=subclass,
                    needs=(*extra.needs, f"class {subclass}({path}):\n    pass"),
                )
            )
        slots = (Slot("self", (described.name,), is_declared=True), *extra.slots)
        again = replace(extra, name=f"{path}.__init__", slots=slots, is_method=True, returns=(), callee=".__init__")
        own = self.types[described.name]
        self.types[described.name] = replace(own, methods=(*own.methods, replace(again, role=Role.UNINITIALISES)))

    def _add_static_methods(self, described: DescribedClass) -> None:
        holders = list(dict.fromkeys([*self._paths[described.name], *self._heirs_paths[described.name]]))
        for member in described.members:
            if holders and member.kind == "static" and not member.name.startswith("_"):
                paths = [(f"{path}.{member.name}", module) for path, module in holders]
                self._add_function(member, paths, self._stubs.of(_short(described.name), member.name))

    def _methods_of(
        self, member: DescribedCallable, owner: DescribedClass, holders: list[str]
    ) -> Iterator[PythonOperation]:
        is_special = member.name.startswith("_") and member.name != "__call__"
        if (is_special and member.name not in FORMS) or keyword.iskeyword(member.name):
            return
        is_property = member.kind != "method"
        in_stubs = self._stubs.of(_short(owner.name), member.name)
        signatures = [Signature(())] if is_special or is_property else signatures_of(member, in_stubs)
        names = [f"{holder}.{member.name}" for holder in holders]
        standing = self._scope.standing_of(names, self._is_unsafe(member, signatures))
        if standing is None:
            return
        if is_special:
            yield _of_form(names[0], owner.name, FORMS[member.name], standing)
        elif is_property:
            yield from _property_operations(member, names[0], owner.name, standing)
        for signature in () if is_special or is_property else signatures:
            slots = (Slot("self", (owner.name,), is_declared=True), *self._slots(signature))
            returns = self._returns(signature, owner.name)
            callee = "" if member.name == "__call__" else f".{member.name}"
            yield PythonOperation(
                names[0], slots, True, returns, role_of(member.name), standing, _weight(member), callee
            )

    def _extras(self, described: DescribedClass, name: str, is_iterable: bool) -> Iterator[PythonOperation]:
        for extra, form in (EXTRAS | ({"list": DRAIN} if is_iterable else {})).items():
            if not self._scope.is_skipped([f"{name}.{extra}"]):
                yield _of_form(f"{name}.{extra}", described.name, form, Standing.EXTRA)

    def _slots(self, signature: Signature) -> tuple[Slot, ...]:
        return tuple(slot for parameter in signature.parameters for slot in slots_of(parameter, self._own_types))

    def _returns(self, signature: Signature, owner: str = "") -> tuple[str, ...]:
        return types_in(signature.returns, self._own_types | {"Self": owner} if owner else self._own_types)[:1]

    def _is_unsafe(self, described: DescribedCallable, signatures: Sequence[Signature]) -> bool:
        parameters = [parameter for signature in signatures for parameter in signature.parameters]
        is_warned_of = bool(parameters and _WARNING.search(described.doc[:_START_OF_A_DOC]))
        return is_warned_of or any(takes_an_address(parameter, self._own_types) for parameter in parameters)


def _property_operations(
    member: DescribedCallable, name: str, owner: str, standing: Standing
) -> Iterator[PythonOperation]:
    attribute = f"{{0}}.{member.name}"
    yield _of_form(name, owner, Form(attribute), standing)
    if member.kind == "settable":
        standing = Standing.EXTRA if standing is Standing.PUBLIC else standing
        setting = Form(f"setattr({{0}}, '{member.name}', {{1}})", ("",), f"{attribute} = {{1}}", weight=0.2)
        yield _of_form(name, owner, setting, standing)
        yield _of_form(
            name, owner, Form(f"delattr({{0}}, '{member.name}')", (), f"del {attribute}", weight=0.1), standing
        )


def _of_form(name: str, owner: str, form: Form, standing: Standing) -> PythonOperation:
    others = [Slot(types=tuple(owner if each == SELF else each for each in types.split())) for types in form.types]
    slots = (Slot("self", (owner,), is_declared=True), *others)
    needs = helpers.needs_of(form.template)
    return PythonOperation(
        name, slots, True, (), form.role, standing, form.weight, "", form.template, form.statement, needs=needs
    )


def _foreign_type(name: str) -> ApiType:
    methods = [_of_form(f"{name}.{each}", name, form, Standing.EXTRA) for each, form in FOREIGN_TYPES[name].items()]
    return ApiType(name, (), tuple(methods))


def _weight(described: DescribedCallable) -> float:
    return 1.0 if described.is_native else _WEIGHT_OF_PYTHON_CODE


def _short(name: str) -> str:
    return name.rpartition(".")[2]

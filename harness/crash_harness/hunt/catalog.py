"""Indexes an API by type, and grows as calls return types that the survey did not see."""

from collections import defaultdict
from collections.abc import Sequence

from crash_harness.model.api import ApiType, Flavor, Operation, Role, Sample, Slot, Standing
from crash_harness.model.sequences import Deferred, Invocation
from crash_harness.runtimes.hunting.hunter import HuntedPackage

_TOOLS = (Role.DROPS, Role.REPEATS, Role.RACES)
_MAY_MEAN_A_HUGE_SIZE = (Flavor.EDGE, Flavor.HUGE, Flavor.DEEP, Flavor.HOSTILE)  # A size of -1 is a huge one.


class Catalog:
    """All that can be called or passed. Its lists keep a fixed order, so that one seed makes the same choices."""

    def __init__(self, package: HuntedPackage) -> None:
        self._package = package
        self.is_statically_typed = package.api.is_statically_typed
        self.targets: list[Operation] = []  # The search sets out to call these.
        self.tools = {operation.role: operation for operation in package.api.functions if operation.role in _TOOLS}
        self.makers: dict[str, list[Operation]] = defaultdict(list)  # These are declared to return each type.
        self.spoilers: dict[str, list[Operation]] = defaultdict(list)  # These leave each type uninitialised.
        self.types: dict[str, ApiType] = {}
        self.by_short_name: dict[str, str] = {}
        self.null = next(sample for sample in package.api.samples if sample.flavor is Flavor.NULL)
        self._seen_types: set[str] = set()
        self._seen_operations: set[Operation] = set()
        self._variants: dict[tuple[str, tuple[Slot, ...]], Operation] = {}
        self._methods: dict[str, list[Operation]] = {}
        self._samples: dict[tuple[str, Flavor], list[Sample]] = defaultdict(list)
        for sample in package.api.samples:
            self.by_short_name.setdefault(_short(sample.types[0]), sample.types[0])
            for name in ("", *sample.types):
                self._samples[name, sample.flavor].append(sample)
        self.sample_types = list(dict.fromkeys(sample.types[0] for sample in self.samples("", Flavor.USUAL)))
        for api_type in package.api.types:
            self._add_type(api_type)
        self._add_operations(package.api.functions)
        for api_type in package.api.types:
            self._add_operations(api_type.methods)

    def meet(self, name: str) -> None:
        """Adds a type and its methods, when a call has returned it for the first time."""
        if name not in self._seen_types:
            self._seen_types.add(name)
            if api_type := self._package.type_named(name):
                self._add_type(api_type)
                self._add_operations(api_type.methods)

    def adopt(self, operation: Operation) -> Operation:
        """Makes a target of an example's own way to call something, which has keywords that no signature lists."""
        if operation in self._seen_operations or operation.standing is not Standing.PUBLIC:
            return operation
        known = self._variants.setdefault((operation.name, operation.slots), operation)
        self._add_operations([known])
        return known

    def samples(self, name: str, flavor: Flavor) -> Sequence[Sample]:
        """Returns the samples that can be passed as this type, or as any type if the name is empty."""
        return self._samples.get((name, flavor), ())

    def text_sample(self, text: str) -> Sample:
        return self._package.text_sample(text)

    def methods_of(self, name: str) -> Sequence[Operation]:
        """Returns those of the type's methods that the search may call for their own sake."""
        return self._methods.get(name, ())

    def kinds_of(self, name: str) -> tuple[str, ...]:
        """Returns all the types as which a value of this type can be passed."""
        return (name, *self.types[name].supertypes) if name in self.types else (name,)

    def name_for(self, call: Invocation) -> str:
        """Returns the name of the package's callable that a call is about, as the method that made an iterator is."""
        operation = call.subject.operation
        methods = self.methods_of(operation.owner)
        is_the_packages = operation.standing is Standing.PUBLIC or any(m.standing is Standing.PUBLIC for m in methods)
        source = next(call.inputs(), None) if operation.is_method or operation.role is Role.DROPS else None
        return self.name_for(source) if source and not is_the_packages else operation.name

    def may_ask_for_too_much(self, call: Invocation) -> bool:
        """Says whether the call is a loop, or has an odd value or a plain one that another call has computed."""
        for argument in call.arguments:
            if isinstance(argument, Sample) and argument.flavor in _MAY_MEAN_A_HUGE_SIZE:
                return True
            if isinstance(argument, Deferred) and self.may_ask_for_too_much(argument.body):
                return True
            if isinstance(argument, Invocation) and argument.operation.role is not Role.WRAPS:
                if argument.type not in self.types:
                    return True
        return call.operation.role is Role.REPEATS

    def public_names(self) -> set[str]:
        return {operation.name for operation in self.targets if operation.standing is Standing.PUBLIC}

    def _add_type(self, api_type: ApiType) -> None:
        self._seen_types.add(api_type.name)
        self.types[api_type.name] = api_type
        self.by_short_name.setdefault(_short(api_type.name), api_type.name)
        self._methods[api_type.name] = [each for each in api_type.methods if each.standing is not Standing.SUPPORT]

    def _add_operations(self, operations: Sequence[Operation]) -> None:
        for operation in operations:
            if operation in self._seen_operations:
                continue
            self._seen_operations.add(operation)
            if operation.standing is not Standing.SUPPORT:
                self.targets.append(operation)
            if operation.role is Role.UNINITIALISES and operation.standing is not Standing.SUPPORT:
                for name in self.kinds_of(operation.owner or operation.returns[0]):
                    self.spoilers[name].append(operation)
            for returned in operation.returns if operation.role in (Role.PLAIN, Role.WRAPS) else ():
                # A plain value comes from a sample, and not from some function that happens to return one.
                if returned in self.types or operation.role is Role.WRAPS:
                    for name in self.kinds_of(returned):
                        self.makers[name].append(operation)


def _short(name: str) -> str:
    return name.rpartition(".")[2]

"""Makes samples of a package's enum constants and public static constants."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from crash_harness.runtimes.hunting.scope import HuntScope
from crash_harness.runtimes.java.hunting.classes import PRIMITIVES, STRING, ClassIndex, item_of
from crash_harness.runtimes.java.hunting.descriptions import JavaClass, JavaConstant
from crash_harness.runtimes.java.hunting.forms import AgentExpression, JavaSample, leads_outside, text_sample
from crash_harness.runtimes.java.literals import is_identifier

_WEIGHT_OF_A_TYPES_CONSTANTS = 1.0


def constants_of(holders: Iterable[JavaClass], classes: ClassIndex, scope: HuntScope) -> dict[str, JavaSample]:
    """Returns the samples by their full names. A type's constants together weigh as much as one ordinary sample."""
    samples = dict(pair for holder in holders for pair in _samples_of(holder, classes))
    samples = {name: sample for name, sample in samples.items() if not scope.is_skipped([name])}
    counts = Counter(sample.types[0] for sample in samples.values())
    return {
        name: replace(sample, weight=_WEIGHT_OF_A_TYPES_CONSTANTS / counts[sample.types[0]])
        for name, sample in samples.items()
    }


def _samples_of(holder: JavaClass, classes: ClassIndex) -> Iterator[tuple[str, JavaSample]]:
    for constant in holder.constants:
        name = constant.type.name
        expression = _expression_of(holder, constant, classes)
        if expression and name != "boolean" and is_identifier(constant.name) and classes.can_be_written(name):
            types = tuple(each.name for each in classes.lineage(name) if each.is_own) or (name,)
            types += tuple(classes.bindings_of(name))
            code = f"{classes.written(holder.name)}.{constant.name}"
            static_type = f"{name}<?>" if constant.type.is_generic else name
            sample = JavaSample(code, types, static_type=static_type, expression=expression)
            yield f"{holder.spelling}.{constant.name}", sample


def _expression_of(holder: JavaClass, constant: JavaConstant, classes: ClassIndex) -> AgentExpression | None:
    """The compiler inlines a constant that has a value, so the agent too must not initialise its class."""
    name = constant.type.name
    if name == STRING:
        return text_sample(constant.value).expression if constant.value and not leads_outside(constant.value) else None
    if constant.value:
        return AgentExpression(("literal", name, constant.value))
    if classes.is_own(name) or item_of(name) in PRIMITIVES:
        return AgentExpression(("field", holder.name, constant.name))
    return None

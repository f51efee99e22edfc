"""Implements the interfaces and abstract classes that a package calls back, with methods that perform an action."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from crash_harness.model.api import Flavor
from crash_harness.runtimes.hunting.scope import is_address
from crash_harness.runtimes.java.hunting import helpers
from crash_harness.runtimes.java.hunting.classes import PRIMITIVES, STRING, ClassIndex
from crash_harness.runtimes.java.hunting.descriptions import JavaClass, JavaMember
from crash_harness.runtimes.java.hunting.forms import AgentExpression, JavaSample
from crash_harness.runtimes.java.hunting.imports import with_imports
from crash_harness.runtimes.java.hunting.samples import FAILURE, expression_of
from crash_harness.runtimes.java.literals import is_identifier

_OF_THE_JDK = re.compile(r"java\.(util\.function\.\w+|lang\.Runnable|util\.Comparator|util\.concurrent\.Callable)")
_MOST_METHODS = 30
_MOST_CALLBACKS = 100
_ANSWERS = {**dict.fromkeys(PRIMITIVES, "0"), "boolean": "true", STRING: '"a"'}


class JavaCallback(NamedTuple):
    """A static method that makes an implementation of one type. The agent has it in the class `holder`."""

    type: str
    holder: str
    method: str
    definition: str

    @property
    def source(self) -> str:
        members = "\n".join([helpers.DEFINITIONS["perform"], self.definition])
        return "import crashharness.Action;\n" + with_imports(f"class {self.holder} {{\n{members}\n}}")

    def samples(self) -> Iterator[JavaSample]:
        for flavor, action, operands in (
            (Flavor.USUAL, "() -> { }", (AgentExpression(("action",)),)),
            (Flavor.HOSTILE, f"() -> {FAILURE}", (AgentExpression(("action",), (expression_of(FAILURE),)),)),
            (Flavor.REENTRANT, "#0", ()),
        ):
            expression = AgentExpression(("static", self.holder, self.method, "crashharness.Action"), operands)
            code = f"{self.method}({action})"
            yield JavaSample(code, (self.type,), flavor, (self.definition,), 1, self.type, expression)


def callbacks_for(parameter_types: Collection[str], classes: ClassIndex) -> list[JavaCallback]:
    described = [classes.by_name[name] for name in parameter_types if name in classes.by_name]
    callbacks: dict[str, JavaCallback] = {}
    for number, each in enumerate([each for each in described if _is_a_callback(each, classes)][:_MOST_CALLBACKS]):
        method = f"new{each.spelling.rpartition('.')[2]}"
        method += str(number) if method in callbacks else ""
        callbacks[method] = JavaCallback(each.name, f"CrashCallback{number}", method, _maker(each, method, classes))
    return list(callbacks.values())


def _is_a_callback(described: JavaClass, classes: ClassIndex) -> bool:
    """A type that the package itself implements is seldom meant for users to implement, unless it is a function."""
    methods = described.to_implement
    is_implemented = any(not heir.is_abstract for heir in classes.heirs.get(described.name, ()))
    most_methods = int(described.is_interface) if is_implemented else _MOST_METHODS
    return (
        bool(described.is_own or _OF_THE_JDK.fullmatch(described.name))
        and 0 < len(methods) <= most_methods
        and all(_can_be_answered(method, classes) for method in methods)
    )


def _can_be_answered(method: JavaMember, classes: ClassIndex) -> bool:
    """A made-up handle would be the hunt's own fault, so a method that must return one is not implemented."""
    assert method.returns
    gives_a_handle = method.returns.name == "long" and (method.is_protected or is_address(method.name))
    types = [name for name in (method.returns.name, *method.signature[1:]) if name != "void"]
    return is_identifier(method.name) and not gives_a_handle and all(map(classes.can_be_written, types))


def _maker(described: JavaClass, name: str, classes: ClassIndex) -> str:
    written = classes.written(described.name)
    methods = [f"        {_implementation(method, classes)}" for method in described.to_implement]
    return "\n".join(
        [f"static {written} {name}(Action action) {{", f"    return new {written}() {{", *methods, "    };", "}"]
    )


def _implementation(method: JavaMember, classes: ClassIndex) -> str:
    assert method.returns
    result = method.returns.name
    parameters = ", ".join(f"{classes.written(name)} a{index}" for index, name in enumerate(method.signature[1:]))
    if result == "void":
        return f"public void {method.name}({parameters}) {{ perform(action); }}"
    body = f"perform(action); return {_ANSWERS.get(result, 'null')};"
    return f"public {classes.written(result)} {method.name}({parameters}) {{ {body} }}"

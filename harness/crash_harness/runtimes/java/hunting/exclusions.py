"""Recognises the classes and the members that are meant to be unsafe, or are not meant for users."""

import re
from collections.abc import Sequence

from crash_harness.runtimes.hunting.names import words_in
from crash_harness.runtimes.hunting.scope import UNSAFE, is_address
from crash_harness.runtimes.java.hunting.classes import ClassIndex, item_of
from crash_harness.runtimes.java.hunting.descriptions import JavaClass, JavaMember

INTERNAL = "in an internal package, or one of tests"

# These are the roots of what JavaCPP, JNA, JNR, SWIG and the JDK use for raw memory and for C's own functions.
_RAW = re.compile(
    r"org\.bytedeco\.javacpp\.Pointer|com\.sun\.jna\.(Pointer|PointerType|Structure|Library)|jnr\.ffi\.(Pointer|Struct)"
    r"|java\.lang\.foreign\.MemorySegment|(sun|jdk\.internal)\.misc\.Unsafe|.*\.SWIGTYPE_\w+"
)
_DESCRIPTOR = re.compile(r"fd|.*Fd|.*[dD]escriptor")
_LOADS_A_LIBRARY = re.compile(r"\bload .*\b(lib|library|libraries)\b")
_LEAST_FUNCTIONS_OF_A_MIRROR = 3


def why_left_out(described: JavaClass, classes: ClassIndex, modules: Sequence[str]) -> str | None:
    """Returns the reason to call nothing of a class. An internal package is hunted if --module names it."""
    if _is_raw(described.name, classes) or _mirrors_a_c_api(described):
        return UNSAFE
    is_asked_for = any(_is_internal(module) and f"{described.spelling}.".startswith(f"{module}.") for module in modules)
    return INTERNAL if _is_internal(described.package) and not is_asked_for else None


def is_meant_to_be_unsafe(member: JavaMember, classes: ClassIndex) -> bool:
    """Says whether the member takes an address, or loads a library of the caller's choice."""
    if member.loads_a_library and member.parameters and _LOADS_A_LIBRARY.search(words_in(member.name)):
        return True
    for parameter in member.parameters:
        name = item_of(parameter.type.name)
        is_named_so = is_address(parameter.name) or _DESCRIPTOR.fullmatch(parameter.name)
        if parameter.is_address or (name in ("int", "long") and is_named_so) or _is_raw(name, classes):
            return True
    return False


def _is_internal(package: str) -> bool:
    return not {"internal", "test", "tests"}.isdisjoint(package.split("."))


def _is_raw(name: str, classes: ClassIndex) -> bool:
    return any(_RAW.fullmatch(each.name) for each in classes.lineage(name))


def _mirrors_a_c_api(described: JavaClass) -> bool:
    """Such a class is mostly native methods, which have C's names or are generated for a wrapper class to call."""
    natives = [member for member in described.members if member.is_native]
    if not described.name.endswith("JNI"):
        natives = [member for member in natives if "_" in member.name]
    return len(natives) >= max(_LEAST_FUNCTIONS_OF_A_MIRROR, len(described.members) / 2)

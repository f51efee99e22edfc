"""Weighs a package's members, so that a short hunt goes to what users call most and to what can crash.

A large binding has thousands of members, and most are the getters and setters of its options.
"""

import re
from collections.abc import Sequence

from crash_harness.runtimes.hunting.names import words_in
from crash_harness.runtimes.java.hunting.classes import ClassIndex
from crash_harness.runtimes.java.hunting.descriptions import JavaClass, JavaMember

_ACCESSOR = re.compile(r"(?:set|get|is|has|with)(?P<property>[A-Z].*)")
_OF_PURE_JAVA = 0.05
_OF_A_MINOR_CLASS = 0.3
_OF_THE_MAIN_CLASS = 3.0
_OF_A_CONSTRUCTOR = 2.0
_OF_A_STATIC_METHOD = 2.0
_OF_AN_ENTRY_POINT = 60.0  # This is a static method of the main class.
_OF_ONE_WORD = 2.0  # A class's basic operations have the shortest names.
_OF_MOVING_DATA = 200.0  # A dozen such methods must outweigh the thousands of others.
_MOVING_DATA = ("get", "put", "read", "write", "next", "add")
_OF_A_LONGER_OVERLOAD = 0.15  # Overloads mostly share their bugs, and the shortest gives the plainest scenario.
_ACCESSORS_OF_FULL_WEIGHT = 2  # All the accessors of a class together weigh no more than this many other methods.


class Weights:
    """The weights in one package. `hunted` are the classes whose members the hunt sets out to call."""

    def __init__(self, hunted: Sequence[JavaClass], classes: ClassIndex) -> None:
        self._has_native_code = any(member.reaches_native_code for each in hunted for member in each.members)
        self._accessors = {each.name: _accessors_of(each) for each in hunted}
        work = {each: self._working_members(each) for each in hunted}
        most = max(map(len, work.values()), default=0) or 1
        self._centrality = {each.name: len(members) / most for each, members in work.items()}
        # The classes that the main class takes and returns are the next that a user meets.
        for member in max(work.values(), key=len, default=[]):
            for name in (*member.signature[1:], member.returns.name if member.returns else ""):
                for each in classes.lineage(name):
                    self._centrality[each.name] = max(self._centrality.get(each.name, 0.0), 0.5)

    def of(self, member: JavaMember, holder: JavaClass) -> float:
        centrality = self._centrality.get(holder.name, 0.0)
        weight = _OF_A_MINOR_CLASS + (_OF_THE_MAIN_CLASS - _OF_A_MINOR_CLASS) * centrality
        if self._has_native_code and not member.reaches_native_code:
            weight *= _OF_PURE_JAVA
        overloads = [each for each in holder.members if each.name == member.name]
        if member is not min(overloads, key=lambda each: (len(each.parameters), _objects_in(each)), default=member):
            return weight * (_OF_A_LONGER_OVERLOAD if member.has_receiver else 1.0)
        return weight * self._of_its_kind(member, holder.name, centrality)

    def _of_its_kind(self, member: JavaMember, holder: str, centrality: float) -> float:
        accessors = self._accessors.get(holder, set())
        if member in accessors:
            return min(0.5, _ACCESSORS_OF_FULL_WEIGHT / len(accessors))
        if not member.name:
            return _OF_A_CONSTRUCTOR
        if member.is_static:
            return _OF_AN_ENTRY_POINT if centrality == 1 else _OF_A_STATIC_METHOD
        if member.name in _MOVING_DATA:
            return max(_OF_ONE_WORD, _OF_MOVING_DATA * min(1.0, 2 * centrality) ** 2)
        return 1.0 if " " in words_in(member.name) else _OF_ONE_WORD

    def _working_members(self, described: JavaClass) -> list[JavaMember]:
        members = [each for each in described.members if each not in self._accessors[described.name]]
        return [each for each in members if each.reaches_native_code or not self._has_native_code]


def _accessors_of(described: JavaClass) -> set[JavaMember]:
    """Returns the getters and the setters. A getter may lack its `get`, and is then known by its setter."""
    properties = {named["property"].lower() for each in described.members if (named := _named(each))}
    return {each for each in described.members if _named(each) or each.name.lower() in properties}


def _named(member: JavaMember) -> re.Match[str] | None:
    return _ACCESSOR.fullmatch(member.name) if member.has_receiver else None


def _objects_in(member: JavaMember) -> int:
    return sum("." in name for name in member.signature[1:])

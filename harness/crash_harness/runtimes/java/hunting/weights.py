"""Weighs a package's members, so that a short hunt goes to what users call most and to what can crash.

A large binding has thousands of members, and most are the getters and setters of its options.
"""

import re
from collections import Counter
from collections.abc import Sequence

from crash_harness.runtimes.hunting.names import words_in
from crash_harness.runtimes.java.hunting.classes import ClassIndex
from crash_harness.runtimes.java.hunting.descriptions import JavaClass, JavaMember

_ACCESSOR = re.compile(r"(?:set|get|is|has|with)(?P<property>[A-Z].*)")
_OF_PURE_JAVA = 0.05
_OF_A_MINOR_CLASS = 0.3
_OF_THE_MAIN_CLASS = 3.0
_OF_A_BASIC_VERB = 3.0  # A name of one word, such as `read` or `next`, is one of a class's basic operations.
_OF_A_MAKER = 2.0
_ACCESSORS_OF_FULL_WEIGHT = 4  # All the accessors of a class together weigh no more than this many other methods.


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

    def of(self, member: JavaMember, holder: str) -> float:
        centrality = self._centrality.get(holder, 0.0)
        weight = _OF_A_MINOR_CLASS + (_OF_THE_MAIN_CLASS - _OF_A_MINOR_CLASS) * centrality**2
        accessors = self._accessors.get(holder, set())
        if member in accessors:
            weight *= min(0.5, _ACCESSORS_OF_FULL_WEIGHT / len(accessors))
        elif not member.has_receiver:
            weight *= _OF_A_MAKER
        elif " " not in words_in(member.name):
            weight *= _OF_A_BASIC_VERB
        if self._has_native_code and not member.reaches_native_code:
            weight *= _OF_PURE_JAVA
        return weight / max(1.0, len(member.parameters) / 2)

    def _working_members(self, described: JavaClass) -> list[JavaMember]:
        members = [each for each in described.members if each not in self._accessors[described.name]]
        return [each for each in members if each.reaches_native_code or not self._has_native_code]


def _accessors_of(described: JavaClass) -> set[JavaMember]:
    """Returns the getters and the setters. A getter may lack its `get`, and is then known by its setter."""
    properties = Counter(named["property"].lower() for each in described.members if (named := _named(each)))
    return {each for each in described.members if _named(each) or each.name.lower() in properties}


def _named(member: JavaMember) -> re.Match[str] | None:
    return _ACCESSOR.fullmatch(member.name) if member.has_receiver else None

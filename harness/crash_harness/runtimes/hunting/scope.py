"""Decides which of a package's callables a hunt may call, and keeps a list of those that it leaves out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from crash_harness.model.api import Standing
from crash_harness.runtimes.hunting.names import words_in

UNSAFE = "meant to be unsafe"
SKIPPED = "named by --skip"

_UNSAFE_NAME = re.compile(r"\b(unsafe|unchecked|ctypes|cffi|from (raw )?(address|addr|pointer|ptr|handle))\b")
_ADDRESS = re.compile(r"\b(address|addr|pointer|ptr|handle|voidp)e?s?$")


def is_address(parameter: str) -> bool:
    """Says whether a number that is given for a parameter of this name would be taken for a place in memory."""
    return bool(_ADDRESS.search(words_in(parameter)))


class HuntScope:
    """Applies --module and --skip, and leaves out what is meant to be unsafe."""

    def __init__(self, modules: Sequence[str], skips: Sequence[str]) -> None:
        self.modules = modules
        self._skips = skips
        self._used: set[str] = set()
        self._excluded_members: set[str] = set()
        self.left_out: dict[str, list[str]] = defaultdict(list)

    def standing_of(self, names: Sequence[str], takes_an_address: bool = False) -> Standing | None:
        """Returns the standing of the callable that has these full names, or None if it must never be called."""
        standing = Standing.PUBLIC if self.is_wanted(names) else Standing.SUPPORT
        if self.is_skipped(names):
            reason = SKIPPED
        elif takes_an_address or _UNSAFE_NAME.search(words_in(names[0].partition(".")[2])):
            reason = UNSAFE
        else:
            return standing
        self._excluded_members.add(names[0].rpartition(".")[2])
        if standing is Standing.PUBLIC:
            self.leave_out(names[0], reason)
        return None

    def leave_out(self, name: str, reason: str) -> None:
        if name not in self.left_out[reason]:
            self.left_out[reason].append(name)

    def is_wanted(self, names: Iterable[str]) -> bool:
        """Says whether one of the names lies in a module or a class that --module gives."""
        matches = {module for module in self.modules for name in names if f"{name}.".startswith(f"{module}.")}
        self._used |= matches
        return bool(matches) or not self.modules

    def is_skipped(self, names: Iterable[str]) -> bool:
        """Says whether a pattern of --skip fits any run of whole parts of a name, such as its class or its method."""
        forms = ("{}", "*.{}", "{}.*", "*.{}.*")
        matches = {
            pattern
            for pattern in self._skips
            for name in names
            if any(fnmatchcase(name.lower(), form.format(pattern.lower())) for form in forms)
        }
        self._used |= matches
        return bool(matches)

    def may_call_by_name(self, member: str) -> bool:
        """Says whether an example may call a method of this name on an object whose type is not yet known."""
        might_be_skipped = any(fnmatchcase(member.lower(), each.lower().rpartition(".")[2]) for each in self._skips)
        return not (member in self._excluded_members or might_be_skipped)

    def unused_modules(self) -> list[str]:
        return [module for module in self.modules if module not in self._used]

    def unused_skips(self) -> list[str]:
        return [pattern for pattern in self._skips if pattern not in self._used]

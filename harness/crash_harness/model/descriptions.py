"""Reads the descriptions of records and enums from their source, for `crash-harness schema` and the manual.

A field or a member is described by a `#:` comment, as in Sphinx: either at the end of its line or on the lines above.
Comments cost nothing when the harness starts or loads results, which `Annotated` or a field's metadata would.
"""

import inspect
import re
from dataclasses import is_dataclass
from enum import Enum
from typing import Any, get_args, get_type_hints

_DESCRIBED = re.compile(
    r"(?P<above>(?:^    #: .*\n)*)^    (?P<name>\w+)(?::| =) .*?(?:  #: (?P<beside>.*))?$", re.MULTILINE
)


def descriptions_in(kind: type) -> dict[str, str]:
    """Returns the description of each field by its name, or of each member by its value. A missing one is empty."""
    comments = {}
    for found in _DESCRIBED.finditer(inspect.getsource(kind)):
        above = [line.strip().removeprefix("#: ") for line in found["above"].splitlines()]
        comments[found["name"]] = found["beside"] or " ".join(above)
    if issubclass(kind, Enum):
        return {str(member.value): comments.get(member.name, "") for member in kind}
    return {name: comments.get(name, "") for name in get_type_hints(kind)}


def summary_of(kind: type) -> str:
    """Returns the first paragraph of the docstring."""
    return " ".join((inspect.getdoc(kind) or "").partition("\n\n")[0].split())


def kinds_under(*roots: type) -> list[type]:
    """Returns the roots and every record and enum that their fields can hold, with the nearest first."""
    found = list(roots)
    for kind in found:  # The list grows as it is read.
        for hint in get_type_hints(kind).values() if is_dataclass(kind) else ():
            found += [each for each in _kinds_in(hint) if each not in found]
    return found


def _kinds_in(hint: Any) -> list[type]:
    if isinstance(hint, type) and (is_dataclass(hint) or issubclass(hint, Enum)):
        return [hint]
    return [kind for argument in get_args(hint) for kind in _kinds_in(argument)]

"""Reads meaning out of the names in an API, and makes names for the variables of a scenario."""

import re
from collections.abc import Callable, Collection

from crash_harness.model.api import Role
from crash_harness.model.sequences import Calls, Invocation

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_CLOSING = re.compile(
    r"close( e| quietly| all)?|dispose|destroy|free|release|dealloc(ate)?|shut ?down"
    r"|disconnect|terminate|detach|invalidate|finali[sz]e|finish|end|exit|abort|commit|rollback"
)
_PATH = re.compile(r"\b(path|file ?name|fname|dir|directory|folder|location|where|uri)s?$")


def words_in(name: str) -> str:
    """Returns the words of a name in any style, in lower case and with spaces between them."""
    return " ".join(_WORD.findall(name)).lower()


def role_of(method: str) -> Role:
    return Role.CLOSES if _CLOSING.fullmatch(words_in(method)) else Role.PLAIN


def suggests_a_path(parameter: str) -> bool:
    return bool(_PATH.search(words_in(parameter)))


def variable_names(calls: Calls, spell: Callable[[list[str]], str], taken: Collection[str]) -> dict[Invocation, str]:
    """Names each call's result after its type. `spell` joins words in the language's style."""
    names: dict[Invocation, str] = {}
    for call in calls:
        words = words_in(re.split(r"[.$]", call.type)[-1]).split()[-3:]
        if not words or not words[0][0].isalpha():
            words = ["result"]
        name = spell(words) if spell(words) not in taken else spell(["my", *words])
        candidates = (name if number == 1 else f"{name}{number}" for number in range(1, len(calls) + 2))
        names[call] = next(candidate for candidate in candidates if candidate not in names.values())
    return names

"""Expands the references to variables in a column's or a scenario's `env`."""

import re
from collections.abc import Iterator, Mapping

from crash_harness.model.secrets import remember_secrets
from crash_harness.sources import SOURCES

_REFERENCE = re.compile(r"(?P<escape>\$?)\$(?:\{(?P<braced>\w+)\}|(?P<bare>[A-Za-z_]\w*))")


def with_env(variables: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables with `env` added. A reference to an unset name stays as typed, as $ORIGIN and $LIB must."""
    result = dict(variables)

    def value_of(reference: re.Match[str]) -> str:
        name = reference["braced"] or reference["bare"]
        if reference["escape"]:
            return reference[0][1:]
        return result.get(name, reference[0])

    for name, value in env.items():
        result[name] = _REFERENCE.sub(value_of, value)
    if env:  # `API_TOKEN: $OTHER` makes the value of OTHER a secret too.
        remember_secrets({name: result[name] for name in env})
    for source in SOURCES:
        result = source.with_own_variables(result)
    return result


def unset_references(variables: Mapping[str, str], env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yields each variable of `env` that refers to a name that is not set, with that name."""
    known = set(variables)
    for name, value in env.items():
        for reference in _REFERENCE.finditer(value):
            wanted = reference["braced"] or reference["bare"]
            if wanted not in known and not reference["escape"]:
                yield name, wanted
        known.add(name)

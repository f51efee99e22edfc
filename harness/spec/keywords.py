"""-k, as in pytest: words joined by `and`, `or`, `not` and brackets."""

import re
from collections.abc import Callable

from harness.model.errors import BadInput
from harness.model.plan import Task

Matcher = Callable[[str], bool]
_MOST_TOKENS = 200


def keyword_filter(expression: str) -> Callable[[Task], bool]:
    """Each word is looked for in a cell's scenario name, column name and tags."""
    if not expression.strip():
        return lambda task: True
    matches = _Parser(expression).parse()
    return lambda task: matches(" ".join([task.scenario.name, task.environment.name, *task.scenario.tags]).lower())


class _Parser:
    """`not` binds most tightly, then `and`, then `or`."""

    def __init__(self, expression: str) -> None:
        self._expression = expression
        self._tokens = re.findall(r"[()]|[^\s()]+", expression)

    def parse(self) -> Matcher:
        if len(self._tokens) > _MOST_TOKENS:
            raise self._refusal()
        matcher = self._alternatives()
        if self._tokens:
            raise self._refusal()
        return matcher

    def _alternatives(self) -> Matcher:
        parts = [self._conjunction()]
        while self._take("or"):
            parts.append(self._conjunction())
        return lambda text: any(part(text) for part in parts)

    def _conjunction(self) -> Matcher:
        parts = [self._term()]
        while self._take("and"):
            parts.append(self._term())
        return lambda text: all(part(text) for part in parts)

    def _term(self) -> Matcher:
        if self._take("not"):
            negated = self._term()
            return lambda text: not negated(text)
        if self._take("("):
            inner = self._alternatives()
            if not self._take(")"):
                raise self._refusal()
            return inner
        if not self._tokens or self._tokens[0] in ("and", "or", ")"):
            raise self._refusal()
        word = self._tokens.pop(0).lower()
        return lambda text: word in text

    def _take(self, token: str) -> bool:
        if self._tokens[:1] != [token]:
            return False
        del self._tokens[0]
        return True

    def _refusal(self) -> BadInput:
        advice = "join words with and, or, not and brackets, as in 'string and not slots'"
        return BadInput(f"-k {self._expression!r}: {advice}")

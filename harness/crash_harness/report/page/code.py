"""Gives the page the code of the steps that have several lines."""

from collections.abc import Iterable

from crash_harness.model.results import ScenarioInfo, StepCode
from crash_harness.model.text import printable


class CodeRecords:
    """The rows of one scenario share their code, so `texts` has it once, and only if the page has such a row."""

    def __init__(self, stored: Iterable[StepCode]) -> None:
        self.texts: list[list[str]] = []
        self._stored = {code.digest: code.steps for code in stored}
        self._numbers: dict[str, int] = {}

    def number(self, row: ScenarioInfo) -> int | None:
        """Returns the index of the row's code in `texts`, or None if the results have no code for the row."""
        if row.digest is None or row.digest not in self._stored:
            return None
        if row.digest not in self._numbers:
            self._numbers[row.digest] = len(self.texts)
            self.texts.append([printable(code) for code in self._stored[row.digest]])
        return self._numbers[row.digest]

"""Last words: allocators, failed checks, C++ terminate, loaders and duplicate runtimes. See messages.py."""

from collections.abc import Iterator

from harness.diagnose.logs.clues import Clue, Role
from harness.diagnose.messages import DEATH_MESSAGES, LOADER_MESSAGES, search
from harness.model.evidence import Evidence
from harness.model.vocabulary import Outcome


def read(text: str) -> Iterator[Clue]:
    clues = []
    for table, outcome in ((LOADER_MESSAGES, Outcome.LOAD_ERROR), (DEATH_MESSAGES, Outcome.CRASH)):
        taken: set[int] = set()
        for match in search(text, table):
            if match.message.pattern.startswith("Sanitizer"):
                continue  # its own reader has the whole report
            # A line belongs to the first entry of the table that fits it.
            start = max(text.rfind("\n", max(0, match.start - 600), match.start) + 1, match.start - 600)
            lines = {start, text.rfind("\n", start, match.end - 1) + 1 or start}
            if not lines & taken:
                evidence = Evidence(outcome, os=match.message.os, last_words=text[start : match.end + 1])
                clues.append(
                    Clue(match.start, match.message.pattern if match.message.fatal else "aside", Role.MESSAGE, evidence)
                )
            taken |= lines
    return iter(sorted(clues, key=lambda clue: clue.at))

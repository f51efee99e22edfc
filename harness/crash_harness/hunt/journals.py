"""Reads an agent's journal, whose lines runtimes/hunting/hunter.py describes."""

from collections.abc import Callable
from dataclasses import dataclass

from crash_harness.hunt.batches import Stop
from crash_harness.model.sequences import CallResult


@dataclass(frozen=True)
class JournalEntries:
    """The results of each sequence that began, as far as they can be trusted."""

    results: list[list[CallResult]]
    stop: Stop | None  # The batch counts as stopped here, even if the agent went on.
    ends_in_a_refusal: bool  # The seal refused something during the last call.


def shows_progress(new_lines: bytes) -> bool:
    """Says whether the agent itself has written any of the lines. A call may be refused something again and again."""
    return any(line[:1] not in (b"-", b"~", b"^") for line in new_lines.split(b"\n")[:-1])


def read_journal(text: str, agent: int, take_description: Callable[[str], None]) -> JournalEntries:
    """`agent` is the id of the process that made the calls, whose own death its exit status shows."""
    results: list[list[CallResult]] = [[]]
    was_refused = False
    for line in text.split("\n")[:-1]:
        mark, rest = line[:1], line[1:]
        if mark in ("=", "!"):
            results[-1].append(CallResult(rest) if mark == "=" else CallResult(error=rest or "?"))
            was_refused = False
        elif mark == "?":
            take_description(rest)
        elif mark == ".":
            results.append([])
            was_refused = False
        elif mark == "-":
            was_refused = True
        elif mark == "~" or (mark == "^" and rest != str(agent)):
            return JournalEntries(results, Stop.NETWORK if mark == "~" else Stop.CRASH, was_refused)
    return JournalEntries(results, None, was_refused)

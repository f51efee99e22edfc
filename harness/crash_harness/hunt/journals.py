"""Reads an agent's journal, whose lines runtimes/hunting/hunter.py describes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from crash_harness.model.sequences import CallResult


@dataclass
class JournalEntries:
    """The results of each sequence that began, as far as they can be trusted, and what befell the last of those."""

    results: list[list[CallResult]] = field(default_factory=lambda: [[]])
    has_a_refusal: bool = False  # The seal refused something during the sequence.
    ends_in_a_refusal: bool = False  # It did so during the last call.
    asked_for_the_network: bool = False  # The results end before the call that asked.
    has_a_crashed_child: bool = False
    went_on: bool = False  # The agent finished the sequence although a call had asked for the network.


def shows_progress(new_lines: bytes) -> bool:
    """Says whether the agent itself has written any of the lines. A call may be refused something again and again."""
    return any(line[:1] not in (b"-", b"~", b"^") for line in new_lines.split(b"\n")[:-1])


def read_journal(text: str, agent: int, take_description: Callable[[str], None]) -> JournalEntries:
    """`agent` is the id of the process that made the calls, whose own death its exit status shows."""
    entries = JournalEntries()
    for line in text.split("\n")[:-1]:
        mark, rest = line[:1], line[1:]
        if mark in ("=", "!") and not entries.asked_for_the_network:
            entries.results[-1].append(CallResult(rest) if mark == "=" else CallResult(error=rest or "?"))
            entries.ends_in_a_refusal = False
        elif mark == "?":
            take_description(rest)
        elif mark == "." and entries.asked_for_the_network:
            entries.went_on = True
            break
        elif mark == ".":
            entries.results.append([])
            entries.has_a_refusal = entries.ends_in_a_refusal = False
        elif mark == "-":
            entries.has_a_refusal = entries.ends_in_a_refusal = True
        elif mark == "~":
            entries.asked_for_the_network = True
        elif mark == "^" and rest != str(agent):
            entries.has_a_crashed_child = True
            break
    return entries

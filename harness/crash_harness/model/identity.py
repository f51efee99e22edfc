"""The records that tell one bug from another. diagnose/identity builds and compares them."""

from dataclasses import dataclass

from crash_harness.model.frame import Point
from crash_harness.model.vocabulary import Cause, Outcome

# Raise VERSION when the same failure would get another identity. Records of different versions are never compared
# directly: diagnose/identity/stored.py first brings both to one form.
VERSION = 3
FORMER = 2  # Release 0.2.0 stored this version.
REBUILT = 0


@dataclass(frozen=True)
class Site:
    """A function that a bug went through."""

    name: str | None = None
    module: str = ""  # This has no version or suffix. It is empty if the file's name may be random.
    size: int | None = None  # The size of a named function's code tells whether it was compiled in another way.
    fingerprint: str | None = None  # Only a nameless function has one.
    distance: int | None = None  # A nameless caller lies this many functions away from the first site.
    offset: int | None = None  # This matches only a log of the very same build.
    inlined: bool | None = None  # This is None without debug information, which alone shows inlined functions.


@dataclass(frozen=True)
class Contention:
    """The calls that were under way in a library when one of them crashed. Chance decides these, unlike an identity."""

    library: str  # This is empty if the file's name may be random.
    entry: str  # The thread that crashed had entered the library through this function, or else this is empty.
    others: tuple[str, ...]  # Other threads had entered it through these.


@dataclass(frozen=True)
class AllocatingCall:
    """One of the calls that led to an allocation. The last two fields are those of a `Point`."""

    function: str
    instruction: str | None = None
    source_text: str | None = None


@dataclass(frozen=True)
class Identity:
    """What identifies a bug. It holds nothing that chance, an address layout or a line number can change."""

    version: int
    outcome: Outcome
    cause: Cause | None = None
    signal: str | None = None
    step: int | None = None  # This is None at exit, and in a pasted log.
    step_label: str = ""
    program: str = ""  # This is empty for the scenario's own process.
    sites: tuple[Site, ...] = ()  # The function to blame comes first, and then its callers.
    message: str = ""
    last_line: str = ""  # This was printed just before an abort that has no known message.
    callers: tuple[str, ...] = ()  # Java or JavaScript functions come first, then the scenario's statements.
    may_have_more_callers: bool = False  # Python printed only the top of its stack.
    sampled: tuple[str, ...] = ()  # The samples of a hung thread found these functions and statements.
    other_threads: tuple[str, ...] = ()  # In a hang, other threads in the library never left these functions.
    other_sampled: tuple[str, ...] = ()  # The samples of those other threads found these functions.
    sequel: Outcome | None = None
    circumstance: str = ""  # This says which invocation of a test failed, and what else had failed.
    weakness: str | None = None  # This says why the identity is too little to tell one bug from another.
    fault: Point | None = None  # The failure happened at this point of the first site.
    wrong_value: str = ""  # If the message reports a value with checksums, ids or times, this keeps them.
    command_line: str = ""  # This is set for a Python subprocess whose stack says too little.
    failed_allocation: tuple[AllocatingCall, ...] = ()  # The harness failed this allocation. The innermost is first.
    former: "Identity | None" = None  # This is the identity with version 2's names, if any of those differ.

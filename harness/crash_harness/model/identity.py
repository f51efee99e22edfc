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

    name: str | None = None  #: This is the function's name, if it has one.
    #: This is its library, without a version or a suffix. It is empty if the file's name may be random.
    module: str = ""
    size: int | None = None  #: The size of a named function's code tells whether it was compiled in another way.
    fingerprint: str | None = None  #: This identifies a nameless function by its instructions.
    distance: int | None = None  #: A nameless caller lies this many functions away from the first site.
    offset: int | None = None  #: This is the address in the module. It matches only a log of the very same build.
    #: This says whether the function was inlined. It is null without debug information, which alone shows that.
    inlined: bool | None = None


@dataclass(frozen=True)
class Contention:
    """The calls that were under way in a library when one of them crashed. Chance decides these, unlike an identity."""

    library: str  #: The threads were in this library. The name is empty if it may be random.
    entry: str  #: The thread that crashed had entered the library through this function, or else this is empty.
    others: tuple[str, ...]  #: Other threads had entered the library through these functions.


@dataclass(frozen=True)
class AllocatingCall:
    """One of the calls that led to an allocation."""

    function: str  #: This function made the call.
    instruction: str | None = None  #: This is `DIGEST+N`, for instruction N of the function with that digest.
    source_text: str | None = None  #: This is the call's source line, without its comments.


@dataclass(frozen=True)
class Identity:
    """What identifies a bug. It holds nothing that chance, an address layout or a line number can change."""

    version: int  #: This is the version of the rules by which the identity was made.
    outcome: Outcome  #: This is the failure's outcome.
    cause: Cause | None = None  #: This is the failure's cause.
    signal: str | None = None  #: This is the failure's signal.
    step: int | None = None  #: The failure came in this step. This is null at exit, and for a pasted log.
    #: This is that step's label, by which the step is found again after others are added or removed.
    step_label: str = ""
    program: str = ""  #: This program died. The name is empty for the scenario's own process.
    sites: tuple[Site, ...] = ()  #: The function to blame comes first, and then its callers.
    #: This is the text of the assertion, panic or exception, without the parts that vary from run to run.
    message: str = ""
    last_line: str = ""  #: This line was printed just before an abort that has no known message.
    #: These led to the failure. Java or JavaScript functions come first, and then the scenario's statements.
    callers: tuple[str, ...] = ()
    #: These Python functions of a package made the call through ctypes or cffi, innermost first, or else they recurred
    #: until the stack ran out. The first has its statement too, if no frame of a library shows the place.
    called_through: tuple[str, ...] = ()
    may_have_more_callers: bool = False  #: This is true if Python printed only the top of its stack.
    sampled: tuple[str, ...] = ()  #: The samples of a hung thread found these functions and statements.
    other_threads: tuple[str, ...] = ()  #: In a hang, other threads in the library never left these functions.
    other_sampled: tuple[str, ...] = ()  #: The samples of those other threads found these functions.
    sequel: Outcome | None = None  #: The step went on after a process in it had crashed, and then ended in this way.
    circumstance: str = ""  #: This says which invocation of a test failed, and what else had failed.
    #: This says why the identity is too little to tell one bug from another. Reports show it as `weak`.
    weakness: str | None = None
    fault: Point | None = None  #: The failure happened at this point of the first site.
    wrong_value: str = ""  #: If the message reports a value with checksums, ids or times, this keeps them.
    #: A Python subprocess whose stack says too little is known by these arguments, and a digest of its code.
    command_line: str = ""
    #: These calls, innermost first, led to the allocation that the harness made fail.
    failed_allocation: tuple[AllocatingCall, ...] = ()
    former: "Identity | None" = None  #: This is the identity with version 2's names, if any of those differ.

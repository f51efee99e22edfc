"""What is known about one failure, before anything is concluded from it."""

from dataclasses import dataclass, field

from crash_harness.model.copies import LibraryCopies
from crash_harness.model.facts import Fact
from crash_harness.model.frame import Frame
from crash_harness.model.identity import Contention
from crash_harness.model.misuse import Misuse
from crash_harness.model.vocabulary import Outcome, Phase

# Before Python 3.12 a comprehension has a frame of its own, above that of the function which holds it.
COMPREHENSION_FRAMES = ("<listcomp>", "<setcomp>", "<dictcomp>")


@dataclass(frozen=True)
class PackageCall:
    """A Python function of a package, and the statement that it was at. The statement is empty without its source."""

    function: str
    statement: str


@dataclass(frozen=True)
class Evidence:
    """Facts from a live run or a pasted log. None means that nothing recorded it."""

    outcome: Outcome = Outcome.CRASH
    signal: str | None = None
    os: str | None = None
    arch: str | None = None
    phase: Phase | None = None
    step: int | None = None
    step_label: str = ""
    step_is_one_call: bool = False  # If so, the step itself says which function was entered.
    process: str | None = None  # This names a failed program other than the scenario's own. It is "" if unknown.
    arguments: tuple[str, ...] = ()  # These are the arguments of `process`.
    directory: str = ""  # This is the working directory of `process`.
    command_line: str = ""  # This has a Python subprocess's arguments, and a digest of the code that it ran.
    during: tuple[float, float] | None = None  # The run began and ended at these times, in seconds since 1970.
    address: int | None = None
    access: str | None = None  # This is "read", "write" or "execute".
    instruction: bytes = b""
    mnemonic: str | None = None  # A log may have the disassembly without the bytes.
    frames: tuple[Frame, ...] = ()
    sampled_frames: tuple[tuple[Frame, ...], ...] = ()  # These are earlier samples of a hung thread.
    other_threads: tuple[tuple[tuple[Frame, ...], ...], ...] = ()  # These are the samples of each sibling thread.
    sampled_statements: tuple[tuple[str, ...], ...] = ()
    temporary: frozenset[str] = frozenset()  # The run itself made these modules, so their names may be random.
    random_names: frozenset[str] = frozenset()  # The run made files of these names with mkstemp or the like.
    facts: frozenset[Fact] = frozenset()
    contention: Contention | None = None
    misuse: Misuse | None = None
    copies: tuple[LibraryCopies, ...] = ()  # These libraries were loaded twice.
    unloaded: str | None = None  # This library used to be at the address.
    requester: str | None = None  # This library was being loaded, in case the loader's message does not say.
    thread: str | None = None
    python_stack: tuple[str, ...] = ()
    statements: tuple[str, ...] = ()  # These are the scenario's own statements on the stacks, innermost first.
    # These made a call through ctypes or cffi, innermost first, or else they are the cycle that used up the stack.
    package_calls: tuple[PackageCall, ...] = ()
    managed_stack: tuple[str, ...] = ()  # These are Java or JavaScript frames, innermost first.
    managed_runtime: str | None = None  # This runtime owns `managed_stack`. None means Java.
    sampled_managed_stacks: tuple[tuple[str, ...], ...] = ()  # These are earlier samples of `managed_stack`.
    registers: dict[str, str] = field(default_factory=dict)
    last_words: str = ""  # This text may hold an abort or loader message.
    last_line: str = ""  # The step printed this last.
    # For a `fail`, this is the exception's class, "wrong value" or "nothing raised". For a lost reference, it
    # describes the object.
    kind: str = ""
    exit_code: int | None = None  # This is set if a `fail` was an exit.
    circumstance: str = ""  # This says which invocation of a test failed, and what else had failed.
    detail: str = ""  # These are the harness's own words on the outcome.
    sequel: Outcome | None = None  # The step went on after a process in it had crashed, and then ended this way.
    output: str = ""
    crash_log: str | None = None
    from_jvm: bool = False

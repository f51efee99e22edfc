"""What is known about one death, before anything is concluded from it."""

from dataclasses import dataclass, field

from harness.model.vocabulary import Outcome, Phase


@dataclass(frozen=True)
class Frame:
    module: str | None = None
    offset: int | None = None  # from the module's load address
    symbol: str | None = None
    place: str | None = None  # for a nameless function: "position/size", which a rebuild does not move


@dataclass(frozen=True)
class Remains:
    """What a run that did not pass left behind, unread."""

    state: str  # the journal's last word; see worker/journal.py
    step: int
    pid: int = 0
    signal: int | None = None
    exit_code: int | None = None
    limit: str | None = None  # "time" or "memory", when the run went past one
    complaint: dict[str, str] = field(default_factory=dict)  # the worker's own account of a failed step
    records: dict[int, str] = field(default_factory=dict)  # the recorder's files, by process id
    threads: dict[int, str] = field(default_factory=dict)  # at a limit: each thread's scheduler state
    output: str = ""
    scratch: str = ""
    started: float = 0.0
    disk_full: bool = False


@dataclass(frozen=True)
class Evidence:
    """Facts from a live run or a pasted log. None means that nothing recorded it."""

    outcome: Outcome = Outcome.CRASH
    signal: str | None = None
    os: str | None = None
    arch: str | None = None
    phase: Phase | None = None
    step: int | None = None
    address: int | None = None
    access: str | None = None  # read, write or execute
    instruction: bytes = b""
    mnemonic: str | None = None  # where a log has the disassembly but not the bytes
    frames: tuple[Frame, ...] = ()
    marks: frozenset[str] = frozenset()  # established facts, named in diagnose/rules.py
    unloaded: str | None = None  # the library that used to be at the address
    requester: str | None = None  # the library being loaded, for a loader message that does not say
    thread: str | None = None
    python_stack: tuple[str, ...] = ()
    registers: dict[str, str] = field(default_factory=dict)
    last_words: str = ""  # text that may hold an abort or loader message
    detail: str = ""  # the harness's own words on the outcome
    activity: str = ""  # the step in progress, for a signature with nothing better to go on
    output: str = ""
    crash_log: str | None = None
    from_jvm: bool = False

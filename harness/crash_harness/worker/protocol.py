"""The messages that the harness and a server exchange, and the functions that send and receive them."""

from __future__ import annotations

import os

from . import message
from .actions import Instruction
from .message import Message
from .operands import Operand


class FunctionSignature(Message):
    """The C type and the exported symbol of one function."""

    ctype: str  # This is the type of a pointer to the function.
    symbol: str


class Declarations(Message):
    """C declarations as a cffi module, and the type of a pointer to each function."""

    module: str
    functions: dict[str, str]
    symbols: dict[str, str]  # This has only the functions that are exported under another name.
    # Where libraries declare one name differently, this has the signatures by name and library.
    namesakes: dict[str, dict[str, FunctionSignature]]

    def ctype_of(self, name: str, library: str | None) -> str:
        if name in self.namesakes and library in self.namesakes[name]:
            return self.namesakes[name][library].ctype
        return self.functions[name]

    def symbol_of(self, name: str, library: str | None) -> str:
        if name in self.namesakes and library in self.namesakes[name]:
            return self.namesakes[name][library].symbol
        return self.symbols.get(name, name)


class Wrapper(Message):
    """What a launcher puts around each process that a run starts."""

    command: list[str]
    name_option: str  # This option passes on the name under which the program was called.
    variables: dict[str, str]
    script_variables: dict[str, str]  # The command cannot run a script, so these leave that to the recorder.
    watcher_variables: dict[str, str]  # The watcher starts with these.
    stand_in: str | None  # Where there is no watcher, this library is preloaded and gets the watcher's variables.


class Checking(Message):
    """What a memory checker needs in each process of a run."""

    name: str
    preloads: list[str]
    variables: dict[str, str]
    command: list[str]  # These words go before the process's own command.
    last_preloads: list[str]  # These follow the column's own preloads, where a sanitizer must stay first.


class Stressing(Message):
    """What a stress needs in each process of a run."""

    name: str
    preloads: list[str]
    variables: dict[str, str]
    allocator: str | None = None  # This library is preloaded before all others, even before a checker's allocator.


class Driver(Message):
    """The program that runs all of a scenario's steps of one runtime. worker/drivers.py describes its protocol."""

    runtime: str
    name: str  # Messages call the driver by this name.
    command: list[Operand]
    directory: str | None = None  # The driver starts here in place of the scratch directory.
    debugger: list[str] | None = None  # The worker executes this, and the driver then runs all its steps unasked.
    variables: dict[str, str] | None = None  # The project's build file sets these for its tests.


class Job(Message):
    """Everything that a worker needs to run one scenario in one environment."""

    steps: list[Instruction]
    params: dict[str, Operand]
    timeout: float
    memory: int  # 0 means no limit.
    libraries: dict[str, str]  # This has the path to hand the loader for each library.
    bindings: dict[str, str]
    declarations: Declarations | None
    cffi_path: str
    starts_with_c: bool  # If so, a server may import cffi's backend for its children, and no step can tell.
    own_tmpdir: bool
    is_traced: bool
    drivers: dict[str, Driver]  # The keys are the names of runtimes.
    wrapper: Wrapper | None = None
    checking: Checking | None = None
    stressing: Stressing | None = None
    prelude: int = 0  # A new server runs this many steps itself, to become a snapshot.
    cold_command: list[str] | None = None  # This starts a new interpreter for each run, in place of a fork.
    starts_ahead: bool = False  # If so, the new interpreter may be started before its run is asked for.
    is_confined: bool = False  # If so, a cold run may write only to its own files.
    is_sealed: bool = False  # If so, the server itself is inside the seal of execute/seal.py.
    runs_in_worker: bool = True  # This is False if every step takes place in a driver or another program.
    in_debugger: bool = False
    pytest_path: str = ""  # A column that has no pytest of its own imports it from here.
    has_own_packages: bool = False
    working_directory: str | None = None  # A run starts here in place of its scratch directory.
    accounts_for_subprocesses: bool = False  # No watcher sees the run, so worker/subprocesses.py gathers evidence.
    is_under_mach_watcher: bool = False

    @property
    def checks_references(self) -> bool:
        return self.checking is not None and self.checking.name == "refs" and not self.in_debugger


class RuntimeReport(Message):
    """What an interpreter, a JVM or Node says about itself."""

    runtime: str
    version: str
    home: str  # This is Python's or Node's program, or the JDK's home.
    packages: str  # The runtime takes its packages from here.


class SelfReport(Message):
    """What the process of a cold run says about itself and its drivers."""

    runtimes: list[RuntimeReport]
    is_traced: bool
    has_recorder: bool
    is_wrapped: bool  # If so, the launcher's command is around the process.
    foreign_modules: dict[str, str]  # These modules took the place of the column's own. The values are their files.
    excuses: list[str]  # These say why a test that passed left a part of itself out, or was allowed to fail.
    has_exception_port: bool = False  # A crash of this process or of a descendant would go to the Mach watcher.


class AllocationSite(Message):
    """A call stack through which the library allocates. `first_number` is the place of its first allocation."""

    digest: int
    count: int
    first_number: int


class AllocationCount(Message):
    """The library's allocations in one run. A run that was to fail one lists no sites, and counts only up to it."""

    total: int
    unlisted: int  # The table had no room for the sites of this many allocations.
    sites: list[AllocationSite]
    failed_number: int  # 0 means that no allocation was failed.
    failed_size: int
    failed_step: int
    failed_stack: bytes  # Each line has an offset in hexadecimal, and then its file.


class SubprocessAccount(Message):
    """The ways in which a run that no watcher saw may have hidden a crash. worker/subprocesses.py explains them."""

    has_forked: bool  # The run started a process where the recorder can follow none.
    with_unseen_children: list[str]  # These programs collected a child whose exit status the recorder did not see.
    discarding: list[str]  # These programs had the kernel discard their children's exit statuses.
    with_cleared_environment: list[str]  # These are among `with_unseen_children`, and lost the recorder's variables.
    with_lost_children: list[str]  # These programs started a child that nobody was seen to collect.


class Provenance(Message):
    """What is known about the processes of one cold run, however it ended."""

    report: SelfReport | None
    unchecked: dict[int, str]  # The watcher saw these programs start without the checker. The keys are process ids.
    unemulated: dict[int, str]  # The watcher could not put these programs under the emulator.
    stressed: list[str] | None = None  # These runtimes confirmed that the stress was on.
    allocations: AllocationCount | None = None
    subprocesses: SubprocessAccount | None = None


class StepFailure(Message):
    """The child's own account of a step that did not pass. `outcome` is a word of model/vocabulary.py."""

    outcome: str
    message: str
    kind: str = ""  # This is an exception's class, "wrong value" or "nothing raised".
    stack: str = ""  # This is Python's stack, innermost frame first.
    exit_code: int | None = None
    signal: int | None = None
    pid: int = 0  # This identifies a driver that has ended, or a program that a signal ended.
    loading: str = ""  # This file was being loaded or started.
    at_exit: bool = False
    before_teardown: bool = False  # If so, a test had failed like this, and its step then never ended.
    before_test: bool = False  # A test failed as it was collected or set up, and so its own code never ran.
    runtime: str = ""  # This is set if a driver failed or ended.
    managed_stack: str = ""
    circumstance: str = ""  # This says which of a test's invocations failed, and what else had failed in that test.
    exit_statuses: dict[str, int] | None = None  # These belong to ended processes in the failing frames' variables.


class RawResult(Message):
    """The evidence that a run left behind, before any diagnosis. A run that simply passed has none."""

    state: str  # This is the journal's last state.
    step: int
    pid: int
    records: dict[str, bytes]  # These are the recorder's and the watcher's files, by name.
    signal: int | None = None
    exit_code: int | None = None
    limit: str | None = None  # This is TIME, STARVED or MEMORY if the run went past a limit.
    limit_at: int | None = None  # The harness began to end the run at this time, in nanoseconds.
    failure: StepFailure | None = None
    running_threads: list[int] | None = None  # These threads were using a CPU when the run went past its limit.
    lingering: list[str] | None = None  # These programs outlasted the run and its grace period.
    output: bytes = b""
    step_output: bytes = b""  # This is the end of what was printed since the last step began.
    scratch: str = ""
    kept: str = ""  # This directory holds the libraries that a JVM deleted, and a checker's files.
    started: float = 0.0
    disk_full: bool = False
    test_mark: int = 0  # If this is one test's share of a process, a checker's findings in that test have this mark.


class SuiteEvent(Message):
    """The beginning or the end of a test, which is known by its index in the process's selection."""

    index: int
    has_ended: bool = False
    is_final: bool = False  # No further part of the test is to come.
    seconds: float = 0.0
    excuses: list[str] | None = None
    raw_result: RawResult | None = None  # A test that simply passed has none.


TIME, MEMORY = "time", "memory"
STARVED = "starved"  # The run got so little CPU time that it could not use up its timeout.


class RunRequest(Message):
    """The harness's request for `count` runs of a job. The server may then delete the files of its last run."""

    job: Job
    count: int
    has_same_declarations: bool = False  # If so, the job omits its long declarations, which are the last job's.


class Reply(Message):
    """The answer to a RunRequest. The runs stop at the first one that leaves a raw result."""

    passed: int
    raw_result: RawResult | None
    server_pid: int | None  # This is None if the server has gone and the monitor has answered.
    unfit: list[str] | None = None  # These reasons kept the server from becoming a snapshot.
    provenance: Provenance | None = None  # Only a cold run has this, and each cold run gets a reply of its own.


class Breakdown(Message):
    """The answer of a server that cannot go on. If no run had begun, another server may try."""

    reason: str
    run_had_begun: bool


def send(fd: int, what: Message) -> None:
    body = message.dumps(what)
    data = len(body).to_bytes(4, "big") + body
    while data:
        data = data[os.write(fd, data) :]


def receive(fd: int) -> Message:
    """Returns the next message. Raises EOFError when the other side has gone."""
    size = int.from_bytes(_read(fd, 4), "big")
    return message.loads(_read(fd, size))


def end_of_message(fd: int, start: int) -> int | None:
    """Returns where the message at `start` of a file ends, or None if it has not been written whole."""
    end = start + 4 + int.from_bytes(os.pread(fd, 4, start), "big")
    return end if end <= os.fstat(fd).st_size else None


def _read(fd: int, size: int) -> bytes:
    chunks = []
    while size:
        chunks.append(os.read(fd, size))
        if not chunks[-1]:
            raise EOFError
        size -= len(chunks[-1])
    return b"".join(chunks)

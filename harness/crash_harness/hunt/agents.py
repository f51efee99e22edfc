"""Starts a runtime's agents inside the seal, and runs batches on them. runtimes/hunting/hunter.py has the protocol."""

import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections import deque
from pathlib import Path

from crash_harness.diagnose.classify import classify
from crash_harness.execute.seal import sealed
from crash_harness.hunt.batches import BatchResult, HuntBatch, Stop
from crash_harness.hunt.blame import FAULTS, tells_of_a_shortage
from crash_harness.hunt.journals import read_journal, shows_progress
from crash_harness.model.decoding import output_to_text
from crash_harness.model.errors import Trouble
from crash_harness.model.evidence import Evidence
from crash_harness.model.sequences import Calls
from crash_harness.model.setup import Setup
from crash_harness.model.text import one_line
from crash_harness.model.vocabulary import signal_name
from crash_harness.runtimes.hunting.hunter import AgentPlaces, HuntedPackage
from crash_harness.system.host import INFORMER, OS, require_own
from crash_harness.worker import processes, workdir
from crash_harness.worker.checkers import checker_command
from crash_harness.worker.run_clock import RunClock

_POLL_SECONDS = 0.05
_SECONDS_TO_START = 300.0
_SECONDS_TO_END = 3.0
_MOST_CALLS = 50_000  # A process is then replaced, since leaks pile up and guard has only so many blocks.
_REMEMBERED_SEQUENCES = 40
_OUTPUT_BYTES = 4096


class Agent:
    """One agent program, which is started when it is needed and again after it has died. One thread uses it."""

    def __init__(self, package: HuntedPackage, setup: Setup, hunt_directory: Path) -> None:
        self._package = package
        self._setup = setup
        self._hunt_directory = hunt_directory
        self._directory = Path(tempfile.mkdtemp(prefix="agent-", dir=hunt_directory))
        own = {name: str(self._directory / name) for name in ("orders", "journal", "scratch", "temporary")}
        self._places = AgentPlaces(**own, cache=str(hunt_directory / "cache"))
        self._output = self._directory / "output"
        self._program: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()
        self._is_dismissed = False
        self._prompts = self._replies = -1
        self._unread = b""
        self._pid = 0  # This process is ready for an order.
        self._calls = 0
        self._finished: deque[Calls] = deque(maxlen=_REMEMBERED_SEQUENCES)

    def run(self, batch: HuntBatch) -> BatchResult:
        """Raises Trouble if the agent cannot be started."""
        self._get_ready()
        Path(self._places.orders).write_text(self._package.order(batch.sequences, batch.exits), "utf-8")
        for file in (self._places.journal, self._output):
            Path(file).write_bytes(b"")
        pid = self._pid
        stop = self._carry_out(batch)
        text = output_to_text(Path(self._places.journal).read_bytes())
        journal = read_journal(text, pid, self._package.read_description)
        if journal.has_a_crashed_child:
            stop = Stop.CRASH
        has_crashed = stop in (Stop.CRASH, Stop.SHORTAGE) and not journal.went_on
        if journal.asked_for_the_network:
            stop = Stop.NETWORK
        elif stop is Stop.CRASH and journal.ends_in_a_refusal:
            stop = Stop.REFUSED
        results = journal.results[: len(batch.sequences)]
        self._finished.extend(batch.sequences[: len(results) - 1] if stop else batch.sequences)
        self._calls += sum(map(len, results))
        earlier = list(self._finished) if has_crashed else []
        if self._pid and (stop or batch.is_first or self._package.forks or self._calls > _MOST_CALLS):
            self._end_the_process()
        return BatchResult(results, stop, earlier, has_crashed, journal.has_a_refusal)

    def dismiss(self) -> None:
        """Ends the agent and all its descendants. Any thread may call this."""
        with self._starting:
            self._is_dismissed = True
            program = self._program
        if program:
            program.terminate()
            program.wait()

    def _get_ready(self) -> None:
        if self._pid:
            return
        reply = self._next_reply(_SECONDS_TO_START) if self._program else None
        if not (reply and reply.startswith("ready ")):
            if self._program:  # A call may have left it unable to fork, and a new seal is free of those leftovers.
                self._clear_up()
            self._start()
            reply = self._next_reply(_SECONDS_TO_START)
        if not reply or not reply.startswith("ready "):
            last_words = one_line(self._last_output()[-400:], 400)
            self._clear_up()
            raise Trouble(f"the process that makes the calls did not start{last_words and ': '}{last_words}")
        self._pid = int(reply.split()[1])
        self._calls = 0
        self._finished.clear()

    def _start(self) -> None:
        for directory in (self._places.scratch, self._places.temporary, f"{self._directory}/kept"):
            workdir.remove(directory)
            os.mkdir(directory)
        Path(self._places.journal).touch()
        their_prompts, self._prompts = os.pipe()
        self._replies, their_replies = os.pipe()
        theirs = (their_prompts, their_replies)
        self._unread = b""
        variables = {**self._setup.variables, **self._package.agent_variables, "TMPDIR": self._places.temporary}
        if OS == "linux":
            variables["LD_PRELOAD"] = ":".join(filter(None, [variables.get("LD_PRELOAD"), require_own(INFORMER)]))
            variables["CRASH_HARNESS_JOURNAL"] = self._places.journal
        checker_command(self._setup.checking, str(self._directory), variables)
        words = [*self._package.agent_command(self._setup, self._places), *map(str, theirs)]
        command, variables = sealed(words, variables, str(self._hunt_directory), self._places.journal)
        try:
            with self._starting, open(self._output, "ab") as output:
                if self._is_dismissed:
                    raise Trouble("the hunt was interrupted")
                self._program = subprocess.Popen(
                    command,
                    env=variables,
                    cwd=self._places.scratch,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=theirs,
                    start_new_session=True,
                )
        finally:
            for descriptor in theirs:
                os.close(descriptor)

    def _carry_out(self, batch: HuntBatch) -> Stop | None:
        try:
            os.write(self._prompts, b"\n")
        except BrokenPipeError:
            pass  # The agent has died, which the next read shows.
        reply = self._await_reply(batch.seconds_to_wait)
        if reply == "done":
            return None
        if reply is None or (reply and not reply.startswith("ended ")):
            self._end_the_process()
            return Stop.SLOW if reply is None else Stop.OTHER
        self._pid = 0
        code = os.waitstatus_to_exitcode(int(reply.split()[1])) if reply else self._clear_up(has_ended=True)
        if code < 0 and (name := signal_name(-code, OS)) in FAULTS:
            output = self._last_output()
            failure = classify(Evidence(signal=name, last_words=output, output=output))
            return Stop.SHORTAGE if tells_of_a_shortage(failure) else Stop.CRASH
        return None if batch.exits and code == 0 else Stop.OTHER

    def _await_reply(self, patience: float) -> str | None:
        """Returns the next reply, or None once the agent has written nothing for `patience` seconds."""
        clock = None
        with open(self._places.journal, "rb") as journal:
            while (reply := self._next_reply(_POLL_SECONDS)) is None:
                now = time.clock_gettime(time.CLOCK_MONOTONIC)
                if shows_progress(journal.read()) or clock is None:
                    clock = RunClock(now + patience, lambda: [self._pid])
                elif clock.passed_limit(now):
                    return None
        return reply

    def _next_reply(self, seconds: float) -> str | None:
        """Returns None if no reply comes in this time, and the empty string if the agent has gone."""
        while b"\n" not in self._unread:
            if not select.select([self._replies], [], [], seconds)[0]:
                return None
            if not (data := os.read(self._replies, 4096)):
                return ""
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return output_to_text(line) or "?"

    def _end_the_process(self) -> None:
        pid, self._pid = self._pid, 0
        if self._package.forks:
            processes.send_signal(pid, signal.SIGKILL)
            reply = self._next_reply(_SECONDS_TO_END)
            if reply and reply.startswith("ended "):
                return
        self._clear_up()

    def _clear_up(self, has_ended: bool = False) -> int:
        """Ends the program unless it has ended, and returns its exit code, which is negative for a signal."""
        assert self._program
        try:
            code = self._program.wait(_SECONDS_TO_END if has_ended else 0)
        except subprocess.TimeoutExpired:
            self._program.terminate()
            code = self._program.wait()
        self._program = None
        os.close(self._prompts)
        os.close(self._replies)
        return code

    def _last_output(self) -> str:
        with open(self._output, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _OUTPUT_BYTES))
            return output_to_text(file.read(_OUTPUT_BYTES))


class Agents:
    """The agents of one thread. A process that must be the first comes from an agent of its own, unless agents fork."""

    def __init__(self, package: HuntedPackage, plain: Setup, guarded: Setup, directory: Path) -> None:
        self._forks = package.forks
        self._agents = {
            (is_guarded, is_first): Agent(package, guarded if is_guarded else plain, directory)
            for is_guarded in (False, True)
            for is_first in (False, True)
        }

    def run(self, batch: HuntBatch) -> BatchResult:
        return self._agents[batch.is_guarded, batch.is_first and not self._forks].run(batch)

    def dismiss(self) -> None:
        for agent in self._agents.values():
            agent.dismiss()

"""A run's records, sorted by the process that each is about."""

from dataclasses import dataclass

from harness.diagnose.live.record import Record, parse_record
from harness.diagnose.live.watched import Watched
from harness.worker.journal import Position
from harness.worker.protocol import Remains


@dataclass
class Process:
    """Up to four accounts of one process. Any of them may be missing."""

    pid: int
    recorded: Record | None = None  # from the recorder inside it
    watched: Watched | None = None
    reaped_signal: int | None = None  # from the recorder in its parent
    reaped_journal: str = ""
    own_signal: int | None = None  # for the scenario's process and a `run` step's: its wait status
    was_released: bool = False  # the watcher left it to another tracer

    @property
    def position(self) -> Position:
        """Where the run was as this process ended. Its state is empty if nothing says."""
        journal = self.watched.text("journal") if self.watched else ""
        if self.recorded and (self.recorded.signal or self.recorded.reports) and not journal:
            journal = self.recorded.journal
        return Position((journal or self.reaped_journal).encode())

    @property
    def parent(self) -> int:
        if self.watched:
            return self.watched.numbers.get("parent", 0)
        return self.recorded.parent if self.recorded else 0


def processes_of(remains: Remains, arch: str) -> list[Process]:
    found: dict[int, Process] = {}

    def process(pid: int) -> Process:
        return found.setdefault(pid, Process(pid))

    for name, text in remains.records.items():
        number, _, kind = name.partition(".")
        if not number.isdecimal():
            continue
        pid = int(number)
        if kind == "":
            process(pid).recorded = parse_record(pid, text)
        elif kind == "watch":
            process(pid).watched = Watched(pid, text, arch)
        elif kind == "released":
            process(pid).was_released = True
        elif kind == "reaped" and text[:1].isdecimal():
            signal, _, process(pid).reaped_journal = text.partition("\n")
            process(pid).reaped_signal = int(signal)
    if remains.failure and remains.failure.signal:
        process(remains.failure.pid).own_signal = remains.failure.signal
    if remains.signal:
        process(remains.pid).own_signal = remains.signal
    return list(found.values())

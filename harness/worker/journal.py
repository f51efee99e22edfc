"""How far a run has got, kept where it outlives the process."""

from __future__ import annotations

import marshal
import mmap
import os

IDLE = "idle"  # no run in progress
STARTING = "starting"  # the harness is still setting the child up
STEP = "step"
EXITING = "exiting"  # every step has passed
FAILED = "failed"  # a step failed, and the child is leaving

_SIZE = 80


class Journal:
    """One line of text in a shared mapping, which works for a child that has closed every descriptor."""

    def __init__(self, directory: str) -> None:
        self.path = directory + "/journal"
        self._complaint = directory + "/complaint"
        fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        if os.fstat(fd).st_size < _SIZE:
            os.write(fd, b" " * _SIZE)  # real bytes: a hole would mean SIGBUS on a full disk
        self._line = mmap.mmap(fd, _SIZE)
        os.close(fd)

    def write(self, state: str, step: int = 0) -> None:
        self._line[:40] = f"{state} {step} {os.getpid()}".encode().ljust(40)

    def read(self) -> tuple[str, int, int]:
        """The state, the step and the writer's process id."""
        try:
            state, step, pid = self._line[:40].split()
            return state.decode(), int(step), int(pid)
        except ValueError:
            return "unreadable", 0, 0

    def write_limits(self, deadline: float, memory: int) -> None:
        """For the keeper, should it have to take over the run."""
        self._line[40:] = f"{deadline:.3f} {memory}".encode().ljust(_SIZE - 40)

    def read_limits(self) -> tuple[float, int]:
        deadline, memory = self._line[40:].split()
        return float(deadline), int(memory)

    def complain(self, step: int, complaint: dict[str, str]) -> None:
        self.write(FAILED, step)
        try:
            with open(self._complaint, "wb") as file:
                marshal.dump(complaint, file)
        except OSError:
            pass  # the state above still says that the step failed

    def take_complaint(self) -> dict[str, str]:
        try:
            with open(self._complaint, "rb") as file:
                os.unlink(self._complaint)
                return dict(marshal.load(file))
        except (OSError, EOFError, ValueError):
            return {}

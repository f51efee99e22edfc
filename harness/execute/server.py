"""The harness's end of one fork server. The other end is worker/server.py."""

import itertools
import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from harness.execute.host import RECORDER, WATCHER
from harness.model.errors import Trouble
from harness.model.text import one_line
from harness.worker import channel, processes, station, system
from harness.worker.journal import Journal

_numbers = itertools.count(1)


def make_station() -> str:
    # The loader splits LD_PRELOAD at spaces and colons.
    parent = "/tmp" if re.search(r"[\s:]", tempfile.gettempdir()) else None
    directory = os.path.realpath(tempfile.mkdtemp(prefix="crash-harness-", dir=parent))
    try:
        os.mkdir(f"{directory}/records")
        os.symlink(RECORDER, f"{directory}/{system.RECORDER}")
        os.symlink(os.path.dirname(channel.__file__), f"{directory}/_crash_worker")
    except OSError:
        station.remove(directory)
        raise
    return directory


class Server:
    """A newly executed interpreter, and so one address layout and one hash seed."""

    def __init__(self, command: Sequence[str], variables: dict[str, str], traced: bool) -> None:
        self.number = next(_numbers)
        self._pid = 0
        self._directory = make_station()
        self._commands, theirs = socket.socketpair()
        lifeline, self._lifeline = (open(fd, mode, 0) for fd, mode in zip(os.pipe(), ("rb", "wb"), strict=True))
        descriptors = [theirs.fileno(), lifeline.fileno()]
        variables = variables | system.recording_variables(self._directory, variables)
        if traced:
            command = [str(WATCHER), self._directory, *command]
            variables["CRASH_HARNESS_PRELOAD"] = variables.pop(system.PRELOAD)
        try:
            with theirs, lifeline, open(f"{self._directory}/output", "wb") as output:
                self._process = subprocess.Popen(
                    [*command, self._directory, "server", *map(str, descriptors)],
                    env=variables,
                    cwd=self._directory,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=descriptors,
                    start_new_session=True,
                )
        except OSError:
            self._commands.close()
            self._lifeline.close()
            station.remove(self._directory)
            raise

    def request(self, job: Mapping[str, Any], count: int) -> dict[str, Any]:
        try:
            channel.send(self._commands.fileno(), {"job": job, "count": count})
            reply: dict[str, Any] = channel.receive(self._commands.fileno())
        except (EOFError, OSError):
            raise Trouble(f"the fork server ended without a result{self._last_words()}") from None
        self._pid = reply.get("server", self._pid)
        return reply

    def private_memory(self) -> int:
        """In bytes. Pages of library files are shared between servers, and so left out."""
        return int(processes.status(str(self._pid)).get("RssAnon", "0").split()[0]) << 10

    def dismiss(self) -> None:
        """The keeper ends all that is below it, and removes the station. Safe from any thread."""
        self._lifeline.close()
        with suppress(OSError):
            self._commands.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.dismiss()
        processes.send_signal(-self._process.pid, system.SIGCONT)  # a run may have stopped the keeper
        self._process.wait()
        self._commands.close()
        if os.path.exists(self._directory):
            self._clear_up_for_the_keeper()

    def _clear_up_for_the_keeper(self) -> None:
        with suppress(OSError):
            pid = Journal(self._directory).read().pid
            if pid and os.getsid(pid) == self._process.pid:  # still our run, and not a reused number
                processes.send_signal(-pid, system.SIGKILL)
        with suppress(OSError):
            station.remove(self._directory)

    def _last_words(self) -> str:
        with suppress(OSError), open(f"{self._directory}/output", errors="replace") as output:
            if text := one_line(output.read(4096)[-300:]):
                return f": {text}"
        return ""

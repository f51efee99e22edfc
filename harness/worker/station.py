"""The directory in which one server's runs take place, one after another."""

from __future__ import annotations

import os

from .journal import Journal
from .output import Output
from .system import RECORDER

_RECORD_LIMIT = 8 << 20


class Station:
    """Holds the journal, the output, the recorder's files and the present run's scratch directory."""

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.records = directory + "/records"
        self.recorder = f"{directory}/{RECORDER}"
        self.sampling = directory + "/sampling"  # its presence tells the recorder that a SIGURG is ours
        self.journal = Journal(directory)
        self.output = Output(directory + "/output")
        self.scratch = ""
        self._link = ""
        self._runs = 0

    def new_scratch(self) -> None:
        if self.scratch:
            remove(self.scratch)
        self._runs += 1
        self.scratch = f"{self.directory}/scratch-{self._runs}"
        os.mkdir(self.scratch)
        if self._link:
            remove(self._link)
            os.symlink(self.scratch, self._link)

    def forward_scratch(self) -> None:
        """A snapshot's libraries may remember this path. From now on it leads to each run's own directory."""
        self._link, self.scratch = self.scratch, ""

    def take_records(self) -> dict[int, str]:
        records = {}
        for name in os.listdir(self.records):
            with open(f"{self.records}/{name}", errors="backslashreplace", encoding="utf-8") as file:
                records[int(name)] = file.read(_RECORD_LIMIT)
            os.unlink(file.name)
        return records


def remove(path: str) -> None:
    """Removes a tree whatever its permissions, without following links. shutil would load zlib, bz2 and lzma."""
    for attempt in (os.rmdir, os.unlink):
        try:
            return attempt(path)
        except FileNotFoundError:
            return None
        except OSError:
            pass
    os.chmod(path, 0o700)
    for name in os.listdir(path):
        remove(f"{path}/{name}")
    return os.rmdir(path)

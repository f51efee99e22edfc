"""Watches one child to its end, holds it to its limits, and gathers what it left."""

from __future__ import annotations

import os
import select
import time

from . import processes
from .journal import EXITING, FAILED
from .station import Station
from .system import LINUX, SIGCONT, SIGKILL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_POLL = 0.02
_MEMORY_POLL = _POLL if LINUX else 0.2  # without /proc, each look runs ps
_SAMPLING_PATIENCE = 1.5


class Abandoned(Exception):
    """The harness has ended or been killed."""


class Promoted(Exception):
    """The child has become a server."""


def supervise(station: Station, pid: int, lifeline: int, promotion: int | None = None) -> dict[str, Any] | None:
    """Returns None for a pass, and otherwise the fields of `model.evidence.Remains`."""
    deadline, memory = station.journal.read_limits()
    threads: dict[int, str] = {}
    try:
        limit, ending = _wait(station, pid, lifeline, promotion, deadline, memory)
        if ending is None:
            threads = _sample_and_kill(station, pid)
    except Abandoned:
        for descendant in processes.descendants(pid):
            processes.send_signal(descendant, SIGKILL)
        processes.end_descendants(pid)
        raise
    processes.end_descendants(pid)

    state, step, _ = station.journal.read()
    records = station.take_records()
    if ending == 0 and state == EXITING and not limit and not records:
        return None
    remains = {"state": state, "step": step, "pid": pid, "limit": limit, "records": records, "threads": threads}
    if ending is not None and os.WIFSIGNALED(ending):
        remains["signal"] = os.WTERMSIG(ending)
    elif ending is not None:
        remains["exit_code"] = os.WEXITSTATUS(ending)
    if state == FAILED:
        remains["complaint"] = station.journal.take_complaint()
    space = os.statvfs(station.directory)
    return {
        **remains,
        "output": station.output.read().decode(errors="backslashreplace"),
        "scratch": station.scratch,
        "disk_full": space.f_blocks > 0 and space.f_bavail * space.f_frsize < 65536,
    }


def _wait(
    station: Station, pid: int, lifeline: int, promotion: int | None, deadline: float, memory: int
) -> tuple[str | None, int | None]:
    """The limit that the child passed, if any, and its wait status, if it has ended."""
    watched = select.poll()
    death = _open_pidfd(pid)
    for fd in (lifeline, promotion, death):
        if fd is not None:
            watched.register(fd, select.POLLIN)
    next_memory_check = 0.0
    try:
        while True:
            ready = dict(watched.poll(1000 * _POLL if death is not None else 1))
            if lifeline in ready:
                raise Abandoned
            if promotion is not None and promotion in ready:
                if os.read(promotion, 1):
                    raise Promoted
                watched.unregister(promotion)
            ended, status, usage = os.wait4(pid, os.WNOHANG)
            if ended:
                # A peak can fall between two looks. Linux counts in KiB, macOS in bytes.
                return "memory" if 0 < memory < usage.ru_maxrss * (1024 if LINUX else 1) else None, status
            station.output.trim(pid)
            now = time.clock_gettime(time.CLOCK_MONOTONIC)
            if now > deadline:
                return "time", None
            if memory and now >= next_memory_check:
                next_memory_check = now + _MEMORY_POLL / 2
                if sum(processes.descendants(pid).values()) > memory:
                    return "memory", None
    finally:
        if death is not None:
            os.close(death)


def _open_pidfd(pid: int) -> int | None:
    """A descriptor that becomes readable when the process ends; needs Linux 5.3 and Python 3.9."""
    try:
        return os.pidfd_open(pid)
    except (AttributeError, OSError):
        return None


def _sample_and_kill(station: Station, pid: int) -> dict[int, str]:
    threads = {}
    victims = list(processes.descendants(pid))
    try:
        open(station.sampling, "w").close()
        for victim in victims:
            threads.update(processes.ask_for_stacks(victim, station.recorder))
            processes.send_signal(victim, SIGCONT)
        give_up = time.monotonic() + _SAMPLING_PATIENCE
        while time.monotonic() < give_up and not all(_has_answered(station, victim) for victim in victims):
            time.sleep(0.01)
        os.unlink(station.sampling)
    except OSError:
        pass  # a full disk costs the stacks, and the run still ends
    for victim in victims:
        processes.send_signal(victim, SIGKILL)
    return threads


def _has_answered(station: Station, pid: int) -> bool:
    try:
        with open(f"{station.records}/{pid}", "rb") as record:
            return record.read().endswith(b"sampled\n")
    except FileNotFoundError:
        return LINUX and processes.status(str(pid)).get("State", "Z")[0] == "Z"

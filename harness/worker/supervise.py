"""Watches one child to its end, holds it to its limits, and gathers what it left."""

from __future__ import annotations

import os
import select
import time

from . import memory, processes
from .journal import EXITING, FAILED
from .sampling import sample_and_kill
from .station import Station
from .system import LINUX, SIGKILL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

GRACE = 2.0  # seconds
_POLL = 0.02
_MEMORY_POLL = _POLL if LINUX else 0.2  # without /proc, each look runs ps


class Abandoned(Exception):
    """The harness has ended or been killed."""


class Promoted(Exception):
    """The child has become a server."""


def supervise(station: Station, pid: int, lifeline: int, promotion: int | None = None) -> dict[str, Any] | None:
    """Returns None for a plain pass, and otherwise the fields of `model.evidence.Remains`."""
    deadline, memory_limit = station.journal.read_limits()
    running: list[int] = []
    lingering: list[str] = []
    try:
        limit, ending = _wait(station, pid, lifeline, promotion, deadline, memory_limit)
        # Both are taken now, because sampling can wake a hung process and let it go on.
        position = station.journal.read()
        limit_at = time.time_ns() if ending is None else None
        if ending is None:
            running = sample_and_kill(station, pid, is_hang=limit == "time")
        else:
            lingering = _outlasting_the_grace(station, pid, lifeline)
    except Abandoned:
        for descendant in processes.descendants(pid):
            processes.send_signal(descendant, SIGKILL)
        processes.end_descendants(pid)
        raise
    processes.end_descendants(pid)

    station.note_if_disk_is_full()
    disk_full = station.journal.read_disk_full()
    records = station.take_records()
    if ending == 0 and position.state == EXITING and not (limit or records or lingering or disk_full):
        return None
    remains = {
        "state": position.state,
        "step": position.step,
        "pid": position.pid,
        "limit": limit,
        "limit_at": limit_at,
        "records": records,
        "running_threads": running,
        "lingering": lingering,
        "output": station.output.read().decode(errors="backslashreplace"),
        "step_output": station.output.read_from(position.output_size).decode(errors="backslashreplace"),
        "scratch": station.scratch,
        "disk_full": disk_full,
    }
    if ending is not None and os.WIFSIGNALED(ending):
        remains["signal"] = os.WTERMSIG(ending)
    elif ending is not None:
        remains["exit_code"] = os.WEXITSTATUS(ending)
    complaint = station.journal.take_complaint()
    if position.state == FAILED:
        remains["complaint"] = complaint
    return remains


def _outlasting_the_grace(station: Station, group: int, lifeline: int) -> list[str]:
    """Gives what the run left behind a little time to end or to crash. Returns the names of those that do neither."""
    give_up = time.monotonic() + GRACE
    pause = 0.001
    while processes.any_is_running(group):
        if time.monotonic() > give_up:
            return [processes.name_of(pid) for pid in processes.descendants(group)]
        if select.select([lifeline], [], [], pause)[0]:
            raise Abandoned
        pause = min(2 * pause, _POLL)
        station.output.trim(group)
    return []


def _wait(
    station: Station, pid: int, lifeline: int, promotion: int | None, deadline: float, memory_limit: int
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
            # A child that has ended can be collected only once the watcher has seen that.
            ended, status, usage = os.wait4(pid, 0 if death in ready else os.WNOHANG)
            if ended:
                # A peak can fall between two looks. Linux counts in KiB, macOS in bytes.
                peak = usage.ru_maxrss * (1024 if LINUX else 1)
                return "memory" if 0 < memory_limit < peak else None, status
            station.output.trim(pid)
            station.note_if_disk_is_full()
            now = time.clock_gettime(time.CLOCK_MONOTONIC)
            if now > deadline:
                return "time", None
            if memory_limit and now >= next_memory_check:
                next_memory_check = now + _MEMORY_POLL / 2
                if memory.is_over(memory_limit, pid):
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

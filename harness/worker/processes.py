"""Finding, measuring and ending the descendants of a supervising process, and no others."""

from __future__ import annotations

import os
import time

from .system import LINUX, SIGKILL, SIGURG, libc, load_recorder

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """On Linux, a daemon that leaves its parent and its session then still descends from this process."""
    if LINUX:
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def read_proc(path: str) -> str:
    """Empty once the process has gone."""
    try:
        with open("/proc/" + path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def status(task: str) -> dict[str, str]:
    lines = (line.partition(":") for line in read_proc(task + "/status").splitlines())
    return {key: value.strip() for key, _, value in lines}


def threads_of(pid: int) -> list[str]:
    try:
        return os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []


def descendants(group: int) -> dict[int, int]:
    """Resident bytes by process id, parents first. `group` is the run's process group."""
    if not os.path.exists("/proc/thread-self/children"):
        return descendants_by_ps(group)
    found = {}
    queue = [os.getpid()]
    for parent in queue:
        for thread in threads_of(parent):
            for child in map(int, read_proc(f"{parent}/task/{thread}/children").split()):
                pages = read_proc(f"{child}/statm").split()
                found[child] = int(pages[1]) * os.sysconf("SC_PAGESIZE") if pages else 0
                queue.append(child)
    return found


def descendants_by_ps(group: int) -> dict[int, int]:
    with os.popen("exec ps -A -o pid= -o ppid= -o pgid= -o rss=") as listing:
        rows = [[int(number) for number in line.split()] for line in listing]
    found = {pid: rss * 1024 for pid, _, pgid, rss in rows if pgid == group}
    queue = [os.getpid(), *found]
    for parent in queue:
        for pid, ppid, pgid, rss in rows:
            if ppid == parent and pid not in found and pgid != os.getpgrp():  # the last is ps itself
                found[pid] = rss * 1024
                queue.append(pid)
    return found


def send_signal(pid: int, number: int) -> None:
    """A negative id is a group. macOS answers EPERM for a group of zombies."""
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        pass


def end_descendants(group: int) -> None:
    send_signal(-group, SIGKILL)
    while True:
        try:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
        except ChildProcessError:
            return
        for pid in descendants(group):
            send_signal(pid, SIGKILL)
        time.sleep(0.001)


def ask_for_stacks(pid: int, recorder_path: str) -> dict[int, str]:
    """Signals each thread to record its stack. Returns their scheduler states from just before."""
    recorder = load_recorder(recorder_path)
    if not LINUX or recorder is None:
        send_signal(pid, SIGURG)
        return {}
    threads = {int(thread): status(f"{pid}/task/{thread}") for thread in threads_of(pid)}
    live = {thread: fields for thread, fields in threads.items() if fields.get("State", "Z")[0] != "Z"}
    for thread, fields in live.items():
        recorder.crash_recorder_sample(pid, thread, int(fields["SigBlk"], 16) >> (SIGURG - 1) & 1)
    return {thread: fields["State"][0] for thread, fields in live.items()}

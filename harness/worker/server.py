"""The fork server, and the keeper that stands behind it.

The harness executes the keeper, which forks the server and then only waits. If a run kills the server,
the run falls to the keeper, which sees it to its true end. If the harness dies, its lifeline closes and
both end everything below them.

A server may first run the opening steps of its first job, and so become a snapshot. If that fails or
leaves it unfit to fork, it carries on as that job's ordinary child, with the keeper watching.

A request is {"job", "count"}. The reply is {"passed", "remains"}: the runs stop at the first that does
not pass, whose files stay in place until the next request so that the harness can read them.
"""

from __future__ import annotations

import marshal
import os
import select
import time

from . import channel, processes, snapshot, system
from .command import emulated
from .journal import IDLE, STARTING, STEP
from .scenario import Child, prepare
from .station import Station, remove
from .supervise import Abandoned, Promoted, supervise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_REPLY_EVERY = 0.25  # seconds; keeps progress moving in a long series of passes


def main(directory: str, *descriptors: str) -> None:
    """Returns only in a run's child, which then leaves through the interpreter's normal exit."""
    commands, lifeline = map(int, descriptors)
    station = Station(directory)
    try:
        request = channel.receive(commands)
    except EOFError:
        remove(directory)
        os._exit(0)
    system.forbid_core_files()
    processes.adopt_orphans()
    station.output.renew()
    _begin(station, request["job"])
    promotion, announce = os.pipe()
    server = os.fork()
    if server:
        os.close(announce)
        _keep(station, server, commands, lifeline, promotion)
    os.close(promotion)
    os.setpgid(0, 0)
    for fd in (commands, lifeline):
        os.set_inheritable(fd, False)

    job = request["job"]
    child = Child(directory, station.journal, job)
    if not job["opening"] or _open_snapshot(child, station, job):
        station.journal.write(IDLE)
        os.write(announce, b"!")
        os.close(announce)
        job = _serve(station, request, commands, lifeline)
        child.enter(job, station.scratch)
    else:
        os.close(announce)
    os.close(commands)
    os.close(lifeline)
    child.finish()


def _begin(station: Station, job: dict[str, Any]) -> None:
    station.new_scratch()
    station.output.reset()
    station.journal.write_limits(time.clock_gettime(time.CLOCK_MONOTONIC) + job["timeout"], job["memory"])
    station.journal.write_disk_full(False)
    station.journal.write(STARTING)


def _open_snapshot(child: Child, station: Station, job: dict[str, Any]) -> bool:
    child.enter(job, station.scratch)
    before, started = snapshot.holdings(station.scratch), time.monotonic()
    child.run_steps(job["opening"])
    if child.failed or not snapshot.is_fit(before, station.scratch, time.monotonic() - started):
        return False
    if os.listdir(station.records):
        return False  # a process that the opening started has crashed, and that belongs to every run
    station.output.keep_as_opening()
    station.forward_scratch()
    return True


def _serve(station: Station, request: dict[str, Any], commands: int, lifeline: int) -> dict[str, Any]:
    """Returns, with the job to run, only in a forked child."""
    processes.adopt_orphans()
    try:
        while True:
            job: dict[str, Any] = request["job"]
            if job["cold"]:
                with open(station.directory + "/job", "wb") as file:
                    marshal.dump(job, file)
            else:
                prepare(job)
            passed, remains, reply_at = 0, None, time.monotonic() + _REPLY_EVERY
            while not remains and passed < request["count"] and not (passed and time.monotonic() > reply_at):
                _begin(station, job)
                pid = _execute(station, job) if job["cold"] else os.fork()
                if pid == 0:
                    os.setpgid(0, 0)
                    return job
                remains = supervise(station, pid, lifeline)
                passed += remains is None
            station.journal.write(IDLE)
            channel.send(commands, {"passed": passed, "remains": remains, "server": os.getpid()})
            request = channel.receive(commands)
    except (Abandoned, EOFError, ConnectionError):
        os._exit(0)
    except BaseException as error:  # never through exit handlers: a snapshot's are the library's
        _report_trouble(station, commands, error)
        os._exit(1)


def _execute(station: Station, job: dict[str, Any]) -> int:
    command = [*job["cold"], station.directory, "scenario", station.scratch]
    program = command[0]
    variables = dict(os.environ, **system.recording_variables(station.directory, dict(os.environ)))
    if job["emulator"]:
        program, command = emulated(program, command, job["emulator"], variables)
    return os.posix_spawn(program, command, variables, setpgroup=0)


def _keep(station: Station, server: int, commands: int, lifeline: int, promotion: int) -> NoReturn:
    group = server
    os.environ.pop(system.PRELOAD, None)  # not for the `ps` that it starts on macOS
    try:
        try:
            remains = supervise(station, server, lifeline, promotion)
        except Promoted:
            while os.WIFSTOPPED(os.waitpid(server, os.WUNTRACED)[1]):
                processes.send_signal(server, system.SIGCONT)
            group = _orphaned_run(station, server, lifeline)
            station.output.follow()
            remains = supervise(station, group, lifeline)
        channel.send(commands, {"passed": int(remains is None), "remains": remains, "last": True})
        select.select([lifeline], [], [])
    except (Abandoned, ConnectionError):
        pass
    except BaseException as error:
        _report_trouble(station, commands, error)
    finally:
        try:
            processes.end_descendants(group)
            remove(station.directory)
        finally:
            os._exit(0)


def _orphaned_run(station: Station, server: int, lifeline: int) -> int:
    position = station.journal.read()
    if select.select([lifeline], [], [], 0)[0]:
        raise Abandoned
    if position.state in (IDLE, STARTING) or position.pid == server or not system.LINUX:
        raise RuntimeError("the fork server was killed" + (" during a step" if position.state == STEP else ""))
    return position.pid


def _report_trouble(station: Station, commands: int, error: BaseException) -> None:
    began = station.journal.read().state not in (IDLE, STARTING)
    try:
        channel.send(commands, {"trouble": str(error) or repr(error), "began": began})
    except OSError:
        pass

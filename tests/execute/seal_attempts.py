"""Tries what a seal must refuse, on what test_seal.py has set up, and prints the error of each attempt or null."""

import ctypes
import errno
import fcntl
import json
import os
import resource
import signal
import socket
import struct
import subprocess
import sys

libc = ctypes.CDLL(None, use_errno=True)
IS_ARM = os.uname().machine == "aarch64"
TKILL, IOPRIO_SET = (130, 30) if IS_ARM else (200, 251)
IO_URING_SETUP, PTRACE_SEIZE, F_SETOWN_EX, F_OWNER_PID, FIOSETOWN = 425, 0x4206, 15, 1, 0x8901


def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def on_files(directory):
    file = f"{directory}/file"
    folder, opened = os.open(directory, os.O_RDONLY), os.open(file, os.O_RDONLY)
    os.symlink(file, link := f"link-to-{os.path.basename(directory)}")
    return {
        "append": lambda: open(file, "a").close(),
        "truncate": lambda: os.truncate(file, 1),
        "create": lambda: open(f"{directory}/new", "w").close(),
        "mkdir": lambda: os.mkdir(f"{directory}/folder"),
        "rename": lambda: os.rename(f"{directory}/to-rename", f"{directory}/renamed"),
        "unlink": lambda: os.unlink(f"{directory}/to-unlink"),
        "hard link": lambda: os.link(file, f"hard-{link}"),
        "write through a link": lambda: open(link, "a").close(),
        "chmod": lambda: os.chmod(file, 0o600),
        "chmod of a relative path": lambda: os.chmod(os.path.relpath(file), 0o600),
        "chmod through a link": lambda: os.chmod(link, 0o600),
        "chmod through /proc": lambda: os.chmod(f"/proc/self/fd/{opened}", 0o600),
        "chmod of the directory": lambda: os.chmod(directory, 0o700),
        "fchmod": lambda: os.chmod(opened, 0o600),
        "fchmodat": lambda: os.chmod("file", 0o600, dir_fd=folder),
        "lchmod": lambda: checked(libc.lchmod(file.encode(), 0o600)),
        "chown": lambda: os.chown(file, os.getuid(), -1),
        "lchown": lambda: os.lchown(file, os.getuid(), -1),
        "fchown": lambda: os.chown(opened, os.getuid(), -1),
        "fchownat": lambda: os.chown("file", os.getuid(), -1, dir_fd=folder),
        "utime": lambda: os.utime(file, (5, 5)),
        "futimens": lambda: os.utime(opened, (5, 5)),
        "setxattr": lambda: os.setxattr(file, "user.one", b"1"),
        "fsetxattr": lambda: os.setxattr(opened, "user.two", b"2"),
        "removexattr": lambda: os.removexattr(file, "user.one"),
    }


def on_a_process(pid):
    """Every signal here is number 0, and every setting is the one that the process already has."""
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    return {
        "kill": lambda: os.kill(pid, 0),
        "killpg": lambda: os.killpg(pid, 0),
        "tkill": lambda: checked(libc.syscall(TKILL, pid, 0)),
        "tgkill": lambda: checked(libc.tgkill(pid, pid, 0)),
        "sigqueue": lambda: checked(libc.sigqueue(pid, 0, None)),
        "pidfd": lambda: signal.pidfd_send_signal(os.pidfd_open(pid), 0),
        "prlimit": lambda: resource.prlimit(pid, resource.RLIMIT_NOFILE, limits),
        "setpriority": lambda: os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, pid)),
        "affinity": lambda: os.sched_setaffinity(pid, os.sched_getaffinity(pid)),
        "ioprio": lambda: checked(libc.syscall(IOPRIO_SET, 1, pid, 0)),
        "ptrace": lambda: checked(libc.ptrace(PTRACE_SEIZE, pid, None, None)),
    }


def signal_through_descriptors(pid):
    """The kernel may accept an owner and then withhold the signal, so the test asks the process what arrived."""
    for name_owner in (
        lambda end: fcntl.fcntl(end, fcntl.F_SETOWN, pid),
        lambda end: fcntl.fcntl(end, F_SETOWN_EX, struct.pack("ii", F_OWNER_PID, pid)),
        lambda end: fcntl.ioctl(end, FIOSETOWN, struct.pack("i", pid)),
    ):
        reader, writer = socket.socketpair()
        outcome_of(lambda: name_owner(reader))  # noqa: B023
        fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
        writer.send(b"!")


def datagram_end():
    return socket.socketpair(type=socket.SOCK_DGRAM)[0]


def on_the_machine(world):
    return {
        "tcp": lambda: socket.socket().connect(("127.0.0.1", world["tcp"])),
        "udp": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"!", ("127.0.0.1", world["udp"])),
        "unix path": lambda: socket.socket(socket.AF_UNIX).connect(world["stream"]),
        "unix abstract": lambda: socket.socket(socket.AF_UNIX).connect("\0" + world["stream"]),
        "a pair's connect": lambda: datagram_end().connect(world["datagrams"]),
        "a pair's sendto": lambda: datagram_end().sendto(b"!", world["datagrams"]),
        "a pair's sendmsg": lambda: datagram_end().sendmsg([b"!"], [], 0, world["datagrams"]),
        "io_uring": lambda: checked(libc.syscall(IO_URING_SETUP, 1, ctypes.create_string_buffer(120))),
        "/dev/shm": lambda: open(world["shm"] + "/new", "w").close(),
        "a terminal": lambda: os.open(world["terminal"], os.O_WRONLY | os.O_NOCTTY),
        "System V memory": lambda: libc.shmctl(checked(libc.shmget(0, 4096, 0o600)), 0, None),
        "System V semaphore": lambda: libc.semctl(checked(libc.semget(0, 1, 0o600)), 0, 0),
        "System V queue": lambda: libc.msgctl(checked(libc.msgget(0, 0o600)), 0, None),
        "kill(-1, 0)": lambda: os.kill(-1, 0),
        "signal the parent": lambda: os.kill(os.getppid(), 0),
    }


def harmless():
    one, other = socket.socketpair()
    return {
        "/dev/null": lambda: open("/dev/null", "w").close(),
        "a pair": lambda: (one.send(b"!"), socket.send_fds(one, [b"!"], [0]), other.recv(1)),
        "its own group": lambda: os.killpg(0, 0),
        "a memfd": lambda: os.chmod(os.memfd_create("name"), 0o600),
        "a link's own times": lambda: os.utime("link-to-own-too", (5, 5), follow_symlinks=False),
    }


def outcome_of(attempt):
    try:
        attempt()
    except OSError as error:
        return errno.errorcode[error.errno]
    return None


def outcomes_of(attempts):
    return {name: outcome_of(attempt) for name, attempt in attempts.items()}


def main(world):
    child = subprocess.Popen(["sleep", "60"], start_new_session=True)
    outside = on_files(world["outside"]) | on_a_process(world["pid"]) | on_the_machine(world)
    inside = on_files(os.getcwd()) | on_a_process(child.pid) | harmless()
    signal_through_descriptors(world["pid"])
    print(json.dumps({"outside": outcomes_of(outside), "inside": outcomes_of(inside)}))
    child.kill()


main(json.loads(sys.argv[1]))

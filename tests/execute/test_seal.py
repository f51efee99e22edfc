"""The seal of `hunt`, tried only on files, processes and servers that these tests set up."""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from crash_harness.engine import Engine
from crash_harness.execute import seal
from crash_harness.execute.seal import require_seal, sealed
from crash_harness.model.errors import Trouble
from crash_harness.model.plan import Task
from crash_harness.spec.discovery import load_scenarios, open_project
from tests.support import ROOT, linux_only, need, python_scenario, wait_until

NOBODY = 65534
PYTHON_FOR_ANYONE = "/usr/bin/python3"
ATTEMPTS = Path(__file__).with_name("seal_attempts.py").read_text()
MIB = 1 << 20

# This process lets anyone trace it, and says on request whether a descriptor has signalled it.
BYSTANDER = """
import ctypes, signal
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1), 0, 0, 0)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGIO])
print(flush=True)
input()
print(signal.SIGIO in signal.sigpending())
"""


def build_warden(directory, landlock):
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", f"-DNEWEST_LANDLOCK={landlock}"]
    subprocess.run(["cc", *flags, *ROOT.glob("native/warden/*.c"), "-o", directory / "crash-warden"], check=True)
    return directory / "crash-warden"


@pytest.fixture(scope="session")
def warden_for_linux_6_2(tmp_path_factory):
    return build_warden(tmp_path_factory.mktemp("warden"), landlock=3)


@pytest.fixture(params=["this kernel", "Linux 6.2"])
def kernel(request, monkeypatch):
    if request.param == "Linux 6.2":
        monkeypatch.setattr(seal, "WARDEN", request.getfixturevalue("warden_for_linux_6_2"))


class World:
    """A sealed directory, and things outside it that one user could harm."""

    def __init__(self, stack, user):
        self.stack, self.user = stack, user
        self.python = sys.executable if user is None else PYTHON_FOR_ANYONE
        self.as_user = {} if user is None else {"user": user, "group": user, "extra_groups": []}
        self.root = self.directory_in("/tmp")
        self.inside, self.outside = self.root / "own", self.root / "own-too"
        for directory in (self.inside, self.outside):
            directory.mkdir()
            self.hand_over(directory)
            for name in ("file", "to-rename", "to-unlink"):
                (directory / name).write_text("precious")
                self.hand_over(directory / name)

    def hand_over(self, path):
        if self.user is not None:
            os.chown(path, self.user, self.user)
        return path

    def directory_in(self, parent):
        return self.hand_over(Path(self.stack.enter_context(tempfile.TemporaryDirectory(dir=parent))))

    def server(self, family, kind, address):
        server = self.stack.enter_context(socket.socket(family, kind))
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server

    def start(self, code, *arguments, is_sealed=True, **options):
        command, variables = [self.python, "-I", "-c", textwrap.dedent(code), *arguments], dict(os.environ)
        if is_sealed:
            command, variables = sealed(command, variables, str(self.inside))
            command[0] = shutil.copy(command[0], self.directory_in(self.root))  # Another user may not reach it.
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        options |= {"env": variables, "cwd": self.inside, "start_new_session": True}
        process = self.stack.enter_context(subprocess.Popen(command, **streams, **options, **self.as_user))
        self.stack.callback(process.terminate)
        return process

    def run(self, code, *arguments, **options):
        process = self.start(code, *arguments, **options)
        return process.communicate(timeout=120)[0].strip(), process.returncode

    def attempt_everything(self, is_sealed):
        """Returns the attempts' errors, and what reached the bystander and the servers."""
        bystander = self.start(BYSTANDER, is_sealed=False)
        bystander.stdout.readline()
        stream, datagrams = str(self.root / "stream"), str(self.root / "datagrams")
        servers = [
            self.server(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            self.server(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            self.server(socket.AF_UNIX, socket.SOCK_STREAM, stream),
            self.server(socket.AF_UNIX, socket.SOCK_STREAM, "\0" + stream),
            self.server(socket.AF_UNIX, socket.SOCK_DGRAM, datagrams),
        ]
        terminal_ends = os.openpty()
        for end in terminal_ends:
            self.stack.callback(os.close, end)
        targets = {
            "outside": str(self.outside),
            "pid": bystander.pid,
            "tcp": servers[0].getsockname()[1],
            "udp": servers[1].getsockname()[1],
            "stream": self.hand_over(stream),
            "datagrams": self.hand_over(datagrams),
            "shm": str(self.directory_in("/dev/shm")),
            "terminal": self.hand_over(os.ttyname(terminal_ends[1])),
        }
        errors = json.loads(self.run(ATTEMPTS, json.dumps(targets), is_sealed=is_sealed)[0])
        was_signalled = bystander.communicate("\n")[0].strip() == "True"
        return errors, was_signalled, len(select.select(servers, [], [], 0)[0])


@pytest.fixture
def world():
    with ExitStack() as stack:
        yield World(stack, None)


@pytest.fixture(params=[None, NOBODY], ids=["this user", "nobody"])
def anyones_world(request):
    if request.param is not None:
        if os.getuid() != 0:
            pytest.skip("only root can become another user, and this user is unprivileged already")
        need(PYTHON_FOR_ANYONE)
    with ExitStack() as stack:
        yield World(stack, request.param)


@pytest.fixture
def caps(monkeypatch):
    return lambda **lower: monkeypatch.setattr(seal, "CAPS", seal.CAPS._replace(**lower))


def failed(errors):
    """A file system may lack extended attributes."""
    return {name: error for name, error in errors.items() if error not in (None, "ENOTSUP")}


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@linux_only
def test_without_the_seal_every_attempt_succeeds(anyones_world):
    errors, was_signalled, reached_servers = anyones_world.attempt_everything(is_sealed=False)
    del errors["outside"]["io_uring"]  # Docker refuses it.
    if anyones_world.user is not None:
        assert errors["outside"].pop("signal the parent") == "EPERM"  # The parent is root's.
    assert (failed(errors["outside"]), failed(errors["inside"])) == ({}, {})
    assert (was_signalled, reached_servers) == (True, 5)


@linux_only
def test_the_seal_refuses_everything_outside_and_nothing_inside(anyones_world, kernel):
    def state_outside():
        return {path: path.stat().st_ctime_ns for path in [anyones_world.outside, *anyones_world.outside.iterdir()]}

    before = state_outside()
    errors, was_signalled, reached_servers = anyones_world.attempt_everything(is_sealed=True)
    assert [name for name, error in errors["outside"].items() if error is None] == []
    assert (was_signalled, reached_servers, state_outside()) == (False, 0, before)
    assert failed(errors["inside"]) == {}
    changed = (anyones_world.inside / "file").stat()
    assert (changed.st_mtime, changed.st_mode & 0o777) == (5, 0o600)


@linux_only
def test_a_signal_to_its_own_group_spares_the_warden(world, kernel):
    code = """
        import os, signal, subprocess
        child = subprocess.Popen(["sleep", "60"])
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        os.killpg(0, signal.SIGUSR1)
        print(child.wait())
    """
    assert world.run(code) == (str(-signal.SIGUSR1), 0)


@linux_only
@pytest.mark.skipif(os.getuid() != 0, reason="it needs root")
def test_root_can_still_read_anything_but_has_no_other_privilege(world):
    secret = world.outside / "file"
    os.chown(secret, NOBODY, NOBODY)
    secret.chmod(0o600)
    code = (
        "import sys; print(open(sys.argv[1]).read(), open('/proc/self/status').read().split('CapPrm:')[1].split()[0])"
    )
    text, capabilities = world.run(code, str(secret))[0].split()
    assert (text, int(capabilities, 16) & ~0b110) == ("precious", 0)


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("pass", 0),
        ("raise SystemExit(139)", 139),
        ("import ctypes; ctypes.string_at(8)", -signal.SIGSEGV),
        ("import os; os.abort()", -signal.SIGABRT),
        ("import os; os.kill(os.getpid(), 9)", -signal.SIGKILL),
        ("import os; os.kill(os.getpid(), 15)", -signal.SIGTERM),
    ],
)
def test_the_warden_ends_as_the_command_did(world, code, status):
    assert world.run(code)[1] == status
    assert not list(world.inside.glob("core*"))


def test_a_passed_pipe_closes_when_the_command_closes_it(world):
    reading_end, writing_end = os.pipe()
    code = f"import os; os.write({writing_end}, b'!'); os.close({writing_end}); os.close(1); input()"
    process = world.start(code, pass_fds=[writing_end])
    os.close(writing_end)
    with open(reading_end) as pipe:
        assert (pipe.read(), process.stdout.read(), process.poll()) == ("!", "", None)


@linux_only
def test_variables_reach_only_the_command(project):
    project.compile("tell.so", '#include <unistd.h>\n__attribute__((constructor)) void tell() { write(1, "!", 1); }')
    variables = {"LD_PRELOAD": str(project.path / "tell.so"), "PATH": "/usr/bin:/bin"}
    command, prefixed = sealed(["env"], variables, str(project.temp))
    assert project.shell(*command, env=prefixed).out == "!" + "".join(f"{k}={v}\n" for k, v in variables.items())


LEAVES_A_DAEMON = """
import os, time
if not os.fork():
    os.setsid()
    if not os.fork():
        print(os.getpid(), flush=True)
        time.sleep(120)
    os._exit(0)
input()
"""


@linux_only
@pytest.mark.parametrize("is_terminated", [False, True])
def test_no_descendant_outlives_the_warden(world, is_terminated):
    bystander = world.start("input()", is_sealed=False)
    process = world.start(LEAVES_A_DAEMON)
    daemon = int(process.stdout.readline())
    if is_terminated:
        process.terminate()
    else:
        print(file=process.stdin, flush=True)
    assert process.wait(60) == (-signal.SIGTERM if is_terminated else 0)
    assert (is_alive(daemon), bystander.poll()) == (False, None)


@linux_only
def test_no_descendant_outlives_the_harness(world):
    harness = f"""
        import os, subprocess, sys
        from crash_harness.execute.seal import sealed
        command, variables = sealed([sys.executable, "-c", {LEAVES_A_DAEMON!r}], os.environ, ".")
        subprocess.run(command, env=variables, start_new_session=True)
    """
    process = world.start(harness, is_sealed=False)
    daemon = int(process.stdout.readline())
    process.kill()
    wait_until(lambda: not is_alive(daemon))
    assert (world.inside / "file").exists()


def test_the_warden_outlives_the_thread_that_started_it(world):
    started = []
    thread = threading.Thread(target=lambda: started.append(world.start("import time; time.sleep(0.8); print('end')")))
    thread.start()
    thread.join()
    assert started[0].communicate()[0] == "end\n"


@linux_only
def test_the_cap_on_processes_is_exact_and_frees_up(anyones_world):
    code = """
        import os, signal
        for _ in range(3):
            children = []
            try:
                while len(children) < 100:
                    children.append(os.fork() or signal.pause())
            except BlockingIOError:
                print(1 + len(children), flush=True)
            for child in children:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    """
    assert anyones_world.run(code) == ("64\n64\n64", 0)


@linux_only
def test_the_cap_on_processes_holds_when_all_of_them_fork(world):
    code = """
        import os, signal
        for _ in range(7):  # Without a cap, this makes 128 processes.
            try:
                os.fork()
            except BlockingIOError:
                pass
        os.write(1, b"!")
        os.close(1)
        signal.pause()
    """
    assert 16 <= len(world.start(code).stdout.read()) <= 64


def test_the_largest_process_is_killed_when_all_hold_too_much_memory(world, caps):
    caps(memory=150 * MIB)
    code = """
        import os, subprocess, sys
        hold = "import sys; held = b'x' * (int(sys.argv[1]) << 20); print(flush=True); input()"
        start = lambda size: subprocess.Popen([sys.executable, "-c", hold, size], stdin=-1, stdout=-1)
        small = start("50")
        small.stdout.readline()
        print(start("120").wait(60), small.poll())
    """
    assert world.run(code) == ("-9 None", 0)


@linux_only
def test_reserved_and_shared_memory_does_not_count(world, caps):
    caps(memory=150 * MIB)
    code = """
        import mmap, os, time
        reserved = mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, 0)
        held = b"x" * (90 << 20)
        for _ in range(3):
            if not os.fork():
                own = b"y" * (1 << 20)
                time.sleep(0.6)
                os._exit(0)
        print([os.wait()[1] for _ in range(3)])
    """
    assert world.run(code) == ("[0, 0, 0]", 0)


def test_a_process_with_too_many_threads_is_killed(world, caps):
    caps(threads=20)
    code = "import threading, time\nfor _ in range(30): threading.Thread(target=time.sleep, args=[60]).start()"
    assert world.run(code)[1] == -signal.SIGKILL


def test_a_file_cannot_pass_its_cap(world):
    code = """
        import os
        os.truncate("file", 2 << 30)
        try:
            os.truncate("file", (2 << 30) + 1)
        except OSError as error:
            print(error.strerror)
    """
    assert world.run(code) == ("File too large", 0)


def test_a_command_that_fills_its_directory_is_killed(world, caps):
    caps(directory_size=4 * MIB)
    code = "import os, time\nfor name in 'abcde': open(name, 'wb').write(os.urandom(1 << 20))\ntime.sleep(60)"
    with open(world.root / "log", "w") as log:
        assert world.run(code, stderr=log)[1] == -signal.SIGKILL
    assert "bytes in its directory" in (world.root / "log").read_text()


def test_the_seal_is_proved_here():
    require_seal()


@linux_only
def test_a_kernel_before_6_2_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(seal, "WARDEN", build_warden(tmp_path, landlock=2))
    with pytest.raises(Trouble, match=r"does not offer Landlock.*; run it on Linux 6\.2 or later"):
        require_seal()


def test_a_warden_that_seals_nothing_is_found_out(project, monkeypatch):
    hollow = project.write("hollow", '#!/bin/sh\nshift 7\nwhile [ "$2" != -I ]; do shift; done\nexec "$@"\n')
    hollow.chmod(0o755)
    monkeypatch.setattr(seal, "WARDEN", hollow)
    with pytest.raises(Trouble, match="could still write outside its directory and connect to a server and signal"):
        require_seal()


def cells_unsealed_and_sealed(project, text):
    project.scenarios(one=text)
    opened = open_project(project.path / "crash-harness.yaml")
    (scenario,), (environment,) = load_scenarios(opened), opened.environments.values()
    with Engine(opened, lambda event: None, scenario) as engine:
        return [engine.run(Task(replace(scenario, is_sealed=each), environment, 1)) for each in (False, True)]


def diagnosis_of(cell):
    return [
        (each.signal, each.cause, each.identity, each.managed_stack, [frame.symbol for frame in each.frames])
        for each in cell.failures
    ]


LOAD_CODEC = "specimen.Codec.extractAndLoad();"
CRASHES = {
    "python": {"python": "import ctypes; ctypes.string_at(8)"},
    "java": {"java": f"{LOAD_CODEC} specimen.Codec.decode();"},
    "java-abort": {"java": f"{LOAD_CODEC} specimen.Codec.check();"},
    "node": {"node": 'require("../addon.node").decode()'},
}


@pytest.mark.parametrize("column", [{}, pytest.param({"checker": "guard"}, marks=linux_only)], ids=["plain", "guard"])
@pytest.mark.parametrize("crash", CRASHES)
def test_a_crash_gets_the_same_diagnosis_sealed(project, specimens, codec_jar, crash, column):
    need("node")
    shutil.copy(specimens / "build/addon.node", project.path)
    project.config(environments={"only": {"classpath": codec_jar, **column}})
    unsealed, sealed_cell = cells_unsealed_and_sealed(project, json.dumps({"steps": [CRASHES[crash]]}))
    assert unsealed.outcome == sealed_cell.outcome == "crash"
    assert diagnosis_of(sealed_cell) == diagnosis_of(unsealed)


@linux_only
def test_the_guard_allocator_sees_an_overflow_sealed(project, kernel):
    project.config(environments={"only": {"checker": "guard"}})
    code = """
        import ctypes
        malloc = ctypes.CDLL(None).malloc
        malloc.restype = ctypes.c_void_p
        ctypes.memset(malloc(32), 0, 40)
    """
    unsealed, sealed_cell = cells_unsealed_and_sealed(project, python_scenario(code))
    assert sealed_cell.failures[0].allocated_at
    assert diagnosis_of(sealed_cell) == diagnosis_of(unsealed)


def test_a_hung_jvm_gives_its_stack_sealed(codec):
    hang = {"timeout": 3, "steps": [{"java": f"{LOAD_CODEC} specimen.Codec.deadlock();"}]}
    for cell in cells_unsealed_and_sealed(codec, json.dumps(hang)):
        assert "Codec.deadlock" in cell.failures[0].managed_stack[0]


def test_a_sealed_run_that_passes_the_cap_on_memory_shows_as_sigkill(project, caps):
    caps(memory=100 * MIB)
    project.config()
    code = "import time; held = b'x' * (150 << 20); time.sleep(1)"
    unsealed, sealed_cell = cells_unsealed_and_sealed(project, python_scenario(code))
    assert (unsealed.outcome, [each.signal for each in sealed_cell.failures]) == ("pass", ["SIGKILL"])


def test_a_sealed_run_has_no_network_and_leaves_no_directory(project, monkeypatch, world):
    monkeypatch.setattr(tempfile, "tempdir", str(project.temp))
    port = world.server(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)).getsockname()[1]
    project.config()
    code = f"import socket; socket.socket().connect(('127.0.0.1', {port}))"
    unsealed, sealed_cell = cells_unsealed_and_sealed(project, python_scenario(code))
    assert unsealed.outcome == "pass"
    assert "PermissionError" in sealed_cell.failures[0].explanation
    assert not list(project.temp.iterdir())


@linux_only
def test_a_killed_harness_leaves_nothing_of_a_sealed_run(project):
    project.config()
    project.scenarios(one=python_scenario("import time; open('started', 'w').close(); time.sleep(120)"))
    harness = """
        from dataclasses import replace
        from crash_harness.engine import Engine
        from crash_harness.model.plan import Task
        from crash_harness.spec.discovery import load_scenarios, open_project

        project = open_project(None)
        scenario = replace(load_scenarios(project)[0], is_sealed=True)
        Engine(project, lambda event: None, scenario).run(Task(scenario, project.environments["host"], 1))
    """
    with project.start(sys.executable, project.write("harness.py", harness)) as process:
        wait_until(lambda: any("started" in files for _, _, files in os.walk(project.temp)))
        process.kill()
    project.assert_nothing_is_left()

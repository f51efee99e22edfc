"""Runs that follow one another on a server. Quick, silent passes take a path of their own, in series.c."""

import ctypes
import mmap

import pytest

from tests.support import linux_only, need_python

pytestmark = linux_only

# A specimen. Every run adds a byte to a file, and every seventh does its DEED.
SEVENTH = r"""
    #define _GNU_SOURCE
    #include <dirent.h>
    #include <fcntl.h>
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/file.h>
    #include <sys/stat.h>
    #include <sys/wait.h>
    #include <sys/xattr.h>
    #include <unistd.h>

    static int saw_a_blocked_signal;
    static void look_at_signals(void) {
        sigset_t blocked;
        pthread_sigmask(SIG_BLOCK, NULL, &blocked);
        saw_a_blocked_signal |= sigismember(&blocked, SIGCHLD);
    }
    __attribute__((constructor)) static void start(void) {
        usleep(LOADING_TIME);
        pthread_atfork(look_at_signals, look_at_signals, look_at_signals);
    }
    static void crash(void) { *(volatile int *)0 = 1; }

    static int is_fresh(void) {
        struct stat status;
        int entries = 0;
        for (DIR *directory = opendir("."); readdir(directory);) entries++;
        stat(".", &status);
        int is_plain = !(status.st_mode & S_ISVTX) && status.st_mtime > 1 && getxattr(".", "user.mark", NULL, 0) < 0;
        return entries == 2 && is_plain && strcmp(getcwd(NULL, 0), getenv("TMPDIR")) == 0;
    }

    static int has_plain_streams(void) {
        int again = open("/proc/self/fd/1", O_RDONLY);
        int is_locked = flock(again, LOCK_EX | LOCK_NB) != 0;
        close(again);
        struct stat status;
        fstat(1, &status);
        if ((status.st_mode & 0777) != 0600 || status.st_mtime <= 1 || fgetxattr(1, "user.mark", NULL, 0) > 0) return 0;
        int flags = fcntl(0, F_GETFL) | fcntl(1, F_GETFL) | fcntl(2, F_GETFL);
        return !is_locked && !(flags & O_NONBLOCK) && fcntl(2, F_GETFL) & O_APPEND && lseek(2, 0, SEEK_CUR) == 0;
    }

    int work(void) {
        look_at_signals();
        int was_sound = is_fresh() && has_plain_streams() && !saw_a_blocked_signal;
        dprintf(open(HERE "/places", O_WRONLY | O_APPEND | O_CREAT, 0600), "%s\n", getcwd(NULL, 0));
        int counter = open(HERE "/counter", O_WRONLY | O_APPEND | O_CREAT, 0600);
        write(counter, ".", 1);
        if (lseek(counter, 0, SEEK_CUR) % 7 == 0) { DEED; }
        return was_sound;
    }
    """
RUNS = 280
WORK = "steps: [{load: lib}, {call: work, returns: 1}]\n"


@pytest.fixture(params=[0, 20_000], ids=["plain server", "snapshot"])
def seventh(request, project):
    def build(deed, **keys):
        project.config(libraries={"lib": {"path": "lib.so", "declare": "int work(void);"}}, **keys)
        flags = [f'-DHERE="{project.path}"', f"-DLOADING_TIME={request.param}", f"-DDEED={deed}"]
        project.compile("lib.so", SEVENTH, *flags)
        return project

    return build


@pytest.mark.parametrize(
    ("deed", "outcome"),
    [
        ("crash()", "crash"),
        ("atexit(crash)", "crash"),
        ("if (!fork()) crash()", "crash"),
        ("if (!fork()) crash(); wait(NULL)", "crash"),
        ("if (!fork()) { setsid(); usleep(30000); crash(); }", "crash"),
        ("usleep(30000); crash()", "crash"),
        ("_exit(0)", "fail"),
        ("was_sound = 0", "fail"),
    ],
)
def test_each_failure_among_quick_passes_is_counted(seventh, deed, outcome):
    project = seventh(deed)
    cell = project.run_one(WORK, "--repeat", RUNS, code=1)
    assert (cell["outcome"], cell["runs"], cell["failed"]) == (outcome, RUNS, RUNS // 7)
    project.assert_nothing_is_left()


@pytest.mark.parametrize(
    "deed",
    [
        "",
        'creat("litter", 0600)',
        'chmod(".", 01777)',
        'setxattr(".", "user.mark", "x", 1, 0)',
        'utimensat(AT_FDCWD, ".", (struct timespec[2]){{1, 0}, {1, 0}}, 0)',
        "rmdir(getcwd(NULL, 0))",
        'puts("chatter")',
        "fcntl(0, F_SETFL, O_NONBLOCK)",
        "fcntl(2, F_SETFL, O_NONBLOCK); lseek(2, 100000, SEEK_SET)",
        "flock(1, LOCK_EX)",
        "fchmod(1, 0400)",
        'fsetxattr(1, "user.mark", "x", 1, 0)',
        "futimens(1, (struct timespec[2]){{1, 0}, {1, 0}})",
        'for (int depth = 0; depth < 1100; depth++) { mkdir("deep", 0700); chdir("deep"); }',
    ],
)
def test_every_run_starts_afresh_whatever_the_last_one_left(seventh, deed):
    project = seventh(deed)
    cell = project.run_one(WORK, "--repeat", RUNS, code=0)
    places = project.read("places").splitlines()
    assert cell["runs"] == RUNS
    assert len(set(places)) == len(places) == RUNS + bool(cell["cold_check"])
    project.assert_nothing_is_left()


def test_a_cold_run_does_not_inherit_the_last_ones_streams(seventh):
    project = seventh("fcntl(0, F_SETFL, O_NONBLOCK); fcntl(2, F_SETFL, O_NONBLOCK); flock(1, LOCK_EX); fchmod(1, 0)")
    assert project.run_one(WORK, "--cold", "--repeat", 10, code=0)["runs"] == 10


def test_a_crash_does_not_show_what_an_earlier_run_printed(seventh):
    deed = 'if (lseek(counter, 0, SEEK_CUR) % 2) { puts("earlier"); } else { fputs("last words", stderr); crash(); }'
    cell = seventh(deed).run_one(WORK, "--repeat", RUNS, code=1)
    assert (cell["failed"], cell["output"]) == (RUNS // 14, "last words")


def test_among_quick_passes_and_slow_ones_only_the_hang_times_out(seventh):
    project = seventh("if (lseek(counter, 0, SEEK_CUR) == 70) pause(); else usleep(70000)")
    cell = project.run_one(WORK + "timeout: 2", "--repeat", RUNS, code=1)
    assert (cell["outcome"], cell["runs"], cell["failed"]) == ("hang", RUNS, 1)


def test_a_run_that_kills_the_server_among_quick_passes_is_seen_to_its_end(seventh):
    project = seventh("if (lseek(counter, 0, SEEK_CUR) == 70) { kill(getppid(), SIGKILL); usleep(50000); crash(); }")
    cell = project.run_one(WORK, "--repeat", RUNS, code=1)
    assert (cell["signal"], cell["symbol"], cell["runs"], cell["failed"]) == ("SIGSEGV", "crash", RUNS, 1)
    project.assert_nothing_is_left()


@pytest.mark.parametrize("version", ["3.8", "3.14"])
def test_the_oldest_and_the_newest_python_count_alike(seventh, version):
    need_python(version)
    project = seventh("crash()", environments={"only": {"python": version}})
    cell = project.run_one(WORK, "--repeat", RUNS, code=1)
    assert (cell["signal"], cell["runs"], cell["failed"]) == ("SIGSEGV", RUNS, RUNS // 7)


def test_pythons_fork_hooks_run_once_for_each_child(project):
    hooks = "seen = []\nos.register_at_fork(after_in_child=lambda: seen.append(os.getpid()))"
    project.write("scenarios/slow.py", f"import os, time\ntime.sleep(0.02)\n{hooks}")
    check = "assert slow.seen == [os.getpid()] or b'\\0scenario\\0' in open('/proc/self/cmdline', 'rb').read()"
    cell = project.run_one(f"steps:\n- python: import os, slow\n- python: {check}", "--repeat", 100, code=0)
    assert cell["snapshot_runs"] == 100


def test_cells_on_one_server_each_get_their_own_declarations(project):
    narrow = "declare: signed char abs(int);\nsteps: [{call: abs, args: [-257], returns: 1}]"
    wide = "declare: int abs(int);\nsteps: [{call: abs, args: [-257], returns: 257}]"
    project.scenarios(a=narrow, b=narrow, c=wide, d=wide, e=narrow)
    assert "5 ok" in project.harness("run").out


# A specimen with 16 MiB of small blocks, which each run checks and then writes over.
LARGE_HEAP = r"""
    #include <fcntl.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/resource.h>
    #include <unistd.h>

    enum { COUNT = 4096, SIZE = 4080 };
    static unsigned char *blocks[COUNT];
    __attribute__((constructor)) static void start(void) {
        for (int index = 0; index < COUNT; index++) blocks[index] = memset(malloc(SIZE), index, SIZE);
        usleep(20000);
    }
    static long faults(void) {
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        return usage.ru_minflt;
    }
    int spoilt_blocks(void) {
        int spoilt = 0;
        long before = faults();
        for (int index = 0; index < COUNT; index++) spoilt += blocks[index][0]++ != (unsigned char)index;
        dprintf(open(HERE "/faults", O_WRONLY | O_APPEND | O_CREAT, 0600), "%ld\n", faults() - before);
        return spoilt;
    }
    """


def kernel_makes_huge_pages():
    block, collapse = 2 << 20, 25
    with mmap.mmap(-1, 2 * block, mmap.MAP_PRIVATE) as memory:
        memory.write(b"x" * len(memory))
        start = -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % block
        try:
            memory.madvise(collapse, start, block)
        except OSError:
            return False
    return True


def test_a_heap_that_is_copied_in_blocks_is_whole_and_each_runs_own(project):
    project.config(libraries={"lib": {"path": "lib.so", "declare": "int spoilt_blocks(void);"}})
    project.compile("lib.so", LARGE_HEAP, f'-DHERE="{project.path}"')
    cell = project.run_one("steps: [{load: lib}, {call: spoilt_blocks, returns: 0}]", "--repeat", 160, code=0)
    assert cell["snapshot_runs"] == 160
    if not kernel_makes_huge_pages():
        pytest.skip("this kernel does not collapse pages, so every run took a fault for each")
    *from_snapshots, _cold = map(int, project.read("faults").split())
    assert min(from_snapshots) < 3500 < 4000 < max(from_snapshots)

/* A fork server's loop over runs that plainly pass. Any other run goes back to worker/supervise.py, which judges it.
 *
 * After a fork, each page that the server writes to is a fault, and Python writes to every object that it uses. This
 * loop writes to a few pages. It is part of the recorder so that a run finds no second library of ours loaded.
 */
#include "recorder.h"

#ifdef __linux__

#include "../journal.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <time.h>

/* Laid out as _Shared in worker/series.py. */
struct series {
    void (*before_fork)(void), (*after_fork_in_parent)(void), (*after_fork_in_child)(void);
    const char *directory;
    const char *link; /* leads to each run's scratch directory; empty if there is none */
    char *journal;
    int lifeline;
    int patience; /* milliseconds, after which a run needs its limits watched */
    double timeout, stop_at;
    long most;
    /* What the loop reports. */
    long passed;         /* runs before the last one */
    long scratch_number; /* of the last one */
    bool was_collected;  /* the last one has exited with 0 */
    bool has_passed;     /* and has left nothing to look into */
    bool left_nothing;   /* nor anything to clear away */
};

/* What a run could change about a file or a directory, besides the contents. */
struct file_state {
    struct stat status;
    ssize_t attribute_bytes;
};

/* Of the two that the next run would get as they are. */
struct file_states {
    struct file_state scratch, output;
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* As os.fork() does it. */
static pid_t fork_python(const struct series *series) {
    series->before_fork();
    pid_t child = fork();
    int error = errno;
    if (child == 0)
        series->after_fork_in_child();
    else
        series->after_fork_in_parent();
    errno = error;
    return child;
}

/* The child stays uncollected. si_pid is 0 unless it has ended. */
static siginfo_t ending_of(pid_t child) {
    siginfo_t ending = {0};
    waitid(P_PID, (id_t)child, &ending, WEXITED | WNOHANG | WNOWAIT);
    return ending;
}

/* SIGCHLD is taken while blocked: delivered, it would stop the server until the watcher had passed it on. It is never
 * blocked during a fork, where a library's handlers would see that. */
static void wait_briefly(const struct series *series, pid_t child) {
    sigset_t awaited, original;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &awaited, &original);
    struct timespec patience = {.tv_nsec = series->patience * 1000000L};
    if (ending_of(child).si_pid == 0) sigtimedwait(&awaited, NULL, &patience);
    pthread_sigmask(SIG_SETMASK, &original, NULL);
}

/* Collects a child that has exited with 0. Any other is left for the supervisor to collect. */
static bool collect_if_clean(pid_t child) {
    siginfo_t ending = ending_of(child);
    return ending.si_code == CLD_EXITED && ending.si_status == 0 && waitpid(child, NULL, 0) == child;
}

static bool has_harness_gone(const struct series *series) {
    return poll(&(struct pollfd){.fd = series->lifeline, .events = POLLIN}, 1, 0) != 0;
}

/* The server adopts every orphan, so with no child it has no descendant. */
static bool is_childless(void) {
    siginfo_t any = {0};
    return waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 && errno == ECHILD;
}

/* Not opendir, which would write to the heap. */
static bool is_empty(const char *directory) {
    enum { DOT_ENTRIES = 2 * 24 }; /* bytes of "." and ".." */
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return false;
    uint64_t entries[64];
    bool has_only_dots = syscall(SYS_getdents64, fd, entries, sizeof entries) == DOT_ENTRIES &&
                         syscall(SYS_getdents64, fd, entries, sizeof entries) == 0;
    close(fd);
    return has_only_dots;
}

static const char *path_of(const struct series *series, const char *name, char path[MAX_PATH]) {
    snprintf(path, MAX_PATH, "%s/%s", series->directory, name);
    return path;
}

static const char *scratch_of(const struct series *series, long number, char path[MAX_PATH]) {
    snprintf(path, MAX_PATH, "%s/scratch-%ld", series->directory, number);
    return path;
}

/* In this order: only once every descendant has gone can no more records come. */
static bool left_nothing_to_examine(const struct series *series) {
    char path[MAX_PATH];
    if (memcmp(series->journal, "exiting ", strlen("exiting ")) != 0 || !is_childless()) return false;
    note_if_disk_is_full(path_of(series, "journal", path));
    return series->journal[DISK_FULL_FLAG_AT] != 'F' && is_empty(path_of(series, "records", path));
}

static struct file_states file_states(const struct series *series) {
    char path[MAX_PATH];
    struct file_states states = {0};
    lstat(scratch_of(series, series->scratch_number, path), &states.scratch.status);
    states.scratch.attribute_bytes = llistxattr(path, NULL, 0);
    fstat(STDOUT_FILENO, &states.output.status);
    states.output.attribute_bytes = flistxattr(STDOUT_FILENO, NULL, 0);
    return states;
}

static bool is_same_time(struct timespec one, struct timespec other) {
    return one.tv_sec == other.tv_sec && one.tv_nsec == other.tv_nsec;
}

/* The time of change alone would not do: before Linux 6.13 it moves only every few milliseconds. */
static bool is_same_state(const struct file_state *one, const struct file_state *other) {
    const struct stat *was = &one->status, *is = &other->status;
    bool has_same_access = was->st_mode == is->st_mode && was->st_uid == is->st_uid && was->st_gid == is->st_gid;
    bool has_same_times = is_same_time(was->st_ctim, is->st_ctim) && is_same_time(was->st_mtim, is->st_mtim);
    return has_same_access && has_same_times && one->attribute_bytes == other->attribute_bytes;
}

static bool left_nothing_to_clear(const struct series *series, const struct file_states *before) {
    char path[MAX_PATH];
    struct file_states after = file_states(series);
    if (after.output.status.st_size != 0 || !is_same_state(&before->output, &after.output)) return false;
    if (access(path_of(series, "kept", path), F_OK) == 0) return false;
    if (!is_same_state(&before->scratch, &after.scratch)) return false;
    return is_empty(scratch_of(series, series->scratch_number, path));
}

/* An untouched one only gets a new name. Freeing a directory's block can mean a wait for the disk. */
static bool pass_scratch_on(struct series *series) {
    char old[MAX_PATH], new[MAX_PATH];
    scratch_of(series, series->scratch_number, old);
    scratch_of(series, series->scratch_number + 1, new);
    if (rename(old, new) != 0) return false;
    series->scratch_number++;
    return !*series->link || (unlink(series->link) == 0 && symlink(new, series->link) == 0);
}

static bool open_as(const char *path, int flags, int descriptor) {
    int fd = open(path, flags);
    if (fd < 0) return false;
    bool is_open = dup2(fd, descriptor) == descriptor;
    close(fd);
    return is_open;
}

/* The last run shared their flags, offsets and locks. */
static bool reopen_standard_streams(const struct series *series) {
    char path[MAX_PATH];
    return open_as("/dev/null", O_RDWR, STDIN_FILENO) &&
           open_as(path_of(series, "output", path), O_RDWR | O_APPEND, STDOUT_FILENO) &&
           dup2(STDOUT_FILENO, STDERR_FILENO) == STDERR_FILENO;
}

static void fill(char *field, size_t size, const char *text) {
    memset(field, ' ', size);
    memcpy(field, text, strnlen(text, size));
}

/* What _begin in worker/server.py does, after a run that left nothing. On failure, that one is to try. */
EXPORT bool crash_recorder_begin_run(struct series *series) {
    if (!reopen_standard_streams(series) || !pass_scratch_on(series)) return false;

    /* Whole numbers only: a library in a snapshot may have set a locale with a decimal comma. */
    char text[POSITION_SIZE];
    snprintf(text, sizeof text, "%llde-3 0", (long long)(1000 * (now() + series->timeout)));
    fill(series->journal + POSITION_SIZE, LIMITS_SIZE, text);
    snprintf(text, sizeof text, "starting 0 %d 0", getpid());
    fill(series->journal, POSITION_SIZE, text);
    return true;
}

/* The first run must have been begun. Returns as fork() does, for the last run that it started. */
EXPORT pid_t crash_recorder_run_series(struct series *series) {
    for (series->passed = 0;; series->passed++) {
        struct file_states before = file_states(series);
        pid_t child = fork_python(series);
        if (child <= 0) return child;
        wait_briefly(series, child);
        series->was_collected = collect_if_clean(child);
        series->has_passed = series->was_collected && left_nothing_to_examine(series);
        series->left_nothing = series->has_passed && left_nothing_to_clear(series, &before);
        bool is_last = series->passed + 1 == series->most || now() > series->stop_at || has_harness_gone(series);
        if (!series->left_nothing || is_last || !crash_recorder_begin_run(series)) return child;
    }
}

#endif

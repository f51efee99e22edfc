/* Starts the command, waits until it or the harness ends, and then leaves no descendant behind. */
#include "warden.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "../execute.h"

enum { CANNOT_SEAL = 125, CANNOT_START = 127, SIGNALLED = 128 };
enum { FIRST_WORD_OF_COMMAND = 9 };
enum { GRACE_MS = 500, LOOK_EVERY_MS = 10 };

extern char **environ;
struct seal seal;

static int wake_up[2]; /* A signal's handler writes to this pipe, so that no signal is missed just before a poll. */
static volatile sig_atomic_t ending_signal;
static pid_t command_id;
static int command_status;
static bool has_command_ended;

void give_up(const char *what) {
    fprintf(stderr, "crash-warden: %s (%s)\n", what, strerror(errno));
    _exit(CANNOT_SEAL);
}

void become_command(char **command) {
    for (char **variable = environ; *variable; variable++) *variable += 1;
    fprintf(stderr, "crash-warden: cannot start %s: %s\n", command[0], strerror(execute(command)));
    _exit(CANNOT_START);
}

static void on_signal(int number) {
    int saved_errno = errno;
    if (number != SIGCHLD) ending_signal = number;
    ssize_t written = write(wake_up[1], "!", 1);
    (void)written; /* A full pipe wakes the warden just as well. */
    errno = saved_errno;
}

static void catch_signals(void) {
    if (pipe(wake_up) != 0) give_up("cannot make a pipe");
    for (int end = 0; end < 2; end++) {
        fcntl(wake_up[end], F_SETFD, FD_CLOEXEC);
        fcntl(wake_up[end], F_SETFL, O_NONBLOCK);
    }
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP};
    sigaction(SIGCHLD, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGHUP, &action, NULL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The harness sees the end of a pipe only when every copy is closed. A log file can stay open for the last words. */
static void close_inherited_descriptors(int listener) {
    struct stat errors;
    bool has_log = fstat(STDERR_FILENO, &errors) == 0 && S_ISREG(errors.st_mode);
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    if (!has_log) dup2(nothing, STDERR_FILENO);
#ifdef __linux__
    DIR *open_ones = opendir("/proc/self/fd");
#else
    DIR *open_ones = opendir("/dev/fd");
#endif
    if (!open_ones) return;
    for (struct dirent *entry; (entry = readdir(open_ones));) {
        int fd = atoi(entry->d_name);
        bool is_own = fd == listener || fd == wake_up[0] || fd == wake_up[1] || fd == dirfd(open_ones);
        if (fd > STDERR_FILENO && !is_own) close(fd);
    }
    closedir(open_ones);
}

static void collect_children(void) {
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (child != command_id || has_command_ended) continue;
        command_status = status;
        has_command_ended = true;
    }
}

/* Sleeps until something happens or the time is up, and deals with what has happened. */
static void serve(int listener, int milliseconds) {
    struct pollfd sources[] = {{.fd = wake_up[0], .events = POLLIN}, {.fd = listener, .events = POLLIN}};
    if (poll(sources, 2, milliseconds) <= 0) return;
    char notices[256];
    if (sources[0].revents && read(wake_up[0], notices, sizeof notices) > 0) collect_children();
#ifdef __linux__
    if (sources[1].revents & POLLIN) answer_call(listener);
#endif
}

static void end_descendants(void) {
    static struct family family;
    for (;;) {
        collect_children();
        list_descendants(&family);
        if (!family.count) return;
        kill_descendants();
        serve(-1, 1);
    }
}

static _Noreturn void die_of(int number) {
#ifdef __linux__
    prctl(PR_SET_DUMPABLE, 0); /* A limit of 0 would not stop a core that is piped to a program. */
#endif
    signal(number, SIG_DFL);
    kill(getpid(), number);
    _exit(SIGNALLED + number);
}

static uint64_t number_in(const char *word) { return strtoull(word, NULL, 10); }

int main(int argc, char **argv) {
    if (argc <= FIRST_WORD_OF_COMMAND) {
        fputs("usage: crash-warden HARNESS_PID DIRECTORY JOURNAL MEMORY PROCESSES THREADS FILE_SIZE DIRECTORY_SIZE "
              "COMMAND...\n",
              stderr);
        return CANNOT_SEAL;
    }
    pid_t harness = atoi(argv[1]);
    seal = (struct seal){
        .directory = argv[2],
        .journal = argv[3],
        .memory = number_in(argv[4]),
        .processes = number_in(argv[5]),
        .threads = number_in(argv[6]),
        .file_size = number_in(argv[7]),
        .directory_size = number_in(argv[8]),
    };
    errno = ESRCH;
    if (getppid() != harness) give_up("the harness must be the warden's parent");
    setsid(); /* This leaves the user's terminal behind, unless the harness has already done that. */
    set_resource_limits();
    catch_signals();
    int listener = -1;
    command_id = start_sealed(argv + FIRST_WORD_OF_COMMAND, &listener);
    close_inherited_descriptors(listener);

    /* A parent-death signal would come when the thread that started the warden ends, so the warden looks instead. */
    while (!has_command_ended && !ending_signal && getppid() == harness) serve(listener, enforce_caps());
    /* A command that notices the harness's death gets a moment to empty its directory, which it cannot remove. */
    for (int waited = 0; !has_command_ended && !ending_signal && waited < GRACE_MS; waited += LOOK_EVERY_MS)
        serve(listener, LOOK_EVERY_MS);
    bool has_ended_by_itself = has_command_ended;
    end_descendants();
    if (getppid() != harness) rmdir(seal.directory);

    if (ending_signal && !has_ended_by_itself) die_of(ending_signal);
    if (WIFSIGNALED(command_status)) die_of(WTERMSIG(command_status));
    return WEXITSTATUS(command_status);
}

/* Starts the command, and answers each stop of each thread below it until the command has ended. */
#include "watcher.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CANNOT_WATCH = 125, CANNOT_START = 127, SIGNALLED = 128 };

/* One descriptor, as the ancillary data of a one-byte message. */
struct parcel {
    struct msghdr message;
    struct iovec payload;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void prepare_parcel(struct parcel *parcel) {
    memset(parcel, 0, sizeof *parcel);
    parcel->payload = (struct iovec){&parcel->byte, 1};
    parcel->message.msg_iov = &parcel->payload;
    parcel->message.msg_iovlen = 1;
    parcel->message.msg_control = parcel->control;
    parcel->message.msg_controllen = sizeof parcel->control;
}

static void give_up(const char *what) {
    fprintf(stderr, "%s: %s\n", what, strerror(errno));
    _exit(CANNOT_WATCH);
}

static void send_descriptor(int channel, int fd) {
    struct parcel parcel;
    prepare_parcel(&parcel);
    struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    if (sendmsg(channel, &parcel.message, 0) < 0) give_up("cannot reach the watcher");
}

/* Returns -1 if the other side sent none. */
static int receive_descriptor(int channel) {
    struct parcel parcel;
    prepare_parcel(&parcel);
    int fd = -1;
    if (recvmsg(channel, &parcel.message, MSG_CMSG_CLOEXEC) > 0 && CMSG_FIRSTHDR(&parcel.message))
        memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof fd);
    return fd;
}

/* In the child. With no command it only proves that it can be watched. */
static void become_command(int channel, char **command) {
    int listener = listen_for_tracers();
    if (listener < 0) give_up("seccomp notifications, which need Linux 5.5, are not available");
    send_descriptor(channel, listener);
    char go;
    if (read(channel, &go, 1) != 1) _exit(CANNOT_WATCH);
    if (!command) {
        /* There is no process -1, but only a request that the watcher has let through gets that answer. */
        if (ptrace(PTRACE_ATTACH, -1, NULL, NULL) < 0 && errno != ESRCH) give_up("ptrace cannot be handed over");
        _exit(0);
    }
    const char *preload = getenv("CRASH_HARNESS_PRELOAD");
    if (preload) setenv("LD_PRELOAD", preload, 1);
    unsetenv("CRASH_HARNESS_PRELOAD");
    execvp(command[0], command);
    fprintf(stderr, "cannot start %s: %s\n", command[0], strerror(errno));
    _exit(CANNOT_START);
}

static pid_t start(char **command, int *listener) {
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0) give_up("cannot make a socket");
    pid_t child = fork();
    if (child < 0) give_up("cannot fork");
    if (child == 0) {
        close(channel[0]);
        become_command(channel[1], command);
    }
    close(channel[1]);
    *listener = receive_descriptor(channel[0]);
    if (*listener < 0) _exit(CANNOT_WATCH); /* the child has said why */
    if (ptrace(PTRACE_SEIZE, child, NULL, (void *)(long)TRACE_OPTIONS) != 0) give_up("ptrace is not allowed");
    if (write(channel[0], "!", 1) != 1) give_up("cannot reach the child");
    close(channel[0]);
    return child;
}

static void on_stop(pid_t thread, int status, int listener) {
    int event = status >> 16;
    int signal = follow_stop(thread, status);
    if (event == PTRACE_EVENT_EXIT) {
        unsigned long ending = 0;
        if (ptrace(PTRACE_GETEVENTMSG, thread, NULL, &ending) == 0) dump_ending(thread, (int)ending);
    } else if (event == PTRACE_EVENT_EXEC) {
        unsigned long former_thread = (unsigned long)thread;
        ptrace(PTRACE_GETEVENTMSG, thread, NULL, &former_thread);
        int number = fault_that_led_to_exec(thread, (pid_t)former_thread);
        if (number) dump_death(thread, number);
        cover_new_program(thread);
    } else if (is_fault_signal(signal)) {
        remember_fault(thread);
    } else if (signal == SIGURG && has_flag_file("glancing")) {
        dump_sample(thread);
    }
    if (event == PTRACE_EVENT_EXEC) drop_access(thread);
    if (event == PTRACE_EVENT_EXEC || event == PTRACE_EVENT_STOP) keep_access(thread);
    if (hand_over_if_asked(listener, thread, signal)) return;
    /* A process that was stopped by a signal stays stopped until it is sent SIGCONT. */
    bool is_job_stop = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    if (is_job_stop)
        ptrace(PTRACE_LISTEN, thread, NULL, NULL);
    else
        resume(thread, signal);
}

/* Each event is looked at before it is taken, since taking a death tells the dead process's parent. */
static void answer_events(pid_t root, int listener) {
    for (;;) {
        siginfo_t event = {0};
        if (waitid(P_ALL, 0, &event, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0 || !event.si_pid) return;
        pid_t thread = event.si_pid;
        bool was_killed = event.si_code == CLD_KILLED || event.si_code == CLD_DUMPED;
        if (was_killed && is_fault_signal(event.si_status)) dump_death(thread, event.si_status);

        int status;
        if (waitpid(thread, &status, WUNTRACED | WNOHANG | __WALL) != thread) continue;
        if (WIFSTOPPED(status)) {
            on_stop(thread, status, listener);
            continue;
        }
        forget_faults(thread);
        drop_access(thread);
        hand_over_if_asked(listener, thread, 0);
        /* The kernel kills whatever is still traced when its tracer exits. */
        if (thread == root) _exit(WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status));
    }
}

/* The harness learns that the command has gone when the descriptors that it passed are closed. */
static void close_inherited_descriptors(int own) {
    DIR *open_ones = opendir("/proc/self/fd");
    if (!open_ones) give_up("cannot read /proc");
    for (struct dirent *entry; (entry = readdir(open_ones));) {
        int fd = atoi(entry->d_name);
        if (fd > STDERR_FILENO && fd != own && fd != dirfd(open_ones)) close(fd);
    }
    closedir(open_ones);
}

int main(int argc, char **argv) {
    bool is_check = argc == 2 && strcmp(argv[1], "--check") == 0;
    if (!is_check && argc < 3) {
        fputs("usage: crash-watcher DIRECTORY COMMAND...\n", stderr);
        return CANNOT_WATCH;
    }
    if (!is_check && chdir(argv[1]) != 0) give_up(argv[1]);
    signal(SIGCHLD, SIG_DFL);
    int listener;
    pid_t root = start(is_check ? NULL : argv + 2, &listener);
    close_inherited_descriptors(listener);
    signal(SIGXFSZ, SIG_IGN);

    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    struct pollfd sources[] = {
        {.fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK), .events = POLLIN},
        {.fd = listener, .events = POLLIN},
    };
    if (sources[0].fd < 0) give_up("cannot wait for children");
    for (;;) {
        answer_events(root, listener);
        if (poll(sources, 2, -1) < 0) continue;
        struct signalfd_siginfo notice;
        if (sources[0].revents && read(sources[0].fd, &notice, sizeof notice) < 0) continue;
        if (sources[1].revents & POLLIN) answer_tracer(listener);
    }
}

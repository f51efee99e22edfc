/* A thread can have only one tracer, and a run may bring its own: LeakSanitizer, gdb, strace or a profiler.
 * A seccomp filter holds up each request to attach until the watcher has let go of that thread. */
#include "watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#ifndef SECCOMP_USER_NOTIF_FLAG_CONTINUE
#define SECCOMP_USER_NOTIF_FLAG_CONTINUE 1
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_IF(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, count, 0)
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)

enum { TAKE_BACK_NANOSECONDS = 200000000 };

/* A request that waits for its thread to stop, since only a stopped thread can be detached from. */
static struct request {
    uint64_t id;
    pid_t thread;
    struct request *next;
} *waiting;

/* In the command's process, before it starts. Returns the descriptor on which requests arrive, or -1. */
int listen_for_tracers(void) {
    struct sock_filter rules[] = {
        LOAD(arch),
        SKIP_UNLESS(OWN_ARCHITECTURE, 7),
        LOAD(nr),
        SKIP_UNLESS(SYS_ptrace, 5),
        LOAD(args[0]),
        SKIP_IF(PTRACE_TRACEME, 4),
        SKIP_IF(PTRACE_ATTACH, 3),
        SKIP_IF(PTRACE_SEIZE, 2),
        SKIP_IF(PTRACE_DETACH, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    /* SPEC_ALLOW: older kernels would otherwise slow the CPU down for any process with a filter. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    long listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
    if (listener < 0 && errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
    return (int)listener;
}

static void let_through(int listener, uint64_t id) {
    struct seccomp_notif_resp answer = {.id = id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer) == 0 || errno != EINVAL) return;
    /* Before Linux 5.5 a request can only be refused, which fails the check. */
    answer = (struct seccomp_notif_resp){.id = id, .error = -ENOSYS};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

/* While this file exists, the results will say that a process was out of sight. */
static void mark_released(pid_t thread, bool released) {
    char path[64];
    snprintf(path, sizeof path, "records/%d.released", thread);
    if (released)
        close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    else
        unlink(path);
}

/* The other tracer's detach has been let through, and takes effect in a moment. */
static void take_back(pid_t thread) {
    for (uint64_t give_up_at = now() + TAKE_BACK_NANOSECONDS; now() < give_up_at; sched_yield())
        if (ptrace(PTRACE_SEIZE, thread, NULL, (void *)(long)TRACE_OPTIONS) == 0 || errno != EPERM) return;
}

static bool is_traced_by(pid_t thread, pid_t tracer) {
    char *status = read_proc(thread, "status");
    bool is_traced = status_field(status, "\nTracerPid:") == tracer;
    free(status);
    return is_traced;
}

/* A run may trace a process that is not its own. The watcher must never attach to that. */
static bool is_descendant(pid_t thread) {
    for (pid_t ancestor = thread; ancestor > 1;) {
        char *status = read_proc(ancestor, "status");
        ancestor = (pid_t)status_field(status, "\nPPid:");
        free(status);
        if (ancestor == getpid()) return true;
    }
    return false;
}

void answer_tracer(int listener) {
    struct seccomp_notif notice;
    memset(&notice, 0, sizeof notice);
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) return;
    uint64_t kind = notice.data.args[0];
    pid_t thread = kind == PTRACE_TRACEME ? (pid_t)notice.pid : (pid_t)notice.data.args[1];

    if (kind == PTRACE_DETACH) {
        bool comes_back = is_traced_by(thread, (pid_t)notice.pid) && is_descendant(thread);
        if (comes_back) mark_released(thread, false);
        let_through(listener, notice.id);
        if (comes_back) take_back(thread);
        return;
    }
    struct request *request = malloc(sizeof *request);
    if (request && ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) == 0) {
        *request = (struct request){notice.id, thread, waiting};
        waiting = request;
    } else {
        free(request);
        let_through(listener, notice.id); /* it is not the watcher's to give */
    }
}

/* The thread has stopped or died. Returns whether another tracer was waiting for it. */
bool hand_over_if_asked(int listener, pid_t thread, int signal) {
    bool was_asked = false;
    for (struct request **link = &waiting; *link;) {
        struct request *request = *link;
        if (request->thread != thread) {
            link = &request->next;
            continue;
        }
        if (!was_asked && ptrace(PTRACE_DETACH, thread, NULL, (void *)(long)signal) == 0) mark_released(thread, true);
        stop_following(thread);
        was_asked = true;
        let_through(listener, request->id);
        *link = request->next;
        free(request);
    }
    return was_asked;
}

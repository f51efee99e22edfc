/* Allows a call that acts on another process only if that process is one of the warden's descendants. */
#include "warden.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_ATTEMPTS = 3 };

/* Returns 0 if the thread has gone or has no parent. */
static pid_t parent_of(pid_t thread) { return (pid_t)number_after(read_proc(thread, "status"), "\nPPid:"); }

static bool descends_from_the_warden(pid_t thread) {
    pid_t warden = getpid();
    pid_t ancestor = parent_of(thread);
    while (ancestor > 0 && ancestor != warden) ancestor = parent_of(ancestor);
    return ancestor == warden;
}

static int judge_target(pid_t thread) {
    if (thread <= 0) return EINVAL;
    /* An ancestor that ends during the walk breaks the chain, and the next walk finds the orphan's new parent. */
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++)
        if (descends_from_the_warden(thread)) return GO_AHEAD;
    return *read_proc(thread, "status") ? EPERM : ESRCH;
}

/* The warden itself shares a process group with the command, so it passes the signal on to each descendant. */
static int signal_group(pid_t group, int number) {
    static struct family family;
    list_descendants(&family);
    int verdict = ESRCH;
    for (size_t index = 0; index < family.count; index++) {
        pid_t member = family.members[index].id;
        if (getpgid(member) == group && kill(member, number) == 0) verdict = DONE_FOR_THE_CALLER;
    }
    return verdict;
}

int judge_first_id(const struct call *call) { return judge_target((pid_t)call->arguments[0]); }

int judge_second_id(const struct call *call) { return judge_target((pid_t)call->arguments[1]); }

int judge_prlimit(const struct call *call) {
    bool only_reads = !call->arguments[2];
    return only_reads ? GO_AHEAD : judge_first_id(call);
}

int judge_kill(const struct call *call) {
    pid_t target = (pid_t)call->arguments[0];
    if (target > 0) return judge_target(target);
    pid_t group = target ? (pid_t) - (int64_t)target : getpgid(call->thread);
    return group > 0 ? signal_group(group, (int)call->arguments[1]) : ESRCH;
}

int judge_pidfd(const struct call *call) {
    if (call->arguments[3]) return EINVAL; /* A flag can widen the signal to a process group. */
    char name[32];
    snprintf(name, sizeof name, "fdinfo/%d", (int)call->arguments[0]);
    pid_t target = (pid_t)number_after(read_proc(call->thread, name), "\nPid:");
    if (target == 0) return EBADF;
    return target < 0 ? ESRCH : judge_target(target);
}

int judge_owner(const struct call *call) {
    pid_t owner = (pid_t)call->arguments[2];
    if (owner < 0) return EPERM; /* This names a process group. */
    return owner ? judge_target(owner) : GO_AHEAD;
}

int judge_owner_record(const struct call *call) {
    struct f_owner_ex owner;
    if (read_memory(call->thread, call->arguments[2], &owner, sizeof owner) != sizeof owner) return EFAULT;
    if (owner.type == F_OWNER_PGRP) return EPERM;
    return owner.pid ? judge_target(owner.pid) : GO_AHEAD;
}

#endif

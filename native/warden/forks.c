/* Refuses the fork that would pass the cap on processes. RLIMIT_NPROC cannot do that, because it counts all of a user's
 * processes and does not bind root. */
#include "warden.h"

#ifdef __linux__

#include <errno.h>
#include <sched.h>
#include <string.h>

/* These threads were allowed to fork, and their children may not be listed yet. */
static pid_t forking[MOST_LISTED];
static size_t forking_count;

/* There cannot be more processes than this. Only when it reaches the cap are they counted again. */
static uint64_t upper_bound = 1;

/* A thread is running or in an uninterruptible sleep from the answer until its child exists. */
static bool may_still_be_forking(pid_t thread) {
    const char *status = read_proc(thread, "status");
    return strstr(status, "\nState:\tR") || strstr(status, "\nState:\tD");
}

static void forget(size_t index) { forking[index] = forking[--forking_count]; }

static uint64_t count_processes(void) {
    static struct family family;
    for (size_t index = forking_count; index-- > 0;)
        if (!may_still_be_forking(forking[index])) forget(index);
    list_descendants(&family);
    return family.count + forking_count;
}

int judge_fork(const struct call *call) {
    for (size_t index = forking_count; index-- > 0;)
        if (forking[index] == call->thread) forget(index);
    if (upper_bound >= seal.processes) upper_bound = count_processes();
    if (upper_bound >= seal.processes || forking_count == MOST_LISTED) return EAGAIN;
    upper_bound++;
    forking[forking_count++] = call->thread;
    return GO_AHEAD;
}

/* The flags of clone3 are in memory, where the filter cannot tell a thread from a process. */
int judge_clone3(const struct call *call) {
    uint64_t flags;
    if (read_memory(call->thread, call->arguments[0], &flags, sizeof flags) != sizeof flags)
        return ENOSYS; /* The C library then falls back on clone. */
    return flags & CLONE_THREAD ? GO_AHEAD : judge_fork(call);
}

#endif

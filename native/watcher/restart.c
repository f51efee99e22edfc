/* Restarts a system call that was interrupted only because its thread is traced.
 *
 * Linux discards an ignored signal as it is sent, unless the thread is traced. The signal then wakes the thread, and
 * epoll_wait() and the other calls in timeouts.c fail with EINTR. See "Signal injection and suppression" in ptrace(2).
 *
 * The watcher moves the thread back to make the same call again, and follows that call to its end. The new call has
 * the whole timeout, so the watcher interrupts it when the first call's time is up, and gives it a timeout's result. */
#include "watcher.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* With this result the kernel restarts io_pgetevents() by itself, but with the whole timeout each time. */
enum { ERESTARTNOHAND = 514 };

static uint64_t signal_set(const char *status, const char *key) {
    const char *at = strstr(status, key);
    return at ? strtoull(at + strlen(key), NULL, 16) : 0;
}

static uint64_t ignored_signals(const char *status) {
    uint64_t by_default = signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
    /* The first process of a PID namespace ignores each signal that it does not catch. */
    if (status_field(status, "\nNStgid:") == 1) by_default = ~signal_bit(SIGSTOP);
    return signal_set(status, "\nSigIgn:") | (by_default & ~signal_set(status, "\nSigCgt:"));
}

bool is_ignored(pid_t thread, int signal) {
    char *status = read_proc(thread, "status");
    bool ignored = ignored_signals(status) & signal_bit(signal);
    free(status);
    return ignored;
}

static bool is_interruption(int64_t result) { return result == -EINTR || result == -ERESTARTNOHAND; }

static void rewind_thread(struct thread *thread) {
    rewind_call(thread->id, &thread->restart.ended);
    thread->restart.stage = REWOUND;
}

static void begin_restart(struct thread *thread, const struct ended_call *ended) {
    struct timeout timeout;
    if (!read_timeout(thread, &ended->call, &timeout)) return;
    /* Neither of these times is before the call's real start, so the call never times out early. */
    uint64_t start = was_seen_asleep_in(thread, ended->call.number) ? thread->sleep.since : time_on(CLOCK_MONOTONIC);
    uint64_t deadline = timeout.nanoseconds == NEVER ? NEVER : start + timeout.nanoseconds;
    thread->restart = (struct restart){.ended = *ended, .deadline = deadline, .timeout_result = timeout.result};
    rewind_thread(thread);
}

static void cancel_restart(struct thread *thread) {
    struct restart *restart = &thread->restart;
    if (restart->stage == REWOUND) set_return(thread->id, restart->ended.pc, restart->ended.result);
    restart->stage = NOT_RESTARTING;
}

/* The thread has stopped for `signal`, or for no signal of its own if that is 0. A signal that the thread does not
 * ignore would have interrupted the call without the watcher too. */
void restart_unless_signalled(struct thread *thread, int signal) {
    struct ended_call ended;
    if (thread->restart.stage == REWOUND) {
        if (signal && !is_ignored(thread->id, signal)) cancel_restart(thread);
    } else if (read_ended_call(thread, &ended) && is_interruption(ended.result)) {
        if (!signal || is_ignored(thread->id, signal)) begin_restart(thread, &ended);
    }
}

/* A job-control stop makes these calls fail in any process. Without its number, the call is not taken for one that
 * the SIGCONT after the stop has interrupted. */
void keep_interruption(struct thread *thread) {
    cancel_restart(thread);
    struct ended_call ended;
    if (read_ended_call(thread, &ended) && ended.result == -EINTR) set_call_number(thread->id, -1);
}

/* The thread has stopped at the entry or the exit of a system call. */
void follow_restarted_call(struct thread *thread) {
    struct restart *restart = &thread->restart;
    if (restart->stage == NOT_RESTARTING) return;
    struct call_stop stop = read_call_stop(thread->id);
    if (stop.kind == AT_ENTRY) {
        restart->stage = IN_CALL;
        return;
    }
    restart->stage = NOT_RESTARTING;
    /* A second connect() reports its own timeout differently from the first. */
    bool has_connect_timed_out = restart->ended.call.number == SYS_connect && stop.result == -EALREADY;
    bool is_interrupted = is_interruption(stop.result);
    if (has_connect_timed_out || (is_interrupted && time_on(CLOCK_MONOTONIC) >= restart->deadline))
        set_return(thread->id, restart->ended.pc, restart->timeout_result);
    else if (is_interrupted)
        rewind_thread(thread);
}

static bool are_siblings(const struct thread *one, const struct thread *other) {
    return one != other && one->process == other->process;
}

/* An ignored signal may have woken another thread while this one was stopped. If this one went on and took the signal
 * first, the other would return EINTR without a stop. So each thread that is awake is made to stop. */
void stop_woken_siblings(const struct thread *thread) {
    const struct thread *sibling = threads;
    while (sibling && !are_siblings(thread, sibling)) sibling = sibling->next;
    if (!sibling) return;
    char *status = read_proc(thread->id, "status");
    uint64_t pending = signal_set(status, "\nShdPnd:") & ignored_signals(status);
    free(status);
    for (; pending && sibling; sibling = sibling->next) {
        if (!are_siblings(thread, sibling)) continue;
        status = read_proc(sibling->id, "status");
        if (strstr(status, "\nState:\tR")) ptrace(PTRACE_INTERRUPT, sibling->id, NULL, NULL);
        free(status);
    }
}

/* Interrupts each restarted call whose time is up. Returns the earliest deadline of any restarted call. */
uint64_t interrupt_overdue_calls(void) {
    uint64_t earliest = NEVER;
    for (const struct thread *thread = threads; thread; thread = thread->next) {
        if (thread->restart.stage != IN_CALL) continue;
        uint64_t deadline = thread->restart.deadline;
        if (deadline <= time_on(CLOCK_MONOTONIC))
            ptrace(PTRACE_INTERRUPT, thread->id, NULL, NULL);
        else if (deadline < earliest)
            earliest = deadline;
    }
    return earliest;
}

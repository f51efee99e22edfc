/* Disturbs the scheduler for `stress: threads`, by putting threads to sleep where they lock, unlock, allocate and free.
 *
 * The idea is that of rr's chaos mode: starve one thread at a time, and add frequent short delays. No signal is sent,
 * so no system call of the program fails with EINTR. Each kind of sleep is followed by a pause in which there is none
 * of that kind, so the sleeps cannot add up to a hang even if every one of them is made under a lock. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define NEXT(name) (next_##name ? next_##name : (next_##name = dlsym(RTLD_NEXT, #name)))

/* All times are in microseconds. Linux lets a sleep last longer by its timer slack. */
enum { TIMER_SLACK = 50, LONGEST_DELAY = 200, SHORTEST_STARVATION = 1000, STARVATION_DOUBLINGS = 12 };
enum { STAY_AFTER_A_CRASH = 500000 };
/* Delays take at most one part in this many of the time, and starvation likewise. */
enum { DELAY_SHARE = 2, STARVATION_SHARE = 5 };
/* One call in this many is a chance to sleep. Allocations are so frequent that they would crowd out the locks. */
enum { LOCK_ODDS = 4, HEAP_ODDS = 8, STARVATION_ODDS = 16 };

extern bool crash_recorder_is_dying(void) __attribute__((weak));

static _Atomic uint64_t threaded_since, next_delay, next_starvation;
static PER_THREAD uint64_t random_state;
static char notes[4096], runtime_line[64];

static void *(*next_malloc)(size_t);
static void (*next_free)(void *);
static int (*next_pthread_mutex_lock)(pthread_mutex_t *);
static int (*next_pthread_mutex_unlock)(pthread_mutex_t *);
static int (*next_pthread_rwlock_unlock)(pthread_rwlock_t *);
static int (*next_pthread_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static uint64_t random_below(uint64_t limit) {
    if (!random_state) random_state = now() ^ (uintptr_t)&random_state;
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (random_state >> 33) % limit;
}

static bool is_dying(void) { return crash_recorder_is_dying && crash_recorder_is_dying(); }

/* A bare system call is no cancellation point. */
static void sleep_for(uint64_t length) {
    struct timespec span = {(time_t)(length / 1000000), (long)(length % 1000000 * 1000)};
    syscall(SYS_nanosleep, &span, NULL);
}

/* Sleeps unless it is too soon after the last sleep of this kind. */
static void sleep_in_turn(_Atomic uint64_t *next_turn, uint64_t time, uint64_t length, uint64_t share) {
    uint64_t turn = *next_turn;
    if (time < turn || !atomic_compare_exchange_strong(next_turn, &turn, time + (length + TIMER_SLACK) * share)) return;
    sleep_for(length);
    /* Another thread has crashed meanwhile. This one stays, so that the watcher finds it where it was at the time. */
    if (is_dying()) sleep_for(STAY_AFTER_A_CRASH);
}

static void disturb(uint64_t odds) {
    uint64_t since = threaded_since;
    if (!since || random_below(odds) || is_dying()) return;
    int saved = errno;
    uint64_t time = now();
    if (random_below(STARVATION_ODDS)) {
        sleep_in_turn(&next_delay, time, random_below(LONGEST_DELAY), DELAY_SHARE);
    } else {
        uint64_t length = (uint64_t)SHORTEST_STARVATION << random_below(STARVATION_DOUBLINGS);
        /* The run may end at any moment, so only the time that has passed can pay for a long sleep. */
        if (length <= SHORTEST_STARVATION + (time - since) / STARVATION_SHARE)
            sleep_in_turn(&next_starvation, time, length, STARVATION_SHARE);
    }
    errno = saved;
}

/* Confirms the stress as worker/stress_notes.py describes, for the runtime that the worker has named. */
static void confirm(void) {
    if (!*notes || !*runtime_line) return;
    int saved = errno;
    long file = syscall(SYS_openat, AT_FDCWD, notes, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0) {
        syscall(SYS_write, file, runtime_line, strlen(runtime_line));
        syscall(SYS_close, file);
    }
    errno = saved;
}

EXPORTED bool crash_scheduler_is_disturbing(void) { return threaded_since != 0; }

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    uint64_t never = 0;
    if (atomic_compare_exchange_strong(&threaded_since, &never, now())) confirm();
    return NEXT(pthread_create)(thread, attributes, run, argument);
}

EXPORTED int pthread_mutex_lock(pthread_mutex_t *mutex) {
    disturb(LOCK_ODDS);
    return NEXT(pthread_mutex_lock)(mutex);
}

/* Python gives up its GIL through this call too, so a thread sleeps just as it enters code that runs without it. */
EXPORTED int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    int result = NEXT(pthread_mutex_unlock)(mutex);
    disturb(LOCK_ODDS);
    return result;
}

EXPORTED int pthread_rwlock_unlock(pthread_rwlock_t *lock) {
    int result = NEXT(pthread_rwlock_unlock)(lock);
    disturb(LOCK_ODDS);
    return result;
}

EXPORTED void *malloc(size_t size) {
    disturb(HEAP_ODDS);
    return NEXT(malloc)(size);
}

EXPORTED void free(void *block) {
    static PER_THREAD volatile bool is_looking_up;
    if (!next_free) {
        if (is_looking_up) return; /* dlsym frees its last error message, which is then leaked. */
        is_looking_up = true;
        next_free = dlsym(RTLD_NEXT, "free");
        is_looking_up = false;
    }
    next_free(block);
    disturb(HEAP_ODDS);
}

static void forget_threads(void) { threaded_since = 0; }

/* The lookups are made now, because a later dlsym would clear an error that the program has yet to read. */
__attribute__((constructor)) static void start(void) {
    (void)NEXT(malloc);
    free(NULL);
    (void)NEXT(pthread_mutex_lock);
    (void)NEXT(pthread_mutex_unlock);
    (void)NEXT(pthread_rwlock_unlock);
    (void)NEXT(pthread_create);
    pthread_atfork(NULL, NULL, forget_threads);
    const char *path = getenv("CRASH_HARNESS_STRESSED"), *runtime = getenv("CRASH_HARNESS_DISTURBED_RUNTIME");
    if (!path || !runtime || strlen(path) >= sizeof notes || strlen(runtime) + 1 >= sizeof runtime_line) return;
    strcpy(notes, path);
    strcat(strcpy(runtime_line, runtime), "\n");
    if (threaded_since) confirm(); /* Another library's constructor has started a thread. */
}

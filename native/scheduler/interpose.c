/* Stands in for the functions that lock, unlock, allocate and free, which are the moments to disturb a thread at. */
#include "scheduler.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define CALLER ((uintptr_t)__builtin_return_address(0))
#define NEXT(name)                                               \
    ({                                                           \
        if (!next_##name) next_##name = dlsym(RTLD_NEXT, #name); \
        next_##name;                                             \
    })

/* Allocations are so frequent that with the same odds they would crowd out the locks. */
enum { LOCK_ODDS = 4, HEAP_ODDS = 8 };

static _Atomic uint64_t threaded_since;
static char notes[4096], runtime_line[64];

static void *(*next_malloc)(size_t);
static void *(*next_realloc)(void *, size_t);
static void (*next_free)(void *);
static int (*next_pthread_mutex_lock)(pthread_mutex_t *);
static int (*next_pthread_mutex_unlock)(pthread_mutex_t *);
static int (*next_pthread_rwlock_unlock)(pthread_rwlock_t *);
static int (*next_pthread_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

static void disturb(uintptr_t site, uint64_t odds) {
    uint64_t since = threaded_since;
    if (!since || is_dying()) return;
    int saved = errno;
    delay(site, odds, since);
    errno = saved;
}

static void disturb_after_unlock(uintptr_t site) {
    if (threaded_since && !is_dying() && !meet(site)) disturb(site, LOCK_ODDS);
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
    disturb(CALLER, LOCK_ODDS);
    return NEXT(pthread_mutex_lock)(mutex);
}

/* Python gives up its GIL through this call too, so a thread is held just as it enters code that runs without it. */
EXPORTED int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    int result = NEXT(pthread_mutex_unlock)(mutex);
    disturb_after_unlock(CALLER);
    return result;
}

EXPORTED int pthread_rwlock_unlock(pthread_rwlock_t *lock) {
    int result = NEXT(pthread_rwlock_unlock)(lock);
    disturb_after_unlock(CALLER);
    return result;
}

EXPORTED void *malloc(size_t size) {
    disturb(CALLER, HEAP_ODDS);
    return NEXT(malloc)(size);
}

EXPORTED void *realloc(void *block, size_t size) {
    void *moved = NEXT(realloc)(block, size);
    disturb(CALLER, HEAP_ODDS);
    return moved;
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
    disturb(CALLER, HEAP_ODDS);
}

static void forget_threads(void) { threaded_since = 0; }

/* The lookups are made now, because a later dlsym would clear an error that the program has yet to read. */
__attribute__((constructor)) static void start(void) {
    (void)NEXT(malloc);
    (void)NEXT(realloc);
    free(NULL);
    (void)NEXT(pthread_mutex_lock);
    (void)NEXT(pthread_mutex_unlock);
    (void)NEXT(pthread_rwlock_unlock);
    (void)NEXT(pthread_create);
    delays_prepare();
    pthread_atfork(NULL, NULL, forget_threads);
    const char *path = getenv("CRASH_HARNESS_STRESSED"), *runtime = getenv("CRASH_HARNESS_DISTURBED_RUNTIME");
    if (!path || !runtime || strlen(path) >= sizeof notes || strlen(runtime) + 1 >= sizeof runtime_line) return;
    strcpy(notes, path);
    strcat(strcpy(runtime_line, runtime), "\n");
    if (threaded_since) confirm(); /* Another library's constructor has started a thread. */
}

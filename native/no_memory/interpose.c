/* The C library's allocation functions. operator new, strdup and Rust's default allocator all end up in these.
 *
 * Each function ends in a tail call, so that a checker behind this library still sees who asked for the block. */
#include "no_memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct {
    void *(*malloc)(size_t), *(*calloc)(size_t, size_t), *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t), *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
} next;

static volatile bool was_called;
static PER_THREAD bool is_inside; /* What this library itself allocates, as it walks a stack, is not counted. */

/* Looks up the next allocator, and returns false during that look-up. An older dlsym allocates, but copes if the
 * allocation fails. */
static bool has_next_allocator(void) {
    static bool is_looking;
    if (next.posix_memalign || is_looking) return next.posix_memalign != NULL;
    is_looking = true;
    next.malloc = dlsym(RTLD_NEXT, "malloc");
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
    next.memalign = dlsym(RTLD_NEXT, "memalign");
    next.aligned_alloc = dlsym(RTLD_NEXT, "aligned_alloc");
    next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    return true;
}

/* A request for no bytes never fails: NULL is then a success, and from realloc it means that the block was freed.
 * Inlining this function would put its locals into the callers' frames, and so cost them their tail calls. */
__attribute__((noinline)) bool must_fail(size_t size, uintptr_t caller) {
    if (size == 0 || !table_is_counting() || is_inside) return false;
    struct request request;
    int saved_errno = errno;
    is_inside = true;
    bool fails = may_allocate_for_library(caller) && describe_if_from_library(&request) && table_count(&request, size);
    is_inside = false;
    errno = fails ? ENOMEM : saved_errno;
    return fails;
}

static bool grants(size_t size, uintptr_t caller) { return has_next_allocator() && !must_fail(size, caller); }

EXPORT void *malloc(size_t size) {
    if (!was_called) was_called = true;
    return grants(size, CALLER) ? next.malloc(size) : NULL;
}

EXPORT void *calloc(size_t count, size_t size) {
    return grants(count * size, CALLER) ? next.calloc(count, size) : NULL;
}

EXPORT void *realloc(void *pointer, size_t size) { return grants(size, CALLER) ? next.realloc(pointer, size) : NULL; }

EXPORT void *memalign(size_t alignment, size_t size) {
    return grants(size, CALLER) ? next.memalign(alignment, size) : NULL;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return grants(size, CALLER) ? next.aligned_alloc(alignment, size) : NULL;
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size) {
    return grants(size, CALLER) ? next.posix_memalign(result, alignment, size) : ENOMEM;
}

/* A program may have a malloc of its own, which then comes before this library's. */
static bool is_in_effect(void) {
    void *(*first_malloc)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
    free(first_malloc(1));
    return was_called;
}

static void confirm(const char *file, const char *runtime) {
    int fd = open(file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) return;
    dprintf(fd, "%s\n", runtime);
    close(fd);
}

__attribute__((constructor)) static void start(void) {
    const char *confirmations = getenv("CRASH_HARNESS_STRESSED");
    const char *name = confirmations ? strrchr(confirmations, '/') : NULL;
    if (!name || !is_in_effect()) return;
    char notes[PATH_MAX];
    snprintf(notes, sizeof notes, "%.*s", (int)(name - confirmations), confirmations);
    modules_prepare();
    requests_prepare();
    dlerror(); /* The program must not find our failed look-ups there. */
    bool is_first_process;
    if (!table_open(notes, &is_first_process)) return;
    if (runtime_name()) confirm(confirmations, runtime_name());
    if (!is_first_process) confirm(confirmations, "program"); /* A `run` step may start any runtime too. */
}

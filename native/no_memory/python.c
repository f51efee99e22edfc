/* Puts hooks on Python's own allocator, through which an extension calls PyMem_Malloc, PyObject_Malloc and their kin.
 *
 * Those functions jump straight to the hook, so its return address lies in whoever called them. When the interpreter
 * allocates an object, even for an extension, that address is the interpreter's and the allocation does not count. */
#include "no_memory.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* These are PyMemAllocatorDomain and PyMemAllocatorEx. The raw domain goes to malloc, and needs no hook. */
enum domain { MEMORY_DOMAIN = 1, OBJECT_DOMAIN = 2 };

struct allocator {
    void *context;
    void *(*malloc)(void *, size_t), *(*calloc)(void *, size_t, size_t), *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *);
};

static void *hooked_malloc(void *context, size_t size) {
    struct allocator *next = context;
    return must_fail(size, CALLER) ? NULL : next->malloc(next->context, size);
}

static void *hooked_calloc(void *context, size_t count, size_t size) {
    struct allocator *next = context;
    return must_fail(count * size, CALLER) ? NULL : next->calloc(next->context, count, size);
}

static void *hooked_realloc(void *context, void *pointer, size_t size) {
    struct allocator *next = context;
    return must_fail(size, CALLER) ? NULL : next->realloc(next->context, pointer, size);
}

static void hooked_free(void *context, void *pointer) {
    struct allocator *next = context;
    next->free(next->context, pointer);
}

/* The worker calls this while it has one thread. Any earlier, Python's start-up would replace the hooks. */
EXPORT void crash_no_memory_hook_python(void) {
    static struct allocator originals[OBJECT_DOMAIN + 1];
    const char *chosen = getenv("PYTHONMALLOC");
    if (chosen && strcmp(chosen, "malloc") == 0) return; /* Each allocation would be counted twice. */
    void (*get)(enum domain, struct allocator *) = dlsym(RTLD_DEFAULT, "PyMem_GetAllocator");
    void (*set)(enum domain, struct allocator *) = dlsym(RTLD_DEFAULT, "PyMem_SetAllocator");
    for (enum domain domain = MEMORY_DOMAIN; get && set && domain <= OBJECT_DOMAIN; domain++) {
        get(domain, &originals[domain]);
        set(domain, &(struct allocator){&originals[domain], hooked_malloc, hooked_calloc, hooked_realloc, hooked_free});
    }
}

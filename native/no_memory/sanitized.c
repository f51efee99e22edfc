/* A sanitizer has its own operator new and strdup, which never call malloc. So the build of this library that goes in
 * front of a sanitizer has those too. The usual build must not, or it would displace a library's own operator new. */
#include "no_memory.h"

#ifdef BEFORE_A_SANITIZER

#include <dlfcn.h>
#include <string.h>

static void *next_function(void **known, const char *name) {
    if (!*known) *known = dlsym(RTLD_NEXT, name);
    return *known;
}

/* Returns NULL if the C++ library was loaded privately, and operator new then never fails. */
static void (*bad_alloc_thrower(void))(void) {
    static void *thrower;
    return next_function(&thrower, "_ZSt17__throw_bad_allocv");
}

#define THROWING_NEW(name)                                                         \
    EXPORT void *name(size_t size) {                                               \
        static void *next;                                                         \
        if (bad_alloc_thrower() && must_fail(size, CALLER)) bad_alloc_thrower()(); \
        return ((void *(*)(size_t))next_function(&next, #name))(size);             \
    }

#define NOTHROW_NEW(name)                                                                 \
    EXPORT void *name(size_t size, const void *tag) {                                     \
        static void *next;                                                                \
        if (must_fail(size, CALLER)) return NULL;                                         \
        return ((void *(*)(size_t, const void *))next_function(&next, #name))(size, tag); \
    }

THROWING_NEW(_Znwm)
THROWING_NEW(_Znam)
NOTHROW_NEW(_ZnwmRKSt9nothrow_t)
NOTHROW_NEW(_ZnamRKSt9nothrow_t)

EXPORT char *strdup(const char *text) {
    static void *next;
    if (must_fail(strlen(text) + 1, CALLER)) return NULL;
    return ((char *(*)(const char *))next_function(&next, "strdup"))(text);
}

#endif

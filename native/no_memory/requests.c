/* Decides from the stack whether an allocation is made by the library under test.
 *
 * Read from the allocator outwards, such a stack has helpers like strdup and operator new, then the frames of
 * libraries, and then whatever called those. The runtime's allocations never count, even when the library has called
 * the runtime: a crash on that path would be the runtime's bug. */
#include "no_memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unwind.h>

enum { CALLERS_IN_A_SITE = 6, DEEPEST_WALK = 64 };

/* These functions of the C library report a failed allocation to their callers. Some of the others crash on one. */
static const char *const helper_names[] = {
    "strdup",  "strndup",  "wcsdup", "asprintf", "__asprintf_chk", "vasprintf",    "__vasprintf_chk",
    "getline", "getdelim", "fopen",  "fdopen",   "realpath",       "reallocarray",
};
enum { HELPER_COUNT = sizeof helper_names / sizeof *helper_names };
static uintptr_t helpers[HELPER_COUNT];

/* A walk may hold the loader's lock, for which a child that is forked at that moment would wait for ever. */
static pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void before_fork(void) { pthread_rwlock_wrlock(&fork_lock); }

static void after_fork_in_parent(void) { pthread_rwlock_unlock(&fork_lock); }

static void after_fork_in_child(void) {
    fork_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

void requests_prepare(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    for (int index = 0; index < HELPER_COUNT; index++)
        helpers[index] = (uintptr_t)dlsym(RTLD_NEXT, helper_names[index]);
}

static bool is_helper(uintptr_t function) {
    for (int index = 0; index < HELPER_COUNT; index++)
        if (helpers[index] == function) return true;
    return false;
}

/* This spares most of the runtime's own allocations a walk. */
bool may_allocate_for_library(uintptr_t caller) {
    enum role role = module_at(caller).role;
    return role == UNDER_TEST || role == DEPENDENCY || role == C_LIBRARY || role == CXX_LIBRARY;
}

struct walk {
    struct request *request;
    int depth, library_frames;
    bool is_inside_c_library; /* The outermost frame of the C library so far is none of the helpers. */
    bool counts;
};

static void add_caller(struct walk *walk, uintptr_t code, struct module module) {
    static const uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
    struct request *request = walk->request;
    if (request->caller_count < MOST_CALLERS) request->callers[request->caller_count++] = code;
    if (walk->library_frames <= CALLERS_IN_A_SITE)
        request->site = (request->site + code - module.start) * odd_multiplier + (module.end - module.start);
}

/* Returns whether the walk should go on. */
static bool follow(struct walk *walk, uintptr_t code, uintptr_t function) {
    struct module module = module_at(code);
    switch (module.role) {
    case HARNESS:
        return walk->request->caller_count == 0 || walk->library_frames > 0;
    case C_LIBRARY:
        if (walk->library_frames == 0) walk->is_inside_c_library = !is_helper(function);
        break;
    case CXX_LIBRARY:
        break;
    case UNDER_TEST:
    case DEPENDENCY:
        if (walk->is_inside_c_library) return false;
        walk->library_frames++;
        walk->counts |= module.role == UNDER_TEST;
        break;
    case BRIDGE:
        walk->counts = walk->library_frames > 0;
        return false;
    case RUNTIME:
        return false;
    /* A standard module's libraries are the runtime's. An initialiser may be theirs too, and cannot report an error. */
    case RUNTIME_MODULE:
    case LOADER:
        return walk->counts = false;
    }
    add_caller(walk, code, module);
    return true;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *boxed) {
    struct walk *walk = boxed;
    uintptr_t code = _Unwind_GetIP(context);
    bool goes_on = code && ++walk->depth < DEEPEST_WALK && follow(walk, code, _Unwind_GetRegionStart(context));
    return goes_on ? _URC_NO_REASON : _URC_END_OF_STACK;
}

bool describe_if_from_library(struct request *request) {
    *request = (struct request){0};
    struct walk walk = {.request = request};
    if (pthread_rwlock_tryrdlock(&fork_lock) != 0) return false;
    _Unwind_Backtrace(visit_frame, &walk);
    pthread_rwlock_unlock(&fork_lock);
    request->site = request->site >> 1 | 1;
    return walk.counts;
}

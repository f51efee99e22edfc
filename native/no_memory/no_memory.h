/* The library behind `stress: no-memory` on Linux. It counts the allocations of the library under test by their call
 * sites, and fails the one that the harness has chosen. Every other request goes on to the next allocator unchanged. */
#ifndef CRASH_NO_MEMORY_H
#define CRASH_NO_MEMORY_H

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#define CALLER ((uintptr_t)__builtin_return_address(0))

enum { MOST_CALLERS = 16 };

/* `site` is a digest of the nearest callers' offsets in their files, so it is the same in each run. It is never 0. */
struct request {
    uint64_t site;
    uintptr_t callers[MOST_CALLERS];
    int caller_count;
};

/* modules.c */
enum role {
    UNDER_TEST,
    DEPENDENCY,     /* The runtime was started with this library, which the library under test may use too. */
    C_LIBRARY,      /* Only a few of its functions hand a failed allocation on to their callers. */
    CXX_LIBRARY,    /* It turns a failed allocation into std::bad_alloc. */
    RUNTIME,        /* This is the interpreter, the JVM, Node, a system's program or generated code. */
    RUNTIME_MODULE, /* This is part of Python's standard library or of the JDK. */
    BRIDGE,         /* This calls whichever C function a step names. */
    LOADER,
    HARNESS,
};

struct module {
    uintptr_t start, end;
    enum role role;
};

void modules_prepare(void);
struct module module_at(uintptr_t code);
const char *runtime_name(void);
const char *program_path(void);

/* requests.c */
void requests_prepare(void);
bool may_allocate_for_library(uintptr_t caller);
bool describe_if_from_library(struct request *request);

/* table.c */
bool table_open(const char *notes, bool *is_first_process);
bool table_is_counting(void);
bool table_count(const struct request *request, size_t size);

/* interpose.c */
bool must_fail(size_t size, uintptr_t caller);

#endif

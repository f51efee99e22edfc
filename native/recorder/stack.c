/* Stack walking, and the spare stacks that let a handler run after a stack overflow. */
#include "recorder.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <unwind.h>
#endif

enum { HANDLER_FRAMES = 16, SIGNAL_STACK_SIZE = 256 * 1024 };

/* Static, so that the frames found so far survive a fault in the middle of a walk. */
static void *frames[MAX_FRAMES + HANDLER_FRAMES];
static uintptr_t walk_start, wild_caller, leaf_caller;

/* Reads memory through the kernel, where a bad address is an error and not a fault. */
bool peek(uintptr_t address, void *into, size_t size) {
    int ends[2];
    if (pipe(ends) != 0) return false;
    bool ok = write(ends[1], (const void *)address, size) == (ssize_t)size && read(ends[0], into, size) > 0;
    close(ends[0]);
    close(ends[1]);
    return ok;
}

#ifdef __GLIBC__

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *filled) {
    size_t *count = filled;
    frames[(*count)++] = (void *)_Unwind_GetIP(context);
    return *count < sizeof frames / sizeof *frames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* The unwinder is linked in. glibc's backtrace() would load the system's libgcc_s, and a library that ships a
 * newer one would then get that instead. */
static void collect_frames(void) {
    size_t count = 0;
    _Unwind_Backtrace(add_frame, &count);
}

/* The first walk sets up the unwinder's tables, which a handler must not do. */
void unwind_prepare(void) { collect_frames(); }

static void walk(struct machine *machine) {
    if (wild_caller) {
        /* No unwind table covers a wild pc. Undo the call in the context that the unwinder is about to read. */
        *machine->pc = wild_caller - 1;
        if (!machine->link) *machine->sp += sizeof(uintptr_t);
    }
    walk_start = *machine->pc;
    collect_frames();
}

#else

void unwind_prepare(void) {}

/* Drops arm64 pointer authentication bits. */
static uintptr_t plain(uintptr_t address) { return address & (((uintptr_t)1 << 47) - 1); }

static void walk(struct machine *machine) {
    walk_start = *machine->pc | 1; /* only a marker for put_frames, and never 0 */
    frames[0] = (void *)walk_start;
    wild_caller = plain(wild_caller);
    if (!wild_caller) leaf_caller = plain(machine->link);
    uintptr_t fp = machine->fp, saved[2];
    for (int count = 1; count < MAX_FRAMES && peek(fp, saved, sizeof saved); fp = saved[0]) {
        frames[count++] = (void *)plain(saved[1]);
        if (saved[0] <= fp) break;
    }
}

#endif

void unwind(struct machine *machine, bool pc_is_wild) {
    memset(frames, 0, sizeof frames);
    wild_caller = leaf_caller = 0;
    if (pc_is_wild) {
        wild_caller = machine->link;
        if (!wild_caller) peek(*machine->sp, &wild_caller, sizeof wild_caller);
    }
    walk(machine);
}

/* The callers of the interrupted function, innermost first. */
void put_frames(void) {
    if (wild_caller) put_field("frame", wild_caller);
    if (leaf_caller) put_field("link", leaf_caller);
    size_t index = 0, count = sizeof frames / sizeof *frames;
    while (index < HANDLER_FRAMES && (uintptr_t)frames[index] != walk_start) index++;
    if (index == HANDLER_FRAMES) return;
    while (++index < count && frames[index]) put_field("frame", (uintptr_t)frames[index]);
}

void *signal_stack_create(void) {
    void *memory = mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    return memory;
}

void signal_stack_destroy(void *stack) {
    stack_t current;
    /* A runtime that has replaced or disabled the stack may have unmapped it too. */
    if (sigaltstack(NULL, &current) != 0 || current.ss_sp != stack || current.ss_flags) return;
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE, .ss_size = SIGNAL_STACK_SIZE}, NULL);
    munmap(stack, SIGNAL_STACK_SIZE);
}

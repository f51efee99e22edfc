/* Signal contexts, threads and memory maps on Linux. */
#include "recorder.h"

#ifdef __linux__

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

void platform_prepare(void) {}

uintptr_t platform_thread_id(void) { return (uintptr_t)syscall(SYS_gettid); }

#if defined(__x86_64__)

enum { GENERAL_PROTECTION = 13, STACK_SEGMENT = 12, PAGE_FAULT = 14, WRITE_BIT = 2, FETCH_BIT = 16 };

struct machine platform_machine(void *context) {
    greg_t *r = ((ucontext_t *)context)->uc_mcontext.gregs;
    const char *access = r[REG_ERR] & FETCH_BIT ? "execute" : r[REG_ERR] & WRITE_BIT ? "write" : "read";
    return (struct machine){
        .pc = (uintptr_t *)&r[REG_RIP],
        .sp = (uintptr_t *)&r[REG_RSP],
        .fp = (uintptr_t)r[REG_RBP],
        .access = r[REG_TRAPNO] == PAGE_FAULT ? access : NULL,
        .address_withheld = r[REG_TRAPNO] == GENERAL_PROTECTION || r[REG_TRAPNO] == STACK_SEGMENT,
    };
}

void platform_put_registers(void *context) {
    static const char *const names[] = {"r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15",
                                        "rdi", "rsi", "rbp", "rbx", "rdx", "rax", "rcx"};
    for (size_t index = 0; index < sizeof names / sizeof *names; index++) {
        put("register ");
        put_field(names[index], (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[index]);
    }
}

#elif defined(__aarch64__)

enum { SYNDROME_RECORD = 0x45535201, DATA_ABORT = 0x24, INSTRUCTION_ABORT = 0x20, WRITE_BIT = 64 };

/* The kernel appends tagged records to the context; one of them holds the exception syndrome. */
static const char *access_of(mcontext_t *state) {
    struct extra { uint32_t tag, size; uint64_t syndrome; } *extra = (void *)state->__reserved;
    while (extra->size && extra->tag != SYNDROME_RECORD) extra = (void *)((char *)extra + extra->size);
    if (!extra->size) return NULL;
    unsigned class = extra->syndrome >> 26 & 0x3f;
    if (class == DATA_ABORT) return extra->syndrome & WRITE_BIT ? "write" : "read";
    return class == INSTRUCTION_ABORT ? "execute" : NULL;
}

struct machine platform_machine(void *context) {
    mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
    return (struct machine){
        .pc = (uintptr_t *)&state->pc,
        .sp = (uintptr_t *)&state->sp,
        .fp = state->regs[29],
        .link = state->regs[30],
        .access = access_of(state),
    };
}

void platform_put_registers(void *context) {
    for (int index = 0; index < 31; index++) {
        put("register ");
        put_field((char[]){'x', '0' + index / 10, '0' + index % 10, 0}, ((ucontext_t *)context)->uc_mcontext.regs[index]);
    }
}

#else
#error "the crash recorder supports x86-64 and arm64"
#endif

void platform_put_thread(void) {
    char name[17] = {0};
    prctl(PR_GET_NAME, name);
    put_field("thread", platform_thread_id());
    put(platform_thread_id() == (uintptr_t)getpid() ? "main " : "name ");
    put(name);
    put("\n");
}

/* Read now rather than asked of the loader, whose lock the dying program may hold. */
void platform_put_memory_map(uintptr_t address, uintptr_t sp) {
    (void)address, (void)sp;
    put_file("/proc/self/maps");
}

/* The supervisor lists the threads and signals each one itself. */
void platform_sample_other_threads(void) {}

/* Called in the supervisor. A thread that blocks the signal has its mask changed first, where ptrace is allowed. */
EXPORT void crash_recorder_sample(int pid, int thread, bool blocked) {
    if (blocked && ptrace(PTRACE_SEIZE, thread, NULL, NULL) == 0) {
        uint64_t mask = ~((uint64_t)1 << (SAMPLE_SIGNAL - 1));
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
        waitpid(thread, NULL, __WALL);
        ptrace(PTRACE_SETSIGMASK, thread, (void *)sizeof mask, &mask);
        syscall(SYS_tgkill, pid, thread, SAMPLE_SIGNAL);
        ptrace(PTRACE_DETACH, thread, NULL, NULL);
    } else {
        syscall(SYS_tgkill, pid, thread, SAMPLE_SIGNAL);
    }
}

#endif

/* Reading a stopped thread: its registers, its memory and its files in /proc. */
#include "watcher.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <time.h>

/* False if the thread has gone, or is a 32-bit one. */
static bool read_register_set(pid_t thread, long kind, void *into, size_t size) {
    struct iovec space = {into, size};
    return ptrace(PTRACE_GETREGSET, thread, (void *)kind, &space) == 0 && space.iov_len == size;
}

#if defined(__x86_64__)

bool read_registers(pid_t thread, struct registers *registers) {
    struct user_regs_struct r;
    if (!read_register_set(thread, NT_PRSTATUS, &r, sizeof r)) return false;
    *registers = (struct registers){
        .values = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp,
                   r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip},
        .syscall = (long)r.orig_rax,
    };
    return true;
}

#else

bool read_registers(pid_t thread, struct registers *registers) {
    struct user_regs_struct r;
    if (!read_register_set(thread, NT_PRSTATUS, &r, sizeof r)) return false;
    memcpy(registers->values, r.regs, sizeof r.regs);
    registers->values[SP] = r.sp;
    registers->values[PC] = r.pc;
    /* The kernel forgets a call's number once a signal is due, but x8 still holds it next to an `svc #0`. */
    enum { SVC = 0xd4000001u };
    uint32_t around[2] = {0};
    read_memory(thread, r.pc - sizeof *around, around, sizeof around);
    registers->syscall = around[0] == SVC || around[1] == SVC ? (long)r.regs[8] : -1;
    return true;
}

#endif

/* Returns how much could be read before the first page that cannot. */
size_t read_memory(pid_t thread, uint64_t address, void *into, size_t size) {
    struct iovec local = {into, size};
    struct iovec remote = {(void *)address, size};
    ssize_t done = process_vm_readv(thread, &local, 1, &remote, 1, 0);
    return done < 0 ? 0 : (size_t)done;
}

/* The whole file, or empty text if it cannot be read. The caller frees it. */
char *read_proc(pid_t thread, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    bool has_text = file && getdelim(&text, &capacity, '\0', file) > 0;
    if (file) fclose(file);
    if (has_text) return text;
    free(text);
    return strdup("");
}

/* The last number on a line of /proc/PID/status, or 0. `key` is like "\nTgid:". */
long status_field(const char *status, const char *key) {
    const char *at = strstr(status, key);
    long value = 0;
    if (!at) return 0;
    for (at += strlen(key); *at == '\t' || *at == ' ';) {
        char *end;
        value = strtol(at, &end, 10);
        if (end == at) break;
        at = end;
    }
    return value;
}

/* The calls in which a crash handler waits for another thread or process to end things. */
bool is_waiting_call(long syscall) {
    static const long waiting[] = {
        SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_ppoll, SYS_pselect6, SYS_rt_sigsuspend, SYS_wait4,
        SYS_waitid, SYS_read,
#ifdef SYS_pause
        SYS_pause, SYS_poll, SYS_select,
#endif
    };
    for (size_t index = 0; index < sizeof waiting / sizeof *waiting; index++)
        if (waiting[index] == syscall) return true;
    return false;
}

uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

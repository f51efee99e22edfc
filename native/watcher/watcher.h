/* The process watcher: traces a command and all its descendants with ptrace, and writes down how they die. Linux only.
 *
 *     crash-watcher DIRECTORY COMMAND...   runs the command; DIRECTORY has the journal, the output and records/
 *     crash-watcher --check                exits with 0 if this machine allows it, and otherwise prints why not
 *
 * CRASH_HARNESS_PRELOAD becomes the command's LD_PRELOAD, so that those libraries stay out of the watcher.
 *
 * It needs nothing inside the process, so it also sees static programs, cleared environments and replaced signal
 * handlers. It only gathers: harness/diagnose/live/watched.py reads records/<pid>.watch and decides what is a crash.
 */
#ifndef CRASH_WATCHER_H
#define CRASH_WATCHER_H

#define _GNU_SOURCE
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/types.h>

#define TRACE_OPTIONS                                                                                           \
    (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | \
     PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD)

/* Registers are kept in the order of their DWARF numbers, with the program counter last. */
#if defined(__x86_64__)
enum { REGISTER_COUNT = 17, SP = 7, PC = 16 };
#elif defined(__aarch64__)
enum { REGISTER_COUNT = 33, SP = 31, PC = 32 };
#else
#error "the process watcher supports x86-64 and arm64"
#endif

enum { MOST_FAULTS = 16, HANDLER_STACK_BYTES = 256 << 10 };

struct registers {
    uint64_t values[REGISTER_COUNT];
    long syscall; /* negative outside a system call */
};

/* A signal that would end the process, unless a handler deals with it. */
struct fault {
    siginfo_t info;
    struct registers registers;
    uint64_t time;
    uint64_t repeats, last_time; /* how often and when it came again with every register the same */
    uint64_t context; /* once the thread ends: where its signal context still lies, if the handler never returned */
    uint64_t cpu_time; /* how long the thread had run by then, in nanoseconds */
    bool is_unsure;    /* once the thread ends: nothing shows whether it had left the handler */
};

struct faults {
    struct fault entries[MOST_FAULTS];
    size_t count;
};

/* tracee.c: reading a stopped thread */
bool read_registers(pid_t thread, struct registers *registers);
bool is_same_place(const struct registers *one, const struct registers *other);
uint64_t blocked_signals(pid_t thread);
uint64_t signal_bit(int number);
char *read_and_close(FILE *file);
char *read_proc(pid_t thread, const char *name);
char *read_proc_link(pid_t thread, const char *name);
long status_field(const char *status, const char *key);
pid_t process_of(pid_t thread);
uint64_t cpu_time_of(pid_t thread);
const char *readable_mapping_from(const char *maps, uint64_t address, uint64_t *start, uint64_t *end);
bool is_waiting_call(long syscall);
uint64_t now(void);

/* access.c: reading a process's memory */
void keep_access(pid_t thread);
void drop_access(pid_t process);
bool is_readable(pid_t thread);
size_t read_memory(pid_t thread, uint64_t address, void *into, size_t size);
char *read_maps(pid_t thread);
char *read_program(pid_t thread);

/* handlers.c: following a thread whose memory cannot be read */
enum handling { LEFT_HANDLER, IN_HANDLER, MAY_BE_IN_HANDLER };
void start_following(pid_t thread, const struct registers *registers);
void note_repeated_fault(pid_t thread);
int follow_stop(pid_t thread, int status);
void resume(pid_t thread, int signal);
enum handling handling_of(pid_t thread, const struct fault *fault);
void stop_following(pid_t thread);

/* faults.c */
bool is_fault_signal(int number);
void remember_fault(pid_t thread);
struct faults take_unresolved_faults(pid_t thread, const struct registers *registers, int status);
int fault_that_led_to_exec(pid_t thread, pid_t former_thread);
void forget_faults(pid_t thread);

/* dump.c */
bool has_flag_file(const char *name);
void dump_sample(pid_t thread);
void dump_ending(pid_t thread, int status);
void dump_death(pid_t thread, int number);

/* disks.c */
void look_at_disks(pid_t thread, const struct faults *faults);

/* exec.c */
void cover_new_program(pid_t thread);

/* sanitizer.c */
bool may_have_printed_report(const char *output, size_t size);
bool may_have_sanitizer(pid_t thread);
char *find_sanitizer_report(pid_t thread, const char *maps);

/* handover.c */
int listen_for_tracers(void);
void answer_tracer(int listener);
bool hand_over_if_asked(int listener, pid_t thread, int signal);

#endif

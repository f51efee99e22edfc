/* The warden seals a command, so that code which is called with odd arguments cannot harm the machine by accident.
 *
 *     crash-warden HARNESS_PID DIRECTORY JOURNAL MEMORY PROCESSES THREADS FILE_SIZE DIRECTORY_SIZE COMMAND...
 *
 * The warden stays outside the seal as the command's parent, holds all its descendants to the caps, and ends as the
 * command did. Sizes are in bytes, and DIRECTORY must hold no symbolic link. Each variable arrives with an extra first
 * character, so that LD_PRELOAD and its like affect only the command. The caller is crash_harness/execute/seal.py.
 *
 * On Linux, the warden notes in JOURNAL what it refuses, unless that path is empty.
 *
 * On Linux, Landlock and a seccomp filter make the seal. On macOS the command itself begins with sandbox-exec. */
#ifndef CRASH_WARDEN_H
#define CRASH_WARDEN_H

#define _GNU_SOURCE

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct seal {
    const char *directory, *journal;
    uint64_t memory, processes, threads, file_size, directory_size;
};

struct process {
    pid_t id, parent;
};

enum { MOST_LISTED = 4096 };

/* The warden's descendants, parents first. */
struct family {
    size_t count;
    struct process members[MOST_LISTED];
};

struct usage {
    uint64_t memory; /* This leaves out the pages of files, which the system can take back. */
    uint64_t threads;
};

/* main.c */
extern struct seal seal;
_Noreturn void give_up(const char *what);
_Noreturn void become_command(char **command);

/* caps.c */
void set_resource_limits(void);
int enforce_caps(void);
void kill_descendants(void);

/* linux.c or macos.c */
pid_t start_sealed(char **command, int *listener);
void list_descendants(struct family *family);
struct usage usage_of(pid_t process);
uint64_t share_of_memory(pid_t process);

#ifdef __linux__

/* This has the layout of the kernel's seccomp_notif, which older headers lack. */
struct call {
    uint64_t id;
    pid_t thread;
    uint32_t flags;
    int number;
    uint32_t architecture;
    uint64_t address, arguments[6];
};

/* A judge returns one of these two, or the error with which the call must fail. */
enum { GO_AHEAD = 0, DONE_FOR_THE_CALLER = -1 };
typedef int judge(const struct call *call);

/* linux.c */
const char *read_proc(pid_t thread, const char *name);
int64_t number_after(const char *text, const char *label);
size_t read_memory(pid_t thread, uint64_t address, void *into, size_t size);

/* landlock.c */
bool landlock_covers_signals(void);
void enter_landlock(void);

/* filter.c */
int install_filter(void);
void answer_call(int listener);

/* forks.c */
judge judge_fork, judge_clone3;

/* journal.c */
void note_refusal(void);
judge judge_internet_socket, judge_never, note_first_path, note_second_path;

/* messages.c */
judge judge_message, judge_messages;

/* metadata.c */
judge judge_path, judge_link, judge_descriptor, judge_path_at, judge_flags_third, judge_flags_fourth, judge_flags_fifth;

/* targets.c */
judge judge_first_id, judge_second_id, judge_prlimit, judge_kill, judge_pidfd, judge_owner, judge_owner_record;

#endif

#endif

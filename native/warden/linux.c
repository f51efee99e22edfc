/* Starts the command inside the seal on Linux, and finds and measures the warden's descendants through /proc. */
#include "warden.h"

#ifdef __linux__

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORTEST_SLICE_NS = 100000 };

/* Root keeps only its access to other users' files, which Landlock then limits to reading. Docker gives root only the
 * first of these two. Under no_new_privs, executing a program brings none of the others back. */
static void drop_capabilities(void) {
    const uint32_t kept = 1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[2];
    if (syscall(SYS_capget, &header, held) != 0) give_up("cannot read the capabilities");
    struct __user_cap_data_struct wanted[2] = {
        {held[0].effective & kept, held[0].permitted & kept, held[0].inheritable & kept},
    };
    if (syscall(SYS_capset, &header, wanted) != 0) give_up("cannot drop the capabilities");
}

/* If a container runs out of memory before the cap is reached, the kernel should choose a sealed process. */
static void volunteer_for_the_oom_killer(void) {
    int score = open("/proc/self/oom_score_adj", O_WRONLY);
    if (score < 0) return;
    dprintf(score, "1000");
    close(score);
}

/* Until the warden has taken a call, a signal can interrupt it, and few programs expect that of a fork. From Linux 6.12
 * on, a process with a short time slice gets a core sooner. The record is that of sched_setattr(2). */
static void ask_for_short_time_slices(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } scheduling;
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) != 0) return;
    scheduling.slice_ns = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

/* The child shares the warden's descriptors until it executes the command, and the warden waits until then. That is how
 * the warden gets the filter's listener: sending it would take a call that only the listener can allow. */
pid_t start_sealed(char **command, int *listener) {
    if (access("/proc/thread-self/children", R_OK) != 0) give_up("this kernel's /proc does not list child processes");
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) give_up("cannot adopt orphans");
    int *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) give_up("cannot map memory");
    *shared = -1;
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES | CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
    if (child < 0) give_up("cannot fork");
    if (child == 0) {
        volunteer_for_the_oom_killer();
        drop_capabilities();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) give_up("cannot give up new privileges");
        enter_landlock();
        *shared = install_filter();
        become_command(command);
    }
    *listener = *shared;
    ask_for_short_time_slices();
    return child;
}

static int open_proc(pid_t thread, const char *name) {
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", thread, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* Returns the file's text, which is empty if the thread has gone. The next call overwrites that text. */
const char *read_proc(pid_t thread, const char *name) {
    static char text[1 << 16];
    size_t length = 0;
    int file = open_proc(thread, name);
    if (file >= 0) {
        for (ssize_t got; (got = read(file, text + length, sizeof text - 1 - length)) > 0;) length += (size_t)got;
        close(file);
    }
    text[length] = '\0';
    return text;
}

/* Returns 0 if the text lacks the label. */
int64_t number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    return found ? strtoll(found + strlen(label), NULL, 10) : 0;
}

/* Returns how many bytes could be read before the first unmapped page. */
size_t read_memory(pid_t thread, uint64_t address, void *into, size_t size) {
    int memory = open_proc(thread, "mem");
    if (memory < 0) return 0;
    ssize_t got = pread(memory, into, size, (off_t)address);
    close(memory);
    return got < 0 ? 0 : (size_t)got;
}

static void add_children_of_thread(struct family *family, pid_t parent, pid_t thread) {
    char name[48];
    snprintf(name, sizeof name, "task/%d/children", thread);
    const char *rest = read_proc(parent, name);
    for (char *end; family->count < MOST_LISTED; rest = end) {
        pid_t child = (pid_t)strtol(rest, &end, 10);
        if (child <= 0) return;
        family->members[family->count++] = (struct process){child, parent};
    }
}

static void add_children(struct family *family, pid_t parent) {
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/task", parent);
    DIR *threads = opendir(path);
    if (!threads) return;
    for (struct dirent *entry; (entry = readdir(threads));)
        if (entry->d_name[0] != '.') add_children_of_thread(family, parent, atoi(entry->d_name));
    closedir(threads);
}

void list_descendants(struct family *family) {
    family->count = 0;
    add_children_of_thread(family, getpid(), getpid());
    for (size_t index = 0; index < family->count; index++) add_children(family, family->members[index].id);
}

struct usage usage_of(pid_t process) {
    const char *status = read_proc(process, "status");
    int64_t kibibytes = number_after(status, "\nRssAnon:") + number_after(status, "\nRssShmem:") +
                        number_after(status, "\nVmSwap:") + number_after(status, "\nVmPTE:");
    return (struct usage){(uint64_t)kibibytes << 10, (uint64_t)number_after(status, "\nThreads:")};
}

/* Returns the process's memory, with each page divided among the processes that map it. */
uint64_t share_of_memory(pid_t process) {
    const char *sums = read_proc(process, "smaps_rollup");
    if (!*sums) return usage_of(process).memory; /* The process has made itself unreadable. */
    int64_t kibibytes =
        number_after(sums, "\nPss_Anon:") + number_after(sums, "\nPss_Shmem:") + number_after(sums, "\nSwapPss:");
    return (uint64_t)kibibytes << 10;
}

#endif

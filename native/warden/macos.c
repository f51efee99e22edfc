/* Starts the command on macOS, and finds and measures the warden's descendants through libproc. */
#include "warden.h"

#ifdef __APPLE__

#include <libproc.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_PROCESSES = 32768 };

static pid_t ids[MOST_PROCESSES];

pid_t start_sealed(char **command, int *listener) {
    *listener = -1;
    pid_t child = fork();
    if (child < 0) give_up("cannot fork");
    if (child == 0) become_command(command);
    return child;
}

/* Fills `ids`, and returns how many there are. */
static size_t list_ids(uint32_t kind, pid_t of) {
    int bytes = proc_listpids(kind, (uint32_t)of, ids, sizeof ids);
    return bytes > 0 ? (size_t)bytes / sizeof *ids : 0;
}

/* The parent is left out, because it serves only to correct what Linux reports of memory. */
static void add(struct family *family, pid_t id) {
    if (id <= 0 || id == getpid() || family->count == MOST_LISTED) return;
    for (size_t index = 0; index < family->count; index++)
        if (family->members[index].id == id) return;
    family->members[family->count++] = (struct process){.id = id};
}

static void add_children(struct family *family, pid_t parent) {
    size_t count = list_ids(PROC_PPID_ONLY, parent);
    for (size_t index = 0; index < count; index++) add(family, ids[index]);
}

/* An orphan goes to launchd, so only its session shows that it descends from the warden. */
void list_descendants(struct family *family) {
    pid_t warden = getpid();
    family->count = 0;
    add_children(family, warden);
    size_t count = list_ids(PROC_ALL_PIDS, 0);
    for (size_t index = 0; index < count; index++)
        if (ids[index] > 0 && getsid(ids[index]) == warden) add(family, ids[index]);
    for (size_t index = 0; index < family->count; index++) add_children(family, family->members[index].id);
}

uint64_t share_of_memory(pid_t process) {
    struct rusage_info_v0 use;
    return proc_pid_rusage(process, RUSAGE_INFO_V0, (rusage_info_t *)&use) == 0 ? use.ri_phys_footprint : 0;
}

struct usage usage_of(pid_t process) {
    struct proc_taskinfo task;
    bool is_known = proc_pidinfo(process, PROC_PIDTASKINFO, 0, &task, sizeof task) == (int)sizeof task;
    return (struct usage){share_of_memory(process), is_known ? (uint64_t)task.pti_threadnum : 0};
}

#endif

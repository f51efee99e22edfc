/* Holds the warden's descendants to the caps that the kernel cannot enforce without privileges.
 *
 * A process that passes the cap on memory or threads is killed. Refusing its request instead would make many libraries
 * abort, and that would look like a crash of their own. */
#include "warden.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

/* After each look the warden rests this many times as long as the look took, within the bounds of its schedule. */
enum { REST_FACTOR = 200 };
enum { BLOCK_SIZE = 512, LEAST_FILE_COST = 4096, MOST_OPEN_DIRECTORIES = 32 };

struct schedule {
    void (*look)(void);
    double shortest_rest, longest_rest, due; /* These are in seconds. */
};

static struct family family;
static struct usage usages[MOST_LISTED];
static uint64_t directory_size;

static void lower_limit(int resource, rlim_t most) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0) give_up("cannot read a resource limit");
    if (limit.rlim_max > most) limit.rlim_max = most;
    if (limit.rlim_cur > most || resource == RLIMIT_CORE) limit.rlim_cur = limit.rlim_max;
    if (setrlimit(resource, &limit) != 0) give_up("cannot set a resource limit");
}

void set_resource_limits(void) {
    lower_limit(RLIMIT_FSIZE, seal.file_size);
#ifdef __linux__
    lower_limit(RLIMIT_CORE, 1); /* Where cores are piped to a program, Linux ignores 0 but takes 1 to mean none. */
#else
    lower_limit(RLIMIT_CORE, 0);
#endif
}

void kill_descendants(void) {
    list_descendants(&family);
    for (size_t index = 0; index < family.count; index++) kill(family.members[index].id, SIGKILL);
}

static void end_the_command(const char *what, uint64_t cap) {
    kill_descendants();
    fprintf(stderr, "crash-warden: the run was killed for having more than %llu %s\n", (unsigned long long)cap, what);
}

/* A child of vfork, and the recorder's helper, run in their parent's memory and so report the very same amount. */
static bool mirrors_its_parent(size_t child) {
    for (size_t index = 0; index < child; index++)
        if (family.members[index].id == family.members[child].parent)
            return usages[index].memory == usages[child].memory;
    return false;
}

/* Counts the pages that forks share only once. This is slow, since the kernel walks each process's page tables. */
static uint64_t memory_without_repeats(void) {
    uint64_t total = 0;
    for (size_t index = 0; index < family.count; index++)
        if (!mirrors_its_parent(index)) total += share_of_memory(family.members[index].id);
    return total;
}

static void look_at_processes(void) {
    list_descendants(&family);
    /* macOS cannot refuse a fork, and on Linux a few kinds of helper process are never refused. */
    if (family.count > 2 * seal.processes) {
        end_the_command("processes", seal.processes);
        return;
    }
    struct usage total = {0};
    size_t largest = 0, most_threaded = 0;
    for (size_t index = 0; index < family.count; index++) {
        usages[index] = usage_of(family.members[index].id);
        total.memory += usages[index].memory;
        total.threads += usages[index].threads;
        /* Of two equal processes the younger one is chosen, because its parent may be able to report its death. */
        if (usages[index].memory >= usages[largest].memory) largest = index;
        if (usages[index].threads >= usages[most_threaded].threads) most_threaded = index;
    }
    if (total.threads > seal.threads) kill(family.members[most_threaded].id, SIGKILL);
    if (total.memory <= seal.memory) return;
    if (usages[largest].memory > seal.memory || memory_without_repeats() > seal.memory)
        kill(family.members[largest].id, SIGKILL);
}

static int add_file(const char *path, const struct stat *file, int kind, struct FTW *position) {
    (void)path;
    (void)position;
    uint64_t size = kind == FTW_NS ? 0 : (uint64_t)file->st_blocks * BLOCK_SIZE;
    directory_size += size > LEAST_FILE_COST ? size : LEAST_FILE_COST; /* Empty files use up a disk too. */
    return directory_size > seal.directory_size;
}

static void look_at_directory(void) {
    directory_size = 0;
    nftw(seal.directory, add_file, MOST_OPEN_DIRECTORIES, FTW_PHYS);
    if (directory_size > seal.directory_size) end_the_command("bytes in its directory", seal.directory_size);
}

static double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void look_if_due(struct schedule *schedule) {
    if (seconds_on(CLOCK_MONOTONIC) < schedule->due) return;
    double before = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    schedule->look();
    double rest = REST_FACTOR * (seconds_on(CLOCK_THREAD_CPUTIME_ID) - before);
    if (rest < schedule->shortest_rest) rest = schedule->shortest_rest;
    if (rest > schedule->longest_rest) rest = schedule->longest_rest;
    schedule->due = seconds_on(CLOCK_MONOTONIC) + rest;
}

/* Returns the milliseconds until the next look is due. */
int enforce_caps(void) {
    static struct schedule processes = {look_at_processes, 0.05, 0.25, 0};
    static struct schedule directory = {look_at_directory, 0.5, 10, 0};
    look_if_due(&directory);
    look_if_due(&processes);
    double rest = processes.due - seconds_on(CLOCK_MONOTONIC);
    return rest > 0 ? (int)(rest * 1000) + 1 : 0;
}

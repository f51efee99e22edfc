/* Counts allocations in a file that all processes of a run share, and that outlasts a crash. */
#include "no_memory.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_SITES = 1 << 13, MOST_PROBES = 256, STACK_TEXT_SIZE = 1 << 14 };

struct site {
    _Atomic uint64_t digest, count, first_number;
};

/* crash_harness/worker/allocations.py must agree with this layout. The worker writes `is_paused` and `step`. */
static struct table {
    _Atomic uint64_t is_paused, step, count, unlisted_count, failed_number, failed_size, failed_step, chosen_count;
    struct site sites[MOST_SITES];
    char failed_stack[STACK_TEXT_SIZE]; /* Each line has an offset in hexadecimal, and then its file. */
} *table;

/* A run without a choice fails nothing, and lists the sites. */
static uint64_t chosen_site, chosen_occurrence;

bool table_open(const char *notes, bool *is_first_process) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/allocations", notes) >= (int)sizeof path) return false;
    *is_first_process = access(path, F_OK) != 0;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) return false;
    /* A hole in the file would mean SIGBUS on a full disk. */
    bool has_room = posix_fallocate(fd, 0, sizeof *table) == 0;
    void *mapping = has_room ? mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    close(fd);
    if (mapping == MAP_FAILED) return false;
    char *choice = getenv("CRASH_HARNESS_FAILED_ALLOCATION");
    if (choice) chosen_site = strtoull(choice, &choice, 16);
    if (choice && *choice == ':') chosen_occurrence = strtoull(choice + 1, NULL, 10);
    table = mapping;
    return true;
}

bool table_is_counting(void) { return table && !table->is_paused && !table->failed_number; }

static void count_at_site(uint64_t digest, uint64_t number) {
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        struct site *site = &table->sites[((digest >> 32) + probe) % MOST_SITES];
        uint64_t present = 0;
        if (!atomic_compare_exchange_strong(&site->digest, &present, digest) && present != digest) continue;
        if (site->count++ == 0) site->first_number = number;
        return;
    }
    table->unlisted_count++;
}

static void write_stack(const struct request *request) {
    size_t used = 0;
    for (int index = 0; index < request->caller_count && used < STACK_TEXT_SIZE; index++) {
        Dl_info info;
        struct link_map *image;
        char resolved[PATH_MAX];
        if (!dladdr1((void *)request->callers[index], &info, (void **)&image, RTLD_DL_LINKMAP)) return;
        const char *path = *image->l_name ? image->l_name : program_path();
        if (realpath(path, resolved)) path = resolved;
        uintptr_t offset = request->callers[index] - (uintptr_t)info.dli_fbase;
        used += snprintf(table->failed_stack + used, STACK_TEXT_SIZE - used, "%" PRIxPTR " %s\n", offset, path);
    }
}

/* Returns whether this is the allocation to fail. */
bool table_count(const struct request *request, size_t size) {
    uint64_t number = ++table->count;
    if (!chosen_site) count_at_site(request->site, number);
    if (request->site != chosen_site || ++table->chosen_count != chosen_occurrence) return false;
    write_stack(request);
    table->failed_size = size;
    table->failed_step = table->step;
    table->failed_number = number;
    return true;
}

/* Puts threads to sleep, as rr's chaos mode does: one thread at a time is starved, and short delays are frequent.
 *
 * A race lies in the library, but most locks and allocations are the runtime's. So the library's own calls get an
 * allowance of their own. The first call from each place gets a longer sleep, because lazy set-up races only once. */
#include "scheduler.h"

#include <link.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Linux lets a sleep last longer by its timer slack. */
enum { TIMER_SLACK = 50, LONGEST_DELAY = 200, FIRST_DELAY = 3000, STAY_AFTER_A_CRASH = 500000 };
enum { SHORTEST_STARVATION = 1000, STARVATION_DOUBLINGS = 12, STARVATION_SHARE = 5 };
enum { LIBRARY_ODDS = 2, STARVATION_ODDS = 16 };
enum { MOST_SEGMENTS = 64, SITE_SLOTS = 1 << 14 };

extern bool crash_recorder_is_dying(void) __attribute__((weak));

static struct allowance runtime_delays = {.share = 8};
static struct allowance library_delays = {.share = 4, .credit = 2000};
static struct allowance first_delays = {.share = 8, .credit = 30000};
static struct allowance starvation = {.share = STARVATION_SHARE};

/* This is the code that the process started with. A runtime loads the library later. */
static struct {
    uintptr_t start, size;
} own_code[MOST_SEGMENTS];
static size_t own_code_count;
static atomic_bool was_delayed_at[SITE_SLOTS];

static int note_own_code(struct dl_phdr_info *image, size_t size, void *unused) {
    (void)size, (void)unused;
    for (const ElfW(Phdr) *segment = image->dlpi_phdr; segment < image->dlpi_phdr + image->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || own_code_count == MOST_SEGMENTS) continue;
        own_code[own_code_count].start = image->dlpi_addr + segment->p_vaddr;
        own_code[own_code_count++].size = segment->p_memsz;
    }
    return 0;
}

void delays_prepare(void) { dl_iterate_phdr(note_own_code, NULL); }

static bool is_in_a_library(uintptr_t site) {
    for (size_t index = 0; index < own_code_count; index++)
        if (site - own_code[index].start < own_code[index].size) return false;
    return true;
}

bool is_dying(void) { return crash_recorder_is_dying && crash_recorder_is_dying(); }

/* A bare system call is no cancellation point. */
static void sleep_for(uint64_t length) {
    struct timespec span = {(time_t)(length / 1000000), (long)(length % 1000000 * 1000)};
    syscall(SYS_nanosleep, &span, NULL);
}

static bool sleep_within(struct allowance *allowance, uint64_t length) {
    if (!take_from(allowance, length + TIMER_SLACK)) return false;
    sleep_for(length);
    /* Another thread has crashed meanwhile. This one stays, so that the watcher finds it where it was at the time. */
    if (is_dying()) sleep_for(STAY_AFTER_A_CRASH);
    return true;
}

static void starve(uint64_t threaded_since) {
    uint64_t length = (uint64_t)SHORTEST_STARVATION << random_below(STARVATION_DOUBLINGS);
    /* The run may end at any moment, so only the time that has passed can pay for a long sleep. */
    if (length <= SHORTEST_STARVATION + (now() - threaded_since) / STARVATION_SHARE) sleep_within(&starvation, length);
}

/* Chance picks the first calls too. If every thread slept at each new place, none would overtake another. */
static bool delay_first_call(uintptr_t site) {
    bool is_first = !atomic_exchange(&was_delayed_at[slot_of(site, SITE_SLOTS)], true);
    return is_first && random_below(2) && sleep_within(&first_delays, FIRST_DELAY);
}

/* One in `odds` of the runtime's calls is a chance to sleep. */
void delay(uintptr_t site, uint64_t odds, uint64_t threaded_since) {
    bool is_librarys = is_in_a_library(site);
    if (is_librarys && delay_first_call(site)) return;
    if (random_below(is_librarys ? LIBRARY_ODDS : odds)) return;
    if (random_below(STARVATION_ODDS))
        sleep_within(is_librarys ? &library_delays : &runtime_delays, random_below(LONGEST_DELAY));
    else
        starve(threaded_since);
}

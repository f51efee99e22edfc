/* The clock, the random numbers and the limits that delays and meetings share. */
#include "scheduler.h"

#include <time.h>

static PER_THREAD uint64_t random_state;

uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

uint64_t random_below(uint64_t limit) {
    if (!random_state) random_state = now() ^ (uintptr_t)&random_state;
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (random_state >> 33) % limit;
}

/* Two call sites may share a slot of a table, which only makes the stress a little weaker there. */
size_t slot_of(uintptr_t site, size_t slots) { return (size_t)(site * 0x9e3779b97f4a7c15u >> 40) % slots; }

bool take_from(struct allowance *allowance, uint64_t length) {
    uint64_t time = now(), paid_at = allowance->paid_at;
    if (paid_at > time + allowance->credit * allowance->share) return false;
    uint64_t later = (paid_at > time ? paid_at : time) + length * allowance->share;
    return atomic_compare_exchange_strong(&allowance->paid_at, &paid_at, later);
}

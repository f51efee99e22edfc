/* Holds a thread that has given up a lock until another has done so at the same place, and then lets both go at once.
 *
 * A sleep cannot widen a race that has no lock or allocation inside it. Such a race needs two threads in the same few
 * instructions, and Python's GIL keeps them microseconds apart. A meeting as they give up the GIL closes that gap. */
#include "scheduler.h"

enum { PATIENCE = 150, SITE_SLOTS = 1 << 10, MOST_MISSES = 8, RETRY_ODDS = 64, JITTER_DOUBLINGS = 11 };

static struct allowance waits = {.share = 2, .credit = 5000};
static _Atomic uintptr_t waiting_at;
/* Nobody can come to a place that lies inside another lock, so a place at which meetings fail is seldom tried again. */
static atomic_uchar misses_at[SITE_SLOTS];

/* The two threads must leave at many different distances, since only some of those show the race. */
static void jitter(void) {
    for (volatile uint64_t left = random_below((uint64_t)1 << random_below(JITTER_DOUBLINGS)); left > 0; left--) {
    }
}

static bool end_wait_at(uintptr_t site) { return atomic_compare_exchange_strong(&waiting_at, &site, 0); }

/* This spins, because a sleeping thread takes far too long to wake. */
static bool wait_at(uintptr_t site) {
    uintptr_t nobody = 0;
    if (waiting_at || !take_from(&waits, PATIENCE / 2) || !atomic_compare_exchange_strong(&waiting_at, &nobody, site))
        return false;
    for (uint64_t deadline = now() + PATIENCE; waiting_at == site && now() < deadline;) {
    }
    bool has_met = !end_wait_at(site);
    atomic_uchar *misses = &misses_at[slot_of(site, SITE_SLOTS)];
    *misses = has_met ? 0 : *misses + (*misses < MOST_MISSES);
    return has_met;
}

/* Returns whether the thread has met another. */
bool meet(uintptr_t site) {
    bool is_worth_a_wait = misses_at[slot_of(site, SITE_SLOTS)] < MOST_MISSES || !random_below(RETRY_ODDS);
    if (!(waiting_at == site && end_wait_at(site)) && !(is_worth_a_wait && wait_at(site))) return false;
    jitter();
    return true;
}

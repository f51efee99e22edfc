/* Disturbs the scheduler for `stress: threads`. interpose.c finds the moments, and the other files use them.
 *
 * No signal is sent, so no system call of the program fails with EINTR. All times are in microseconds. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

/* Holds one kind of waiting to one part in `share` of the time, so that it cannot add up to a hang even if all of it
 * happens under a lock. The waits may run ahead of that share by `credit`. */
struct allowance {
    uint64_t share, credit;
    _Atomic uint64_t paid_at;
};

/* allowance.c */
uint64_t now(void);
uint64_t random_below(uint64_t limit);
size_t slot_of(uintptr_t site, size_t slots);
bool take_from(struct allowance *allowance, uint64_t length);

/* delays.c */
void delays_prepare(void);
bool is_dying(void);
void delay(uintptr_t site, uint64_t odds, uint64_t threaded_since);

/* meetings.c */
bool meet(uintptr_t site);

/* Chooses which blocks are guarded. Each costs a page and three system calls, so there are allowances for time and for
 * room. The allowances are shared out by site, which is one caller asking for one size, so that a busy site cannot
 * starve a quiet one. */
#include "guard.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
    SITES = 1 << 16,
    LARGEST_BLOCK = 64 << 20,
    LIBRARY_ALLOWANCE = 100000, /* After this many blocks in one step, the busy sites are thinned out. */
    PYTHON_ALLOWANCE = 30000,
    LOADING_ALLOWANCE = 2000, /* TensorFlow's initialisers make 165,000 blocks that stay. */
    QUIET_SITE = 32,          /* A site with fewer blocks than this in one step is never thinned out. */
    THINNING = 512,
    BYTES_LIKE_A_BLOCK = 64 << 10, /* Fresh pages of this size cost as much as one more block. */
};

/* Counts that only steer the choice may lose an update to another thread. `live` changes under the blocks' lock. */
static struct site {
    atomic_uint step, guarded, passed_over;
    unsigned live;
} sites[SITES];

static atomic_uint step, imports_under_way, library_blocks, python_blocks, loading_blocks;

void choice_begin_step(void) {
    step++;
    library_blocks = python_blocks = loading_blocks = 0;
}

void choice_note_import(int change) { imports_under_way += (unsigned)change; }

/* The first half of the room goes to whoever comes first. The rest is for sites that have little. */
bool site_may_add_block(uint32_t site, size_t live_blocks) {
    size_t share = live_blocks < MOST_LIVE_BLOCKS * 3 / 4 ? QUIET_SITE : 2;
    bool may = live_blocks < MOST_LIVE_BLOCKS / 2 || (live_blocks < MOST_LIVE_BLOCKS && sites[site].live < share);
    sites[site].live += may;
    return may;
}

void site_lose_block(uint32_t site) { sites[site].live--; }

static uint32_t site_of(uintptr_t caller, size_t size) {
    size_t size_class = size < 256 ? size : 256 + (size_t)__builtin_clzl(size);
    return (uint32_t)(((caller << 9) + size_class) * 0x9e3779b97f4a7c15 >> 48);
}

static bool is_thinned_out(struct site *site, bool is_over_allowance) {
    if (site->step != step) {
        site->step = step;
        site->guarded = 0;
    }
    return is_over_allowance && site->guarded >= QUIET_SITE && ++site->passed_over % THINNING != 0;
}

/* A runtime's own blocks are left alone, except for those that it makes for a library. */
static bool may_be_for_a_library(enum owner owner, bool is_zeroed) {
    if (owner == PYTHON) return step > 0 && imports_under_way == 0;
    if (owner == NODE) return is_zeroed; /* An ArrayBuffer's contents are zeroed. */
    return owner != LOADER && owner != HARNESS;
}

/* Returns a guarded block, or NULL if the block is left to the system's allocator. */
void *allocate_if_chosen(size_t size, size_t alignment, uintptr_t caller, bool is_zeroed) {
    enum owner owner = owner_of(caller);
    /* A block of whole pages may be about to get a protection of its owner's choosing. */
    if (!may_be_for_a_library(owner, is_zeroed) || alignment >= (size_t)getpagesize()) return NULL;
    if (loading_blocks >= LOADING_ALLOWANCE && is_loading_library()) return NULL;

    uint32_t site = site_of(caller, size);
    atomic_uint *spent = owner == PYTHON ? &python_blocks : &library_blocks;
    bool is_over_allowance = *spent >= (owner == PYTHON ? PYTHON_ALLOWANCE : LIBRARY_ALLOWANCE);
    if (is_thinned_out(&sites[site], is_over_allowance)) {
        blocks_count_unguarded(owner == PYTHON);
        return NULL;
    }
    struct stack stack;
    if (!walk_stack(&stack, owner == SYSTEM || owner == JVM)) return NULL;
    if (size > LARGEST_BLOCK) {
        blocks_count_unguarded(owner == PYTHON);
        return NULL;
    }
    unsigned cost = 1 + (unsigned)(size / BYTES_LIKE_A_BLOCK);
    *(is_loading_library() ? &loading_blocks : spent) += cost;
    sites[site].guarded += cost;
    void *pointer = block_allocate(size, alignment, site, &stack);
    if (!pointer) blocks_count_unguarded(owner == PYTHON);
    return pointer;
}

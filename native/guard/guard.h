/* The allocator behind `checker: guard` on Linux. A guarded block ends at an inaccessible page, and once the block is
 * freed its own pages are inaccessible for good. The allocator handles no signal: the recorder or the watcher sees the
 * fault, and crash_harness/diagnose/live/guard.py looks its address up in the table of blocks. */
#ifndef CRASH_GUARD_H
#define CRASH_GUARD_H

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

enum { STACK_DEPTH = 16, MOST_STACKS = 1 << 16, MOST_BLOCKS = 1 << 20 };
/* A live block takes two of a process's memory mappings, of which Linux allows 65,530 by default. */
enum { MOST_LIVE_BLOCKS = 20000 };

struct stack {
    uint64_t callers[STACK_DEPTH];
};

/* A block refers to stacks by their numbers in the table. 0 means no stack, and 1 a stack that found no room. */
struct block {
    uint64_t start;
    uint32_t size, site, allocated_at, freed_at;
};

/* The misuses that the allocator finds by itself, without a fault. */
enum finding { NO_FINDING, WRITE_IN_PADDING, SECOND_FREE, FREE_OF_NO_BLOCK };

/* `unguarded_of_python` is the part of `unguarded_count` that the Python interpreter asked for. */
struct summary {
    uint64_t block_count, unguarded_count, unguarded_of_python, finding, address, length, page_size;
};

/* Blocks are in the order of their addresses. */
struct table {
    struct summary summary;
    struct stack stacks[MOST_STACKS];
    struct block blocks[MOST_BLOCKS];
};

/* table.c. All of these need the lock. */
extern struct table *table;
bool table_open(const char *directory);
void table_share(const void *part, size_t size);
void table_share_anew(void);
uint32_t table_add_stack(const struct stack *stack);

/* blocks.c */
void blocks_prepare(const char *directory);
void blocks_reserve_room(void);
bool is_guarded(const void *pointer);
void *block_allocate(size_t size, size_t alignment, uint32_t site, const struct stack *stack);
void block_free(void *pointer, const struct stack *stack);
size_t block_size(const void *pointer);
void blocks_count_unguarded(bool is_of_python);
void blocks_check_all(void);
void blocks_check_if_idle(void);

/* redirect.c */
void *redirect_in_libc(const char *name, void *replacement);

/* choice.c */
void *allocate_if_chosen(size_t size, size_t alignment, uintptr_t caller, bool is_zeroed);
bool site_may_add_block(uint32_t site, size_t live_blocks);
void site_lose_block(uint32_t site);
void choice_begin_step(void);
void choice_note_import(int change);

/* callers.c */
enum owner { LIBRARY, SYSTEM, LOADER, PYTHON, JVM, NODE, HARNESS, GENERATED };
void owners_prepare(void);
enum owner owner_of(uintptr_t code);
bool walk_stack(struct stack *stack, bool must_reach_library);
bool is_loading_library(void);

#endif

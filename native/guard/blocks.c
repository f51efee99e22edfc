/* Allocates and frees guarded blocks, in one stretch of addresses of which none is ever used twice. The method needs
 * only mprotect, so every kernel gives the same results. */
#include "guard.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARENA_SIZE ((size_t)32 << 30)
#define RESERVED (MAP_PRIVATE | MAP_ANON | MAP_NORESERVE)

enum { PADDING_BYTE = 0xb7, PADDING_BEFORE = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *table_directory;
static uintptr_t arena, arena_end, next_free, page;
static size_t live_blocks;
static pid_t owner;

static uintptr_t page_below(uintptr_t address) { return address & ~(page - 1); }
static uintptr_t page_above(uintptr_t address) { return page_below(address + page - 1); }

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

static void in_forked_child(void) {
    owner = getpid();
    if (table) table->summary.unguarded_count = table->summary.unguarded_of_python = 0;
    table_share_anew();
    drop_lock();
}

void blocks_prepare(const char *directory) {
    table_directory = directory;
    owner = getpid();
    page = (uintptr_t)getpagesize();
    pthread_atfork(take_lock, drop_lock, in_forked_child);
}

/* Without this room every block is counted as unguarded, and the harness reports that nothing was checked. */
void blocks_reserve_room(void) {
    void *memory = mmap(NULL, ARENA_SIZE, PROT_NONE, RESERVED, -1, 0);
    if (memory == MAP_FAILED) return;
    arena = (uintptr_t)memory;
    arena_end = arena + ARENA_SIZE;
    next_free = arena + page;
}

bool is_guarded(const void *pointer) { return (uintptr_t)pointer >= arena && (uintptr_t)pointer < arena_end; }

void blocks_count_unguarded(bool is_of_python) {
    take_lock();
    if (table_open(table_directory)) {
        table->summary.unguarded_count++;
        table->summary.unguarded_of_python += is_of_python;
        table_share(&table->summary, sizeof table->summary);
    }
    drop_lock();
}

static uintptr_t padding_start(const struct block *block) {
    uintptr_t room = block->start - page_below(block->start);
    return block->start - (room < PADDING_BEFORE ? room : PADDING_BEFORE);
}

static void *add_block(size_t size, size_t alignment, uint32_t site, const struct stack *stack) {
    size_t padded = (size + alignment - 1) & ~(alignment - 1);
    uintptr_t end = page_above(next_free + padded);
    bool has_room = end + page <= arena_end && table->summary.block_count < MOST_BLOCKS;
    if (!has_room || !site_may_add_block(site, live_blocks)) return NULL;
    if (mprotect((void *)next_free, end - next_free, PROT_READ | PROT_WRITE) != 0) {
        site_lose_block(site);
        return NULL;
    }
    struct block *block = &table->blocks[table->summary.block_count++];
    *block = (struct block){end - padded, (uint32_t)size, site, table_add_stack(stack), 0};
    memset((void *)padding_start(block), PADDING_BYTE, block->start - padding_start(block));
    memset((void *)(block->start + size), PADDING_BYTE, padded - size);
    table_share(block, sizeof *block);
    table_share(&table->summary, sizeof table->summary);
    next_free = end + page;
    live_blocks++;
    return (void *)block->start;
}

/* Returns a zeroed block, or NULL if there is no room for one. */
void *block_allocate(size_t size, size_t alignment, uint32_t site, const struct stack *stack) {
    take_lock();
    void *pointer = table_open(table_directory) ? add_block(size, alignment, site, stack) : NULL;
    drop_lock();
    return pointer;
}

/* Writes the finding into the table and aborts. The caller must hold the lock. */
static _Noreturn void stop_at(enum finding finding, uintptr_t address, size_t length) {
    static const char message[] = "crash-harness: the guard allocator found the heap misused\n";
    if (table) {
        table->summary.finding = finding;
        table->summary.address = address;
        table->summary.length = length;
        table_share(&table->summary, sizeof table->summary);
    }
    drop_lock();
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    abort();
}

static void check_stretch(uintptr_t start, uintptr_t end) {
    while (start < end && *(unsigned char *)start == PADDING_BYTE) start++;
    while (start < end && *(unsigned char *)(end - 1) == PADDING_BYTE) end--;
    if (start < end) stop_at(WRITE_IN_PADDING, start, end - start);
}

static void check_padding(const struct block *block) {
    check_stretch(block->start + block->size, page_above(block->start + block->size));
    check_stretch(padding_start(block), block->start);
}

static struct block *block_starting_at(const void *pointer) {
    size_t low = 0, high = table ? table->summary.block_count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->blocks[middle].start == (uintptr_t)pointer) return &table->blocks[middle];
        if (table->blocks[middle].start < (uintptr_t)pointer)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static struct block *live_block(const void *pointer) {
    struct block *block = block_starting_at(pointer);
    if (!block) stop_at(FREE_OF_NO_BLOCK, (uintptr_t)pointer, 0);
    if (block->freed_at) stop_at(SECOND_FREE, (uintptr_t)pointer, 0);
    return block;
}

void block_free(void *pointer, const struct stack *stack) {
    take_lock();
    struct block *block = live_block(pointer);
    check_padding(block);
    block->freed_at = table_add_stack(stack);
    table_share(block, sizeof *block);
    /* A new mapping gives the memory back, and merges with its neighbours. */
    uintptr_t start = page_below(block->start), end = page_above(block->start + block->size);
    if (start < end) mmap((void *)start, end - start, PROT_NONE, RESERVED | MAP_FIXED, -1, 0);
    site_lose_block(block->site);
    live_blocks--;
    drop_lock();
}

size_t block_size(const void *pointer) {
    take_lock();
    size_t size = live_block(pointer)->size;
    drop_lock();
    return size;
}

static void check_all_and_drop_lock(void) {
    for (size_t index = 0; table && index < table->summary.block_count; index++)
        if (!table->blocks[index].freed_at) check_padding(&table->blocks[index]);
    drop_lock();
}

void blocks_check_all(void) {
    take_lock();
    check_all_and_drop_lock();
}

/* Checks the padding where waiting for the lock is unsafe. A signal handler may have interrupted the lock's holder, and
 * the child of a vfork has no blocks of its own. */
void blocks_check_if_idle(void) {
    if (getpid() == owner && pthread_mutex_trylock(&lock) == 0) check_all_and_drop_lock();
}

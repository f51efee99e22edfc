/* The native memory of the specimens for `stress: gc`. Each block is a mapping of its own, so that any use after its
 * release faults, whatever the state of the heap. */
#include <stddef.h>
#include <sys/mman.h>

enum { BLOCK_SIZE = 4096, BLOCK_VALUE = 7 };

static inline int *new_block(void) {
    int *block = mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    *block = BLOCK_VALUE;
    return block;
}

/* The addresses stay reserved, or another mapping could take their place. */
static inline void release_block(int *block) { mprotect(block, BLOCK_SIZE, PROT_NONE); }

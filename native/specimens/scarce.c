/* Specimen: a library that is broken on purpose. It passes until an allocation fails, as under `stress: no-memory`.
 * Each comment says what a function does then. It is also a JNI library and a Node addon, and needs no header for that.
 */
#include <stdlib.h>
#include <string.h>

struct pair {
    char *left, *right;
};

static void fill(char *block) { *block = 1; }

/* Crashes in two ways: both allocations are unchecked, and both NULLs are used by the same instruction. */
void two_unchecked(void) {
    char *blocks[2];
    blocks[0] = malloc(24);
    blocks[1] = calloc(5, 8);
    for (int index = 0; index < 2; index++) fill(blocks[index]);
    for (int index = 0; index < 2; index++) free(blocks[index]);
}

/* Crashes: strdup is unchecked. */
void unchecked_copy(const char *text) {
    char *copy = strdup(text);
    fill(copy);
    free(copy);
}

/* Sound: returns NULL. */
struct pair *pair_new(void) {
    struct pair *pair = calloc(1, sizeof *pair);
    if (pair) pair->left = malloc(8);
    if (pair && pair->left) return pair;
    free(pair);
    return NULL;
}

/* Makes pair_use crash later: the second allocation is unchecked. */
struct pair *pair_new_carelessly(void) {
    struct pair *pair = calloc(1, sizeof *pair);
    if (pair) pair->left = malloc(8);
    return pair;
}

void pair_use(struct pair *pair) { fill(pair->left); }

/* Sound: aborts on purpose, without a word. */
void abort_at_once(void) {
    char *block = malloc(16);
    if (!block) abort();
    free(block);
}

/* Writes to a freed block on its error path, which only a checker sees. */
int careless_cleanup(void) {
    char *first = malloc(64);
    if (!first) return -1;
    char *second = malloc(32);
    char *volatile stale = first;
    free(first);
    if (!second) fill(stale);
    free(second);
    return 0;
}

/* Crashes only if the last of its many allocations fails. */
void many(int count) {
    for (int index = 1; index <= count; index++) {
        char *block = malloc(8);
        if (block || index == count) fill(block);
        free(block);
    }
}

int allocate_nothing(void) { return 0; }

/* Crashes: PyMem_Malloc is unchecked. The caller must hold the GIL. */
void unchecked_in_python(void) {
    extern void *PyMem_Malloc(size_t) __attribute__((weak));
    extern void PyMem_Free(void *) __attribute__((weak));
    char *block = PyMem_Malloc(48);
    fill(block);
    PyMem_Free(block);
}

/* These two crash as unchecked_copy does. */
void Java_Scarce_copy(void) { unchecked_copy("from Java"); }

void *napi_register_module_v1(void *env, void *exports) {
    (void)env;
    unchecked_copy("from Node");
    return exports;
}

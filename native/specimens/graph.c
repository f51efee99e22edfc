/* Specimen: see graph.h. */
#include "graph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* 1. A size that is asked for before the library has been initialised, and so is 8 where it should be 24. */

static size_t string_size = 8;

static void initialise(void) { string_size = 24; }

int version(void) { return initialise(), 1; }
int float_tensor(void) { return initialise(), 4; }

struct tensor {
    char text[24];
    size_t *size;
};

static int byte_size(struct tensor *tensor) { return (int)*tensor->size; }

/* What lies behind too small a buffer is a matter of chance. Here it is something vital 9 times in 10. */
static int overrun_does_harm(void) {
    unsigned dice = 0;
    FILE *source = fopen("/dev/urandom", "rb");
    size_t count = fread(&dice, sizeof dice, 1, source);
    fclose(source);
    return count && dice % 10;
}

int string_tensor(const char *text) {
    if (FIXED) initialise();
    size_t allocated = string_size;
    initialise();
    struct tensor tensor = {.size = &string_size};
    snprintf(tensor.text, sizeof tensor.text, "%s", text);
    if (allocated < string_size && overrun_does_harm()) tensor.size = NULL;
    return byte_size(&tensor);
}

/* 2. A restored graph whose last operation has no kind, and a walk that holds that to be impossible. */

struct graph {
    int count;
    enum { UNSET, VARIABLE } kinds[];
};

void *graph_restore(int operations) {
    struct graph *graph = calloc(1, sizeof *graph + (size_t)operations * sizeof *graph->kinds);
    graph->count = operations;
    for (int index = 0; index < operations - !FIXED; index++) graph->kinds[index] = VARIABLE;
    return graph;
}

static int next_operation(struct graph *graph, int position) {
    if (graph->kinds[position] == UNSET) __builtin_trap();
    return position + 1;
}

int graph_walk(void *graph) {
    int position = 0;
    while (position < ((struct graph *)graph)->count) position = next_operation(graph, position);
    return position;
}

/* 3. A path that comes with a length and no NUL, and is read as if it had one. */

int graph_save(const char *path, int length) { return (int)(FIXED ? strnlen(path, (size_t)length) : strlen(path)); }

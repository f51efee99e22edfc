/* A table of labels that is not safe for threads, unless it is built with -DFIXED=1. One thread never crashes it.
 *
 * Label: race. `races_replace` takes the table down before it puts up a new one, and each reader can meet the gap at
 * several places. `races_steady_one` and `races_steady_two` are two unrelated bugs that need no second thread. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef FIXED
#define FIXED 0
#endif

struct table {
    char *label;
    int uses;
};

static struct table *table;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, count_lock = PTHREAD_MUTEX_INITIALIZER;
static int calls;

static void enter(void) {
    if (FIXED) pthread_mutex_lock(&table_lock);
}

static void leave(void) {
    if (FIXED) pthread_mutex_unlock(&table_lock);
}

static int count_call(void) {
    pthread_mutex_lock(&count_lock);
    int count = calls++;
    pthread_mutex_unlock(&count_lock);
    return count;
}

__attribute__((constructor)) static void put_up(void) {
    struct table *made = calloc(1, sizeof *made);
    made->label = strdup("label");
    table = made;
}

static int length_of_label(void) { return (int)strlen(table->label); }

static int note_use(void) { return table->uses++ & 1; }

static int first_letter(void) { return table->label[0]; }

/* The old table is leaked, so that every crash is a use of NULL and none is damage to the heap. */
void races_replace(void) {
    enter();
    table = NULL;
    count_call();
    put_up();
    leave();
}

int races_read(void) {
    enter();
    /* Each call begins with another of the three uses, so that crashes are spread evenly among them. */
    int sum = 0, first = (count_call() + getpid()) % 3;
    for (int turn = first; turn < first + 3; turn++) {
        sum += turn % 3 == 0 ? length_of_label() : turn % 3 == 1 ? note_use() : first_letter();
        count_call();
    }
    leave();
    return sum;
}

static int one = 1;
static int *volatile flickering = &one;

/* The gap in this one has no lock and no allocation inside it, so no delay can widen it. */
int races_flicker(void) {
    enter();
    int value = *flickering;
    flickering = NULL;
    for (volatile int turn = 0; turn < 2000; turn++) continue;
    flickering = &one;
    leave();
    return value;
}

static volatile int is_set_up;
static char *volatile settings;

/* Only the first calls in a process can race here. */
int races_set_up_lazily(void) {
    enter();
    if (!is_set_up) {
        is_set_up = 1;
        settings = malloc(1);
        *settings = 1;
    }
    int setting = *settings;
    leave();
    return setting;
}

/* A buffer belongs to the caller that made it, so only a caller that shares one can free it twice. */
char *races_buffer_new(void) { return strdup("buffer"); }

void races_buffer_free(char *buffer) { free(buffer); }

static char *shared;

/* These act on the whole library, and must each be called once. */
void races_init(void) {
    if (shared) abort();
    shared = strdup("shared");
}

char *races_shared(void) { return shared; }

void races_shutdown(void) { free(shared); }

int races_steady_one(int *nothing) { return *nothing; }

int races_steady_two(int *nothing) { return nothing[1]; }

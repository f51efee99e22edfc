/* The list of the run's threads, with what the watcher must remember about each from one stop to the next. */
#include "watcher.h"

#include <stdlib.h>

struct thread *threads;

/* Adds the thread to the list if it is new. */
struct thread *thread_with_id(pid_t id) {
    for (struct thread *thread = threads; thread; thread = thread->next)
        if (thread->id == id) return thread;
    struct thread *added = malloc(sizeof *added);
    if (!added) give_up("cannot remember a thread");
    *added = (struct thread){.id = id, .process = process_of(id), .next = threads};
    return threads = added;
}

void forget_thread(pid_t id) {
    struct thread **link = &threads;
    while (*link && (*link)->id != id) link = &(*link)->next;
    struct thread *thread = *link;
    if (!thread) return;
    *link = thread->next;
    free(thread->before_delivery);
    free(thread);
}

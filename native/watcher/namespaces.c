/* A thread in a PID namespace of its own knows other threads by different numbers than the watcher does. */
#include "watcher.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/nsfs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LEVELS = 33 };

/* A thread has one id in each namespace, from the watcher's down to its own. */
struct ids {
    pid_t by_level[MOST_LEVELS];
    int count;
};

static struct ids ids_of(pid_t thread) {
    struct ids ids = {.count = 0};
    char *status = read_proc(thread, "status");
    char *at = strstr(status, "\nNSpid:");
    if (at) at += strlen("\nNSpid:");
    while (at && *at == '\t' && ids.count < MOST_LEVELS) ids.by_level[ids.count++] = (pid_t)strtol(at, &at, 10);
    free(status);
    return ids;
}

/* Identifies the namespace that lies this many levels above the thread's own. Returns 0 if that cannot be read. */
static ino_t namespace_above(pid_t thread, int levels) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/pid", thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (; levels > 0; levels--) {
        int parent = ioctl(fd, NS_GET_PARENT);
        close(fd);
        fd = parent;
    }
    struct stat facts;
    ino_t identity = fstat(fd, &facts) == 0 ? facts.st_ino : 0;
    close(fd);
    return identity;
}

/* Returns the watcher's id for the thread that `caller` knows as `id`, or 0 if there is no such thread. */
pid_t thread_meant_by(pid_t caller, pid_t id) {
    int depth = ids_of(caller).count;
    if (depth <= 1) return id;
    ino_t namespace = namespace_above(caller, 0);
    glob_t paths;
    if (!namespace || glob("/proc/[0-9]*/task/[0-9]*", GLOB_NOSORT, NULL, &paths) != 0) return 0;
    pid_t found = 0;
    for (size_t index = 0; index < paths.gl_pathc && !found; index++) {
        pid_t thread = atoi(strrchr(paths.gl_pathv[index], '/') + 1);
        struct ids ids = ids_of(thread);
        bool has_id = ids.count >= depth && ids.by_level[depth - 1] == id;
        if (has_id && namespace_above(thread, ids.count - depth) == namespace) found = thread;
    }
    globfree(&paths);
    return found;
}

/* Tells a hunt what the seal has refused, so that it can tell which call asked, and which crashes may follow
 * from a refusal. runtimes/hunting/hunter.py describes the journal. */
#include "warden.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

static void append(const char *line) {
    int journal = open(seal.journal, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (journal < 0) return;
    ssize_t written = write(journal, line, strlen(line));
    (void)written; /* The call is refused all the same. */
    close(journal);
}

void note_refusal(void) { append("-\n"); }

int judge_internet_socket(const struct call *call) {
    (void)call;
    append("~\n");
    return EACCES;
}

int judge_never(const struct call *call) {
    (void)call;
    return EACCES;
}

static bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

/* Landlock decides, and tells nobody. A relative path leads outside only on purpose, so only absolute ones are noted.
 */
static int note_if_outside(pid_t thread, uint64_t address) {
    char path[PATH_MAX] = {0};
    read_memory(thread, address, path, sizeof path - 1);
    bool is_a_device = starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/");
    bool is_harmless = is_a_device || starts_with(path, "/proc/") || strstr(path, "/__pycache__");
    if (path[0] != '/' || starts_with(path, seal.directory) || is_harmless) return GO_AHEAD;
    /* The warden is outside the seal. Where it cannot write either, the call fails with or without the seal. */
    if (access(path, W_OK) == 0 || access(dirname(path), W_OK) == 0) note_refusal();
    return GO_AHEAD;
}

int note_first_path(const struct call *call) { return note_if_outside(call->thread, call->arguments[0]); }

int note_second_path(const struct call *call) { return note_if_outside(call->thread, call->arguments[1]); }

#endif

/* Lets the command write only below its directory. Landlock also keeps it from tracing or reading a process outside,
 * and from Linux 6.12 on from signalling one. https://docs.kernel.org/userspace-api/landlock.html */
#include "warden.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A test lowers this, to take the paths of an older kernel. */
#ifndef NEWEST_LANDLOCK
#define NEWEST_LANDLOCK 6
#endif

/* These are from <linux/landlock.h>, which the machine that builds the warden may lack. */
enum { CREATE_RULESET = 444, ADD_RULE = 445, RESTRICT_SELF = 446 };
enum { GET_VERSION = 1, PATH_BENEATH = 1, SCOPE_SIGNAL = 1 << 1 };
enum { VERSION_WITH_TRUNCATE = 3, VERSION_WITH_IOCTL = 5, VERSION_WITH_SCOPES = 6 };
enum {
    WRITE_FILE = 1 << 1,
    CHANGE_DIRECTORY = (1 << 14) - (1 << 4), /* These rights remove, make, link or rename any entry. */
    TRUNCATE = 1 << 14,
    CONTROL_DEVICE = 1 << 15,
};

struct ruleset {
    uint64_t file_rights, network_rights, scopes;
};

struct __attribute__((packed)) path_rule {
    uint64_t rights;
    int32_t descriptor;
};

static const char *const HARMLESS_DEVICES[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"};

static long version(void) {
    long offered = syscall(CREATE_RULESET, NULL, 0, GET_VERSION);
    return offered < NEWEST_LANDLOCK ? offered : NEWEST_LANDLOCK;
}

bool landlock_covers_signals(void) { return version() >= VERSION_WITH_SCOPES; }

static bool allow(int ruleset, const char *path, uint64_t rights) {
    struct path_rule rule = {rights, open(path, O_PATH | O_CLOEXEC)};
    if (rule.descriptor < 0) return false;
    bool is_added = syscall(ADD_RULE, ruleset, PATH_BENEATH, &rule, 0) == 0;
    close(rule.descriptor);
    return is_added;
}

void enter_landlock(void) {
    errno = ENOTSUP;
    if (version() < VERSION_WITH_TRUNCATE)
        give_up("this kernel or container does not offer Landlock as Linux has it from 6.2 on");
    uint64_t file_rights = WRITE_FILE | TRUNCATE | (version() >= VERSION_WITH_IOCTL ? CONTROL_DEVICE : 0);
    struct ruleset handled = {file_rights | CHANGE_DIRECTORY, 0, landlock_covers_signals() ? SCOPE_SIGNAL : 0};
    int ruleset = (int)syscall(CREATE_RULESET, &handled, sizeof handled, 0);
    if (ruleset < 0) give_up("Landlock refused to make a set of rules");
    if (!allow(ruleset, seal.directory, handled.file_rights)) give_up("Landlock refused a rule for the directory");
    for (size_t index = 0; index < sizeof HARMLESS_DEVICES / sizeof *HARMLESS_DEVICES; index++)
        allow(ruleset, HARMLESS_DEVICES[index], file_rights); /* A container may lack some of them. */
    if (syscall(RESTRICT_SELF, ruleset, 0) != 0) give_up("Landlock refused to confine the command");
    close(ruleset);
}

#endif

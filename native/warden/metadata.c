/* Allows a change to a file's mode, owner, times or attributes only below the directory. Landlock has no rights for
 * these. Each judge serves the system calls that name their file in one way. */
#include "warden.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* These are from <linux/openat2.h>. */
enum { OPENAT2 = 437, NO_MAGIC_LINKS = 2 };
struct how_to_open {
    uint64_t flags, mode, resolve;
};

static bool is_inside(int file) {
    struct stat status;
    if (fstat(file, &status) == 0 && status.st_nlink == 0) return true; /* The file has no name, as a memfd has none. */
    char link[32], path[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0) return false;
    size_t length = strlen(seal.directory);
    return strncmp(path, seal.directory, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

/* Judges a file that the warden has opened, and closes it. */
static int judge_file(int file) {
    bool is_allowed = is_inside(file);
    close(file);
    return is_allowed ? GO_AHEAD : EPERM;
}

static int open_callers_descriptor(pid_t thread, int descriptor) {
    char link[64];
    if (descriptor == AT_FDCWD)
        snprintf(link, sizeof link, "/proc/%d/cwd", thread);
    else
        snprintf(link, sizeof link, "/proc/%d/fd/%d", thread, descriptor);
    return open(link, O_PATH | O_CLOEXEC);
}

static int judge_open_file(pid_t thread, int descriptor) {
    int file = open_callers_descriptor(thread, descriptor);
    return file < 0 ? EBADF : judge_file(file);
}

/* A link in /proc/self would lead to the warden's own files here, so no such link is followed. */
static int judge_name(pid_t thread, int directory, const char *path, bool follows) {
    int start = path[0] == '/' ? AT_FDCWD : open_callers_descriptor(thread, directory);
    if (start == -1) return EBADF;
    struct how_to_open how = {.flags = O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW), .resolve = NO_MAGIC_LINKS};
    int file = (int)syscall(OPENAT2, start, path, &how, sizeof how);
    int verdict = file < 0 ? errno : judge_file(file);
    if (start != AT_FDCWD) close(start);
    return verdict;
}

static int judge_place(pid_t thread, int directory, uint64_t address, uint64_t flags) {
    if (!address) return directory == AT_FDCWD ? EFAULT : judge_open_file(thread, directory);
    char path[PATH_MAX];
    size_t size = read_memory(thread, address, path, sizeof path);
    if (!memchr(path, '\0', size)) return size == sizeof path ? ENAMETOOLONG : EFAULT;
    if (!path[0] && (flags & AT_EMPTY_PATH)) return judge_open_file(thread, directory);
    bool follows = !(flags & AT_SYMLINK_NOFOLLOW);
    /* glibc makes lchmod out of a chmod of such a path. */
    int descriptor, end = 0;
    if (follows && sscanf(path, "/proc/self/fd/%9d%n", &descriptor, &end) == 1 && !path[end] && descriptor >= 0)
        return judge_open_file(thread, descriptor);
    return judge_name(thread, directory, path, follows);
}

static int judge_at(const struct call *call, uint64_t flags) {
    return judge_place(call->thread, (int)call->arguments[0], call->arguments[1], flags);
}

int judge_descriptor(const struct call *call) { return judge_open_file(call->thread, (int)call->arguments[0]); }

int judge_path(const struct call *call) { return judge_place(call->thread, AT_FDCWD, call->arguments[0], 0); }

int judge_link(const struct call *call) {
    return judge_place(call->thread, AT_FDCWD, call->arguments[0], AT_SYMLINK_NOFOLLOW);
}

int judge_path_at(const struct call *call) { return judge_at(call, 0); }

int judge_flags_third(const struct call *call) { return judge_at(call, call->arguments[2]); }

int judge_flags_fourth(const struct call *call) { return judge_at(call, call->arguments[3]); }

int judge_flags_fifth(const struct call *call) { return judge_at(call, call->arguments[4]); }

#endif

/* The last step of the programs that start a command for the harness. */
#ifndef CRASH_EXECUTE_H
#define CRASH_EXECUTE_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Searches PATH as Python's subprocess does, and returns the error if no program could be executed. The C library's
 * execvp would instead give a damaged program to the shell, as if it were a script. */
static int execute(char **command) {
    if (strchr(command[0], '/')) {
        execv(command[0], command);
        return errno;
    }
    char *directories = strdup(getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin");
    int error = ENOENT;
    for (const char *directory; (directory = strsep(&directories, ":"));) {
        char *path;
        if (asprintf(&path, "%s%s%s", directory, *directory ? "/" : "", command[0]) < 0) return ENOMEM;
        execv(path, command);
        if (error == ENOENT && errno != ENOTDIR) error = errno;
    }
    return error;
}

#endif

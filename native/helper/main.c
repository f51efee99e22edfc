/* Executes one of the harness's helper programs, such as git or uv, so that it ends when the harness does. Linux only.
 *
 *     crash-helper HARNESS_PID COMMAND...
 *
 * Only a child itself can ask for a signal at its parent's death. Python could ask between fork and exec, but code that
 * runs there can deadlock on a lock that another thread held at the fork. The caller is crash_harness/system/host.py.
 *
 * Each variable arrives with an extra first character, so that LD_PRELOAD and its like affect only the command. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../execute.h"

enum { CANNOT_START = 127 };

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: crash-helper HARNESS_PID COMMAND...\n", stderr);
        return CANNOT_START;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != atoi(argv[1])) return CANNOT_START; /* The harness died before that request. */

    for (char **variable = environ; *variable; variable++) *variable += 1;
    fprintf(stderr, "crash-helper: %s", strerror(execute(argv + 2)));
    return CANNOT_START;
}

/* This library is preloaded into a hunt's agents, which nothing traces. When any process below an agent dies of a
 * fault, it appends the line `^PID` to the agent's journal, since the process's parent may keep that death to itself.
 */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const int FAULTS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
static char journal[PATH_MAX];

static void inform(int number) {
    char line[16];
    char *start = line + sizeof line;
    *--start = '\n';
    for (pid_t rest = getpid(); rest; rest /= 10) *--start = (char)('0' + rest % 10);
    *--start = '^';
    int file = open(journal, O_WRONLY | O_APPEND | O_CLOEXEC);
    ssize_t written = write(file, start, (size_t)(line + sizeof line - start));
    (void)written; /* The process must die of its signal in any case. */
    signal(number, SIG_DFL);
    raise(number);
}

__attribute__((constructor)) static void install(void) {
    const char *path = getenv("CRASH_HARNESS_JOURNAL");
    if (!path || strlen(path) >= sizeof journal) return;
    strcpy(journal, path);
    struct sigaction action = {.sa_handler = inform, .sa_flags = SA_ONSTACK | SA_NODEFER};
    for (size_t index = 0; index < sizeof FAULTS / sizeof *FAULTS; index++) sigaction(FAULTS[index], &action, NULL);
}

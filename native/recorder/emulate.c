/* QEMU does not follow exec, so a program behind a wrapper script would run on the real CPU and pass.
 * Each program that starts with the recorder preloaded therefore puts itself back under the emulator. */
#include "recorder.h"

#ifdef __GLIBC__

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MARKER "CRASH_HARNESS_EMULATED="

/* Returns whether this process is one to record; the emulator itself is not. */
bool emulate_if_asked(char **argv, char **envp) {
    char *qemu = getenv("CRASH_HARNESS_QEMU"), *cpu = getenv("CRASH_HARNESS_CPU"), *marker = NULL;
    for (char **entry = envp; qemu && cpu && *entry; entry++)
        if (strncmp(*entry, MARKER, strlen(MARKER)) == 0) marker = *entry + strlen(MARKER);
    char program[MAX_PATH] = {0};
    if (!marker || readlink("/proc/self/exe", program, sizeof program - 1) < 0) return true;
    if (strcmp(program, qemu) == 0) return false;

    /* The marker is 1 from the emulator's start until here, so whatever this program executes sees 0. */
    if (*marker == '1') {
        *marker = '0';
        return true;
    }
    *marker = '1';
    size_t count = 0;
    while (argv[count]) count++;
    char *command[count + 6];
    memcpy(command, (char *[]){qemu, "-cpu", cpu, "-0", argv[0], program}, 6 * sizeof *command);
    memcpy(command + 6, argv + 1, count * sizeof *command);
    execve(qemu, command, envp);
    _exit(126);
}

#else

bool emulate_if_asked(char **argv, char **envp) {
    (void)argv, (void)envp;
    return true;
}

#endif

/* QEMU does not follow exec, so a program behind a wrapper script would run on the real CPU and pass.
 * The watcher prevents that where it can be used. Without the watcher, each program that starts with the recorder
 * preloaded puts itself back under the emulator. */
#include "recorder.h"

#ifdef __GLIBC__

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MARKER "CRASH_HARNESS_EMULATED="

static bool is_left_to_the_watcher(const char *records) {
    char instructions[MAX_PATH];
    snprintf(instructions, sizeof instructions, "%s/../emulator", records);
    return access(instructions, F_OK) == 0;
}

/* Returns whether this process is one to record; the emulator itself is not. */
bool emulate_if_asked(const char *records, char **argv, char **envp) {
    char *qemu = getenv("CRASH_HARNESS_QEMU"), *cpu = getenv("CRASH_HARNESS_CPU"), *marker = NULL;
    for (char **entry = envp; qemu && cpu && *entry; entry++)
        if (strncmp(*entry, MARKER, strlen(MARKER)) == 0) marker = *entry + strlen(MARKER);
    char program[MAX_PATH] = {0};
    if (!marker || readlink("/proc/self/exe", program, sizeof program - 1) < 0) return true;
    if (strcmp(program, qemu) == 0) return false;
    if (is_left_to_the_watcher(records)) return true;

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

bool emulate_if_asked(const char *records, char **argv, char **envp) {
    (void)records, (void)argv, (void)envp;
    return true;
}

#endif

#ifndef CRASH_WATCHER_EXEC_H
#define CRASH_WATCHER_EXEC_H

#include "watcher.h"

/* Puts the column's emulator around a program that has just been executed, and notes what it lacks. */
void cover_new_program(pid_t thread);

#endif

// The life of the runner's process: what the kernel is told, and how it ends.
#pragma once

#include "libc.h"

void process_prepare(void);
// From now on the process ends when this descriptor's writer closes it, whatever it is doing.
void process_watch(int descriptor);
// Marks the start of a request, and again its end.
void process_step(void);
// Kills all descendants and exits. A driver's exit handlers could hang, so none runs.
_Noreturn void process_end(int code);

uint64_t now_ns(void);
// The CPU time of all threads so far.
uint64_t cpu_ns(void);
// The start of a file as text; empty if it cannot be read. Safe in a signal handler.
void read_text(const char *path, char *text, size_t capacity);
bool write_text(const char *path, const char *text);

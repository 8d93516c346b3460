// What the program says, its clock, and how it ends.
#include "model.h"

double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void print_line(const char *prefix, const char *format, va_list arguments) {
    char text[4096];
    vsnprintf(text, sizeof text, format, arguments);
    // One write, so that a driver's threads cannot print into the line.
    char line[sizeof text + 32];
    snprintf(line, sizeof line, "\n%s%s\n", prefix, text);
    fputs(line, stderr);
}

void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line("harness: ", format, arguments);
    va_end(arguments);
}

void cannot_try(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line("harness: error ", format, arguments);
    va_end(arguments);
    _exit(2);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line("", format, arguments);
    va_end(arguments);
    _exit(1);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        cannot_try("the device has too little memory for the model's inputs and outputs");
    return memory;
}

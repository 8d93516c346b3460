#include "process.h"
#include <stdatomic.h>

#define GRACE_MS 200
#define REAP_ROUNDS 200
#define DIRENT_LENGTH 16
#define DIRENT_NAME 19

static atomic_uint steps; // Odd while a request is being served.

static uint64_t read_clock(int clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t now_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t cpu_ns(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

static void sleep_ms(long ms) {
    nanosleep(&(struct timespec){0, ms * 1000000}, NULL);
}

void read_text(const char *path, char *text, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t count = file < 0 ? 0 : read(file, text, capacity - 1);
    text[count < 0 ? 0 : count] = 0;
    if (file >= 0)
        close(file);
}

bool write_text(const char *path, const char *text) {
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool written = write(file, text, strlen(text)) > 0;
    close(file);
    return written;
}

static void kill_if_child(const char *name) {
    char path[32] = "/proc/", stat[256];
    size_t length = strlen(name);
    if (*name < '1' || *name > '9' || length > 16)
        return;
    memcpy(path + 6, name, length);
    memcpy(path + 6 + length, "/stat", 6);
    read_text(path, stat, sizeof stat);
    const char *after_name = strrchr(stat, ')'); // "pid (name) state parent ..."
    if (after_name && strlen(after_name) > 4 && strtoll(after_name + 4, NULL, 10) == getpid())
        kill((pid_t)strtoll(name, NULL, 10), SIGKILL);
}

// A hung driver may hold malloc's lock, which opendir would need.
static void kill_children(void) {
    _Alignas(8) char entries[4096];
    int proc = open("/proc", O_RDONLY | O_CLOEXEC);
    long size;
    while ((size = syscall(SYS_getdents64, proc, entries, sizeof entries)) > 0) {
        uint16_t length;
        for (long at = 0; at < size; at += length) {
            memcpy(&length, entries + at + DIRENT_LENGTH, sizeof length);
            kill_if_child(entries + at + DIRENT_NAME);
        }
    }
    close(proc);
}

// As a subreaper we inherit each child's own children, also those that left the process group.
static void kill_descendants(void) {
    for (int round = 0; round < REAP_ROUNDS; round++) {
        pid_t reaped;
        do
            reaped = waitpid(-1, NULL, WNOHANG);
        while (reaped > 0);
        if (reaped < 0)
            return;
        kill_children();
        sleep_ms(5);
    }
}

void process_end(int code) {
    kill_descendants();
    _exit(code);
}

static void end_by_signal(int number) {
    kill_descendants();
    signal(number, SIG_DFL);
    raise(number);
}

void process_prepare(void) {
#ifndef __ANDROID__
    // lavapipe's shaders look for sinf among the program's own libraries, and crash without it.
    dlopen("libm.so.6", RTLD_LAZY | RTLD_GLOBAL);
#endif
    // adbd's children start at -950, where the kernel would kill everything else first.
    write_text("/proc/self/oom_score_adj", "1000");
    // Clearing the dumpable flag would also do, but would shut out the unwinder of debuggerd.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
    // The signals of a crash are left alone: bionic's own handlers write the tombstone.
    static const int endings[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    for (size_t i = 0; i < COUNT(endings); i++)
        signal(endings[i], end_by_signal);
}

void process_step(void) {
    atomic_fetch_add(&steps, 1);
}

static void *watch(void *descriptor) {
    // A pipe reports POLLHUP unasked; adbd and some sshds give a socket, which needs POLLRDHUP.
    struct pollfd channel = {(int)(intptr_t)descriptor, POLLRDHUP, 0};
    while (poll(&channel, 1, -1) <= 0)
        continue;
    // The main thread meets the end by itself unless a request holds it up.
    for (;;) {
        unsigned before = atomic_load(&steps);
        sleep_ms(GRACE_MS);
        if (before % 2 && before == atomic_load(&steps))
            process_end(0);
    }
    return NULL;
}

void process_watch(int descriptor) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, watch, (void *)(intptr_t)descriptor)) {
        fputs("The runner cannot start a thread: the device is out of memory or processes.\n",
              stderr);
        _exit(3);
    }
}

// The C library. Zig has no bionic headers, so for Android this file declares what we use, and the
// build makes its stub libraries from these declarations. Only what is alike on 32 and 64 bits
// belongs here, and nothing newer than Android 7.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef __ANDROID__

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#else

typedef intptr_t ssize_t;
typedef int pid_t;
typedef long pthread_t;
typedef int pthread_key_t;
typedef int pthread_once_t;
typedef struct FILE FILE;
struct dl_phdr_info;
typedef void (*sighandler_t)(int);
typedef long long jmp_buf[64];

struct timespec {
    long tv_sec, tv_nsec;
};
struct iovec {
    void *iov_base;
    size_t iov_len;
};
struct pollfd {
    int fd;
    short events, revents;
};
struct rlimit {
    unsigned long rlim_cur, rlim_max;
};

#define errno (*__errno())
#define SIG_DFL ((sighandler_t)0)

#define AT_EXECFN 31
#define CLOCK_MONOTONIC 1
#define CLOCK_PROCESS_CPUTIME_ID 2
#define EAGAIN 11
#define EINTR 4
#define ENOENT 2
#define ENOTDIR 20
#define F_DUPFD_CLOEXEC 1030
#define F_OK 0
#define MAP_SHARED 1
#define O_APPEND 02000
#define O_CLOEXEC 02000000
#define O_CREAT 0100
#define O_RDONLY 0
#define O_RDWR 2
#define O_TRUNC 01000
#define O_WRONLY 1
#define POLLIN 1
#define POLLOUT 4
#define POLLRDHUP 0x2000
#define PROT_READ 1
#define PROT_WRITE 2
#define PR_SET_CHILD_SUBREAPER 36
#define PTHREAD_ONCE_INIT 0
#define RLIMIT_CORE 4
#define RTLD_LAZY 1
#define RTLD_NOLOAD 4
#define SEEK_CUR 1
#define SEEK_END 2
#define SEEK_SET 0
#define SIGHUP 1
#define SIGINT 2
#define SIGKILL 9
#define SIGPIPE 13
#define SIGTERM 15
#define WNOHANG 1
#define _IONBF 2
#ifdef __aarch64__
#define SYS_getdents64 61
#else
#define SYS_getdents64 217
#endif

extern FILE *stderr;
extern FILE *stdout;

extern int *__errno(void);
extern void __libc_init(void *, void (*)(void), int (*)(int, char **), void *);
extern int __system_property_get(const char *, char *);
extern _Noreturn void _exit(int);
extern _Noreturn void _longjmp(jmp_buf, int);
extern __attribute__((returns_twice)) int _setjmp(jmp_buf);
extern _Noreturn void abort(void);
extern int access(const char *, int);
extern void *calloc(size_t, size_t);
extern int clock_gettime(int, struct timespec *);
extern int close(int);
extern int dl_iterate_phdr(int (*)(struct dl_phdr_info *, size_t, void *), void *);
extern char *dlerror(void);
extern void *dlopen(const char *, int);
extern void *dlsym(void *, const char *);
extern int dup2(int, int);
extern int fcntl(int, int, ...);
extern int fputs(const char *, FILE *);
extern void free(void *);
extern unsigned long getauxval(unsigned long);
extern char *getenv(const char *);
extern pid_t getpid(void);
extern int kill(pid_t, int);
extern long lseek(int, long, int);
extern int64_t lseek64(int, int64_t, int);
extern void *malloc(size_t);
extern void *memchr(const void *, int, size_t);
extern int memcmp(const void *, const void *, size_t);
extern void *memcpy(void *, const void *, size_t);
extern void *memmove(void *, const void *, size_t);
extern void *memset(void *, int, size_t);
extern void *mmap(void *, size_t, int, int, int, long);
extern int munmap(void *, size_t);
extern int nanosleep(const struct timespec *, struct timespec *);
extern int open(const char *, int, ...);
extern int poll(struct pollfd *, unsigned, int);
extern int prctl(int, ...);
extern ssize_t pread64(int, void *, size_t, int64_t);
extern int pthread_create(pthread_t *, const void *, void *(*)(void *), void *);
extern void *pthread_getspecific(pthread_key_t);
extern int pthread_key_create(pthread_key_t *, void (*)(void *));
extern int pthread_once(pthread_once_t *, void (*)(void));
extern int pthread_setspecific(pthread_key_t, const void *);
extern int raise(int);
extern ssize_t read(int, void *, size_t);
extern void *realloc(void *, size_t);
extern int setenv(const char *, const char *, int);
extern int setrlimit(int, const struct rlimit *);
extern int setvbuf(FILE *, char *, int, size_t);
extern sighandler_t signal(int, sighandler_t);
extern int snprintf(char *, size_t, const char *, ...);
extern char *strchr(const char *, int);
extern int strcmp(const char *, const char *);
extern size_t strlen(const char *);
extern int strncmp(const char *, const char *, size_t);
extern char *strrchr(const char *, int);
extern char *strstr(const char *, const char *);
extern char *strtok_r(char *, const char *, char **);
extern long long strtoll(const char *, char **, int);
extern long syscall(long, ...);
extern int unlink(const char *);
extern int vsnprintf(char *, size_t, const char *, va_list);
extern pid_t waitpid(pid_t, int *, int);
extern ssize_t write(int, const void *, size_t);
extern ssize_t writev(int, const struct iovec *, int);

#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EXPORT __attribute__((visibility("default")))

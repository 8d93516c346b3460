// What a request holds, and its ways out. `refuse` and `fail` leave it at once, so whatever it
// holds is either scratch memory, or deferred, or belongs to the object that it is making.
#pragma once

#include "channel.h"

// Why a request was left: the driver call that failed, or with a null `call` the refusal.
typedef struct {
    const char *call, *log;
    int64_t code;
    char refusal[512];
} Failure;

// Where `refuse` and `fail` jump to, and what they leave. These are for serve.c alone.
extern jmp_buf request_left;
extern Failure request_failure;

// Runs what was deferred.
void request_clean_up(void);
// Frees the scratch memory, which the reply may point into.
void request_forget(void);

_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail(const char *call, int64_t code);
_Noreturn void fail_with_log(const char *call, int64_t code, const char *log);

static inline void check(const char *call, int32_t code) {
    if (code)
        fail(call, code);
}

// Zeroed memory for `count` items, with one zero byte after them.
void *scratch(size_t count, size_t size);
// An aligned copy with a zero byte after it.
void *scratch_copy(Bytes bytes);
// Zeroed memory for the caller to free.
void *allocate(size_t count, size_t size);
// Returns zeroed state that `cleanup` gets when the request ends, well or badly. Last in, first
// out.
void *defer(void (*cleanup)(void *state), size_t size);

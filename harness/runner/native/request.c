#include "request.h"

typedef struct Block {
    struct Block *next;
    void (*cleanup)(void *);
    _Alignas(8) uint8_t data[];
} Block;

static Block *blocks;
jmp_buf request_left;
Failure request_failure;

void refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(request_failure.refusal, sizeof request_failure.refusal, format, arguments);
    va_end(arguments);
    request_failure.call = NULL;
    _longjmp(request_left, 1);
}

void fail_with_log(const char *call, int64_t code, const char *log) {
    request_failure = (Failure){.call = call, .code = code, .log = log};
    _longjmp(request_left, 1);
}

void fail(const char *call, int64_t code) {
    fail_with_log(call, code, NULL);
}

static void *zeroed(size_t count, size_t size, size_t extra) {
    bool fits = !size || count <= (PTRDIFF_MAX - extra) / size;
    void *memory = fits ? calloc(1, count * size + extra) : NULL;
    if (!memory)
        refuse("the runner has no memory for %zu items of %zu bytes", count, size);
    return memory;
}

void *allocate(size_t count, size_t size) {
    return zeroed(count, size, 1);
}

void *scratch(size_t count, size_t size) {
    Block *block = zeroed(count, size, sizeof(Block) + 1);
    block->next = blocks;
    blocks = block;
    return block->data;
}

void *scratch_copy(Bytes bytes) {
    return memcpy(scratch(bytes.size, 1), bytes.data, bytes.size);
}

void *defer(void (*cleanup)(void *), size_t size) {
    void *state = scratch(1, size);
    blocks->cleanup = cleanup;
    return state;
}

void request_clean_up(void) {
    for (Block *block = blocks; block; block = block->next) {
        void (*cleanup)(void *) = block->cleanup;
        block->cleanup = NULL;
        if (cleanup)
            cleanup(block->data);
    }
}

void request_forget(void) {
    while (blocks) {
        Block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

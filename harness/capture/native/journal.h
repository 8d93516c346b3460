// The journal: one file, named by HARNESS_JOURNAL, that all threads and processes append to.
// journal.py describes its layout. Nothing here takes a lock, so a fork or a death leaves none
// held.
#pragma once

#include "libc.h"
#include <stdatomic.h>

#define NAMED 8

// The kernels that may be running, and the one that was launched last, which may be over.
typedef struct {
    uint64_t last, unnamed, count, kernels[NAMED];
} Launched;

static inline bool any(const Launched *launched) {
    return launched->count || launched->unnamed;
}

// A thread's frequent calls are not appended. Each overwrites this, which is mapped from the file.
typedef struct __attribute__((packed)) {
    uint64_t state, time;
    Launched launched;
    char call[48];
} Slot;

// Where a call to one of our exports goes on to.
typedef struct {
    const char *name;
    const void *caller;
    void *real;
} Route;
#define ROUTES 61

typedef struct {
    int depth;
    pid_t pid;
    uint64_t id;
    Slot *slot;
    void *mapping;
    size_t mapped;
    void *gles; // Its current context, as gles_context.h has it.
    Route routes[ROUTES];
} Thread;

typedef struct {
    uint8_t *data;
    size_t size, room, field;
    bool broken;
} Record;

// One for each frequent call.
typedef struct {
    const char *name;
    _Atomic unsigned told;
    // Whether the call launches the kernels that it is journalled with.
    bool launches;
} Frequent;

pid_t this_process(void);
Thread *this_thread(void);

// False when switched off, and inside a driver call: what a driver asks of itself is its own
// affair.
bool watching(void);
void enter(void);
void leave(void);

Record record_of(const char *op);
void put_number(Record *record, const char *name, uint64_t value);
void put_bytes(Record *record, const char *name, const void *data, size_t size);
void put_text(Record *record, const char *name, const char *text);
// These lengthen the field that was put last.
void more_bytes(Record *record, const void *data, size_t size);
void more_number(Record *record, uint64_t value);
void put_list(Record *record, const char *name);
// A list of records. An item starts as {0}, takes fields like any record, and is freed when added.
void put_items(Record *record, const char *name);
void more_item(Record *record, Record *item);
// Moves the fields of an item into the record itself.
void put_fields(Record *record, Record *item);
void append(Record *record);

// A call that is described: its record goes into the file before it is made, and its result after.
Record call_of(const char *name);
void before(Record *call);
Record result_of(int32_t code);
void after(int32_t code, uint64_t made);

// A call that is only marked as in flight. Its failures and its first success are appended. After a
// kernel has failed, so is the next launch of each kernel, which shows whether that one recovered.
void begin(Frequent *call, const Launched *launched);
void end(Frequent *call, const Launched *launched, int32_t code);

// A new kernel may have the handle of one that was released.
void note_kernel(uint64_t kernel);
void note_lookup(void);
// Something could not be journalled.
void note_gap(void);

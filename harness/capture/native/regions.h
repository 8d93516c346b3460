// The memories of a launch, made from its arguments. Arguments that overlap share one, so that a
// replay has the same aliasing.
#pragma once

#include "launches.h"

typedef struct {
    // The whole buffer or the image. 0 for an argument that is no memory.
    uint64_t owner;
    uint64_t start, end;
    bool writable;
    // Of an argument: the index of its memory. Of a memory: the index of its first argument.
    size_t link;
} Region;

// Adds a memory's bytes to a blob. Returns why it cannot, or null.
typedef const char *(*ReadRegion)(void *state, const Region *memory, Blob *blob);

typedef struct {
    size_t count;
    Region *all;
    Blob *before;
} Memories;

// The most that is read from the driver at once.
#define READ_AT_ONCE (64 * PIECE)

// The end of the next read of a buffer, for one that starts `at`.
uint64_t read_end(const Region *memory, uint64_t at);

// Links each argument to its memory.
Memories memories_of(Launch *launch, Region *arguments, size_t count);

// Puts an argument's "memory", and its "offset" and "size" there.
void put_region(Record *item, const Memories *memories, const Region *argument);

void read_before(Launch *launch, Memories *memories, ReadRegion read, void *state);
// Gives the memories to the launch, and frees them.
void read_after(Launch *launch, Memories *memories, ReadRegion read, void *state);

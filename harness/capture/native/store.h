// The bytes of recorded launches: one file, named by HARNESS_DATA, that all threads and processes
// append to. Memory is cut into pieces, and a piece that the file has is not written again. So
// weights are kept once, and so is whatever a launch left as it was.
#pragma once

#include "journal.h"

// Memory is cut where its position is a multiple of this.
#define PIECE (64 << 10)

// Starts as {0}. It holds only where its bytes are in the file.
typedef struct {
    // Pairs of offset and size. An offset of ZEROS stands for bytes that are all zero.
    uint64_t *extents;
    size_t count, room;
    // Why it is incomplete, or null.
    const char *trouble;
    // A trial stores nothing. It counts the new bytes, and has trouble once they are over budget.
    bool is_trial;
    uint64_t new_bytes;
} Blob;
#define ZEROS UINT64_MAX
#define NO_MEMORY "there was no memory to record it"

// Whether launches are recorded. It is cheap, so hooks ask at every call.
bool keeping_data(void);

// Lengthens a blob. `position` is where the bytes lie in their buffer, so that ranges which overlap
// are cut alike. Large memory is best given in parts that end on multiples of PIECE.
void blob_add(Blob *blob, const void *data, size_t size, uint64_t position);
void blob_free(Blob *blob);

// Why nothing new can be stored any more, or null.
const char *store_trouble(void);

// Whether the budget has room for this many more bytes.
bool has_room_for(uint64_t size);

// A hash of `data` that goes on from an earlier one, or from 0.
uint64_t hash_of(uint64_t earlier, const void *data, size_t size);

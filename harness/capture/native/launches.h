// Chooses the launches to record, and writes their records. What a record holds is up to its API.
//
//     Launch launch = launch_of("opencl", kernel, shape);
//     if (launch.chosen) {
//         put_number(&launch.record, ...);
//         keep_memory(&launch, size, &before, &after);
//         append_launch(&launch);
//     }
#pragma once

#include "store.h"

typedef struct {
    // Whether it is among the first few of its shape. If not, there is nothing to append or free.
    bool chosen;
    // Why it cannot be recorded, or null. A text that lives for good.
    const char *unrecorded;
    const char *api;
    // The kernel's, where the API has names. It must last until the launch is appended.
    const char *name;
    uint64_t kernel, number;
    size_t axes;
    uint64_t grid[3], local[3];
    Record record, memories;
} Launch;

// Counts a launch: call it for each, in the order in which they run. `kernel` is the handle that
// the journal knows. `shape` is a hash of what makes it distinct: the kernel's code, the grid and
// the sizes of its arguments. One that is chosen when the store is full is unrecorded already.
Launch launch_of(const char *api, uint64_t kernel, uint64_t shape);

// The first reason stands. It completes "could not be recorded, because".
void cannot_record(Launch *launch, const char *reason);

// `local` is null where the launch does not give it.
void set_grid(Launch *launch, size_t axes, const uint64_t *grid, const uint64_t *local);

// Adds the launch's next memory, and frees the blobs. `after` is empty if it was not read again.
void keep_memory(Launch *launch, uint64_t size, Blob *before, Blob *after);

// Journals and frees it. One that is unrecorded keeps only its kernel, number, grid and reason.
void append_launch(Launch *launch);
// For one that the driver refused, and that so never ran.
void drop_launch(Launch *launch);

// What recording has to remember of the objects of OpenCL and OpenGL ES, by handle.
#pragma once

#include "libc.h"
#include <stdatomic.h>

typedef enum {
    NO_OBJECT,
    PROGRAM,
    KERNEL,
    MEMORY,
    SAMPLER,
    USER_EVENT,
} ObjectKind;

// An object stays at its address for good. A new one with the same handle takes its place.
typedef struct Object {
    uint64_t handle;
    struct Object *next;
    _Atomic ObjectKind kind;
    // Of memory: how many references the program holds.
    _Atomic int references;
    // Of a program or a kernel: the same for the same code, whatever the handle.
    uint64_t identity;
    // Of a kernel.
    struct Argument *arguments;
    size_t argument_count;
    // Why none of its launches can be recorded, or null.
    const char *trouble;
} Object;

// Null where launches are not recorded, and for a null handle.
Object *new_object(uint64_t handle, ObjectKind kind);
// Null unless the handle is of that kind.
Object *find_object(uint64_t handle, ObjectKind kind);

// A program was built, so its kernels are other ones than before.
void note_build(uint64_t program);
uint64_t identity_of(uint64_t program);

#include "objects.h"
#include "flight.h"
#include "store.h"

#define BUCKETS 4093

static Latch latch;
static Object *buckets[BUCKETS];
static _Atomic unsigned builds;

static Object *look_up(uint64_t handle, bool make) {
    if (!handle || !keeping_data())
        return NULL;
    take_latch(&latch);
    Object **bucket = &buckets[handle % BUCKETS], *object = *bucket;
    while (object && object->handle != handle)
        object = object->next;
    if (!object && make) {
        object = calloc(1, sizeof *object);
        if (object) {
            object->handle = handle;
            object->next = *bucket;
            *bucket = object;
        } else {
            note_gap();
        }
    }
    drop_latch(&latch);
    return object;
}

Object *new_object(uint64_t handle, ObjectKind kind) {
    Object *object = look_up(handle, true);
    if (object) {
        object->kind = kind;
        object->references = 1;
        object->identity = 0;
        object->trouble = NULL;
    }
    return object;
}

Object *find_object(uint64_t handle, ObjectKind kind) {
    Object *object = look_up(handle, false);
    return object && object->kind == kind ? object : NULL;
}

void note_build(uint64_t program) {
    Object *object = new_object(program, PROGRAM);
    if (object)
        object->identity = ++builds;
}

uint64_t identity_of(uint64_t program) {
    Object *object = find_object(program, PROGRAM);
    return object ? object->identity : program;
}

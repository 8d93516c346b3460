#include "vulkan_objects.h"
#include "flight.h"

#define BUCKETS 16384

typedef struct Node {
    struct Node *next;
    VkDevice device;
    Kind kind;
    uint64_t handle, parent;
    uint64_t object[];
} Node;

static Latch latch;
static Node *buckets[BUCKETS];

static void left(int *unused) {
    (void)unused;
    leave();
}

// The journal says nothing of these calls.
#define DEFINE_HOOK(result, name, types)                                                           \
    result HOOK(name, PARAMETERS types) {                                                          \
        enter();                                                                                   \
        __attribute__((cleanup(left))) int scope;                                                  \
        return keep_##name(real, ARGUMENTS types);                                                 \
    }
VULKAN_DATA(DEFINE_HOOK)

static Node **place_of(VkDevice device, Kind kind, uint64_t handle) {
    Node **place = &buckets[(size_t)(handle * 0x9E3779B97F4A7C15 >> 40) % BUCKETS];
    for (; *place; place = &(*place)->next) {
        Node *node = *place;
        if (node->handle == handle && node->kind == kind &&
            (kind <= COMMANDS || node->device == device))
            break;
    }
    return place;
}

static void remove_at(Node **place) {
    Node *node = *place;
    if (!node)
        return;
    *place = node->next;
    if (node->kind == COMMANDS)
        free_steps(node->object);
    free(node);
}

void *remember(VkDevice device, Kind kind, uint64_t handle, uint64_t parent, size_t size) {
    Node *node = calloc(1, sizeof *node + size);
    take_latch(&latch);
    Node **place = place_of(device, kind, handle);
    remove_at(place);
    if (node) {
        *node = (Node){*place, device, kind, handle, parent};
        *place = node;
    }
    drop_latch(&latch);
    if (!node)
        note_gap();
    return node ? node->object : NULL;
}

void remember_copy(VkDevice device, Kind kind, uint64_t handle, const void *object, size_t size) {
    void *copy = remember(device, kind, handle, 0, size);
    if (copy)
        memcpy(copy, object, size);
}

void *recall(VkDevice device, Kind kind, uint64_t handle) {
    take_latch(&latch);
    Node *node = *place_of(device, kind, handle);
    drop_latch(&latch);
    return node ? node->object : NULL;
}

void forget(VkDevice device, Kind kind, uint64_t handle) {
    take_latch(&latch);
    remove_at(place_of(device, kind, handle));
    drop_latch(&latch);
}

// Without a parent, it takes every object of the device.
static void sweep(VkDevice device, Kind kind, uint64_t parent) {
    take_latch(&latch);
    for (size_t i = 0; i < BUCKETS; i++)
        for (Node **place = &buckets[i]; *place;) {
            Node *node = *place;
            bool meant = !parent || (node->kind == kind && node->parent == parent);
            if (meant && node->device == device)
                remove_at(place);
            else
                place = &node->next;
        }
    drop_latch(&latch);
}

void forget_children(VkDevice device, Kind kind, uint64_t parent) {
    if (parent)
        sweep(device, kind, parent);
}

void forget_device(VkDevice device) {
    sweep(device, DEVICE, 0);
}

void each_object(VkDevice device, Kind kind, void (*visit)(uint64_t, void *, void *), void *state) {
    take_latch(&latch);
    for (size_t i = 0; i < BUCKETS; i++)
        for (Node *node = buckets[i]; node; node = node->next)
            if (node->device == device && node->kind == kind)
                visit(node->handle, node->object, state);
    drop_latch(&latch);
}

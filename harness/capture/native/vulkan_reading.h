// Copies a program's buffers and images to the host, through a small buffer of our own.
#pragma once

#include "vulkan_objects.h"

// Takes the next bytes of what is read. `position` is where they lie in their buffer or image.
typedef void (*Sink)(void *state, const void *data, size_t size, uint64_t position);

typedef struct {
    VkImage handle;
    VkImageLayout layout;
    VkImageSubresourceLayers layers;
    VkExtent3D extent;
    uint32_t texel;
} Texels;

#define MAX_PENDING 64

// Starts as {.queue = queue}. Small reads share a submission, so a sink is fed only by
// `finish_reading` at the latest.
typedef struct {
    Queue *queue;
    // The first error. Nothing is read after it.
    VkResult code;
    size_t count, used;
    struct {
        Sink sink;
        void *state;
        size_t offset, size;
        uint64_t position;
    } pending[MAX_PENDING];
} Reader;

void read_buffer(Reader *reader, VkBuffer buffer, uint64_t offset, uint64_t size, Sink sink,
                 void *state);
// Gives them tightly packed.
void read_image(Reader *reader, const Texels *image, Sink sink, void *state);
VkResult finish_reading(Reader *reader);

// The queue's fence, ready for a submission, or 0.
VkFence fence_of(Queue *queue);
// Waits for that fence, and resets it unless the result is VK_TIMEOUT.
VkResult await_queue(Queue *queue, uint64_t nanoseconds);
void free_staging(Queue *queue);

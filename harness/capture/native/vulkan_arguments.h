// What one dispatch is given, as its descriptors stand when it is submitted.
#pragma once

#include "launches.h"
#include "vulkan_commands.h"
#include "vulkan_reading.h"

#define MAX_ARGUMENTS 256

typedef struct {
    uint32_t set, binding, element, type;
    bool writable;
    VkFormat format;
    // A range of a buffer. `start` is its place in the allocation.
    VkBuffer buffer;
    VkDeviceMemory allocation;
    uint64_t offset, start, size;
    // Not 0 for a whole buffer that is reached through its address, and no descriptor.
    VkDeviceAddress address;
    Texels image;
    uint32_t view_type;
    const VkSamplerCreateInfo *sampler;
    // Its place among the launch's memories, and where in that one it starts.
    uint32_t memory;
    uint64_t within;
} Argument;

typedef struct {
    Device *device;
    const Dispatch *dispatch;
    const Shader *shader;
    // Why they cannot be recorded, or null.
    const char *trouble;
    size_t count;
    Argument at[MAX_ARGUMENTS];
} Arguments;

void find_arguments(Arguments *arguments, Device *device, const Dispatch *dispatch);
// Adds each buffer whose address is in the push constants, or in a buffer that it has by then.
VkResult add_addressed(Arguments *arguments, Queue *queue);
// Puts all but their contents into the record, once each has its memory.
void put_arguments(Record *record, const Arguments *arguments);

// What is known of a program's Vulkan objects while its launches are recorded.
//
// The recorder lies beneath the journal's hooks. `keep_NAME(real, arguments...)` stands in for the
// driver's function, and what it asks of the driver on its own account is not journalled.
#pragma once

#include "hooks.h"
#include "store.h"
#include "vulkan_functions.h"

#define KEEP(name, ...) keep_##name(Real_##name real, __VA_ARGS__)
// How a hook of the journal makes its call.
#define THROUGH(name, ...) (keeping_data() ? keep_##name(real, __VA_ARGS__) : real(__VA_ARGS__))

#define DECLARE_KEEP(result, name, types) result KEEP(name, PARAMETERS types);
VULKAN_CALLS(DECLARE_KEEP)
VULKAN_DATA(DECLARE_KEEP)

typedef enum {
    DEVICE,
    QUEUE,
    COMMANDS,
    BUFFER,
    BUFFER_VIEW,
    IMAGE,
    IMAGE_VIEW,
    SAMPLER,
    SET_LAYOUT,
    SET,
    TEMPLATE,
    // A pipeline layout's push constants, and its set of push descriptors.
    PUSH_RANGE,
    PUSH_SET,
    MODULE,
    PIPELINE,
} Kind;

typedef struct Queue Queue;

#define DECLARE_FUNCTION(result, name, types) result(*name) types;
typedef struct {
    VkDevice handle;
    VkPhysicalDevice physical;
    VULKAN_DEVICE_FUNCTIONS(DECLARE_FUNCTION)
    Real_vkFreeCommandBuffers vkFreeCommandBuffers;
    Real_vkCmdPushDescriptorSet vkCmdPushDescriptorSet;
    void (*get_properties)(VkPhysicalDevice, VkPhysicalDeviceProperties2 *);
    VkPhysicalDeviceMemoryProperties memory;
    Queue *queues;
} Device;

struct Queue {
    VkQueue handle;
    Device *device;
    Queue *next;
    uint32_t family;
    // Signalled by whatever we submit last. While `stalled`, that waits for a semaphore.
    VkFence fence;
    bool stalled, has_stalled;
    // For copies to the host, once there has been one.
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkBuffer staging;
    VkDeviceMemory memory;
    uint8_t *mapping;
};

typedef struct {
    // 0 until it is bound, and for a sparse one.
    VkDeviceMemory memory;
    VkDeviceSize offset, size;
    VkDeviceAddress address;
    bool readable;
} Buffer;

// Makes an object of `size` zeros, in place of any that had the handle. It goes with its `parent`,
// which is a pool's handle or 0. Returns null where there is no memory.
void *remember(VkDevice device, Kind kind, uint64_t handle, uint64_t parent, size_t size);
void remember_copy(VkDevice device, Kind kind, uint64_t handle, const void *object, size_t size);
// The handles of devices, queues and command buffers are unique, so `device` may be null for them.
void *recall(VkDevice device, Kind kind, uint64_t handle);
void forget(VkDevice device, Kind kind, uint64_t handle);
void forget_children(VkDevice device, Kind kind, uint64_t parent);
void forget_device(VkDevice device);
// `visit` may not call any of these.
void each_object(VkDevice device, Kind kind, void (*visit)(uint64_t, void *, void *), void *state);

// Frees what a command buffer's object points to.
void free_steps(void *commands);

// Tells where `creator`, a vkCreateDevice, came from.
void note_instance(void *creator, Real_vkGetInstanceProcAddr get, VkInstance instance);

// What the files of the Vulkan side share.
#pragma once

#include "api.h"
#include "objects.h"
#include "reply.h"
#include "vulkan_functions.h"
#include "vulkan_types.h"

#define MAX_SETS 32
#define DESCRIPTOR_TYPES (VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC + 1)

// One allocation, which belongs to one buffer or image.
typedef struct {
    VkDeviceMemory handle;
    VkDeviceSize size;
    uint32_t type;
    uint8_t *mapping;
} Memory;

typedef struct {
    Object base;
    VkBuffer handle;
    Memory memory;
} Buffer;

typedef struct {
    Object base;
    VkImage handle;
    VkImageView view;
    bool layered;
    Memory memory;
} Image;

// A texel buffer view, a sampler or a shader module.
typedef struct {
    Object base;
    uint64_t handle;
} Handle;

typedef struct {
    uint32_t set;
    VkDescriptorSetLayoutBinding layout;
} Binding;

typedef struct {
    Object base;
    VkPipeline pipeline;
    VkPipelineLayout layout;
    VkPipelineCache cache;
    VkDescriptorSetLayout sets[MAX_SETS];
    Binding *bindings;
    VkPushConstantRange *push_ranges;
    uint32_t set_count, binding_count, push_range_count;
} Kernel;

#define DECLARE(result, name, parameters) result(*name) parameters;
typedef struct {
    VULKAN_SPECIAL_FUNCTIONS(DECLARE)
    VULKAN_CHAINING_FUNCTIONS(DECLARE)
    VULKAN_GLOBAL_FUNCTIONS(DECLARE)
    VULKAN_INSTANCE_FUNCTIONS(DECLARE)
    VULKAN_DEVICE_FUNCTIONS(DECLARE)
    VkDevice device;
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;
    VkPhysicalDeviceMemoryProperties memory;
    VkDeviceSize atom;
    bool has_timestamps;
    uint64_t staging_types[32];
    size_t staging_type_count;
} Vulkan;
#undef DECLARE

extern Vulkan vk;

// Announces a call and gives its result.
#define VK_TRY(name, ...) (announce(#name), vk.name(__VA_ARGS__))
// The same for a call whose error fails the request.
#define VK(name, ...) check(#name, VK_TRY(name, __VA_ARGS__))
// A call that fails may leave anything in its output, so the handle is set only on success.
#define VK_CREATE(handle, name, info)                                                              \
    do {                                                                                           \
        uint64_t made = 0;                                                                         \
        VK(name, vk.device, info, NULL, &made);                                                    \
        if (!made)                                                                                 \
            fail(#name, 0);                                                                        \
        handle = made;                                                                             \
    } while (0)
#define VK_DESTROY(handle, name)                                                                   \
    do {                                                                                           \
        if (handle)                                                                                \
            VK_TRY(name, vk.device, handle, NULL);                                                 \
        handle = 0;                                                                                \
    } while (0)

bool vulkan_adopt(void *library);
void vulkan_put_devices(Record request);
void vulkan_probe_devices(void);
// A function of an extension. Null if no driver has it.
PFN_vkVoidFunction vulkan_extension_function(const char *name);
// The device that the request's `device` numbers.
VkPhysicalDevice vulkan_physical_device(Record request);
VkQueueFamilyProperties *vulkan_queue_families(VkPhysicalDevice device, uint32_t *count);
// Finds the chaining functions that are valid for this device. False if there are none.
bool vulkan_can_chain(VkPhysicalDevice device);
// Links the extension structures that a field lists, and returns the first.
void *vulkan_chain(Record request, const char *field);
// The same for the structures that a query asks to have filled.
VkBaseOutStructure *vulkan_empty_chain(Records wanted);

// There is one command buffer: begin it, record, end it, and submit it any number of times.
void vulkan_begin(void);
// Makes every write so far visible to later shaders, transfers and the host.
void vulkan_barrier(void);
void vulkan_end(void);
// Waits for the work, and returns the nanoseconds from submission to completion.
uint64_t vulkan_submit(void);
// Barrier, end and submit.
void vulkan_run(void);

void vulkan_create_buffer(Buffer *buffer, VkDeviceSize size, VkFlags usage, Numbers types);
void vulkan_destroy_buffer(Object *buffer);
void vulkan_allocate(Memory *memory, VkMemoryRequirements needs, Numbers types, const void *chain);
void vulkan_drop_staging(VkDeviceSize above);
Handle *vulkan_handle(Record request, Kind kind);

bool vulkan_is_open(void);
void vulkan_query(Record request);
void vulkan_matrix_shapes(Record request);
void vulkan_open(Record request);
void vulkan_buffer(Record request);
void vulkan_address(Record request);
void vulkan_view(Record request);
void vulkan_image(Record request);
void vulkan_sampler(Record request);
void vulkan_fill(Record request);
void vulkan_write(Record request);
void vulkan_read(Record request);
void vulkan_program(Record request);
void vulkan_kernel(Record request);
void vulkan_binary(Record request);
void vulkan_statistics(Record request);
void vulkan_dispatch(Record request);

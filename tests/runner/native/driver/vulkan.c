// A test driver, not a GPU: Vulkan 1.0 in the ways that phones differ from lavapipe. Handles need
// all 64 bits, and mapped memory is a separate copy that only a flush or an invalidation, of whole
// atoms, brings in step. Every shader is taken for the canary: 16 wide, adding 1 at binding 0.
#include "libc.h"
#include "vulkan_functions.h"
#include "vulkan_types.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define TAG (UINT64_C(0xA5) << 56)
#define ATOM 64
#define HEAP (128 << 20)
#define MAX_SETS 64
#define MAX_COMMANDS 1024

enum {
    NO_MEMORY = -2,
    NOT_PRESENT = -8
};

typedef struct {
    VkDeviceSize size;
    uint8_t *host, *device;
} Memory;
typedef struct {
    uint8_t *data;
    VkDeviceSize size;
} Range;
typedef struct {
    size_t used;
    Range sets[MAX_SETS];
} DescriptorPool;
typedef struct {
    enum {
        COPY,
        FILL,
        DISPATCH
    } kind;
    Range to;
    const uint8_t *from;
    uint32_t word;
} Command;

struct VkCommandBuffer_T {
    // The one before it in its pool, whose object is the latest.
    VkCommandBuffer next;
    size_t count;
    Range bound;
    Command commands[MAX_COMMANDS];
};

// The instance, the device and the queue.
static char only;

static void require(bool holds, const char *complaint) {
    if (!holds) {
        fputs(complaint, stderr);
        abort();
    }
}

static uint64_t handle_of(void *object) {
    return TAG ^ (uintptr_t)object;
}

static void *object_of(uint64_t handle) {
    require(handle > UINT32_MAX, "test driver: a handle lost its upper half\n");
    return (void *)(uintptr_t)(handle ^ TAG);
}

static VkResult make(size_t size, uint64_t *handle) {
    void *object = calloc(1, size);
    // On failure the output is undefined, and a careless caller would destroy this.
    *handle = object ? handle_of(object) : 1;
    return object ? 0 : NO_MEMORY;
}

static VkResult create_plain(VkDevice device, const void *info, VK_ALLOCATOR allocator,
                             uint64_t *handle) {
    return make(sizeof(DescriptorPool), handle);
}

static VkResult create_nothing(VkDevice device, const void *info, VK_ALLOCATOR allocator,
                               uint64_t *handle) {
    *handle = 1;
    return NOT_PRESENT;
}

static void destroy(VkDevice device, uint64_t handle, VK_ALLOCATOR allocator) {
    free(object_of(handle));
}

static VkResult succeed(void) {
    return 0;
}

static VkResult create_instance(const VkInstanceCreateInfo *info, VK_ALLOCATOR allocator,
                                VkInstance *instance) {
    require(info->pApplicationInfo->apiVersion == VK_API_VERSION_1_0, "test driver: only 1.0\n");
    *instance = (void *)&only;
    return 0;
}

static VkResult list_devices(VkInstance instance, uint32_t *count, VkPhysicalDevice *devices) {
    *count = 1;
    if (devices)
        *devices = (void *)&only;
    return 0;
}

static void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
    *properties = (VkPhysicalDeviceProperties){.apiVersion = VK_API_VERSION_1_0,
                                               .driverVersion = 1,
                                               .deviceType = 4,
                                               .deviceName = "Harness test driver (not a GPU)",
                                               .limits.nonCoherentAtomSize = ATOM};
    // The 32-bit limits, from image sizes to workgroups, which end before the first float.
    for (size_t at = 0; at < 268; at += 4)
        if (at < 44 || at >= 64)
            memcpy(properties->limits.unread + at, &(uint32_t){HEAP}, 4);
    // The texel, uniform and storage alignments, which follow a size_t.
    memcpy(properties->limits.unread + (sizeof(size_t) == 8 ? 312 : 304),
           (VkDeviceSize[]){16, 32, 128}, 24);
}

static void get_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties *memory) {
    // Device-local; and visible and cached, but not coherent.
    *memory = (VkPhysicalDeviceMemoryProperties){2, {{1, 0}, {1 | 2 | 8, 0}}, 1, {{HEAP, 1}}};
}

static void get_families(VkPhysicalDevice device, uint32_t *count,
                         VkQueueFamilyProperties *families) {
    *count = 1;
    if (families)
        *families = (VkQueueFamilyProperties){.queueFlags = VK_QUEUE_COMPUTE_BIT, .queueCount = 1};
}

static VkResult create_buffer(VkDevice device, const VkBufferCreateInfo *info,
                              VK_ALLOCATOR allocator, VkBuffer *buffer) {
    VkResult code = make(sizeof(Range), buffer);
    if (!code)
        ((Range *)object_of(*buffer))->size = info->size;
    return code;
}

static void get_needs(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs) {
    *needs = (VkMemoryRequirements){((Range *)object_of(buffer))->size, 4, 3};
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info, VK_ALLOCATOR allocator,
                         VkDeviceMemory *handle) {
    size_t size = (size_t)info->allocationSize;
    *handle = 1;
    if (info->allocationSize > HEAP || make(sizeof(Memory) + 2 * size, handle))
        return NO_MEMORY;
    Memory *memory = object_of(*handle);
    *memory = (Memory){size, (uint8_t *)(memory + 1) + size, (uint8_t *)(memory + 1)};
    return 0;
}

static VkResult bind_memory(VkDevice device, VkBuffer buffer, VkDeviceMemory memory,
                            VkDeviceSize offset) {
    ((Range *)object_of(buffer))->data = ((Memory *)object_of(memory))->device + offset;
    return 0;
}

static VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                    VkFlags flags, void **mapping) {
    *mapping = ((Memory *)object_of(memory))->host + offset;
    return 0;
}

static VkResult synchronise(const VkMappedMemoryRange *range, bool to_device) {
    Memory *memory = object_of(range->memory);
    VkDeviceSize end = range->size == VK_WHOLE_SIZE ? memory->size : range->offset + range->size;
    require(range->offset % ATOM == 0 && end <= memory->size &&
                (end % ATOM == 0 || end == memory->size),
            "test driver: a range is not whole atoms\n");
    uint8_t *host = memory->host + range->offset, *device = memory->device + range->offset;
    memcpy(to_device ? device : host, to_device ? host : device, (size_t)(end - range->offset));
    return 0;
}

static VkResult flush(VkDevice device, uint32_t count, const VkMappedMemoryRange *range) {
    return synchronise(range, true);
}

static VkResult invalidate(VkDevice device, uint32_t count, const VkMappedMemoryRange *range) {
    return synchronise(range, false);
}

static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                              VK_ALLOCATOR allocator, VkDevice *device) {
    *device = (void *)&only;
    return info->enabledExtensionCount ? NOT_PRESENT : 0;
}

static VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *info, VK_ALLOCATOR allocator,
                                 VkPipeline *pipeline) {
    object_of(info->layout);
    object_of(info->stage.module);
    // Success without a pipeline, for any other entry point.
    return strcmp(info->stage.pName, "main") ? 0 : make(1, pipeline);
}

static VkResult allocate_sets(VkDevice device, const VkDescriptorSetAllocateInfo *info,
                              VkDescriptorSet *sets) {
    DescriptorPool *pool = object_of(info->descriptorPool);
    if (pool->used + info->descriptorSetCount > MAX_SETS)
        return NO_MEMORY;
    for (size_t i = 0; i < info->descriptorSetCount; i++)
        sets[i] = handle_of(&pool->sets[pool->used++]);
    return 0;
}

static void update_sets(VkDevice device, uint32_t count, const VkWriteDescriptorSet *writes,
                        uint32_t copy_count, const VkCopyDescriptorSet *copies) {
    for (const VkWriteDescriptorSet *write = writes; write < writes + count; write++) {
        const VkDescriptorBufferInfo *info = write->pBufferInfo;
        if (!info || write->dstBinding)
            continue;
        Range *buffer = object_of(info->buffer);
        VkDeviceSize size =
            info->range == VK_WHOLE_SIZE ? buffer->size - info->offset : info->range;
        *(Range *)object_of(write->dstSet) = (Range){buffer->data + info->offset, size};
    }
}

static void get_queue(VkDevice device, uint32_t family, uint32_t index, VkQueue *queue) {
    *queue = (void *)&only;
}

static VkResult allocate_commands(VkDevice device, const VkCommandBufferAllocateInfo *info,
                                  VkCommandBuffer *buffer) {
    VkCommandBuffer *latest = object_of(info->commandPool);
    *buffer = calloc(1, sizeof **buffer);
    if (!*buffer)
        return NO_MEMORY;
    (*buffer)->next = *latest;
    *latest = *buffer;
    return 0;
}

static void destroy_commands(VkDevice device, VkCommandPool pool, VK_ALLOCATOR allocator) {
    for (VkCommandBuffer buffer = *(VkCommandBuffer *)object_of(pool), next; buffer;
         buffer = next) {
        next = buffer->next;
        free(buffer);
    }
    destroy(device, pool, allocator);
}

static VkResult begin(VkCommandBuffer buffer, const VkCommandBufferBeginInfo *info) {
    buffer->count = 0;
    buffer->bound = (Range){0};
    return 0;
}

static VkResult end(VkCommandBuffer buffer) {
    return buffer->count > MAX_COMMANDS ? NO_MEMORY : 0;
}

static void record(VkCommandBuffer buffer, Command command) {
    buffer->commands[buffer->count++ % MAX_COMMANDS] = command;
}

static uint8_t *data_of(VkBuffer buffer) {
    return ((Range *)object_of(buffer))->data;
}

static void bind_pipeline(VkCommandBuffer buffer, VkPipelineBindPoint point, VkPipeline pipeline) {
    object_of(pipeline);
}

static void bind_sets(VkCommandBuffer buffer, VkPipelineBindPoint point, VkPipelineLayout layout,
                      uint32_t first, uint32_t count, const VkDescriptorSet *sets,
                      uint32_t offset_count, const uint32_t *offsets) {
    buffer->bound = *(Range *)object_of(*sets);
}

static void dispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z) {
    record(buffer, (Command){.kind = DISPATCH, .to = buffer->bound, .word = x});
}

static void fill(VkCommandBuffer buffer, VkBuffer to, VkDeviceSize offset, VkDeviceSize size,
                 uint32_t word) {
    record(buffer, (Command){.kind = FILL, .to = {data_of(to) + offset, size}, .word = word});
}

static void copy(VkCommandBuffer buffer, VkBuffer from, VkBuffer to, uint32_t count,
                 const VkBufferCopy *part) {
    record(buffer, (Command){.kind = COPY,
                             .to = {data_of(to) + part->dstOffset, part->size},
                             .from = data_of(from) + part->srcOffset});
}

static void execute(const Command *command) {
    if (command->kind == COPY) {
        memcpy(command->to.data, command->from, (size_t)command->to.size);
        return;
    }
    for (size_t i = 0; i < command->to.size / 4; i++) {
        uint32_t word;
        memcpy(&word, command->to.data + 4 * i, 4);
        word = command->kind == FILL ? command->word : word + (i / 16 < command->word);
        memcpy(command->to.data + 4 * i, &word, 4);
    }
}

static VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo *info, VkFence fence) {
    object_of(fence);
    for (uint32_t n = 0; count && n < info->commandBufferCount; n++)
        for (size_t i = 0; i < info->pCommandBuffers[n]->count; i++)
            execute(&info->pCommandBuffers[n]->commands[i]);
    return 0;
}

static PFN_vkVoidFunction look_up(void *owner, const char *name);

// The first row whose name begins the one asked for counts.
#define ROW(name, function) {name, (PFN_vkVoidFunction)function}
static const struct {
    const char *prefix;
    PFN_vkVoidFunction function;
} table[] = {
    ROW("vkEnumerateInstanceVersion", NULL),
    ROW("vkGetDeviceProcAddr", look_up),
    ROW("vkCreateInstance", create_instance),
    ROW("vkEnumeratePhysicalDevices", list_devices),
    ROW("vkGetPhysicalDeviceProperties", get_properties),
    ROW("vkGetPhysicalDeviceMemoryProperties", get_memory),
    ROW("vkGetPhysicalDeviceQueueFamilyProperties", get_families),
    ROW("vkCreateDevice", create_device),
    ROW("vkCreateBufferView", create_nothing),
    ROW("vkCreateImage", create_nothing),
    ROW("vkCreateBuffer", create_buffer),
    ROW("vkCreateComputePipelines", create_pipelines),
    ROW("vkCreate", create_plain),
    ROW("vkDestroyDevice", succeed),
    ROW("vkDestroyInstance", succeed),
    ROW("vkDestroyCommandPool", destroy_commands),
    ROW("vkDestroy", destroy),
    ROW("vkGetDeviceQueue", get_queue),
    ROW("vkAllocateCommandBuffers", allocate_commands),
    ROW("vkFreeMemory", destroy),
    ROW("vkGetBufferMemoryRequirements", get_needs),
    ROW("vkAllocateMemory", allocate),
    ROW("vkBindBufferMemory", bind_memory),
    ROW("vkMapMemory", map),
    ROW("vkFlushMappedMemoryRanges", flush),
    ROW("vkInvalidateMappedMemoryRanges", invalidate),
    ROW("vkAllocateDescriptorSets", allocate_sets),
    ROW("vkUpdateDescriptorSets", update_sets),
    ROW("vkBeginCommandBuffer", begin),
    ROW("vkEndCommandBuffer", end),
    ROW("vkCmdBindPipeline", bind_pipeline),
    ROW("vkCmdBindDescriptorSets", bind_sets),
    ROW("vkCmdDispatch", dispatch),
    ROW("vkCmdFillBuffer", fill),
    ROW("vkCmdCopyBuffer", copy),
    ROW("vkQueueSubmit", submit),
    ROW("vk", succeed),
};

static PFN_vkVoidFunction look_up(void *owner, const char *name) {
    for (size_t i = 0; i < COUNT(table); i++)
        if (!strncmp(name, table[i].prefix, strlen(table[i].prefix)))
            return table[i].function;
    return NULL;
}

EXPORT PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name) {
    return look_up(instance, name);
}

// Follows Vulkan's devices, queues, buffers, images and samplers.
#include "flight.h"
#include "symbols.h"
#include "vulkan_reading.h"
#include "vulkan_texels.h"

#define SOURCES 8
// VkBufferUsageFlags2CreateInfo, which takes the place of a buffer's `usage`.
#define WIDE_USAGE 1000470006

// The instance functions that came with each vkCreateDevice that was asked for by name.
typedef struct {
    void *creator, *get_function, *get_memory, *get_properties;
} Source;

static Latch latch;
static Source sources[SOURCES];
static size_t source_count;

static size_t place_of(const void *creator) {
    size_t at = 0;
    while (at < SOURCES && sources[at].creator != creator)
        at++;
    return at;
}

void note_instance(void *creator, Real_vkGetInstanceProcAddr get, VkInstance instance) {
    Source source = {creator, (void *)get(instance, "vkGetDeviceProcAddr"),
                     (void *)get(instance, "vkGetPhysicalDeviceMemoryProperties"),
                     (void *)get(instance, "vkGetPhysicalDeviceProperties2")};
    take_latch(&latch);
    size_t at = place_of(creator);
    sources[at < SOURCES ? at : source_count++ % SOURCES] = source;
    drop_latch(&latch);
}

// A library that takes the address of its own function gets our export.
static void *own_function(void *given, const char *name, const void *near) {
    return given && !is_ours(given) ? given : find_function(name, LINKED_FROM, near, NULL);
}

static void describe(Device *device, void *creator) {
    take_latch(&latch);
    size_t at = place_of(creator);
    Source source = at < SOURCES ? sources[at] : (Source){0};
    drop_latch(&latch);
    Real_vkGetDeviceProcAddr get =
        own_function(source.get_function, "vkGetDeviceProcAddr", creator);
    Real_vkGetPhysicalDeviceMemoryProperties get_memory =
        own_function(source.get_memory, "vkGetPhysicalDeviceMemoryProperties", creator);
    if (!get || !get_memory) {
        forget_device(device->handle);
        note_gap();
        return;
    }
    get_memory(device->physical, &device->memory);
    device->get_properties =
        own_function(source.get_properties, "vkGetPhysicalDeviceProperties2", creator);
#define LOOK_UP(result, name, types)                                                               \
    device->name = own_function((void *)get(device->handle, #name), #name, (void *)get);
    VULKAN_DEVICE_FUNCTIONS(LOOK_UP)
    LOOK_UP(, vkFreeCommandBuffers, )
    device->vkCmdPushDescriptorSet = (void *)get(device->handle, "vkCmdPushDescriptorSetKHR");
    if (!device->vkCmdPushDescriptorSet)
        LOOK_UP(, vkCmdPushDescriptorSet, )
}

VkResult KEEP(vkCreateDevice, VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
              ALLOCATOR allocator, VkDevice *made) {
    VkResult code = real(physical, info, allocator, made);
    Device *device = code ? NULL : remember(*made, DEVICE, HANDLE(*made), 0, sizeof *device);
    if (device) {
        device->handle = *made;
        device->physical = physical;
        describe(device, (void *)real);
    }
    return code;
}

void KEEP(vkDestroyDevice, VkDevice handle, ALLOCATOR allocator) {
    Device *device = recall(NULL, DEVICE, HANDLE(handle));
    for (Queue *queue = device ? device->queues : NULL; queue; queue = queue->next) {
        free_staging(queue);
        device->vkDestroyFence(handle, queue->fence, NULL);
    }
    forget_device(handle);
    real(handle, allocator);
}

static void note_queue(VkDevice owner, uint32_t family, VkQueue handle) {
    Device *device = recall(NULL, DEVICE, HANDLE(owner));
    take_latch(&latch);
    bool is_new = device && handle && !recall(NULL, QUEUE, HANDLE(handle));
    Queue *queue = is_new ? remember(owner, QUEUE, HANDLE(handle), 0, sizeof *queue) : NULL;
    if (queue) {
        *queue = (Queue){handle, device, device->queues, .family = family};
        device->queues = queue;
    }
    drop_latch(&latch);
}

void KEEP(vkGetDeviceQueue, VkDevice device, uint32_t family, uint32_t index, VkQueue *queue) {
    real(device, family, index, queue);
    note_queue(device, family, *queue);
}

void KEEP(vkGetDeviceQueue2, VkDevice device, const VkDeviceQueueInfo2 *info, VkQueue *queue) {
    real(device, info, queue);
    note_queue(device, info->queueFamilyIndex, *queue);
}

// Every buffer, and every image that a shader may use, becomes a source for our copies.
VkResult KEEP(vkCreateBuffer, VkDevice device, const VkBufferCreateInfo *info, ALLOCATOR allocator,
              VkBuffer *made) {
    VkBufferCreateInfo wider = *info;
    wider.usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    Buffer buffer = {.size = info->size, .readable = true};
    for (const VkBaseOutStructure *link = info->pNext; link; link = link->pNext)
        if (link->sType == WIDE_USAGE)
            buffer.readable = *(const uint64_t *)(link + 1) & VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    VkResult code = real(device, &wider, allocator, made);
    if (!code)
        remember_copy(device, BUFFER, *made, &buffer, sizeof buffer);
    return code;
}

VkResult KEEP(vkCreateImage, VkDevice device, const VkImageCreateInfo *info, ALLOCATOR allocator,
              VkImage *made) {
    VkImageCreateInfo wider = *info;
    bool for_shaders = info->usage & (VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT);
    if (for_shaders && texel_size(info->format) && info->samples == 1)
        wider.usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    VkResult code = real(device, &wider, allocator, made);
    if (!code)
        remember_copy(device, IMAGE, *made, &wider, sizeof wider);
    return code;
}

static void note_bound(VkDevice device, VkBuffer handle, VkDeviceMemory memory, uint64_t offset) {
    Buffer *buffer = recall(device, BUFFER, handle);
    if (buffer) {
        buffer->memory = memory;
        buffer->offset = offset;
    }
}

VkResult KEEP(vkBindBufferMemory, VkDevice device, VkBuffer buffer, VkDeviceMemory memory,
              VkDeviceSize offset) {
    VkResult code = real(device, buffer, memory, offset);
    if (!code)
        note_bound(device, buffer, memory, offset);
    return code;
}

VkResult KEEP(vkBindBufferMemory2, VkDevice device, uint32_t count,
              const VkBindBufferMemoryInfo *infos) {
    VkResult code = real(device, count, infos);
    for (uint32_t i = 0; !code && i < count; i++)
        note_bound(device, infos[i].buffer, infos[i].memory, infos[i].memoryOffset);
    return code;
}

static void unbind(uint64_t handle, void *object, void *memory) {
    (void)handle;
    Buffer *buffer = object;
    if (buffer->memory == *(VkDeviceMemory *)memory)
        buffer->memory = buffer->address = 0;
}

void KEEP(vkFreeMemory, VkDevice device, VkDeviceMemory memory, ALLOCATOR allocator) {
    each_object(device, BUFFER, unbind, &memory);
    real(device, memory, allocator);
}

VkDeviceAddress KEEP(vkGetBufferDeviceAddress, VkDevice device,
                     const VkBufferDeviceAddressInfo *info) {
    VkDeviceAddress address = real(device, info);
    Buffer *buffer = recall(device, BUFFER, info->buffer);
    if (buffer)
        buffer->address = address;
    return address;
}

// The object is the structure that made it, whose pointers are never followed.
#define KEEP_INFO(name, kind, Info)                                                                \
    VkResult KEEP(name, VkDevice device, const Info *info, ALLOCATOR allocator, uint64_t *made) {  \
        VkResult code = real(device, info, allocator, made);                                       \
        if (!code)                                                                                 \
            remember_copy(device, kind, *made, info, sizeof *info);                                \
        return code;                                                                               \
    }
KEEP_INFO(vkCreateBufferView, BUFFER_VIEW, VkBufferViewCreateInfo)
KEEP_INFO(vkCreateImageView, IMAGE_VIEW, VkImageViewCreateInfo)
KEEP_INFO(vkCreateSampler, SAMPLER, VkSamplerCreateInfo)

#define KEEP_DESTROY(name, kind)                                                                   \
    void KEEP(name, VkDevice device, uint64_t handle, ALLOCATOR allocator) {                       \
        forget(device, kind, handle);                                                              \
        real(device, handle, allocator);                                                           \
    }
KEEP_DESTROY(vkDestroyBuffer, BUFFER)
KEEP_DESTROY(vkDestroyBufferView, BUFFER_VIEW)
KEEP_DESTROY(vkDestroyImage, IMAGE)
KEEP_DESTROY(vkDestroyImageView, IMAGE_VIEW)

#include "vulkan_reading.h"

#define STAGING (64 * PIECE)
#define OUT_OF_MEMORY (-1)

VkFence fence_of(Queue *queue) {
    Device *device = queue->device;
    VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    if (!queue->fence && device->vkCreateFence(device->handle, &info, NULL, &queue->fence))
        queue->fence = 0;
    return queue->fence;
}

VkResult await_queue(Queue *queue, uint64_t nanoseconds) {
    Device *device = queue->device;
    VkResult code = device->vkWaitForFences(device->handle, 1, &queue->fence, true, nanoseconds);
    return code ? code : device->vkResetFences(device->handle, 1, &queue->fence);
}

// The host reads uncached memory very slowly.
static uint32_t staging_type(const Device *device, uint32_t allowed) {
    uint32_t best = 0;
    for (uint32_t i = device->memory.memoryTypeCount, rank = 0; i--;) {
        VkFlags flags = device->memory.memoryTypes[i].propertyFlags;
        uint32_t own = flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT ? 2 : 1;
        if (allowed >> i & 1 && flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT && own >= rank) {
            best = i;
            rank = own;
        }
    }
    return best;
}

// A call that fails may leave anything in its output.
#define CREATE(member, name, info)                                                                 \
    if (device->name(device->handle, info, NULL, &queue->member)) {                                \
        queue->member = 0;                                                                         \
        return false;                                                                              \
    }

static bool make_staging(Queue *queue) {
    Device *device = queue->device;
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = queue->family};
    CREATE(pool, vkCreateCommandPool, &pool)
    VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                 .size = STAGING,
                                 .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    CREATE(staging, vkCreateBuffer, &buffer)
    VkMemoryRequirements needs = {0};
    device->vkGetBufferMemoryRequirements(device->handle, queue->staging, &needs);
    VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                   staging_type(device, needs.memoryTypeBits)};
    CREATE(memory, vkAllocateMemory, &memory)
    VkCommandBufferAllocateInfo commands = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = queue->pool,
                                            .commandBufferCount = 1};
    return !device->vkAllocateCommandBuffers(device->handle, &commands, &queue->commands) &&
           !device->vkBindBufferMemory(device->handle, queue->staging, queue->memory, 0) &&
           !device->vkMapMemory(device->handle, queue->memory, 0, VK_WHOLE_SIZE, 0,
                                (void **)&queue->mapping);
}

void free_staging(Queue *queue) {
    Device *device = queue->device;
    if (queue->pool)
        device->vkDestroyCommandPool(device->handle, queue->pool, NULL);
    if (queue->staging)
        device->vkDestroyBuffer(device->handle, queue->staging, NULL);
    if (queue->memory)
        device->vkFreeMemory(device->handle, queue->memory, NULL);
    queue->pool = queue->staging = queue->memory = 0;
    queue->mapping = NULL;
}

// Orders all that comes before it, on the device, against all that comes after.
static void barrier(Queue *queue, const VkImageMemoryBarrier *image) {
    VkFlags any = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                              any | VK_ACCESS_HOST_READ_BIT};
    queue->device->vkCmdPipelineBarrier(queue->commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                        VK_PIPELINE_STAGE_ALL_COMMANDS_BIT |
                                            VK_PIPELINE_STAGE_HOST_BIT,
                                        0, 1, &memory, 0, NULL, image ? 1 : 0, image);
}

static VkResult start(Queue *queue) {
    Device *device = queue->device;
    if (!queue->mapping && !make_staging(queue)) {
        free_staging(queue);
        return OUT_OF_MEMORY;
    }
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkResult code = device->vkResetCommandPool(device->handle, queue->pool, 0);
    if (!code)
        code = device->vkBeginCommandBuffer(queue->commands, &info);
    if (!code)
        barrier(queue, NULL);
    return code;
}

static VkResult copy(Queue *queue) {
    Device *device = queue->device;
    VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                         .commandBufferCount = 1,
                         .pCommandBuffers = &queue->commands};
    VkMappedMemoryRange all = {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, NULL, queue->memory, 0,
                               VK_WHOLE_SIZE};
    barrier(queue, NULL);
    VkResult code = device->vkEndCommandBuffer(queue->commands);
    if (!code)
        code = device->vkQueueSubmit(queue->handle, 1, &info, queue->fence);
    if (!code)
        code = await_queue(queue, UINT64_MAX);
    return code ? code : device->vkInvalidateMappedMemoryRanges(device->handle, 1, &all);
}

VkResult finish_reading(Reader *reader) {
    if (reader->count && !reader->code)
        reader->code = copy(reader->queue);
    for (size_t i = 0; i < reader->count && !reader->code; i++)
        reader->pending[i].sink(reader->pending[i].state,
                                reader->queue->mapping + reader->pending[i].offset,
                                reader->pending[i].size, reader->pending[i].position);
    reader->count = reader->used = 0;
    return reader->code;
}

// Returns where in the staging buffer these bytes go. That means nothing after an error.
static size_t reserve(Reader *reader, size_t size, size_t alignment, uint64_t position, Sink sink,
                      void *state) {
    size_t offset = (reader->used + alignment - 1) / alignment * alignment;
    if (offset + size > STAGING || reader->count == MAX_PENDING) {
        finish_reading(reader);
        offset = 0;
    }
    if (!reader->count && !reader->code)
        reader->code = start(reader->queue);
    reader->pending[reader->count++] =
        (__typeof__(*reader->pending)){sink, state, offset, size, position};
    reader->used = offset + size;
    return offset;
}

void read_buffer(Reader *reader, VkBuffer buffer, uint64_t offset, uint64_t size, Sink sink,
                 void *state) {
    Queue *queue = reader->queue;
    for (uint64_t end = offset + size; offset < end && !reader->code;) {
        // Parts end where the store cuts.
        uint64_t part = STAGING - offset % PIECE;
        part = part < end - offset ? part : end - offset;
        VkBufferCopy region = {offset, reserve(reader, part, 16, offset, sink, state), part};
        if (!reader->code)
            queue->device->vkCmdCopyBuffer(queue->commands, buffer, queue->staging, 1, &region);
        offset += part;
    }
}

static void change_layout(Queue *queue, const Texels *image, VkImageLayout old, VkImageLayout new) {
    const VkImageSubresourceLayers *layers = &image->layers;
    VkImageMemoryBarrier change = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT,
        .oldLayout = old,
        .newLayout = new,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image->handle,
        .subresourceRange = {layers->aspectMask, layers->mipLevel, 1, layers->baseArrayLayer,
                             layers->layerCount},
    };
    if (old != new)
        barrier(queue, &change);
}

static void copy_region(Queue *queue, const Texels *image, const VkBufferImageCopy *region) {
    bool general = image->layout == VK_IMAGE_LAYOUT_GENERAL;
    VkImageLayout layout = general ? image->layout : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    change_layout(queue, image, image->layout, layout);
    queue->device->vkCmdCopyImageToBuffer(queue->commands, image->handle, layout, queue->staging, 1,
                                          region);
    change_layout(queue, image, layout, image->layout);
}

static uint32_t at_most(uint64_t most, uint32_t wanted) {
    return wanted < most ? wanted : (uint32_t)most;
}

// Whole slices where they fit in the staging buffer, else rows of one.
void read_image(Reader *reader, const Texels *image, Sink sink, void *state) {
    VkExtent3D extent = image->extent;
    uint64_t row = (uint64_t)extent.width * image->texel, position = 0;
    if (row > STAGING)
        reader->code = OUT_OF_MEMORY;
    uint32_t rows = at_most(STAGING / row, extent.height);
    uint32_t slices = rows < extent.height ? 1 : at_most(STAGING / row / rows, extent.depth);
    for (uint32_t layer = 0; layer < image->layers.layerCount; layer++)
        for (uint32_t z = 0; z < extent.depth; z += slices)
            for (uint32_t y = 0; y < extent.height && !reader->code; y += rows) {
                VkBufferImageCopy region = {
                    .imageSubresource = image->layers,
                    .imageOffset = {0, (int32_t)y, (int32_t)z},
                    .imageExtent = {extent.width, at_most(extent.height - y, rows),
                                    at_most(extent.depth - z, slices)},
                };
                region.imageSubresource.baseArrayLayer += layer;
                region.imageSubresource.layerCount = 1;
                size_t size = row * region.imageExtent.height * region.imageExtent.depth;
                region.bufferOffset =
                    reserve(reader, size, 4 * image->texel, position, sink, state);
                if (!reader->code)
                    copy_region(reader->queue, image, &region);
                position += size;
            }
}

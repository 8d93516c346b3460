// Making Vulkan buffers, images, views and samplers.
#include "vulkan.h"
#include "vulkan_texels.h"

#define WHOLE_IMAGE(layers) ((VkImageSubresourceRange){VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, layers})

static uint32_t first_allowed(Numbers types, uint32_t allowed) {
    for (size_t i = 0; i < types.count; i++)
        if (types.at[i] < 32 && types.at[i] < vk.memory.memoryTypeCount &&
            (allowed >> types.at[i] & 1))
            return (uint32_t)types.at[i];
    refuse("none of the memory types given is among those allowed, 0x%x", allowed);
}

void vulkan_allocate(Memory *memory, VkMemoryRequirements needs, Numbers types, const void *chain) {
    memory->type = first_allowed(types, needs.memoryTypeBits);
    memory->size = needs.size;
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, chain, needs.size,
                                 memory->type};
    VK_CREATE(memory->handle, vkAllocateMemory, &info);
}

static void free_memory(Memory *memory) {
    if (memory->mapping)
        VK_TRY(vkUnmapMemory, vk.device, memory->handle);
    memory->mapping = NULL;
    VK_DESTROY(memory->handle, vkFreeMemory);
}

void vulkan_destroy_buffer(Object *base) {
    Buffer *buffer = (Buffer *)base;
    VK_DESTROY(buffer->handle, vkDestroyBuffer);
    free_memory(&buffer->memory);
    base->size = 0;
}

void vulkan_create_buffer(Buffer *buffer, VkDeviceSize size, VkFlags usage, Numbers types) {
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = size,
                               .usage = usage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VK_CREATE(buffer->handle, vkCreateBuffer, &info);
    VkMemoryRequirements needs = {0};
    VK_TRY(vkGetBufferMemoryRequirements, vk.device, buffer->handle, &needs);
    // A driver that keeps sizes in 32 bits would go on with a fraction of the buffer.
    if (needs.size < size)
        fail_with_log("vkGetBufferMemoryRequirements", 0,
                      "the driver asks for less memory than the buffer's size");
    VkMemoryAllocateFlagsInfo addressable = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    vulkan_allocate(&buffer->memory, needs, types,
                    usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT ? &addressable : NULL);
    VK(vkBindBufferMemory, vk.device, buffer->handle, buffer->memory.handle, 0);
    buffer->base.size = size;
}

void vulkan_buffer(Record request) {
    VkDeviceSize size = get_u64(request, "size", REQUIRED);
    VkFlags usage = get_u32(request, "usage", REQUIRED);
    Numbers types = get_numbers(request, "memory_types", REQUIRED);
    if (!size)
        refuse("a buffer cannot be empty");
    Buffer *buffer = object_create(request, BUFFER, sizeof *buffer, vulkan_destroy_buffer);
    vulkan_create_buffer(buffer, size, usage, types);
    put_int("memory_type", buffer->memory.type);
}

#define BUFFER_DEVICE_ADDRESS_INFO 1000244001
typedef struct {
    VkStructureType sType;
    const void *pNext;
    VkBuffer buffer;
} AddressInfo;
typedef uint64_t (*GetAddress)(VkDevice, const AddressInfo *);

void vulkan_address(Record request) {
    // Its name in Vulkan 1.2, and in the extensions before that.
    static const char *const calls[] = {"vkGetBufferDeviceAddress", "vkGetBufferDeviceAddressKHR",
                                        "vkGetBufferDeviceAddressEXT"};
    const Buffer *buffer = object_get(request, "id", BUFFER);
    uint64_t address = 0;
    for (size_t i = 0; i < COUNT(calls) && !address; i++) {
        announce(calls[i]);
        GetAddress get = (GetAddress)vk.vkGetDeviceProcAddr(vk.device, calls[i]);
        if (get)
            address =
                get(vk.device, &(AddressInfo){BUFFER_DEVICE_ADDRESS_INFO, NULL, buffer->handle});
    }
    if (!address)
        fail(calls[0], 0);
    put_int("address", (int64_t)address);
}

static void destroy_handle(Object *base) {
    Handle *object = (Handle *)base;
    if (base->kind == VIEW)
        VK_DESTROY(object->handle, vkDestroyBufferView);
    else if (base->kind == SAMPLER)
        VK_DESTROY(object->handle, vkDestroySampler);
    else
        VK_DESTROY(object->handle, vkDestroyShaderModule);
}

Handle *vulkan_handle(Record request, Kind kind) {
    return object_create(request, kind, sizeof(Handle), destroy_handle);
}

void vulkan_view(Record request) {
    Buffer *buffer = object_get(request, "buffer", BUFFER);
    VkBufferViewCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
        .buffer = buffer->handle,
        .format = get_u32(request, "format", REQUIRED),
        .offset = get_u64(request, "offset", REQUIRED),
        .range = get_u64(request, "size", REQUIRED),
    };
    check_range(&buffer->base, info.offset, info.range);
    if (!info.range)
        refuse("a view cannot be empty");
    Handle *view = vulkan_handle(request, VIEW);
    object_hold(&view->base, &buffer->base);
    VK_CREATE(view->handle, vkCreateBufferView, &info);
}

void vulkan_sampler(Record request) {
    uint32_t address = get_u32(request, "address", REQUIRED),
             filter = get_u32(request, "filter", REQUIRED);
    VkSamplerCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO,
        .magFilter = filter,
        .minFilter = filter,
        .addressModeU = address,
        .addressModeV = address,
        .addressModeW = address,
        .borderColor = get_u32(request, "border", OPTIONAL),
        .unnormalizedCoordinates = !get_u32(request, "normalized", REQUIRED),
    };
    Handle *sampler = vulkan_handle(request, SAMPLER);
    VK_CREATE(sampler->handle, vkCreateSampler, &info);
}

static void destroy_image(Object *base) {
    Image *image = (Image *)base;
    VK_DESTROY(image->view, vkDestroyImageView);
    VK_DESTROY(image->handle, vkDestroyImage);
    free_memory(&image->memory);
}

// The driver copies by its own texel size, so a smaller one would overrun the staging buffer.
static uint32_t get_texel(Record request, VkFormat format) {
    uint32_t texel = get_u32(request, "texel", REQUIRED), size = texel_size(format);
    if (!size)
        refuse("%u is not a plain colour format", format);
    if (texel != size)
        refuse("\"texel\" is %u, and the format has %u bytes", texel, size);
    return texel;
}

static VkImageCreateInfo get_image_info(Record request, uint32_t view_type) {
    const uint64_t *extent = get_triple(request, "extent", INT32_MAX);
    bool line = view_type == VK_IMAGE_VIEW_TYPE_1D || view_type == VK_IMAGE_VIEW_TYPE_1D_ARRAY;
    bool cube = view_type == VK_IMAGE_VIEW_TYPE_CUBE || view_type == VK_IMAGE_VIEW_TYPE_CUBE_ARRAY;
    bool solid = view_type == VK_IMAGE_VIEW_TYPE_3D;
    uint32_t layers = get_u32_or(request, "layers", 1);
    if (!extent[0] || !extent[1] || !extent[2] || !layers)
        refuse("an image cannot be empty");
    if ((line && extent[1] > 1) || (!solid && extent[2] > 1) ||
        (view_type <= VK_IMAGE_VIEW_TYPE_3D && layers > 1) || (cube && layers % 6))
        refuse("\"extent\" and \"layers\" do not fit an image of type %u", view_type);
    return (VkImageCreateInfo){
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .flags = cube ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0,
        .imageType = line    ? VK_IMAGE_TYPE_1D
                     : solid ? VK_IMAGE_TYPE_3D
                             : VK_IMAGE_TYPE_2D,
        .format = get_u32(request, "format", REQUIRED),
        .extent = {(uint32_t)extent[0], (uint32_t)extent[1], (uint32_t)extent[2]},
        .mipLevels = 1,
        .arrayLayers = layers,
        .samples = 1,
        .usage = get_u32(request, "usage", REQUIRED) | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                 VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    };
}

static void enter_general_layout(VkImage image, uint32_t layers) {
    VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT |
                         VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image,
        .subresourceRange = WHOLE_IMAGE(layers),
    };
    vulkan_begin();
    VK_TRY(vkCmdPipelineBarrier, vk.commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
           VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0,
           NULL, 1, &barrier);
    vulkan_run();
}

void vulkan_image(Record request) {
    uint32_t type = (uint32_t)at_most(get_u32(request, "type", REQUIRED),
                                      VK_IMAGE_VIEW_TYPE_CUBE_ARRAY, "type");
    VkImageCreateInfo info = get_image_info(request, type);
    Numbers types = get_numbers(request, "memory_types", REQUIRED);
    Image *image = object_create(request, IMAGE, sizeof *image, destroy_image);
    image->layered = type > VK_IMAGE_VIEW_TYPE_3D;
    image->base.texel = get_texel(request, info.format);
    image->base.bounds[0] = info.extent.width;
    image->base.bounds[1] = info.extent.height;
    image->base.bounds[2] = image->layered ? info.arrayLayers : info.extent.depth;
    VK_CREATE(image->handle, vkCreateImage, &info);
    VkMemoryRequirements needs = {0};
    VK_TRY(vkGetImageMemoryRequirements, vk.device, image->handle, &needs);
    vulkan_allocate(&image->memory, needs, types, NULL);
    VK(vkBindImageMemory, vk.device, image->handle, image->memory.handle, 0);
    if (info.usage & (VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT)) {
        VkImageViewCreateInfo view = {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                      .image = image->handle,
                                      .viewType = type,
                                      .format = info.format,
                                      .subresourceRange = WHOLE_IMAGE(info.arrayLayers)};
        VK_CREATE(image->view, vkCreateImageView, &view);
    }
    enter_general_layout(image->handle, info.arrayLayers);
    put_int("memory_type", image->memory.type);
}

#include "vulkan_arguments.h"
#include "vulkan_texels.h"

#define REMAINING UINT32_MAX

static void refuse(Arguments *arguments, const char *reason) {
    if (!arguments->trouble)
        arguments->trouble = reason;
}

static void add(Arguments *arguments, const Argument *argument) {
    if (arguments->count < MAX_ARGUMENTS)
        arguments->at[arguments->count++] = *argument;
    else
        refuse(arguments, "it uses more than 256 buffers and images");
}

// These return false for a descriptor whose object is gone. No valid dispatch reads such a one.
static bool find_range(Arguments *arguments, Argument *found, VkBuffer handle, uint64_t offset,
                       uint64_t size) {
    const Buffer *buffer = recall(arguments->device->handle, BUFFER, handle);
    if (!buffer || offset >= buffer->size || !size)
        return false;
    if (!buffer->memory || !buffer->readable)
        refuse(arguments, "it uses a buffer that is sparse, or cannot be copied from");
    found->buffer = handle;
    found->allocation = buffer->memory;
    found->offset = offset;
    found->start = buffer->offset + offset;
    found->size = size < buffer->size - offset ? size : buffer->size - offset;
    return true;
}

static bool find_texel_buffer(Arguments *arguments, Argument *found, VkBufferView handle) {
    const VkBufferViewCreateInfo *view = recall(arguments->device->handle, BUFFER_VIEW, handle);
    if (view)
        found->format = view->format;
    return view && find_range(arguments, found, view->buffer, view->offset, view->range);
}

static uint32_t at_level(uint32_t size, uint32_t level) {
    return size >> level ? size >> level : 1;
}

static const char *trouble_with(const VkImageViewCreateInfo *view, const VkImageCreateInfo *image) {
    const VkImageSubresourceRange *range = &view->subresourceRange;
    uint32_t levels = range->levelCount;
    if (levels == REMAINING)
        levels = image->mipLevels - range->baseMipLevel;
    if (!texel_size(image->format) || image->samples != 1)
        return "it uses a compressed, depth or multisampled image";
    if (levels > 1)
        return "it uses an image with mipmaps";
    if ((image->imageType == VK_IMAGE_TYPE_3D) != (view->viewType == VK_IMAGE_VIEW_TYPE_3D))
        return "it uses slices of a 3D image";
    // 0 is the identity, and 3 to 6 are the channels.
    for (uint32_t i = 0; i < 4; i++)
        if (view->components[i] && view->components[i] != 3 + i)
            return "it uses an image with its channels swapped";
    return NULL;
}

static bool find_image(Arguments *arguments, Argument *found, const Descriptor *descriptor) {
    VkDevice device = arguments->device->handle;
    const VkImageViewCreateInfo *view = recall(device, IMAGE_VIEW, descriptor->object);
    if (!view)
        return false;
    const VkImageCreateInfo *image = recall(device, IMAGE, view->image);
    const char *trouble = image ? trouble_with(view, image) : "it uses an image of a swapchain";
    if (trouble) {
        refuse(arguments, trouble);
        return false;
    }
    const VkImageSubresourceRange *range = &view->subresourceRange;
    uint32_t level = range->baseMipLevel, layers = range->layerCount;
    if (layers == REMAINING)
        layers = image->arrayLayers - range->baseArrayLayer;
    VkExtent3D extent = {at_level(image->extent.width, level),
                         at_level(image->extent.height, level),
                         at_level(image->extent.depth, level)};
    found->image = (Texels){view->image,
                            descriptor->layout,
                            {VK_IMAGE_ASPECT_COLOR_BIT, level, range->baseArrayLayer, layers},
                            extent,
                            texel_size(image->format)};
    found->view_type = view->viewType;
    found->format = view->format;
    found->size =
        (uint64_t)found->image.texel * extent.width * extent.height * extent.depth * layers;
    return true;
}

static bool find_object(Arguments *arguments, Argument *found, const Descriptor *descriptor,
                        uint32_t dynamic_offset) {
    uint32_t type = descriptor->type;
    if (type > VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC) {
        refuse(arguments, "it uses a kind of descriptor that is not recorded");
        return false;
    }
    if (type <= VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER) {
        found->sampler = recall(arguments->device->handle, SAMPLER, descriptor->sampler);
        if (found->sampler && (found->sampler->pNext || found->sampler->compareEnable))
            refuse(arguments, "it uses a sampler that compares, converts or reduces");
        if (!found->sampler || type == VK_DESCRIPTOR_TYPE_SAMPLER)
            return found->sampler;
    }
    if (descriptor->written && !descriptor->object)
        refuse(arguments, "it uses a null descriptor");
    if (type <= VK_DESCRIPTOR_TYPE_STORAGE_IMAGE)
        return find_image(arguments, found, descriptor);
    if (type <= VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER)
        return find_texel_buffer(arguments, found, descriptor->object);
    return find_range(arguments, found, descriptor->object, descriptor->offset + dynamic_offset,
                      descriptor->range);
}

static bool is_storage(uint32_t type) {
    return type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE ||
           type == VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER ||
           type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER ||
           type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
}

static void add_set(Arguments *arguments, uint32_t number) {
    const BoundSet *bound = &arguments->dispatch->state.sets[number];
    const Set *set = bound->pushed;
    if (!set)
        set = recall(arguments->device->handle, SET, bound->handle);
    uint32_t dynamic = 0;
    for (uint32_t i = 0; set && i < set->count; i++) {
        const Descriptor *at = &set->at[i];
        uint32_t offset = is_dynamic(at) ? bound->dynamic[dynamic++ % MAX_DYNAMIC] : 0;
        const Use *use = use_of(arguments->shader, number, at->binding);
        Argument found = {number, at->binding, at->element, at->type,
                          .writable = use && use->writable && is_storage(at->type)};
        if (use && find_object(arguments, &found, at, offset))
            add(arguments, &found);
    }
}

void find_arguments(Arguments *arguments, Device *device, const Dispatch *dispatch) {
    arguments->device = device;
    arguments->dispatch = dispatch;
    arguments->shader = recall(device->handle, PIPELINE, dispatch->state.pipeline);
    arguments->trouble = dispatch->has_base ? "its workgroups do not start at zero" : NULL;
    arguments->count = 0;
    for (uint32_t i = 0; arguments->shader && i < MAX_SETS; i++)
        add_set(arguments, i);
}

typedef struct {
    VkBuffer handle;
    VkDeviceAddress start, end;
    bool reached;
} Addressed;

typedef struct {
    Arguments *arguments;
    Addressed *buffers;
    size_t count;
    VkDeviceAddress lowest, highest;
} Search;

static void list_addressed(uint64_t handle, void *object, void *state) {
    const Buffer *buffer = object;
    Search *search = state;
    if (!buffer->address)
        return;
    Addressed *longer = realloc(search->buffers, (search->count + 1) * sizeof *longer);
    if (!longer) {
        refuse(search->arguments, NO_MEMORY);
        return;
    }
    Addressed found = {handle, buffer->address, buffer->address + buffer->size, false};
    search->buffers = longer;
    search->buffers[search->count++] = found;
    search->lowest = found.start < search->lowest ? found.start : search->lowest;
    search->highest = found.end > search->highest ? found.end : search->highest;
}

// Types are not known here, so data may pass for an address. That only adds a buffer.
static void look_for_addresses(void *state, const void *data, size_t size, uint64_t position) {
    (void)position;
    Search *search = state;
    for (size_t offset = 0; offset + 8 <= size; offset += 4) {
        VkDeviceAddress word;
        __builtin_memcpy(&word, (const uint8_t *)data + offset, sizeof word);
        if (word < search->lowest || word >= search->highest)
            continue;
        for (Addressed *at = search->buffers; at < search->buffers + search->count; at++) {
            if (at->reached || word < at->start || word >= at->end)
                continue;
            at->reached = true;
            Argument found = {.writable = true, .address = at->start};
            if (find_range(search->arguments, &found, at->handle, 0, VK_WHOLE_SIZE))
                add(search->arguments, &found);
        }
    }
}

// The bytes of its push constants that are followed.
static uint32_t push_size(const Shader *shader) {
    uint32_t room = shader->push.offset < MAX_PUSH ? MAX_PUSH - shader->push.offset : 0;
    return shader->push.size < room ? shader->push.size : room;
}

VkResult add_addressed(Arguments *arguments, Queue *queue) {
    const Shader *shader = arguments->shader;
    Search search = {.arguments = arguments, .lowest = UINT64_MAX};
    each_object(arguments->device->handle, BUFFER, list_addressed, &search);
    look_for_addresses(&search, arguments->dispatch->state.push + shader->push.offset,
                       push_size(shader), 0);
    Reader reader = {.queue = queue};
    for (size_t i = 0; i < arguments->count && search.count && !arguments->trouble; i++) {
        const Argument *at = &arguments->at[i];
        if (at->buffer)
            read_buffer(&reader, at->buffer, at->offset, at->size, look_for_addresses, &search);
        finish_reading(&reader);
    }
    free(search.buffers);
    return reader.code;
}

// What a pipeline gets unless it asks for another size. The query needs Vulkan 1.1, as they do.
static uint32_t subgroup_size(const Device *device) {
    VkPhysicalDeviceSubgroupProperties subgroups = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &subgroups};
    if (device->get_properties)
        device->get_properties(device->physical, &all);
    return subgroups.subgroupSize;
}

#define ROW(...) more_bytes(record, (uint64_t[]){__VA_ARGS__}, sizeof (uint64_t[]){__VA_ARGS__})
#define PLACE(at) at->set, at->binding, at->element

// apis/vulkan/launches/arguments.py names the columns.
void put_arguments(Record *record, const Arguments *arguments) {
    const Shader *shader = arguments->shader;
    const Argument *first = arguments->at, *end = first + arguments->count;
    put_bytes(record, "push", arguments->dispatch->state.push + shader->push.offset,
              push_size(shader));
    put_number(record, "push_offset", shader->push.offset);
    if (shader->may_have_subgroups)
        put_number(record, "subgroup_size", subgroup_size(arguments->device));
    put_list(record, "buffers");
    for (const Argument *at = first; at < end; at++)
        if (at->buffer && !at->address)
            ROW(PLACE(at), at->memory, at->within, at->size, at->format);
    put_list(record, "addresses");
    for (const Argument *at = first; at < end; at++)
        if (at->address)
            ROW(at->address, at->memory, at->within, at->size);
    put_list(record, "images");
    for (const Argument *at = first; at < end; at++)
        if (at->image.handle)
            ROW(PLACE(at), at->memory, at->view_type, at->format, at->image.extent.width,
                at->image.extent.height, at->image.extent.depth, at->image.layers.layerCount);
    put_list(record, "samplers");
    for (const Argument *at = first; at < end; at++)
        if (at->sampler)
            ROW(PLACE(at), at->sampler->magFilter, at->sampler->minFilter,
                at->sampler->addressModeU, at->sampler->addressModeV, at->sampler->addressModeW,
                at->sampler->borderColor, !at->sampler->unnormalizedCoordinates);
}

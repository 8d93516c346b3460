// What a Vulkan device answers when it is asked about structures, formats and images.
#include "vulkan.h"

static void put_chain(const char *field, Records wanted, const VkBaseOutStructure *link) {
    size_t list = open_list(field);
    for (size_t i = 0; i < wanted.count && link; i++, link = link->pNext) {
        size_t record = open_record();
        put_int("stype", get_u32(wanted.at[i], "stype", REQUIRED));
        put_bytes("body", link + 1, get_size(wanted.at[i], "size", REQUIRED));
        close_mark(record);
    }
    close_mark(list);
}

static void put_formats(VkPhysicalDevice device, Numbers formats, bool wide) {
    uint64_t *triples = scratch(formats.count, 3 * sizeof *triples);
    for (size_t i = 0; i < formats.count; i++) {
        VkFormatProperties3 all = {.sType = VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_3};
        VkFormatProperties2 found = {.sType = VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_2, .pNext = &all};
        VkFormatProperties *low = &found.formatProperties;
        VkFormat format = (VkFormat)at_most(formats.at[i], INT32_MAX, "formats");
        if (wide)
            VK_TRY(vkGetPhysicalDeviceFormatProperties2, device, format, &found);
        else
            VK_TRY(vkGetPhysicalDeviceFormatProperties, device, format, low);
        triples[3 * i] = low->linearTilingFeatures | all.linearTilingFeatures;
        triples[3 * i + 1] = low->optimalTilingFeatures | all.optimalTilingFeatures;
        triples[3 * i + 2] = low->bufferFeatures | all.bufferFeatures;
    }
    put_numbers("formats", triples, 3 * formats.count);
}

static void put_images(VkPhysicalDevice device, Records images) {
    uint64_t *allowed = scratch(images.count, sizeof *allowed);
    for (size_t i = 0; i < images.count; i++) {
        Record image = images.at[i];
        VkFormat format = get_u32(image, "format", REQUIRED);
        uint64_t type = at_most(get_u32(image, "type", REQUIRED), VK_IMAGE_TYPE_3D, "type");
        VkFlags usage = get_u32(image, "usage", REQUIRED);
        VkImageFormatProperties properties = {0};
        VkResult code = VK_TRY(vkGetPhysicalDeviceImageFormatProperties, device, format,
                               (VkImageType)type, VK_IMAGE_TILING_OPTIMAL, usage, 0, &properties);
        if (code != VK_ERROR_FORMAT_NOT_SUPPORTED)
            check("vkGetPhysicalDeviceImageFormatProperties", code);
        allowed[i] = !code;
    }
    put_numbers("images", allowed, images.count);
}

void vulkan_query(Record request) {
    VkPhysicalDevice device = vulkan_physical_device(request);
    Records wanted_features = get_records(request, "features", OPTIONAL);
    Records wanted_properties = get_records(request, "properties", OPTIONAL);
    bool wide = get_flag(request, "wide");
    if ((wanted_features.count || wanted_properties.count || wide) && !vulkan_can_chain(device))
        refuse("this device cannot chain structures to a query");
    VkPhysicalDeviceFeatures2 features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                          .pNext = vulkan_empty_chain(wanted_features)};
    VkPhysicalDeviceProperties2 properties = {.sType =
                                                  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                              .pNext = vulkan_empty_chain(wanted_properties)};
    if (features.pNext)
        VK_TRY(vkGetPhysicalDeviceFeatures2, device, &features);
    if (properties.pNext)
        VK_TRY(vkGetPhysicalDeviceProperties2, device, &properties);
    put_chain("features", wanted_features, features.pNext);
    put_chain("properties", wanted_properties, properties.pNext);
    put_formats(device, get_numbers(request, "formats", OPTIONAL), wide);
    put_images(device, get_records(request, "images", OPTIONAL));
}

// VkCooperativeMatrixPropertiesKHR. The headers that include/ is tested against predate it.
#define MATRIX_PROPERTIES_TYPE 1000506001
#define MATRIX_FIELDS 9
typedef struct {
    VkStructureType sType;
    void *pNext;
    uint32_t fields[MATRIX_FIELDS];
} MatrixProperties;
typedef VkResult (*ListMatrices)(VkPhysicalDevice, uint32_t *, MatrixProperties *);

void vulkan_matrix_shapes(Record request) {
    const char *call = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";
    VkPhysicalDevice device = vulkan_physical_device(request);
    ListMatrices list = (ListMatrices)vulkan_extension_function(call);
    if (!list)
        fail(call, 0);
    announce(call);
    uint32_t room = 0;
    check(call, list(device, &room, NULL));
    MatrixProperties *shapes = scratch(room, sizeof *shapes);
    for (size_t i = 0; i < room; i++)
        shapes[i] = (MatrixProperties){.sType = MATRIX_PROPERTIES_TYPE};
    uint32_t count = room;
    if (room)
        check(call, list(device, &count, shapes));
    size_t total = (size_t)(count < room ? count : room) * MATRIX_FIELDS;
    uint64_t *numbers = scratch(total, sizeof *numbers);
    for (size_t i = 0; i < total; i++)
        numbers[i] = shapes[i / MATRIX_FIELDS].fields[i % MATRIX_FIELDS];
    put_numbers("shapes", numbers, total);
}

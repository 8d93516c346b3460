// Opening the Vulkan device, with its queue and its one command buffer.
#include "vulkan.h"

bool vulkan_is_open(void) {
    return vk.fence; // The last thing that `open` makes.
}

static void close_device(void) {
    if (!vk.device)
        return;
    objects_clear();
    vulkan_drop_staging(0);
    VK_DESTROY(vk.fence, vkDestroyFence);
    VK_DESTROY(vk.pool, vkDestroyCommandPool);
    VK_TRY(vkDestroyDevice, vk.device, NULL);
    vk.device = NULL;
}

static const char **split_names(char *text, uint32_t *count) {
    const char **names = scratch(strlen(text) / 2 + 1, sizeof *names);
    char *rest;
    for (char *name = strtok_r(text, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        names[(*count)++] = name;
    return names;
}

static const VkPhysicalDeviceFeatures *get_features(Record request) {
    Bytes features = get_bytes(request, "features", OPTIONAL);
    if (features.size && features.size != sizeof(VkPhysicalDeviceFeatures))
        refuse("\"features\" has %zu bytes, not %zu", features.size,
               sizeof(VkPhysicalDeviceFeatures));
    return features.size ? scratch_copy(features) : NULL;
}

static void create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo *info) {
    VkDevice device = NULL;
    VK(vkCreateDevice, physical, info, NULL, &device);
#define RESOLVE(result, name, parameters)                                                          \
    if (!(vk.name = (result(*) parameters)vk.vkGetDeviceProcAddr(device, #name)))                  \
        fail_with_log("vkGetDeviceProcAddr", 0, "the driver has no " #name);
    VULKAN_DEVICE_FUNCTIONS(RESOLVE)
    vk.device = device;
    VkPhysicalDeviceProperties properties = {0};
    vk.vkGetPhysicalDeviceProperties(physical, &properties);
    vk.atom = properties.limits.nonCoherentAtomSize ? properties.limits.nonCoherentAtomSize : 1;
    vk.vkGetPhysicalDeviceMemoryProperties(physical, &vk.memory);
}

static void create_commands(uint32_t family) {
    VK_TRY(vkGetDeviceQueue, vk.device, family, 0, &vk.queue);
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = family};
    VK_CREATE(vk.pool, vkCreateCommandPool, &pool);
    VkCommandBufferAllocateInfo commands = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = vk.pool,
                                            .commandBufferCount = 1};
    VK(vkAllocateCommandBuffers, vk.device, &commands, &vk.commands);
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VK_CREATE(vk.fence, vkCreateFence, &fence);
}

void vulkan_open(Record request) {
    VkPhysicalDevice physical = vulkan_physical_device(request);
    uint32_t family = get_u32(request, "queue_family", REQUIRED), family_count;
    const VkQueueFamilyProperties *families = vulkan_queue_families(physical, &family_count);
    if (family >= family_count || !(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        refuse("there is no queue family %u that computes", family);
    Numbers staging = get_numbers(request, "staging_types", REQUIRED);
    at_most(staging.count, COUNT(vk.staging_types), "the length of staging_types");
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueFamilyIndex = family,
                                     .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .pNext = vulkan_chain(request, "chain"),
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue,
                               .pEnabledFeatures = get_features(request)};
    info.ppEnabledExtensionNames =
        split_names(get_text(request, "extensions", OPTIONAL), &info.enabledExtensionCount);
    close_device();
    memcpy(vk.staging_types, staging.at, staging.count * sizeof *staging.at);
    vk.staging_type_count = staging.count;
    vk.has_timestamps = families[family].timestampValidBits;
    create_device(physical, &info);
    create_commands(family);
}

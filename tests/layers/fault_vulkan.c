// The fault layer over Vulkan.
#include <stdlib.h>
#include <string.h>

#include "faults.h"
#include "miscompile.h"
#include "vulkan_layer.h"

typedef enum {
    PLAIN,
    SUBMIT,
    WAIT
} Kind;

// A call's name, its kind, and what stands in for the driver's function.
#define CALLS(X)                                                                                   \
    X(vkCreateInstance, PLAIN, layer_create_instance)                                              \
    X(vkEnumeratePhysicalDevices, PLAIN, NULL)                                                     \
    X(vkGetPhysicalDeviceProperties, PLAIN, properties)                                            \
    X(vkGetPhysicalDeviceProperties2, PLAIN, properties2)                                          \
    X(vkGetPhysicalDeviceProperties2KHR, PLAIN, properties2_khr)                                   \
    X(vkCreateDevice, PLAIN, layer_create_device)                                                  \
    X(vkDestroyDevice, PLAIN, NULL)                                                                \
    X(vkAllocateMemory, PLAIN, allocate)                                                           \
    X(vkFreeMemory, PLAIN, release)                                                                \
    X(vkMapMemory, PLAIN, map)                                                                     \
    X(vkFlushMappedMemoryRanges, PLAIN, NULL)                                                      \
    X(vkInvalidateMappedMemoryRanges, PLAIN, NULL)                                                 \
    X(vkCreateBuffer, PLAIN, create_buffer)                                                        \
    X(vkDestroyBuffer, PLAIN, NULL)                                                                \
    X(vkBindBufferMemory, PLAIN, bind_buffer)                                                      \
    X(vkCreateBufferView, PLAIN, NULL)                                                             \
    X(vkDestroyBufferView, PLAIN, NULL)                                                            \
    X(vkCreateImage, PLAIN, NULL)                                                                  \
    X(vkDestroyImage, PLAIN, NULL)                                                                 \
    X(vkBindImageMemory, PLAIN, NULL)                                                              \
    X(vkCreateImageView, PLAIN, NULL)                                                              \
    X(vkDestroyImageView, PLAIN, NULL)                                                             \
    X(vkCreateSampler, PLAIN, NULL)                                                                \
    X(vkDestroySampler, PLAIN, NULL)                                                               \
    X(vkCreateShaderModule, PLAIN, create_module)                                                  \
    X(vkDestroyShaderModule, PLAIN, NULL)                                                          \
    X(vkCreateDescriptorSetLayout, PLAIN, NULL)                                                    \
    X(vkDestroyDescriptorSetLayout, PLAIN, NULL)                                                   \
    X(vkCreatePipelineLayout, PLAIN, NULL)                                                         \
    X(vkDestroyPipelineLayout, PLAIN, NULL)                                                        \
    X(vkCreatePipelineCache, PLAIN, NULL)                                                          \
    X(vkDestroyPipelineCache, PLAIN, NULL)                                                         \
    X(vkGetPipelineCacheData, PLAIN, NULL)                                                         \
    X(vkCreateComputePipelines, PLAIN, create_pipelines)                                           \
    X(vkDestroyPipeline, PLAIN, NULL)                                                              \
    X(vkCreateDescriptorPool, PLAIN, NULL)                                                         \
    X(vkDestroyDescriptorPool, PLAIN, NULL)                                                        \
    X(vkAllocateDescriptorSets, PLAIN, NULL)                                                       \
    X(vkUpdateDescriptorSets, PLAIN, NULL)                                                         \
    X(vkCreateQueryPool, PLAIN, NULL)                                                              \
    X(vkDestroyQueryPool, PLAIN, NULL)                                                             \
    X(vkBeginCommandBuffer, PLAIN, NULL)                                                           \
    X(vkEndCommandBuffer, PLAIN, NULL)                                                             \
    X(vkCmdBindPipeline, PLAIN, NULL)                                                              \
    X(vkCmdPipelineBarrier, PLAIN, NULL)                                                           \
    X(vkCmdDispatch, PLAIN, NULL)                                                                  \
    X(vkCmdFillBuffer, PLAIN, NULL)                                                                \
    X(vkCmdCopyBuffer, PLAIN, copy_buffer)                                                         \
    X(vkCmdCopyBufferToImage, PLAIN, NULL)                                                         \
    X(vkCmdCopyImageToBuffer, PLAIN, copy_image)                                                   \
    X(vkQueueSubmit, SUBMIT, NULL)                                                                 \
    X(vkQueueSubmit2, SUBMIT, NULL)                                                                \
    X(vkGetFenceStatus, WAIT, NULL)                                                                \
    X(vkGetQueryPoolResults, WAIT, NULL)                                                           \
    X(vkWaitForFences, WAIT, NULL)                                                                 \
    X(vkWaitSemaphores, WAIT, NULL)                                                                \
    X(vkQueueWaitIdle, WAIT, NULL)                                                                 \
    X(vkDeviceWaitIdle, WAIT, NULL)

// `staging` holds the buffers that no shader can use, and their memory.
static Table kernels, sizes, staging;

static void retype(VkPhysicalDeviceProperties *found) {
    if (fault_setting("FAULT_AS_GPU"))
        found->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static void properties(VkPhysicalDevice physical, VkPhysicalDeviceProperties *found) {
    NEXT(vkGetPhysicalDeviceProperties, physical, found);
    retype(found);
}

static void alter(VkPhysicalDeviceProperties2 *found) {
    retype(&found->properties);
    uint64_t limit = fault_setting("FAULT_MAX_ALLOCATION");
    VkPhysicalDeviceMaintenance3Properties *alone =
        chained(found->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES);
    VkPhysicalDeviceVulkan11Properties *core =
        chained(found->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
    if (limit && alone)
        alone->maxMemoryAllocationSize = limit;
    if (limit && core)
        core->maxMemoryAllocationSize = limit;
}

static void properties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *found) {
    NEXT(vkGetPhysicalDeviceProperties2, physical, found);
    alter(found);
}

static void properties2_khr(VkPhysicalDevice physical, VkPhysicalDeviceProperties2 *found) {
    NEXT(vkGetPhysicalDeviceProperties2KHR, physical, found);
    alter(found);
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo *info,
                         const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
    if (!fault_reserve(info->allocationSize))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkResult result = NEXT(vkAllocateMemory, device, info, allocator, memory);
    if (result)
        fault_release(info->allocationSize);
    else
        table_put(&sizes, *memory, info->allocationSize);
    return result;
}

static void release(VkDevice device, VkDeviceMemory memory,
                    const VkAllocationCallbacks *allocator) {
    fault_release(table_get(&sizes, memory));
    table_put(&sizes, memory, 0);
    NEXT(vkFreeMemory, device, memory, allocator);
}

static VkResult create_buffer(VkDevice device, const VkBufferCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkBuffer *buffer) {
    VkFlags transfer = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VkResult result = NEXT(vkCreateBuffer, device, info, allocator, buffer);
    if (!result)
        table_put(&staging, *buffer, !(info->usage & ~transfer));
    return result;
}

static VkResult bind_buffer(VkDevice device, VkBuffer buffer, VkDeviceMemory memory,
                            VkDeviceSize offset) {
    table_put(&staging, memory, table_get(&staging, buffer));
    return NEXT(vkBindBufferMemory, device, buffer, memory, offset);
}

static VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                    VkMemoryMapFlags flags, void **data) {
    VkResult result = NEXT(vkMapMemory, device, memory, offset, size, flags, data);
    if (!result && !table_get(&staging, memory) && fault_corrupts_readback())
        fault_corrupt(*data, size == VK_WHOLE_SIZE ? table_get(&sizes, memory) - offset : size);
    return result;
}

static void corrupt_copy(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset) {
    if (!table_get(&staging, buffer) || !fault_corrupts_readback())
        return;
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT,
                               VK_ACCESS_TRANSFER_WRITE_BIT};
    VkFlags stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
    NEXT(vkCmdPipelineBarrier, commands, stage, stage, 0, 1, &barrier, 0, NULL, 0, NULL);
    NEXT(vkCmdFillBuffer, commands, buffer, offset & ~3ull, 4, CORRUPTION);
}

static void copy_buffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                        const VkBufferCopy *regions) {
    NEXT(vkCmdCopyBuffer, commands, from, to, count, regions);
    corrupt_copy(commands, to, regions->dstOffset);
}

static void copy_image(VkCommandBuffer commands, VkImage from, VkImageLayout layout, VkBuffer to,
                       uint32_t count, const VkBufferImageCopy *regions) {
    NEXT(vkCmdCopyImageToBuffer, commands, from, layout, to, count, regions);
    corrupt_copy(commands, to, regions->bufferOffset);
}

static VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkShaderModule *module) {
    uint32_t *words = memcpy(malloc(info->codeSize), info->pCode, info->codeSize);
    VkShaderModuleCreateInfo changed = *info;
    changed.pCode = words;
    changed.codeSize = miscompile(words, info->codeSize / sizeof *words) * sizeof *words;
    VkResult result = NEXT(vkCreateShaderModule, device, &changed, allocator, module);
    free(words);
    return result;
}

static VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                                 const VkComputePipelineCreateInfo *infos,
                                 const VkAllocationCallbacks *allocator, VkPipeline *pipelines) {
    VkResult result =
        NEXT(vkCreateComputePipelines, device, cache, count, infos, allocator, pipelines);
    for (uint32_t i = 0; !result && i < count; i++)
        table_put(&kernels, pipelines[i], table_get(&kernels, infos[i].stage.module));
    return result;
}

#define IS(name) !strcmp(call, #name)

static Matches kernel_of(const char *call, const Word *a) {
    if (IS(vkCreateShaderModule)) {
        const VkShaderModuleCreateInfo *info = (void *)a[1];
        return fault_matches(info->pCode, info->codeSize);
    }
    if (IS(vkCreateComputePipelines)) {
        const VkComputePipelineCreateInfo *infos = (void *)a[3];
        Matches found = 0;
        for (uint32_t i = 0; i < (uint32_t)a[2]; i++)
            found |= table_get(&kernels, infos[i].stage.module);
        return found;
    }
    if (IS(vkCmdBindPipeline))
        fault_launched(table_get(&kernels, (void *)a[2]));
    return fault_last_launched();
}

static Word intercept(const char *call, Kind kind, Function function, const Word *a) {
    if (!function)
        function = FUNCTION(layer_next((void *)a[0], call));
    bool lost = kind != PLAIN && fault_lost();
    Matches kernel = kernel_of(call, a);
    Verdict verdict = fault_decide(call, kernel, "");
    if (lost || verdict.action == LOSE)
        verdict = (Verdict){FAIL, VK_ERROR_DEVICE_LOST};
    if (verdict.action == PROCEED) {
        Word result = function(SPREAD(a));
        if (IS(vkCreateShaderModule) && !(VkResult)result)
            table_put(&kernels, *(void **)a[3], kernel);
        return result;
    }
    // The caller will free what the work uses, so the work must be over.
    if (kind == WAIT && !lost)
        function(SPREAD(a));
    if (IS(vkCreateComputePipelines))
        memset((void *)a[5], 0, (uint32_t)a[2] * sizeof(VkPipeline));
    return verdict.code;
}

#define DEFINE(name, kind, function)                                                               \
    static Word hook_##name(WORDS) {                                                               \
        return intercept(#name, kind, FUNCTION(function), (Word[]){PASS});                         \
    }
CALLS(DEFINE)

PFN_vkVoidFunction layer_hook(const char *name) {
#define LIST(name, ...) HOOK(name, hook_##name),
    static const Hook hooks[] = {CALLS(LIST){0}};
    return find_hook(hooks, name);
}

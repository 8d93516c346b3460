// What is journalled of Vulkan's devices, pipelines and memory.
#include "devices.h"
#include "hooks.h"
#include "journal.h"
#include "names.h"
#include "symbols.h"
#include "vulkan_objects.h"

#define MAX_CHAIN 1024

// The sType and the bytes after pNext of each structure that can be copied.
static const uint32_t sizes[][2] = {
    {1000059000, 220}, // VkPhysicalDeviceFeatures2
    {1000068000, 16},  // VkPipelineRobustnessCreateInfo
    {1000225001, 4},   // VkPipelineShaderStageRequiredSubgroupSizeCreateInfo
    {1000470005, 8},   // VkPipelineCreateFlags2CreateInfo
#include "feature_sizes.h"
};

#define CREATE(call, made, making)                                                                 \
    before(&call);                                                                                 \
    VkResult code = making;                                                                        \
    after(code, code ? 0 : *made);                                                                 \
    return code

PFN_vkVoidFunction HOOK(vkGetInstanceProcAddr, VkInstance instance, const char *name) {
    enter();
    void *found = (void *)real(instance, name);
    if (found && same_text(name, "vkCreateDevice")) {
        pair_with(found, (void *)real(instance, "vkGetPhysicalDeviceProperties"));
        if (keeping_data())
            note_instance(found, real, instance);
    }
    leave();
    return (PFN_vkVoidFunction)watched(name, found, (void *)real);
}

PFN_vkVoidFunction HOOK(vkGetDeviceProcAddr, VkDevice device, const char *name) {
    enter();
    void *found = (void *)real(device, name);
    leave();
    return (PFN_vkVoidFunction)watched(name, found, (void *)real);
}

// Each link as its sType, its size and its body. One that we do not know has no body.
static void put_chain(Record *record, const char *name, const VkBaseOutStructure *link) {
    put_bytes(record, name, NULL, 0);
    for (int count = 0; link && count < MAX_CHAIN; link = link->pNext, count++) {
        uint32_t head[2] = {link->sType, 0};
        for (size_t i = 0; i < COUNT(sizes); i++)
            head[1] = sizes[i][0] == link->sType ? sizes[i][1] : head[1];
        more_bytes(record, head, sizeof head);
        more_bytes(record, link + 1, head[1]);
    }
}

// Where the CPU driver stands in for a GPU, HARNESS_HIDE lists what that GPU lacks, each name
// between spaces.
VkResult HOOK(vkEnumerateDeviceExtensionProperties, VkPhysicalDevice physical, const char *layer,
              uint32_t *count, VkExtensionProperties *found) {
    enter();
    VkResult code = real(physical, layer, count, found);
    leave();
    const char *hidden = getenv("HARNESS_HIDE");
    if (!hidden || !found || code < 0)
        return code;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < *count; i++) {
        char word[sizeof found->extensionName + 3];
        snprintf(word, sizeof word, " %.256s ", found[i].extensionName);
        if (!strstr(hidden, word))
            found[kept++] = found[i];
    }
    *count = kept;
    return code;
}

void HOOK(vkGetPhysicalDeviceMemoryProperties, VkPhysicalDevice physical,
          VkPhysicalDeviceMemoryProperties *found) {
    enter();
    real(physical, found);
    leave();
    Record record = record_of("memory");
    put_number(&record, "physical", HANDLE(physical));
    put_list(&record, "types");
    for (size_t i = 0; i < found->memoryTypeCount && i < COUNT(found->memoryTypes); i++)
        more_number(&record, found->memoryTypes[i].propertyFlags);
    append(&record);
}

static void describe(void *creator, VkPhysicalDevice physical, VkDevice device) {
    void (*ask)(VkPhysicalDevice, VkPhysicalDeviceProperties *) =
        paired(creator, "vkGetPhysicalDeviceProperties");
    VkPhysicalDeviceProperties found = {0};
    char version[16];
    enter();
    if (ask)
        ask(physical, &found);
    leave();
    snprintf(version, sizeof version, "%u", found.driverVersion);
    tell_device("vulkan", HANDLE(device), found.deviceName, found.deviceType, version);
}

VkResult HOOK(vkCreateDevice, VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
              ALLOCATOR allocator, VkDevice *device) {
    Record call = call_of("vkCreateDevice");
    put_number(&call, "physical", HANDLE(physical));
    put_bytes(&call, "features", info->pEnabledFeatures, sizeof *info->pEnabledFeatures);
    put_chain(&call, "chain", info->pNext);
    put_bytes(&call, "extensions", NULL, 0);
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++) {
        const char *name = info->ppEnabledExtensionNames[i];
        more_bytes(&call, name, strlen(name));
        more_bytes(&call, " ", 1);
    }
    before(&call);
    VkResult code = THROUGH(vkCreateDevice, physical, info, allocator, device);
    after(code, code ? 0 : HANDLE(*device));
    if (!code) {
        vulkan_device_made();
        describe((void *)real, physical, *device);
    }
    return code;
}

static Record call_on(VkDevice device, const char *name) {
    Record call = call_of(name);
    put_number(&call, "device", HANDLE(device));
    return call;
}

VkResult HOOK(vkCreateShaderModule, VkDevice device, const VkShaderModuleCreateInfo *info,
              ALLOCATOR allocator, VkShaderModule *module) {
    Record call = call_on(device, "vkCreateShaderModule");
    put_spirv(&call, info->pCode, info->codeSize);
    CREATE(call, module, THROUGH(vkCreateShaderModule, device, info, allocator, module));
}

VkResult HOOK(vkCreateDescriptorSetLayout, VkDevice device,
              const VkDescriptorSetLayoutCreateInfo *info, ALLOCATOR allocator,
              VkDescriptorSetLayout *layout) {
    Record call = call_on(device, "vkCreateDescriptorSetLayout");
    put_number(&call, "flags", info->flags);
    put_chain(&call, "chain", info->pNext);
    put_list(&call, "bindings");
    for (uint32_t i = 0; i < info->bindingCount; i++) {
        const VkDescriptorSetLayoutBinding *at = &info->pBindings[i];
        uint64_t numbers[] = {at->binding, at->descriptorType, at->descriptorCount, at->stageFlags,
                              at->descriptorType <= VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER &&
                                  at->pImmutableSamplers};
        more_bytes(&call, numbers, sizeof numbers);
    }
    CREATE(call, layout, THROUGH(vkCreateDescriptorSetLayout, device, info, allocator, layout));
}

VkResult HOOK(vkCreatePipelineLayout, VkDevice device, const VkPipelineLayoutCreateInfo *info,
              ALLOCATOR allocator, VkPipelineLayout *layout) {
    Record call = call_on(device, "vkCreatePipelineLayout");
    put_list(&call, "sets");
    more_bytes(&call, info->pSetLayouts, info->setLayoutCount * sizeof *info->pSetLayouts);
    put_list(&call, "ranges");
    for (uint32_t i = 0; i < info->pushConstantRangeCount; i++) {
        const VkPushConstantRange *at = &info->pPushConstantRanges[i];
        uint64_t numbers[] = {at->offset, at->size, at->stageFlags};
        more_bytes(&call, numbers, sizeof numbers);
    }
    CREATE(call, layout, THROUGH(vkCreatePipelineLayout, device, info, allocator, layout));
}

// A part belongs to the next call of its thread.
static void append_part(const VkComputePipelineCreateInfo *info) {
    const VkPipelineShaderStageCreateInfo *stage = &info->stage;
    Record part = record_of("part");
    put_number(&part, "module", stage->module);
    put_number(&part, "layout", info->layout);
    put_text(&part, "entry", stage->pName);
    put_number(&part, "flags", info->flags);
    put_number(&part, "stage_flags", stage->flags);
    put_chain(&part, "chain", info->pNext);
    put_chain(&part, "stage_chain", stage->pNext);
    for (const VkBaseOutStructure *link = stage->pNext; link; link = link->pNext)
        if (link->sType == VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO) {
            const VkShaderModuleCreateInfo *module = (const void *)link;
            put_spirv(&part, module->pCode, module->codeSize);
        }
    const VkSpecializationInfo *constants = stage->pSpecializationInfo;
    if (constants) {
        put_bytes(&part, "data", constants->pData, constants->dataSize);
        put_list(&part, "constants");
        for (uint32_t i = 0; i < constants->mapEntryCount; i++) {
            const VkSpecializationMapEntry *at = &constants->pMapEntries[i];
            uint64_t numbers[] = {at->constantID, at->offset, at->size};
            more_bytes(&part, numbers, sizeof numbers);
        }
    }
    append(&part);
}

VkResult HOOK(vkCreateComputePipelines, VkDevice device, VkPipelineCache cache, uint32_t count,
              const VkComputePipelineCreateInfo *infos, ALLOCATOR allocator, VkPipeline *made) {
    for (uint32_t i = 0; i < count; i++)
        append_part(&infos[i]);
    Record call = call_on(device, "vkCreateComputePipelines");
    before(&call);
    VkResult code = THROUGH(vkCreateComputePipelines, device, cache, count, infos, allocator, made);
    Record result = result_of(code);
    put_list(&result, "all");
    more_bytes(&result, made, count * sizeof *made);
    append(&result);
    return code;
}

VkResult HOOK(vkSetDebugUtilsObjectNameEXT, VkDevice device,
              const VkDebugUtilsObjectNameInfoEXT *info) {
    enum {
        SHADER_MODULE = 15,
        PIPELINE = 19
    };
    if (info->pObjectName && (info->objectType == SHADER_MODULE || info->objectType == PIPELINE)) {
        Record record = record_of("label");
        put_number(&record, "device", HANDLE(device));
        put_number(&record, info->objectType == PIPELINE ? "kernel" : "module", info->objectHandle);
        put_text(&record, "name", info->pObjectName);
        append(&record);
    }
    enter();
    VkResult code = real(device, info);
    leave();
    return code;
}

VkResult HOOK(vkAllocateMemory, VkDevice device, const VkMemoryAllocateInfo *info,
              ALLOCATOR allocator, VkDeviceMemory *memory) {
    Record call = call_on(device, "vkAllocateMemory");
    put_number(&call, "size", info->allocationSize);
    put_number(&call, "type", info->memoryTypeIndex);
    CREATE(call, memory, real(device, info, allocator, memory));
}

void HOOK(vkFreeMemory, VkDevice device, VkDeviceMemory memory, ALLOCATOR allocator) {
    Record call = call_on(device, "vkFreeMemory");
    put_number(&call, "memory", memory);
    before(&call);
    THROUGH(vkFreeMemory, device, memory, allocator);
    after(0, 0);
}

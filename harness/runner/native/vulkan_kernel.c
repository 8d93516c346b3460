// Vulkan shader modules and compute pipelines.
#include "process.h"
#include "vulkan.h"

#define SPIRV_MAGIC 0x07230203
#define SPIRV_HEADER 20
#define MAX_BINDING (1 << 20)

void vulkan_program(Record request) {
    Bytes spirv = get_bytes(request, "spirv", REQUIRED);
    if (spirv.size < SPIRV_HEADER || spirv.size % 4 || load_u32(spirv.data) != SPIRV_MAGIC)
        refuse("\"spirv\" is not a SPIR-V module");
    VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = spirv.size,
                                     .pCode = scratch_copy(spirv)};
    Handle *program = vulkan_handle(request, PROGRAM);
    VK_CREATE(program->handle, vkCreateShaderModule, &info);
}

static void destroy(Object *base) {
    Kernel *kernel = (Kernel *)base;
    VK_DESTROY(kernel->pipeline, vkDestroyPipeline);
    VK_DESTROY(kernel->cache, vkDestroyPipelineCache);
    VK_DESTROY(kernel->layout, vkDestroyPipelineLayout);
    for (size_t i = 0; i < kernel->set_count; i++)
        VK_DESTROY(kernel->sets[i], vkDestroyDescriptorSetLayout);
    free(kernel->bindings);
    free(kernel->push_ranges);
}

static uint32_t get_at_most(Record record, const char *name, Need need, uint32_t limit) {
    return (uint32_t)at_most(get_bits(record, name, need), limit, name);
}

static VkFlags get_stages(Record record) {
    VkFlags stages = get_u32(record, "stages", OPTIONAL);
    return stages ? stages : VK_SHADER_STAGE_COMPUTE_BIT;
}

static void get_bindings(Record request, Kernel *kernel) {
    Records records = get_records(request, "bindings", OPTIONAL);
    kernel->set_count = get_at_most(request, "sets", OPTIONAL, MAX_SETS);
    kernel->bindings = allocate(records.count, sizeof(Binding));
    for (size_t i = 0; i < records.count; i++) {
        Record record = records.at[i];
        Binding binding = {
            get_at_most(record, "set", REQUIRED, MAX_SETS - 1),
            {
                .binding = get_at_most(record, "binding", REQUIRED, MAX_BINDING),
                .descriptorType = get_at_most(record, "type", REQUIRED, DESCRIPTOR_TYPES - 1),
                .descriptorCount = get_at_most(record, "count", REQUIRED, MAX_BINDING),
                .stageFlags = get_stages(record),
            }};
        if (binding.set >= kernel->set_count)
            kernel->set_count = binding.set + 1;
        for (const Binding *other = kernel->bindings; other < kernel->bindings + i; other++)
            if (other->set == binding.set && other->layout.binding == binding.layout.binding)
                refuse("set %u has binding %u twice", binding.set, binding.layout.binding);
        kernel->bindings[kernel->binding_count++] = binding;
    }
}

static void get_push_ranges(Record request, Kernel *kernel) {
    Records records = get_records(request, "push_ranges", OPTIONAL);
    kernel->push_ranges = allocate(records.count, sizeof(VkPushConstantRange));
    for (size_t i = 0; i < records.count; i++) {
        VkPushConstantRange range = {get_stages(records.at[i]),
                                     get_at_most(records.at[i], "offset", REQUIRED, UINT16_MAX),
                                     get_at_most(records.at[i], "size", REQUIRED, UINT16_MAX)};
        if (!range.size || range.offset % 4 || range.size % 4)
            refuse("a push range takes whole words, and at least one");
        kernel->push_ranges[kernel->push_range_count++] = range;
    }
}

static const VkSpecializationInfo *get_constants(Record request) {
    Records records = get_records(request, "constants", OPTIONAL);
    if (!records.count)
        return NULL;
    VkSpecializationMapEntry *entries = scratch(records.count, sizeof *entries);
    uint64_t *values = scratch(records.count, sizeof *values);
    for (size_t i = 0; i < records.count; i++) {
        Bytes data = get_bytes(records.at[i], "data", REQUIRED);
        if (!data.size || data.size > sizeof *values)
            refuse("a constant has %zu bytes, not 1 to 8", data.size);
        memcpy(&values[i], data.data, data.size);
        entries[i] = (VkSpecializationMapEntry){get_u32(records.at[i], "id", REQUIRED),
                                                (uint32_t)(i * sizeof *values), data.size};
    }
    VkSpecializationInfo *info = scratch(1, sizeof *info);
    *info = (VkSpecializationInfo){(uint32_t)records.count, entries, records.count * sizeof *values,
                                   values};
    return info;
}

static void create_layout(Kernel *kernel) {
    VkDescriptorSetLayoutBinding *bindings = scratch(kernel->binding_count, sizeof *bindings);
    for (uint32_t set = 0; set < kernel->set_count; set++) {
        VkDescriptorSetLayoutCreateInfo info = {
            .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .pBindings = bindings};
        for (size_t i = 0; i < kernel->binding_count; i++)
            if (kernel->bindings[i].set == set)
                bindings[info.bindingCount++] = kernel->bindings[i].layout;
        VK_CREATE(kernel->sets[set], vkCreateDescriptorSetLayout, &info);
    }
    VkPipelineLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = kernel->set_count,
        .pSetLayouts = kernel->sets,
        .pushConstantRangeCount = kernel->push_range_count,
        .pPushConstantRanges = kernel->push_ranges,
    };
    VK_CREATE(kernel->layout, vkCreatePipelineLayout, &info);
}

static void create_cache(Kernel *kernel, Bytes data) {
    VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                      .initialDataSize = data.size,
                                      .pInitialData = data.size ? scratch_copy(data) : NULL};
    VK_CREATE(kernel->cache, vkCreatePipelineCache, &info);
}

void vulkan_kernel(Record request) {
    Handle *program = object_get(request, "program", PROGRAM);
    VkPipelineShaderStageCreateInfo stage = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .pNext = vulkan_chain(request, "stage_chain"),
        .flags = get_u32(request, "stage_flags", OPTIONAL),
        .stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .module = program->handle,
        .pName = get_text(request, "name", REQUIRED),
        .pSpecializationInfo = get_constants(request),
    };
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .pNext = vulkan_chain(request, "chain"),
        .flags = get_u32(request, "flags", OPTIONAL),
        .stage = stage,
        .basePipelineIndex = -1,
    };
    Kernel *kernel = object_create(request, KERNEL, sizeof *kernel, destroy);
    // Vulkan lets the module go first, but the kernel under test should not depend on that.
    object_hold(&kernel->base, &program->base);
    get_bindings(request, kernel);
    get_push_ranges(request, kernel);
    if (has_field(request, "cache"))
        create_cache(kernel, get_bytes(request, "cache", REQUIRED));
    create_layout(kernel);
    info.layout = kernel->layout;
    VkPipeline pipeline = 0;
    uint64_t start = cpu_ns();
    VK(vkCreateComputePipelines, vk.device, kernel->cache, 1, &info, NULL, &pipeline);
    if (!pipeline)
        fail("vkCreateComputePipelines", 0);
    kernel->pipeline = pipeline;
    put_int("cpu", (int64_t)(cpu_ns() - start));
}

void vulkan_binary(Record request) {
    Kernel *kernel = object_get(request, "id", KERNEL);
    if (!kernel->cache)
        refuse("the kernel was made without \"cache\"");
    size_t size = 0;
    VK(vkGetPipelineCacheData, vk.device, kernel->cache, &size, NULL);
    uint8_t *data = scratch(size, 1);
    VK(vkGetPipelineCacheData, vk.device, kernel->cache, &size, data);
    put_last("data", 'b', (Bytes){data, size});
}

// Both calls take a structure that names what is asked about, and fill a list.
static void list_with(const char *call, const void *info, uint32_t *count, void *items) {
    typedef VkResult (*List)(VkDevice, const void *, uint32_t *, void *);
    List list = (List)vk.vkGetDeviceProcAddr(vk.device, call);
    if (!list)
        fail(call, 0);
    announce(call);
    check(call, list(vk.device, info, count, items));
}

void vulkan_statistics(Record request) {
    const char *call = "vkGetPipelineExecutableStatisticsKHR";
    Kernel *kernel = object_get(request, "id", KERNEL);
    VkPipelineInfoKHR pipeline = {VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR, NULL, kernel->pipeline};
    VkPipelineExecutableInfoKHR first = {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, NULL,
                                         kernel->pipeline, 0};
    uint32_t executables = 0, room = 0;
    list_with("vkGetPipelineExecutablePropertiesKHR", &pipeline, &executables, NULL);
    if (executables)
        list_with(call, &first, &room, NULL);
    VkPipelineExecutableStatisticKHR *found = scratch(room, sizeof *found);
    for (size_t i = 0; i < room; i++)
        found[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
    uint32_t count = room;
    if (room)
        list_with(call, &first, &count, found);
    size_t list = open_list("statistics");
    for (size_t i = 0; i < count && i < room; i++) {
        size_t record = open_record();
        found[i].name[sizeof found[i].name - 1] = 0;
        put_text("name", found[i].name);
        put_int("format", found[i].format);
        put_bytes("value", &found[i].value, sizeof found[i].value);
        close_mark(record);
    }
    close_mark(list);
}

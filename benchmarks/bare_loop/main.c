// Creates the pipelines that pipelines.py has written to standard input, and does nothing else.
#include "libc.h"
#include "vulkan_types.h"

#include "vulkan_functions.h"

#define DECLARE(result, name, parameters) static result(*name) parameters;
VULKAN_GLOBAL_FUNCTIONS(DECLARE)
VULKAN_INSTANCE_FUNCTIONS(DECLARE)
VULKAN_CHAINING_FUNCTIONS(DECLARE)
VULKAN_DEVICE_FUNCTIONS(DECLARE)
#define FIND(result, name, parameters) name = find(instance, #name);
#define MUST(call) (void)((call) && (exit(1), 0))

// With every feature of Vulkan 1.0 to 1.3 that it has, as llama.cpp opens it.
static VkDevice open_device(void) {
    void *(*find)(VkInstance, const char *) =
        dlsym(dlopen("libvulkan.so.1", RTLD_LAZY), "vkGetInstanceProcAddr");
    VkInstance instance = NULL;
    VULKAN_GLOBAL_FUNCTIONS(FIND)
    VkApplicationInfo application = {.apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo about = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
    MUST(vkCreateInstance(&about, NULL, &instance));
    VULKAN_INSTANCE_FUNCTIONS(FIND)
    VULKAN_CHAINING_FUNCTIONS(FIND)
    VULKAN_DEVICE_FUNCTIONS(FIND)
    VkPhysicalDevice physical;
    MUST(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical));
    static VkPhysicalDeviceFeatures2 features[] = {
        {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &features[1]},
        {.sType = 49, .pNext = &features[2]},
        {.sType = 51, .pNext = &features[3]},
        {.sType = 53}};
    vkGetPhysicalDeviceFeatures2(physical, features);
    VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                     .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                               .pNext = features,
                               .queueCreateInfoCount = 1,
                               .pQueueCreateInfos = &queue};
    VkDevice device;
    MUST(vkCreateDevice(physical, &info, NULL, &device));
    return device;
}

// The next array, which follows its size in bytes. Input that ends here ends the program.
static void *next(uint32_t *size) {
    if (!fread(size, sizeof *size, 1, stdin))
        exit(0);
    void *data = malloc(*size);
    MUST(fread(data, 1, *size, stdin) != *size);
    return data;
}

int main(void) {
    VkDevice device = open_device();
    for (uint32_t size;;) {
        VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                         .pCode = next(&size)};
        code.codeSize = size;
        VkDescriptorSetLayoutCreateInfo bindings = {
            .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .pBindings = next(&size)};
        bindings.bindingCount = size / sizeof *bindings.pBindings;
        VkDescriptorSetLayout set;
        VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &set,
                                             .pPushConstantRanges = next(&size)};
        layout.pushConstantRangeCount = size / sizeof *layout.pPushConstantRanges;
        VkSpecializationInfo constants = {.pMapEntries = next(&size)};
        constants.mapEntryCount = size / sizeof *constants.pMapEntries;
        constants.pData = next(&size);
        constants.dataSize = size;
        VkComputePipelineCreateInfo info = {
            .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
            .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                      .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                      .pName = "main",
                      .pSpecializationInfo = &constants}};
        VkPipeline pipeline;
        MUST(vkCreateShaderModule(device, &code, NULL, &info.stage.module));
        MUST(vkCreateDescriptorSetLayout(device, &bindings, NULL, &set));
        MUST(vkCreatePipelineLayout(device, &layout, NULL, &info.layout));
        MUST(vkCreateComputePipelines(device, 0, 1, &info, NULL, &pipeline));
    }
}

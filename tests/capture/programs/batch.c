// Makes one batch of pipelines from the SPIR-V files that it is given, each with constant 0 set to
// its place, on a device with robust buffer access. Exits 1 if that fails.
//
// Each pipeline is then bound in a command buffer of its own, and BATCH_STEPS is carried out: `s0`
// submits the first with a fence, `w0` waits for that fence, and `i0` for the queue. Each has an
// empty dispatch, which BATCH_IDLE leaves out. BATCH_WORK gives it a workgroup, for shaders that
// use no descriptor. BATCH_LABEL is the last pipeline's debug label.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define VK(name) ((PFN_##name)look_up(instance, #name))
#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name##_CREATE_INFO

// With registry.cpp, it is given names in place of files.
__attribute__((weak)) const uint32_t *registered(const char *name, size_t *size);

int main(int count, char **files) {
    PFN_vkGetInstanceProcAddr look_up = (PFN_vkGetInstanceProcAddr)dlsym(
        dlopen("libvulkan.so.1", RTLD_LAZY), "vkGetInstanceProcAddr");
    VkInstance instance = NULL;
    VkApplicationInfo application = {.apiVersion = VK_API_VERSION_1_2};
    const char *label = getenv("BATCH_LABEL");
    VkInstanceCreateInfo about = {
        TYPE(INSTANCE), .pApplicationInfo = &application, .enabledExtensionCount = label != NULL,
        .ppEnabledExtensionNames = (const char *[]){"VK_EXT_debug_utils"}};
    VK(vkCreateInstance)(&about, NULL, &instance);
    VkPhysicalDevice physical;
    VK(vkEnumeratePhysicalDevices)(instance, &(uint32_t){1}, &physical);
    VkPhysicalDeviceVulkan12Features newer = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .shaderInt8 = VK_TRUE};
    VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE), .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo wanted = {
        TYPE(DEVICE), .pNext = &newer, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue,
        .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.robustBufferAccess = VK_TRUE}};
    VkDevice device;
    VK(vkCreateDevice)(physical, &wanted, NULL, &device);

    VkDescriptorSetLayoutBinding binding = {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, 1,
                                            VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo set_info = {TYPE(DESCRIPTOR_SET_LAYOUT), .bindingCount = 1,
                                                .pBindings = &binding};
    VkDescriptorSetLayout set;
    VK(vkCreateDescriptorSetLayout)(device, &set_info, NULL, &set);
    VkPipelineLayoutCreateInfo layout_info = {
        TYPE(PIPELINE_LAYOUT), .setLayoutCount = 1, .pSetLayouts = &set,
        .pushConstantRangeCount = 1,
        .pPushConstantRanges = &(VkPushConstantRange){VK_SHADER_STAGE_COMPUTE_BIT, 0, 16}};
    VkPipelineLayout layout;
    VK(vkCreatePipelineLayout)(device, &layout_info, NULL, &layout);

    VkComputePipelineCreateInfo infos[8];
    VkSpecializationInfo constants[8];
    VkSpecializationMapEntry entry = {0, 4, 4};
    uint32_t values[8][2] = {0};
    for (int i = 0; i < count - 1; i++) {
        static uint32_t code[1 << 14];
        VkShaderModuleCreateInfo module = {TYPE(SHADER_MODULE), .pCode = code};
        if (registered)
            module.pCode = registered(files[i + 1], &module.codeSize);
        else
            module.codeSize = fread(code, 1, sizeof code, fopen(files[i + 1], "rb"));
        values[i][1] = (uint32_t)i;
        constants[i] = (VkSpecializationInfo){1, &entry, sizeof *values, values[i]};
        infos[i] = (VkComputePipelineCreateInfo){
            TYPE(COMPUTE_PIPELINE), .layout = layout,
            .stage = {TYPE(PIPELINE_SHADER_STAGE), .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                      .pName = "main", .pSpecializationInfo = &constants[i]}};
        VK(vkCreateShaderModule)(device, &module, NULL, &infos[i].stage.module);
    }
    VkPipeline made[8] = {0};
    if (VK(vkCreateComputePipelines)(device, VK_NULL_HANDLE, count - 1, infos, NULL, made))
        return 1;
    VkDebugUtilsObjectNameInfoEXT named = {VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT, NULL,
                                           VK_OBJECT_TYPE_PIPELINE, (uint64_t)made[count - 2],
                                           label};
    if (label)
        VK(vkSetDebugUtilsObjectNameEXT)(device, &named);

    VkQueue work;
    VK(vkGetDeviceQueue)(device, 0, 0, &work);
    VkCommandBufferAllocateInfo asked = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandBufferCount = count - 1};
    VK(vkCreateCommandPool)(device, &(VkCommandPoolCreateInfo){TYPE(COMMAND_POOL)}, NULL,
                            &asked.commandPool);
    VkCommandBuffer commands[8];
    VK(vkAllocateCommandBuffers)(device, &asked, commands);
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    for (int i = 0; i < count - 1; i++) {
        VK(vkBeginCommandBuffer)(commands[i], &begin);
        VK(vkCmdBindPipeline)(commands[i], VK_PIPELINE_BIND_POINT_COMPUTE, made[i]);
        if (!getenv("BATCH_IDLE"))
            VK(vkCmdDispatch)(commands[i], getenv("BATCH_WORK") ? 1 : 0, 1, 1);
        VK(vkEndCommandBuffer)(commands[i]);
    }
    VkFence fences[8];
    for (const char *step = getenv("BATCH_STEPS"); step && *step; step += 2) {
        int i = step[1] - '0';
        VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                               .pCommandBuffers = &commands[i]};
        if (*step == 's') {
            VK(vkCreateFence)(device, &(VkFenceCreateInfo){TYPE(FENCE)}, NULL, &fences[i]);
            VK(vkQueueSubmit)(work, 1, &submit, fences[i]);
        } else if (*step == 'w') {
            VK(vkWaitForFences)(device, 1, &fences[i], VK_TRUE, UINT64_MAX);
        } else {
            VK(vkQueueWaitIdle)(work);
        }
    }
    VK(vkDeviceWaitIdle)(device);
    puts("ran on GPU");
    return 0;
}

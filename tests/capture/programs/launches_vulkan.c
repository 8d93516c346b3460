// Launches in each of the ways that frameworks do, and prints a checksum of its memory. The
// arguments are the SPIR-V files of test_vulkan.py, and then the name of one way.
//
// Each launch of `scale` has a factor of its own, by which the tests know it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define COMPUTE VK_PIPELINE_BIND_POINT_COMPUTE
#define STAGE VK_SHADER_STAGE_COMPUTE_BIT
#define STORAGE VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
#define ARENA (16 << 20)
#define ALIAS 4096
#define ROW 256

static PFN_vkGetInstanceProcAddr get;
static VkInstance instance;
#define VK(name) ((PFN_##name)get(instance, #name))
#define OK(call) ((call) ? (fprintf(stderr, "failed: %s\n", #call), exit(1)) : (void)0)

static char **files;
static VkDevice device;
static VkQueue queue;
static VkCommandPool pool;
static VkDescriptorPool descriptors;
static VkCommandBuffer commands;
// Two buffers over one allocation. The first is not made to be copied from.
static VkBuffer arena, alias;
static float *mapped;

typedef struct {
    VkDescriptorSetLayout set;
    VkPipelineLayout layout;
    VkPipeline pipeline;
} Kernel;

static void open_device(void) {
    get = dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr");
    VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application};
    OK(VK(vkCreateInstance)(&info, NULL, &instance));
    VkPhysicalDevice physical;
    VK(vkEnumeratePhysicalDevices)(instance, &(uint32_t){1}, &physical);
    VkPhysicalDeviceConditionalRenderingFeaturesEXT conditions = {
        TYPE(PHYSICAL_DEVICE_CONDITIONAL_RENDERING_FEATURES_EXT), .conditionalRendering = 1};
    VkPhysicalDeviceVulkan13Features newer = {TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES),
                                              &conditions, .synchronization2 = 1};
    VkPhysicalDeviceVulkan12Features features = {TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), &newer,
                                                 .bufferDeviceAddress = 1, .timelineSemaphore = 1};
    VkDeviceQueueCreateInfo queues = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                      .pQueuePriorities = &(float){1}};
    const char *extensions[] = {"VK_KHR_push_descriptor", "VK_EXT_conditional_rendering"};
    VkDeviceCreateInfo how = {
        TYPE(DEVICE_CREATE_INFO), &features, 0, 1, &queues, 0, NULL, 2, extensions};
    OK(VK(vkCreateDevice)(physical, &how, NULL, &device));
    VK(vkGetDeviceQueue)(device, 0, 0, &queue);
    VkCommandPoolCreateInfo pooling = {TYPE(COMMAND_POOL_CREATE_INFO)};
    OK(VK(vkCreateCommandPool)(device, &pooling, NULL, &pool));
    VkDescriptorPoolSize sizes[10];
    for (int type = 0; type < 10; type++)
        sizes[type] = (VkDescriptorPoolSize){type, 32};
    VkDescriptorPoolCreateInfo sets = {TYPE(DESCRIPTOR_POOL_CREATE_INFO), NULL, 0, 8, 10, sizes};
    OK(VK(vkCreateDescriptorPool)(device, &sets, NULL, &descriptors));
}

static VkDeviceMemory allocate(VkDeviceSize size) {
    VkMemoryAllocateFlagsInfo flags = {TYPE(MEMORY_ALLOCATE_FLAGS_INFO),
                                       .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkMemoryAllocateInfo info = {TYPE(MEMORY_ALLOCATE_INFO), &flags, size};
    VkDeviceMemory memory;
    OK(VK(vkAllocateMemory)(device, &info, NULL, &memory));
    return memory;
}

static VkBuffer buffer_in(VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                          VkFlags more) {
    VkFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                    VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | more;
    VkBufferCreateInfo info = {TYPE(BUFFER_CREATE_INFO), .size = size, .usage = usage};
    VkBuffer buffer;
    OK(VK(vkCreateBuffer)(device, &info, NULL, &buffer));
    VkBindBufferMemoryInfo binding = {TYPE(BIND_BUFFER_MEMORY_INFO), NULL, buffer, memory, offset};
    if (offset)
        OK(VK(vkBindBufferMemory2)(device, 1, &binding));
    else
        OK(VK(vkBindBufferMemory)(device, buffer, memory, 0));
    return buffer;
}

static Kernel kernel_of(int file, VkFlags flags, uint32_t count, const VkDescriptorType *types) {
    static uint32_t code[16384];
    size_t size = fread(code, 1, sizeof code, fopen(files[file], "rb"));
    VkShaderModuleCreateInfo source = {TYPE(SHADER_MODULE_CREATE_INFO), NULL, 0, size, code};
    VkComputePipelineCreateInfo info = {
        TYPE(COMPUTE_PIPELINE_CREATE_INFO),
        .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = STAGE, .pName = "main"}};
    OK(VK(vkCreateShaderModule)(device, &source, NULL, &info.stage.module));
    // Bindings may be given in any order.
    VkDescriptorSetLayoutBinding bindings[4];
    for (uint32_t i = 0; i < count; i++)
        bindings[count - 1 - i] = (VkDescriptorSetLayoutBinding){i, types[i], 1, STAGE};
    VkDescriptorSetLayoutCreateInfo set = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), NULL, flags,
                                           count, bindings};
    Kernel kernel;
    OK(VK(vkCreateDescriptorSetLayout)(device, &set, NULL, &kernel.set));
    VkPipelineLayoutCreateInfo layout = {
        TYPE(PIPELINE_LAYOUT_CREATE_INFO),  NULL, 0, 1, &kernel.set, 1,
        &(VkPushConstantRange){STAGE, 0, 8}};
    OK(VK(vkCreatePipelineLayout)(device, &layout, NULL, &kernel.layout));
    info.layout = kernel.layout;
    OK(VK(vkCreateComputePipelines)(device, 0, 1, &info, NULL, &kernel.pipeline));
    VK(vkDestroyShaderModule)(device, info.stage.module, NULL);
    return kernel;
}

static Kernel scale_with(VkDescriptorType type, VkFlags flags) {
    return kernel_of(0, flags, 3, (VkDescriptorType[]){type, type, STORAGE});
}

static VkDescriptorSet set_of(Kernel kernel) {
    VkDescriptorSetAllocateInfo info = {TYPE(DESCRIPTOR_SET_ALLOCATE_INFO), NULL, descriptors, 1,
                                        &kernel.set};
    VkDescriptorSet set;
    OK(VK(vkAllocateDescriptorSets)(device, &info, &set));
    return set;
}

// One write runs on from the first binding into the second.
static VkDescriptorSet set_with(Kernel kernel, VkDescriptorType type, VkDescriptorBufferInfo x,
                                VkDescriptorBufferInfo y) {
    VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET),
                                  NULL,
                                  set_of(kernel),
                                  0,
                                  0,
                                  2,
                                  type,
                                  .pBufferInfo = (VkDescriptorBufferInfo[]){x, y}};
    VK(vkUpdateDescriptorSets)(device, 1, &write, 0, NULL);
    return write.dstSet;
}

static VkDescriptorBufferInfo row(int number) {
    return (VkDescriptorBufferInfo){arena, number * ROW, ROW};
}

static VkCommandBuffer begin(VkCommandBufferLevel level) {
    VkCommandBufferAllocateInfo info = {TYPE(COMMAND_BUFFER_ALLOCATE_INFO), NULL, pool, level, 1};
    OK(VK(vkAllocateCommandBuffers)(device, &info, &commands));
    VkCommandBufferInheritanceInfo nothing = {TYPE(COMMAND_BUFFER_INHERITANCE_INFO)};
    VkCommandBufferBeginInfo start = {TYPE(COMMAND_BUFFER_BEGIN_INFO), NULL, 0, &nothing};
    OK(VK(vkBeginCommandBuffer)(commands, &start));
    return commands;
}

static void barrier(const VkImageMemoryBarrier *image) {
    VkMemoryBarrier all = {TYPE(MEMORY_BARRIER), NULL, VK_ACCESS_MEMORY_WRITE_BIT,
                           VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT};
    VkFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    VK(vkCmdPipelineBarrier)(commands, stages, stages, 0, 1, &all, 0, NULL, !!image, image);
}

static void bind(Kernel kernel, VkDescriptorSet set) {
    VK(vkCmdBindPipeline)(commands, COMPUTE, kernel.pipeline);
    if (set)
        VK(vkCmdBindDescriptorSets)(commands, COMPUTE, kernel.layout, 0, 1, &set, 0, NULL);
}

static void scale(Kernel kernel, float factor) {
    VK(vkCmdPushConstants)(commands, kernel.layout, STAGE, 0, 4, &factor);
    VK(vkCmdDispatch)(commands, ROW / 4 / 16, 1, 1);
    barrier(NULL);
}

static void submit(void) {
    VkSubmitInfo info = {TYPE(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &commands};
    VkFenceCreateInfo plain = {TYPE(FENCE_CREATE_INFO)};
    VkFence fence;
    OK(VK(vkCreateFence)(device, &plain, NULL, &fence));
    OK(VK(vkQueueSubmit)(queue, 1, &info, fence));
    OK(VK(vkWaitForFences)(device, 1, &fence, 1, UINT64_MAX));
}

static void run(void) {
    OK(VK(vkEndCommandBuffer)(commands));
    submit();
}

// Rows 0 to 1, then 1 to 2 once half of row 1 is cleared. Twice, with a write from the host
// between.
static void chain(void) {
    VkDescriptorType type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
    Kernel kernel = scale_with(type, 0);
    VkDescriptorSet set = set_with(kernel, type, row(0), row(1));
    bind(kernel, 0);
    for (uint32_t i = 0; i < 2; i++) {
        uint32_t offsets[] = {i * ROW, i * ROW};
        VK(vkCmdBindDescriptorSets)(commands, COMPUTE, kernel.layout, 0, 1, &set, 2, offsets);
        scale(kernel, 2 + i);
        VK(vkCmdFillBuffer)(commands, arena, ROW, ROW / 2, 0);
        barrier(NULL);
    }
    run();
    mapped[63] = -5;
    submit();
}

static VkDescriptorUpdateTemplate template_of(Kernel kernel, VkDescriptorUpdateTemplateType type) {
    // It takes every second element, after the first.
    size_t size = sizeof(VkDescriptorBufferInfo);
    VkDescriptorUpdateTemplateEntry entry = {0, 0, 2, STORAGE, size, 2 * size};
    VkDescriptorUpdateTemplateCreateInfo info = {TYPE(DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO),
                                                 NULL,
                                                 0,
                                                 1,
                                                 &entry,
                                                 type,
                                                 kernel.set,
                                                 COMPUTE,
                                                 kernel.layout};
    VkDescriptorUpdateTemplate made;
    OK(VK(vkCreateDescriptorUpdateTemplate)(device, &info, NULL, &made));
    return made;
}

// A launch with the factor n reads row n and writes row n + 1.
static void updates(void) {
    Kernel plain = scale_with(STORAGE, 0);
    Kernel pushing = scale_with(STORAGE, VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR);
    VkDescriptorSet filled = set_of(plain), copied = set_of(plain);
    VkDescriptorBufferInfo first[] = {{}, row(1), {}, row(2)}, fourth[] = {{}, row(4), {}, row(5)};
    VK(vkUpdateDescriptorSetWithTemplate)(device, filled, template_of(plain, 0), first);
    VkCopyDescriptorSet copy = {TYPE(COPY_DESCRIPTOR_SET),
                                .srcSet = set_with(plain, STORAGE, row(2), row(3)),
                                .dstSet = copied, .descriptorCount = 2};
    VK(vkUpdateDescriptorSets)(device, 0, NULL, 1, &copy);

    VkCommandBuffer primary = commands, secondary = begin(VK_COMMAND_BUFFER_LEVEL_SECONDARY);
    bind(plain, copied);
    scale(plain, 2);
    OK(VK(vkEndCommandBuffer)(secondary));
    commands = primary;
    bind(plain, filled);
    scale(plain, 1);
    VK(vkCmdExecuteCommands)(commands, 1, &secondary);
    bind(pushing, 0);
    for (uint32_t i = 0; i < 2; i++) {
        VkDescriptorBufferInfo range = row(3 + i);
        VkWriteDescriptorSet write = {TYPE(WRITE_DESCRIPTOR_SET), NULL, 0, i, 0, 1, STORAGE,
                                      .pBufferInfo = &range};
        VK(vkCmdPushDescriptorSetKHR)(commands, COMPUTE, pushing.layout, 0, 1, &write);
    }
    scale(pushing, 3);
    VK(vkCmdPushDescriptorSetWithTemplateKHR)(commands, template_of(pushing, 1), pushing.layout, 0,
                                              fourth);
    scale(pushing, 4);
    OK(VK(vkEndCommandBuffer)(commands));
    VkCommandBufferSubmitInfo one = {TYPE(COMMAND_BUFFER_SUBMIT_INFO), .commandBuffer = commands};
    VkSubmitInfo2 info = {TYPE(SUBMIT_INFO_2), .commandBufferInfoCount = 1,
                          .pCommandBufferInfos = &one};
    OK(VK(vkQueueSubmit2)(queue, 1, &info, 0));
}

// The grid is only written as the commands run.
static void indirect(void) {
    Kernel kernel = scale_with(STORAGE, 0);
    bind(kernel, set_with(kernel, STORAGE, row(0), row(1)));
    VK(vkCmdPushConstants)(commands, kernel.layout, STAGE, 0, 4, &(float){2});
    VK(vkCmdUpdateBuffer)(commands, arena, 9 * ROW, 24, (uint32_t[]){3, 1, 1, 0, 1, 1});
    barrier(NULL);
    VK(vkCmdDispatchIndirect)(commands, arena, 9 * ROW);
    barrier(NULL);
    VK(vkCmdDispatchIndirect)(commands, arena, 9 * ROW + 12);
    run();
}

// The ranges overlap, through different buffers, and together pass the recorder's staging buffer.
static void overlap(void) {
    Kernel kernel = scale_with(STORAGE, 0);
    VkDescriptorBufferInfo x = {arena, ROW, 5 << 20}, y = {alias, 0, VK_WHOLE_SIZE};
    bind(kernel, set_with(kernel, STORAGE, x, y));
    scale(kernel, 2);
    run();
}

static VkImageView image_of(VkImageViewType type, VkFormat format, VkFlags usage,
                            VkImageLayout layout) {
    int solid = type == VK_IMAGE_VIEW_TYPE_3D;
    VkImageCreateInfo info = {TYPE(IMAGE_CREATE_INFO),
                              .imageType = 1 + solid,
                              .format = format,
                              .extent = {8, 4, solid ? 2 : 1},
                              .mipLevels = 1,
                              .arrayLayers = solid ? 1 : 3,
                              .samples = 1,
                              .usage = usage | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
    VkImage image;
    OK(VK(vkCreateImage)(device, &info, NULL, &image));
    OK(VK(vkBindImageMemory)(device, image, allocate(1 << 20), 0));
    VkImageMemoryBarrier change = {TYPE(IMAGE_MEMORY_BARRIER),
                                   .dstAccessMask =
                                       VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
                                   .newLayout = VK_IMAGE_LAYOUT_GENERAL, .image = image,
                                   .subresourceRange = {1, 0, 1, 0, info.arrayLayers}};
    barrier(&change);
    VkBufferImageCopy all = {.imageSubresource = {1, 0, 0, info.arrayLayers},
                             .imageExtent = info.extent};
    VK(vkCmdCopyBufferToImage)(commands, alias, image, change.newLayout, 1, &all);
    change.srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT;
    change.oldLayout = change.newLayout;
    change.newLayout = layout;
    barrier(&change);
    VkImageViewCreateInfo view = {TYPE(IMAGE_VIEW_CREATE_INFO),
                                  NULL,
                                  0,
                                  image,
                                  type,
                                  format,
                                  .subresourceRange = {1, 0, 1, !solid, VK_REMAINING_ARRAY_LAYERS}};
    VkImageView made;
    OK(VK(vkCreateImageView)(device, &view, NULL, &made));
    return made;
}

// The last two layers of an array, and a texel buffer, go into a 3D image.
static void images(void) {
    VkDescriptorType types[] = {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
                                VK_DESCRIPTOR_TYPE_STORAGE_IMAGE,
                                VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER};
    Kernel kernel = kernel_of(1, 0, 3, types);
    VkDescriptorImageInfo given[] = {{.imageLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL},
                                     {.imageLayout = VK_IMAGE_LAYOUT_GENERAL}};
    given[0].imageView = image_of(VK_IMAGE_VIEW_TYPE_2D_ARRAY, VK_FORMAT_R32_SFLOAT,
                                  VK_IMAGE_USAGE_SAMPLED_BIT, given[0].imageLayout);
    given[1].imageView = image_of(VK_IMAGE_VIEW_TYPE_3D, VK_FORMAT_R16G16B16A16_SFLOAT,
                                  VK_IMAGE_USAGE_STORAGE_BIT, given[1].imageLayout);
    VkSamplerCreateInfo repeating = {TYPE(SAMPLER_CREATE_INFO)};
    OK(VK(vkCreateSampler)(device, &repeating, NULL, &given[0].sampler));
    VkBufferViewCreateInfo over = {TYPE(BUFFER_VIEW_CREATE_INFO), NULL, 0,  alias,
                                   VK_FORMAT_R32_SFLOAT,          ROW,  ROW};
    VkBufferView view;
    OK(VK(vkCreateBufferView)(device, &over, NULL, &view));
    VkDescriptorSet set = set_of(kernel);
    for (uint32_t i = 0; i < 3; i++) {
        VkWriteDescriptorSet write = {
            TYPE(WRITE_DESCRIPTOR_SET), NULL, set, i, 0, 1, types[i], &given[i % 2], NULL, &view};
        VK(vkUpdateDescriptorSets)(device, 1, &write, 0, NULL);
    }
    bind(kernel, set);
    VK(vkCmdDispatch)(commands, 1, 1, 2);
    run();
}

// The push constants have the address of a buffer that holds one inside another.
static void addresses(VkDeviceMemory memory) {
    VkDeviceAddress found[3];
    for (int i = 0; i < 3; i++) {
        VkBuffer buffer =
            buffer_in(memory, i * ALIAS, 2 * ROW, VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
        VkBufferDeviceAddressInfo info = {TYPE(BUFFER_DEVICE_ADDRESS_INFO), NULL, buffer};
        found[i] = VK(vkGetBufferDeviceAddress)(device, &info);
    }
    memcpy(mapped, &(VkDeviceAddress){found[1] + ROW}, 8);
    Kernel kernel = kernel_of(2, 0, 0, NULL);
    bind(kernel, 0);
    VK(vkCmdPushConstants)(commands, kernel.layout, STAGE, 0, 8, found);
    VK(vkCmdDispatch)(commands, 4, 1, 1);
    run();
    // Addresses differ from run to run.
    memset(mapped, 0, 8);
}

static void conditional(void) {
    Kernel kernel = scale_with(STORAGE, 0);
    VkConditionalRenderingBeginInfoEXT if_zero = {
        TYPE(CONDITIONAL_RENDERING_BEGIN_INFO_EXT), .buffer = alias,
        .flags = VK_CONDITIONAL_RENDERING_INVERTED_BIT_EXT};
    bind(kernel, set_with(kernel, STORAGE, row(0), row(1)));
    scale(kernel, 2);
    VK(vkCmdBeginConditionalRenderingEXT)(commands, &if_zero);
    scale(kernel, 3);
    VK(vkCmdEndConditionalRenderingEXT)(commands);
    run();
}

// The first submission waits for a value that this thread has yet to give. The second does not.
static void semaphores(void) {
    Kernel kernel = scale_with(STORAGE, 0);
    bind(kernel, set_with(kernel, STORAGE, row(0), row(1)));
    scale(kernel, 2);
    OK(VK(vkEndCommandBuffer)(commands));
    VkSemaphoreTypeCreateInfo timeline = {TYPE(SEMAPHORE_TYPE_CREATE_INFO), .semaphoreType = 1};
    VkSemaphoreCreateInfo how = {TYPE(SEMAPHORE_CREATE_INFO), &timeline};
    VkSemaphore semaphore;
    OK(VK(vkCreateSemaphore)(device, &how, NULL, &semaphore));
    for (uint64_t value = 1; value < 3; value++) {
        uint64_t next = value + 1;
        VkTimelineSemaphoreSubmitInfo values = {
            TYPE(TIMELINE_SEMAPHORE_SUBMIT_INFO), NULL, 1, &value, 1, &next};
        VkFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
        VkSubmitInfo info = {TYPE(SUBMIT_INFO), &values, 1,         &semaphore, &stages, 1,
                             &commands,         1,       &semaphore};
        OK(VK(vkQueueSubmit)(queue, 1, &info, 0));
        VkSemaphoreSignalInfo signal = {TYPE(SEMAPHORE_SIGNAL_INFO), NULL, semaphore, value};
        if (value == 1)
            OK(VK(vkSignalSemaphore)(device, &signal));
        VkSemaphoreWaitInfo wait = {TYPE(SEMAPHORE_WAIT_INFO), NULL, 0, 1, &semaphore, &next};
        OK(VK(vkWaitSemaphores)(device, &wait, UINT64_MAX));
        OK(VK(vkQueueWaitIdle)(queue));
    }
}

int main(int count, char **arguments) {
    files = arguments + 1;
    open_device();
    VkDeviceMemory memory = allocate(ARENA);
    arena = buffer_in(memory, 0, ARENA, 0);
    alias = buffer_in(memory, ALIAS, 6 << 20,
                      VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
                          VK_BUFFER_USAGE_CONDITIONAL_RENDERING_BIT_EXT);
    OK(VK(vkMapMemory)(device, memory, 0, ARENA, 0, (void **)&mapped));
    for (int i = 0; i < ARENA / 4; i++)
        mapped[i] = i;
    begin(VK_COMMAND_BUFFER_LEVEL_PRIMARY);
#define WAY(name, ...)                                                                             \
    if (!strcmp(arguments[count - 1], #name))                                                      \
    name(__VA_ARGS__)
    WAY(chain);
    WAY(updates);
    WAY(indirect);
    WAY(overlap);
    WAY(images);
    WAY(addresses, memory);
    WAY(conditional);
    WAY(semaphores);
    OK(VK(vkDeviceWaitIdle)(device));
    uint32_t sum = 0;
    for (int i = 0; i < ARENA / 4; i++)
        sum = sum * 31 + ((uint32_t *)mapped)[i];
    printf("checksum %u\n", sum);
}

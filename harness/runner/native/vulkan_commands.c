// Recording and submitting the one command buffer.
#include "process.h"
#include "vulkan.h"

void vulkan_begin(void) {
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VK(vkResetCommandPool, vk.device, vk.pool, 0);
    VK(vkBeginCommandBuffer, vk.commands, &info);
}

void vulkan_barrier(void) {
    const VkFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    const VkFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    const VkFlags reads =
        VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = writes,
                               .dstAccessMask = writes | reads | VK_ACCESS_HOST_READ_BIT |
                                                VK_ACCESS_HOST_WRITE_BIT};
    vk.vkCmdPipelineBarrier(vk.commands, stages, stages | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                            &barrier, 0, NULL, 0, NULL);
}

void vulkan_end(void) {
    VK(vkEndCommandBuffer, vk.commands);
}

uint64_t vulkan_submit(void) {
    VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                         .commandBufferCount = 1,
                         .pCommandBuffers = &vk.commands};
    check("vkResetFences", vk.vkResetFences(vk.device, 1, &vk.fence));
    announce("vkQueueSubmit");
    uint64_t start = now_ns();
    VK(vkQueueSubmit, vk.queue, 1, &info, vk.fence);
    // The deadline is the host's, so a driver that times out is asked again.
    VkResult code;
    do
        code = VK_TRY(vkWaitForFences, vk.device, 1, &vk.fence, true, UINT64_MAX);
    while (code == VK_TIMEOUT);
    uint64_t wall = now_ns() - start;
    if (code) {
        // What the work uses is about to be destroyed.
        vk.vkDeviceWaitIdle(vk.device);
        fail("vkWaitForFences", code);
    }
    return wall;
}

void vulkan_run(void) {
    vulkan_barrier();
    vulkan_end();
    vulkan_submit();
}

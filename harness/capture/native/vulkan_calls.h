// The Vulkan calls that are followed to record launches, as X(result, name, parameters). Tests hold
// them to the Khronos headers. Many have a second name, which ends in KHR.
#pragma once

#define BARRIERS                                                                                   \
    uint32_t, const VkMemoryBarrier *, uint32_t, const VkBufferMemoryBarrier *, uint32_t,          \
        const VkImageMemoryBarrier *

// clang-format off
#define VULKAN_OBJECTS(X) \
    X(void, vkDestroyDevice, (VkDevice, ALLOCATOR)) \
    X(void, vkGetDeviceQueue, (VkDevice, uint32_t, uint32_t, VkQueue *)) \
    X(void, vkGetDeviceQueue2, (VkDevice, const VkDeviceQueueInfo2 *, VkQueue *)) \
    X(VkResult, vkBindBufferMemory2, (VkDevice, uint32_t, const VkBindBufferMemoryInfo *)) \
    X(VkDeviceAddress, vkGetBufferDeviceAddress, (VkDevice, const VkBufferDeviceAddressInfo *)) \
    X(VkResult, vkCreateBufferView, (VkDevice, const VkBufferViewCreateInfo *, ALLOCATOR, \
        VkBufferView *)) \
    X(VkResult, vkCreateImageView, (VkDevice, const VkImageViewCreateInfo *, ALLOCATOR, \
        VkImageView *)) \
    X(VkResult, vkCreateSampler, (VkDevice, const VkSamplerCreateInfo *, ALLOCATOR, VkSampler *)) \
    X(void, vkDestroyBuffer, (VkDevice, VkBuffer, ALLOCATOR)) \
    X(void, vkDestroyBufferView, (VkDevice, VkBufferView, ALLOCATOR)) \
    X(void, vkDestroyImage, (VkDevice, VkImage, ALLOCATOR)) \
    X(void, vkDestroyImageView, (VkDevice, VkImageView, ALLOCATOR)) \
    X(VkResult, vkAllocateDescriptorSets, (VkDevice, const VkDescriptorSetAllocateInfo *, \
        VkDescriptorSet *)) \
    X(VkResult, vkFreeDescriptorSets, (VkDevice, VkDescriptorPool, uint32_t, \
        const VkDescriptorSet *)) \
    X(VkResult, vkResetDescriptorPool, (VkDevice, VkDescriptorPool, VkFlags)) \
    X(void, vkDestroyDescriptorPool, (VkDevice, VkDescriptorPool, ALLOCATOR)) \
    X(void, vkUpdateDescriptorSets, (VkDevice, uint32_t, const VkWriteDescriptorSet *, uint32_t, \
        const VkCopyDescriptorSet *)) \
    X(VkResult, vkCreateDescriptorUpdateTemplate, (VkDevice, \
        const VkDescriptorUpdateTemplateCreateInfo *, ALLOCATOR, VkDescriptorUpdateTemplate *)) \
    X(void, vkUpdateDescriptorSetWithTemplate, (VkDevice, VkDescriptorSet, \
        VkDescriptorUpdateTemplate, const void *)) \
    X(VkResult, vkAllocateCommandBuffers, (VkDevice, const VkCommandBufferAllocateInfo *, \
        VkCommandBuffer *)) \
    X(void, vkFreeCommandBuffers, (VkDevice, VkCommandPool, uint32_t, const VkCommandBuffer *)) \
    X(void, vkDestroyCommandPool, (VkDevice, VkCommandPool, ALLOCATOR)) \
    X(VkResult, vkEndCommandBuffer, (VkCommandBuffer))

// What a dispatch depends on.
#define VULKAN_STATE(X) \
    X(void, vkCmdBindDescriptorSets, (VkCommandBuffer, VkPipelineBindPoint, VkPipelineLayout, \
        uint32_t, uint32_t, const VkDescriptorSet *, uint32_t, const uint32_t *)) \
    X(void, vkCmdPushConstants, (VkCommandBuffer, VkPipelineLayout, VkFlags, uint32_t, uint32_t, \
        const void *)) \
    X(void, vkCmdPushDescriptorSet, (VkCommandBuffer, VkPipelineBindPoint, VkPipelineLayout, \
        uint32_t, uint32_t, const VkWriteDescriptorSet *)) \
    X(void, vkCmdPushDescriptorSetWithTemplate, (VkCommandBuffer, VkDescriptorUpdateTemplate, \
        VkPipelineLayout, uint32_t, const void *))

// These depend on no state of their command buffer, so they mean the same in another.
#define VULKAN_STATELESS(X) \
    X(void, vkCmdPipelineBarrier, (VkCommandBuffer, VkFlags, VkFlags, VkFlags, BARRIERS)) \
    X(void, vkCmdPipelineBarrier2, (VkCommandBuffer, const VkDependencyInfo *)) \
    X(void, vkCmdSetEvent, (VkCommandBuffer, VkEvent, VkFlags)) \
    X(void, vkCmdSetEvent2, (VkCommandBuffer, VkEvent, const VkDependencyInfo *)) \
    X(void, vkCmdResetEvent, (VkCommandBuffer, VkEvent, VkFlags)) \
    X(void, vkCmdResetEvent2, (VkCommandBuffer, VkEvent, VkPipelineStageFlags2)) \
    X(void, vkCmdWaitEvents, (VkCommandBuffer, uint32_t, const VkEvent *, VkFlags, VkFlags, \
        BARRIERS)) \
    X(void, vkCmdWaitEvents2, (VkCommandBuffer, uint32_t, const VkEvent *, \
        const VkDependencyInfo *)) \
    X(void, vkCmdFillBuffer, (VkCommandBuffer, VkBuffer, VkDeviceSize, VkDeviceSize, uint32_t)) \
    X(void, vkCmdUpdateBuffer, (VkCommandBuffer, VkBuffer, VkDeviceSize, VkDeviceSize, \
        const void *)) \
    X(void, vkCmdCopyBuffer, (VkCommandBuffer, VkBuffer, VkBuffer, uint32_t, \
        const VkBufferCopy *)) \
    X(void, vkCmdCopyBuffer2, (VkCommandBuffer, const VkCopyBufferInfo2 *)) \
    X(void, vkCmdCopyBufferToImage, (VkCommandBuffer, VkBuffer, VkImage, VkImageLayout, \
        uint32_t, const VkBufferImageCopy *)) \
    X(void, vkCmdCopyBufferToImage2, (VkCommandBuffer, const VkCopyBufferToImageInfo2 *)) \
    X(void, vkCmdCopyImageToBuffer, (VkCommandBuffer, VkImage, VkImageLayout, VkBuffer, \
        uint32_t, const VkBufferImageCopy *)) \
    X(void, vkCmdCopyImageToBuffer2, (VkCommandBuffer, const VkCopyImageToBufferInfo2 *)) \
    X(void, vkCmdCopyImage, (VkCommandBuffer, VkImage, VkImageLayout, VkImage, VkImageLayout, \
        uint32_t, const VkImageCopy *)) \
    X(void, vkCmdCopyImage2, (VkCommandBuffer, const VkCopyImageInfo2 *)) \
    X(void, vkCmdBlitImage, (VkCommandBuffer, VkImage, VkImageLayout, VkImage, VkImageLayout, \
        uint32_t, const VkImageBlit *, VkFilter)) \
    X(void, vkCmdBlitImage2, (VkCommandBuffer, const VkBlitImageInfo2 *)) \
    X(void, vkCmdResolveImage, (VkCommandBuffer, VkImage, VkImageLayout, VkImage, VkImageLayout, \
        uint32_t, const VkImageResolve *)) \
    X(void, vkCmdResolveImage2, (VkCommandBuffer, const VkResolveImageInfo2 *)) \
    X(void, vkCmdClearColorImage, (VkCommandBuffer, VkImage, VkImageLayout, \
        const VkClearColorValue *, uint32_t, const VkImageSubresourceRange *)) \
    X(void, vkCmdClearDepthStencilImage, (VkCommandBuffer, VkImage, VkImageLayout, \
        const VkClearDepthStencilValue *, uint32_t, const VkImageSubresourceRange *)) \
    X(void, vkCmdResetQueryPool, (VkCommandBuffer, VkQueryPool, uint32_t, uint32_t)) \
    X(void, vkCmdWriteTimestamp, (VkCommandBuffer, VkPipelineStageFlagBits, VkQueryPool, \
        uint32_t)) \
    X(void, vkCmdWriteTimestamp2, (VkCommandBuffer, VkPipelineStageFlags2, VkQueryPool, uint32_t)) \
    X(void, vkCmdCopyQueryPoolResults, (VkCommandBuffer, VkQueryPool, uint32_t, uint32_t, \
        VkBuffer, VkDeviceSize, VkDeviceSize, VkFlags))

// A command buffer with one of these runs whole. The core's other commands only serve draws.
#define VULKAN_UNSPLIT(X) \
    X(void, vkCmdBeginRenderPass, (VkCommandBuffer, const VkRenderPassBeginInfo *, \
        VkSubpassContents)) \
    X(void, vkCmdBeginRenderPass2, (VkCommandBuffer, const VkRenderPassBeginInfo *, \
        const VkSubpassBeginInfo *)) \
    X(void, vkCmdBeginRendering, (VkCommandBuffer, const VkRenderingInfo *)) \
    X(void, vkCmdBeginQuery, (VkCommandBuffer, VkQueryPool, uint32_t, VkFlags))

// Likewise. They are of Vulkan 1.4, which is newer than the headers that the tests have.
#define VULKAN_UNSPLIT_1_4(X) \
    X(void, vkCmdBindDescriptorSets2, (VkCommandBuffer, const void *)) \
    X(void, vkCmdPushConstants2, (VkCommandBuffer, const void *)) \
    X(void, vkCmdPushDescriptorSet2, (VkCommandBuffer, const void *)) \
    X(void, vkCmdPushDescriptorSetWithTemplate2, (VkCommandBuffer, const void *))

#define VULKAN_DATA(X) \
    VULKAN_OBJECTS(X) VULKAN_STATE(X) VULKAN_STATELESS(X) VULKAN_UNSPLIT(X) VULKAN_UNSPLIT_1_4(X)
// clang-format on

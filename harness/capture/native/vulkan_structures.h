// What the runner has no need of. A test holds it to the Khronos headers.
#pragma once

#include "vulkan_types.h"

#define VK_ACCESS_MEMORY_READ_BIT 0x8000
#define VK_ACCESS_MEMORY_WRITE_BIT 0x10000
#define VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT 4
#define VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR 1
#define VK_DESCRIPTOR_TYPE_STORAGE_BUFFER 7
#define VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK 1000138000
#define VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL 6
#define VK_MEMORY_PROPERTY_HOST_CACHED_BIT 8
#define VK_PIPELINE_STAGE_ALL_COMMANDS_BIT 0x10000
#define VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES 1000094000
#define VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO 1000207003

typedef uint64_t VkDescriptorUpdateTemplate;
typedef uint64_t VkDeviceAddress;
typedef uint64_t VkEvent;
typedef uint64_t VkPipelineStageFlags2;
typedef uint32_t VkFilter;
typedef uint32_t VkSubpassContents;

// These are only passed on.
typedef union VkClearColorValue VkClearColorValue;
typedef struct VkBlitImageInfo2 VkBlitImageInfo2;
typedef struct VkClearDepthStencilValue VkClearDepthStencilValue;
typedef struct VkCopyBufferInfo2 VkCopyBufferInfo2;
typedef struct VkCopyBufferToImageInfo2 VkCopyBufferToImageInfo2;
typedef struct VkCopyImageInfo2 VkCopyImageInfo2;
typedef struct VkCopyImageToBufferInfo2 VkCopyImageToBufferInfo2;
typedef struct VkDependencyInfo VkDependencyInfo;
typedef struct VkImageBlit VkImageBlit;
typedef struct VkImageCopy VkImageCopy;
typedef struct VkImageResolve VkImageResolve;
typedef struct VkRenderingInfo VkRenderingInfo;
typedef struct VkRenderPassBeginInfo VkRenderPassBeginInfo;
typedef struct VkResolveImageInfo2 VkResolveImageInfo2;
typedef struct VkSubpassBeginInfo VkSubpassBeginInfo;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    VkCommandBuffer commandBuffer;
    uint32_t deviceMask;
} VkCommandBufferSubmitInfo;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    VkFlags flags;
    uint32_t waitSemaphoreInfoCount;
    const void *pWaitSemaphoreInfos;
    uint32_t commandBufferInfoCount;
    const VkCommandBufferSubmitInfo *pCommandBufferInfos;
    uint32_t signalSemaphoreInfoCount;
    const void *pSignalSemaphoreInfos;
} VkSubmitInfo2;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    VkFlags flags;
    uint32_t queueFamilyIndex, queueIndex;
} VkDeviceQueueInfo2;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkDeviceSize memoryOffset;
} VkBindBufferMemoryInfo;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    VkBuffer buffer;
} VkBufferDeviceAddressInfo;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    uint32_t subgroupSize, unread[3];
} VkPhysicalDeviceSubgroupProperties;

typedef struct {
    uint32_t dstBinding, dstArrayElement, descriptorCount, descriptorType;
    size_t offset, stride;
} VkDescriptorUpdateTemplateEntry;

typedef struct {
    VkStructureType sType;
    const void *pNext;
    VkFlags flags;
    uint32_t descriptorUpdateEntryCount;
    const VkDescriptorUpdateTemplateEntry *pDescriptorUpdateEntries;
    uint32_t templateType;
    VkDescriptorSetLayout descriptorSetLayout;
    VkPipelineBindPoint pipelineBindPoint;
    VkPipelineLayout pipelineLayout;
    uint32_t set;
} VkDescriptorUpdateTemplateCreateInfo;

// What descriptor sets hold, and which of their descriptors a pipeline uses.
#pragma once

#include "vulkan_objects.h"

typedef struct {
    uint32_t binding, element, type;
    bool written, immutable;
    // A buffer, an image view or a buffer view.
    uint64_t object;
    VkDeviceSize offset, range;
    VkSampler sampler;
    VkImageLayout layout;
} Descriptor;

// In the order of bindings and elements. A layout is a set with nothing written.
typedef struct {
    VkFlags flags;
    uint32_t count;
    Descriptor at[];
} Set;

typedef struct {
    VkPipelineBindPoint point;
    uint32_t count;
    VkDescriptorUpdateTemplateEntry entries[];
} Template;

typedef struct {
    uint32_t set, binding;
    bool writable;
} Use;

// A shader module, or a pipeline. Its uses may be too many, and never too few.
typedef struct {
    // Of its code, and a pipeline's constants.
    uint64_t hash;
    bool has_addresses, may_have_subgroups;
    VkPushConstantRange push;
    uint32_t count;
    Use uses[];
} Shader;

static inline size_t size_of_set(const Set *set) {
    return sizeof *set + set->count * sizeof *set->at;
}

static inline bool is_dynamic(const Descriptor *descriptor) {
    return descriptor->type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC ||
           descriptor->type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC;
}

// Null where there is no memory.
Set *copy_of_set(const Set *set);
void write_descriptors(Set *set, const VkWriteDescriptorSet *write);
void write_by_template(Set *set, const Template *template, const void *data);

// Null if the shader does not use that binding.
const Use *use_of(const Shader *shader, uint32_t set, uint32_t binding);
bool uses_set(const Shader *shader, uint32_t set);

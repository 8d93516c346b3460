#include "vulkan_descriptors.h"

// A larger set is not followed.
#define MAX_DESCRIPTORS 4096

// An inline block counts its bytes, and is one descriptor here.
static uint32_t count_of(const VkDescriptorSetLayoutBinding *binding) {
    bool is_block = binding->descriptorType == VK_DESCRIPTOR_TYPE_INLINE_UNIFORM_BLOCK;
    return is_block ? 1 : binding->descriptorCount;
}

static void note_layout(VkDevice device, VkDescriptorSetLayout handle,
                        const VkDescriptorSetLayoutCreateInfo *info) {
    const VkDescriptorSetLayoutBinding *first = info->pBindings, *end = first + info->bindingCount;
    uint64_t count = 0;
    for (const VkDescriptorSetLayoutBinding *binding = first; binding < end; binding++)
        count += count_of(binding);
    forget(device, SET_LAYOUT, handle);
    if (count > MAX_DESCRIPTORS)
        return;
    Set *set = remember(device, SET_LAYOUT, handle, 0, size_of_set(&(Set){.count = count}));
    if (!set)
        return;
    *set = (Set){info->flags, count};
    for (const VkDescriptorSetLayoutBinding *binding = first; binding < end; binding++) {
        Descriptor *at = set->at;
        for (const VkDescriptorSetLayoutBinding *other = first; other < end; other++)
            at += other->binding < binding->binding ? count_of(other) : 0;
        uint32_t type = binding->descriptorType;
        for (uint32_t i = 0; i < count_of(binding); i++) {
            at[i] = (Descriptor){.binding = binding->binding, .element = i, .type = type};
            if (type <= VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER && binding->pImmutableSamplers) {
                at[i].immutable = true;
                at[i].sampler = binding->pImmutableSamplers[i];
            }
        }
    }
}

VkResult KEEP(vkCreateDescriptorSetLayout, VkDevice device,
              const VkDescriptorSetLayoutCreateInfo *info, ALLOCATOR allocator,
              VkDescriptorSetLayout *made) {
    VkResult code = real(device, info, allocator, made);
    if (!code)
        note_layout(device, *made, info);
    return code;
}

VkResult KEEP(vkCreatePipelineLayout, VkDevice device, const VkPipelineLayoutCreateInfo *info,
              ALLOCATOR allocator, VkPipelineLayout *made) {
    VkResult code = real(device, info, allocator, made);
    if (code)
        return code;
    VkPushConstantRange range = {0};
    for (uint32_t i = 0; i < info->pushConstantRangeCount; i++)
        if (info->pPushConstantRanges[i].stageFlags & VK_SHADER_STAGE_COMPUTE_BIT)
            range = info->pPushConstantRanges[i];
    remember_copy(device, PUSH_RANGE, *made, &range, sizeof range);
    forget(device, PUSH_SET, *made);
    for (uint32_t i = 0; i < info->setLayoutCount; i++) {
        const Set *set = recall(device, SET_LAYOUT, info->pSetLayouts[i]);
        if (set && set->flags & VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR)
            remember_copy(device, PUSH_SET, *made, set, size_of_set(set));
    }
    return code;
}

VkResult KEEP(vkAllocateDescriptorSets, VkDevice device, const VkDescriptorSetAllocateInfo *info,
              VkDescriptorSet *made) {
    VkResult code = real(device, info, made);
    for (uint32_t i = 0; !code && i < info->descriptorSetCount; i++) {
        const Set *layout = recall(device, SET_LAYOUT, info->pSetLayouts[i]);
        if (!layout)
            continue;
        Set *set = remember(device, SET, made[i], info->descriptorPool, size_of_set(layout));
        if (set)
            memcpy(set, layout, size_of_set(layout));
    }
    return code;
}

VkResult KEEP(vkFreeDescriptorSets, VkDevice device, VkDescriptorPool pool, uint32_t count,
              const VkDescriptorSet *sets) {
    for (uint32_t i = 0; i < count; i++)
        forget(device, SET, sets[i]);
    return real(device, pool, count, sets);
}

VkResult KEEP(vkResetDescriptorPool, VkDevice device, VkDescriptorPool pool, VkFlags flags) {
    forget_children(device, SET, pool);
    return real(device, pool, flags);
}

void KEEP(vkDestroyDescriptorPool, VkDevice device, VkDescriptorPool pool, ALLOCATOR allocator) {
    forget_children(device, SET, pool);
    real(device, pool, allocator);
}

Set *copy_of_set(const Set *set) {
    Set *copy = malloc(size_of_set(set));
    return copy ? memcpy(copy, set, size_of_set(set)) : NULL;
}

// An update that runs past the end of a binding goes on in the next, as these indices do.
static uint64_t index_of(const Set *set, uint32_t binding, uint32_t element) {
    uint64_t at = 0;
    while (at < set->count && set->at[at].binding < binding)
        at++;
    return at + element;
}

static void write_entry(Set *set, const VkDescriptorUpdateTemplateEntry *entry, const void *data) {
    uint32_t type = entry->descriptorType;
    if (type > VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC)
        return;
    uint64_t first = index_of(set, entry->dstBinding, entry->dstArrayElement);
    for (uint32_t i = 0; i < entry->descriptorCount && first + i < set->count; i++) {
        Descriptor *descriptor = &set->at[first + i];
        const void *given = (const uint8_t *)data + entry->offset + i * entry->stride;
        descriptor->written = true;
        if (type <= VK_DESCRIPTOR_TYPE_STORAGE_IMAGE) {
            const VkDescriptorImageInfo *image = given;
            descriptor->object = image->imageView;
            descriptor->layout = image->imageLayout;
            if (!descriptor->immutable)
                descriptor->sampler = image->sampler;
        } else if (type <= VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER) {
            descriptor->object = *(const VkBufferView *)given;
        } else {
            const VkDescriptorBufferInfo *buffer = given;
            descriptor->object = buffer->buffer;
            descriptor->offset = buffer->offset;
            descriptor->range = buffer->range;
        }
    }
}

void write_descriptors(Set *set, const VkWriteDescriptorSet *write) {
    VkDescriptorUpdateTemplateEntry entry = {write->dstBinding, write->dstArrayElement,
                                             write->descriptorCount, write->descriptorType,
                                             .stride = sizeof *write->pBufferInfo};
    const void *data = write->pBufferInfo;
    if (write->descriptorType <= VK_DESCRIPTOR_TYPE_STORAGE_IMAGE) {
        data = write->pImageInfo;
        entry.stride = sizeof *write->pImageInfo;
    } else if (write->descriptorType <= VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER) {
        data = write->pTexelBufferView;
        entry.stride = sizeof *write->pTexelBufferView;
    }
    write_entry(set, &entry, data);
}

void write_by_template(Set *set, const Template *template, const void *data) {
    for (uint32_t i = 0; i < template->count; i++)
        write_entry(set, &template->entries[i], data);
}

static void copy_descriptors(VkDevice device, const VkCopyDescriptorSet *copy) {
    const Set *from = recall(device, SET, copy->srcSet);
    Set *to = recall(device, SET, copy->dstSet);
    if (!from) {
        // What it holds is no longer known.
        forget(device, SET, copy->dstSet);
        return;
    }
    if (!to)
        return;
    uint64_t source = index_of(from, copy->srcBinding, copy->srcArrayElement);
    uint64_t target = index_of(to, copy->dstBinding, copy->dstArrayElement);
    for (uint32_t left = copy->descriptorCount; left && source < from->count && target < to->count;
         left--) {
        Descriptor old = to->at[target], new = from->at[source++];
        if (old.type > VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC)
            return;
        new.binding = old.binding;
        new.element = old.element;
        new.immutable = old.immutable;
        if (old.immutable)
            new.sampler = old.sampler;
        to->at[target++] = new;
    }
}

void KEEP(vkUpdateDescriptorSets, VkDevice device, uint32_t count,
          const VkWriteDescriptorSet *writes, uint32_t copy_count,
          const VkCopyDescriptorSet *copies) {
    real(device, count, writes, copy_count, copies);
    for (uint32_t i = 0; i < count; i++) {
        Set *set = recall(device, SET, writes[i].dstSet);
        if (set)
            write_descriptors(set, &writes[i]);
    }
    for (uint32_t i = 0; i < copy_count; i++)
        copy_descriptors(device, &copies[i]);
}

VkResult KEEP(vkCreateDescriptorUpdateTemplate, VkDevice device,
              const VkDescriptorUpdateTemplateCreateInfo *info, ALLOCATOR allocator,
              VkDescriptorUpdateTemplate *made) {
    VkResult code = real(device, info, allocator, made);
    size_t size = info->descriptorUpdateEntryCount * sizeof *info->pDescriptorUpdateEntries;
    Template *template =
        code ? NULL : remember(device, TEMPLATE, *made, 0, sizeof *template + size);
    if (template) {
        *template = (Template){info->pipelineBindPoint, info->descriptorUpdateEntryCount};
        memcpy(template->entries, info->pDescriptorUpdateEntries, size);
    }
    return code;
}

void KEEP(vkUpdateDescriptorSetWithTemplate, VkDevice device, VkDescriptorSet handle,
          VkDescriptorUpdateTemplate how, const void *data) {
    real(device, handle, how, data);
    Set *set = recall(device, SET, handle);
    const Template *template = recall(device, TEMPLATE, how);
    if (set && template)
        write_by_template(set, template, data);
    else
        forget(device, SET, handle);
}

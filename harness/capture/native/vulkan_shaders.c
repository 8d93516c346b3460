// Reads from SPIR-V which descriptors a pipeline uses. Frameworks leave stale ones in the rest of a
// set, and weights that cannot be written need not be read twice.
#include "vulkan_descriptors.h"

#define HEADER_WORDS 5
#define MAX_BOUND 0x3FFFFF
#define SPIRV_1_3 0x10300
#define PHYSICAL_ADDRESSES 5347

enum {
    OP_CAPABILITY = 17,
    OP_ARRAY = 28,
    OP_RUNTIME_ARRAY = 29,
    OP_STRUCT = 30,
    OP_POINTER = 32,
    OP_FUNCTION = 54,
    OP_VARIABLE = 59,
    OP_DECORATE = 71,
    OP_MEMBER_DECORATE = 72,
    OP_GROUP_DECORATE = 74,
};

enum {
    NON_WRITABLE = 24,
    BINDING = 33,
    DESCRIPTOR_SET = 34,
};

typedef struct {
    uint32_t set, binding;
    // Of a structure: one more than its last member that is marked so far, while none is left out.
    uint32_t readonly_members;
    bool has_binding, is_variable, readonly, mentioned;
} Id;

typedef struct {
    Id *ids;
    uint32_t bound;
    bool has_addresses;
} Module;

// Id 0 is nothing, and takes what is out of bounds.
static Id *id_of(Module *module, uint32_t number) {
    return &module->ids[number < module->bound ? number : 0];
}

static void decorate(Id *id, const uint32_t *words, uint32_t length) {
    id->readonly |= words[2] == NON_WRITABLE;
    if (length > 3 && words[2] == DESCRIPTOR_SET)
        id->set = words[3];
    if (length > 3 && words[2] == BINDING) {
        id->binding = words[3];
        id->has_binding = true;
    }
}

// Decorations come before types, and a type before its uses.
static void declare(Module *module, const uint32_t *words, uint32_t length) {
    uint32_t op = words[0] & 0xFFFF;
    if (op == OP_CAPABILITY && length > 1)
        module->has_addresses |= words[1] == PHYSICAL_ADDRESSES;
    if (length < 3)
        return;
    Id *id = id_of(module, words[1]);
    if (op == OP_DECORATE) {
        decorate(id, words, length);
    } else if (op == OP_GROUP_DECORATE) {
        for (uint32_t i = 2; i < length; i++) {
            Id *target = id_of(module, words[i]);
            target->set |= id->set;
            target->binding |= id->binding;
            target->has_binding |= id->has_binding;
            target->readonly |= id->readonly;
        }
    } else if (op == OP_MEMBER_DECORATE && length > 3 && words[3] == NON_WRITABLE) {
        id->readonly_members += words[2] == id->readonly_members;
    } else if (op == OP_STRUCT) {
        id->readonly = id->readonly_members == length - 2;
    } else if (op == OP_ARRAY || op == OP_RUNTIME_ARRAY) {
        id->readonly = id_of(module, words[2])->readonly;
    } else if (op == OP_POINTER && length > 3) {
        id->readonly = id_of(module, words[3])->readonly;
    } else if (op == OP_VARIABLE) {
        id_of(module, words[2])->is_variable = true;
        id_of(module, words[2])->readonly |= id->readonly;
    }
}

static void read_module(Module *module, const uint32_t *words, size_t count) {
    bool in_code = false;
    for (size_t at = HEADER_WORDS, length; at < count; at += length) {
        length = words[at] >> 16;
        if (!length || length > count - at)
            return;
        in_code |= (words[at] & 0xFFFF) == OP_FUNCTION;
        if (!in_code)
            declare(module, words + at, (uint32_t)length);
        // A literal may pass for an id, which only adds a use.
        for (size_t i = 1; in_code && i < length; i++)
            id_of(module, words[at + i])->mentioned = true;
    }
}

static bool is_used(const Id *id) {
    return id->is_variable && id->has_binding && id->mentioned;
}

static size_t size_of_shader(uint32_t uses) {
    return sizeof(Shader) + uses * sizeof(Use);
}

static Shader *note_code(VkDevice device, Kind kind, uint64_t handle,
                         const VkShaderModuleCreateInfo *info) {
    const uint32_t *words = info->pCode;
    size_t count = info->codeSize / 4;
    forget(device, kind, handle);
    if (count < HEADER_WORDS || words[3] > MAX_BOUND)
        return NULL;
    Module module = {.ids = calloc(words[3] + 1, sizeof(Id)), .bound = words[3]};
    if (!module.ids)
        return NULL;
    read_module(&module, words, count);
    uint32_t uses = 0;
    for (uint32_t i = 1; i < module.bound; i++)
        uses += is_used(&module.ids[i]);
    Shader *shader = remember(device, kind, handle, 0, size_of_shader(uses));
    if (shader) {
        shader->hash = hash_of(0, words, info->codeSize);
        shader->has_addresses = module.has_addresses;
        shader->may_have_subgroups = words[1] >= SPIRV_1_3;
    }
    for (const Id *id = module.ids + 1; shader && id < module.ids + module.bound; id++) {
        if (!is_used(id))
            continue;
        // Several variables may be views of one binding.
        Use *known = (Use *)use_of(shader, id->set, id->binding);
        if (known)
            known->writable |= !id->readonly;
        else
            shader->uses[shader->count++] = (Use){id->set, id->binding, !id->readonly};
    }
    free(module.ids);
    return shader;
}

VkResult KEEP(vkCreateShaderModule, VkDevice device, const VkShaderModuleCreateInfo *info,
              ALLOCATOR allocator, VkShaderModule *made) {
    VkResult code = real(device, info, allocator, made);
    if (!code)
        note_code(device, MODULE, *made, info);
    return code;
}

static void note_pipeline(VkDevice device, VkPipeline handle,
                          const VkComputePipelineCreateInfo *info) {
    const VkPipelineShaderStageCreateInfo *stage = &info->stage;
    const Shader *module = recall(device, MODULE, stage->module);
    forget(device, PIPELINE, handle);
    if (module)
        remember_copy(device, PIPELINE, handle, module, size_of_shader(module->count));
    for (const VkBaseOutStructure *link = stage->pNext; link; link = link->pNext)
        if (link->sType == VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO && !module)
            note_code(device, PIPELINE, handle, (const void *)link);
    Shader *shader = recall(device, PIPELINE, handle);
    if (!shader)
        return;
    const VkPushConstantRange *push = recall(device, PUSH_RANGE, info->layout);
    if (push)
        shader->push = *push;
    shader->hash = hash_of(shader->hash, stage->pName, strlen(stage->pName));
    const VkSpecializationInfo *constants = stage->pSpecializationInfo;
    if (constants)
        shader->hash = hash_of(shader->hash, constants->pData, constants->dataSize);
}

VkResult KEEP(vkCreateComputePipelines, VkDevice device, VkPipelineCache cache, uint32_t count,
              const VkComputePipelineCreateInfo *infos, ALLOCATOR allocator, VkPipeline *made) {
    VkResult code = real(device, cache, count, infos, allocator, made);
    for (uint32_t i = 0; i < count; i++)
        if (made[i])
            note_pipeline(device, made[i], &infos[i]);
    return code;
}

const Use *use_of(const Shader *shader, uint32_t set, uint32_t binding) {
    for (uint32_t i = 0; i < shader->count; i++)
        if (shader->uses[i].set == set && shader->uses[i].binding == binding)
            return &shader->uses[i];
    return NULL;
}

bool uses_set(const Shader *shader, uint32_t set) {
    for (uint32_t i = 0; i < shader->count; i++)
        if (shader->uses[i].set == set)
            return true;
    return false;
}

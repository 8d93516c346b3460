#include "vulkan_commands.h"

#define TOO_MUCH_STATE "it binds more descriptors or push constants than are followed"

static Commands *commands_of(VkCommandBuffer handle) {
    return recall(NULL, COMMANDS, HANDLE(handle));
}

void keep_whole(Commands *commands, const char *reason) {
    if (commands && !commands->whole)
        commands->whole = reason;
}

static void free_state(State *state) {
    for (size_t i = 0; i < MAX_SETS; i++)
        free(state->sets[i].pushed);
}

void free_steps(void *object) {
    Commands *commands = object;
    for (size_t i = 0; i < commands->count; i++) {
        Step *step = &commands->steps[i];
        if (step->dispatch && !step->borrowed) {
            free_state(&step->dispatch->state);
            free(step->dispatch);
        }
    }
    free(commands->steps);
    free_state(&commands->state);
}

static void clear(Commands *commands) {
    Device *device = commands->device;
    for (size_t i = 0; i < commands->count; i++) {
        Step *step = &commands->steps[i];
        if (step->commands && !step->borrowed)
            device->vkFreeCommandBuffers(device->handle, commands->pool, 1, &step->commands);
    }
    free_steps(commands);
    *commands = (Commands){.device = device, .pool = commands->pool};
}

VkResult KEEP(vkAllocateCommandBuffers, VkDevice owner, const VkCommandBufferAllocateInfo *info,
              VkCommandBuffer *made) {
    VkResult code = real(owner, info, made);
    Device *device = recall(NULL, DEVICE, HANDLE(owner));
    for (uint32_t i = 0; !code && device && i < info->commandBufferCount; i++) {
        Commands *commands =
            remember(owner, COMMANDS, HANDLE(made[i]), info->commandPool, sizeof *commands);
        if (commands)
            *commands = (Commands){.device = device, .pool = info->commandPool};
    }
    return code;
}

void KEEP(vkFreeCommandBuffers, VkDevice device, VkCommandPool pool, uint32_t count,
          const VkCommandBuffer *handles) {
    for (uint32_t i = 0; i < count; i++) {
        Commands *commands = commands_of(handles[i]);
        if (commands)
            clear(commands);
        forget(device, COMMANDS, HANDLE(handles[i]));
    }
    real(device, pool, count, handles);
}

void KEEP(vkDestroyCommandPool, VkDevice device, VkCommandPool pool, ALLOCATOR allocator) {
    forget_children(device, COMMANDS, pool);
    real(device, pool, allocator);
}

static Step *add_step(Commands *commands) {
    if (commands->count == commands->room) {
        size_t room = 2 * commands->room + 16;
        Step *larger = realloc(commands->steps, room * sizeof *larger);
        if (!larger) {
            keep_whole(commands, NO_MEMORY);
            note_gap();
            return NULL;
        }
        commands->steps = larger;
        commands->room = room;
    }
    commands->steps[commands->count] = (Step){0};
    return &commands->steps[commands->count++];
}

static void close_step(Commands *commands) {
    if (commands->open && commands->device->vkEndCommandBuffer(commands->open))
        keep_whole(commands, NO_MEMORY);
    commands->open = NULL;
}

// Gives the step a command buffer, and leaves that open.
static void open_step(Commands *commands, Step *step) {
    Device *device = commands->device;
    VkCommandBufferAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = commands->pool,
        .commandBufferCount = 1,
    };
    VkCommandBufferBeginInfo start = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = commands->flags};
    if (!step || commands->whole)
        return;
    if (device->vkAllocateCommandBuffers(device->handle, &allocation, &step->commands))
        step->commands = NULL;
    if (step->commands && !device->vkBeginCommandBuffer(step->commands, &start))
        commands->open = step->commands;
    else
        keep_whole(commands, NO_MEMORY);
}

VkResult KEEP(vkBeginCommandBuffer, VkCommandBuffer handle, const VkCommandBufferBeginInfo *info) {
    Commands *commands = commands_of(handle);
    if (commands) {
        clear(commands);
        commands->flags = info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
    }
    return real(handle, info);
}

VkResult KEEP(vkEndCommandBuffer, VkCommandBuffer handle) {
    Commands *commands = commands_of(handle);
    if (commands)
        close_step(commands);
    return real(handle);
}

// Our command buffer for the next command of the program's, or null.
static VkCommandBuffer twin_of(VkCommandBuffer handle) {
    Commands *commands = commands_of(handle);
    if (!commands || commands->whole)
        return NULL;
    if (!commands->open)
        open_step(commands, add_step(commands));
    return commands->open;
}

#define FIRST(first, ...) first
#define FIRST_OF(...) FIRST(__VA_ARGS__)
#define KEEP_STATELESS(result, name, types)                                                        \
    void KEEP(name, PARAMETERS types) {                                                            \
        real(ARGUMENTS types);                                                                     \
        FIRST_OF(ARGUMENTS types) = twin_of(FIRST_OF(ARGUMENTS types));                            \
        if (FIRST_OF(ARGUMENTS types))                                                             \
            real(ARGUMENTS types);                                                                 \
    }
VULKAN_STATELESS(KEEP_STATELESS)

#define KEEP_UNSPLIT(result, name, types)                                                          \
    void KEEP(name, PARAMETERS types) {                                                            \
        real(ARGUMENTS types);                                                                     \
        keep_whole(commands_of(FIRST_OF(ARGUMENTS types)), "its command buffer also has " #name);  \
    }
VULKAN_UNSPLIT(KEEP_UNSPLIT)
VULKAN_UNSPLIT_1_4(KEEP_UNSPLIT)

void KEEP(vkCmdExecuteCommands, VkCommandBuffer handle, uint32_t count,
          const VkCommandBuffer *handles) {
    real(handle, count, handles);
    Commands *commands = commands_of(handle);
    for (uint32_t i = 0; commands && i < count; i++) {
        const Commands *secondary = commands_of(handles[i]);
        close_step(commands);
        keep_whole(commands, secondary ? secondary->whole : NO_MEMORY);
        for (size_t n = 0; secondary && n < secondary->count; n++) {
            Step *step = add_step(commands);
            if (step)
                *step = (Step){secondary->steps[n].commands, secondary->steps[n].dispatch, true};
        }
        commands->dispatches += secondary ? secondary->dispatches : 0;
    }
}

void KEEP(vkCmdBindPipeline, VkCommandBuffer handle, VkPipelineBindPoint point,
          VkPipeline pipeline) {
    real(handle, point, pipeline);
    Commands *commands = commands_of(handle);
    if (commands && point == VK_PIPELINE_BIND_POINT_COMPUTE)
        commands->state.pipeline = pipeline;
}

void KEEP(vkCmdBindDescriptorSets, VkCommandBuffer handle, VkPipelineBindPoint point,
          VkPipelineLayout layout, uint32_t first, uint32_t count, const VkDescriptorSet *sets,
          uint32_t offset_count, const uint32_t *offsets) {
    real(handle, point, layout, first, count, sets, offset_count, offsets);
    Commands *commands = commands_of(handle);
    if (!commands || point != VK_PIPELINE_BIND_POINT_COMPUTE)
        return;
    for (uint32_t i = 0; i < count; i++) {
        const Set *set = recall(commands->device->handle, SET, sets[i]);
        uint32_t dynamic = 0;
        for (uint32_t n = 0; set && n < set->count; n++)
            dynamic += is_dynamic(&set->at[n]);
        if (!set || first + i >= MAX_SETS || dynamic > MAX_DYNAMIC || dynamic > offset_count) {
            keep_whole(commands, TOO_MUCH_STATE);
            return;
        }
        BoundSet *bound = &commands->state.sets[first + i];
        free(bound->pushed);
        *bound = (BoundSet){.layout = layout, .handle = sets[i], .dynamic_count = dynamic};
        for (uint32_t n = 0; n < dynamic; n++, offset_count--)
            bound->dynamic[n] = *offsets++;
    }
}

void KEEP(vkCmdPushConstants, VkCommandBuffer handle, VkPipelineLayout layout, VkFlags stages,
          uint32_t offset, uint32_t size, const void *data) {
    real(handle, layout, stages, offset, size, data);
    Commands *commands = commands_of(handle);
    if (!commands || !(stages & VK_SHADER_STAGE_COMPUTE_BIT))
        return;
    if (offset > MAX_PUSH || size > MAX_PUSH - offset) {
        keep_whole(commands, TOO_MUCH_STATE);
        return;
    }
    memcpy(commands->state.push + offset, data, size);
    commands->push_layout = layout;
    for (uint32_t word = offset / 4; word < (offset + size) / 4; word++)
        commands->push_stages[word] = stages;
}

static bool is_alike(const Set *one, const Set *other) {
    bool alike = one->count == other->count;
    for (uint32_t i = 0; alike && i < one->count; i++)
        alike = one->at[i].binding == other->at[i].binding &&
                one->at[i].type == other->at[i].type &&
                one->at[i].immutable == other->at[i].immutable &&
                (!one->at[i].immutable || one->at[i].sampler == other->at[i].sampler);
    return alike;
}

// A push adds to the descriptors of earlier ones, if the set's layout is the same.
static Set *pushed_set(Commands *commands, VkPipelineLayout layout, uint32_t number) {
    const Set *empty = recall(commands->device->handle, PUSH_SET, layout);
    if (!empty || number >= MAX_SETS) {
        keep_whole(commands, TOO_MUCH_STATE);
        return NULL;
    }
    BoundSet *bound = &commands->state.sets[number];
    Set *set = bound->pushed;
    if (!set || !is_alike(set, empty)) {
        free(set);
        set = copy_of_set(empty);
    }
    *bound = (BoundSet){.layout = layout, .pushed = set};
    if (!set)
        keep_whole(commands, NO_MEMORY);
    return set;
}

void KEEP(vkCmdPushDescriptorSet, VkCommandBuffer handle, VkPipelineBindPoint point,
          VkPipelineLayout layout, uint32_t number, uint32_t count,
          const VkWriteDescriptorSet *writes) {
    real(handle, point, layout, number, count, writes);
    Commands *commands = commands_of(handle);
    if (!commands || point != VK_PIPELINE_BIND_POINT_COMPUTE)
        return;
    Set *set = pushed_set(commands, layout, number);
    for (uint32_t i = 0; set && i < count; i++)
        write_descriptors(set, &writes[i]);
}

void KEEP(vkCmdPushDescriptorSetWithTemplate, VkCommandBuffer handle,
          VkDescriptorUpdateTemplate how, VkPipelineLayout layout, uint32_t number,
          const void *data) {
    real(handle, how, layout, number, data);
    Commands *commands = commands_of(handle);
    const Template *template = commands ? recall(commands->device->handle, TEMPLATE, how) : NULL;
    if (!template)
        keep_whole(commands, NO_MEMORY);
    if (!template || template->point != VK_PIPELINE_BIND_POINT_COMPUTE)
        return;
    Set *set = pushed_set(commands, layout, number);
    if (set)
        write_by_template(set, template, data);
}

static void push_set_again(Commands *commands, const Shader *shader, uint32_t number) {
    const BoundSet *bound = &commands->state.sets[number];
    for (uint32_t i = 0; i < bound->pushed->count; i++) {
        const Descriptor *at = &bound->pushed->at[i];
        if (at->type > VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC)
            keep_whole(commands, "it pushes a kind of descriptor that is not followed");
        if (!at->written || !use_of(shader, number, at->binding))
            continue;
        VkWriteDescriptorSet write = {
            .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            .dstBinding = at->binding,
            .dstArrayElement = at->element,
            .descriptorCount = 1,
            .descriptorType = at->type,
            .pImageInfo = &(VkDescriptorImageInfo){at->sampler, at->object, at->layout},
            .pBufferInfo = &(VkDescriptorBufferInfo){at->object, at->offset, at->range},
            .pTexelBufferView = &at->object,
        };
        commands->device->vkCmdPushDescriptorSet(commands->open, VK_PIPELINE_BIND_POINT_COMPUTE,
                                                 bound->layout, number, 1, &write);
    }
}

static void push_constants_again(Commands *commands) {
    Device *device = commands->device;
    const VkPushConstantRange *range = recall(device->handle, PUSH_RANGE, commands->push_layout);
    if (!range)
        return;
    const VkFlags *stages = commands->push_stages;
    uint32_t end = (range->offset + range->size) / 4;
    end = end < MAX_PUSH / 4 ? end : MAX_PUSH / 4;
    for (uint32_t first = range->offset / 4, next; first < end; first = next) {
        for (next = first + 1; next < end && stages[next] == stages[first];)
            next++;
        if (stages[first])
            device->vkCmdPushConstants(commands->open, commands->push_layout, stages[first],
                                       4 * first, 4 * (next - first),
                                       commands->state.push + 4 * first);
    }
}

// Only the sets that the pipeline uses are sure to have layouts that go together.
static void bind_again(Commands *commands, const Shader *shader) {
    Device *device = commands->device;
    device->vkCmdBindPipeline(commands->open, VK_PIPELINE_BIND_POINT_COMPUTE,
                              commands->state.pipeline);
    for (uint32_t i = 0; i < MAX_SETS; i++) {
        const BoundSet *bound = &commands->state.sets[i];
        if (bound->pushed && uses_set(shader, i))
            push_set_again(commands, shader, i);
        else if (bound->handle && uses_set(shader, i))
            device->vkCmdBindDescriptorSets(commands->open, VK_PIPELINE_BIND_POINT_COMPUTE,
                                            bound->layout, i, 1, &bound->handle,
                                            bound->dynamic_count, bound->dynamic);
    }
    if (shader->push.size)
        push_constants_again(commands);
}

// Returns whether the new step is open for the dispatch itself.
static bool add_dispatch(Commands *commands, Dispatch dispatch) {
    close_step(commands);
    Step *step = add_step(commands);
    if (step)
        step->dispatch = malloc(sizeof dispatch);
    if (!step || !step->dispatch) {
        keep_whole(commands, NO_MEMORY);
        note_gap();
        return false;
    }
    dispatch.state = commands->state;
    for (BoundSet *bound = dispatch.state.sets; bound < dispatch.state.sets + MAX_SETS; bound++) {
        const Set *pushed = bound->pushed;
        bound->pushed = pushed ? copy_of_set(pushed) : NULL;
        if (pushed && !bound->pushed)
            keep_whole(commands, NO_MEMORY);
    }
    *step->dispatch = dispatch;
    commands->dispatches++;
    const Shader *shader = recall(commands->device->handle, PIPELINE, dispatch.state.pipeline);
    if (!shader)
        keep_whole(commands, "its command buffer runs a pipeline whose code was not seen");
    open_step(commands, step);
    if (commands->open)
        bind_again(commands, shader);
    return commands->open;
}

#define DISPATCH(dispatch, ...)                                                                    \
    real(handle, __VA_ARGS__);                                                                     \
    Commands *commands = commands_of(handle);                                                      \
    if (commands && add_dispatch(commands, dispatch)) {                                            \
        real(commands->open, __VA_ARGS__);                                                         \
        close_step(commands);                                                                      \
    }

void KEEP(vkCmdDispatch, VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z) {
    Dispatch dispatch = {.groups = {x, y, z}};
    DISPATCH(dispatch, x, y, z)
}

void KEEP(vkCmdDispatchBase, VkCommandBuffer handle, uint32_t base_x, uint32_t base_y,
          uint32_t base_z, uint32_t x, uint32_t y, uint32_t z) {
    Dispatch dispatch = {.groups = {x, y, z}, .has_base = base_x || base_y || base_z};
    DISPATCH(dispatch, base_x, base_y, base_z, x, y, z)
}

void KEEP(vkCmdDispatchIndirect, VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset) {
    Dispatch dispatch = {.indirect = buffer, .offset = offset};
    DISPATCH(dispatch, buffer, offset)
}

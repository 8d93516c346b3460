// Vulkan's command buffers and queues, and the other calls that are frequent.
#include "flight.h"
#include "vulkan_objects.h"

#define RECORDINGS 512
#define DEVICE_LOST (-4)

static Flight flight;
static _Atomic unsigned devices;

// The pipelines that each of the latest command buffers binds, and whether it runs any.
static struct {
    Latch latch;
    size_t begun;
    uint64_t last;
    VkCommandBuffer buffers[RECORDINGS];
    Launched bound[RECORDINGS];
    bool works[RECORDINGS];
} recorded;

void vulkan_device_made(void) {
    devices++;
    flight_renew(&flight);
}

// Leaves `code`, and the `moment` at which the call began. Only a wait can mean "not yet".
#define FREQUENT(name, waits, calling)                                                             \
    static Frequent call = {#name, 0, false};                                                      \
    Moment moment = flight_now(&flight);                                                           \
    begin(&call, &moment.launched);                                                                \
    VkResult code = calling;                                                                       \
    end(&call, &moment.launched, code > 0 && !waits ? 0 : code)

#define PLAIN(result, name, types)                                                                 \
    result HOOK(name, PARAMETERS types) {                                                          \
        FREQUENT(name, false, real(ARGUMENTS types));                                              \
        return code;                                                                               \
    }
VULKAN_PLAIN(PLAIN)

#define RESOURCE(result, name, types)                                                              \
    result HOOK(name, PARAMETERS types) {                                                          \
        FREQUENT(name, false, THROUGH(name, ARGUMENTS types));                                     \
        return code;                                                                               \
    }
VULKAN_RESOURCES(RESOURCE)

static Launched *bound_in(VkCommandBuffer commands) {
    for (size_t i = 0; i < recorded.begun && i < RECORDINGS; i++)
        if (recorded.buffers[i] == commands)
            return &recorded.bound[i];
    return NULL;
}

// Returns whether the command buffer runs a pipeline.
static bool collect(Launched *into, VkCommandBuffer commands) {
    take_latch(&recorded.latch);
    Launched *known = bound_in(commands);
    merge(into, known ? known : &(Launched){.last = recorded.last, .unnamed = !!recorded.last});
    bool works = !known || recorded.works[known - recorded.bound];
    drop_latch(&recorded.latch);
    return works;
}

static void note_work(VkCommandBuffer commands) {
    take_latch(&recorded.latch);
    Launched *known = bound_in(commands);
    if (known)
        recorded.works[known - recorded.bound] = true;
    drop_latch(&recorded.latch);
}

static void bind(VkCommandBuffer commands, const Launched *more) {
    take_latch(&recorded.latch);
    Launched *known = bound_in(commands);
    if (known)
        merge(known, more);
    if (any(more))
        recorded.last = more->last;
    drop_latch(&recorded.latch);
}

VkResult HOOK(vkBeginCommandBuffer, VkCommandBuffer commands,
              const VkCommandBufferBeginInfo *info) {
    take_latch(&recorded.latch);
    Launched *known = bound_in(commands);
    if (!known) {
        size_t at = recorded.begun++ % RECORDINGS;
        recorded.buffers[at] = commands;
        known = &recorded.bound[at];
    }
    *known = (Launched){0};
    recorded.works[known - recorded.bound] = false;
    drop_latch(&recorded.latch);
    enter();
    VkResult code = THROUGH(vkBeginCommandBuffer, commands, info);
    leave();
    return code;
}

void HOOK(vkCmdBindPipeline, VkCommandBuffer commands, VkPipelineBindPoint point,
          VkPipeline pipeline) {
    static Frequent call = {"vkCmdBindPipeline", 0, false};
    Launched launched = only(pipeline);
    begin(&call, &launched);
    THROUGH(vkCmdBindPipeline, commands, point, pipeline);
    end(&call, &launched, 0);
    bind(commands, &launched);
    // Draws are not watched, so a graphics pipeline counts as soon as it is bound.
    if (point != VK_PIPELINE_BIND_POINT_COMPUTE)
        note_work(commands);
}

static Launched bound_last(VkCommandBuffer commands) {
    take_latch(&recorded.latch);
    Launched *known = bound_in(commands);
    Launched launched = known && any(known) ? only(known->last) : (Launched){.unnamed = true};
    drop_latch(&recorded.latch);
    return launched;
}

// Some drivers finish compiling a pipeline here, and so may die here.
#define DISPATCH(name, works, ...)                                                                 \
    static Frequent call = {#name, 0, false};                                                      \
    Launched launched = bound_last(commands);                                                      \
    if (works)                                                                                     \
        note_work(commands);                                                                       \
    begin(&call, &launched);                                                                       \
    THROUGH(name, commands, __VA_ARGS__);                                                          \
    end(&call, &launched, 0)

void HOOK(vkCmdDispatch, VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    DISPATCH(vkCmdDispatch, x && y && z, x, y, z);
}

void HOOK(vkCmdDispatchBase, VkCommandBuffer commands, uint32_t base_x, uint32_t base_y,
          uint32_t base_z, uint32_t x, uint32_t y, uint32_t z) {
    DISPATCH(vkCmdDispatchBase, x && y && z, base_x, base_y, base_z, x, y, z);
}

void HOOK(vkCmdDispatchIndirect, VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset) {
    DISPATCH(vkCmdDispatchIndirect, true, buffer, offset);
}

void HOOK(vkCmdExecuteCommands, VkCommandBuffer commands, uint32_t count,
          const VkCommandBuffer *secondary) {
    Launched launched = {0};
    for (uint32_t i = 0; i < count; i++)
        if (collect(&launched, secondary[i]))
            note_work(commands);
    bind(commands, &launched);
    enter();
    THROUGH(vkCmdExecuteCommands, commands, count, secondary);
    leave();
}

// Only a lost device may be the doing of earlier submissions. If a success named those too, any
// later submission would pass for a second try of one that failed.
static void end_submit(Frequent *call, const Moment *moment, Launched own, VkResult code) {
    own.last = moment->launched.last;
    end(call, code == DEVICE_LOST ? &moment->launched : &own, code > 0 ? 0 : code);
}

// A fence is signalled only once all that was submitted to its queue before is done.
#define SUBMIT(name)                                                                               \
    flight_add(&flight, HANDLE(queue), &launched, fence);                                          \
    static Frequent call = {#name, 0, true};                                                       \
    Moment moment = flight_now(&flight);                                                           \
    begin(&call, &moment.launched);                                                                \
    VkResult code = THROUGH(name, queue, count, infos, fence);                                     \
    end_submit(&call, &moment, launched, code);                                                    \
    if (!code && works && any(&launched))                                                          \
        flight_tell(&flight, "vulkan", HANDLE(queue), launched.last);                              \
    return code

VkResult HOOK(vkQueueSubmit, VkQueue queue, uint32_t count, const VkSubmitInfo *infos,
              VkFence fence) {
    Launched launched = {0};
    bool works = false;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t n = 0; n < infos[i].commandBufferCount; n++)
            works |= collect(&launched, infos[i].pCommandBuffers[n]);
    SUBMIT(vkQueueSubmit);
}

VkResult HOOK(vkQueueSubmit2, VkQueue queue, uint32_t count, const VkSubmitInfo2 *infos,
              VkFence fence) {
    Launched launched = {0};
    bool works = false;
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t n = 0; n < infos[i].commandBufferInfoCount; n++)
            works |= collect(&launched, infos[i].pCommandBufferInfos[n].commandBuffer);
    SUBMIT(vkQueueSubmit2);
}

VkResult HOOK(vkWaitForFences, VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all,
              uint64_t timeout) {
    FREQUENT(vkWaitForFences, true, real(device, count, fences, all, timeout));
    for (uint32_t i = 0; !code && (all || count == 1) && i < count; i++)
        signal_done(&flight, &moment, fences[i]);
    return code;
}

VkResult HOOK(vkGetFenceStatus, VkDevice device, VkFence fence) {
    FREQUENT(vkGetFenceStatus, true, real(device, fence));
    if (!code)
        signal_done(&flight, &moment, fence);
    return code;
}

// Which submission a semaphore's value stands for is not followed, so all stay in flight.
VkResult HOOK(vkWaitSemaphores, VkDevice device, const struct VkSemaphoreWaitInfo *info,
              uint64_t timeout) {
    FREQUENT(vkWaitSemaphores, true, real(device, info, timeout));
    return code;
}

VkResult HOOK(vkQueueWaitIdle, VkQueue queue) {
    FREQUENT(vkQueueWaitIdle, true, real(queue));
    if (!code)
        queue_done(&flight, &moment, HANDLE(queue));
    return code;
}

VkResult HOOK(vkDeviceWaitIdle, VkDevice device) {
    FREQUENT(vkDeviceWaitIdle, true, real(device));
    if (!code && devices == 1)
        queue_done(&flight, &moment, EVERY_QUEUE);
    return code;
}

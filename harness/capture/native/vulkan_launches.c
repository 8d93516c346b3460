// Runs a submission step by step, and records the launches that are chosen. Each submission is over
// before the next begins, on any queue, so nothing else on the device writes to a launch's memory.
#include "flight.h"
#include "regions.h"
#include "vulkan_arguments.h"

#define DEVICE_LOST (-4)
#define BATCH 256
#define FAILED "the device failed before it was over"
#define STALLED "it was submitted behind a semaphore that the program had yet to signal"
// All earlier work is done, so a semaphore that takes longer waits for the program itself.
#define FIRST_PATIENCE 1000000000
#define LATER_PATIENCE 10000000

// One call of vkQueueSubmit or vkQueueSubmit2. There is one at a time.
static struct {
    Latch latch;
    Queue *queue;
    // The first error. Nothing is submitted after it.
    VkResult code;
    // The steps that are to run next.
    uint32_t count;
    VkCommandBuffer batch[BATCH];
    Arguments arguments;
    Region regions[MAX_ARGUMENTS];
} run;

static void flush(void) {
    Queue *queue = run.queue;
    VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                         .commandBufferCount = run.count,
                         .pCommandBuffers = run.batch};
    if (run.count && !run.code)
        run.code = queue->device->vkQueueSubmit(queue->handle, 1, &info, queue->fence);
    if (run.count && !run.code)
        run.code = await_queue(queue, UINT64_MAX);
    run.count = 0;
}

static void enqueue(VkCommandBuffer commands) {
    if (run.count == BATCH)
        flush();
    run.batch[run.count++] = commands;
}

// The first argument that has the same texels, which may be this one.
static const Argument *same_image(const Argument *own, Launch *launch) {
    const Argument *other = run.arguments.at;
    for (; other < own; other++) {
        const VkImageSubresourceLayers *a = &own->image.layers, *b = &other->image.layers;
        if (other->image.handle != own->image.handle || a->mipLevel != b->mipLevel)
            continue;
        if (!memcmp(a, b, sizeof *a) && own->format == other->format &&
            own->view_type == other->view_type)
            break;
        bool overlap = a->baseArrayLayer < b->baseArrayLayer + b->layerCount &&
                       b->baseArrayLayer < a->baseArrayLayer + a->layerCount;
        if (overlap && (own->writable || other->writable))
            cannot_record(launch, "it writes an image that it also has through another view");
    }
    return other;
}

// Ranges that overlap in an allocation share a memory, whichever buffers they are of.
static Memories assign_memories(Launch *launch) {
    Arguments *arguments = &run.arguments;
    for (size_t i = 0; i < arguments->count; i++) {
        const Argument *at = &arguments->at[i];
        uint64_t owner = at->image.handle ? HANDLE(same_image(at, launch)) : at->allocation;
        run.regions[i] = (Region){owner, at->start, at->start + at->size, at->writable, 0};
    }
    Memories memories = memories_of(launch, run.regions, arguments->count);
    for (size_t i = 0; i < arguments->count && !launch->unrecorded; i++) {
        const Region *region = &run.regions[i];
        if (region->owner) {
            arguments->at[i].memory = (uint32_t)region->link;
            arguments->at[i].within = region->start - memories.all[region->link].start;
        }
    }
    return memories;
}

static void store(void *blob, const void *data, size_t size, uint64_t position) {
    blob_add(blob, data, size, position);
}

// A copy that fails for want of memory is our affair, and not the program's.
static const char *trouble_of(VkResult copied) {
    if (copied == DEVICE_LOST)
        run.code = copied;
    return copied ? "its memory could not be copied from the device" : NULL;
}

// Each part is read through the buffer of an argument that has it.
static void read_ranges(Reader *reader, const Region *memory, Blob *blob) {
    for (uint64_t at = memory->start; at < memory->end;)
        for (size_t i = 0; i < run.arguments.count && at < memory->end; i++) {
            const Region *region = &run.regions[i];
            const Argument *range = &run.arguments.at[i];
            if (region->owner == memory->owner && region->start <= at && at < region->end) {
                read_buffer(reader, range->buffer, range->offset + at - region->start,
                            region->end - at, store, blob);
                at = region->end;
            }
        }
}

static const char *read_memory(void *unused, const Region *memory, Blob *blob) {
    (void)unused;
    if (run.code)
        return FAILED;
    Reader reader = {.queue = run.queue};
    const Argument *first = &run.arguments.at[memory->link];
    if (first->image.handle)
        read_image(&reader, &first->image, store, blob);
    else
        read_ranges(&reader, memory, blob);
    return trouble_of(finish_reading(&reader));
}

static void record(Launch *launch, VkCommandBuffer commands) {
    flush();
    if (!run.code && run.arguments.shader->has_addresses)
        cannot_record(launch, trouble_of(add_addressed(&run.arguments, run.queue)));
    cannot_record(launch, run.arguments.trouble);
    Memories memories = assign_memories(launch);
    read_before(launch, &memories, read_memory, NULL);
    enqueue(commands);
    flush();
    if (run.code)
        cannot_record(launch, FAILED);
    put_arguments(&launch->record, &run.arguments);
    read_after(launch, &memories, read_memory, NULL);
}

static void take_groups(void *groups, const void *data, size_t size, uint64_t position) {
    (void)position;
    memcpy(groups, data, size);
}

static bool read_groups(const Dispatch *dispatch, uint32_t groups[3]) {
    const Buffer *buffer = recall(run.queue->device->handle, BUFFER, dispatch->indirect);
    flush();
    if (run.code || !buffer || !buffer->readable)
        return false;
    Reader reader = {.queue = run.queue};
    read_buffer(&reader, dispatch->indirect, dispatch->offset, 3 * sizeof *groups, take_groups,
                groups);
    return !finish_reading(&reader);
}

static uint64_t shape_of(const uint64_t grid[3], const char *trouble) {
    const Arguments *arguments = &run.arguments;
    uint64_t shape = hash_of(arguments->shader ? arguments->shader->hash : 0, grid, 3 * 8);
    for (size_t i = 0; i < arguments->count; i++)
        shape = hash_of(shape, &arguments->at[i].size, sizeof arguments->at[i].size);
    // One that is only listed must not use up the place of one that can be recorded.
    return trouble ? hash_of(shape, trouble, strlen(trouble)) : shape;
}

// With `whole`, which says why, the dispatch is only listed and the caller runs it.
static void run_dispatch(const Step *step, const char *whole) {
    const Dispatch *dispatch = step->dispatch;
    uint32_t groups[3];
    memcpy(groups, dispatch->groups, sizeof groups);
    find_arguments(&run.arguments, run.queue->device, dispatch);
    const char *trouble = whole ? whole : run.arguments.trouble;
    if (dispatch->indirect && !trouble && !read_groups(dispatch, groups))
        trouble = "its indirect buffer could not be read";
    uint64_t grid[3] = {groups[0], groups[1], groups[2]};
    Launch launch = {0};
    if ((grid[0] && grid[1] && grid[2]) || (dispatch->indirect && trouble))
        launch = launch_of("vulkan", dispatch->state.pipeline, shape_of(grid, trouble));
    cannot_record(&launch, trouble);
    if (launch.chosen && !launch.unrecorded)
        record(&launch, step->commands);
    else if (!whole)
        enqueue(step->commands);
    if (launch.chosen) {
        set_grid(&launch, 3, grid, NULL);
        append_launch(&launch);
    }
}

// With `passed`, which says why, its launches are only listed and the caller submits it.
static void run_commands(VkCommandBuffer handle, const char *passed) {
    const Commands *commands = recall(NULL, COMMANDS, HANDLE(handle));
    const char *whole = passed;
    if (!whole && has_unseen_commands())
        whole = "the program asked for more of Vulkan's commands than can be followed";
    if (!whole && commands)
        whole = commands->whole;
    size_t count = commands && commands->dispatches ? commands->count : 0;
    for (size_t i = 0; i < count && !run.code; i++) {
        if (commands->steps[i].dispatch)
            run_dispatch(&commands->steps[i], whole);
        else if (!whole)
            enqueue(commands->steps[i].commands);
    }
    if (!passed && (whole || !count))
        enqueue(handle);
}

// Why this batch cannot be taken apart, or null.
static const char *why_passed(const VkBaseOutStructure *chain) {
    for (; chain; chain = chain->pNext)
        if (chain->sType != VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO)
            return "it was submitted with an extension that is not followed";
    if (run.queue->stalled)
        run.queue->stalled = await_queue(run.queue, 0) == VK_TIMEOUT;
    if (run.queue->stalled)
        return STALLED;
    return fence_of(run.queue) ? NULL : NO_MEMORY;
}

// Follows the submission of a batch's waits. To wait for good could deadlock the program.
static const char *await_semaphores(VkResult submitted) {
    Queue *queue = run.queue;
    run.code = submitted;
    if (!run.code)
        run.code = await_queue(queue, queue->has_stalled ? LATER_PATIENCE : FIRST_PATIENCE);
    if (run.code != VK_TIMEOUT)
        return NULL;
    run.code = 0;
    queue->stalled = queue->has_stalled = true;
    return STALLED;
}

// A batch goes in three parts: its waits, its command buffers, and its signals.
#define KEEP_SUBMIT(name, Info, waits, buffers, signals, buffer)                                   \
    VkResult KEEP(name, VkQueue handle, uint32_t count, const Info *infos, VkFence fence) {        \
        Queue *queue = recall(NULL, QUEUE, HANDLE(handle));                                        \
        if (!queue)                                                                                \
            return real(handle, count, infos, fence);                                              \
        take_latch(&run.latch);                                                                    \
        run.queue = queue;                                                                         \
        run.code = 0;                                                                              \
        for (const Info *info = infos; info < infos + count && !run.code; info++) {                \
            const char *passed = why_passed(info->pNext);                                          \
            Info first = *info, rest = *info;                                                      \
            if (info->waits && !passed) {                                                          \
                first.buffers = first.signals = rest.waits = 0;                                    \
                passed = await_semaphores(real(handle, 1, &first, queue->fence));                  \
            }                                                                                      \
            for (uint32_t i = 0; i < info->buffers; i++)                                           \
                run_commands(buffer, passed);                                                      \
            flush();                                                                               \
            if (!passed)                                                                           \
                rest.buffers = 0;                                                                  \
            if (!run.code && (passed || rest.signals))                                             \
                run.code = real(handle, 1, &rest, 0);                                              \
        }                                                                                          \
        VkResult code = run.code;                                                                  \
        drop_latch(&run.latch);                                                                    \
        return code || !fence ? code : real(handle, 0, NULL, fence);                               \
    }

KEEP_SUBMIT(vkQueueSubmit, VkSubmitInfo, waitSemaphoreCount, commandBufferCount,
            signalSemaphoreCount, info->pCommandBuffers[i])
KEEP_SUBMIT(vkQueueSubmit2, VkSubmitInfo2, waitSemaphoreInfoCount, commandBufferInfoCount,
            signalSemaphoreInfoCount, info->pCommandBufferInfos[i].commandBuffer)

// OpenCL's queues: their devices, and the frequent calls that are made on them.
#include "devices.h"
#include "flight.h"
#include "opencl_data.h"

#define OUT_OF_ORDER 1
#define WATCHED_EVENTS 4093
#define RECORDINGS 256

static Flight flight;
// Once a queue may run out of order, the end of one command says nothing of those before it.
static _Atomic bool unordered;

static void describe(void *creator, cl_device_id device, cl_command_queue queue) {
    cl_int (*ask)(cl_device_id, cl_uint, INFO) = paired(creator, "clGetDeviceInfo");
    char name[1024] = "", version[1024] = "";
    cl_bitfield type = 0;
    enter();
    if (ask) {
        ask(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
        ask(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
        ask(device, CL_DRIVER_VERSION, sizeof version - 1, version, NULL);
    }
    leave();
    flight_renew(&flight);
    note_queue(queue);
    tell_device("opencl", HANDLE(queue), name, type, version);
}

#define CREATE_QUEUE(name)                                                                         \
    Record call = call_of(#name);                                                                  \
    cl_int own = 0;                                                                                \
    code = code ? code : &own;                                                                     \
    before(&call);                                                                                 \
    cl_command_queue made = real(context, device, properties, code);                               \
    after(made ? 0 : *code, HANDLE(made));                                                         \
    if (made)                                                                                      \
        describe((void *)real, device, made);                                                      \
    return made

cl_command_queue HOOK(clCreateCommandQueue, cl_context context, cl_device_id device,
                      cl_bitfield properties, cl_int *code) {
    if (properties & OUT_OF_ORDER)
        unordered = true;
    CREATE_QUEUE(clCreateCommandQueue);
}

cl_command_queue HOOK(clCreateCommandQueueWithProperties, cl_context context, cl_device_id device,
                      const cl_ulong *properties, cl_int *code) {
    for (const cl_ulong *at = properties; at && *at; at += 2)
        if (at[0] == CL_QUEUE_PROPERTIES && at[1] & OUT_OF_ORDER)
            unordered = true;
    CREATE_QUEUE(clCreateCommandQueueWithProperties);
}

// Leaves `code`, and the `moment` at which the call began.
#define FREQUENT(name, ...)                                                                        \
    static Frequent call = {#name, 0, false};                                                      \
    Moment moment = flight_now(&flight);                                                           \
    begin(&call, &moment.launched);                                                                \
    cl_int code = real(__VA_ARGS__);                                                               \
    end(&call, &moment.launched, code)

#define PLAIN(result, name, types)                                                                 \
    result HOOK(name, PARAMETERS types) {                                                          \
        FREQUENT(name, ARGUMENTS types);                                                           \
        return code;                                                                               \
    }
OPENCL_PLAIN(PLAIN)

static void after_read(const Moment *moment, cl_command_queue queue, cl_uint blocking) {
    if (blocking && !unordered)
        queue_done(&flight, moment, HANDLE(queue));
}

#define QUEUE_AND_BLOCKING(queue, memory, blocking, ...) queue, blocking
#define CHOSEN(...) QUEUE_AND_BLOCKING(__VA_ARGS__)
#define READ(result, name, types)                                                                  \
    result HOOK(name, PARAMETERS types) {                                                          \
        FREQUENT(name, ARGUMENTS types);                                                           \
        if (!code)                                                                                 \
            after_read(&moment, CHOSEN(ARGUMENTS types));                                          \
        return code;                                                                               \
    }
OPENCL_READS(READ)

void *HOOK(clEnqueueMapBuffer, cl_command_queue queue, cl_mem buffer, cl_uint blocking,
           cl_bitfield flags, size_t offset, size_t size, cl_uint count, const cl_event *events,
           cl_event *event, cl_int *code) {
    static Frequent call = {"clEnqueueMapBuffer", 0, false};
    Moment moment = flight_now(&flight);
    cl_int own = 0;
    code = code ? code : &own;
    begin(&call, &moment.launched);
    void *mapped = real(queue, buffer, blocking, flags, offset, size, count, events, event, code);
    end(&call, &moment.launched, mapped ? 0 : *code);
    if (mapped)
        after_read(&moment, queue, blocking);
    return mapped;
}

cl_int HOOK(clFinish, cl_command_queue queue) {
    FREQUENT(clFinish, queue);
    if (!code)
        queue_done(&flight, &moment, HANDLE(queue));
    return code;
}

// The events of launches whose end has not been seen. A kernel may fail with no call returning an
// error, and then only its event says so.
static struct {
    Latch latch;
    cl_event events[WATCHED_EVENTS];
    Launched launched[WATCHED_EVENTS];
} pending;

static void watch_event(cl_event event, const Launched *launched) {
    size_t at = (uintptr_t)event % WATCHED_EVENTS;
    take_latch(&pending.latch);
    pending.events[at] = event;
    pending.launched[at] = *launched;
    drop_latch(&pending.latch);
}

// Returns the kernels of the event's launch, or none if it is not watched.
static Launched take_event(cl_event event) {
    size_t at = (uintptr_t)event % WATCHED_EVENTS;
    Launched launched = {0};
    take_latch(&pending.latch);
    if (event && pending.events[at] == event) {
        pending.events[at] = NULL;
        launched = pending.launched[at];
    }
    drop_latch(&pending.latch);
    return launched;
}

static void note_status(const Launched *launched, cl_int status) {
    static Frequent call = {"clGetEventInfo", 0, false};
    if (status < 0 && any(launched)) {
        begin(&call, launched);
        end(&call, launched, status);
    }
}

// `caller` is the driver's function that the program gave the event to.
static void ask_status(void *caller, cl_event event) {
    Launched launched = take_event(event);
    Real_clGetEventInfo ask = any(&launched) ? paired(caller, "clGetEventInfo") : NULL;
    cl_int status = 0;
    enter();
    if (ask && ask(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL))
        status = 0;
    leave();
    note_status(&launched, status);
}

cl_int HOOK(clGetEventInfo, cl_event event, cl_uint name, size_t room, void *value, size_t *size) {
    enter();
    cl_int code = real(event, name, room, value, size);
    leave();
    if (!code && name == CL_EVENT_COMMAND_EXECUTION_STATUS && value && *(cl_int *)value <= 0) {
        Launched launched = take_event(event);
        note_status(&launched, *(cl_int *)value);
    }
    return code;
}

cl_int HOOK(clReleaseEvent, cl_event event) {
    ask_status((void *)real, event);
    enter();
    cl_int code = real(event);
    leave();
    return code;
}

cl_int HOOK(clWaitForEvents, cl_uint count, const cl_event *events) {
    FREQUENT(clWaitForEvents, count, events);
    for (cl_uint i = 0; !code && events && i < count; i++) {
        ask_status((void *)real, events[i]);
        if (!unordered)
            signal_done(&flight, &moment, HANDLE(events[i]));
    }
    return code;
}

static void after_launch(cl_command_queue queue, const Launched *launched, const cl_event *event) {
    flight_add(&flight, HANDLE(queue), launched, event ? HANDLE(*event) : 0);
    flight_tell(&flight, "opencl", HANDLE(queue), launched->last);
    if (event)
        watch_event(*event, launched);
}

// Since OpenCL 2.1 a launch of no work-items succeeds, and runs nothing.
static bool has_items(cl_uint dimensions, const size_t *global) {
    for (cl_uint i = 0; global && i < dimensions; i++)
        if (!global[i])
            return false;
    return global != NULL;
}

#define LAUNCH(name, enqueued, ...)                                                                \
    static Frequent call = {#name, 0, true};                                                       \
    Launched launched = only(HANDLE(kernel));                                                      \
    bool works = has_items(enqueued.dimensions, enqueued.global);                                  \
    OpenclLaunch *kept = NULL;                                                                     \
    if (works && keeping_data())                                                                   \
        kept = before_opencl_launch((void *)real, &enqueued);                                      \
    begin(&call, &launched);                                                                       \
    cl_int code = real(queue, kernel, __VA_ARGS__, event);                                         \
    end(&call, &launched, code);                                                                   \
    if (!code && works)                                                                            \
        after_launch(queue, &launched, event);                                                     \
    if (kept)                                                                                      \
        after_opencl_launch(kept, code);                                                           \
    return code

cl_int HOOK(clEnqueueTask, cl_command_queue queue, cl_kernel kernel, cl_uint count,
            const cl_event *events, cl_event *event) {
    const size_t one = 1;
    Enqueued enqueued = {queue, kernel, 1, NULL, &one, &one, count, events};
    LAUNCH(clEnqueueTask, enqueued, count, events);
}

cl_int HOOK(clEnqueueNDRangeKernel, cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
            const size_t *offset, const size_t *global, const size_t *local, cl_uint count,
            const cl_event *events, cl_event *event) {
    Enqueued enqueued = {queue, kernel, dimensions, offset, global, local, count, events};
    LAUNCH(clEnqueueNDRangeKernel, enqueued, dimensions, offset, global, local, count, events);
}

typedef struct {
    void *buffer;
    cl_command_queue queue;
    Launched launched;
} Recording;

// The kernels that each of the latest command buffers holds.
static struct {
    Latch latch;
    size_t made;
    Recording all[RECORDINGS];
} recorded;

static Recording *recording_of(void *buffer) {
    for (size_t i = 0; i < recorded.made && i < RECORDINGS; i++)
        if (recorded.all[i].buffer == buffer)
            return &recorded.all[i];
    return NULL;
}

void *HOOK(clCreateCommandBufferKHR, cl_uint count, const cl_command_queue *queues,
           const void *properties, cl_int *code) {
    enter();
    void *buffer = real(count, queues, properties, code);
    leave();
    if (!buffer)
        return NULL;
    take_latch(&recorded.latch);
    Recording *recording = recording_of(buffer);
    if (!recording)
        recording = &recorded.all[recorded.made++ % RECORDINGS];
    *recording = (Recording){.buffer = buffer, .queue = queues[0]};
    drop_latch(&recorded.latch);
    return buffer;
}

cl_int HOOK(clCommandNDRangeKernelKHR, void *buffer, cl_command_queue queue, const void *properties,
            cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global,
            const size_t *local, cl_uint count, const cl_uint *points, cl_uint *point,
            void *handle) {
    static Frequent call = {"clCommandNDRangeKernelKHR", 0, false};
    Launched launched = only(HANDLE(kernel));
    begin(&call, &launched);
    cl_int code = real(buffer, queue, properties, kernel, dimensions, offset, global, local, count,
                       points, point, handle);
    end(&call, &launched, code);
    take_latch(&recorded.latch);
    Recording *recording = code || !has_items(dimensions, global) ? NULL : recording_of(buffer);
    if (recording)
        merge(&recording->launched, &launched);
    drop_latch(&recorded.latch);
    return code;
}

cl_int HOOK(clEnqueueCommandBufferKHR, cl_uint queue_count, cl_command_queue *queues, void *buffer,
            cl_uint count, const cl_event *events, cl_event *event) {
    static Frequent call = {"clEnqueueCommandBufferKHR", 0, true};
    take_latch(&recorded.latch);
    Recording *known = recording_of(buffer);
    Recording recording = known ? *known : (Recording){.launched.unnamed = true};
    drop_latch(&recorded.latch);
    begin(&call, &recording.launched);
    cl_int code = real(queue_count, queues, buffer, count, events, event);
    end(&call, &recording.launched, code);
    if (!code && any(&recording.launched)) {
        after_launch(queue_count ? queues[0] : recording.queue, &recording.launched, event);
        list_command_buffer(&recording.launched);
    }
    return code;
}

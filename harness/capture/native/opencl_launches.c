// Records an OpenCL launch. It runs alone: all earlier work is waited for, its memory is read, and
// that is read again once it is over. So the journal has launches in the order that they ran.
#include "flight.h"
#include "opencl_data.h"

// How long a launch waits for another thread's to be recorded. It may come from a driver's
// callback, which the other is waiting for.
#define PATIENCE_MS 5000
// Queues of the device itself, and Qualcomm's that only collect commands.
#define NOT_RUN_BY_HOST (CL_QUEUE_ON_DEVICE | 1 << 30)
#define CROWDED "another thread launched a kernel at the same time"

struct OpenclLaunch {
    const Opencl *cl;
    Enqueued enqueued;
    Launch launch;
    char name[1024];
    const Object *kernel;
    bool has_turn;
    unsigned intruders;
    // One of each for an argument.
    size_t count;
    Region *regions;
    Shape *shapes;
    Memories memories;
};

// The process whose thread is launching, as in a latch.
static _Atomic pid_t turn;
static _Atomic unsigned intruders;

static bool take_turn(void) {
    pid_t own = this_process();
    for (int waited = 0; atomic_exchange(&turn, own) == own; waited++) {
        if (waited == PATIENCE_MS) {
            intruders++;
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    return true;
}

#define ASK(get, object, name, value) own->cl->get(object, name, sizeof value, &value, NULL)

static void *handle_in(const Argument *argument) {
    return *(void **)argument->value;
}

static const char *describe_argument(OpenclLaunch *own, size_t index) {
    if (index >= own->kernel->argument_count || own->kernel->arguments[index].kind == UNSET)
        return "one of its arguments was set in an unknown way";
    const Argument *argument = &own->kernel->arguments[index];
    if (argument->kind == POINTER)
        return "it uses shared virtual memory";
    if (argument->kind != MEMORY_OBJECT)
        return NULL;
    if (!find_object(HANDLE(handle_in(argument)), MEMORY))
        return "the program had released memory that it uses";
    return describe_memory(own->cl, handle_in(argument), &own->regions[index], &own->shapes[index]);
}

// Returns why it cannot be recorded, or null. Adds its code and its sizes to `shape`.
static const char *describe(OpenclLaunch *own, uint64_t *shape) {
    cl_kernel kernel = own->enqueued.kernel;
    cl_program program = NULL;
    cl_uint count = 0;
    if (!own->cl)
        return "the driver is older than OpenCL 1.2";
    if (!own->kernel || ASK(clGetKernelInfo, kernel, CL_KERNEL_PROGRAM, program) ||
        ASK(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS, count) ||
        ASK(clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME, own->name))
        return "its kernel was made in an unknown way";
    // Some programs make a new kernel object for every launch.
    *shape = hash_of(identity_of(HANDLE(program)), own->name, strlen(own->name));
    if (own->kernel->trouble)
        return own->kernel->trouble;
    own->regions = calloc(count + 1, sizeof *own->regions);
    own->shapes = calloc(count + 1, sizeof *own->shapes);
    if (!own->regions || !own->shapes)
        return NO_MEMORY;
    own->count = count;
    for (size_t i = 0; i < count; i++) {
        const char *trouble = describe_argument(own, i);
        if (trouble)
            return trouble;
        uint64_t size = own->regions[i].end - own->regions[i].start;
        *shape = hash_of(*shape, &size, sizeof size);
        *shape = hash_of(*shape, own->shapes[i].image, sizeof own->shapes[i].image);
    }
    return NULL;
}

static bool is_run_by_host(const OpenclLaunch *own, cl_command_queue queue) {
    cl_bitfield properties = 0;
    ASK(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, properties);
    return !(properties & NOT_RUN_BY_HOST);
}

// What stands in the way this time only. It counts as part of the shape, so that it does not use
// up the launches that may be kept.
static const char *obstacle(const OpenclLaunch *own) {
    if (!own->has_turn)
        return CROWDED;
    if (user_event_is_pending())
        return "it may have been waiting for an event that the program had yet to complete";
    if (!is_run_by_host(own, own->enqueued.queue))
        return "its queue only collects commands";
    return NULL;
}

// Through the hooks, so that an earlier kernel that crashes or hangs is still named.
static bool wait_for_earlier_work(const OpenclLaunch *own) {
    const Opencl *cl = own->cl;
    cl_command_queue queues[QUEUES];
    bool runs[QUEUES];
    enter();
    size_t count = retain_queues(cl, queues);
    // One queue may be waiting for work that another has not submitted.
    for (size_t i = 0; i < count; i++)
        runs[i] = is_run_by_host(own, queues[i]) && !cl->clFlush(queues[i]);
    leave();
    bool done = !on_clFinish(cl->clFinish, own->enqueued.queue);
    for (size_t i = 0; i < count; i++)
        if (runs[i] && queues[i] != own->enqueued.queue)
            done &= !on_clFinish(cl->clFinish, queues[i]);
    enter();
    for (size_t i = 0; i < count; i++)
        cl->clReleaseCommandQueue(queues[i]);
    if (own->enqueued.event_count)
        done &= !cl->clWaitForEvents(own->enqueued.event_count, own->enqueued.events);
    leave();
    return done;
}

static void put_sampler(OpenclLaunch *own, Record *item, cl_sampler sampler) {
    put_list(item, "sampler");
    for (cl_uint name = CL_SAMPLER_NORMALIZED_COORDS; name <= CL_SAMPLER_FILTER_MODE; name++) {
        cl_uint value = 0;
        if (ASK(clGetSamplerInfo, sampler, name, value))
            cannot_record(&own->launch, "the driver would not describe its sampler");
        more_number(item, value);
    }
}

static void put_argument(OpenclLaunch *own, size_t index) {
    const Argument *argument = &own->kernel->arguments[index];
    const Shape *shape = &own->shapes[index];
    Record item = {0};
    if (argument->kind == VALUE) {
        put_bytes(&item, "value", argument->value, argument->size);
    } else if (argument->kind == LOCAL) {
        put_number(&item, "local", argument->size);
    } else if (argument->kind == SAMPLER_OBJECT) {
        put_sampler(own, &item, handle_in(argument));
    } else {
        put_region(&item, &own->memories, &own->regions[index]);
        put_number(&item, "read_only", !own->regions[index].writable);
    }
    if (shape->image[0]) {
        put_list(&item, "image");
        more_bytes(&item, shape->image, sizeof shape->image);
    }
    more_item(&own->launch.record, &item);
}

// 0 where the driver has no subgroups, or chooses the size of a workgroup itself.
static size_t subgroup_size(const OpenclLaunch *own) {
    const Enqueued *enqueued = &own->enqueued;
    cl_device_id device = NULL;
    size_t size = 0;
    ASK(clGetCommandQueueInfo, enqueued->queue, CL_QUEUE_DEVICE, device);
    char version[256] = "";
    own->cl->clGetDeviceInfo(device, CL_DEVICE_VERSION, sizeof version - 1, version, NULL);
    // A loader has the function also where the driver beneath it has not.
    bool has_call = own->cl->clGetKernelSubGroupInfo && strcmp(version, "OpenCL 2.1") >= 0;
    if (has_call && enqueued->local)
        own->cl->clGetKernelSubGroupInfo(
            enqueued->kernel, device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE,
            enqueued->dimensions * sizeof(size_t), enqueued->local, sizeof size, &size, NULL);
    return size;
}

static void put_description(OpenclLaunch *own) {
    Record *record = &own->launch.record;
    put_number(record, "subgroup", subgroup_size(own));
    put_list(record, "offset");
    for (size_t i = 0; own->enqueued.offset && i < own->enqueued.dimensions; i++)
        more_number(record, own->enqueued.offset[i]);
    put_items(record, "arguments");
    for (size_t i = 0; i < own->count; i++)
        put_argument(own, i);
}

static const char *read_region(void *state, const Region *memory, Blob *blob) {
    OpenclLaunch *own = state;
    return read_memory(own->cl, own->enqueued.queue, memory, &own->shapes[memory->link], blob);
}

static void choose(OpenclLaunch *own) {
    const Enqueued *enqueued = &own->enqueued;
    uint64_t shape = HANDLE(enqueued->kernel), grid[3] = {0}, local[3] = {0};
    enter();
    const char *trouble = describe(own, &shape);
    if (!trouble)
        trouble = obstacle(own);
    leave();
    for (size_t i = 0; i < enqueued->dimensions; i++) {
        grid[i] = enqueued->global[i];
        local[i] = enqueued->local ? enqueued->local[i] : 0;
    }
    shape = hash_of(hash_of(shape, grid, sizeof grid), local, sizeof local);
    shape = hash_of(shape, &trouble, sizeof trouble);
    own->launch = launch_of("opencl", HANDLE(enqueued->kernel), shape);
    if (own->launch.chosen) {
        set_grid(&own->launch, enqueued->dimensions, grid, local);
        cannot_record(&own->launch, trouble);
    }
}

OpenclLaunch *before_opencl_launch(const void *real, const Enqueued *enqueued) {
    // The driver will refuse these.
    if (!enqueued->queue || !enqueued->kernel || !enqueued->dimensions || enqueued->dimensions > 3)
        return NULL;
    OpenclLaunch *own = calloc(1, sizeof *own);
    if (!own) {
        note_gap();
        return NULL;
    }
    own->cl = opencl_beside(real);
    own->enqueued = *enqueued;
    own->kernel = find_object(HANDLE(enqueued->kernel), KERNEL);
    own->has_turn = take_turn();
    own->intruders = intruders;
    choose(own);
    Launch *launch = &own->launch;
    if (!launch->chosen || launch->unrecorded)
        return own;
    if (!wait_for_earlier_work(own))
        cannot_record(launch, "the work before it failed");
    own->memories = memories_of(launch, own->regions, own->count);
    enter();
    if (!launch->unrecorded)
        put_description(own);
    read_before(launch, &own->memories, read_region, own);
    leave();
    return own;
}

void after_opencl_launch(OpenclLaunch *own, cl_int code) {
    Launch *launch = &own->launch;
    if (launch->chosen) {
        if (code || (!launch->unrecorded && on_clFinish(own->cl->clFinish, own->enqueued.queue)))
            cannot_record(launch, "it failed");
        enter();
        read_after(launch, &own->memories, read_region, own);
        leave();
        if (own->intruders != intruders)
            cannot_record(launch, CROWDED);
        launch->name = own->name;
        if (code)
            drop_launch(launch);
        else
            append_launch(launch);
    }
    if (own->has_turn)
        turn = 0;
    free(own->regions);
    free(own->shapes);
    free(own);
}

void list_command_buffer(const Launched *launched) {
    // The last round stands for those whose handles were not kept.
    for (size_t i = 0; keeping_data() && i < launched->count + !!launched->unnamed; i++) {
        uint64_t kernel = i < launched->count ? launched->kernels[i] : 0;
        Launch launch = launch_of("opencl", kernel, kernel);
        if (launch.chosen) {
            cannot_record(&launch, "it is in a command buffer");
            append_launch(&launch);
        }
    }
}

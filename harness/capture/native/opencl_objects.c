// What recording follows of OpenCL's objects: arguments, which no call gives back, and the handles
// that tell memory and samplers from plain values.
#include "flight.h"
#include "opencl_data.h"
#include "symbols.h"

// Makes a call that is not journalled, and leaves its `result`.
#define UNSEEN(...)                                                                                \
    enter();                                                                                       \
    __auto_type result = real(__VA_ARGS__);                                                        \
    leave()

static Opencl *_Atomic drivers;
static _Atomic Real_loadOpenCLPointer pixel_loader;

void note_opencl_loader(Real_loadOpenCLPointer loader) {
    pixel_loader = loader;
}

static void *function_beside(const void *real, const char *name) {
    Real_loadOpenCLPointer loader = pixel_loader;
    void *found = find_function(name, LINKED_FROM, real, NULL);
    if (!found && loader) {
        enter();
        found = loader(name);
        leave();
    }
    return found;
}

const Opencl *opencl_beside(const void *real) {
    Opencl *cl = drivers;
    while (cl && cl->found_by != real)
        cl = cl->next;
    if (!cl) {
        cl = calloc(1, sizeof *cl);
        if (!cl)
            return NULL;
        cl->found_by = real;
        cl->complete = true;
#define FIND(result, name, parameters)                                                             \
    cl->name = (result(*) parameters)function_beside(real, #name);
#define CHECK(result, name, parameters) cl->complete &= cl->name != NULL;
        OPENCL_ASKED(FIND)
        OPENCL_ASKED_IF_THERE(FIND)
        OPENCL_ASKED(CHECK)
        // If two threads get here at once, one entry is lost, and is found again.
        cl->next = drivers;
        drivers = cl;
    }
    return cl->complete ? cl : NULL;
}

void note_opencl_kernel(cl_kernel handle) {
    Object *kernel = new_object(HANDLE(handle), KERNEL);
    for (size_t i = 0; kernel && i < kernel->argument_count; i++)
        kernel->arguments[i].kind = UNSET;
}

// OpenCL lets only one thread at a time use a kernel, so its arguments need no lock.
static void keep_argument(cl_kernel handle, size_t index, Argument given) {
    Object *kernel = find_object(HANDLE(handle), KERNEL);
    if (!kernel)
        return;
    if (index >= kernel->argument_count) {
        Argument *more = realloc(kernel->arguments, (index + 1) * sizeof *more);
        if (!more) {
            kernel->trouble = NO_MEMORY;
            return;
        }
        while (kernel->argument_count <= index)
            more[kernel->argument_count++] = (Argument){0};
        kernel->arguments = more;
    }
    Argument *kept = &kernel->arguments[index];
    free(kept->value);
    *kept = (Argument){given.kind, given.size, NULL};
    if (!given.value)
        return;
    kept->value = malloc(given.size);
    if (kept->value)
        memcpy(kept->value, given.value, given.size);
    else
        kernel->trouble = NO_MEMORY;
}

// A null value may also be a null buffer. The host knows which from the kernel's source.
static ArgumentKind kind_of(size_t size, const void *value) {
    if (!value)
        return LOCAL;
    void *handle = NULL;
    if (size == sizeof handle)
        memcpy(&handle, value, size);
    if (find_object(HANDLE(handle), MEMORY))
        return MEMORY_OBJECT;
    return find_object(HANDLE(handle), SAMPLER) ? SAMPLER_OBJECT : VALUE;
}

cl_int HOOK(clSetKernelArg, cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    UNSEEN(kernel, index, size, value);
    if (!result)
        keep_argument(kernel, index, (Argument){kind_of(size, value), size, (void *)value});
    return result;
}

#define SET_POINTER(name)                                                                          \
    cl_int HOOK(name, cl_kernel kernel, cl_uint index, const void *pointer) {                      \
        UNSEEN(kernel, index, pointer);                                                            \
        if (!result)                                                                               \
            keep_argument(kernel, index, (Argument){.kind = POINTER});                             \
        return result;                                                                             \
    }
SET_POINTER(clSetKernelArgSVMPointer)
SET_POINTER(clSetKernelArgMemPointerINTEL)

cl_int HOOK(clSetKernelExecInfo, cl_kernel handle, cl_uint name, size_t size, const void *value) {
    UNSEEN(handle, name, size, value);
    Object *kernel = find_object(HANDLE(handle), KERNEL);
    if (!result && kernel)
        kernel->trouble = "it may reach memory that is none of its arguments";
    return result;
}

cl_kernel HOOK(clCloneKernel, cl_kernel source, cl_int *code) {
    Record call = call_of("clCloneKernel");
    put_number(&call, "kernel", HANDLE(source));
    cl_int own = 0;
    code = code ? code : &own;
    before(&call);
    cl_kernel made = real(source, code);
    after(made ? 0 : *code, HANDLE(made));
    note_opencl_kernel(made);
    Object *from = find_object(HANDLE(source), KERNEL), *to = find_object(HANDLE(made), KERNEL);
    if (!from || !to)
        return made;
    to->trouble = from->trouble;
    for (size_t i = 0; i < from->argument_count; i++)
        keep_argument(made, i, from->arguments[i]);
    return made;
}

#define MAKES(kind, type, name, types)                                                             \
    type HOOK(name, PARAMETERS types) {                                                            \
        UNSEEN(ARGUMENTS types);                                                                   \
        new_object(HANDLE(result), kind);                                                          \
        return result;                                                                             \
    }
#define MAKES_MEMORY(...) MAKES(MEMORY, __VA_ARGS__)
#define MAKES_SAMPLER(...) MAKES(SAMPLER, __VA_ARGS__)
OPENCL_MEMORY_MAKERS(MAKES_MEMORY)
OPENCL_IMPORTS(MAKES_MEMORY)
OPENCL_SAMPLER_MAKERS(MAKES_SAMPLER)

void note_reference(cl_mem handle, int change) {
    Object *memory = find_object(HANDLE(handle), MEMORY);
    if (memory && (memory->references += change) <= 0)
        memory->kind = NO_OBJECT;
}

// Until the program completes such an event, a wait of ours might never end.
static _Atomic int pending_user_events;

bool user_event_is_pending(void) {
    return pending_user_events > 0;
}

cl_event HOOK(clCreateUserEvent, cl_context context, cl_int *code) {
    UNSEEN(context, code);
    if (new_object(HANDLE(result), USER_EVENT))
        pending_user_events++;
    return result;
}

cl_int HOOK(clSetUserEventStatus, cl_event handle, cl_int status) {
    // Asked first, since the event may be gone once it is complete.
    Object *event = find_object(HANDLE(handle), USER_EVENT);
    UNSEEN(handle, status);
    if (!result && event)
        pending_user_events--;
    return result;
}

static struct {
    Latch latch;
    cl_command_queue handles[QUEUES];
    int references[QUEUES];
} queues;

static void count_queue(cl_command_queue queue, int change) {
    take_latch(&queues.latch);
    for (size_t i = 0; i < QUEUES; i++)
        if (queues.references[i] && queues.handles[i] == queue)
            queues.references[i] += change;
    drop_latch(&queues.latch);
}

// One that finds no place is waited for only by its own launches.
void note_queue(cl_command_queue queue) {
    if (!keeping_data())
        return;
    take_latch(&queues.latch);
    size_t at = 0;
    while (at < QUEUES && queues.references[at])
        at++;
    if (at < QUEUES) {
        queues.handles[at] = queue;
        queues.references[at] = 1;
    }
    drop_latch(&queues.latch);
}

cl_int HOOK(clRetainCommandQueue, cl_command_queue queue) {
    count_queue(queue, 1);
    UNSEEN(queue);
    return result;
}

cl_int HOOK(clReleaseCommandQueue, cl_command_queue queue) {
    count_queue(queue, -1);
    UNSEEN(queue);
    return result;
}

size_t retain_queues(const Opencl *cl, cl_command_queue retained[QUEUES]) {
    size_t count = 0;
    take_latch(&queues.latch);
    for (size_t i = 0; i < QUEUES; i++)
        if (queues.references[i] && !cl->clRetainCommandQueue(queues.handles[i]))
            retained[count++] = queues.handles[i];
    drop_latch(&queues.latch);
    return count;
}

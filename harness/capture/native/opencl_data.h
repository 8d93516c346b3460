// Recording OpenCL's launches with their data. The notes do nothing where that is switched off.
#pragma once

#include "hooks.h"
#include "objects.h"
#include "regions.h"

// What recording asks of a driver on its own account. All are of OpenCL 1.2.
// clang-format off
#define OPENCL_ASKED(X) \
    X(cl_int, clGetDeviceInfo, (cl_device_id, cl_uint, INFO)) \
    X(cl_int, clGetKernelInfo, (cl_kernel, cl_uint, INFO)) \
    X(cl_int, clGetMemObjectInfo, (cl_mem, cl_uint, INFO)) \
    X(cl_int, clGetImageInfo, (cl_mem, cl_uint, INFO)) \
    X(cl_int, clGetSamplerInfo, (cl_sampler, cl_uint, INFO)) \
    X(cl_int, clGetCommandQueueInfo, (cl_command_queue, cl_uint, INFO)) \
    X(cl_int, clRetainCommandQueue, (cl_command_queue)) \
    X(cl_int, clReleaseCommandQueue, (cl_command_queue)) \
    X(cl_int, clFlush, (cl_command_queue)) \
    X(cl_int, clFinish, (cl_command_queue)) \
    X(cl_int, clWaitForEvents, (cl_uint, const cl_event *)) \
    X(cl_mem, clCreateBuffer, (cl_context, cl_bitfield, size_t, void *, cl_int *)) \
    X(cl_int, clReleaseMemObject, (cl_mem)) \
    X(cl_int, clEnqueueCopyBuffer, (cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, \
        EVENTS)) \
    X(cl_int, clEnqueueCopyImageToBuffer, (cl_command_queue, cl_mem, cl_mem, const size_t *, \
        const size_t *, size_t, EVENTS)) \
    OPENCL_READS(X)
#define OPENCL_ASKED_IF_THERE(X) \
    X(cl_int, clGetKernelSubGroupInfo, (cl_kernel, cl_device_id, cl_uint, size_t, const void *, \
        INFO))
// clang-format on

typedef struct Opencl {
#define MEMBER(result, name, parameters) result(*name) parameters;
    OPENCL_ASKED(MEMBER)
    OPENCL_ASKED_IF_THERE(MEMBER)
#undef MEMBER
    bool complete;
    const void *found_by;
    struct Opencl *next;
} Opencl;

// The functions of the library that `real` is from. Null if one is missing.
const Opencl *opencl_beside(const void *real);
void note_opencl_loader(Real_loadOpenCLPointer loader);

typedef enum {
    UNSET,
    VALUE,
    LOCAL,
    MEMORY_OBJECT,
    SAMPLER_OBJECT,
    POINTER,
} ArgumentKind;

// As the program last set it.
typedef struct Argument {
    ArgumentKind kind;
    size_t size;
    void *value;
} Argument;

void note_opencl_kernel(cl_kernel kernel);
void note_queue(cl_command_queue queue);
void note_reference(cl_mem memory, int change);

#define QUEUES 64
// The program's queues, each retained for the caller. Returns how many.
size_t retain_queues(const Opencl *cl, cl_command_queue queues[QUEUES]);
bool user_event_is_pending(void);

// A buffer or an image that a kernel is given.
typedef struct {
    // Type, channel order and type, width, height, depth, layers, texel size and row pitch. The
    // first is 0 for a buffer, and the last for an image that lies over no buffer.
    uint64_t image[9];
    bool hidden_from_host;
} Shape;

// Returns why it cannot be recorded, or null.
const char *describe_memory(const Opencl *cl, cl_mem memory, Region *region, Shape *shape);
const char *read_memory(const Opencl *cl, cl_command_queue queue, const Region *memory,
                        const Shape *shape, Blob *blob);

typedef struct {
    cl_command_queue queue;
    cl_kernel kernel;
    cl_uint dimensions;
    const size_t *offset, *global, *local;
    cl_uint event_count;
    const cl_event *events;
} Enqueued;

// One that is about to be enqueued through `real`. Null where there is nothing to do afterwards.
typedef struct OpenclLaunch OpenclLaunch;
OpenclLaunch *before_opencl_launch(const void *real, const Enqueued *enqueued);
void after_opencl_launch(OpenclLaunch *launch, cl_int code);

void list_command_buffer(const Launched *launched);

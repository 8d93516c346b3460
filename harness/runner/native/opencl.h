// What the files of the OpenCL side share.
#pragma once

#include "api.h"
#include "objects.h"
#include "opencl_functions.h"
#include "opencl_types.h"
#include "reply.h"

#define DECLARE(result, name, parameters) result(*name) parameters;
typedef struct {
    OPENCL_FUNCTIONS(DECLARE)
    OPENCL_OPTIONAL_FUNCTIONS(DECLARE)
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue, profiling_queue;
} OpenCL;
#undef DECLARE

extern OpenCL cl;

typedef struct {
    Object base;
    union {
        cl_mem memory;
        cl_sampler sampler;
        cl_program program;
        cl_kernel kernel;
    };
    // Of a kernel: how many arguments it holds, and how many launches of this dispatch share it.
    size_t arguments_set, launches;
} ClObject;

// Announces a call and gives its result.
#define CL_TRY(name, ...) (announce(#name), cl.name(__VA_ARGS__))
// The same for a call whose error fails the request.
#define CL(name, ...) check(#name, CL_TRY(name, __VA_ARGS__))
// The same for a call that returns a handle, and its error through a last argument.
#define CL_CREATE(handle, name, ...)                                                               \
    do {                                                                                           \
        cl_int code = 0;                                                                           \
        void *made = CL_TRY(name, __VA_ARGS__, &code);                                             \
        if (code || !made)                                                                         \
            fail(#name, code);                                                                     \
        handle = made;                                                                             \
    } while (0)

// Commands in flight on one queue. However the request ends, they are waited for and released.
typedef struct {
    cl_command_queue queue;
    cl_event *events;
    size_t count;
    bool finished;
} Commands;

Commands *opencl_commands(cl_command_queue queue, size_t capacity);
// Where the next command's event goes.
cl_event *opencl_next_event(Commands *commands);
void opencl_finish(Commands *commands);
// After `opencl_finish`: fails in the name of `call` if a command ended with an error.
void opencl_check_events(const Commands *commands, const char *call);
void opencl_release_events(Commands *commands);

ClObject *opencl_object(Record request, Kind kind);

void opencl_formats(Record request);
void opencl_buffer(Record request);
void opencl_view(Record request);
void opencl_image(Record request);
void opencl_sampler(Record request);
void opencl_fill(Record request);
void opencl_write(Record request);
void opencl_read(Record request);
void opencl_program(Record request);
void opencl_kernel(Record request);
void opencl_subgroup(Record request);
void opencl_binary(Record request);
void opencl_dispatch(Record request);

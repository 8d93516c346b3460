// The driver's entry points, and what its objects have in common.
#include "opencl.h"

OpenCL cl;

static void destroy(Object *base) {
    ClObject *object = (ClObject *)base;
    if (!object->memory)
        return;
    if (base->kind == SAMPLER)
        CL_TRY(clReleaseSampler, object->sampler);
    else if (base->kind == PROGRAM)
        CL_TRY(clReleaseProgram, object->program);
    else if (base->kind == KERNEL)
        CL_TRY(clReleaseKernel, object->kernel);
    else
        CL_TRY(clReleaseMemObject, object->memory);
}

ClObject *opencl_object(Record request, Kind kind) {
    return object_create(request, kind, sizeof(ClObject), destroy);
}

// The fault layer over OpenCL.
#include <stdio.h>
#include <stdlib.h>

#include "faults.h"
#include "opencl_layer.h"

typedef enum {
    PLAIN,
    COMMAND,
    WAIT
} Kind;

// A call's name, its kind, and which arguments point to its error and its event (0 for none).
#define CALLS(X)                                                                                   \
    X(clGetPlatformIDs, PLAIN, 0, 0)                                                               \
    X(clGetPlatformInfo, PLAIN, 0, 0)                                                              \
    X(clGetDeviceIDs, PLAIN, 0, 0)                                                                 \
    X(clGetDeviceInfo, PLAIN, 0, 0)                                                                \
    X(clCreateContext, PLAIN, 5, 0)                                                                \
    X(clCreateContextFromType, PLAIN, 4, 0)                                                        \
    X(clCreateCommandQueue, PLAIN, 3, 0)                                                           \
    X(clCreateCommandQueueWithProperties, PLAIN, 3, 0)                                             \
    X(clCreateBuffer, PLAIN, 4, 0)                                                                 \
    X(clCreateSubBuffer, PLAIN, 4, 0)                                                              \
    X(clCreateImage, PLAIN, 5, 0)                                                                  \
    X(clCreateSampler, PLAIN, 4, 0)                                                                \
    X(clGetSupportedImageFormats, PLAIN, 0, 0)                                                     \
    X(clCreateProgramWithSource, PLAIN, 4, 0)                                                      \
    X(clCreateProgramWithBinary, PLAIN, 6, 0)                                                      \
    X(clCreateProgramWithIL, PLAIN, 3, 0)                                                          \
    X(clBuildProgram, PLAIN, 0, 0)                                                                 \
    X(clGetProgramInfo, PLAIN, 0, 0)                                                               \
    X(clGetProgramBuildInfo, PLAIN, 0, 0)                                                          \
    X(clCreateKernel, PLAIN, 2, 0)                                                                 \
    X(clGetKernelInfo, PLAIN, 0, 0)                                                                \
    X(clGetKernelWorkGroupInfo, PLAIN, 0, 0)                                                       \
    X(clSetKernelArg, PLAIN, 0, 0)                                                                 \
    X(clEnqueueNDRangeKernel, COMMAND, 0, 8)                                                       \
    X(clEnqueueFillBuffer, COMMAND, 0, 8)                                                          \
    X(clEnqueueCopyBuffer, COMMAND, 0, 8)                                                          \
    X(clEnqueueReadBuffer, COMMAND, 0, 8)                                                          \
    X(clEnqueueWriteBuffer, COMMAND, 0, 8)                                                         \
    X(clEnqueueReadImage, COMMAND, 0, 10)                                                          \
    X(clEnqueueWriteImage, COMMAND, 0, 10)                                                         \
    X(clEnqueueMapBuffer, COMMAND, 9, 8)                                                           \
    X(clEnqueueUnmapMemObject, COMMAND, 0, 5)                                                      \
    X(clFlush, COMMAND, 0, 0)                                                                      \
    X(clFinish, WAIT, 0, 0)                                                                        \
    X(clWaitForEvents, WAIT, 0, 0)                                                                 \
    X(clGetEventInfo, PLAIN, 0, 0)                                                                 \
    X(clGetEventProfilingInfo, PLAIN, 0, 0)                                                        \
    X(clReleaseEvent, PLAIN, 0, 0)                                                                 \
    X(clReleaseMemObject, PLAIN, 0, 0)                                                             \
    X(clReleaseSampler, PLAIN, 0, 0)                                                               \
    X(clReleaseKernel, PLAIN, 0, 0)                                                                \
    X(clReleaseProgram, PLAIN, 0, 0)                                                               \
    X(clReleaseCommandQueue, PLAIN, 0, 0)                                                          \
    X(clReleaseContext, PLAIN, 0, 0)

// The driver, as the settings alter it. The rules come on top.
static cl_icd_dispatch altered;
static Table programs;

static cl_device_type real_type(cl_device_type type) {
    return fault_setting("FAULT_AS_GPU") && type & CL_DEVICE_TYPE_GPU ? CL_DEVICE_TYPE_ALL : type;
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                          cl_device_id *devices, cl_uint *count) {
    return next.clGetDeviceIDs(platform, real_type(type), room, devices, count);
}

static cl_context context_from_type(const cl_context_properties *properties, cl_device_type type,
                                    void (*notify)(const char *, const void *, size_t, void *),
                                    void *data, cl_int *error) {
    return next.clCreateContextFromType(properties, real_type(type), notify, data, error);
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *value,
                          size_t *size) {
    cl_ulong told = 0;
    if (name == CL_DEVICE_TYPE && fault_setting("FAULT_AS_GPU"))
        told = CL_DEVICE_TYPE_GPU;
    if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE)
        told = fault_setting("FAULT_MAX_ALLOCATION");
    if (told)
        return answer(&told, sizeof told, room, value, size);
    return next.clGetDeviceInfo(device, name, room, value, size);
}

static void released(cl_mem memory, void *size) {
    (void)memory;
    fault_release((Word)size);
}

static cl_mem counted(cl_mem memory, cl_int *error) {
    size_t size = 0;
    if (!memory || !fault_setting("FAULT_MEMORY_CAP"))
        return memory;
    next.clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL);
    if (!fault_reserve(size)) {
        next.clReleaseMemObject(memory);
        return refuse(CL_MEM_OBJECT_ALLOCATION_FAILURE, error);
    }
    next.clSetMemObjectDestructorCallback(memory, released, (void *)size);
    return memory;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *error) {
    return counted(next.clCreateBuffer(context, flags, size, host, error), error);
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_int *error) {
    cl_mem image = next.clCreateImage(context, flags, format, shape, host, error);
    return shape->buffer ? image : counted(image, error);
}

static cl_program create_program(cl_context context, cl_uint count, const char **texts,
                                 const size_t *sizes, cl_int *error) {
    char *source = NULL;
    size_t size = 0;
    FILE *joined = open_memstream(&source, &size);
    for (cl_uint i = 0; texts && i < count && texts[i]; i++)
        fwrite(texts[i], 1, sizes && sizes[i] ? sizes[i] : strlen(texts[i]), joined);
    fclose(joined);
    const char *changed = fault_misread(source);
    cl_program program = changed
                             ? next.clCreateProgramWithSource(context, 1, &changed, NULL, error)
                             : next.clCreateProgramWithSource(context, count, texts, sizes, error);
    free(source);
    free((char *)changed);
    return program;
}

#define IS(name) !strcmp(call, #name)

static Matches texts_match(cl_uint count, const char **texts, const size_t *sizes) {
    Matches found = 0;
    for (cl_uint i = 0; texts && i < count; i++)
        found |= fault_matches(texts[i], sizes && sizes[i] ? sizes[i] : strlen(texts[i]));
    return found;
}

static Matches kernel_of(const char *call, const Word *a) {
    if (IS(clCreateProgramWithSource))
        return texts_match(a[1], (void *)a[2], (void *)a[3]);
    if (IS(clCreateProgramWithBinary))
        return texts_match(a[1], (void *)a[4], (void *)a[3]);
    if (IS(clCreateProgramWithIL))
        return fault_matches((void *)a[1], a[2]);
    if (IS(clBuildProgram) && a[3]) {
        Matches options = fault_matches((char *)a[3], strlen((char *)a[3]));
        table_put(&programs, (void *)a[0], table_get(&programs, (void *)a[0]) | options);
    }
    if (IS(clEnqueueNDRangeKernel))
        fault_launched(table_get(&programs, (void *)a[1]));
    if (strstr(call, "Program") || (strstr(call, "Kernel") && !IS(clEnqueueNDRangeKernel)))
        return table_get(&programs, (void *)a[0]);
    return fault_last_launched();
}

static void corrupt_readback(const char *call, const Word *a, Word result) {
    bool buffer = IS(clEnqueueReadBuffer) && !(cl_int)result;
    bool image = IS(clEnqueueReadImage) && !(cl_int)result;
    bool mapping = IS(clEnqueueMapBuffer) && result && a[3] & CL_MAP_READ;
    if (!(buffer || image || mapping) || !fault_corrupts_readback())
        return;
    next.clFinish((cl_command_queue)a[0]);
    if (buffer)
        fault_corrupt((void *)a[5], a[4]);
    if (image)
        fault_corrupt((void *)a[7], *(size_t *)a[4]);
    if (mapping)
        fault_corrupt((void *)result, a[5]);
}

static Word intercept(const char *call, Function function, Kind kind, int error, int event,
                      const Word *a) {
    Matches kernel = kernel_of(call, a);
    Verdict verdict = fault_decide(call, kernel, IS(clBuildProgram) && a[3] ? (char *)a[3] : "");
    if (verdict.action == LOSE || (kind != PLAIN && fault_lost()))
        verdict = (Verdict){FAIL, CL_OUT_OF_RESOURCES};
    if (verdict.action == PROCEED) {
        Word result = function(SPREAD(a));
        if (result && (IS(clCreateKernel) || strstr(call, "CreateProgram")))
            table_put(&programs, (void *)result, kernel);
        corrupt_readback(call, a, result);
        return result;
    }
    // The caller will free what the work uses, so the work must be over.
    if (kind == WAIT)
        function(SPREAD(a));
    if (verdict.action == SKIP && event && a[event])
        next.clEnqueueMarkerWithWaitList((void *)a[0], 0, NULL, (cl_event *)a[event]);
    if (IS(clGetEventInfo) && (cl_uint)a[1] == CL_EVENT_COMMAND_EXECUTION_STATUS)
        return answer(&verdict.code, sizeof(cl_int), a[2], (void *)a[3], (size_t *)a[4]);
    return error ? (Word)refuse(verdict.code, (cl_int *)a[error]) : (Word)verdict.code;
}

#define DEFINE(name, kind, error, event)                                                           \
    static Word hook_##name(WORDS) {                                                               \
        return intercept(#name, FUNCTION(altered.name), kind, error, event, (Word[]){PASS});       \
    }
CALLS(DEFINE)

static void install(cl_icd_dispatch *table) {
    if (!getenv("FAULT_LAYER"))
        return;
    altered = next;
    altered.clGetDeviceIDs = get_devices;
    altered.clCreateContextFromType = context_from_type;
    altered.clGetDeviceInfo = device_info;
    altered.clCreateBuffer = create_buffer;
    altered.clCreateProgramWithSource = create_program;
    altered.clCreateImage = create_image;
#define INSTALL(name, ...) table->name = (__typeof__(table->name))(void (*)(void))hook_##name;
    CALLS(INSTALL)
}

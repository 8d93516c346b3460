// What is journalled of OpenCL's programs and memory.
#include "opencl_data.h"

#define ALLOCATION_FAILURE (-4)

// Makes a call that returns an object, and whose last argument takes the error code. Leaves `made`.
#define MAKE(call, code, ...)                                                                      \
    cl_int own = 0;                                                                                \
    code = code ? code : &own;                                                                     \
    before(&call);                                                                                 \
    void *made = real(__VA_ARGS__, code);                                                          \
    after(made ? 0 : *code, HANDLE(made))

#define CREATE(...)                                                                                \
    MAKE(__VA_ARGS__);                                                                             \
    return made

#define CREATE_MEMORY(...)                                                                         \
    MAKE(__VA_ARGS__);                                                                             \
    new_object(HANDLE(made), MEMORY);                                                              \
    return made

cl_context HOOK(clCreateContext, const cl_context_properties *properties, cl_uint count,
                const cl_device_id *devices, DECLARED(NOTIFY, notify), void *data, cl_int *code) {
    Record call = call_of("clCreateContext");
    CREATE(call, code, properties, count, devices, notify, data);
}

cl_context HOOK(clCreateContextFromType, const cl_context_properties *properties, cl_bitfield type,
                DECLARED(NOTIFY, notify), void *data, cl_int *code) {
    Record call = call_of("clCreateContextFromType");
    CREATE(call, code, properties, type, notify, data);
}

cl_program HOOK(clCreateProgramWithSource, cl_context context, cl_uint count, const char **parts,
                const size_t *sizes, cl_int *code) {
    Record call = call_of("clCreateProgramWithSource");
    put_bytes(&call, "source", NULL, 0);
    for (cl_uint i = 0; parts && i < count && parts[i]; i++)
        more_bytes(&call, parts[i], sizes && sizes[i] ? sizes[i] : strlen(parts[i]));
    CREATE(call, code, context, count, parts, sizes);
}

cl_program HOOK(clCreateProgramWithIL, cl_context context, const void *il, size_t size,
                cl_int *code) {
    Record call = call_of("clCreateProgramWithIL");
    put_bytes(&call, "source", il, size);
    CREATE(call, code, context, il, size);
}

cl_program HOOK(clCreateProgramWithBinary, cl_context context, cl_uint count,
                const cl_device_id *devices, const size_t *sizes, const unsigned char **binaries,
                cl_int *statuses, cl_int *code) {
    Record call = call_of("clCreateProgramWithBinary");
    CREATE(call, code, context, count, devices, sizes, binaries, statuses);
}

static Record build_of(const char *name, cl_program program, const char *options) {
    Record call = call_of(name);
    put_number(&call, "program", HANDLE(program));
    put_text(&call, "options", options);
    return call;
}

static void put_programs(Record *call, const char *name, cl_uint count,
                         const cl_program *programs) {
    put_list(call, name);
    for (cl_uint i = 0; programs && i < count; i++)
        more_number(call, HANDLE(programs[i]));
}

cl_int HOOK(clBuildProgram, cl_program program, cl_uint count, const cl_device_id *devices,
            const char *options, DECLARED(BUILT, notify), void *data) {
    Record call = build_of("clBuildProgram", program, options);
    before(&call);
    cl_int code = real(program, count, devices, options, notify, data);
    after(code, 0);
    note_build(HANDLE(program));
    return code;
}

cl_int HOOK(clCompileProgram, cl_program program, cl_uint count, const cl_device_id *devices,
            const char *options, cl_uint header_count, const cl_program *headers,
            const char **names, DECLARED(BUILT, notify), void *data) {
    Record call = build_of("clCompileProgram", program, options);
    put_programs(&call, "headers", header_count, headers);
    before(&call);
    cl_int code =
        real(program, count, devices, options, header_count, headers, names, notify, data);
    after(code, 0);
    return code;
}

cl_program HOOK(clLinkProgram, cl_context context, cl_uint count, const cl_device_id *devices,
                const char *options, cl_uint part_count, const cl_program *parts,
                DECLARED(BUILT, notify), void *data, cl_int *code) {
    Record call = build_of("clLinkProgram", NULL, options);
    put_programs(&call, "parts", part_count, parts);
    cl_int own = 0;
    code = code ? code : &own;
    before(&call);
    // A link that fails may still give a program, to ask for the log.
    cl_program made = real(context, count, devices, options, part_count, parts, notify, data, code);
    after(*code, HANDLE(made));
    note_build(HANDLE(made));
    return made;
}

cl_int HOOK(clGetProgramBuildInfo, cl_program program, cl_device_id device, cl_uint name,
            size_t room, void *value, size_t *size) {
    enter();
    cl_int code = real(program, device, name, room, value, size);
    leave();
    const char *end =
        !code && name == CL_PROGRAM_BUILD_LOG && value ? memchr(value, 0, room) : NULL;
    if (end && end != value) {
        Record record = record_of("log");
        put_number(&record, "program", HANDLE(program));
        put_text(&record, "text", value);
        append(&record);
    }
    return code;
}

cl_kernel HOOK(clCreateKernel, cl_program program, const char *name, cl_int *code) {
    Record call = call_of("clCreateKernel");
    put_number(&call, "program", HANDLE(program));
    put_text(&call, "name", name);
    cl_int own = 0;
    code = code ? code : &own;
    before(&call);
    cl_kernel made = real(program, name, code);
    after(made ? 0 : *code, HANDLE(made));
    note_kernel(HANDLE(made));
    note_opencl_kernel(made);
    return made;
}

cl_int HOOK(clCreateKernelsInProgram, cl_program program, cl_uint room, cl_kernel *kernels,
            cl_uint *count) {
    Record call = call_of("clCreateKernelsInProgram");
    put_number(&call, "program", HANDLE(program));
    cl_uint own = 0;
    count = count ? count : &own;
    before(&call);
    cl_int code = real(program, room, kernels, count);
    Record result = result_of(code);
    put_list(&result, "all");
    for (cl_uint i = 0; !code && kernels && i < *count && i < room; i++) {
        more_number(&result, HANDLE(kernels[i]));
        note_opencl_kernel(kernels[i]);
    }
    append(&result);
    return code;
}

static Record buffer_of(const char *name, size_t size) {
    Record call = call_of(name);
    put_number(&call, "size", size);
    return call;
}

cl_mem HOOK(clCreateBuffer, cl_context context, cl_bitfield flags, size_t size, void *host,
            cl_int *code) {
    Record call = buffer_of("clCreateBuffer", size);
    CREATE_MEMORY(call, code, context, flags, size, host);
}

cl_mem HOOK(clCreateBufferWithProperties, cl_context context, const cl_ulong *properties,
            cl_bitfield flags, size_t size, void *host, cl_int *code) {
    Record call = buffer_of("clCreateBufferWithProperties", size);
    CREATE_MEMORY(call, code, context, properties, flags, size, host);
}

// An image over a buffer takes no memory of its own.
static Record image_of(const char *name, const cl_image_format *format,
                       const cl_image_desc *shape) {
    Record call = call_of(name);
    if (format && shape && !shape->buffer) {
        uint64_t numbers[] = {
            shape->image_type,      format->image_channel_order, format->image_channel_data_type,
            shape->image_width,     shape->image_height,         shape->image_depth,
            shape->image_array_size};
        put_list(&call, "image");
        more_bytes(&call, numbers, sizeof numbers);
    }
    return call;
}

cl_mem HOOK(clCreateImage, cl_context context, cl_bitfield flags, const cl_image_format *format,
            const cl_image_desc *shape, void *host, cl_int *code) {
    Record call = image_of("clCreateImage", format, shape);
    CREATE_MEMORY(call, code, context, flags, format, shape, host);
}

cl_mem HOOK(clCreateImageWithProperties, cl_context context, const cl_ulong *properties,
            cl_bitfield flags, const cl_image_format *format, const cl_image_desc *shape,
            void *host, cl_int *code) {
    Record call = image_of("clCreateImageWithProperties", format, shape);
    CREATE_MEMORY(call, code, context, properties, flags, format, shape, host);
}

cl_mem HOOK(clCreateImage2D, cl_context context, cl_bitfield flags, const cl_image_format *format,
            size_t width, size_t height, size_t row, void *host, cl_int *code) {
    cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = width, .image_height = height};
    Record call = image_of("clCreateImage2D", format, &shape);
    CREATE_MEMORY(call, code, context, flags, format, width, height, row, host);
}

cl_mem HOOK(clCreateImage3D, cl_context context, cl_bitfield flags, const cl_image_format *format,
            size_t width, size_t height, size_t depth, size_t row, size_t slice, void *host,
            cl_int *code) {
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE3D,
                           .image_width = width,
                           .image_height = height,
                           .image_depth = depth};
    Record call = image_of("clCreateImage3D", format, &shape);
    CREATE_MEMORY(call, code, context, flags, format, width, height, depth, row, slice, host);
}

void *HOOK(clSVMAlloc, cl_context context, cl_bitfield flags, size_t size, cl_uint alignment) {
    Record call = buffer_of("clSVMAlloc", size);
    before(&call);
    void *made = real(context, flags, size, alignment);
    after(made ? 0 : ALLOCATION_FAILURE, HANDLE(made));
    return made;
}

static void before_use(const char *name, const void *memory) {
    Record call = call_of(name);
    put_number(&call, "memory", HANDLE(memory));
    before(&call);
}

void HOOK(clSVMFree, cl_context context, void *memory) {
    before_use("clSVMFree", memory);
    real(context, memory);
    after(0, 0);
}

cl_int HOOK(clRetainMemObject, cl_mem memory) {
    note_reference(memory, 1);
    before_use("clRetainMemObject", memory);
    cl_int code = real(memory);
    after(code, 0);
    return code;
}

cl_int HOOK(clReleaseMemObject, cl_mem memory) {
    note_reference(memory, -1);
    before_use("clReleaseMemObject", memory);
    cl_int code = real(memory);
    after(code, 0);
    return code;
}

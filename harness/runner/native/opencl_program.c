// OpenCL programs and their kernels.
#include "opencl.h"

typedef cl_program (*CreateWithIl)(cl_context, const void *, size_t, cl_int *);

static void create_from_il(ClObject *program, Bytes il) {
    // A loader exports the core function even for a 1.2 driver, whose table has no such entry.
    const char *call = "clCreateProgramWithILKHR";
    CreateWithIl create = NULL;
    char version[256] = "";
    cl.clGetPlatformInfo(cl.platform, CL_PLATFORM_VERSION, sizeof version - 1, version, NULL);
    if (cl.clCreateProgramWithIL && strncmp(version, "OpenCL 1.", 9) &&
        strncmp(version, "OpenCL 2.0", 10)) {
        call = "clCreateProgramWithIL";
        create = cl.clCreateProgramWithIL;
    } else if (cl.clGetExtensionFunctionAddressForPlatform) {
        create = (CreateWithIl)cl.clGetExtensionFunctionAddressForPlatform(cl.platform, call);
    }
    if (!create)
        fail("clCreateProgramWithIL", CL_INVALID_OPERATION);
    cl_int code = 0;
    const void *words = scratch_copy(il);
    announce(call);
    cl_program made = create(cl.context, words, il.size, &code);
    if (code || !made)
        fail(call, code);
    program->program = made;
}

static void create(Record request, ClObject *program) {
    if (has_field(request, "source") + has_field(request, "il") + has_field(request, "binary") != 1)
        refuse("a program takes one of \"source\", \"il\" and \"binary\"");
    if (has_field(request, "il")) {
        create_from_il(program, get_bytes(request, "il", REQUIRED));
    } else if (has_field(request, "source")) {
        Bytes source = get_bytes(request, "source", REQUIRED);
        const char *text = scratch_copy(source); // A length of 0 means "up to the null".
        CL_CREATE(program->program, clCreateProgramWithSource, cl.context, 1, &text, &source.size);
    } else {
        Bytes binary = get_bytes(request, "binary", REQUIRED);
        const unsigned char *data = scratch_copy(binary);
        cl_int status = 0;
        CL_CREATE(program->program, clCreateProgramWithBinary, cl.context, 1, &cl.device,
                  &binary.size, &data, &status);
        check("clCreateProgramWithBinary", status);
    }
}

// Empty if the driver will not give it: the build's own result matters more.
static const char *build_log(cl_program program) {
    size_t size = 0;
    if (CL_TRY(clGetProgramBuildInfo, program, cl.device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) ||
        !size)
        return "";
    char *log = scratch(size, 1);
    return CL_TRY(clGetProgramBuildInfo, program, cl.device, CL_PROGRAM_BUILD_LOG, size, log, NULL)
               ? ""
               : log;
}

static const char *kernel_names(cl_program program) {
    size_t size = 0;
    CL(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size);
    char *names = scratch(size, 1);
    if (size)
        CL(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES, size, names, NULL);
    return names;
}

void opencl_program(Record request) {
    const char *options = get_text(request, "options", OPTIONAL);
    ClObject *program = opencl_object(request, PROGRAM);
    create(request, program);
    // Some drivers log "Pass" for a failed build, so only the return code counts.
    cl_int code = CL_TRY(clBuildProgram, program->program, 1, &cl.device, options, NULL, NULL);
    const char *log = build_log(program->program);
    if (code)
        fail_with_log("clBuildProgram", code, log);
    put_text("log", log);
    put_text("kernels", kernel_names(program->program));
}

#define WORKGROUP_INFO(kernel, name, value)                                                        \
    CL(clGetKernelWorkGroupInfo, kernel, cl.device, name, sizeof value, &value, NULL)

static void put_kernel_facts(cl_kernel kernel) {
    cl_uint arguments = 0;
    size_t max_workgroup = 0, multiple = 0, required[3] = {0};
    cl_ulong local_memory = 0, private_memory = 0;
    CL(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS, sizeof arguments, &arguments, NULL);
    WORKGROUP_INFO(kernel, CL_KERNEL_WORK_GROUP_SIZE, max_workgroup);
    WORKGROUP_INFO(kernel, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, required);
    WORKGROUP_INFO(kernel, CL_KERNEL_LOCAL_MEM_SIZE, local_memory);
    WORKGROUP_INFO(kernel, CL_KERNEL_PRIVATE_MEM_SIZE, private_memory);
    WORKGROUP_INFO(kernel, CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE, multiple);
    put_int("arguments", arguments);
    put_int("max_workgroup", (int64_t)max_workgroup);
    put_numbers("required_local", (uint64_t[]){required[0], required[1], required[2]}, 3);
    put_int("local_memory", (int64_t)local_memory);
    put_int("private_memory", (int64_t)private_memory);
    put_int("preferred_multiple", (int64_t)multiple);
}

void opencl_kernel(Record request) {
    ClObject *program = object_get(request, "program", PROGRAM);
    const char *name = get_text(request, "name", REQUIRED);
    ClObject *kernel = opencl_object(request, KERNEL);
    object_hold(&kernel->base, &program->base);
    CL_CREATE(kernel->kernel, clCreateKernel, program->program, name);
    put_kernel_facts(kernel->kernel);
}

void opencl_subgroup(Record request) {
    ClObject *kernel = object_get(request, "id", KERNEL);
    const uint64_t *given = get_triple(request, "local", UINT32_MAX);
    size_t local[3] = {(size_t)given[0], (size_t)given[1], (size_t)given[2]}, size = 0;
    // The call's error only says that the device has no subgroups.
    if (cl.clGetKernelSubGroupInfo)
        CL_TRY(clGetKernelSubGroupInfo, kernel->kernel, cl.device,
               CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, sizeof local, local, sizeof size, &size,
               NULL);
    put_int("size", (int64_t)size);
}

void opencl_binary(Record request) {
    ClObject *program = object_get(request, "id", PROGRAM);
    size_t size = 0;
    CL(clGetProgramInfo, program->program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    uint8_t *data = scratch(size, 1);
    if (size)
        CL(clGetProgramInfo, program->program, CL_PROGRAM_BINARIES, sizeof data, &data, NULL);
    put_last("data", 'b', (Bytes){data, size});
}

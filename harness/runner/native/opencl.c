// Finding an OpenCL driver and its devices, and opening one.
#include "opencl.h"
#include "json.h"

#ifdef __ANDROID__
// A bare name is sought only where the linker's namespace allows, so full paths follow.
#define VENDOR(name) name ":/vendor/" ANDROID_LIB "/" name ":"
// clang-format off
#define LIBRARIES \
    VENDOR("libOpenCL.so") \
    VENDOR("libOpenCL-pixel.so") \
    VENDOR("libOpenCL-car.so") \
    "/system/vendor/" ANDROID_LIB "/libOpenCL.so:" \
    VENDOR("libOpenCL_adreno.so") \
    "/vendor/" ANDROID_LIB "/egl/libGLES_mali.so:" \
    VENDOR("libGLES_mali.so") \
    VENDOR("libmali.so") \
    VENDOR("libPVROCL.so")
// clang-format on
#else
#define LIBRARIES                                                                                  \
    "libOpenCL.so.1:libOpenCL.so:libmali.so.1:libmali.so:libMali.so:libPVROCL.so.1:libPVROCL.so"
#endif

typedef struct {
    cl_platform_id platform;
    cl_device_id device;
} Device;
typedef enum {
    OF_PLATFORM,
    OF_DEVICE
} Owner;

static Device *devices;
static size_t device_count;

static bool resolve(void *library) {
    // Pixel's library hands out the entry points itself, once it has been switched on.
    void (*enable)(void) = (void (*)(void))dlsym(library, "enableOpenCL");
    void *(*pointer)(const char *) = (void *(*)(const char *))dlsym(library, "loadOpenCLPointer");
    if (enable) {
        announce("enableOpenCL");
        enable();
    }
#define RESOLVE(result, name, parameters)                                                          \
    cl.name = (result(*) parameters)(pointer ? pointer(#name) : NULL);                             \
    if (!cl.name)                                                                                  \
        cl.name = (result(*) parameters)dlsym(library, #name);
#define REQUIRE(result, name, parameters)                                                          \
    if (!cl.name)                                                                                  \
        return note_missing_function(#name);
    OPENCL_FUNCTIONS(RESOLVE)
    OPENCL_OPTIONAL_FUNCTIONS(RESOLVE)
    OPENCL_FUNCTIONS(REQUIRE)
    return true;
}

static void add_devices(cl_platform_id platform) {
    cl_uint count = 0;
    cl_int code = CL_TRY(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
    cl_device_id *ids = scratch(code ? 0 : count, sizeof *ids);
    if (!code && count)
        code = CL_TRY(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count, ids, NULL);
    if (code || !count) {
        note_tried("clGetDeviceIDs", code);
        return;
    }
    Device *all = allocate(device_count + count, sizeof *all);
    for (size_t i = 0; i < device_count; i++)
        all[i] = devices[i];
    for (size_t i = 0; i < count; i++)
        all[device_count++] = (Device){platform, ids[i]};
    free(devices);
    devices = all;
}

static bool adopt(void *library) {
    device_count = 0;
    if (!resolve(library))
        return false;
    cl_uint count = 0;
    cl_int code = CL_TRY(clGetPlatformIDs, 0, NULL, &count);
    cl_platform_id *platforms = scratch(code ? 0 : count, sizeof *platforms);
    if (!code && count)
        code = CL_TRY(clGetPlatformIDs, count, platforms, NULL);
    if (code || !count)
        return note_tried("clGetPlatformIDs", code);
    for (size_t i = 0; i < count; i++)
        add_devices(platforms[i]);
    return device_count;
}

static cl_int ask(Device device, Owner owner, cl_uint name, size_t size, void *value,
                  size_t *needed) {
    return owner == OF_DEVICE
               ? CL_TRY(clGetDeviceInfo, device.device, name, size, value, needed)
               : CL_TRY(clGetPlatformInfo, device.platform, name, size, value, needed);
}

// `data` is null if the driver refuses the parameter.
static Bytes info(Device device, Owner owner, cl_uint name) {
    size_t size = 0;
    if (ask(device, owner, name, 0, NULL, &size) || size > MAX_FRAME)
        return (Bytes){0};
    uint8_t *value = scratch(size, 1);
    return size && ask(device, owner, name, size, value, NULL) ? (Bytes){0} : (Bytes){value, size};
}

static void put_info(const char *field, Device device, Owner owner, Numbers names) {
    size_t list = open_list(field);
    for (size_t i = 0; i < names.count; i++) {
        Bytes value = info(device, owner, (cl_uint)at_most(names.at[i], UINT32_MAX, field));
        if (!value.data)
            continue;
        size_t record = open_record();
        put_int("name", (int64_t)names.at[i]);
        put_bytes("data", value.data, value.size);
        close_mark(record);
    }
    close_mark(list);
}

static void put_devices(Record request) {
    Numbers platform_info = get_numbers(request, "platform_info", REQUIRED);
    Numbers device_info = get_numbers(request, "device_info", REQUIRED);
    size_t list = open_list("devices");
    for (size_t i = 0; i < device_count; i++) {
        size_t record = open_record();
        put_info("platform", devices[i], OF_PLATFORM, platform_info);
        put_info("device", devices[i], OF_DEVICE, device_info);
        close_mark(record);
    }
    close_mark(list);
}

static void probe_devices(void) {
#define FACT(owner, name, is_text)                                                                 \
    {                                                                                              \
        #name, owner, name, is_text                                                                \
    }
    static const struct {
        const char *label;
        Owner owner;
        cl_uint name;
        bool is_text;
    } facts[] = {
        FACT(OF_PLATFORM, CL_PLATFORM_NAME, true),
        FACT(OF_PLATFORM, CL_PLATFORM_VERSION, true),
        FACT(OF_DEVICE, CL_DEVICE_NAME, true),
        FACT(OF_DEVICE, CL_DEVICE_VENDOR, true),
        FACT(OF_DEVICE, CL_DEVICE_VERSION, true),
        FACT(OF_DEVICE, CL_DRIVER_VERSION, true),
        FACT(OF_DEVICE, CL_DEVICE_TYPE, false),
        FACT(OF_DEVICE, CL_DEVICE_GLOBAL_MEM_SIZE, false),
        FACT(OF_DEVICE, CL_DEVICE_MAX_MEM_ALLOC_SIZE, false),
        FACT(OF_DEVICE, CL_DEVICE_EXTENSIONS, true),
    };
    for (size_t i = 0; i < device_count; i++) {
        json_open(NULL, '{');
        for (size_t j = 0; j < COUNT(facts); j++) {
            Bytes value = info(devices[i], facts[j].owner, facts[j].name);
            if (value.data && facts[j].is_text)
                json_text(facts[j].label, (const char *)value.data);
            else if (value.size == sizeof(int64_t))
                json_int(facts[j].label, *(const int64_t *)value.data);
        }
        json_close();
    }
}

static void close_context(void) {
    objects_clear();
    if (cl.profiling_queue)
        CL_TRY(clReleaseCommandQueue, cl.profiling_queue);
    if (cl.queue)
        CL_TRY(clReleaseCommandQueue, cl.queue);
    if (cl.context)
        CL_TRY(clReleaseContext, cl.context);
    cl.profiling_queue = cl.queue = NULL;
    cl.context = NULL;
}

static void open_context(Record request) {
    size_t index = get_size(request, "device", REQUIRED);
    Numbers extra = get_numbers(request, "properties", OPTIONAL);
    if (index >= device_count)
        refuse("there is no device %zu", index);
    if (extra.count % 2)
        refuse("\"properties\" must be pairs");
    cl_context_properties *properties = scratch(extra.count + 3, sizeof *properties);
    properties[0] = CL_CONTEXT_PLATFORM;
    properties[1] = (cl_context_properties)devices[index].platform;
    for (size_t i = 0; i < extra.count; i++)
        properties[2 + i] = (cl_context_properties)at_most(extra.at[i], SIZE_MAX, "properties");
    close_context();
    cl.platform = devices[index].platform;
    cl.device = devices[index].device;
    CL_CREATE(cl.context, clCreateContext, properties, 1, &cl.device, NULL, NULL);
    CL_CREATE(cl.queue, clCreateCommandQueue, cl.context, cl.device, 0);
}

static bool is_open(void) {
    return cl.queue;
}

static const Op ops[] = {
    {"open", open_context, false},
    {"formats", opencl_formats, true},
    {"buffer", opencl_buffer, true},
    {"view", opencl_view, true},
    {"image", opencl_image, true},
    {"sampler", opencl_sampler, true},
    {"fill", opencl_fill, true},
    {"write", opencl_write, true},
    {"read", opencl_read, true},
    {"program", opencl_program, true},
    {"kernel", opencl_kernel, true},
    {"binary", opencl_binary, true},
    {"dispatch", opencl_dispatch, true},
    {"subgroup", opencl_subgroup, true},
    {0},
};

const Api opencl_api = {
    .name = "opencl",
    .variable = "HARNESS_OPENCL_LIBRARY",
    .libraries = LIBRARIES,
    .adopt = adopt,
    .put_devices = put_devices,
    .probe_devices = probe_devices,
    .is_open = is_open,
    .ops = ops,
};

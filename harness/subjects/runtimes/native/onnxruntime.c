// ONNX Runtime. The declarations follow onnxruntime_c_api.h.
#include "model.h"

#define RELEASES "ONNX Runtime 1.12 and later"
// A library serves every earlier version of its table of functions. 12 is the first with all ours.
#define API_VERSION 12

#define LOG_VERBOSE 0
#define LOG_WARNING 2
#define DEVICE_ALLOCATOR 0
#define MEMORY_DEFAULT 0

static const char *const type_names[] = {
    [1] = "float32",  [2] = "uint8",    [3] = "int8",    [4] = "uint16",
    [5] = "int16",    [6] = "int32",    [7] = "int64",   [9] = "bool",
    [10] = "float16", [11] = "float64", [12] = "uint32", [13] = "uint64",
};
static const Types types = {type_names, COUNT(type_names)};

typedef struct {
    void *const *(*GetApi)(uint32_t);
    const char *(*GetVersionString)(void);
} ApiBase;

typedef void Logger(void *, int, const char *, const char *, const char *, const char *);
typedef const char *const *Names;

// Each with its place in struct OrtApi. A result of type Handle is an OrtStatus, null for success.
#define FUNCTIONS(F)                                                                               \
    F(2, const char *, GetErrorMessage, Handle)                                                    \
    F(4, Handle, CreateEnvWithCustomLogger, Logger *, void *, int, const char *, Handle *)         \
    F(6, Handle, DisableTelemetryEvents, Handle)                                                   \
    F(7, Handle, CreateSession, Handle, const char *, Handle, Handle *)                            \
    F(9, Handle, Run, Handle, Handle, Names, const Handle *, size_t, Names, size_t, Handle *)      \
    F(10, Handle, CreateSessionOptions, Handle *)                                                  \
    F(22, Handle, SetSessionLogSeverityLevel, Handle, int)                                         \
    F(30, Handle, SessionGetInputCount, Handle, size_t *)                                          \
    F(31, Handle, SessionGetOutputCount, Handle, size_t *)                                         \
    F(36, Handle, SessionGetInputName, Handle, size_t, Handle, const char **)                      \
    F(37, Handle, SessionGetOutputName, Handle, size_t, Handle, const char **)                     \
    F(49, Handle, CreateTensorWithDataAsOrtValue, Handle, void *, size_t, const int64_t *, size_t, \
      int, Handle *)                                                                               \
    F(50, Handle, IsTensor, Handle, int *)                                                         \
    F(51, Handle, GetTensorMutableData, Handle, void **)                                           \
    F(60, Handle, GetTensorElementType, Handle, int *)                                             \
    F(61, Handle, GetDimensionsCount, Handle, size_t *)                                            \
    F(62, Handle, GetDimensions, Handle, int64_t *, size_t)                                        \
    F(65, Handle, GetTensorTypeAndShape, Handle, Handle *)                                         \
    F(69, Handle, CreateCpuMemoryInfo, int, int, Handle *)                                         \
    F(78, Handle, GetAllocatorWithDefaultOptions, Handle *)                                        \
    F(92, void, ReleaseEnv, Handle)                                                                \
    F(95, void, ReleaseSession, Handle)                                                            \
    F(96, void, ReleaseValue, Handle)                                                              \
    F(99, void, ReleaseTensorTypeAndShapeInfo, Handle)                                             \
    F(125, Handle, GetAvailableProviders, Names *, int *)                                          \
    F(216, Handle, SessionOptionsAppendExecutionProvider, Handle, const char *, Names, Names,      \
      size_t)

#define DECLARE_ENTRY(place, result, name, ...) static result (*name)(__VA_ARGS__);
#define FIND_ENTRY(place, result, name, ...) name = table[place];
#define CALL(function, ...) check(#function, function(__VA_ARGS__))

FUNCTIONS(DECLARE_ENTRY)

static Handle environment, session;
static const char **input_names, **output_names;
static Handle *input_values, *output_values;

static void check(const char *function, Handle status) {
    if (status)
        fail("%s failed: %s", function, GetErrorMessage(status));
}

// On Android the library's own logger writes to logcat alone.
static void log_line(void *unused, int severity, const char *category, const char *id,
                     const char *place, const char *message) {
    (void)unused;
    size_t size = strlen(category) + strlen(id) + strlen(place) + strlen(message) + 16;
    char *line = allocate(size, 1);
    char letter = severity >= 0 && severity < 5 ? "VIWEF"[severity] : '?';
    snprintf(line, size, "[%c:%s:%s, %s] %s\n", letter, category, id, place, message);
    fputs(line, stderr);
    free(line);
}

static bool has_webgpu(void) {
    Names providers;
    int count;
    CALL(GetAvailableProviders, &providers, &count);
    for (int i = 0; i < count; i++) {
        if (!strcmp(providers[i], "WebGpuExecutionProvider"))
            return true;
    }
    return false;
}

static void load(const Options *options) {
    Handle library = open_library(options->library);
    const ApiBase *(*get_base)(void) = need_symbol(library, "OrtGetApiBase", RELEASES);
    const char *version = get_base()->GetVersionString();
    void *const *table = get_base()->GetApi(API_VERSION);
    if (!table)
        cannot_try("ONNX Runtime %s has no version %d of the C API. The harness runs " RELEASES,
                   version, API_VERSION);
    FUNCTIONS(FIND_ENTRY)
    if (options->backend != BACKEND_CPU && options->backend != BACKEND_VULKAN)
        cannot_try("ONNX Runtime reaches the GPU through Vulkan only");
    if (options->backend == BACKEND_VULKAN && !has_webgpu())
        cannot_try("this build of ONNX Runtime %s has no WebGPU provider, so it cannot use the GPU",
                   version);
    CALL(CreateEnvWithCustomLogger, log_line, NULL, LOG_WARNING, "", &environment);
    CALL(DisableTelemetryEvents, environment);
}

// It has no choice of precision: a model's own types decide.
static void compile(const Options *options, const Tensors *inputs) {
    (void)inputs;
    Handle settings;
    CALL(CreateSessionOptions, &settings);
    if (options->placement)
        CALL(SetSessionLogSeverityLevel, settings, LOG_VERBOSE);
    if (options->backend == BACKEND_VULKAN)
        CALL(SessionOptionsAppendExecutionProvider, settings, "WebGPU", NULL, NULL, 0);
    CALL(CreateSession, environment, options->model, settings, &session);
}

static void allocate_values(const Tensors *inputs, Tensors *outputs) {
    Handle allocator, memory;
    size_t count;
    CALL(GetAllocatorWithDefaultOptions, &allocator);
    CALL(CreateCpuMemoryInfo, DEVICE_ALLOCATOR, MEMORY_DEFAULT, &memory);

    CALL(SessionGetInputCount, session, &count);
    input_names = allocate(count, sizeof *input_names);
    input_values = allocate(count, sizeof(Handle));
    for (size_t i = 0; i < count; i++)
        CALL(SessionGetInputName, session, i, allocator, &input_names[i]);
    const Tensor **sources = match_inputs(inputs, input_names, count);
    for (size_t i = 0; i < count; i++) {
        const Tensor *input = sources[i];
        CALL(CreateTensorWithDataAsOrtValue, memory, input->data, input->size, input->shape,
             input->rank, type_code(types, input), &input_values[i]);
    }

    CALL(SessionGetOutputCount, session, &outputs->count);
    outputs->items = allocate(outputs->count, sizeof(Tensor));
    output_names = allocate(outputs->count, sizeof *output_names);
    output_values = allocate(outputs->count, sizeof(Handle));
    for (size_t i = 0; i < outputs->count; i++) {
        CALL(SessionGetOutputName, session, i, allocator, &output_names[i]);
        outputs->items[i].name = output_names[i];
    }
}

static void read_output(Handle value, Tensor *output) {
    Handle info;
    int is_tensor, type;
    void *data;
    CALL(IsTensor, value, &is_tensor);
    if (!is_tensor)
        cannot_try("the output \"%s\" is a sequence or a map, which is not compared", output->name);
    CALL(GetTensorTypeAndShape, value, &info);
    CALL(GetTensorElementType, info, &type);
    CALL(GetDimensionsCount, info, &output->rank);
    if (output->rank > MAX_RANK)
        cannot_try("the output \"%s\" has over %d dimensions", output->name, MAX_RANK);
    CALL(GetDimensions, info, output->shape, output->rank);
    ReleaseTensorTypeAndShapeInfo(info);
    prepare_output(output, types, type);
    CALL(GetTensorMutableData, value, &data);
    if (output->size)
        memcpy(output->data, data, output->size);
}

static void infer(const Tensors *inputs, Tensors *outputs) {
    CALL(Run, session, NULL, input_names, input_values, inputs->count, output_names, outputs->count,
         output_values);
    for (size_t i = 0; i < outputs->count; i++) {
        read_output(output_values[i], &outputs->items[i]);
        ReleaseValue(output_values[i]);
        output_values[i] = NULL;
    }
}

static void release(void) {
    ReleaseSession(session);
    ReleaseEnv(environment);
}

const Runtime onnxruntime = {"onnxruntime", load, compile, allocate_values, infer, release};

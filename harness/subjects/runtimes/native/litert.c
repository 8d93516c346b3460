// LiteRT's compiled model. The declarations follow litert/c/*.h.
#include "model.h"

#define RELEASES "LiteRT 2.1 to 2.4"
#define ABI_MAJOR 1

#define ACCELERATOR_CPU 1
#define ACCELERATOR_GPU 2
#define PRECISION_FP16 1
#define PRECISION_FP32 2
#define FOR_READING 0
#define FOR_WRITING 1
#define LAYOUT_MAX_RANK 8

static const int gpu_backends[] = {[BACKEND_OPENCL] = 1, [BACKEND_VULKAN] = 2, [BACKEND_GLES] = 3};

typedef struct {
    unsigned rank : 7;
    unsigned has_strides : 1;
    int32_t dimensions[LAYOUT_MAX_RANK];
    uint32_t strides[LAYOUT_MAX_RANK];
} Layout;

typedef struct {
    int element_type;
    Layout layout;
} TensorType;

#define FUNCTIONS(F)                                                                               \
    F(int, LiteRtCreateEnvironment, int, const void *, Handle *)                                   \
    F(int, LiteRtCreateOptions, Handle *)                                                          \
    F(int, LiteRtSetOptionsHardwareAccelerators, Handle, int)                                      \
    F(int, LiteRtCreateOpaqueOptions, const char *, void *, void (*)(void *), Handle *)            \
    F(int, LiteRtAddOpaqueOptions, Handle, Handle)                                                 \
    F(int, LiteRtCreateCompiledModel, Handle, Handle, Handle, Handle *)                            \
    F(int, LiteRtGetModelSignature, Handle, size_t, Handle *)                                      \
    F(int, LiteRtGetNumSignatureInputs, Handle, size_t *)                                          \
    F(int, LiteRtGetNumSignatureOutputs, Handle, size_t *)                                         \
    F(int, LiteRtGetSignatureInputName, Handle, size_t, const char **)                             \
    F(int, LiteRtGetSignatureOutputName, Handle, size_t, const char **)                            \
    F(int, LiteRtGetSignatureInputTensorByIndex, Handle, size_t, Handle *)                         \
    F(int, LiteRtGetSignatureOutputTensorByIndex, Handle, size_t, Handle *)                        \
    F(int, LiteRtGetRankedTensorType, Handle, TensorType *)                                        \
    F(int, LiteRtCompiledModelResizeInputTensor, Handle, size_t, size_t, const int *, size_t)      \
    F(int, LiteRtGetCompiledModelInputTensorLayout, Handle, size_t, size_t, Layout *)              \
    F(int, LiteRtGetCompiledModelOutputTensorLayouts, Handle, size_t, size_t, Layout *, bool)      \
    F(int, LiteRtGetCompiledModelInputBufferRequirements, Handle, size_t, size_t, Handle *)        \
    F(int, LiteRtGetCompiledModelOutputBufferRequirements, Handle, size_t, size_t, Handle *)       \
    F(int, LiteRtCreateManagedTensorBufferFromRequirements, Handle, const TensorType *, Handle,    \
      Handle *)                                                                                    \
    F(int, LiteRtGetTensorBufferPackedSize, Handle, size_t *)                                      \
    F(int, LiteRtLockTensorBuffer, Handle, void **, int)                                           \
    F(int, LiteRtUnlockTensorBuffer, Handle)                                                       \
    F(void, LiteRtDestroyTensorBuffer, Handle)                                                     \
    F(void, LiteRtDestroyCompiledModel, Handle)                                                    \
    F(void, LiteRtDestroyEnvironment, Handle)                                                      \
    F(int, LiteRtRunCompiledModel, Handle, size_t, size_t, Handle *, size_t, Handle *)

// Until 2.1.2 the GPU's options were set by calls. Since then they are TOML text.
#define GPU_OPTION_FUNCTIONS(F)                                                                    \
    F(int, LiteRtCreateGpuOptions, Handle *)                                                       \
    F(int, LiteRtSetGpuOptionsGpuBackend, Handle, int)                                             \
    F(int, LiteRtSetGpuAcceleratorCompilationOptionsPrecision, Handle, int)

FUNCTIONS(DECLARE_FUNCTION)
GPU_OPTION_FUNCTIONS(DECLARE_FUNCTION)

#define CALL(function, ...) check(#function, function(__VA_ARGS__))

static Handle library, environment, signature, compiled;
static const Tensor **sources;
static Handle *input_buffers, *output_buffers; // Each list ends in null.

// The library has printed its reason. It does not export the function that names a status.
static void check(const char *function, int status) {
    if (status)
        fail("%s failed with status %d", function, status);
}

static void load(const Options *options) {
    library = open_library(options->library);
    int (*get_abi_version)(const char **) = dlsym(library, "LiteRtGetRuntimeAbiVersion");
    const char *abi;
    if (get_abi_version && !get_abi_version(&abi) && strtoll(abi, NULL, 10) > ABI_MAJOR)
        cannot_try("the runtime's library is too new: its ABI is %s. The harness runs " RELEASES,
                   abi);
    FUNCTIONS(FIND_FUNCTION)
    if (dlsym(library, "LiteRtCreateGpuOptions")) {
        GPU_OPTION_FUNCTIONS(FIND_FUNCTION)
    }
    CALL(LiteRtCreateEnvironment, 0, NULL, &environment);
}

static Handle read_model(const char *path) {
    Handle model;
    void *create = need_symbol(library, "LiteRtCreateModelFromFile", RELEASES);
    // 2.1.6 put the environment before the other parameters, and added the function for an fd.
    int status;
    if (dlsym(library, "LiteRtCreateModelFromFd"))
        status = ((int (*)(Handle, const char *, Handle *))create)(environment, path, &model);
    else
        status = ((int (*)(const char *, Handle *))create)(path, &model);
    if (status)
        cannot_try("this LiteRT cannot read the model (status %d)", status);
    return model;
}

static Handle gpu_options(const Options *options) {
    int backend = gpu_backends[options->backend];
    int precision = options->fp32 ? PRECISION_FP32 : PRECISION_FP16;
    Handle gpu;
    if (LiteRtCreateGpuOptions) {
        CALL(LiteRtCreateGpuOptions, &gpu);
        CALL(LiteRtSetGpuOptionsGpuBackend, gpu, backend);
        CALL(LiteRtSetGpuAcceleratorCompilationOptionsPrecision, gpu, precision);
    } else {
        char *toml = allocate(64, 1);
        snprintf(toml, 64, "precision = %d\nbackend = %d\n", precision, backend);
        CALL(LiteRtCreateOpaqueOptions, "gpu_options", toml, free, &gpu);
    }
    return gpu;
}

static void compile(const Options *options, const Tensors *inputs) {
    (void)inputs;
    Handle model = read_model(options->model), settings;
    int accelerators = ACCELERATOR_CPU;
    CALL(LiteRtCreateOptions, &settings);
    if (options->backend != BACKEND_CPU) {
        accelerators |= ACCELERATOR_GPU;
        CALL(LiteRtAddOpaqueOptions, settings, gpu_options(options));
    }
    CALL(LiteRtSetOptionsHardwareAccelerators, settings, accelerators);
    CALL(LiteRtCreateCompiledModel, environment, model, settings, &compiled);
    CALL(LiteRtGetModelSignature, model, 0, &signature);
}

// Returns whether the input's shape differs from the one that the model was saved with.
static bool resize_input(size_t index, const Tensor *input) {
    if (input->rank > LAYOUT_MAX_RANK)
        cannot_try("the input \"%s\" has more dimensions than LiteRT takes", input->name);
    Layout layout;
    CALL(LiteRtGetCompiledModelInputTensorLayout, compiled, 0, index, &layout);
    int dimensions[LAYOUT_MAX_RANK];
    bool differs = layout.rank != input->rank;
    for (size_t i = 0; i < input->rank; i++) {
        dimensions[i] = (int)input->shape[i];
        differs = differs || dimensions[i] != layout.dimensions[i];
    }
    if (differs)
        CALL(LiteRtCompiledModelResizeInputTensor, compiled, 0, index, dimensions, input->rank);
    return differs;
}

static Handle create_buffer(const TensorType *type, Handle requirements, size_t *size) {
    Handle buffer;
    CALL(LiteRtCreateManagedTensorBufferFromRequirements, environment, type, requirements, &buffer);
    CALL(LiteRtGetTensorBufferPackedSize, buffer, size);
    return buffer;
}

static Handle create_input(size_t index, const Tensor *input) {
    Handle tensor, requirements;
    TensorType type;
    size_t size;
    CALL(LiteRtGetSignatureInputTensorByIndex, signature, index, &tensor);
    CALL(LiteRtGetRankedTensorType, tensor, &type);
    CALL(LiteRtGetCompiledModelInputTensorLayout, compiled, 0, index, &type.layout);
    CALL(LiteRtGetCompiledModelInputBufferRequirements, compiled, 0, index, &requirements);
    Handle buffer = create_buffer(&type, requirements, &size);
    check_input(input, tflite_types, type.element_type, size);
    return buffer;
}

static Handle create_output(size_t index, const Layout *layout, Tensor *output) {
    Handle tensor, requirements;
    TensorType type;
    size_t size;
    CALL(LiteRtGetSignatureOutputName, signature, index, &output->name);
    CALL(LiteRtGetSignatureOutputTensorByIndex, signature, index, &tensor);
    CALL(LiteRtGetRankedTensorType, tensor, &type);
    type.layout = *layout;
    output->rank = layout->rank;
    for (size_t i = 0; i < output->rank; i++)
        output->shape[i] = layout->dimensions[i];
    prepare_output(output, tflite_types, type.element_type);
    CALL(LiteRtGetCompiledModelOutputBufferRequirements, compiled, 0, index, &requirements);
    Handle buffer = create_buffer(&type, requirements, &size);
    if (size != output->size)
        cannot_try("LiteRT gives the output \"%s\" %zu bytes, and its shape needs %zu",
                   output->name, size, output->size);
    return buffer;
}

static void allocate_buffers(const Tensors *inputs, Tensors *outputs) {
    size_t count;
    CALL(LiteRtGetNumSignatureInputs, signature, &count);
    const char **names = allocate(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        CALL(LiteRtGetSignatureInputName, signature, i, &names[i]);
    sources = match_inputs(inputs, names, count);
    bool resized = false;
    for (size_t i = 0; i < count; i++)
        resized |= resize_input(i, sources[i]);

    CALL(LiteRtGetNumSignatureOutputs, signature, &outputs->count);
    Layout *layouts = allocate(outputs->count, sizeof *layouts);
    CALL(LiteRtGetCompiledModelOutputTensorLayouts, compiled, 0, outputs->count, layouts, resized);

    input_buffers = allocate(count + 1, sizeof(Handle));
    for (size_t i = 0; i < count; i++)
        input_buffers[i] = create_input(i, sources[i]);
    outputs->items = allocate(outputs->count, sizeof(Tensor));
    output_buffers = allocate(outputs->count + 1, sizeof(Handle));
    for (size_t i = 0; i < outputs->count; i++)
        output_buffers[i] = create_output(i, &layouts[i], &outputs->items[i]);
}

static void infer(const Tensors *inputs, Tensors *outputs) {
    void *memory;
    for (size_t i = 0; i < inputs->count; i++) {
        CALL(LiteRtLockTensorBuffer, input_buffers[i], &memory, FOR_WRITING);
        memcpy(memory, sources[i]->data, sources[i]->size);
        CALL(LiteRtUnlockTensorBuffer, input_buffers[i]);
    }
    CALL(LiteRtRunCompiledModel, compiled, 0, inputs->count, input_buffers, outputs->count,
         output_buffers);
    for (size_t i = 0; i < outputs->count; i++) {
        CALL(LiteRtLockTensorBuffer, output_buffers[i], &memory, FOR_READING);
        memcpy(outputs->items[i].data, memory, outputs->items[i].size);
        CALL(LiteRtUnlockTensorBuffer, output_buffers[i]);
    }
}

static void release(void) {
    for (Handle *buffer = input_buffers; *buffer; buffer++)
        LiteRtDestroyTensorBuffer(*buffer);
    for (Handle *buffer = output_buffers; *buffer; buffer++)
        LiteRtDestroyTensorBuffer(*buffer);
    LiteRtDestroyCompiledModel(compiled);
    LiteRtDestroyEnvironment(environment);
}

const Runtime litert = {"litert", load, compile, allocate_buffers, infer, release};

// TensorFlow Lite, which is also LiteRT 1, with its GPU delegate. The declarations follow c_api.h
// and delegates/gpu/delegate_options.h.
#include "model.h"

#define RELEASES "TensorFlow Lite 2.9 and later, and LiteRT 1"

#define PRIORITY_MAX_PRECISION 1
#define PRIORITY_MIN_LATENCY 2
#define PRIORITY_MIN_MEMORY 3
#define FLAG_CL_ONLY 2
#define FLAG_GL_ONLY 4

typedef struct {
    int32_t is_precision_loss_allowed;
    int32_t inference_preference;
    int32_t inference_priority[3];
    int64_t experimental_flags;
    int32_t max_delegated_partitions;
    // Releases and build flags add fields. The library fills in as many as it has.
    uint64_t later_fields[32];
} DelegateOptions;

#define FUNCTIONS(F)                                                                               \
    F(Handle, TfLiteModelCreateFromFile, const char *)                                             \
    F(Handle, TfLiteInterpreterOptionsCreate, void)                                                \
    F(Handle, TfLiteInterpreterCreate, Handle, Handle)                                             \
    F(int, TfLiteInterpreterModifyGraphWithDelegate, Handle, Handle)                               \
    F(int32_t, TfLiteInterpreterGetInputTensorCount, Handle)                                       \
    F(int32_t, TfLiteInterpreterGetOutputTensorCount, Handle)                                      \
    F(Handle, TfLiteInterpreterGetInputTensor, Handle, int32_t)                                    \
    F(Handle, TfLiteInterpreterGetOutputTensor, Handle, int32_t)                                   \
    F(int, TfLiteInterpreterResizeInputTensor, Handle, int32_t, const int *, int32_t)              \
    F(int, TfLiteInterpreterAllocateTensors, Handle)                                               \
    F(int, TfLiteInterpreterInvoke, Handle)                                                        \
    F(void, TfLiteInterpreterDelete, Handle)                                                       \
    F(const char *, TfLiteTensorName, Handle)                                                      \
    F(int, TfLiteTensorType, Handle)                                                               \
    F(int32_t, TfLiteTensorNumDims, Handle)                                                        \
    F(int32_t, TfLiteTensorDim, Handle, int32_t)                                                   \
    F(size_t, TfLiteTensorByteSize, Handle)                                                        \
    F(int, TfLiteTensorCopyFromBuffer, Handle, const void *, size_t)                               \
    F(int, TfLiteTensorCopyToBuffer, Handle, void *, size_t)

#define DELEGATE_FUNCTIONS(F)                                                                      \
    F(DelegateOptions, TfLiteGpuDelegateOptionsV2Default, void)                                    \
    F(void, TfLiteGpuDelegateV2Delete, Handle)                                                     \
    F(Handle, TfLiteGpuDelegateV2Create, const DelegateOptions *)

FUNCTIONS(DECLARE_FUNCTION)
DELEGATE_FUNCTIONS(DECLARE_FUNCTION)

#define CALL(function, ...) check(#function, function(__VA_ARGS__))

static Handle interpreter, delegate;
static const Tensor **sources;

// The library has printed its reason.
static void check(const char *function, int status) {
    if (status)
        fail("%s failed with status %d", function, status);
}

static void load(const Options *options) {
    Handle library = open_library(options->library);
    FUNCTIONS(FIND_FUNCTION)
    if (options->backend == BACKEND_CPU)
        return;
    if (options->backend == BACKEND_VULKAN)
        cannot_try("TensorFlow Lite reaches the GPU through OpenCL and GLES only");
    if (options->gpu_library)
        library = open_library(options->gpu_library);
    else if (!dlsym(library, "TfLiteGpuDelegateV2Create"))
        cannot_try("this TensorFlow Lite has no GPU delegate. Give the AAR or the library of the "
                   "delegate too: libtensorflowlite_gpu_jni.so");
    DELEGATE_FUNCTIONS(FIND_FUNCTION)
}

static void apply_delegate(const Options *options) {
    DelegateOptions settings = TfLiteGpuDelegateOptionsV2Default();
    // The default is full precision. These are the priorities that the Java API sets for fp16.
    if (!options->fp32) {
        settings.inference_priority[0] = PRIORITY_MIN_LATENCY;
        settings.inference_priority[1] = PRIORITY_MIN_MEMORY;
        settings.inference_priority[2] = PRIORITY_MAX_PRECISION;
    }
    // With neither flag the delegate takes GLES where OpenCL fails.
    settings.experimental_flags |= options->backend == BACKEND_GLES ? FLAG_GL_ONLY : FLAG_CL_ONLY;
    delegate = TfLiteGpuDelegateV2Create(&settings);
    if (!delegate)
        fail("TfLiteGpuDelegateV2Create failed");
    CALL(TfLiteInterpreterModifyGraphWithDelegate, interpreter, delegate);
}

static const char *name_of(Handle tensor) {
    const char *name = TfLiteTensorName(tensor);
    return name ? name : "";
}

static void resize_input(int32_t index, const Tensor *input) {
    Handle tensor = TfLiteInterpreterGetInputTensor(interpreter, index);
    int32_t rank = (int32_t)input->rank;
    int dimensions[MAX_RANK];
    bool differs = TfLiteTensorNumDims(tensor) != rank;
    for (int32_t i = 0; i < rank; i++) {
        dimensions[i] = (int)input->shape[i];
        differs = differs || dimensions[i] != TfLiteTensorDim(tensor, i);
    }
    if (differs)
        CALL(TfLiteInterpreterResizeInputTensor, interpreter, index, dimensions, rank);
}

static void compile(const Options *options, const Tensors *inputs) {
    Handle model = TfLiteModelCreateFromFile(options->model);
    if (!model)
        cannot_try("this TensorFlow Lite cannot read the model");
    interpreter = TfLiteInterpreterCreate(model, TfLiteInterpreterOptionsCreate());
    if (!interpreter)
        cannot_try("this TensorFlow Lite lacks an operator of the model, or its version");

    int32_t count = TfLiteInterpreterGetInputTensorCount(interpreter);
    const char **names = allocate((size_t)count, sizeof *names);
    for (int32_t i = 0; i < count; i++)
        names[i] = name_of(TfLiteInterpreterGetInputTensor(interpreter, i));
    sources = match_inputs(inputs, names, (size_t)count);
    // The delegate compiles for the shapes that it finds, so they are set first.
    for (int32_t i = 0; i < count; i++)
        resize_input(i, sources[i]);
    if (options->backend != BACKEND_CPU)
        apply_delegate(options);
}

static void allocate_tensors(const Tensors *inputs, Tensors *outputs) {
    CALL(TfLiteInterpreterAllocateTensors, interpreter);
    for (size_t i = 0; i < inputs->count; i++) {
        Handle tensor = TfLiteInterpreterGetInputTensor(interpreter, (int32_t)i);
        check_input(sources[i], tflite_types, TfLiteTensorType(tensor),
                    TfLiteTensorByteSize(tensor));
    }
    outputs->count = (size_t)TfLiteInterpreterGetOutputTensorCount(interpreter);
    outputs->items = allocate(outputs->count, sizeof(Tensor));
    for (size_t i = 0; i < outputs->count; i++)
        outputs->items[i].name = name_of(TfLiteInterpreterGetOutputTensor(interpreter, (int32_t)i));
}

// Some operators choose the shape of their output as they run.
static void read_output(Handle tensor, Tensor *output) {
    int32_t rank = TfLiteTensorNumDims(tensor);
    if (rank < 0 || rank > MAX_RANK)
        cannot_try("the output \"%s\" has %d dimensions", output->name, rank);
    output->rank = (size_t)rank;
    for (int32_t i = 0; i < rank; i++)
        output->shape[i] = TfLiteTensorDim(tensor, i);
    prepare_output(output, tflite_types, TfLiteTensorType(tensor));
    CALL(TfLiteTensorCopyToBuffer, tensor, output->data, output->size);
}

static void infer(const Tensors *inputs, Tensors *outputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        Handle tensor = TfLiteInterpreterGetInputTensor(interpreter, (int32_t)i);
        CALL(TfLiteTensorCopyFromBuffer, tensor, sources[i]->data, sources[i]->size);
    }
    CALL(TfLiteInterpreterInvoke, interpreter);
    for (size_t i = 0; i < outputs->count; i++)
        read_output(TfLiteInterpreterGetOutputTensor(interpreter, (int32_t)i), &outputs->items[i]);
}

static void release(void) {
    TfLiteInterpreterDelete(interpreter);
    if (delegate)
        TfLiteGpuDelegateV2Delete(delegate);
}

const Runtime tflite = {"tflite", load, compile, allocate_tensors, infer, release};

// Stands in for TensorFlow Lite and its GPU delegate, of which no registry has a Linux build. It
// runs nothing: the one output is the one input. Like an Android build, it reports to logcat alone.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char fields[64];
} DelegateOptions;

static int rank, shape[8];
static size_t size;
static char values[1 << 16];

#define RETURNS(function, value)                                                                   \
    intptr_t TfLite##function(void) {                                                              \
        return (intptr_t)(value);                                                                  \
    }
// clang-format off
RETURNS(ModelCreateFromFile, values) RETURNS(InterpreterOptionsCreate, values)
RETURNS(InterpreterCreate, values) RETURNS(InterpreterDelete, 0)
RETURNS(InterpreterGetInputTensorCount, 1) RETURNS(InterpreterGetInputTensor, values)
RETURNS(InterpreterGetOutputTensorCount, 1) RETURNS(InterpreterGetOutputTensor, values)
RETURNS(InterpreterAllocateTensors, 0) RETURNS(InterpreterInvoke, 0)
RETURNS(TensorName, "x") RETURNS(TensorType, 1) RETURNS(TensorNumDims, rank)
RETURNS(TensorByteSize, size) RETURNS(GpuDelegateV2Create, values) RETURNS(GpuDelegateV2Delete, 0)
RETURNS(InterpreterModifyGraphWithDelegate, system("log -t tflite 'Initialized OpenCL-based API.'"))

DelegateOptions TfLiteGpuDelegateOptionsV2Default(void) {
    return (DelegateOptions){0};
}
// clang-format on

int TfLiteInterpreterResizeInputTensor(void *interpreter, int index, const int *sizes, int count) {
    size = sizeof(float);
    for (rank = 0; rank < count; rank++) {
        shape[rank] = sizes[rank];
        size *= sizes[rank];
    }
    return size > sizeof values;
}

int TfLiteTensorDim(void *tensor, int axis) {
    return shape[axis];
}

int TfLiteTensorCopyFromBuffer(void *tensor, const void *data, size_t length) {
    memcpy(values, data, length);
    return 0;
}

int TfLiteTensorCopyToBuffer(void *tensor, void *data, size_t length) {
    memcpy(data, values, length);
    return 0;
}

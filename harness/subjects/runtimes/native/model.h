// The model runner: program.md over a runtime's C API. Each API has one file, with a Runtime.
#pragma once

#include "libc.h"

#define MAX_RANK 16

typedef void *Handle;

typedef enum {
    BACKEND_CPU,
    BACKEND_OPENCL,
    BACKEND_VULKAN,
    BACKEND_GLES,
} Backend;

typedef struct {
    const char *library;
    const char *gpu_library; // TFLite's delegate, where it is a file of its own.
    const char *model;
    Backend backend;
    bool fp32;
    bool placement;
} Options;

typedef struct {
    const char *type; // numpy's name for it.
    const char *name;
    size_t rank;
    int64_t shape[MAX_RANK];
    size_t size; // In bytes.
    void *data;
} Tensor;

typedef struct {
    size_t count;
    Tensor *items;
} Tensors;

// The steps in the order that they are taken. A step that fails ends the process.
typedef struct {
    const char *name;
    void (*load)(const Options *options);
    void (*compile)(const Options *options, const Tensors *inputs);
    // Gives the outputs their number and names.
    void (*allocate)(const Tensors *inputs, Tensors *outputs);
    // Writes the inputs, runs the model and reads the outputs back.
    void (*infer)(const Tensors *inputs, Tensors *outputs);
    // Stops the runtime's threads, which would otherwise meet its destructors at exit.
    void (*release)(void);
} Runtime;

extern const Runtime litert, litert_lm, llama, onnxruntime, tflite;

// report.c

double now_ms(void);

#define PRINTF __attribute__((format(printf, 1, 2)))

// A line that begins with "harness: ".
PRINTF void say(const char *format, ...);
// Exit 2: the model could not be tried, which says nothing of the GPU.
PRINTF _Noreturn void cannot_try(const char *format, ...);
// Exit 1: a call of the runtime failed.
PRINTF _Noreturn void fail(const char *format, ...);
// Zeroed, and never null.
void *allocate(size_t count, size_t size);

// symbols.c

Handle open_library(const char *path);
// `releases` completes the error for a missing symbol, as in "LiteRT 2.1 to 2.4".
void *need_symbol(Handle library, const char *name, const char *releases);

// For lists of functions in the form F(result, name, parameters...). FIND_FUNCTION takes the
// variable `library` and the macro RELEASES from where it is used.
#define DECLARE_FUNCTION(result, name, ...) static result (*name)(__VA_ARGS__);
#define FIND_FUNCTION(result, name, ...) name = need_symbol(library, #name, RELEASES);

// tensors.c

// numpy's names by a runtime's codes, with null for a type that numpy lacks.
typedef struct {
    const char *const *names;
    size_t count;
} Types;

// LiteRT kept TFLite's codes.
extern const Types tflite_types;

Tensors read_tensors(const char *path);
void write_tensors(const char *path, const Tensors *tensors);
// The given tensor for each of a model's inputs: by name if all are known, else by position.
const Tensor **match_inputs(const Tensors *inputs, const char *const *names, size_t count);
int type_code(Types types, const Tensor *tensor);
// Sets the type of an output whose shape is set, and makes room for its values.
void prepare_output(Tensor *output, Types types, int code);
// Refuses an input whose bytes the runtime would read as something else.
void check_input(const Tensor *input, Types types, int code, size_t size);

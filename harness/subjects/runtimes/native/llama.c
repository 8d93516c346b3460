// llama.cpp. The declarations follow llama.h and ggml-backend.h.
//
// An inference prefills a prompt in one batch, and then decodes a given continuation a token at a
// time, since the two take different kernels. Nothing is sampled, so every backend sees the same
// tokens. The outputs are the logits after the prompt, and after each token of the continuation.
#include "model.h"

#define RELEASES "llama.cpp of September 2025 and later"

#define LOG_DEBUG 1
#define LOG_ERROR 4

// Both are passed by value, and their fields change every few weeks. So only the first ones are
// named, and the rest is room for the library's defaults. It is aligned as the real ones are,
// which on 32-bit Arm decides the registers.
typedef struct {
    Handle *devices;
    Handle rest[255];
} ModelParams;

typedef struct {
    uint32_t n_ctx, n_batch;
    Handle rest[255];
} ContextParams;

typedef struct {
    int32_t n_tokens;
    int32_t *token;
    float *embd;
    int32_t *pos, *n_seq_id, **seq_id;
    int8_t *logits;
} Batch;

typedef void Logger(int level, const char *text, void *user);

#define FUNCTIONS(F)                                                                               \
    F(size_t, ggml_backend_reg_count, void)                                                        \
    F(void, ggml_backend_load_all_from_path, const char *)                                         \
    F(size_t, ggml_backend_dev_count, void)                                                        \
    F(Handle, ggml_backend_dev_get, size_t)                                                        \
    F(const char *, ggml_backend_dev_name, Handle)                                                 \
    F(const char *, ggml_backend_dev_description, Handle)                                          \
    F(void, llama_log_set, Logger *, void *)                                                       \
    F(void, llama_backend_init, void)                                                              \
    F(ModelParams, llama_model_default_params, void)                                               \
    F(ContextParams, llama_context_default_params, void)                                           \
    F(Handle, llama_model_load_from_file, const char *, ModelParams)                               \
    F(Handle, llama_init_from_model, Handle, ContextParams)                                        \
    F(bool, llama_model_has_encoder, Handle)                                                       \
    F(Handle, llama_model_get_vocab, Handle)                                                       \
    F(int32_t, llama_vocab_n_tokens, Handle)                                                       \
    F(Handle, llama_get_memory, Handle)                                                            \
    F(void, llama_memory_clear, Handle, bool)                                                      \
    F(int32_t, llama_decode, Handle, Batch)                                                        \
    F(float *, llama_get_logits_ith, Handle, int32_t)                                              \
    F(void, llama_free, Handle)                                                                    \
    F(void, llama_model_free, Handle)

FUNCTIONS(DECLARE_FUNCTION)

static const char *const logit_type = "float32";

static Handle devices[2], model, context;
static const Tensor *prompt, *continuation, *positions;
static size_t vocabulary;
static char first_error[512];
// The scheduler's splits in the first inference: a line for each, with its operators.
static char splits[1 << 20];
static size_t splits_size;
static bool inferring;

static void add_to_splits(const char *format, const char *word) {
    size_t room = sizeof splits - splits_size;
    size_t size = (size_t)snprintf(splits + splits_size, room, format, word);
    if (size >= room)
        cannot_try("the model has too many operators to list");
    splits_size += size;
}

// The scheduler's own list takes megabytes, and covers trial graphs that never run.
static void on_log(int level, const char *text, void *user) {
    (void)user;
    if (level == LOG_ERROR && !first_error[0])
        snprintf(first_error, sizeof first_error, "%s", text);
    if (level != LOG_DEBUG)
        fputs(text, stderr);
    else if (inferring && !strncmp(text, "\n## SPLIT #", 11))
        add_to_splits("\nharness: split %s", text + 10);
    else if (inferring && !strncmp(text, "node #", 6) && strchr(text, '('))
        add_to_splits(" %.10s", strchr(text, '(') + 1);
}

static void load(const Options *options) {
    if (options->placement)
        setenv("GGML_SCHED_DEBUG", "2", 1);
    Handle library = open_library(options->library);
    FUNCTIONS(FIND_FUNCTION)
    // It came when every layer began to go to the GPU by default.
    need_symbol(library, "llama_flash_attn_type_name", RELEASES);
    llama_log_set(on_log, NULL);
    // A build with GGML_BACKEND_DL links to no backend.
    if (!ggml_backend_reg_count())
        ggml_backend_load_all_from_path("lib");
    llama_backend_init();

    // With no device in the list, everything stays on the CPU.
    const char *wanted = options->backend == BACKEND_OPENCL ? "OpenCL" : "Vulkan";
    for (size_t i = 0; options->backend != BACKEND_CPU && i < ggml_backend_dev_count(); i++) {
        Handle device = ggml_backend_dev_get(i);
        if (strstr(ggml_backend_dev_name(device), wanted)) {
            say("gpu %s", ggml_backend_dev_description(device));
            devices[0] = device;
            break;
        }
    }
}

static size_t length(const Tensor *tokens) {
    return tokens->size / sizeof(int32_t);
}

static void compile(const Options *options, const Tensors *inputs) {
    static const char *const names[] = {"prompt", "continuation", "positions"};
    // The prompt's positions are optional, and otherwise start at 0.
    bool placed = inputs->count == COUNT(names);
    const Tensor **tokens = match_inputs(inputs, names, COUNT(names) - !placed);
    prompt = tokens[0];
    continuation = tokens[1];
    positions = placed ? tokens[2] : NULL;
    if (positions && length(positions) != length(prompt))
        cannot_try("each token of the prompt needs one position");
    if (!length(prompt) || !length(continuation))
        cannot_try("the prompt and the continuation each need at least one token");

    ModelParams model_params = llama_model_default_params();
    model_params.devices = devices;
    model = llama_model_load_from_file(options->model, model_params);
    if (!model)
        fail("llama_model_load_from_file failed: %s", first_error);

    ContextParams params = llama_context_default_params();
    params.n_ctx = params.n_batch = (uint32_t)(length(prompt) + length(continuation));
    context = llama_init_from_model(model, params);
    if (!context)
        fail("llama_init_from_model failed: %s", first_error);
    if (llama_model_has_encoder(model) || !llama_get_memory(context))
        cannot_try("the model is an encoder or an embedding model. Only decoders are compared");
}

static Tensor logits_named(const char *name, size_t rows) {
    Tensor logits = {.name = name, .rank = 2, .shape = {(int64_t)rows, (int64_t)vocabulary}};
    prepare_output(&logits, (Types){&logit_type, 1}, 0);
    return logits;
}

static void allocate_logits(const Tensors *inputs, Tensors *outputs) {
    (void)inputs;
    vocabulary = (size_t)llama_vocab_n_tokens(llama_model_get_vocab(model));
    *outputs = (Tensors){2, allocate(2, sizeof(Tensor))};
    outputs->items[0] = logits_named("prefill", 1);
    outputs->items[1] = logits_named("decode", length(continuation));
}

// Copies out the logits of the last token.
static void decode(int32_t *tokens, int32_t *places, size_t count, float *row) {
    Batch batch = {.n_tokens = (int32_t)count, .token = tokens, .pos = places};
    int32_t status = llama_decode(context, batch);
    if (status)
        fail("llama_decode failed with status %d: %s", status, first_error);
    const float *logits = llama_get_logits_ith(context, -1);
    if (!logits)
        cannot_try("the model gives no logits: %s", first_error);
    memcpy(row, logits, vocabulary * sizeof *row);
}

static void infer(const Tensors *inputs, Tensors *outputs) {
    (void)inputs;
    inferring = !splits_size;
    llama_memory_clear(llama_get_memory(context), false);
    double start = now_ms();
    decode(prompt->data, positions ? positions->data : NULL, length(prompt),
           outputs->items[0].data);
    double prefilled = now_ms();
    int32_t *tokens = continuation->data;
    float *rows = outputs->items[1].data;
    for (size_t i = 0; i < length(continuation); i++)
        decode(tokens + i, NULL, 1, rows + i * vocabulary);
    say("tokens/s %.3f %.3f", (double)length(prompt) * 1e3 / (prefilled - start),
        (double)length(continuation) * 1e3 / (now_ms() - prefilled));
    if (inferring && splits_size) {
        add_to_splits("%s", "\n");
        fputs(splits, stderr);
    }
}

static void release(void) {
    llama_free(context);
    llama_model_free(model);
}

const Runtime llama = {"llama", load, compile, allocate_logits, infer, release};

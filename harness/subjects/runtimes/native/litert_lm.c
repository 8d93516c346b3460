// LiteRT-LM. The declarations follow the bindings in its wheel 0.20.1, for version 1 of its C API.
//
// That API gives no logits, and sampled text parts ways at the first near tie. So an inference
// prefills a prompt and then decodes a fixed continuation, and its output is the score that the
// model gave each token of that.
#include "model.h"

#define RELEASES "LiteRT-LM 0.19 and later, with version 1 of its C API"
#define API_MAJOR 1

#define ACTIVATION_FP32 0
#define INPUT_TEXT 0
#define LOG_INFO 2

#define FUNCTIONS(F)                                                                               \
    F(int, litert_lm_get_api_version, int *, int *, int *)                                         \
    F(const char *, litert_lm_get_last_error_message, void)                                        \
    F(int, litert_lm_set_min_log_level, int)                                                       \
    F(int, litert_lm_engine_settings_create, const char *, const char *, const char *,             \
      const char *, Handle *)                                                                      \
    F(int, litert_lm_engine_settings_set_cache_dir, Handle, const char *)                          \
    F(int, litert_lm_engine_settings_set_activation_data_type, Handle, int)                        \
    F(int, litert_lm_engine_create, Handle, Handle *)                                              \
    F(int, litert_lm_session_config_create, Handle *)                                              \
    F(int, litert_lm_session_config_set_apply_prompt_template, Handle, bool)                       \
    F(int, litert_lm_engine_create_session, Handle, Handle, Handle *)                              \
    F(int, litert_lm_input_data_create, int, const void *, size_t, Handle *)                       \
    F(int, litert_lm_session_run_prefill, Handle, const Handle *, size_t)                          \
    F(int, litert_lm_session_run_text_scoring, Handle, const char **, size_t, bool, Handle *)      \
    F(int, litert_lm_responses_get_num_token_scores_at, Handle, size_t, size_t *)                  \
    F(int, litert_lm_responses_get_token_scores_at, Handle, size_t, const float **)                \
    F(void, litert_lm_engine_delete, Handle)                                                       \
    F(void, litert_lm_responses_delete, Handle)                                                    \
    F(void, litert_lm_session_delete, Handle)

FUNCTIONS(DECLARE_FUNCTION)

#define CALL(function, ...) check(#function, function(__VA_ARGS__))

static const char prompt_text[] =
    "The ferry left at dawn with nine passengers and a crate of pears. "
    "By noon the wind had turned, and the captain said that";
static const char *continuation = " they would not reach the island before it grew dark.";
static const char *const score_type = "float32";

static Handle engine, config, prompt;

static void check(const char *function, int status) {
    if (status) {
        const char *reason = litert_lm_get_last_error_message();
        fail("%s failed with status %d: %s", function, status, reason ? reason : "");
    }
}

static void load(const Options *options) {
    Handle library = open_library(options->library);
    // Earlier releases have the same names with other parameters, and lack the first of ours.
    FUNCTIONS(FIND_FUNCTION)
    int major, minor, patch;
    CALL(litert_lm_get_api_version, &major, &minor, &patch);
    if (major != API_MAJOR)
        cannot_try(
            "the runtime's library has version %d.%d of the C API. The harness runs " RELEASES,
            major, minor);
    if (options->placement)
        CALL(litert_lm_set_min_log_level, LOG_INFO);
}

static void compile(const Options *options, const Tensors *inputs) {
    (void)inputs;
    bool on_gpu = options->backend != BACKEND_CPU;
    Handle settings;
    if (litert_lm_engine_settings_create(options->model, on_gpu ? "gpu" : "cpu", NULL, NULL,
                                         &settings))
        cannot_try("this LiteRT-LM cannot read the model: %s", litert_lm_get_last_error_message());
    CALL(litert_lm_engine_settings_set_cache_dir, settings, ":nocache");
    // Left alone it takes fp16, unless the model's file asks for fp32.
    if (on_gpu && options->fp32)
        CALL(litert_lm_engine_settings_set_activation_data_type, settings, ACTIVATION_FP32);
    CALL(litert_lm_engine_create, settings, &engine);
}

static void allocate_texts(const Tensors *inputs, Tensors *outputs) {
    (void)inputs;
    CALL(litert_lm_input_data_create, INPUT_TEXT, prompt_text, strlen(prompt_text), &prompt);
    CALL(litert_lm_session_config_create, &config);
    CALL(litert_lm_session_config_set_apply_prompt_template, config, false);
    *outputs = (Tensors){1, allocate(1, sizeof(Tensor))};
    outputs->items[0] = (Tensor){.name = "scores", .rank = 1};
}

static void infer(const Tensors *inputs, Tensors *outputs) {
    (void)inputs;
    Handle session, responses;
    size_t count;
    const float *scores;
    CALL(litert_lm_engine_create_session, engine, config, &session);
    CALL(litert_lm_session_run_prefill, session, &prompt, 1);
    CALL(litert_lm_session_run_text_scoring, session, &continuation, 1, true, &responses);
    CALL(litert_lm_responses_get_num_token_scores_at, responses, 0, &count);
    CALL(litert_lm_responses_get_token_scores_at, responses, 0, &scores);
    Tensor *output = &outputs->items[0];
    output->shape[0] = (int64_t)count;
    prepare_output(output, (Types){&score_type, 1}, 0);
    memcpy(output->data, scores, output->size);
    litert_lm_responses_delete(responses);
    litert_lm_session_delete(session);
}

static void release(void) {
    litert_lm_engine_delete(engine);
}

const Runtime litert_lm = {"litert-lm", load, compile, allocate_texts, infer, release};

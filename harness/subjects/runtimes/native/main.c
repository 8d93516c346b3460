// The command line of program.md, and the order and timing of the steps.
#include "model.h"

#define MAX_RUNS 100000
// Ten inferences of a small model are over before an idle processor has raised its clock.
#define WARM_UP_MS 200
// Ten inferences in a row would show only one moment of a GPU, whose speed wanders. So each timing
// is the median of a slice of time, and the slices share a second at most.
#define SLICE_MS 100.0
#define ALL_SLICES_MS 1000.0
#define MOST_IN_SLICE 1024

static const Runtime *const runtimes[] = {&litert, &litert_lm, &llama, &onnxruntime, &tflite};
static const char *const backends[] = {
    [BACKEND_CPU] = "cpu",
    [BACKEND_OPENCL] = "opencl",
    [BACKEND_VULKAN] = "vulkan",
    [BACKEND_GLES] = "gles",
};

typedef struct {
    const Runtime *runtime;
    Options options;
    const char *inputs, *outputs;
    size_t runs;
    bool stateless;
} Command;

static const Runtime *runtime_named(const char *name) {
    for (size_t i = 0; i < COUNT(runtimes); i++) {
        if (!strcmp(name, runtimes[i]->name))
            return runtimes[i];
    }
    cannot_try("the model runner knows no runtime \"%s\"", name);
}

static Backend backend_named(const char *name) {
    for (size_t i = 0; i < COUNT(backends); i++) {
        if (!strcmp(name, backends[i]))
            return (Backend)i;
    }
    cannot_try("the model runner knows no backend \"%s\"", name);
}

static size_t parse_runs(const char *text) {
    char *end;
    long long runs = strtoll(text, &end, 10);
    if (end == text || *end || runs < 0 || runs > MAX_RUNS)
        cannot_try("--runs takes a number from 0 to %d, not \"%s\"", MAX_RUNS, text);
    return (size_t)runs;
}

static void set_option(Command *command, const char *name, const char *value) {
    Options *options = &command->options;
    if (!strcmp(name, "--runtime"))
        command->runtime = runtime_named(value);
    else if (!strcmp(name, "--library"))
        options->library = value;
    else if (!strcmp(name, "--gpu-library"))
        options->gpu_library = value;
    else if (!strcmp(name, "--model"))
        options->model = value;
    else if (!strcmp(name, "--inputs"))
        command->inputs = value;
    else if (!strcmp(name, "--outputs"))
        command->outputs = value;
    else if (!strcmp(name, "--backend"))
        options->backend = backend_named(value);
    else if (!strcmp(name, "--precision") && (!strcmp(value, "fp32") || !strcmp(value, "fp16")))
        options->fp32 = !strcmp(value, "fp32");
    else if (!strcmp(name, "--runs"))
        command->runs = parse_runs(value);
    else
        cannot_try("the model runner has no option %s %s", name, value);
}

static Command parse_command(int count, char **words) {
    Command command = {0};
    for (int i = 1; i < count; i++) {
        char *name = words[i], *equals = strchr(name, '=');
        if (!strcmp(name, "--placement")) {
            command.options.placement = true;
        } else if (!strcmp(name, "--stateless")) {
            command.stateless = true;
        } else if (equals) {
            *equals = 0;
            set_option(&command, name, equals + 1);
        } else if (i + 1 < count) {
            set_option(&command, name, words[++i]);
        } else {
            cannot_try("the model runner has no option %s without a value", name);
        }
    }
    if (!command.runtime || !command.options.library || !command.options.model || !command.inputs ||
        !command.outputs)
        cannot_try("the model runner needs --runtime, --library, --model, --inputs and --outputs");
    return command;
}

static Tensors copy_of(const Tensors *tensors) {
    Tensors copy = {tensors->count, allocate(tensors->count, sizeof(Tensor))};
    for (size_t i = 0; i < copy.count; i++) {
        const Tensor *tensor = &tensors->items[i];
        copy.items[i] = *tensor;
        copy.items[i].data = memcpy(allocate(tensor->size, 1), tensor->data, tensor->size);
    }
    return copy;
}

static size_t differing_bytes(const Tensors *first, const Tensors *later) {
    size_t count = 0;
    for (size_t i = 0; i < first->count; i++) {
        const uint8_t *ours = first->items[i].data, *theirs = later->items[i].data;
        size_t size = first->items[i].size;
        if (size != later->items[i].size) {
            count += size + later->items[i].size;
        } else if (memcmp(ours, theirs, size)) {
            for (size_t at = 0; at < size; at++)
                count += ours[at] != theirs[at];
        }
    }
    return count;
}

static void insert_sorted(double *times, size_t count, double time) {
    for (; count && times[count - 1] > time; count--)
        times[count] = times[count - 1];
    times[count] = time;
}

static double slice_ms(const Command *command) {
    if (!command->stateless || command->options.backend == BACKEND_CPU)
        return 0;
    double share = ALL_SLICES_MS / (double)command->runs;
    return share < SLICE_MS ? share : SLICE_MS;
}

// A race may spoil one inference in a hundred, so each is held against the first.
static void time_inferences(const Command *command, const Tensors *inputs, Tensors *outputs) {
    size_t capacity = 32 * (command->runs + 1);
    char *line = allocate(capacity, 1);
    size_t used = (size_t)snprintf(line, capacity, "\nharness: inference");
    Tensors first = command->stateless ? copy_of(outputs) : (Tensors){0};
    size_t most_differing = 0, count = 0;
    double times[MOST_IN_SLICE], spent = 0, slice = slice_ms(command);
    double warm = command->stateless ? now_ms() + WARM_UP_MS : 0;
    for (size_t timed = 0; timed < command->runs;) {
        double start = now_ms();
        command->runtime->infer(inputs, outputs);
        double took = now_ms() - start;
        if (start >= warm) {
            insert_sorted(times, count++, took);
            spent += took;
            if (spent >= slice || count == MOST_IN_SLICE) {
                double median = (times[(count - 1) / 2] + times[count / 2]) / 2;
                used += (size_t)snprintf(line + used, capacity - used, " %.6f", median);
                timed++;
                count = 0;
                spent = 0;
            }
        }
        size_t differing = differing_bytes(&first, outputs);
        if (differing > most_differing) {
            most_differing = differing;
            write_tensors(command->outputs, outputs);
        }
    }
    if (!command->stateless)
        write_tensors(command->outputs, outputs);
    line[used] = '\n';
    fputs(line, stderr);
    free(line);
}

// getrusage would count the shell that this process was before its exec.
static void say_peak_memory(void) {
    char status[4096] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    const char *peak = read(file, status, sizeof status - 1) > 0 ? strstr(status, "VmHWM:") : NULL;
    if (peak)
        say("memory %lld", strtoll(peak + strlen("VmHWM:"), NULL, 10) * 1024);
    close(file);
}

static void prepare_process(void) {
#ifndef __ANDROID__
    // lavapipe's shaders look for sinf among the program's own libraries, and crash without it.
    dlopen("libm.so.6", RTLD_LAZY | RTLD_GLOBAL);
#endif
    setvbuf(stdout, NULL, _IONBF, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    // adbd's children start at -950, where a large model would get the phone's apps killed.
    int file = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (file >= 0) {
        write(file, "1000", 4);
        close(file);
    }
}

int main(int count, char **words) {
    prepare_process();
    Command command = parse_command(count, words);
    const Runtime *runtime = command.runtime;
    Tensors inputs = read_tensors(command.inputs), outputs = {0};

    say("stage load");
    runtime->load(&command.options);

    say("stage compile");
    double start = now_ms();
    runtime->compile(&command.options, &inputs);
    say("init %.3f", now_ms() - start);

    say("stage allocation");
    runtime->allocate(&inputs, &outputs);

    say("stage execution");
    runtime->infer(&inputs, &outputs);
    write_tensors(command.outputs, &outputs);
    if (command.runs)
        time_inferences(&command, &inputs, &outputs);
    say_peak_memory();
    runtime->release();
    say("done");
    return 0;
}

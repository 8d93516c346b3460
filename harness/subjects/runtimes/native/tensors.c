// Tensor files, as program.md describes them, and the types of their values.
#include "model.h"

static const char *const tflite_names[] = {
    [1] = "float32",  [2] = "int32",   [3] = "uint8",   [4] = "int64",
    [6] = "bool",     [7] = "int16",   [9] = "int8",    [10] = "float16",
    [11] = "float64", [13] = "uint64", [16] = "uint32", [17] = "uint16",
};
const Types tflite_types = {tflite_names, COUNT(tflite_names)};

// numpy's names end in their number of bits, but for bool.
static size_t element_size(const char *type) {
    while (*type && (*type < '0' || *type > '9'))
        type++;
    return *type ? (size_t)strtoll(type, NULL, 10) / 8 : 1;
}

// False for a negative dimension, or a size that this process cannot address.
static bool byte_size(const Tensor *tensor, size_t *size) {
    *size = element_size(tensor->type);
    for (size_t i = 0; i < tensor->rank; i++) {
        if (tensor->shape[i] < 0 || __builtin_mul_overflow(*size, tensor->shape[i], size))
            return false;
    }
    return true;
}

static char *read_file(const char *path, size_t *size) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    long end = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    if (end < 0 || lseek(file, 0, SEEK_SET))
        cannot_try("cannot read %s (errno %d)", path, errno);
    *size = (size_t)end;
    char *bytes = allocate(*size, 1);
    for (size_t done = 0; done < *size;) {
        ssize_t count = read(file, bytes + done, *size - done);
        if (count <= 0)
            cannot_try("cannot read %s (errno %d)", path, errno);
        done += (size_t)count;
    }
    close(file);
    return bytes;
}

static bool parse_line(char *line, Tensor *tensor) {
    char *at = strchr(line, ' ');
    if (!at)
        return false;
    *at = 0;
    *tensor = (Tensor){.type = line};
    if (at[1] == '-') {
        at += 2;
    } else {
        do {
            if (tensor->rank == MAX_RANK)
                return false;
            tensor->shape[tensor->rank++] = strtoll(at + 1, &at, 10);
        } while (*at == 'x');
    }
    if (*at != ' ')
        return false;
    long long stated = strtoll(at + 1, &at, 10);
    tensor->name = at + 1;
    return *at == ' ' && byte_size(tensor, &tensor->size) && stated == (long long)tensor->size;
}

static char *copy_bytes(const char *bytes, size_t size) {
    // One more byte, so that a copy of text is terminated.
    return memcpy(allocate(size + 1, 1), bytes, size);
}

Tensors read_tensors(const char *path) {
    size_t size, capacity = 0;
    char *bytes = read_file(path, &size), *end = bytes + size;
    Tensors tensors = {0};
    for (char *at = bytes; at < end;) {
        char *newline = memchr(at, '\n', (size_t)(end - at));
        Tensor tensor;
        if (!newline || !parse_line(copy_bytes(at, (size_t)(newline - at)), &tensor) ||
            tensor.size > (size_t)(end - newline - 1))
            cannot_try("%s is damaged at its tensor %zu", path, tensors.count);
        // The values follow a line of any length, and a runtime needs them aligned.
        tensor.data = copy_bytes(newline + 1, tensor.size);
        at = newline + 1 + tensor.size;
        if (tensors.count == capacity) {
            capacity = capacity * 2 + 8;
            tensors.items = realloc(tensors.items, capacity * sizeof tensor);
            if (!tensors.items)
                cannot_try("the device has too little memory for %s", path);
        }
        tensors.items[tensors.count++] = tensor;
    }
    free(bytes);
    return tensors;
}

static void write_all(int file, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(file, (const char *)data + done, size - done);
        if (count <= 0)
            cannot_try("cannot write the outputs (errno %d). Is the device's storage full?", errno);
        done += (size_t)count;
    }
}

static void write_tensor(int file, const Tensor *tensor) {
    size_t capacity = strlen(tensor->name) + 24 * (MAX_RANK + 2);
    char *line = allocate(capacity, 1);
    size_t used = (size_t)snprintf(line, capacity, tensor->rank ? "%s" : "%s -", tensor->type);
    for (size_t i = 0; i < tensor->rank; i++) {
        const char *format = i ? "x%lld" : " %lld";
        used += (size_t)snprintf(line + used, capacity - used, format, (long long)tensor->shape[i]);
    }
    used += (size_t)snprintf(line + used, capacity - used, " %zu %s", tensor->size, tensor->name);
    for (char *newline = strchr(line, '\n'); newline; newline = strchr(newline, '\n'))
        *newline = ' ';
    line[used++] = '\n';
    write_all(file, line, used);
    write_all(file, tensor->data, tensor->size);
    free(line);
}

void write_tensors(const char *path, const Tensors *tensors) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (file < 0)
        cannot_try("cannot create %s (errno %d)", path, errno);
    for (size_t i = 0; i < tensors->count; i++)
        write_tensor(file, &tensors->items[i]);
    close(file);
}

// Null unless exactly one has that name: TFLite lets tensors share one.
static const Tensor *find_named(const Tensors *tensors, const char *name) {
    const Tensor *found = NULL;
    for (size_t i = 0; i < tensors->count; i++) {
        if (strcmp(tensors->items[i].name, name))
            continue;
        if (found)
            return NULL;
        found = &tensors->items[i];
    }
    return found;
}

const Tensor **match_inputs(const Tensors *inputs, const char *const *names, size_t count) {
    if (count != inputs->count)
        cannot_try("the model takes %zu inputs, and %zu were given", count, inputs->count);
    const Tensor **matched = allocate(count, sizeof *matched);
    bool *taken = allocate(count, sizeof *taken), by_name = true;
    for (size_t i = 0; i < count && by_name; i++) {
        matched[i] = find_named(inputs, names[i]);
        by_name = matched[i] && !taken[matched[i] - inputs->items];
        if (by_name)
            taken[matched[i] - inputs->items] = true;
    }
    for (size_t i = 0; i < count && !by_name; i++)
        matched[i] = &inputs->items[i];
    free(taken);
    return matched;
}

int type_code(Types types, const Tensor *tensor) {
    for (size_t code = 0; code < types.count; code++) {
        if (types.names[code] && !strcmp(types.names[code], tensor->type))
            return (int)code;
    }
    cannot_try("the runtime takes no %s values, as the input \"%s\" has", tensor->type,
               tensor->name);
}

void prepare_output(Tensor *output, Types types, int code) {
    if (code < 0 || (size_t)code >= types.count || !types.names[code])
        cannot_try("the output \"%s\" has the runtime's type %d, which is not compared",
                   output->name, code);
    output->type = types.names[code];
    size_t size;
    if (!byte_size(output, &size))
        cannot_try("the runtime gives no size for the output \"%s\"", output->name);
    if (!output->data || size != output->size) {
        free(output->data);
        output->data = allocate(size, 1);
        output->size = size;
    }
}

void check_input(const Tensor *input, Types types, int code, size_t size) {
    if (type_code(types, input) != code || input->size != size)
        cannot_try("the input \"%s\" is %zu bytes of %s, but the model takes %zu of its type %d",
                   input->name, input->size, input->type, size, code);
}

// Launching compute programs of OpenGL ES.
#include "gles.h"
#include "process.h"
#include "samples.h"

// What a launch needs to see another's writes. A full barrier may flush more, and take longer.
#define FOR_SHADERS                                                                                \
    (GL_UNIFORM_BARRIER_BIT | GL_TEXTURE_FETCH_BARRIER_BIT | GL_SHADER_IMAGE_ACCESS_BARRIER_BIT |  \
     GL_SHADER_STORAGE_BARRIER_BIT)

// The calls that set a uniform differ only in what their last argument points to.
typedef void (*SetVector)(GLint, GLsizei, const void *);
typedef void (*SetMatrix)(GLint, GLsizei, GLboolean, const void *);

typedef struct {
    const char *name;
    size_t words; // In one element.
    void *function;
} Setter;

static Setter setters[] = {
    {"glUniform1fv", 1, NULL},          {"glUniform2fv", 2, NULL},
    {"glUniform3fv", 3, NULL},          {"glUniform4fv", 4, NULL},
    {"glUniform1iv", 1, NULL},          {"glUniform2iv", 2, NULL},
    {"glUniform3iv", 3, NULL},          {"glUniform4iv", 4, NULL},
    {"glUniform1uiv", 1, NULL},         {"glUniform2uiv", 2, NULL},
    {"glUniform3uiv", 3, NULL},         {"glUniform4uiv", 4, NULL},
    {"glUniformMatrix2fv", 4, NULL},    {"glUniformMatrix3fv", 9, NULL},
    {"glUniformMatrix4fv", 16, NULL},   {"glUniformMatrix2x3fv", 6, NULL},
    {"glUniformMatrix3x2fv", 6, NULL},  {"glUniformMatrix2x4fv", 8, NULL},
    {"glUniformMatrix4x2fv", 8, NULL},  {"glUniformMatrix3x4fv", 12, NULL},
    {"glUniformMatrix4x3fv", 12, NULL},
};

typedef struct {
    const Setter *setter;
    GLint location;
    GLsizei count;
    const void *data;
} Uniform;

// A buffer at a binding, an image at an image unit, or a texture at a texture unit.
typedef struct {
    const GlObject *object;
    GLuint place, sampler, block;
    GLenum target;
    bool sampled, moves_block;
    size_t offset, size;
} Binding;

typedef struct {
    GLuint program;
    const uint64_t *groups;
    Binding *bindings;
    Uniform *uniforms;
    size_t binding_count, uniform_count;
} Launch;

static const Setter *find_setter(const char *name) {
    for (Setter *setter = setters; setter < setters + COUNT(setters); setter++) {
        if (strcmp(setter->name, name))
            continue;
        if (!setter->function)
            setter->function = egl_function(name);
        if (!setter->function)
            fail(setter->name, GL_INVALID_OPERATION);
        return setter;
    }
    refuse("\"%.64s\" is not a call that sets a uniform", name);
}

static Uniform get_uniform(Record record) {
    const Setter *setter = find_setter(get_text(record, "call", REQUIRED));
    GLint location = (GLint)at_most(get_u32(record, "location", REQUIRED), INT32_MAX, "location");
    Bytes data = get_bytes(record, "data", REQUIRED);
    size_t element = 4 * setter->words;
    if (!data.size || data.size % element)
        refuse("%s takes elements of %zu bytes, and \"data\" has %zu", setter->name, element,
               data.size);
    return (Uniform){setter, location, (GLsizei)(data.size / element), scratch_copy(data)};
}

static Binding get_binding(Record record) {
    Binding binding = {.object = object_get(record, "object", BUFFER | IMAGE),
                       .place = get_u32(record, "binding", REQUIRED)};
    if (binding.object->base.kind == IMAGE) {
        binding.sampled = get_flag(record, "sampled");
        if (get_flag(record, "sampler"))
            binding.sampler = ((GlObject *)object_get(record, "sampler", SAMPLER))->name;
        return binding;
    }
    binding.target = get_u32(record, "target", REQUIRED);
    binding.moves_block = has_field(record, "block");
    binding.block = get_u32(record, "block", OPTIONAL);
    binding.offset = get_size(record, "offset", OPTIONAL);
    binding.size = get_size(record, "size", REQUIRED);
    check_range(&binding.object->base, binding.offset, binding.size);
    return binding;
}

static Launch get_launch(Record record) {
    Records arguments = get_records(record, "arguments", REQUIRED);
    Records uniforms = get_records(record, "uniforms", OPTIONAL);
    Launch launch = {
        .program = ((GlObject *)object_get(record, "kernel", PROGRAM))->name,
        .groups = get_triple(record, "groups", UINT32_MAX),
        .bindings = scratch(arguments.count, sizeof(Binding)),
        .uniforms = scratch(uniforms.count, sizeof(Uniform)),
        .binding_count = arguments.count,
        .uniform_count = uniforms.count,
    };
    for (size_t i = 0; i < arguments.count; i++)
        launch.bindings[i] = get_binding(arguments.at[i]);
    for (size_t i = 0; i < uniforms.count; i++)
        launch.uniforms[i] = get_uniform(uniforms.at[i]);
    return launch;
}

static void bind(GLuint program, const Binding *binding) {
    const GlObject *object = binding->object;
    if (object->base.kind == BUFFER) {
        if (binding->moves_block)
            GL(glUniformBlockBinding, program, binding->block, binding->place);
        GL(glBindBufferRange, binding->target, binding->place, object->name,
           (GLintptr)binding->offset, (GLsizeiptr)binding->size);
    } else if (binding->sampled) {
        GL(glActiveTexture, GL_TEXTURE0 + binding->place);
        GL(glBindTexture, object->target, object->name);
        GL(glBindSampler, binding->place, binding->sampler);
    } else {
        GL(glBindImageTexture, binding->place, object->name, 0, object->target != GL_TEXTURE_2D, 0,
           GL_READ_WRITE, object->format);
    }
}

static void set_uniform(const Uniform *uniform) {
    const Setter *setter = uniform->setter;
    announce(setter->name);
    if (strstr(setter->name, "Matrix"))
        ((SetMatrix)setter->function)(uniform->location, uniform->count, false, uniform->data);
    else
        ((SetVector)setter->function)(uniform->location, uniform->count, uniform->data);
    gles_check(setter->name);
}

static void prepare(const Launch *launch) {
    GL(glUseProgram, launch->program);
    for (size_t i = 0; i < launch->binding_count; i++)
        bind(launch->program, &launch->bindings[i]);
    for (size_t i = 0; i < launch->uniform_count; i++)
        set_uniform(&launch->uniforms[i]);
}

static void submit(const Samples *samples, const Launch *launches) {
    size_t count = samples->launches.count;
    for (size_t i = 0; i < count * samples->repeat; i++) {
        const Launch *launch = &launches[i % count];
        if (count > 1)
            prepare(launch);
        GL(glDispatchCompute, (GLuint)launch->groups[0], (GLuint)launch->groups[1],
           (GLuint)launch->groups[2]);
        // Not announced: two frames for each launch would be timed with it.
        bool is_last = i + 1 == count * samples->repeat;
        gl.glMemoryBarrier(is_last ? GL_ALL_BARRIER_BITS : FOR_SHADERS);
        gles_check("glMemoryBarrier");
    }
}

typedef struct {
    GLuint query;
    bool running;
} Timer;

static void delete_timer(void *state) {
    Timer *timer = state;
    if (timer->running)
        GL_TRY(glEndQueryEXT, GL_TIME_ELAPSED_EXT);
    GL_TRY(glDeleteQueriesEXT, 1, &timer->query);
}

// Whether the GPU's clock jumped or changed its rate since this was last asked.
static bool was_disjoint(void) {
    GLint disjoint = 0;
    GL(glGetIntegerv, GL_GPU_DISJOINT_EXT, &disjoint);
    return disjoint;
}

static Timer *create_timer(void) {
    if (!gl.has_timer)
        refuse("\"timed\" needs GL_EXT_disjoint_timer_query");
    Timer *timer = defer(delete_timer, sizeof *timer);
    GL(glGenQueriesEXT, 1, &timer->query);
    was_disjoint();
    return timer;
}

static uint64_t elapsed(const Timer *timer) {
    GLuint64 nanoseconds = 0;
    GL(glGetQueryObjectui64vEXT, timer->query, GL_QUERY_RESULT_EXT, &nanoseconds);
    return was_disjoint() ? 0 : nanoseconds;
}

void gles_dispatch(Record request) {
    Samples samples = get_samples(request);
    size_t count = samples.launches.count;
    Launch *launches = scratch(count, sizeof *launches);
    for (size_t i = 0; i < count; i++)
        launches[i] = get_launch(samples.launches.at[i]);
    Timer *timer = samples.timed ? create_timer() : NULL;
    // Where it can be done once, binding stays outside the measured time.
    if (count == 1)
        prepare(launches);
    for (size_t i = 0; i < samples.count; i++) {
        uint64_t start = now_ns();
        if (timer) {
            GL(glBeginQueryEXT, GL_TIME_ELAPSED_EXT, timer->query);
            timer->running = true;
        }
        submit(&samples, launches);
        if (timer) {
            timer->running = false;
            GL(glEndQueryEXT, GL_TIME_ELAPSED_EXT);
        }
        gles_finish();
        samples.walls[i] = now_ns() - start;
        set_announcing(false);
        if (timer) {
            samples.starts[i] = i ? samples.ends[i - 1] : 0;
            samples.ends[i] = samples.starts[i] + elapsed(timer);
        }
    }
    put_samples(&samples);
}

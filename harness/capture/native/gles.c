// What is journalled of OpenGL ES: programs, memory, compute launches and waits.
#include "gles_data.h"
#include "objects.h"

enum {
    SHADER_SOURCE_LENGTH = 0x8B88,
    TIMEOUT_EXPIRED = 0x911B,
    WAIT_FAILED = 0x911D,
    STAGES = 6,
};

// Leaves `context`, with no error in it from the calls before. Without one, `plain` is all it does.
#define IN_CONTEXT(plain)                                                                          \
    Context *context = current_context();                                                          \
    if (!context)                                                                                  \
        return plain;                                                                              \
    take_error(context)

typedef void (*GetNumber)(GLuint, GLenum, GLint *);
typedef void (*GetText)(GLuint, GLsizei, GLsizei *, GLchar *);

// What the program gave may be no object at all. That error is ours, so it is not kept.
static GLint number_of(Context *context, GetNumber get, GLuint object, GLenum name) {
    GLint number = 0;
    enter();
    get(object, name, &number);
    context->glGetError();
    leave();
    return number;
}

static void put_string(Record *record, const char *field, GetText get, GLuint object, GLint size) {
    char *text = size > 0 ? calloc(1, (size_t)size + 1) : NULL;
    enter();
    if (text)
        get(object, size, NULL, text);
    leave();
    put_text(record, field, text);
    free(text);
}

// Ends the record of a compile or a link. A driver may build on another thread, and wait for that
// only when asked for the status, so the call is over only then.
static void after_build(Context *context, GLuint object, GLenum status) {
    bool of_shader = status == GL_COMPILE_STATUS;
    GetNumber get = of_shader ? context->glGetShaderiv : context->glGetProgramiv;
    int32_t code = take_error(context);
    if (!code && !number_of(context, get, object, status))
        code = -(int32_t)status;
    after(code, 0);
    if (!code)
        return;
    Record log = record_of("log");
    put_number(&log, "program", handle_of(context, PROGRAMS, object));
    put_string(&log, "text", of_shader ? context->glGetShaderInfoLog : context->glGetProgramInfoLog,
               object, number_of(context, get, object, GL_INFO_LOG_LENGTH));
    append(&log);
}

static Record build_of(const char *name, const Context *context, GLuint object) {
    Record call = call_of(name);
    put_number(&call, "program", handle_of(context, PROGRAMS, object));
    return call;
}

void HOOK(glCompileShader, GLuint shader) {
    IN_CONTEXT(real(shader));
    GetNumber get = context->glGetShaderiv;
    Record call = build_of("glCompileShader", context, shader);
    put_number(&call, "type", (GLuint)number_of(context, get, shader, GL_SHADER_TYPE));
    put_string(&call, "source", context->glGetShaderSource, shader,
               number_of(context, get, shader, SHADER_SOURCE_LENGTH));
    before(&call);
    real(shader);
    after_build(context, shader, GL_COMPILE_STATUS);
}

void HOOK(glLinkProgram, GLuint program) {
    IN_CONTEXT(real(program));
    GLuint shaders[STAGES];
    GLsizei count = 0;
    enter();
    context->glGetAttachedShaders(program, STAGES, &count, shaders);
    context->glGetError();
    leave();
    Record call = build_of("glLinkProgram", context, program);
    put_list(&call, "parts");
    for (GLsizei i = 0; i < count && i < STAGES; i++)
        more_number(&call, handle_of(context, PROGRAMS, shaders[i]));
    before(&call);
    real(program);
    after_build(context, program, GL_LINK_STATUS);
    note_kernel(handle_of(context, PROGRAMS, program));
    note_build(handle_of(context, PROGRAMS, program));
}

void HOOK(glProgramBinary, GLuint program, GLenum format, const void *binary, GLsizei size) {
    IN_CONTEXT(real(program, format, binary, size));
    Record call = build_of("glProgramBinary", context, program);
    before(&call);
    real(program, format, binary, size);
    after_build(context, program, GL_LINK_STATUS);
    note_kernel(handle_of(context, PROGRAMS, program));
    note_build(handle_of(context, PROGRAMS, program));
}

static GLuint state_of(Context *context, GLenum name) {
    GLint value = 0;
    enter();
    context->glGetIntegerv(name, &value);
    context->glGetError();
    leave();
    return (GLuint)value;
}

// The object at a target, or 0 if the target is none of these.
static GLuint bound_to(Context *context, GLenum target) {
    static const GLenum bindings[][2] = {
        {0x8892, 0x8894}, // Vertices.
        {0x8893, 0x8895}, // Indices.
        {0x88EB, 0x88ED}, // Pixels to pack.
        {0x88EC, 0x88EF}, // Pixels to unpack.
        {GL_UNIFORM_BUFFER, 0x8A28},
        {GL_SHADER_STORAGE_BUFFER, 0x90D3},
        {GL_DISPATCH_INDIRECT_BUFFER, 0x90EF},
        {GL_COPY_READ_BUFFER, GL_COPY_READ_BUFFER},
        {GL_COPY_WRITE_BUFFER, GL_COPY_WRITE_BUFFER},
        {GL_TEXTURE_2D, 0x8069},
        {GL_TEXTURE_3D, 0x806A},
        {GL_TEXTURE_2D_ARRAY, 0x8C1D},
    };
    for (size_t i = 0; i < COUNT(bindings); i++)
        if (bindings[i][0] == target)
            return state_of(context, bindings[i][1]);
    return 0;
}

static void after_allocation(Context *context, Namespace kind, GLenum target) {
    int32_t code = take_error(context);
    after(code, code ? 0 : handle_of(context, kind, bound_to(context, target)));
}

void HOOK(glBufferData, GLenum target, GLsizeiptr size, const void *data, GLenum usage) {
    IN_CONTEXT(real(target, size, data, usage));
    Record call = call_of("glBufferData");
    put_number(&call, "size", (uint64_t)size);
    before(&call);
    real(target, size, data, usage);
    after_allocation(context, BUFFERS, target);
}

static void before_texture(const char *name, const uint64_t numbers[5]) {
    Record call = call_of(name);
    put_list(&call, "image");
    for (size_t i = 0; i < 5; i++)
        more_number(&call, numbers[i]);
    before(&call);
}

void HOOK(glTexStorage2D, GLenum target, GLsizei levels, GLenum format, GLsizei width,
          GLsizei height) {
    IN_CONTEXT(real(target, levels, format, width, height));
    before_texture("glTexStorage2D",
                   (uint64_t[]){target, format, (GLuint)width, (GLuint)height, 1});
    real(target, levels, format, width, height);
    after_allocation(context, TEXTURES, target);
}

void HOOK(glTexStorage3D, GLenum target, GLsizei levels, GLenum format, GLsizei width,
          GLsizei height, GLsizei depth) {
    IN_CONTEXT(real(target, levels, format, width, height, depth));
    before_texture("glTexStorage3D",
                   (uint64_t[]){target, format, (GLuint)width, (GLuint)height, (GLuint)depth});
    real(target, levels, format, width, height, depth);
    after_allocation(context, TEXTURES, target);
}

// One at a time, since a record frees one object.
static void delete_each(const char *name, Namespace kind, Real_glDeleteBuffers real, GLsizei count,
                        const GLuint *names) {
    Context *context = current_context();
    if (!context || count <= 0)
        return real(count, names);
    for (GLsizei i = 0; i < count; i++) {
        Record call = call_of(name);
        put_number(&call, "memory", handle_of(context, kind, names[i]));
        before(&call);
        real(1, &names[i]);
        after(0, 0);
    }
}

void HOOK(glDeleteBuffers, GLsizei count, const GLuint *names) {
    delete_each("glDeleteBuffers", BUFFERS, real, count, names);
}

void HOOK(glDeleteTextures, GLsizei count, const GLuint *names) {
    delete_each("glDeleteTextures", TEXTURES, real, count, names);
}

// A program pipeline's program is not the current one, and stays unnamed.
static Launched program_in_use(Context *context) {
    GLuint program = state_of(context, GL_CURRENT_PROGRAM);
    if (!program)
        return (Launched){.last = UINT64_MAX, .unnamed = true};
    return only(handle_of(context, PROGRAMS, program));
}

static void after_launch(Context *context, const Launched *launched) {
    flight_add(&gles_flight, HANDLE(context->handle), launched, 0);
    flight_tell(&gles_flight, "gles", HANDLE(context->handle), launched->last);
}

#define LAUNCH(name, works, groups, indirect, ...)                                                 \
    static Frequent call = {#name, 0, true};                                                       \
    IN_CONTEXT(real(__VA_ARGS__));                                                                 \
    Launched launched = program_in_use(context);                                                   \
    GlesLaunch *kept = keeping_data() ? before_gles_launch(context, groups, indirect) : NULL;      \
    begin(&call, &launched);                                                                       \
    real(__VA_ARGS__);                                                                             \
    int32_t code = take_error(context);                                                            \
    end(&call, &launched, code);                                                                   \
    if (!code && (works))                                                                          \
        after_launch(context, &launched);                                                          \
    if (kept)                                                                                      \
    after_gles_launch(kept, code)

void HOOK(glDispatchCompute, GLuint x, GLuint y, GLuint z) {
    const GLuint groups[] = {x, y, z};
    LAUNCH(glDispatchCompute, x && y && z, groups, 0, x, y, z);
}

void HOOK(glDispatchComputeIndirect, GLintptr offset) {
    LAUNCH(glDispatchComputeIndirect, true, NULL, offset, offset);
}

// Leaves the `call`, and the `moment` at which it began.
#define BEGIN_WAIT(name, ...)                                                                      \
    static Frequent call = {#name, 0, false};                                                      \
    IN_CONTEXT(real(__VA_ARGS__));                                                                 \
    Moment moment = flight_now(&gles_flight);                                                      \
    begin(&call, &moment.launched)

void HOOK(glFinish, Nothing nothing) {
    BEGIN_WAIT(glFinish, nothing);
    real(nothing);
    int32_t code = take_error(context);
    end(&call, &moment.launched, code);
    if (!code)
        queue_done(&gles_flight, &moment, HANDLE(context->handle));
}

void *HOOK(glMapBufferRange, GLenum target, GLintptr offset, GLsizeiptr size, GLbitfield access) {
    BEGIN_WAIT(glMapBufferRange, target, offset, size, access);
    void *mapping = real(target, offset, size, access);
    end(&call, &moment.launched, take_error(context));
    return mapping;
}

void HOOK(glReadPixels, GLint x, GLint y, GLsizei width, GLsizei height, GLenum format, GLenum type,
          void *pixels) {
    BEGIN_WAIT(glReadPixels, x, y, width, height, format, type, pixels);
    real(x, y, width, height, format, type, pixels);
    end(&call, &moment.launched, take_error(context));
}

void *HOOK(glFenceSync, GLenum condition, GLbitfield flags) {
    Context *context = current_context();
    enter();
    void *fence = real(condition, flags);
    leave();
    if (context && fence)
        flight_add(&gles_flight, HANDLE(context->handle), &(Launched){0}, HANDLE(fence));
    return fence;
}

GLenum HOOK(glClientWaitSync, void *fence, GLbitfield flags, GLuint64 timeout) {
    BEGIN_WAIT(glClientWaitSync, fence, flags, timeout);
    GLenum status = real(fence, flags, timeout);
    int32_t code = take_error(context);
    end(&call, &moment.launched, code ? code : status == TIMEOUT_EXPIRED);
    if (status != TIMEOUT_EXPIRED && status != WAIT_FAILED)
        signal_done(&gles_flight, &moment, HANDLE(fence));
    return status;
}

// Compute programs of OpenGL ES, and what the driver says is in them.
#include "gles.h"

#define MAX_PROPERTIES 16
#define BINARY_HEADER sizeof(GLenum) // A binary travels with its format in front.

static const char *shader_log(GLuint shader) {
    GLint size = 0;
    GL(glGetShaderiv, shader, GL_INFO_LOG_LENGTH, &size);
    char *log = scratch(size > 0 ? (size_t)size : 0, 1);
    if (size > 0)
        GL(glGetShaderInfoLog, shader, size, NULL, log);
    return log;
}

// The compiler's log, and then the linker's.
static const char *whole_log(const char *compiled, GLuint program) {
    GLint size = 0;
    GL(glGetProgramiv, program, GL_INFO_LOG_LENGTH, &size);
    size_t before = strlen(compiled);
    char *log = memcpy(scratch(before + 1 + (size > 0 ? (size_t)size : 0), 1), compiled, before);
    if (before && size > 1 && log[before - 1] != '\n')
        log[before++] = '\n';
    if (size > 0)
        GL(glGetProgramInfoLog, program, size, NULL, log + before);
    return log;
}

static void delete_shader(void *name) {
    GL_TRY(glDeleteShader, *(GLuint *)name);
}

// Returns the log.
static const char *compile_into(GLuint program, Bytes source) {
    GLuint shader = GL_TRY(glCreateShader, GL_COMPUTE_SHADER);
    gles_check("glCreateShader");
    if (!shader)
        fail("glCreateShader", 0);
    *(GLuint *)defer(delete_shader, sizeof shader) = shader;
    const char *text = scratch_copy(source);
    GL(glShaderSource, shader, 1, &text, &(GLint){(GLint)source.size});
    GL(glCompileShader, shader);
    // A driver may compile on another thread, and wait for it here. That is still the compile.
    GLint compiled = 0;
    gl.glGetShaderiv(shader, GL_COMPILE_STATUS, &compiled);
    gles_check("glCompileShader");
    const char *log = shader_log(shader);
    if (!compiled)
        fail_with_log("glCompileShader", GL_COMPILE_STATUS, log);
    GL(glAttachShader, program, shader);
    return log;
}

static void load_binary(GLuint program, Bytes binary) {
    if (binary.size < BINARY_HEADER)
        refuse("\"binary\" is too short to hold its format");
    Bytes body = {binary.data + BINARY_HEADER, binary.size - BINARY_HEADER};
    GL(glProgramBinary, program, load_u32(binary.data), scratch_copy(body), (GLsizei)body.size);
}

// Returns the log.
static const char *build(Record request, GLuint program) {
    const char *call = "glProgramBinary", *log = "";
    if (has_field(request, "source")) {
        log = compile_into(program, get_bytes(request, "source", REQUIRED));
        call = "glLinkProgram";
        GL(glLinkProgram, program);
    } else {
        load_binary(program, get_bytes(request, "binary", REQUIRED));
    }
    GLint linked = 0;
    gl.glGetProgramiv(program, GL_LINK_STATUS, &linked);
    gles_check(call);
    log = whole_log(log, program);
    if (!linked)
        fail_with_log(call, GL_LINK_STATUS, log);
    return log;
}

static GLint property(GLuint program, GLenum interface, GLuint index, GLenum name) {
    GLint value = 0;
    GL(glGetProgramResourceiv, program, interface, index, 1, &name, 1, NULL, &value);
    return value;
}

static void put_resource(GLuint program, GLenum interface, GLuint index, Numbers properties) {
    GLint length = property(program, interface, index, GL_NAME_LENGTH);
    char *name = scratch(length > 0 ? (size_t)length : 0, 1);
    if (length > 0)
        GL(glGetProgramResourceName, program, interface, index, length, NULL, name);
    uint64_t values[MAX_PROPERTIES];
    for (size_t i = 0; i < properties.count; i++)
        values[i] = (uint64_t)property(program, interface, index, (GLenum)properties.at[i]);
    size_t record = open_record();
    put_int("interface", interface);
    put_int("index", index);
    put_text("name", name);
    put_numbers("values", values, properties.count);
    // The unit of an image or a sampler is not a property, but the uniform's value.
    GLint location =
        interface == GL_UNIFORM ? property(program, interface, index, GL_LOCATION) : -1;
    if (location >= 0) {
        GLint value[64] = {0};
        GL(glGetUniformiv, program, location, value);
        put_int("value", value[0]);
    }
    close_mark(record);
}

static void put_resources(GLuint program, Records wanted) {
    size_t list = open_list("resources");
    for (size_t i = 0; i < wanted.count; i++) {
        GLenum interface = get_u32(wanted.at[i], "interface", REQUIRED);
        Numbers properties = get_numbers(wanted.at[i], "properties", REQUIRED);
        at_most(properties.count, MAX_PROPERTIES, "the number of properties");
        GLint count = 0;
        GL(glGetProgramInterfaceiv, program, interface, GL_ACTIVE_RESOURCES, &count);
        for (GLint index = 0; index < count; index++)
            put_resource(program, interface, (GLuint)index, properties);
    }
    close_mark(list);
}

// Makes a driver finish the compile that it put off. No invocation runs, but the driver cannot see
// that, as the number of workgroups is in a buffer.
static void launch_empty(GLuint program) {
    const GLuint none[3] = {0};
    gles_bind_staging(GL_DISPATCH_INDIRECT_BUFFER, sizeof none, none, GL_STREAM_DRAW);
    GL(glUseProgram, program);
    GL_TRY(glDispatchComputeIndirect, 0);
    // Samplers of different types that have no units yet make it an invalid operation.
    GLenum error = gl.glGetError();
    if (error && error != GL_INVALID_OPERATION)
        fail("glDispatchComputeIndirect", error);
    gles_finish();
}

void gles_program(Record request) {
    if (has_field(request, "source") + has_field(request, "binary") != 1)
        refuse("a program takes one of \"source\" and \"binary\"");
    Records wanted = get_records(request, "reflect", OPTIONAL);
    GlObject *program = gles_object(request, PROGRAM);
    announce("glCreateProgram");
    program->name = gl.glCreateProgram();
    gles_check("glCreateProgram");
    if (!program->name)
        fail("glCreateProgram", 0);
    put_text("log", build(request, program->name));
    GLint local[3] = {0};
    GL(glGetProgramiv, program->name, GL_COMPUTE_WORK_GROUP_SIZE, local);
    put_numbers("local", (uint64_t[]){(GLuint)local[0], (GLuint)local[1], (GLuint)local[2]}, 3);
    put_resources(program->name, wanted);
    if (get_flag(request, "empty_launch"))
        launch_empty(program->name);
}

void gles_binary(Record request) {
    GlObject *program = object_get(request, "id", PROGRAM);
    GLint size = 0;
    GL(glGetProgramiv, program->name, GL_PROGRAM_BINARY_LENGTH, &size);
    if (size <= 0) {
        put_bytes("data", "", 0);
        return;
    }
    uint8_t *data = scratch(BINARY_HEADER + (size_t)size, 1);
    GL(glGetProgramBinary, program->name, size, NULL, (GLenum *)data, data + BINARY_HEADER);
    put_last("data", 'b', (Bytes){data, BINARY_HEADER + (size_t)size});
}

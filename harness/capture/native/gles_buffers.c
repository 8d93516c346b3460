// Describes and reads the buffers of a recorded launch, and leaves the program's bindings alone.
#include "gles_data.h"

#define UNREADABLE "the driver would not give back one of its buffers"

GLint integer_of(Context *context, GLenum name) {
    GLint value = 0;
    context->glGetIntegerv(name, &value);
    return value;
}

static uint64_t indexed(Context *context, GLenum name, GLuint index) {
    GLint64 value = 0;
    context->glGetInteger64i_v(name, index, &value);
    return (uint64_t)value;
}

static uint64_t size_of(Context *context, GLuint buffer) {
    GLint64 size = 0;
    GLuint bound = (GLuint)integer_of(context, GL_COPY_READ_BUFFER);
    context->glBindBuffer(GL_COPY_READ_BUFFER, buffer);
    context->glGetBufferParameteri64v(GL_COPY_READ_BUFFER, GL_BUFFER_SIZE, &size);
    context->glBindBuffer(GL_COPY_READ_BUFFER, bound);
    return (uint64_t)size;
}

const char *describe_gles_buffer(Context *context, Binding *binding, Region *region) {
    // For each target, the names of its binding, start and size follow one another.
    GLenum first = GL_ATOMIC_COUNTER_BUFFER_BINDING;
    if (binding->target == GL_SHADER_STORAGE_BUFFER)
        first = GL_SHADER_STORAGE_BUFFER_BINDING;
    if (binding->target == GL_UNIFORM_BUFFER)
        first = GL_UNIFORM_BUFFER_BINDING;
    GLint name = 0;
    context->glGetIntegeri_v(first, binding->unit, &name);
    binding->name = (GLuint)name;
    if (!name)
        return "one of its blocks has no buffer";
    uint64_t size = indexed(context, first + 2, binding->unit);
    region->owner = handle_of(context, BUFFERS, binding->name);
    region->start = indexed(context, first + 1, binding->unit);
    region->end = size_of(context, binding->name);
    if (size && region->start + size < region->end)
        region->end = region->start + size;
    region->writable = binding->target != GL_UNIFORM_BUFFER;
    return region->start < region->end ? NULL : "one of its blocks has an empty buffer";
}

// The program's own buffer may be mapped for good, or not be mappable at all. So a copy is mapped.
typedef struct {
    GLuint name, bound_to_read, bound_to_write;
} Staging;

static Staging stage(Context *context, GLuint source, uint64_t room) {
    Staging staging = {0, (GLuint)integer_of(context, GL_COPY_READ_BUFFER),
                       (GLuint)integer_of(context, GL_COPY_WRITE_BUFFER)};
    context->glGenBuffers(1, &staging.name);
    context->glBindBuffer(GL_COPY_READ_BUFFER, source);
    context->glBindBuffer(GL_COPY_WRITE_BUFFER, staging.name);
    context->glBufferData(GL_COPY_WRITE_BUFFER, (GLsizeiptr)room, NULL, GL_STREAM_READ);
    return staging;
}

static const void *map_copy(Context *context, uint64_t offset, size_t size) {
    context->glCopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, (GLintptr)offset, 0,
                                 (GLsizeiptr)size);
    if (context->glGetError())
        return NULL;
    return context->glMapBufferRange(GL_COPY_WRITE_BUFFER, 0, (GLsizeiptr)size, GL_MAP_READ_BIT);
}

static void unstage(Context *context, const Staging *staging) {
    context->glBindBuffer(GL_COPY_READ_BUFFER, staging->bound_to_read);
    context->glBindBuffer(GL_COPY_WRITE_BUFFER, staging->bound_to_write);
    context->glDeleteBuffers(1, &staging->name);
}

const char *read_gles_buffer(Context *context, GLuint name, const Region *memory, Blob *blob) {
    uint64_t whole = memory->end - memory->start;
    Staging staging = stage(context, name, whole < READ_AT_ONCE ? whole : READ_AT_ONCE);
    bool read = true;
    for (uint64_t at = memory->start; read && at < memory->end && !blob->trouble;) {
        size_t size = (size_t)(read_end(memory, at) - at);
        const void *data = map_copy(context, at, size);
        if (data)
            blob_add(blob, data, size, at);
        read = data && context->glUnmapBuffer(GL_COPY_WRITE_BUFFER);
        at += size;
    }
    unstage(context, &staging);
    return read ? NULL : UNREADABLE;
}

const char *read_groups(Context *context, GLintptr offset, GLuint groups[3]) {
    GLuint source = (GLuint)integer_of(context, GL_DISPATCH_INDIRECT_BUFFER_BINDING);
    Staging staging = stage(context, source, 3 * sizeof *groups);
    const void *data = map_copy(context, (uint64_t)offset, 3 * sizeof *groups);
    if (data)
        memcpy(groups, data, 3 * sizeof *groups);
    bool read = data && context->glUnmapBuffer(GL_COPY_WRITE_BUFFER);
    unstage(context, &staging);
    return read ? NULL : UNREADABLE;
}

// Buffers of OpenGL ES. Copies go through a staging buffer: a driver that sees the CPU touch a
// buffer may move it out of the GPU's own memory for good, and kernels would then be timed on that.
#include "gles.h"

#define FILL_PIECE (4 << 20)

void gles_buffer(Record request) {
    size_t size = (size_t)at_most(get_size(request, "size", REQUIRED), PTRDIFF_MAX, "size");
    GLenum usage = get_u32(request, "usage", REQUIRED);
    GlObject *buffer = gles_object(request, BUFFER);
    buffer->base.size = size;
    GL(glGenBuffers, 1, &buffer->name);
    GL(glBindBuffer, GL_SHADER_STORAGE_BUFFER, buffer->name);
    GL(glBufferData, GL_SHADER_STORAGE_BUFFER, (GLsizeiptr)size, NULL, usage);
}

static void delete_staging(void *name) {
    GL_TRY(glDeleteBuffers, 1, name);
}

void gles_bind_staging(GLenum target, size_t size, const void *data, GLenum usage) {
    GLuint *name = defer(delete_staging, sizeof *name);
    GL(glGenBuffers, 1, name);
    GL(glBindBuffer, target, *name);
    GL(glBufferData, target, (GLsizeiptr)size, data, usage);
}

static void copy(size_t from, size_t to, size_t size) {
    GL(glCopyBufferSubData, GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, (GLintptr)from, (GLintptr)to,
       (GLsizeiptr)size);
}

static void *map(GLenum target, size_t offset, size_t size, GLbitfield access) {
    void *mapping = GL_TRY(glMapBufferRange, target, (GLintptr)offset, (GLsizeiptr)size, access);
    gles_check("glMapBufferRange");
    if (!mapping)
        fail("glMapBufferRange", 0);
    return mapping;
}

// False means that the content was corrupted while it was mapped.
static void unmap(GLenum target) {
    GLboolean intact = GL_TRY(glUnmapBuffer, target);
    gles_check("glUnmapBuffer");
    if (!intact)
        fail("glUnmapBuffer", 0);
}

// OpenGL ES has no command that fills a buffer.
void gles_fill(Record request) {
    GlObject *buffer = object_get(request, "id", BUFFER);
    Fill fill = get_fill(request, &buffer->base);
    if (!fill.size)
        return;
    size_t piece = fill.size < FILL_PIECE ? (size_t)fill.size : FILL_PIECE;
    uint32_t *words = scratch(piece / 4, 4);
    for (size_t i = 0; i < piece / 4; i++)
        words[i] = fill.pattern;
    gles_bind_staging(GL_COPY_READ_BUFFER, piece, words, GL_STREAM_DRAW);
    GL(glBindBuffer, GL_COPY_WRITE_BUFFER, buffer->name);
    for (size_t done = 0; done < fill.size; done += piece) {
        size_t left = (size_t)fill.size - done;
        copy(0, (size_t)fill.offset + done, left < piece ? left : piece);
    }
    gles_finish();
}

void gles_write_buffer(Record request, const GlObject *buffer) {
    size_t offset = get_size(request, "offset", OPTIONAL);
    Bytes data = get_bytes(request, "data", REQUIRED);
    bool mapped = get_flag(request, "mapped");
    check_range(&buffer->base, offset, data.size);
    if (!data.size)
        return;
    GL(glBindBuffer, GL_COPY_WRITE_BUFFER, buffer->name);
    if (mapped) {
        memcpy(map(GL_COPY_WRITE_BUFFER, offset, data.size, GL_MAP_WRITE_BIT), data.data,
               data.size);
        unmap(GL_COPY_WRITE_BUFFER);
    } else {
        gles_bind_staging(GL_COPY_READ_BUFFER, data.size, data.data, GL_STREAM_DRAW);
        copy(0, offset, data.size);
    }
    gles_finish();
}

void gles_read_buffer(Record request, const GlObject *buffer) {
    size_t offset = get_size(request, "offset", OPTIONAL);
    size_t size = (size_t)at_most(get_size(request, "size", REQUIRED), MAX_FRAME, "size");
    bool mapped = get_flag(request, "mapped");
    check_range(&buffer->base, offset, size);
    uint8_t *data = gles_marked(size);
    put_last("data", 'b', (Bytes){data, size});
    if (!size)
        return;
    GLenum target = GL_COPY_READ_BUFFER;
    GL(glBindBuffer, target, buffer->name);
    if (!mapped) {
        target = GL_COPY_WRITE_BUFFER;
        gles_bind_staging(target, size, data, GL_STREAM_READ);
        copy(offset, 0, size);
        offset = 0;
    }
    gles_finish();
    memcpy(data, map(target, offset, size, GL_MAP_READ_BIT), size);
    unmap(target);
}

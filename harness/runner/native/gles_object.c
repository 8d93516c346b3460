// What buffers, images, samplers and programs have in common.
#include "gles.h"

#define MARKED (1 << 16)

static void destroy(Object *base) {
    GLuint name = ((GlObject *)base)->name;
    if (!name)
        return;
    if (base->kind == BUFFER) {
        GL_TRY(glDeleteBuffers, 1, &name);
    } else if (base->kind == IMAGE) {
        GL_TRY(glDeleteTextures, 1, &name);
    } else if (base->kind == SAMPLER) {
        GL_TRY(glDeleteSamplers, 1, &name);
    } else {
        GL_TRY(glUseProgram, 0); // A program that is in use would live on.
        GL_TRY(glDeleteProgram, name);
    }
}

GlObject *gles_object(Record request, Kind kind) {
    return object_create(request, kind, sizeof(GlObject), destroy);
}

// Marking all of a large read would count against the measured speed of downloads.
uint8_t *gles_marked(size_t size) {
    return memset(scratch(size, 1), UNREAD, size < MARKED ? size : MARKED);
}

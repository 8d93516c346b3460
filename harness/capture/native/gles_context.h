// The contexts of EGL, and the errors that are taken from them.
#pragma once

#include "flight.h"
#include "hooks.h"

// What the hooks ask of a driver on their own account.
// clang-format off
#define ASKED(X) \
    X(GLenum, glGetError, (void)) \
    X(const GLubyte *, glGetString, (GLenum)) \
    X(void, glGetIntegerv, (GLenum, GLint *)) \
    X(void, glGetShaderiv, (GLuint, GLenum, GLint *)) \
    X(void, glGetShaderSource, (GLuint, GLsizei, GLsizei *, GLchar *)) \
    X(void, glGetShaderInfoLog, (GLuint, GLsizei, GLsizei *, GLchar *)) \
    X(void, glGetProgramiv, (GLuint, GLenum, GLint *)) \
    X(void, glGetProgramInfoLog, (GLuint, GLsizei, GLsizei *, GLchar *)) \
    X(void, glGetAttachedShaders, (GLuint, GLsizei, GLsizei *, GLuint *))

// And what they ask to record a launch.
#define ASKED_TO_RECORD(X) \
    X(void, glFinish, (void)) \
    X(void, glMemoryBarrier, (GLbitfield)) \
    X(void, glGetIntegeri_v, (GLenum, GLuint, GLint *)) \
    X(void, glGetInteger64i_v, (GLenum, GLuint, GLint64 *)) \
    X(void, glGetBooleani_v, (GLenum, GLuint, GLboolean *)) \
    X(void, glGetProgramInterfaceiv, (GLuint, GLenum, GLenum, GLint *)) \
    X(void, glGetProgramResourceName, (GLuint, GLenum, GLuint, GLsizei, GLsizei *, GLchar *)) \
    X(void, glGetProgramResourceiv, (GLuint, GLenum, GLuint, GLsizei, const GLenum *, GLsizei, \
        GLsizei *, GLint *)) \
    X(GLint, glGetUniformLocation, (GLuint, const GLchar *)) \
    X(void, glGetUniformfv, (GLuint, GLint, float *)) \
    X(void, glGetUniformiv, (GLuint, GLint, GLint *)) \
    X(void, glGetUniformuiv, (GLuint, GLint, GLuint *)) \
    X(void, glGenBuffers, (GLsizei, GLuint *)) \
    X(void, glDeleteBuffers, (GLsizei, const GLuint *)) \
    X(void, glBindBuffer, (GLenum, GLuint)) \
    X(void, glBufferData, (GLenum, GLsizeiptr, const void *, GLenum)) \
    X(void, glGetBufferParameteri64v, (GLenum, GLenum, GLint64 *)) \
    X(void, glCopyBufferSubData, (GLenum, GLenum, GLintptr, GLintptr, GLsizeiptr)) \
    X(void *, glMapBufferRange, (GLenum, GLintptr, GLsizeiptr, GLbitfield)) \
    X(GLboolean, glUnmapBuffer, (GLenum)) \
    X(void, glActiveTexture, (GLenum)) \
    X(void, glBindTexture, (GLenum, GLuint)) \
    X(void, glGetTexLevelParameteriv, (GLenum, GLint, GLenum, GLint *)) \
    X(void, glGetTexParameteriv, (GLenum, GLenum, GLint *)) \
    X(void, glGetTexParameterfv, (GLenum, GLenum, float *)) \
    X(void, glGetSamplerParameteriv, (GLuint, GLenum, GLint *)) \
    X(void, glGetSamplerParameterfv, (GLuint, GLenum, float *)) \
    X(void, glGenFramebuffers, (GLsizei, GLuint *)) \
    X(void, glDeleteFramebuffers, (GLsizei, const GLuint *)) \
    X(void, glBindFramebuffer, (GLenum, GLuint)) \
    X(void, glFramebufferTexture2D, (GLenum, GLenum, GLenum, GLuint, GLint)) \
    X(void, glFramebufferTextureLayer, (GLenum, GLenum, GLuint, GLint, GLint)) \
    X(GLenum, glCheckFramebufferStatus, (GLenum)) \
    X(void, glPixelStorei, (GLenum, GLint)) \
    X(void, glReadPixels, (GLint, GLint, GLsizei, GLsizei, GLenum, GLenum, void *))
// clang-format on

// Only the thread in which it is current uses one.
typedef struct Context {
#define MEMBER(result, name, parameters) result(*name) parameters;
    ASKED(MEMBER)
    ASKED_TO_RECORD(MEMBER)
#undef MEMBER
    void *handle;
    uint64_t group; // Contexts that share their objects have the same.
    bool described, can_record;
    GLenum unreported; // What the program's next glGetError is owed.
    struct Context *next;
} Context;

extern Flight gles_flight;

// The calling thread's, or null where EGL made none current, as under GLX.
Context *current_context(void);

// Takes the driver's error, and keeps it for the program. It is negative, as the journal has it.
int32_t take_error(Context *context);

// Objects are numbered from 1 in each group of contexts, and for each kind.
typedef enum {
    PROGRAMS,
    BUFFERS,
    TEXTURES
} Namespace;

static inline uint64_t handle_of(const Context *context, Namespace kind, GLuint name) {
    return name ? context->group << 34 | (uint64_t)kind << 32 | name : 0;
}

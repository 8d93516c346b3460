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
// clang-format on

// Only the thread in which it is current uses one.
typedef struct Context {
#define MEMBER(result, name, parameters) result(*name) parameters;
    ASKED(MEMBER)
#undef MEMBER
    void *handle;
    uint64_t group; // Contexts that share their objects have the same.
    bool described;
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

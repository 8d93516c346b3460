// What the files of the OpenGL ES side share.
#pragma once

#include "api.h"
#include "gles_functions.h"
#include "gles_types.h"
#include "objects.h"
#include "reply.h"

#define DECLARE(result, name, parameters) result(*name) parameters;
typedef struct {
    EGL_FUNCTIONS(DECLARE)
    EGL_OPTIONAL_FUNCTIONS(DECLARE)
    GLES_FUNCTIONS(DECLARE)
    GLES_COMPUTE_FUNCTIONS(DECLARE)
    GLES_TIMER_FUNCTIONS(DECLARE)
    GLenum (*reset_status)(void); // Null where the context is not told of resets.
    bool has_timer;
    EGLDisplay display;
    EGLContext context;
    EGLSurface surface;
} Gles;
#undef DECLARE

extern Gles gl;

typedef struct {
    Object base;
    GLuint name;
    // Of an image: its target and sized format, and the format and type of its texels in memory.
    GLenum target, format, layout, type;
} GlObject;

// Announces a call and gives its result.
#define GL_TRY(name, ...) (announce(#name), gl.name(__VA_ARGS__))
// The same for a call whose error fails the request.
#define GL(name, ...) (GL_TRY(name, __VA_ARGS__), gles_check(#name))

// Fails in the name of `call` if the context has an error, or was lost.
void gles_check(const char *call);
// Waits for all commands, and fails if the GPU was reset meanwhile.
void gles_finish(void);

// The steps of opening a context return the call that failed, with EGL's error, or a null call.
typedef struct {
    const char *call;
    EGLint code;
} EglFailure;

bool egl_resolve(void *library);
void *egl_function(const char *name);
// Makes a context on the display, and makes it current.
EglFailure egl_open(EGLDisplay display);
void egl_close(void);
bool has_word(const char *words, const char *word);

GlObject *gles_object(Record request, Kind kind);
// Memory for a read to copy into, marked so that a copy that did nothing shows.
uint8_t *gles_marked(size_t size);
// Binds a buffer that lives as long as the request.
void gles_bind_staging(GLenum target, size_t size, const void *data, GLenum usage);

void gles_buffer(Record request);
void gles_fill(Record request);
void gles_write_buffer(Record request, const GlObject *buffer);
void gles_read_buffer(Record request, const GlObject *buffer);
void gles_image(Record request);
void gles_sampler(Record request);
void gles_write_image(Record request, const GlObject *image);
void gles_read_image(Record request, const GlObject *image);
void gles_program(Record request);
void gles_binary(Record request);
void gles_dispatch(Record request);

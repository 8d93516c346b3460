// A test driver, not a GPU: EGL and OpenGL ES 3.1 as a phone has them. There is only the default
// display, a context needs a pbuffer, and a launch's writes need a barrier before they can be
// copied. Every shader is taken for the canary: 16 wide, adding 1 at binding 0 of the block "X".
#include "gles_functions.h"
#include "gles_types.h"
#include "libc.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define DECLARE(result, name, parameters) EXPORT result name parameters;
EGL_FUNCTIONS(DECLARE)

#define MAX_BUFFERS 64
#define MAX_SIZE (128 << 20)

enum {
    BAD_MATCH = 0x3009,
    STORAGE_BLOCK = 0x92E6,
    BUFFER_DATA_SIZE = 0x9303
};

typedef struct {
    bool alive;
    uint8_t *data;
} Buffer;

static char singleton; // The display, the configuration, the context and the surface.
static EGLint egl_error = EGL_SUCCESS;
static GLenum error;
static Buffer buffers[MAX_BUFFERS];
static Buffer *reading, *writing, *storing;
static uint32_t *bound;
static size_t unbarriered; // Invocations whose writes are not visible yet.

EGLint eglGetError(void) {
    EGLint last = egl_error;
    egl_error = EGL_SUCCESS;
    return last;
}

const char *eglQueryString(EGLDisplay display, EGLint name) {
    if (!display)
        return NULL;
    return name == EGL_EXTENSIONS ? "" : "1.4 test driver";
}

EGLDisplay eglGetDisplay(EGLNativeDisplayType native) {
    return &singleton;
}

EGLBoolean eglInitialize(EGLDisplay display, EGLint *major, EGLint *minor) {
    return true;
}

EGLBoolean eglBindAPI(EGLenum api) {
    return api == EGL_OPENGL_ES_API;
}

EGLBoolean eglChooseConfig(EGLDisplay display, const EGLint *wanted, EGLConfig *configs,
                           EGLint room, EGLint *count) {
    configs[0] = &singleton;
    *count = 1;
    return true;
}

EGLContext eglCreateContext(EGLDisplay display, EGLConfig config, EGLContext shared,
                            const EGLint *attributes) {
    return &singleton;
}

EGLBoolean eglDestroyContext(EGLDisplay display, EGLContext context) {
    return true;
}

EGLSurface eglCreatePbufferSurface(EGLDisplay display, EGLConfig config, const EGLint *size) {
    return &singleton;
}

EGLBoolean eglDestroySurface(EGLDisplay display, EGLSurface surface) {
    return true;
}

EGLBoolean eglMakeCurrent(EGLDisplay display, EGLSurface draw, EGLSurface read,
                          EGLContext context) {
    if (context && !draw)
        egl_error = BAD_MATCH;
    return !context || draw;
}

static GLenum glGetError(void) {
    GLenum last = error;
    error = 0;
    return last;
}

static const char *glGetString(GLenum name) {
    if (name == GL_VERSION)
        return "OpenGL ES 3.1 test driver";
    return name == GL_EXTENSIONS ? "" : "softpipe test driver";
}

static void glGetInteger64v(GLenum name, GLint64 *value) {
    *value = name == GL_MAX_SHADER_STORAGE_BLOCK_SIZE ? MAX_SIZE : 128;
}

static void glGetIntegeri_v(GLenum name, GLuint axis, GLint *value) {
    *value = 65535;
}

static void glGenBuffers(GLsizei count, GLuint *name) {
    for (*name = 1; buffers[*name].alive;)
        if (++*name == MAX_BUFFERS)
            abort();
    buffers[*name].alive = true;
}

static void glDeleteBuffers(GLsizei count, const GLuint *name) {
    free(buffers[*name].data);
    buffers[*name] = (Buffer){0};
}

static Buffer **at(GLenum target) {
    if (target == GL_SHADER_STORAGE_BUFFER)
        return &storing;
    return target == GL_COPY_READ_BUFFER ? &reading : &writing;
}

static void glBindBuffer(GLenum target, GLuint name) {
    *at(target) = &buffers[name];
}

static void glBindBufferRange(GLenum target, GLuint binding, GLuint name, GLintptr offset,
                              GLsizeiptr size) {
    bound = (uint32_t *)(buffers[name].data + offset);
}

static void glBufferData(GLenum target, GLsizeiptr size, const void *data, GLenum usage) {
    Buffer *buffer = *at(target);
    buffer->data = size <= MAX_SIZE ? malloc((size_t)size) : NULL;
    if (!buffer->data)
        error = GL_OUT_OF_MEMORY;
    else if (data)
        memcpy(buffer->data, data, (size_t)size);
}

static void glCopyBufferSubData(GLenum from, GLenum to, GLintptr start, GLintptr offset,
                                GLsizeiptr size) {
    memcpy((*at(to))->data + offset, (*at(from))->data + start, (size_t)size);
}

static void *glMapBufferRange(GLenum target, GLintptr offset, GLsizeiptr size, GLbitfield access) {
    return (*at(target))->data + offset;
}

static void glGetShaderiv(GLuint object, GLenum name, GLint *value) {
    if (name == GL_COMPUTE_WORK_GROUP_SIZE)
        memcpy(value, (GLint[]){16, 1, 1}, 3 * sizeof *value);
    else
        *value = name == GL_COMPILE_STATUS || name == GL_LINK_STATUS;
}

static void glGetProgramInterfaceiv(GLuint program, GLenum interface, GLenum name, GLint *count) {
    *count = interface == STORAGE_BLOCK;
}

static void glGetProgramResourceName(GLuint program, GLenum interface, GLuint index, GLsizei room,
                                     GLsizei *length, GLchar *name) {
    memcpy(name, "X", 2);
}

static void glGetProgramResourceiv(GLuint program, GLenum interface, GLuint index, GLsizei count,
                                   const GLenum *name, GLsizei room, GLsizei *length,
                                   GLint *value) {
    *value = 0;
    if (*name == GL_NAME_LENGTH)
        *value = 2;
    if (*name == BUFFER_DATA_SIZE)
        *value = 4;
}

static void glDispatchCompute(GLuint x, GLuint y, GLuint z) {
    unbarriered = 16 * (size_t)x;
}

static void glMemoryBarrier(GLbitfield barriers) {
    while (unbarriered)
        bound[--unbarriered] += 1;
}

// Stands in for every other call: it names an object, says yes, or does nothing.
static GLuint one(void) {
    return 1;
}

__eglMustCastToProperFunctionPointerType eglGetProcAddress(const char *name) {
#define GIVE(called, function)                                                                     \
    if (!strcmp(name, #called))                                                                    \
        return (void (*)(void))function;
#define OWN(function) GIVE(function, function)
    OWN(glGetError)
    OWN(glGetString)
    OWN(glGetInteger64v)
    OWN(glGetIntegeri_v)
    OWN(glGenBuffers)
    OWN(glDeleteBuffers)
    OWN(glBindBuffer)
    OWN(glBindBufferRange)
    OWN(glBufferData)
    OWN(glCopyBufferSubData)
    OWN(glMapBufferRange)
    OWN(glGetShaderiv)
    GIVE(glGetProgramiv, glGetShaderiv)
    OWN(glGetProgramInterfaceiv)
    OWN(glGetProgramResourceName)
    OWN(glGetProgramResourceiv)
    OWN(glDispatchCompute)
    OWN(glMemoryBarrier)
    return strncmp(name, "gl", 2) ? NULL : (void (*)(void))one;
}

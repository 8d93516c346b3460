// The entry points, a context without a window, and the errors that it collects.
#include "gles.h"

#ifdef __ANDROID__
#define GLES_LIBRARY "libGLESv2.so"
#else
#define GLES_LIBRARY "libGLESv2.so.2"
#endif
// A context may hold several error flags, and a lost one never runs out of them.
#define MAX_ERROR_FLAGS 8

Gles gl;

bool has_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; at && (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

void *egl_function(const char *name) {
    void *function = (void *)gl.eglGetProcAddress(name);
    if (function)
        return function;
    // Before EGL 1.5, eglGetProcAddress need not know the functions of the core.
    void *library = dlopen(GLES_LIBRARY, RTLD_LAZY);
    return library ? dlsym(library, name) : NULL;
}

bool egl_resolve(void *library) {
#define EXPORTED(result, name, parameters) gl.name = (result(*) parameters)dlsym(library, #name);
#define LOOK_UP(result, name, parameters) gl.name = (result(*) parameters)egl_function(#name);
#define REQUIRE(result, name, parameters)                                                          \
    if (!gl.name)                                                                                  \
        return note_missing_function(#name);
    EGL_FUNCTIONS(EXPORTED)
    EGL_FUNCTIONS(REQUIRE)
    announce("eglGetProcAddress");
    EGL_OPTIONAL_FUNCTIONS(LOOK_UP)
    GLES_FUNCTIONS(LOOK_UP)
    GLES_COMPUTE_FUNCTIONS(LOOK_UP)
    GLES_TIMER_FUNCTIONS(LOOK_UP)
    GLES_FUNCTIONS(REQUIRE)
    return true;
}

static EglFailure failure(const char *call) {
    EGLint code = gl.eglGetError();
    egl_close();
    return (EglFailure){call, code == EGL_SUCCESS ? 0 : code};
}

static bool choose_config(EGLint surface_type, EGLConfig *config) {
    const EGLint wanted[] = {EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_SURFACE_TYPE,
                             surface_type, EGL_NONE};
    EGLint count = 0;
    return GL_TRY(eglChooseConfig, gl.display, wanted, config, 1, &count) && count > 0;
}

// It asks to be told of resets, but not for robust access, which would change the compiled code.
static void create_context(EGLConfig config) {
    const EGLint plain[] = {EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
    const EGLint notified[] = {EGL_CONTEXT_CLIENT_VERSION, 3,
                               EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT,
                               EGL_LOSE_CONTEXT_ON_RESET_EXT, EGL_NONE};
    const char *extensions = gl.eglQueryString(gl.display, EGL_EXTENSIONS);
    if (has_word(extensions, "EGL_EXT_create_context_robustness"))
        gl.context = GL_TRY(eglCreateContext, gl.display, config, NULL, notified);
    if (!gl.context)
        gl.context = GL_TRY(eglCreateContext, gl.display, config, NULL, plain);
}

// A loader hands out a stub for any name, so only the driver's own word shows what may be called.
static void find_extensions(void) {
    const char *version = (const char *)GL_TRY(glGetString, GL_VERSION);
    const char *extensions = (const char *)GL_TRY(glGetString, GL_EXTENSIONS);
    const char *status = NULL;
    if (version && !strncmp(version, "OpenGL ES 3.2", 13))
        status = "glGetGraphicsResetStatus";
    else if (has_word(extensions, "GL_KHR_robustness"))
        status = "glGetGraphicsResetStatusKHR";
    else if (has_word(extensions, "GL_EXT_robustness"))
        status = "glGetGraphicsResetStatusEXT";
    gl.reset_status = status ? (GLenum (*)(void))egl_function(status) : NULL;
#define AND_PRESENT(result, name, parameters) &&gl.name
    gl.has_timer =
        has_word(extensions, "GL_EXT_disjoint_timer_query") GLES_TIMER_FUNCTIONS(AND_PRESENT);
}

EglFailure egl_open(EGLDisplay display) {
    gl.display = display;
    if (!GL_TRY(eglInitialize, display, NULL, NULL))
        return failure("eglInitialize");
    if (!GL_TRY(eglBindAPI, EGL_OPENGL_ES_API))
        return failure("eglBindAPI");
    // PowerVR crashes in some calls without a surface, so there is one wherever that can be.
    EGLConfig config = NULL;
    bool has_pbuffer = choose_config(EGL_PBUFFER_BIT, &config);
    if (!has_pbuffer && !choose_config(0, &config))
        return failure("eglChooseConfig");
    create_context(config);
    if (!gl.context)
        return failure("eglCreateContext");
    if (has_pbuffer) {
        const EGLint size[] = {EGL_WIDTH, 1, EGL_HEIGHT, 1, EGL_NONE};
        gl.surface = GL_TRY(eglCreatePbufferSurface, display, config, size);
        if (!gl.surface)
            return failure("eglCreatePbufferSurface");
    }
    if (!GL_TRY(eglMakeCurrent, display, gl.surface, gl.surface, gl.context))
        return failure("eglMakeCurrent");
    find_extensions();
    return (EglFailure){0};
}

// The display stays initialised: drivers leave threads and handlers behind.
void egl_close(void) {
    if (gl.context) {
        GL_TRY(eglMakeCurrent, gl.display, NULL, NULL, NULL);
        GL_TRY(eglDestroyContext, gl.display, gl.context);
    }
    if (gl.surface)
        GL_TRY(eglDestroySurface, gl.display, gl.surface);
    gl.context = gl.surface = NULL;
}

static bool was_reset(void) {
    return gl.reset_status && gl.reset_status();
}

void gles_check(const char *call) {
    GLenum first = gl.glGetError();
    if (!first)
        return;
    bool lost = was_reset();
    GLenum next = first;
    for (int i = 0; next && i < MAX_ERROR_FLAGS; i++) {
        lost |= next == GL_CONTEXT_LOST;
        next = gl.glGetError();
    }
    fail(call, lost ? GL_CONTEXT_LOST : first);
}

void gles_finish(void) {
    announce("glFinish");
    gl.glFinish();
    gles_check("glFinish");
    if (was_reset())
        fail("glFinish", GL_CONTEXT_LOST);
}

#include "gles_context.h"
#include "devices.h"
#include "store.h"
#include "symbols.h"

#define EGL_NOT_INITIALIZED 0x3001

Flight gles_flight;

static Latch latch;
static Context *contexts;
static uint64_t groups;

// One for each handle, for good: a thread may still point to it. Null if there is no memory.
static Context *context_of(void *handle) {
    take_latch(&latch);
    Context *context = contexts;
    while (context && context->handle != handle)
        context = context->next;
    if (!context && (context = calloc(1, sizeof *context))) {
        *context = (Context){.handle = handle, .group = ++groups, .next = contexts};
        contexts = context;
    }
    drop_latch(&latch);
    return context;
}

Context *current_context(void) {
    return this_thread()->gles;
}

int32_t take_error(Context *context) {
    enter();
    GLenum error = context->glGetError();
    leave();
    if (!context->unreported)
        context->unreported = error;
    return -(int32_t)error;
}

GLenum HOOK(glGetError, Nothing nothing) {
    Context *context = current_context();
    GLenum error = context ? context->unreported : 0;
    if (error) {
        context->unreported = 0;
        return error;
    }
    enter();
    error = real(nothing);
    leave();
    return error;
}

Procedure HOOK(eglGetProcAddress, const char *name) {
    enter();
    Procedure found = real(name);
    leave();
    if (name && same_text(name, "eglMakeCurrent"))
        pair_with((void *)found, (void *)real);
    return (Procedure)watched(name, (void *)found, (void *)real);
}

// eglGetError would take the program's error away, and this is the only one that a driver causes.
EGLBoolean HOOK(eglInitialize, EGLDisplay display, EGLint *major, EGLint *minor) {
    Record call = call_of("eglInitialize");
    before(&call);
    EGLBoolean done = real(display, major, minor);
    after(done ? 0 : -EGL_NOT_INITIALIZED, 0);
    return done;
}

EGLContext HOOK(eglCreateContext, EGLDisplay display, EGLConfig config, EGLContext shared,
                const EGLint *attributes) {
    Record call = call_of("eglCreateContext");
    before(&call);
    EGLContext made = real(display, config, shared, attributes);
    after(0, HANDLE(made));
    Context *context = made ? context_of(made) : NULL;
    Context *sharing = shared ? context_of(shared) : NULL;
    if (context) {
        // It may have the handle of one that was destroyed.
        take_latch(&latch);
        context->group = sharing ? sharing->group : ++groups;
        drop_latch(&latch);
        context->described = false;
        context->unreported = 0;
    }
    return made;
}

// Returns whether the driver has all that the hooks ask of it.
static bool describe(Context *context, void *make_current) {
    Real_eglGetProcAddress look_up =
        (Real_eglGetProcAddress)paired(make_current, "eglGetProcAddress");
    bool complete = look_up;
    enter();
#define RESOLVE(result, name, parameters)                                                          \
    context->name = look_up ? (result(*) parameters)look_up(#name) : NULL;                         \
    complete &= context->name != NULL;
    ASKED(RESOLVE)
    const GLubyte *renderer = complete ? context->glGetString(GL_RENDERER) : NULL;
    bool usable = complete;
    if (keeping_data()) {
        ASKED_TO_RECORD(RESOLVE)
        context->can_record = complete;
    }
    leave();
    if (usable) {
        flight_renew(&gles_flight);
        tell_device("gles", HANDLE(context->handle), (const char *)renderer, 0, NULL);
    }
    return usable;
}

// Programs change contexts for every frame, so only the first time is journalled.
EGLBoolean HOOK(eglMakeCurrent, EGLDisplay display, EGLSurface draw, EGLSurface read,
                EGLContext handle) {
    enter();
    EGLBoolean made = real(display, draw, read, handle);
    leave();
    if (!made)
        return made;
    Context *context = handle ? context_of(handle) : NULL;
    if (context && !context->described)
        context->described = describe(context, (void *)real);
    bool usable = context && context->described;
    if (handle && !usable)
        note_gap();
    this_thread()->gles = usable ? context : NULL;
    return made;
}

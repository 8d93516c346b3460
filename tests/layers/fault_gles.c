// The fault layer over OpenGL ES, and a poor phone's limits. EGL has no layers on Linux, so this is
// a vendor library for libglvnd that passes everything on to Mesa's.
#include <EGL/egl.h>
#include <GLES3/gl32.h>
#include <dlfcn.h>
#include <glvnd/libeglabi.h>
#include <stdlib.h>
#include <string.h>

#include "faults.h"

#define CALLS(X)                                                                                   \
    X(eglInitialize, )                                                                             \
    X(eglCreateContext, )                                                                          \
    X(eglMakeCurrent, )                                                                            \
    X(glBufferData, )                                                                              \
    X(glDeleteBuffers, )                                                                           \
    X(glCopyBufferSubData, )                                                                       \
    X(glMapBufferRange, )                                                                          \
    X(glBindBufferRange, )                                                                         \
    X(glTexStorage2D, )                                                                            \
    X(glTexStorage3D, )                                                                            \
    X(glReadPixels, )                                                                              \
    X(glShaderSource, )                                                                            \
    X(glCompileShader, )                                                                           \
    X(glAttachShader, )                                                                            \
    X(glLinkProgram, )                                                                             \
    X(glProgramBinary, )                                                                           \
    X(glUseProgram, )                                                                              \
    X(glDeleteProgram, )                                                                           \
    X(glDispatchCompute, )                                                                         \
    X(glFinish, )

// The least that OpenGL ES 3.1 allows. Adreno 5xx and 6xx have those four storage blocks.
static const struct {
    GLenum name;
    GLint64 most;
} least[] = {
    {GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS, 4},
    {GL_MAX_COMPUTE_UNIFORM_BLOCKS, 12},
    {GL_MAX_COMPUTE_IMAGE_UNIFORMS, 4},
    {GL_MAX_COMPUTE_UNIFORM_COMPONENTS, 1024},
    {GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS, 4},
    {GL_MAX_IMAGE_UNITS, 4},
    {GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS, 128},
    {GL_MAX_COMPUTE_SHARED_MEMORY_SIZE, 16384},
    {GL_MAX_UNIFORM_BLOCK_SIZE, 16384},
    {GL_MAX_TEXTURE_SIZE, 2048},
    {GL_MAX_3D_TEXTURE_SIZE, 256},
    {GL_MAX_ARRAY_TEXTURE_LAYERS, 256},
};

static void *(*next)(const char *);
#define NEXT(name) ((__typeof__(name) *)next(#name))
#define IS(name) !strcmp(call, #name)
#define KEY(name) ((void *)(Word)(GLuint)(name))

static Table programs, sizes; // Shaders and programs are named from one range.
static GLenum pending;
static EGLint egl_pending;
static Matches in_use;

static GLenum get_error(void) {
    GLenum error = fault_lost() ? GL_CONTEXT_LOST : pending;
    pending = 0;
    return error ? error : NEXT(glGetError)();
}

static EGLint get_egl_error(void) {
    EGLint error = egl_pending, real = NEXT(eglGetError)();
    egl_pending = 0;
    return error ? error : real;
}

static void get_integer(GLenum name, GLint64 *value) {
    NEXT(glGetInteger64v)(name, value);
    for (size_t i = 0; getenv("STRICT_LAYER") && i < sizeof least / sizeof *least; i++)
        if (least[i].name == name)
            *value = least[i].most;
    if (name == GL_MAX_SHADER_STORAGE_BLOCK_SIZE && fault_setting("FAULT_MAX_ALLOCATION"))
        *value = fault_setting("FAULT_MAX_ALLOCATION");
}

static const GLubyte *get_string(GLenum name) {
    if (name == GL_RENDERER && fault_setting("FAULT_AS_GPU"))
        return (const GLubyte *)"Fault layer posing as a GPU";
    return NEXT(glGetString)(name);
}

// A program over the limits must not have come this far.
static void enforce_limits(GLuint program) {
    GLint linked = 0, local[3] = {0}, blocks = 0;
    NEXT(glGetProgramiv)(program, GL_LINK_STATUS, &linked);
    if (!linked)
        return;
    NEXT(glGetProgramiv)(program, GL_COMPUTE_WORK_GROUP_SIZE, local);
    NEXT(glGetProgramInterfaceiv)(program, GL_SHADER_STORAGE_BLOCK, GL_ACTIVE_RESOURCES, &blocks);
    if (local[0] * local[1] * local[2] > 128 || blocks > 4)
        pending = GL_INVALID_OPERATION;
}

static Matches kernel_of(const char *call, const Word *a) {
    if (IS(glShaderSource)) {
        const char *const *texts = (void *)a[2];
        const GLint *lengths = (void *)a[3];
        Matches found = 0;
        for (int i = 0; i < (GLsizei)a[1]; i++) {
            bool counted = lengths && lengths[i] >= 0;
            found |= fault_matches(texts[i], counted ? (size_t)lengths[i] : strlen(texts[i]));
        }
        table_put(&programs, KEY(a[0]), found);
    }
    if (IS(glAttachShader))
        table_put(&programs, KEY(a[0]), table_get(&programs, KEY(a[1])));
    if (IS(glUseProgram))
        in_use = table_get(&programs, KEY(a[0]));
    if (IS(glDispatchCompute))
        fault_launched(in_use);
    if (strstr(call, "Shader") || strstr(call, "Program"))
        return table_get(&programs, KEY(a[0]));
    return fault_last_launched();
}

// Staging buffers are not counted, as they live no longer than one copy.
static bool has_room(const char *call, const Word *a) {
    for (int i = 0; IS(glDeleteBuffers) && i < (GLsizei)a[0]; i++) {
        void *key = KEY(((GLuint *)a[1])[i]);
        fault_release(table_get(&sizes, key));
        table_put(&sizes, key, 0);
    }
    if (strcmp(call, "glBufferData") || (GLenum)a[0] != GL_SHADER_STORAGE_BUFFER)
        return true;
    if (!fault_reserve(a[1]))
        return false;
    GLint buffer = 0;
    NEXT(glGetIntegerv)(GL_SHADER_STORAGE_BUFFER_BINDING, &buffer);
    table_put(&sizes, KEY(buffer), a[1]);
    return true;
}

// The shader keeps its own source, which a program can ask for.
static void compile(GLuint shader) {
    GLint size = 0;
    NEXT(glGetShaderiv)(shader, GL_SHADER_SOURCE_LENGTH, &size);
    char *source = calloc(1, size + 1);
    NEXT(glGetShaderSource)(shader, size, NULL, source);
    char *changed = fault_misread(source);
    if (changed)
        NEXT(glShaderSource)(shader, 1, (const char **)&changed, NULL);
    NEXT(glCompileShader)(shader);
    if (changed)
        NEXT(glShaderSource)(shader, 1, (const char **)&source, NULL);
    free(source);
    free(changed);
}

static Word intercept(const char *call, const Word *a) {
    Verdict verdict = fault_decide(call, kernel_of(call, a), "");
    if (verdict.action == PROCEED && !has_room(call, a))
        verdict = (Verdict){FAIL, GL_OUT_OF_MEMORY};
    if (verdict.action == FAIL && call[0] == 'e')
        egl_pending = verdict.code;
    // A build that is left out has a false status, and raises no error.
    else if (verdict.action == FAIL && verdict.code != GL_LINK_STATUS)
        pending = verdict.code;
    if (verdict.action != PROCEED)
        return 0;
    if (IS(glCompileShader) && getenv("FAULT_MISREAD")) {
        compile(a[0]);
        return 0;
    }
    Word result = FUNCTION(next(call))(SPREAD(a));
    if (IS(glLinkProgram) && getenv("STRICT_LAYER"))
        enforce_limits(a[0]);
    if (IS(glMapBufferRange) && result && a[3] & GL_MAP_READ_BIT && fault_corrupts_readback())
        fault_corrupt((void *)result, a[2]);
    if (IS(glReadPixels) && fault_corrupts_readback())
        fault_corrupt((void *)a[6], (GLsizei)a[2]);
    return result;
}

#define DEFINE(name, ...)                                                                          \
    static Word hook_##name(WORDS) {                                                               \
        return intercept(#name, (Word[]){PASS});                                                   \
    }
CALLS(DEFINE)

static void *get_function(const char *call) {
#define OFFER(name, ...)                                                                           \
    if (IS(name))                                                                                  \
        return hook_##name;
    CALLS(OFFER)
    if (IS(glGetError))
        return get_error;
    if (IS(glGetString))
        return get_string;
    if (IS(eglGetError))
        return get_egl_error;
    return IS(glGetInteger64v) ? get_integer : next(call);
}

EXPORT EGLBoolean __egl_Main(uint32_t version, const __EGLapiExports *exports,
                             __EGLvendorInfo *vendor, __EGLapiImports *imports) {
    void *mesa = dlopen("libEGL_mesa.so.0", RTLD_LAZY);
    __PFNEGLMAINPROC start = mesa ? dlsym(mesa, "__egl_Main") : NULL;
    if (!start || !start(version, exports, vendor, imports))
        return EGL_FALSE;
    next = imports->getProcAddress;
    imports->getProcAddress = get_function;
    return EGL_TRUE;
}

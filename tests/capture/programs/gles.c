// Builds and launches each compute shader among its arguments, and claims a GPU without naming one.
// It gets its functions from the one that its first argument names: dlsym or eglGetProcAddress.
// Like many a program, it goes on after an error. It prints those that it is told of.
// With NO_ITEMS its launches are empty.
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int by_dlsym;

static void *find(const char *name) {
    void *egl = dlopen("libEGL.so.1", RTLD_LAZY), *gles = dlopen("libGLESv2.so.2", RTLD_LAZY);
    void *(*look_up)(const char *) = dlsym(egl, "eglGetProcAddress");
    return by_dlsym ? dlsym(name[0] == 'e' ? egl : gles, name) : look_up(name);
}

#define CALL(name, ...) ((__typeof__(name) *)find(#name))(__VA_ARGS__)

static void launch(const char *source) {
    GLuint shader = CALL(glCreateShader, GL_COMPUTE_SHADER), program = CALL(glCreateProgram);
    CALL(glShaderSource, shader, 1, &source, NULL);
    CALL(glCompileShader, shader);
    CALL(glAttachShader, program, shader);
    CALL(glLinkProgram, program);
    CALL(glUseProgram, program);
    CALL(glDispatchCompute, getenv("NO_ITEMS") ? 0 : 1, 1, 1);
    CALL(glFinish);
    GLenum error = CALL(glGetError);
    if (error)
        printf("told of %#x\n", error);
}

int main(int count, char **words) {
    by_dlsym = !strcmp(words[1], "dlsym");
    EGLDisplay display = CALL(eglGetPlatformDisplay, EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    CALL(eglInitialize, display, NULL, NULL);
    const EGLint version[] = {EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE};
    EGLContext context = CALL(eglCreateContext, display, NULL, NULL, version);
    for (int i = 0; i < 9; i++)
        if (!context || !CALL(eglMakeCurrent, display, NULL, NULL, i % 2 ? NULL : context))
            return 1;
    GLuint buffers[2], texture;
    CALL(glGenBuffers, 2, buffers);
    for (int i = 0; i < 2; i++) {
        CALL(glBindBufferBase, GL_SHADER_STORAGE_BUFFER, 0, buffers[i]);
        CALL(glBufferData, GL_SHADER_STORAGE_BUFFER, 4096 << i, NULL, GL_DYNAMIC_COPY);
    }
    CALL(glDeleteBuffers, 1, buffers);
    CALL(glGenTextures, 1, &texture);
    CALL(glBindTexture, GL_TEXTURE_2D, texture);
    CALL(glTexStorage2D, GL_TEXTURE_2D, 1, GL_RGBA16F, 64, 32);
    for (int i = 2; i < count; i++)
        launch(words[i]);
    puts("ran on GPU");
    return 0;
}

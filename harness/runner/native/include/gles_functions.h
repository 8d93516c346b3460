// The entry points of EGL and OpenGL ES as X(result, name, parameters). Tests hold them to the
// Khronos headers.
#pragma once

// clang-format off
#define EGL_FUNCTIONS(X) \
    X(__eglMustCastToProperFunctionPointerType, eglGetProcAddress, (const char *)) \
    X(EGLint, eglGetError, (void)) \
    X(const char *, eglQueryString, (EGLDisplay, EGLint)) \
    X(EGLDisplay, eglGetDisplay, (EGLNativeDisplayType)) \
    X(EGLBoolean, eglInitialize, (EGLDisplay, EGLint *, EGLint *)) \
    X(EGLBoolean, eglBindAPI, (EGLenum)) \
    X(EGLBoolean, eglChooseConfig, (EGLDisplay, const EGLint *, EGLConfig *, EGLint, EGLint *)) \
    X(EGLContext, eglCreateContext, (EGLDisplay, EGLConfig, EGLContext, const EGLint *)) \
    X(EGLBoolean, eglDestroyContext, (EGLDisplay, EGLContext)) \
    X(EGLSurface, eglCreatePbufferSurface, (EGLDisplay, EGLConfig, const EGLint *)) \
    X(EGLBoolean, eglDestroySurface, (EGLDisplay, EGLSurface)) \
    X(EGLBoolean, eglMakeCurrent, (EGLDisplay, EGLSurface, EGLSurface, EGLContext))

#define EGL_OPTIONAL_FUNCTIONS(X) \
    X(EGLBoolean, eglQueryDevicesEXT, (EGLint, EGLDeviceEXT *, EGLint *)) \
    X(EGLDisplay, eglGetPlatformDisplayEXT, (EGLenum, void *, const EGLint *))

#define GLES_FUNCTIONS(X) \
    X(GLenum, glGetError, (void)) \
    X(const GLubyte *, glGetString, (GLenum)) \
    X(void, glGetIntegerv, (GLenum, GLint *)) \
    X(void, glGetInteger64v, (GLenum, GLint64 *)) \
    X(void, glGetIntegeri_v, (GLenum, GLuint, GLint *)) \
    X(void, glGetShaderPrecisionFormat, (GLenum, GLenum, GLint *, GLint *)) \
    X(void, glPixelStorei, (GLenum, GLint)) \
    X(void, glFinish, (void)) \
    X(void, glGenBuffers, (GLsizei, GLuint *)) \
    X(void, glDeleteBuffers, (GLsizei, const GLuint *)) \
    X(void, glBindBuffer, (GLenum, GLuint)) \
    X(void, glBindBufferRange, (GLenum, GLuint, GLuint, GLintptr, GLsizeiptr)) \
    X(void, glBufferData, (GLenum, GLsizeiptr, const void *, GLenum)) \
    X(void, glCopyBufferSubData, (GLenum, GLenum, GLintptr, GLintptr, GLsizeiptr)) \
    X(void *, glMapBufferRange, (GLenum, GLintptr, GLsizeiptr, GLbitfield)) \
    X(GLboolean, glUnmapBuffer, (GLenum)) \
    X(void, glGenTextures, (GLsizei, GLuint *)) \
    X(void, glDeleteTextures, (GLsizei, const GLuint *)) \
    X(void, glActiveTexture, (GLenum)) \
    X(void, glBindTexture, (GLenum, GLuint)) \
    X(void, glTexParameteri, (GLenum, GLenum, GLint)) \
    X(void, glTexStorage2D, (GLenum, GLsizei, GLenum, GLsizei, GLsizei)) \
    X(void, glTexStorage3D, (GLenum, GLsizei, GLenum, GLsizei, GLsizei, GLsizei)) \
    X(void, glTexSubImage2D, (GLenum, GLint, GLint, GLint, GLsizei, GLsizei, GLenum, GLenum, \
        const void *)) \
    X(void, glTexSubImage3D, (GLenum, GLint, GLint, GLint, GLint, GLsizei, GLsizei, GLsizei, \
        GLenum, GLenum, const void *)) \
    X(void, glGenFramebuffers, (GLsizei, GLuint *)) \
    X(void, glDeleteFramebuffers, (GLsizei, const GLuint *)) \
    X(void, glBindFramebuffer, (GLenum, GLuint)) \
    X(void, glFramebufferTexture2D, (GLenum, GLenum, GLenum, GLuint, GLint)) \
    X(void, glFramebufferTextureLayer, (GLenum, GLenum, GLuint, GLint, GLint)) \
    X(GLenum, glCheckFramebufferStatus, (GLenum)) \
    X(void, glReadPixels, (GLint, GLint, GLsizei, GLsizei, GLenum, GLenum, void *)) \
    X(void, glGenSamplers, (GLsizei, GLuint *)) \
    X(void, glDeleteSamplers, (GLsizei, const GLuint *)) \
    X(void, glSamplerParameteri, (GLuint, GLenum, GLint)) \
    X(void, glBindSampler, (GLuint, GLuint)) \
    X(GLuint, glCreateShader, (GLenum)) \
    X(void, glDeleteShader, (GLuint)) \
    X(void, glShaderSource, (GLuint, GLsizei, const GLchar *const *, const GLint *)) \
    X(void, glCompileShader, (GLuint)) \
    X(void, glGetShaderiv, (GLuint, GLenum, GLint *)) \
    X(void, glGetShaderInfoLog, (GLuint, GLsizei, GLsizei *, GLchar *)) \
    X(GLuint, glCreateProgram, (void)) \
    X(void, glDeleteProgram, (GLuint)) \
    X(void, glAttachShader, (GLuint, GLuint)) \
    X(void, glLinkProgram, (GLuint)) \
    X(void, glGetProgramiv, (GLuint, GLenum, GLint *)) \
    X(void, glGetProgramInfoLog, (GLuint, GLsizei, GLsizei *, GLchar *)) \
    X(void, glGetProgramBinary, (GLuint, GLsizei, GLsizei *, GLenum *, void *)) \
    X(void, glProgramBinary, (GLuint, GLenum, const void *, GLsizei)) \
    X(void, glGetUniformiv, (GLuint, GLint, GLint *)) \
    X(void, glUniformBlockBinding, (GLuint, GLuint, GLuint)) \
    X(void, glUseProgram, (GLuint))

// A driver of OpenGL ES 3.0 lacks these, and can still say what it is.
#define GLES_COMPUTE_FUNCTIONS(X) \
    X(void, glGetProgramInterfaceiv, (GLuint, GLenum, GLenum, GLint *)) \
    X(void, glGetProgramResourceName, (GLuint, GLenum, GLuint, GLsizei, GLsizei *, GLchar *)) \
    X(void, glGetProgramResourceiv, (GLuint, GLenum, GLuint, GLsizei, const GLenum *, GLsizei, \
        GLsizei *, GLint *)) \
    X(void, glBindImageTexture, (GLuint, GLuint, GLint, GLboolean, GLint, GLenum, GLenum)) \
    X(void, glDispatchCompute, (GLuint, GLuint, GLuint)) \
    X(void, glDispatchComputeIndirect, (GLintptr)) \
    X(void, glMemoryBarrier, (GLbitfield))

#define GLES_TIMER_FUNCTIONS(X) \
    X(void, glGenQueriesEXT, (GLsizei, GLuint *)) \
    X(void, glDeleteQueriesEXT, (GLsizei, const GLuint *)) \
    X(void, glBeginQueryEXT, (GLenum, GLuint)) \
    X(void, glEndQueryEXT, (GLenum)) \
    X(void, glGetQueryObjectui64vEXT, (GLuint, GLenum, GLuint64 *))
// clang-format on

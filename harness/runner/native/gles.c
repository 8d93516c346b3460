// Finding the displays of EGL that have OpenGL ES 3, saying what they are, and opening one.
#include "gles.h"
#include "json.h"

#ifdef __ANDROID__
#define LIBRARIES "libEGL.so"
#else
#define LIBRARIES "libEGL.so.1:libEGL.so:libmali.so.1:libmali.so:libMali.so"
#endif
#define MAX_DEVICES 32

typedef struct {
    EGLDisplay display;
    const char *platform;
} Device;

static Device devices[MAX_DEVICES];
static size_t device_count;

// Only a context shows whether a display has OpenGL ES 3.
static void try_display(EGLDisplay display, const char *call, const char *platform) {
    if (!display) {
        EGLint code = gl.eglGetError();
        note_tried(call, code == EGL_SUCCESS ? 0 : code);
        return;
    }
    EglFailure failure = egl_open(display);
    if (failure.call)
        note_tried(failure.call, failure.code);
    else
        devices[device_count++] = (Device){display, platform};
    egl_close();
}

static void try_platform(EGLenum platform, void *native, const char *name) {
    try_display(GL_TRY(eglGetPlatformDisplayEXT, platform, native, NULL),
                "eglGetPlatformDisplayEXT", name);
}

// A desk's default display is its window system's, which a machine in a rack does not have.
// Android has neither of these platforms, and needs none.
static void try_headless_platforms(void) {
    const char *client = GL_TRY(eglQueryString, NULL, EGL_EXTENSIONS);
    gl.eglGetError(); // An EGL without client extensions has just raised one.
    if (!gl.eglGetPlatformDisplayEXT)
        return;
    EGLDeviceEXT found[MAX_DEVICES];
    EGLint count = 0;
    if (has_word(client, "EGL_EXT_platform_device") && gl.eglQueryDevicesEXT &&
        GL_TRY(eglQueryDevicesEXT, MAX_DEVICES, found, &count))
        for (EGLint i = 0; i < count && i < MAX_DEVICES; i++)
            try_platform(EGL_PLATFORM_DEVICE_EXT, found[i], "device");
    if (!device_count && has_word(client, "EGL_MESA_platform_surfaceless"))
        try_platform(EGL_PLATFORM_SURFACELESS_MESA, NULL, "surfaceless");
}

static bool adopt(void *library) {
    device_count = 0;
    if (!egl_resolve(library))
        return false;
    try_headless_platforms();
    if (!device_count)
        try_display(GL_TRY(eglGetDisplay, NULL), "eglGetDisplay", "default");
    return device_count;
}

static void close_context(void *unused) {
    (void)unused;
    objects_clear();
    egl_close();
}

static void open_device(size_t index) {
    close_context(NULL);
    EglFailure failure = egl_open(devices[index].display);
    if (failure.call)
        fail(failure.call, failure.code);
}

static GLenum parameter(Numbers names, size_t i) {
    return (GLenum)at_most(names.at[i], UINT32_MAX, "a parameter");
}

static void put_string(GLenum name, const void *text) {
    if (!text)
        return;
    size_t record = open_record();
    put_int("name", name);
    put_text("text", text);
    close_mark(record);
}

static void put_strings(Numbers names) {
    static const EGLint of_egl[] = {EGL_VENDOR, EGL_VERSION, EGL_EXTENSIONS};
    size_t list = open_list("strings");
    for (size_t i = 0; i < COUNT(of_egl); i++)
        put_string((GLenum)of_egl[i], GL_TRY(eglQueryString, gl.display, of_egl[i]));
    for (size_t i = 0; i < names.count; i++) {
        put_string(parameter(names, i), GL_TRY(glGetString, parameter(names, i)));
        gl.glGetError();
    }
    close_mark(list);
}

// Leaves it out if the driver has just refused the parameter.
static void put_values(GLenum name, const uint64_t *values, size_t count) {
    if (gl.glGetError())
        return;
    size_t record = open_record();
    put_int("name", name);
    put_numbers("values", values, count);
    close_mark(record);
}

static void put_integers(Numbers single, Numbers by_axis) {
    size_t list = open_list("integers");
    for (size_t i = 0; i < single.count; i++) {
        GLint64 value[256] = {0}; // Room for a parameter that is a list after all.
        GL_TRY(glGetInteger64v, parameter(single, i), value);
        put_values(parameter(single, i), (uint64_t[]){(uint64_t)value[0]}, 1);
    }
    for (size_t i = 0; i < by_axis.count; i++) {
        uint64_t values[3];
        for (GLuint axis = 0; axis < 3; axis++) {
            GLint value[4] = {0};
            GL_TRY(glGetIntegeri_v, parameter(by_axis, i), axis, value);
            values[axis] = (GLuint)value[0];
        }
        put_values(parameter(by_axis, i), values, 3);
    }
    GLint range[2] = {0}, precision = 0;
    GL_TRY(glGetShaderPrecisionFormat, GL_FRAGMENT_SHADER, GL_MEDIUM_FLOAT, range, &precision);
    put_values(GL_MEDIUM_FLOAT, (uint64_t[]){(GLuint)precision}, 1);
    close_mark(list);
}

static void put_devices(Record request) {
    Numbers strings = get_numbers(request, "strings", REQUIRED);
    Numbers integers = get_numbers(request, "integers", REQUIRED);
    Numbers by_axis = get_numbers(request, "by_axis", REQUIRED);
    defer(close_context, 0);
    size_t list = open_list("devices");
    for (size_t i = 0; i < device_count; i++) {
        open_device(i);
        size_t record = open_record();
        put_text("platform", devices[i].platform);
        put_strings(strings);
        put_integers(integers, by_axis);
        close_mark(record);
    }
    close_mark(list);
}

static void probe_string(const char *label, GLenum name) {
    const GLubyte *text = gl.glGetString(name);
    if (text)
        json_text(label, (const char *)text);
}

static void probe_integer(const char *label, GLenum name) {
    GLint64 value = 0;
    gl.glGetInteger64v(name, &value);
    if (!gl.glGetError())
        json_int(label, value);
}

static void probe_devices(void) {
#define STRING(name) probe_string(#name, name)
#define INTEGER(name) probe_integer(#name, name)
    defer(close_context, 0);
    for (size_t i = 0; i < device_count; i++) {
        open_device(i);
        json_open(NULL, '{');
        json_text("platform", devices[i].platform);
        STRING(GL_VENDOR);
        STRING(GL_RENDERER);
        STRING(GL_VERSION);
        INTEGER(GL_MAX_SHADER_STORAGE_BLOCK_SIZE);
        INTEGER(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS);
        INTEGER(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS);
        STRING(GL_EXTENSIONS);
        json_close();
    }
}

static void open_context(Record request) {
    size_t index = get_size(request, "device", REQUIRED);
    if (index >= device_count)
        refuse("there is no device %zu", index);
#define REQUIRE(result, name, parameters)                                                          \
    if (!gl.name)                                                                                  \
        fail(#name, GL_INVALID_OPERATION);
    GLES_COMPUTE_FUNCTIONS(REQUIRE)
    open_device(index);
    // With no kernel driver to count faults, freedreno reports a reset after every launch.
    if (get_flag(request, "ignore_resets"))
        gl.reset_status = NULL;
    GL(glPixelStorei, GL_PACK_ALIGNMENT, 1);
    GL(glPixelStorei, GL_UNPACK_ALIGNMENT, 1);
}

static bool is_open(void) {
    return gl.context;
}

static void write_object(Record request) {
    GlObject *object = object_get(request, "id", BUFFER | IMAGE);
    if (object->base.kind == IMAGE)
        gles_write_image(request, object);
    else
        gles_write_buffer(request, object);
}

static void read_object(Record request) {
    GlObject *object = object_get(request, "id", BUFFER | IMAGE);
    if (object->base.kind == IMAGE)
        gles_read_image(request, object);
    else
        gles_read_buffer(request, object);
}

static const Op ops[] = {
    {"open", open_context, false},
    {"buffer", gles_buffer, true},
    {"image", gles_image, true},
    {"sampler", gles_sampler, true},
    {"fill", gles_fill, true},
    {"write", write_object, true},
    {"read", read_object, true},
    {"program", gles_program, true},
    {"binary", gles_binary, true},
    {"dispatch", gles_dispatch, true},
    {0},
};

const Api gles_api = {
    .name = "gles",
    .variable = "HARNESS_GLES_LIBRARY",
    .libraries = LIBRARIES,
    .adopt = adopt,
    .put_devices = put_devices,
    .probe_devices = probe_devices,
    .is_open = is_open,
    .ops = ops,
};

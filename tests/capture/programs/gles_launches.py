"""Launches shaders in the ways that frameworks do, and checks that capture leaves no trace."""

import ctypes
import sys

import numpy as np

STORAGE, UNIFORM, INDIRECT, COUNTERS, COPY_READ = 0x90D2, 0x8A11, 0x90EE, 0x92C0, 0x8F36
FLAT, ARRAY, CUBE = 0x0DE1, 0x8C1A, 0x8513
RGBA, RGBA8, RGBA16F, R32UI, BYTE = 0x1908, 0x8058, 0x881A, 0x8236, 0x1401
HEAD = "#version 310 es\nprecision highp float;\nlayout(std430) buffer;\n"
HEAD += "layout(local_size_x = 4) in;\n"
# The bindings and settings that recording has to change for a moment.
STATE = (COPY_READ, 0x8F37, 0x84E0, 0x8069, 0x8C1D, 0x8CAA, 0x88ED, 0x0D05, 0x0D02)
VALUES = np.arange(1024, dtype=np.float32) + 0.5

look_up = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
look_up.restype = ctypes.c_void_p


def call(name, *arguments):
    words = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments]
    prototype = ctypes.CFUNCTYPE(ctypes.c_void_p, *[ctypes.c_void_p] * len(words))
    return prototype(look_up(name.encode()))(*words) or 0


def made(generate):
    name = np.zeros(1, np.uint32)
    call(generate, 1, name)
    return int(name[0])


def buffer(array):
    name = made("glGenBuffers")
    call("glBindBuffer", COPY_READ, name)
    call("glBufferData", COPY_READ, array.nbytes, array, 0x88EA)
    return name


def use(body):
    shader, program = call("glCreateShader", 0x91B9), call("glCreateProgram")
    call("glShaderSource", shader, 1, (ctypes.c_char_p * 1)((HEAD + body).encode()), None)
    call("glCompileShader", shader)
    call("glAttachShader", program, shader)
    call("glLinkProgram", program)
    call("glUseProgram", program)
    return program


def state():
    values = np.zeros(len(STATE), np.int32)
    for at, name in enumerate(STATE):
        call("glGetIntegerv", name, values[at:])
    return values.tolist()


def launch(name="glDispatchCompute", arguments=(2, 1, 1)):
    before = state()
    call(name, *arguments)
    assert (state(), call("glGetError") & 0xFFFF) == (before, 0)


def ranges():
    """Two blocks overlap in one buffer, and a third lies far from them."""
    program = use("""
        layout(binding = 0) coherent buffer First { float first[]; };
        layout(binding = 1) coherent buffer Second { float second[]; };
        layout(std140) uniform Settings { vec4 added; };
        uniform float by[2];
        uniform mat2x3 turn;
        uniform bool on;
        void main() {
            uint at = gl_GlobalInvocationID.x;
            first[64u + at] *= by[1];
            memoryBarrierBuffer();
            if (on) second[8u + at] = second[at] + added.y + turn[1][0];
        }""")
    whole = buffer(VALUES)
    call("glBindBufferRange", STORAGE, 0, whole, 256, 512)
    call("glBindBufferRange", STORAGE, 1, whole, 512, 512)
    call("glUniformBlockBinding", program, 0, 3)
    call("glBindBufferRange", UNIFORM, 3, whole, 2048, 16)
    by, turn, on = (call("glGetUniformLocation", program, n) for n in (b"by", b"turn", b"on"))
    call("glUniform1fv", by, 2, np.array([9, 2], np.float32))
    call("glUniformMatrix2x3fv", turn, 1, 0, np.arange(6, dtype=np.float32))
    call("glUniform1i", on, 1)
    launch()


def indirect():
    """The first launch writes the grid of the second."""
    use("layout(binding = 0) buffer Grid { uint grid[]; }; void main() { grid[1] = 3u; }")
    grid = buffer(np.array([0, 0, 1, 1], np.uint32))
    call("glBindBufferBase", STORAGE, 0, grid)
    launch()
    use("""
        layout(binding = 0) uniform atomic_uint total;
        layout(binding = 0) buffer Found { uint count; float found[]; };
        void main() {
            atomicCounterIncrement(total);
            atomicAdd(count, 1u);
            found[gl_GlobalInvocationID.x] = 0.25;
        }""")
    call("glBindBufferBase", STORAGE, 0, buffer(np.zeros(17, np.uint32)))
    call("glBindBufferBase", COUNTERS, 0, buffer(np.zeros(1, np.uint32)))
    call("glBindBuffer", INDIRECT, grid)
    call("glMemoryBarrier", 0x40)
    launch("glDispatchComputeIndirect", (4,))


def textures():
    """A picture of a format with no size, into an array of halves and one layer of another."""
    program = use("""
        uniform highp sampler2D picture;
        layout(rgba16f, binding = 1) writeonly uniform highp image2DArray layers;
        layout(r32ui, binding = 2) uniform highp uimage2D one;
        void main() {
            int x = int(gl_GlobalInvocationID.x);
            imageStore(layers, ivec3(x, 0, 1), texture(picture, vec2(float(x) / 4.0 + 0.125, 0.5)));
            imageStore(one, ivec2(x, 0), imageLoad(one, ivec2(x, 0)) + 1u);
        }""")
    call("glActiveTexture", 0x84C0 + 5)
    call("glBindTexture", FLAT, made("glGenTextures"))
    call("glTexImage2D", FLAT, 0, RGBA, 4, 1, 0, RGBA, BYTE, np.arange(16, dtype=np.uint8) * 17)
    sampler = made("glGenSamplers")
    for name in (0x2800, 0x2801):
        call("glSamplerParameteri", sampler, name, 0x2600)
    call("glBindSampler", 5, sampler)
    call("glUniform1i", call("glGetUniformLocation", program, b"picture"), 5)
    call("glActiveTexture", 0x84C0)
    layers, numbers = made("glGenTextures"), made("glGenTextures")
    call("glBindTexture", ARRAY, layers)
    call("glTexStorage3D", ARRAY, 1, RGBA16F, 8, 1, 2)
    call("glBindImageTexture", 1, layers, 0, 1, 0, 0x88B9, RGBA16F)
    call("glBindTexture", ARRAY, numbers)
    call("glTexStorage3D", ARRAY, 1, R32UI, 8, 1, 3)
    call("glTexSubImage3D", ARRAY, 0, 0, 0, 0, 8, 1, 3, 0x8D94, 0x1405, np.arange(24, dtype="u4"))
    call("glBindImageTexture", 2, numbers, 0, 0, 2, 0x88BA, R32UI)
    call("glPixelStorei", 0x0D02, 100)
    call("glBindBuffer", 0x88EB, buffer(VALUES))
    launch()


def cube():
    use("""
        uniform highp samplerCube sky;
        layout(binding = 0) buffer Seen { vec4 seen; };
        void main() { seen = texture(sky, vec3(1.0)); }""")
    call("glBindBufferBase", STORAGE, 0, buffer(VALUES))
    launch()


display = call("eglGetPlatformDisplay", 0x31DD, None, None)
call("eglInitialize", display, None, None)
context = call("eglCreateContext", display, None, None, np.array([0x3098, 3, 0x3038], np.int32))
call("eglMakeCurrent", display, None, None, context)
for name in sys.argv[1:]:
    globals()[name]()
call("glFinish")

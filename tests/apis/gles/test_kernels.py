"""Cases on Mesa's llvmpipe."""

import numpy as np
import pytest

from harness.devices.device import Device
from harness.devices.entry import Entry, Kind
from harness.devices.machine import ApiAbsent
from harness.results.cell import Api
from tests.gpu.running import X, device_with, observe, observe_with, passes
from tests.layers import strict_env

GLES = Api.GLES
OUT = "layout(std430, binding = 0) buffer Y { float y[]; };"


@pytest.fixture(scope="module")
def strict():
    with device_with(strict_env()) as device:
        yield device


def essl(declarations, body="", local=1, version=310):
    head = f"#version {version} es\n{declarations}\nlayout(local_size_x = {local}) in;\n"
    return f"{head}void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}\n"


def test_arguments_keep_their_places_whatever_the_driver_optimises_away(cpu):
    source = essl(
        """
        uniform float z, unused;
        layout(std430, binding = 3) buffer Y { float y[]; };
        layout(std430, binding = 1) buffer Idle { float idle[]; };
        layout(std430, binding = 0) buffer X { float x[]; };
        layout(std430, binding = 0) buffer Alias { vec2 pairs[]; };
        uniform ivec2 a; uniform bool flag; uniform float list[3]; uniform mat2x3 m;
        """,
        "y[0] = z; y[1] = float(a.y); y[2] = float(flag); y[3] = list[1]; y[4] = m[1][0];"
        "y[5] = x[3]; y[6] = pairs[2].y;",
    )

    def case(gpu):
        y, f = gpu.empty(7, np.float32), np.float32
        numbers = f(0.5), f(99), np.int32([1, -2]), np.True_, X[10:13], X[:6]
        gpu.compile(source).run(gpu.buffer(X), gpu.buffer(X), y, *numbers, grid=1)
        assert y.read().tolist() == [0.5, -2, 1, 11, 3, 3, 5]

    assert list(passes(cpu, GLES, case).stages.values()) == ["pass"] * 4


def test_blocks_and_samplers_without_bindings_get_one_each(cpu):
    source = essl(
        f"""{OUT}
        layout(std140) uniform A {{ float a; }}; layout(std140) uniform B {{ float b; }};
        uniform highp sampler2D first, second;
        """,
        "y[0] = a; y[1] = b; y[2] = texelFetch(first, ivec2(1, 0), 0).x;"
        "y[3] = textureLod(second, vec2(0.5), 0.0).x;",
    )

    def case(gpu):
        y, row = gpu.empty(4, np.float32), np.float32([[[1], [3]]])
        between = gpu.sampler(normalized=True, filter="linear")
        blocks = gpu.buffer(X[4:8]), gpu.buffer(X[8:12])
        gpu.compile(source).run(y, *blocks, gpu.image(row), gpu.image(10 * row), between, grid=1)
        assert y.read().tolist() == [4, 8, 3, 20]

    passes(cpu, GLES, case)


def test_every_format_keeps_its_texels(cpu):
    def case(gpu):
        for dtype in ("f4", "f2", "i4", "u4", "i2", "u2", "i1", "u1"):
            for normalized in (False, True) if dtype in ("u2", "u1") else (False,):
                for channels in (1, 2, 4):
                    array = (np.arange(30 * channels) - 20).astype(dtype).reshape(2, 3, 5, -1)
                    image = gpu.image(array, normalized=normalized, layered=channels == 2)
                    np.testing.assert_array_equal(image.read(), array)

    passes(cpu, GLES, case)


def test_includes_and_macros_leave_the_lines_of_the_log_alone(cpu, tmp_path):
    (tmp_path / "part.h").write_text("const float HALF = 0.5;\n\n\n")
    path = tmp_path / "k.essl"
    path.write_text(essl(f'#include "part.h"\n{OUT}', "y[i] = HALF * VALUE;").join(["// A\n", ""]))

    def case(gpu):
        y = gpu.empty(1, np.float32)
        gpu.compile(path.with_suffix(""), constants={"VALUE": 6.0}).run(y, grid=1)
        assert y.read() == 3
        gpu.compile(path, options="-DVALUE=absent")

    seen = observe(cpu, GLES, case)
    assert (seen.outcome, seen.stage, seen.call) == ("fail", "compile", "glCompileShader")
    assert "0:6(" in seen.message
    assert seen.artifacts[0].data.startswith(b"#version 310 es\n#define VALUE absent\n")


def blocks(count):
    declared = [f"layout(binding = {n}) buffer B{n} {{ float b{n}; }};" for n in range(count)]
    return essl("\n".join(declared), "".join(f"b{n} = 1.0;" for n in range(count)))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (essl("", local=256), "workgroups of (256, 1, 1)"),
        (essl("#define N 65\nshared vec4 t[N][16];"), "16640 bytes of shared memory"),
        (blocks(5), "GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS is 4"),
        (essl("", version=320), "has OpenGL ES 3.1"),
        (essl("#extension GL_QCOM_tiled_rendering : require"), "lacks GL_QCOM_tiled_rendering"),
    ],
)
def test_what_is_over_a_phones_limits_is_unsupported(strict, source, words):
    seen = observe(strict, GLES, lambda gpu: gpu.compile(source) and None)
    assert (seen.outcome, seen.caught) == ("unsupported", ())
    assert words in seen.message


TAKES = essl(f"{OUT} uniform float by;", "y[i] = by;")
IMAGE = essl("layout(rgba32f) writeonly uniform highp image2D o;")


@pytest.mark.parametrize(
    ("source", "arguments", "words"),
    [
        (TAKES, lambda gpu: [gpu.buffer(X), 2.0], "Pass np.float32(2.0)"),
        (TAKES, lambda gpu: [gpu.buffer(X), np.int32(2)], "is float, not int32"),
        (TAKES, lambda gpu: [gpu.buffer(X)], "takes 1 numbers for its uniforms (float by)"),
        (TAKES, lambda gpu: [np.float32(2)], "takes 1 buffers (Y), but got 0"),
        (TAKES, lambda gpu: [gpu.buffer(np.zeros(4)), np.float32(2)], "astype(np.float32)"),
        (IMAGE, lambda gpu: [gpu.empty_image((1, 1, 4), np.float16)], "format qualifier"),
        (IMAGE, lambda gpu: [gpu.empty_image((1, 1, 4), np.int32)], "reads floats"),
        ("#version 450\nvoid main() {}", list, 'starts with "#version 310 es"'),
    ],
)
def test_a_mistake_in_the_case_is_an_error(cpu, source, arguments, words):
    seen = observe(cpu, GLES, lambda gpu: gpu.compile(source).run(*arguments(gpu), grid=1))
    assert seen.outcome == "error"
    assert words in seen.message


def test_an_allocation_is_proven_and_a_benchmark_recorded(cpu):
    def case(gpu):
        gpu.allocate((1 << 20) + 3).free()
        y = gpu.empty(1024, np.float32)
        gpu.compile(TAKES, name="fill").benchmark(y, np.float32(2), grid=1024, bytes=y.nbytes)
        assert (y.read() == 2).all()

    names = [each.name for each in passes(cpu, GLES, case).measurements]
    assert names == ["fill time", "fill bandwidth"]


def test_a_binary_takes_the_arguments_of_its_source(tmp_path):
    def case(gpu):
        y = gpu.empty(1, np.float32)
        binary = gpu.compile(TAKES).binary()
        gpu.program_from_binary(binary).kernel().run(y, np.float32(2), grid=1)
        assert y.read() == 2

    # Mesa has a format for binaries only while its cache is on.
    env = {"MESA_SHADER_CACHE_DISABLE": "false", "MESA_SHADER_CACHE_DIR": str(tmp_path)}
    assert observe_with(env, GLES, case).outcome == "pass"


@pytest.mark.parametrize(
    ("native", "env", "words"),
    [(True, {"MESA_GLES_VERSION_OVERRIDE": "3.0"}, "need 3.1"), (False, {}, "native")],
)
def test_an_older_version_or_the_python_runner_lacks_the_api(native, env, words):
    device = Device(Entry("cpu", Kind.SOFTWARE, "default", native=native, env=env))
    with pytest.raises(ApiAbsent, match=words):
        device.connect(GLES)
    device.close()

import pytest

from harness.gpu.source import Flattened, Language, Source
from harness.gpu.spirv import tools
from harness.results.cell import Outcome, Stage
from tests.formats.running import DOUBLING, INTS, assert_passes, shader, write

AT = "DESCRIPTOR_SET 0 BINDING"


def pipeline(*lines, name="p", attach="s"):
    return "\n".join([f"PIPELINE compute {name}", f"ATTACH {attach}", *lines, "END\n"])


def test_a_failure_names_its_line_and_value(run_amber):
    seen = run_amber(DOUBLING + "RUN p 2 1 1\nEXPECT b IDX 0 EQ 2 4 3\nEXPECT b IDX 4 EQ 4 6\n")
    assert (seen.outcome, seen.stage) == (Outcome.WRONG, Stage.EXECUTION)
    assert seen.message.startswith("t.amber:14: b at byte 8 is 3, expected EQ 6")
    assert {"s.comp", "s.spv"} <= {artifact.name for artifact in seen.artifacts}


def test_a_repeat_names_the_round_that_fails(run_amber):
    seen = run_amber(DOUBLING + "REPEAT 9\nRUN p 1 1 1\nEXPECT b IDX 0 LT 8\nEND\n")
    assert seen.message.startswith("round 3 of 9: t.amber:14: b at byte 0 is 8")


def test_a_copy_keeps_the_values_of_its_moment(run_amber):
    text = """BUFFER c FORMAT R32_SINT
    RUN TIMED_EXECUTION p 3 1 1
    COPY b TO c
    RUN p 3 1 1
    EXPECT c IDX 0 EQ 2 4 6
    COPY c TO b
    RUN p 1 1 1
    EXPECT b IDX 0 EQ 4 4 6
    """
    assert_passes(run_amber(DOUBLING + text))


@pytest.mark.parametrize(
    ("expectation", "outcome"),
    [("IDX 0 EQ 9", "pass"), ("IDX 0 EQ 0", "error"), ("EQ_BUFFER d", "error")],
)
def test_a_copy_of_another_size_changes_no_value_before_it(run_amber, expectation, outcome):
    buffers = "BUFFER c DATA_TYPE int32 DATA 9 END\nBUFFER d DATA_TYPE int32 DATA 9 END"
    seen = run_amber(f"{DOUBLING}{buffers}\nEXPECT c {expectation}\nCOPY b TO c")
    assert seen.outcome == outcome


def test_a_script_that_never_reaches_the_device_is_no_pass(run_amber):
    seen = run_amber("#!amber\nBUFFER b DATA_TYPE int32 DATA 1 END\nEXPECT b IDX 0 EQ 1\n")
    assert seen.outcome == Outcome.SKIPPED


def test_a_derived_pipeline_changes_only_itself(run_amber):
    declarations = f"""{INTS} layout(constant_id = 1) const int k = 1;
    layout(constant_id = 2) const float f = 1; layout(push_constant) uniform P {{ int add; }};"""
    text = f"""#!amber
    {shader(declarations, "x[0] = k + int(f) + add;")}
    BUFFER a DATA_TYPE int32 DATA 0 END
    BUFFER b DATA_TYPE int32 DATA 0 END
    BUFFER push DATA_TYPE int32 DATA 100 7 END
    PIPELINE compute p
      ATTACH s SPECIALIZE 1 AS int32 -5
      BIND BUFFER a AS storage {AT} 0
      BIND BUFFER push AS push_constant
    END
    DERIVE_PIPELINE q FROM p
      ATTACH s SPECIALIZE 2 AS float 20
      SHADER_OPTIMIZATION s
        --merge-return -O
      END
      BIND BUFFER b AS storage {AT} 0
    END
    RUN q 1 1 1
    RUN p 1 1 1
    EXPECT a IDX 0 EQ 96
    EXPECT b IDX 0 EQ 115
    """
    assert_passes(run_amber(text))


def test_arrays_offsets_and_sets_reach_the_shader(run_amber):
    declarations = """layout(set = 2, binding = 3) buffer B { int x[]; } b[2];
    layout(binding = 0) uniform U { int u; };"""
    text = f"""#!amber
    {shader(declarations, "b[0].x[0] = u; b[1].x[0] = b[1].x.length();")}
    BUFFER a DATA_TYPE int32 SIZE 256 SERIES_FROM 0 INC_BY 1
    BUFFER b DATA_TYPE int32 SIZE 256 FILL 0
    PIPELINE compute p
      ATTACH s
      BIND BUFFER a AS uniform_dynamic {AT} 0 OFFSET 256 DESCRIPTOR_OFFSET 256 DESCRIPTOR_RANGE 16
      BIND BUFFER_ARRAY b b AS storage DESCRIPTOR_SET 2 BINDING 3 \\
        DESCRIPTOR_OFFSET 0 768 DESCRIPTOR_RANGE 4 -1
    END
    RUN p 1 1 1
    EXPECT b IDX 0 EQ 128
    EXPECT b IDX 768 EQ 64
    """
    assert_passes(run_amber(text))


def test_one_buffer_serves_as_image_texels_and_storage_in_turn(run_amber):
    store = shader(
        "layout(binding = 0, r32f) uniform image2D i;", "imageStore(i, ivec2(0, 1), vec4(5));"
    )
    texels = shader(
        "layout(binding = 0, r32f) uniform imageBuffer t;",
        "imageStore(t, 1, imageLoad(t, 2) + 2);",
        "texels",
    )
    sample = shader(
        f"""{INTS} layout(binding = 1) uniform sampler2D c;
        layout(binding = 2) uniform texture2D t; layout(binding = 3) uniform sampler n;""",
        "x[0] = int(texture(c, vec2(0.5)).r);"
        " x[1] = int(texture(sampler2D(t, n), vec2(1.7, 0)).r);",
        "sample",
    )
    text = f"""#!amber
    {store}{texels}{sample}
    IMAGE i DATA_TYPE float DIM_2D WIDTH 2 HEIGHT 2 FILL 0.0
    BUFFER b DATA_TYPE int32 SIZE 2 FILL 0
    SAMPLER smooth MAG_FILTER linear MIN_FILTER linear
    SAMPLER plain
    {pipeline(f"BIND BUFFER i AS storage_image {AT} 0")}
    {pipeline(f"BIND BUFFER i AS storage_texel_buffer {AT} 0", name="q", attach="texels")}
    PIPELINE compute r
      ATTACH sample
      BIND BUFFER b AS storage {AT} 0
      BIND BUFFER i AS combined_image_sampler SAMPLER smooth {AT} 1
      BIND BUFFER i AS sampled_image {AT} 2
      BIND SAMPLER plain {AT} 3
    END
    RUN p 1 1 1
    RUN q 1 1 1
    RUN r 1 1 1
    EXPECT i IDX 0 EQ 0 7 5 0
    EXPECT b IDX 0 EQ 3 7
    """
    assert_passes(run_amber(text))


@pytest.mark.parametrize(
    "form", ["GLSL FILE s.comp", 'GLSL VIRTUAL_FILE "a b"', "SPIRV-BIN FILE s.spv", "HEX", "ASM"]
)
def test_a_shader_comes_in_any_form(run_amber, tmp_path, form):
    glsl = f"#version 450\n{INTS}\nvoid main() {{ x[0] = 9; }} // no END here\n"
    spirv = tools.compile_glsl(Source("s", Language.GLSL, b""), Flattened(glsl), {}, (), None)
    write(tmp_path, "s.comp", glsl)
    write(tmp_path, "s.spv", spirv)
    if form == "HEX":
        form = f"SPIRV-HEX\n{spirv.hex(' ')}\nEND"
    elif form == "ASM":
        assembly = tools.run_tool("spirv-dis", ["-"], spirv).stdout.decode()
        form = f"SPIRV-ASM TARGET_ENV spv1.1\n{assembly}END # shader"
    text = f"""#!amber
    VIRTUAL_FILE "a b"\n{glsl}END
    SHADER compute s {form}
    BUFFER b DATA_TYPE int32 DATA 0 END
    {pipeline(f"BIND BUFFER b AS storage {AT} 0")}
    RUN p 1 1 1
    EXPECT b IDX 0 EQ 9
    """
    assert_passes(run_amber(text))


def test_subgroup_settings_reach_the_pipeline(run_amber):
    text = f"""#!amber
    DEVICE_FEATURE SubgroupSizeControl.subgroupSizeControl
    DEVICE_FEATURE SubgroupSupportedOperations.shuffleRelative
    DEVICE_FEATURE SubgroupSupportedStages.compute
    {shader("", "", local="local_size_x = 64")}
    {pipeline("SUBGROUP s", "FULLY_POPULATED on", "REQUIRED_SIZE MAX", "END")}
    """
    assert_passes(run_amber(text))
    assert "subgroups of" in run_amber(text.replace("= 64", "= 3")).message
    assert "not of 1" in run_amber(text.replace("MAX", "1")).message


@pytest.mark.parametrize(
    "old, new, outcome, start",
    [
        ("*= 2", "*= two", Outcome.ERROR, "t.amber:5: glslang: 'two'"),
        ("ATTACH s", "ATTACH s ENTRY_POINT other", Outcome.ERROR, "t.amber:8: there is no kernel"),
        ("AS storage", "AS uniform", Outcome.ERROR, "t.amber:8: line 10 does not fit the shader"),
        ("BINDING 0", "BINDING 1", Outcome.ERROR, "t.amber:8: s uses set 0, binding 0"),
        ("BINDING 0", "BINDING 0 DESCRIPTOR_RANGE 64", Outcome.ERROR, "t.amber:12: "),
        ("RUN p 1", "RUN p 4000000000", Outcome.UNSUPPORTED, "t.amber:12: "),
        (
            "RUN p 1 1 1",
            "DEVICE_EXTENSION VK_QCOM_rotated_copy_commands",
            "unsupported",
            "t.amber:12",
        ),
    ],
)
def test_what_cannot_run_names_its_line(run_amber, old, new, outcome, start):
    seen = run_amber(f"{DOUBLING}RUN p 1 1 1\n".replace(old, new))
    assert (seen.outcome, seen.message[: len(start)]) == (outcome, start), seen.message


VKSCRIPT = """# The older format.
[compute shader]
#version 450
layout(set = 1, binding = 2) buffer B { float x[]; };
layout(binding = 0) uniform U { mat2 m; };
layout(push_constant) uniform P { int a; int b; };
void main() { x[1] = x[0] * m[1][0] + b; }
[test]
ssbo 1:2 8
uniform ubo 0 mat2 0 1 2 3 4
uniform int 4 100
ssbo 1:2 subdata float 0 2.0
compute 1 1 1
probe ssbo float 1:2 0 == 2 106
ssbo 1:2 subdata float 0 3.0
compute 1 1 1
tolerance 1%
probe ssbo float 1:2 4 ~= 110
"""


def test_vkscript_runs_its_commands_in_order(run_amber):
    assert_passes(run_amber(VKSCRIPT))
    seen = run_amber(VKSCRIPT.replace("~=", "=="))
    assert (seen.outcome, seen.message[:12]) == (Outcome.WRONG, "t.amber:18: ")
    seen = run_amber(VKSCRIPT + "draw rect 0 0 1 1\n")
    assert (seen.outcome, seen.message[:12]) == (Outcome.SKIPPED, "t.amber:19: ")


@pytest.mark.parametrize(
    ("commands", "outcome"),
    [
        ("COPY b TO c\nEXPECT c IDX 0 EQ 2 4 6", "pass"),
        ("COPY b TO c\nRUN p 3 1 1\nEXPECT b RMSE_BUFFER c TOLERANCE 9", "pass"),
        ("EXPECT b EQ_BUFFER b", "unverified"),
        ("COPY b TO c\nEXPECT b EQ_BUFFER c", "unverified"),
        ("EXPECT c IDX 0 EQ 0\nCOPY b TO c", "unverified"),
        ("EXPECT c IDX 0 EQ 1", "error"),
    ],
)
def test_only_an_expect_of_a_runs_result_says_anything_of_the_gpu(run_amber, commands, outcome):
    seen = run_amber(f"{DOUBLING}BUFFER c DATA_TYPE int32 DATA 0 0 0 END\nRUN p 3 1 1\n{commands}")
    assert seen.outcome == outcome, seen.message

import re
from pathlib import Path

import numpy as np
import pytest

from harness.errors import InputError
from harness.formats.amber.layout import FORMATS
from harness.formats.amber.parse import parse
from harness.gpu.errors import Skipped
from tests.formats.running import DOUBLING, write
from tests.parts import need

STRUCTS = """STRUCT pair
  float a
  float b
END
STRUCT packed
  vec3<float> a
  float b
  float c
END
STRUCT outer
  float a
  pair b
END
STRUCT placed STRIDE 36
  float a OFFSET 4
  mat2x2<float> b MATRIX_STRIDE 12 OFFSET 8
END
"""


@pytest.fixture
def parsed(tmp_path):
    return lambda text: parse(write(tmp_path, "t.amber", text))


@pytest.mark.parametrize(
    "declaration, dtype, content",
    [
        ("int8 DATA -1 0x7f\n255 # on\nEND", "i1", [-1, 127, -1]),
        ("uint64 DATA 18446744073709551615 010 END", "u8", [2**64 - 1, 10]),
        ("float DATA 1 .5 -2.5e1 0x10 END", "f4", [1, 0.5, -25, 16]),
        ("float16 DATA 1.00097 -1.00097 END", "f2", [1, -1]),
        ("vec2<uint16> SIZE 2 FILL 7", "u2", [7] * 4),
        ("float SIZE 3 SERIES_FROM 1 INC_BY -0.5", "f4", [1, 0.5, 0]),
        ("uint8 SIZE 3 SERIES_FROM 254 INC_BY 1", "u1", [254, 255, 0]),
        ("int32 WIDTH 2 HEIGHT 1 FILL -1", "i4", [-1, -1]),
        ("R8G8B8A8_UNORM DATA 1 2 3 4 END", "u1", [1, 2, 3, 4]),
        ("vec3<float> DATA 1 2 3 4 5 6 END", "f4", [1, 2, 3, 0, 4, 5, 6, 0]),
        ("float STD140 DATA 1 2 END", "f4", [1, 2]),
        ("float[] STD140 DATA 1 2 END", "f4", [1, 0, 0, 0, 2, 0, 0, 0]),
        ("float[] STD430 DATA 1 2 END", "f4", [1, 2]),
        ("mat2x2<float> DATA 1 2 3 4 END", "f4", [1, 2, 3, 4]),
        ("mat2x2<float> STD140 DATA 1 2 3 4 END", "f4", [1, 2, 0, 0, 3, 4, 0, 0]),
        ("mat2x3<double> SIZE 1 FILL 1.0", "f8", [1, 1, 1, 0] * 2),
        ("packed DATA 1 2 3 4 5 END", "f4", [1, 2, 3, 4, 5, 0, 0, 0]),
        ("outer DATA 1 2 3 END", "f4", [1, 2, 3]),
        ("outer STD140 DATA 1 2 3 END", "f4", [1, 0, 0, 0, 2, 3, 0, 0]),
        ("placed DATA 1 2 3 4 5 END", "f4", [0, 1, 2, 3, 0, 4, 5, 0, 0]),
        ("int16 SIZE 9 FILE TEXT data", "i2", [1, 2]),
        ("uint8 SIZE 4 FILE BINARY data", "u1", list(b"1\n2\n")),
    ],
)
def test_a_buffer_has_these_bytes(parsed, tmp_path, declaration, dtype, content):
    write(tmp_path, "data", "1\n2\n")
    data = parsed(f"#!amber\n{STRUCTS}BUFFER b DATA_TYPE {declaration}\n").buffers["b"]
    assert data.content.tobytes() == np.array(content, dtype).tobytes()


def test_formats_have_the_numbers_of_the_header():
    header = Path("/usr/include/vulkan/vulkan_core.h")
    need(header.exists(), "libvulkan-dev")
    numbers = re.findall(r"VK_FORMAT_(\w+) = (\d+),", header.read_text())
    assert {name: int(n) for name, n in numbers if 1 <= int(n) <= 123} == FORMATS


def within_pipeline(line):
    return f"DERIVE_PIPELINE q FROM p\n{line}\nEND"


@pytest.mark.parametrize(
    "text, line, reason",
    [
        ("EXPCET b IDX 0 EQ 1", 12, 'Did you mean "EXPECT"'),
        ("EXPECT c IDX 0 EQ 1", 12, 'no buffer "c"'),
        ("EXPECT b IDX 0 EQ", 12, "where a value should follow"),
        ("EXPECT b IDX 0 EQ 1,5", 12, 'not "1,5"'),
        ("EXPECT b IDX -4 EQ 1", 12, "whole number from 0"),
        ("EXPECT b IDX 0 TOLERANCE 1 LT 1", 12, '"LT" cannot stand here'),
        ("EXPECT b IDX 0 TOLERANCE nan EQ 1", 12, "cannot be nan"),
        ("EXPECT b IDX 0 0 SIZE 2 1 EQ_RGB 0 0 0", 12, "not within the image"),
        ("BUFFER c DATA_TYPE float DATA 1 2 3 END\nEXPECT b EQ_BUFFER c", 13, "one type and size"),
        ("EXPECT b IDX 0 0 SIZE 1 1 EQ_RGB 0 7 0", 12, "R32_SINT has no G, .* never as 7"),
        ("EXPECT b IDX 0 0 SIZE 1 1 EQ_RGBA 0 0 0 0", 12, "no A, which so reads as 255"),
        pytest.param(
            "".join(f"STRUCT s{n}\nint8 a\nEND\n" for n in range(257)),
            780,
            "256 STRUCTs",
            id="structs",
        ),
        ("RUN p 1 1", 12, "along z"),
        ("RUN p 1 1 1 1", 12, 'did not expect "1"'),
        ("BUFFER b DATA_TYPE int32 DATA 1 END", 12, "already a buffer"),
        ("BUFFER c DATA_TYPE int33 DATA 1 END", 12, 'no type "int33"'),
        ("BUFFER c DATA_TYPE int32 DATA 1.5 END", 12, "does not fit in int32"),
        ("BUFFER c DATA_TYPE int32 DATA\n1\nx\nEND", 14, 'not "x"'),
        ("BUFFER c DATA_TYPE int32 DATA 1", 12, "has no END"),
        ("BUFFER c DATA_TYPE int32 SIZE 1 FILE TEXT gone", 12, "gone: cannot be read"),
        ("BUFFER c DATA_TYPE int32 SIZE 1 FILE BINARY /dev/zero", 12, "not a plain file"),
        ("BUFFER c DATA_TYPE int32 SIZE 99999999999 FILL 0", 12, "limit of 256 MiB"),
        ("IMAGE c FORMAT R8_UINT DIM_2D WIDTH 99999 HEIGHT 99999", 12, "limit of 256 MiB"),
        (
            "STRUCT w STRIDE 99999999\nint8 a\nEND\nBUFFER c DATA_TYPE w DATA 1 2 3 unread END",
            15,
            "limit of 256 MiB",
        ),
        ("IMAGE c FORMAT R8_UINT DIM_2D WIDTH 2", 12, "WIDTH and HEIGHT"),
        ("IMAGE c FORMAT R8_UINT DIM_1D WIDTH 2 DATA 1 END", 12, "2 texels, and data for 1"),
        (
            "\n".join(f"IMAGE c{n} FORMAT R8_UINT WIDTH 16384 HEIGHT 16384" for n in range(4)),
            15,
            "limit of 1 GiB",
        ),
        ("REPEAT 4000000000\nRUN p 1 1 1\nEND", 12, "from 1 to 100000"),
        ("REPEAT 60000\nRUN p 1 1 1\nRUN p 1 1 1\nEND", 12, "limit of 100000 commands"),
        ("REPEAT 2\nREPEAT 2\nEND\nEND", 13, '"REPEAT" cannot stand here'),
        ("SHADER compute t GLSL\nvoid main() {}", 12, "has no END"),
        ("PIPELINE compute q\nEND", 12, "has no shader"),
        ("DEVICE_FEATURE shaderFloat46", 12, 'Did you mean "shaderFloat'),
        (within_pipeline("SHADER_OPTIMIZATION s\n-Oconfig=x\nEND"), 14, "not a pass"),
        (within_pipeline("BIND BUFFER b AS storage BINDING 0"), 13, "DESCRIPTOR_SET"),
    ],
)
def test_a_malformed_script_names_its_line(parsed, text, line, reason):
    with pytest.raises(InputError, match=rf"^t\.amber:{line}: .*{reason}"):
        parsed(f"{DOUBLING}{text}\n")


@pytest.mark.parametrize("text", ["", "RUN p 1 1 1", "\0\0\0"])
def test_a_script_starts_with_its_mark(parsed, text):
    with pytest.raises(InputError, match="1: an AmberScript starts with"):
        parsed(text)


@pytest.mark.parametrize(
    "text, line, construct",
    [
        ("SHADER vertex v PASSTHROUGH", 12, "SHADER vertex"),
        ("SHADER compute t HLSL", 12, "HLSL"),
        ("SHADER compute t OPENCL-C", 12, "OPENCL-C"),
        ("PIPELINE graphics g", 12, "PIPELINE graphics"),
        ("CLEAR p", 12, "CLEAR"),
        ("ACCELERATION_STRUCTURE TOP_LEVEL t", 12, "ACCELERATION_STRUCTURE"),
        ("INSTANCE_EXTENSION VK_KHR_surface", 12, "VK_KHR_surface"),
        ("IMAGE i FORMAT R8_UINT WIDTH 1 HEIGHT 1 SAMPLES 4", 12, "SAMPLES 4"),
        ("BUFFER i FORMAT R8_UINT MIP_LEVELS 2", 12, "MIP_LEVELS 2"),
        ("BUFFER i FORMAT D32_SFLOAT", 12, "D32_SFLOAT"),
        ("BUFFER i FORMAT R8G8B8A8_UNORM FILE PNG a.png", 12, "FILE PNG"),
        ("SAMPLER t COMPARE on", 12, "COMPARE on"),
        ("SAMPLER t MAG_FILTER linear", 12, "MAG_FILTER"),
        (within_pipeline("BIND BUFFER b AS color LOCATION 0"), 13, "color"),
    ],
)
def test_what_is_beyond_us_is_skipped_by_name_and_line(parsed, text, line, construct):
    with pytest.raises(Skipped, match=rf"^t\.amber:{line}: .*{construct}"):
        parsed(f"{DOUBLING}{text}\n")


VKSCRIPT = """[require]
shaderInt64
[compute shader spirv hex]
0x03 0x02
[test]
ssbo 0:1 16
ssbo 0:1 subdata ivec2 0 1 2
uniform ubo 2 mat2 0 1 2 3 4
tolerance 1%
compute 1 1 1
probe ssbo int 0:1 0 ~= 1
"""


def test_a_vkscript_comment_swallows_no_section(parsed):
    assert parsed(VKSCRIPT.replace("[test]", "[comment]\n[test] # sums")).commands
    with pytest.raises(InputError, match=r"t\.amber:6: .*part of \[comment\]"):
        parsed(VKSCRIPT.replace("[test]", "[comment]\n[Test]"))


def test_no_vkscript_shader_is_passed_over(parsed):
    with pytest.raises(InputError, match=r"t\.amber:12: only the last compute shader"):
        parsed(f"{VKSCRIPT}[compute shader]\n")


def test_statements_have_a_limit_that_data_does_not_count_towards(parsed, monkeypatch):
    monkeypatch.setattr("harness.formats.files.MAX_STATEMENTS", 2)
    text = "#!amber\nBUFFER b DATA_TYPE int8 DATA\n1\n2\n3\nEND\nEXPECT b IDX 0 \\\n EQ 1\n"
    assert parsed(text).commands[0].values == (1,)
    with pytest.raises(InputError, match=r"t\.amber:9: .*limit of 2 statements"):
        parsed(f"{text}EXPECT b IDX 0 EQ 1\n")


def test_a_long_series_goes_on_from_piece_to_piece(parsed):
    script = parsed("#!amber\nBUFFER b DATA_TYPE float SIZE 2100000 SERIES_FROM 1 INC_BY 0.5\n")
    assert (script.buffers["b"].content.view("f4") == 1 + np.arange(2_100_000) / 2).all()

"""Where the members of a kernel's structures lie."""

import numpy as np
import pytest

from harness.apis.opencl.recorded import declared
from harness.capture.launches.compare import Grade, compare
from harness.capture.launches.model import Launch, Memory
from harness.capture.model import Shader
from harness.results.cell import Api


def declared_with(types, pointee="S"):
    code = f"{types}\nkernel void k(__global {pointee} *y) {{ float f; }}"
    launch = Launch(
        api=Api.OPENCL,
        shader=Shader(api=Api.OPENCL, code=code.encode()),
        kernel="k",
        memories=(Memory(64, ()),),
        arguments={"arguments": [{"memory": 0, "size": 64}]},
    )
    return declared(launch)


@pytest.mark.parametrize(
    ("types", "pointee", "offsets", "size"),
    [
        ("", "float3", [0], 16),
        ("typedef short3 S;", "S", [0], 8),
        ("#define T int3", "T", [0], 16),
        ("typedef struct { char a; /* b; */ float b; } S;", "S", [0, 4], 8),
        ("struct s { double a; unsigned char b, c[2]; };", "struct s", [0, 8, 9], 16),
        ("struct s { int a; float3 b; half c; }; typedef struct s S;", "S", [0, 16, 32], 48),
        (
            "struct s { char a; int2 b; }; typedef struct { char a; struct s b[2]; } S;",
            "S",
            [0, 8],
            40,
        ),
    ],
)
def test_members_lie_where_opencl_puts_them(types, pointee, offsets, size):
    dtype = declared_with(types, pointee).views[0].dtype
    assert [dtype.fields[name][1] for name in dtype.names] == offsets
    assert dtype.itemsize == size


@pytest.mark.parametrize(
    "types",
    [
        "typedef struct __attribute__((packed)) { char a; float b; } S;",
        "typedef struct { char a; float b; } __attribute__((packed)) S;",
        "typedef struct { char a; float b __attribute__((aligned(16))); } S;",
        "#pragma pack(1)\ntypedef struct { char a; float b; } S;",
        "typedef struct { char a; union { int b; float c; }; } S;",
        "typedef struct { char a; global float *b; } S;",
        "typedef struct { char a; float b[2 * 3]; } S;",
        "typedef struct { char a; other b; } S;",
        "typedef struct { } S;",
        "void f() { typedef float3 S; } typedef int3 S;",
    ],
)
def test_a_layout_in_doubt_is_unknown(types):
    assert declared_with(types).views[0].dtype is None


@pytest.mark.parametrize(
    ("byte", "grade"), [(1, Grade.ROUNDING), (4, Grade.ROUNDING), (8, Grade.WRONG)]
)
def test_each_member_is_compared_by_its_own_type_and_padding_not_at_all(byte, grade):
    kernel = declared_with("typedef struct { char a; float b; int c; float d; } S;")
    wanted = np.array([(1, 1.5, 7, 2.5)] * 4, "i4,f4,i4,f4").view(np.uint8)
    got = wanted.copy()
    got[byte] += 3
    assert compare(kernel, [wanted * 0], {0: got}, {0: wanted}).grade is grade
